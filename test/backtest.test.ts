import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { backtestWith } from '../src/authoring/backtest.ts';
import { storyOf } from '../src/cli/render/backtest.ts';
import { contractOf, NOW, onEveryWarehouse } from './checks/support.ts';
import { scratch, tripline } from './support/tripline.ts';

const HOSTILE = '<img src=x>\u001b[2J';

/** 200 rows on each day from 1 January 2026, but for the days that `rows` names. */
function backtestOn(days, rows, options) {
  const lines = Array.from({ length: days }, (_, day) => {
    const date = new Date(Date.UTC(2026, 0, 1 + day)).toISOString().slice(0, 10);
    return `${date},${HOSTILE}\n`.repeat(rows[date] ?? 200);
  });
  const implementation = { check: 'volume', timeColumn: 'day', groupBy: 'shop' };
  const { folder } = scratch({
    'sales.csv': `day,shop\n${lines.join('')}`,
    'sales.yaml': {
      ...{ apiVersion: 'v3.1.0', kind: 'DataContract', id: 'sales', version: '1.0.0', status: 'active' },
      schema: [
        {
          name: 'sales',
          quality: [{ id: 'rows', type: 'custom', engine: 'tripline', implementation }],
          properties: [{ name: 'day', logicalType: 'date', required: true }, { name: 'shop' }],
        },
      ],
    },
  });
  const args = ['backtest', 'sales.yaml', '--source', 'sales.csv', ...options.split(' ')];
  return tripline(args, { cwd: folder }).then((outcome) => ({ ...outcome, folder }));
}

const FAULTS = { '2026-02-03': 0, '2026-02-04': 400, '2026-02-10': 80 };

it('gives a result for every window, and none depends on later rows', async () => {
  const range = '--from 2026-01-10 --to 2026-02-12 --format json';
  const [{ code, stdout, stderr }, later] = await Promise.all([
    backtestOn(42, FAULTS, range),
    backtestOn(80, { ...FAULTS, '2026-02-12': 9000 }, range),
  ]);
  const { results, trips, notReplayed } = JSON.parse(stdout);
  expect(code).toBe(0);
  expect(stderr).toContain('Replayed 1 of 1');
  expect(results).toHaveLength(33);
  expect(results[0]).toMatchObject({ status: 'learning', window: { start: '2026-01-10T00:00:00.000Z' } });
  expect(trips).toMatchObject([
    { start: '2026-02-03T00:00:00.000Z', end: '2026-02-05T00:00:00.000Z', checks: ['rows'], windows: 2 },
    { start: '2026-02-10T00:00:00.000Z', windows: 1 },
  ]);
  expect(notReplayed).toContainEqual({ id: 'sales.day.required', kind: 'required' });
  // A result's query names the file, and each run has a folder of its own.
  const withoutSql = (text) => JSON.parse(text, (key, value) => (key === 'sql' ? undefined : value));
  expect(withoutSql(later.stdout)).toEqual(withoutSql(stdout));
});

it('draws the series in the terminal and in a page, where text stays text', async () => {
  const { stdout, folder } = await backtestOn(42, FAULTS, '--from 2026-01-25 --to 2026-02-12 --html report.html');
  const page = readFileSync(join(folder, 'report.html'), 'utf8');
  expect(stdout.match(/[┤│].*X/g)).toHaveLength(3);
  for (const text of [stdout, page]) {
    expect(text).toContain('The contract would have tripped 2 times.');
    expect(text).toMatch(/Not replayed.*sales\.day\.required/);
    expect(text).not.toContain('\u001b');
  }
  expect(page.match(/<g class="fail">/g)).toHaveLength(3);
  expect(page).toContain('&#60;img src=x&#62;');
  expect(page).not.toMatch(/<img|<script|https?:/);
});

