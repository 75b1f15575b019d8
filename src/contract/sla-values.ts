import { DAY, parseDuration } from '../time/duration.ts';
import { isTimeZone } from '../time/instant.ts';
import { defined } from './fields.ts';
import type { Clock, Span } from './sla-model.ts';

const CLOCK = /^T?(\d\d?)(?::(\d\d)(?::(\d\d))?)? ?(?:([ap])\.?m\.?(?= |$))? ?(.*)$/i;
const OFFSET = /^(?:utc|gmt)? ?([+-])(\d\d?)(?::?([0-5]\d))?$/i;

/** Reads `06:00`, `6am`, `06:00 UTC`, `06:00 Europe/Paris`, and `09:00-08:00`, whose second part is an offset. */
export function parseClock(text: string): Clock | undefined {
  const [, hours, minutes, seconds = '0', half, rest = ''] = CLOCK.exec(text) ?? [];
  if (hours === undefined || (minutes ?? half) === undefined) return undefined;
  if (half !== undefined && (Number(hours) < 1 || Number(hours) > 12)) return undefined;
  const hour = half === undefined ? Number(hours) : (Number(hours) % 12) + (half.toLowerCase() === 'p' ? 12 : 0);
  const [minute, second, zone] = [Number(minutes ?? 0), Number(seconds), parseZone(rest)];
  if (hour > 23 || minute > 59 || second > 59 || (rest !== '' && zone === undefined)) return undefined;
  return defined({ hour, minute, second, zone });
}

/** An abbreviation is not read: IST and BST each name several zones. */
function parseZone(text: string): string | undefined {
  if (/^(z|utc|gmt)$/i.test(text)) return 'UTC';
  const [, sign, hours, minutes = '00'] = OFFSET.exec(text) ?? [];
  if (hours === undefined) return text.includes('/') && isTimeZone(text) ? text : undefined;
  return Number(hours) <= (sign === '-' ? 12 : 14) ? `UTC${sign ?? ''}${hours.padStart(2, '0')}:${minutes}` : undefined;
}

const LONGEST_SPAN = 200 * 365 * DAY;

/** Whether a length of time is written in `m`, which is minutes to some and months to others. */
export function hasBareM(text: string): boolean {
  return /^[\d.]+ *m$/i.test(text);
}

/** Three years hold a leap day, so as 1,095 days they would fail a purge that is exactly right. */
export function parseSpan(text: string): Span | undefined {
  const length = parseDuration(text);
  if (!length || length > LONGEST_SPAN) return undefined;
  const iso = /^p/i.test(text);
  const whole = (unit: string): number =>
    Number(new RegExp(String.raw`(?<![\d.])(\d+) *${unit}`, 'i').exec(iso ? text.replace(/t.*/i, '') : text)?.[1] ?? 0);
  const [years, months] = [whole('y'), whole(iso ? 'm' : 'mo')];
  return { months: 12 * years + months, rest: length - (365 * years + 30 * months) * DAY };
}
