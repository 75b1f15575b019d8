import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { NEVER, orders, settle, useShops } from '../daemon/shop.ts';
import { startWebhook } from '../notify/doubles/webhook.ts';
import { PHONE, useBrowser } from '../support/browser.ts';
import { describeWith, sql } from '../support/servers.ts';
import { BIN, installation } from '../support/tripline.ts';

const TOKEN = { name: 'ops', role: 'operator', token: 'operator-token-0123456789' };
const SUMMARY = "feed = '<b>birch</b>': all its 250 rows break the rule, against none of the other 750";

/** The classified `ward` parts the rows as well as `feed` does, and comes first. Another contract classifies `band`. */
const TABLE = `DROP TABLE sales.orders;
  CREATE TABLE sales.orders AS SELECT n AS id, CASE WHEN n % 4 = 0 THEN -1 ELSE 1 END AS amount,
    CASE WHEN n % 4 = 0 THEN 'oncology' ELSE 'surgery' END AS ward, CASE WHEN n % 4 = 0 THEN '<b>birch</b>' ELSE 'atlas' END AS feed,
    CASE WHEN n % 5 = 0 THEN 'gouty' ELSE 'well' END AS band, CASE WHEN n % 5 > 0 THEN 'x' END AS note
  FROM generate_series(1, 1000) n;
  GRANT SELECT ON sales.orders TO checks, analyst`;

describeWith(['postgres', 'chromium'], "an incident's cause", () => {
  const shops = useShops();
  const browser = useBrowser();

  it('reaches status, a webhook, the console and an agent, without a hidden value', async () => {
    const shop = await shops.open();
    await sql(shop.url(), TABLE);
    const hook = await startWebhook();
    onTestFinished(() => hook.close());
    const contract = orders({ settings: { schedule: NEVER } });
    const text = (name, more) => ({ name, logicalType: 'string', ...more });
    const restricted = { classification: 'restricted' };
    contract.schema[0].properties.push(
      text('ward', restricted),
      text('feed'),
      text('band'),
      text('note', { required: true }),
    );
    const other = orders({ id: 'bands', settings: { schedule: NEVER, mode: 'observe' } });
    other.schema[0].properties = [text('band', restricted)];
    const daemon = await installation(
      { ...shop.config, tokens: [TOKEN], notifiers: { hook: hook.settings } },
      { 'contracts/orders.yaml': contract, 'contracts/bands.yaml': other },
    );
    await daemon.start();
    await daemon.cli('run', 'orders');

    const alerted = () => hook.deliveries.at(-1)?.alert.failures.map(({ cause }) => cause?.summary);
    await expect.poll(alerted).toContain(SUMMARY);
    const { stdout } = await daemon.cli('status', 'orders');
    expect(stdout).toContain(SUMMARY);

    const page = await browser.open(`${daemon.url}/#/contracts/orders`, PHONE);
    await page.getByLabel('Token').fill(TOKEN.token);
    await page.keyboard.press('Enter');
    await page.getByText(SUMMARY).first().waitFor();
    await page.getByText(`"feed" = '<b>birch</b>'`).waitFor();

    const client = new Client({ name: 'test', version: '1' });
    const args = [BIN, 'mcp', '--config', join(daemon.folder, 'tripline.yaml')];
    const env = { TRIPLINE_TOKEN: TOKEN.token, TRIPLINE_URL: daemon.url };
    await client.connect(new StdioClientTransport({ command: process.execPath, args, env }));
    onTestFinished(() => client.close());
    for (const [name, input] of [
      ['contract_status', { contract: 'orders' }],
      ['explain_incident', { contract: 'orders' }],
      ['check_contract', { text: stringify(contract) }],
    ]) {
      const [{ text: reply }] = (await client.callTool({ name, arguments: input })).content;
      expect(reply).toContain(SUMMARY);
      expect(reply).not.toMatch(/oncology|surgery|gouty/);
    }
    expect(JSON.stringify([hook.deliveries, stdout, await daemon.get('/audit')])).not.toMatch(/oncology|surgery|gouty/);

    contract.version = '1.1.0';
    Object.assign(contract.schema[0].properties[3], restricted);
    writeFileSync(join(daemon.folder, 'contracts/orders.yaml'), stringify(contract));
    await expect.poll(async () => (await daemon.cli('status', 'orders')).stdout).not.toContain('birch');
  });
});

