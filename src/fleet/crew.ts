import { EventEmitter } from 'node:events';
import { runTaskList } from 'graphile-worker';
import type { TaskList, WorkerEvents, WorkerPool } from 'graphile-worker';
import type { Runtime } from '../operations/runtime.ts';
import { queueOptions } from '../store/queue.ts';
import { SECOND } from '../time/duration.ts';

/** How long jobs get to finish on shutdown before their queries are cancelled. */
const DRAIN = 5 * SECOND;

/**
 * A worker looks for its next job before its last one's queue is unlocked. So one is woken shortly after each job, and
 * once more after the last, in case the unlocking was slow.
 */
const NUDGE = 8;
const LAST_NUDGE = 100;

/**
 * A pool of queue workers for some tasks. When the store fails under a pool, it may hold locks that it knows nothing
 * of. It is then replaced, and once its id is silent the fleet frees them like those of a dead worker.
 */
export class Crew {
  readonly #runtime: Runtime;
  readonly #tasks: TaskList;
  readonly #concurrency: number;
  readonly #poll: number;
  /** The pools that still have work in hand, the current one among them. */
  readonly #pools = new Set<WorkerPool>();
  #current: WorkerPool | undefined;

  constructor(runtime: Runtime, tasks: TaskList, concurrency: number, poll = 2 * SECOND) {
    this.#poll = poll;
    this.#runtime = runtime;
    this.#tasks = tasks;
    this.#concurrency = concurrency;
  }

  get ids(): string[] {
    return [...this.#pools].map(({ id }) => id);
  }

  /** Starts a pool unless a sound one is running. */
  muster(): void {
    if (this.#current) return;
    const events: WorkerEvents = new EventEmitter();
    const pool = runTaskList(
      {
        ...queueOptions(this.#runtime.log),
        events,
        concurrency: this.#concurrency,
        pollInterval: this.#poll,
        noHandleSignals: true,
        gracefulShutdownAbortTimeout: DRAIN,
        // Only in batches does the queue catch a failure to finish a job. Otherwise that ends the process.
        preset: { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
      },
      this.#tasks,
      this.#runtime.store.pool,
    );
    this.#current = pool;
    this.#pools.add(pool);

    const retire = (): void => {
      if (this.#current !== pool) return;
      this.#current = undefined;
      void Promise.resolve(pool.gracefulShutdown()).catch(() => undefined);
    };
    const forget = (): void => {
      if (this.#current === pool) this.#current = undefined;
      this.#pools.delete(pool);
    };
    events.on('worker:getJob:error', retire).on('pool:fatalError', retire);
    const nudge = (): void => this.#current?.nudge(1);
    const lastNudge = setTimeout(nudge, LAST_NUDGE).unref();
    events.on('job:complete', () => {
      setTimeout(nudge, NUDGE).unref();
      lastNudge.refresh();
    });
    pool.promise.then(forget, forget);
  }

  async stop(): Promise<void> {
    const current = this.#current;
    this.#current = undefined;
    await Promise.allSettled([current?.gracefulShutdown(), ...[...this.#pools].map(({ promise }) => promise)]);
  }
}
