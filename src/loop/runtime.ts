import type { BreakerEvent } from '../breaker/events.ts';
import type { Verdict } from '../checks/kind.ts';
import type { CheckResult } from '../checks/result.ts';
import type { Config, EnforcerBinding } from '../config/config.ts';
import type { Alert } from '../notify/notifier.ts';
import type { AlertRow, Condition } from '../store/alerts.ts';
import type { AuditRow } from '../store/audit.ts';
import type { AuditAction } from '../store/audit-actions.ts';
import { findContract, lockContract, type ContractRow } from '../store/contracts.ts';
import type { Job } from '../store/queue.ts';
import type { Db, SilenceMark } from '../store/schema.ts';
import type { Store } from '../store/store.ts';
import type { Log } from '../telemetry/log.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { Column } from '../warehouse/warehouse.ts';
import type { Compiled } from './compiled.ts';
import type { ContractDetail } from './views.ts';

/** All that an operation can reach. */
export interface Runtime {
  config: Config;
  store: Store;
  log: Log;
  metrics: Metrics;
  hooks: Hooks;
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

  static unknownIncident(id: number): Refusal {
    return new Refusal('unknown', `There is no incident ${id}.`);
  }
}

function known(id: string, row: ContractRow | undefined): ContractRow {
  if (!row) throw Refusal.unknownContract(id);
  return row;
}

/** As `findContract` and `lockContract`, for an id that a person gave. */
export const demandContract = async (db: Db, id: string): Promise<ContractRow> => known(id, await findContract(db, id));
export const demandLockedContract = async (tx: Db, id: string): Promise<ContractRow> =>
  known(id, await lockContract(tx, id));

/** A contract's page in the console. */
export const pageOf = ({ publicUrl }: Config, id: string): string =>
  `${publicUrl}/#/contracts/${encodeURIComponent(id)}`;

/** Something for the audit log. */
export interface Entry {
  action: AuditAction;
  message: string;
  contract?: string | null;
  incident?: number | null;
  /** Left out, it was Tripline itself. */
  actor?: string;
  reason?: string;
  /** The other contracts that still hold a table. They are kept out of `message`, as not everyone may know them. */
  heldBy?: string[];
  silence?: SilenceMark;
  /** Whether someone needs to look at it. */
  alarming?: boolean;
}

/** One transaction on the store. Nothing in it may wait on the network, or use the store in another way. */
export interface Change {
  db: Db;
  now: Date;
  config: Config;
  hooks: Hooks;
  record(entry: Entry): Promise<void>;
  enqueue(jobs: Job[]): void;
}

/** The places where the loop calls what is built on it, without importing it. `daemon/runtime.ts` fills them in. */
export interface Hooks {
  /** For each entry that a change has added to the audit log, just before it commits. */
  onAudit(tx: Change, entry: AuditRow): Promise<void>;
  /** In each step of a breaker. `row` is about to be saved, and may still be changed. */
  onStep(tx: Change, before: ContractRow, row: ContractRow, event: BreakerEvent): Promise<void>;
  /** When a new text of a contract has been loaded. */
  onVersion(tx: Change, before: ContractRow, row: ContractRow): Promise<void>;
  /** With the columns that a run saw, by the object's place in the contract. */
  onColumns(tx: Change, row: ContractRow, columns: (Column[] | undefined)[]): Promise<void>;
  onSweep(runtime: Runtime, enforcer: EnforcerBinding): Promise<void>;
  /** The checks that a run uses in place of the contract's own, and its results as they are to be stored. */
  adjustChecks(compiled: Compiled, row: ContractRow, now: Date): Compiled;
  adjustResults(results: CheckResult[], row: ContractRow, now: Date): CheckResult[];
  /** The verdict of the check `filter` on one of a contract's topics. */
  judgeFilter(runtime: Runtime, row: ContractRow, topic: string): Promise<Verdict>;
  /** Whether a restore must wait until a column that may be classified has been hidden. */
  awaitsMasks(db: Db, contract: string, enforcer: EnforcerBinding): Promise<boolean>;
  masksOf(db: Db, contract: string): Promise<ContractDetail['masking']>;
  /** What deserves an alert now, beside what the loop finds itself. `open` are the alerts that are open. */
  conditions(tx: Change, open: AlertRow[]): Promise<Condition[]>;
  /** An alert with all that can be added to it, just before it is sent. */
  enrich(runtime: Runtime, row: AlertRow, alert: Alert): Promise<Alert>;
  /** Brings the holds from upstream up to date with the changes that have been seen. */
  settleHolds(runtime: Runtime): Promise<void>;
  /** The contracts upstream of each of these. Undefined where no lineage is known at all. */
  upstreamOf(db: Db, config: Config, contracts: string[]): Promise<Map<string, Set<string>> | undefined>;
}
