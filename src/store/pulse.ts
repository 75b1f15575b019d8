import { sql, type Generated, type Selectable } from 'kysely';
import { setClockBy } from '../time/clock.ts';
import type { Db } from './schema.ts';
import { STORE_NOW, storeTable } from './sql.ts';

export interface PulseTables {
  /** One row, which every worker that can write to the store keeps up to date. */
  pulse: {
    singleton: Generated<boolean>;
    /** Null until a worker has run. */
    at: Date | null;
    /** Since when there has been no long gap in it. */
    up_since: Date;
    /** The key of the next alert that the store cannot be used. All workers know it beforehand, and so page as one. */
    outage_key: string;
  };
}

export type Pulse = Selectable<PulseTables['pulse']>;

/**
 * Moves the pulse on, and sets this process's clock. A pulse that is over `gap` milliseconds old, or lies ahead, stays
 * as it is for `restartPulse`. Either way the row is written, which shows that the store takes writes.
 */
export function beat(db: Db, gap: number): Promise<Pulse & { steady: boolean }> {
  const steady = sql<boolean>`coalesce(at BETWEEN now() - ${gap} * interval '1 millisecond' AND clock_timestamp() + interval '5 seconds', false)`;
  return setClockBy(() =>
    db
      .updateTable('pulse')
      .set({ at: sql`CASE WHEN ${steady} THEN now() ELSE at END` })
      .returningAll()
      .returning([steady.as('steady'), sql<Date>`clock_timestamp()`.as('now')])
      .executeTakeFirstOrThrow(),
  );
}

/** Returns false if another worker has done so since `last` was read. */
export async function restartPulse(tx: Db, last: Pulse): Promise<boolean> {
  const { numUpdatedRows } = await tx
    .updateTable('pulse')
    .set({ at: STORE_NOW, up_since: STORE_NOW, outage_key: sql`gen_random_uuid()` })
    .where('outage_key', '=', last.outage_key)
    .executeTakeFirst();
  return numUpdatedRows > 0;
}

export function readPulse(db: Db): Promise<Pulse> {
  return db.selectFrom('pulse').selectAll().executeTakeFirstOrThrow();
}

/** The times that work waits for, in the order in which their locks are taken. */
const DUE_TIMES = [
  ['contracts', 'recheck_at'],
  ['schedules', 'next_at'],
  ['query_slots', 'free_at'],
  ['leads', 'until'],
  ['notifiers', 'since'],
  ['notifiers', 'retry_at'],
  ['notifiers', 'new_at'],
  ['deliveries', 'failed_at'],
  ['deliveries', 'queued_at'],
  ['waiting_jobs', 'run_at'],
  ['running_jobs', 'lease_ends'],
] as const;

/** After the store's clock has gone back: makes everything due that would otherwise wait for it to catch up. */
export async function makeAllDue(tx: Db): Promise<void> {
  for (const [table, column] of DUE_TIMES) {
    const time = sql.id(column);
    await sql`UPDATE ${storeTable(table)} SET ${time} = now() WHERE ${time} > now()`.execute(tx);
  }
  await tx.updateTable('editions').set({ appeared_at: STORE_NOW }).where('appeared_at', '>', STORE_NOW).execute();
  await tx.deleteFrom('viewers').where('seen_at', '>', STORE_NOW).execute();
}
