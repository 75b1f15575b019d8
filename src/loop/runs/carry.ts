import { stateOf, unsettled, type Breaker } from '../../breaker/state.ts';
import { nextRecheck } from '../../breaker/timing.ts';
import type { PlannedCheck } from '../../checks/kind.ts';
import type { CheckResult } from '../../checks/result.ts';
import { carry, type Lasting } from '../../checks/run/carry.ts';
import { calendarOf } from '../../config/calendars.ts';
import type { Contract } from '../../contract/model.ts';
import { InputError } from '../../contract/problem.ts';
import { findContracts, lockFreeContracts, saveCarried, type ContractRow } from '../../store/contracts.ts';
import type { Job, Payloads, RunRequest } from '../../store/queue.ts';
import { saveHeldRuns } from '../../store/results.ts';
import { saveOverdueAt } from '../../store/schedules.ts';
import { watchesOf, type Reading, type WatchRow } from '../../store/watches.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../time/duration.ts';
import { overdueAt } from '../../time/schedule.ts';
import { change } from '../change.ts';
import { compile, orUnreadable } from '../compiled.ts';
import { awaitsCount } from '../hiding.ts';
import { carryJob, runJob } from '../jobs.ts';
import type { Change, Runtime } from '../runtime.ts';
import { withoutClassified } from './classified.ts';
import { select } from './measure.ts';
import { stillBad } from './fault.ts';
import { nextSignals } from './signals.ts';
import { basisOf, lookAt, readsOf, type Sight } from './versions.ts';

/** A version is only a hint, so the rows are read this often all the same. A missed repair keeps readers out. The minute keeps a daily slot from coming just too soon. */
const READ_EVERY = { clear: DAY - MINUTE, failing: HOUR };
/** A repair is likeliest soon after a trip, so until then every re-run reads the rows. */
const YOUNG_INCIDENT = 10 * MINUTE;
/** After a look has failed, the slots that follow do not each wait to learn the same. */
const DOUBT_LASTS = MINUTE;

/** Whether another result that is the same as the last would leave the breaker as it is. */
export function isAtRest(breaker: Breaker, now: number): boolean {
  const { incident, suspects, blind } = breaker;
  if (suspects.length > 0 || blind) return false;
  if (!incident) return true;
  const isStuck = stateOf(breaker) === 'tripped' && unsettled(breaker).every(({ clear }) => clear === 0);
  return (
    isStuck &&
    !incident.unverified &&
    incident.reach === breaker.policy.reach &&
    now - incident.movedAt >= YOUNG_INCIDENT
  );
}

/** What is known of each of these checks that may be carried forward while the tables have the stamp `whole`. */
export function lastingOf(
  checks: Pick<PlannedCheck, 'id'>[],
  { sightings }: Breaker,
  readings: Reading[],
  whole: string | undefined,
  now: number,
): Map<string, Lasting> {
  const statuses = new Map(sightings.map(({ check, status }) => [check, status]));
  const wanted = new Set(checks.map(({ id }) => id));
  const lasting = new Map<string, Lasting>();
  for (const reading of readings) {
    if (whole === undefined || reading.whole !== whole) continue;
    for (const [id, each] of reading.checks) {
      const status = statuses.get(id);
      if (!each || !wanted.has(id) || status === undefined || status === 'error') continue;
      // They are all read together, or each would come to have a daily scan of its own.
      const age = now - reading.at;
      if (age < 0 || age >= READ_EVERY[status === 'fail' ? 'failing' : 'clear']) return new Map();
      lasting.set(id, each);
    }
  }
  return lasting;
}

/** A run that is due, and the part of it that needs no rows. */
interface Carried {
  request: RunRequest;
  row: ContractRow;
  contract: Contract;
  held: string[];
  results: CheckResult[];
  /** One for each of those, for the metrics. */
  counts: Pick<CheckResult, 'clause' | 'status'>[];
  /** Whether that is all of it. */
  whole: boolean;
  /** Whether the checks without a schedule of their own are among them. */
  main: boolean;
}

const doubted = new WeakMap<object, number>();

