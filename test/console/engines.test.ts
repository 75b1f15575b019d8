import { expect, it, onTestFinished } from 'vitest';
import { NEVER, orders, useShops } from '../daemon/shop.ts';
import { call } from '../enforce/opa-support.ts';
import { useBrowser } from '../support/browser.ts';
import { useMysqlServer } from '../support/mysql.ts';
import { describeWith, startOpa } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';
import { act, begin, heading, look, says } from './acting.ts';

describeWith(['postgres', 'chromium', 'mysqld', 'opa'], "the console's actions on other engines", () => {
  const shops = useShops();
  const mysql = useMysqlServer();
  const browser = useBrowser();

  it('do on MySQL and on OPA what their dialogs showed', async () => {
    const [shop, opa] = [await shops.open(), await startOpa()];
    onTestFinished(() => opa.stop());
    await shop.spoil();
    await mysql.sql(`CREATE DATABASE sales; CREATE TABLE sales.orders (id int, amount int);
      INSERT INTO sales.orders VALUES (1, 10), (2, -5);
      CREATE USER enforcer, checks, analyst, finance; GRANT SELECT ON sales.orders TO checks, analyst, finance;
      GRANT SELECT, SHOW VIEW ON *.* TO enforcer WITH GRANT OPTION;
      GRANT CREATE, INSERT, UPDATE, DELETE ON tripline.* TO enforcer`);
    const config = {
      ...shop.config,
      warehouses: {
        till: { url: mysql.url('sales', 'checks'), enforcers: ['grants'] },
        shop: { url: shop.url('checks'), enforcers: ['opa'] },
      },
      enforcers: { grants: { type: 'mysql', url: mysql.url('sales', 'enforcer') }, opa: { type: 'opa', url: opa.url } },
    };
    const servers = [{ server: 'till', type: 'mysql', host: 'unused', port: 1, database: 'sales' }];
    const daemon = await installation(config, {
      // MySQL has no row filters, so this one blocks.
      'contracts/till.yaml': orders({
        id: 'till',
        servers,
        settings: { schedule: NEVER, onBreach: 'hide', hideLimit: '90%' },
      }),
      'contracts/shop.yaml': orders({ id: 'shop', settings: { schedule: NEVER } }),
    });
    const page = await browser.open(`${(await daemon.start()).url}/`);

    const engines = {
      till: {
        whom: /analyst finance/,
        readers: /Shut out: analyst finance .*grants has no row filters/,
        repair: () => mysql.sql('UPDATE sales.orders SET amount = 5'),
        canRead: (user) =>
          mysql
            .sql('SELECT * FROM sales.orders', user)
            .then(Boolean, (error) => error.errno !== 1142 && Promise.reject(error)),
      },
      shop: {
        whom: /anyone whom opa refuses/,
        readers: /opa, confirmed/,
        repair: shop.repair,
        canRead: (user) =>
          call(opa, 'POST', 'data/tripline/allow', { input: { user, schema: 'sales', table: 'orders' } }),
      },
    };
    for (const [id, { whom, readers, repair, canRead }] of Object.entries(engines)) {
      const outcome = async (told) => [await told, await canRead('analyst'), await canRead('finance')];
      await page.goto(`${daemon.url}/#/contracts/${id}`);
      await heading(page, 'Tripped. Readers are blocked.');
      await says(page.getByRole('region', { name: 'Verdict' })).toMatch(readers);
      await look(page, `${id}-blocked`);

      const some = await begin(page, 'Allow reads', whom);
      await some.getByLabel('Only some roles').check();
      await some.getByLabel('Users and groups').fill('finance');
      await says(some).toMatch(/let in for the chosen time: finance These stay shut out/);
      await look(page, `${id}-allow`);
      expect(await outcome(some.confirm())).toEqual([
        'Readers are blocked, but an allow exempts finance.',
        false,
        true,
      ]);
      const all = await begin(page, 'Change allow', /It replaces/);
      await all.getByLabel('Everyone').check();
      await says(all).toMatch(/These can read \S+ again/);
      expect(await outcome(all.confirm())).toEqual(['Readers have access by override.', true, true]);

      const ending = await begin(page, 'End override', /These lose access/);
      await says(ending).not.toMatch(/Nobody/);
      await look(page, `${id}-end`);
      expect(await outcome(ending.confirm())).toEqual(['Readers are blocked.', false, false]);
      expect(await act(page, 'Acknowledge', /you are on it/)).toMatch(/is acknowledged/);
      await repair();
      await act(page, 'Run now', /Whom it affects/i);
      await heading(page, 'Healthy. Readers have access.');
      expect(await outcome(act(page, 'Block reads', /These lose access/))).toEqual([
        'Readers are blocked by hand.',
        false,
        false,
      ]);
      expect(await outcome(act(page, 'End block', whom))).toEqual(['Readers have access.', true, true]);
    }

    // What an enforcer cannot do is not promised, and not claimed.
    await opa.stop();
    expect(await act(page, 'Block reads', /a block would fail/)).toBe('The block failed: readers may still get in.');
    await look(page, 'failed');
  }, 300_000);
});
