import { DAY } from './duration.ts';

/** Whether a day is one. `day` is a date as its midnight in UTC, like a window's `wall`. */
export type IsHoliday = (day: number) => boolean;

/** The kinds of day on which many people do not work. The library also lists days such as Halloween. */
const DAYS_OFF = ['public', 'bank', 'optional'];
/** The library's lunar calendars do not reach further. */
const YEARS = { first: 1970, last: 2075 };

const byZone = new Map<string, Promise<IsHoliday | undefined>>();

/** The public holidays of the country that a time zone lies in. Undefined for one such as UTC, which lies in none. */
export function publicHolidays(timezone: string): Promise<IsHoliday | undefined> {
  const holidays = byZone.get(timezone) ?? load(timezone);
  byZone.set(timezone, holidays);
  return holidays;
}

async function load(timezone: string): Promise<IsHoliday | undefined> {
  if (/^(?:UTC|GMT|Etc\/)/i.test(timezone)) return undefined;
  const { default: Holidays } = await import('date-holidays');
  // This turns an alias, such as US/Eastern, into the name that the countries' lists have.
  const { timeZone } = new Intl.DateTimeFormat('en', { timeZone: timezone }).resolvedOptions();
  const country = Object.keys(new Holidays().getCountries()).find((code) => zonesOf(code).includes(timeZone));
  if (country === undefined) return undefined;

  const library = new Holidays(country);
  const years = new Map<number, Set<number>>();
  const daysOf = (year: number): number[] =>
    (year < YEARS.first || year > YEARS.last ? [] : library.getHolidays(year))
      .filter(({ type }) => DAYS_OFF.includes(type))
      .flatMap(({ date, start, end }) => {
        const length = Math.max(1, Math.round((end.getTime() - start.getTime()) / DAY));
        return Array.from({ length }, (_, at) => Date.parse(date.slice(0, 10)) + at * DAY);
      });
  return (day) => {
    const year = new Date(day).getUTCFullYear();
    // A holiday of several days may have begun in the year before.
    const days = years.get(year) ?? new Set([...daysOf(year - 1), ...daysOf(year)]);
    years.set(year, days);
    return days.has(day);
  };
}

function zonesOf(country: string): string[] {
  // Node 20 has the property, and later releases have the method.
  const locale = new Intl.Locale(`und-${country}`) as { timeZones?: string[]; getTimeZones?: () => string[] };
  return locale.getTimeZones?.() ?? locale.timeZones ?? [];
}
