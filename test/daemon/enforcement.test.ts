import { expect, it, onTestFinished } from 'vitest';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { describeWith, sql } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';
import { moreRuns, NEVER, orders, settle, useShops } from './shop.ts';

describeWith(['postgres'], 'enforcement', () => {
  const shops = useShops();

  async function start(contracts, config = {}) {
    const shop = await shops.open();
    await shop.spoil();
    const files = Object.fromEntries(contracts.map((each) => [`contracts/${each.id}.yaml`, each]));
    return { shop, daemon: await (await installation({ ...shop.config, ...config }, files)).start() };
  }

  async function tripped(contract = orders(), config = {}) {
    const started = await start([contract], config);
    await settle(started.daemon, 'tripped, blocked, enforced');
    return started;
  }

  it('restores on a yearly schedule, but not when the repair breaks another rule', async () => {
    const { shop, daemon } = await tripped(orders({ settings: { schedule: NEVER, restoreAfter: 1 } }));
    await sql(shop.url(), 'UPDATE sales.orders SET amount = 5, id = NULL');
    await expect.poll(() => daemon.actions()).toContain('spread');
    expect(await daemon.actions()).not.toContain('resolved');
    await sql(shop.url(), 'UPDATE sales.orders SET id = 1');
    await expect.poll(() => shop.canRead()).toBe(true);
  });

  it('repairs tampering even while paused, and withholds a new block until the pause ends', async () => {
    const { shop, daemon } = await start([orders(), orders({ id: 'refunds', table: 'refunds' })]);
    await settle(daemon, 'tripped, blocked, enforced');
    await daemon.cli('pause', '--reason', 'migration');
    await sql(shop.url(), 'GRANT SELECT ON sales.orders TO analyst');
    await shop.spoil('refunds');
    await expect.poll(() => shop.canRead()).toBe(false);
    await expect.poll(async () => (await daemon.cli('status', 'refunds')).stdout).toMatch(/block withheld[^]*Withheld/);
    expect([await shop.canRead('analyst', 'refunds'), (await daemon.cli('gate', 'refunds')).code]).toEqual([true, 1]);

    await daemon.cli('resume');
    await settle(daemon, 'tripped, blocked, enforced', 'refunds');
    expect(await shop.canRead('analyst', 'refunds')).toBe(false);
  });

  it('withholds automatic blocks past maxBlocked, but not one by hand', async () => {
    const { shop, daemon } = await start([orders(), orders({ id: 'refunds', table: 'refunds' })], { maxBlocked: 1 });
    await settle(daemon, 'tripped, blocked, enforced');
    await shop.spoil('refunds');
    await expect.poll(async () => (await daemon.get('/contracts/refunds')).enforcement[0].detail).toMatch(/maxBlocked/);
    expect(await shop.canRead('analyst', 'refunds')).toBe(true);
    await daemon.cli('override', 'refunds', 'block', '--reason', 'seen it', '--for', '1h');
    await expect.poll(() => shop.canRead('analyst', 'refunds')).toBe(false);
  });

  it('blocks again when an allowed failure grows tenfold, unless the allow is for any size', async () => {
    const pager = await startPagerDuty();
    onTestFinished(() => pager.close());
    const pages = () => [...pager.incidents.values()].map(({ status }) => status);
    const { shop, daemon } = await tripped(orders(), { notifiers: { pager: pager.settings } });
    await daemon.cli('ack', 'orders');
    const grow = (rows) => sql(shop.url(), `INSERT INTO sales.orders SELECT n, -1 FROM generate_series(1, ${rows}) n`);
    const allow = (...more) => daemon.cli('override', 'orders', 'allow', '--reason', 'small', '--for', '1h', ...more);
    await allow();
    await grow(999);
    await settle(daemon, 'tripped, blocked, enforced');
    expect((await daemon.cli('audit')).stdout).toMatch(/outgrown .*orders\.amount\.minimum from 1 to 1,000/);
    await expect.poll(pages).toEqual(['acknowledged', 'triggered']);

    expect((await allow('--any-size')).stdout).toContain('however the failures grow');
    await grow(9000);
    await expect.poll(() => daemon.actions()).toContain('grown');
    await expect.poll(pages).toEqual(['acknowledged', 'resolved']);
    await settle(daemon, 'tripped, allowed, enforced');

    await sql(shop.url(), 'INSERT INTO sales.orders VALUES (NULL, 1)');
    await settle(daemon, 'tripped, blocked, enforced');
    expect((await daemon.cli('status', 'orders')).stdout).toContain('is overtaken: it does not cover what has failed');
  });

  it('keeps a block by hand through an allow, and says what holds', async () => {
    const { shop, daemon } = await tripped();
    await daemon.cli('override', 'orders', 'block', '--reason', 'legal hold', '--for', '1d');
    expect((await daemon.cli('status', 'orders')).stdout).toMatch(
      /override orders clear && tripline override orders allow/,
    );
    const { stdout } = await daemon.cli('override', 'orders', 'allow', '--reason', 'urgent', '--for', '1h');
    expect(stdout).toMatch(/access +blocked[^]*legal hold[^]*urgent[^]*no effect until the block by hand ends/);
    expect(await daemon.get('/contracts/orders')).toMatchObject({
      override: { access: 'block', reason: 'legal hold' },
      waitingAllow: { reason: 'urgent' },
    });
    expect(await shop.canRead()).toBe(false);
    await daemon.cli('override', 'orders', 'clear');
    await settle(daemon, 'tripped, allowed, enforced');
  });

  it('keeps a table blocked while any contract wants it so, and names that contract', async () => {
    const { shop, daemon } = await start([orders(), orders({ id: 'finance', tags: ['money'] })]);
    for (const id of ['orders', 'finance']) await settle(daemon, 'tripped, blocked, enforced', id);
    const { stdout } = await daemon.cli('override', 'orders', 'allow', '--reason', 'urgent', '--for', '1h');
    expect([stdout, await shop.canRead()]).toEqual([expect.stringContaining('finance'), false]);
    expect(await daemon.api('GET', '/contracts/orders/gate')).toMatchObject({
      status: 423,
      body: { blockedBy: ['finance'] },
    });

    await daemon.cli('override', '--tag', 'money', 'allow', '--reason', 'urgent', '--for', '1h');
    await expect.poll(() => shop.canRead()).toBe(true);
    expect((await daemon.cli('gate', 'orders')).code).toBe(0);
  });

  it('says whom it would block while it observes, blocks once it enforces, and releases when it ceases to', async () => {
    const { shop, daemon } = await start([orders({ settings: { mode: 'observe' } })]);
    await expect
      .poll(() => daemon.get('/contracts/orders'))
      .toMatchObject({ access: 'allowed', wouldBlock: true, enforcement: [{ readers: ['analyst'] }] });
    expect(await shop.canRead()).toBe(true);

    daemon.write('contracts/orders.yaml', orders());
    await expect.poll(() => shop.canRead()).toBe(false);
    daemon.write('contracts/orders.yaml', orders({ status: 'draft' }));
    await expect.poll(() => shop.canRead()).toBe(true);
    expect(await daemon.actions()).toEqual(expect.arrayContaining(['would-block', 'enforcing', 'observing']));
    expect((await daemon.get('/incidents')).incidents).toHaveLength(1);
  });

  it("blocks nothing outside an enforcer's scope, and says so", async () => {
    const shop = await shops.open();
    shop.config.enforcers.grants.scope = ['hr.*'];
    await shop.spoil();
    const daemon = await (await installation(shop.config, { 'contracts/orders.yaml': orders() })).start();
    await settle(daemon, 'tripped, blocked, failed');
    expect([await shop.canRead(), (await daemon.cli('status', 'orders')).stdout]).toEqual([
      true,
      expect.stringContaining('scope'),
    ]);
  });

  it('runs the last good version of a broken file, and keeps the block of a deleted one until it is released', async () => {
    const { shop, daemon } = await tripped();
    daemon.write('contracts/orders.yaml', 'kind: [');
    await expect.poll(() => daemon.actions('orders')).toContain('invalid');
    const { entries } = await daemon.get('/audit');
    expect(entries.find(({ action }) => action === 'invalid').message).toMatch(/^orders\.yaml:\d/);
    await daemon.stop('SIGTERM');
    await moreRuns(await daemon.start(), 2);

    daemon.remove('contracts/orders.yaml');
    await expect.poll(() => daemon.actions()).toContain('orphaned');
    await shop.repair();
    await settle(daemon, 'tripped, blocked, enforced');
    expect(await shop.canRead()).toBe(false);

    expect(await daemon.cli('release', 'orders')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Recorded'),
    });
    expect(await shop.canRead()).toBe(true);
    await expect.poll(async () => (await daemon.get('/contracts')).contracts).toEqual([]);
  });

  it('frees no table on an edit until the new version has run without an error', async () => {
    const { shop, daemon } = await tripped();
    const quality = [{ type: 'sql', query: 'SELECT nope', mustBe: 0 }];
    daemon.write('contracts/orders.yaml', orders({ table: 'refunds', amount: { quality } }));
    await expect.poll(async () => (await daemon.get('/contracts/orders')).blind).toBe(true);
    await settle(daemon, 'tripped, blocked, enforced');
    expect(await shop.canRead()).toBe(false);

    daemon.write('contracts/orders.yaml', orders({ table: 'refunds' }));
    await settle(daemon, 'healthy, allowed, enforced');
    expect([await shop.canRead(), await shop.canRead('analyst', 'refunds')]).toEqual([true, true]);
  });

  it('adopts the blocks of a lost store, and restores them after the repair', async () => {
    const { shop, daemon } = await tripped();
    await daemon.stop();
    await shop.repair();
    daemon.configure({ store: await shop.newStore() });
    await daemon.start();
    await expect.poll(() => daemon.actions()).toContain('restored');
    expect(await daemon.actions()).toEqual(expect.arrayContaining(['adopted', 'resolved']));
    expect(await shop.canRead()).toBe(true);
  });

  it('releases with no daemon and no store, and says that a daemon will block again', async () => {
    const { shop, daemon } = await tripped();
    await daemon.stop('SIGTERM');
    expect(await shop.canRead()).toBe(false);
    daemon.configure({ store: shops.server.url('no_such_database'), warehouses: { shop: { url: '${NOT_SET}' } } });
    expect(await daemon.cli('release', '--all')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('will block again'),
    });
    expect(await shop.canRead()).toBe(true);

    daemon.configure({});
    await daemon.start();
    await expect.poll(() => shop.canRead()).toBe(false);
  });

  it('records a release through the daemon that has the embedded store, and refuses a second daemon', async () => {
    const { shop, daemon } = await tripped(orders(), { store: undefined });
    expect(await daemon.cli('serve')).toMatchObject({ code: 2, stderr: expect.stringMatching(/another/i) });
    expect((await daemon.cli('release', '--all')).stdout).toContain('Recorded');
    await moreRuns(daemon, 4);
    await settle(daemon, 'tripped, allowed, enforced');
    expect(await shop.canRead()).toBe(true);

    await sql(shop.url(), 'UPDATE sales.orders SET id = NULL');
    await settle(daemon, 'tripped, blocked, enforced');
    await daemon.cli('release', 'orders');
    await settle(daemon, 'tripped, allowed, enforced');
  });

  it('does not give back a grant that was forgotten', async () => {
    const { shop, daemon } = await tripped();
    expect((await daemon.cli('grants', 'orders')).stdout).toMatch(/sales\.orders .* analyst/);
    expect((await daemon.cli('grants', 'orders', '--forget', 'analyst')).code).toBe(0);
    await shop.repair();
    await settle(daemon, 'healthy, allowed, enforced');
    expect(await shop.canRead()).toBe(false);
  });

  it('has doctor name who would lose access, who could not be blocked, and what the checks cannot read', async () => {
    const shop = await shops.open();
    await sql(shop.url(), 'CREATE ROLE auditor LOGIN IN ROLE pg_read_all_data');
    const site = await installation(shop.config, { 'contracts/orders.yaml': orders() });
    const sound = await site.cli('doctor');
    await sql(shop.url(), 'DROP ROLE auditor; REVOKE SELECT ON sales.orders FROM checks');
    expect(sound).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Would lose access: analyst[^]*Could not be blocked: auditor/),
    });
    expect(await site.cli('doctor')).toMatchObject({ code: 3, stdout: expect.stringMatching(/error +orders: /) });
  });
});
