import { sql, type ColumnType } from 'kysely';
import type { CheckResult } from '../checks/result.ts';
import type { Clause } from '../contract/model.ts';
import type { Db } from './schema.ts';
import { storeTable } from './sql.ts';

export interface DailyTables {
  /**
   * Each check's runs by UTC day, which outlive its results. `isCounted` says which runs are left out.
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

export const dayOf = (time: Date): string => time.toISOString().slice(0, 10);

/** Counts runs into their days. The `results` of each hold one result for each check. */
export async function countRuns(tx: Db, runs: { contract: string; at: Date; results: CheckResult[] }[]): Promise<void> {
  const counted = runs.flatMap(({ contract, at, results }) => {
    const day = dayOf(at);
    return results
      .filter(({ status }) => status !== 'skipped' && status !== 'learning')
      .map(({ id, clause, status, rows = 0, failingRows = 0 }) => ({
        contract,
        day,
        id,
        clause,
        status,
        rows,
        failingRows,
      }));
  });
  if (counted.length === 0) return;
  await sql`
    INSERT INTO ${storeTable('daily')} (contract_id, day, check_id, clause, met, missed, errored, rows, failing_rows)
    SELECT contract, day, id, min(clause), count(*) FILTER (WHERE status = 'pass'),
      count(*) FILTER (WHERE status IN ('fail', 'warn')), count(*) FILTER (WHERE status = 'error'),
      sum(rows), sum("failingRows")
    FROM json_to_recordset(${JSON.stringify(counted)})
      AS result (contract text COLLATE "C", day date, id text COLLATE "C", clause text, status text, rows float8, "failingRows" float8)
    GROUP BY contract, day, id
    ON CONFLICT (contract_id, day, check_id) DO UPDATE SET
      met = daily.met + excluded.met, missed = daily.missed + excluded.missed, errored = daily.errored + excluded.errored,
      rows = daily.rows + excluded.rows, failing_rows = daily.failing_rows + excluded.failing_rows
  `.execute(tx);
}

export function countsSince(
  db: Db,
  contract: string,
  check: string,
  first: Date,
): Promise<{ met: number; missed: number; errored: number }> {
  return db
    .selectFrom('daily')
    .select([
      sql<number>`coalesce(sum(met), 0)::int`.as('met'),
      sql<number>`coalesce(sum(missed), 0)::int`.as('missed'),
      sql<number>`coalesce(sum(errored), 0)::int`.as('errored'),
    ])
    .where('contract_id', '=', contract)
    .where('check_id', '=', check)
    .where(sql<boolean>`day >= ${dayOf(first)}`)
    .executeTakeFirstOrThrow();
}
