import type { Status } from '../breaker/state.ts';
import type { Clause, Severity } from '../contract/model.ts';
import type { Range } from '../drift/model.ts';
import type { Span } from '../warehouse/topics.ts';
import type { WarehouseError } from '../warehouse/warehouse.ts';

/** One thing that a contract promises. */
export interface Check {
  /** Unique in its contract, and stable when other rules are added or reordered. */
  id: string;
  kind: string;
  clause: Clause;
  /** Logical names. An SLA that names no table has neither. */
  object?: string;
  column?: string;
  severity: Severity;
  /** The promise in a few words: `never null`, `at most 2h old`. */
  expected: string;
  /** A cron schedule of its own. */
  schedule?: string;
  /** Why it can never run, whatever the data. */
  skipped?: string;
  /** A promise that it is met in `percent` of its runs, over the last `days`. */
  target?: { percent: number; days: number };
}

/** The rows that a result speaks of. */
export interface Coverage {
  /** `batch` is the rows that a publish appends. `period` is a drift check's `window`, or the time that an SLA names. `schema` is no rows at all. */
  scope: 'table' | 'range' | 'batch' | 'period' | 'schema' | 'offsets';
  /** For a topic's `offsets`. The daemon leaves them out of a pass. */
  offsets?: Span[];
  /** For a `range`: the rows whose `column` is from `start` and before `end`, in ISO 8601. With no `start`, also those without a time. */
  column?: string;
  start?: string;
  end?: string;
}

export interface Cause {
  /** The slice, its size and since when, in a sentence that stands alone. */
  summary: string;
  /** A condition on the table's own columns, in the warehouse's dialect. It picks the slice, whether its rows are bad, doubled or missing. */
  where: string;
}

export interface CheckResult extends Omit<Check, 'schedule' | 'skipped' | 'target'> {
  status: Status;
  /** In `unit`; null when nothing was measured. */
  value: number | null;
  unit?: 'rows' | 'percent' | 'seconds';
  /** What was found, in a sentence that stands alone: `3 of 1,204 rows are null`. */
  message: string;
  /** Absent where nothing was measured. */
  coverage?: Coverage;
  /** For a row-level check: the rows read, and those that break it. */
  rows?: number;
  failingRows?: number;
  /** For a SQL rule that fails: whether its value counts what is wrong, so that more is worse. */
  countsFaults?: boolean;
  /** For a `rowCount` that is missed: more rows would meet it. */
  tooFew?: true;
  /** For a failure on a topic: no repair can end it, so a person may accept it. */
  stands?: true;
  /** A few of the rows that break it, by column, with classified columns hidden. */
  samples?: Record<string, string | null>[];
  /** A query that shows the rows that break it. */
  sql?: string;
  /** For an `error` from the warehouse: what kind. */
  reason?: WarehouseError['reason'];
  /** For a failure or a warning that has a pattern: the slice of the table that is to blame. */
  cause?: Cause;
  /** For a drift check: the rows that it judged, in ISO 8601. The breaker counts each window by itself. */
  window?: { start: string; end: string };
  /** The likeliest value. */
  baseline?: number;
  /** The values that pass, ends included. */
  band?: Range;
  /** The values that do not fail, ends included. */
  limits?: Range;
  /** The p-value of a KS test. */
  p?: number;
  /** With `groupBy`: the worst segment, which the numbers speak of. */
  segment?: string;
  /** `expected` is a looser limit that a person has set until then, and `real` is the contract's. */
  relaxed?: { real: string; until: string };
}
