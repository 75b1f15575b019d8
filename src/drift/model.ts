import type { Sensitivity } from '../contract/drift.ts';
import { formatCount, quantity } from '../text/words.ts';
import { slotLabel, type Window } from '../time/window.ts';

/** What every kind of drift is told about its series. */
export interface SeriesSettings {
  /** The windows' usual length in milliseconds, or `load` for a table that is measured whole after each load. */
  size: number | 'load';
  /** `medium` when left out. */
  sensitivity?: Sensitivity;
}

/** `skipped`: the window holds nothing to compare, which is never a pass. */
export type DriftStatus = 'pass' | 'warn' | 'fail' | 'learning' | 'skipped';

export interface Range {
  low: number;
  high: number;
}

/** What a broken load has left in a window. `rows` are those that repeat, or that are missing. */
export type Trace = { rows: number } & (
  | { kind: 'repeats'; source?: { column: string; value: string } }
  /** In milliseconds after the window's start. */
  | { kind: 'gap'; from: number; to: number }
  | { kind: 'source'; column: string; values: string[]; wholly: boolean }
);

export interface DriftVerdict {
  status: DriftStatus;
  /** Rows, KS D, or the share of rows (0 to 1) that changed category. Null when nothing was measured. */
  value: number | null;
  /** A sentence that stands alone. */
  message: string;
  /** For volume: the likeliest count. */
  expected?: number;
  /** The values that pass, ends included. */
  band?: Range;
  /** The values that do not fail, ends included. Absent when no value would fail. */
  limits?: Range;
  /** For distribution: the p-value of D. */
  p?: number;
  trace?: Trace;
  /** A holiday does not excuse it. */
  firm?: boolean;
}

/** What one series has taught so far. `walk` gives it windows oldest first, and alone decides which ones it learns. */
export interface Model<Summary> {
  readonly size: SeriesSettings['size'];
  isEmpty(summary: Summary): boolean;
  /** Learns nothing. The more `segments` are judged side by side, the more room chance gets in each. */
  judge(window: Window, summary: Summary, segments: number): DriftVerdict;
  learn(window: Window, summary: Summary): void;
  /** Is shown each window that is not known to be broken, also a holiday or a one-off, which it does not learn. */
  witness?(window: Window, summary: Summary): void;
  /** Takes this window as the new normal. */
  restart(window: Window, summary: Summary): void;
}

/** Multiplies every learned limit. */
export const LENIENCY: Record<Sensitivity, number> = { low: 1.5, medium: 1, high: 0.6 };

/** The number of standard deviations that one of `segments` series passes as seldom as a lone series passes `z`. */
export function amongSegments(z: number, segments: number): number {
  return Math.sqrt(z * z + 2 * Math.log(segments));
}

export const whole = (count: number): string => formatCount(Math.round(count));
export const rowCount = (count: number): string => quantity(Math.round(count), 'row');

/** A share from 0 to 1, which reads as 0% or 100% only if it is. */
export function percent(share: number): string {
  if (share > 0.99 && share < 1) return 'over 99%';
  return `${share < 0.1 ? Number((100 * share).toPrecision(2)) : Math.round(100 * share)}%`;
}

/** The windows like this one, in the plural. */
export function peers(window: Window, size: SeriesSettings['size']): string {
  return size === 'load' ? 'loads' : slotLabel(window, size);
}
