import { rescaled, type CountHistory } from './count-history.ts';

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
