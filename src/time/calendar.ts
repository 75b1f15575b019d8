import { DAY } from './duration.ts';
import { windowAt } from './window.ts';

/** The days on which data is expected. They are the days of the contract's time zone. */
export interface Calendar {
  /** 1 is Monday and 7 is Sunday. */
  workdays: number[];
  /** As `2026-12-25`. */
  holidays: ReadonlySet<string>;
}

/** Further back than this, every day counts: no limit is that long, and a stray year 1 must not cost a long walk. */
const LONGEST_WALK = 5 * 365 * DAY;

/** `day` is a date as its midnight in UTC, like a window's `wall`. With no calendar, every day is one. */
export function isWorkingDay(calendar: Calendar | undefined, day: number): boolean {
  if (!calendar) return true;
  const date = new Date(day);
  return calendar.workdays.includes(date.getUTCDay() || 7) && !calendar.holidays.has(date.toISOString().slice(0, 10));
}

/** The working day that lies `steps` of them after `day`, or before it if that is negative. */
export function addWorkingDays(calendar: Calendar | undefined, day: number, steps: number): number {
  for (let left = Math.abs(steps); left > 0; left -= Number(isWorkingDay(calendar, day))) day += Math.sign(steps) * DAY;
  return day;
}

/** How much of the time between two instants falls on working days. */
export function workingTime(calendar: Calendar, timezone: string, from: number, to: number): number {
  let time = Math.max(0, to - from);
  for (let at = Math.max(from, to - LONGEST_WALK); at < to;) {
    const { end, wall } = windowAt({ size: DAY, timezone }, at);
    if (!isWorkingDay(calendar, wall)) time -= Math.min(end, to) - at;
    at = end;
  }
  return time;
}
