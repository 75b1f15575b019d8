import type { FilterBinding } from '../../config/filters.ts';
import type { Runtime } from '../../loop/runtime.ts';
import { currentPause, findContract, inForce } from '../../store/contracts.ts';
import { describeError } from '../../telemetry/secrets.ts';
import type { Desk, Orders } from './forwarder.ts';
import { openRules } from './rules.ts';
import { graceOf, hasLasted, troubleAfter, type FilterState, type Stop } from './state.ts';
import { stateOf, updateState } from './store.ts';
import { filteredBy, waitsPastLimit, type Filtered } from './terms.ts';

/** A forwarder's link to the store. While the store is down, the last orders stand. */
export class StoreDesk implements Desk {
  readonly #runtime: Runtime;
  readonly #filter: FilterBinding;
  #orders: Orders | undefined;
  #terms: { edition: string; filtered: Filtered } | undefined;
  /** This worker's own. */
  #trouble: string | undefined;

  constructor(runtime: Runtime, filter: FilterBinding) {
    this.#runtime = runtime;
    this.#filter = filter;
  }

  orders(): Orders | undefined {
    return this.#orders;
  }

  now(): number {
    return this.#runtime.now().getTime();
  }

  async refresh(): Promise<void> {
    const [runtime, filter, { db }] = [this.#runtime, this.#filter, this.#runtime.store];
    const [row, state] = [await findContract(db, filter.contract), await stateOf(db, filter)];
    const paused = (await currentPause(db)) !== undefined;
    const now = this.now();
    // A filter that has never run may only be misspelt in the config, and must not make dead letters of a topic's past.
    const expiring =
      state.seen?.retention.step === 'end' &&
      state.seen.partitions.some(({ begun }) => begun) &&
      hasLasted(state.forwarding, now, graceOf(runtime.config));
    const edition = JSON.stringify(
      row ? [row.digest, row.profile.warehouse, row.breaker.policy.runnable, inForce(row, new Date(now))] : [],
    );
    try {
      if (this.#terms?.edition !== edition) this.#terms = { edition, filtered: await filteredBy(runtime, filter, row) };
      const { filtered } = this.#terms;
      const waits = row !== undefined && waitsPastLimit(filtered.check, row.breaker, state, paused, now);
      this.#orders = {
        edition,
        most: filtered.most,
        waits,
        expiring,
        state,
        openRules: () => openRules(filter, filtered),
      };
    } catch (error) {
      const refuse = (): Promise<never> => Promise.reject(new Error(describeError(error)));
      this.#orders = { edition: '', most: 0, waits: false, expiring, state, openRules: refuse };
    }
  }

  async stopped(stop: Stop): Promise<void> {
    await this.#update((state) => ({
      ...state,
      stops: [...state.stops.filter(({ partition }) => partition !== stop.partition), stop].sort(
        (a, b) => a.partition - b.partition,
      ),
    }));
  }

  async failed(error: unknown): Promise<void> {
    const message = describeError(error);
    if (message !== this.#trouble) this.#log('error', message);
    this.#trouble = message;
    await this.#update((state) => ({ ...state, forwarding: troubleAfter(state.forwarding, message, this.now()) }));
  }

  async succeeded(): Promise<void> {
    if (this.#trouble === undefined) return;
    this.#trouble = undefined;
    this.#log('info', 'Forwarding again.');
    await this.#update(({ forwarding, ...state }) => state);
  }

  #log(level: 'error' | 'info', message: string): void {
    this.#runtime.log[level]({ contract: this.#filter.contract, topic: this.#filter.to }, message);
  }

  /** What cannot be stored is told again, and the timer that refreshes the orders reports the store. */
  async #update(update: (state: FilterState) => FilterState): Promise<void> {
    const transaction = this.#runtime.store.db.transaction();
    await transaction.execute((tx) => updateState(tx, this.#filter, update)).catch(() => undefined);
  }
}
