import type { FixedLimit } from '../contract/drift.ts';
import { DAY, WEEK } from '../time/duration.ts';
import type { Window } from '../time/window.ts';
import { CountHistory, CountNoise, logRatio, rescaled, Swings } from './counts.ts';
import {
  peers,
  rowCount,
  whole,
  type DriftStatus,
  type DriftVerdict,
  type Model,
  type Range,
  type SeriesSettings,
} from './model.ts';
import { middle } from './recent.ts';
import { monthlyFactor, recursYearly, type CountAt } from './recurrence.ts';

/** What the calendar and the table say of a series, beyond the windows that it is given. */
export interface Almanac {
  /** Whether a window is on or beside a holiday, and so may run like the quietest day of the week. */
  mayBeQuiet?: (window: Window) => boolean;
  lastYear?: CountAt;
}

interface VolumeSettings extends SeriesSettings, Almanac {
  /** Replaces the learned limits: the percentage by which a count may differ from the expected one. */
  within?: FixedLimit;
}

/** A window's summary is its row count. */
export function volumeModel(settings: VolumeSettings): Model<number> {
  return new VolumeModel(settings);
}

/** With three cycles, the median outvotes one bad window. */
const LEAST_CYCLES = 3;
const LEAST_MISSES = 5;

interface Forecast {
  window: Window;
  position: number;
  /** The window's length over the usual one. */
  stretch: number;
  /** What each earlier cycle predicts, and their median. */
  cycles: number[];
  usual: number;
  /** `usual`, moved by how the last few windows went. */
  expected: number;
  /** Other counts that there is reason to expect. */
  rivals: number[];
  /** What this time of the month has been bringing. */
  monthly?: { count: number; isSure: boolean };
}

/** An accepted change whose reach the next windows have yet to show. */
interface Change {
  position: number;
  factor: number;
  /** It may hold for every window (1), or only for those a multiple of this many steps away. Widest first. */
  strides: number[];
  /** The positions whose slots are rescaled already: this one, and those accepted just before it. */
  done: number[];
}

class VolumeModel implements Model<number> {
  readonly size: SeriesSettings['size'];
  private readonly within: FixedLimit | undefined;
  private readonly history: CountHistory;
  private readonly noise: CountNoise;
  private readonly loadTimes: number[] = [];
  private readonly swings: Swings;
  private readonly almanac: Almanac;
  /** By `wall`. */
  private readonly witnessed = new Map<number, number>();
  private change?: Change;
  private latest?: Forecast;

  constructor(settings: VolumeSettings) {
    this.size = settings.size;
    this.within = settings.within;
    this.almanac = settings;
    this.history = new CountHistory(settings.size);
    this.swings = new Swings(this.history);
    this.noise = new CountNoise(settings);
  }

  isEmpty(count: number): boolean {
    return count === 0;
  }

  judge(window: Window, count: number, segments: number): DriftVerdict {
    const forecast = this.forecast(window);
    const { position, stretch, cycles } = forecast;
    const timeOfDay = position % this.history.perDay;
    const learnt = cycles.length >= LEAST_CYCLES && this.noise.missesAt(timeOfDay) >= LEAST_MISSES;
    if (this.within ? cycles.length === 0 : !learnt) {
      const message = `${rowCount(count)}; still learning what ${peers(window, this.size)} usually have`;
      return { status: 'learning', value: count, message };
    }

    let centre = this.within ? forecast.usual : forecast.expected;
    let rivals = this.within ? [] : this.noise.isErratic(cycles) ? cycles : forecast.rivals;
    if (this.almanac.mayBeQuiet?.(window) && !this.within) rivals = [...rivals, ...this.quietestDay(position)];
    const { monthly } = forecast;
    const isMonthly = monthly !== undefined && isNearer(count / stretch, monthly.count, centre);
    if (isMonthly) [centre, rivals] = [monthly.count, []];
    const factor = this.changeAt(position)?.factor;
    if (factor !== undefined && isNearer(count / stretch, rescaled(centre, factor), centre)) {
      centre = rescaled(centre, factor);
      rivals = [];
    }
    // The hour that a day gains or loses may be a busy one or an idle one.
    const least = Math.min(centre, ...rivals) * Math.min(1, stretch);
    const most = Math.max(centre, ...rivals) * Math.max(1, stretch);
    const slide = this.size === DAY ? Math.max(0, logRatio(forecast.usual, forecast.expected)) : 0;
    const { band, limits } = this.within
      ? fixedBands(this.within, least, most)
      : this.noise.bands(timeOfDay, centre, { low: least, high: most }, segments, slide);

    let status: DriftStatus = limits && !holds(limits, count) ? 'fail' : holds(band, count) ? 'pass' : 'warn';
    const span = band.low === band.high ? whole(band.low) : `${whole(band.low)} to ${whole(band.high)}`;
    const like = isMonthly ? 'windows at this time of the month' : peers(window, this.size);
    let message = `${rowCount(count)}; ${like} usually have ${span}`;
    if (status !== 'pass' && this.isYearly(forecast, count)) {
      // One precedent is no proof.
      status = status === 'fail' ? 'warn' : 'pass';
      message += '; it was much the same a year ago';
    } else if (status === 'pass' && !isMonthly && monthly?.isSure && monthly.count > 2 * band.high) {
      status = 'warn';
      message += `, but this time of the month has been bringing about ${whole(monthly.count)}`;
    }
    return { status, value: count, message, expected: Math.round(centre * stretch), band, limits };
  }

  witness(window: Window, rows: number): void {
    if (this.size !== 'load' && this.size <= DAY) this.witnessed.set(window.wall, rows);
  }

