import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { pruneRuns } from '../../src/store/prune.ts';
import { openStore } from '../../src/store/store.ts';
import { moreRuns, NEVER, orders, settle, useShops } from '../daemon/shop.ts';
import { askAgain, describeWith, sql } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';

describeWith(['postgres'], 'a fleet', () => {
  const shops = useShops();
  const files = (contracts) => Object.fromEntries(contracts.map((each) => [`contracts/${each.id}.yaml`, each]));
  const workers = (count, config, contracts) =>
    Promise.all(Array.from({ length: count }, async () => (await installation(config, files(contracts))).start()));
  const sleeper = (id, seconds, rest) =>
    orders({
      id,
      amount: { quality: [{ type: 'sql', query: `SELECT count(*) FROM pg_sleep(${seconds})`, mustBe: 1 }] },
      ...rest,
    });
  const sleeping = (shop) =>
    sql(shop.url(), "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()");

  async function open(url) {
    const store = await openStore({ url });
    onTestFinished(() => store.close());
    return store;
  }

  it('migrates one store from many workers at once, and refuses that of a newer release', async () => {
    const url = await (await shops.open()).newStore();
    await Promise.all(Array.from({ length: 8 }, () => open(url)));
    await sql(url, "INSERT INTO tripline_store.migrations VALUES ('999-later', '2999-01-01')");
    await expect(open(url)).rejects.toThrow('newer release');
  });

  it('holds the limit on queries across workers, while a hung warehouse starves no other', async () => {
    const hung = createServer(() => undefined).listen(0, '127.0.0.1');
    await once(hung, 'listening');
    onTestFinished(() => void hung.close());
    const shop = await shops.open();
    const warehouses = {
      shop: { ...shop.config.warehouses.shop, concurrency: 3 },
      hung: { url: `postgres://checks@127.0.0.1:${hung.address().port}/x` },
    };
    const contracts = Array.from({ length: 8 }, (_, index) => [
      sleeper(`slow${index}`, 0.3),
      orders({ id: `hung${index}`, table: 'other', servers: [{ server: 'hung', type: 'postgres' }] }),
    ]);
    const [first] = await workers(2, { ...shop.config, warehouses }, [orders(), ...contracts.flat()]);

    let peak = 0;
    // A look for versions reads no table, and is outside the limit.
    const busy = `SELECT DISTINCT pid FROM pg_stat_activity JOIN pg_locks USING (pid)
      WHERE usename = 'checks' AND datname = current_database() AND (wait_event = 'PgSleep' OR relation = 'sales.orders'::regclass)`;
    await shop.spoil();
    const tripped = async () => {
      for (const end = performance.now() + 500; performance.now() < end; await sleep(20))
        peak = Math.max(peak, (await askAgain(shop.url(), busy)).length);
      const { contracts: views } = await first.get('/contracts');
      return views.filter(({ id, state }) => !id.startsWith('hung') && state === 'tripped').length;
    };
    await expect.poll(tripped, { interval: 1 }).toBe(9);
    expect([peak, await shop.canRead()]).toEqual([expect.toBeOneOf([2, 3]), false]);
  });

  it('restores while every scheduled run is held up, and runs the others beside a contract that it must refuse', async () => {
    const shop = await shops.open();
    shop.config.warehouses.shop.concurrency = 2;
    await shop.spoil();
    const worker = await installation(shop.config, {
      ...files([orders()]),
      'contracts/long.yaml': orders({ id: 'x'.repeat(600) }),
    });
    await settle(await worker.start(), 'tripped, blocked, enforced');
    expect((await worker.get('/overview')).problems).toMatchObject([{ message: expect.stringContaining('too long') }]);

    worker.write('contracts/slow.yaml', sleeper('slow', 200, { table: 'refunds' }));
    await expect.poll(() => sleeping(shop)).toHaveLength(1);
    await shop.repair();
    await settle(worker, 'healthy, allowed, enforced');
    await worker.stop('SIGTERM');
  });

  it('cancels its queries on SIGTERM, and has a killed run taken over, recorded once and without an error', async () => {
    const shop = await shops.open();
    await sql(shop.url(), 'CREATE TABLE sales.pace AS SELECT 600 AS seconds; GRANT SELECT ON sales.pace TO checks');
    const [worker] = await workers(1, shop.config, [
      sleeper('orders', '(SELECT seconds FROM pace)', { settings: { schedule: NEVER } }),
    ]);
    await expect.poll(() => sleeping(shop)).toHaveLength(1);
    expect([await worker.stop('SIGTERM'), await sleeping(shop)]).toEqual([0, []]);

    await worker.start();
    await expect.poll(() => sleeping(shop)).toHaveLength(1);
    const [other] = await workers(1, shop.config, [
      sleeper('orders', '(SELECT seconds FROM pace)', { settings: { schedule: NEVER } }),
    ]);
    await sql(shop.url(), 'UPDATE sales.pace SET seconds = 0');
    await worker.stop('SIGKILL');
    await settle(other, 'healthy, allowed, enforced');
    const { results } = await other.get('/contracts/orders/results');
    expect([new Set(results.map(({ run }) => run)).size, new Set(results.map(({ status }) => status))]).toEqual([
      1,
      new Set(['pass']),
    ]);
  });

  it('does not flap while workers see different files, and follows a rollback', async () => {
    const shop = await shops.open();
    await shop.spoil();
    const lenient = orders({ amount: { logicalTypeOptions: { minimum: -10 } } });
    const [old] = await workers(1, shop.config, [lenient, orders({ id: 'dropped', table: 'refunds' })]);
    const [updated] = await workers(1, shop.config, [orders({ version: '2.0.0' })]);
    await settle(updated, 'tripped, blocked, enforced');

    await old.stop('SIGKILL');
    await moreRuns(await old.start(), 4);
    const loads = async () =>
      (await old.actions()).filter((action) => ['added', 'edited', 'removed', 'resolved'].includes(action));
    expect(await loads()).toEqual(['added', 'added', 'edited', 'removed']);

    updated.write('contracts/orders.yaml', lenient);
    updated.write('contracts/dropped.yaml', orders({ id: 'dropped', table: 'refunds' }));
    await settle(old, 'healthy, allowed, enforced');
  });

  it("prunes old results, but keeps each check's latest and the daily counts", async () => {
    const shop = await shops.open();
    const [worker] = await workers(1, shop.config, [orders()]);
    await moreRuns(worker, 3);
    await worker.stop('SIGTERM');
    const count = async (what) => Number((await sql(shop.config.store, `SELECT ${what} AS n`))[0].n);
    const runs = await count('(SELECT count(*) FROM tripline_store.runs)');

    await pruneRuns((await open(shop.config.store)).db, new Date());
    expect(await count('(SELECT count(*) FROM tripline_store.runs)')).toBe(1);
    expect(await count("(SELECT sum(met) FROM tripline_store.daily WHERE check_id = 'orders.amount.minimum')")).toBe(
      runs,
    );
  });
});
