import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { subjectKey } from '../../breaker/state.ts';
import type { CheckResult } from '../../checks/result.ts';
import { findContract, lockContract, saveContract, type ContractRow } from '../../store/contracts.ts';
import { stallingBlocks } from '../../store/enforcement.ts';
import { findIncident, saveFailures } from '../../store/incidents.ts';
import { loadMarks, saveMarks } from '../../store/marks.ts';
import { saveQueryTexts } from '../../store/queries.ts';
import { enqueue, type RunRequest } from '../../store/queue.ts';
import { countRun, latestResults, nextRunId, saveRun } from '../../store/results.ts';
import { saveOverdueAt, schedulesOf } from '../../store/schedules.ts';
import type { Db } from '../../store/schema.ts';
import { saveWindows } from '../../store/windows.ts';
import { SECOND } from '../../time/duration.ts';
import { overdueAt } from '../../time/schedule.ts';
import { advance } from '../advance.ts';
import { change } from '../change.ts';
import { isAwaited, QUICK_RUN, runJob } from '../jobs.ts';
import type { Change, Runtime } from '../runtime.ts';
import { mergeMarks } from './incremental.ts';
import { measure, type Measurement } from './measure.ts';
import { condense } from './queries.ts';
import { nextSignals, observationOf, slowAfter, stalledBy, worstOfEach } from './signals.ts';

/** Runs a contract's checks, records the results, and steps its breaker. */
export async function runContract(
  runtime: Runtime,
  request: RunRequest,
  signal: AbortSignal,
  progress = (): void => undefined,
): Promise<void> {
  const { store, metrics, log } = runtime;
  const row = await findContract(store.db, request.contract);
  if (!row?.digest || !row.breaker.policy.runnable) return;
  const { id: contract, digest, profile } = row;
  const { trigger, occasion } = request;
  if (trigger === 'recheck') await keepApart(runtime, row);

  const id = await nextRunId(store.db);
  const started = runtime.now();
  const limit = request.express && AbortSignal.timeout(QUICK_RUN);
  const outcome = await measure(
    runtime,
    row,
    request,
    started,
    limit ? AbortSignal.any([signal, limit]) : signal,
    progress,
  );
  // Queries that a shutdown cancelled say nothing about the data. The job is run again.
  signal.throwIfAborted();
  if (limit?.aborted) return leaveExpress(runtime, request, outcome);
  if (outcome.locked && isAwaited(trigger) && (await tryAgain(runtime, row, request))) return;
  if (outcome.results.length === 0) return putOffOverdue(store.db, request, false, started, runtime.now());

  const { queries, texts } = condense(outcome.queries);
  await change(runtime, async (tx) => {
    const current = await lockContract(tx.db, contract);
    const run = { id, contract_id: contract, digest, version: profile.version, trigger, occasion };
    const cost = { started_at: started, finished_at: tx.now, queries: JSON.stringify(queries) };
    const saved = await saveRun(tx.db, { ...run, ...cost }, outcome.results);
    if (saved) await saveQueryTexts(tx.db, contract, texts, tx.now);
    // A change of relaxations queues a run of its own, and what other limits found must not outlast that.
    const sameVersion =
      current?.digest === digest &&
      current.profile.warehouse === profile.warehouse &&
      isDeepStrictEqual(current.relaxations, row.relaxations);
    if (saved && trigger !== 'recheck') await countRun(tx.db, contract, started, worstOfEach(outcome.results));
    await putOffOverdue(tx.db, request, outcome.full, started, tx.now);
    if (saved && sameVersion) await judge(tx, current, { run: id, started, trigger }, outcome);
  });

  const warehouse = profile.warehouse ?? '';
  const seconds = (runtime.now().getTime() - started.getTime()) / SECOND;
  metrics.runs.observe({ warehouse, trigger }, seconds);
  for (const query of outcome.queries)
    metrics.querySeconds.inc({ warehouse: query.warehouse ?? warehouse }, query.seconds);
  const counts: Record<string, number> = {};
  for (const { clause, status } of outcome.results) {
    metrics.results.inc({ warehouse, clause, status });
    counts[status] = (counts[status] ?? 0) + 1;
  }
  const error = outcome.results.find(({ status }) => status === 'error')?.message;
  log[error ? 'warn' : 'info'](
    { contract, run: id, trigger, seconds, ...counts, firstError: error },
    'Ran the checks.',
  );
}

/** A re-run that turned out slow is run again in the contract's own queue. */
function leaveExpress(runtime: Runtime, request: RunRequest, { results }: Measurement): Promise<void> {
  return change(runtime, async (tx) => {
    const before = await lockContract(tx.db, request.contract);
    if (!before) return;
    const slow = slowAfter(before.signals, results, true);
    const row = { ...before, signals: { ...before.signals, slow } };
    await saveContract(tx.db, row);
    tx.enqueue([runJob(tx.config, row, request)]);
  });
}

