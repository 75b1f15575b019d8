import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, it, onTestFinished, vi } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { createRuntime } from '../../src/daemon/runtime.ts';
import { recordRelease } from '../../src/loop/blocks/release.ts';
import { sweep } from '../../src/loop/blocks/sweep.ts';
import { clearOverride, override, pause, resume } from '../../src/loop/control.ts';
import { gate } from '../../src/loop/gate.ts';
import { runContract } from '../../src/loop/runs/run.ts';
import { Refusal } from '../../src/loop/runtime.ts';
import { viewAllowFor, viewContract } from '../../src/loop/status.ts';
import { viewBrakes } from '../../src/loop/withheld.ts';
import { describeAccess } from '../../src/loop/wording.ts';
import { openStore } from '../../src/store/store.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { HOUR, SECOND } from '../../src/time/duration.ts';
import { NEVER, orders, useShops } from '../daemon/shop.ts';
import { byHand } from '../support/by-hand.ts';
import { askAgain, describeWith } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';

// Random faults and actions on three contracts. After each, what the account says is compared with what readers get.

const FIRST = Number(process.env.TRIPLINE_TEST_SEED ?? 1);
const SEEDS = Array.from({ length: Number(process.env.TRIPLINE_TEST_RUNS ?? 2) }, (_, index) => FIRST + index);
const STEPS = 30;

/** `audit` shares a table with `orders`, and `mart` is built from them. */
const TABLES = { orders: ['orders', 'refunds'], audit: ['orders'], mart: ['mart'] };
const IDS = Object.keys(TABLES);
/** No allow ever names `bi`. */
const READERS = ['analyst', 'finance', 'bi'];
/** The bad row of each fault. The last is one that a filter cannot hide. */
const FAULTS = [
  ['orders', 101, '-5, 1'],
  ['refunds', 102, '-5, 1'],
  ['orders', 103, '5, -1'],
  ['refunds', 1, '77, 1'],
];

function contractOf(id, settings) {
  const column = id === 'audit' ? 'tax' : 'amount';
  const properties = (table) => [
    { name: 'id', logicalType: 'integer', unique: table === 'refunds' },
    { name: column, logicalType: 'integer', logicalTypeOptions: { minimum: 0 } },
  ];
  const schema = TABLES[id].map((name) => ({ name, properties: properties(name) }));
  return orders({ id, schema, settings: { schedule: NEVER, ...settings } });
}