/** Answers the runs whose tables have not changed from what is known, and queues the others. */
export async function carryRuns(runtime: Runtime, batch: Payloads['carry'], signal: AbortSignal): Promise<void> {
  const { config, store } = runtime;
  const { warehouse, runs, settled } = batch;
  const ids = [...new Set(runs.map(({ contract }) => contract))];
  const [rows, watches] = await Promise.all([findContracts(store.db, ids), watchesOf(store.db, ids)]);
  const now = runtime.now();
  const sights = await sightsOf(runtime, warehouse, rows, watches, now, signal);
  const lag = config.warehouses.get(warehouse)?.warehouse.versions?.lag ?? 0;

  const byId = new Map(rows.map((row) => [row.id, row]));
  const carried: Carried[] = [];
  const later: RunRequest[] = [];
  const jobs: Job[] = [];
  for (const request of runs) {
    const row = byId.get(request.contract);
    if (!row) continue;
    const known = sights.get(row.id);
    const found = known && (await carryOne(runtime, row, request, known, now));
    if (!found) jobs.push(runJob(config, row, request));
    // No watcher makes up for a change that had not shown yet, and the next slot may be a day away.
    else if (lag > 0 && !settled && !(found.contract.settings.onChange && found.main) && request.trigger === 'schedule')
      later.push(request);
    else carried.push(found);
  }
  if (later.length > 0)
    jobs.push({ ...carryJob({ warehouse, runs: later, settled: true }), at: new Date(Number(now) + lag) });
  const recorded = await change(runtime, async (tx) => {
    tx.enqueue(jobs);
    return carried.length > 0 ? record(tx, carried, now, lag) : [];
  });
  const seconds = (Number(runtime.now()) - Number(now)) / SECOND;
  for (const { counts } of recorded) {
    runtime.metrics.runs.observe({ warehouse, trigger: 'carried' }, seconds);
    for (const labels of counts) runtime.metrics.results.inc({ warehouse, ...labels });
  }
}

type Known = Pick<WatchRow, 'readings'> & Pick<Sight, 'whole'>;

/** Takes one look, for all the contracts that anything could be carried for. */
async function sightsOf(
  { config }: Runtime,
  warehouse: string,
  rows: ContractRow[],
  watches: WatchRow[],
  now: Date,
  signal: AbortSignal,
): Promise<Map<string, Known>> {
  const binding = config.warehouses.get(warehouse);
  if (!binding || performance.now() < (doubted.get(binding) ?? 0)) return new Map();
  const byId = new Map(watches.map((watch) => [watch.contract_id, watch]));
  const hopeful = rows.flatMap((row) => {
    const watch = byId.get(row.id);
    const mayCarry =
      watch?.basis === basisOf(row, config, now) && isAtRest(row.breaker, Number(now)) && !awaitsCount(row);
    return mayCarry && watch.readings.some(({ whole }) => whole !== undefined) ? { row, watch } : [];
  });
  const reads = hopeful.map(({ row, watch }) => readsOf(row, watch.reads));
  const sights = await lookAt(config, warehouse, reads, now, signal).catch((): Sight[] => {
    signal.throwIfAborted();
    // The runs will say what is wrong.
    doubted.set(binding, performance.now() + DOUBT_LASTS);
    return [];
  });
  return new Map(
    hopeful.map(({ row, watch }, index) => [row.id, { readings: watch.readings, whole: sights[index]?.whole }]),
  );
}

