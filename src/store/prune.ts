import { sql } from 'kysely';
import { DAY } from '../time/duration.ts';
import { pruneForms } from './forms.ts';
import type { Db } from './schema.ts';
import { fromNow, storeTable } from './sql.ts';

const RUNS_PER_BATCH = 2000;

/**
 * Deletes a batch of old runs with their results, but never a check's latest, the first of a failure that may yet trip,
 * or one that held until `before` or later. Returns whether there may be more.
 */
export async function pruneRuns(db: Db, before: Date): Promise<boolean> {
  const { rows } = await sql<{ runs: number }>`
    WITH old AS (
      DELETE FROM ${storeTable('runs')} WHERE id = ANY(ARRAY(
        SELECT id FROM ${storeTable('runs')} run
        WHERE started_at < ${before} AND NOT EXISTS (
          SELECT FROM ${storeTable('spans')} WHERE run_id = run.id AND until >= ${before} OFFSET 0
        ) AND NOT EXISTS (
          SELECT FROM ${storeTable('contracts')} contract, json_array_elements(contract.breaker->'sightings') sighting
          WHERE contract.id = run.contract_id AND (sighting->>'run')::bigint = run.id OFFSET 0
        ) AND NOT EXISTS (
          SELECT FROM ${storeTable('contracts')} contract, json_array_elements(contract.breaker->'suspects') suspect
          WHERE contract.id = run.contract_id AND (suspect->>'firstRun')::bigint = run.id OFFSET 0)
        ORDER BY started_at LIMIT ${RUNS_PER_BATCH} FOR UPDATE SKIP LOCKED))
      RETURNING contract_id, id
    ), gone AS (
      DELETE FROM ${storeTable('results')} result USING old WHERE result.contract_id = old.contract_id AND result.run_id = old.id
    ), ended AS (
      DELETE FROM ${storeTable('spans')} WHERE run_id = ANY(ARRAY(SELECT id FROM old))
    )
    SELECT count(*)::int AS runs FROM old
  `.execute(db);
  return rows[0]?.runs === RUNS_PER_BATCH || pruneForms(db);
}

/** Deletes what is small, and of no use once it is old. */
export async function pruneLeftovers(db: Db, before: Date): Promise<void> {
  const waiting = db.selectFrom('deliveries').select('alert_key');
  await db
    .deleteFrom('alerts')
    .where('resolved_at', '<', before)
    .where('incident_id', 'is', null)
    .where('key', 'not in', waiting)
    .execute();
  const open = db.selectFrom('incidents').select('id').where('resolved_at', 'is', null);
  await db.deleteFrom('held_pages').where('incident_id', 'not in', open).execute();
  await db.deleteFrom('silences').where('until', '<', before).execute();
  await db.deleteFrom('viewers').where('seen_at', '<', fromNow(-DAY)).execute();
  await db
    .deleteFrom('editions')
    .where('appeared_at', '<', fromNow(-DAY))
    .where('id', 'not in', db.selectFrom('viewers').select('edition'))
    .execute();
}

/** Deletes the run that a change started just before this one, if it had the same statuses, is not among those `kept`, and no slot carried it. */
export async function dropRepeatedRun(tx: Db, run: number, since: Date, kept: number[]): Promise<void> {
  await sql`
    DELETE FROM ${storeTable('runs')} old
    WHERE id = (SELECT max(id) FROM ${storeTable('runs')}
                WHERE form = (SELECT form FROM ${storeTable('runs')} WHERE id = ${run}) AND id < ${run})
      AND trigger = 'change' AND started_at > ${since} AND id <> ALL(${kept}::bigint[])
      AND NOT EXISTS (SELECT FROM ${storeTable('spans')} WHERE run_id = old.id)
  `.execute(tx);
}
