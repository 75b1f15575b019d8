import { parseDuration } from '../time/duration.ts';
import type { Deadline, Frequency, Retention } from './sla-model.ts';
import { hasBareM, parseClock, parseSpan } from './sla-values.ts';
import { fold } from './spelling.ts';
import type { Value } from './value.ts';

/** Contracts state these SLAs for people, often in prose. What cannot be read is skipped, and never refused. */
export type LooseReader = (
  fields: { value?: Value; valueExt?: Value; unit?: Value },
  column: string,
) => Deadline | Frequency | Retention | [reason: string, remedy: string];

const RHYTHMS = new Map(
  Object.entries({
    hourly: '1h',
    daily: '1d',
    nightly: '1d',
    weekly: '1w',
    monthly: '1mo',
    quarterly: '3mo',
    yearly: '1y',
    annually: '1y',
  }),
);

/** `2` and `h` as `2 h`. A value with a unit of its own stands alone. */
function withUnit(value: Value | undefined, unit: Value | undefined): string {
  const amount = value?.label() ?? '';
  return /^[\d.]+$/.test(amount) ? `${amount} ${unit?.label() ?? ''}` : amount;
}

export const readFrequency: LooseReader = ({ value, valueExt, unit }, column) => {
  const text = withUnit(value, unit).replace(/^every /i, '');
  if (hasBareM(text)) return ['The unit m could be minutes or months.', 'Write the unit out.'];
  const interval = parseDuration(RHYTHMS.get(fold(text)) ?? text);
  if (!interval)
    return ['The SLA gives no length of time.', 'Give the time between updates, as in value: 1 and unit: d.'];
  // `valueExt` seems to be the far end of a range, and the longer interval is the one that healthy data keeps.
  return { type: 'frequency', column, interval: Math.max(interval, parseDuration(withUnit(valueExt, unit)) ?? 0) };
};

export const readRetention: LooseReader = ({ value, valueExt, unit }, column) => {
  // Nobody keeps a table's rows for minutes.
  const texts = [value, valueExt]
    .map((each) => withUnit(each, unit))
    .map((text) => (hasBareM(text) ? `${text}o` : text));
  const [text = '', far = ''] = texts;
  const atMost = parseSpan((parseDuration(far) ?? 0) > (parseDuration(text) ?? Infinity) ? far : text);
  if (!atMost) return ['The SLA gives no length of time.', 'Give a number as value, and a unit such as days or years.'];
  return { type: 'retention', column, atMost, ambiguous: true };
};

export const readTimeOfAvailability: LooseReader = ({ value, unit }, column) => {
  const [time, beside = ''] = [value?.label() ?? '', unit?.label()];
  const couldBeZone = beside !== '' && parseDuration(`1${beside}`) === undefined;
  const by = parseClock(couldBeZone ? `${time} ${beside}` : time);
  if (!by) return ['The SLA gives no time of day.', 'Write one such as 06:00, 06:00 Europe/Paris or 09:00-08:00.'];
  return { type: 'deadline', column, by, minRows: 1 };
};
