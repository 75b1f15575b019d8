import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { createRuntime } from '../../src/daemon/runtime.ts';
import { send } from '../../src/loop/advance.ts';
import { acknowledge } from '../../src/loop/alerts/respond.ts';
import { sweep } from '../../src/loop/blocks/sweep.ts';
import { gate } from '../../src/loop/gate.ts';
import { viewContract } from '../../src/loop/status.ts';
import { openStore } from '../../src/store/store.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { HOUR, MINUTE, SECOND } from '../../src/time/duration.ts';
import { orders, useShops } from '../daemon/shop.ts';
import { startSlack } from '../notify/doubles/slack.ts';
import { byHand } from '../support/by-hand.ts';
import { describeWith, sql } from '../support/servers.ts';
import { scratch, tripline } from '../support/tripline.ts';

/** 1,000 good rows: 20 for each of the 50 days before today. */
const ROWS = `TRUNCATE sales.orders; ALTER TABLE sales.orders ADD at timestamptz;
  INSERT INTO sales.orders SELECT n, 10, date_trunc('day', now(), 'UTC') - (1 + n % 50) * interval '1 day' + (n / 50) * interval '71 min'
  FROM generate_series(0, 999) n`;

function contract({ settings, quality, id: key, object, ...rest } = {}) {
  const given = orders({ settings: { schedule: undefined, onBreach: 'hide', ...settings }, ...rest });
  const [table] = given.schema;
  Object.assign(table.properties[0], key);
  table.properties.push({ name: 'at', logicalType: 'timestamp' });
  return {
    ...given,
    schema: [{ ...table, quality, ...(object && { customProperties: [{ property: 'tripline', value: object }] }) }],
  };
}

