import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClearEvent } from '../breaker/events.ts';
import { unconfirmed, type Load } from '../breaker/state.ts';
import { deletePause, findContract, savePause, type ContractRow } from '../store/contracts.ts';
import { enforcementOf, unsettledEnforcement } from '../store/enforcement.ts';
import { enqueue } from '../store/queue.ts';
import { hasRun } from '../store/results.ts';
import { SECOND } from '../time/duration.ts';
import { formatInstant } from '../time/instant.ts';
import { send } from './advance.ts';
import { change } from './change.ts';
import { freshRunJob, loadOccasion, runJob, sweepJob } from './jobs.ts';
import { demandContract, Refusal, type Runtime } from './runtime.ts';

/** How long a reply waits for the enforcers, so that it can say what holds and not only what was asked for. */
const READ_BACK_WAIT = 5 * SECOND;

export interface OverrideOrder {
  access: 'allow' | 'block';
  reason: string;
  /** In milliseconds. */
  for: number;
  anySize?: boolean;
  roles?: string[];
}

export async function override(runtime: Runtime, id: string, actor: string, order: OverrideOrder): Promise<void> {
  const { access, reason, anySize, roles } = order;
  const expiresAt = runtime.now().getTime() + order.for;
  await send(runtime, id, {
    type: 'override',
    override: { access, actor, reason, expiresAt, ...(anySize && { anySize }), ...(roles && { roles }) },
  });
  await readBack(runtime, id);
}

export async function clearOverride(runtime: Runtime, id: string, order: Omit<ClearEvent, 'type'>): Promise<void> {
  await send(runtime, id, { type: 'clear', ...order });
  await readBack(runtime, id);
}

/** Without a `length` in milliseconds, it lasts until `resume`. */
export async function pause(runtime: Runtime, actor: string, reason: string, length?: number): Promise<void> {
  await change(runtime, async (tx) => {
    const until = length === undefined ? null : new Date(tx.now.getTime() + length);
    await savePause(tx.db, { actor, reason, since: tx.now, until });
    const message = `New automatic blocks are withheld${until ? ` until ${formatInstant(until.getTime())}` : ''}.`;
    await tx.record({ action: 'paused', actor, reason, message });
  });
}

export async function expirePause(runtime: Runtime): Promise<void> {
  const expired = await change(runtime, async (tx) => {
    if (!(await deletePause(tx.db, tx.now))) return false;
    await tx.record({ action: 'resumed', message: 'The pause has expired, so automatic blocks are applied again.' });
    return true;
  });
  if (expired) await requestSweeps(runtime);
}

export async function resume(runtime: Runtime, actor: string, reason?: string): Promise<void> {
  await change(runtime, async (tx) => {
    if (await deletePause(tx.db))
      await tx.record({ action: 'resumed', actor, reason, message: 'Automatic blocks are applied again.' });
  });
  await requestSweeps(runtime);
}

/**
 * Queues a run of every check, and waits up to `patience` for it, for the re-run that confirms a failure, and for
 * the enforcers. Returns whether the run has finished.
 */
export async function runNow(
  runtime: Runtime,
  id: string,
  patience: number,
  asker: { actor: string; reason?: string },
): Promise<boolean> {
  const { db } = runtime.store;
  const row = await demandContract(db, id);
  if (!row.breaker.policy.runnable)
    throw new Refusal('conflict', `${id} is retired, is gone, or has no check that can run.`);

  const occasion = randomUUID();
  await change(runtime, async (tx) => {
    tx.enqueue([runJob(runtime.config, row, { contract: id, trigger: 'manual', occasion })]);
    // Pipelines ask for runs all day. Only one that a person gave a reason for belongs in the audit log.
    if (asker.reason !== undefined)
      await tx.record({
        action: 'run',
        contract: id,
        incident: row.incident_id,
        ...asker,
        message: 'Asked for a run.',
      });
  });
  return awaitRun(runtime, row, occasion, patience);
}

/** Says that a load is under way, which puts off the contract's runs until it ends or expires. */
export async function startLoad(
  runtime: Runtime,
  id: string,
  load: Omit<Load, 'until'>,
  length: number,
): Promise<void> {
  await send(runtime, id, { type: 'load', load: { ...load, until: runtime.now().getTime() + length } });
}

/** Ends a load, and waits as `runNow` does for the run that follows. There is none while another load is under way. */
export async function endLoad(
  runtime: Runtime,
  id: string,
  load: { name: string; failed: boolean },
  patience: number,
): Promise<boolean> {
  const row = await send(runtime, id, { type: 'loaded', ...load });
  if (row.breaker.loading ?? !row.breaker.policy.runnable) return false;
  return awaitRun(runtime, row, loadOccasion(row), patience);
}

/** As `runNow`, but any number of gates share one run, so long as it begins after they have asked. */
export async function runForGate(runtime: Runtime, row: ContractRow, patience: number): Promise<boolean> {
  const asked = runtime.now().getTime();
  await enqueue(runtime.store.db, [freshRunJob(runtime.config, row, 'gate')]);
  return awaitVerdict(runtime, row, patience, ({ signals }) => (signals.askedAt ?? 0) >= asked);
}

/** The waiting of `runNow`, for a run that is queued already. */
export function awaitRun(runtime: Runtime, row: ContractRow, occasion: string, patience: number): Promise<boolean> {
  return awaitVerdict(runtime, row, patience, () => hasRun(runtime.store.db, row.id, occasion));
}

async function awaitVerdict(
  runtime: Runtime,
  row: ContractRow,
  patience: number,
  hasEnded: (row: ContractRow) => boolean | Promise<boolean>,
): Promise<boolean> {
  const current = async (): Promise<ContractRow> => (await findContract(runtime.store.db, row.id)) ?? row;
  await until(patience, async () => {
    if (!(await hasEnded(await current()))) return false;
    const { breaker } = await current();
    const failing = new Set(breaker.sightings.filter(({ status }) => status === 'fail').map(({ check }) => check));
    // No re-run comes during a load.
    return breaker.loading !== undefined || !unconfirmed(breaker).some(({ check }) => failing.has(check));
  });
  const finished = await hasEnded(await current());
  if (finished) await readBack(runtime, row.id);
  return finished;
}

/** Waits until each of a contract's enforcers has reported on the access that it wants now. */
export function readBack({ store }: Runtime, id: string, patience = READ_BACK_WAIT): Promise<void> {
  return until(patience, async () => {
    const rows = await enforcementOf(store.db, [id]);
    return rows.every(({ read_back }) => read_back);
  });
}

/** The work may be done by another worker, so the store is the only place to see it. */
export async function until(patience: number, isDone: () => Promise<boolean>): Promise<void> {
  const deadline = performance.now() + patience;
  for (let pause = 25; !(await isDone()) && performance.now() < deadline; pause = Math.min(pause * 1.5, 500)) {
    await sleep(pause);
  }
}

/** Has every enforcer swept, including any that has left the config while it held a block. */
export async function requestSweeps({ config, store }: Runtime): Promise<void> {
  const rows = await unsettledEnforcement(store.db);
  const names = new Set([...config.enforcers.keys(), ...rows.map(({ enforcer }) => enforcer)]);
  await enqueue(store.db, [...names].map(sweepJob));
}
