import { sql } from 'kysely';
import type { Db } from './schema.ts';
import { storeTable } from './sql.ts';

/** Whether an urgent run is due in this queue. The re-runs of an open incident come all the time, and do not count. */
export async function isUrgentRunWaiting(db: Db, queue: string): Promise<boolean> {
  const { rows } = await sql`
    SELECT 1 FROM ${storeTable('waiting_jobs')} WHERE queue = ${queue} AND run_at <= now()
      AND (priority < 0 OR (priority = 0 AND payload->>'trigger' <> 'recheck')) LIMIT 1
  `.execute(db);
  return rows.length > 0;
}
