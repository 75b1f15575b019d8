import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { subjectKey } from '../breaker/state.ts';
import type { Observation } from '../breaker/events.ts';
import type { Check, CheckResult } from '../checks/result.ts';
import { runChecks } from '../checks/run.ts';
import { schemaOn } from '../config/binding.ts';
import type { Contract } from '../contract/model.ts';
import { InputError } from '../contract/problem.ts';
import { findContract, lockContract } from '../store/contracts.ts';
import type { ContractRow } from '../store/contracts.ts';
import { findIncident, saveFailures } from '../store/incidents.ts';
import type { RunRequest } from '../store/queue.ts';
import { nextRunId, saveRun, sightedResults } from '../store/results.ts';
import { contractInFile } from '../store/sources.ts';
import { describeError } from '../telemetry/secrets.ts';
import { SECOND } from '../time/duration.ts';
import type { TableName } from '../warehouse/warehouse.ts';
import { advance } from './advance.ts';
import { compile } from './compiled.ts';
import { change } from './runtime.ts';
import type { Change, Runtime } from './runtime.ts';
import { select, widen } from './selection.ts';

interface Outcome {
  results: CheckResult[];
  /** Whether every check of the contract was run. */
  full: boolean;
  /** By the object's place in the contract; undefined for one that this run did not find. */
  tables: (TableName | undefined)[];
}

/** Runs a contract's checks, records the results, and steps its breaker. */
export async function runContract(runtime: Runtime, request: RunRequest, signal: AbortSignal): Promise<void> {
  const { store, metrics, log } = runtime;
  const row = await findContract(store.db, request.contract);
  if (!row?.digest || !row.breaker.policy.runnable) return;
  const { id: contract, digest, profile } = row;
  const { trigger, occasion } = request;
  if (trigger === 'recheck') await keepApart(runtime, row);

  const id = await nextRunId(store.db);
  const started = runtime.now();
  const outcome = await measure(runtime, row, request, started, signal);
  // Queries that a shutdown cancelled say nothing about the data. The job is run again.
  signal.throwIfAborted();
  if (outcome.results.length === 0) return;

  await change(runtime, async (tx) => {
    const current = await lockContract(tx.db, contract);
    const run = { id, contract_id: contract, digest, version: profile.version, trigger, occasion };
    const saved = await saveRun(tx.db, { ...run, started_at: started, finished_at: tx.now }, outcome.results);
    const sameVersion = current?.digest === digest && current.profile.warehouse === profile.warehouse;
    if (saved && sameVersion) await judge(tx, current, id, outcome, trigger === 'recheck' || outcome.full);
  });

  const warehouse = profile.warehouse ?? '';
  const seconds = (runtime.now().getTime() - started.getTime()) / SECOND;
  metrics.runs.observe({ warehouse, trigger }, seconds);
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

/** A re-run confirms something only if it looks at another moment than the run before it. */
function keepApart(runtime: Runtime, { checked_at: last }: ContractRow): Promise<void> {
  const since = runtime.now().getTime() - (last?.getTime() ?? 0);
  return sleep(Math.min(Math.max(SECOND - since, 0), SECOND));
}

async function measure(
  runtime: Runtime,
  row: ContractRow,
  request: RunRequest,
  now: Date,
  signal: AbortSignal,
): Promise<Outcome> {
  const compiled = await compile(runtime.store.db, row).catch((error: unknown) => {
    if (error instanceof InputError) return error;
    throw error;
  });
  if (compiled instanceof InputError) {
    const last = await sightedResults(runtime.store.db, row.id, row.breaker.sightings);
    return unmeasured(last, `The stored contract can no longer be read: ${compiled.message}`);
  }

  const { contract, checks } = compiled;
  const selected = select(compiled, row.breaker, request);
  const binding = runtime.config.warehouses.get(row.profile.warehouse ?? '');
  if (!binding) return unmeasured(selected, `The warehouse ${row.profile.warehouse ?? ''} is no longer in the config.`);

  const outcome: Outcome = { results: [], full: false, tables: [] };
  const run = async (some: Check[]): Promise<void> => {
    if (some.length === 0) return;
    const { results, tables } = await runChecks(contract, {
      warehouse: binding.warehouse,
      schema: schemaOn(contract, binding.name),
      now,
      only: new Set(some.map(({ id }) => id)),
      signal,
      referenced: (file) => referenced(runtime, row, file),
    }).catch((error: unknown) => ({ ...unmeasured(some, describeError(error)), tables: [] as TableName[] }));
    outcome.results.push(...results);
    outcome.tables = contract.objects.map(
      ({ physicalName }, index) =>
        tables.find((t) => t.name.toLowerCase() === physicalName.toLowerCase()) ?? outcome.tables[index],
    );
  };
  await run(selected);
  await run(widen(compiled, row.breaker, outcome.results));
  return { ...outcome, full: new Set(outcome.results.map(({ id }) => id)).size === checks.length };
}

function unmeasured(checks: Check[], message: string): Outcome {
  const results = checks.map(({ id, kind, clause, object, column, severity, expected }): CheckResult => {
    return { id, kind, clause, object, column, severity, expected, status: 'error', value: null, message };
  });
  return { results, full: false, tables: [] };
}

/** Another contract on the same warehouse, looked up in the store: a path in a contract never opens a file. */
async function referenced(
  { store }: Runtime,
  from: ContractRow,
  file: string,
): Promise<{ contract: Contract; schema?: string } | undefined> {
  const id = await contractInFile(store.db, join(dirname(from.file ?? '.'), file));
  const row = id === undefined ? undefined : await findContract(store.db, id);
  if (!row || row.profile.warehouse !== from.profile.warehouse) return undefined;
  const { contract } = await compile(store.db, row);
  return { contract, schema: schemaOn(contract, row.profile.warehouse) };
}

const observationOf = ({ id, status }: CheckResult): Observation => ({ check: id, status });

async function judge(
  tx: Change,
  before: ContractRow,
  run: number,
  outcome: Outcome,
  rechecked: boolean,
): Promise<void> {
  const { results, full } = outcome;
  const row = await advance(
    tx,
    before,
    { type: 'run', run, full, observations: results.map(observationOf) },
    {
      checked_at: tx.now,
      tables: before.tables.map((table, index) => outcome.tables[index] ?? table),
      // A run of other checks must not put off the re-run of the failed ones.
      ...(rechecked && { recheck_at: null }),
    },
  );
  if (row.incident_id !== null && results.some(({ status }) => status === 'fail'))
    await keepEvidence(tx, row, row.incident_id);
}

/** Results are pruned and incidents are not, so an incident keeps the first failing result of each of its failures. */
async function keepEvidence(tx: Change, { id, breaker }: ContractRow, incident: number): Promise<void> {
  const kept = (await findIncident(tx.db, incident))?.failures ?? [];
  const missing = new Set(breaker.incident?.failures.map(subjectKey));
  for (const result of kept) missing.delete(subjectKey(observationOf(result)));
  if (missing.size === 0) return;

  const failing = breaker.sightings.filter(({ status }) => status === 'fail');
  const fresh = (await sightedResults(tx.db, id, failing)).filter(
    (result) => result.status === 'fail' && missing.has(subjectKey(observationOf(result))),
  );
  await saveFailures(tx.db, incident, [...kept, ...fresh]);
}
