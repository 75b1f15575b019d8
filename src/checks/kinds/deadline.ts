import type { DateTime } from 'luxon';
import type { Clock, Deadline } from '../../contract/model.ts';
import { quantity } from '../../text/words.ts';
import { addWorkingDays, isWorkingDay, type Calendar } from '../../time/calendar.ts';
import { DAY } from '../../time/duration.ts';
import { promisesOf } from '../drafts.ts';
import type { CheckDraft, Context, Kind, Later, Verdict } from '../kind.ts';
import { CLOCK_SKEW, inZone, ruleOutReplica, Timeline } from '../timeline.ts';
import { wallClock } from '../times.ts';

/** "Yesterday's rows are there by 06:00." Days here are dates, held as their midnight in UTC. */
export const deadline: Kind = {
  names: ['deadline'],
  ofContract: (contract) =>
    promisesOf(contract, 'deadline').map(({ terms, path, draft }): CheckDraft => {
      const { column, by, daysBack = 1, minRows } = terms;
      const zone = by.zone ?? contract.settings.timezone;
      const day = ['today', 'yesterday'][daysBack] ?? `${daysBack} days ago`;
      return {
        ...draft({ column, expected: `at least ${quantity(minRows, 'row')} for ${day} by ${formatClock(by)} ${zone}` }),
        async run(context) {
          const days = daysOf(context, terms, zone);
          const verdict = await judge(context, await Timeline.of(context, path(column)), terms, zone);
          return { holdsUntil: nextDue(days[0], by, zone, context.calendar), basis: days, ...verdict };
        },
        since: (later) => midnight(daysOf(later, terms, zone)[1], zone).toMillis(),
        // The calendar may have changed.
        again: (days, later) => (daysOf(later, terms, zone).join() === days.join() ? 'held' : undefined),
      };
    }),
};

function formatClock({ hour, minute, second }: Clock): string {
  return [hour, minute, ...(second > 0 ? [second] : [])].map((part) => String(part).padStart(2, '0')).join(':');
}

const formatDay = (day: number): string => wallClock(inZone(day, 'UTC')).slice(0, 10);
const midnight = (day: number, zone: string): DateTime => inZone(day, 'UTC').setZone(zone, { keepLocalTime: true });

/** A time that the clocks skip falls as much later as they jump. One that they repeat falls on its second showing. */
function dueOn(day: number, { hour, minute, second }: Clock, zone: string): number {
  const time = inZone(day, 'UTC').set({ hour, minute, second }).setZone(zone, { keepLocalTime: true });
  return Math.max(...time.getPossibleOffsets().map((each) => each.toMillis()));
}

/** The latest working day whose deadline has come. */
function lastDueDay(now: number, by: Clock, zone: string, calendar: Calendar | undefined): number {
  const today = inZone(now, zone).setZone('UTC', { keepLocalTime: true }).startOf('day').toMillis();
  return isWorkingDay(calendar, today) && dueOn(today, by, zone) <= now ? today : addWorkingDays(calendar, today, -1);
}

function nextDue(dueDay: number, by: Clock, zone: string, calendar: Calendar | undefined): number {
  return dueOn(addWorkingDays(calendar, dueDay, 1), by, zone);
}

/** The day of the last deadline, and the day whose rows were due then. */
function daysOf({ now, calendar }: Later, { by, daysBack = 1 }: Deadline, zone: string): [number, number] {
  const dueDay = lastDueDay(now.getTime(), by, zone, calendar);
  return [dueDay, addWorkingDays(calendar, dueDay, -daysBack)];
}

async function judge(context: Context, timeline: Timeline, terms: Deadline, zone: string): Promise<Verdict> {
  const { by, daysBack, minRows } = terms;
  const now = context.now.getTime();
  const [dueDay, day] = daysOf(context, terms, zone);
  const [start, end] = [midnight(day, zone), midnight(day + DAY, zone)];

  const rows = await timeline.count(timeline.between(start, end));
  const due = `due by ${formatClock(by)} ${zone} on ${formatDay(dueDay)}`;
  const found = `${formatDay(day)} has ${quantity(rows, 'row')}, with at least ${quantity(minRows, 'row')} ${due}`;
  const verdict = { value: rows, unit: 'rows', message: found } as const;
  if (rows >= minRows) return { outcome: 'met', ...verdict };

  // A table that is overwritten drops the rows of the last deadline when those of the next arrive.
  const tonight = inZone(now + CLOCK_SKEW, zone)
    .plus({ days: 1 })
    .startOf('day');
  const holdsUntil = Math.min(tonight.toMillis() - CLOCK_SKEW, nextDue(dueDay, by, zone, context.calendar));
  const newer = rows === 0 ? await timeline.count(timeline.between(end, tonight)) : 0;
  // No topic is overwritten.
  if (newer >= minRows && !context.horizon && !(await timeline.has(timeline.between(undefined, end)))) {
    const message = `The table holds ${quantity(newer, 'row')}, all newer than those of ${formatDay(day)} that were ${due}`;
    return { outcome: 'met', value: newer, unit: 'rows', message, holdsUntil };
  }

  await timeline.requireReadable();
  ruleOutReplica(await context.session.lag?.(), found, (lag) => now - lag < dueOn(dueDay, by, zone));
  if (newer === 0 || daysBack !== undefined) return { outcome: 'missed', ...verdict, holdsUntil };
  const doubt = "There are newer rows, and timeOfAvailability does not say which day's are due: check: deadline does";
  return { outcome: 'doubtful', ...verdict, message: `${found}. ${doubt}`, holdsUntil };
}
