import { DAY, HOUR, MINUTE, WEEK } from '../time/duration.ts';
import type { Window } from '../time/window.ts';
import { middle } from './recent.ts';

/** What has been seen of a window's load, between the window's end and the end of the rule's delay. */
export interface Arrival {
  /** When its count was last seen to move, or else when it was first looked at, and the count then. */
  changedAt: number;
  rows: number;
  /** Its count at the first look. */
  first: number;
}

/**
 * `waiting`: its load has not come, or is running. `open`: it has about all of its rows or more, so it can be judged
 * for all but rows that are missing. `complete`: its load is over.
 */
export type Stage = 'waiting' | 'open' | 'complete';

/** An earlier window. */
export interface Past {
  window: Window;
  rows: number;
  arrival?: Arrival;
}

/** With a delay no longer than this, there is nothing to gain by judging sooner. */
export const SHORT_DELAY = 30 * MINUTE;
export const ARRIVAL_SPAN = 4 * WEEK;

/** A count that moves by less than this share of itself is taken to stand. */
const LEAST_MOVE = 0.01;
/** Shares of the usual rows. */
const LEAST_LOAD = 0.1;
const FULL = 0.9;
const OVERFULL = 1.25;
/** How long a count must stand: once the usual finishing time has passed, and without that assurance. */
const STILL = { afterFinish: 15 * MINUTE, otherwise: HOUR };
const FINISHES = { least: 3, most: 14 };

export function sight(last: Arrival | undefined, rows: number, now: number): Arrival {
  if (!last) return { rows, changedAt: now, first: rows };
  return Math.abs(rows - last.rows) > LEAST_MOVE * last.rows ? { ...last, rows, changedAt: now } : last;
}

/** The rows of the same slot in the last few weeks. NaN if there are none. */
export function usualRows({ wall }: Window, past: Past[]): number {
  const isPeer = ({ window }: Past): boolean =>
    window.wall < wall && wall - window.wall <= ARRIVAL_SPAN && (wall - window.wall) % WEEK === 0;
  return middle(past.filter(isPeer).map(({ rows }) => rows));
}

export function isFull(rows: number, usual: number): boolean {
  return rows > 0 && rows >= FULL * usual;
}

/** How far a window's load has come, and `until` when that holds if its count stands. */
export function stageOf(window: Window, arrival: Arrival, past: Past[], now: number): { stage: Stage; until: number } {
  const { rows, changedAt, first } = arrival;
  const usual = usualRows(window, past);
  const full = isFull(rows, usual);
  // Rows that were there from the start may be the tail of the load before, and a trickle is no load either.
  const hasCome = full || rows - first > LEAST_LOAD * usual;
  const completeAt = hasCome
    ? Math.max(window.end + usualFinish(window, past), changedAt + STILL.afterFinish)
    : Infinity;
  if (now >= completeAt) return { stage: 'complete', until: Infinity };

  const openAt = !full ? Infinity : rows >= OVERFULL * usual ? now : changedAt + STILL.otherwise;
  return now >= openAt
    ? { stage: 'open', until: completeAt }
    : { stage: 'waiting', until: Math.min(openAt, completeAt) };
}

/** How long after a window's end its load is over, with room to spare. */
function usualFinish({ wall }: Window, past: Past[]): number {
  const finishes = past
    .filter(({ window, rows }) => rows > 0 && window.wall < wall && (wall - window.wall) % DAY === 0)
    .flatMap(({ window, arrival }) => (arrival ? arrival.changedAt - window.end : []))
    .slice(-FINISHES.most)
    .sort((a, b) => b - a);
  if (finishes.length < FINISHES.least) return Infinity;
  // The latest may have been a repair, or a look that came late.
  const latest = finishes[finishes.length > FINISHES.least ? 1 : 0] ?? Infinity;
  return latest + Math.max(latest / 4, 30 * MINUTE);
}
