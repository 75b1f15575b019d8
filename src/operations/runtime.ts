import type { Config } from '../config/config.ts';
import { appendAudit } from '../store/audit.ts';
import type { AuditRow } from '../store/audit.ts';
import type { Db } from '../store/schema.ts';
import type { Store } from '../store/store.ts';
import type { Log } from '../telemetry/log.ts';
import type { Metrics } from '../telemetry/metrics.ts';

/** All that an operation can reach. */
export interface Runtime {
  config: Config;
  store: Store;
  log: Log;
  metrics: Metrics;
  now(): Date;
}

/** A request that cannot be met. Its message tells the person why. */
export class Refusal extends Error {
  readonly kind: 'unknown' | 'conflict' | 'unavailable';

  constructor(kind: Refusal['kind'], message: string) {
    super(message);
    this.kind = kind;
  }

  static unknownContract(id: string): Refusal {
    return new Refusal('unknown', `There is no contract with the id "${id}".`);
  }
}

/** Something for the audit log. */
export interface Entry {
  action: string;
  message: string;
  contract?: string | null;
  incident?: number | null;
  /** Left out, it was Tripline itself. */
  actor?: string;
  reason?: string;
  /** Whether someone needs to look at it. */
  alarming?: boolean;
}

/** One transaction on the store. Nothing in it may wait on the network, or use the store in another way. */
export interface Change {
  db: Db;
  now: Date;
  record(entry: Entry): Promise<void>;
}

/** Runs `work` in a transaction, and logs what it recorded once that has committed. */
export async function change<T>(runtime: Runtime, work: (tx: Change) => Promise<T>): Promise<T> {
  const recorded: [AuditRow, Entry][] = [];
  const outcome = await runtime.store.db.transaction().execute((db) => {
    const now = runtime.now();
    const record = async (entry: Entry): Promise<void> => {
      const { action, message, contract, incident, actor = 'tripline', reason } = entry;
      const row = { at: now, contract_id: contract, incident_id: incident, actor, action, reason, message };
      recorded.push([await appendAudit(db, row), entry]);
    };
    return work({ db, now, record });
  });
  for (const [{ actor }, { message, alarming, ...fields }] of recorded) {
    runtime.log[alarming ? 'warn' : 'info']({ ...fields, actor }, message);
  }
  return outcome;
}
