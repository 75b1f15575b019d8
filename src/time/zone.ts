// Instants as the clocks of one time zone show them. It runs in the browser too, so it does without luxon.

const clocks = new Map<string, Intl.DateTimeFormat>();

function clockOf(timeZone: string): Intl.DateTimeFormat {
  const two = '2-digit';
  const parts = { year: 'numeric', month: two, day: two, hour: two, minute: two, second: two } as const;
  const clock =
    clocks.get(timeZone) ??
    new Intl.DateTimeFormat('en', { ...parts, hourCycle: 'h23', timeZoneName: 'short', timeZone });
  clocks.set(timeZone, clock);
  return clock;
}

/** As `formatInstant`, in a zone: `2026-01-15 13:00:00 GMT+1`. */
export function formatInZone(instant: Date | number | string, zone: string): string {
  const parts = clockOf(zone).formatToParts(new Date(instant));
  const pick = (...types: string[]) => types.map((type) => parts.find((part) => part.type === type)?.value);
  const [date, time] = [pick('year', 'month', 'day').join('-'), pick('hour', 'minute', 'second').join(':')];
  return [date, time, ...pick('timeZoneName')].join(' ');
}

/** One of Tripline's own messages, with the times that `formatInstant` wrote into it given in a zone. */
export function moveToZone(message: string, zone: string): string {
  return message.replace(/\b(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d) UTC\b/g, (text, date: string, time: string) => {
    const instant = Date.parse(`${date}T${time}Z`);
    return Number.isNaN(instant) ? text : formatInZone(instant, zone);
  });
}
