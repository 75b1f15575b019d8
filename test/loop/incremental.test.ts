import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { createRuntime } from '../../src/daemon/runtime.ts';
import { upkeep } from '../../src/daemon/worker.ts';
import { inventoryReader, stampFiles } from '../../src/loop/contracts/inventory.ts';
import { syncContracts } from '../../src/loop/contracts/sync.ts';
import { viewRuns } from '../../src/loop/runs/queries.ts';
import { runContract } from '../../src/loop/runs/run.ts';
import { gate } from '../../src/loop/gate.ts';
import { viewContract } from '../../src/loop/status.ts';
import { openStore } from '../../src/store/store.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { DAY, HOUR, MINUTE } from '../../src/time/duration.ts';
import { NEVER, orders, settle, useShops } from '../daemon/shop.ts';
import { describeWith, sql } from '../support/servers.ts';
import { installation, scratch } from '../support/tripline.ts';

const CRON = '*/5 * * * *';
const MINIMUM = 'orders.amount.minimum';

function appendOnly({ settings, amount, incremental, quality = [], ...rest } = {}) {
  const contract = orders({ settings: { schedule: CRON, ...settings }, amount, ...rest });
  const [object] = contract.schema;
  object.customProperties = [
    { property: 'tripline', value: { incremental: { column: 'at', fullScan: '03:00', ...incremental } } },
  ];
  object.quality = [{ id: 'rows', metric: 'rowCount', mustBeGreaterThan: 0 }, ...quality];
  object.properties[0].unique = true;
  object.properties.push({ name: 'at', logicalType: 'timestamp' });
  return contract;
}

