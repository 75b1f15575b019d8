import { sql, type Insertable, type Selectable } from 'kysely';
import { idsInDomains } from './contracts.ts';
import type { Db, Tables } from './schema.ts';
import { storeTable } from './sql.ts';

export type AuditRow = Selectable<Tables['audit']>;

export function appendAudit(tx: Db, entry: Insertable<Tables['audit']>): Promise<AuditRow> {
  return tx.insertInto('audit').values(entry).returningAll().executeTakeFirstOrThrow();
}

/** How many entries of an incident have this action, up to and including the entry `last`. */
export async function countAudit(db: Db, incident: number, action: AuditRow['action'], last: string): Promise<number> {
  const { count } = await db
    .selectFrom('audit')
    .select((eb) => eb.fn.countAll().as('count'))
    .where('incident_id', '=', incident)
    .where('action', '=', action)
    .where('id', '<=', last)
    .executeTakeFirstOrThrow();
  return Number(count);
}

export interface HistoryFilter {
  contract?: string;
  domains?: string[];
  before?: number;
  limit: number;
}

export interface AuditFilter extends Pick<HistoryFilter, 'contract' | 'domains'> {
  incident?: number;
  actions?: string[];
  actor?: string;
  from?: Date;
  /** Not included. */
  to?: Date;
}

/** Newest first. */
export function listAudit(db: Db, filter: HistoryFilter & AuditFilter): Promise<AuditRow[]> {
  const { contract, domains, incident, actions, actor, from, to, before, limit } = filter;
  let query = db.selectFrom('audit').selectAll().orderBy('id', 'desc').limit(limit);
  if (contract !== undefined) query = query.where('contract_id', '=', contract);
  if (incident !== undefined) query = query.where('incident_id', '=', incident);
  if (actions) query = query.where('action', 'in', actions as AuditRow['action'][]);
  if (actor !== undefined) query = query.where('actor', '=', actor);
  if (from) query = query.where('at', '>=', from);
  if (to) query = query.where('at', '<', to);
  if (domains) query = query.where('contract_id', 'in', idsInDomains(domains));
  if (before !== undefined) query = query.where('id', '<', String(before));
  return query.execute();
}

/** Each action, or each actor, that the log has. It steps through an index from one value to the next. */
export async function auditValues(db: Db, column: 'action' | 'actor', domains?: string[]): Promise<string[]> {
  const [log, own] = [storeTable('audit'), sql.id(column)];
  const isSeen = domains
    ? sql`EXISTS (SELECT FROM ${log} WHERE ${own} = value AND contract_id IN ${idsInDomains(domains)})`
    : sql`true`;
  const { rows } = await sql<{ value: string }>`
    WITH RECURSIVE step (value) AS (
      SELECT min(${own}) FROM ${log}
      UNION ALL SELECT (SELECT min(${own}) FROM ${log} WHERE ${own} > value) FROM step WHERE value IS NOT NULL
    )
    SELECT value FROM step WHERE value IS NOT NULL AND ${isSeen} ORDER BY value
  `.execute(db);
  return rows.map(({ value }) => value);
}
