import { expect, it } from 'vitest';
import {
  blameBadRows,
  blameValues,
  blameVolume,
  partsWell,
  RECENT,
  WEEKLY,
  WINDOW,
} from '../../src/checks/cause/blame.ts';
import { binNumbers, labelsChange, numbersChange } from '../../src/checks/cause/values.ts';
import { range } from '../drift/series.ts';

const [FEED, CITY, TIME] = [0, 1, 2];

function draw(count, seed = 1) {
  let state = seed * 7919;
  const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const row = () => ({
    feed: `f${Math.floor(4 * random())}`,
    city: `c${Math.floor(80 * random() ** 2)}`,
    time: 1000 * random(),
    luck: random(),
  });
  return range(0, count).map(row);
}
const axesOf = (rows) => [
  { labels: rows.map(({ feed }) => feed), handicap: 0 },
  { labels: rows.map(({ city }) => city), handicap: 0 },
  { numbers: rows.map(({ time }) => time), units: () => [100, 10, 1], handicap: 0 },
];
const blame = (isBad, rows = draw(5000)) =>
  blameBadRows(
    axesOf(rows),
    rows.map((row) => Number(isBad(row))),
  );

it('blames values, their combinations, and a round time', async () => {
  expect(await blame(({ city, luck }) => (city === 'c2' && luck > 0.5) || luck < 0.002)).toEqual([
    { axis: CITY, values: ['c2'] },
  ]);
  expect(await blame(({ city }) => city === 'c1' || city === 'c9')).toEqual([{ axis: CITY, values: ['c1', 'c9'] }]);
  expect(await blame(({ feed, time, luck }) => feed === 'f1' && time >= 700 && luck < 0.6)).toEqual([
    { axis: FEED, values: ['f1'] },
    { axis: TIME, from: 700, to: Infinity },
  ]);
});

it('blames nothing for bad rows that fall at random', async () => {
  const found = await Promise.all(
    range(1, 41).map((seed) => blame(({ luck }) => luck < seed ** 2 / 4000, draw(1500, seed))),
  );
  expect(found.filter(Boolean)).toEqual([]);
});

it('blames nothing where a slice would be only a part of the story', async () =>
  expect(await blame(({ city, feed, time }) => city === 'c0' || (feed === 'f2' && time > 750))).toBeUndefined());

it('lets other work have a turn between any two columns', async () => {
  let [turns, isOver] = [0, false];
  const count = () => isOver || setImmediate(() => count(turns++));
  count();
  await blame(({ city }) => city === 'c1');
  isOver = true;
  expect(turns).toBeGreaterThan(6);
});

it('demands a sharp contrast, and most of the bad rows unless the others are allowed', () => {
  const split = (bad, others) => ({ inside: { bad, rows: 1000 }, outside: { bad: others, rows: 9000 } });
  expect([split(500, 50), split(4, 0), split(100, 95), split(300, 310)].map((each) => partsWell(each, 0))).toEqual([
    true,
    false,
    false,
    false,
  ]);
  expect(partsWell(split(300, 310), 0.05)).toBe(true);
});

/** A window, recent days and earlier weeks. `edit` gives the rows that take the place of one. */
function history(edit) {
  const rows = draw(6000).flatMap((row, at) => edit({ ...row, group: [WINDOW, RECENT, WEEKLY][at % 3] }));
  return { rows, axes: axesOf(rows), groups: rows.map(({ group }) => group) };
}

async function volume(edit) {
  const { axes, groups } = history(edit);
  const rows = groups.filter((group) => group === WINDOW).length;
  return (await blameVolume(axes, groups, { rows, gap: rows - 2000, ofSegment: false }))?.terms;
}

it('blames the rows that are missing or doubled, but not a trend or an even loss', async () => {
  const times = (count, picks) => (row) => Array(row.group === WINDOW && picks(row) ? count : 1).fill(row);
  expect(await volume(times(0, ({ feed }) => feed === 'f1'))).toEqual([{ axis: FEED, values: ['f1'] }]);
  expect(await volume(times(2, ({ feed }) => feed === 'f1'))).toEqual([{ axis: FEED, values: ['f1'] }]);
  const halved = times(0, ({ luck }) => luck < 0.5);
  expect(await volume(halved)).toBeUndefined();
  expect(await volume((row) => halved({ ...row, feed: row.group === WEEKLY ? row.feed : 'f0' }))).toBeUndefined();
});

async function values(valueOf) {
  const { rows, axes, groups } = history((row) => row);
  const { bins, size } = binNumbers(
    rows.map(valueOf),
    groups.map((group) => group === WINDOW),
  );
  return (await blameValues(axes, groups, bins, size))?.terms;
}

it('blames the slice whose values changed, and not one that is always unlike the rest', async () => {
  const usual = ({ feed, luck }) => luck * (feed === 'f0' ? 100 : 1);
  const scaled = (picks) => (row) => usual(row) * (picks(row) ? 100 : 1);
  const third = [{ axis: FEED, values: ['f3'] }];
  expect(await values(scaled(({ group, feed }) => group === WINDOW && feed === 'f3'))).toEqual(third);
  expect(await values(scaled(({ group, feed }) => group !== WEEKLY && feed === 'f3'))).toEqual(third);
  expect(await values((row) => row.luck * (row.group === WINDOW ? 3 : 1))).toBeUndefined();
  expect(await values(usual)).toBeUndefined();
});

it('words a change by what moved', () => {
  const before = range(4070, 4170);
  const after = (change) => numbersChange('amount', before.map(change), before);
  expect(after((value) => value / 100)).toBe('the median amount went from 4,120 to 41.2');
  expect(after((value) => (value % 2 ? 0 : value))).toBe('the share of rows with amount = 0 went from 0% to 50%');
  expect(after((value) => (value % 4 ? value : null))).toBe(
    'the share of rows with amount IS NULL went from 0% to 25%',
  );
  expect(numbersChange('amount', [1, 2, 3], before)).toBeUndefined();
  expect(labelsChange('status', Array(30).fill(undefined), Array(30).fill('paid'))).toBe(
    "the share of rows with status = 'paid' went from 100% to 0%",
  );
});
