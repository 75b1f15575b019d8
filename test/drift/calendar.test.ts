import { describe, expect, it } from 'vitest';
import { volumeModel } from '../../src/drift/volume.ts';
import { walk } from '../../src/drift/walk.ts';
import { DAY } from '../../src/time/duration.ts';
import { publicHolidays } from '../../src/time/holidays.ts';
import { chance, indexesOf, MONDAY, seriesOf } from './series.ts';

describe('public holidays', () => {
  it.each([
    ['America/Chicago', '2026-11-26', true],
    ['US/Eastern', '2026-07-03', true],
    ['America/New_York', '2026-10-31', false],
    ['America/Toronto', '2026-11-26', false],
    ['Europe/Berlin', '2026-04-06', true],
    ['Asia/Kolkata', '2026-01-26', true],
    ['Asia/Seoul', '2026-09-26', true],
  ])('in %s, %s is one: %s', async (zone, date, wanted) =>
    expect((await publicHolidays(zone))(Date.parse(date))).toBe(wanted),
  );

  it.each(['UTC', 'Etc/GMT+5', 'Zulu'])('%s has none', async (zone) =>
    expect(await publicHolidays(zone)).toBeUndefined(),
  );
});

describe('what recurs', () => {
  const dateOf = (day) => new Date(MONDAY + day * DAY);
  function judge(days, factor, settings, options) {
    const { poisson } = chance();
    const series = seriesOf(days, (day) => poisson(1000 * factor(dateOf(day), day)));
    return walk(volumeModel({ size: DAY, ...settings }), series, options);
  }
  const isFirstWorkday = (date) => date.getUTCDay() % 6 !== 0 && date.getUTCDate() <= (date.getUTCDay() === 1 ? 3 : 1);

  it.each([
    ['the first of the month', (date) => date.getUTCDate() === 1],
    ['its last day', (date) => new Date(Number(date) + DAY).getUTCDate() === 1],
    ['its first working day', isFirstWorkday],
    ['its second Tuesday', (date) => date.getUTCDay() === 2 && Math.ceil(date.getUTCDate() / 7) === 2],
  ])('on %s is learned from two months', (_, isPeak) => {
    const judged = judge(365, (date) => (isPeak(date) ? 6 : 1));
    expect(indexesOf(judged, 'warn', 'fail').filter((day) => day > 70)).toEqual([]);
  });

  it('still fails a monthly peak that is doubled, and warns of one that stays away', () => {
    const peaks = { 5: 12, 8: 1 };
    const judged = judge(260, (date) => (date.getUTCDate() === 1 ? (peaks[date.getUTCMonth()] ?? 6) : 1));
    const on = (date) => judged[(Date.parse(date) - MONDAY) / DAY].status;
    expect(['2026-05-01', '2026-06-01', '2026-07-01'].map(on)).toEqual(['pass', 'fail', 'pass']);
    expect(judge(180, (date, day) => (date.getUTCDate() === 1 && day < 170 ? 6 : 1))[177].status).toBe('warn');
  });

  it('learns nothing from monthly failures that nobody has accepted', () => {
    const judged = judge(150, (date) => (date.getUTCDate() === 1 ? 6 : 1), {}, { watchedFrom: MONDAY });
    expect(indexesOf(judged, 'fail')).toHaveLength(5);
  });

  it('only warns of a peak that the same Friday had a year ago', () => {
    const lastYear = (wall) => (wall === Date.parse('2025-11-28') ? 3500 : 800);
    const statuses = ['2026-11-20', '2026-11-27'].map((peak) => {
      const judged = judge(330, (date) => (Number(date) === Date.parse(peak) ? 4 : 1), { lastYear });
      return judged[(Date.parse(peak) - MONDAY) / DAY].status;
    });
    expect(statuses).toEqual(['fail', 'warn']);
  });

  it('fails a halved day on a steady series, and on a restless one only a day that is nearly empty', () => {
    const statuses = (noise, factor) => {
      const { normal } = chance(5);
      return judge(90, (_, day) => (day === 89 ? factor : Math.exp(noise * normal())))[89].status;
    };
    expect([statuses(0.03, 0.5), statuses(0.15, 0.4), statuses(0.15, 0.05)]).toEqual(['fail', 'warn', 'fail']);
  });
});
