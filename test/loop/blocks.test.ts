import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { createRuntime } from '../../src/daemon/runtime.ts';
import { impact } from '../../src/features/lineage/impact.ts';
import { send } from '../../src/loop/advance.ts';
import { reconcile } from '../../src/loop/blocks/reconcile.ts';
import { sweep } from '../../src/loop/blocks/sweep.ts';
import { inventoryReader, stampFiles } from '../../src/loop/contracts/inventory.ts';
import { syncContracts } from '../../src/loop/contracts/sync.ts';
import { pause, resume } from '../../src/loop/control.ts';
import { runContract } from '../../src/loop/runs/run.ts';
import { viewContract } from '../../src/loop/status.ts';
import { openStore } from '../../src/store/store.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { DAY, HOUR } from '../../src/time/duration.ts';
import { orders, useShops } from '../daemon/shop.ts';
import { describeWith, sql } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';

describeWith(['postgres'], 'blocks, with the queue turned by hand', () => {
  const shops = useShops();

  async function start(contract = orders(), settings = {}) {
    const shop = await shops.open();
    const home = scratch({ 'tripline.yaml': { ...shop.config, ...settings } });
    const config = await loadConfig(join(home.folder, 'tripline.yaml'), {});
    const log = createLog('silent');
    const store = await openStore(config.store, log);
    onTestFinished(() => Promise.all([store.close(), config.close()]));
    const runtime = createRuntime(config, store, log, () => new Date());
    const read = (query) => sql(shop.config.store, `SET search_path = tripline_store; ${query}`);
    const { enforcer } = config.enforcers.get('grants');

    const site = {
      ...shop,
      runtime,
      enforcer,
      read,
      async edit(version) {
        home.write(`contracts/${version.id}.yaml`, version);
        await syncContracts(runtime, await inventoryReader(config)(await stampFiles(config)));
      },
      /** Does the reconciles that have been queued. */
      async work() {
        const due = "DELETE FROM waiting_jobs WHERE payload->>'enforcer' IS NOT NULL RETURNING payload";
        const contracts = new Set((await read(due)).flatMap(({ payload }) => payload.contract ?? []));
        for (const id of contracts) await reconcile(runtime, 'grants', id);
      },
      sweep: () => sweep(runtime, 'grants').then(site.work),
      async run(times = 1, trigger = 'manual') {
        for (let count = 0; count < times; count++)
          await runContract(
            runtime,
            { contract: 'orders', trigger, occasion: randomUUID() },
            new AbortController().signal,
          );
      },
      async trip() {
        await shop.spoil();
        await site.run(2);
        await site.work();
      },
      override: (access) =>
        send(runtime, 'orders', {
          type: 'override',
          override: { access, actor: 'on-call', reason: 'r', expiresAt: Date.now() + HOUR },
        }),
      clear: () => send(runtime, 'orders', { type: 'clear', actor: 'on-call' }),
      /** What Tripline says, and what is so. */
      async standing() {
        const { state, access, enforcement } = await viewContract(runtime, 'orders');
        return `${state}, ${access}, ${enforcement[0].status}: ${(await shop.canRead()) ? 'open' : 'shut'}`;
      },
      actions: async () => (await read('SELECT action FROM audit ORDER BY id')).map(({ action }) => action),
      /** Starts a reconcile that freezes just before it calls the enforcer. It can wake and go on, or act and die. */
      async freeze(method) {
        const act = enforcer[method];
        let worker;
        const { args, goOn } = await new Promise((frozen) => {
          enforcer[method] = (...given) => new Promise((go) => frozen({ args: given, goOn: go }));
          worker = reconcile(runtime, 'grants', 'orders');
        });
        enforcer[method] = act;
        const dies = () => act.apply(enforcer, args);
        return { dies, lives: async () => (goOn(await dies()), worker) };
      },
    };
    await site.edit(contract);
    return site;
  }

  const FATES = ['lives', 'dies'];
  const aftermath = (site, fate) => (fate === 'lives' ? site.work() : site.sweep());

  it.each(FATES)('blocks again after the late release of a worker that %s, even in a pause', async (fate) => {
    const site = await start();
    await site.trip();
    await site.override('allow');
    const worker = await site.freeze('release');
    await site.clear();
    await site.work();
    expect(await site.standing()).toBe('tripped, blocked, enforced: shut');
    await pause(site.runtime, 'on-call', 'r');
    await site.work();

    await worker[fate]();
    if (fate === 'lives') expect(await site.standing()).toBe('tripped, blocked, pending: open');
    await aftermath(site, fate);
    expect(await site.standing()).toBe('tripped, blocked, enforced: shut');
  });

  it.each(FATES)('undoes the late block of a worker that %s, and opens no incident for it', async (fate) => {
    const site = await start();
    await site.override('block');
    const worker = await site.freeze('block');
    await site.clear();
    await site.work();
    expect(await site.standing()).toBe('healthy, allowed, enforced: open');

    await worker[fate]();
    expect(await site.canRead()).toBe(false);
    await aftermath(site, fate);
    await site.sweep();
    expect(await site.standing()).toBe('healthy, allowed, enforced: open');
    expect(await site.read('SELECT id FROM incidents')).toEqual([]);
  });

  it('claims nothing for a successor whose read-back came before the late release', async () => {
    const site = await start();
    await site.trip();
    await site.override('allow');
    const late = await site.freeze('release');
    await site.clear();
    const { block } = site.enforcer;
    site.enforcer.block = async (wish) => {
      site.enforcer.block = block;
      const report = await site.enforcer.block(wish);
      await late.lives();
      return report;
    };
    await site.work();
    expect(await site.standing()).toBe('tripped, blocked, pending: open');
    await site.work();
    expect(await site.standing()).toBe('tripped, blocked, enforced: shut');
  });

  it('notices a late release though the wanted access never changed', async () => {
    const site = await start();
    await site.override('block');
    await site.trip();
    await pause(site.runtime, 'on-call', 'r');
    await site.clear();
    const worker = await site.freeze('release');
    await resume(site.runtime, 'on-call');
    await site.sweep();
    await worker.lives();
    await site.work();
    expect(await site.standing()).toBe('tripped, blocked, enforced: shut');
  });

  it('does not adopt a block that was released while a frozen sweep held its list', async () => {
    const site = await start();
    await site.override('block');
    await site.work();
    const holds = await site.enforcer.held();
    await site.clear();
    await site.work();
    const { held } = site.enforcer;
    site.enforcer.held = async () => ((site.enforcer.held = held), holds);
    await site.sweep();
    expect(await site.standing()).toBe('healthy, allowed, enforced: open');
  });

  it("lifts nothing after a restore until it has read the engine's blocks", async () => {
    const site = await start();
    await site.override('block').then(site.work);
    // The store is as if it had ordered only an earlier block, which has ended, and the worker is new.
    await site.read('UPDATE enforcement SET serial = 1');
    await site.clear();
    const { enforcers } = site.runtime.config;
    enforcers.set('grants', { ...enforcers.get('grants') });
    vi.spyOn(site.enforcer, 'held').mockRejectedValueOnce(new Error('timeout'));
    await site.work();
    expect(await site.standing()).toBe('healthy, allowed, failed: shut');
    await site.work();
    expect(await site.standing()).toBe('healthy, blocked, enforced: shut');
  });

  it.each([
    ['withholds the block that follows one by hand', ['hand', 'trip'], 'pending: open'],
    ['keeps the automatic block that was there before one by hand', ['trip', 'hand'], 'enforced: shut'],
    [
      'withholds a block that an allow had ended under one by hand',
      ['trip', 'hand', 'allow', 'unallow'],
      'pending: open',
    ],
  ])('in a pause, %s', async (_, steps, outcome) => {
    const site = await start();
    const does = {
      trip: site.trip,
      hand: () => site.override('block'),
      allow: () => site.override('allow'),
      unallow: () => send(site.runtime, 'orders', { type: 'clear', actor: 'on-call', only: 'allow' }),
    };
    for (const name of steps) await does[name]().then(site.work);
    await pause(site.runtime, 'on-call', 'r');
    await site.clear();
    await site.sweep();
    await site.sweep();
    expect(await site.standing()).toBe(`tripped, blocked, ${outcome}`);
    expect(await site.actions()).not.toContain('restored');
    await resume(site.runtime, 'on-call');
    await site.sweep();
    expect(await site.standing()).toBe('tripped, blocked, enforced: shut');
  });

  it('stops calling a block withheld as soon as a person blocks by hand', async () => {
    const site = await start();
    await pause(site.runtime, 'on-call', 'r');
    await site.trip();
    const account = async () => (await viewContract(site.runtime, 'orders')).account;
    expect(await account()).toMatchObject({ canRead: 'yes', status: 'withheld', brake: 'pause' });
    await site.override('block');
    expect(await account()).toMatchObject({ canRead: 'unknown', status: 'block-pending', brake: null });
    await site.work();
    expect(await account()).toMatchObject({
      canRead: 'no',
      shutOut: ['analyst'],
      actions: { clear: { change: 'opens' } },
    });
    await site.clear().then(site.work);
    expect([(await account()).status, await site.canRead()]).toEqual(['withheld', true]);

    await resume(site.runtime, 'on-call');
    await (await site.freeze('block')).dies();
    expect([(await account()).status, await site.canRead()]).toEqual(['block-pending', false]);
  });

  it("does not call a table open while another contract's restore is unfinished", async () => {
    const site = await start();
    await site.edit(orders({ id: 'twin' }));
    await site.override('block').then(site.work);
    const twin = async () => (await viewContract(site.runtime, 'twin')).account;
    expect(await twin()).toMatchObject({ canRead: 'no', heldBy: ['orders'], shutOut: ['analyst'] });
    expect((await viewContract(site.runtime, 'twin', ['sales'])).account).toMatchObject({
      heldBy: ['(in another domain)'],
      shutOut: [],
    });
    await site.clear();
    expect([(await twin()).status, await site.canRead()]).toEqual(['held-unconfirmed', false]);
    await site.work();
    expect([(await twin()).status, await site.canRead()]).toEqual(['open', true]);
  });

  it.each(['pause', 'maxBlocked'])('does not block past %s a table that an edit adds', async (brake) => {
    const site = await start(orders(), brake === 'pause' ? {} : { maxBlocked: 1 });
    await site.trip();
    if (brake === 'pause') await pause(site.runtime, 'on-call', 'r');
    await site.edit(orders({ schema: [...orders({ table: 'refunds' }).schema, ...orders().schema] }));
    for (const next of [site.work, site.run, site.sweep]) {
      await next();
      expect([await site.canRead(), await site.canRead('analyst', 'refunds')]).toEqual([false, true]);
    }
    expect((await viewContract(site.runtime, 'orders')).enforcement).toMatchObject([
      { status: 'partial', detail: expect.stringMatching(/Withheld: .* does not block \S*refunds/) },
    ]);
  });

  it('stores the views that a block stalls, until it ends', async () => {
    const site = await start();
    const [stalled, { block }] = [[{ schema: 'sales', name: 'staged' }], site.enforcer];
    site.enforcer.block = async (wish) => ({ ...(await block.call(site.enforcer, wish)), stalled });
    await site.trip();
    expect(await site.read('SELECT stalled FROM enforcement')).toEqual([{ stalled }]);
    await site.override('allow').then(site.work);
    expect(await site.read('SELECT stalled FROM enforcement')).toEqual([{ stalled: [] }]);
  });

  it('names the readers whom it lost when the contract ceases to enforce', async () => {
    const site = await start();
    await site.trip();
    await sql(
      site.url(),
      `CREATE ROLE newcomer LOGIN; DROP TABLE sales.orders; CREATE TABLE sales.orders AS SELECT 1 AS id, -1 AS amount;
       GRANT SELECT ON sales.orders TO checks, newcomer; GRANT ALL ON sales.orders TO producer`,
    );
    await site.edit(orders({ settings: { mode: 'observe' } }));
    await site.work();
    expect((await viewContract(site.runtime, 'orders')).enforcement).toMatchObject([
      { detail: expect.stringContaining('Observing'), lost: ['analyst'] },
    ]);
    expect(await site.actions()).toContain('readers-lost');
  });

  it.each([
    ['still blocks', undefined, ['orders']],
    ['was released an hour before', HOUR, ['orders']],
    ['was released weeks before', 20 * DAY, []],
  ])('weighs an old incident upstream that %s as the cause of a new one', async (_, releasedAgo, causes) => {
    const site = await start();
    await site.edit(orders({ id: 'refunds', table: 'refunds', settings: { inputs: ['orders'] } }));
    const ago = (time) => ({ ...site.runtime, now: () => new Date(Date.now() - time) });
    await send(ago(30 * DAY), 'orders', { type: 'adopt' });
    if (releasedAgo) await send(ago(releasedAgo), 'orders', { type: 'release', actor: 'on-call' });
    await send(site.runtime, 'refunds', { type: 'adopt' });
    expect((await impact(site.runtime, 'refunds')).causes.map(({ contract }) => contract)).toEqual(causes);
  });

  const addBadRows = (site, count, at = 'NULL') =>
    sql(site.url(), `INSERT INTO sales.orders SELECT n, -1, ${at} FROM generate_series(1, ${count}) n`);

  it('counts the new rows of an append-only table against an allow', async () => {
    const contract = orders();
    contract.schema[0].properties.push({ name: 'at', logicalType: 'timestamp' });
    contract.schema[0].customProperties = [{ property: 'tripline', value: { incremental: { column: 'at' } } }];
    const site = await start(contract);
    await sql(site.url(), "ALTER TABLE sales.orders ADD at timestamptz DEFAULT now() - interval '3 days'");
    await site.run();
    await addBadRows(site, 1, "now() - interval '2 days'");
    await site.run(2);
    await site.override('allow').then(site.work);
    await addBadRows(site, 8, "now() - interval '1 day'");
    await site.run().then(site.work);
    expect(await site.standing()).toBe('tripped, allowed, enforced: open');
    await addBadRows(site, 1, 'now()');
    await site.run().then(site.work);
    expect(await site.standing()).toBe('tripped, blocked, enforced: shut');
  });

  it.each([
    [{ mustBe: 0 }, 'blocked'],
    [{ mustBeLessThan: 1 }, 'blocked'],
    [{ mustBeGreaterThan: 1000 }, 'allowed'],
  ])('after a SQL rule with %j grows tenfold under an allow, access is %s', async (limit, access) => {
    const quality = [{ type: 'sql', query: 'SELECT count(*) FROM {object}', ...limit }];
    const site = await start(orders({ amount: { logicalTypeOptions: undefined, quality } }));
    await site.run(2);
    await site.override('allow');
    await sql(site.url(), 'INSERT INTO sales.orders SELECT n, 1 FROM generate_series(1, 9) n');
    await site.run();
    expect(await viewContract(site.runtime, 'orders')).toMatchObject({ state: 'tripped', access });
  });
});
