import { sql } from 'kysely';
import type { Door } from '../../enforce/enforcer.ts';
import { IS_LISTED } from '../../store/contracts.ts';
import type { Db } from '../../store/schema.ts';
import { storeTable } from '../../store/sql.ts';

/**
 * Each listed contract, with a stamp that changes when anything does that its own state rests on. A row's `xmin`
 * changes with every write, so no JSON is read.
 */
export async function stampContracts(db: Db, now: Date): Promise<{ id: string; stamp: string }[]> {
  const { rows } = await sql<{ id: string; stamp: string }>`
    SELECT id, concat_ws(' ', contracts.xmin, wake_at <= ${now}, unsettled.stamp,
      id IN (SELECT contract_id FROM ${storeTable('schedules')} WHERE overdue_at <= ${now}),
      id IN (SELECT contract_id FROM ${storeTable('problems')} WHERE contract_id IS NOT NULL),
      CASE WHEN want <> 'open' THEN (SELECT xmin::text FROM ${storeTable('pause')}) END) AS stamp
    FROM ${storeTable('contracts')} LEFT JOIN (
      SELECT contract_id, string_agg(xmin::text, ' ' ORDER BY enforcer) AS stamp FROM ${storeTable('enforcement')}
      WHERE stage IS NOT NULL OR status <> 'enforced' OR lost <> '[]' GROUP BY contract_id
    ) unsettled ON contract_id = id
    WHERE ${IS_LISTED}
  `.execute(db);
  return rows;
}

/** The doors of the blocks that are wanted now, whose own name ends one of these, which are in lower case. */
export async function doorsEnding(db: Db, names: string[]): Promise<{ contract: string; door: Door }[]> {
  const { rows } = await sql<{ contract: string; door: Door; database: string | null }>`
    SELECT id AS contract, door, contracts.tables->0->>'database' AS database
    FROM ${storeTable('seals')} JOIN ${storeTable('enforcement')} USING (contract_id, enforcer)
      JOIN ${storeTable('contracts')} ON id = contract_id,
      jsonb_array_elements(doors) door, lower(door->'table'->>'name') own
    WHERE access = 'blocked' AND EXISTS (SELECT FROM unnest(${names}::text[]) given WHERE right(given, length(own)) = own)
    ORDER BY id
  `.execute(db);
  // An enforcer that works within one database leaves it out of its doors' names.
  return rows.map(({ contract, door, database }) => ({
    contract,
    door: { ...door, table: { database: database ?? undefined, ...door.table } },
  }));
}
