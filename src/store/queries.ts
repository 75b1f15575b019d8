import { sql, type Selectable } from 'kysely';
import { DAY } from '../time/duration.ts';
import { newestOfForm, unpack } from './forms.ts';
import type { Db, Tables } from './schema.ts';
import { anyOf, storeTable, upsert } from './sql.ts';

const dayBefore = (time: Date): Date => new Date(time.getTime() - DAY);

/** Stores each text once, by its hash. The usual run finds them all there, and sends none. */
export async function saveQueryTexts(tx: Db, contract: string, texts: Map<string, string>, now: Date): Promise<void> {
  if (texts.size === 0) return;
  const known = await textsOf(tx, contract, [...texts.keys()])
    .select('hash')
    .where('used_at', '>', dayBefore(now))
    .execute();
  const rows = [...texts]
    .filter(([hash]) => !known.some((each) => each.hash === hash))
    .map(([hash, text]) => ({ contract_id: contract, hash, text, used_at: now }));
  await upsert(tx, 'query_texts', ['contract_id', 'hash'], rows, { update: ['used_at'] });
}

const textsOf = (db: Db, contract: string, hashes: string[]) =>
  db.selectFrom('query_texts').where('contract_id', '=', contract).where('hash', '=', anyOf(hashes));

export async function queryTexts(db: Db, contract: string, hashes: string[]): Promise<Map<string, string>> {
  const rows = await textsOf(db, contract, hashes).select(['hash', 'text']).execute();
  return new Map(rows.map(({ hash, text }) => [hash, text]));
}

/** Deletes the texts that no run since `before` has used. */
export async function pruneQueryTexts(db: Db, before: Date): Promise<void> {
  await db.deleteFrom('query_texts').where('used_at', '<', dayBefore(before)).execute();
}

/** Newest first. */
export async function listRuns(
  db: Db,
  contract: string,
  { before, limit }: { before?: number; limit: number },
): Promise<Selectable<Tables['runs']>[]> {
  const end = before ?? Number.MAX_SAFE_INTEGER;
  const ids = sql<string>`ANY(ARRAY(
    (SELECT id FROM ${storeTable('runs')} WHERE contract_id = ${contract} AND form IS NULL AND id < ${end}
      ORDER BY id DESC LIMIT ${limit})
    UNION ALL
    SELECT run.id FROM ${storeTable('forms')}, LATERAL (${newestOfForm(end - 1, limit)}) run
    WHERE contract_id = ${contract} ORDER BY id DESC LIMIT ${limit}))`;
  const runs = await db.selectFrom('runs').selectAll().where('id', '=', ids).orderBy('id', 'desc').execute();
  const findings = await unpack(db, runs);
  return runs.map((run) => ({ ...run, queries: findings.get(run.id)?.queries ?? run.queries }));
}

/** A run's queries: all in the totals, and the slowest by the hash of their text. */
export interface RunQueries {
  calls: number;
  seconds: number;
  slowest: [hash: string, calls: number, seconds: number, failures: number][];
}
