import type { Config } from '../../config/config.ts';
import { inForce, type ContractRow } from '../../store/contracts.ts';
import type { Dated, Moment, Read, Seen, Stamps, WatchRow } from '../../store/watches.ts';
import { groupBy } from '../../text/lists.ts';
import { SECOND } from '../../time/duration.ts';
import { tableKey } from '../../warehouse/names.ts';
import { digest, type Version } from '../../warehouse/versions.ts';

// A contract's version, made of those of the tables that it reads.

export const LOOK_LIMIT = 10 * SECOND;

/** One look at the tables that a contract reads. */
export interface Sight extends Moment, Stamps {
  reads: Read[];
  /** One for each of `reads`. */
  versions: (Version | undefined)[];
}

/** Its own tables as it names them now, and the others that its checks are known to read. */
export function readsOf({ tables }: Pick<ContractRow, 'tables'>, known: Read[]): Read[] {
  const keyOf = ({ warehouse = '', table }: Read): string => warehouse + tableKey(table);
  const own = tables.map((table): Read => ({ table, own: true }));
  const others = new Map(known.filter((read) => !read.own).map((read) => [keyOf(read), read]));
  for (const read of own) others.delete(keyOf(read));
  return [...own, ...[...others].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, read]) => read)];
}

export function stampsOf(reads: Read[], versions: Sight['versions']): Stamps {
  const all = versions.map((version) => version?.all);
  return {
    local: digest(all.filter((_, index) => reads[index]?.warehouse === undefined)),
    ...(all.length > 0 && !all.includes(undefined) && { whole: digest(all) }),
  };
}

/** Changes with anything but the rows and the clock that a result depends on. */
export function basisOf(row: ContractRow, { calendars }: Config, now: Date): string {
  const limits = inForce(row, now).map(({ check, limit, until }) => [check, limit, until]);
  return digest([row.digest, row.profile.warehouse, row.profile.parents, limits, calendars]);
}

/** Looks at what each of several contracts reads, with one look at each warehouse. Rejects if one fails. */
export async function lookAt(
  { warehouses }: Config,
  home: string,
  lists: Read[][],
  now: Date,
  signal: AbortSignal,
): Promise<Sight[]> {
  const limited = AbortSignal.any([signal, AbortSignal.timeout(LOOK_LIMIT)]);
  const found = new Map<Read, Version | undefined>();
  let moment: string | undefined;
  for (const [name, reads] of groupBy(lists.flat(), ({ warehouse = home }) => warehouse)) {
    const tables = reads.map(({ table }) => table);
    const look = await warehouses.get(name)?.warehouse.versions?.look(tables, limited);
    reads.forEach((read, index) => found.set(read, look?.versions[index]));
    if (name === home) moment = look?.moment;
  }
  return lists.map((reads) => {
    const versions = reads.map((read) => found.get(read));
    return { at: now.getTime(), moment, reads, versions, ...stampsOf(reads, versions) };
  });
}

/** Dates each table's change since it was last seen. A table that is seen for the first time has not changed. */
export function dated(
  last: Seen['tables'],
  { reads, versions, at }: Pick<Sight, 'reads' | 'versions' | 'at'>,
): Seen['tables'] {
  const known = new Map(last);
  return reads.flatMap(({ table, warehouse }, index): Seen['tables'] => {
    const [key, version] = [tableKey(table), versions[index]];
    const before = known.get(key);
    if (warehouse !== undefined || !version) return warehouse === undefined && before ? [[key, before]] : [];
    const { rows, build, emptied, kind } = version;
    const next: Dated = { ...before, rows, build, emptied, kind };
    if (before && before.rows !== rows) {
      next.changedAt = at;
      const isNew = (now?: string, was?: string): boolean => now !== undefined && now !== was;
      if (isNew(build, before.build) || isNew(emptied, before.emptied)) next.rebuiltAt = at;
    }
    return [[key, next]];
  });
}

/** What is known of the contract's own tables, or of the others that it reads. Undefined for one without a version. */
export function datesOf(reads: Read[], tables: Seen['tables'], own: boolean): (Dated | undefined)[] {
  const known = new Map(tables);
  return reads.filter((read) => Boolean(read.own) === own).map(({ table }) => known.get(tableKey(table)));
}

/** The last time at which a check's tables are known to have been as its latest reading found them. */
export function stoodUntil(
  { readings, seen, settled }: WatchRow & { settled: Moment | null },
  check: string,
): Moment | undefined {
  const reading = readings.find(({ checks }) => checks.some(([id]) => id === check));
  if (!reading) return undefined;
  const watched = seen.stamp === reading.local ? settled : seen.stood?.stamp === reading.local ? seen.stood : undefined;
  const { at, moment } = reading.whole !== undefined && watched && watched.at > reading.at ? watched : reading;
  return { at, moment };
}
