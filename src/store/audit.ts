import type { Insertable, Selectable } from 'kysely';
import { idsInDomains } from './contracts.ts';
import type { Db, Tables } from './schema.ts';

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

/** Newest first. */
export function listAudit(db: Db, filter: HistoryFilter & { incident?: number }): Promise<AuditRow[]> {
  const { contract, domains, incident, before, limit } = filter;
  let query = db.selectFrom('audit').selectAll().orderBy('id', 'desc').limit(limit);
  if (contract !== undefined) query = query.where('contract_id', '=', contract);
  if (incident !== undefined) query = query.where('incident_id', '=', incident);
  if (domains) query = query.where('contract_id', 'in', idsInDomains(domains));
  if (before !== undefined) query = query.where('id', '<', String(before));
  return query.execute();
}
