import { DAY, HOUR, MINUTE } from './duration.ts';
import { formatInZone } from './zone.ts';

// A time of day as the end of something. It runs in the browser too, so it does without luxon.

const TIME_OF_DAY = /^([01]?\d|2[0-3]):([0-5]\d)(?: +(\S+))?$/;

/** How far the zone's clocks are ahead of UTC at a whole second. */
const offsetAt = (instant: number, zone: string): number =>
  Date.parse(`${formatInZone(instant, zone).slice(0, 19).replace(' ', 'T')}Z`) - instant;

/**
 * Reads `09:00` or `09:00 Europe/Berlin` as the next time that the clocks show it. On the day that they skip it, it is
 * the time at which they would have.
 */
export function nextTimeOfDay(text: string, now: number, usualZone = 'UTC'): number | undefined {
  const [, hours, minutes, zone = usualZone] = TIME_OF_DAY.exec(text.trim()) ?? [];
  if (hours === undefined || !isKnown(zone)) return undefined;
  const today = Math.floor(now / DAY) * DAY + Number(hours) * HOUR + Number(minutes) * MINUTE;
  const instants = [-1, 0, 1, 2].flatMap((days) => {
    const shown = today + days * DAY;
    const guesses = [-DAY, DAY].map((away) => shown - offsetAt(shown + away, zone));
    const right = guesses.filter((instant) => instant + offsetAt(instant, zone) === shown);
    return right.length > 0 ? right : guesses.slice(0, 1);
  });
  return instants.find((instant) => instant > now);
}

function isKnown(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}
