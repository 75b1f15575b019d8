import { sql } from 'kysely';
import type { ContractRow } from '../../store/contracts.ts';
import { dayOf } from '../../store/daily.ts';
import { RECOVERIES } from '../../store/incidents.ts';
import type { Db } from '../../store/schema.ts';
import { storeTable } from '../../store/sql.ts';

const daily = storeTable('daily');
const incidents = storeTable('incidents');

/** Reads one moment of the store. */
export function inSnapshot<T>(db: Db, read: (tx: Db) => Promise<T>): Promise<T> {
  return db
    .transaction()
    .setIsolationLevel('repeatable read')
    .setAccessMode('read only')
    .execute(async (tx) => {
      // Compiling these queries takes longer than running them.
      await sql`SELECT set_config('jit', 'off', true)`.execute(tx);
      return read(tx);
    });
}

export type Troubled = Pick<ContractRow, 'id' | 'profile' | 'want' | 'incident_id'> & { override: string | null };

/** The contracts with an incident, a block or an override. */
export function unhealthyContracts(db: Db): Promise<Troubled[]> {
  return db
    .selectFrom('contracts')
    .select(['id', 'profile', 'want', 'incident_id'])
    .select(sql<string | null>`breaker->'override'->>'access'`.as('override'))
    .where((eb) => eb.or([eb('want', '!=', 'open'), eb('incident_id', 'is not', null)]))
    .execute();
}

type Surveyed = Pick<ContractRow, 'id' | 'profile' | 'signals' | 'checked_at'> & { blind: boolean };

/** The contracts that have a file, and those that have lost it but not their incident or block. */
export function surveyContracts(db: Db): Promise<Surveyed[]> {
  return db
    .selectFrom('contracts')
    .select(['id', 'profile', 'signals', 'checked_at'])
    .select(sql<boolean>`breaker->>'blind' IS NOT NULL`.as('blind'))
    .where((eb) => eb.or([eb('file', 'is not', null), eb('want', '!=', 'open'), eb('incident_id', 'is not', null)]))
    .execute();
}

/** Removed contracts too: their past still counts. */
export function allProfiles(db: Db): Promise<Pick<ContractRow, 'id' | 'file' | 'profile' | 'tables'>[]> {
  return db.selectFrom('contracts').select(['id', 'file', 'profile', 'tables']).execute();
}

/** The oldest slot that has not been queued. */
export async function earliestSlot(db: Db): Promise<Date | undefined> {
  return (await db.selectFrom('schedules').select('next_at').orderBy('next_at').limit(1).executeTakeFirst())?.next_at;
}

interface Tally {
  contract: string;
  met: number;
  missed: number;
}

/** Each contract is one range of the primary key, so older days cost nothing. */
export async function contractTallies(db: Db, first: Date): Promise<(Tally & { rows: number; failing: number })[]> {
  const { rows } = await sql<Tally & { rows: number; failing: number }>`
    SELECT id AS contract, tally.* FROM ${storeTable('contracts')}, LATERAL (
      SELECT sum(met)::float8 AS met, sum(missed)::float8 AS missed, sum(rows) AS rows, sum(failing_rows) AS failing
      FROM ${daily} WHERE contract_id = id AND day >= ${dayOf(first)} HAVING count(*) > 0
    ) AS tally
  `.execute(db);
  return rows;
}

/** Gives each of `spans` back, with the counts of its check from the day of `first` on. */
export async function checkTallies<Span extends { contract: string; check: string; first: Date }>(
  db: Db,
  spans: Span[],
): Promise<(Span & Tally & { errored: number })[]> {
  const { rows } = await sql<Record<'met' | 'missed' | 'errored', number | null>>`
    SELECT tally.* FROM unnest(
      ${spans.map(({ contract }) => contract)}::text[],
      ${spans.map(({ check }) => check)}::text[],
      ${spans.map(({ first }) => dayOf(first))}::date[]
    ) WITH ORDINALITY AS span (contract, name, first, place), LATERAL (
      SELECT sum(met)::float8 AS met, sum(missed)::float8 AS missed, sum(errored)::float8 AS errored
      FROM ${daily} WHERE contract_id = contract AND day >= first AND check_id = name
    ) AS tally
    ORDER BY place
  `.execute(db);
  return spans.map((span, index) => ({
    ...span,
    met: rows[index]?.met ?? 0,
    missed: rows[index]?.missed ?? 0,
    errored: rows[index]?.errored ?? 0,
  }));
}

interface StageTimes {
  contract: string;
  stage: 'detect' | 'recover';
  incidents: number;
  seconds: number;
}

/** An incident that had no good run before it has no time to detect, and one that was not repaired none to recover. */
export async function stageTimes(db: Db, since: Date): Promise<StageTimes[]> {
  const { rows } = await sql<StageTimes>`
    SELECT contract_id AS contract, stage, count(*)::int AS incidents, extract(epoch FROM sum(took))::float8 AS seconds
    FROM (
      SELECT contract_id, 'detect' AS stage, opened_at - last_good_at AS took FROM ${incidents}
      WHERE opened_at >= ${since} AND last_good_at IS NOT NULL
      UNION ALL
      SELECT contract_id, 'recover', resolved_at - opened_at FROM ${incidents}
      WHERE resolved_at >= ${since} AND resolution = ANY(${RECOVERIES})
    ) AS stages
    GROUP BY 1, 2
  `.execute(db);
  return rows;
}

/** A month is written `2026-01`, and is UTC's. */
export function monthlyIncidents(db: Db, since: Date): Promise<{ contract: string; month: string; opened: number }[]> {
  return db
    .selectFrom('incidents')
    .select('contract_id as contract')
    .select(sql<string>`to_char(opened_at AT TIME ZONE 'UTC', 'YYYY-MM')`.as('month'))
    .select(sql<number>`count(*)::int`.as('opened'))
    .where('opened_at', '>=', since)
    .groupBy(['contract', 'month'])
    .execute();
}
