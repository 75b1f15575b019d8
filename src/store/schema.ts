import type { ColumnType, Generated, Kysely } from 'kysely';
import type { Access, Want } from '../breaker/access.ts';
import type { Resolution } from '../breaker/events.ts';
import type { Breaker } from '../breaker/state.ts';
import type { CheckResult, Status } from '../checks/result.ts';
import type { Block, EnforcementStatus } from '../enforce/enforcer.ts';
import type { TableName } from '../warehouse/warehouse.ts';

export const STORE_SCHEMA = 'tripline_store';
export const QUEUE_SCHEMA = 'tripline_queue';

/** Read as a value, written as its JSON text. */
type Json<T> = ColumnType<T, string, string>;

/** What the daemon needs to know of a contract without reading its source. */
export interface Profile {
  version: string;
  name?: string;
  status: string;
  domain?: string;
  owners: string[];
  tags: string[];
  exempt: string[];
  /** Undefined for a block that was adopted with no contract behind it. */
  warehouse?: string;
  enforcers: string[];
}

export interface StoredResult extends CheckResult {
  run: number;
  /** Its place among the results of its run. */
  position: number;
  /** When its run began, in ISO 8601. */
  at: string;
}

export type Trigger = 'schedule' | 'recheck' | 'manual' | 'edit';

/** `attempted`: the block may be in place. `held`: it has been seen in place. */
export type Stage = 'attempted' | 'held';

export interface Tables {
  contracts: {
    id: string;
    /** Relative to the contracts folder; null once the file is gone. */
    file: string | null;
    digest: string | null;
    profile: Json<Profile>;
    tables: Json<TableName[]>;
    breaker: Json<Breaker>;
    want: Want;
    /** Goes up whenever the enforcers must be told something else. */
    revision: Generated<number>;
    incident_id: number | null;
    checked_at: Date | null;
    recheck_at: Date | null;
    wake_at: Date | null;
  };
  versions: { contract_id: string; digest: string; version: string; source: string; loaded_at: Date };
  /** Contract files that cannot be used. */
  problems: { file: string; contract_id: string | null; message: string };
  schedules: { contract_id: string; cron: string; timezone: string; next_at: Date };
  runs: {
    id: ColumnType<string, number>;
    contract_id: string;
    digest: string;
    version: string;
    trigger: Trigger;
    /** The slot or request that the run answers. Each is recorded once. */
    occasion: string;
    started_at: Date;
    finished_at: Date;
  };
  results: {
    contract_id: string;
    run_id: ColumnType<string, number>;
    position: number;
    check_id: string;
    at: Date;
    status: Status;
    value: number | null;
    detail: Json<Omit<CheckResult, 'id' | 'status' | 'value'>>;
  };
  incidents: {
    id: Generated<number>;
    /** Names the incident to other systems; unlike `id`, it is never reused by a new store. */
    key: Generated<string>;
    contract_id: string;
    opened_at: Date;
    resolved_at: Date | null;
    resolution: Resolution | null;
    /** The first failing result of each thing that failed. */
    failures: Json<StoredResult[]>;
  };
  audit: {
    id: Generated<string>;
    at: Date;
    contract_id: string | null;
    incident_id: number | null;
    actor: string;
    action: string;
    reason: string | null;
    message: string;
  };
  enforcement: {
    contract_id: string;
    enforcer: string;
    /** Null when the enforcer holds nothing for this contract. */
    stage: Stage | null;
    block: ColumnType<Block | null, string | null, string | null>;
    /** The access that `status` speaks of. */
    access: Access;
    status: EnforcementStatus;
    detail: string;
    /** Who is shut out, or would be if the contract enforced. */
    readers: ColumnType<string[], string | undefined, string>;
    checked_at: Date | null;
  };
  pause: { singleton: Generated<boolean>; actor: string; reason: string; since: Date };
  workers: { id: string; seen_at: Date };
}

/** The store, or a transaction on it. */
export type Db = Kysely<Tables>;
