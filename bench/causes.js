// Plants faults in known slices of a made-up shop's orders, and counts how often the cause names the slice.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { DuckDBInstance } from '@duckdb/node-api';
import { findCauses } from '../src/checks/cause/find.ts';
import { runChecks } from '../src/checks/run/run.ts';
import { parseContract } from '../src/contract/load.ts';
import { openFolder } from '../src/warehouse/duckdb/warehouse.ts';

const text = (value) => ({ type: 'string', default: value });
const { values: options } = parseArgs({
  options: {
    seed: text('1'),
    rounds: text('3'),
    daily: text('1500'),
    only: text(''),
    verbose: { type: 'boolean' },
  },
});

let state = (Number(options.seed) * 7919) % 2147483647;
const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
const pick = (items) => items[Math.floor(random() * items.length)];
/** SQL for a number from 0 to 1 that is fixed for each row, and unrelated to any other. */
const dice = (key = 'id') => `(md5_number_lower(${key} || '/${random()}') % 1000000 / 1e6)`;
const oneOf = (items, roll) => `['${items.join("', '")}'][1 + floor(${items.length} * ${roll})::INT]`;
const ago = (days) => `TIMESTAMPTZ '2026-03-12' - INTERVAL ${Math.round(days * 1440)} MINUTE`;
const LAST_DAY = `placed_at >= ${ago(1)}`;
const COUNTRIES = 'US DE GB BR FR IN JP MX ES IT CA AU NL SE PL'.split(' ');

// Weekends are quieter and use the app more, evenings are busy, prices differ by country, and a release is rolling out.
const db = await (await DuckDBInstance.create(':memory:', { threads: '2' })).connect();
await db.run(`SET TimeZone = 'UTC';
  CREATE TABLE drawn AS SELECT id, ${ago(42)} + INTERVAL (day * 86400 + floor(86400 * sqrt(${dice()}))) SECOND AS placed_at,
    day, isodow(placed_at) > 5 AS weekend, ${oneOf(COUNTRIES, `pow(${dice()}, 2)`)} AS country
  FROM (SELECT range AS id, range % 42 AS day FROM range(${42 * Number(options.daily)}))
  WHERE ${dice()} < (0.9 + 0.1 * ${dice('day')}) * CASE WHEN weekend THEN 0.7 ELSE 1 END;
  CREATE TABLE orders AS SELECT id, placed_at, country,
    CASE WHEN ${dice()} < CASE WHEN weekend THEN 0.6 ELSE 0.35 END THEN 'app' ELSE ${oneOf(['web', 'web', 'partner'], dice())} END AS source,
    CASE WHEN ${dice()} < (day - 28) / 18 THEN 'r8' ELSE 'r7' END AS release,
    1 + floor(300 * pow(${dice()}, 3))::INT AS shop_id, ${dice()} < 0.15 AS is_gift,
    ${oneOf(['paid', 'paid', 'paid', 'open', 'refunded'], dice())} AS status,
    ${oneOf(['a', 'b', 'c', 'd', 'e', 'f'], dice())} AS undeclared, 'SKU' || id % 5000 AS sku, 'b' || day AS batch,
    round(exp(3.5 + ${dice('country')} + 0.7 * sqrt(-2 * ln(1e-6 + ${dice()} * 0.999)) * cos(2 * pi() * ${dice()})), 2) AS amount
  FROM drawn`);

const country = (from, to) => `country = '${pick(COUNTRIES.slice(from, to))}'`;
const lost = (slice, share = 1, noise = 0, meant = slice) => ({
  kind: 'required',
  slice: meant,
  set: { sku: `CASE WHEN ((${slice}) AND ${dice()} < ${share}) OR ${dice()} < ${noise} THEN NULL ELSE sku END` },
});
const copies = (slice, times, meant = slice) => ({
  kind: 'volume',
  slice: meant,
  copies: [`(${slice}) AND ${LAST_DAY}`, times],
});
const changed = (kind, column, slice, value, { meant = slice, days = 1 } = {}) => ({
  kind,
  slice: meant,
  set: { [column]: `CASE WHEN (${slice}) AND placed_at >= ${ago(days)} THEN ${value} ELSE ${column} END` },
});
const amounts = (...how) => changed('distribution', 'amount', ...how);

