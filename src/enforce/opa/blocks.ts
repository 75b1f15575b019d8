import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { groupBy } from '../../text/lists.ts';
import type { TableName } from '../../warehouse/warehouse.ts';
import { heldTable, type Block, type Hold, type Preview, type Report, type VisitedDoor } from '../enforcer.ts';
import { filterOf, isSameTable, standsAlone } from '../filters.ts';
import { reasonsToSpare, sorted } from '../spared.ts';

/** A damaged list or reason does not drop the hold: that would open a table which another contract still blocks. */
export const tableHold = z.object({
  contract: z.string(),
  table: heldTable,
  checkers: z.array(z.string()).catch([]),
  exempt: z.array(z.string()).catch([]),
  reason: z.string().catch(''),
  memo: z.string().optional().catch(undefined),
  /** The rows that readers may still see. A policy that knows nothing of it denies the table. */
  filter: z.string().refine(standsAlone).optional().catch(undefined),
  /** The table is denied in spite of the filter, on its way between hiding and blocking. */
  shut: z.literal(true).optional().catch(true),
  /** A view that runs as a spared owner is denied to its other readers, since it would show them the hidden rows. */
  shutsViews: z.literal(true).optional().catch(true),
});
const storedEntry = z.object({ enforcer: z.string(), holds: z.array(z.unknown()).catch([]) });

/** One contract's hold on one table. */
export type TableHold = z.output<typeof tableHold>;

/** `data.tripline.blocked` as it was read, which anyone may have changed. */
export type Blocked = Record<string, unknown>;

/** The names are in lower case, and null matches any. */
interface BlockEntry {
  enforcer: string;
  catalog: string | null;
  schema: string | null;
  table: string;
  holds: TableHold[];
}

/** OPA has no compare-and-set, so each enforcer writes entries of its own, and cannot erase another's in a race. */
export interface Owner {
  enforcer: string;
  catalog: string | undefined;
}

export type Patch = { op: 'add'; path: string; value: unknown } | { op: 'remove'; path: string };

/** The same as `fold` in the policy. */
export function fold(name: string): string {
  return name.toLowerCase().replaceAll('\u03c2', '\u03c3').replaceAll('i\u0307', 'i');
}

export function foldedName({ catalog }: Owner, table: TableName): Pick<BlockEntry, 'catalog' | 'schema' | 'table'> {
  return {
    catalog: catalog === undefined ? null : fold(catalog),
    schema: table.schema === undefined ? null : fold(table.schema),
    table: fold(table.name),
  };
}

/** `spared` are exempt in the enforcer's settings. A view that one of the holds `before` shut stays so under a block. */
export function holdsOf(block: Block, spared: string[], before: TableHold[] = []): TableHold[] {
  const { contract, checkers, reason, memo } = block;
  const exempt = [...new Set([...spared, ...block.exempt])];
  return distinctTables(block.tables).map((table) => {
    const filter = filterOf(block, table);
    const shutsViews = filter !== undefined || before.some((hold) => hold.shutsViews && isSameTable(hold.table, table));
    return {
      ...{ contract, table, checkers, exempt, reason },
      ...(memo !== undefined && { memo }),
      ...(filter && { filter }),
      ...(shutsViews && { shutsViews }),
    };
  });
}

/** One for each contract, and one more for each other memo that a replica which was away still has. */
export function gather(holds: TableHold[]): Hold[] {
  const gathered = new Map<string, Hold>();
  for (const { contract, memo, table } of holds) {
    const key = JSON.stringify([contract, memo]);
    const tables = distinctTables([...(gathered.get(key)?.tables ?? []), table]);
    gathered.set(key, { contract, tables, ...(memo !== undefined && { memo }) });
  }
  return [...gathered.values()];
}

export function entriesFor(owner: Owner, holds: TableHold[]): Record<string, BlockEntry> {
  const { enforcer } = owner;
  const entries: Record<string, BlockEntry> = {};
  // In a fixed order, so that contracts on one table do not rewrite its entry in turn.
  for (const hold of holds.toSorted((a, b) => Number(a.contract > b.contract) - Number(a.contract < b.contract))) {
    const name = foldedName(owner, hold.table);
    // The label is for people and the digest tells keys apart, so that no key needs escaping in a path.
    const label = [name.schema ?? [], name.table]
      .flat()
      .join('.')
      .replace(/[^\w.]/g, '_');
    const digest = createHash('sha256')
      .update(JSON.stringify([enforcer, name]))
      .digest('hex')
      .slice(0, 16);
    (entries[`${label}-${digest}`] ??= { enforcer, ...name, holds: [] }).holds.push(hold);
  }
  return entries;
}

