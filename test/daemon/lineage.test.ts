import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, it, onTestFinished } from 'vitest';
import { startAtlas } from '../catalog/doubles/atlas.ts';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { parseJson, startDouble } from '../notify/doubles/server.ts';
import { startSlack } from '../notify/doubles/slack.ts';
import { PHONE, useBrowser } from '../support/browser.ts';
import { describeWith, sql } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';
import { NEVER, orders, settle, useShops } from './shop.ts';

const MANIFEST = readFileSync(new URL('../catalog/fixtures/manifest.json', import.meta.url), 'utf8');
const filesOf = (contracts) => Object.fromEntries(contracts.map((each) => [`contracts/${each.id}.yaml`, each]));
const on = (id, settings, rest) =>
  orders({ id, table: id, settings: { schedule: NEVER, restoreAfter: 1, ...settings }, ...rest });

describeWith(['postgres', 'chromium'], 'lineage', () => {
  const shops = useShops();
  const browser = useBrowser();

  it('joins dbt, OpenLineage and Atlas into one impact, and publishes to doubles of the catalogs', async () => {
    const [shop, atlas, sink] = await Promise.all([
      shops.open(),
      startAtlas(),
      startDouble(({ body }) => ({ status: parseJson(body).run ? 200 : 400 })),
    ]);
    onTestFinished(() => Promise.all([atlas.close(), sink.close()]));
    const { host, pathname } = new URL(shop.url());
    const database = pathname.slice(1);
    const entity = atlas.table('sales.orders@primary', { columns: ['id', 'amount'] });
    atlas.process('archive', entity, atlas.table('sales.archive@primary', { owner: 'legal' }));
    const manifest = MANIFEST.replaceAll('\\"shop\\".', `\\"${database}\\".`).replace(
      '\\"raw\\".\\"orders\\"',
      '\\"sales\\".\\"orders\\"',
    );
    const tokens = [
      { name: 'on-call', role: 'operator', token: 'operator-token' },
      { name: 'ci', role: 'producer', token: 'producer-token' },
      { name: 'finance', role: 'viewer', token: 'finance-token', domains: ['finance'] },
    ];
    const catalogs = {
      dbt: { type: 'dbt', manifest: 'manifest.json', warehouse: 'shop', every: '1s' },
      atlas: { ...atlas.settings, warehouse: 'shop', every: '1s' },
      sink: { type: 'openlineage', url: `${sink.url}/api/v1/lineage`, every: '1s' },
    };
    const contracts = [
      on('orders', { consumers: [{ name: 'marketing' }] }, { amount: { classification: 'pii' }, domain: 'sales' }),
      on('refunds', { inputs: ['orders'] }, { domain: 'finance' }),
    ];
    const daemon = await installation(
      { ...shop.config, tokens, catalogs },
      { ...filesOf(contracts), 'manifest.json': manifest },
    );
    const [doctor] = await Promise.all([daemon.cli('doctor'), daemon.start()]);
    expect(doctor.stdout).toMatch(
      /catalog dbt\n +ok .* 1 of the 2 tables[^]*no hive_table sales.refunds@primary[^]*It listens/,
    );

    const post = async (event, { gzip = false, token = 'producer-token' } = {}) => {
      const headers = {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        ...(gzip && { 'content-encoding': 'gzip' }),
      };
      const text = JSON.stringify(event);
      return (
        await fetch(`${daemon.url}/api/v1/lineage`, { method: 'POST', headers, body: gzip ? gzipSync(text) : text })
      ).status;
    };
    const dataset = (name) => ({ namespace: `postgres://${host}`, name: `${database}.${name}` });
    const event = (runId, minute, eventType, rest) => ({
      eventTime: `2024-01-01T00:0${minute}:00.123456+00:00`,
      eventType,
      run: { runId, facets: { plan: { text: 'x'.repeat(200_000) } } },
      job: { namespace: 'airflow', name: 'export', facets: { ownership: { owners: [{ name: 'platform' }] } } },
      ...rest,
    });
    const names = async () =>
      (await daemon.get('/contracts/orders/impact')).downstream.map(({ name }) => name.replace(`${database}.`, ''));
    await expect
      .poll(names)
      .toEqual(expect.arrayContaining(['Revenue board', 'sales.archive', 'sales.refunds', 'marketing']));

    // The end of a run comes before its start, and only dbt knows what its input is made from.
    const [first, second, third] = [randomUUID(), randomUUID(), randomUUID()];
    const inputs = [dataset('ANALYTICS.FCT_ORDERS')];
    expect(await post(event(first, 2, 'COMPLETE', { outputs: [dataset('out.old')] }))).toBe(200);
    expect(await post(event(first, 1, 'START', { inputs }), { gzip: true })).toBe(200);
    const outputs = async () => (await names()).filter((name) => name.startsWith('out.')).sort();
    expect(await outputs()).toEqual(['out.old']);
    await post(event(second, 3, 'FAIL', { outputs: [dataset('out.tried')] }));
    expect(await outputs()).toEqual(['out.old', 'out.tried']);
    await post(event(third, 4, 'START', { inputs }));
    await post(event(third, 5, 'COMPLETE', { outputs: [dataset('out.new')] }));
    await post(event(first, 2, 'COMPLETE', { outputs: [dataset('out.old')] }));
    await post(event(randomUUID(), 6, 'COMPLETE'));
    expect(await outputs()).toEqual(['out.new']);
    const stream = {
      namespace: 'airflow',
      name: 'export',
      facets: { jobType: { processingType: 'STREAMING' }, ownership: { owners: [{ name: 'platform' }] } },
    };
    await post(event(randomUUID(), 7, 'RUNNING', { job: stream, inputs, outputs: [dataset('out.stream')] }));
    expect(await outputs()).toEqual(['out.stream']);
    expect([
      await post(event('7', 1, 'START')),
      await post(event(first, 1, 'START'), { token: 'finance-token' }),
      await post({ padding: 'x'.repeat(17 << 20) }, { gzip: true }),
      (await daemon.api('DELETE', '/pause', undefined, { authorization: 'Bearer producer-token' })).status,
    ]).toEqual([400, 403, 413, 403]);

    const { stdout } = await daemon.cli('impact', 'orders');
    expect(stdout).toMatch(/dashboard +Revenue board +reporting@example.com/);
    expect(stdout).toMatch(/Owners: .*legal, marketing, ml@example.com, platform/);
    const limited = await daemon.api('GET', '/contracts/refunds/impact', undefined, {
      authorization: 'Bearer finance-token',
    });
    expect(limited.body.upstream).toMatchObject([{ name: '(in another domain)', contracts: [] }]);

    // Both catalogs are down during the trip, and catch up afterwards.
    await expect.poll(() => atlas.marks(entity).tripline_contract?.breaker).toBe('healthy');
    const held = [atlas.hold(), sink.hold()];
    await sql(shop.url(), 'INSERT INTO sales.orders VALUES (2, -987654321)');
    await daemon.api('POST', '/contracts/orders/runs');
    await settle(daemon, 'tripped, blocked, enforced');
    const finance = (path) => daemon.api('GET', path, undefined, { authorization: 'Bearer finance-token' });
    const shut = await finance('/contracts/refunds/gate?upstream=true');
    expect([shut.status, JSON.stringify(shut.body)]).toEqual([423, expect.not.stringMatching(/orders|amount/)]);
    await Promise.all(held.map(({ arrived }) => arrived));
    atlas.fail(503, { times: 1 });
    for (const { release } of held) release();
    await expect
      .poll(() => atlas.marks(entity))
      .toMatchObject({ tripline_contract: { gate: 'shut' }, tripline_tripped: {} });
    expect(entity.columns.map(atlas.marks)).toEqual([{}, { tripline_classified: { level: 'pii' } }]);
    const latest = () =>
      sink.requests
        .map(({ body }) => parseJson(body))
        .findLast(({ job, eventType }) => job?.name === 'orders' && eventType === 'COMPLETE');
    const failed = () =>
      latest()?.inputs[0].inputFacets.dataQualityAssertions.assertions.filter(({ success }) => !success);
    await expect
      .poll(failed)
      .toMatchObject([{ name: 'orders.amount.minimum', column: 'amount', severity: 'error', actual: '1 rows' }]);
    expect(latest()).toMatchObject({
      run: { facets: { processing_engine: { name: 'tripline' } } },
      job: {
        facets: { documentation: { description: expect.stringContaining('Not passed: `orders.amount.minimum`.') } },
      },
    });
    expect(failed()[0].assertion).toBe('minimum (orders: orders.amount.minimum)');
    expect(latest().inputs).toMatchObject([dataset('sales.orders')]);
    expect(JSON.stringify([sink.requests, atlas.requests])).not.toContain('987654321');
    await post(latest());
    expect(await names()).not.toContain('orders');

    await daemon.api('POST', '/contracts/orders/deploys', { revision: 'abc123', message: 'Round the amounts' });
    const page = await browser.open(`${daemon.url}/#/contracts/orders`, PHONE);
    await page.getByLabel(/token/i).first().fill('operator-token');
    await page.keyboard.press('Enter');
    await page.getByRole('button', { name: /List the 13 things/ }).click();
    await expect.poll(() => page.locator('.downstream li').count()).toBe(13);
    expect(await page.locator('.graph .node').count()).toBe(14);
    expect(await page.locator('.graph .node.bad').innerText()).toMatch(/Tripped[^]*orders/);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);

    daemon.write('manifest.json', manifest.slice(0, 1000));
    daemon.remove('contracts/orders.yaml');
    await expect
      .poll(async () => (await daemon.get('/contracts/orders/impact')).warnings)
      .toEqual([expect.stringMatching(/of dbt .*cut short/)]);
    expect(await names()).toContain('Revenue board');
    await daemon.cli('release', 'orders');
    await expect.poll(() => [entity, ...entity.columns].map(atlas.marks)).toEqual([{}, {}, {}]);
  });

  it('pages once for a breach and what it spoils downstream, and never leaves one without a page', async () => {
    const [shop, slack, pager] = await Promise.all([shops.open(), startSlack(), startPagerDuty()]);
    onTestFinished(() => Promise.all([slack.close(), pager.close()]));
    const contracts = [
      on('orders'),
      on('refunds', { inputs: ['sales.orders'], consumers: [{ name: 'marketing' }] }),
      on('watched', { mode: 'observe' }),
      on('below', { inputs: ['watched'] }),
      on('refused'),
      on('unheard', { inputs: ['refused'] }),
      on('mended', { inputs: ['orders'] }, { domain: 'finance' }),
      on('ping', { inputs: ['pong'] }),
      on('pong', { inputs: ['ping'] }),
    ];
    for (const { id } of contracts.slice(2))
      await sql(
        shop.url(),
        `CREATE TABLE sales.${id} AS TABLE sales.orders; GRANT ALL ON sales.${id} TO producer; GRANT SELECT ON sales.${id} TO checks`,
      );
    const daemon = await installation(
      { ...shop.config, notifiers: { chat: slack.settings, pager: pager.settings } },
      filesOf(contracts),
    );
    await daemon.start();
    await Promise.all(contracts.map(({ id }) => settle(daemon, 'healthy, allowed, enforced', id)));
    const trip = async (id) => {
      await shop.spoil(id);
      await daemon.api('POST', `/contracts/${id}/runs`);
      await expect.poll(async () => (await daemon.get(`/contracts/${id}`)).state).toBe('tripped');
    };
    const paged = () =>
      [...pager.incidents.values()].flatMap(
        ({ events: [{ payload }] }) => payload.custom_details.contracts ?? payload.source,
      );
    const gate = async (id) => (await daemon.api('GET', `/contracts/${id}/gate?upstream=true`)).status;

    expect((await daemon.cli('deployed', 'orders', '--revision', 'abc123')).code).toBe(0);
    pager.fail(400, { times: 1 });
    await trip('refused');
    await expect.poll(() => pager.requests.length).toBe(1);
    await Promise.all(['orders', 'watched', 'ping', 'pong'].map(trip));
    const shut = await daemon.cli('gate', 'refunds', '--upstream');
    expect([shut.code, shut.stdout]).toEqual([1, expect.stringContaining('Upstream, orders is tripped')]);
    expect([(await daemon.api('GET', '/contracts/refunds/gate')).status, await gate('below')]).toEqual([200, 200]);

    await Promise.all(['refunds', 'below', 'unheard', 'mended'].map(trip));
    await expect.poll(() => daemon.actions('refunds')).toContain('page-held');
    await settle(daemon, 'tripped, blocked, enforced', 'refunds');
    await expect
      .poll(paged)
      .toEqual(expect.arrayContaining(['below', 'unheard', 'orders', expect.stringMatching(/p[io]ng/)]));
    expect(paged()).not.toContain('refunds');
    const chat = () => slack.threads().find(({ shown }) => shown.includes('refunds is tripped'))?.shown;
    await expect
      .poll(chat)
      .toMatch(
        /Likely cause: orders \(incident \d\)[^]*Latest deploy upstream, of orders: abc123[^]*consumer marketing/,
      );

    await expect.poll(() => daemon.actions('mended')).toContain('page-held');
    // Only `heldBy` is kept from those who may not know the other domain.
    expect((await daemon.get('/audit?contract=mended')).entries.map(({ message }) => message).join()).not.toContain(
      'orders',
    );

    await shop.repair('mended');
    await Promise.all(['orders', 'ping'].map(shop.repair));
    await expect.poll(paged).toEqual(expect.arrayContaining(['refunds', 'pong']));
    expect(await daemon.actions('refunds')).toContain('page-released');
    // It changed after orders went bad, and has not been rebuilt.
    await settle(daemon, 'healthy, blocked, partial', 'mended');
    await daemon.api('DELETE', '/contracts/mended/override');
    await settle(daemon, 'healthy, allowed, enforced', 'mended');
    expect(paged()).not.toContain('mended');
    expect(pager.pages()).toBe(new Set(paged()).size);
  });
});
