import { expect, it, onTestFinished } from 'vitest';
import { moreRuns, NEVER, orders, settle, useShops } from '../daemon/shop.ts';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { openTransaction, startProxy } from '../support/faults.ts';
import { askAgain, describeWith, sql, startStandby } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';

const rule = (query) => ({ quality: [{ type: 'sql', query, mustBe: 1 }] });

describeWith(['postgres'], 'a fleet whose warehouse holds it up', () => {
  const shops = useShops();
  const start = async (config, ...contracts) =>
    (
      await installation(config, Object.fromEntries(contracts.map((each) => [`contracts/${each.id}.yaml`, each])))
    ).start();
  const waits = async (shop, event) =>
    (
      await askAgain(
        shop.url(),
        `SELECT FROM pg_stat_activity WHERE wait_event = '${event}' AND datname = current_database()`,
      )
    ).length;

  it('trips and restores others while a tripped table is reloaded, and answers a run by hand after the load', async () => {
    const shop = await shops.open();
    shop.config.warehouses.shop.concurrency = 2;
    await shop.spoil();
    const worker = await start(shop.config, orders(), orders({ id: 'refunds', table: 'refunds' }));
    await settle(worker, 'tripped, blocked, enforced');
    const commit = await openTransaction(
      shop.url('producer'),
      'TRUNCATE sales.orders; INSERT INTO sales.orders VALUES (1, 1)',
    );
    await expect.poll(() => waits(shop, 'relation')).toBeGreaterThan(0);
    const byHand = worker.api('POST', '/contracts/orders/runs?wait=100s');

    await shop.spoil('refunds');
    await settle(worker, 'tripped, blocked, enforced', 'refunds');
    await shop.repair('refunds');
    await settle(worker, 'healthy, allowed, enforced', 'refunds');
    expect(await worker.get('/contracts/orders')).toMatchObject({ state: 'tripped', blind: true });

    await commit();
    expect((await byHand).status).toBe(200);
    const failures = (await worker.get('/contracts/orders/runs')).runs
      .filter(({ trigger }) => trigger === 'manual')
      .map(({ queries }) => queries.filter(({ failures }) => failures > 0));
    expect(failures).toEqual([[]]);
    await settle(worker, 'healthy, allowed, enforced');
  });

  it('takes a re-run that has turned slow out of the queue that is kept for quick ones', async () => {
    const shop = await shops.open();
    await sql(shop.url(), 'CREATE TABLE sales.pace AS SELECT 0 AS seconds; GRANT SELECT ON sales.pace TO checks');
    await shop.spoil('refunds');
    const settings = { schedule: NEVER };
    const slow = orders({ id: 'slow', settings, amount: rule('SELECT 0 FROM pg_sleep((SELECT seconds FROM pace))') });
    shop.config.warehouses.shop.concurrency = 2;
    const worker = await start(shop.config, slow, orders({ id: 'refunds', table: 'refunds', settings }));
    await settle(worker, 'tripped, blocked, enforced', 'slow');
    await settle(worker, 'tripped, blocked, enforced', 'refunds');
    await sql(shop.url(), 'UPDATE sales.pace SET seconds = 200');
    await expect.poll(() => waits(shop, 'PgSleep')).toBe(1);
    await shop.repair('refunds');
    await settle(worker, 'healthy, allowed, enforced', 'refunds');
    expect((await worker.get('/contracts/slow/results?status=error')).results).toEqual([]);
    await worker.stop('SIGTERM');
  });

  it("lets a loader past a frozen worker's transaction, and has another worker go on", async () => {
    const shop = await shops.open();
    const contract = orders({ amount: rule('SELECT count(*) FROM (SELECT pg_sleep(2) FROM orders LIMIT 1) slow') });
    const frozen = await start(shop.config, contract);
    await expect.poll(() => waits(shop, 'PgSleep')).toBe(0);
    await expect.poll(() => waits(shop, 'PgSleep'), { interval: 10 }).toBe(1);
    frozen.signal('SIGSTOP');
    await sql(
      shop.url('producer'),
      "SET lock_timeout = '60s'; TRUNCATE sales.orders; INSERT INTO sales.orders VALUES (1, -1)",
    );
    await settle(await start(shop.config, contract), 'tripped, blocked, enforced');
    frozen.signal('SIGCONT');
    await moreRuns(frozen, 2);
    expect([await shop.canRead(), (await frozen.get('/incidents')).incidents.length]).toEqual([false, 1]);
  });

  it('does not spend the time limit of a query on a connection that fell silent while idle', async () => {
    const shop = await shops.open();
    const proxy = await startProxy(shop.url('checks'));
    shop.config.warehouses.shop.url = proxy.url;
    const worker = await start(shop.config, orders({ settings: { schedule: NEVER } }));
    await settle(worker, 'healthy, allowed, enforced');
    proxy.silence();
    await shop.spoil();
    await worker.api('POST', '/contracts/orders/runs?wait=1s');
    await settle(worker, 'tripped, blocked, enforced');
  });

  it('treats an overdue contract as blind in the gate, the status, the metrics and the alerts', async () => {
    const shop = await shops.open();
    const pager = await startPagerDuty();
    onTestFinished(() => pager.close());
    const config = { ...shop.config, notifiers: { pager: pager.settings } };
    const worker = await start(config, orders({ settings: { schedule: NEVER } }));
    await settle(worker, 'healthy, allowed, enforced');
    const store = (text) => sql(shop.config.store, `SET search_path = tripline_store; ${text}`);
    await store("UPDATE schedules SET overdue_at = now() - interval '16 minutes'");

    expect(await worker.get('/contracts/orders/gate')).toMatchObject({ status: 423, gate: 'unknown' });
    expect((await worker.cli('status', 'orders')).stdout).toMatch(/blind +since .*overdue/);
    const metrics = async () => (await fetch(`${worker.url}/metrics`)).text();
    await expect.poll(metrics).toContain('tripline_contract_blind{contract="orders"');
    // The workers have only just come up, so the look that finds the bad file raises nothing else.
    worker.write('contracts/bad.yaml', 'not a contract');
    await expect.poll(() => store('SELECT kind FROM alerts')).toEqual([{ kind: 'file' }]);
    await store("UPDATE pulse SET up_since = now() - interval '16 minutes'");
    await expect.poll(() => JSON.stringify([...pager.incidents.values()])).toContain('Runs are overdue');

    await worker.api('POST', '/contracts/orders/runs');
    expect(await worker.get('/contracts/orders')).toMatchObject({ blind: false, overdue: false });
    await expect.poll(() => [...pager.incidents.values()]).toMatchObject([{ status: 'resolved', pages: 1 }]);
  });

  it("has a contract wait, and page nobody, while another's block stops the view that it reads", async () => {
    const shop = await shops.open();
    await sql(
      shop.url(),
      `CREATE ROLE dbt LOGIN; GRANT SELECT ON sales.orders TO dbt;
       CREATE VIEW sales.staged AS SELECT id, abs(amount) AS amount FROM sales.orders;
       ALTER VIEW sales.staged OWNER TO dbt; GRANT SELECT ON sales.staged TO checks`,
    );
    const pager = await startPagerDuty();
    onTestFinished(() => pager.close());
    const config = { ...shop.config, blindAfter: '10s', notifiers: { pager: pager.settings } };
    const byRule = orders({ id: 'refunds', table: 'refunds', amount: rule('SELECT min(id) FROM Staged') });
    const worker = await start(config, orders(), orders({ id: 'staged', table: 'staged' }), byRule);
    await settle(worker, 'healthy, allowed, enforced', 'staged');
    await shop.spoil();
    for (const id of ['staged', 'refunds'])
      await expect.poll(() => worker.get(`/contracts/${id}`)).toMatchObject({ blind: true, waitsFor: ['orders'] });
    expect([await shop.canRead('dbt'), (await worker.get('/contracts/staged/gate')).gate]).toEqual([false, 'unknown']);
    const blindFor = async () => {
      const { checkedAt, blindSince } = await worker.get('/contracts/staged');
      return Date.parse(checkedAt) - Date.parse(blindSince);
    };
    await expect.poll(blindFor).toBeGreaterThan(15_000);

    await shop.repair();
    await expect.poll(async () => (await worker.get('/contracts/staged/gate')).gate).toBe('open');
    await expect.poll(() => [...pager.incidents.values()]).toMatchObject([{ status: 'resolved', pages: 1 }]);
  });

  it('gives no verdict from a standby that is cut off, and pages', async () => {
    const shop = await shops.open();
    const [standby, pager] = await Promise.all([startStandby(shops.server), startPagerDuty()]);
    onTestFinished(() => Promise.all([standby.remove(), pager.close()]));
    const onStandby = (role) => shop.url(role).replace(`:${shops.server.port}/`, `:${standby.port}/`);
    shop.config.warehouses.shop.url = onStandby('checks');
    const worker = await start({ ...shop.config, blindAfter: '1s', notifiers: { pager: pager.settings } }, orders());
    const gate = async () => (await worker.get('/contracts/orders/gate')).gate;
    await expect.poll(gate).toBe('open');

    const follow = async (port) => {
      await sql(
        onStandby(),
        `ALTER SYSTEM SET primary_conninfo = '${port ? `host=127.0.0.1 port=${port} user=postgres` : ''}'`,
      );
      await sql(onStandby(), 'SELECT pg_reload_conf()');
    };
    await follow();
    await expect.poll(gate).toBe('unknown');
    await shop.spoil();
    await expect.poll(() => JSON.stringify([...pager.incidents.values()])).toContain('cut off from its primary');
    await follow(shops.server.port);
    await settle(worker, 'tripped, blocked, enforced');
  });
});
