import type { Progress } from '../checks/memory.ts';
import type { Db } from './schema.ts';
import { upsert } from './sql.ts';

/** `revision` grows with each change, so that a run can tell whether it began from what is stored. */
export type KeptProgress = Progress & { revision?: number };

/** By the check's id. */
export type TopicProgress = Map<string, KeptProgress>;

export async function loadProgress(db: Db, contract: string): Promise<TopicProgress> {
  const row = await db
    .selectFrom('topic_progress')
    .select('checks')
    .where('contract_id', '=', contract)
    .executeTakeFirst();
  return new Map(row?.checks);
}

/** The contract must be locked. */
export async function saveProgress(tx: Db, contract: string, progress: TopicProgress): Promise<void> {
  await upsert(tx, 'topic_progress', ['contract_id'], { contract_id: contract, checks: JSON.stringify([...progress]) });
}
