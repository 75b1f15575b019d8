import type { Curve } from './ks.ts';

/** Values of a size that earlier rows never came near, as when one source of several changes its unit. */

/** The share of earlier values at either end of their sizes that counts as their fringe. */
const FRINGE = 0.01;
/** A stray is this many times beyond where the fringe begins, and as many beyond the typical size as the second. */
const PAST_FRINGE = 3;
const PAST_TYPICAL = 8;
/** A long tail thins out as it goes, and strays stand apart. So rows in the fringe count against them, by this much. */
const TAIL_WEIGHT = 0.25;

export interface Strays {
  /** The shares of the two curves that are strays. */
  now: number;
  before: number;
  /** The rise that a longer tail does not explain. */
  excess: number;
  larger: boolean;
}

/** Goes by size, so signs and zeros play no part. `sized` is the baseline's rows that are not zero, and `typical` their size. */
export function straysOf(sample: Curve, baseline: Curve, sized: number, typical: number): Strays {
  const side = (larger: boolean): Strays => {
    const edge = sizeAfter(baseline, FRINGE * sized, larger);
    const far = larger
      ? Math.max(edge * PAST_FRINGE, typical * PAST_TYPICAL)
      : Math.min(edge / PAST_FRINGE, typical / PAST_TYPICAL);
    const past = (curve: Curve, size: number): number =>
      larger ? shareBetween(curve, size, Infinity) : shareBetween(curve, 0, size);
    const [now, before] = [past(sample, far), past(baseline, far)];
    const fringe = past(sample, edge) - now - (past(baseline, edge) - before);
    return { now, before, excess: Math.max(0, now - before - TAIL_WEIGHT * Math.max(0, fringe)), larger };
  };
  const [high, low] = [side(true), side(false)];
  return high.excess >= low.excess ? high : low;
}

/** The size that is reached after more than `rows`, coming from the largest or from the smallest that is not zero. */
function sizeAfter({ values, counts }: Curve, rows: number, fromLargest: boolean): number {
  const [negatives, positives] = [firstPast(values, (value) => value >= 0), firstPast(values, (value) => value > 0)];
  let [i, j] = fromLargest ? [0, values.length - 1] : [negatives - 1, positives];
  const step = fromLargest ? 1 : -1;
  let size = NaN;
  for (let passed = 0; passed <= rows;) {
    const left = i >= 0 && i < negatives ? -(values[i] ?? NaN) : undefined;
    const right = j >= positives ? values[j] : undefined;
    const isLeft = left !== undefined && (right === undefined || left > right === fromLargest);
    if (!isLeft && right === undefined) break;
    size = isLeft ? left : (right ?? NaN);
    passed += counts[isLeft ? i : j] ?? 0;
    if (isLeft) i += step;
    else j -= step;
  }
  return size;
}

/** Of the rows whose size is above `low` and below `high`. */
function shareBetween({ values, counts, total }: Curve, low: number, high: number): number {
  let rows = 0;
  for (const [from, to] of [[-high, -low] as const, [low, high] as const]) {
    for (let at = firstPast(values, (value) => value > from); (values[at] ?? to) < to; at++) rows += counts[at] ?? 0;
  }
  return rows / total;
}

function firstPast(values: Float64Array, isPast: (value: number) => boolean): number {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(values[middle] ?? NaN)) high = middle;
    else low = middle + 1;
  }
  return low;
}
