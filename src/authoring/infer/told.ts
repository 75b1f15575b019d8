import { parseClock } from '../../contract/dates.ts';
import { InputError } from '../../contract/problem.ts';
import { DAY, HOUR, MINUTE, parseDuration } from '../../time/duration.ts';
import { isTimeZone } from '../../time/instant.ts';
import type { Known, ToldLoads } from './model.ts';

const INTERVALS = new Map(Object.entries({ hourly: '1h', weekly: '1w', monthly: '31d' }));

/** What `--loads` and `--timezone` say. */
export function readTold({ loads, timezone }: { loads?: string; timezone?: string }): Known {
  if (timezone !== undefined && !isTimeZone(timezone))
    throw new InputError('--timezone must be the name of a zone, such as Europe/Berlin or UTC.');
  return { timezone, loads: loads === undefined ? undefined : readLoads(loads.trim().toLowerCase()) };
}

function readLoads(text: string): ToldLoads {
  if (text === 'continuous') return { rhythm: 'continuous' };
  const [, days, time] = /^(nightly|daily|weekdays)(?: +(?:by +)?(.+))?$/.exec(text) ?? [];
  const clock = time === undefined ? undefined : parseClock(time);
  if (days !== undefined && (time === undefined || (clock && clock.zone === undefined))) {
    const by = clock && clock.hour * HOUR + clock.minute * MINUTE;
    return { rhythm: days === 'weekdays' ? 'weekdays' : 'nightly', by };
  }
  const every = parseDuration(INTERVALS.get(text) ?? text.replace(/^every +/, ''));
  if (every === DAY) return { rhythm: 'nightly' };
  if (every !== undefined && every >= MINUTE) return { rhythm: 'interval', every };
  throw new InputError(
    "--loads must be continuous, nightly, weekdays, or a time between loads such as 1h. To say when a load has ended, write 'nightly by 06:00', and give the zone as --timezone.",
  );
}
