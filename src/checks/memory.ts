import type { Verdict } from './kind.ts';
import type { CheckResult } from './result.ts';

export type Acceptance = 'one-off' | 'new-normal';

/** One window of one drift check, as the daemon keeps it between runs. Times are epoch milliseconds. */
export interface KeptWindow {
  check: string;
  /** Changes with anything that the summaries depend on, so that an edited rule starts afresh. */
  series: string;
  start: number;
  end: number;
  /** The summaries and ratings, as JSON that only the check reads. Later releases must still read it. */
  data: unknown;
  /** How it was last judged, for charts. */
  point: Pick<CheckResult, 'status' | 'value' | 'baseline' | 'band' | 'limits'>;
  /** Set by a person. Saving the window leaves it as it is, unless it has `lapsed`. */
  accepted?: Acceptance;
  /** The window's rows are no longer those that were accepted. */
  lapsed?: true;
}

/** What the daemon knows from earlier runs. Without it, a check reads its history from the table. */
export interface WindowMemory {
  /** The windows of a series that start at or after `from`, oldest first. */
  load(check: string, series: string, from: number): Promise<KeptWindow[]>;
  /** The starts of the check's windows that have failed, and that the breaker still needs a result for. */
  failing(check: string): number[];
}

/** A stretch of a table's time column, in epoch milliseconds. Without a `start` it takes in the rows that have no time. */
export interface TimeRange {
  start?: number;
  /** Not included. */
  end?: number;
}

/** Rows that have failed a check. They are read again, by themselves, until they pass. */
export interface FailedRows extends TimeRange {
  /** When they first failed, which tells one failure from another. */
  since: number;
  /** How many there were then. */
  rows: number;
  /** How many rows of the range broke the rule at the last look. */
  found: number;
  /** How many of the first bad rows have not been seen to go. */
  unrepaired: number;
}

/** How far one per-row check has come on an append-only table. It is stored as JSON, so later releases must read it. */
export interface Checkpoint {
  /** Changes with the table, its `where` and its time column, on which the times below depend. */
  axis: string;
  /** The newest time, not in the future, that the table held when it was last read. */
  through?: number;
  /** The share of rows that broke the rule when the whole table last passed. */
  usual?: number;
  /** Rows that failed, and have not passed since. */
  hold?: FailedRows;
}

/** What the daemon brings to a run on append-only tables. Without it, every check reads all rows. */
export interface IncrementalState {
  checkpoints: ReadonlyMap<string, Checkpoint>;
  /** The checks that pass only if the whole table does. */
  fullScan: ReadonlySet<string>;
}

/** Records of a topic that have failed a check. Nothing can repair them. Offsets are listed by partition. */
export interface Standing {
  /** When the first and the last of them were found. */
  since: number;
  lastAt: number;
  /** What was said of the first. */
  first: Pick<Verdict, 'message' | 'samples' | 'value' | 'unit'>;
  /** The bad records, where the check counts them, and those that they were read with. */
  found: number;
  rows: number;
  /** How many came after the first reading, or else how often it has failed again. */
  more: number;
  /** Where the first reading began and ended. */
  from: number[];
  to: number[];
  /** The last bad offset of each partition that has one. */
  places: { partition: number; last: number; count: number }[];
  /** Some of the bad records, by which to tell that compaction has taken them. */
  listed: [partition: number, offset: number][];
}

/** How far one check has come on a topic. It is stored as JSON, so later releases must read it. */
export interface Progress {
  topic: string;
  /** The topic's own id. */
  id: string;
  /** Changes with the check's terms. */
  rule: string;
  /** The first offset that it has not read, for each partition. */
  next?: number[];
  /** Where its next step ends, when that reads a failure's records again. */
  upTo?: number[];
  /** How many offsets it left unread, and the bytes that one took. */
  behind?: number;
  weight?: number;
  /** For a rule on several records: the end of the last that failed together. */
  floor?: number[];
  /** For a rule that allows a share: the latest records, and the bad ones among those that passed. */
  recent?: { rows: number; found: number };
  /** For freshness: the newest time that it has seen. */
  newest?: number;
  standing?: Standing;
  /** How many offsets have lately left the topic before it read them, and when it last found some gone. */
  missed?: { offsets: number; lastAt: number };
  /** The bytes that a step may take on, while that is less than usual because one ran out of memory. */
  stepBytes?: number;
  /** For a check of a period: the end of the last window that it judged, and the verdicts that hold `until` a time. */
  period?: { through?: number; last?: { verdicts: Verdict[]; until: number; isSettled: boolean } };
  remadeAt?: number;
}

/** What the daemon brings to a run on topics. Without it, each check reads the newest records. */
export interface TopicState {
  /** By the check's id. The run replaces the entries of those that have moved on. */
  progress: Map<string, Progress>;
  /** After this many milliseconds, the run leaves the rest of a backlog to the next. */
  budget: number;
}
