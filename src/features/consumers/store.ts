import { createHash } from 'node:crypto';
import { sql } from 'kysely';
import type { Consumer } from '../../contract/model.ts';
import type { ContractRow } from '../../store/contracts.ts';
import type { Db, Json, Tables } from '../../store/schema.ts';
import { insertNew, upsert } from '../../store/sql.ts';

export type SubscriptionTerms = Pick<Consumer, 'versions' | 'columns' | 'notify' | 'channel'>;

export type Restriction = 'blocked' | 'hidden';

declare module '../../store/schema.ts' {
  interface Tables {
    /** The consumers that are not in their contract's file. */
    subscriptions: { contract_id: string; name: string; terms: Json<SubscriptionTerms> };
    acknowledgements: { contract_id: string; name: string; version: string };
    /** Who has been told of what. It outlives the alerts, so that nothing is said twice. */
    announced: { contract_id: string; digest: string };
    /** The Slack channel that an alert of the kind `notice` is for. */
    notices: { alert_key: string; channel: string | null };
    /** What a contract's consumers last heard, unless it was that they can read everything. */
    told_access: { contract_id: string; state: Restriction };
    /** When a contract's sunsets are next to be looked at. */
    reminders: { contract_id: string; due_at: Date };
  }
}

export function listSubscriptions(db: Db, contract: string): Promise<{ name: string; terms: SubscriptionTerms }[]> {
  return db.selectFrom('subscriptions').select(['name', 'terms']).where('contract_id', '=', contract).execute();
}

export async function saveSubscription(
  tx: Db,
  contract: string,
  name: string,
  terms: SubscriptionTerms,
): Promise<void> {
  await upsert(tx, 'subscriptions', ['contract_id', 'name'], {
    contract_id: contract,
    name,
    terms: JSON.stringify(terms),
  });
}

export async function deleteSubscription(tx: Db, contract: string, name: string): Promise<void> {
  for (const table of ['subscriptions', 'acknowledgements'] as const)
    await tx.deleteFrom(table).where('contract_id', '=', contract).where('name', '=', name).execute();
}

export async function listAcknowledgements(db: Db, contract: string): Promise<Map<string, string>> {
  const rows = await db.selectFrom('acknowledgements').selectAll().where('contract_id', '=', contract).execute();
  return new Map(rows.map(({ name, version }) => [name, version]));
}

export async function saveAcknowledgement(tx: Db, contract: string, name: string, version: string): Promise<void> {
  await upsert(tx, 'acknowledgements', ['contract_id', 'name'], { contract_id: contract, name, version });
}

/** True the first time, for one worker only. */
export function markAnnounced(tx: Db, contract: string, topic: string, listener: string): Promise<boolean> {
  const said = JSON.stringify([topic, listener]);
  return insertNew(tx, 'announced', { contract_id: contract, digest: createHash('sha256').update(said).digest('hex') });
}

export async function saveNotice(tx: Db, alert: string, channel: string | undefined): Promise<void> {
  await tx.insertInto('notices').values({ alert_key: alert, channel }).execute();
}

export async function channelOfNotice(db: Db, alert: string): Promise<string | undefined> {
  const row = await db.selectFrom('notices').select('channel').where('alert_key', '=', alert).executeTakeFirst();
  return row?.channel ?? undefined;
}

export async function toldAccess(db: Db): Promise<Map<string, Restriction>> {
  const rows = await db.selectFrom('told_access').selectAll().execute();
  return new Map(rows.map(({ contract_id, state }) => [contract_id, state]));
}

/** Returns whether that is news. */
export async function saveToldAccess(tx: Db, contract: string, state: Restriction | undefined): Promise<boolean> {
  const last = await tx
    .deleteFrom('told_access')
    .where('contract_id', '=', contract)
    .returning('state')
    .executeTakeFirst();
  if (state) await tx.insertInto('told_access').values({ contract_id: contract, state }).execute();
  return last?.state !== state;
}

/** The contracts that have consumers, and a table by one of these names. The first condition is that of an index. */
export function consumedContracts(db: Db, names: string[]): Promise<ContractRow[]> {
  const subscribed = db.selectFrom('subscriptions').select('contract_id');
  const tables = names.map((name) => JSON.stringify([{ name }]));
  return db
    .selectFrom('contracts')
    .selectAll()
    .where(sql<boolean>`lower(tables::text)::jsonb @> ANY(ARRAY(SELECT lower(unnest(${tables}::text[]))::jsonb))`)
    .where(sql<boolean>`(profile->'consumers' IS NOT NULL OR id IN ${subscribed})`)
    .execute();
}

export async function setReminder(tx: Db, contract: string, due: Date | undefined): Promise<void> {
  await tx.deleteFrom('reminders').where('contract_id', '=', contract).execute();
  if (due) await tx.insertInto('reminders').values({ contract_id: contract, due_at: due }).execute();
}

export async function dueReminders(db: Db, now: Date, limit: number): Promise<string[]> {
  const due = db.selectFrom('reminders').select('contract_id').where('due_at', '<=', now).orderBy('due_at');
  return (await due.limit(limit).execute()).map(({ contract_id }) => contract_id);
}

export function successorsOf(db: Db, contract: string): Promise<ContractRow[]> {
  const supersedes = sql<boolean>`profile->>'supersedes' = ${contract}`;
  return db.selectFrom('contracts').selectAll().where(supersedes).where('file', 'is not', null).orderBy('id').execute();
}

type VersionRow = Tables['versions'];

const versionsOf = (db: Db, contract: string) =>
  db.selectFrom('versions').where('contract_id', '=', contract).orderBy('loaded_at', 'desc').orderBy('digest', 'desc');

/** Newest first, and only those listed after the digest `after`. */
export function listVersions(
  db: Db,
  contract: string,
  limit: number,
  after?: string,
): Promise<Omit<VersionRow, 'source'>[]> {
  const query = versionsOf(db, contract).select(['contract_id', 'digest', 'version', 'loaded_at']).limit(limit);
  if (after === undefined) return query.execute();
  const last = versionsOf(db, contract).select(['loaded_at', 'digest']).where('digest', '=', after);
  return query.where(sql<boolean>`(loaded_at, digest) < ${last}`).execute();
}

/** By version, or by eight or more of a digest's first characters. Of several texts, `current` wins, then the newest. */
export function findVersion(db: Db, { id, digest }: ContractRow, name: string): Promise<VersionRow | undefined> {
  return db
    .selectFrom('versions')
    .selectAll()
    .where('contract_id', '=', id)
    .where(sql<boolean>`(version = ${name} OR (${name.length >= 8} AND starts_with(digest, ${name})))`)
    .orderBy(sql`digest = ${digest}`, 'desc')
    .orderBy('loaded_at', 'desc')
    .limit(1)
    .executeTakeFirst();
}
