import { sql, type Selectable } from 'kysely';
import { MINUTE } from '../time/duration.ts';
import type { Db, Tables } from './schema.ts';
import { fromNow, insertNew, STORE_NOW, upsert } from './sql.ts';

export type ProblemRow = Selectable<Tables['problems']>;

export async function saveVersion(tx: Db, version: Tables['versions']): Promise<void> {
  await insertNew(tx, 'versions', version);
}

export async function sourceOf(db: Db, contract: string, digest: string): Promise<string> {
  const { source } = await db
    .selectFrom('versions')
    .select('source')
    .where('contract_id', '=', contract)
    .where('digest', '=', digest)
    .executeTakeFirstOrThrow();
  return source;
}

export async function contractInFile(db: Db, file: string): Promise<string | undefined> {
  return (await db.selectFrom('contracts').select('id').where('file', '=', file).executeTakeFirst())?.id;
}

export function listProblems(db: Db): Promise<ProblemRow[]> {
  return db.selectFrom('problems').selectAll().orderBy('file').execute();
}

/** Returns whether it is news: another worker may have recorded it already. */
export async function saveProblem(tx: Db, problem: ProblemRow): Promise<boolean> {
  const isNews = await upsert(tx, 'problems', ['file'], problem, { when: sql`problems.message <> excluded.message` });
  // Whose file it is may change while what is wrong with it does not.
  if (!isNews) await upsert(tx, 'problems', ['file'], problem);
  return isNews;
}

/** Returns whether there was one. */
export async function deleteProblem(tx: Db, file: string): Promise<boolean> {
  return (await tx.deleteFrom('problems').where('file', '=', file).returning('file').execute()).length > 0;
}

/**
 * An edition is one state of the contracts folder, as some worker sees it. While an update spreads there are several.
 * The one in charge is the one that appeared last, among those that a worker has seen within the last minute. So a
 * worker that lags or restarts never brings an older one back, and a rollback takes hold once nobody sees the newer.
 */
export async function reportEdition(
  db: Db,
  viewer: string,
  edition: string,
): Promise<{ inCharge: boolean; loaded: boolean }> {
  await insertNew(db, 'editions', { id: edition, appeared_at: STORE_NOW, loaded: false });
  await upsert(db, 'viewers', ['id'], { id: viewer, edition, seen_at: STORE_NOW });
  const seen = db.selectFrom('viewers').select('edition').where('seen_at', '>', fromNow(-MINUTE));
  const newest = await db
    .selectFrom('editions')
    .selectAll()
    .where('id', 'in', seen)
    .orderBy('appeared_at', 'desc')
    .orderBy('id')
    .limit(1)
    .executeTakeFirst();
  return { inCharge: newest?.id === edition, loaded: newest?.loaded ?? false };
}

/** Says which edition the store's contracts are. While one is being loaded, they are none. */
export async function markLoaded(db: Db, edition: string | undefined): Promise<void> {
  const loaded = sql<boolean>`id = ${edition ?? ''}`;
  await db
    .updateTable('editions')
    .set({ loaded })
    .where('loaded', '!=', sql<boolean>`(${loaded})`)
    .execute();
}