describeWith(['postgres'], 'the account of access', () => {
  const shops = useShops();
  const met = new Set();
  afterAll(() => void (process.env.TRIPLINE_TEST_RUNS && process.stderr.write(`Met: ${[...met].sort().join(', ')}\n`)));

  async function open(pick) {
    const shop = await shops.open();
    const admin = (text) => askAgain(shop.url(), text);
    for (const role of ['finance', 'bi', 'leak']) await admin(`CREATE ROLE ${role} LOGIN`).catch(() => undefined);
    const tables = ['orders', 'refunds', 'mart'];
    await admin(
      `REVOKE pg_read_all_data FROM leak; DROP TABLE sales.orders, sales.refunds;
       ${tables.map((name) => `CREATE TABLE sales.${name} AS SELECT generate_series(1, 20) AS id, 10 AS amount, 1 AS tax;`).join('')}
       GRANT SELECT ON ALL TABLES IN SCHEMA sales TO checks, ${READERS.join()}`,
    );
    const onBreach = () => pick([{}, { onBreach: 'hide', hideLimit: '20%' }]);
    const setting = { maxBlocked: pick([undefined, undefined, 1, 2]), orders: onBreach(), audit: onBreach() };
    const home = scratch({
      'tripline.yaml': { ...shop.config, maxBlocked: setting.maxBlocked },
      'contracts/orders.yaml': contractOf('orders', setting.orders),
      'contracts/audit.yaml': contractOf('audit', setting.audit),
      'contracts/mart.yaml': contractOf('mart', { inputs: ['orders'] }),
    });
    const config = await loadConfig(join(home.folder, 'tripline.yaml'), {});
    const log = createLog('silent');
    const store = await openStore(config.store, log);
    onTestFinished(() => Promise.all([store.close(), config.close()]));
    const site = await byHand(createRuntime(config, store, log));

    const state = { isDown: false, leaks: false };
    const { enforcer } = config.enforcers.get('grants');
    for (const method of ['block', 'blockTogether', 'release']) {
      const real = enforcer[method].bind(enforcer);
      vi.spyOn(enforcer, method).mockImplementation((...args) =>
        state.isDown ? Promise.reject(new Error('The engine is down.')) : real(...args),
      );
    }

    /** For each reader and table: `all` of its rows, only the `good` ones, or `none`. */
    async function look() {
      const rows = (name) => `SELECT count(*)::int AS rows FROM sales.${name}`;
      const got = Object.fromEntries(READERS.map((reader) => [reader, {}]));
      for (const name of tables) {
        const [all] = await admin(rows(name));
        for (const reader of READERS) {
          got[reader][name] = await askAgain(shop.url(reader), rows(name)).then(
            ([own]) => (own.rows === all.rows ? 'all' : 'good'),
            (error) => (error.code === '42501' ? 'none' : Promise.reject(error)),
          );
        }
      }
      return got;
    }
    return { ...site, setting, state, admin, look };
  }

  /** What is wrong with an account, given what the readers got. */
  function faultsOf({ id, account, enforcement }, got, { leaks }) {
    const { canRead, status, shutOut, letIn, letInPartly, hiding } = account;
    const of = (reader) => TABLES[id].map((table) => got[reader][table]);
    const gets = (what) => (reader) => of(reader).every((each) => each === what);
    const { sentence } = describeAccess(account);
    const isKnown = canRead !== 'unknown';
    const named = (names) => names.filter((name) => READERS.includes(name));
    const isPartial = leaks || enforcement.some((each) => each.status === 'partial') || account.heldBy.length > 0;
    return Object.entries({
      'all can read': canRead !== 'yes' || READERS.every(gets('all')),
      'nobody can read': canRead !== 'no' || READERS.every(gets('none')),
      'someone is kept from something': canRead !== 'some' || !gets('all')('bi'),
      'someone reads something': canRead !== 'some' || isPartial || !READERS.every(gets('none')),
      'its words for access': !/have access/.test(sentence) || READERS.every(gets('all')),
      'its words for a block': !/^Readers are blocked($|,| by hand)/.test(sentence) || gets('none')('bi'),
      'only rows are hidden': !/hidden/.test(status) || (of('bi').includes('good') && !of('bi').includes('none')),
      'partly blocked': status !== 'partly-blocked' || (of('bi').includes('none') && !gets('none')('bi')),
      'where rows are hidden': (hiding?.tables ?? []).every((table) => got.bi[table.split('.').at(-1)] === 'good'),
      'those named are shut out': named(shutOut).every((reader) => Object.values(got[reader]).includes('none')),
      'those shut out are named':
        !isKnown || READERS.every((each) => !of(each).includes('none') || shutOut.includes(each)),
      'those named are let in': letIn.every(gets('all')) && letInPartly.every((reader) => of(reader).includes('all')),
      'those let in are named': canRead !== 'some' || READERS.filter(gets('all')).every((each) => letIn.includes(each)),
    }).flatMap(([claim, holds]) => (holds ? [] : claim));
  }

  /** Whether readers got what an effect had promised. */
  function isKept({ change, letIn = [] }, id, before, after) {
    const of = (got, reader = 'bi') => TABLES[id].map((table) => got[reader][table]);
    const all = (got, what, reader?) => of(got, reader).every((each) => each === what);
    const isFiltered = (got) => of(got).includes('good') && !of(got).includes('none');
    const outcomes = {
      opens: READERS.every((reader) => all(after, 'all', reader)) && !(before && all(before, 'all')),
      'stays-open': READERS.every((reader) => all(after, 'all', reader)) && (!before || all(before, 'all')),
      blocks: all(after, 'none'),
      'stays-blocked': all(after, 'none') && (!before || all(before, 'none')),
      'blocks-some': of(after).includes('none'),
      hides: isFiltered(after),
      'stays-hidden': isFiltered(after) && (!before || isFiltered(before)),
      held: !all(after, 'all'),
    };
    const exempt = READERS.filter((reader) => all(after, 'all', reader) && !all(after, 'all'));
    return outcomes[change] && (!before || exempt.join() === READERS.filter((each) => letIn.includes(each)).join());
  }

  it.each(SEEDS)('says what readers get, and what each action does, with seed %i', async (seed) => {
    const draws = fc.sample(fc.nat(9999), { seed, numRuns: 100 * STEPS, unbiased: true });
    const random = () => draws.pop() / 10_000;
    const pick = (some) => some[Math.floor(random() * some.length)];
    const site = await open(pick);
    const { runtime, state, admin } = site;
    const story = [JSON.stringify(site.setting)];
    const told = (...facts) => [...story, ...facts.map((fact) => JSON.stringify(fact))].join('\n');
    let [views, earlier, got] = [];

    async function verify() {
      got = await site.look();
      views = {};
      for (const id of IDS) {
        const view = (views[id] = await viewContract(runtime, id));
        const { actions, ...account } = view.account;
        met.add(account.status).add(`because ${account.cause}`);
        expect(faultsOf(view, got, state), told(id, account, view.enforcement, got)).toEqual([]);
      }
    }
    async function run(ids) {
      await site.pass(2 * SECOND);
      for (const contract of [...ids, ...ids])
        await runContract(
          runtime,
          { contract, trigger: 'manual', occasion: randomUUID() },
          new AbortController().signal,
        );
    }
    const reconcileAll = () => sweep(runtime, 'grants').then(site.work);
    const rebuild = () => admin('TRUNCATE sales.mart; INSERT INTO sales.mart SELECT generate_series(1, 20), 10, 1');
    const faults = new Set();

    async function changeData() {
      const fault = pick(FAULTS);
      const [table, id, rest] = fault;
      const isRepair = faults.delete(fault) || !faults.add(fault);
      story.push(`${isRepair ? 'repair' : 'spoil'} ${fault.join(' ')}`);
      await admin(
        isRepair
          ? `DELETE FROM sales.${table} WHERE (id, amount, tax) = (${id}, ${rest})`
          : `INSERT INTO sales.${table} VALUES (${id}, ${rest})`,
      );
      await run(['orders', 'audit']);
      await site.work();
    }

    async function act() {
      const usable = IDS.flatMap((id) =>
        ['allow', 'allow', 'roles', 'roles', 'clear', 'clear', 'block', 'release']
          .filter((name) => views[id].account.actions[name === 'roles' ? 'allow' : name] ?? random() < 0.1)
          .map((name) => [id, name]),
      );
      const [id, name] = pick(usable);
      // A dialog may have been open since before the last step.
      const isOld = name !== 'roles' && name !== 'release' && random() < 0.25;
      const { seen, account } = (isOld ? earlier : views)[id];
      const roles = name === 'roles' ? pick([['finance'], ['finance'], ['analyst', 'finance']]) : undefined;
      const effect = roles ? await viewAllowFor(runtime, id, roles) : account.actions[name];
      story.push(`${name} ${id} ${roles ?? ''}${isOld ? ' as seen earlier' : ''}: ${JSON.stringify(effect)}`);
      const terms = { actor: 'on-call', reason: 'A walk', expiresAt: site.now() + HOUR, seen, ...(roles && { roles }) };
      const doing = {
        clear: () => clearOverride(runtime, id, { actor: 'on-call', seen }),
        release: () => recordRelease(runtime, id, 'on-call'),
      }[name]?.();
      const refusal = await (doing ?? override(runtime, id, { ...terms, access: roles ? 'allow' : name })).then(
        () => undefined,
        (error) => (error instanceof Refusal ? error.message : Promise.reject(error)),
      );
      if (refusal) {
        story.push(refusal);
        if (refusal.includes('since you looked')) met.add('a refusal');
        return expect(isOld || effect === null, told()).toBe(true);
      }
      const before = got;
      const isSure = views[id].account.canRead !== 'unknown';
      // Until the enforcer has had its turn, the account may be unsure but not wrong.
      await verify();
      await site.work();
      await verify();
      if (!effect) return expect(got, told()).toEqual(before);
      expect((await gate(runtime, id)).gate === 'shut', told()).toBe(effect.gateShut);
      if (state.isDown || !isSure) return;
      met.add(`${name} ${effect.change}`);
      expect(isKept(effect, id, isOld ? undefined : before, got), told(before, got)).toBe(true);
    }

    async function togglePause() {
      const brakes = await viewBrakes(runtime);
      story.push(`${brakes.pause ? 'resume' : 'pause'}: ${JSON.stringify(brakes.withheld)}`);
      if (!brakes.pause) return pause(runtime, 'on-call', 'A walk', { seen: brakes.seen });
      await resume(runtime, 'on-call', { seen: brakes.seen });
      await verify();
      await reconcileAll();
      await verify();
      // Contracts that share a table each have a part in what its readers get, and the dialog lists them all.
      const alone = brakes.withheld.length === 1 || !brakes.withheld.some(({ contract }) => contract === 'audit');
      for (const { contract, resume: effect } of state.isDown || brakes.compete || !alone ? [] : brakes.withheld) {
        met.add(`resume ${effect.change}`);
        expect(isKept(effect, contract, undefined, got), told(got)).toBe(true);
      }
    }

    const named = (name, work) => () => (story.push(name), work());
    const upsets = [
      named('the enforcer fails or recovers', () => void (state.isDown = !state.isDown && random() < 0.7)),
      named('a reader who cannot be blocked comes or goes', () => {
        state.leaks = !state.leaks;
        return admin(state.leaks ? 'GRANT pg_read_all_data TO leak' : 'REVOKE pg_read_all_data FROM leak');
      }),
      named('overrides expire', () => site.pass(HOUR)),
    ];
    const steps = [
      ...Array(4).fill(changeData),
      ...Array(7).fill(act),
      ...Array(2).fill(togglePause),
      ...Array(2).fill(named('rebuild mart', () => rebuild().then(() => site.pass(5 * SECOND, 5 * SECOND)))),
      () => pick(upsets)(),
      () => (state.isDown ? upsets[0]() : pick(upsets)()),
    ];

    await run(IDS);
    await site.pass(5 * SECOND, 5 * SECOND);
    await verify();
    for (let count = 0; count < STEPS; count++) {
      const last = views;
      earlier ??= views;
      await (count === 0 ? changeData : pick(steps))();
      await site.pass(2 * SECOND);
      await reconcileAll();
      await verify();
      earlier = last;
    }
  });
});
