import { logRatio, rescaled } from './count-history.ts';
import { amongSegments, LENIENCY, type Range, type SeriesSettings } from './model.ts';
import { entry, Recent } from './recent.ts';

/**
 * A count must clear three bars: `learned` deviations of the series' own misses, `counting` deviations of Poisson
 * noise, and a least effect as a log ratio. In a mostly empty slot it must also be `bursts` times a large burst.
 */
const WARN = { learned: 3, counting: 3, drop: -Math.log(0.78), rise: Math.log(1.4), bursts: 1.5 };
const FAIL = { learned: 4.5, counting: 5.3, drop: -Math.log(0.55), rise: Math.log(1.65), bursts: 3 };
/** In a series so steady that the least effect is more deviations than this, as little as half of it is enough. */
const BEYOND_DOUBT = 40;
const MOSTLY_EMPTY = 5;
const MISSES_KEPT = 112;

/** How far a series' counts usually land from their forecasts. */
export class CountNoise {
  private readonly leniency: number;
  private readonly byTimeOfDay = new Map<number, Recent>();
  private readonly byMagnitude = new Map<number, Recent>();
  /** What arrived, when anything did, in slots that are mostly empty. */
  private readonly bursts = new Recent(28);

  constructor({ sensitivity = 'medium' }: SeriesSettings) {
    this.leniency = LENIENCY[sensitivity];
  }

  missesAt(timeOfDay: number): number {
    return this.byTimeOfDay.get(timeOfDay)?.length ?? 0;
  }

  add(timeOfDay: number, expected: number, count: number, weight = 1): void {
    const miss = weight * Math.abs(logRatio(count, expected));
    entry(this.byTimeOfDay, timeOfDay, newMisses).add(miss);
    entry(this.byMagnitude, magnitude(expected), newMisses).add(miss);
    if (expected < MOSTLY_EMPTY && count > 0) this.bursts.add(count);
  }

  /** Whether a slot's counts could be batches that keep no fixed time, and fell into it by chance. */
  isErratic(counts: number[]): boolean {
    return counts.some((count) => count < MOSTLY_EMPTY) && Math.max(...counts) <= 2 * this.largeBurst();
  }

  /** What passes and what does not fail, for a count that should lie between `least` and `most`. */
  bands(
    timeOfDay: number,
    expected: number,
    { low: least, high: most }: Range,
    segments: number,
  ): { band: Range; limits: Range } {
    const sigma = this.deviation(timeOfDay, expected);
    const effect = this.leniency * Math.max(0.5, Math.min(1, (BEYOND_DOUBT * sigma) / FAIL.drop));
    // Among dozens of real segments one often has a bad day, so there a loss must be deeper to fail.
    const crowd = Math.max(1, Math.log10(segments));
    const burst = expected < MOSTLY_EMPTY ? this.largeBurst() : 0;

    const range = (level: typeof WARN): Range => {
      const learned = amongSegments(level.learned * this.leniency, segments);
      // Chance does not shrink when a person asks for more sensitivity, so this bar moves little.
      const counting = amongSegments(level.counting * this.leniency ** 0.25, segments);
      // Half of a window that happened to be three deviations high is still a halved window.
      const leastDrop = Math.min(level.drop, Math.LN2 - 3 * sigma) * effect * (level === FAIL ? crowd : 1);
      const low = Math.min(
        rescaled(least, Math.exp(-Math.max(learned * sigma, leastDrop))),
        Math.max(0, Math.sqrt(least) - counting / 2) ** 2,
      );
      const high = Math.max(
        rescaled(most, Math.exp(Math.max(learned * sigma, level.rise * effect))),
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
    const atThisTime = deviationOf(entry(this.byTimeOfDay, timeOfDay, newMisses));
    const ofThisSize = this.byMagnitude.get(magnitude(expected));
    if (!ofThisSize || ofThisSize.length < 6) return atThisTime;
    return Math.sqrt((atThisTime ** 2 + deviationOf(ofThisSize) ** 2) / 2);
  }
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
