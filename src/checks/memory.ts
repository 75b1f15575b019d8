import type { CheckResult } from './result.ts';

export type Acceptance = 'one-off' | 'new-normal';

/** One window of one drift check, as the daemon keeps it between runs. Times are epoch milliseconds. */
export interface KeptWindow {
  check: string;
  /** Changes with anything that the summaries depend on, so that an edited rule starts afresh. */
  series: string;
  start: number;
  end: number;
  /** The summaries and standings, as JSON that only the check reads. Later releases must still read it. */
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
  pursued(check: string): number[];
}
