import { createHash, randomUUID } from 'node:crypto';
import { unconfirmed } from '../breaker/state.ts';
import type { Check } from '../checks/result.ts';
import type { Config } from '../config/config.ts';
import type { Contract } from '../contract/model.ts';
import type { ContractRow } from '../store/contracts.ts';
import type { Job, Payloads, RunRequest } from '../store/queue.ts';
import type { Trigger } from '../store/schema.ts';
import { SECOND } from '../time/duration.ts';

/** A number below `range` that is the same for a contract on every worker. */
export function bucketOf(contract: string, range: number): number {
  return createHash('sha256').update(contract).digest().readUInt32BE() % range;
}

/** A run that takes longer would keep the other contracts' re-runs waiting. */
export const QUICK_RUN = 5 * SECOND;

/** Whether someone is waiting for the run's verdict. */
export const isAwaited = (trigger: Trigger): boolean =>
  trigger === 'manual' || trigger === 'gate' || trigger === 'load';

/**
 * A warehouse has as many queues as it may have queries at once, which gives the limit across the fleet. A contract
 * has its own place among them, so its scheduled runs never overlap. One queue is kept for the quick re-runs that
 * trip and restore, so that no backlog and no slow contract delays those.
 */
export function runJob(
  config: Config,
  { profile, breaker, signals }: Pick<ContractRow, 'profile' | 'breaker' | 'signals'>,
  request: RunRequest,
): Job {
  const { contract, trigger, occasion, cron } = request;
  const { warehouse = '' } = profile;
  const shared = (config.warehouses.get(warehouse)?.concurrency ?? 1) - 1;
  const decides = breaker.incident !== undefined || unconfirmed(breaker).length > 0;
  const express = trigger === 'recheck' && decides && shared > 0 && !signals.slow?.length;
  return {
    task: 'run',
    payload: { ...request, express: express || undefined },
    queue: `check:${warehouse}:${express || shared === 0 ? 'express' : bucketOf(contract, shared)}`,
    // Each request by hand is answered, and so is each load. Other runs that have piled up become one.
    key: JSON.stringify(['run', contract, trigger === 'manual' || trigger === 'load' ? occasion : (cron ?? trigger)]),
    urgent: (trigger === 'recheck' && decides) || trigger === 'change' || isAwaited(trigger),
    guards: trigger === 'recheck' && decides && !breaker.incident,
  };
}

/** A run that answers no slot, and that nobody waits for. */
export function freshRunJob(config: Config, row: ContractRow, trigger: RunRequest['trigger']): Job {
  return runJob(config, row, { contract: row.id, trigger, occasion: randomUUID() });
}

/** The occasion of the run that follows the end of the contract's last load. */
export const loadOccasion = ({ breaker }: ContractRow): string => `load ${breaker.loaded?.at ?? 0}`;

export function loadJob(config: Config, row: ContractRow): Job {
  return runJob(config, row, { contract: row.id, trigger: 'load', occasion: loadOccasion(row) });
}

export function carryJob(payload: Payloads['carry']): Job {
  return { task: 'carry', payload, queue: `carry:${payload.warehouse}`, key: randomUUID(), urgent: false };
}

/** In the queue of the contract's runs, so that it counts towards the warehouse's `concurrency`. */
export function causeJob(config: Config, row: ContractRow): Job {
  const { queue } = freshRunJob(config, row, 'schedule');
  return { task: 'cause', payload: { contract: row.id }, queue, key: JSON.stringify(['cause', row.id]), urgent: false };
}

export function reconcileJob(enforcer: string, contract: string, urgent: boolean): Job {
  const key = JSON.stringify([urgent ? 'reconcile' : 'verify', enforcer, contract]);
  return { task: 'reconcile', payload: { enforcer, contract }, queue: `enforce:${enforcer}`, key, urgent };
}

/** A block that is not in place yet waits for no restore. */
export function blockJob(enforcer: string, contract: string): Job {
  return { ...reconcileJob(enforcer, contract, true), guards: true };
}

/** In the enforcer's queue, so that masks which a run calls for are placed before a later restore. */
export function masksJob(enforcer: string, contract: string, urgent: boolean): Job {
  const key = JSON.stringify(['govern', enforcer, contract, urgent]);
  return { task: 'govern', payload: { enforcer, contract }, queue: `enforce:${enforcer}`, key, urgent };
}

export function sweepJob(enforcer: string): Job {
  const key = JSON.stringify(['sweep', enforcer]);
  return { task: 'sweep', payload: { enforcer }, queue: `enforce:${enforcer}`, key, urgent: false };
}

export function deliverJob(notifier: string): Job {
  const key = JSON.stringify(['deliver', notifier]);
  return { task: 'deliver', payload: { notifier }, queue: `notify:${notifier}`, key, urgent: true };
}

/** Every five minutes, at an offset of the contract's own, so that a fleet's load is even. */
function defaultCron(id: string): string {
  const offset = bucketOf(id, 300);
  return `${offset % 60} ${Math.floor(offset / 60)}-59/5 * * * *`;
}

/** The schedule of the checks that have none of their own. */
export function mainCron({ id, settings }: Contract): string {
  return settings.schedule ?? defaultCron(id);
}

export function cronOf(contract: Contract, check: Check): string {
  return check.schedule ?? mainCron(contract);
}
