import { DAY } from '../time/duration.ts';
import { slotOf, WEEK, type Window } from '../time/window.ts';
import type { Model, SeriesSettings, Verdict } from './model.ts';

/**
 * What is on record about a window. `sound`: it was judged and did not fail. `breached`: it failed once, even if it
 * has been mended since. `one-off` and `new-normal`: a person accepted it.
 */
export type Standing = 'sound' | 'breached' | 'one-off' | 'new-normal';

export interface Observation<Summary> {
  window: Window;
  summary: Summary;
  /** A listed holiday warns at most, and teaches nothing. */
  holiday?: boolean;
  standing?: Standing;
  /** How many segments are judged in this window; `walkSegments` sets it. */
  segments?: number;
}

export interface Judgement extends Verdict {
  window: Window;
  /** To be stored and handed back, so that later walks treat the window as this one did. */
  standing: Standing;
  /** Set when the walk itself took this window as the new normal; see `WalkOptions.watchedFrom`. */
  adopted?: true;
}

export interface WalkOptions {
  /** Windows that start earlier only teach, and get no judgement. By default all get one. */
  from?: number;
  /**
   * Nobody could accept the windows that start earlier, so there a lasting change becomes the new normal by itself.
   * From here on only a person can make it so. The daemon gives the first window that it judged; by default no
   * window was watched, as in a backtest.
   */
  watchedFrom?: number;
}

/** How far before a window its history should start. With less a series may still be judged, and more adds little. */
export function historySpan(kind: 'volume' | 'distribution' | 'categories', size: number): number {
  if (size === WEEK) return 26 * WEEK;
  return (kind === 'volume' ? 16 : 8) * WEEK;
}

/** The same for a table without a time column, in loads. */
export const HISTORY_LOADS = 112;

/** Longer than a monthly feed rests. A baseline that holds only empty windows cannot vouch for one more. */
const LONGEST_SILENCE = 5 * WEEK;
const SILENT: Verdict = { status: 'skipped', value: 0, message: 'no rows for over five weeks' };

/**
 * Judges each window from those before it. `model` is a fresh one, and `series` is oldest first and includes the
 * windows that have no rows.
 */
export function walk<Summary>(
  model: Model<Summary>,
  series: Iterable<Observation<Summary>>,
  { from = -Infinity, watchedFrom = Infinity }: WalkOptions = {},
): Judgement[] {
  const judgements: Judgement[] = [];
  const streaks = new Streaks(model.size);
  let begun = false;
  let lastRows = Infinity;

  for (const { window, summary, holiday, standing: recorded, segments = 1 } of series) {
    const empty = model.isEmpty(summary);
    const wanted = window.start >= from;
    let verdict = wanted || !recorded ? model.judge(window, summary, segments) : undefined;
    if (!empty) lastRows = window.start;
    else if (verdict?.status === 'pass' && window.start - lastRows > LONGEST_SILENCE) verdict = { ...SILENT };
    const failed = verdict?.status === 'fail' && !holiday;

    let standing: Standing = !recorded || recorded === 'sound' ? (failed ? 'breached' : 'sound') : recorded;
    const lasting = !holiday && streaks.record(window, standing === 'breached', empty);
    const adopted = lasting && window.start < watchedFrom;
    if (adopted) standing = 'new-normal';

    // The empty windows before a series' first row say that it did not exist yet, and not that it is usually empty.
    begun ||= !empty;
    if (standing === 'new-normal') model.restart(window, summary);
    else if (standing === 'sound' && begun && !holiday) model.learn(window, summary);

    if (verdict && wanted) {
      // A spread here would cost as much as the judging.
      const judgement: Judgement = Object.assign(excuse(verdict, recorded, holiday), { window, standing });
      if (adopted) {
        judgement.adopted = true;
        judgement.message += '; the change has lasted, so later windows are compared with it';
      }
      judgements.push(judgement);
    }
  }
  return judgements;
}

function excuse(verdict: Verdict, standing: Standing | undefined, holiday = false): Verdict {
  if (verdict.status !== 'fail' && verdict.status !== 'warn') return verdict;
  if (standing === 'one-off' || standing === 'new-normal') {
    const how = standing === 'one-off' ? 'a one-off' : 'the new normal';
    return { ...verdict, status: 'pass', message: `${verdict.message}; accepted as ${how}` };
  }
  return holiday ? { ...verdict, status: 'warn', message: `${verdict.message}; it is a holiday` } : verdict;
}

const LASTING_DAYS = 7;
const LASTING_WEEKS = 4;

/** Counts failures in a row at each time of day, and in each slot of the week. */
class Streaks {
  private readonly size: SeriesSettings['size'];
  private readonly runs = new Map<number, { length: number; last: number }>();
  private lastRows = -Infinity;

  constructor(size: SeriesSettings['size']) {
    this.size = size;
  }

  /** Whether the window's failure is part of a lasting change. */
  record(window: Window, failed: boolean, empty: boolean): boolean {
    if (!failed && !empty) this.lastRows = window.start;
    if (this.size === 'load') return this.extend(0, window, failed, empty) >= LASTING_DAYS;
    const { weekday, timeOfDay } = slotOf(window);
    const days = this.extend(timeOfDay, window, failed, empty);
    const weeks = this.extend((weekday + 1) * DAY + timeOfDay, window, failed, empty);
    return days >= LASTING_DAYS || weeks >= LASTING_WEEKS;
  }

  private extend(key: number, window: Window, failed: boolean, empty: boolean): number {
    if (!failed) {
      this.runs.delete(key);
      return 0;
    }
    const run = this.runs.get(key) ?? { length: 0, last: window.start };
    this.runs.set(key, { length: run.length + 1, last: window.start });
    // One slot may fall silent for good, but a series that has died altogether never becomes normal.
    return empty && this.lastRows < run.last ? 0 : run.length + 1;
  }
}