async function carryOne(
  { config, store, hooks }: Runtime,
  row: ContractRow,
  request: RunRequest,
  { readings, whole }: Known,
  now: Date,
): Promise<Carried | undefined> {
  const compiled = await orUnreadable(compile(store.db, row));
  if (compiled instanceof InputError) return undefined;
  const adjusted = hooks.adjustChecks(compiled, row, now);
  const { contract } = adjusted;
  const checks = select(adjusted, row.breaker, request);
  const lasting = lastingOf(checks, row.breaker, readings, whole, Number(now));
  const given = { contract, now, calendar: calendarOf(contract, config.calendars) };
  const [held, results]: [string[], CheckResult[]] = [[], []];
  const statuses = new Map(row.breaker.sightings.map(({ check, status }) => [check, status]));
  const counts: Carried['counts'] = [];
  for (const check of checks) {
    const known = lasting.get(check.id);
    const outcome = known && carry(check, known, given);
    if (outcome === 'held') held.push(check.id);
    else if (outcome) results.push(outcome);
    const status = outcome && statuses.get(check.id);
    if (status) counts.push({ clause: check.clause, status });
  }
  const count = counts.length;
  if (count === 0 || (request.trigger === 'recheck' && count < checks.length)) return undefined;
  const main = checks.some(({ schedule }) => schedule === undefined);
  return {
    request,
    row,
    contract,
    held,
    counts,
    results: await withoutClassified(store.db, row, hooks.adjustResults(results, row, now)),
    whole: count === checks.length,
    main,
  };
}

/** Returns the slots that it has answered. */
async function record(tx: Change, all: Carried[], at: Date, lag: number): Promise<Carried[]> {
  const locked = new Map(
    (
      await lockFreeContracts(
        tx.db,
        all.map(({ row }) => row.id),
      )
    ).map((row) => [row.id, row]),
  );
  // One that is busy, or that anything has happened to meanwhile, is run as usual.
  const stateOfRow = (row?: ContractRow): string => JSON.stringify([row?.digest, row?.breaker, row?.relaxations]);
  const sure = new Set(all.filter(({ row }) => stateOfRow(locked.get(row.id)) === stateOfRow(row)));
  tx.enqueue(
    all.flatMap((each) => {
      const { row, request, held, results } = each;
      if (!sure.has(each)) return runJob(tx.config, row, request);
      const carried = [...held, ...results.map(({ id }) => id)];
      return each.whole ? [] : runJob(tx.config, row, { ...request, carried, occasion: `${request.occasion} read` });
    }),
  );

  const slots = [...sure].filter(({ request }) => request.trigger === 'schedule');
  const ids = await saveHeldRuns(
    tx.db,
    slots.map(({ row: { id, digest, profile }, request: { occasion }, held, results }) => {
      return { contract: id, digest: digest ?? '', version: profile.version, occasion, at, held, results };
    }),
  );
  const runs = new Map(slots.map((each, index) => [each, ids[index]]));
  const moved = new Map<string, ContractRow>();
  for (const each of sure) {
    const row = moved.get(each.row.id) ?? locked.get(each.row.id) ?? each.row;
    const run = runs.get(each);
    const recheck = each.request.trigger === 'recheck' ? nextRecheck(row.breaker, Number(tx.now)) : undefined;
    const fault = stillBad(row.signals.fault, each.held, Number(at) - lag);
    if (recheck !== undefined)
      moved.set(row.id, { ...row, signals: { ...row.signals, fault }, recheck_at: new Date(recheck) });
    else if (run !== undefined)
      moved.set(row.id, { ...afterCarrying(row, each, run, Number(at) - lag), checked_at: tx.now });
  }
  await saveCarried(tx.db, [...moved.values()]);
  await saveOverdueAt(
    tx.db,
    slots.flatMap(({ row, contract, whole, request: { cron } }) =>
      whole && cron
        ? { contract_id: row.id, cron, overdue_at: overdueAt({ cron, timezone: contract.settings.timezone }, tx.now) }
        : [],
    ),
    tx.now,
  );
  return slots;
}

/** A result that is judged anew has the status that it had, so the breaker only learns where to find it. */
function afterCarrying(row: ContractRow, { results, whole, main }: Carried, run: number, asOf: number): ContractRow {
  const anew = new Set(results.map(({ id }) => id));
  const sightings = row.breaker.sightings.map((each) => (anew.has(each.check) ? { ...each, run } : each));
  const signals = nextSignals(row.signals, results, false);
  if (whole && main) signals.judgedAt = Math.max(asOf, signals.judgedAt ?? 0);
  return { ...row, breaker: { ...row.breaker, sightings }, signals };
}
