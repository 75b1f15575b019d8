import type { ResultView } from '../../../loop/views.ts';
import { formatDuration, MINUTE, SECOND } from '../../../time/duration.ts';
import { moveToZone } from '../../../time/zone.ts';

const exact = new Intl.NumberFormat('en', {
  maximumFractionDigits: 2,
  maximumSignificantDigits: 3,
  roundingPriority: 'morePrecision',
});
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 4 });

function clockOf(timeZone: string) {
  const minutes = { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
  const format = (more: Intl.DateTimeFormatOptions) => new Intl.DateTimeFormat('en', { ...minutes, ...more, timeZone });
  return {
    zone: timeZone,
    short: format({}),
    day: format({ weekday: 'short' }),
    exact: format({ second: '2-digit' }),
    full: format({ year: 'numeric', second: '2-digit', timeZoneName: 'short' }),
  };
}

let clock = clockOf('UTC');

/**
 * The zone of every time on the page. It is never the browser's, since messages name days and hours too: those about
 * one contract in the contract's zone, and all others in UTC.
 */
export const pageZone = (): string => clock.zone;

/** Pages call this through `PageZone`. */
export function setPageZone(zone: string): void {
  if (zone !== clock.zone) clock = clockOf(zone);
}

type Time = string | number;

/** `Jan 15, 12:00`. */
export const shortTime = (time: Time): string => clock.short.format(new Date(time));
/** `Thu, Jan 15, 12:00`. */
export const dayAndTime = (time: Time): string => clock.day.format(new Date(time));
/** `Jan 15, 12:00:30`. */
export const exactTime = (time: Time): string => clock.exact.format(new Date(time));
/** `Jan 15, 2026, 12:00:30 UTC`. */
export const fullTime = (time: Time): string => clock.full.format(new Date(time));
/** For a message of the daemon's, and never for a person's words. */
export const inPageZone = (message: string): string => moveToZone(message, clock.zone);

export const formatNumber = (value: number): string => exact.format(value);
export const count = (amount: number, noun: string): string =>
  `${formatNumber(amount)} ${noun}${amount === 1 ? '' : 's'}`;

export function formatValue(value: number, unit: ResultView['unit']): string {
  if (unit === 'seconds') return (value < 0 ? '-' : '') + formatDuration(Math.abs(value) * SECOND);
  if (unit === 'percent') return `${formatNumber(value)}%`;
  return unit === 'rows' ? count(value, 'row') : formatNumber(value);
}

export const formatTick = (value: number, unit: ResultView['unit']): string =>
  unit === 'seconds' || unit === 'percent' ? formatValue(value, unit) : compact.format(value);

/** Past a minute, seconds would only flicker. */
export const roughly = (length: number): string =>
  formatDuration(length < MINUTE ? Math.max(length, SECOND) : Math.floor(length / MINUTE) * MINUTE);

export function relative(time: string | number, now: number): string {
  const age = now - new Date(time).getTime();
  if (Math.abs(age) < 2 * SECOND) return 'now';
  return age > 0 ? `${roughly(age)} ago` : `in ${roughly(-age)}`;
}

export const capitalise = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
