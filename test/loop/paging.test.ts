import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { createRuntime } from '../../src/daemon/runtime.ts';
import { adoptPages, pagesOf } from '../../src/loop/alerts/adopt.ts';
import { deliver } from '../../src/loop/alerts/deliver.ts';
import { dispatchAlerts } from '../../src/loop/alerts/dispatch.ts';
import { acknowledge, silence } from '../../src/loop/alerts/respond.ts';
import { watchAlerts } from '../../src/loop/alerts/watch.ts';
import { change } from '../../src/loop/change.ts';
import { inventoryReader, stampFiles } from '../../src/loop/contracts/inventory.ts';
import { syncContracts } from '../../src/loop/contracts/sync.ts';
import { lockAlert } from '../../src/store/alerts.ts';
import { lockContract } from '../../src/store/contracts.ts';
import { openIncident, resolveIncident } from '../../src/store/incidents.ts';
import { failingNotifiers, waitingDeliveries } from '../../src/store/outbox.ts';
import { openStore } from '../../src/store/store.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { orders, useShops } from '../daemon/shop.ts';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { startWebhook } from '../notify/doubles/webhook.ts';
import { describeWith, sql } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';

const feeds = (count) => Array.from({ length: count }, (_, index) => `feed${index}`);

describeWith(['postgres'], 'pages and deliveries, on a clock that the test turns', () => {
  const shops = useShops();

  async function start(ids, routes, settings = {}) {
    const [shop, pager, team, hook] = await Promise.all([
      shops.open(),
      startPagerDuty(),
      startPagerDuty(),
      startWebhook(),
    ]);
    const notifiers = { pager: pager.settings, team: team.settings, hook: hook.settings };
    const home = scratch({
      'tripline.yaml': {
        store: shop.config.store,
        warehouses: { shop: { url: shop.url('checks') } },
        notifiers,
        routes,
      },
      ...Object.fromEntries(
        ids.map((id) => [`contracts/${id}.yaml`, orders({ id, table: id, settings: settings[id] })]),
      ),
    });
    const config = await loadConfig(join(home.folder, 'tripline.yaml'), {});
    const log = createLog('silent');
    const store = await openStore(config.store, log);
    onTestFinished(() => Promise.all([store, config, pager, team, hook].map((each) => each.close())));
    let now = Date.now();
    const runtime = createRuntime(config, store, log, () => new Date(now));
    await syncContracts(runtime, await inventoryReader(config)(await stampFiles(config)));
    // No check runs here, and that is not to be an alert of its own.
    await store.db.deleteFrom('schedules').execute();

    const move = (contract, action) =>
      change(runtime, async (tx) => {
        const row = await lockContract(tx.db, contract);
        const opens = action === 'tripped';
        const incident = opens ? await openIncident(tx.db, contract, tx.now) : row.incident_id;
        if (!opens) await resolveIncident(tx.db, incident, 'recovered', tx.now);
        const state = { movedAt: now, failures: [{ check: 'c', clear: 0 }], reach: row.breaker.policy.reach };
        const breaker = JSON.stringify({ ...row.breaker, incident: opens ? state : undefined });
        await tx.db
          .updateTable('contracts')
          .set({ breaker, incident_id: opens ? incident : null })
          .where('id', '=', contract)
          .execute();
        await tx.record({ action, contract, incident, message: `It has ${action}.` });
        return incident;
      });
    return {
      runtime,
      pager,
      team,
      hook,
      read: (query) => sql(shop.config.store, `SET search_path = tripline_store; ${query}`),
      trip: (id) => move(id, 'tripped'),
      mend: (id) => move(id, 'resolved'),
      async pass(minutes = 0) {
        now += minutes * 60_000;
        await watchAlerts(runtime);
        for (const name of Object.keys(notifiers))
          await deliver(runtime, name, new AbortController().signal, () => undefined);
      },
    };
  }

  const named = (pager) =>
    [...pager.incidents.values()].map(({ events }) => {
      const { source, custom_details } = events.findLast(({ payload }) => payload).payload;
      return custom_details.contracts ?? source;
    });
  const unresolved = (pager) => [...pager.incidents.values()].filter(({ status }) => status !== 'resolved').length;

  it('resolves the pages of a burst, own and shared, that were sent before the store was lost', async () => {
    const ids = feeds(8);
    const site = await start(ids, [{ notify: ['pager'] }]);
    const each = (work) =>
      Promise.all(ids.map((id) => change(site.runtime, async (tx) => work(tx, await lockContract(tx.db, id)))));
    for (const id of ids) await site.trip(id);
    await site.pass();
    const memos = await each(pagesOf);
    await site.read('DELETE FROM alerts');

    for (const [at, id] of ids.entries())
      await change(site.runtime, async (tx) => adoptPages(tx, await lockContract(tx.db, id), memos[at]));
    await site.pass();
    expect([site.pager.pages(), unresolved(site.pager)]).toEqual([6, 6]);
    for (const id of ids) await site.mend(id);
    await site.pass();
    expect([site.pager.pages(), unresolved(site.pager)]).toEqual([6, 0]);
  });

  it('gives 300 trips at once five pages and a shared one, which lasts as long as its last incident', async () => {
    const ids = feeds(300);
    const { runtime, pager, team, read, trip, mend, pass } = await start(
      [...ids, 'own', 'quiet', 'watched', 'late'],
      [{ contract: 'own', notify: 'team' }, { contract: 'watched', notify: ['pager', 'hook'] }, { notify: 'pager' }],
      { watched: { mode: 'observe' } },
    );
    await silence(runtime, 'ann', {
      contract: 'quiet',
      owner: null,
      tag: null,
      reason: 'backfill',
      until: new Date(Number(runtime.now()) + 86_400_000),
    });
    const queue = [...ids, 'own', 'quiet', 'watched'];
    const worker = async () => {
      for (let id; (id = queue.shift());) {
        const incident = await trip(id);
        if (incident % 10 === 0) await acknowledge(runtime, incident, 'ann');
        if (incident % 40 === 0) await watchAlerts(runtime);
      }
    };
    await Promise.all(Array.from({ length: 6 }, worker));
    await pass();
    expect([pager.pages(), named(pager).flat().sort(), named(team)]).toEqual([6, ids.toSorted(), ['own']]);
    const [key, shared] = [[...pager.incidents.keys()][5], named(pager)[5]];
    const told = await read(`SELECT contract_id FROM audit WHERE incident_id > 0 AND message LIKE '%${key}%'`);
    expect(told.map(({ contract_id }) => contract_id).sort()).toEqual(shared.toSorted());

    await pass(11);
    await trip('late');
    await Promise.all(ids.filter((id) => id !== shared[7]).map(mend));
    await pass();
    expect([named(pager).at(-1), unresolved(pager)]).toEqual(['late', 2]);
    await mend(shared[7]);
    await pass();
    expect([pager.pages(), unresolved(pager)]).toEqual([7, 1]);
  });

  it.each([
    ['while it composed the page', (runtime) => [runtime.hooks, 'enrich'], 1],
    ['as it sent the page', (runtime) => [runtime.config.notifiers.get('pager'), 'deliver'], 2],
  ])('leaves no page open after a worker froze %s, and woke when all was over', async (_, placeOf, pages) => {
    const { runtime, pager, trip, mend, pass } = await start(feeds(1), [{ notify: 'pager' }]);
    await trip('feed0');
    await watchAlerts(runtime);
    const [owner, method] = placeOf(runtime);
    const act = owner[method];
    let late;
    const wake = await new Promise((frozen) => {
      owner[method] = (...args) => new Promise(frozen).then(() => act(...args));
      late = deliver(runtime, 'pager', new AbortController().signal, () => undefined);
    });
    owner[method] = act;
    await pass();
    await mend('feed0');
    await pass();
    wake();
    await late;
    await pass();
    expect([pager.pages(), unresolved(pager)]).toEqual([pages, 0]);
  });

  it('pages for an incident that has ended before its page was decided, once', async () => {
    const { pager, trip, mend, pass } = await start(feeds(1), [{ notify: 'pager' }]);
    await trip('feed0');
    await mend('feed0');
    await pass();
    await pass();
    expect([pager.pages(), pager.requests.length, unresolved(pager)]).toEqual([1, 2, 0]);
  });

  it('passes on an acknowledgement that came before the page was decided', async () => {
    const { runtime, pager, trip, pass } = await start(feeds(1), [{ notify: 'pager' }]);
    await acknowledge(runtime, await trip('feed0'), 'ann');
    await pass();
    expect([...pager.incidents.values()]).toMatchObject([{ pages: 1, status: 'acknowledged' }]);
  });

  it('pages for the others while a transaction holds one alert', async () => {
    const { runtime, pager, trip, pass } = await start(feeds(2), [{ notify: 'pager' }]);
    const incident = await trip('feed0');
    await trip('feed1');
    await change(runtime, (tx) => lockAlert(tx.db, { incident }).then(() => pass()));
    expect(named(pager)).toEqual(['feed1']);
    await pass();
    expect(named(pager)).toEqual(['feed1', 'feed0']);
  });

  it('counts no page that is held upstream, and lets those go when their cause is a day old', async () => {
    const ids = feeds(8);
    const settings = Object.fromEntries(ids.map((id) => [id, { inputs: ['raw'] }]));
    const { pager, trip, pass } = await start([...ids, 'raw', 'apart'], [{ notify: 'pager' }], settings);
    await Promise.all([...ids, 'raw', 'apart'].map(trip));
    await pass();
    expect(named(pager).sort()).toEqual(['apart', 'raw']);
    await pass(24 * 60);
    await pass(1);
    expect([pager.pages(), named(pager).slice(2).flat().sort()]).toEqual([8, ids]);
  });

  it('shares a page among refused batches', async () => {
    const { runtime, pager, read, pass } = await start(feeds(8), [{ notify: 'pager' }]);
    await read(`
      INSERT INTO alerts (topic, kind, severity, title, notes, contracts, opened_at)
      SELECT 'publish:' || id, 'publish', 'critical', 'A batch was refused', '[]', json_build_array(id), now() FROM contracts`);
    await change(runtime, dispatchAlerts);
    await deliver(runtime, 'pager', new AbortController().signal, () => undefined);
    expect([pager.pages(), named(pager).flat().sort()]).toEqual([6, feeds(8)]);
    await pass();
    expect(unresolved(pager)).toBe(0);
  });

  it.each([
    ['is down', 503, 5],
    ['refuses a page', 400, 0],
  ])('tells the other notifiers of a pager that %s', async (_, status, minutes) => {
    const { pager, team, hook, trip, mend, pass } = await start(feeds(1), [{ notify: 'pager' }]);
    pager.fail(status);
    await trip('feed0');
    await pass();
    await pass(minutes);
    const title = 'Pages are not reaching pager';
    expect(hook.deliveries).toMatchObject([
      { alert: { title, notes: [expect.any(String), expect.stringContaining('feed0')] } },
    ]);
    expect(team.pages()).toBe(1);
    pager.recover();
    await mend('feed0');
    await pass(1);
    await pass();
    expect([unresolved(team), JSON.stringify(pager.requests).includes(title)]).toEqual([0, false]);
  });

  it("keeps an alert's events behind one that fails, and gives them up together", async () => {
    const { runtime, hook, trip, mend, pass } = await start(feeds(2), [{ notify: 'hook' }]);
    hook.fail(500, { about: 'feed0' });
    for (const step of [trip, mend]) for (const id of feeds(2)) await step(id);
    for (let each = 0; each < 3; each++) await pass(1);
    expect(hook.deliveries.map(({ event }) => event.effect)).toEqual(['open', 'resolve']);
    expect(hook.requests.filter(({ body }) => /"resolve".*feed0/.test(body))).toEqual([]);
    await pass(24 * 60);
    await pass(1);
    expect(await waitingDeliveries(runtime.store.db)).toEqual(new Map());
    expect((await failingNotifiers(runtime.store.db)).get('hook').fault).toMatch(/given up/);
  });

  it('sends an alert without the details that cannot be composed', async () => {
    const { hook, read, trip, pass } = await start(feeds(1), [{ notify: 'hook' }]);
    await trip('feed0');
    await read(`UPDATE incidents SET failures = '[null]'`);
    await pass();
    expect(hook.deliveries).toMatchObject([{ alert: { title: 'feed0 is tripped', incident: 1, failures: [] } }]);
  });
});
