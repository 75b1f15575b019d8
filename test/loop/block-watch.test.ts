import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { createRuntime } from '../../src/daemon/runtime.ts';
import { reconcile } from '../../src/loop/blocks/reconcile.ts';
import { sweep } from '../../src/loop/blocks/sweep.ts';
import { blockWatches } from '../../src/loop/blocks/watch.ts';
import { inventoryReader, stampFiles } from '../../src/loop/contracts/inventory.ts';
import { syncContracts } from '../../src/loop/contracts/sync.ts';
import { runContract } from '../../src/loop/runs/run.ts';
import { viewContract } from '../../src/loop/status.ts';
import { openStore } from '../../src/store/store.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { SECOND } from '../../src/time/duration.ts';
import { orders, useShops } from '../daemon/shop.ts';
import { describeWith, freePort, sql } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';

const GRANT = 'GRANT SELECT ON sales.orders TO analyst';

describeWith(['postgres'], 'the watch on standing blocks, turned by hand', () => {
  const shops = useShops();

  async function start() {
    const shop = await shops.open();
    // Nothing is delivered, since no job of that kind is done.
    const notifiers = { hook: { type: 'webhook', url: `http://127.0.0.1:${await freePort()}` } };
    const home = scratch({ 'tripline.yaml': { ...shop.config, notifiers }, 'contracts/orders.yaml': orders() });
    const config = await loadConfig(join(home.folder, 'tripline.yaml'), {});
    const log = createLog('silent');
    const store = await openStore(config.store, log);
    onTestFinished(() => Promise.all([store.close(), config.close()]));
    let now = Date.now();
    const runtime = createRuntime(config, store, log, () => new Date(now));
    await syncContracts(runtime, await inventoryReader(config)(await stampFiles(config)));
    const read = (query) => sql(shop.config.store, `SET search_path = tripline_store; ${query}`);
    const [watch] = blockWatches(runtime);

    const site = {
      ...shop,
      runtime,
      read,
      watch,
      looks: vi.spyOn(config.enforcers.get('grants').enforcer.watch, 'look'),
      admin: (text) => sql(shop.url(), text),
      pass: (seconds) => (now += seconds * SECOND),
      /** Does the reconciles that have been queued, and returns their priorities. */
      async work() {
        const jobs = await read("DELETE FROM waiting_jobs WHERE task = 'reconcile' RETURNING priority");
        if (jobs.length > 0) await reconcile(runtime, 'grants', 'orders');
        return jobs.map(({ priority }) => priority);
      },
      async runTwice() {
        for (const occasion of [randomUUID(), randomUUID()]) {
          site.pass(60);
          await runContract(runtime, { contract: 'orders', trigger: 'manual', occasion }, new AbortController().signal);
        }
        await site.work();
      },
      trip: () => shop.spoil().then(site.runTwice),
      standing: async () =>
        `${(await viewContract(runtime, 'orders')).enforcement[0].status}: ${(await shop.canRead()) ? 'open' : 'shut'}`,
      sinceBlock: () =>
        read(`SELECT action, message, incident_id IS NOT NULL AS "inIncident" FROM audit
          WHERE id > (SELECT min(id) FROM audit WHERE action = 'blocked') ORDER BY id`),
    };
    return site;
  }

  const reopened = (length, what = 'sales.orders (to analyst)') => ({
    action: 'reopened',
    inIncident: true,
    message: `grants: Found open during the block, and had been for at most ${length}: ${what}.`,
  });

  it('looks only while something is blocked, and on one worker', async () => {
    const site = await start();
    await site.watch.turn();
    await site.trip();
    expect(site.looks).not.toHaveBeenCalled();
    await site.watch.turn();
    await blockWatches(site.runtime)[0].turn();
    expect([site.looks.mock.calls.length, await site.work()]).toEqual([1, []]);
    await site.repair();
    for (let count = 0; count < 3; count++) await site.runTwice();
    await site.watch.turn();
    expect([await site.standing(), site.looks.mock.calls.length]).toEqual(['enforced: open', 1]);
  });

  it('withdraws the status, goes ahead of other jobs, and records for how long it may have been open', async () => {
    const site = await start();
    await site.trip();
    site.pass(20);
    await site.watch.turn();
    await site.admin(GRANT);
    site.pass(1);
    await site.watch.turn();
    expect(await site.standing()).toBe('pending: open');
    site.pass(0.2);
    expect([await site.work(), await site.standing()]).toEqual([[-1], 'enforced: shut']);
    await site.watch.turn();
    expect([await site.work(), await site.sinceBlock()]).toEqual([[], [reopened('2s')]]);
  });

  it('has a sweep that comes first record it', async () => {
    const site = await start();
    await site.trip();
    await site.admin('CREATE VIEW sales.v AS TABLE sales.orders; GRANT SELECT ON sales.v TO analyst');
    site.pass(30);
    await sweep(site.runtime, 'grants');
    await site.work();
    expect(await site.sinceBlock()).toEqual([reopened('30s', 'sales.v (to analyst)')]);
  });

  it('counts the time in which an open transaction kept it from being shut', async () => {
    const site = await start();
    await site.trip();
    await site.admin(GRANT);
    const pipeline = new pg.Client(site.url());
    await pipeline.connect();
    onTestFinished(() => pipeline.end());
    await pipeline.query('BEGIN; GRANT UPDATE ON sales.orders TO producer');
    await site.watch.turn();
    for (const seconds of [1, 4]) {
      site.pass(seconds);
      expect([await site.work(), await site.standing()]).toEqual([[-1], 'partial: open']);
    }
    await pipeline.query('COMMIT');
    await site.work();
    expect([await site.standing(), await site.sinceBlock()]).toEqual(['enforced: shut', [reopened('5s')]]);
  });

  it('stops telling people of a gap that comes and goes, once it has told them that it is there', async () => {
    const site = await start();
    await site.trip();
    const told = async () => (await site.read('SELECT FROM deliveries')).length;
    const before = await told();
    const gap = 'CREATE MATERIALIZED VIEW sales.m AS TABLE sales.orders; ALTER TABLE sales.m OWNER TO analyst';
    for (const step of Array(4).fill([gap, 'DROP MATERIALIZED VIEW sales.m']).flat()) {
      await site.admin(step);
      await site.watch.turn();
      await site.work();
    }
    const actions = (await site.sinceBlock()).map(({ action }) => action);
    expect([actions, (await told()) - before]).toEqual([Array(4).fill(['block-partial', 'blocked']).flat(), 5]);
  });

  it('records each of a night of rebuilds, and tells people of the first and the tenth', async () => {
    const site = await start();
    await site.trip();
    const told = async () => (await site.read('SELECT FROM deliveries')).length;
    const before = await told();
    for (let night = 0; night < 11; night++) {
      for (const step of ['DROP TABLE sales.orders', `CREATE TABLE sales.orders (id int); ${GRANT}, checks`]) {
        await site.admin(step);
        await site.watch.turn();
        await site.work();
      }
    }
    expect(await site.sinceBlock()).toEqual(Array(11).fill(reopened('1s')));
    expect([await site.standing(), (await told()) - before]).toEqual(['enforced: shut', 2]);
  });
});
