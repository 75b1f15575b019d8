import { describe, expect, it } from 'vitest';
import { distributionModel } from '../../src/drift/distribution.ts';
import { walk } from '../../src/drift/walk.ts';
import { DAY, HOUR } from '../../src/time/duration.ts';
import { loadAt } from '../../src/time/window.ts';
import { chance, indexesOf, mark, MONDAY, range, seriesOf } from './series.ts';
import { summarise } from './summarise.ts';

const judge = (series, settings = {}) =>
  walk(distributionModel({ size: DAY, ...settings }), series, { watchedFrom: MONDAY });

/** Prices that are higher at weekends and at night. */
function prices(days, change = (value) => value, { rows = 600, size = DAY } = {}) {
  const { normal } = chance();
  const make = (index, { weekday, timeOfDay }) => {
    const usual = 50 * (weekday >= 5 ? 1.5 : 1) * (timeOfDay >= 18 * HOUR ? 2 : 1);
    return summarise(range(0, rows).map((row) => change(Math.round(usual * Math.exp(0.4 * normal())), index, row)));
  };
  return seriesOf(days, make, size);
}

/** Delays whose whole distribution moves from day to day. */
function delays(change) {
  const { normal } = chance(2);
  return seriesOf(45, (day) => {
    const weather = 6 * normal();
    const column = range(0, 800).map(() => Math.round(weather + 20 * normal()));
    return summarise(day === 44 ? column.map(change) : column);
  });
}

