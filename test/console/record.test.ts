import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect, it, onTestFinished } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { serveConsole } from '../../src/console/serve.ts';
import { createRuntime } from '../../src/daemon/runtime.ts';
import { createApi } from '../../src/daemon/server.ts';
import { sweep } from '../../src/loop/blocks/sweep.ts';
import { inventoryReader, stampFiles } from '../../src/loop/contracts/inventory.ts';
import { syncContracts } from '../../src/loop/contracts/sync.ts';
import { pruneRuns } from '../../src/store/prune.ts';
import { saveHeldRuns } from '../../src/store/results.ts';
import { openStore } from '../../src/store/store.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../src/time/duration.ts';
import { NEVER, orders, useShops } from '../daemon/shop.ts';
import { PHONE, useBrowser } from '../support/browser.ts';
import { byHand } from '../support/by-hand.ts';
import { describeWith, freePort, sql } from '../support/servers.ts';
import { BIN, scratch, tripline } from '../support/tripline.ts';

const CHECK = 'orders.amount.minimum';
const ROOT = { name: 'on-call', role: 'operator', token: 'operator-token-0123456789' };
const SALES = { name: 'sales-team', role: 'operator', token: 'sales-token-0123456789', domains: ['sales'] };
const REPAIR = 'UPDATE sales.orders SET amount = 5 WHERE amount < 0';

const contract = ({ settings, ...rest } = {}) =>
  orders({ domain: 'sales', settings: { schedule: NEVER, onChange: true, ...settings }, ...rest });
const spoil = (rows, table = 'orders') =>
  `INSERT INTO sales.${table} (id, amount) SELECT 2, -5 FROM generate_series(1, ${rows})`;
const region = (page, name) => page.getByRole('region', { name, exact: true });
const textOf = async (part) => (await part.innerText()).replace(/\s+/g, ' ');
const overflow = (page) => page.evaluate('document.documentElement.scrollWidth - document.documentElement.clientWidth');

