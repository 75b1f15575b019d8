import { CronExpressionParser } from 'cron-parser';

export interface Schedule {
  /** Five fields, six with seconds, or a name such as `@daily`. */
  cron: string;
  timezone: string;
}

/** Why `cron` is no schedule, or undefined if it is one. */
export function cronFault(cron: string): string | undefined {
  const fields = cron.trim().split(/\s+/).length;
  if (!cron.startsWith('@') && fields !== 5 && fields !== 6) return 'it needs five fields, or six with seconds';
  try {
    nextSlot({ cron, timezone: 'UTC' }, new Date(0));
    return undefined;
  } catch (error) {
    return error instanceof Error ? error.message : String(error);
  }
}

/** The first slot after `after`. */
export function nextSlot({ cron, timezone }: Schedule, after: Date): Date {
  // The seed keeps a hashed field (`H`) the same on every call and every worker.
  return CronExpressionParser.parse(cron, { currentDate: after, tz: timezone, hashSeed: cron }).next().toDate();
}

/**
 * The slot to wait for once `due` has been taken. Stepping from the slot itself keeps daylight-saving changes
 * right; slots that were missed altogether are dropped, so downtime costs one run and not one for each.
 */
export function followingSlot(schedule: Schedule, due: Date, now: Date): Date {
  const next = nextSlot(schedule, due);
  return next > now ? next : nextSlot(schedule, now);
}
