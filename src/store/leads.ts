import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import { SECOND } from '../time/duration.ts';
import type { Db } from './schema.ts';
import { fromNow, upsert } from './sql.ts';

const LEAST_LEASE = 5 * SECOND;

/**
 * For work that only reads, and that one worker does for the whole fleet once in `period`. The function says whether
 * this worker is the one. It stays so for as long as it keeps asking, so what it remembers between turns stays of use.
 */
export function leadOf(db: Db, work: string, period: number): () => Promise<boolean> {
  const worker = randomUUID();
  const when = sql<boolean>`leads.worker = excluded.worker OR leads.until <= now()`;
  return () =>
    upsert(db, 'leads', ['work'], { work, worker, until: fromNow(Math.max(2 * period, LEAST_LEASE)) }, { when });
}