describeWith(['postgres', 'chromium'], 'the record of what happened', () => {
  const shops = useShops();
  const browser = useBrowser();

  /** A daemon that is turned by hand, with its API and console. */
  async function start(contracts, setup = '') {
    const shop = await shops.open();
    const write = (text) => sql(shop.url(), `${text}; SELECT pg_stat_force_next_flush()`);
    await write(setup);
    const port = await freePort();
    const files = Object.fromEntries(contracts.map((each) => [`contracts/${each.id}.yaml`, each]));
    const settings = { ...shop.config, listen: `127.0.0.1:${port}`, tokens: [ROOT, SALES] };
    const home = scratch({ 'tripline.yaml': settings, ...files });
    const config = await loadConfig(join(home.folder, 'tripline.yaml'), {});
    const log = createLog('silent');
    const store = await openStore(config.store, log);
    const daemon = await byHand(createRuntime(config, store, log));
    const server = await createApi(daemon.runtime, () => ({}));
    await serveConsole(server);
    const url = await server.listen({ host: '127.0.0.1', port });
    onTestFinished(async () => {
      await server.close();
      await Promise.all([store.close(), config.close()]);
    });

    async function api(method, path, body, { token } = ROOT) {
      const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
      const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
      expect(response.ok, `${method} ${path}`).toBe(true);
      return response.json();
    }
    const site = {
      ...shop,
      ...daemon,
      url,
      write,
      home,
      db: store.db,
      query: (text) => sql(shop.config.store, text),
      get: (path, caller) => api('GET', path, undefined, caller),
      /** A request that may wait for a job. */
      async act(...request) {
        let isDone = false;
        const reply = api(...request).finally(() => (isDone = true));
        await expect.poll(() => daemon.work().then(() => isDone), { interval: 20 }).toBe(true);
        await daemon.work();
        return reply;
      },
      /** Long enough to see a change, wait for stillness, and confirm a failure or a repair. */
      settle: () => daemon.pass(...Array(5).fill(2 * SECOND)),
      async reload() {
        await syncContracts(daemon.runtime, await inventoryReader(config)(await stampFiles(config)));
        await site.settle();
      },
      cli: (...args) => tripline(args, { env: { TRIPLINE_URL: url, TRIPLINE_TOKEN: ROOT.token } }),
      async open(hash, options) {
        const page = await browser.open(`${url}/#/${hash}`, { timezoneId: 'America/Los_Angeles', ...options });
        await page.getByLabel('Token').fill(ROOT.token);
        await page.keyboard.press('Enter');
        return page;
      },
    };
    await daemon.pass(0, 15 * SECOND, 15 * SECOND);
    return site;
  }

  const allow = (length, reason = 'Month-end close') => ({ access: 'allow', reason, for: length });
  const partsOf = ({ exposure }) => Object.fromEntries(exposure.parts.map(({ why, ...bounds }) => [why, bounds]));

  it('keeps the cause, the lost access, the exposure and all that people did, past the pruning of results', async () => {
    const markup = '<img src=x> | *all* @here\n# fine';
    const site = await start([
      contract({ id: 'raw', table: 'refunds', domain: 'lake', settings: { mode: 'observe' } }),
      contract({ team: { name: 'checkout' }, settings: { inputs: ['raw'] } }),
    ]);
    await site.act('POST', '/contracts/orders/deploys', { revision: 'a1b2c3', message: 'Sign of refunds' });
    await site.act('POST', '/silences', { owner: 'checkout', reason: 'Before it', for: '1d' });
    await site.act('POST', '/silences', { contract: 'raw', reason: 'Of another', for: '1d' });
    await site.act('PUT', '/pause', { reason: 'Migration' });
    await site.write(spoil(1));
    await site.settle();
    await site.write(spoil(1, 'refunds'));
    await site.settle();
    await site.pass(MINUTE);
    await site.act('DELETE', '/pause');
    await sweep(site.runtime, 'grants');
    await site.work();
    expect(await site.canRead()).toBe(false);
    await site.pass(112 * SECOND);
    await site.act('PUT', '/contracts/orders/override', allow('1h', markup));
    await site.pass(10 * MINUTE);
    // The table's counters lag, so its last seconds are in doubt.
    expect(partsOf(await site.get('/incidents/1')).allow.leastSeconds).toBeGreaterThan(580);
    await site.act('PUT', '/contracts/orders/override', { access: 'block', reason: 'Legal hold', for: '1d' });
    await site.write(`${REPAIR}; ${REPAIR.replace('orders', 'refunds')}`);
    await site.settle();
    await site.pass(50 * SECOND, 30 * SECOND);
    expect((await site.get('/incidents/1')).resolution).toBe('repaired');
    await site.act('DELETE', '/contracts/orders/override?reason=Lifted');
    await site.pass(MINUTE);
    await site.act('POST', '/contracts/orders/deploys', { revision: 'later' });
    await pruneRuns(site.db, new Date(site.now()));
    expect((await site.get('/contracts/orders/results?status=fail')).results).toEqual([]);

    const record = await site.get('/incidents/1');
    expect(record).toMatchObject({
      blockedSeconds: 202,
      hiddenSeconds: 0,
      origin: { upstream: [{ contract: 'raw', incident: 2 }], deploys: [{ revision: 'a1b2c3' }] },
      losses: [
        { how: 'blocked', readers: ['analyst'], seconds: 112 },
        { how: 'hand', readers: ['analyst'], seconds: 90 },
      ],
    });
    const { pause, allow: allowed, unseen } = partsOf(record);
    expect([allowed.leastSeconds > 580, allowed.mostSeconds]).toEqual([true, 600]);
    expect(pause.leastSeconds).toBeGreaterThan(70);
    expect([unseen.leastSeconds, unseen.mostSeconds > 0]).toEqual([0, true]);
    expect(record.timeline.flatMap(({ reason }) => reason ?? [])).toEqual([
      'Before it',
      'Migration',
      markup,
      'Legal hold',
      'Lifted',
    ]);
    expect(record.timeline.map(({ action }) => action)).toContain('resumed');
    expect(record.timeline.at(-1).action).toBe('restored');
    const { origin } = await site.get('/incidents/1', SALES);
    expect(origin.upstream).toEqual([{ contract: '(in another domain)', incident: 2 }]);

    const { stdout: markdown } = await site.cli('incident', '1', '--format', 'markdown');
    expect(markdown).toMatch(/^# Incident 1: orders\n.*- Readers blocked: 3m 22s\n.*- Upstream: raw, incident 2\n/s);
    expect(markdown).toContain(String.raw`Reason: \<img src=x\> \| \*all\* @&#8203;here \# fine |`);
    expect((await site.cli('incident', 'orders')).code).toBe(2);

    const agent = new Client({ name: 'agent', version: '1' });
    const env = { TRIPLINE_URL: site.url, TRIPLINE_TOKEN: ROOT.token };
    await agent.connect(
      new StdioClientTransport({
        command: process.execPath,
        args: [BIN, 'mcp'],
        cwd: site.home.folder,
        env,
        stderr: 'ignore',
      }),
    );
    onTestFinished(() => agent.close());
    expect(
      (await agent.callTool({ name: 'explain_incident', arguments: { incident: 1 } })).structuredContent,
    ).toMatchObject({
      likelyCause: 'raw, upstream, was tripped (incident 2).',
      losses: record.losses,
      blockedSeconds: 202,
    });

    const page = await site.open('incidents/1', { ...PHONE, permissions: ['clipboard-read', 'clipboard-write'] });
    expect(await textOf(region(page, 'Record'))).toMatch(
      /Readers blocked 3m 22s.*raw, incident 2.*a1b2c3 by on-call.*Blocked 1m 52s analyst.*by hand 1m 30s.*Allowed by a person (9m.* to )?10m /,
    );
    await page.getByRole('button', { name: 'Copy as Markdown' }).click();
    await page.getByText('The record is copied.').waitFor();
    expect(await page.evaluate('navigator.clipboard.readText()')).toBe(markdown.trimEnd());
    expect([await overflow(page), await page.locator('main img').count()]).toEqual([0, 0]);
    await page.evaluate('navigator.clipboard.writeText = () => Promise.reject(new Error("refused")), 0');
    await page.getByRole('button', { name: 'Copy as Markdown' }).click();
    expect(await page.getByRole('dialog').getByRole('textbox').inputValue()).toBe(markdown.trimEnd());
  });

  it('keeps the first failure, and what tripped a contract whose checks cannot run', async () => {
    const checks = [{ match: CHECK, target: '99%' }];
    const site = await start([contract({ settings: { tripAfter: 3, onChange: false, checks } })]);
    const run = () => site.pass(MINUTE).then(() => site.act('POST', '/contracts/orders/runs?wait=1s'));
    await site.write(spoil(1));
    await run();
    const firstFailedAt = new Date(site.now()).toISOString();
    for (const rows of [8, 40]) {
      await site.write(spoil(rows));
      await pruneRuns(site.db, new Date(site.now() + 1));
      await run();
    }
    await site.settle();
    expect(await site.get('/incidents/1')).toMatchObject({ firstFailedAt, failures: [{ failingRows: 1 }] });

    await site.write('REVOKE SELECT ON sales.orders FROM checks');
    await run();
    const page = await site.open('contracts/orders');
    expect(await textOf(region(page, 'Verdict'))).toMatch(
      /What broke orders.amount.minimum 1 of 2 rows.*not passed since.*could not run/,
    );
    expect((await site.cli('status', 'orders')).stdout).toMatch(
      /Tripped by these.*\n +orders.amount.minimum, .*1 of 2 rows/,
    );
    await page.getByText('orders.table').click();
    await page.getByRole('img', { name: /Chart of .*1 could not run/ }).waitFor();
    await region(page, 'Checks').getByText(CHECK).click();
    await page.getByText('Could not run', { exact: true }).last().waitFor();

    site.home.remove('contracts/orders.yaml');
    await site.reload();
    expect((await site.get('/contracts/orders')).trippedBy).toMatchObject([{ id: CHECK }]);
  });

  it('tells a relaxation and an edit from a repair', async () => {
    const site = await start([contract()]);
    const latest = async () => (await site.get('/incidents')).incidents[0].resolution;
    await site.write(spoil(1));
    await site.settle();
    await site.act('PUT', `/contracts/orders/relaxations/${CHECK}?wait=1s`, { to: -9, for: '1h', reason: 'Refunds' });
    await site.settle();
    expect(await site.get('/incidents/1')).toMatchObject({ resolution: 'relaxed', exposure: { repaired: false } });
    expect((await site.get('/contracts/orders/reliability')).recovered).toBe(0);

    await site.pass(HOUR);
    await site.settle();
    site.home.write('contracts/orders.yaml', contract({ amount: { logicalTypeOptions: { minimum: -5 } } }));
    await site.reload();
    expect(await latest()).toBe('edited');

    await site.write('INSERT INTO sales.orders VALUES (3, -50)');
    await site.settle();
    site.home.write(
      'contracts/orders.yaml',
      contract({ name: 'Orders', amount: { logicalTypeOptions: { minimum: -5 } } }),
    );
    await site.reload();
    await site.write(REPAIR);
    await site.settle();
    expect(await latest()).toBe('repaired');
  });

  it('counts holds, hidden rows and reopenings, in the incident, the report and the metrics', async () => {
    const site = await start(
      [
        contract({ team: { name: 'checkout' }, settings: { onBreach: 'hide' } }),
        contract({ id: 'archive', table: 'refunds', domain: 'finance', settings: { inputs: ['orders'] } }),
      ],
      `INSERT INTO sales.orders SELECT n, 10 FROM generate_series(3, 1000) n; REVOKE ALL ON sales.orders FROM producer;
       CREATE TABLE sales.bare AS SELECT 1; GRANT SELECT ON sales.bare TO checks`,
    );
    await site.write(spoil(1));
    await site.settle();
    await site.write('INSERT INTO sales.refunds VALUES (7, 5)');
    await site.settle();
    expect([await site.canRead(), await site.canRead('analyst', 'refunds')]).toEqual([true, false]);
    expect((await site.cli('status')).stdout).toMatch(/archive +held +blocked from upstream/);
    const list = await site.open('incidents', { viewport: { width: 920, height: 720 } });
    for (const remark of ['1 held downstream', /^rows hidden/])
      expect(await list.getByText(remark).evaluate((line) => line.scrollWidth - line.clientWidth)).toBe(0);
    await site.pass(5 * MINUTE);
    await site.act('DELETE', '/contracts/archive/override?reason=Rows are good');
    await site.write(REPAIR);
    await site.settle();

    const { losses, timeline, blockedSeconds, hiddenSeconds } = await site.get('/incidents/1');
    const [hidden, held] = losses;
    expect([blockedSeconds, hidden.how, hidden.seconds, held.how, held.readers]).toEqual([
      0,
      'hidden',
      hiddenSeconds,
      'held',
      ['analyst'],
    ]);
    expect([held.seconds > 300, held.seconds < 310, hiddenSeconds > held.seconds]).toEqual([true, true, true]);
    expect(timeline.filter(({ contract }) => contract === 'archive')).toMatchObject([{ reason: 'Rows are good' }]);
    expect(JSON.stringify(await site.get('/incidents/1', SALES))).not.toMatch(/archive|Rows are good/);

    expect((await site.get('/report')).owners).toMatchObject([
      { owner: 'checkout', blockedSeconds: 0, hiddenSeconds },
      { owner: null, blockedSeconds: held.seconds, breaches: 0 },
    ]);
    const metrics = await (await fetch(`${site.url}/metrics`)).text();
    expect(metrics).toMatch(new RegExp(`tripline_recent_blocked_seconds\\{contract="archive".*\\} ${held.seconds}\n`));

    const page = await site.open('report', PHONE);
    expect(await textOf(region(page, 'By contract').getByRole('row').first())).toMatch(/^archive .* 5m \ds /);
    await region(page, 'Tables without a contract').getByText('sales.bare').waitFor();
    expect(await overflow(page)).toBe(0);
    await page.getByRole('link', { name: 'checkout' }).click();
    await expect.poll(() => region(page, 'By contract').getByRole('link').allInnerTexts()).toEqual(['orders']);
    expect(await textOf(page.locator('main'))).not.toContain('without an owner');
    expect((await site.cli('report', '--owner', 'checkout')).stdout).toMatch(/^(?!.*without an owner).*checkout/s);

    await site.write(spoil(1, 'refunds'));
    await site.settle();
    await site.write('GRANT SELECT ON sales.refunds TO analyst');
    await site.pass(7 * SECOND);
    expect(partsOf(await site.get('/incidents/2')).reopened).toEqual({ leastSeconds: 0, mostSeconds: 7 });
  });

  it('counts a breach as one miss, whichever run found it, and no time blocked while every reader is let in', async () => {
    const site = await start([contract({ settings: { checks: [{ match: CHECK, target: '99%' }] } })]);
    const target = async () => (await site.get('/contracts/orders')).attainment[0];
    expect(await target()).toMatchObject({ met: 1, missed: 0, kept: true });
    for (const rows of [1, 2]) {
      await site.write(spoil(rows));
      await site.settle();
    }
    expect(await target()).toMatchObject({ met: 1, missed: 1, attained: 50, kept: false });

    await site.act('PUT', '/contracts/orders/override', { ...allow('1h'), roles: ['analyst'] });
    const { blockedSeconds } = await site.get('/incidents/1');
    await site.pass(10 * MINUTE);
    expect(await site.canRead()).toBe(true);
    expect(await site.get('/incidents/1')).toMatchObject({ blockedSeconds, losses: [{ readers: ['analyst'] }] });
    await site.act('DELETE', '/contracts/orders/override');
    await site.pass(MINUTE);
    expect(await site.canRead()).toBe(false);
    expect((await site.get('/incidents/1')).blockedSeconds).toBe(blockedSeconds + 60);

    await site.write(REPAIR);
    await site.settle();
    await site.write(spoil(1));
    await site.act('POST', '/contracts/orders/runs');
    await site.settle();
    expect(await site.get('/contracts/orders/reliability')).toMatchObject({ breaches: 2, missed: 2 });
  });

  it('shows unmeasured runs and time as such', async () => {
    const settings = { schedule: '0 * * * *', onChange: false, checks: [{ match: CHECK, target: '99%' }] };
    const site = await start([contract({ settings })]);
    await site.write('REVOKE SELECT ON sales.orders FROM checks');
    await site.act('POST', '/contracts/orders/runs');
    await site.pass(90 * SECOND);
    await site.write('GRANT SELECT ON sales.orders TO checks');
    await site.act('POST', '/contracts/orders/runs');
    expect(await site.get('/contracts/orders/reliability')).toMatchObject({
      unmeasuredSeconds: 90,
      blockedSeconds: 0,
      targets: [{ attained: 100, kept: null }],
    });
    const page = await site.open('contracts/orders');
    await region(page, 'Reliability').getByText('1m 30s').waitFor();
    expect(await textOf(region(page, 'Reliability'))).toMatch(/The contract was added on .*nothing earlier is known/);
    expect((await site.get('/contracts/orders/reliability?period=1m')).addedAt).toBeNull();
    expect(await textOf(page.locator('.target.blind'))).toMatch(/% to 100% .*could not be measured in \d of \d runs/);
    expect((await site.cli('report')).stdout).toMatch(/% to 100% against a target of 99%, too little measured to tell/);

    // No worker runs for a day. Two slots may be missed before that counts.
    await site.pass(DAY);
    const { unmeasuredSeconds } = await site.get('/contracts/orders/reliability');
    expect(Math.floor(unmeasuredSeconds / 3600)).toBeOneOf([21, 22, 23]);
  });

  it('thins a long chart and a long timeline, and loses no failure', async () => {
    const site = await start([contract()]);
    await site.write(spoil(1));
    await site.settle();
    const failing = (slot) => slot === 777 || (slot > 3000 && slot <= 5100);
    const [result] = (await site.get('/incidents/1')).failures;
    const runs = Array.from({ length: 8000 }, (_, slot) => ({
      contract: 'orders',
      digest: '',
      version: '1.0.0',
      occasion: `slot ${slot}`,
      at: new Date(site.now() - 29 * DAY + slot * 5 * MINUTE),
      held: [],
      results: [{ ...result, samples: undefined, ...(failing(slot) ? { value: 40 } : { status: 'pass', value: 0 }) }],
    }));
    await site.db.transaction().execute((tx) => saveHeldRuns(tx, runs));
    const { points, counts, thinned } = await site.get(`/contracts/orders/series?check=${CHECK}&since=30d`);
    const failed = points.filter(({ status }) => status === 'fail').map(({ at }) => at);
    expect([thinned, points.length < 1500, counts.fail > 2100]).toEqual([true, true, true]);
    expect(points[0].at).toBe(runs[0].at.toISOString());
    expect(failed).toEqual(expect.arrayContaining([777, 3001, 5100].map((slot) => runs[slot].at.toISOString())));

    await site.act('POST', '/incidents/1/acknowledge', { reason: 'Looking' });
    await site.query(
      `INSERT INTO tripline_store.audit (at, contract_id, incident_id, actor, action, message)
       SELECT now(), 'orders', 1, 'tripline', 'reopened', 'Found open.' FROM generate_series(1, 1500)`,
    );
    const page = await site.open('incidents/1');
    expect(await textOf(region(page, 'Timeline'))).toMatch(/audit log: 1,400 reopened.*Tripped.*Looking/);
    await page.getByRole('button', { name: '30d' }).click();
    await page.getByText(/Thinned from 8,0\d\d results/).waitFor();
  });

  it("charts windows in the contract's zone, and marks one that was accepted", async () => {
    const drifting = contract({ settings: { timezone: 'Etc/GMT-9' } });
    drifting.schema[0].properties.push({ name: 'created_at', logicalType: 'timestamp' });
    const implementation = { check: 'volume', timeColumn: 'created_at', window: '1d' };
    drifting.schema[0].quality = [{ id: 'volume', type: 'custom', engine: 'tripline', implementation }];
    const site = await start(
      [drifting],
      `ALTER TABLE sales.orders ADD created_at timestamptz;
       INSERT INTO sales.orders
       SELECT row, 10, date_trunc('day', now(), 'Etc/GMT-9') - age * interval '24 hours'
       FROM generate_series(1, 60) AS age, generate_series(1, CASE age WHEN 1 THEN 1000 ELSE 500 + age % 5 END) AS row`,
    );
    await site.settle();
    const [{ id, window }] = (await site.get('/incidents/1')).failures;
    const day = await site.get(`/contracts/orders/series?check=${id}&since=1d`);
    expect([day.of, day.points.map(({ at }) => at)]).toEqual(['windows', [window.start]]);
    await site.act('PUT', '/contracts/orders/override', allow('2h'));
    await site.act('POST', '/contracts/orders/accept', { reason: 'A sale', as: 'one-off' });
    await site.settle();

    const page = await site.open('incidents/1');
    await page.getByText('Times in Etc/GMT-9').waitFor();
    const weekday = new Date(window.start).toLocaleDateString('en', { weekday: 'short', timeZone: 'Etc/GMT-9' });
    await page.getByText(new RegExp(`^${weekday}, \\w+ \\d+, 00:00: accepted as a one-off`)).waitFor();
    await page.getByRole('img', { name: /Chart of \d\d windows: .*1 accepted/ }).waitFor();
    const text = await textOf(page.locator('main'));
    expect(text).toMatch(new RegExp(`Window ${weekday}, \\w+ \\d+, 00:00 .*Allowed until [\\d :-]+ GMT\\+9`));
    expect(text).not.toMatch(/UTC|PST|PDT/);
    await page.getByRole('link', { name: 'Incidents' }).first().click();
    const opened = (await site.get('/incidents/1')).openedAt;
    await page.getByText('Times in UTC').waitFor();
    await page.getByRole('cell', { name: opened.slice(11, 16) }).waitFor();
  });

  it('says "not recorded" of an incident from before the record, and never zero', async () => {
    const site = await start([contract()]);
    await site.write(spoil(1));
    await site.settle();
    await site.write(REPAIR);
    await site.settle();
    await site.query(
      `SET search_path = tripline_store; DELETE FROM spells; INSERT INTO spells_began VALUES (now());
       UPDATE incidents SET recorded = DEFAULT, origin = NULL, fault = NULL`,
    );
    const page = await site.open('incidents/1');
    expect(await textOf(region(page, 'Record'))).toMatch(
      /First failed Not recorded.*Readers blocked Not recorded Bad data readable Not recorded Cause Not recorded. Who lost access Not recorded/,
    );
    await region(page, 'As the checks failed at the trip').waitFor();
    expect((await site.get('/report?to=2020-01-01')).owners).toMatchObject([{ blockedSeconds: null }]);
    expect((await site.cli('report')).stdout).toMatch(/none recorded.*not recorded before/s);
  });
});
