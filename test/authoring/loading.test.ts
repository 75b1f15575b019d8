import { describe, expect, test } from 'vitest';
import { loadingOf } from '../../src/authoring/infer/loading.ts';
import { readTold } from '../../src/authoring/infer/told.ts';
import { DAY, HOUR, MINUTE } from '../../src/time/duration.ts';

/** Midnight before Wednesday, 14 January 2026. */
const WEDNESDAY = Date.UTC(2026, 0, 14);
const [FRIDAY, SATURDAY] = [WEDNESDAY + 2 * DAY, WEDNESDAY + 3 * DAY];
const onWeekday = (time) => new Date(time).getUTCDay() % 6 !== 0;

/** Eight weeks of rows that end at `cut`, drafted `after` it. Limits are given back in hours. */
function draft({ cut = WEDNESDAY, after, dates, keep = () => true, loads, loadedAt, zoned = false }) {
  const step = dates ? DAY : 30 * MINUTE;
  const slots = Array.from({ length: (56 * DAY) / step }, (_, at) => cut - 56 * DAY + at * step)
    .filter(keep)
    .map((first) => ({ first, last: dates ? first : first + step - MINUTE, rows: 30 }));
  const stamps =
    loadedAt && slots.map(({ last }) => ({ first: loadedAt(last), last: loadedAt(last), newest: last, rows: 30 }));
  const longestPause = Math.max(step, ...slots.slice(1).map(({ first }, at) => first - slots[at].last));
  const told = readTold({ loads }).loads;
  const holds = dates ? 'dates' : 'instants';
  const found = loadingOf({ now: cut + after, slots, holds, zoned, longestPause, stamps, told });
  return { ...found, maxAge: found.maxAge / HOUR, delay: found.delay / HOUR };
}

const nextNight = (time) => Math.floor(time / DAY) * DAY + DAY + 3 * HOUR;
const nextWeekday = (time) => (onWeekday(nextNight(time)) ? nextNight(time) : nextWeekday(time + DAY));

describe('how a table is loaded', () => {
  test.each([
    ['just after its load', { after: 10 * MINUTE }, { rhythm: 'nightly', basis: 'assumed', maxAge: 28, delay: 4 }],
    ['in the evening', { after: 20 * HOUR }, { rhythm: 'nightly', maxAge: 37, delay: 12 }],
    ['just before the next load', { after: 26 * HOUR }, { rhythm: 'nightly', maxAge: 37, delay: 12 }],
    ['dates', { dates: true, after: 3 * HOUR }, { rhythm: 'nightly', maxAge: 30, delay: 6 }],
    ['dates that may be far west', { dates: true, after: 20 * HOUR }, { maxAge: 40, delay: 16 }],
    ['dates of a known zone', { dates: true, zoned: true, after: 20 * HOUR }, { maxAge: 36, delay: 12 }],
    ['dates that are a day behind', { dates: true, zoned: true, after: 38 * HOUR }, { maxAge: 60, delay: 36 }],
    ['days that end at 05:00 UTC', { cut: WEDNESDAY + 5 * HOUR, after: 2 * HOUR }, { maxAge: 30, delay: 10 }],
    [
      'rows that flow in by day',
      { cut: WEDNESDAY + 14 * HOUR, after: 0 },
      { rhythm: 'continuous', maxAge: 1, delay: 0 },
    ],
    [
      'weekdays, on Monday afternoon',
      { cut: SATURDAY, dates: true, keep: onWeekday, after: 63 * HOUR },
      { rhythm: 'weekdays', delay: 64 },
    ],
    ['an old copy', { after: 9 * DAY }, { stale: true }],
    ['weekdays', { dates: true, keep: onWeekday, after: 3 * HOUR }, { rhythm: 'weekdays', maxAge: 78, delay: 54 }],
    [
      'weekdays, loaded on Saturday too',
      { cut: SATURDAY, dates: true, keep: onWeekday, after: 3 * HOUR },
      { rhythm: 'nightly', maxAge: 78, delay: 6 },
    ],
    [
      'a table that rests over the weekend',
      { cut: FRIDAY, dates: true, after: 60 * HOUR },
      { rhythm: 'weekdays', stale: false },
    ],
    [
      'a day that was lost',
      { dates: true, keep: (day) => day !== WEDNESDAY - 20 * DAY, after: 3 * HOUR },
      { maxAge: 30 },
    ],
    [
      'a load time',
      { after: 20 * HOUR, loadedAt: nextNight },
      { rhythm: 'nightly', basis: 'measured', maxAge: 30, delay: 5 },
    ],
    [
      'a load time on weekdays',
      { after: 5 * HOUR, loadedAt: nextWeekday },
      { rhythm: 'weekdays', maxAge: 78, delay: 53 },
    ],
    ['a table that is rebuilt', { after: 20 * HOUR, loadedAt: () => WEDNESDAY + 2 * HOUR }, { maxAge: 30, delay: 5 }],
    ['told the hour', { after: 20 * HOUR, loads: 'Nightly by 6am' }, { basis: 'told', maxAge: 31, delay: 6 }],
    ['told that it is nightly', { cut: WEDNESDAY + 14 * HOUR, after: 0, loads: 'nightly' }, { maxAge: 28, delay: 17 }],
    ['told that it flows', { after: 0, loads: 'continuous' }, { maxAge: 1, delay: 0 }],
    ['told an interval', { after: 0, loads: 'hourly' }, { maxAge: 3, delay: 2 }],
  ])('%s', (_, table, expected) => {
    expect(draft(table)).toMatchObject(expected);
  });

  test('no draft of a nightly table is outrun by the next load, whenever it is made', () => {
    for (const zone of [-8, -5, 0, 1, 9]) {
      for (const ends of [0.25, 3, 8]) {
        for (const wait of [0.25, 6, 12, 23]) {
          const cut = WEDNESDAY - zone * HOUR;
          const { maxAge, delay } = draft({ cut, after: (ends + wait) * HOUR });
          const story = JSON.stringify({ zone, ends, wait });
          expect(maxAge, story).toBeGreaterThan(24 + ends + 1);
          expect(delay, story).toBeGreaterThan(((24 - zone) % 24) + ends + 1);
          expect(maxAge, story).toBeLessThanOrEqual(37);
        }
      }
    }
  });

  test.each([{ loads: 'sometimes' }, { loads: 'nightly by 25:00' }, { loads: '5' }, { timezone: 'Mars/Base' }])(
    'refuses %j',
    (told) => {
      expect(() => readTold(told)).toThrow(/must be/);
    },
  );
});
