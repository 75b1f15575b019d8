import { sql, type ColumnType, type Insertable, type Selectable } from 'kysely';
import { isWorse, type Sighting, type Status } from '../breaker/state.ts';
import type { Cause, CheckResult } from '../checks/result.ts';
import type { Clause } from '../contract/model.ts';
import { findContract } from './contracts.ts';
import type { RunQueries } from './queries.ts';
import { STORE_SCHEMA, type Db, type Json, type Tables, type Trigger } from './schema.ts';
import { anyOf, inBatches, insertNew } from './sql.ts';

export interface ResultTables {
  runs: {
    id: ColumnType<string, number>;
    contract_id: string;
    digest: string;
    version: string;
    trigger: Trigger;
    /** The slot or request that the run answers. Each is recorded once. */
    occasion: string;
    started_at: Date;
    finished_at: Date;
    /** Null for a run of 0.1.0. */
    queries: ColumnType<RunQueries | null, string | undefined, string>;
  };
  results: {
    contract_id: string;
    run_id: ColumnType<string, number>;
    position: number;
    check_id: string;
    at: Date;
    status: Status;
    value: number | null;
    detail: Json<Omit<CheckResult, 'id' | 'status' | 'value'>>;
  };
  /**
   * Each check's runs by UTC day, which outlive its results. Re-runs are left out: only failing checks get them.
   * `missed` counts `fail` and `warn`. `rows` and `failing_rows` are summed over the runs of a row-level check.
   */
  daily: {
    contract_id: string;
    check_id: string;
    day: ColumnType<Date, string, string>;
    clause: Clause;
    met: number;
    missed: number;
    errored: number;
    rows: number;
    failing_rows: number;
  };
}

export interface StoredResult extends CheckResult {
  run: number;
  /** The contract's version that judged it. The evidence of an incident from 0.1.0 has none. */
  version?: string;
  /** Its place among the results of its run. */
  position: number;
  /** When its run began, in ISO 8601. */
  at: string;
  /** When the latest run began that found it unchanged without reading rows. Absent if there was none. */
  heldUntil?: string;
}

/** Numbers come from the store, so that their order does not rest on the workers' clocks. */
export async function nextRunId(db: Db): Promise<number> {
  const { id } = await db
    .selectNoFrom(sql<string>`nextval(${`${STORE_SCHEMA}.run_ids`})`.as('id'))
    .executeTakeFirstOrThrow();
  return Number(id);
}

/** Returns false, and saves nothing, if the run's occasion has been recorded before. */
export async function saveRun(tx: Db, run: Insertable<Tables['runs']>, results: CheckResult[]): Promise<boolean> {
  if (!(await insertNew(tx, 'runs', run))) return false;

  const rows = results.map(({ id, status, value, ...detail }, position) => ({
    contract_id: run.contract_id,
    run_id: run.id,
    position,
    check_id: id,
    at: run.started_at,
    status,
    value,
    detail: JSON.stringify(detail),
  }));
  await inBatches(rows, (batch) => tx.insertInto('results').values(batch).execute());
  return true;
}

/** A scheduled run that read no rows. */
export interface HeldRun {
  contract: string;
  digest: string;
  version: string;
  occasion: string;
  at: Date;
  /** The checks whose latest results still hold. */
  held: string[];
  /** Those that were judged anew, by the clock. */
  results: CheckResult[];
}

/**
 * Records the runs and counts them into their days. The caller has locked their contracts. Returns each run's id, or
 * undefined if its occasion has been recorded before.
 */
export async function saveHeldRuns(tx: Db, runs: HeldRun[]): Promise<(number | undefined)[]> {
  const ids: (number | undefined)[] = [];
  for (const { contract, digest, version, occasion, at, held, results } of runs) {
    const id = await nextRunId(tx);
    const run = { id, contract_id: contract, digest, version, occasion, started_at: at, finished_at: at };
    const queries = JSON.stringify({ calls: 0, seconds: 0, slowest: [] });
    const saved = await saveRun(tx, { ...run, trigger: 'schedule', queries }, results);
    ids.push(saved ? id : undefined);
    if (!saved) continue;
    const sightings = (await findContract(tx, contract))?.breaker.sightings.filter(({ check }) => held.includes(check));
    const worst = new Map<string, CheckResult>();
    for (const result of [...(await latestResults(tx, contract, sightings ?? [])), ...results]) {
      const seen = worst.get(result.id);
      if (!seen || isWorse(result.status, seen.status)) worst.set(result.id, result);
    }
    await countRun(tx, contract, at, [...worst.values()]);
  }
  return ids;
}

/** Adds a cause to a stored result. `window` is the start of a drift check's window, as the result has it. */
export async function saveCause(
  tx: Db,
  contract: string,
  of: { run: number; check: string; window?: string },
  cause: Cause,
): Promise<void> {
  await tx
    .updateTable('results')
    .set({ detail: sql`(detail::jsonb || ${JSON.stringify({ cause })}::jsonb)::json` })
    .where('contract_id', '=', contract)
    .where('run_id', '=', String(of.run))
    .where('check_id', '=', of.check)
    .where(sql<boolean>`detail->'window'->>'start' IS NOT DISTINCT FROM ${of.window ?? null}`)
    .execute();
}

