import { unexcused } from '../../breaker/access.ts';
import { subjectKey, subjectOf, unsettled, type Breaker } from '../../breaker/state.ts';
import type { RowCondition } from '../../checks/condition.ts';
import type { PlannedCheck } from '../../checks/kind.ts';
import type { CheckResult } from '../../checks/result.ts';
import type { Run } from '../../checks/run/run.ts';
import { scopeOf } from '../../checks/scope.ts';
import type { ContractRow } from '../../store/contracts.ts';
import type { BadRows, Obstacle, Spot, Tally } from '../../store/schema.ts';
import { groupBy } from '../../text/lists.ts';
import { tableKey } from '../../warehouse/names.ts';
import { digest } from '../../warehouse/versions.ts';
import type { Warehouse } from '../../warehouse/warehouse.ts';
import { conditionsOf } from '../hiding.ts';
import { observationOf } from './signals.ts';

// For `onBreach: hide`: which rows a run's failures are in, and how many of the table's they are.

const NEEDS: Record<RowCondition['needs'], Obstacle | undefined> = {
  nothing: undefined,
  'other rows': 'other-rows',
  'another table': 'another-table',
  'the clock': 'clock',
};

/** A filter runs with the reader's rights, on one row at a time, whenever they ask. */
export function obstacleOf(check: PlannedCheck, condition: RowCondition | undefined): Obstacle | undefined {
  if (check.kind === 'sql' || condition?.hasContractSql) return 'contract-sql';
  if (!condition) return 'no-rows';
  // A rule that may also fail for too few such rows does not make them bad.
  return NEEDS[condition.needs] ?? (check.drift || scopeOf(check) === 'row' ? undefined : 'no-rows');
}

/** A failure that a run has just found. */
export interface Sighted {
  spot: Spot;
  result: CheckResult;
  /** What goes after FROM to read its table. */
  from?: string;
}

export function sightings(checks: PlannedCheck[], run: Run): Sighted[] {
  const byId = new Map(checks.map((check) => [check.id, check]));
  return run.results.flatMap((result): Sighted | [] => {
    const { id, status, window } = result;
    const check = byId.get(id);
    if (status !== 'fail' || !check) return [];
    const condition = window
      ? run.windowConditions.find((each) => each.check === id && each.start === window.start)?.condition
      : run.conditions.get(id);
    const [subject, obstacle] = [subjectOf(observationOf(result)), obstacleOf(check, condition)];
    if (obstacle || !condition) return { spot: { ...subject, obstacle: obstacle ?? 'no-rows' }, result };
    return { spot: { ...subject, table: condition.table, condition: condition.sql }, result, from: condition.from };
  });
}

/**
 * What a run found, with a tally for each table on which it saw a row rule fail. Where an allow covers only some of the
 * failures, a second one counts the others, so that the right one is at hand both before and after the allow ends.
 */
export async function countBadRows(
  warehouse: Warehouse,
  { breaker, signals }: ContractRow,
  sighted: Sighted[],
  signal: AbortSignal,
): Promise<BadRows> {
  const engine = warehouse.dialect.engine.name;
  const found: BadRows = { engine, spots: sighted.map(({ spot }) => spot), tallies: [] };
  const last = signals.badRows?.engine === engine ? signals.badRows : undefined;
  const open = new Set([...breaker.suspects, ...unsettled(breaker)].map(subjectKey));
  const excused = new Set(unsettled(breaker).map(subjectKey));
  for (const failure of unexcused(breaker)) excused.delete(subjectKey(failure));
  const all = mergeSpots(last?.spots.filter((spot) => open.has(subjectKey(spot))) ?? [], found.spots);
  const ofRule = (spot: Spot): string | undefined =>
    'table' in spot && spot.window === undefined ? tableKey(spot.table) : undefined;

  for (const [key, some] of groupBy(sighted, ({ spot }) => ofRule(spot))) {
    const [{ spot, from = '' }] = some as [Sighted];
    if (key === undefined || !('table' in spot)) continue;
    const rules = all.flatMap((each) => ('table' in each && ofRule(each) === key ? each : []));
    const every = conditionsOf(rules);
    const hidden = conditionsOf(rules.filter((each) => !excused.has(subjectKey(each))));
    const sizes = some.map(({ result }) => [result.id, result.failingRows, rowsOf(result)]).sort();
    for (const conditions of hidden.length > 0 && hidden.length < every.length ? [every, hidden] : [every]) {
      const basis = digest(conditions, sizes);
      const counts =
        last?.tallies.find((tally) => tally.basis === basis && tableKey(tally.table) === key) ??
        countedByRun(conditions, some) ??
        (await scan(warehouse, from, conditions, signal));
      // With no conditions it vouches for none.
      const tally = counts ? { ...counts, conditions, basis } : { rows: 0, found: 0, conditions: [], basis: '' };
      found.tallies.push({ ...tally, table: spot.table });
    }
  }
  return found;
}

type Counts = Pick<Tally, 'rows' | 'found'>;

const rowsOf = ({ coverage, rows }: CheckResult): number | undefined =>
  coverage?.scope === 'table' ? rows : undefined;

/** Rules may share their bad rows, and an incremental one has read only a part, so those take a scan. */
function countedByRun([condition, ...others]: string[], sighted: Sighted[]): Counts | undefined {
  const result = sighted.findLast(({ spot }) => 'condition' in spot && spot.condition === condition)?.result;
  const rows = result && others.length === 0 ? rowsOf(result) : undefined;
  return rows === undefined ? undefined : { rows, found: result?.failingRows ?? rows };
}

/** Undefined if the warehouse does not answer. The next run tries again. */
async function scan(
  warehouse: Warehouse,
  from: string,
  conditions: string[],
  signal: AbortSignal,
): Promise<Counts | undefined> {
  const session = await warehouse.open(signal).catch(() => undefined);
  const any = warehouse.dialect.countIf(conditions.map((condition) => `(${condition})`).join(' OR '));
  const [counts] = (await session?.query(`SELECT count(*), ${any} FROM ${from}`).catch(() => undefined)) ?? [];
  await session?.close();
  return counts && { rows: Number(counts[0]), found: Number(counts[1]) };
}

const mergeSpots = (old: Spot[], fresh: Spot[]): Spot[] => [
  ...new Map([...old, ...fresh].map((spot) => [subjectKey(spot), spot])).values(),
];

/** Joins what a run found to what is known of the failures that `breaker` had before it. */
export function nextBadRows(
  { incident, suspects }: Breaker,
  last: BadRows | undefined,
  found: BadRows | undefined,
  overtaken: ReadonlySet<string>,
): BadRows | undefined {
  if (!found) return last;
  const old = last?.engine === found.engine ? last : undefined;
  const failed = new Set([...suspects, ...(incident?.failures ?? [])].map(subjectKey));
  const spots = mergeSpots(
    old?.spots.filter((spot) => failed.has(subjectKey(spot))) ?? [],
    found.spots.filter(({ check }) => !overtaken.has(check)),
  );
  const isLate = found.spots.some(({ check }) => overtaken.has(check));
  const fresh = isLate ? [] : found.tallies;
  const counted = new Set(fresh.map(({ table }) => tableKey(table)));
  const kept = old?.tallies.filter(({ table }) => !counted.has(tableKey(table))) ?? [];
  return spots.length === 0 ? undefined : { engine: found.engine, spots, tallies: [...kept, ...fresh] };
}
