import { expect, it } from 'vitest';
import { describeWith, sql } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';
import { moreRuns, orders, settle, useShops } from './shop.ts';

describeWith(['postgres'], 'a breached drift window', () => {
  const shops = useShops();

  /** Forty days of 1,000 rows, up to a yesterday that has only the rows for which `yesterday` holds. */
  async function start(yesterday, amount = 'n') {
    // A zone in which it is about noon, so that no day ends while the test runs.
    const hours = 12 - new Date().getUTCHours();
    const timezone = `Etc/GMT${hours > 0 ? '-' : '+'}${Math.abs(hours)}`;
    const shop = await shops.open();
    const load = (where) =>
      sql(
        shop.url(),
        `INSERT INTO sales.orders SELECT n, CASE WHEN day = 1 THEN ${amount} ELSE n END, now() - day * interval '24 hours' FROM generate_series(1, 40) day, generate_series(1, 1000) n WHERE ${where}`,
      );
    await sql(shop.url(), 'TRUNCATE sales.orders; ALTER TABLE sales.orders ADD at timestamptz');
    await load(`day > 1 OR ${yesterday}`);

    const rule = (check) => [
      { id: check, type: 'custom', engine: 'tripline', implementation: { check, timeColumn: 'at', window: '1d' } },
    ];
    const contract = orders({ settings: { timezone }, amount: { quality: rule('distribution') } });
    contract.schema[0].quality = rule('volume');
    contract.schema[0].properties.push({ name: 'at', logicalType: 'timestamp' });
    const daemon = await (await installation(shop.config, { 'contracts/orders.yaml': contract })).start();
    await settle(daemon, 'tripped, blocked, enforced');
    return { shop, daemon, load };
  }

  it('is mended by a backfill, and is charted with the history that the first run read', async () => {
    const { shop, daemon, load } = await start('n % 4 = 0');
    await load('day = 1 AND n % 4 <> 0');
    await settle(daemon, 'healthy, allowed, enforced');
    const { points } = await daemon.get('/contracts/orders/series?check=volume&since=10d');
    expect([await shop.canRead(), points.map(({ value }) => value)]).toEqual([true, Array(10).fill(1000)]);
  });

  it('stays breached across a restart until a person accepts it, by name where there are several', async () => {
    const { shop, daemon } = await start('n % 4 = 0', 'n * 100');
    await daemon.stop('SIGTERM');
    await daemon.start();
    const accept = (...args) => daemon.cli('accept', 'orders', '--reason', 'new currency', ...args);
    expect(await accept()).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/several[^]*--check volume --window/),
    });

    expect((await accept('--check', 'volume')).code).toBe(0);
    await moreRuns(daemon, 3);
    expect(await shop.canRead()).toBe(false);
    await accept('--new-normal');
    await settle(daemon, 'healthy, allowed, enforced');
    await moreRuns(daemon, 3);
    const { results } = await daemon.get('/contracts/orders');
    expect(
      results
        .filter(({ window }) => window)
        .map(({ message }) => /one-off|new normal/.exec(message)?.[0])
        .sort(),
    ).toEqual(['new normal', 'one-off']);
    expect((await daemon.get('/incidents')).incidents).toMatchObject([
      { resolution: 'accepted', failures: { length: 2 } },
    ]);
  });
});