describeWith(['postgres'], 'a contract that hides its bad rows, with the daemon turned by hand', () => {
  const shops = useShops();

  async function start(contracts, { setup = '', notifiers } = {}) {
    const shop = await shops.open();
    const write = (text) => sql(shop.url(), `${text}; SELECT pg_stat_force_next_flush()`);
    await write(`ALTER ROLE producer BYPASSRLS; ${ROWS}; ${setup}`);
    const files = Object.fromEntries(contracts.map((each) => [`contracts/${each.id}.yaml`, each]));
    const home = scratch({ 'tripline.yaml': { ...shop.config, notifiers }, ...files });
    const config = await loadConfig(join(home.folder, 'tripline.yaml'), {});
    const log = createLog('silent');
    const store = await openStore(config.store, log);
    onTestFinished(() => Promise.all([store, config].map((each) => each.close())));
    const daemon = await byHand(createRuntime(config, store, log));
    const settle = () => daemon.pass(...Array(4).fill(2 * SECOND), 2 * MINUTE, 2 * SECOND, 2 * SECOND);
    const site = {
      ...shop,
      ...daemon,
      home,
      settle,
      after: (text) => write(text).then(settle),
      account: async (id = 'orders') => (await viewContract(daemon.runtime, id)).account,
      /** How many rows a role gets, and how many of them are bad. */
      reads: (role = 'analyst', table = 'orders') =>
        sql(
          shop.url(role),
          `SELECT count(*) || ' with ' || count(*) FILTER (WHERE amount < 0 OR id IS NULL) || ' bad' AS rows FROM sales.${table}`,
        ).then(
          ([{ rows }]) => rows,
          (error) => (error.code === '42501' ? 'refused' : Promise.reject(error)),
        ),
      actions: async () =>
        (
          await sql(
            shop.config.store,
            "SELECT action FROM tripline_store.audit WHERE action ~ 'block|hidden|restore' ORDER BY id",
          )
        ).map(({ action }) => action),
      catalog: () =>
        sql(
          shop.url(),
          `SELECT relname, relrowsecurity, ARRAY(SELECT unnest(relacl)::text ORDER BY 1), (SELECT count(*) FROM pg_policy)
          FROM pg_class WHERE relnamespace = 'sales'::regnamespace ORDER BY 1`,
        ),
    };
    await site.pass(0, 15 * SECOND, 15 * SECOND);
    return site;
  }

  const spoil = (count) => `UPDATE sales.orders SET amount = CASE WHEN id < ${count} THEN -1 ELSE 10 END`;

  it('hides, blocks past the limit, hides again and restores', async () => {
    const view = 'CREATE VIEW sales.totals AS TABLE sales.orders; GRANT SELECT ON sales.totals TO analyst';
    const site = await start([contract()], { setup: view });
    const before = await site.catalog();
    await site.after(spoil(9));
    expect([await site.reads(), await site.reads('producer'), await site.reads('analyst', 'totals')]).toEqual([
      '991 with 0 bad',
      '1000 with 9 bad',
      'refused',
    ]);
    expect(await site.account()).toMatchObject({
      status: 'rows-hidden',
      canRead: 'some',
      shutOut: [],
      fallback: null,
      hiding: {
        checks: ['orders.amount.minimum'],
        rows: 9,
        tables: ['sales.orders'],
        closed: ['sales.totals'],
        readers: ['analyst'],
      },
    });
    expect((await gate(site.runtime, 'orders')).gate).toBe('shut');

    await sql(site.url('producer'), 'INSERT INTO sales.orders VALUES (1000, -1), (1001, 1)');
    expect(await site.reads()).toBe('992 with 0 bad');

    await site.after(spoil(11));
    expect(await site.reads()).toBe('refused');
    expect(await site.account()).toMatchObject({
      status: 'blocked',
      hiding: null,
      fallback: { reason: 'limit', found: 11, rows: 1002 },
    });
    await site.after(spoil(2));
    expect(await site.reads()).toBe('1000 with 0 bad');
    await site.after(spoil(0));
    expect([await site.reads(), await site.reads('analyst', 'totals')]).toEqual(['1002 with 0 bad', '1002 with 0 bad']);
    expect(await site.catalog()).toEqual(before);
    expect(await site.actions()).toEqual(['rows-hidden', 'blocked', 'rows-hidden', 'restored']);
  });

  it('counts a row that breaks two rules once, and the rows of two rules together', async () => {
    const site = await start([contract()]);
    await site.after(`${spoil(8)}; UPDATE sales.orders SET id = NULL WHERE id < 8`);
    expect(await site.reads()).toBe('992 with 0 bad');
    expect((await site.account()).hiding.rows).toBe(8);
    await site.after('UPDATE sales.orders SET id = NULL WHERE id BETWEEN 100 AND 102');
    expect((await site.account()).fallback).toMatchObject({ reason: 'limit', found: 11 });
  });

  it('counts against the limit only the rows that an allow does not cover', async () => {
    const site = await start([contract()]);
    await site.after(spoil(50));
    const override = { access: 'allow', actor: 'on-call', reason: 'r', expiresAt: site.now() + HOUR };
    await send(site.runtime, 'orders', { type: 'override', override });
    await site.after('UPDATE sales.orders SET id = NULL WHERE id IN (100, 101)');
    expect([await site.reads(), (await site.account()).hiding.rows]).toEqual(['998 with 50 bad', 2]);
    await send(site.runtime, 'orders', { type: 'clear', actor: 'on-call' });
    await site.pass(SECOND);
    expect((await site.account()).fallback).toMatchObject({ reason: 'limit', found: 52 });
  });

  it('reads the rows, and carries no result, while it blocks for want of a count', async () => {
    const site = await start([contract()]);
    await site.after(spoil(1));
    await site.pass(11 * MINUTE, 2 * MINUTE);
    const uncount = `UPDATE tripline_store.contracts SET signals = jsonb_set(signals::jsonb, '{badRows,tallies}', '[]')`;
    await sql(site.config.store, uncount);
    await site.pass(3 * MINUTE, 2 * SECOND);
    expect((await site.account()).hiding).toMatchObject({ rows: 1 });
  });

  it("tells the readers of one table nothing of the contract's other one", async () => {
    const given = contract({ settings: { onBreach: 'block' } });
    const pay = { name: 'pay', properties: [{ name: 'bonus', logicalType: 'integer', required: true }] };
    const site = await start([{ ...given, schema: [pay, ...given.schema] }], {
      setup: `CREATE TABLE sales.pay AS SELECT 1 AS bonus; GRANT SELECT ON sales.pay TO checks`,
    });
    await site.after(`${spoil(1)}; UPDATE sales.pay SET bonus = NULL`);
    const checks = (role) => sql(site.url(role), 'SELECT checks FROM tripline.status ORDER BY table_name');
    expect(await checks('analyst')).toEqual([{ checks: ['orders.amount.minimum'] }]);
    expect((await checks('checks'))[1]).toEqual({ checks: ['pay.bonus.required'] });
  });

  it('takes the limit of an incremental table from all its rows, and sees the bad ones grow', async () => {
    const site = await start([contract({ object: { incremental: { column: 'at' } } })]);
    const append = (count, hours) =>
      `INSERT INTO sales.orders SELECT 5000 + n, -1, now() + interval '${hours} hours' FROM generate_series(1, ${count}) n`;
    await site.after(append(5, 0));
    expect(await site.reads()).toBe('1000 with 0 bad');
    await site.after(append(20, 3));
    expect((await site.account()).fallback).toMatchObject({ reason: 'limit', found: 25, rows: 1025 });
  });

  it('hides a breached window whatever its size, until it is accepted or mended', async () => {
    const implementation = { check: 'volume', timeColumn: 'at', window: '1d', revisit: '2d', within: '20%' };
    const site = await start([contract({ quality: [{ type: 'custom', engine: 'tripline', implementation }] })]);
    await site.after(
      'INSERT INTO sales.orders SELECT id + 1000 * n, amount, at FROM sales.orders, generate_series(1, 3) n WHERE id % 50 = 0',
    );
    expect(await site.reads()).toBe('980 with 0 bad');
    expect((await site.account()).hiding).toMatchObject({ checks: [], windows: [{ check: 'orders.volume' }] });
    await site.after('DELETE FROM sales.orders WHERE id >= 1000');
    expect(await site.reads()).toBe('1000 with 0 bad');
  });

  const sqlRule = { type: 'sql', query: 'SELECT count(*) FROM {object} WHERE amount < 0', mustBe: 0 };
  it.each([
    ['a repeated key', { id: { unique: true } }, 'UPDATE sales.orders SET id = 1 WHERE id = 2', 'other-rows'],
    ['a SQL rule', { quality: [sqlRule] }, spoil(1), 'contract-sql'],
    ["an object's where", { object: { where: 'id >= 0' } }, spoil(1), 'contract-sql'],
    ['a missing column', {}, `${spoil(1)}; ALTER TABLE sales.orders DROP at`, 'no-rows'],
    [
      'a count that is no upper limit',
      { amount: { quality: [{ metric: 'nullValues', mustNotBe: 1 }] } },
      'UPDATE sales.orders SET amount = NULL WHERE id = 1',
      'no-rows',
    ],
  ])('blocks for %s, and says why', async (_, given, fault, reason) => {
    const site = await start([contract(given)]);
    await site.after(fault);
    expect(await site.reads()).toBe('refused');
    const { account, enforcement } = await viewContract(site.runtime, 'orders');
    expect(account).toMatchObject({ status: 'blocked', fallback: { reason } });
    expect(enforcement[0].detail).toMatch(/Rows cannot be hidden instead for orders\./);
  });

  it("gives way to another contract's block on the table, and hides again after it", async () => {
    const site = await start([
      contract(),
      orders({ id: 'other', amount: { logicalTypeOptions: {} }, settings: { schedule: undefined } }),
    ]);
    await site.after(spoil(1));
    expect((await site.account('other')).status).toBe('hidden-by-another');
    const override = { access: 'block', actor: 'on-call', reason: 'r', expiresAt: site.now() + HOUR };
    await send(site.runtime, 'other', { type: 'override', override });
    await site.pass(SECOND);
    expect([await site.reads(), (await site.account()).canRead]).toEqual(['refused', 'no']);
    await send(site.runtime, 'other', { type: 'clear', actor: 'on-call' });
    await site.pass(SECOND);
    expect([await site.reads(), (await site.account()).status]).toEqual(['999 with 0 bad', 'rows-hidden']);
  });

  it.each([
    ['hide', '999 with 0 bad'],
    ['block', 'refused'],
  ])('lets one role past onBreach: %s, until the allow expires', async (onBreach, others) => {
    const role = `finance_${onBreach}`;
    const site = await start([contract({ settings: { onBreach } })], {
      setup: `CREATE ROLE ${role} LOGIN; GRANT SELECT ON sales.orders TO ${role}`,
    });
    await site.after(spoil(1));
    const override = { access: 'allow', actor: 'on-call', reason: 'r', expiresAt: site.now() + HOUR, roles: [role] };
    await send(site.runtime, 'orders', { type: 'override', override });
    await site.pass(SECOND);
    expect([await site.reads(role), await site.reads()]).toEqual(['1000 with 1 bad', others]);
    expect(await site.account()).toMatchObject({ canRead: 'some', letIn: [role] });
    await site.pass(HOUR);
    expect(await site.reads(role)).toBe(others);
  });

  it('keeps tripline.status up to date with the checks and with who is on it', async () => {
    const site = await start([contract({ settings: { onBreach: 'block' } })]);
    await site.after(spoil(1));
    const status = async () => JSON.stringify(await sql(site.url('analyst'), 'TABLE tripline.status'));
    expect(await status()).toMatch(/orders\.amount\.minimum.*#\/contracts\/orders/);
    await acknowledge(site.runtime, 1, 'night-shift');
    await site.pass(SECOND);
    expect(await status()).toContain('night-shift');
    await site.after('UPDATE sales.orders SET id = NULL WHERE id = 5');
    expect(await status()).toContain('orders.id.required');
    expect(await site.actions()).toEqual(['blocked']);
  });

  it.each([
    ['enforce', 'tripline.status'],
    ['observe', null],
  ])('with mode: %s, makes %s before any breach', async (mode, view) => {
    const site = await start([contract({ settings: { mode } })]);
    await sweep(site.runtime, 'grants');
    expect(await sql(site.url(), "SELECT to_regclass('tripline.status')::text AS view")).toEqual([{ view }]);
  });

  it('tells a consumer of each change once, in its own channel', async () => {
    const slack = await startSlack();
    onTestFinished(() => slack.close());
    const consumers = [{ name: 'marketing', notify: 'theirs' }, { name: 'quiet' }];
    const notifiers = { theirs: { type: 'slack', webhook: slack.webhookUrl } };
    const site = await start([contract({ settings: { consumers } })], { notifiers });
    for (const count of [1, 2, 50, 0]) await site.after(spoil(count));
    const notices = slack.messages.map(({ shown }) => shown).filter((text) => text.includes('📣'));
    expect(notices.map((text) => /orders (is \w+|has rows hidden)/.exec(text)[1])).toEqual([
      'has rows hidden',
      'is blocked',
      'is back',
    ]);
    expect(notices[0]).toMatch(/For marketing, about sales\.orders: The bad rows are hidden/);
  });

  it('shows in plan and doctor what would be hidden, and what would be blocked instead', async () => {
    const view = 'CREATE VIEW sales.totals AS TABLE sales.orders; GRANT SELECT ON sales.totals TO analyst';
    const site = await start([contract({ id: { unique: true } })], { setup: view });
    for (const command of ['plan', 'doctor']) {
      const { stdout } = await tripline([command], { cwd: site.home.folder });
      expect(stdout).toMatch(
        /Would hide the rows that break these, up to 1% of a table: orders\.id\.required, orders\.amount\.minimum\./,
      );
      expect(stdout).toMatch(/Would block if one of these failed: .*orders\.id\.unique/);
      expect(stdout).toContain('Would block these, since the filter would not hold there: sales.totals.');
    }
    expect(await site.reads('analyst', 'totals')).toBe('1000 with 0 bad');
  });
});
