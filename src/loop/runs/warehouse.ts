import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { WarehouseBinding } from '../../config/config.ts';
import { countSlots, freeSlot, makeSlots, renewSlot, SLOT_LEASE, takeSlot } from '../../store/query-slots.ts';
import type { Db } from '../../store/schema.ts';
import { formatDuration, SECOND } from '../../time/duration.ts';
import { WarehouseError, type Session, type Warehouse } from '../../warehouse/warehouse.ts';

/** A run that waited out a load would keep the other contracts in its queue waiting too. It is run again instead. */
const LOCK_WAIT = SECOND;
/** A replica that was found current is not asked again for this long. */
const CURRENT_FOR = 2 * SECOND;
const currentUntil = new WeakMap<Warehouse, number>();

/** The same session, with each of its queries sent through `around`. */
export function through(session: Session, around: <Answer>(ask: () => Promise<Answer>) => Promise<Answer>): Session {
  const lag = session.lag?.bind(session);
  return {
    describe: (table) => around(() => session.describe(table)),
    query: (sql) => around(() => session.query(sql)),
    queryUntrusted: (sql, schema) => around(() => session.queryUntrusted(sql, schema)),
    ...(lag && { lag: () => around(lag) }),
    close: () => session.close(),
  };
}

/** Why a replica that is `lag` milliseconds behind says nothing of the data as it is now, if it does not. */
export function staleness(lag: number, longest: number): string | undefined {
  if (lag === Infinity) return 'The warehouse is a replica that is cut off from its primary.';
  return lag > longest ? `The warehouse is a replica that is ${formatDuration(lag)} behind its primary.` : undefined;
}

export interface Watch {
  /** Called as each query ends, with its error if it has failed. */
  onQuery: (error?: unknown) => void;
  /** For the warehouse that the contract is on: how far behind it may be, as a replica, for its rows to count. */
  longestLag?: number;
}

/** A warehouse as the daemon's runs use it. */
export function watched(warehouse: Warehouse, watch: Watch): Warehouse {
  async function refuseStale(session: Session, longestLag: number): Promise<void> {
    if (performance.now() < (currentUntil.get(warehouse) ?? 0)) return;
    const why = staleness((await session.lag?.()) ?? 0, longestLag);
    if (why) throw new WarehouseError('connection', why);
    currentUntil.set(warehouse, performance.now() + CURRENT_FOR);
  }

  async function open(signal?: AbortSignal): Promise<Session> {
    const session = await warehouse.open(signal, LOCK_WAIT);
    if (watch.longestLag !== undefined) {
      await refuseStale(session, watch.longestLag).catch(async (error: unknown) => {
        await session.close();
        throw error;
      });
    }
    return through(session, (ask) =>
      ask().then(
        (answer) => {
          watch.onQuery();
          return answer;
        },
        (error: unknown) => {
          watch.onQuery(error);
          throw error;
        },
      ),
    );
  }
  return { ...warehouse, open };
}

const POLL = 100;

/** A `guest` is a reconciliation from another warehouse. A `recheck` may trip or restore, and has a slot kept for it. */
export type Asker = 'guest' | 'run' | 'recheck';

/**
 * Holds a warehouse to its `concurrency` once it has had a guest, which comes by none of its queues. A slot is held for
 * one query and not for a run, so two warehouses that are each other's guests cannot deadlock.
 */
export async function withinConcurrency(
  db: Db,
  { name, warehouse, concurrency }: Pick<WarehouseBinding, 'name' | 'warehouse' | 'concurrency'>,
  asker: Asker,
): Promise<Warehouse> {
  const slots = await countSlots(db, name);
  if (slots === 0 && asker !== 'guest') return warehouse;
  if (slots < concurrency) await makeSlots(db, name, concurrency);
  const first = asker === 'recheck' || concurrency === 1 ? 0 : 1;

  async function inSlot<Answer>(ask: () => Promise<Answer>, signal?: AbortSignal): Promise<Answer> {
    const holder = randomUUID();
    while (!(await takeSlot(db, name, holder, first, concurrency - 1))) await sleep(POLL, undefined, { signal });
    // If the store cannot be told, the lease runs out.
    const renewal = setInterval(() => void renewSlot(db, holder).catch(() => undefined), SLOT_LEASE / 3);
    try {
      return await ask();
    } finally {
      clearInterval(renewal);
      await freeSlot(db, holder).catch(() => undefined);
    }
  }

  async function open(signal?: AbortSignal): Promise<Session> {
    const session = await warehouse.open(signal);
    const oneAtOnce = pLimit(1);
    return through(session, (ask) => oneAtOnce(() => inSlot(ask, signal)));
  }
  return { ...warehouse, open };
}
