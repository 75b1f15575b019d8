import { sql, type Selectable } from 'kysely';
import type { Lasting } from '../checks/run/carry.ts';
import type { Version } from '../warehouse/versions.ts';
import type { TableName } from '../warehouse/warehouse.ts';
import type { Db, Json } from './schema.ts';
import { anyOf, storeTable, upsert } from './sql.ts';

// What is known of the versions of the tables that each contract's checks read. Times are epoch milliseconds.

/** A table that a contract's checks read. */
export interface Read {
  table: TableName;
  /** Whether it is one of the contract's own. Those come first, in its order. */
  own?: true;
  /** Left out, it is in the contract's warehouse. */
  warehouse?: string;
}

/** A time, with the warehouse's own name for it where there is one. */
export interface Moment {
  at: number;
  moment?: string;
}

/** The versions of all the tables that a contract reads, in few letters. */
export interface Stamps {
  /** Of those in its own warehouse, as far as they have one. A run is due when it changes. */
  local?: string;
  /** Of all of them. There is none in any doubt, and then no result is carried forward. */
  whole?: string;
}

/** Checks that one run read the rows for, and no later one has. Those without a `Lasting` are run at every slot. */
export interface Reading extends Moment, Stamps {
  checks: [check: string, lasting?: Lasting][];
}

/** A table's version, and when it was seen to change. The change itself was no later than that. */
export interface Dated extends Omit<Version, 'all'> {
  changedAt?: number;
  rebuiltAt?: number;
}

export interface Seen {
  stamp?: string;
  /** By `tableKey`. A table without a version is left out. */
  tables: [table: string, dated: Dated][];
  /** Until when the tables are known to have stood as a run had read them, once they no longer do. */
  stood?: Moment & { stamp: string };
}

export interface WatchTables {
  /** Runs write it, except that `seen` is the watcher's while the warehouse has one. */
  watches: {
    contract_id: string;
    warehouse: string;
    on_change: boolean;
    reads: Json<Read[]>;
    /** Tells the text and the relaxations that the readings were made under. */
    basis: string;
    readings: Json<Reading[]>;
    /** The local stamp at the start of the last run of the checks that have no schedule of their own. */
    read_stamp: string | null;
    /** When the runs that changes have started will have taken no more than their share of the time. */
    rested_at: Date;
    seen: Json<Seen>;
    touched_at: Date;
  };
  /** Every change before `settled` is in the `seen` of the warehouse's contracts. */
  looks: { warehouse: string; settled: Json<Moment> };
}

export type WatchRow = Selectable<WatchTables['watches']>;

export function watchesOf(db: Db, contracts: string[]): Promise<WatchRow[]> {
  return db.selectFrom('watches').selectAll().where('contract_id', '=', anyOf(contracts)).execute();
}

export function findWatch(db: Db, contract: string): Promise<(WatchRow & { settled: Moment | null }) | undefined> {
  return db
    .selectFrom('watches')
    .leftJoin('looks', 'looks.warehouse', 'watches.warehouse')
    .selectAll('watches')
    .select('settled')
    .where('contract_id', '=', contract)
    .executeTakeFirst();
}

export type WatchOutline = Omit<WatchRow, 'basis' | 'readings'>;

const OUTLINE = [
  'contract_id',
  'warehouse',
  'on_change',
  'reads',
  'read_stamp',
  'rested_at',
  'seen',
  'touched_at',
] as const;

/** Those of a warehouse that a run has written since then. */
export function touchedWatches(db: Db, warehouse: string, since: Date): Promise<WatchOutline[]> {
  return db
    .selectFrom('watches')
    .select(OUTLINE)
    .where('warehouse', '=', warehouse)
    .where('touched_at', '>=', since)
    .execute();
}

export async function saveWatch(
  tx: Db,
  { reads, readings, seen, ...plain }: WatchRow,
  withSeen: boolean,
): Promise<void> {
  const written = { ...plain, reads: JSON.stringify(reads), readings: JSON.stringify(readings) };
  const update = withSeen ? undefined : (Object.keys(written) as (keyof typeof written)[]);
  await upsert(tx, 'watches', ['contract_id'], { ...written, seen: JSON.stringify(seen) }, { update });
}

export async function deleteWatch(tx: Db, contract: string): Promise<void> {
  await tx.deleteFrom('watches').where('contract_id', '=', contract).execute();
}

export async function saveSeen(tx: Db, rows: Pick<WatchRow, 'contract_id' | 'seen'>[]): Promise<void> {
  if (rows.length === 0) return;
  await sql`
    UPDATE ${storeTable('watches')} watch SET seen = given.seen
    FROM json_to_recordset(${JSON.stringify(rows)}::json) AS given (contract_id text, seen json)
    WHERE watch.contract_id = given.contract_id
  `.execute(tx);
}

export async function saveSettled(tx: Db, warehouse: string, settled: Moment): Promise<void> {
  await upsert(tx, 'looks', ['warehouse'], { warehouse, settled: JSON.stringify(settled) });
}
