import { groupBy } from '../../text/lists.ts';
import { tableLabel } from '../../warehouse/warehouse.ts';
import type { Notice } from '../enforcer.ts';
import type { GrantRequest } from '../grants/settings.ts';
import type { Relation } from './catalog.ts';
import { findChecker } from './checkers.ts';
import { loadEntry, NO_ENTRY, originalGrants, referenceTo, storeEntry, type PostgresEntry } from './entry.ts';
import { merge, without, type Name } from './grant.ts';
import type { GuardedRow, Ledger } from './ledger.ts';
import type { Plan } from './plan.ts';
import { common } from './privileges.ts';
import type { Roles } from './roles.ts';
import type { Transaction } from './session.ts';
import { heedingPipeline } from './succession.ts';
import { readEntries, type Survey } from './survey.ts';

/** All that the guard and readers know of one contract's block. Roles and relations are given by OID. */
interface Rule {
  /** The contract's tables. One that is missing has no `id`, and one that has lost its name has only that. */
  roots: (Partial<Name> & { id?: number; spared: number[] })[];
  /** They keep access whatever another contract says. */
  keepers: number[];
  producers?: number[];
  /** Patterns for ILIKE. */
  scope?: string[];
  /** The materialized views that stay open for as long as their row in `pg_class` has this `xmin`. */
  good: Record<number, string>;
  /** What stays open behind a filter, for as long as it has this owner and stamp, and so has all that it reads. */
  filtered: Record<number, string>;
  /** For the view `status`, as are the next two. */
  reason?: string;
  notice?: Omit<Notice, 'tables'>;
  /** The notice's checks that the readers of each relation are told of. Left out where that is all of them. */
  checksOn?: Record<number, string[]>;
  /** For the ledger's entry of whatever the guard shuts. */
  claim: object;
}

export function ruleFor(request: GrantRequest, facts: Survey, { spared, changes, filters }: Plan): Rule {
  const { contract, producers, scope, reason, notice } = request;
  const { roles, relations } = facts;
  const named = ({ schema = 'public', name }: GrantRequest['tables'][number]): Name => ({ schema, name });
  const labels = new Set(request.tables.map((table) => tableLabel(named(table)).toLowerCase()));
  const roots = [
    ...[...spared].map(([id, reasons]) => {
      const relation = relations.get(id);
      const hasName = relation && labels.has(tableLabel(relation).toLowerCase());
      return { id, ...(hasName && named(relation)), spared: [...reasons.keys()] };
    }),
    ...facts.missing.map((table) => ({ ...named(table), spared: [...roles.listed(request.exempt)] })),
  ];
  const checkers = request.checkers.flatMap((name) => findChecker(name, roles)).map(({ id }) => id);
  const viewOwners = [...changes.values()].flatMap(({ entry }) =>
    entry.claims.flatMap((claim) => (claim.contract === contract ? claim.viewOwners : [])),
  );
  const references = (ids: number[]): object[] => ids.map((id) => referenceTo(id, roles));
  const byAll = common(roots.map((root) => root.spared));
  return {
    roots,
    keepers: [...new Set([...checkers, ...viewOwners])].sort((one, other) => one - other),
    producers: producers && [...roles.listed(producers)],
    scope: scope?.map((glob) => glob.replace(/[\\%_]/g, '\\$&').replaceAll('*', '%')),
    good: Object.fromEntries(facts.unrefreshed),
    filtered: Object.fromEntries(
      [...changes.values()]
        .filter(({ entry }) => entry.isFiltered)
        .map(({ relation: { id, owner, stamp } }) => [id, `${owner} ${filters.get(id)?.stamp ?? stamp}`]),
    ),
    reason,
    ...noticeFor(notice, facts),
    claim: { contract, names: [], spared: references(byAll), checkers: references(checkers) },
  };
}

/** A check's id names its table and column, so it is told only to those who read that table's rows. */
function noticeFor(given: Notice | undefined, { roots, routes }: Survey): Pick<Rule, 'notice' | 'checksOn'> {
  if (!given) return {};
  const { tables, ...notice } = given;
  if (!tables) return { notice };
  const isAbout = (check: string, root: number): boolean => {
    const table = tables.find((each) => each.check === check)?.table;
    return !table || roots.get(root)?.some((name) => name.toLowerCase() === tableLabel(table).toLowerCase()) === true;
  };
  const checksOn = [...groupBy(routes, ({ relation }) => relation)].map(
    ([id, ways]) => [id, notice.checks.filter((check) => ways.some(({ root }) => isAbout(check, root)))] as const,
  );
  return { notice, checksOn: Object.fromEntries(checksOn) };
}

/** Moves what the guard took into the ledger's entries, where it is as if the enforcer had taken it. */
export async function absorbGuarded(tx: Transaction, ledger: Ledger, producers: string[] | undefined): Promise<void> {
  const guarded = groupBy(await ledger.takeGuarded(), ({ relation }) => relation);
  if (guarded.size === 0) return;
  const ids = [...guarded.keys()];
  const rows = new Map((await ledger.rows([], ids)).map((row) => [row.relation, row]));
  const { roles, relations, entries } = await readEntries(tx, [...rows.values()], ids, producers);
  for (const relation of relations.values()) {
    const entry = (guarded.get(relation.id) ?? []).reduce(
      (known, row) => withGuarded(known, row, relation, roles),
      entries.get(relation.id) ?? NO_ENTRY,
    );
    await ledger.save(rows.get(relation.id), relation, storeEntry(entry, relation, roles));
  }
}

function withGuarded(known: PostgresEntry, row: GuardedRow, relation: Relation, roles: Roles): PostgresEntry {
  const guarded = loadEntry(row.entry, { roles: row.moved, columns: row.moved }, relation, roles);
  const taken = without(guarded.taken, known.lent);
  const entry = heedingPipeline(known, { ...relation, grants: originalGrants(relation, { ...guarded, taken }) }, roles);
  const place = { schema: relation.schema, name: relation.name, before: [], legacy: [] };
  const arriving = guarded.claims.filter(({ contract }) => !entry.claims.some((claim) => claim.contract === contract));
  return {
    ...entry,
    claims: [...entry.claims, ...arriving.map((claim) => ({ ...claim, place }))],
    taken: merge(entry.taken, taken),
    lent: merge(without(entry.lent, guarded.taken), guarded.lent),
    dropped: [...new Set([...entry.dropped, ...guarded.dropped])],
  };
}
