import { z } from 'zod';
import { formatDuration, parseDuration } from '../time/duration.ts';

/** A duration such as `30s` or `2h`, read as milliseconds. */
export function durationField(shortest: number, longest: number): z.ZodType<number, string> {
  const remedy = `must be a duration with a unit, from ${formatDuration(shortest)} to ${formatDuration(longest)}`;
  return z
    .string({ error: remedy })
    .transform((text) => parseDuration(text) ?? NaN)
    .pipe(z.number({ error: remedy }).min(shortest, remedy).max(longest, remedy));
}

/** A whole number, which is text when it comes from the environment. */
export function countField(least: number, most: number): z.ZodType<number> {
  const remedy = `must be a whole number from ${least} to ${most}`;
  return z
    .union([z.number(), z.string().regex(/^\d+$/).transform(Number)], { error: remedy })
    .pipe(z.int({ error: remedy }).min(least, remedy).max(most, remedy));
}
