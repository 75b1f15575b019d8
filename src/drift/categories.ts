import type { FixedLimit } from '../contract/drift.ts';
import { fixedLimits } from './fixed-limits.ts';
import { effectiveSize } from './ks.ts';
import type { Model, SeriesSettings } from './model.ts';
import { ShapeModel } from './shape-model.ts';
import { absenceScore, shareDeviation, type Filled, type Reading, type Signal } from './signals.ts';
import { percent, rowCount } from './wording.ts';

export const MOST_CATEGORIES = 250;

/** The values of one column in one window. Plain JSON. */
export interface CategorySummary {
  version: 1;
  nulls: number;
  /** The `MOST_CATEGORIES` commonest values, each with its rows. Ties at the cut may fall either way. */
  top: [value: string, rows: number][];
  /** The rows of all other values. */
  others: number;
}

/** Builds a summary from at least the commonest values, in any order. `rows` is the whole window's, NULLs included. */
export function categorySummary(counts: Iterable<[string, number]>, rows: number, nulls: number): CategorySummary {
  const top = [...counts].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1)).slice(0, MOST_CATEGORIES);
  return { version: 1, nulls, top, others: top.reduce((rest, [, count]) => rest - count, rows - nulls) };
}

export interface CategorySettings extends SeriesSettings {
  /** Messages then count values and never name them, so the summaries may as well hold hashes. */
  classified?: boolean;
  /** Replaces the learned limits: the greatest share of rows, 0 to 1, that may change category. */
  shift?: FixedLimit;
}

/** A verdict's value is the total variation distance: the share of rows that would have to move to undo the change. */
export function categoriesModel(settings: CategorySettings): Model<CategorySummary> {
  return new ShapeModel(settings, {
    isEmpty: ({ nulls, top }) => nulls === 0 && top.length === 0,
    read,
    merge,
    headline: SHIFT,
    compare: (sample, baseline) => compare(sample, baseline, settings.classified ?? false),
    report: (shift, sample) => ({ text: `shares moved by ${shift.toFixed(3)} over ${rowCount(sample.total)}` }),
    fixed: fixedLimits(settings.shift),
  });
}

const SHIFT: Signal = { warn: 0.1, fail: 0.2 };
const NEW_VALUES: Signal = { warn: 0.001, fail: 0.1 };
const VANISHED: Signal = { warn: 0.01, fail: 0.1 };

interface Sample extends Filled {
  counts: Map<string, number>;
  /** The most rows that a value can have beyond its count, because it fell below the cut. */
  hidden: number;
}

function read({ top, others, nulls }: CategorySummary): Sample {
  const total = top.reduce((sum, [, count]) => sum + count, others);
  const hidden = top.reduce((least, [, count]) => Math.min(least, count), others);
  return { counts: new Map(top), total, nulls, hidden };
}

function merge(a: Sample, b: Sample, sign: 1 | -1): Sample {
  const counts = new Map(a.counts);
  for (const [value, count] of b.counts) {
    const sum = (counts.get(value) ?? 0) + sign * count;
    if (sum > 0) counts.set(value, sum);
    else counts.delete(value);
  }
  return {
    counts,
    total: a.total + sign * b.total,
    nulls: a.nulls + sign * b.nulls,
    hidden: a.hidden + sign * b.hidden,
  };
}

/** Where a value fell below a cut its share is known only roughly, and only a change that is certain counts. */
function compare(sample: Sample, baseline: Sample, classified: boolean): Reading[] {
  const size = effectiveSize(sample.total, baseline.total);
  const [hiddenNow, hiddenBefore] = [sample.hidden / sample.total, baseline.hidden / baseline.total];
  const fresh: [string, number][] = [];
  const gone: [string, number][] = [];
  let [gained, lost, bias, seenOnce] = [0, 0, 0, 0];
  let mover = { value: '', now: 0, before: 0 };

  for (const [value, count] of sample.counts) {
    const [now, before] = [count / sample.total, (baseline.counts.get(value) ?? 0) / baseline.total];
    gained += Math.max(0, now - before - hiddenBefore);
    if (before === 0 && now > 2 * hiddenBefore) fresh.push([value, now]);
    if (Math.abs(now - before) > Math.abs(mover.now - mover.before)) mover = { value, now, before };
  }
  for (const [value, count] of baseline.counts) {
    const [rows, before] = [sample.counts.get(value), count / baseline.total];
    lost += Math.max(0, before - (rows === undefined ? hiddenNow : rows / sample.total));
    bias += Math.min(before, 0.4 * Math.sqrt((before * (1 - before)) / size));
    if (count === 1) seenOnce += before;
    if (rows !== undefined) continue;
    if (before > 2 * hiddenNow && absenceScore(before, size) > 3) gone.push([value, before]);
    if (before > Math.abs(mover.now - mover.before)) mover = { value, now: 0, before };
  }

  const [freshShare, goneShare] = [sumOf(fresh), sumOf(gone)];
  const shift: Reading = {
    signal: SHIFT,
    value: Math.max(gained, lost),
    bias,
    deviation: 0.5 / Math.sqrt(size),
    explain: () =>
      `${classified ? 'one value' : quote(mover.value)} went from ${percent(mover.before)} to ${percent(mover.now)} of rows`,
  };
  const newValues: Reading = {
    signal: NEW_VALUES,
    value: freshShare,
    // Good and Turing: values are new about as often as values have been seen only once.
    bias: seenOnce,
    deviation: shareDeviation(freshShare, seenOnce, size),
    explain: () => `${list(fresh, 'new', classified)} in ${percent(freshShare)} of rows`,
  };
  const vanished: Reading = {
    signal: VANISHED,
    value: goneShare,
    bias: 0,
    deviation: goneShare > 0 ? goneShare / absenceScore(Math.max(...gone.map(([, share]) => share)), size) : 0,
    explain: () => `${list(gone, 'vanished', classified)} had ${percent(goneShare)} of rows before`,
  };
  return [shift, newValues, vanished];
}

function sumOf(shares: [string, number][]): number {
  return shares.reduce((sum, [, share]) => sum + share, 0);
}

/** `4 new values ("a", "b", "c", ...)`, the commonest first. */
function list(shares: [string, number][], adjective: string, classified: boolean): string {
  const counted = `${shares.length} ${adjective} ${shares.length === 1 ? 'value' : 'values'}`;
  if (classified) return counted;
  const names = shares
    .toSorted(([, a], [, b]) => b - a)
    .slice(0, 3)
    .map(([value]) => quote(value));
  return `${counted} (${names.join(', ')}${shares.length > 3 ? ', ...' : ''})`;
}

function quote(value: string): string {
  return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}...` : value);
}