describe('distribution', () => {
  it('learns for two weeks, knows weekends, and fails a shift on a weekday', () => {
    const judged = judge(prices(60, (value, day) => (day === 30 ? value * 1.5 : value)));
    expect(indexesOf(judged, 'learning')).toEqual(range(0, 14));
    expect(indexesOf(judged, 'warn', 'fail')).toEqual([30]);
    expect(judged[30].message).toMatch(
      /^KS D = 0\.\d{3} \(p < 0.001\) over 600 rows; Wednesdays usually stay under 0\.\d\d/,
    );
  });

  it.each([
    ['a change of unit', (value) => value * 60, /times larger|no value is as/],
    ['a default value', (value, row) => (row % 10 < 3 ? 0 : value), /one value fills 3\d% of rows/],
    ['a lost sign', Math.abs, /no value is as low as \d\d% of earlier ones/],
    ['new NULLs', (value, row) => (row % 2 ? null : value), /50% of rows are NULL, against 0% before/],
    ['nothing but NULL', () => null, /^100% of rows are NULL/],
    ['nothing but NaN', () => NaN, /^100% of rows are NULL/],
  ])('sees %s in a restless column', (_, change, message) => {
    const judged = judge(delays(change));
    expect(indexesOf(judged, 'fail')).toEqual([44]);
    expect(judged[44].message).toMatch(message);
  });

  it.each([
    [100, 'larger'],
    [0.01, 'smaller'],
    [-1000, 'larger'],
  ])('fails a unit that changes by %d in one row of 25', (times, size) => {
    const judged = judge(prices(30, (value, day, row) => (day === 29 && row % 25 === 0 ? value * times : value)));
    expect(indexesOf(judged, 'warn', 'fail')).toEqual([29]);
    expect(judged[29]).toMatchObject({
      status: 'fail',
      message: expect.stringContaining(`4% of rows are far ${size}`),
    });
  });

  it('takes neither a few outliers nor large values that are usual for a change of unit', () => {
    const few = prices(30, (value, day, row) => (day === 29 && row < 4 ? value * 1000 : value));
    const usual = prices(30, (value, day, row) => (row < 15 + (day % 5) ? value * 100 : value));
    expect([few, usual].flatMap((series) => indexesOf(judge(series), 'warn', 'fail'))).toEqual([]);
  });

  it('takes more rows at a known high price for no change of unit', () => {
    const offer = prices(30, (value, day, row) => (row < (day === 29 ? 30 : 2) ? 2400 : value));
    expect(indexesOf(judge(offer), 'warn', 'fail')).toEqual([]);
  });

  it('takes a column that slides through zero for no change of unit', () => {
    const { normal } = chance(3);
    const frost = seriesOf(45, (day) => {
      const mean = day === 44 ? 1 : 16 + 2 * normal();
      return summarise(range(0, 800).map(() => mean + 3 * normal()));
    });
    expect(judge(frost)[44].message).not.toContain('change of unit');
  });

  it('fails a sparse column that loses its last values', () =>
    expect(judge(prices(30, (value, day, row) => (day < 29 && row < 30 ? value : null)))[29].status).toBe('fail'));

  it('never passes what it could not compare', () => {
    expect(judge(mark(prices(30), 29, { summary: summarise([]) }))[29].status).toBe('skipped');
    expect(judge(prices(30, () => null))[29].status).toBe('skipped');
  });

  it.each([1, 5, 30])('does not trip by chance on %d rows a window', (rows) =>
    expect(indexesOf(judge(prices(300, undefined, { rows })), 'fail')).toEqual([]),
  );

  it('lets a constant column have one other value, and a counter run on', () => {
    expect(judge(prices(30, (_, day, row) => (day === 29 && row === 0 ? 8 : 7)))[29].status).toBe('pass');
    expect(indexesOf(judge(prices(60, (_, day, row) => 1e6 + day * 600 + row)), 'fail')).toEqual([]);
  });

  it('drops bad windows from the history that it starts with', () => {
    const judged = judge(prices(40, (value, day) => ([2, 12, 16].includes(day) ? value * 100 : value)));
    expect(indexesOf(judged, 'warn', 'fail')).toEqual([16]);
  });

  it('keeps up with slow inflation', () =>
    expect(indexesOf(judge(prices(200, (value, day) => Math.round(value * 1.005 ** day))), 'fail')).toEqual([]));

  it.each([DAY, 6 * HOUR])('restarts from a new normal, in every slot of %d ms', (size) => {
    const [first, relapse] = [(31 * DAY) / size, (50 * DAY) / size];
    const series = prices(70, (value, index) => (index >= first && index !== relapse ? value * 3 : value), { size });
    expect(indexesOf(judge(series, { size }), 'fail').length).toBe(series.length - first - 1);
    expect(indexesOf(judge(mark(series, first, { rating: 'new-normal' }), { size }), 'fail')).toEqual([relapse]);
  });

  it('keeps the old baseline when the new normal holds for one weekday', () => {
    const series = prices(90, (value, day) => (day >= 31 && day % 7 === 3 ? value * 3 : value));
    expect(indexesOf(judge(mark(series, 31, { rating: 'new-normal' })), 'fail')).toEqual([]);
  });

  it('judges loads after seven of them', () => {
    const loads = prices(12, (value, load) => (load === 10 ? value * 9 : value)).map(({ summary }, load) => ({
      window: loadAt('UTC', MONDAY + load * 61_000),
      summary,
    }));
    const judged = judge(loads, { size: 'load' });
    expect(indexesOf(judged, 'learning')).toEqual(range(0, 7));
    expect(indexesOf(judged, 'fail')).toEqual([10]);
  });

  it.each([
    [{ d: { fail: 0.1 } }, 'pass'],
    [{ d: { warn: 0.05, fail: 0.2 } }, 'warn'],
    [{ d: { fail: 0.05 } }, 'fail'],
    [{ p: { fail: 0.01 } }, 'fail'],
    [{ p: { fail: 1e-9 } }, 'pass'],
    [{ d: { fail: 0.2 }, p: { fail: 0.01 } }, 'pass'],
  ])('holds D = 0.1 to %j', (limits, status) => {
    const series = seriesOf(3, (day) =>
      summarise(day === 2 ? Array(1000).fill(null) : range(100 * day, 1000 + 100 * day)),
    );
    expect(judge(series, limits)).toMatchObject([{ status: 'learning' }, { status, value: 0.1 }, { status: 'fail' }]);
  });
});
