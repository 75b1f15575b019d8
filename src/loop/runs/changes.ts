import { findContracts } from '../../store/contracts.ts';
import { leadOf } from '../../store/leads.ts';
import {
  saveSeen,
  saveSettled,
  touchedWatches,
  type Moment,
  type Seen,
  type WatchOutline,
} from '../../store/watches.ts';
import { getOrAdd } from '../../text/lists.ts';
import { MINUTE, SECOND } from '../../time/duration.ts';
import { tableKey } from '../../warehouse/names.ts';
import type { Version, Versions } from '../../warehouse/versions.ts';
import type { TableName } from '../../warehouse/warehouse.ts';
import { change } from '../change.ts';
import { freshRunJob } from '../jobs.ts';
import type { Runtime } from '../runtime.ts';
import { dated, LOOK_LIMIT, stampsOf } from './versions.ts';

/** The runs that changes start take no more than this share of the time. */
const SHARE = 0.05;
/** A table that has come to rest may run ahead of that share by this much, so that a few loads in a row wait for none. */
const CREDIT = 10 * MINUTE;
/** A table that has been changing for this long is checked as it is. */
const RESTLESS = 5 * SECOND;
/** A run that was asked for and has left no trace after this long is asked for again. */
const LOST_AFTER = 5 * MINUTE;
/** Runs commit a moment after the time that they write, and not in its order. */
const LATE_COMMIT = 5 * SECOND;
const RELOAD_EVERY = 10 * MINUTE;

/** A contract whose tables are no longer as its last run read them. Times are epoch milliseconds. */
export interface Unread {
  since: number;
  /** Whether the latest look found them as the one before it did. */
  isStill: boolean;
  askedAt?: number;
}

export function isRunDue({ since, isStill, askedAt = -Infinity }: Unread, restedAt: number, now: number): boolean {
  if (now - askedAt < LOST_AFTER) return false;
  return isStill ? restedAt - now <= CREDIT : now - since >= RESTLESS && restedAt <= now;
}

export function restedAfter(restedAt: number, started: number, ended: number): number {
  return Math.max(restedAt, started) + (ended - started) / SHARE;
}

interface Watched extends WatchOutline {
  /** Where each of its reads is among the tables that are looked at; -1 for one in another warehouse. */
  places: number[];
  /** Its versions at the last look. Comparing them costs less than making a stamp. */
  last?: (string | undefined)[];
  unread?: Unread;
}

/**
 * Looks at all the tables that the contracts of one warehouse read. It dates their changes, and starts the runs that
 * those call for. One worker does so for the fleet. Nothing rests on it alone, since each slot takes a look of its own.
 */
export class ChangeWatcher {
  readonly #runtime: Runtime;
  readonly #name: string;
  readonly #versions: Versions;
  readonly #leads: () => Promise<boolean>;
  readonly #watched = new Map<string, Watched>();
  #tables: TableName[] = [];
  /** The recent looks, oldest first. */
  #looks: Moment[] = [];
  #loaded?: { all: number; last: number };

  constructor(runtime: Runtime, name: string, versions: Versions) {
    this.#runtime = runtime;
    this.#name = name;
    this.#versions = versions;
    this.#leads = leadOf(runtime.store.db, `changes ${name}`, versions.every);
  }

