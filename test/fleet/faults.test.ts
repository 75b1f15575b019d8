import { expect, it, onTestFinished } from 'vitest';
import { moreRuns, NEVER, orders, settle, useShops } from '../daemon/shop.ts';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { startDouble } from '../notify/doubles/server.ts';
import { openTransaction, refusableWrites, skewedClock, startProxy } from '../support/faults.ts';
import { describeWith, sql } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';

const HOUR = 3_600_000;
const FILES = { 'contracts/orders.yaml': orders() };
const statusOf = async (daemon, path) => (await fetch(daemon.url + path)).status;

describeWith(['postgres'], 'a fleet whose store fails it', () => {
  const shops = useShops();
  const start = async (config, files = FILES, env) => (await installation(config, files, env)).start();

  it('goes on when its connections fall silent, and stops on SIGTERM while they all are', async () => {
    const shop = await shops.open();
    const proxy = await startProxy(shop.config.store);
    const worker = await start({ ...shop.config, store: proxy.url });
    await moreRuns(worker, 2);
    proxy.silence({ halfOpen: true });
    await shop.spoil();
    await expect.poll(shop.canRead).toBe(false);

    proxy.deafen();
    proxy.silence();
    expect(await worker.stop('SIGTERM')).toBe(0);
  });

  it(
    'pages once for all workers while the disk is full, sends no heartbeat, and recovers',
    { timeout: 200_000 },
    async () => {
      const shop = await shops.open();
      const [pager, monitor] = await Promise.all([startPagerDuty(), startDouble(() => ({ status: 200 }))]);
      onTestFinished(() => Promise.all([pager.close(), monitor.close()]));
      const config = { ...shop.config, notifiers: { pager: pager.settings }, heartbeat: `${monitor.url}/ping` };
      const workers = await Promise.all([start(config), start(config)]);
      await expect.poll(() => monitor.requests.length).toBeGreaterThanOrEqual(2);
      const fill = await refusableWrites(shop.config.store);

      await fill(true);
      await shop.spoil();
      for (const worker of workers) await expect.poll(() => statusOf(worker, '/readyz')).toBe(503);
      const heartbeats = monitor.requests.length;
      const triggers = () => [...pager.incidents.values()].flatMap(({ events }) => events);
      await expect.poll(triggers, { timeout: 90_000 }).toHaveLength(2);
      expect(triggers()[0].payload).toMatchObject({ summary: expect.stringContaining('cannot use its store') });
      expect(JSON.stringify(triggers())).toContain('No space left on device');
      expect([pager.pages(), monitor.requests.length, await statusOf(workers[0], '/healthz')]).toEqual([
        1,
        heartbeats,
        200,
      ]);

      // Neither of those that paged lives to end the page.
      await Promise.all(workers.map((worker) => worker.stop()));
      await fill(false);
      await settle(await workers[0].start(), 'tripped, blocked, enforced');
      await expect
        .poll(() => [...pager.incidents.values()].map(({ status }) => status))
        .toEqual(['resolved', 'triggered']);
      expect(await workers[0].actions()).toContain('unguarded');
    },
  );

  it.each([
    ['its disk was full', async (url) => refusableWrites(url)],
    ['there was room for all but results', async (url) => refusableWrites(url, '^runs$')],
    [
      'it was read-only',
      async (url) => (on) =>
        sql(
          shops.server.url(),
          `ALTER DATABASE ${url.split('/').at(-1)} SET default_transaction_read_only = ${on};
           SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE ${on} AND datname = '${url.split('/').at(-1)}'`,
        ),
    ],
  ])('takes up the jobs that it had in hand when %s', async (_, prepare) => {
    const shop = await shops.open();
    const slow = { quality: [{ type: 'sql', query: 'SELECT count(*) FROM pg_sleep(1)', mustBe: 1 }] };
    const worker = await start(shop.config, { 'contracts/orders.yaml': orders({ amount: slow }) });
    const refuse = await prepare(shop.config.store);
    await moreRuns(worker, 1);
    await refuse(true);
    await expect.poll(() => worker.log).toMatch(/job failed.*(No space|read-only)/);
    await expect.poll(() => statusOf(worker, '/readyz')).toBe(503);
    await refuse(false);
    await shop.spoil();
    await settle(worker, 'tripped, blocked, enforced');
  });

  it('works with three workers on five connections', async () => {
    const shop = await shops.open();
    const database = shop.config.store.split('/').at(-1);
    await sql(shop.url(), `CREATE ROLE frugal LOGIN CONNECTION LIMIT 5; ALTER DATABASE ${database} OWNER TO frugal`);
    const config = { ...shop.config, store: shops.server.url(database, 'frugal') };
    const workers = [await start(config), await start(config), await start(config)];
    await shop.spoil();
    for (const worker of workers) await settle(worker, 'tripped, blocked, enforced');

    // Slow reads leave a connection free.
    const commit = await openTransaction(shop.config.store, 'LOCK tripline_store.daily');
    const report = workers[0].api('GET', '/report');
    await fetch(`${workers[0].url}/metrics`);
    expect((await workers[0].api('PUT', '/pause', { reason: 'a test' })).status).toBe(200);
    await commit();
    await report;
    const answers = await Promise.all(
      workers.flatMap((each) => Array.from({ length: 20 }, () => each.api('GET', '/contracts'))),
    );
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]));
    expect(workers.map(({ log }) => log).join()).not.toContain('too many connections');
  });

  it("goes by the store's clock, wherever the machine's stands or jumps", async () => {
    const shop = await shops.open();
    await sql(shop.url(), 'ALTER TABLE sales.refunds ADD at timestamptz DEFAULT now()');
    const fresh = orders({
      id: 'fresh',
      schema: [{ name: 'refunds', properties: [{ name: 'at', logicalType: 'timestamp' }] }],
      slaProperties: [{ property: 'latency', value: 30, unit: 'minutes', element: 'refunds.at' }],
    });
    const files = { ...FILES, 'contracts/fresh.yaml': fresh };
    const right = await start(shop.config, files);
    await right.api('PUT', '/contracts/orders/override', { access: 'block', reason: 'audit', for: '2h' });
    await right.stop('SIGTERM');

    const wrong = await start(shop.config, files, skewedClock(24 * HOUR));
    await moreRuns(wrong, 3, 'fresh');
    wrong.signal('SIGUSR2');
    await moreRuns(wrong, 3, 'fresh');
    const { state, checkedAt } = await wrong.get('/contracts/fresh');
    expect([state, Date.parse(checkedAt) < Date.now() + HOUR]).toEqual(['healthy', true]);
    expect([await shop.canRead(), await shop.canRead('analyst', 'refunds')]).toEqual([false, true]);
  });

  it("runs everything again when the store's own clock has gone back", async () => {
    const shop = await shops.open();
    const pager = await startPagerDuty();
    onTestFinished(() => pager.close());
    const daemon = await start({ ...shop.config, notifiers: { pager: pager.settings } });
    await moreRuns(daemon, 1);
    await daemon.stop('SIGTERM');
    await sql(
      shop.config.store,
      `UPDATE tripline_store.schedules SET next_at = now() + interval '1 day';
       UPDATE tripline_store.pulse SET at = now() + interval '1 day';
       INSERT INTO tripline_store.notifiers (name, failures, fault, since, retry_at, new_failures, new_at)
       SELECT 'pager', 1, 'It was down.', at, at, 1, at FROM tripline_store.pulse`,
    );
    await moreRuns(await daemon.start(), 2);
    await shop.spoil();
    await expect.poll(pager.pages).toBe(1);
    expect(await daemon.actions()).toContain('clock-reset');
  });

  it('blocks while reports pile up, and refuses those past the limit', async () => {
    const shop = await shops.open();
    const worker = await start(shop.config, { 'contracts/orders.yaml': orders({ settings: { schedule: NEVER } }) });
    await settle(worker, 'healthy, allowed, enforced');
    const commit = await openTransaction(shop.config.store, 'LOCK tripline_store.daily');
    const statuses = [];
    const reports = Array.from({ length: 60 }, async () => statuses.push((await worker.api('GET', '/report')).status));
    await expect.poll(() => statuses).toEqual(Array(9).fill(429));

    expect((await worker.api('GET', '/contracts/orders/gate')).status).toBe(200);
    const block = worker.api('PUT', '/contracts/orders/override', { access: 'block', reason: 'audit', for: '1h' });
    await expect.poll(shop.canRead).toBe(false);
    expect((await worker.get('/contracts')).contracts).toHaveLength(1);
    await commit();
    await Promise.all([...reports, block]);
    expect(statuses.slice(9)).toEqual(Array(51).fill(200));
  });
});
