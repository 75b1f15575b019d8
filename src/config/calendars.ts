import { DateTime } from 'luxon';
import { z } from 'zod';
import type { Contract } from '../contract/model.ts';
import { InputError } from '../contract/problem.ts';
import { closest } from '../contract/spelling.ts';
import type { Calendar } from '../time/calendar.ts';

const DAYS = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];
/** Numbers are refused: people disagree on which day is the first. */
const DAY_REMEDY = 'must be the name of a day, such as mon or Monday';
const DATE_REMEDY = 'must be a real date, written as 2026-12-25';

const workday = z
  .string({ error: DAY_REMEDY })
  .transform((text) => text.trim().toLowerCase())
  .transform((name) => DAYS.findIndex((day) => name.length >= 3 && day.startsWith(name)) + 1)
  .refine((number) => number > 0, DAY_REMEDY);

const holiday = z
  .string({ error: DATE_REMEDY })
  .transform((text) => DateTime.fromFormat(text.trim().replaceAll('/', '-'), 'yyyy-M-d', { zone: 'UTC' }).toISODate())
  .pipe(z.string({ error: DATE_REMEDY }));

export const calendarSettings = z
  .strictObject({
    workdays: z.array(workday).min(1).default([1, 2, 3, 4, 5]),
    holidays: z.array(holiday).default([]),
  })
  .transform(({ workdays, holidays }): Calendar => ({ workdays, holidays: new Set(holidays) }));

/** The calendar that a contract names, if it names one. */
export function calendarOf({ file, settings }: Contract, calendars: Record<string, Calendar>): Calendar | undefined {
  if (!settings.calendar) return undefined;
  const { name, line } = settings.calendar;
  if (Object.hasOwn(calendars, name)) return calendars[name];
  const near = closest(name, Object.keys(calendars));
  const remedy = near ? `Did you mean ${near}?` : 'Define it under calendars in the config.';
  throw new InputError([{ file, line, message: `There is no calendar "${name}".`, remedy }]);
}
