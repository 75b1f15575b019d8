import { z } from 'zod';
import type { Contract } from '../contract/model.ts';
import { InputError } from '../contract/problem.ts';
import type { Calendar } from '../time/calendar.ts';

export const calendarSettings = z
  .strictObject({ workdays: z.array(z.int()).default([1, 2, 3, 4, 5]), holidays: z.array(z.iso.date()).default([]) })
  .transform(({ workdays, holidays }): Calendar => ({ workdays, holidays: new Set(holidays) }));

/** The calendar that a contract names, if it names one. */
export function calendarOf({ file, settings }: Contract, calendars: Record<string, Calendar>): Calendar | undefined {
  if (!settings.calendar) return undefined;
  const { name, line } = settings.calendar;
  if (Object.hasOwn(calendars, name)) return calendars[name];
  const remedy = 'Define it under calendars in the config.';
  throw new InputError([{ file, line, message: `There is no calendar "${name}".`, remedy }]);
}
