import { drift } from '../checks/kinds/drift.ts';
import { Skipped, type PlannedCheck } from '../checks/kind.ts';
import type { Check, CheckResult } from '../checks/result.ts';
import { planToRun } from '../checks/run/plan.ts';
import { runChecks, type RunOptions } from '../checks/run/run.ts';
import type { Contract } from '../contract/model.ts';
import { MINUTE } from '../time/duration.ts';
import { asRunOn, withSource, type RunChoice } from './check.ts';
import { replaysOf } from './lateness.ts';

interface BacktestRequest {
  range: { from: number; to: number };
  now: Date;
  /** Told at the start, and as each replay ends. */
  onProgress?: (done: number, total: number) => void;
}

/** Failed windows that touch or overlap, which would have been one incident. */
interface Trip {
  start: string;
  end: string;
  checks: string[];
  /** How many results failed. */
  windows: number;
  /** The first failure's. */
  message: string;
}

export interface Backtest {
  /** For each drift check, one for each window in the range. For freshness and deadlines, one for each day. */
  results: CheckResult[];
  trips: Trip[];
  /** The checks that speak of the table as it is now, and so have no past to replay. */
  notReplayed: Pick<Check, 'id' | 'kind'>[];
  /** The checks that fail, warn or cannot run now. Drift checks are among them only if the range reaches the present. */
  today: Pick<CheckResult, 'id' | 'kind' | 'status' | 'message'>[];
}

/** Tells the replay of a check from its run at the present. No id of a contract's can start with it. */
const PAST = '\0';

/** Judges each past window from what lay before it, and the other checks now. Stores nothing and blocks nobody. */
export function backtest(contract: Contract, request: BacktestRequest & RunChoice): Promise<Backtest> {
  return withSource(contract, request, (source) => backtestWith(asRunOn(contract, source.warehouse), source, request));
}

/** The same, on a warehouse that is open already. */
export async function backtestWith(
  contract: Contract,
  source: Omit<RunOptions, 'now'>,
  { now, range, onProgress }: BacktestRequest,
): Promise<Backtest> {
  const checks = planToRun(contract);
  const isDrift = ({ kind }: Pick<Check, 'kind'>): boolean => drift.names.includes(kind);
  const replays = replaysOf(contract);
  const past = checks.flatMap((check): PlannedCheck[] => {
    const replay = check.run && replays.get(check.kind)?.shift();
    if (!replay) return [];
    const run: PlannedCheck['run'] = async (context) => {
      const verdicts = await replay(context, { from: range.from, to: Math.min(range.to, now.getTime()) });
      if (verdicts.length === 0) throw new Skipped('The range holds no whole day that is over.');
      return verdicts;
    };
    return [{ ...check, id: PAST + check.id, run }];
  });
  const notReplayed = checks
    .filter((check) => !isDrift(check) && !past.some(({ id }) => id === PAST + check.id))
    .map(({ id, kind }) => ({ id, kind }));

  const plan = [...checks, ...past];
  const total = checks.length - notReplayed.length;
  let done = 0;
  onProgress?.(done, total);
  const counted = plan.map(({ run, ...check }): PlannedCheck => {
    if (!run || !(isDrift(check) || check.id.startsWith(PAST))) return { ...check, run };
    return { ...check, run: (context) => run(context).finally(() => onProgress?.(++done, total)) };
  });
  const run = await runChecks(contract, { ...source, now, plan: counted, range });
  const isPast = (result: CheckResult): boolean => isDrift(result) || result.id.startsWith(PAST);
  const results = run.results
    .filter(isPast)
    .map((result) => Object.assign(result, { id: result.id.replace(PAST, '') }));
  const replayed = new Set(results);
  const isCurrent = range.to > now.getTime() - MINUTE;
  const latest = new Map(results.filter((result) => isCurrent && isDrift(result)).map((result) => [result.id, result]));
  const today = [...run.results.filter((result) => !replayed.has(result)), ...latest.values()]
    .filter(({ status }) => ['fail', 'warn', 'error'].includes(status))
    .map(({ id, kind, status, message }) => ({ id, kind, status, message }));
  return { results, trips: tripsOf(results), notReplayed, today };
}

export function tripsOf(results: Pick<CheckResult, 'id' | 'status' | 'window' | 'message'>[]): Trip[] {
  const failures = results
    .flatMap(({ id, status, window, message }) => (status === 'fail' && window ? { id, message, ...window } : []))
    .sort((a, b) => Date.parse(a.start) - Date.parse(b.start));
  const trips: Trip[] = [];
  for (const { id, start, end, message } of failures) {
    const open = trips.at(-1);
    if (!open || start > open.end) {
      trips.push({ start, end, checks: [id], windows: 1, message });
      continue;
    }
    if (end > open.end) open.end = end;
    if (!open.checks.includes(id)) open.checks.push(id);
    open.windows++;
  }
  return trips;
}