export function enforcerOf(entry: unknown): string | undefined {
  return storedEntry.safeParse(entry).data?.enforcer;
}

export function holdsIn(blocked: Blocked, { enforcer }: Owner): TableHold[] {
  return Object.values(blocked).flatMap((value) => {
    const entry = storedEntry.safeParse(value).data;
    return entry?.enforcer === enforcer ? entry.holds.flatMap((hold) => tableHold.safeParse(hold).data ?? []) : [];
  });
}

export const nameKey = (owner: Owner, table: TableName): string => JSON.stringify(foldedName(owner, table));

/** Those whom the holds of any of these replicas name as let into a table. */
export function readersAt(owner: Owner, replicas: TableHold[][]): (table: TableName) => string[] {
  const byName = replicas.map((holds) => groupBy(holds, ({ table }) => nameKey(owner, table)));
  const spared = (holds?: TableHold[]): string[] =>
    holds?.flatMap(({ checkers, exempt }) => [...checkers, ...exempt]) ?? ['anyone whom OPA allows'];
  return (table) => sorted(byName.flatMap((tables) => spared(tables.get(nameKey(owner, table)))));
}

/** The doors of a contract that was given `holds`, on replicas that had `found`. */
export function doorsOf(owner: Owner, holds: TableHold[], found: TableHold[][]): VisitedDoor[] {
  const left = found.map((had) => [...had.filter(({ contract }) => contract !== holds[0]?.contract), ...holds]);
  const [before, after] = [readersAt(owner, found), readersAt(owner, left)];
  return holds.map(({ table }) => {
    const readers = after(table);
    return { table, version: '', readers, intruders: before(table).filter((who) => !readers.includes(who)) };
  });
}

/** The other contracts that hold one of this contract's tables. */
export function sharers(owner: Owner, holds: TableHold[], contract: string): string[] {
  const own = new Set(holds.flatMap((hold) => (hold.contract === contract ? nameKey(owner, hold.table) : [])));
  return holds.flatMap((hold) =>
    hold.contract !== contract && own.has(nameKey(owner, hold.table)) ? hold.contract : [],
  );
}

/** The JSON Patch that makes `holds` all that the contract holds. Empty when they already are. */
export function patchFor(blocked: Blocked, owner: Owner, contract: string, holds: TableHold[]): Patch[] {
  const others = holdsIn(blocked, owner).filter((hold) => hold.contract !== contract);
  // Through JSON, as OPA will hand it back.
  const wanted = JSON.parse(JSON.stringify(entriesFor(owner, [...others, ...holds]))) as Blocked;
  const changed = Object.keys(wanted).filter((key) => !isDeepStrictEqual(blocked[key], wanted[key]));
  const stale = Object.keys(blocked).filter(
    (key) => !Object.hasOwn(wanted, key) && enforcerOf(blocked[key]) === owner.enforcer,
  );
  return [
    ...changed.map((key): Patch => ({ op: 'add', path: pointer(key), value: wanted[key] })),
    ...stale.map((key): Patch => ({ op: 'remove', path: pointer(key) })),
  ];
}

/** OPA also decodes percent signs in a pointer. */
export function pointer(key: string): string {
  return `/${encodeURIComponent(key.replaceAll('~', '~0').replaceAll('/', '~1'))}`;
}

function distinctTables(tables: TableName[]): TableName[] {
  return [
    ...new Map(tables.map((table) => [JSON.stringify([table.database, table.schema, table.name]), table])).values(),
  ];
}

export const RELEASED: Report = { status: 'enforced', detail: 'OPA holds no block for this contract.' };

/** What a block would do where OPA takes it. `exempt` are those of the enforcer's settings. */
export function previewOf(owner: Owner, exempt: string[], block: Block): Preview {
  return {
    blocked: ['everyone else whose reads OPA decides'],
    spared: reasonsToSpare(block, exempt),
    unblockable: [],
    steps: Object.entries(entriesFor(owner, holdsOf(block, exempt))).map(
      ([key, entry]) => `data.tripline.blocked["${key}"] = ${JSON.stringify(entry)}`,
    ),
  };
}
