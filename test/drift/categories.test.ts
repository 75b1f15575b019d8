import { describe, expect, it } from 'vitest';
import { categoriesModel, categorySummary, MOST_CATEGORIES } from '../../src/drift/categories.ts';
import { walk } from '../../src/drift/walk.ts';
import { DAY } from '../../src/time/duration.ts';
import { chance, indexesOf, range, seriesOf } from './series.ts';

const USUAL = { card: 6000, cash: 2500, gift: 1300, cheque: 200 };

function summaryOf({ nulls = 0, ...counts }) {
  const entries = Object.entries(counts).filter(([, rows]) => rows > 0);
  return categorySummary(
    entries,
    entries.reduce((sum, [, rows]) => sum + rows, nulls),
    nulls,
  );
}

function judge(days, counts, settings = {}) {
  return walk(
    categoriesModel({ size: DAY, ...settings }),
    seriesOf(days, (day) => summaryOf(counts(day))),
  );
}

function lastDay(change, settings) {
  const { poisson } = chance();
  const usual = () => Object.fromEntries(Object.entries(USUAL).map(([name, rows]) => [name, poisson(rows)]));
  return judge(30, (day) => (day < 29 ? usual() : { ...USUAL, ...change }), settings)[29];
}

describe('categories', () => {
  const CHANGES = [
    [{ card: 3000, cash: 5000, gift: 1800 }, 'fail', '"card" went from 60% to 30% of rows'],
    [{ card: 4500, crypto: 1500 }, 'fail', '1 new value ("crypto") in 15% of rows'],
    [{ crypto: 50 }, 'warn', '1 new value ("crypto") in 0.5% of rows'],
    [{ gift: 0 }, 'fail', '1 vanished value ("gift") had 13% of rows before'],
    [{ cheque: 0 }, 'warn', '1 vanished value ("cheque") had 2% of rows before'],
    [{ nulls: 10_000 }, 'fail', '50% of rows are NULL, against 0% before'],
    [{ card: 0, cash: 0, gift: 0, cheque: 0, nulls: 100 }, 'fail', '100% of rows are NULL'],
    [{}, 'pass', 'Tuesdays usually stay under 0.10'],
  ];

  it.each(CHANGES)('%j is a %s', (change, status, message) =>
    expect(lastDay(change)).toMatchObject({ status, message: expect.stringContaining(message) }),
  );

  it.each(CHANGES)('names no value of a classified column (%#)', (change, status) => {
    const judgement = lastDay(change, { classified: true });
    expect(judgement.status).toBe(status);
    expect(JSON.stringify(judgement)).not.toMatch(/card|cash|gift|cheque|crypto/);
  });

  it('takes a fixed limit on the shift', () =>
    expect(lastDay({ card: 5500, cash: 3000 }, { shift: { fail: 0.03 } }).status).toBe('fail'));

  it('expects a value that comes only at weekends', () =>
    expect(
      indexesOf(
        judge(60, (day) => ({ ...USUAL, brunch: day % 7 >= 5 ? 4000 : 0 })),
        'warn',
        'fail',
      ),
    ).toEqual([]));

  it('takes no value that crosses the cut for new or vanished', () => {
    const { poisson } = chance();
    const longTail = () => Object.fromEntries(range(1, 600).map((rank) => [`v${rank}`, poisson(3000 / rank)]));
    expect(summaryOf(longTail()).top).toHaveLength(MOST_CATEGORIES);
    expect(indexesOf(judge(40, longTail), 'warn', 'fail')).toEqual([]);
  });

  it('accepts values that are always new, until one fills the window', () => {
    const unique = (day) => Object.fromEntries(range(0, 400).map((id) => [`${day}-${id}`, 1]));
    expect(
      indexesOf(
        judge(30, (day) => (day === 29 ? { none: 400 } : unique(day))),
        'warn',
        'fail',
      ),
    ).toEqual([29]);
  });
});
