import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { PlannedLoad } from '../../features/dbt/plan.ts';
import type { Covering, DbtNode } from '../../features/dbt/project.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { MINUTE } from '../../time/duration.ts';
import { AT_ONCE, type Client } from './client.ts';
import { remark } from './output.ts';
import { endLoads, startLoads, type Finished } from './pipeline.ts';

/** Short, since after a kill the checks are put off for this long. */
const LEASE = 5 * MINUTE;

interface LoadsOptions {
  wait: number;
  /** Once it aborts, the loads are ended without waiting for any check. */
  signal: AbortSignal;
  isRebuild: (contract: Covering) => boolean;
  renewEvery?: number;
}

/** The loads of one start of dbt. Each ends as soon as dbt is done with all that its checks read. */
export class DbtLoads {
  readonly #client: Client;
  readonly #planned: PlannedLoad[];
  readonly #options: LoadsOptions;
  readonly #name = `dbt ${randomUUID().slice(0, 8)}`;
  readonly #limit = pLimit(AT_ONCE);
  /** Those that the daemon may take to be under way. */
  readonly #open = new Set<string>();
  readonly #endings = new Map<string, Promise<void>>();
  readonly #runs = new Map<string, Finished>();
  #renewal: Promise<unknown> = Promise.resolve();
  #timer?: NodeJS.Timeout;

  constructor(client: Client, planned: PlannedLoad[], options: LoadsOptions) {
    this.#client = client;
    this.#planned = planned.map((load) => ({ ...load, waitsFor: new Set(load.waitsFor) }));
    this.#options = options;
  }

  /** Call `end` even if this fails. */
  async start(): Promise<void> {
    for (const { contract } of this.#planned) this.#open.add(contract.id);
    await this.#declare();
    this.#timer = setInterval(() => {
      this.#renewal = this.#renewal
        .then(() => this.#declare())
        .catch((error: unknown) => remark(`The loads could not be renewed. ${describeError(error)}`));
    }, this.#options.renewEvery ?? MINUTE);
  }

  /** dbt has built the node, or will not. */
  done(node: DbtNode): void {
    for (const load of this.#planned) if (load.waitsFor.delete(node) && load.waitsFor.size === 0) this.#begin(load);
  }

  /** Ends all that are left, and gives the runs that followed. A load that could not be ended has none. */
  async end(): Promise<Map<string, Finished>> {
    const { signal } = this.#options;
    for (const load of this.#planned) this.#begin(load);
    if (!signal.aborted) await Promise.race([Promise.all(this.#endings.values()), once(signal, 'abort')]);
    clearInterval(this.#timer);
    await pLimit(AT_ONCE).map(this.#planned, ({ contract }) => this.#send(contract, 0));
    return this.#runs;
  }

  /** Lets every request settle, so that none arrives after the end of its load. */
  async #declare(): Promise<void> {
    const errors: unknown[] = [];
    await pLimit(AT_ONCE).map([...this.#open], async (id) => {
      if (errors.length > 0 || !this.#open.has(id)) return;
      await startLoads(this.#client, [id], { name: this.#name, for: LEASE }).catch((error: unknown) =>
        errors.push(error),
      );
    });
    if (errors.length > 0) throw errors[0];
  }

  /** While a table above is being checked this load goes on, so that a trip there holds this table at once. */
  #begin({ contract, upstream }: PlannedLoad): void {
    if (this.#endings.has(contract.id)) return;
    const { wait, signal } = this.#options;
    const above = Promise.all(upstream.flatMap((id) => this.#endings.get(id) ?? []));
    const turn = Promise.race([above, sleep(wait, undefined, { ref: false })]);
    const send = (): Promise<void> | undefined => (signal.aborted ? undefined : this.#send(contract, wait));
    this.#endings.set(
      contract.id,
      turn.then(() => this.#limit(send)),
    );
  }

  async #send(contract: Covering, wait: number): Promise<void> {
    await this.#renewal;
    if (!this.#open.delete(contract.id)) return;
    try {
      const failed = !this.#options.isRebuild(contract);
      const [run] = await endLoads(this.#client, [contract.id], { name: this.#name, failed, wait });
      if (run) this.#runs.set(contract.id, run);
    } catch (error) {
      remark(`The load on ${contract.id} could not be ended, and will expire. ${describeError(error)}`);
    }
  }
}