describeWith(['postgres'], 'an append-only table', () => {
  const shops = useShops();

  /** `days` of 1,000 rows up to the clock, which the test turns by hand. The first run has been made. */
  async function start(options, { days = 10, amount = '10' } = {}) {
    const shop = await shops.open();
    const change = (text) => sql(shop.url(), text);
    let now = Date.parse('2026-01-15T12:00:00Z');
    const ago = (length) => `timestamptz '${new Date(now - length).toISOString()}'`;
    await change(`
      DROP TABLE sales.orders; CREATE TABLE sales.orders (id serial, amount integer, at timestamptz);
      INSERT INTO sales.orders (amount, at)
        SELECT ${amount}, ${ago(days * DAY)} + n * interval '86.4 s' FROM generate_series(1, ${days * 1000}) n;
      CREATE INDEX ON sales.orders (at); GRANT SELECT ON sales.orders TO checks; ANALYZE sales.orders`);

    const home = scratch({
      'tripline.yaml': { store: shop.config.store, warehouses: { shop: { url: shop.url('checks') } } },
    });
    const edit = async (changed) => {
      home.write('contracts/orders.yaml', appendOnly(changed));
      await syncContracts(runtime, await inventoryReader(config)(await stampFiles(config)));
    };
    const config = await loadConfig(join(home.folder, 'tripline.yaml'), {});
    const log = createLog('silent');
    const store = await openStore(config.store);
    onTestFinished(() => Promise.all([store.close(), config.close()]));
    const runtime = createRuntime(config, store, log, () => new Date(now));

    const self = {
      runtime,
      change,
      edit,
      pass: (length) => (now += length),
      add: (rows, value, age = 0) =>
        change(
          `INSERT INTO sales.orders (amount, at) SELECT ${value}, ${age === null ? 'NULL' : ago(age)} FROM generate_series(1, ${rows}) n`,
        ),
      /** The contract's state afterwards, and its latest results by id. */
      async run(trigger = 'schedule', cron = CRON) {
        now += MINUTE;
        await runContract(
          runtime,
          { contract: 'orders', trigger, cron, occasion: randomUUID() },
          new AbortController().signal,
        );
        const { state, results } = await viewContract(runtime, 'orders');
        return { state, ...Object.fromEntries(results.map((result) => [result.id, result])) };
      },
      async states(...triggers) {
        const states = [];
        for (const trigger of triggers) states.push((await self.run(trigger)).state);
        return states;
      },
      lastRun: async () => (await viewRuns(store.db, 'orders', { limit: 1 }))[0],
    };
    await edit(options);
    return { ...self, first: await self.run('edit') };
  }

  it('is not scanned by a scheduled run with freshness and drift, after one new day of 35', async () => {
    const drift = (check) => ({
      type: 'custom',
      engine: 'tripline',
      implementation: { check, timeColumn: 'at', window: '1d' },
    });
    const site = await start(
      {
        incremental: { fullScan: '0 3 * * 0' },
        quality: [drift('volume')],
        amount: { quality: [drift('distribution')] },
        slaProperties: [{ property: 'latency', value: 2, unit: 'h', element: 'orders.at' }],
      },
      { days: 34, amount: 'n % 100' },
    );
    expect(site.first[MINIMUM]).toMatchObject({ rows: 34_000, coverage: { scope: 'table' } });
    await site.change(`INSERT INTO sales.orders (amount, at)
      SELECT n % 100, timestamptz '2026-01-15 12:00Z' + n * interval '86.4 s' FROM generate_series(1, 1000) n; ANALYZE sales.orders`);
    site.pass(DAY);

    // The server says how it answers each query that the run sends.
    const { warehouse } = site.runtime.config.warehouses.get('shop');
    const [open, sent] = [warehouse.open, []];
    warehouse.open = async (signal) => {
      const session = await open(signal);
      const query = session.query.bind(session);
      return Object.assign(session, { query: (text) => (sent.push(text), query(text)) });
    };
    const after = await site.run();
    const rowsRead = ({ Plans = [], ...node }) =>
      Plans.reduce((sum, plan) => sum + rowsRead(plan), 0) +
      (node['Relation Name'] === 'orders'
        ? (node['Actual Rows'] + (node['Rows Removed by Filter'] ?? 0)) * node['Actual Loops']
        : 0);
    const reads = [];
    for (const text of sent.filter((each) => each.includes('"sales"."orders"')))
      reads.push(rowsRead((await site.change(`EXPLAIN (ANALYZE, FORMAT JSON) ${text}`))[0]['QUERY PLAN'][0].Plan));

    expect(reads.length).toBeGreaterThanOrEqual(5);
    expect(Math.max(...reads)).toBe(1042);
    expect(after).toMatchObject({
      state: 'healthy',
      [MINIMUM]: { rows: 1042, coverage: { scope: 'range', column: 'at', start: '2026-01-15T11:00:00.000Z' } },
      'orders.volume': { value: 1000, window: { start: '2026-01-15T00:00:00.000Z' } },
      'orders.at.freshness': { status: 'pass', value: 120 },
      'orders.id.unique': site.first['orders.id.unique'],
      rows: site.first.rows,
    });
    expect((await gate(site.runtime, 'orders')).gate).toBe('open');
  });

  it('counts the history in the full scan, and in every run while its loss is open', async () => {
    const volume = { type: 'custom', engine: 'tripline', implementation: { check: 'volume', timeColumn: 'at' } };
    const site = await start({ quality: [volume] }, { days: 34 });
    await site.change(`CREATE TABLE sales.saved AS SELECT * FROM sales.orders WHERE at < '2026-01-13';
      DELETE FROM sales.orders WHERE at < '2026-01-13';
      INSERT INTO sales.orders (amount, at)
        SELECT 10, timestamptz '2026-01-15 12:00Z' + n * interval '86.4 s' FROM generate_series(1, 600) n`);
    site.pass(13 * HOUR);
    expect((await site.run())['orders.volume']).toMatchObject({ status: 'pass', value: 1000 });
    site.pass(2 * HOUR);
    expect((await site.run())['orders.volume']).toMatchObject({
      status: 'fail',
      message: expect.stringContaining('have lost'),
    });
    expect(await site.states('recheck', 'schedule')).toEqual(['tripped', 'tripped']);
    await site.change('INSERT INTO sales.orders SELECT * FROM sales.saved');
    expect(await site.states('recheck', 'recheck')).toEqual(['recovering', 'healthy']);
  });

  it('reads a load of old rows whenever it comes, and holds it until it is repaired', async () => {
    const site = await start();
    site.pass(10 * HOUR);
    expect((await site.run())[MINIMUM]).toMatchObject({ status: 'pass', rows: 42 });
    await site.add(3, -1, 9 * HOUR);
    expect(await site.states('schedule', 'recheck')).toEqual(['healthy', 'tripped']);

    site.pass(2 * DAY);
    await site.add(500, 10);
    expect(await site.states('schedule', 'recheck', 'manual')).toEqual(Array(3).fill('tripped'));
    await site.change('UPDATE sales.orders SET amount = 1 WHERE amount < 0');
    expect(await site.states('recheck', 'recheck')).toEqual(['recovering', 'healthy']);
    expect((await site.run())[MINIMUM]).toMatchObject({ status: 'pass', rows: 500 });
  });

  it('does not restore after a repair that breaks another rule in old rows', async () => {
    const site = await start();
    await site.add(1, -1);
    await site.states('schedule', 'recheck');
    await site.change(
      'ALTER TABLE sales.orders ALTER id DROP NOT NULL; UPDATE sales.orders SET amount = 1, id = nullif(id, 5)',
    );
    expect(await site.run()).toMatchObject({ state: 'tripped', 'orders.id.required': { status: 'fail' } });
  });

  it.each([
    ['a tolerance', { settings: { checks: [{ match: 'minimum', tolerance: '1%' }] } }, -1],
    [
      'a percent rule',
      { amount: { quality: [{ metric: 'nullValues', unit: 'percent', mustBeLessThan: 1 }] } },
      'NULL::int',
    ],
  ])('lets no good rows dilute a failure under %s', async (_, options, bad) => {
    const site = await start(options);
    await site.add(10, bad);
    expect(await site.states('schedule', 'recheck')).toEqual(['healthy', 'tripped']);
    // Inside the span that failed, after it, through a full scan, and through an edit.
    await site.add(5000, 10, 10 * MINUTE);
    site.pass(DAY);
    await site.add(5000, 10);
    await site.edit({ ...options, name: 'Edited' });
    expect(await site.states('edit', 'recheck', 'schedule', 'manual')).toEqual(Array(4).fill('tripped'));
    await site.change('UPDATE sales.orders SET amount = 1 WHERE id = 10001');
    expect(await site.states('recheck')).toEqual(['tripped']);
    await site.change('DELETE FROM sales.orders WHERE coalesce(amount, -1) < 0');
    expect(await site.states('recheck', 'recheck')).toEqual(['recovering', 'healthy']);
  });

  it('reads further back before it fails a share on a handful of rows', async () => {
    const quality = [{ id: 'nulls', metric: 'nullValues', unit: 'percent', mustBeLessThan: 40 }];
    const site = await start(
      { amount: { quality }, incremental: { overlap: '0s' } },
      { amount: 'CASE WHEN n % 10 > 2 THEN 1 END' },
    );
    await site.add(3, 'NULL::int');
    expect((await site.run()).nulls).toMatchObject({ status: 'pass', coverage: { start: '2026-01-15T04:00:00.000Z' } });
    await site.add(30, 'NULL::int');
    expect((await site.run()).nulls).toMatchObject({ status: 'fail', rows: 33 });
  });

  it.each([
    ['a very late row', (site) => site.add(1, -1, 5 * DAY), MINIMUM],
    ['a row without a time', (site) => site.add(1, -1, null), MINIMUM],
    [
      'a duplicate',
      (site) => site.change('INSERT INTO sales.orders SELECT id, 7, at FROM sales.orders WHERE id = 1'),
      'orders.id.unique',
    ],
  ])('finds %s in the full scan, and no narrower read clears it', async (_, spoil, check) => {
    const site = await start();
    await spoil(site);
    site.pass(14 * HOUR);
    expect((await site.run())[check].status).toBe('pass');
    site.pass(HOUR);
    expect((await site.run())[check]).toMatchObject({ status: 'fail', value: 1, coverage: { scope: 'table' } });
    expect(await site.states('recheck', 'schedule', 'schedule', 'recheck')).toEqual(Array(4).fill('tripped'));
    await site.change('DELETE FROM sales.orders WHERE amount <> 10');
    expect(await site.states('recheck', 'recheck')).toEqual(['recovering', 'healthy']);
  });

  it('moves no mark on an error, and keeps one for each schedule', async () => {
    const hourly = { id: 'hourly', metric: 'nullValues', mustBe: 0, scheduler: 'cron', schedule: '0 * * * *' };
    const site = await start({ amount: { quality: [hourly] } });
    await site.add(1, 'NULL::int');
    site.pass(3 * HOUR);
    await site.add(1, 10);
    await site.states('schedule', 'schedule');
    expect((await site.run('schedule', '0 * * * *')).hourly).toMatchObject({
      status: 'fail',
      coverage: { scope: 'range' },
    });

    await site.add(1, -1);
    site.pass(3 * HOUR);
    await site.add(1, 10);
    await site.change('REVOKE SELECT ON sales.orders FROM checks; GRANT SELECT (id, at) ON sales.orders TO checks');
    expect((await site.run())[MINIMUM].status).toBe('error');
    await site.change('GRANT SELECT ON sales.orders TO checks');
    expect((await site.run())[MINIMUM]).toMatchObject({ status: 'fail', coverage: { scope: 'range' } });
  });

  it('reads everything for an edited rule, for a person, and where the time column is gone', async () => {
    const site = await start({}, { amount: 'least(n, 10)' });
    expect((await site.run('manual'))[MINIMUM]).toMatchObject({ status: 'pass', rows: 10_000 });
    await site.edit({ amount: { logicalTypeOptions: { minimum: 5 } } });
    expect((await site.run())[MINIMUM]).toMatchObject({ status: 'fail', value: 4 });
    await site.change('ALTER TABLE sales.orders DROP at');
    expect(await site.run()).toMatchObject({
      'orders.id.required': { rows: 10_000 },
      'orders.at.column': { status: 'fail' },
    });
  });

  it('stores the text of a query once, without values, and prunes it with the runs', async () => {
    const site = await start({ amount: { logicalTypeOptions: { maximum: 987654 } } });
    const texts = () => site.runtime.store.db.selectFrom('query_texts').select('text').execute();
    await site.run();
    const before = await texts();
    await site.add(5, 10);
    await site.states('schedule', 'schedule');
    expect(await texts()).toEqual(before);
    expect(JSON.stringify(before)).not.toMatch(/2026|987654/);
    const { queries, queryCount, querySeconds } = await site.lastRun();
    expect([queries.length, queryCount, querySeconds > 0]).toEqual([3, 3, true]);

    site.pass(site.runtime.config.retention + 2 * DAY);
    await upkeep(site.runtime);
    expect(await texts()).toEqual([]);
  });

  it('keeps a failure through SIGKILL, and shows what was read in the commands, the API and the metrics', async () => {
    const shop = await shops.open();
    await sql(
      shop.url(),
      "ALTER TABLE sales.orders ADD at timestamptz; UPDATE sales.orders SET at = now() - interval '1 day'",
    );
    const contract = appendOnly({ settings: { schedule: '* * * * * *' }, incremental: { fullScan: NEVER } });
    const daemon = await (await installation(shop.config, { 'contracts/orders.yaml': contract })).start();
    await expect
      .poll(async () => (await daemon.get(`/contracts/orders/results?check=${MINIMUM}`)).results?.[0]?.coverage.scope)
      .toBe('range');
    const { stdout } = await daemon.cli('status', 'orders', '-v');
    expect(stdout).toMatch(/orders\.id\.unique .*\(whole table, as of 20/);
    expect(stdout).toMatch(
      /minimum .*\(rows with at from 20[^]*Last run \(schedule[^]*"at" >= CAST\(\? AS timestamptz\)/,
    );
    expect(await (await fetch(`${daemon.url}/metrics`)).text()).toMatch(
      /tripline_query_seconds_total\{warehouse="shop"\} [\d.]*[1-9]/,
    );

    await sql(shop.url(), "INSERT INTO sales.orders VALUES (2, -5, now() - interval '12 hours'), (3, 5, now())");
    await settle(daemon, 'tripped, blocked, enforced');
    await daemon.stop();
    await daemon.start();
    expect(await daemon.cli('run', 'orders')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('rows with at from'),
    });
    await shop.repair();
    await settle(daemon, 'healthy, allowed, enforced');

    const check = (...args) =>
      daemon.cli('check', 'contracts/orders.yaml', '--source', shop.url('checks'), '--explain', ...args);
    const { results, queries } = JSON.parse((await check('--format', 'json')).stdout);
    expect(results.find(({ id }) => id === MINIMUM)).toMatchObject({ rows: 3, coverage: { scope: 'table' } });
    expect(queries).toContainEqual({
      dialect: 'postgres',
      sql: expect.stringContaining('count(DISTINCT'),
      seconds: expect.any(Number),
    });
    expect((await check()).stdout).toMatch(/-- [\d.]+ m?s\nSELECT count\(\*\),[^]*"amount" < 0[^]*-- 3 queries in/);
  });
});
