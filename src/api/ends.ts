import { z } from 'zod';
import { durationField } from '../config/fields.ts';
import { DAY, SECOND } from '../time/duration.ts';
import { nextTimeOfDay } from '../time/end.ts';
import { formatInstant, parseInstant } from '../time/instant.ts';
import { HttpProblem } from './routing.ts';

interface Given {
  for?: number;
  until?: string;
}

interface End {
  fields: { for: z.ZodOptional<z.ZodType<number, string>>; until: z.ZodOptional<z.ZodString> };
  read: (given: Given, now: Date) => Date;
}

/** The two ways to say when something ends that may last for `longest`: a body's fields, and how to read them. */
export function endWithin(longest: number): End {
  const fields = {
    for: durationField(SECOND, longest).optional(),
    until: z
      .string()
      .max(100)
      .optional()
      .describe(
        'In place of `for`: an ISO 8601 time, or the next `09:00` or `09:00 Europe/Berlin`. The default is UTC.',
      ),
  };

  function read({ for: length, until }: Given, now: Date): Date {
    if ((length === undefined) === (until === undefined))
      throw new HttpProblem(400, 'Say when it ends, with either body/for or body/until.');
    if (until === undefined) return new Date(Number(now) + (length ?? 0));
    const end = nextTimeOfDay(until, Number(now)) ?? parseInstant(until)?.getTime();
    if (end === undefined)
      throw new HttpProblem(400, 'The end must be a time such as 09:00, "09:00 Europe/Berlin" or 2026-01-15T09:00Z.');
    if (end <= Number(now)) throw new HttpProblem(400, `The end, ${formatInstant(end)}, has passed. Give a later one.`);
    if (end > Number(now) + longest)
      throw new HttpProblem(400, `The end must be within the next ${longest / DAY} days.`);
    return new Date(end);
  }
  return { fields, read };
}
