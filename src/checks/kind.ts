import type { Status } from '../breaker/state.ts';
import type { DriftRule } from '../contract/drift.ts';
import type { Contract, DataObject, Decimal, Severity } from '../contract/model.ts';
import type { Calendar } from '../time/calendar.ts';
import type { Dialect } from '../warehouse/dialect.ts';
import type { Session, TableRef, Warehouse } from '../warehouse/warehouse.ts';
import type { RowCondition } from './condition.ts';
import type { KeptWindow, WindowMemory } from './memory.ts';
import type { PropertyPath } from './paths.ts';
import type { Check, CheckResult } from './result.ts';
import type { Allowance, Scope } from './scope.ts';
import type { Source } from './source.ts';

/** What a check found. Its severity turns a `missed` into a status, and a `doubtful` only ever warns. */
export interface Verdict extends Omit<CheckResult, keyof Check | 'status' | 'value' | 'reason'> {
  outcome: 'met' | 'missed' | 'doubtful' | 'learning' | 'skipped';
  value?: number;
  /**
   * From a check that counted `failingRows`, even if there were none, and from a drift check for a window that it
   * fails. It goes to `Run.conditions` or `Run.windowConditions`, not to the result.
   */
  condition?: RowCondition;
  /** From a drift check: the fault is also in rows from before its window. */
  isOfPast?: true;
  /**
   * From a check that depends on the clock: until when, in epoch milliseconds, another run would find just the same
   * if no table changed. A check with several verdicts holds until the earliest.
   */
  holdsUntil?: number;
  /** What the check's `again` needs to judge at a later time. It is stored, so it holds nothing classified. */
  basis?: number[];
}

export function statusOf(outcome: Verdict['outcome'], severity: Severity): Status {
  if (outcome === 'missed') return severity === 'error' ? 'fail' : 'warn';
  return outcome === 'met' ? 'pass' : outcome === 'doubtful' ? 'warn' : outcome;
}

/** Thrown by a check that does not apply. Any other error makes the result an `error`. */
export class Skipped extends Error {}

export interface Referenced {
  contract: Contract;
  schema?: string;
}

/** What the caller of a run tells its checks. */
export interface Given {
  now: Date;
  /** The schema of the contract's server. */
  schema?: string;
  signal?: AbortSignal;
  /** Loads the contract that a foreign key points into. The check is skipped without one. */
  referenced?: (file: string) => Promise<Referenced | undefined>;
  /** The calendar that the contract names. */
  calendar?: Calendar;
  /** Finds another warehouse, by its name in the config. A check closes the sessions that it opens there. */
  elsewhere?: (name: string) => Promise<Warehouse | undefined>;
  /** What the filter that fills a topic has met. */
  filtered?: (topic: string) => Promise<Verdict>;
  memory?: WindowMemory;
  /** With a memory: also reads the last complete window when it has passed before, as for a run that a person asks for. */
  reread?: boolean;
  /** Without a memory: drift checks judge every window between these instants, and not only the last. */
  range?: { from: number; to: number };
  /** Takes the place of the usual way to judge a drift rule, for a staged batch, whose windows the clock does not choose. */
  judgeDrift?: (context: Context, target: DriftTarget) => Promise<Verdict[]>;
}

/** A table that was looked for, and perhaps found, or a contract's own query on one. */
export type Use =
  | { ref: TableRef; source: Source | undefined; elsewhere?: { name: string; warehouse: Warehouse } }
  | { query: string; source: Source };

/** All that a verdict may depend on while no table changes. */
export type Later = Pick<Context, 'contract' | 'now' | 'calendar'>;

/** A topic's table has all the records from `complete` on. Before `gone`, some have left the topic itself. */
export interface Horizon {
  gone: number;
  complete: number;
}

/** What a check is given to run with. */
export interface Context extends Given {
  contract: Contract;
  dialect: Dialect;
  session: Session;
  /** The check's own, after the contract's settings. */
  id: string;
  severity: Severity;
  tolerance: Decimal | undefined;
  /** The rows of an object; for a per-row check in the daemon, perhaps only some. Undefined if its table is missing. */
  find(object: DataObject, owner?: Referenced): Promise<Source | undefined>;
  /** On a topic: which times the table holds whole. */
  horizon?: Horizon;
  /** Adds a window to `Run.windows`, unless the check ends in an error. */
  keep(window: KeptWindow): void;
  /** Says what the verdict rests on, besides the tables that `find` gave. */
  uses(what: Use): void;
}

/** A check as its kind makes it, before ids are made unique and the contract's settings apply. */
export interface CheckDraft extends Omit<Check, 'severity'> {
  severity?: Severity;
  /** The id that the contract gives it, which takes the place of the derived one. */
  ownId?: string;
  /** Tells it from other checks that derive the same id. */
  definition?: unknown;
  /** Where its kind alone does not say. Read it with `scopeOf`. */
  scope?: Scope;
  allowance?: Allowance;
  /** For a drift check: what it watches. */
  drift?: DriftTarget;
  /** For any other check of a period: the earliest time that it reads, in epoch milliseconds. */
  since?: (later: Later) => number;
  line: number;
  /** Left out, the check is reported as skipped. A drift check gives a verdict for each window. */
  run?: (context: Context) => Promise<Verdict | Verdict[]>;
  /** Judges by a later clock from an earlier verdict's `basis`, as a run would if no table has changed. Undefined if it cannot. */
  again?: (basis: number[], later: Later) => Verdict | 'held' | undefined;
}

/** A family of checks: it drafts those that each part of a contract calls for. */
export interface Kind {
  /** The values of `kind` that its checks have. */
  names: string[];
  ofObject?(object: DataObject): CheckDraft[];
  ofProperty?(path: PropertyPath): CheckDraft[];
  /** `planned` gives all the contract's checks after its settings, and may be called only in a run. */
  ofContract?(contract: Contract, planned: () => PlannedCheck[]): CheckDraft[];
}

/** A drift rule with the properties that it names. */
export interface DriftTarget {
  rule: DriftRule;
  object: DataObject;
  /** The column that a distribution or categories rule stands on. */
  path?: PropertyPath;
  time?: PropertyPath;
  groupBy: PropertyPath[];
}

export interface PlannedCheck extends CheckDraft {
  severity: Severity;
  tolerance?: Decimal;
  /** Whether `publish` sets aside the rows that break it, in place of refusing their batch. */
  quarantine?: boolean;
}
