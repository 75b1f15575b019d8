import { DAY, WEEK } from '../time/duration.ts';
import { slotOf, type Window } from '../time/window.ts';
import type { DriftStatus, DriftVerdict, Model, SeriesSettings } from './model.ts';

/**
 * What is on record about a window. `sound`: it was judged and did not fail. `breached`: it failed once, even if it
 * has been mended since. `one-off` and `new-normal`: a person accepted it.
 */
export type Rating = 'sound' | 'breached' | 'one-off' | 'new-normal';

interface WindowObservation<Summary> {
  window: Window;
  summary: Summary;
  /** A holiday warns at most, unless its verdict is firm, and teaches nothing. */
  holiday?: boolean;
  rating?: Rating;
  /** How many segments are judged in this window; `walkSegments` sets it. */
  segments?: number;
}

export interface Judgement extends DriftVerdict {
  window: Window;
  /** To be stored and handed back, so that later walks treat the window as this one did. */
  rating: Rating;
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
const SILENT: DriftVerdict = { status: 'skipped', value: 0, message: 'no rows for over five weeks' };

/**
 * Judges each window from those before it. `model` is a fresh one, and `series` is oldest first and includes the
 * windows that have no rows.
 */
export function walk<Summary>(
  model: Model<Summary>,
  series: Iterable<WindowObservation<Summary>>,
  { from = -Infinity, watchedFrom = Infinity }: WalkOptions = {},
): Judgement[] {
  const judgements: Judgement[] = [];
  const streaks = new Streaks(model.size);
  let begun = false;
  let lastRows = Infinity;

  for (const { window, summary, holiday, rating: recorded, segments = 1 } of series) {
    const empty = model.isEmpty(summary);
    const wanted = window.start >= from;
    let verdict = wanted || !recorded ? model.judge(window, summary, segments) : undefined;
    if (!empty) lastRows = window.start;
    else if (verdict?.status === 'pass' && window.start - lastRows > LONGEST_SILENCE) verdict = { ...SILENT };
    const failed = verdict?.status === 'fail' && (!holiday || verdict.firm === true);

    let rating: Rating = !recorded || recorded === 'sound' ? (failed ? 'breached' : 'sound') : recorded;
    const lasting = !holiday && streaks.record(window, rating === 'breached', empty);
    const adopted = lasting && window.start < watchedFrom;
    if (adopted) rating = 'new-normal';

    // The empty windows before a series' first row say that it did not exist yet, and not that it is usually empty.
    begun ||= !empty;
    if (begun && (rating !== 'breached' || window.start < watchedFrom)) model.witness?.(window, summary);
    if (rating === 'new-normal') model.restart(window, summary);
    else if (rating === 'sound' && begun && !holiday) model.learn(window, summary);

    if (verdict && wanted) {
      // A spread here would cost as much as the judging.
      const judgement: Judgement = Object.assign(excuse(verdict, recorded, holiday), { window, rating });
      if (adopted) {
        judgement.adopted = true;
        judgement.message += '; the change has lasted, so later windows are compared with it';
      }
      judgements.push(judgement);
    }
  }
  return judgements;
}

function excuse(verdict: DriftVerdict, rating: Rating | undefined, holiday = false): DriftVerdict {
  if (verdict.status !== 'fail' && verdict.status !== 'warn') return verdict;
  if (rating === 'one-off' || rating === 'new-normal') {
    const how = rating === 'one-off' ? 'a one-off' : 'the new normal';
    return { ...verdict, status: 'pass', message: `${verdict.message}; accepted as ${how}` };
  }
  return holiday && !verdict.firm
    ? { ...verdict, status: 'warn', message: `${verdict.message}; it is a holiday` }
    : verdict;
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

/** One window of a table with `groupBy`. A segment that has no rows in it, and no rating, may be left out. */
export interface SegmentedObservation<Summary> {
  window: Window;
  holiday?: boolean;
  segments: Map<string, Pick<WindowObservation<Summary>, 'summary' | 'rating'>>;
}

export interface SegmentedJudgement {
  window: Window;
  /** The worst of the segments'. One that is new or empty does not hold back the pass of the others. */
  status: DriftStatus;
  /** Every segment that has appeared so far, the worst first. */
  segments: (Judgement & { segment: string })[];
}

const WORST_FIRST: DriftStatus[] = ['fail', 'warn', 'pass', 'learning', 'skipped'];
export const byStatus = (a: Judgement, b: Judgement): number =>
  WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status);

/**
 * Walks each segment as a series of its own, from its first window on. Where it is missing later it gets the summary
 * `empty`, so its death is seen.
 */
export function walkSegments<Summary>(
  createModel: () => Model<Summary>,
  empty: Summary,
  series: SegmentedObservation<Summary>[],
  options: WalkOptions = {},
): SegmentedJudgement[] {
  const bySegment = new Map<string, WindowObservation<Summary>[]>();
  const judged = new Map<Window, SegmentedJudgement['segments']>();
  for (const { window, holiday, segments } of series) {
    for (const segment of segments.keys()) if (!bySegment.has(segment)) bySegment.set(segment, []);
    for (const [segment, observations] of bySegment) {
      observations.push({ window, holiday, summary: empty, ...segments.get(segment), segments: bySegment.size });
    }
    if (window.start >= (options.from ?? -Infinity)) judged.set(window, []);
  }
  for (const [segment, observations] of bySegment) {
    for (const each of walk(createModel(), observations, options))
      judged.get(each.window)?.push(Object.assign(each, { segment }));
  }
  return [...judged].map(([window, segments]) => {
    segments.sort(worstFirst);
    return { window, status: segments[0]?.status ?? 'skipped', segments };
  });
}

/** Among equals, the one with the most rows at stake or the greatest distance. The engine's order never decides. */
function worstFirst(a: SegmentedJudgement['segments'][number], b: typeof a): number {
  const weight = ({ expected, value }: Judgement): number => expected ?? value ?? 0;
  return byStatus(a, b) || weight(b) - weight(a) || (a.segment < b.segment ? -1 : 1);
}
