import { getOrAdd } from '../text/lists.ts';
import { DAY, WEEK } from '../time/duration.ts';
import type { Window } from '../time/window.ts';
import { amongSegments, LENIENCY, type Range, type SeriesSettings } from './model.ts';
import { middle, Recent } from './recent.ts';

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

  /** What each earlier cycle predicts: its count in this slot, times the growth from then until `now`. */
  forecasts(position: number, now = position): number[] {
    const factors = this.growth(Math.floor(now / this.perDay));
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
    const ratios = recent.slice(-TREND_DAYS).map((each) => getOrAdd(this.ratios, each, () => this.ratiosOf(each)));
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

/**
 * A count must clear three bars: `learned` deviations of the series' own misses, `counting` deviations of Poisson
 * noise, and a least effect as a log ratio. In a mostly empty slot it must also be `bursts` times a large burst.
 */
const WARN = { learned: 3, counting: 3, drop: -Math.log(0.78), rise: Math.log(1.4), bursts: 1.5 };
const FAIL = { learned: 4.5, counting: 5.3, drop: -Math.log(0.55), rise: Math.log(1.65), bursts: 3 };
/** In a series so steady that the least effect is more deviations than this, as little as half of it is enough. */
const BEYOND_DOUBT = 40;
/** The deviation, beyond that of counting, up to which a halved or doubled window is unbelievable. */
const STEADY = 0.07;
const MOSTLY_EMPTY = 5;
const MISSES_KEPT = 112;

/** How far a series' counts usually land from their forecasts. */
export class CountNoise {
  private readonly leniency: number;
  private readonly isShort: boolean;
  private readonly byTimeOfDay = new Map<number, Recent>();
  private readonly byMagnitude = new Map<number, Recent>();
  /** What arrived, when anything did, in slots that are mostly empty. */
  private readonly bursts = new Recent(28);

  constructor({ size, sensitivity = 'medium' }: SeriesSettings) {
    this.isShort = size !== 'load' && size < DAY;
    this.leniency = LENIENCY[sensitivity];
  }

  missesAt(timeOfDay: number): number {
    return this.byTimeOfDay.get(timeOfDay)?.length ?? 0;
  }

  add(timeOfDay: number, expected: number, count: number, weight = 1): void {
    const miss = weight * Math.abs(logRatio(count, expected));
    getOrAdd(this.byTimeOfDay, timeOfDay, newMisses).add(miss);
    getOrAdd(this.byMagnitude, magnitude(expected), newMisses).add(miss);
    if (expected < MOSTLY_EMPTY && count > 0) this.bursts.add(count);
  }

  /** Whether a slot's counts could be batches that keep no fixed time, and fell into it by chance. */
  isErratic(counts: number[]): boolean {
    return counts.some((count) => count < MOSTLY_EMPTY) && Math.max(...counts) <= 2 * this.largeBurst();
  }

  /**
   * What passes and what does not fail, for a count that should lie between `least` and `most`. `slide` is the log
   * ratio by which the window before has lowered the forecast, since a storm may deepen on its second day.
   */
  bands(
    timeOfDay: number,
    expected: number,
    { low: least, high: most }: Range,
    segments: number,
    slide: number,
  ): { band: Range; limits: Range } {
    const sigma = this.deviation(timeOfDay, expected);
    const effect = this.leniency * Math.max(0.5, Math.min(1, (BEYOND_DOUBT * sigma) / FAIL.drop));
    // Among dozens of real segments one often has a bad day, so there a loss must be deeper to fail.
    const crowd = Math.max(1, Math.log10(segments));
    const burst = expected < MOSTLY_EMPTY ? this.largeBurst() : 0;
    // A short window follows the one before it, and would follow a fault down if its first windows only warned.
    const swing = this.isShort ? 0 : this.leniency * believableSwing(sigma, this.missesAt(timeOfDay), expected);

    const range = (level: typeof WARN): Range => {
      const learned = amongSegments(level.learned * this.leniency, segments);
      // Chance does not shrink when a person asks for more sensitivity, so this bar moves little.
      const counting = amongSegments(level.counting * this.leniency ** 0.25, segments);
      // Half of a window that happened to be three deviations high is still a halved window.
      const leastDrop = Math.min(level.drop, Math.LN2 - 3 * sigma) * effect * (level === FAIL ? crowd : 1);
      const [believable, sliding] = level === FAIL ? [swing, slide / 2] : [0, 0];
      const low = Math.min(
        rescaled(least, Math.exp(-sliding - Math.max(learned * sigma, leastDrop, believable))),
        Math.max(0, Math.sqrt(least) - counting / 2) ** 2,
      );
      const high = Math.max(
        rescaled(most, Math.exp(Math.max(learned * sigma, level.rise * effect, believable))),
        (Math.sqrt(most + 1) + counting / 2) ** 2,
        level.bursts * burst,
      );
      return { low: Math.ceil(low), high: Math.floor(Math.min(high, Number.MAX_SAFE_INTEGER)) };
    };
    return { band: range(WARN), limits: range(FAIL) };
  }

  private largeBurst(): number {
    return this.bursts.length >= 2 ? this.bursts.quantile(0.9) : 0;
  }

  /** Nights are noisier than days, and a quiet Sunday than a busy Monday, so both kinds of peer have a say. */
  private deviation(timeOfDay: number, expected: number): number {
    const atThisTime = deviationOf(getOrAdd(this.byTimeOfDay, timeOfDay, newMisses));
    const ofThisSize = this.byMagnitude.get(magnitude(expected));
    if (!ofThisSize || ofThisSize.length < 6) return atThisTime;
    return Math.sqrt((atThisTime ** 2 + deviationOf(ofThisSize) ** 2) / 2);
  }
}

/**
 * A series that the weather or the news can move has far wilder days than its deviation suggests. So beyond `STEADY`,
 * its count alone soon needs to be out by a factor of ten. The result is a log ratio.
 */
function believableSwing(sigma: number, misses: number, expected: number): number {
  // A young series has a deviation that errs on the high side, and must earn this room.
  const proven = sigma / (1 + 6 / Math.max(1, misses));
  const beyondCounting = Math.max(0, proven ** 2 - 1 / (expected + 1));
  return Math.min(Math.LN10, Math.LN2 * (beyondCounting / STEADY ** 2) ** 2);
}

function newMisses(): Recent {
  return new Recent(MISSES_KEPT);
}

function magnitude(count: number): number {
  return Math.floor(Math.log2(count + 1) / 2);
}

/** Three quarters of a normal sample lie within 1.15 deviations. Few misses give a rough figure, so it is raised. */
function deviationOf(misses: Recent): number {
  return (misses.quantile(0.75) / 1.15) * (1 + 2 / Math.max(1, misses.length));
}

const WINDOWS_KEPT = 6;
const LOOKALIKE_DAYS = 14;
/** Added to both sides of a ratio, so that the chance swings of small counts carry little weight. */
const DAMPING = 20;
/** Log ratios: a day that runs this far from the usual is an odd one, and no more than `MOST_CARRIED` is followed. */
const ODD = 0.25;
const MOST_CARRIED = 0.4;

/** How far the last few windows were from the usual. A storm or a holiday moves neighbouring windows together. */
export class Swings {
  private readonly history: CountHistory;
  private recent: { position: number; swing: number }[] = [];
  /** A fading regression of each swing on the one before it. */
  private products = 0;
  private squares = 0;

  constructor(history: CountHistory) {
    this.history = history;
  }

  add(position: number, count: number, usual: number): void {
    const swing = dampedRatio(count, usual);
    const last = this.recent.at(-1);
    if (last?.position === position - 1) {
      const fade = 1 - 1 / (28 * this.history.perDay);
      this.products = this.products * fade + swing * last.swing;
      this.squares = this.squares * fade + last.swing ** 2;
    }
    this.recent.push({ position, swing });
    if (this.recent.length > WINDOWS_KEPT) this.recent.shift();
  }

  forget(): void {
    this.recent = [];
  }

  /** `usual`, moved by as much of the last swing as this series tends to keep. */
  carryInto(position: number, usual: number): number {
    const last = this.recent.at(-1);
    if (last?.position !== position - 1) return usual;
    // A fault that sets in by degrees must not be followed down, so a large swing is believed only once.
    if (Math.min(Math.abs(last.swing), Math.abs(this.recent.at(-2)?.swing ?? 0)) > MOST_CARRIED) return usual;
    const kept = Math.max(0, Math.min(1, this.products / (this.squares + 0.01)));
    return rescaled(usual, Math.exp(Math.max(-MOST_CARRIED, Math.min(MOST_CARRIED, kept * last.swing))));
  }

  /** On an odd day, the counts at this time on recent days that began more like it: a holiday runs like a Sunday. */
  lookalikes(position: number): number[] {
    const { history } = this;
    let [own, windows] = [0, 0];
    for (const each of this.recent) {
      if (position - each.position > WINDOWS_KEPT) continue;
      own += each.swing ** 2;
      windows++;
    }
    if (history.perDay === 1 || windows < 3 || own < windows * ODD ** 2) return [];

    const counts: number[] = [];
    for (let steps = history.perDay; steps <= LOOKALIKE_DAYS * history.perDay; steps += history.perDay) {
      let distance = 0;
      for (const { position: each } of this.recent.slice(-windows)) {
        distance += dampedRatio(history.at(each) ?? NaN, history.at(each - steps) ?? NaN) ** 2;
      }
      const count = history.at(position - steps);
      if (count !== undefined && distance < 0.75 * own) counts.push(count);
    }
    return counts;
  }
}

function dampedRatio(count: number, other: number): number {
  return Math.log((count + DAMPING) / (other + DAMPING));
}
