import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { BUNDLE_TOKEN, call, startReplica } from '../enforce/opa-support.ts';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { describeWith, findProgram, sql } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';
import { orders, settle, useShops } from './shop.ts';

const MANUAL = readFileSync(new URL('../../docs/backup.md', import.meta.url), 'utf8');

/** Runs the manual's line for this program. A schema that it names must exist. */
function follow(program, store, cwd) {
  const [line] = new RegExp(`^ *${program} .*`, 'm').exec(MANUAL);
  const env = { PATH: dirname(findProgram(program)), STORE_URL: store };
  return promisify(execFile)('/bin/sh', ['-c', line.replace(program, '$& --strict-names')], { cwd, env });
}

describeWith(['postgres', 'pg_dump', 'pg_restore', 'opa'], 'a store that is restored from a backup', () => {
  const shops = useShops();

  /** A contract for each of `ids`, on a table of that name. */
  async function start(ids, changes = () => ({})) {
    const [shop, pager] = [await shops.open(), await startPagerDuty()];
    onTestFinished(() => pager.close());
    const create = (id) => `CREATE TABLE sales.${id} AS TABLE sales.orders;
      GRANT SELECT ON sales.${id} TO analyst, checks; GRANT ALL ON sales.${id} TO producer`;
    await sql(shop.url(), ids.map(create).join(';'));
    const config = { ...shop.config, notifiers: { pager: pager.settings }, ...changes(shop) };
    const settings = { schedule: '*/3 * * * * *' };
    const files = Object.fromEntries(ids.map((id) => [`contracts/${id}.yaml`, orders({ id, table: id, settings })]));
    const daemon = await (await installation(config, files)).start();
    return {
      shop,
      pager,
      daemon,
      byHand: (id, length) =>
        daemon.api('PUT', `/contracts/${id}/override`, { access: 'block', reason: 'A secret.', for: length }),
      backUp: () => follow('pg_dump', config.store, daemon.folder),
      async restart(withBackup) {
        const store = await shop.newStore();
        if (withBackup) {
          await follow('pg_restore', store, daemon.folder);
          // This backup is only seconds old. In a real one, the lease of a job that was in hand has long run out.
          await sql(store, "UPDATE tripline_store.running_jobs SET lease_ends = now() - interval '1 hour'");
        }
        daemon.configure({ store });
        await daemon.start();
      },
    };
  }

  it.each([
    ['a backup', true],
    ['nothing', false],
  ])('keeps blocks by hand and carries on its pages, when it starts again from %s', async (_, withBackup) => {
    const ids = ['held', 'fresh', 'again', 'cleared'];
    const { shop, pager, daemon, byHand, backUp, restart } = await start(ids);
    const state = (id, wanted) => settle(daemon, `${wanted}, enforced`, id);
    const pages = () => [...pager.incidents.values()].map(({ status, pages }) => `${status} ${pages}`);

    await shop.spoil('again');
    await byHand('cleared', '1d');
    await state('again', 'tripped, blocked');
    await expect.poll(pages).toEqual(['triggered 1']);
    await backUp();

    await shop.repair('again');
    await state('again', 'healthy, allowed');
    await daemon.api('DELETE', '/contracts/cleared/override');
    const { override } = (await byHand('held', '2d')).body;
    const tripped = ids.slice(1);
    for (const id of tripped) await shop.spoil(id);
    for (const id of tripped) await state(id, 'tripped, blocked');
    await expect.poll(pages).toEqual(['resolved 1', ...Array(3).fill('triggered 1')]);
    await daemon.stop();
    const memos = JSON.stringify(await sql(shop.url(), 'SELECT memo FROM tripline.ledger_contracts'));
    expect([memos.includes('until'), memos.includes('secret')]).toEqual([true, false]);

    await shop.repair('cleared');
    await restart(withBackup);
    await state('held', 'healthy, blocked');
    expect((await daemon.actions('cleared')).includes('overridden')).toBe(withBackup);
    expect((await daemon.get('/contracts/held')).override).toMatchObject({ ...override, reason: expect.any(String) });
    for (const id of ['fresh', 'again']) await state(id, 'tripped, blocked');
    for (const id of ['fresh', 'again']) await shop.repair(id);
    for (const id of tripped) await state(id, 'healthy, allowed');
    await expect.poll(pages).toEqual(Array(4).fill('resolved 1'));
    expect(await Promise.all(ids.map((id) => shop.canRead('analyst', id)))).toEqual([false, true, true, true]);
  });

  it("waits for OPA's report before it ends a block that the backup has in its bundle", async () => {
    const { daemon, byHand, backUp, restart } = await start(['held'], (shop) => ({
      tokens: [{ name: 'on-call', role: 'operator', token: 'the-token-of-an-operator' }],
      warehouses: { shop: { url: shop.url('checks'), enforcers: ['opa'] } },
      enforcers: { opa: { type: 'opa', bundle: { token: BUNDLE_TOKEN, replicas: 1 } } },
    }));
    const opa = await startReplica(daemon.url, { name: 'only', files: {}, parent: daemon.folder });
    onTestFinished(() => opa.stop());
    await byHand('held', '1d');
    await settle(daemon, 'healthy, blocked, enforced', 'held');
    await backUp();
    const { override } = (await byHand('held', '2d')).body;
    await settle(daemon, 'healthy, blocked, enforced', 'held');
    await daemon.stop();

    process.kill(opa.pid(), 'SIGSTOP');
    await restart(true);
    // As the expiry of the backup's block would.
    await daemon.api('DELETE', '/contracts/held/override');
    process.kill(opa.pid(), 'SIGCONT');
    await expect.poll(async () => (await daemon.get('/contracts/held')).override?.expiresAt).toBe(override.expiresAt);
    await settle(daemon, 'healthy, blocked, enforced', 'held');
    const input = { user: 'analyst', schema: 'sales', table: 'held', columns: ['amount'] };
    expect(await call(opa, 'POST', 'data/tripline/allow', { input })).toBe(false);
  });
});
