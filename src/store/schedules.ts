import { sql } from 'kysely';
import type { Db, Tables } from './schema.ts';
import { anyOf, insertNew, storeTable, upsert } from './sql.ts';

export type ScheduleRow = Tables['schedules'];

/** Makes these the contract's schedules. One that it already has keeps its next slot. */
export async function saveSchedules(tx: Db, contract: string, schedules: ScheduleRow[]): Promise<void> {
  const kept = schedules.map(({ cron, timezone }) => `${cron} ${timezone}`);
  await tx
    .deleteFrom('schedules')
    .where('contract_id', '=', contract)
    .where(sql<boolean>`cron || ' ' || timezone <> ALL(${kept}::text[])`)
    .execute();
  await insertNew(tx, 'schedules', schedules);
}

export function schedulesOf(db: Db, contracts: string[]): Promise<ScheduleRow[]> {
  return db
    .selectFrom('schedules')
    .selectAll()
    .where('contract_id', '=', anyOf(contracts))
    .orderBy('next_at')
    .execute();
}

/** Locks up to `limit` due schedules, leaving out those that another worker is taking. */
export function lockDueSchedules(tx: Db, now: Date, limit: number): Promise<ScheduleRow[]> {
  return tx
    .selectFrom('schedules')
    .selectAll()
    .where('next_at', '<=', now)
    .orderBy('next_at')
    .limit(limit)
    .forUpdate()
    .skipLocked()
    .execute();
}

export async function advanceSchedules(tx: Db, schedules: ScheduleRow[]): Promise<void> {
  await upsert(tx, 'schedules', ['contract_id', 'cron'], schedules, { update: ['next_at', 'overdue_at'] });
}

/** For schedules that a run has answered. The time for which one was overdue is kept as a spell. */
export async function saveOverdueAt(
  db: Db,
  schedules: Pick<ScheduleRow, 'contract_id' | 'cron' | 'overdue_at'>[],
  now: Date,
): Promise<void> {
  if (schedules.length === 0) return;
  await sql`
    WITH given AS (
      SELECT * FROM json_populate_recordset(NULL::${storeTable('schedules')}, ${JSON.stringify(schedules)}::json)
    ), missed AS (
      INSERT INTO ${storeTable('spells')} (contract_id, enforcer, kind, since, until)
      SELECT contract_id, '', 'blind', schedule.overdue_at, ${now}
      FROM ${storeTable('schedules')} schedule JOIN given USING (contract_id, cron) WHERE schedule.overdue_at < ${now}
    )
    UPDATE ${storeTable('schedules')} schedule SET overdue_at = given.overdue_at
    FROM given WHERE (schedule.contract_id, schedule.cron) = (given.contract_id, given.cron)
  `.execute(db);
}

/** Since when each contract has been overdue, for those that are. */
export async function overdueContracts(db: Db, now: Date): Promise<Map<string, Date>> {
  const rows = await db
    .selectFrom('schedules')
    .select((eb) => ['contract_id', eb.fn.min<Date>('overdue_at').as('since')])
    .where('overdue_at', '<=', now)
    .groupBy('contract_id')
    .execute();
  return new Map(rows.map(({ contract_id, since }) => [contract_id, since]));
}
