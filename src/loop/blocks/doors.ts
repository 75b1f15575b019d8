import type { Door, EnforcementStatus, Report, VisitedDoor, Watched } from '../../enforce/enforcer.ts';
import { list } from '../../enforce/sentences.ts';
import { listFirst } from '../../text/lists.ts';
import { DAY, formatDuration, HOUR, MINUTE, SECOND } from '../../time/duration.ts';
import { tableLabel, type TableName } from '../../warehouse/warehouse.ts';

/** A door, and who came to be let through it. */
export interface Opening {
  table: TableName;
  readers: string[];
}

const keyOf = ({ database, schema, name }: TableName): string => JSON.stringify([database, schema, name]);
const byTable = (doors: Door[]): Map<string, Door> => new Map(doors.map((door) => [keyOf(door.table), door]));

/** Equal for two looks between which nothing has changed. */
export function fingerprint(doors: Door[]): string {
  return doors
    .map(({ table, version, readers }) => JSON.stringify([keyOf(table), version, readers]))
    .sort()
    .join();
}

/** The good doors that may still be taken for good. Views on a materialized view do not show that it was refreshed. */
function stillGood(left: Door[], now: Door[]): Set<string> {
  const versions = byTable(now);
  const good = left.filter(({ isGood }) => isGood);
  const isSpoilt = good.some(({ table, version }) => (versions.get(keyOf(table))?.version ?? version) !== version);
  return new Set(isSpoilt ? [] : good.map(({ table }) => keyOf(table)));
}

/** The readers at a look whom the block had left no door. Only a reconcile can tell whether it spares them. */
export function suspects(left: Door[], now: Door[]): Opening[] {
  const known = new Set(left.flatMap(({ readers, isGood }) => (isGood ? [] : readers)));
  const good = stillGood(left, now);
  return now
    .filter(({ table }) => !good.has(keyOf(table)))
    .map(({ table, readers }) => ({ table, readers: readers.filter((reader) => !known.has(reader)) }))
    .filter(({ readers }) => readers.length > 0);
}

/** What a reconcile of `tables` found open, less what the one before had left open or was not asked to shut. */
export function reopenings(left: Watched, tables: TableName[], visited: VisitedDoor[]): Opening[] {
  const found = visited.map((door) => ({ ...door, version: door.versionIfGood ?? door.version }));
  const [known, good] = [byTable(left.doors), stillGood(left.doors, found)];
  const earlier = new Set(left.tables.map(keyOf));
  const hasGrown = tables.some((table) => !earlier.has(keyOf(table)));
  return visited.flatMap(({ table, intruders, isBusy }) => {
    if (isBusy && tables.length > 0) return [];
    const door = known.get(keyOf(table));
    if (good.has(keyOf(table)) || (hasGrown && !door)) return [];
    const readers = door && !door.isGood ? intruders.filter((who) => !door.readers.includes(who)) : intruders;
    return readers.length > 0 ? { table, readers } : [];
  });
}

/**
 * The doors as the next reconcile should know them. A busy one is known as it was before, so that its reopening is
 * recorded once it has ended, with its whole length. `isIntact` is false while one waits for that.
 */
export function doorsLeft(left: Door[] | undefined, visited: VisitedDoor[]): { doors: Door[]; isIntact: boolean } {
  const known = byTable(left ?? []);
  const doors = visited.map(({ table, version, readers, intruders, isGood, isBusy }): Door => {
    if (!isBusy || !left) return { table, version, readers, isGood };
    const door = known.get(keyOf(table));
    const isOld = (who: string): boolean => door !== undefined && !door.isGood && door.readers.includes(who);
    return { table, version, readers: readers.filter((who) => isOld(who) || !intruders.includes(who)) };
  });
  return { doors, isIntact: doors.every(({ readers }, at) => readers.length === visited[at]?.readers.length) };
}

const MOST_NAMED = 10;

export function describeOpenings(openings: Opening[]): string {
  return listFirst(
    MOST_NAMED,
    openings.map(({ table, readers }) => `${tableLabel(table)} (to ${list(readers)})`),
  );
}

/** `length` is rounded up, so that it stays a bound. */
export function describeReopening(openings: Opening[], length: number): string {
  const unit = length > DAY ? HOUR : length > HOUR ? MINUTE : SECOND;
  const bound = formatDuration(Math.max(1, Math.ceil(length / unit)) * unit);
  return `Found open during the block, and had been for at most ${bound}: ${describeOpenings(openings)}.`;
}

/**
 * Whether the audit log needs no word of a report on a standing block. In each rebuild a table may be missing or
 * locked for a moment, and that the block then holds again is no news either.
 */
export function isRoutine(told: EnforcementStatus, { status, retryIn }: Report): boolean {
  return status === told || status === 'pending' || retryIn !== undefined;
}
