import { sql } from 'kysely';
import { STORE_SCHEMA } from './schema.ts';
import type { Db, Profile, Tables } from './schema.ts';

export type ScheduleRow = Tables['schedules'];

/** Makes these the contract's schedules. One that it already has keeps its next slot. */
export async function saveSchedules(tx: Db, contract: string, schedules: ScheduleRow[]): Promise<void> {
  const kept = schedules.map(({ cron, timezone }) => `${cron} ${timezone}`);
  await tx
    .deleteFrom('schedules')
    .where('contract_id', '=', contract)
    .where(sql<boolean>`cron || ' ' || timezone <> ALL(${kept}::text[])`)
    .execute();
  if (schedules.length === 0) return;
  await tx
    .insertInto('schedules')
    .values(schedules)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export function schedulesOf(db: Db, contracts: string[]): Promise<ScheduleRow[]> {
  return db
    .selectFrom('schedules')
    .selectAll()
    .where(sql<boolean>`contract_id = ANY(${contracts})`)
    .orderBy('next_at')
    .execute();
}

/** Locks up to `limit` due schedules, leaving out those that another worker is taking. */
export function lockDueSchedules(tx: Db, now: Date, limit: number): Promise<(ScheduleRow & { profile: Profile })[]> {
  const profile = sql<Profile>`(SELECT profile FROM ${sql.id(STORE_SCHEMA, 'contracts')} WHERE id = contract_id)`;
  return tx
    .selectFrom('schedules')
    .selectAll()
    .select(profile.as('profile'))
    .where('next_at', '<=', now)
    .orderBy('next_at')
    .limit(limit)
    .forUpdate()
    .skipLocked()
    .execute();
}

export async function advanceSchedules(tx: Db, schedules: ScheduleRow[]): Promise<void> {
  if (schedules.length === 0) return;
  await tx
    .insertInto('schedules')
    .values(schedules)
    .onConflict((conflict) =>
      conflict.columns(['contract_id', 'cron']).doUpdateSet((eb) => ({ next_at: eb.ref('excluded.next_at') })),
    )
    .execute();
}
