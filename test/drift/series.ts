import { DAY } from '../../src/time/duration.ts';
import { slotOf, windowsBetween } from '../../src/time/window.ts';

export const MONDAY = Date.parse('2026-01-05T00:00Z');

export function chance(seed = 1) {
  let state = seed * 7919;
  const uniform = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const poisson = (mean) => {
    if (mean > 50) return Math.round(mean + Math.sqrt(mean) * normal());
    let count = 0;
    for (let product = uniform(); product > Math.exp(-mean); product *= uniform()) count++;
    return count;
  };
  return { uniform, normal, poisson };
}

/** `days` of windows from a Monday on, each with the summary that `make` gives it. */
export function seriesOf(days, make, size = DAY, timezone = 'UTC') {
  return windowsBetween({ size, timezone }, MONDAY, MONDAY + days * DAY).map((window, index) => ({
    window,
    summary: make(index, { ...slotOf(window), length: window.end - window.start }),
  }));
}

export function mark(series, index, marks) {
  return series.with(index, { ...series[index], ...marks });
}

export function indexesOf(judgements, ...statuses) {
  return judgements.flatMap(({ status }, index) => (statuses.includes(status) ? [index] : []));
}

export function range(from, to) {
  return Array.from({ length: to - from }, (_, index) => from + index);
}
