import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { NEVER, orders, settle, useShops } from '../daemon/shop.ts';
import { PHONE, useBrowser } from '../support/browser.ts';
import { describeWith, freePort, sql } from '../support/servers.ts';
import { installation, tripline } from '../support/tripline.ts';

const OPERATOR = { name: 'on-call', role: 'operator', token: 'operator-token-0123456789' };
const SALES = {
  name: 'the-sales-team-of-the-northern-and-western-regions',
  role: 'operator',
  token: 'sales-token-0123456789',
  domains: ['sales'],
};
const STRAY = { name: 'stray', role: 'viewer', token: 'stray-token-0123456789', domains: ['sails'] };
const LONG_OWNER = 'revenue.operations.emea@analytics.example.com';
const MANIFEST = readFileSync(new URL('../catalog/fixtures/manifest.json', import.meta.url), 'utf8');

const on = (id, { settings, ...rest } = {}) =>
  orders({ id, table: 'refunds', settings: { schedule: NEVER, ...settings }, ...rest });
const filesOf = (contracts) => Object.fromEntries(contracts.map((each) => [`contracts/${each.id}.yaml`, each]));
const team = (name, owner) => ({ name, members: [{ username: owner, role: 'owner' }] });
const as = ({ token }) => ({ authorization: `Bearer ${token}` });

const button = (page, name) => page.getByRole('button', { name, exact: true });
const heading = (page, name) => page.getByRole('heading', { name }).waitFor();
const listed = (page) => expect.poll(() => page.locator('tbody .cover').allInnerTexts());
const overflow = (page) => page.evaluate('document.documentElement.scrollWidth - document.documentElement.clientWidth');
const isCut = (locator) => locator.evaluate((element) => element.scrollWidth > element.clientWidth);

async function signIn(page, { token }) {
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
}

/** The page fits a phone. With `TRIPLINE_SCREENSHOTS=FOLDER`, it is saved there at both widths, light and dark. */
async function look(page, name) {
  const [before, folder] = [page.viewportSize(), process.env.TRIPLINE_SCREENSHOTS];
  for (const size of [PHONE.viewport, before]) {
    await page.setViewportSize(size);
    expect(await overflow(page)).toBe(0);
    for (const colorScheme of folder ? ['dark', 'light'] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(folder, `${name}-${size.width}-${colorScheme}.png`), fullPage: true });
    }
  }
}