export async function hasRun(db: Db, contract: string, occasion: string): Promise<boolean> {
  const runs = db.selectFrom('runs').select('id').where('contract_id', '=', contract);
  return (await runs.where('occasion', '=', occasion).executeTakeFirst()) !== undefined;
}

function toResult(row: Selectable<Tables['results']> & { version: string | null }): StoredResult {
  const { check_id, status, value, detail, run_id, position, at, version } = row;
  return {
    id: check_id,
    ...detail,
    status,
    value,
    version: version ?? undefined,
    run: Number(run_id),
    position,
    at: at.toISOString(),
  };
}

const resultsOf = (db: Db, contract: string) =>
  db
    .selectFrom('results')
    .selectAll()
    .select((eb) => eb.selectFrom('runs').select('version').whereRef('runs.id', '=', 'results.run_id').as('version'))
    .where('contract_id', '=', contract);

export interface ResultFilter {
  check?: string;
  status?: Status;
  /** Only the results listed after this one. */
  after?: Pick<StoredResult, 'run' | 'position'>;
  limit: number;
}

/** Newest first. */
export async function listResults(db: Db, contract: string, filter: ResultFilter): Promise<StoredResult[]> {
  const { check, status, after, limit } = filter;
  let query = resultsOf(db, contract).orderBy('run_id', 'desc').orderBy('position', 'desc').limit(limit);
  if (check !== undefined) query = query.where('check_id', '=', check);
  if (status !== undefined) query = query.where('status', '=', status);
  if (after) query = query.where(sql<boolean>`(run_id, position) < (${after.run}, ${after.position})`);
  return (await query.execute()).map(toResult);
}

async function resultsOfRuns(db: Db, contract: string, runs: number[]): Promise<StoredResult[]> {
  const rows = await resultsOf(db, contract)
    .where('run_id', '=', anyOf(runs.map(String)))
    .orderBy('run_id')
    .orderBy('position')
    .execute();
  return rows.map(toResult);
}

/** The results that a breaker's sightings stand for, in their order. */
export async function latestResults(db: Db, contract: string, sightings: Sighting[]): Promise<StoredResult[]> {
  const places = new Map(sightings.map(({ check, run }, index) => [`${run} ${check}`, index]));
  const placeOf = ({ run, id }: StoredResult): number => places.get(`${run} ${id}`) ?? -1;
  const results = await resultsOfRuns(db, contract, [...new Set(sightings.map(({ run }) => run))]);
  return results.filter((result) => placeOf(result) >= 0).sort((a, b) => placeOf(a) - placeOf(b));
}

/** When a check was last clear, among its recent results. */
export async function lastClearAt(db: Db, contract: string, check: string): Promise<Date | undefined> {
  const recent = resultsOf(db, contract).where('check_id', '=', check).orderBy('run_id', 'desc').limit(1000);
  const clear = await db
    .selectFrom(recent.as('recent'))
    .select('at')
    .where('status', 'in', ['pass', 'warn'])
    .orderBy('run_id', 'desc')
    .limit(1)
    .executeTakeFirst();
  return clear?.at;
}

export const dayOf = (time: Date): string => time.toISOString().slice(0, 10);

/** Counts one run into its day. `results` holds one result for each check. */
export async function countRun(tx: Db, contract: string, at: Date, results: CheckResult[]): Promise<void> {
  const rows = results
    .filter(({ status }) => status !== 'skipped' && status !== 'learning')
    .map(({ id, clause, status, rows = 0, failingRows = 0 }) => ({
      contract_id: contract,
      check_id: id,
      day: dayOf(at),
      clause,
      met: Number(status === 'pass'),
      missed: Number(status === 'fail' || status === 'warn'),
      errored: Number(status === 'error'),
      rows,
      failing_rows: failingRows,
    }));
  const counts = ['met', 'missed', 'errored', 'rows', 'failing_rows'];
  const sums = Object.fromEntries(counts.map((name) => [name, sql`daily.${sql.id(name)} + excluded.${sql.id(name)}`]));
  await inBatches(rows, (batch) =>
    tx
      .insertInto('daily')
      .values(batch)
      .onConflict((conflict) => conflict.columns(['contract_id', 'day', 'check_id']).doUpdateSet(sums))
      .execute(),
  );
}

export function countsSince(
  db: Db,
  contract: string,
  check: string,
  first: Date,
): Promise<{ met: number; missed: number }> {
  return db
    .selectFrom('daily')
    .select([
      sql<number>`coalesce(sum(met), 0)::int`.as('met'),
      sql<number>`coalesce(sum(missed), 0)::int`.as('missed'),
    ])
    .where('contract_id', '=', contract)
    .where('check_id', '=', check)
    .where(sql<boolean>`day >= ${dayOf(first)}`)
    .executeTakeFirstOrThrow();
}
