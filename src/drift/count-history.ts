import { DAY } from '../time/duration.ts';
import { WEEK, type Window } from '../time/window.ts';
import type { SeriesSettings } from './model.ts';
import { middle } from './recent.ts';

/** A forecast uses the newest `CYCLES_USED` of the last `CYCLES_SEARCHED` cycles that have a sound window in its slot. */
const CYCLES_USED = 8;
const CYCLES_SEARCHED = 12;
const TREND_DAYS = 7;
/** Added to both sides of a day's ratio, so that a few rows more or less make no trend. */
const TREND_DAMPING = 10;

/**
 * The sound counts of a series, by position: one step for each window by the zone's clocks, or for each sound load.
 * A cycle is a week; for weekly windows and loads it is one step.
 */
export class CountHistory {
  readonly perDay: number;
  readonly perCycle: number;
  private readonly size: SeriesSettings['size'];
  private readonly counts = new Map<number, number>();
  /** The days that have a count, oldest first. */
  private readonly days: number[] = [];
  /** For each day, the log ratio of its rows to those of 1, 2, 3... cycles before it. */
  private readonly ratios = new Map<number, (number | undefined)[]>();
  private trend?: { day: number; factors: number[] };

  constructor(size: SeriesSettings['size']) {
    this.size = size;
    this.perDay = size === 'load' ? 1 : Math.max(1, DAY / size);
    this.perCycle = size === 'load' ? 1 : WEEK / size;
  }

  positionOf(window: Window): number {
    return this.size === 'load' ? this.counts.size : Math.floor(window.wall / this.size);
  }

  at(position: number): number | undefined {
    return this.counts.get(position);
  }

  add(position: number, count: number): void {
    const day = Math.floor(position / this.perDay);
    if (this.days.at(-1) !== day) this.days.push(day);
    this.counts.set(position, count);
  }

  /** Multiplies the chosen counts. The 1 lets a slot that was always empty grow. */
  rescale(factor: number, chosen: (position: number) => boolean): void {
    for (const [position, count] of this.counts) {
      if (chosen(position)) this.counts.set(position, rescaled(count, factor));
    }
    this.ratios.clear();
    this.trend = undefined;
  }

  /** What each earlier cycle predicts: its count in this slot, times the growth since then. */
  forecasts(position: number): number[] {
    const factors = this.growth(Math.floor(position / this.perDay));
    const forecasts: number[] = [];
    for (let back = 1; back <= CYCLES_SEARCHED && forecasts.length < CYCLES_USED; back++) {
      const count = this.counts.get(position - back * this.perCycle);
      if (count !== undefined) forecasts.push(count * (factors[back - 1] ?? 1));
    }
    return forecasts;
  }

  /** How the last few days compare with the same days of each earlier cycle. */
  private growth(day: number): number[] {
    if (this.trend?.day === day) return this.trend.factors;
    const recent = this.days.slice(-TREND_DAYS - 1).filter((each) => each < day);
    const ratios = recent.slice(-TREND_DAYS).map((each) => this.ratiosOf(each));
    const logs: number[] = [];
    for (let back = 0; back < CYCLES_SEARCHED; back++) {
      const known = ratios.map((each) => each[back]).filter((ratio) => ratio !== undefined);
      // The oldest cycle has too few days before it to compare, so the growth of the newest stands in.
      logs.push(known.length >= 5 ? middle(known) : (logs.at(-1) ?? 0) + (logs[0] ?? 0));
    }
    this.trend = { day, factors: logs.map(Math.exp) };
    return this.trend.factors;
  }

  private ratiosOf(day: number): (number | undefined)[] {
    const known = this.ratios.get(day);
    if (known) return known;
    const ratios: (number | undefined)[] = [];
    for (let back = 1; back <= CYCLES_SEARCHED; back++) {
      let now = 0;
      let then = 0;
      let pairs = 0;
      for (let position = day * this.perDay; position < (day + 1) * this.perDay; position++) {
        const count = this.counts.get(position);
        const earlier = this.counts.get(position - back * this.perCycle);
        if (count === undefined || earlier === undefined) continue;
        now += count;
        then += earlier;
        pairs++;
      }
      ratios.push(pairs > 0 ? Math.log((now + TREND_DAMPING) / (then + TREND_DAMPING)) : undefined);
    }
    this.ratios.set(day, ratios);
    return ratios;
  }
}

export function rescaled(count: number, factor: number): number {
  return Math.max(0, (count + 1) * factor - 1);
}

/** How far `count` lies from `expected`, as a log ratio that is finite at zero. */
export function logRatio(count: number, expected: number): number {
  return Math.log((count + 1) / (expected + 1));
}