describeWith(['postgres'], 'the daemon', () => {
  const shops = useShops();

  it('lets no search hold up the trip of another contract, and searches again after it', async () => {
    const shop = await shops.open();
    // Only a search is slow, and only while `slow` has its row.
    await sql(
      shop.url(),
      `CREATE TABLE sales.slow AS SELECT 1 AS n;
      CREATE VIEW sales.big AS SELECT n AS id, CASE WHEN n % 4 = 0 THEN -1 ELSE 1 END AS amount, 'f' || n % 4 AS feed
      FROM generate_series(1, 400) n
      WHERE (SELECT count(pg_sleep(600)) FROM sales.slow WHERE current_query() LIKE '%tripline_rows%') >= 0;
      GRANT SELECT ON sales.big TO checks`,
    );
    const big = orders({ id: 'big', table: 'big', settings: { schedule: NEVER, mode: 'observe' } });
    big.schema[0].properties.push({ name: 'feed', logicalType: 'string' });
    const warehouses = { shop: { ...shop.config.warehouses.shop, concurrency: 1 } };
    const daemon = await installation(
      { ...shop.config, warehouses },
      { 'contracts/big.yaml': big, 'contracts/orders.yaml': orders({ settings: { schedule: NEVER } }) },
    );
    await daemon.start();
    const asleep = () => sql(shop.url(), "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    await expect.poll(asleep).toHaveLength(1);

    await sql(shop.url(), 'DELETE FROM sales.slow');
    await shop.spoil();
    await daemon.api('POST', '/contracts/orders/runs');
    await settle(daemon, 'tripped, blocked, enforced');
    // A search that had run out of time would not be repeated.
    await expect.poll(async () => (await daemon.cli('status', 'big')).stdout).toContain("feed = 'f0'");
  });

  it("tells a refused batch's cause, but no value that another contract classifies", async () => {
    const [shop, hook] = await Promise.all([shops.open(), startWebhook()]);
    onTestFinished(() => hook.close());
    await sql(shop.url(), 'ALTER TABLE sales.orders ADD feed text, ADD band text');
    const [contract, other] = ['orders', 'bands'].map((id) => orders({ id, settings: { schedule: NEVER } }));
    const categories = { type: 'custom', engine: 'tripline', implementation: { check: 'categories' } };
    contract.schema[0].properties.push({ name: 'feed' }, { name: 'band', quality: [categories] });
    other.schema[0].properties = [{ name: 'kept', physicalName: 'BAND', classification: 'restricted' }];
    const daemon = await installation(
      { ...shop.config, notifiers: { hook: hook.settings } },
      { 'contracts/orders.yaml': contract, 'contracts/bands.yaml': other },
    );
    await daemon.start();
    await expect.poll(async () => (await daemon.get('/contracts')).contracts).toHaveLength(2);

    const failure = (id, message, slice?) => ({
      ...{ id, kind: id.split('.').at(-1), clause: 'semantics', severity: 'error', status: 'fail' },
      ...{ expected: '', value: 30, message, cause: slice && { summary: `${slice}: all its 30 rows`, where: slice } },
    });
    const results = [
      failure('orders.amount.minimum', '30 rows are below 0', "feed = 'birch'"),
      failure('orders.id.required', '30 rows are null', "band = 'gouty'"),
      failure('orders.band.categories', '1 new value ("gouty")'),
    ];
    const report = { action: 'publish', version: '1.0.0', subject: 'staged', outcome: 'refused', message: 'No.' };
    await daemon.api('POST', '/contracts/orders/publishes', { ...report, id: randomUUID(), checks: {}, results });
    await expect
      .poll(() => hook.deliveries.find(({ alert }) => alert.kind === 'publish')?.alert.notes.slice(1))
      .toEqual([
        'orders.amount.minimum: 30 rows are below 0',
        "The cause of orders.amount.minimum: feed = 'birch': all its 30 rows",
        'orders.id.required: 30 rows are null',
        expect.stringMatching(/^orders.band.categories: .*withheld/),
      ]);
    expect(JSON.stringify([hook.deliveries, await daemon.get('/contracts/orders/publishes')])).not.toContain('gouty');
  });
});
