import type { Selectable } from 'kysely';
import type { Db, Tables } from './schema.ts';

export type SilenceRow = Selectable<Tables['silences']>;

export function addSilence(tx: Db, silence: Omit<SilenceRow, 'id'>): Promise<SilenceRow> {
  return tx.insertInto('silences').values(silence).returningAll().executeTakeFirstOrThrow();
}

export function activeSilences(db: Db, now: Date): Promise<SilenceRow[]> {
  return db.selectFrom('silences').selectAll().where('until', '>', now).orderBy('id').execute();
}

export async function deleteSilence(tx: Db, id: number): Promise<void> {
  await tx.deleteFrom('silences').where('id', '=', id).execute();
}
