import { sql } from 'kysely';
import type { CheckResult } from '../checks/result.ts';
import { inBatches } from './batches.ts';
import type { Db } from './schema.ts';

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
