import { sql, type RawBuilder } from 'kysely';
import type { Status } from '../breaker/state.ts';
import type { Acceptance, KeptWindow } from '../checks/memory.ts';
import { newestOfForm } from './forms.ts';
import { resultsOfRuns, type StoredResult } from './read-results.ts';
import type { Db } from './schema.ts';
import { storeTable } from './sql.ts';

// A check's history for a chart. The store picks the points by their statuses, so only those are unpacked.

/** A status with no more points than this keeps them all. */
const MOST_POINTS = 2000;
/** Any other keeps its first and its last in each of this many equal parts of the time. So no failure goes unseen. */
const PARTS = 500;
/** Runs may be saved out of order, so a form's newest is not always its last. */
const NEWEST_RUNS = 50;
const RUNS_PER_READ = 250;

export interface Sample<Item> {
  items: Item[];
  /** Of all that there are, and not only the `items`. */
  counts: Partial<Record<Status, number>>;
  thinned: boolean;
}

/** `all` has the columns `key`, `at`, `status` and `marked`. What is marked is thinned apart from the rest. */
async function sample<Key>(db: Db, all: RawBuilder<unknown>): Promise<Sample<Key>> {
  const { rows } = await sql<{ status: Status; count: number; kept: Key[] }>`
    WITH points AS (SELECT key, status, marked, date_part('epoch', at) AS at FROM (${all}) point),
    ends AS (SELECT min(at) AS first, max(at) + 1 AS last FROM points),
    parts AS (
      SELECT status, marked, count(*) AS size, min(key) AS first, max(key) AS last
      FROM points, ends GROUP BY status, marked, width_bucket(at, ends.first, ends.last, ${PARTS})
    )
    SELECT status, sum(size)::int AS count, CASE WHEN sum(size) > ${MOST_POINTS}
      THEN array_to_json(array_agg(first) || array_agg(last))
      ELSE (SELECT json_agg(key) FROM points WHERE (points.status, points.marked) = (parts.status, parts.marked)) END AS kept
    FROM parts GROUP BY status, marked
  `.execute(db);
  const counts: Sample<Key>['counts'] = {};
  for (const { status, count } of rows) counts[status] = (counts[status] ?? 0) + count;
  const items = [...new Set(rows.flatMap(({ kept }) => kept))];
  return { items, counts, thinned: rows.some(({ count }) => count > MOST_POINTS) };
}

/** The results of a check that were judged or still held at `from` or later. */
export async function sampleResults(
  db: Db,
  contract: string,
  check: string,
  from: Date,
): Promise<Sample<StoredResult>> {
  const [runs, spans] = [storeTable('runs'), storeTable('spans')];
  const isRecent = (at: RawBuilder<unknown>, run: RawBuilder<unknown>, place: RawBuilder<unknown>) => sql`
    (${at} >= ${from} OR EXISTS (
      SELECT FROM ${spans} WHERE spans.run_id = ${run} AND ${at} + lengths[${place}] * interval '1 ms' >= ${from} OFFSET 0))`;
  const isRecentRun = isRecent(sql`run.started_at`, sql`run.id`, sql`place`);
  const all = sql`
    SELECT run.id AS key, greatest(run.started_at, ${from}) AS at, status, false AS marked
    FROM (
      SELECT id, status, place FROM ${storeTable('forms')}, unnest(checks, statuses) WITH ORDINALITY AS result (name, status, place)
      WHERE contract_id = ${contract} AND name = ${check} AND EXISTS (
        SELECT FROM (${newestOfForm(Number.MAX_SAFE_INTEGER, NEWEST_RUNS)}) newest JOIN ${runs} run USING (id) WHERE ${isRecentRun})
      OFFSET 0
    ) forms, LATERAL (SELECT id, started_at FROM ${runs} WHERE form = forms.id OFFSET 0) run
    WHERE ${isRecentRun}
    UNION ALL
    SELECT run_id, greatest(at, ${from}), status, false FROM ${storeTable('results')} loose
    WHERE contract_id = ${contract} AND check_id = ${check} AND ${isRecent(sql`at`, sql`loose.run_id`, sql`position + 1`)}
      AND NOT EXISTS (SELECT FROM ${runs} WHERE id = loose.run_id AND form IS NOT NULL OFFSET 0)`;
  const { items: ids, ...rest } = await sample<number>(db, all);
  ids.sort((a, b) => a - b);
  const items: StoredResult[] = [];
  for (let start = 0; start < ids.length; start += RUNS_PER_READ) {
    const some = ids.slice(start, start + RUNS_PER_READ);
    const found = await resultsOfRuns(db, [contract], some, check);
    items.push(...some.flatMap((id) => found.get(id) ?? []));
  }
  return { items, ...rest };
}

type WindowPoint = KeptWindow['point'] & { at: Date; accepted?: Acceptance };

/** The windows of a check that reach past `from`, oldest first. Undefined for a check that has never had one. */
export async function sampleWindows(
  db: Db,
  contract: string,
  check: string,
  from: Date,
): Promise<Sample<WindowPoint> | undefined> {
  const own = db.selectFrom('windows').where('contract_id', '=', contract).where('check_id', '=', check);
  if (!(await own.select('starts_at').limit(1).executeTakeFirst())) return undefined;
  const all = own
    .select(['starts_at as key', 'starts_at as at', sql`point->>'status'`.as('status')])
    .select(sql`accepted IS NOT NULL`.as('marked'))
    .where('ends_at', '>', from);
  const { items: starts, ...rest } = await sample<string>(db, sql`${all}`);
  const rows = await own
    .select(['starts_at', 'point', 'accepted'])
    .where(sql<boolean>`starts_at = ANY(${starts}::timestamptz[])`)
    .orderBy('starts_at')
    .execute();
  const items = rows.map(({ starts_at, point, accepted }) => ({
    ...point,
    at: starts_at,
    ...(accepted && { accepted }),
  }));
  return { items, ...rest };
}