/** Whoever asks for a run wants a verdict, so it waits for a lock as long as for a query, but outside its queue. */
async function tryAgain(runtime: Runtime, row: ContractRow, request: RunRequest): Promise<boolean> {
  const { config, store } = runtime;
  const now = runtime.now().getTime();
  const { tryUntil = now + (config.warehouses.get(row.profile.warehouse ?? '')?.timeout ?? 0) } = request;
  if (now >= tryUntil) return false;
  await enqueue(store.db, [{ ...runJob(config, row, { ...request, tryUntil }), at: new Date(now + 2 * SECOND) }]);
  return true;
}

/** A scheduled run answers its own schedule, and a run of every check answers them all. */
async function putOffOverdue(
  db: Db,
  { contract, cron }: RunRequest,
  full: boolean,
  started: Date,
  now: Date,
): Promise<void> {
  if (cron === undefined && !full) return;
  for (const schedule of await schedulesOf(db, [contract])) {
    if (full || schedule.cron === cron)
      await saveOverdueAt(db, schedule, overdueAt(schedule, now, Number(now) - Number(started)));
  }
}

/** A re-run confirms something only if it looks at another moment than the run before it. */
function keepApart(runtime: Runtime, { checked_at: last }: ContractRow): Promise<void> {
  const since = runtime.now().getTime() - (last?.getTime() ?? 0);
  return sleep(Math.min(Math.max(SECOND - since, 0), SECOND));
}

async function judge(
  tx: Change,
  before: ContractRow,
  { run, started, trigger }: { run: number; started: Date; trigger: RunRequest['trigger'] },
  outcome: Measurement,
): Promise<void> {
  const overtaken = new Set(before.breaker.sightings.filter((each) => each.run > run).map(({ check }) => check));
  const outdated = await moveMarks(tx, before, outcome, overtaken);
  const results = outcome.results.filter(({ id, status }) => status !== 'pass' || !outdated.has(id));
  const full = outcome.full && results.length === outcome.results.length;
  await saveWindows(
    tx.db,
    before.id,
    outcome.windows.filter(({ check }) => !overtaken.has(check)),
  );
  const row = await advance(
    tx,
    before,
    { type: 'run', run, full, observations: results.map(observationOf), waitsFor: await waitsFor(tx, before, results) },
    {
      checked_at: tx.now,
      signals: {
        ...before.signals,
        ...(trigger !== 'recheck' && { judgedAt: Number(started) }),
        ...(isAwaited(trigger) && { askedAt: Number(started) }),
        ...nextSignals(
          before.signals,
          results.filter(({ id }) => !overtaken.has(id)),
          outcome.locked === true || Number(tx.now) - Number(started) > QUICK_RUN,
        ),
      },
      tables: before.tables.map((table, index) => outcome.tables[index] ?? table),
      // A run of other checks must not put off the re-run of the failed ones.
      ...((trigger === 'recheck' || outcome.full) && { recheck_at: null }),
    },
  );
  // A late run may have seen the columns as they were before a rename.
  if (overtaken.size === 0) await tx.hooks.onColumns(tx, row, outcome.columns);
  if (row.incident_id !== null && results.some(({ status }) => status === 'fail'))
    await keepEvidence(tx, row, row.incident_id);
}

async function waitsFor(tx: Change, row: ContractRow, results: CheckResult[]): Promise<string[] | undefined> {
  const errors = results.filter(({ status }) => status === 'error');
  if (errors.length === 0) return undefined;
  // A refusal is all that a block can cause.
  if (errors.some(({ reason }) => reason !== 'privilege' && reason !== 'query')) return [];
  return stalledBy(row, await stallingBlocks(tx.db));
}

/** Returns the checks whose passes no longer count. */
async function moveMarks(
  tx: Change,
  { id }: ContractRow,
  { moves, full, results }: Measurement,
  overtaken: Set<string>,
): Promise<Set<string>> {
  if (!moves || moves.moved.size === 0) return new Set();
  const { marks, outdated } = mergeMarks(await loadMarks(tx.db, id), moves, overtaken);
  // Only a full run shows which checks an edit has removed.
  const ran = new Set(results.map((result) => result.id));
  await saveMarks(tx.db, id, full ? new Map([...marks].filter(([check]) => ran.has(check))) : marks);
  return outdated;
}

/** Results are pruned and incidents are not, so an incident keeps the first failing result of each of its failures. */
async function keepEvidence(tx: Change, { id, breaker }: ContractRow, incident: number): Promise<void> {
  const kept = (await findIncident(tx.db, incident))?.failures ?? [];
  const missing = new Set(breaker.incident?.failures.map(subjectKey));
  for (const result of kept) missing.delete(subjectKey(observationOf(result)));
  if (missing.size === 0) return;

  const failing = breaker.sightings.filter(({ status }) => status === 'fail');
  const fresh = (await latestResults(tx.db, id, failing)).filter(
    (result) => result.status === 'fail' && missing.has(subjectKey(observationOf(result))),
  );
  await saveFailures(tx.db, incident, [...kept, ...fresh]);
}
