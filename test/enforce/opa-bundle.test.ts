import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { createRuntime } from '../../src/daemon/runtime.ts';
import { BorrowedBundle } from '../../src/enforce/opa/bundle/borrowed.ts';
import { BundleEnforcer } from '../../src/enforce/opa/bundle/enforcer.ts';
import { readStamp, revisionOf, rulesInRevision, stampOf } from '../../src/enforce/opa/bundle/revision.ts';
import { readStatus, successions } from '../../src/enforce/opa/bundle/status.ts';
import { judge } from '../../src/enforce/opa/bundle/verdict.ts';
import { opaSettings } from '../../src/enforce/opa/settings.ts';
import { createBundleApi } from '../../src/features/bundles/routes.ts';
import { StoredBundleService } from '../../src/features/bundles/service.ts';
import { bundleStore } from '../../src/features/bundles/store.ts';
import { openStore } from '../../src/store/store.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { describeWith, sql, startPostgres, until } from '../support/servers.ts';
import { enforcerConformance } from './conformance.ts';
import { hidingConformance } from './hiding-conformance.ts';
import { masksConformance } from './masks-conformance.ts';
import { BUNDLE_TOKEN, call, pluginReader, SITE_POLICY, startReplica, takesFilters } from './opa-support.ts';

const settings = (changes = {}) => opaSettings.parse({ type: 'opa', bundle: { token: BUNDLE_TOKEN }, ...changes });
const blockOf = (contract) => ({ contract, tables: [{ name: contract }], checkers: [], exempt: [], reason: '' });
/** What a bundle has that blocks these contracts. */
const blocking = (...contracts) => ({
  block: contracts
    .map(blockOf)
    .map(({ tables: [table], ...hold }) => ({ contract: hold.contract, value: [{ ...hold, table }] })),
  access: [],
});

