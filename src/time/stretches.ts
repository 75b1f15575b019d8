import { SECOND } from './duration.ts';

/** A stretch of time, which has no `until` while it lasts. */
export interface Stretch {
  since: Date | number;
  until: Date | number | null;
}

/** Cuts the time from `from` to `to` wherever a stretch begins or ends. Gives each piece with the stretches that cover it. */
export function* pieces<Each extends Stretch>(
  stretches: Each[],
  from: number,
  to: number,
): Generator<{ length: number; during: Each[] }> {
  const edges = stretches.flatMap((stretch) => {
    const [start, end] = [Math.max(Number(stretch.since), from), Math.min(Number(stretch.until ?? to), to)];
    return start < end ? [start, end].map((at) => ({ at, stretch })) : [];
  });
  const during = new Set<Each>();
  let reached = from;
  for (const { at, stretch } of edges.sort((a, b) => a.at - b.at)) {
    if (at > reached && during.size > 0) yield { length: at - reached, during: [...during] };
    reached = at;
    if (!during.delete(stretch)) during.add(stretch);
  }
}

/** For how long between `from` and `to` any of them lasted. Overlaps count once. */
export function covered(stretches: Stretch[], from: number, to: number): number {
  let [length, reached] = [0, from];
  for (const { since, until } of stretches.toSorted((a, b) => Number(a.since) - Number(b.since))) {
    const [start, end] = [Math.max(Number(since), reached), Math.min(Number(until ?? to), to)];
    if (end > start) [length, reached] = [length + end - start, end];
  }
  return length;
}

/** To the nearest second, but never zero for what did happen. */
export const wholeSeconds = (length: number): number => (length > 0 ? Math.max(1, Math.round(length / SECOND)) : 0);

/** To the second, as a record needs it: `2h 0m 7s`. */
export function formatSeconds(seconds: number): string {
  const parts = [seconds / 86_400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const spelt = parts.map((amount, at) => `${amount}${'dhms'.charAt(at)}`).join(' ');
  return spelt.replace(/^(0\w )+/, '').replace(/( 0\w)+$/, '');
}
