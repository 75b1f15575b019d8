import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { createRuntime } from '../../src/daemon/runtime.ts';
import { send } from '../../src/loop/advance.ts';
import { sweep } from '../../src/loop/blocks/sweep.ts';
import { checkGate, gate } from '../../src/loop/gate.ts';
import { viewContract } from '../../src/loop/status.ts';
import { listIncidents } from '../../src/store/incidents.ts';
import { listRuns } from '../../src/store/queries.ts';
import { openStore } from '../../src/store/store.ts';
import { findWatch } from '../../src/store/watches.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../src/time/duration.ts';
import { orders, useShops } from '../daemon/shop.ts';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { byHand } from '../support/by-hand.ts';
import { describeWith, sql } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';

/** With default settings, which the shop's own contract does not have. */
const contract = ({ settings, ...rest } = {}) => orders({ settings: { schedule: undefined, ...settings }, ...rest });
const withRules = (given, quality) => ({ ...given, schema: [{ ...given.schema[0], quality }] });

describeWith(['postgres'], 'a warehouse that changes, with the daemon turned by hand', () => {
  const shops = useShops();

  async function start(contracts, setup = '') {
    const [shop, pager] = await Promise.all([shops.open(), startPagerDuty()]);
    /** The counters of a write are in before the next look. */
    const write = (text) => sql(shop.url(), `${text}; SELECT pg_stat_force_next_flush()`);
    await write(`ALTER DEFAULT PRIVILEGES IN SCHEMA sales GRANT SELECT ON TABLES TO analyst, checks; ${setup}`);
    const files = Object.fromEntries(contracts.map((each) => [`contracts/${each.id}.yaml`, each]));
    const home = scratch({ 'tripline.yaml': { ...shop.config, notifiers: { pager: pager.settings } }, ...files });
    const config = await loadConfig(join(home.folder, 'tripline.yaml'), {});
    const log = createLog('silent');
    const store = await openStore(config.store, log);
    onTestFinished(() => Promise.all([store, config, pager].map((each) => each.close())));
    const daemon = await byHand(createRuntime(config, store, log));
    const site = {
      ...shop,
      ...daemon,
      write,
      /** Long enough to see a change, wait for stillness, and confirm a failure or a repair. */
      settle: () => site.pass(...Array(4).fill(2 * SECOND)),
      /** What started each run that read rows since this was last asked. */
      async scans(id = 'orders') {
        const runs = await listRuns(store.db, id, { limit: 100 });
        const fresh = runs.filter((run) => Number(run.id) > (seen.get(id) ?? 0) && run.queries?.calls > 0);
        seen.set(id, Number(runs[0].id));
        return fresh.map(({ trigger }) => trigger).reverse();
      },
      view: (id = 'orders') => viewContract(daemon.runtime, id),
      pages: () => pager.pages(),
      readable: async (...tables) => {
        const can = await Promise.all(tables.map((table) => shop.canRead('analyst', table)));
        return tables.filter((_, index) => can[index]);
      },
    };
    const seen = new Map();
    await site.pass(0, 15 * SECOND, 15 * SECOND);
    for (const { id } of contracts) await site.scans(id);
    return site;
  }

  const SLOT = 5 * MINUTE;
  const SPOIL = 'INSERT INTO sales.orders VALUES (2, -5)';
  const REPAIR = 'UPDATE sales.orders SET amount = 5 WHERE amount < 0';

  it('reads an unchanged table once a day, and still sees it grow stale', async () => {
    const fresh = contract({ slaProperties: [{ property: 'latency', value: 30, unit: 'h', element: 'orders.at' }] });
    fresh.schema[0].properties.push({ name: 'at', logicalType: 'timestamp' });
    const site = await start([fresh], 'ALTER TABLE sales.orders ADD at timestamptz DEFAULT now()');
    await site.pass(SLOT, SLOT, 20 * HOUR);
    expect(await site.scans()).toEqual([]);
    const { results, blind, checkedAt } = await site.view();
    expect([blind, Date.parse(checkedAt)]).toEqual([false, site.now()]);
    expect(results.find(({ kind }) => kind === 'freshness').value / 3600).toBeCloseTo(20.2, 1);

    await site.pass(4 * HOUR, SLOT);
    expect(await site.scans()).toEqual(['schedule']);
    await site.pass(6 * HOUR, 2 * SECOND);
    expect(await site.readable('orders')).toEqual([]);
  });

  it('blocks after a change and restores after another, with no slot between', async () => {
    const site = await start([contract({ settings: { schedule: '0 0 1 1 *', onChange: true } })]);
    await site.write(SPOIL);
    await site.pass(SECOND);
    expect(await site.scans()).toEqual([]);
    await site.pass(SECOND, 2 * SECOND);
    expect([await site.scans(), await site.readable('orders'), site.pages()]).toEqual([['change', 'recheck'], [], 1]);
    await site.write(REPAIR);
    await site.settle();
    expect(await site.readable('orders')).toEqual(['orders']);
    await site.scans();
    await site.settle();
    expect(await site.scans()).toEqual([]);
  });

  it('reads a table that stays broken once an hour, and sees its repair at once', async () => {
    const site = await start([contract()]);
    await site.write(SPOIL);
    await site.settle();
    await site.pass(9 * MINUTE);
    await site.scans();
    await site.pass(...Array(4).fill(10 * MINUTE));
    expect(await site.scans()).toEqual([]);
    await site.pass(30 * MINUTE);
    expect(await site.scans()).not.toEqual([]);
    await site.write(REPAIR);
    await site.settle();
    expect(await site.readable('orders')).toEqual(['orders']);
  });

  it('checks a table that is never still, and keeps only the last of the runs that found the same', async () => {
    const site = await start([contract({ settings: { schedule: '0 0 1 1 *', onChange: true } })]);
    for (let id = 2; id < 11; id++) {
      await site.write(`INSERT INTO sales.orders VALUES (${id}, 1)`);
      await site.pass(3 * SECOND);
    }
    expect(await site.scans()).toEqual(['change']);
    expect((await site.view()).results.find(({ kind }) => kind === 'required').rows).toBe(10);
  });

  it('leaves a warehouse alone between the slots, where no contract runs on change', async () => {
    const site = await start([contract({ settings: { schedule: '0 0 1 1 *' } })]);
    const look = vi.spyOn(site.runtime.config.warehouses.get('shop').warehouse.versions, 'look');
    await site.settle();
    expect(look).not.toHaveBeenCalled();
  });

  it('keeps the run whose results a slot has carried', async () => {
    const site = await start([contract({ settings: { schedule: '*/30 * * * * *', onChange: true } })]);
    for (const id of [2, 3]) {
      await site.write(`INSERT INTO sales.orders VALUES (${id}, 1)`);
      await site.pass(0, 0, 30 * SECOND);
    }
    expect(await site.scans()).toEqual(['change', 'change']);
  });

  it('dates a change once, where no watcher looks', async () => {
    const site = await start([contract({ settings: { schedule: '0 * * * *' } })]);
    await site.write('TRUNCATE sales.orders');
    await site.pass(HOUR);
    const at = site.now();
    await site.write('INSERT INTO sales.orders VALUES (1, 1)');
    await site.pass(HOUR);
    const [[, dates]] = (await findWatch(site.runtime.store.db, 'orders')).seen.tables;
    expect(dates).toMatchObject({ rebuiltAt: at, changedAt: site.now() });
  });

  it('keeps to a schedule, and waits there for counters that may lag', async () => {
    const site = await start([contract({ settings: { schedule: '0 * * * *' } })]);
    await site.pass(HOUR, 15 * SECOND);
    expect(await site.scans()).toEqual([]);
    await site.pass(HOUR);
    await site.write(SPOIL);
    await site.pass(15 * SECOND, 2 * SECOND);
    expect([await site.scans(), await site.readable('orders')]).toEqual([['schedule', 'recheck'], []]);
  });

  it('runs at each slot only the rule that reads the clock', async () => {
    const query = 'SELECT count(*) FROM {object} WHERE amount > extract(epoch FROM now())';
    const site = await start([withRules(contract(), [{ type: 'sql', name: 'clock', query, mustBe: 0 }])]);
    const before = await site.view();
    await site.pass(SLOT);
    const { results, blind } = await site.view();
    const reread = results.filter(({ id, run }) => run !== before.results.find((each) => each.id === id).run);
    expect([reread.map(({ kind }) => kind), blind]).toEqual([['sql'], false]);
  });

  it("runs when a foreign key's parent changes", async () => {
    const child = contract();
    child.schema[0].properties[0].relationships = [{ to: 'refunds.id' }];
    child.schema.push({ name: 'refunds', properties: [{ name: 'id' }] });
    const site = await start([child]);
    await site.write('DELETE FROM sales.refunds');
    await site.settle();
    expect(await site.readable('orders')).toEqual([]);
  });

  it.each([
    [20 * SECOND, 0],
    [3 * MINUTE, 1],
  ])('blocks a table that is empty for %i ms at once, and sends %i pages', async (length, pages) => {
    const site = await start([withRules(contract(), [{ metric: 'rowCount', mustBeGreaterThan: 0 }])]);
    await site.write('TRUNCATE sales.orders');
    await site.settle();
    expect([await site.readable('orders'), site.pages()]).toEqual([[], 0]);
    await site.pass(length);
    await site.write('INSERT INTO sales.orders VALUES (1, 10)');
    await site.settle();
    await site.pass(SLOT);
    expect([await site.readable('orders'), site.pages()]).toEqual([['orders'], pages]);
  });

  it.each(['ends', 'expires'])('puts off the checks until a load %s', async (how) => {
    const site = await start([contract()]);
    await send(site.runtime, 'orders', { type: 'load', load: { name: 'n', actor: 'etl', until: site.now() + HOUR } });
    await site.write(SPOIL);
    await site.settle();
    await site.pass(SLOT, SLOT, SLOT, SLOT);
    expect([await site.scans(), (await site.view()).blind]).toEqual([[], false]);
    expect(await gate(site.runtime, 'orders')).toMatchObject({
      gate: 'unknown',
      reason: expect.stringMatching(/etl is loading it/),
    });
    if (how === 'ends') await send(site.runtime, 'orders', { type: 'loaded', name: 'n', failed: false });
    await site.pass(how === 'ends' ? 0 : HOUR, 2 * SECOND);
    expect([(await site.scans())[0], await site.readable('orders')]).toEqual(['load', []]);
  });

  it('restores nobody onto a table that a load has emptied', async () => {
    const site = await start([contract()]);
    await site.write(SPOIL);
    await site.settle();
    await send(site.runtime, 'orders', { type: 'load', load: { name: 'n', actor: 'etl', until: site.now() + HOUR } });
    await site.write('TRUNCATE sales.orders');
    await site.pass(...Array(4).fill(6 * MINUTE));
    expect(await site.readable('orders')).toEqual([]);
    await site.write('INSERT INTO sales.orders VALUES (1, 10)');
    await send(site.runtime, 'orders', { type: 'loaded', name: 'n', failed: false });
    await site.settle();
    expect(await site.readable('orders')).toEqual(['orders']);
  });

  it('gives no verdict at the gate for a failure that has yet to trip', async () => {
    const site = await start([contract({ settings: { tripAfter: 3 } })]);
    await site.write(SPOIL);
    const asking = checkGate(site.runtime, 'orders', { upstream: false, maxAge: 0, wait: MINUTE });
    await expect.poll(() => site.work().then(() => site.scans())).toEqual(['gate']);
    expect(await asking).toMatchObject({ gate: 'unknown', reason: expect.stringContaining('not often enough') });
  });

  it('reads an append-only table whole once it is rebuilt', async () => {
    const given = contract();
    given.schema[0].properties.push({ name: 'at', logicalType: 'timestamp' });
    given.schema[0].customProperties = [{ property: 'tripline', value: { incremental: 'at' } }];
    const site = await start([given], 'ALTER TABLE sales.orders ADD at timestamptz DEFAULT now()');
    await site.write("TRUNCATE sales.orders; INSERT INTO sales.orders VALUES (1, 1, now()), (2, -5, '2001-01-01')");
    await site.settle();
    expect(await site.readable('orders')).toEqual([]);
  });

  it('names the cause in the result, the incident and the page', async () => {
    const given = contract();
    given.schema[0].properties.push({ name: 'feed', logicalType: 'string' });
    const site = await start(
      [given],
      `ALTER TABLE sales.orders ADD feed text;
       INSERT INTO sales.orders SELECT n, 10, (ARRAY['atlas', 'birch', 'cedar'])[1 + n % 3] FROM generate_series(2, 3000) n`,
    );
    await site.write("UPDATE sales.orders SET amount = -1 WHERE feed = 'birch'");
    await site.settle();
    const cause = { summary: expect.stringContaining('birch'), where: expect.stringContaining("'birch'") };
    expect((await site.view()).results.find(({ status }) => status === 'fail').cause).toEqual(cause);
    expect((await listIncidents(site.runtime.store.db, { limit: 1 }))[0].failures[0].cause).toEqual(cause);
  });

  const MARTS = ['orders', 'daily', 'totals', 'refunds'];
  const build = (table, from) => `DROP TABLE IF EXISTS sales.${table};
    CREATE TABLE sales.${table} AS SELECT 1 AS id, abs(sum(amount))::int AS amount FROM sales.${from}`;
  /** `orders` feeds `daily` and `refunds`, and `daily` feeds `totals`. Only `orders` ever breaks a rule of its own. */
  const marts = () =>
    start(
      [['orders'], ['daily', 'orders'], ['totals', 'daily'], ['refunds', 'orders']].map(([id, ...inputs]) =>
        contract({ id, table: id, settings: inputs.length > 0 ? { inputs } : {} }),
      ),
      `${build('daily', 'orders')}; ${build('totals', 'daily')}`,
    );
  const BAD_NIGHT = `${SPOIL}; ${build('daily', 'orders')}; ${build('totals', 'daily')}`;

  it('holds what was built from bad data until it is rebuilt, and keeps the incident in sight', async () => {
    const site = await marts();
    const open = async () =>
      (await listIncidents(site.runtime.store.db, { open: true, limit: 9 })).map(({ holding }) => holding);
    await site.write(BAD_NIGHT);
    await site.settle();
    expect([await site.readable(...MARTS), site.pages(), await open()]).toEqual([['refunds'], 1, [2]]);
    expect(await site.view('totals')).toMatchObject({
      state: 'healthy',
      account: { canRead: 'no', cause: 'upstream' },
      upstreamHolds: [{ contract: 'orders', repaired: false }],
    });
    expect((await gate(site.runtime, 'daily')).gate).toBe('shut');

    await site.write(`${REPAIR}; INSERT INTO sales.daily VALUES (2, 1); ${build('totals', 'daily')}`);
    await site.settle();
    await site.pass(3 * MINUTE);
    expect([await site.readable(...MARTS), await open()]).toEqual([['orders', 'refunds'], [2]]);
    const alerts = await site.runtime.store.db
      .selectFrom('alerts')
      .select('title')
      .where('resolved_at', 'is', null)
      .execute();
    expect(alerts).toEqual([
      { title: expect.stringMatching(/repaired, but 2 contracts downstream are still blocked/) },
    ]);

    await site.write(`${build('daily', 'orders')}; ${build('totals', 'daily')}`);
    await site.settle();
    expect([await site.readable(...MARTS), site.pages(), await open()]).toEqual([MARTS, 1, []]);
  });

  it.each([
    ['VACUUM FULL sales.daily', []],
    ['TRUNCATE sales.daily; INSERT INTO sales.daily VALUES (1, 15)', ['daily']],
  ])('after the repair and %s, opens %j', async (statement, open) => {
    const site = await marts();
    await site.write(BAD_NIGHT);
    await site.settle();
    await site.write(REPAIR);
    await site.settle();
    await sql(site.url(), statement);
    await site.settle();
    expect(await site.readable('daily')).toEqual(open);
  });

  it.each([
    [true, []],
    [false, ['daily']],
  ])('after the repair and a load with failed: %s, opens %j', async (failed, open) => {
    const site = await marts();
    await site.write(BAD_NIGHT);
    await site.settle();
    await site.write(`${REPAIR}; UPDATE sales.daily SET amount = 15`);
    await site.settle();
    await send(site.runtime, 'daily', { type: 'loaded', name: 'n', failed });
    await site.pass(SECOND);
    expect(await site.readable('daily')).toEqual(open);
  });

  it('places a block and its holds in one transaction', async () => {
    const site = await marts();
    await site.write(BAD_NIGHT);
    await site.settle();
    const changed = "SELECT DISTINCT xmin::text FROM pg_class WHERE relname IN ('orders', 'daily', 'totals')";
    expect([await site.readable(...MARTS), (await sql(site.url(), changed)).length]).toEqual([['refunds'], 1]);
    expect((await site.view('daily')).account).toMatchObject({ status: 'blocked', shutOut: ['analyst'] });
  });

  it.each(['daily', 'totals'])('shuts the gate of %s, which was built from bad data a moment ago', async (id) => {
    const site = await marts();
    await site.write(SPOIL);
    await site.settle();
    await site.write(build('daily', 'orders'));
    if (id === 'totals') {
      await site.settle();
      await site.write(REPAIR);
      await site.settle();
      await site.write(build('totals', 'daily'));
    }
    let answer;
    const asking = checkGate(site.runtime, id, { upstream: false, maxAge: 0, wait: MINUTE }).then(
      (given) => (answer = given),
    );
    await expect.poll(() => site.runtime.store.db.selectFrom('waiting_jobs').select('key').execute()).not.toEqual([]);
    // The gate's run passes, and no watcher has looked yet.
    await site.work();
    await site.view(id);
    expect([await site.scans(id), answer]).toEqual([['gate'], undefined]);
    await site.pass(SECOND, 15 * SECOND);
    expect((await asking).gate).toBe('shut');
  });

  it('keeps a hold when the store is lost, until the table is rebuilt', async () => {
    const site = await marts();
    await site.write(BAD_NIGHT);
    await site.settle();
    const store = await openStore({ url: await site.newStore() }, site.runtime.log);
    onTestFinished(() => store.close());
    const anew = await byHand(createRuntime(site.runtime.config, store, site.runtime.log), site.now());
    await sweep(anew.runtime, 'grants');
    await site.write(REPAIR);
    await anew.pass(...Array(5).fill(2 * SECOND));
    expect(await site.readable(...MARTS)).toEqual(['orders', 'refunds']);
    await site.write(build('daily', 'orders'));
    await anew.pass(...Array(3).fill(2 * SECOND));
    expect(await site.readable(...MARTS)).toEqual(['orders', 'daily', 'refunds']);
  });

  it('lifts the holds for an allow upstream, and one for a clear', async () => {
    const site = await marts();
    await site.write(BAD_NIGHT);
    await site.settle();
    const override = { access: 'allow', actor: 'on-call', reason: 'r', expiresAt: site.now() + HOUR };
    await send(site.runtime, 'orders', { type: 'override', override });
    await site.pass(SECOND);
    expect(await site.readable(...MARTS)).toEqual(MARTS);
    await site.pass(HOUR);
    await send(site.runtime, 'totals', { type: 'clear', actor: 'on-call' });
    await site.pass(SECOND, DAY);
    expect(await site.readable(...MARTS)).toEqual(['totals', 'refunds']);
  });
});