describeWith(['opa', 'postgres'], 'the OPA enforcer with a bundle', () => {
  let postgres, store, runtime, api, opa, parent;

  /** It waits for OPA's report as a command does, which is cheaper than being asked again and again. */
  function open({ exempt = [] } = {}, name = 'opa', patience = 60_000) {
    const enforcer = new BundleEnforcer(
      { enforcer: name, catalog: undefined },
      exempt,
      settings().bundle,
      takesFilters,
    );
    enforcer.attach(bundleStore(store.db, name), patience);
    return enforcer;
  }

  beforeAll(async () => {
    const log = createLog('silent');
    postgres = await startPostgres();
    store = await openStore({ url: postgres.url() });
    const binding = { name: 'opa', enforcer: open(), checkers: ['checker'], placesMasks: false };
    runtime = createRuntime({ enforcers: new Map([['opa', binding]]) }, store, log);
    api = createBundleApi([{ binding, service: new StoredBundleService(runtime, binding) }]);
    parent = mkdtempSync(join(tmpdir(), 'tripline-bundle-'));
    opa = await startReplica(await api.listen({ host: '127.0.0.1', port: 0 }), {
      parent,
      files: { 'site.rego': SITE_POLICY },
    });
    await until(async () => (await fetch(`${opa.url}/health?bundles`)).ok, 'the first bundle');
  });
  afterAll(async () => {
    await opa?.stop();
    await api?.close();
    await store?.close();
    await postgres?.remove();
    rmSync(parent, { recursive: true });
  });

  /** OPA takes no write under a bundle's roots, so the store is the only place to tamper. */
  async function tamper(part, alter) {
    const bundle = bundleStore(store.db, 'opa');
    const [{ contract, value }] = await bundle.list(part);
    const { serial } = await bundle.put(part, contract, value.map(alter));
    await expect.poll(async () => (await bundle.delivery()).replicas[0].serial).toBe(serial);
  }
  // The engine that this enforcer talks to is the store.
  const outage = { stop: () => postgres.stop(), start: () => postgres.start() };

  enforcerConformance(() => ({
    open,
    ...outage,
    createTable: (name) => ({ database: 'shop', schema: 'sales', name }),
    canRead: (user, { name }) =>
      call(opa, 'POST', 'data/tripline/allow', { input: { user, schema: 'sales', table: name } }),
    tamper: (_, user) => tamper('block', (hold) => ({ ...hold, exempt: [user] })),
    async foreignPolicies() {
      if (!(await call(opa, 'GET', 'data/note'))) await call(opa, 'PUT', 'data/note', { by: 'site' });
      return [await call(opa, 'GET', 'data/note'), await call(opa, 'GET', 'data/trino/allow')];
    },
  }));

  masksConformance(() => ({
    open,
    ...outage,
    ...pluginReader(opa),
    tamper: () => tamper('access', (entry) => ({ ...entry, masks: [] })),
  }));

  hidingConformance(() => ({
    open,
    ...pluginReader(opa),
    tamper: () => tamper('block', (hold) => ({ ...hold, filter: 'true' })),
    foreignPolicies: () => call(opa, 'GET', 'data/site'),
  }));

  it('blocks where Trino would apply no filter, and says why', async () => {
    const enforcer = new BundleEnforcer({ enforcer: 'opa', catalog: undefined }, [], settings().bundle);
    enforcer.attach(bundleStore(store.db, 'opa'), 60_000);
    const block = { ...blockOf('plain'), hide: [{ table: { name: 'plain' }, conditions: ['id = 1'] }] };
    const hidden = { tables: [], refusal: expect.stringContaining('only for a Trino warehouse') };
    expect(await enforcer.preview(block)).toMatchObject({ hidden });
    expect(await enforcer.block(block)).toMatchObject({ status: 'enforced', hidden });
    expect(await pluginReader(opa).read('ann', [], { name: 'plain' })).toBeUndefined();
    await enforcer.release('plain');
  });

  describe('and replicas that report', () => {
    const of = (name) => {
      const binding = { name, enforcer: open({}, name, 0), checkers: ['checker'] };
      const service = new StoredBundleService(runtime, binding);
      return {
        enforcer: binding.enforcer,
        report: (id, revision = '') => service.report({ id, name: id, revision, fault: null }),
        poll: (has?) => service.poll(has, undefined, () => false),
        live: async () =>
          (await bundleStore(store.db, name).delivery()).replicas.filter(({ live }) => live).map(({ name }) => name),
        pass: (seconds) =>
          sql(
            postgres.url(),
            `UPDATE tripline_store.bundle_replicas SET first_at = first_at - $1::interval, seen_at = seen_at - $1::interval, due_at = due_at - $1::interval WHERE enforcer = $2`,
            [`${seconds} seconds`, name],
          ),
      };
    };

    it('stops waiting for one that has been silent while others were heard', async () => {
      const { report, live, pass } = of('rolling');
      await report('old');
      for (let turn = 0; turn < 3; turn++) await report('new').then(() => pass(9));
      expect(await live()).toEqual(['new', 'old']);
      await report('new').then(() => pass(9));
      await report('new');
      expect(await live()).toEqual(['new']);
    });

    it('claims no block while one is cut off, until another has taken its place', async () => {
      const { report, poll, pass, enforcer } = of('cut-off');
      for (let turn = 0; turn < 2; turn++) await Promise.all([report('a'), report('b')]).then(() => pass(9));
      await enforcer.block(blockOf('orders'));
      const { stamp } = await poll();
      for (let turn = 0; turn < 4; turn++) await report('a', stamp).then(() => pass(9));
      const doubted = { status: 'partial', detail: expect.stringContaining('from an old bundle: b.') };
      expect(await enforcer.block(blockOf('orders'))).toEqual(doubted);
      await pass(86_400);
      await report('a', stamp);
      await pass(14).then(() =>
        sql(postgres.url(), "UPDATE tripline_store.bundle_replicas SET due_at = seen_at WHERE id = 'b'"),
      );
      expect(await enforcer.block(blockOf('orders'))).toEqual(doubted);
      await report('c', stamp);
      expect(await enforcer.block(blockOf('orders'))).toMatchObject({ status: 'enforced' });
    });

    it("does not count the daemon's absence as their silence", async () => {
      const { report, live, pass } = of('outage');
      for (const id of ['quick', 'slow']) await report(id);
      await pass(300);
      await report('quick');
      expect(await live()).toEqual(['quick', 'slow']);
    });

    it('adopts the blocks of a store that was restored from a backup, but none from a stranger later on', async () => {
      const { report, poll, enforcer } = of('restored');
      await report('a');
      await enforcer.block(blockOf('ended'));
      const served = (await poll()).stamp;
      await enforcer.release('ended');
      const [{ secret, serial }] = await sql(
        postgres.url(),
        `UPDATE tripline_store.bundles SET heard_at = now() - interval '1 day', serial = serial + 200000
         WHERE enforcer = 'restored' RETURNING *`,
      );
      await report('a', revisionOf(served, blocking('ended')));
      await report('a', revisionOf(stampOf('guess', serial + 5), blocking('orders')));
      expect(await enforcer.held()).toEqual([]);

      // The store has made a change of its own since the restore, so the replica's serial is the lower.
      const lost = stampOf(secret, serial - 100_000);
      expect(await poll(lost)).toBe('keep');
      await report('a', revisionOf(lost, blocking('orders')));
      expect(await enforcer.held()).toEqual([{ contract: 'orders', tables: [{ name: 'orders' }] }]);
      // Polls share one look at the store for a moment.
      await expect.poll(() => poll(lost)).toHaveProperty('bytes');
    });
  });
});

