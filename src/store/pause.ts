import type { Db } from './schema.ts';

export interface Pause {
  actor: string;
  reason: string;
  since: Date;
}

export function currentPause(db: Db): Promise<Pause | undefined> {
  return db.selectFrom('pause').select(['actor', 'reason', 'since']).executeTakeFirst();
}

export async function savePause(tx: Db, pause: Pause): Promise<void> {
  await tx
    .insertInto('pause')
    .values(pause)
    .onConflict((conflict) => conflict.column('singleton').doUpdateSet(pause))
    .execute();
}

/** Returns whether there was one. */
export async function deletePause(tx: Db): Promise<boolean> {
  return (await tx.deleteFrom('pause').returning('actor').execute()).length > 0;
}