  async turn(signal: AbortSignal): Promise<void> {
    try {
      if (!(await this.#leads())) {
        this.#forget();
        return;
      }
      await this.#load();
      if (await this.#isWanted()) await this.#look(signal);
      else this.#looks = [];
    } catch (error) {
      // What it remembers may be ahead of the store.
      this.#forget();
      if (!signal.aborted) throw error;
    }
  }

  /** Where every contract keeps to a schedule and none could be held, the warehouse may sleep between the slots. */
  async #isWanted(): Promise<boolean> {
    const { config, store, hooks } = this.#runtime;
    for (const { on_change } of this.#watched.values()) if (on_change) return true;
    return this.#watched.size > 0 && (await hooks.upstreamOf(store.db, config, [])) !== undefined;
  }

  #forget(): void {
    this.#watched.clear();
    this.#looks = [];
    this.#loaded = undefined;
  }

  async #load(): Promise<void> {
    const now = this.#runtime.now().getTime();
    const recent = this.#loaded && Math.abs(now - this.#loaded.all) < RELOAD_EVERY ? this.#loaded : undefined;
    const since = new Date(recent ? Math.min(recent.last, now) - LATE_COMMIT : 0);
    const rows = await touchedWatches(this.#runtime.store.db, this.#name, since);
    const known = new Map(recent ? [] : this.#watched);
    if (!recent) this.#watched.clear();
    let moved = !recent;
    for (const row of rows) {
      const before = this.#watched.get(row.contract_id) ?? known.get(row.contract_id);
      const isSame = before && Number(before.touched_at) === Number(row.touched_at);
      moved ||= !isSame && JSON.stringify(before?.reads) !== JSON.stringify(row.reads);
      const unread = before?.unread && { ...before.unread, askedAt: undefined };
      this.#watched.set(row.contract_id, isSame ? before : { ...row, places: before?.places ?? [], unread });
    }
    if (moved) this.#place();
    this.#loaded = { all: recent?.all ?? now, last: now };
  }

  #place(): void {
    const places = new Map<string, number>();
    this.#tables = [];
    for (const each of this.#watched.values()) {
      each.places = each.reads.map(({ table, warehouse }) =>
        warehouse === undefined
          ? getOrAdd(
              places,
              JSON.stringify([table.database, table.schema, table.name]),
              () => this.#tables.push(table) - 1,
            )
          : -1,
      );
    }
  }

  async #look(signal: AbortSignal): Promise<void> {
    const { every, lag } = this.#versions;
    const began = this.#runtime.now().getTime();
    const limit = AbortSignal.timeout(Math.max(LOOK_LIMIT, every));
    const { versions, moment } = await this.#versions.look(this.#tables, AbortSignal.any([signal, limit]));
    const now = this.#runtime.now().getTime();
    const previous = this.#looks.at(-1);
    this.#looks.push({ at: began, moment });
    // A change that shows now may have been made at any time since the last look that it could not have lagged behind.
    const settledBy = (time = -Infinity): Moment | undefined => this.#looks.findLast(({ at }) => at <= time - lag);
    const [sure, settled] = [settledBy(previous?.at), settledBy(began)];
    this.#looks = this.#looks.filter(({ at }) => at >= (settled?.at ?? -Infinity));

    const changed: Watched[] = [];
    const due: Watched[] = [];
    for (const each of this.#watched.values()) {
      const isSame = each.last && each.places.every((place, index) => versions[place]?.all === each.last?.[index]);
      if (isSame && !each.unread) continue;
      const own = each.places.map((place) => versions[place]);
      const seen = isSame ? each.seen : nextSeen(each, own, now, { sure, previous });
      const isStill = seen.stamp === each.seen.stamp;
      if (seen !== each.seen) changed.push(each);
      each.seen = seen;
      each.last = own.map((version) => version?.all);
      const isRead = !each.on_change || seen.stamp === each.read_stamp;
      each.unread = isRead ? undefined : { since: now, ...each.unread, isStill };
      if (each.unread && isRunDue(each.unread, Number(each.rested_at), now)) due.push(each);
    }
    if (changed.length + due.length > 0) await this.#record(changed, due, now);
    if (settled) await saveSettled(this.#runtime.store.db, this.#name, settled);
  }

  async #record(changed: Watched[], due: Watched[], now: number): Promise<void> {
    await change(this.#runtime, async (tx) => {
      await saveSeen(
        tx.db,
        changed.map(({ contract_id, seen }) => ({ contract_id, seen })),
      );
      const rows =
        due.length > 0
          ? await findContracts(
              tx.db,
              due.map(({ contract_id }) => contract_id),
            )
          : [];
      tx.enqueue(rows.filter(({ breaker }) => !breaker.loading).map((row) => freshRunJob(tx.config, row, 'change')));
    });
    for (const { unread } of due) if (unread) unread.askedAt = now;
  }
}

/** `previous` is the look before this one, and `sure` the last that no change can have lagged behind. */
export function nextSeen(
  { reads, seen, read_stamp }: Pick<WatchOutline, 'reads' | 'seen' | 'read_stamp'>,
  versions: (Version | undefined)[],
  at: number,
  { sure, previous }: { sure?: Moment; previous?: Moment },
): Seen {
  const { local: stamp } = stampsOf(reads, versions);
  if (stamp === seen.stamp) return seen;
  const before = new Map(seen.tables);
  // MySQL has no version for a table that has not been written since its start, so the first one is a change.
  const tables = dated(seen.tables, { reads, versions, at }).map(([key, table]): Seen['tables'][number] => {
    const isFirst =
      seen.stamp !== undefined && !before.has(key) && reads.some((read) => read.own && tableKey(read.table) === key);
    return [key, isFirst ? { ...table, changedAt: at } : table];
  });
  if (seen.stamp !== read_stamp) return { ...seen, stamp, tables };

  // A table that is made anew shows at once.
  const lags = reads.some(({ table }, index) => {
    const [now, was] = [versions[index], before.get(tableKey(table))];
    return now?.rows !== was?.rows && (now?.build === undefined || now.build === was?.build);
  });
  const until = lags ? sure : previous;
  return { stamp, tables, stood: until && { ...until, stamp: read_stamp } };
}
