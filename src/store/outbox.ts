import { sql } from 'kysely';
import type { Selectable } from 'kysely';
import type { AlertEvent } from '../notify/notifier.ts';
import type { Db, Tables } from './schema.ts';

export type DeliveryRow = Selectable<Tables['deliveries']>;
export type NotifierRow = Selectable<Tables['notifiers']>;

export function threadsOf(db: Db, alerts: string[]): Promise<{ alert_key: string; notifier: string }[]> {
  return db
    .selectFrom('threads')
    .select(['alert_key', 'notifier'])
    .where(sql<boolean>`alert_key = ANY(${alerts}::uuid[])`)
    .execute();
}

export async function addThread(tx: Db, alert: string, notifier: string): Promise<void> {
  await tx.insertInto('threads').values({ alert_key: alert, notifier }).execute();
}

export async function loadMemory(db: Db, { alert_key, notifier }: DeliveryRow): Promise<unknown> {
  const thread = await db
    .selectFrom('threads')
    .select('memory')
    .where('alert_key', '=', alert_key)
    .where('notifier', '=', notifier)
    .executeTakeFirst();
  return thread?.memory ?? undefined;
}

export async function saveMemory(db: Db, { alert_key, notifier }: DeliveryRow, memory: unknown): Promise<void> {
  await db
    .updateTable('threads')
    .set({ memory: JSON.stringify(memory ?? null) })
    .where('alert_key', '=', alert_key)
    .where('notifier', '=', notifier)
    .execute();
}

export async function addDelivery(tx: Db, alert: string, notifier: string, event: AlertEvent, at: Date): Promise<void> {
  await tx
    .insertInto('deliveries')
    .values({ alert_key: alert, notifier, event: JSON.stringify(event), queued_at: at })
    .execute();
}

/** The oldest, except that news of a new alert goes ahead of the details of older ones. */
export function nextDelivery(db: Db, notifier: string): Promise<DeliveryRow | undefined> {
  return db
    .selectFrom('deliveries')
    .selectAll()
    .where('notifier', '=', notifier)
    .orderBy(sql`event->>'effect' <> 'open'`)
    .orderBy('id')
    .limit(1)
    .executeTakeFirst();
}

export async function deleteDelivery(db: Db, id: string): Promise<void> {
  await db.deleteFrom('deliveries').where('id', '=', id).execute();
}

/** Gives up on what has waited since `before` for a notifier that is not among `known`. */
export async function dropStrandedDeliveries(db: Db, known: string[], before: Date): Promise<void> {
  await db
    .deleteFrom('deliveries')
    .where(sql<boolean>`notifier <> ALL(${known}::text[])`)
    .where('queued_at', '<', before)
    .execute();
}

/** How many events wait for each notifier that has any. */
export async function waitingDeliveries(db: Db): Promise<Map<string, number>> {
  const rows = await db
    .selectFrom('deliveries')
    .select(['notifier', sql<number>`count(*)::int`.as('waiting')])
    .groupBy('notifier')
    .execute();
  return new Map(rows.map(({ notifier, waiting }) => [notifier, waiting]));
}

export async function failingNotifiers(db: Db): Promise<Map<string, NotifierRow>> {
  return new Map((await db.selectFrom('notifiers').selectAll().execute()).map((row) => [row.name, row]));
}

export async function saveNotifierFault(db: Db, row: NotifierRow): Promise<void> {
  await db
    .insertInto('notifiers')
    .values(row)
    .onConflict((conflict) => conflict.column('name').doUpdateSet(row))
    .execute();
}

export async function clearNotifierFault(db: Db, name: string): Promise<void> {
  await db.deleteFrom('notifiers').where('name', '=', name).execute();
}
