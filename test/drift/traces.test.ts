import { describe, expect, it } from 'vitest';
import { traceModel } from '../../src/drift/traces.ts';
import { walk } from '../../src/drift/walk.ts';
import { DAY, HOUR } from '../../src/time/duration.ts';
import { chance, indexesOf, range, seriesOf } from './series.ts';

const total = (counts) => counts.reduce((sum, count) => sum + count, 0);
const judge = (days, make, origins = ['feed']) => walk(traceModel({ size: DAY, origins }), seriesOf(days, make));

/** A day from the rows in each of its hours. */
function byHour(rowsAt) {
  const slices = range(0, 24).map((hour) => Math.round(rowsAt(hour)));
  const gaps = [];
  slices.forEach((rows, hour) => {
    if (rows > 0) return;
    if (gaps.at(-1)?.[1] === hour * HOUR) gaps.at(-1)[1] += HOUR;
    else gaps.push([hour * HOUR, (hour + 1) * HOUR]);
  });
  return { rows: total(slices), repeats: 0, slices, gaps, sources: {} };
}

function bySource(counts) {
  const values = Object.entries(counts).flatMap(([value, rows]) => (rows > 0 ? [[value, rows, 0]] : []));
  return { rows: total(Object.values(counts)), repeats: 0, sources: { feed: values } };
}

describe('a gap', () => {
  const shop = (hour) => (hour >= 8 && hour < 20 ? 100 : 0);
  const last = (usual, today) => judge(29, (day) => byHour(day === 28 ? today : usual))[28];

  it('fails where rows break off at full pace, on a slow day too', () => {
    for (const pace of [1, 0.5])
      expect(last(shop, (hour) => (hour < 14 ? pace * shop(hour) : 0)).trace).toEqual({
        kind: 'gap',
        from: 14 * HOUR,
        to: DAY,
        rows: 600,
      });
  });

  it.each([
    ['the night', shop, shop],
    ['rows that ebb away', shop, (hour) => shop(hour) * Math.max(0, Math.min(1, (16 - hour) / 4)) ** 2],
    ['a batch that ran at another time', (hour) => (hour === 3 ? 900 : 0), (hour) => (hour === 7 ? 900 : 0)],
    ['rows that were caught up on', shop, (hour) => (hour === 14 ? 500 : hour >= 10 && hour < 14 ? 0 : shop(hour))],
    ['a few rows that chance explains', (hour) => shop(hour) / 25, (hour) => (hour < 15 ? shop(hour) / 25 : 0)],
  ])('is not %s', (_, usual, today) => expect(last(usual, today).status).toBe('pass'));

  it('is not found in a table that is filled in bursts', () => {
    const { uniform } = chance();
    expect(
      indexesOf(
        judge(300, () => byHour(() => (uniform() < 0.3 ? 500 : 0))),
        'fail',
      ),
    ).toEqual([]);
  });
});

describe('a source', () => {
  const usual = { a: 600, b: 300, c: 100 };
  const last = (today, earlier = () => usual) => judge(29, (day) => bySource(day === 28 ? today : earlier(day)))[28];

  it('fails when it is gone, also as one of many', () => {
    expect(last({ a: 600, c: 100 }).trace).toMatchObject({ column: 'feed', values: ['b'], rows: 300, wholly: true });
    expect(last({ a: 600, b: 2 }).trace).toMatchObject({ values: ['b', 'c'], wholly: false });
    const many = Object.fromEntries(range(0, 12).map((at) => [`s${at}`, 100]));
    expect(last({ ...many, s3: 0 }, () => many).trace).toMatchObject({ values: ['s3'] });
  });

  it('needs the count to show its loss, in a column that is not named like one', () => {
    const kinds = (day, others) => ({ a: 400 * others, b: 300 * others, c: 220 * others, d: day === 28 ? 0 : 80 });
    const status = (make) => judge(29, (day) => bySource(make(day)), [])[28].status;
    expect(status((day) => kinds(day, day === 28 ? 1.03 : 1))).toBe('pass');
    expect(status((day) => ({ a: 700, b: day === 28 ? 0 : 300 }))).toBe('fail');
  });

  it.each([
    ['was renamed', { a: 600, b2: 300, c: 100 }],
    ['was merged into another', { a: 900, c: 100 }],
    ['was fading', { a: 600, c: 100 }, (day) => ({ ...usual, b: day < 25 ? 300 : 20 })],
    ['comes and goes', { a: 600, c: 100 }, (day) => ({ ...usual, b: day % 5 === 1 ? 0 : 300 })],
    ['rests on that day of the week', { a: 600, c: 100 }, (day) => ({ ...usual, b: day % 7 === 0 ? 0 : 300 })],
  ])('is not gone if it %s', (_, today, earlier) => expect(last(today, earlier).status).toBe('pass'));
});

describe('repeats', () => {
  it.each([
    [0, 1000, 5, 'pass'],
    [0, 1000, 30, 'warn'],
    [0, 1400, 400, 'fail'],
    [0, 400_000, 80_000, 'pass'],
    [30, 2000, 120, 'pass'],
    [30, 2000, 1030, 'fail'],
    [900, 3000, 2900, 'pass'],
  ])('where %d of 1,000 rows usually are, %d rows with %d are a %s', (usual, rows, repeats, status) => {
    const judged = judge(29, (day) => ({
      sources: {},
      ...(day === 28 ? { rows, repeats } : { rows: 1000, repeats: usual }),
    }));
    expect(judged[28].status).toBe(status);
  });
});
