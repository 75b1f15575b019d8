import type { DriftRule } from '../../contract/drift.ts';
import { DAY } from '../../time/duration.ts';
import { publicHolidays, type IsHoliday } from '../../time/holidays.ts';
import type { Window } from '../../time/window.ts';
import type { Context } from '../kind.ts';

/** What the calendar says of a rule's windows. */
export class Days {
  readonly #size: number;
  readonly #listed: IsHoliday | undefined;
  readonly #implied: IsHoliday | undefined;

  /** A holiday that nobody listed bears only on how many rows come in a stretch of time. */
  static async of({ calendar, contract }: Context, { check, time }: DriftRule): Promise<Days> {
    const listed = calendar && ((day: number) => calendar.holidays.has(new Date(day).toISOString().slice(0, 10)));
    const implies = !calendar && check === 'volume' && time !== undefined;
    return new Days(time?.size ?? DAY, listed, implies ? await publicHolidays(contract.settings.timezone) : undefined);
  }

  private constructor(size: number, listed: IsHoliday | undefined, implied: IsHoliday | undefined) {
    this.#size = size;
    this.#listed = listed;
    this.#implied = implied;
  }

  isListed(window: Window): boolean {
    return this.#count(window, this.#listed) > 0;
  }

  /** A week bears the loss of one day. */
  isHoliday(window: Window): boolean {
    return this.isListed(window) || this.#count(window, this.#implied) >= (this.#size > DAY ? 2 : 1);
  }

  /** Many people also take off the day beside a holiday, and the days between two that are a week apart. */
  mayBeQuiet({ wall }: Window): boolean {
    const isHoliday = this.#listed ?? this.#implied;
    if (!isHoliday || this.#size > DAY) return false;
    const day = Math.floor(wall / DAY) * DAY;
    const distance = (step: number): number =>
      [0, 1, 2, 3, 4, 5, 6].find((days) => isHoliday(day + step * days * DAY)) ?? Infinity;
    const [back, ahead] = [distance(-1), distance(1)];
    return Math.min(back, ahead) <= 1 || back + ahead <= 7;
  }

  #count({ wall }: Window, isHoliday: IsHoliday | undefined): number {
    let count = 0;
    for (let at = wall; isHoliday && at < wall + this.#size; at += DAY)
      count += Number(isHoliday(Math.floor(at / DAY) * DAY));
    return count;
  }
}
