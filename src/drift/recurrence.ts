import { getOrAdd } from '../text/lists.ts';
import { DAY, WEEK } from '../time/duration.ts';
import { middle } from './recent.ts';

/** Days and times here are by the zone's clocks, read as if they were UTC, like a window's `wall`. */

/** The rows of the window that starts at a time, if they are known. */
export type CountAt = (wall: number) => number | undefined;

const MONTHS = 3;
/** An earlier window is set against those this many weeks from it. */
const NEIGHBOURS = [-2, -1, 1, 2];
/** As a log ratio: a window that is nearer to its neighbours than this was an ordinary one. */
const LEAST_EFFECT = 0.2;

/** By how much this time of the month has stood out in at least two of the last three months, and whether it is sure to again. */
export function monthlyFactor(wall: number, countAt: CountAt): { factor: number; isSure: boolean } | undefined {
  const day = Math.floor(wall / DAY) * DAY;
  let best: { factor: number; months: number } | undefined;
  for (const days of getOrAdd(earlierMonths, day, () => sameDaysOfMonths(day))) {
    const effects = days.map((each) => effectAt(each + wall - day, countAt)).filter((each) => each !== undefined);
    const typical = middle(effects);
    const alike = effects.filter((each) => Math.abs(each) >= LEAST_EFFECT && isAlike(each, typical));
    if (alike.length >= 2 && alike.length > (best?.months ?? 0))
      best = { factor: Math.exp(middle(alike)), months: alike.length };
  }
  // On or beside a weekend, a monthly job may have moved to another day.
  const mayMove = [-DAY, 0, DAY].some((step) => isWeekend(day + step));
  return best && { factor: best.factor, isSure: best.months === MONTHS && !mayMove };
}

/** Whether a window stands out from `usual` as the one a year before it did. */
export function recursYearly(wall: number, count: number, usual: number, countAt: CountAt): boolean {
  const effect = Math.log((count + 1) / (usual + 1));
  // Every outage looks the same, so an empty window needs the very same date. Where the table's rows begin is no precedent.
  return yearBefore(wall)
    .slice(0, count === 0 ? 1 : undefined)
    .filter((each) => NEIGHBOURS.every((weeks) => countAt(each + weeks * WEEK)))
    .map((each) => effectAt(each, countAt) ?? 0)
    .some((then) => Math.abs(then) >= LEAST_EFFECT && isAlike(effect, then));
}

/** The starts of the windows that `recursYearly` asks about. */
export function yearlyWitnesses(wall: number): number[] {
  return yearBefore(wall).flatMap((each) => [0, ...NEIGHBOURS].map((weeks) => each + weeks * WEEK));
}

/** The same date, and the same weekday in the same week of the month, such as the fourth Friday of November. */
function yearBefore(wall: number): number[] {
  const date = new Date(wall);
  const week = (time: number): number => Math.ceil(new Date(time).getUTCDate() / 7);
  const weekday = [52, 53].map((weeks) => wall - weeks * WEEK).find((each) => week(each) === week(wall));
  return [date.setUTCFullYear(date.getUTCFullYear() - 1), weekday ?? wall - 52 * WEEK];
}

function isAlike(effect: number, other: number): boolean {
  return Math.abs(effect - other) <= 0.4 * Math.abs(other);
}

/** How far a window lay from its neighbours, as a log ratio. */
function effectAt(wall: number, countAt: CountAt): number | undefined {
  const count = countAt(wall);
  if (count === undefined) return undefined;
  const around = NEIGHBOURS.map((weeks) => countAt(wall + weeks * WEEK)).filter((each) => each !== undefined);
  if (around.length < 2) return undefined;
  const usual = middle(around);
  // What chance explains is no effect.
  return Math.abs(Math.sqrt(count) - Math.sqrt(usual)) < 2 ? 0 : Math.log((count + 1) / (usual + 1));
}

const earlierMonths = new Map<number, number[][]>();

const isWeekend = (day: number): boolean => new Date(day).getUTCDay() % 6 === 0;

/** For each way in which a monthly job could have chosen this day, the days that it chose in the months before. */
function sameDaysOfMonths(day: number): number[][] {
  const date = new Date(day);
  const first = (back: number): number => Date.UTC(date.getUTCFullYear(), date.getUTCMonth() - back, 1);
  const fromStart = (days: number) => (back: number) => Math.min(first(back) + days * DAY, first(back - 1) - DAY);
  const fromEnd = (days: number) => (back: number) => first(back - 1) - days * DAY;
  const offWeekend = (rule: (back: number) => number, step: number) => (back: number) => {
    let chosen = rule(back);
    while (isWeekend(chosen)) chosen += step * DAY;
    return chosen;
  };
  const sameWeekday = (back: number): number => {
    const toWeekday = (7 + date.getUTCDay() - new Date(first(back)).getUTCDay()) % 7;
    return first(back) + toWeekday * DAY + Math.floor((date.getUTCDate() - 1) / 7) * WEEK;
  };

  const [passed, left] = [date.getUTCDate() - 1, (first(-1) - day) / DAY];
  const rules = [
    fromStart(passed),
    ...(left <= 3 ? [fromEnd(left), offWeekend(fromEnd(1), -1)] : []),
    ...[0, 1, 2].flatMap((days) => [offWeekend(fromStart(passed - days), 1), offWeekend(fromStart(passed + days), -1)]),
    ...(passed < 28 ? [sameWeekday] : []),
  ];
  return rules.filter((rule) => rule(0) === day).map((rule) => Array.from({ length: MONTHS }, (_, at) => rule(at + 1)));
}