describe("a bundle's read-back", () => {
  const DONE = { status: 'enforced', detail: 'Done.' };
  const replica = (serial, changes = {}) => ({
    name: `at${serial}`,
    serial,
    fault: null,
    live: true,
    first: 0,
    last: 0,
    ...changes,
  });

  it.each([
    ['enforced', 'Done.', [replica(10), replica(11)]],
    ['pending', 'No OPA is reporting', []],
    ['pending', 'No OPA is reporting', [replica(10, { live: false })]],
    ['pending', '1 of 2 OPA replicas have yet to load it: at9', [replica(10), replica(9)]],
    ['partial', 'from an old bundle: at9', [replica(10), replica(9, { live: false })]],
    ['enforced', 'Done.', [replica(10), replica(10, { live: false })]],
    ['enforced', 'before the change: at9', [replica(10), replica(9, { live: false })], { least: 1 }],
    ['partial', 'Only 1 of the 2', [replica(10), replica(9, { live: false })], { least: 2 }],
    ['failed', 'at9 cannot activate the bundle: bad.', [replica(10), replica(9, { fault: 'bad.' })]],
    ['enforced', 'Done.', [replica(10, { fault: 'bad.' })]],
    ['failed', 'No OPA is reporting', [], { now: 200_000 }],
    ['pending', 'No OPA is reporting', [], { now: 200_000, uptime: 5000 }],
    ['failed', 'yet to load it', [replica(9)], { now: 200_000 }],
    ['pending', 'yet to load it', [replica(10), replica(0, { first: 190_000 })], { now: 200_000 }],
    ['failed', 'yet to load it', [replica(10), replica(0)], { now: 200_000 }],
  ])('is %s, with "%s"', (status, words, replicas, { least, now = 20, uptime = now } = {}) => {
    const report = judge({ now, heard: true, opened: true, replicas }, { serial: 10, least, uptime }, DONE);
    expect(report).toMatchObject({ status, detail: expect.stringContaining(words) });
  });

  it('knows its own revisions, and reads nothing into a damaged one', () => {
    const stamp = stampOf('secret', 12);
    expect(readStamp('secret', `W/"${stamp}"`)).toEqual({ serial: 12, own: true });
    expect(readStamp('secret', stamp.replace('.12.', '.13.'))).toEqual({ serial: 13, own: false });
    expect([readStamp('secret', 'v1'), rulesInRevision(`${stamp}.junk`)]).toEqual([undefined, undefined]);
  });

  it.each([
    ['a restart', 'old>new', { old: [0, 60], new: [61] }],
    ['a rolling update', 'a>c b>d', { a: [0, 3600], b: [1, 3630], c: [3590], d: [3620] }],
    ['a crash loop', 'a>b b>c', { a: [0, 10], b: [11, 20], c: [21] }],
    ['two stops and one start', 'a>c', { a: [0, 60], b: [0, 61], c: [62] }],
    ['one of two peers cut off', '', { a: [0, 60], b: [1] }],
    ['one cut off long after another was added', '', { a: [0, 3600], b: [3000] }],
  ])('finds in %s the successions "%s"', (_, wanted, lives) => {
    const replicas = Object.entries(lives).map(([name, [first, last]]) => ({
      ...{ name, heir: false, live: last === undefined },
      ...{ first: first * 1000, last: (last ?? 9999) * 1000 },
    }));
    expect(
      successions(replicas)
        .map(({ gone, heir }) => `${gone.name}>${heir.name}`)
        .join(' '),
    ).toBe(wanted);
  });

  it('serves nothing without a store that would take away more than was asked', async () => {
    const bundle = new BorrowedBundle({ enforcer: 'opa', catalog: undefined }, 1);
    const report = (id, revision) => bundle.report({ id, name: id, revision, fault: null });
    const [older, newer] = [stampOf('lost', 1), stampOf('lost', 2)];
    await report('new', '');
    await report('damaged', `${newer}.junk`);
    expect([(await bundle.delivery()).heard, await bundle.poll()]).toEqual([false, 'none']);
    await report('behind', revisionOf(older, blocking('orders')));
    await bundle.put('block', 'orders', []);
    expect(await bundle.poll(newer)).toBe('keep');
    await report('ahead', revisionOf(newer, blocking('orders', 'refunds')));
    expect(await bundle.list('block')).toEqual(blocking('refunds').block);
    expect(await bundle.poll(newer)).toHaveProperty('bytes');
  });

  it.each([
    [{ tripline: { message: 'server replied with Service Unavailable' } }, null],
    [{ tripline: { message: 'not compiled', errors: [{ message: 'recursion' }] } }, 'not compiled: recursion.'],
    [{ other: { active_revision: 'v1' } }, 'its config has no bundle named tripline.'],
  ])('finds in %j the fault %s', (bundles, fault) => {
    expect(readStatus({ labels: { id: 'a' }, bundles }).fault).toBe(fault);
  });

  it.each([
    { bundle: undefined },
    { url: 'http://127.0.0.1:8181' },
    { verify: 'trino/allow' },
    { bundle: {} },
    { bundle: { token: 'short' } },
    { bundle: { token: BUNDLE_TOKEN, replicas: 0 } },
    { bundle: { token: BUNDLE_TOKEN, silentAfter: '5s' } },
  ])('has no settings with %j', (changes) => {
    expect(() => settings(changes)).toThrow();
  });
});