/** A `slice` of null says that no declared column explains the fault. */
const FAULTS = {
  'nulls: a country, amid noise': () => lost(country(0, 15), 0.4, 0.002),
  'nulls: three shops': () => lost(`shop_id IN (${[2, 5, 9].map((first) => first + Math.floor(3 * random()))})`),
  'nulls: gifts on one source': () => lost(`is_gift AND source = '${pick(['app', 'web'])}'`, 0.5),
  'nulls: a country, a source and a time': () =>
    lost(`${country(0, 4)} AND source = 'app' AND placed_at >= ${ago(3 + 9 * random())}`, 0.8),
  'nulls: three hours': (start = 2 + 30 * random()) =>
    lost(`placed_at BETWEEN ${ago(start)} AND ${ago(start - 0.125)}`),
  'nulls: the new release': () => lost("release = 'r8'", 0.1),
  'nulls: an undeclared column': () => lost("undeclared = 'c'", 0.5, 0, null),
  'nulls: large amounts': () => lost(`amount > ${Math.round(100 + 200 * random())}`),
  'nulls: commoner in some countries': () => lost(`${dice()} < 0.01 + 0.04 * ${dice('country')}`, 1, 0, null),
  'nulls: a few at random': () => lost('false', 0, (5 + 30 * random()) / 42 / Number(options.daily), null),
  'keys: a source on one day': (slice = `source = 'partner' AND placed_at::DATE = DATE '2026-03-02'`) => ({
    kind: 'unique',
    slice,
    copies: [slice, 2],
  }),
  'keys: at random': () => ({ kind: 'unique', slice: null, copies: [`${dice()} < 0.001`, 2] }),
  'volume: a source is gone': () => copies(`source = '${pick(['app', 'web'])}'`, 0),
  'volume: a source stops': () => copies(`source IN ('app', 'web') AND placed_at >= ${ago(0.4 + 0.2 * random())}`, 0),
  'volume: hours are lost': () => copies(`placed_at BETWEEN ${ago(0.45)} AND ${ago(0.1)}`, 0),
  'volume: a source thrice': () => copies(`source = '${pick(['app', 'web', 'partner'])}'`, 3),
  'volume: evenly halved': () => copies(`${dice()} < 0.5`, 0, null),
  'volume: evenly doubled': () => copies('true', 2, null),
  'unit: a small country, in cents': () => amounts(country(3, 12), 'amount * 100'),
  'unit: a country, since a time': () =>
    amounts(`${country(0, 3)} AND placed_at >= ${ago(0.3 + 0.2 * random())}`, 'amount / 100'),
  'unit: a country, for three days': () => amounts(country(1, 8), 'amount * 1000', { days: 3 }),
  'unit: a source, in another currency': () => amounts(`source = '${pick(['app', 'web'])}'`, 'amount * 2.5'),
  'unit: all rows': () => amounts('true', 'amount * 100', { meant: null }),
  'unit: an undeclared column': () => amounts("undeclared = 'c'", 'amount * 100', { meant: null }),
  'categories: a source sends a new one': () =>
    changed('categories', 'status', `source = '${pick(['app', 'partner'])}'`, "'PAID'"),
  'categories: at random': () => changed('categories', 'status', `${dice()} < 0.4`, "'open'", { meant: null }),
};

const drift = (check) => [{ type: 'custom', engine: 'tripline', implementation: { check, timeColumn: 'placed_at' } }];
const properties = [
  { name: 'id', logicalType: 'integer', unique: true },
  { name: 'placed_at', logicalType: 'timestamp' },
  ...['country', 'source', 'release', 'batch'].map((name) => ({ name, logicalType: 'string' })),
  { name: 'shop_id', logicalType: 'integer' },
  { name: 'is_gift', logicalType: 'boolean' },
  { name: 'status', logicalType: 'string', quality: drift('categories') },
  { name: 'sku', logicalType: 'string', required: true },
  { name: 'amount', logicalType: 'number', quality: drift('distribution') },
];
const head = { apiVersion: 'v3.1.0', kind: 'DataContract', id: 'orders', version: '1.0.0', status: 'active' };
const schema = [{ name: 'orders', quality: drift('volume'), properties }];
const contract = parseContract(JSON.stringify({ ...head, schema }), 'orders.odcs.json');

const folder = mkdtempSync(join(tmpdir(), 'tripline-causes-'));
process.on('exit', () => rmSync(folder, { recursive: true }));
const spent = { checks: 0, causes: 0 };
async function timed(part, work) {
  const before = process.cpuUsage();
  const answer = await work();
  const { user, system } = process.cpuUsage(before);
  spent[part] += user + system;
  return answer;
}

/** A cause is right when its rows and the slice's, in the table as it should have been, are four fifths the same. */
async function trial({ kind, slice, set = { id: 'id' }, copies: [copied, times] = ['false', 1] }) {
  const replaced = Object.entries(set).map(([name, sql]) => `${sql} AS ${name}`);
  await db.run(`COPY (SELECT * EXCLUDE (copy) REPLACE (${replaced})
    FROM (SELECT *, unnest(range(CASE WHEN ${copied} THEN ${times} ELSE 1 END)) AS copy FROM orders))
    TO '${join(folder, 'orders.parquet')}'`);
  const warehouse = openFolder(folder, { timeout: 120_000 });
  const given = { warehouse, now: new Date('2026-03-12T00:30:00Z'), onError: console.error };
  const { results } = await timed('checks', () => runChecks(contract, given));
  const result = results.find((each) => each.kind === kind && ['fail', 'warn'].includes(each.status));
  const [cause] = result ? await timed('causes', () => findCauses(contract, [result], given)) : [];
  await warehouse.close();
  if (options.verbose) console.log(`    ${slice}\n      ${result?.status}: ${cause?.summary}`);
  if (!result) return 'missed';
  if (!cause) return slice ? 'silent' : 'right';
  if (!slice) return 'wrong';
  const reader = await db.runAndReadAll(`SELECT count(*) FILTER (said AND meant) / count(*) FILTER (said OR meant)
    FROM (SELECT coalesce(${cause.where}, false) AS said, ${slice} AS meant FROM orders WHERE ${result.window ? LAST_DAY : 'true'})`);
  return reader.getRowsJS()[0][0] >= 0.8 ? 'right' : 'wrong';
}

const outcomes = [];
for (const [name, fault] of Object.entries(FAULTS).filter(([name]) => name.includes(options.only))) {
  const own = [];
  for (let round = 0; round < Number(options.rounds); round++) own.push(await trial(fault()));
  console.log(`${name.padEnd(40)} ${own.join(' ')}`);
  outcomes.push(...own);
}
const tally = ['right', 'wrong', 'silent', 'missed'].map(
  (each) => `${outcomes.filter((one) => one === each).length} ${each}`,
);
console.log(`Of ${outcomes.length} faults: ${tally.join(', ')}.`);
console.log(`The searches took ${(spent.causes / spent.checks).toFixed(1)} times the CPU of the checks.`);
