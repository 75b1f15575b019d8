/**
 * How often the default drift checks fail healthy days, and how many planted faults they catch, on real series from
 * vega-datasets. Each is replayed as it is, and then with a fault on about every ninth day. `-- SEED` plants others.
 */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import { mean } from 'simple-statistics';
import { runChecks } from '../src/checks/run/run.ts';
import { parseContract } from '../src/contract/load.ts';
import { openFolder } from '../src/warehouse/duckdb/warehouse.ts';

const vega = (name) => `'${fileURLToPath(import.meta.resolve(`../node_modules/vega-datasets/data/${name}`))}'`;
const WARM_UP = 28;
const ZONES = {
  LAX: 'Los_Angeles',
  PHX: 'Phoenix',
  SLC: 'Denver',
  MSP: 'Chicago',
  STL: 'Chicago',
  DTW: 'Detroit',
  EWR: 'New_York',
  MIA: 'New_York',
};

/** For each check, what its faults do to a day. `place` runs from 0 to 1 through the day's rows, and `luck` is random. */
const FAULTS = {
  volume: [
    { copies: '0' },
    { copies: '(place < 0.6)::INT', timed: true },
    { copies: '(place NOT BETWEEN 0.3 AND 0.6)::INT', timed: true },
    { copies: '(feed <> 0)::INT' },
    { copies: '2' },
    { copies: '1 + (luck < 0.4)::INT' },
    { copies: '(luck < 0.5)::INT', subtle: true },
  ],
  distribution: [{ amount: 'amount * 60' }, { amount: 'if(luck < 0.3, 0, amount)' }, { amount: 'abs(amount)' }],
  categories: [
    { label: 'lower(label)' },
    { label: 'if(luck < 0.3, NULL, label)' },
    { label: "if(luck < 0.3, 'new', label)" },
  ],
};

const SERIES = [
  ...Object.entries(ZONES).map(([airport, zone]) => ({
    group: `flights from ${Object.keys(ZONES).length} airports`,
    checks: Object.keys(FAULTS),
    timezone: `America/${zone}`,
    timed: true,
    rows: `SELECT date AS seen, destination AS label, delay AS amount FROM ${vega('flights-3m.parquet')}
           WHERE origin = '${airport}' AND date < '2001-07-01'`,
  })),
  {
    group: 'S&P 500 volume',
    checks: ['volume'],
    timezone: 'America/New_York',
    rows: `SELECT date AS seen, 'all' AS label, unnest(range(volume::BIGINT // 10000000)) AS amount
           FROM ${vega('sp500-2000.csv')} WHERE date >= '2015-01-01' AND date < '2019-01-01'`,
  },
];

const folder = mkdtempSync(join(tmpdir(), 'tripline-drift-'));
process.on('exit', () => rmSync(folder, { recursive: true }));
const db = await (await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' })).connect();
let state = Number(process.argv[2] ?? 1) * 7919;
const random = () => (state = (state * 48271) % 2147483647) / 2147483647;

/** Each day's status under one check, with the faults in `planted`. */
async function replay({ timezone, timed }, check, days, planted) {
  const pick = (key, otherwise) => {
    const cases = [...planted].map(([day, fault]) => `WHEN '${day}' THEN ${fault[key] ?? otherwise}`);
    return cases.length > 0 ? `CASE day ${cases.join(' ')} ELSE ${otherwise} END` : otherwise;
  };
  await db.run(`COPY (SELECT seen, 'feed ' || feed AS feed, ${pick('label', 'label')} AS label, ${pick('amount', 'amount')} AS amount
    FROM (SELECT *, unnest(range(${pick('copies', '1')})) FROM healthy)) TO '${join(folder, 'events.parquet')}'`);
  const on = (own) =>
    check === own && {
      quality: [{ id: 'drift', type: 'custom', engine: 'tripline', implementation: { check, timeColumn: 'seen' } }],
    };
  const properties = [
    { name: 'seen', ...(timed && { logicalType: 'timestamp', logicalTypeOptions: { defaultTimezone: timezone } }) },
    { name: 'feed' },
    { name: 'label', ...on('categories') },
    { name: 'amount', ...on('distribution') },
  ];
  const contract = {
    ...{ apiVersion: 'v3.1.0', kind: 'DataContract', id: 'events', version: '1.0.0', status: 'active' },
    customProperties: [{ property: 'tripline', value: { timezone } }],
    schema: [{ name: 'events', properties, ...on('volume') }],
  };
  const warehouse = openFolder(folder, { timeout: 300_000 });
  const range = { from: Date.parse(days[0]), to: Date.parse(days.at(-1)) + 2 * 86_400_000 };
  const options = { warehouse, range, now: new Date(), only: new Set(['drift']) };
  const { results } = await runChecks(parseContract(JSON.stringify(contract), 'events.odcs.json'), options);
  await warehouse.close();
  if (!results[0].window) throw new Error(results[0].message);
  // Midnight in America is on the same date in UTC.
  return new Map(results.map(({ window, status }) => [window.start.slice(0, 10), status]));
}

const share = (flags) => (100 * flags.filter(Boolean).length) / flags.length;
const scores = {};
for (const series of SERIES) {
  // The feeds are made up.
  await db.run(`CREATE OR REPLACE TABLE healthy AS
    SELECT *, seen::DATE::TEXT AS day, hash(seen, label, amount) % 4 AS feed, hash(amount, seen, label, 1) % 1000 / 1000 AS luck,
      percent_rank() OVER (PARTITION BY seen::DATE ORDER BY seen) AS place FROM (${series.rows})`);
  const days = (await db.runAndReadAll('SELECT DISTINCT day FROM healthy ORDER BY 1')).getRows().flat();
  const busy = days.slice(WARM_UP, -1);
  for (const check of series.checks) {
    const faults = FAULTS[check].filter(({ timed }) => series.timed || !timed);
    const planted = new Map();
    const gap = () => Math.ceil(9 * (0.5 + random()));
    for (let at = gap(); at < busy.length; at += gap()) planted.set(busy[at], faults[planted.size % faults.length]);

    const judged = [...(await replay(series, check, busy, new Map())).values()];
    const faulty = await replay(series, check, busy, planted);
    const statuses = (subtle) =>
      [...planted].flatMap(([day, fault]) => (Boolean(fault.subtle) === subtle ? faulty.get(day) : []));
    (scores[`${check}: ${series.group}`] ??= []).push({
      'false trips': share(judged.map((status) => status === 'fail')),
      'false warnings': share(judged.map((status) => status === 'warn')),
      caught: share(statuses(false).map((status) => status === 'fail')),
      ...(check === 'volume' && {
        'thinned noticed': share(statuses(true).map((status) => status === 'fail' || status === 'warn')),
      }),
    });
  }
}
const average = (all) =>
  Object.fromEntries(Object.keys(all[0]).map((key) => [key, Number(mean(all.map((each) => each[key])).toFixed(2))]));
console.table(Object.fromEntries(Object.entries(scores).map(([name, all]) => [name, average(all)])));
console.log('In percent of days. Each series weighs the same.');
