import { sql } from 'kysely';
import type { Db } from './schema.ts';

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
  const now = sql<Date>`now()`;
  await db
    .insertInto('editions')
    .values({ id: edition, appeared_at: now, loaded: false })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  await db
    .insertInto('viewers')
    .values({ id: viewer, edition, seen_at: now })
    .onConflict((conflict) => conflict.column('id').doUpdateSet({ edition, seen_at: now }))
    .execute();
  const seen = db
    .selectFrom('viewers')
    .select('edition')
    .where('seen_at', '>', sql<Date>`now() - interval '1 minute'`);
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
