import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { NEVER, orders, settle, useShops } from '../daemon/shop.ts';
import { PHONE, useBrowser } from '../support/browser.ts';
import { describeWith, sql } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';

const OPERATOR = { name: 'on-call', role: 'operator', token: 'operator-token-0123456789' };
const VIEWER = { name: 'watcher', role: 'viewer', token: 'viewer-token-0123456789' };
const SALES = { name: 'sales-team', role: 'operator', token: 'sales-token-0123456789', domains: ['sales'] };

const button = (scope, name) => scope.getByRole('button', { name, exact: true });
const heading = (page, name) => page.getByRole('heading', { name }).waitFor();
const overflow = (page) => page.evaluate('document.documentElement.scrollWidth - document.documentElement.clientWidth');
const focused = (page) => page.locator(':focus').innerText();

async function signIn(page, { token }) {
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
}

/** Opens an action's dialog, waits until it shows `effect`, and confirms it. */
async function act(page, name, effect, reason, confirm = name) {
  await button(page, name).click();
  const dialog = page.getByRole('dialog');
  await dialog.getByText(effect).first().waitFor();
  await dialog.getByLabel('Reason').fill(reason);
  await button(dialog, confirm).click();
  await dialog.waitFor({ state: 'detached' });
}

async function serve(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

describeWith(['postgres', 'chromium'], 'the console', () => {
  const shops = useShops();
  const browser = useBrowser();

  /** A daemon on which `orders` is tripped and blocked, and `archive` is healthy. */
  async function tripped(config = {}, contract = {}) {
    const shop = await shops.open();
    await shop.spoil();
    const daemon = await installation(
      { ...shop.config, ...config },
      {
        'contracts/orders.yaml': orders({ domain: 'sales', ...contract }),
        'contracts/archive.yaml': orders({ id: 'archive', table: 'refunds', settings: { schedule: NEVER } }),
      },
    );
    await daemon.start();
    await settle(daemon, 'tripped, blocked, enforced', contract.id && encodeURIComponent(contract.id));
    return { shop, daemon };
  }

  const deeds = async (daemon) =>
    (await daemon.get('/audit')).entries
      .filter(({ reason }) => reason !== null)
      .map(({ actor, reason }) => `${actor}: ${reason}`)
      .reverse();

  it('lets an allow wait behind a block by hand, and ends each by itself', async () => {
    const { shop, daemon } = await tripped({ tokens: [OPERATOR] });
    await daemon.api('PUT', '/contracts/orders/override', { access: 'block', reason: 'Legal hold', for: '1d' });
    const page = await browser.open(`${daemon.url}/#/contracts/orders`);
    await signIn(page, OPERATOR);
    await button(page, 'Allow reads').click();
    const dialog = page.getByRole('dialog');
    await dialog.getByText('an allow does not end that').waitFor();
    await dialog.getByText('1 of 2 rows is below 0').waitFor();
    await dialog.getByLabel('Keep allowing').check();
    await dialog.getByLabel('Reason').fill('Month-end close');
    await button(dialog, 'Allow reads').click();
    await page.getByText('allow has no effect under that block').waitFor();
    expect([await shop.canRead(), (await daemon.get('/contracts/orders')).waitingAllow.anySize]).toEqual([false, true]);

    await act(page, 'End allow', 'Nobody now', 'Not needed');
    await heading(page, 'Tripped. Readers are blocked by hand.');
    await act(page, 'End block', 'analyst', 'Lifted');
    await heading(page, 'Tripped. Readers are blocked.');
  });

  it('says what an incident holds downstream, before and after its repair, and clears a hold', async () => {
    const shop = await shops.open();
    const daemon = await installation(shop.config, {
      'contracts/orders.yaml': orders(),
      'contracts/archive.yaml': orders({ id: 'archive', table: 'refunds', settings: { inputs: ['orders'] } }),
    });
    await daemon.start();
    await daemon.cli('run', 'orders', 'archive');
    await daemon.cli('load', 'start', 'archive');
    await shop.spoil();
    await daemon.cli('run', 'orders');
    await sql(shop.url(), 'INSERT INTO sales.refunds VALUES (77, 5)');

    const page = await browser.open(`${daemon.url}/`);
    await page.getByRole('row', { name: /archive.* Held Loading Blocked from upstream/ }).waitFor();
    await button(page, '0 Healthy').waitFor();
    await daemon.cli('load', 'end', 'archive', '--failed');
    await page.getByRole('link', { name: 'orders', exact: true }).click();
    await button(page, 'Allow reads').click();
    await page.getByRole('dialog').getByText('The allow lifts those holds too').waitFor();
    await page.getByRole('dialog').getByRole('link', { name: 'archive' }).waitFor();
    await page.keyboard.press('Escape');

    await shop.repair();
    const banner = page.locator('.banner', { hasText: 'Incident 1 is repaired, but' });
    await banner.getByRole('link', { name: 'archive' }).click();
    await heading(page, 'Held. Readers are blocked');
    expect(await shop.canRead('analyst', 'refunds')).toBe(false);
    await act(page, 'Clear hold', 'only if you know that its rows are good', 'Corrected by hand');
    await heading(page, 'Healthy. Readers have access.');
    expect(await shop.canRead('analyst', 'refunds')).toBe(true);

    await page.getByRole('link', { name: 'Contracts' }).first().click();
    await button(page, 'Pause blocking').click();
    await button(page, '4h').click();
    await page.getByLabel('Reason').fill('Migration');
    await button(page.getByRole('dialog'), 'Pause blocking').click();
    await page.getByText('That ends in 3h').waitFor();
  });

  it('finds a tripped contract from a phone, overrides it, and a reader gets in', async () => {
    const { shop, daemon } = await tripped({ tokens: [OPERATOR] });
    const page = await browser.open(`${daemon.url}/`, { ...PHONE, colorScheme: 'dark' });
    await signIn(page, { token: 'wrong' });
    await page.getByRole('alert').getByText('not in the config').waitFor();
    await signIn(page, OPERATOR);

    const names = () => page.locator('tbody a').allInnerTexts();
    await expect.poll(names).toEqual(['orders', 'archive']);
    expect(await overflow(page)).toBe(0);
    await page.getByRole('searchbox').fill('SALES.ORD tripped');
    await expect.poll(names).toEqual(['orders']);
    await page.getByRole('link', { name: 'orders' }).click();

    await heading(page, 'Tripped. Readers are blocked.');
    const verdict = page.getByRole('region', { name: 'Verdict' });
    expect(await verdict.innerText()).toMatch(/What broke.*amount.*Who is affected.*analyst.*What to do.*Repair/s);
    const { y, height } = await button(page, 'Allow reads').boundingBox();
    expect(y + height).toBeLessThan(PHONE.viewport.height);
    await page.getByRole('img', { name: /Chart of .* failed/ }).waitFor();
    expect(await overflow(page)).toBe(0);

    expect(await shop.canRead()).toBe(false);
    await button(page, 'Allow reads').click();
    const dialog = page.getByRole('dialog');
    await dialog.getByText('analyst').waitFor();
    await button(dialog, '4h').click();
    await dialog.getByLabel('Reason').fill('Month-end close');
    // What was entered outlasts the live updates behind the dialog.
    for (let polls = 0; polls < 2; polls++) await page.waitForResponse('**/contracts/orders');
    await button(dialog, 'Allow reads').click();
    await heading(page, 'Tripped. Readers have access by override.');
    await page.getByText("on-call's allow ends in 3h").waitFor();
    expect(await shop.canRead()).toBe(true);

    await act(page, 'End override', 'analyst', 'The close is done');
    await heading(page, 'Tripped. Readers are blocked.');
    expect(await shop.canRead()).toBe(false);

    await page.getByRole('link', { name: 'Incident 1' }).click();
    await page.getByRole('cell', { name: '-5' }).waitFor();
    const found = await sql(shop.url(), await page.locator('pre').innerText());
    expect(found).toEqual([{ id: 2, amount: -5 }]);
    await act(page, 'Acknowledge', 'you are on it', 'Looking');
    await page.getByText('Acknowledged by on-call.').first().waitFor();
    expect(await overflow(page)).toBe(0);

    await shop.repair();
    await page.getByText('This incident ended').waitFor();
    await page.getByRole('link', { name: 'Audit log' }).click();
    await page.getByRole('row').getByText('Month-end close').waitFor();
    expect(await overflow(page)).toBe(0);
    expect(await deeds(daemon)).toEqual(['on-call: Month-end close', 'on-call: The close is done', 'on-call: Looking']);

    const terms = { to: -9, for: '1h', reason: 'Refunds' };
    await daemon.api('PUT', '/contracts/orders/relaxations/orders.amount.minimum', terms);
    await page.goto(`${daemon.url}/#/contracts/orders`);
    await page.getByText('orders.amount.minimum is relaxed to -9').waitFor();
    expect(await overflow(page)).toBe(0);
    await act(page, 'End now', 'at least 0', 'Not needed', 'End it');
    expect((await daemon.get('/contracts/orders')).relaxations).toEqual([]);
  });

  it('works by keyboard under a path prefix, claims no withheld block, and says when the daemon is gone', async () => {
    const shop = await shops.open();
    const files = { 'contracts/orders.yaml': orders({ settings: { schedule: NEVER } }) };
    const daemon = await (await installation({ ...shop.config, tokens: [OPERATOR] }, files)).start();
    const proxy = await serve((incoming, outgoing) => {
      const { method, headers } = incoming;
      const onward = request(daemon.url + incoming.url.replace('/tools/tripline', ''), { method, headers }, (answer) =>
        answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
      );
      incoming.pipe(onward.on('error', () => outgoing.writeHead(502).end('Bad gateway')));
    });
    const page = await browser.open(`${proxy}/tools/tripline/#/contracts/orders`);
    await signIn(page, OPERATOR);

    await button(page, 'Block reads').press('Enter');
    await page.getByRole('dialog').getByText('analyst').waitFor();
    await page.keyboard.press('Escape');
    await expect.poll(() => focused(page)).toBe('Block reads');
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').getByText('analyst').waitFor();
    await page.keyboard.type(' \n');
    await page.getByRole('alert').getByText('Say why').waitFor();
    expect(await shop.canRead()).toBe(true);
    await page.keyboard.type('Suspect load\n');
    await heading(page, 'Readers are blocked by hand.');
    expect(await shop.canRead()).toBe(false);
    await expect.poll(() => focused(page)).toBe('orders');
    await act(page, 'End block', 'analyst', 'It was fine');

    await page.getByRole('link', { name: 'Tripline' }).press('Enter');
    await act(page, 'Pause blocking', '1 enforcing contract', 'Migration');
    await page.getByText('Blocking is paused.').waitFor();
    await page.keyboard.press('/');
    await page.keyboard.type('nothing');
    await heading(page, 'No contract matches');

    await shop.spoil();
    await page.goto(`${proxy}/tools/tripline/#/contracts/orders`);
    await act(page, 'Run now', 'would be withheld by the pause', 'After the load');
    await heading(page, 'Tripped. The block is withheld by the pause: readers still have access.');
    expect(await shop.canRead()).toBe(true);
    await act(page, 'Resume', 'lose access at once', 'Migrated');
    await heading(page, 'Tripped. Readers are blocked.');
    expect((await deeds(daemon)).join()).toBe(
      ['Suspect load', 'It was fine', 'Migration', 'After the load', 'Migrated'].map((why) => `on-call: ${why}`).join(),
    );

    await daemon.stop();
    const stale = page.getByRole('alert').getByText('This page shows how things stood');
    await stale.waitFor();
    await daemon.start();
    await stale.waitFor({ state: 'detached' });
  });

  it("gives a viewer no action and a domain's operator no pause, and keeps users' text as text", async () => {
    const markup = '<img src=x onerror=alert(1)>';
    const id = 'sales/orders #1?';
    const runbook = 'javascript:alert(1)';
    const { shop, daemon } = await tripped({ tokens: [OPERATOR, VIEWER, SALES] }, { id, name: markup, tags: [markup] });
    await daemon.api('PUT', '/pause', { reason: markup });

    const page = await browser.open(`${daemon.url}/`);
    // The daemon refuses such a runbook in a contract. The page does not count on that.
    await page.route('**/api/v1/contracts/sales*%3F', async (route) =>
      route.fulfill({ json: { ...(await daemon.get(`/contracts/${encodeURIComponent(id)}`)), runbook } }),
    );
    await signIn(page, VIEWER);
    await page.getByText('Blocking is paused.').waitFor();
    await page.getByRole('link', { name: id }).click();
    await heading(page, 'Tripped. Readers are blocked.');
    await page.getByRole('img', { name: /Chart/ }).waitFor();
    const harmless = /^(Sign out|Copy SQL|\d+[hd]|Show all.*)$/;
    expect((await page.getByRole('button').allInnerTexts()).filter((name) => !harmless.test(name))).toEqual([]);
    expect(await page.getByText(markup).count()).toBe(3);
    expect(await page.getByText(runbook).count()).toBe(2);
    expect(await page.locator('main img, a:not([href^="#/"])').count()).toBe(0);

    const order = { access: 'allow', reason: 'No', for: '1h' };
    const path = `/contracts/${encodeURIComponent(id)}/override`;
    expect((await daemon.api('PUT', path, order, { authorization: `Bearer ${VIEWER.token}` })).status).toBe(403);
    expect(await shop.canRead()).toBe(false);

    await button(page, 'Sign out').click();
    await signIn(page, SALES);
    await button(page, 'Allow reads').waitFor();
    await page.getByText('Blocking is paused.').waitFor();
    expect(await button(page, 'Resume').count()).toBe(0);
    await page.goto(`${daemon.url}/#/contracts/archive`);
    await heading(page, 'Not found');
  });

  it('charts a doubled load against its expected band, and accepts it', async () => {
    const shop = await shops.open();
    await sql(
      shop.url(),
      `ALTER TABLE sales.orders ADD created_at timestamptz;
       INSERT INTO sales.orders
       SELECT row, 10, date_trunc('day', now(), 'UTC') - age * interval '24 hours'
       FROM generate_series(1, 60) AS age, generate_series(1, CASE age WHEN 1 THEN 1000 ELSE 500 + age % 5 END) AS row`,
    );
    const contract = orders();
    contract.schema[0].properties.push({ name: 'created_at', logicalType: 'timestamp' });
    const implementation = { check: 'volume', timeColumn: 'created_at', window: '1d' };
    contract.schema[0].quality = [{ type: 'custom', engine: 'tripline', implementation }];
    const daemon = await (await installation(shop.config, { 'contracts/orders.yaml': contract })).start();

    const page = await browser.open(`${daemon.url}/#/contracts/orders`);
    await heading(page, 'Tripped. Readers are blocked.');
    await page.getByRole('img', { name: /Chart of \d\d windows: 1 failed/ }).waitFor();
    const { band } = (await daemon.get('/contracts/orders')).results.find(({ status }) => status === 'fail');
    await page.getByText(`failed, 1,000 rows (expected ${band.low} to ${band.high})`).waitFor();

    await button(page, 'Accept change').click();
    const dialog = page.getByRole('dialog');
    await dialog.getByText('analyst').waitFor();
    await dialog.getByLabel('The new normal').check();
    await dialog.getByLabel('Reason').fill('A second shop opened');
    await button(dialog, 'Accept').click();
    await page.getByText('as the new normal').first().waitFor();
    await heading(page, 'Healthy. Readers have access.');
    expect(await shop.canRead()).toBe(true);
  });

  it('lets no other web page act through a visitor, with no tokens in the config', async () => {
    const { shop, daemon } = await tripped();
    const before = await daemon.actions();
    const api = `${daemon.url}/api/v1`;
    const other = await serve((_, reply) =>
      reply.setHeader('content-type', 'text/html').end(
        `<iframe name="console" src="${daemon.url}/"></iframe><iframe name="sink"></iframe>
         <form target="sink" method="post" enctype="text/plain" action="${api}/incidents/1/acknowledge"></form>`,
      ),
    );
    const page = await browser.blank();
    await page.goto(other);
    expect(await page.frame('console').title()).not.toMatch(/Tripline/);

    const outcomes = await page.evaluate(async (api) => {
      const json = { 'content-type': 'application/json' };
      const order = JSON.stringify({ access: 'allow', reason: 'From elsewhere', for: '1h' });
      const tries = await Promise.allSettled([
        fetch(`${api}/contracts`),
        fetch(`${api}/contracts/orders/override`, { method: 'PUT', headers: json, body: order }),
        fetch(`${api}/releases`, { method: 'POST', mode: 'no-cors', body: new Blob(['{"all":true}']) }),
        fetch(`${api}/incidents/1/acknowledge`, { method: 'POST', mode: 'no-cors', referrerPolicy: 'no-referrer' }),
      ]);
      return tries.map(({ value }) => value?.type ?? 'refused');
    }, api);
    expect(outcomes).toEqual(['refused', 'refused', 'opaque', 'opaque']);
    const posted = page.waitForResponse((response) => response.request().isNavigationRequest());
    await page.evaluate('document.forms[0].submit()');
    expect((await posted).status()).toBe(403);
    expect(await daemon.actions()).toEqual(before);
    expect(await shop.canRead()).toBe(false);

    const own = await browser.open(`${daemon.url}/#/incidents/1`);
    await act(own, 'Allow reads', 'analyst', 'From the console');
    await expect.poll(() => shop.canRead()).toBe(true);

    const missing = await fetch(`${daemon.url}/contracts`);
    expect([missing.status, missing.headers.get('content-type')]).toEqual([
      404,
      expect.stringMatching(/problem\+json/),
    ]);
  });
});
