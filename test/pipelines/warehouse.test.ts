import { once } from 'node:events';
import { expect, it } from 'vitest';
import { describeWith, sql } from '../support/servers.ts';
import { dayOfOrders, LONG, PRODUCER_TOKEN, useShop } from './shop.ts';

const patiently = (ask) => expect.poll(ask, { timeout: LONG / 2 });
const REPAIR = "UPDATE raw.orders SET currency = 'EUR';";
const BELOW_ORDERS = ['marts.bi_orders', 'marts.bi_revenue', 'marts.daily_revenue', 'marts.fct_orders'];

async function expectAsBefore(shop, grants) {
  await expect.poll(shop.reader.shut).toEqual([]);
  await expect.poll(shop.grants).toEqual(grants);
  expect(await shop.blocked()).toEqual([]);
  expect(await shop.loading()).toEqual([]);
  await expect.poll(() => [...shop.pager.incidents.values()].map(({ status }) => status)).toEqual(['resolved']);
  expect(shop.pager.pages()).toBe(1);
  expect([...shop.reader.leaks]).toEqual([]);
}

describeWith(['postgres', 'dbt', 'airflow'], 'a warehouse that dbt builds and Airflow runs', () => {
  const open = useShop();
  const days = async (shop) =>
    (await sql(shop.url('analyst'), 'SELECT day FROM marts.bi_revenue ORDER BY 1')).map(({ day }) => day);

  it('pages nobody on a healthy night, and once for a bad load, which reaches no mart', { timeout: LONG }, async () => {
    const shop = await open();
    const airflow = shop.airflow();
    const grants = await shop.grants();

    // For as long as dim_customers takes, fct_orders has keys that point nowhere.
    const release = await shop.stall('dim_customers');
    shop.write('extract.sql', dayOfOrders(2));
    const night = airflow.run('nightly');
    const orders = async () => (await sql(shop.url(), 'SELECT FROM marts.fct_orders')).length;
    await Promise.race([night, patiently(orders).toBe(20)]);
    await expect.poll(shop.loading).toEqual(['bi-orders', 'dim-customers', 'fct-orders']);
    await release();
    expect(await night).toMatchObject({ state: 'success', errors: {} });
    expect(await days(shop)).toEqual([1, 2]);
    // This also vouches for the raw rows after the marts were built. In doubt Tripline holds a mart that is seconds old.
    expect(await airflow.run('report')).toMatchObject({ state: 'success' });
    expect((await shop.daemon.get('/incidents')).incidents).toEqual([]);
    expect([shop.pager.pages(), ...shop.reader.refused]).toEqual([0]);

    shop.write('extract.sql', dayOfOrders(3, 'XXX'));
    const bad = await airflow.run('nightly');
    expect(bad).toMatchObject({
      state: 'failed',
      tasks: { 'raw.tripline_end': 'failed', dbt: 'upstream_failed' },
      tries: { 'raw.tripline_end': 1 },
    });
    const cause = new RegExp(`raw-orders, \\S*currency.*10 of 30 rows[^]*${shop.daemon.url}/#/contracts/`);
    expect(bad.errors['raw.tripline_end']).toMatch(cause);
    const said = expect.stringMatching(cause);
    expect((await airflow.run('report')).errors).toEqual({ sensor: said, gate: said, check: said });

    const meanwhile = await shop.dbt('build', '--selector', 'nightly');
    expect(meanwhile).toMatchObject({ code: 1, starts: ['ls', 'build'] });
    expect(meanwhile.stderr).toContain('Left out: bi_revenue, daily_revenue, fct_orders, stg_orders.');
    expect(meanwhile.stdout).toMatch(/PASS unique_dim_customers_id/);
    expect(meanwhile.stdout).not.toMatch(/fct_orders/);
    await expect.poll(shop.reader.shut).toEqual(['marts.stg_orders', 'raw.orders']);
    expect(await days(shop)).toEqual([1, 2]);

    shop.write('extract.sql', REPAIR);
    expect(await airflow.run('nightly')).toMatchObject({ state: 'success' });
    expect(await days(shop)).toEqual([1, 2, 3]);
    await expectAsBefore(shop, grants);
    expect(airflow.log).toContain('Loading: raw-customers, raw-orders.');
    expect(airflow.log).not.toContain(PRODUCER_TOKEN);
  });

  it('blocks a bad model while dbt still runs, and all that is then built from it', { timeout: LONG }, async () => {
    const shop = await open();
    const grants = await shop.grants();
    const model = shop.read('models/marts/fct_orders.sql');
    shop.write('models/marts/fct_orders.sql', model.replace(', amount', ', -amount as amount'));
    await sql(shop.url('loader'), dayOfOrders(2));

    const release = await shop.stall('daily_revenue');
    const running = shop.dbt('build');
    await Promise.race([running, patiently(shop.reader.shut).toContain('marts.fct_orders')]);
    await expect.poll(shop.reader.shut).toEqual(BELOW_ORDERS);
    await release();
    expect(await running).toMatchObject({ code: 1, starts: ['ls', 'build'] });
    expect(await sql(shop.url(), 'SELECT FROM marts.daily_revenue WHERE amount < 0')).toHaveLength(1);
    await expect.poll(shop.reader.shut).toEqual(BELOW_ORDERS);

    shop.write('models/marts/fct_orders.sql', model);
    const rerun = await shop.dbt('build', '-s', 'fct_orders+', '--full-refresh');
    expect(rerun).toMatchObject({ code: 0, starts: ['ls', 'build', 'build'] });
    expect(await days(shop)).toEqual([1, 2]);
    await expectAsBefore(shop, grants);
  });

  it('holds the marts that a bad load had reached until they are rebuilt in full', { timeout: LONG }, async () => {
    const shop = await open();
    const grants = await shop.grants();
    // This pipeline runs dbt by itself, before the raw table is checked.
    await shop.daemon.cli('load', 'start', '--tag', 'raw');
    await shop.daemon.cli('load', 'start', '--tag', 'marts');
    await sql(shop.url('loader'), dayOfOrders(2, 'XXX'));
    await shop.plainDbt('run');
    expect((await shop.daemon.cli('load', 'end', '--tag', 'marts')).code).toBe(0);
    expect((await shop.daemon.cli('load', 'end', '--tag', 'raw')).code).toBe(1);
    await expect.poll(shop.reader.shut).toEqual([...BELOW_ORDERS, 'marts.stg_orders', 'raw.orders']);

    await sql(shop.url('loader'), REPAIR + dayOfOrders(3));
    const appended = await shop.dbt('build');
    expect(appended).toMatchObject({ code: 1, starts: ['ls', 'build'] });
    expect(appended.stderr).toContain('Run: tripline dbt build --select fct_orders+ --full-refresh');
    await expect.poll(shop.reader.shut).toEqual(BELOW_ORDERS);

    const rebuilt = await shop.dbt('build', '--select', 'fct_orders+', '--full-refresh');
    expect(rebuilt).toMatchObject({ code: 0, starts: ['ls', 'build'] });
    expect(await days(shop)).toEqual([1, 2, 3]);
    await expectAsBefore(shop, grants);
  });

  it('ends its loads when a task fails or dbt is interrupted, and publishes', { timeout: LONG }, async () => {
    const shop = await open();
    const airflow = shop.airflow();
    await shop.stall('daily_revenue');
    const command = shop.launch('dbt', 'run', '--select', 'daily_revenue');
    await patiently(shop.stalled).toBe(true);
    expect(await shop.loading()).toEqual(['daily-revenue']);
    command.kill('SIGTERM');
    expect(await once(command, 'exit')).toEqual([3, null]);
    expect([await shop.loading(), await shop.stalled()]).toEqual([[], false]);

    shop.write('extract.sql', 'SELECT 1 / 0');
    expect(await airflow.run('nightly')).toMatchObject({
      state: 'failed',
      tasks: { 'raw.tripline_end': 'upstream_failed', 'raw.tripline_abandon': 'success', dbt: 'upstream_failed' },
    });
    expect(airflow.log).toContain('The load has ended as failed on: raw-customers, raw-orders.');
    expect(await shop.loading()).toEqual([]);

    await sql(shop.url('loader'), "INSERT INTO raw.staged_orders VALUES (7, 1, 1, 'XXX', 5)");
    const { errors } = await airflow.run('publish');
    expect(errors.publish).toMatch(/is refused[^]*raw-orders, \S*currency[^]*#\/contracts\/raw-orders/);
    await sql(shop.url('loader'), "UPDATE raw.staged_orders SET currency = 'EUR'");
    expect(await airflow.run('publish')).toMatchObject({ state: 'success' });
    expect(await sql(shop.url('analyst'), 'SELECT FROM raw.orders')).toHaveLength(11);
  });
});
