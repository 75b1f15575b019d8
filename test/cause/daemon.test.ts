import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { NEVER, orders, useShops } from '../daemon/shop.ts';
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
    expect(JSON.stringify([hook.deliveries, stdout, await daemon.get('/audit')])).not.toMatch(/oncology|surgery/);
  });
});
