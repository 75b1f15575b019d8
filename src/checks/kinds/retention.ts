import type { CalendarLength, Retention } from '../../contract/model.ts';
import { quantity } from '../../text/words.ts';
import { DAY, formatDuration, SECOND } from '../../time/duration.ts';
import { parseInstant } from '../../time/instant.ts';
import { promisesOf } from '../drafts.ts';
import { isClassified } from '../field.ts';
import type { CheckDraft, Context, Kind, Later, Verdict } from '../kind.ts';
import { inZone, Timeline } from '../timeline.ts';

const WHICH =
  'ODCS does not say whether retention is the longest or the shortest time that rows are kept. ' +
  'To say which, write check: retention with atMost or atLeast';

/** The promises that the age of the oldest row settles. */
export const retention: Kind = {
  names: ['retention'],
  ofContract: (contract) =>
    promisesOf(contract, 'retention').map(({ terms, path, draft }): CheckDraft => {
      const { column, atMost, atLeast, ambiguous } = terms;
      const limits = [
        atLeast && `at least ${formatSpan(atLeast)}`,
        atMost && `${ambiguous ? '' : 'at most '}${formatSpan(atMost)}`,
      ];
      const expected = `rows kept for ${limits.filter(Boolean).join(' and ')}`;
      const qualifier = ambiguous ? undefined : [atLeast && 'min', atMost && 'max'].filter(Boolean).join('-');
      return {
        ...draft({ column, expected, qualifier }),
        ...(ambiguous && { severity: 'warning' }),
        run: async (context) => run(context, await Timeline.of(context, path(column)), terms),
        again: (oldest, later) => judge(later, oldest, terms),
      };
    }),
};

function formatSpan({ months, rest }: CalendarLength): string {
  const calendar = months % 12 === 0 ? quantity(months / 12, 'year') : quantity(months, 'month');
  return [months > 0 && calendar, rest > 0 && formatDuration(rest)].filter(Boolean).join(' ');
}

async function run(context: Context, timeline: Timeline, terms: Retention): Promise<Verdict> {
  const oldest = await timeline.oldest(context.now);
  if (!oldest) await timeline.requireReadable();
  const basis = oldest ? [oldest.start, oldest.end] : [];
  const verdict = judge(context, basis, terms);
  if (isClassified(timeline.field)) return verdict;
  // A row from the future can become the oldest only where there is no other.
  return { ...verdict, basis, holdsUntil: oldest ? Infinity : (await timeline.newestUntil(context.now)).until };
}

/** `start` and `end` are those of the time that the oldest row covers. */
function judge({ now, contract }: Later, [start, end]: number[], terms: Retention): Verdict {
  const { atMost, atLeast, ambiguous, since } = terms;
  const { timezone } = contract.settings;
  const today = inZone(now.getTime(), timezone);
  const ageOf = (time: number): number => Math.max(0, now.getTime() - time);
  /** A purge runs now and then, and rows have gaps between them, so neither limit is ever kept to the second. */
  const bound = ({ months, rest }: CalendarLength, side: 1 | -1, longest = Infinity): number => {
    const length = ageOf(today.minus({ months, days: Math.floor(rest / DAY), milliseconds: rest % DAY }).toMillis());
    return Math.max(0, Math.min(length, longest) + side * (terms.grace ?? Math.min(DAY, length / 10)));
  };
  const began = since === undefined ? undefined : parseInstant(since, timezone);
  const low = atLeast ? bound(atLeast, -1, began && ageOf(began.getTime() + DAY)) : 0;
  const high = atMost ? bound(atMost, 1) : Infinity;
  const limits = atMost && !ambiguous && { limits: { low: low / SECOND, high: high / SECOND } };

  if (start === undefined || end === undefined) {
    return { outcome: low > 0 ? 'missed' : 'met', message: 'No row has a time in the past', ...limits };
  }

  // A date covers its whole day, so it has the age within that day which suits the promise best.
  const age = Math.max(ageOf(end), Math.min(ageOf(start), low));
  const found = `The oldest row is ${formatDuration(age)} old`;
  const measured = { value: age / SECOND, unit: 'seconds', ...limits } as const;
  if (atLeast && age < low)
    return { outcome: 'missed', ...measured, message: `${found}, so history falls short of ${formatSpan(atLeast)}` };
  if (!atMost || age <= high) return { outcome: 'met', ...measured, message: found };
  const message = `${found}, which is more than ${formatSpan(atMost)}`;
  return ambiguous
    ? { outcome: 'doubtful', ...measured, message: `${message}. ${WHICH}` }
    : { outcome: 'missed', ...measured, message };
}