it('claims nothing when no window could be judged, and refuses a range that runs backwards', async () => {
  const [young, backwards] = await Promise.all([
    backtestOn(5, {}, '--from 2026-01-01 --to 2026-01-06'),
    backtestOn(5, {}, '--from 2026-01-06 --to 2026-01-01'),
  ]);
  expect(young).toMatchObject({ code: 0, stdout: expect.stringContaining('No window could be judged.') });
  expect(backwards).toMatchObject({ code: 2, stderr: '--from must be before --to.\n' });
});

const TIMED = (properties) => `
  schema:
    - name: sales
      quality:
        - { type: custom, engine: tripline, implementation: { check: deadline, timeColumn: sold_at, by: '06:00' } }
      properties: [{ name: sold_at, logicalType: timestamp }, { name: amount, required: true }, ${properties}]
  slaProperties: [{ property: latency, value: 30, unit: h, element: sales.sold_at }]`;

onEveryWarehouse(
  'a backtest of freshness and deadlines',
  (engine) => {
    it('finds a late load by its load time, and without one claims only the gaps', async () => {
      // Each day is loaded at 03:00. The 5th came at 09:00, and the 9th never did.
      const data = await engine.tables(`
        CREATE TABLE sales AS SELECT timestamp '2026-01-01 00:00:00' + i * interval '1 hour' AS sold_at,
          timestamp '2026-01-02 03:00:00' + (i - i % 24 + CASE WHEN i - i % 24 = 96 THEN 6 ELSE 0 END) * interval '1 hour' AS loaded_at,
          nullif(i, 7) AS amount,
          CASE WHEN i < 48 OR (i >= 240 AND i % 24 <> 20) THEN timestamp '2026-01-02 03:00:00' + (i - i % 24) * interval '1 hour' END AS ingested_at
        FROM (SELECT CAST(n AS integer) AS i FROM generate_series(0, 335) AS s(n)) AS s WHERE i - i % 24 <> 192`);
      const warehouse = data.open({ timeout: 60_000 });
      const range = { from: Date.UTC(2026, 0, 3), to: Date.UTC(2026, 0, 14) };
      const replay = async (properties) => {
        const found = await backtestWith(
          contractOf(TIMED(properties)),
          { warehouse, schema: data.schema },
          { range, now: NOW },
        );
        const days = (kind, status) =>
          found.results.flatMap((each) =>
            each.kind === kind && each.status === status ? new Date(each.window.start).getUTCDate() : [],
          );
        return { ...found, days, story: storyOf(contractOf(TIMED(properties)), range, found) };
      };
      try {
        const timed = await replay('{ name: loaded_at, logicalType: timestamp }');
        expect(timed.results.filter(({ status }) => status === 'error')).toEqual([]);
        expect([timed.days('deadline', 'fail'), timed.days('freshness', 'fail')]).toEqual([
          [6, 10],
          [6, 10, 11],
        ]);
        expect(timed.days('deadline', 'pass')).toHaveLength(9);
        expect(timed.story.headline).toMatch(
          /^The contract would have tripped 2 times. \d+ checks were not replayed. 1 check fails today.$/,
        );
        expect(timed.story.today).toMatchObject([{ id: 'sales.amount.required' }]);

        // The rows of the 3rd to the 10th have no load time, and nor has one of each later day.
        const patchy = await replay('{ name: ingested_at, logicalType: timestamp }');
        expect([patchy.days('deadline', 'pass'), patchy.days('freshness', 'pass')]).toEqual([
          [3, 12, 13],
          [3, 13],
        ]);

        const untimed = await replay('');
        expect([untimed.days('deadline', 'fail'), untimed.days('freshness', 'fail')]).toEqual([[10], []]);
        expect([untimed.days('deadline', 'pass'), untimed.days('freshness', 'pass')]).toEqual([[], []]);
        expect(untimed.story.headline).toMatch(/at least once. On \d+ days .* a late load would not show in/);
      } finally {
        await warehouse.close();
      }
    });
  },
  ['parquet', 'csv'],
);
