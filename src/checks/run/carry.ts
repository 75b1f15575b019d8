import type { Status } from '../../breaker/state.ts';
import { statusOf, type Later, type PlannedCheck, type Verdict } from '../kind.ts';
import { hasTopics } from '../kinds/topic.ts';
import type { CheckResult } from '../result.ts';
import { scopeOf } from '../scope.ts';
import { resultOf } from './results.ts';

/** What is kept of a check whose results may stand while no table changes. It is plain JSON, and empty for most. */
export interface Lasting {
  /** From this time on, in epoch milliseconds, rows must be read. */
  until?: number;
  /** For a check that is judged anew by the clock: the times that it counts from, and its status when rows were read. */
  basis?: number[];
  status?: Status;
}

/** Undefined if the verdicts may depend on the clock, and do not say how. */
export function lastingOf(check: PlannedCheck, verdicts: Verdict[]): Lasting | undefined {
  const ends = verdicts.flatMap(({ holdsUntil }) => holdsUntil ?? []);
  const byClock =
    ['edge', 'period'].includes(scopeOf(check)) || verdicts.some(({ condition }) => condition?.needs === 'the clock');
  if (byClock && ends.length === 0) return undefined;
  const until = ends.reduce((one, other) => Math.min(one, other), Infinity);
  const [first] = verdicts;
  return {
    ...(until !== Infinity && { until }),
    ...(first?.basis && { basis: first.basis, status: statusOf(first.outcome, check.severity) }),
  };
}

/**
 * What a run at `given.now` would find, if neither the contract nor any table in `Run.reads` has changed: `held` if the
 * last results stand as they are, or a result that the clock alone has moved. Undefined if rows must be read, as they
 * are for any change of status.
 */
export function carry(check: PlannedCheck, lasting: Lasting, given: Later): 'held' | CheckResult | undefined {
  const { until = Infinity, basis, status } = lasting;
  if (given.now.getTime() >= until) return undefined;
  if (!basis) return 'held';
  const verdict = check.again?.(basis, given);
  if (verdict === undefined || verdict === 'held') return verdict;
  const result = resultOf(check, hasTopics(given.contract) ? { ...verdict, coverage: { scope: 'offsets' } } : verdict);
  return result.status === status ? result : undefined;
}