describeWith(['postgres', 'chromium'], 'finding things', () => {
  const shops = useShops();
  const browser = useBrowser();

  it('finds contracts by exact filters, by what is wrong with them, and by the names of views', async () => {
    const shop = await shops.open();
    await sql(
      shop.url(),
      `CREATE VIEW sales."Big Orders" AS SELECT * FROM sales.orders; GRANT SELECT ON sales."Big Orders" TO analyst;
       CREATE TABLE sales.quotes AS SELECT 1 AS id, -1 AS amount; GRANT SELECT ON sales.quotes TO checks`,
    );
    await shop.spoil();
    const lake = { url: `postgres://checks@127.0.0.1:${await freePort()}/lake` };
    const contracts = [
      on('orders', { table: 'orders', domain: 'sales', team: team('sales', LONG_OWNER), tags: ['gold'] }),
      on('sharer', { table: 'orders', domain: 'finance', amount: { logicalTypeOptions: { minimum: -9 } } }),
      on('quotes', { table: 'quotes', domain: 'presales', team: { name: 'presales' }, settings: { tripAfter: 5 } }),
      on('tax', { domain: 'sales_tax', tags: ['golden'] }),
      on('mangled', { domain: 'sales', team: team('sales', 'ana') }),
      ...['clicks', 'visits'].map((id) => on(id, { servers: [{ server: 'lake', type: 'postgres', schema: 'web' }] })),
    ];
    const config = {
      ...shop.config,
      warehouses: { ...shop.config.warehouses, lake },
      tokens: [OPERATOR, SALES, STRAY],
    };
    const daemon = await (await installation(config, filesOf(contracts))).start();
    const ids = async (query, caller = OPERATOR) =>
      (await daemon.api('GET', `/search?${query}`, undefined, as(caller))).body.contracts.map(({ id }) => id);
    await settle(daemon, 'tripped, blocked, enforced');
    await expect.poll(() => ids('state=healthy')).toEqual(['mangled', 'tax']);
    daemon.write('contracts/mangled.yaml', 'domain: sales\nid: [');
    const broken = ['orders', 'sharer', 'clicks', 'mangled', 'quotes', 'visits'];
    await expect.poll(() => ids('state=attention')).toEqual(broken);

    const exact = [
      'domain=sales',
      'team=sales',
      'owner=ana',
      'tag=gold',
      'warehouse=lake',
      'team=sale',
      'state=healthy',
    ];
    expect(await Promise.all(exact.map((query) => ids(query)))).toEqual([
      ['orders', 'mangled'],
      ['orders', 'mangled'],
      ['mangled'],
      ['orders'],
      ['clicks', 'visits'],
      [],
      ['tax'],
    ]);
    const { counts, total } = await daemon.get('/search?domain=sales&state=tripped');
    expect([total, counts.all, counts.state.broken, counts.values.domain]).toEqual([
      1,
      2,
      1,
      [{ value: 'sales', count: 1 }],
    ]);
    const first = await daemon.get('/search?state=attention&limit=4');
    expect(await ids(`state=attention&cursor=${first.next}`)).toEqual(broken.slice(4));
    const limited = (await daemon.api('GET', '/search', undefined, as(SALES))).body;
    expect(JSON.stringify({ ...limited, contracts: [] })).not.toMatch(/presales|finance|golden|lake/);
    expect(await ids('table=orders', SALES)).toEqual(['orders']);
    expect((await daemon.get('/search?table=orders')).leads).toEqual([]);
    expect(await ids(`table=${new URL(shop.url()).pathname.slice(1)}.sales.big orders`)).toEqual(['orders']);

    const [all, mine, view, none, typo, stray] = await Promise.all([
      daemon.cli('status', '--state', 'attention'),
      daemon.cli('status', '--team', 'sales', '--state', 'broken', '--format', 'json'),
      daemon.cli('status', 'SALES."big orders"'),
      daemon.cli('status', '--team', 'sales', '--state', 'blind'),
      daemon.cli('status', '--team', 'sale', '--state', 'blind'),
      tripline(['status'], { env: { TRIPLINE_URL: daemon.url, TRIPLINE_TOKEN: STRAY.token } }),
    ]);
    expect(all.stdout).toMatch(
      /^The warehouse lake cannot be reached, so 2 contracts are blind\..*(refused|ECONNREFUSED)/i,
    );
    expect(all.stdout).toMatch(/mangled +broken file[^]*quotes +failing/);
    expect(JSON.parse(mine.stdout).contracts).toMatchObject([{ id: 'mangled', team: 'sales' }]);
    expect(view.stdout).toMatch(/sales\.Big Orders shows rows of a table of orders\.[^]*access +blocked/);
    expect([none.code, none.stdout]).toEqual([0, expect.stringContaining('No contract is in that state.')]);
    expect([typo.code, typo.stderr]).toEqual([2, 'No contract matches.\n']);
    expect(stray.stdout).toContain("No contract is in this token's domains: sails.");

    const page = await browser.open(`${daemon.url}/`);
    await signIn(page, OPERATOR);
    await button(page, '6 Needs attention').click();
    await listed(page).toEqual(broken);
    await button(page, '1 Healthy').waitFor();
    expect(await page.locator('.banner').first().innerText()).toMatch(
      /^The warehouse lake cannot.*(refused|ECONNREFUSED)/i,
    );
    const owner = await page.locator('.owner', { hasText: LONG_OWNER }).boundingBox();
    expect(owner.height).toBeLessThan(25);
    await look(page, 'attention');
    await page.getByLabel('Team').selectOption({ label: 'sales (2)' });
    await listed(page).toEqual(['orders', 'mangled']);
    expect(new URL(page.url()).hash).toBe('#/?team=sales&state=attention');
    await page.getByRole('link', { name: 'Show the blind contracts' }).click();
    await listed(page).toEqual(['clicks', 'visits']);
    await page.goto(`${daemon.url}/#/`);
    await page.getByRole('searchbox').fill('BIG ORDERS');
    await listed(page).toEqual(['orders']);
    await page.getByText('sales.Big Orders shows rows of a table of orders.').waitFor();
    await look(page, 'view');

    // The row of `sharer` does not change, and yet its access does.
    expect(await ids('state=blocked')).toEqual(['orders', 'sharer']);
    await daemon.api('PUT', '/contracts/orders/override', { access: 'allow', reason: 'Needed', for: '1h' });
    await expect.poll(() => ids('state=blocked')).toEqual([]);
    expect([await ids('state=overridden'), await ids('state=healthy')]).toEqual([['orders'], ['sharer', 'tax']]);
    const overdue =
      "UPDATE tripline_store.schedules SET overdue_at = now() - interval '1 second' WHERE contract_id = 'tax'";
    await sql(shop.config.store, overdue);
    await expect.poll(() => ids('state=blind&warehouse=shop')).toEqual(['tax']);
    daemon.remove('contracts/tax.yaml');
    await expect.poll(() => ids('domain=sales_tax')).toEqual([]);

    await button(page, 'Sign out').click();
    await signIn(page, STRAY);
    await page.goto(`${daemon.url}/#/`);
    await heading(page, 'No contract is in your domains');
  });

  it('finds the contracts that hide rows, on the embedded store', async () => {
    const shop = await shops.open();
    await shop.spoil();
    await sql(shop.url(), 'ALTER TABLE sales.orders OWNER TO producer');
    const hiding = on('orders', { table: 'orders', settings: { onBreach: 'hide', hideLimit: '60%' } });
    const { store, ...embedded } = shop.config;
    const daemon = await (await installation(embedded, filesOf([hiding, on('refunds')]))).start();
    const ids = async (state) => (await daemon.get(`/search?state=${state}`)).contracts.map(({ id }) => id);
    await expect.poll(() => ids('hidden')).toEqual(['orders']);
    await expect.poll(() => ids('healthy')).toEqual(['refunds']);
    await shop.repair();
    await daemon.cli('run', 'orders');
    await expect.poll(() => ids('hidden')).toEqual([]);
    expect((await daemon.get('/audit/choices')).actions).toContain('rows-hidden');
  });

  it("shows a domain's operator the files and silences of that domain, and no others", async () => {
    const shop = await shops.open();
    const contracts = [
      on('orders', { domain: 'sales', team: { name: 'shopkeepers' }, tags: ['gold'] }),
      on('payroll', { domain: 'people', team: { name: 'hr' }, tags: ['secret'] }),
    ];
    const daemon = await (
      await installation({ ...shop.config, tokens: [OPERATOR, SALES] }, filesOf(contracts))
    ).start();
    await settle(daemon, 'healthy, allowed, enforced', 'payroll');
    const scopes = [
      { owner: 'hr' },
      { tag: 'secret' },
      { contract: 'payroll' },
      { owner: 'shopkeepers' },
      { tag: 'gold' },
      {},
    ];
    for (const [at, scope] of scopes.entries())
      await daemon.api('POST', '/silences', { ...scope, for: '1h', reason: at < 3 ? 'Layoffs' : `Ours ${at}` });
    daemon.write('contracts/people/layoffs.yaml', on('orders', { domain: 'people' }));
    daemon.write('contracts/people/layoffs-2.yaml', 'domain: people\nid: [');
    daemon.write('contracts/new-yaml.yaml', 'domain: "sales" # ours\nid: [');
    daemon.write('contracts/new-key.yaml', on('fresh', { domain: 'sales', settings: { shedule: NEVER } }));
    await expect.poll(async () => (await daemon.get('/overview')).problems).toHaveLength(5);

    const seen = async (path) => (await daemon.api('GET', path, undefined, as(SALES))).body;
    const { problems, silences } = await seen('/overview');
    expect(problems.map(({ file }) => file).sort()).toEqual(['new-key.yaml', 'new-yaml.yaml', 'orders.yaml']);
    expect(silences.map(({ reason }) => reason).sort()).toEqual(['Ours 3', 'Ours 4', 'Ours 5']);
    const everything = await Promise.all(['/overview', '/contracts/orders', '/search', '/audit'].map(seen));
    expect(JSON.stringify(everything)).toContain('A file of another domain has the id');
    expect(JSON.stringify(everything)).not.toMatch(/layoffs|payroll/i);

    const page = await browser.open(`${daemon.url}/`, PHONE);
    await signIn(page, SALES);
    await page.getByText('3 contract files cannot be used.').waitFor();
    const role = await page.locator('header .role').boundingBox();
    expect([await isCut(page.locator('header .role')), role.x + role.width < PHONE.viewport.width]).toEqual([
      false,
      true,
    ]);
    await look(page, 'domain');
  });

  it('filters, pages and exports the audit log, and says so when an address names nothing', async () => {
    const shop = await shops.open();
    const contracts = [on('orders', { domain: 'sales' }), on('payroll', { domain: 'people' })];
    const daemon = await (
      await installation({ ...shop.config, tokens: [OPERATOR, SALES] }, filesOf(contracts))
    ).start();
    await settle(daemon, 'healthy, allowed, enforced', 'payroll');
    const reason = '=HYPERLINK("http://127.0.0.1", "a, b")\nsecond line: 日本語';
    await daemon.api('PUT', '/contracts/orders/override', { access: 'block', reason, for: '1h' }, as(SALES));
    await sql(
      shop.config.store,
      `INSERT INTO tripline_store.audit (at, contract_id, actor, action, message)
       SELECT timestamptz '2020-03-01 00:00Z' + n * interval '1 hour', 'payroll', '@ana', 'version-acknowledged', 'Entry ' || n
       FROM generate_series(0, 2099) n`,
    );

    const messages = async (query) => (await daemon.get(`/audit?${query}`)).entries.map(({ message }) => message);
    expect(await messages('from=2020-03-01T02:00:00Z&to=2020-03-01T04:00:00Z')).toEqual(['Entry 3', 'Entry 2']);
    expect(await messages('action=added,overridden')).toHaveLength(3);
    expect(await messages(`action=added,overridden&actor=${SALES.name}`)).toHaveLength(1);
    const statuses = [
      '/audit?contract=order',
      '/audit.csv?contract=order',
      '/incidents?contract=order',
      '/audit?contract=payroll',
      '/incidents?contract=payroll',
      '/audit?from=soon',
    ];
    const answers = await Promise.all(statuses.map((path) => daemon.api('GET', path, undefined, as(SALES))));
    expect(answers.map(({ status }) => status)).toEqual([404, 404, 404, 404, 404, 400]);
    const choices = (await daemon.api('GET', '/audit/choices', undefined, as(SALES))).body;
    expect(choices.actors).toEqual([SALES.name, 'tripline']);

    const csv = async (query, caller) =>
      (await fetch(`${daemon.url}/api/v1/audit.csv?${query}`, { headers: as(caller) })).text();
    const cell = `"'=HYPERLINK(""http://127.0.0.1"", ""a, b"")\nsecond line: 日本語"\r\n`;
    const own = await csv('', SALES);
    expect([own.includes(cell), own.includes('payroll')]).toEqual([true, false]);
    const whole = await csv('actor=@ana', OPERATOR);
    expect(new Set(whole.match(/"'@ana","Entry \d+"/g)).size).toBe(2100);
    expect(whole.split('\r\n')).toHaveLength(2102);
    const [exported, all, some, typo] = await Promise.all([
      daemon.cli('audit', '--actor', '@ana', '--format', 'csv'),
      daemon.cli('audit', 'payroll', '--action', 'version-acknowledged', '--limit', 'all'),
      daemon.cli('audit', '--to', '2021-01-01', '--limit', '1001', '--format', 'json'),
      daemon.cli('audit', '--action', 'overriden'),
    ]);
    expect(exported.stdout).toBe(`\ufeff${whole}`);
    expect([all.stdout.match(/Entry/g).length, all.stdout.includes('older')]).toEqual([2100, false]);
    expect(JSON.parse(some.stdout).entries.at(-1).message).toBe('Entry 1099');
    expect(typo.stderr).toMatch(/No entry has the action "overriden". The log has: .*overridden/);

    const page = await browser.open(`${daemon.url}/#/audit`, { viewport: { width: 920, height: 720 } });
    await signIn(page, OPERATOR);
    await page.getByLabel('Action').selectOption('version-acknowledged');
    await page.getByLabel('First day').fill('2020-03-02');
    await page.getByLabel('Last day').fill('2020-03-02');
    await expect
      .poll(() => page.locator('tbody .lead').allInnerTexts())
      .toEqual(Array.from({ length: 24 }, (_, at) => `Entry ${47 - at}`));
    const [badge, beside] = await Promise.all(
      ['.badge', 'a'].map((part) => page.locator(`tbody ${part}`).first().boundingBox()),
    );
    expect(badge.x + badge.width).toBeLessThan(beside.x);
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Export CSV').click()]);
    expect(readFileSync(await download.path(), 'utf8').match(/Entry/g)).toHaveLength(24);
    await look(page, 'audit');

    const addresses = {
      'audit?actor=nobody': 'No entry matches',
      'audit?contract=order': 'Not found',
      'audit?from=2020-03-03&to=2020-03-02': 'The first day is after the last',
      'incidents?contract=order': 'Not found',
      'audit?cursor=x': 'Nothing is at this address',
      '?state=red': 'Nothing is at this address',
      'incidents?state=shut': 'Nothing is at this address',
      'incidents/99999999999': 'Nothing is at this address',
    };
    for (const [address, title] of Object.entries(addresses)) {
      await page.goto(`${daemon.url}/#/nowhere`);
      await heading(page, 'No such page');
      await page.goto(`${daemon.url}/#/${address}`);
      await page.getByRole('heading', { name: 'No such page' }).waitFor({ state: 'detached' });
      await heading(page, title);
      expect(await page.locator('main').innerText()).not.toMatch(/querystring|params|expected/);
    }

    const database = new URL(shop.config.store).pathname.slice(1);
    await sql(shop.url(), `ALTER DATABASE ${database} ALLOW_CONNECTIONS false`);
    await sql(shop.url(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${database}'`);
    await page.goto(`${daemon.url}/#/`);
    await page.reload();
    await heading(page, 'This could not be loaded');
    await expect.poll(() => page.locator('.pulse').innerText()).toBe('Not live');
    await sql(shop.url(), `ALTER DATABASE ${database} ALLOW_CONNECTIONS true`);
    await expect.poll(() => page.locator('.pulse').innerText()).toBe('Live');
  });

  it('says what a table is for, what is about to change, and what each version changed', async () => {
    const shop = await shops.open();
    const description = {
      purpose: 'One row for each <b>refund</b>.',
      usage: 'Join it on id.',
      limitations: 'No gift cards.',
    };
    const upcoming = { version: '9.0.0', from: '2999-01-31', description: 'amounts in cents' };
    const version = (number, rest) =>
      on('refunds', {
        version: `${number}.0.0`,
        description,
        team: team('sales', 'ana'),
        settings: { upcoming },
        ...rest,
      });
    const old = on('legacy', {
      description: 'Kept for audits.',
      settings: { sunset: '2020-01-31', replacement: 'refunds' },
    });
    const daemon = await (await installation(shop.config, filesOf([version(1), old]))).start();
    const load = async (number, rest) => {
      daemon.write('contracts/refunds.yaml', version(number, rest));
      await expect.poll(async () => (await daemon.get('/contracts/refunds')).version).toBe(`${number}.0.0`);
    };
    await load(1);
    await sql(
      shop.config.store,
      `INSERT INTO tripline_store.versions (contract_id, digest, version, source, loaded_at)
       SELECT contract_id, md5(n::text), n || '.0.0', replace(source, '1.0.0', n || '.0.0'), loaded_at + n * interval '1 ms'
       FROM tripline_store.versions, generate_series(2, 5) n WHERE contract_id = 'refunds'`,
    );
    await load(6, { amount: { logicalType: 'number' } });
    await load(1);
    expect((await daemon.cli('versions', 'refunds', '--limit', '2')).stdout).toMatch(/1\.0\.0 .*running/);

    const page = await browser.open(`${daemon.url}/#/contracts/refunds`);
    const section = (name) => expect.poll(() => page.getByRole('region', { name }).innerText());
    await section('What it is for').toMatch(/each <b>refund<\/b>.*Join it on id.*No gift cards/s);
    await page
      .locator('.banner', {
        hasText: 'Version 1.0.0 reaches its sunset on 2999-01-31. Move to 9.0.0 (amounts in cents).',
      })
      .waitFor();
    await section('Versions').toMatch(
      /6\.0\.0.*Since 5\.0\.0.*refunds\.amount.*number.*the same as 4\.0\.0.*\n1\.0\.0.*Running/s,
    );
    await look(page, 'contract');
    await page.getByRole('link', { name: 'sales', exact: true }).click();
    await listed(page).toEqual(['refunds']);

    await page.goto(`${daemon.url}/#/contracts/legacy`);
    await heading(page, 'Past sunset.');
    await page.getByText('The contract legacy reached its sunset on 2020-01-31.').waitFor();
    await section('What it is for').toContain('Kept for audits.');
    expect(await page.locator('.verdict').getAttribute('class')).toContain('warn');
    expect((await daemon.get('/search?state=sunset')).contracts).toMatchObject([{ id: 'legacy' }]);
  });

  it("draws dbt's lineage with whole names, shows real publishes, and goes back to where a long list was", async () => {
    const shop = await shops.open();
    const database = new URL(shop.url()).pathname.slice(1);
    const [daily, monthly] = ['daily', 'monthly'].map((period) => `fct_subscription_revenue_${period}`);
    const manifest = MANIFEST.replaceAll('\\"shop\\".', `\\"${database}\\".`)
      .replace('\\"raw\\".\\"orders\\"', '\\"sales\\".\\"orders\\"')
      .replace('\\"daily_revenue\\"', `\\"${daily}\\"`)
      .replace('\\"finance_summary\\"', `\\"${monthly}\\"`);
    const contract = on('orders', { table: 'orders' });
    contract.schema[0].properties = ['id', 'amount'].map((name) => ({
      name,
      logicalType: 'integer',
      required: true,
      logicalTypeOptions: { minimum: 0, maximum: 100 },
    }));
    const many = Array.from({ length: 150 }, (_, at) => on(`old-${100 + at}`, { status: 'retired' }));
    const catalogs = { dbt: { type: 'dbt', manifest: 'manifest.json', warehouse: 'shop', every: '1s' } };
    const daemon = await installation(
      { ...shop.config, catalogs },
      { ...filesOf([contract, ...many]), 'manifest.json': manifest },
    );
    await daemon.start();
    await settle(daemon, 'healthy, allowed, enforced');

    const publish = async (rows) => {
      await sql(
        shop.url(),
        `DROP TABLE IF EXISTS sales.staged; CREATE TABLE sales.staged (id, amount) AS VALUES ${rows}`,
      );
      return (await daemon.cli('publish', 'contracts/orders.yaml', '--staged', 'sales.staged', '--source', shop.url()))
        .code;
    };
    expect([await publish('(2, 20)'), await publish('(-1, -1), (500, 500), (NULL, 1)')]).toEqual([0, 1]);

    const page = await browser.open(`${daemon.url}/`);
    await page.getByRole('searchbox').fill(`Analytics.${daily.toUpperCase()}`);
    await page.getByText(`${daily} has no contract, and is built from a table of orders.`).waitFor();
    await page.getByRole('link', { name: 'orders', exact: true }).click();
    const publishes = page.getByRole('region', { name: 'Publishes' });
    await publishes.getByText('and 2 more', { exact: true }).waitFor();
    expect(await publishes.innerText()).toMatch(/Refused.*Published.*1 published/s);
    expect(await publishes.locator('blockquote').count()).toBe(3);
    const lineage = page.getByRole('region', { name: 'Lineage' });
    await lineage.getByText('Revenue board').waitFor();
    for (const name of [daily, monthly]) expect(await isCut(lineage.locator('strong', { hasText: name }))).toBe(false);
    await look(page, 'lineage');

    await page.goto(`${daemon.url}/#/`);
    await page.getByText('The 100 most urgent of 151').waitFor();
    await button(page, 'Show more').click();
    const last = page.getByRole('link', { name: 'old-240' });
    await last.scrollIntoViewIfNeeded();
    const depth = await page.evaluate('scrollY');
    await last.click();
    await heading(page, 'old-240');
    await page.getByRole('region', { name: 'About' }).waitFor();
    expect([depth > 1000, await page.evaluate('scrollY')]).toEqual([true, 0]);
    await page.goBack();
    await expect.poll(() => page.evaluate('scrollY')).toBe(depth);
    expect(await page.locator('tbody tr').count()).toBe(151);
  });

  it('claims no clean past in a backtest of a contract that fails today, and can be read on a phone', async () => {
    const shop = await shops.open();
    await sql(
      shop.url(),
      `ALTER TABLE sales.orders ADD created_at timestamptz;
       INSERT INTO sales.orders SELECT row, 10, date_trunc('day', now(), 'UTC') - age * interval '24 hours'
       FROM generate_series(1, 60) AS age, generate_series(1, 100 + age % 5) AS row`,
    );
    const contract = orders({ amount: { logicalTypeOptions: { maximum: 5 } } });
    contract.schema[0].properties.push({ name: 'created_at', logicalType: 'timestamp' });
    const implementation = { check: 'volume', timeColumn: 'created_at', window: '1d' };
    contract.schema[0].quality = [{ type: 'custom', engine: 'tripline', implementation }];
    const home = await installation({}, filesOf([contract]));
    await home.cli('backtest', 'contracts/orders.yaml', '--source', shop.url(), '--html', 'report.html');

    const page = await browser.blank();
    await page.setContent(readFileSync(join(home.folder, 'report.html'), 'utf8'));
    const headline = page.getByRole('heading', { level: 2 }).first();
    expect(await headline.innerText()).toMatch(/^1 check fails today\. No replayed check would have tripped/);
    expect(await headline.getAttribute('class')).toBe('bad');
    await look(page, 'backtest');
    await page.setViewportSize(PHONE.viewport);
    expect((await page.locator('td:last-child').first().boundingBox()).width).toBeGreaterThan(250);
  });
});