  learn(window: Window, rows: number): void {
    const { position, stretch, cycles, usual, expected, rivals, monthly } = this.forecast(window);
    const count = rows / stretch;
    // What the month brings says nothing of the week.
    if (monthly && isNearer(count, monthly.count, expected)) return;
    const timeOfDay = position % this.history.perDay;
    if (this.changeAt(position)) {
      this.settleChange(position, count, usual);
    } else if (cycles.length >= LEAST_CYCLES) {
      this.noise.add(timeOfDay, this.size === 'load' ? nearest(count, [expected, ...rivals]) : expected, count);
      this.swings.add(position, count, usual);
    } else if (cycles.length === 2) {
      // One of the two may be bad, so take the nearer. That understates the noise, which the weight makes up for.
      this.noise.add(timeOfDay, nearest(count, cycles), count, 1.5);
    }
    this.keep(window, position, count);
  }

  restart(window: Window, rows: number): void {
    const { position, stretch, cycles, usual } = this.forecast(window);
    const { perDay, perCycle } = this.history;
    const count = rows / stretch;
    if (cycles.length > 0) {
      const factor = Math.exp(logRatio(count, usual));
      this.history.rescale(factor, (each) => (position - each) % perCycle === 0);
      const done = [...(this.change?.done ?? []).filter((each) => position - each < perCycle), position];
      this.change = { position, factor, strides: [...new Set([1, perDay])], done };
    }
    this.swings.forget();
    this.keep(window, position, count);
  }

  private keep(window: Window, position: number, count: number): void {
    this.history.add(position, count);
    if (this.size === 'load') this.loadTimes.push(window.wall);
    this.latest = undefined;
  }

  private forecast(window: Window): Forecast {
    if (this.latest?.window === window) return this.latest;
    const position = this.history.positionOf(window);
    const stretch = this.size === 'load' ? 1 : (window.end - window.start) / this.size;
    const cycles = this.history.forecasts(position);
    const usual = middle(cycles);
    const expected = this.swings.carryInto(position, usual);
    const rivals = this.size === 'load' ? this.sameWeekdayLoads(window) : this.swings.lookalikes(position);
    const recurring = this.size === 'load' ? undefined : monthlyFactor(window.wall, (wall) => this.witnessed.get(wall));
    const monthly = recurring && { count: rescaled(usual, recurring.factor), isSure: recurring.isSure };
    return (this.latest = { window, position, stretch, cycles, usual, expected, rivals, monthly });
  }

  private isYearly({ window, usual }: Forecast, count: number): boolean {
    const { lastYear } = this.almanac;
    return lastYear !== undefined && recursYearly(window.wall, count, usual, lastYear);
  }

  /** What this time of day has on the quietest day of the week, unless nothing comes then. */
  private quietestDay(position: number): number[] {
    const days = [1, 2, 3, 4, 5, 6].map((ahead) =>
      middle(this.history.forecasts(position + ahead * this.history.perDay, position)),
    );
    const known = days.filter((count) => count >= 1);
    return known.length > 0 ? [Math.min(...known)] : [];
  }

  /** Loads keep no fixed slots, but those of about a week, two and three before may still show a weekly rhythm. */
  private sameWeekdayLoads({ wall }: Window): number[] {
    const counts = [1, 2, 3].flatMap((weeks) => {
      const gap = (position: number): number => Math.abs((this.loadTimes[position] ?? Infinity) - wall + weeks * WEEK);
      const before = this.loadTimes.findLastIndex((time) => time <= wall - weeks * WEEK);
      const position = gap(before) < gap(before + 1) ? before : before + 1;
      return gap(position) < DAY / 2 ? (this.history.at(position) ?? []) : [];
    });
    return counts.length > 0 ? [middle(counts)] : [];
  }

  private changeAt(position: number): Change | undefined {
    if (!this.change) return undefined;
    const steps = position - this.change.position;
    if (steps >= this.history.perCycle) return undefined;
    return this.change.strides.some((stride) => steps % stride === 0) ? this.change : undefined;
  }

  /** The first window that is large enough to tell the old level from the new one shows how far the change reaches. */
  private settleChange(position: number, count: number, usual: number): void {
    if (!this.change) return;
    const { position: accepted, factor, strides, done } = this.change;
    const moved = rescaled(usual, factor);
    if (!(Math.abs(Math.sqrt(moved) - Math.sqrt(usual)) >= 2)) return;
    const stride = strides.find((each) => (position - accepted) % each === 0) ?? 1;
    if (isNearer(count, moved, usual)) {
      const slots = new Set(done.map((each) => each % this.history.perCycle));
      this.history.rescale(
        factor,
        (each) => each < accepted && (accepted - each) % stride === 0 && !slots.has(each % this.history.perCycle),
      );
      this.change = undefined;
    } else {
      this.change.strides = strides.filter((each) => (position - accepted) % each !== 0);
    }
  }
}

function fixedBands({ warn, fail }: FixedLimit, least: number, most: number): { band: Range; limits?: Range } {
  // The margin keeps a count that lies exactly on the limit inside it, whatever the rounding.
  const range = (percent: number): Range => ({
    low: Math.max(0, Math.min(Math.round(least), Math.ceil(least * (1 - percent / 100) - 1e-6))),
    high: Math.max(Math.round(most), Math.floor(most * (1 + percent / 100) + 1e-6)),
  });
  const band = range(Math.min(warn ?? Infinity, fail ?? Infinity));
  return fail === undefined ? { band } : { band, limits: range(fail) };
}

function holds({ low, high }: Range, count: number): boolean {
  return count >= low && count <= high;
}

function isNearer(count: number, one: number, other: number): boolean {
  return Math.abs(logRatio(count, one)) < Math.abs(logRatio(count, other));
}

function nearest(count: number, forecasts: number[]): number {
  return forecasts.reduce((best, each) => (isNearer(count, each, best) ? each : best));
}
