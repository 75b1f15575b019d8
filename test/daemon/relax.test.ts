import { expect, it } from 'vitest';
import { describeWith, sql } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';
import { NEVER, orders, settle, useShops } from './shop.ts';

const CHECK = 'orders.amount.minimum';
const resultOf = async (daemon, id) => (await daemon.get('/contracts/orders')).results.find((each) => each.id === id);
const put = (daemon, check, to) =>
  daemon.api('PUT', `/contracts/orders/relaxations/${check}`, { to, for: '1h', reason: 'known' });

describeWith(['postgres'], 'relax and report', () => {
  const shops = useShops();

  it('restores a contract, outlasts a restart and an edit, and trips it again on expiry with no schedule', async () => {
    const shop = await shops.open();
    await shop.spoil();
    const contract = (more = {}) => orders({ settings: { schedule: NEVER }, ...more });
    const daemon = await (await installation(shop.config, { 'contracts/orders.yaml': contract() })).start();
    await settle(daemon, 'tripped, blocked, enforced');
    expect(await put(daemon, CHECK, '1')).toMatchObject({
      status: 409,
      body: { detail: expect.stringMatching(/no looser/) },
    });
    expect((await put(daemon, 'orders.amount.minimun', '-1')).body.detail).toContain(`Did you mean ${CHECK}?`);
    expect((await put(daemon, CHECK, '-2')).body.state).toBe('tripped');

    const relaxed = await daemon.cli('relax', 'orders', CHECK, '--to', '-10', '--for', '1h', '--reason', 'refunds');
    expect(relaxed).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/relaxed +orders.amount.minimum to -10 by .*refunds/),
    });
    await settle(daemon, 'healthy, allowed, enforced');
    expect(await shop.canRead()).toBe(true);

    await daemon.stop('SIGTERM');
    daemon.write('contracts/orders.yaml', contract({ version: '1.0.1' }));
    await daemon.start();
    await expect
      .poll(() => resultOf(daemon, CHECK))
      .toMatchObject({
        status: 'pass',
        version: '1.0.1',
        expected: 'at least -10',
        message: expect.stringContaining('relaxed to -10 until'),
        relaxed: { real: 'at least 0' },
      });
    expect(await daemon.actions('orders')).toContain('relax-kept');

    await daemon.api('PUT', `/contracts/orders/relaxations/${CHECK}`, { to: -10, for: '2s', reason: 'nearly done' });
    await settle(daemon, 'tripped, blocked, enforced');
    expect((await daemon.get('/contracts/orders')).relaxations).toEqual([]);

    await put(daemon, CHECK, '-10');
    daemon.write('contracts/orders.yaml', contract({ amount: { logicalTypeOptions: { minimum: -1 } } }));
    await expect.poll(() => resultOf(daemon, CHECK)).toMatchObject({ status: 'fail', expected: 'at least -1' });
    const { entries } = await daemon.get('/audit');
    expect(entries.find(({ action }) => action === 'relax-ended').message).toMatch(/the edit changed the check/);
  });

  it('judges again the rows that an incremental table let through, and a drift window', async () => {
    const shop = await shops.open();
    const load = (rows, amount, age) =>
      sql(
        shop.url(),
        `INSERT INTO sales.orders SELECT n, ${amount}, now() - ${age} FROM generate_series(1, ${rows}) n`,
      );
    await sql(shop.url(), 'TRUNCATE sales.orders; ALTER TABLE sales.orders ADD at timestamptz');
    await load(40_000, 1, "interval '48 hours' - n % 40 * interval '24 hours'");
    await load(250, 1, "interval '24 hours'");
    const hours = 12 - new Date().getUTCHours();
    const timezone = `Etc/GMT${hours > 0 ? '-' : '+'}${Math.abs(hours)}`;
    const contract = orders({ settings: { schedule: NEVER, timezone, checks: [{ match: CHECK, tolerance: '1%' }] } });
    const implementation = { check: 'volume', timeColumn: 'at' };
    contract.schema[0].quality = [{ id: 'volume', type: 'custom', engine: 'tripline', implementation }];
    contract.schema[0].properties.push({ name: 'at', logicalType: 'timestamp' });
    contract.schema[0].customProperties = [{ property: 'tripline', value: { incremental: 'at' } }];
    const daemon = await (await installation(shop.config, { 'contracts/orders.yaml': contract })).start();
    await settle(daemon, 'tripped, blocked, enforced');
    await put(daemon, 'volume', '80%');
    await settle(daemon, 'healthy, allowed, enforced');

    await put(daemon, CHECK, '50%');
    // Too few to show in the whole table, and too old for the next run's range.
    await load(200, '1 - 2 * (n % 4 = 0)::int', "interval '6 hours'");
    await load(10, 1, "interval '1 minute'");
    expect((await daemon.api('POST', '/contracts/orders/runs')).body.checks.fail).toBe(0);
    expect((await daemon.cli('relax', 'orders', CHECK, '--end')).code).toBe(0);
    await settle(daemon, 'tripped, blocked, enforced');
    expect(await resultOf(daemon, CHECK)).toMatchObject({ status: 'fail', failingRows: 50 });

    await daemon.api('DELETE', '/contracts/orders/relaxations/volume');
    expect(await resultOf(daemon, 'volume')).toMatchObject({ status: 'fail', value: 250 });
  });

  it("reports on each owner, within a token's domains, and never takes an unreachable warehouse for a clean one", async () => {
    const shop = await shops.open();
    await sql(shop.url(), 'CREATE MATERIALIZED VIEW sales.totals AS SELECT 1; CREATE TABLE public.notes ()');
    await shop.spoil();
    const tokens = [
      { name: 'root', role: 'operator', token: 'operator-token-0123456789' },
      { name: 'sales', role: 'viewer', token: 'viewer-token-0123456789', domains: ['sales'] },
    ];
    const warehouses = { ...shop.config.warehouses, lost: { url: shop.url('checks').replace(/\/\w+$/, '/absent') } };
    const settings = { schedule: NEVER, checks: [{ match: CHECK, target: '99%' }] };
    const daemon = await installation(
      { ...shop.config, tokens, warehouses },
      {
        'contracts/orders.yaml': orders({ settings, domain: 'sales', team: { name: 'a|b' } }),
        'contracts/refunds.yaml': orders({ id: 'refunds', table: 'refunds', settings: { schedule: NEVER } }),
      },
    );
    await daemon.start();
    await settle(daemon, 'tripped, blocked, enforced');
    await shop.repair();
    await settle(daemon, 'healthy, allowed, enforced');

    const report = await daemon.get('/report?schemas=all');
    const [team, nobody] = report.owners;
    expect(team).toMatchObject({ owner: 'a|b', missed: 1, breaches: 1, open: 0, recovered: 1 });
    const [{ openedAt, resolvedAt }] = (await daemon.get('/incidents')).incidents;
    expect(team.recoverySeconds.median).toBe((Date.parse(resolvedAt) - Date.parse(openedAt)) / 1000);
    expect(team.contracts[0].targets).toMatchObject([{ check: CHECK, target: 99, attained: 0, kept: false }]);
    expect(nobody).toMatchObject({ owner: null, attained: 100, breaches: 0, recoverySeconds: null });
    expect(report.contractsWithoutOwner).toEqual(['refunds']);
    const totals = { table: 'sales.totals', owners: ['a|b'] };
    expect(report.tablesWithoutContract).toEqual([
      { warehouse: 'shop', tables: [{ table: 'public.notes', owners: [] }, totals], cannotTell: [] },
      { warehouse: 'lost', tables: null, cannotTell: [expect.stringContaining('absent')] },
    ]);
    expect((await daemon.get('/report?to=2020-01-01')).owners[0]).toMatchObject({ attained: null, breaches: 0 });

    const limited = (query) =>
      daemon.api('GET', `/report${query}`, undefined, { authorization: `Bearer ${tokens[1].token}` });
    const { body } = await limited('');
    expect([JSON.stringify(body).includes('refunds'), body.tablesWithoutContract[0].tables]).toEqual([false, [totals]]);
    expect((await limited('?schemas=all')).status).toBe(403);
    expect((await daemon.cli('report', '--format', 'markdown')).stdout).toContain('| a\\|b | 1 |');
    expect((await daemon.cli('report', '--schemas', 'all')).stdout).toMatch(/lost: cannot tell/);
  });
});
