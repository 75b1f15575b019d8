import { createHash } from 'node:crypto';
import type { Config } from '../config/config.ts';
import type { Job, RunRequest } from '../store/queue.ts';
import type { Profile } from '../store/schema.ts';

/** A number below `range` that is the same for a contract on every worker. */
export function spread(contract: string, range: number): number {
  return createHash('sha256').update(contract).digest().readUInt32BE() % range;
}

/**
 * A warehouse has as many queues as it may have runs at once, and a contract always uses the same one.
 * That gives the limit across the fleet, and keeps a contract's runs from overlapping.
 */
export function runJob(config: Config, { warehouse = '' }: Profile, request: RunRequest): Job {
  const { contract, trigger, occasion, cron } = request;
  const lane = spread(contract, config.warehouses.get(warehouse)?.concurrency ?? 1);
  return {
    task: 'run',
    payload: request,
    queue: `check:${warehouse}:${lane}`,
    // Each request by hand is answered. Other runs that have piled up become one.
    key: JSON.stringify(['run', contract, trigger === 'manual' ? occasion : (cron ?? trigger)]),
    urgent: trigger === 'manual' || trigger === 'recheck',
  };
}

export function reconcileJob(enforcer: string, contract: string, urgent: boolean): Job {
  const key = JSON.stringify([urgent ? 'reconcile' : 'verify', enforcer, contract]);
  return { task: 'reconcile', payload: { enforcer, contract }, queue: `enforce:${enforcer}`, key, urgent };
}

export function sweepJob(enforcer: string): Job {
  const key = JSON.stringify(['sweep', enforcer]);
  return { task: 'sweep', payload: { enforcer }, queue: `enforce:${enforcer}`, key, urgent: false };
}

export function deliverJob(notifier: string): Job {
  const key = JSON.stringify(['deliver', notifier]);
  return { task: 'deliver', payload: { notifier }, queue: `notify:${notifier}`, key, urgent: true };
}
