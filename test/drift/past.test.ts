import { expect, it } from 'vitest';
import { judgePast } from '../../src/drift/past.ts';
import { DAY } from '../../src/time/duration.ts';
import { MONDAY, seriesOf } from './series.ts';

const NOW = MONDAY + 100 * DAY;
const purge = (last) => (day) => ({ rows: day < last ? 0 : 1000 });
const afterPurge = (last) => (day) => (day < 40 ? { held: 0, rows: 0, purgedAt: MONDAY + 60 * DAY } : purge(last)(day));

it.each([
  ['late rows and erasures', (day) => ({ rows: day % 2 ? 1100 : 950 }), {}, undefined],
  ['a rolling purge after ten days away', purge(10), { elapsed: 10 * DAY }, undefined],
  ['a purge of a third', purge(33), {}, 'warn'],
  ['one day that is gone', (day) => ({ rows: day === 50 ? 0 : 1000 }), {}, 'warn'],
  ['a purge of nearly all', purge(98), {}, 'fail'],
  ['a purge to the declared retention', purge(70), { retention: 30 * DAY }, undefined],
  ['a purge far beyond it', purge(98), { retention: 30 * DAY }, 'fail'],
  [
    'the loss of newer rows, whatever the retention',
    (day) => ({ rows: day > 30 ? 0 : 1000 }),
    { retention: DAY },
    'fail',
  ],
  ['a purge like the last', afterPurge(80), {}, undefined],
  ['a purge far beyond the last', afterPurge(99), {}, 'fail'],
  ['a queue that drains', (day) => ({ held: day > 97 ? 1000 : 0, rows: 0 }), { elapsed: 0 }, undefined],
])('judges %s', (_, make, settings, status) => {
  const past = seriesOf(100, make).map(({ window, summary }) => ({ window, held: 1000, ...summary }));
  expect(judgePast(past, { now: NOW, elapsed: DAY, ...settings })?.status).toBe(status);
});
