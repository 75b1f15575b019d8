import { expect, it } from 'vitest';
import { HOUR, MINUTE } from '../../src/time/duration.ts';
import { NEVER, orders, useShops } from '../daemon/shop.ts';
import { useBrowser } from '../support/browser.ts';
import { describeWith, sql } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';
import { act, begin, button, heading, LENGTH, look, says } from './acting.ts';

const LONG_REASON = '月末の締め処理のため'.repeat(200);
/** Each test has many scenes, since a daemon costs more than all of them. */
const MANY_SCENES = 300_000;

const on = (id, table, settings = {}, rest = {}) =>
  orders({ id, table, settings: { schedule: NEVER, ...settings }, ...rest });

describeWith(['postgres', 'chromium'], 'what the console says of access, and its actions', () => {
  const shops = useShops();
  const browser = useBrowser();

  async function start(shop, contracts, config = {}) {
    const files = Object.fromEntries(contracts.map((each) => [`contracts/${each.id}.yaml`, each]));
    const daemon = await (await installation({ ...shop.config, ...config }, files)).start();
    const page = await browser.open(`${daemon.url}/`);
    const colleague = (method, path, body?) => daemon.api(method, path, body, { 'x-tripline-user': 'kim' });
    return {
      daemon,
      page,
      colleague,
      verdict: page.getByRole('region', { name: 'Verdict' }),
      run: (id) => colleague('POST', `/contracts/${id}/runs`, {}),
      show: (id, title) => page.goto(`${daemon.url}/#/contracts/${id}`).then(() => heading(page, title)),
      reasons: async () => (await daemon.get('/audit')).entries.map(({ reason }) => reason),
    };
  }

  it(
    'claims no block that a brake withholds, and no access that another contract holds',
    async () => {
      const shop = await shops.open();
      const lenient = { amount: { logicalTypeOptions: {} } };
      const contracts = [on('orders', 'orders'), on('sharer', 'orders', {}, lenient), on('refunds', 'refunds')];
      const { daemon, page, colleague, verdict, run, show, reasons } = await start(shop, contracts, { maxBlocked: 1 });
      await Promise.all(contracts.map(({ id }) => run(id)));

      // A colleague's pause neither closes the dialog, nor is replaced unseen.
      const pausing = await begin(page, 'Pause blocking', /until someone resumes/, 'My migration');
      await colleague('PUT', '/pause', { reason: LONG_REASON, for: '3h' });
      await page.getByText('Blocking is paused.').waitFor();
      await pausing.refused(/Nothing was done.* kim \(local\) has paused blocking until/);
      await says(pausing).toMatch(/Your pause replaces that one/);
      await look(page, 'pause-refused');
      await page.keyboard.press('Escape');

      await shop.spoil();
      await run('orders');
      await show('sharer', 'Healthy. Readers have access, but another contract has shut the gate.');
      await show('orders', 'Tripped. The block is withheld by the pause: readers still have access.');
      await says(verdict).toMatch(/The incident resolves by itself.* block it by hand/);
      await look(page, 'withheld');
      await act(page, 'Allow reads', /keep their access/);
      await act(page, 'End override', /would be withheld by the pause.* keep their access/, LONG_REASON);
      expect([await shop.canRead(), (await reasons()).filter((each) => each === LONG_REASON).length]).toEqual([
        true,
        2,
      ]);

      const blocking = await begin(page, 'Block by hand', /These lose access.* analyst.* Neither a repair/);
      await look(page, 'block');
      expect([await blocking.confirm(), await shop.canRead()]).toEqual(['Readers are blocked by hand.', false]);
      await show('sharer', 'Healthy. Another contract holds its tables.');
      await says(verdict).toMatch(/Shut out: analyst These contracts hold its tables: orders/);
      await look(page, 'held');
      await colleague('DELETE', '/contracts/orders/override');

      // A trip that comes while the dialog is open is not let through unseen.
      const resuming = await begin(page, 'Resume', /lose access at once: orders/, LONG_REASON);
      await shop.spoil('refunds');
      await run('refunds');
      await resuming.refused(/would now affect other contracts/);
      await says(resuming).toMatch(/as far as maxBlocked has room, which is not for all of them: orders refunds/);
      await look(page, 'resume');
      await colleague('PUT', '/contracts/refunds/override', { access: 'allow', reason: 'For now', for: '1h' });
      await resuming.refused(/would now affect other contracts/);
      await says(resuming).toMatch(/lose access at once: orders/);
      expect([await resuming.confirm(), await shop.canRead()]).toEqual(['Automatic blocks are applied again.', false]);

      await show('refunds', 'Tripped. Readers have access by override.');
      await act(page, 'End override', /would be withheld by maxBlocked.* keep their access/);
      await page.getByText('At most 1 table may be blocked automatically').waitFor();
      await look(page, 'at-limit');
      await page.getByRole('link', { name: '1 contract', exact: true }).waitFor();
      await colleague('PUT', '/pause', { reason: 'Again' });
      const told = await act(page, 'Resume', /stay withheld, by maxBlocked: refunds/);
      expect([told, await shop.canRead('analyst', 'refunds')]).toEqual([
        expect.stringMatching(/withheld: refunds/),
        true,
      ]);

      // A restore is not shown as one while another contract keeps the table shut.
      await colleague('PUT', '/contracts/sharer/override', { access: 'block', reason: LONG_REASON, for: '1h' });
      await show('orders', 'Tripped. Readers are blocked.');
      expect(await act(page, 'Allow reads', /still keep readers from its tables.* sharer/)).toBe(
        'Another contract holds its tables.',
      );
      await page.getByRole('region', { name: 'Activity' }).getByText('Still held').waitFor();
      await says(verdict).toMatch(/allow lets nobody past another contract/);
      await show('sharer', 'Healthy. Readers are blocked by hand.');
      await look(page, 'long-reason');
      expect(await shop.canRead()).toBe(false);

      // A gateway gives up, though the daemon has done it.
      await page.route('**/override?*', async (route) => {
        await daemon.api('DELETE', '/contracts/sharer/override');
        await route.fulfill({ status: 504, body: 'Gateway Timeout' });
      });
      await (await begin(page, 'End block', /analyst/)).refused(/HTTP 504.* may or may not have been done/);
      expect(await shop.canRead()).toBe(true);
    },
    MANY_SCENES,
  );

  it('leads nowhere that an operator of one domain may not go', async () => {
    const shop = await shops.open();
    const [all, sales] = ['all', 'sales'].map((name) => ({
      name,
      role: 'operator',
      token: `${name}-token-0123456789`,
    }));
    const contracts = [
      on('orders', 'orders', {}, { domain: 'shop' }),
      on('archive', 'refunds', { inputs: ['orders'] }, { domain: 'sales' }),
      on('sharer', 'refunds', {}, { domain: 'shop' }),
    ];
    const { daemon, page, verdict } = await start(shop, contracts, { tokens: [all, { ...sales, domains: ['sales'] }] });
    await daemon.cli('run', 'orders', 'archive', 'sharer');
    await daemon.cli('load', 'start', 'archive');
    await shop.spoil();
    await daemon.cli('run', 'orders');
    await daemon.cli('override', 'sharer', 'block', '--reason', 'Legal hold', '--for', '1h');
    await page.goto(`${daemon.url}/#/contracts/archive`);
    await page.getByLabel('Token').fill(sales.token);
    await page.keyboard.press('Enter');
    await says(verdict).toMatch(/bad rows from a contract in another domain.* its tables: \(in another domain\)/);
    expect(await verdict.getByRole('link').count()).toBe(0);
  });

  it(
    'allows and accepts only what was shown, for any time and for some roles, and shows what is hidden',
    async () => {
      const shop = await shops.open();
      await sql(
        shop.url(),
        `CREATE ROLE finance LOGIN;
         CREATE ROLE staff ROLE analyst;
         INSERT INTO sales.refunds SELECT generate_series(3, 300), 10;
         CREATE VIEW sales.all_refunds AS TABLE sales.refunds;
         CREATE TABLE sales.events AS
         SELECT row AS id, 10 AS amount, date_trunc('day', now(), 'UTC') - age * interval '24 hours' AS created_at
         FROM generate_series(1, 60) AS age, generate_series(1, CASE age WHEN 1 THEN 1000 ELSE 500 + age % 5 END) AS row;
         GRANT SELECT ON ALL TABLES IN SCHEMA sales TO analyst, finance, checks`,
      );
      const events = on('events', 'events');
      events.schema[0].properties.push({ name: 'created_at', logicalType: 'timestamp' });
      const implementation = { check: 'volume', timeColumn: 'created_at', window: '1d' };
      events.schema[0].quality = [
        { id: 'daily_volume_of_all_the_shops_events', type: 'custom', engine: 'tripline', implementation },
      ];
      await Promise.all([shop.spoil(), shop.spoil('refunds')]);
      // A filter would break a writer's COPY.
      await sql(shop.url(), 'REVOKE ALL ON sales.refunds FROM producer');
      const contracts = [
        on('orders', 'orders', { timezone: 'Asia/Tokyo' }),
        on('refunds', 'refunds', { onBreach: 'hide' }),
        events,
      ];
      const { daemon, page, colleague, verdict, run, show } = await start(shop, contracts);
      const endOf = async (id) => Date.parse((await daemon.get(`/contracts/${id}`)).override.expiresAt);
      const minutesLeft = async (id) => Math.ceil(((await endOf(id)) - Date.now()) / MINUTE);
      const readers = () => Promise.all(['analyst', 'finance'].map((role) => shop.canRead(role)));

      // A failure that comes while the dialog is open is not excused unseen. A re-run that finds the same is no news.
      await show('orders', 'Tripped. Readers are blocked.');
      const first = await begin(page, 'Allow reads', /It excuses orders.amount.minimum\./, 'Month-end close');
      await first.getByLabel(LENGTH).fill('2h');
      await look(page, 'allow');
      await sql(shop.url(), 'INSERT INTO sales.orders VALUES (NULL, 5)');
      await run('orders');
      await first.refused(/Nothing was done.* New since then: orders.id.required/);
      await says(first).toMatch(/It excuses orders.amount.minimum, orders.id.required\./);
      await look(page, 'allow-refused');
      expect(await readers()).toEqual([false, false]);
      await run('orders');
      expect(await first.confirm()).toBe('Readers have access by override.');
      expect([await minutesLeft('orders'), await readers()]).toEqual([120, [true, true]]);

      // Nor is a colleague's allow replaced unseen, and "for longer" does not mean shorter.
      const second = await begin(page, 'Allow for longer', /It replaces .*'s allow, which ends/);
      await colleague('PUT', '/contracts/orders/override', { access: 'allow', reason: 'Overnight', for: '12h' });
      await second.refused(/It now has kim \(local\)'s allow until/);
      await says(second).toMatch(/It replaces kim \(local\)'s allow, which ends .*, and so cuts that short by (8h|9h)/);
      await look(page, 'allow-shorter');
      await page.keyboard.press('Escape');
      await act(page, 'Allow for longer', /It replaces kim \(local\)'s allow, which ends [^,]+, [^,]+, [^,]+\. /);
      expect(await minutesLeft('orders')).toBe(13 * 60);
      await page.getByText("It replaces kim (local)'s allow until").waitFor();

      const third = await begin(page, 'Allow for longer', /It replaces/);
      await third.getByLabel(LENGTH).fill('soon');
      await third.refused(/Give a length such as 2h/);
      await third.getByLabel(LENGTH).fill('until 21:30');
      await says(third).toMatch(/It ends \w+, \w+ \d+, 21:30 Asia\/Tokyo/);
      await third.confirm();
      expect(new Date(await endOf('orders')).toISOString()).toMatch(/T12:30:00.000Z/);
      await says(verdict).toMatch(/allow ends in .*, 21:30 Asia\/Tokyo/);
      await look(page, 'allowed');

      await sql(shop.url(), 'INSERT INTO sales.orders SELECT 9, -1 FROM generate_series(1, 20)');
      await heading(page, 'Tripped. Readers are blocked.');
      await says(verdict).toMatch(/allow is overtaken.* orders.amount.minimum/);
      await look(page, 'overtaken');
      expect((await daemon.cli('status', 'orders')).stdout).toMatch(/allow is overtaken/);

      const some = await begin(page, 'Allow reads', /analyst finance/);
      await some.getByLabel('Only some roles').check();
      await some.refused(/Choose whom to let in/);
      await some.getByLabel('Users and groups').fill('fnance');
      await says(some).toMatch(/No enforcer names fnance.* unless they belong to fnance/);
      await some.refused(/Nothing was done. No reader of orders goes by the name fnance/);
      await some.getByLabel('Users and groups').fill('staff');
      await says(some).toMatch(/stay shut out of \S+ unless they belong to staff: analyst finance/);
      await some.getByLabel('Users and groups').fill('finance');
      await says(some).toMatch(/let in for the chosen time: finance These stay shut out of \S+ analyst Pipelines/);
      await look(page, 'allow-roles');
      expect(await some.confirm()).toBe('Readers are blocked, but an allow exempts finance.');
      expect(await readers()).toEqual([false, true]);
      await says(verdict).toMatch(/Shut out: analyst Let in by an allow: finance/);
      await look(page, 'let-in');
      const ending = await begin(page, 'End override', /would no longer be: finance/);
      await look(page, 'end-override');
      await ending.confirm();
      expect(await readers()).toEqual([false, false]);

      const refunds = async () => (await sql(shop.url('analyst'), 'SELECT count(*)::int FROM sales.refunds'))[0].count;
      await show('refunds', 'Tripped. The bad rows are hidden, and readers get the others.');
      await says(verdict).toMatch(/only the good rows: analyst finance.* refunds.amount.minimum.* was 1 .*all_refunds/);
      await look(page, 'hidden');
      expect([await refunds(), await shop.canRead('analyst', 'all_refunds')]).toEqual([299, false]);
      await act(page, 'Run now', /These read \S+ without a filter again once the checks pass/);
      await act(page, 'Allow reads', /These get the bad rows of \S+ too/);
      expect(await refunds()).toBe(300);
      await act(page, 'End override', /Readers get all but the bad rows/);
      expect(await refunds()).toBe(299);
      await sql(shop.url(), 'UPDATE sales.refunds SET amount = -1 WHERE id > 290');
      await heading(page, 'Tripped. Readers are blocked.');
      await says(verdict).toMatch(/11 of 300 rows in \S+ would be, which is over the hideLimit of 1%/);
      await look(page, 'fallback');

      // A window that was measured anew is not the one that the person accepted. The other failure outlasts it.
      await show('events', 'Tripped. Readers are blocked.');
      const accepting = await begin(page, 'Accept change', /1,000 rows/, 'A second shop opened');
      await look(page, 'accept');
      const yesterday = "date_trunc('day', now(), 'UTC') - interval '24 hours'";
      await sql(shop.url(), `INSERT INTO sales.events SELECT generate_series(1001, 3000), 10, ${yesterday}`);
      await sql(
        shop.url(),
        "UPDATE sales.events SET amount = -1 WHERE id = 1 AND created_at < now() - interval '50 days'",
      );
      await run('events');
      await accepting.refused(/has been measured anew/);
      await says(accepting).toMatch(/stay shut out.* 3,000 rows/);
      await sql(shop.url(), 'UPDATE sales.events SET amount = 10');
      await expect.poll(async () => (await run('events')).body.unsettled).toHaveLength(1);
      await accepting.refused(/another effect on readers/);
      await says(accepting).toMatch(/These can read \S+ again/);
      expect(await accepting.confirm()).toMatch(/^Accepted. (Readers have access|Access returns|The restore is not)/);
      await says(verdict).not.toMatch(/3,000 rows/);
      await heading(page, 'Healthy. Readers have access.');

      // The command and the API take a time of day too, and a caller that sends no `seen` is not refused.
      const allow = ['override', 'orders', 'allow', '--reason', LONG_REASON];
      expect((await daemon.cli(...allow, '--until', '09:00 Asia/Kolkata')).stdout).toMatch(/until \S+ 03:30:00 UTC/);
      const refusal = async (end) => (await colleague('PUT', '/pause', { reason: 'No', ...end })).body.detail;
      expect(await refusal({ until: '25:00' })).toMatch(/must be a time such as 09:00/);
      expect(await refusal({ until: '2020-01-01' })).toMatch(/2020-01-01 00:00:00 UTC, has passed/);
      expect(await refusal({ until: '2999-01-01' })).toMatch(/within the next 90 days/);
      expect(await refusal({ until: '09:00', for: '1h' })).toMatch(/either/);
      const until = new Date(Date.now() + HOUR).toISOString();
      expect((await colleague('POST', '/silences', { reason: 'Quiet', until })).body.until).toBe(until);
      expect((await daemon.cli('override', 'orders', 'clear', '--reason', LONG_REASON)).code).toBe(0);
      const { entries } = await daemon.get('/audit?contract=orders');
      expect(entries.find(({ action }) => action === 'override-ended').reason).toBe(LONG_REASON);
      expect(await button(page, 'Accept change').count()).toBe(0);
    },
    MANY_SCENES,
  );
});
