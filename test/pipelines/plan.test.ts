import { describe, expect, it } from 'vitest';
import { parseManifest } from '../../src/catalog/dbt-manifest.ts';
import { adviseOnHold } from '../../src/cli/render/dbt.ts';
import {
  carriersOf,
  inputsOf,
  isFreed,
  isRebuild,
  nextStage,
  partListed,
  planLoads,
} from '../../src/features/dbt/plan.ts';
import { nodesOf, readsAmong, selectorOf } from '../../src/features/dbt/project.ts';

/** Each model is `materialization parent...`. Every node but the `bare` ones has a contract of its own name. */
function project(models, { bare = [], keys = {}, fullRefresh = false, config = {} } = {}) {
  const items = Object.entries(models).map(([name, text]) => {
    const [materialized, ...nodes] = text.split(' ');
    const resource_type = ['source', 'snapshot'].includes(materialized) ? materialized : 'model';
    const own = { config: { materialized, ...config[name] }, depends_on: { nodes } };
    return [name, { unique_id: name, name, schema: 's', resource_type, ...own }];
  });
  const metadata = { dbt_schema_version: 'https://schemas.getdbt.com/dbt/manifest/v12.json' };
  const nodes = nodesOf(parseManifest({ metadata, nodes: Object.fromEntries(items) }, 'manifest.json'), fullRefresh);
  const node = (name) => nodes.get(name);
  for (const each of [...nodes.values()].filter(({ id }) => !bare.includes(id))) {
    const reads = new Map([['foreignKey', keys[each.id]?.map(node) ?? []]]);
    each.contracts.push({ id: each.id, enforces: true, nodes: [each], reads });
  }
  const contract = (name) => node(name).contracts[0];
  const some = (names) =>
    new Set(names?.split(' ').map(node) ?? [...nodes.values()].filter(({ rows }) => rows !== 'given'));
  const names = (all) =>
    [...all]
      .map(({ id }) => id)
      .sort()
      .join(' ');
  return {
    nodes,
    node,
    contract,
    some,
    inputs: (selected) => names(inputsOf(some(selected))),
    /** What is built, and what waits. */
    stage(selected, shut, { broken = [], dropsViews = false } = {}) {
      const obstacles = Object.entries(shut).map(([name, how]) => ({ contract: contract(name), failing: [], ...how }));
      const { build, waiting } = nextStage(some(selected), obstacles, broken.map(node), dropsViews);
      return [names(build), names(waiting.keys())];
    },
    loads: (blocked = []) =>
      planLoads(some(), new Set(blocked)).map(({ contract, waitsFor }) => `${contract.id}: ${names(waitsFor)}`),
  };
}

const SHOP = {
  raw: 'source',
  people: 'source',
  stg: 'view raw',
  fct: 'incremental stg',
  dim: 'table people',
  daily: 'table fct',
  bi: 'view daily dim',
};
const ALL = undefined;

describe('the inputs', () => {
  it('are found through views and tables without a contract, up to a table whose contract answers for it', () => {
    expect(project(SHOP).inputs(ALL)).toBe('people raw');
    expect(project(SHOP).inputs('fct')).toBe('raw stg');
    expect(project(SHOP).inputs('daily')).toBe('fct');
    expect(project(SHOP, { bare: ['fct', 'stg'] }).inputs('daily')).toBe('raw');
  });

  it('lie beyond a contract that only observes, since nothing would hold its table', () => {
    const shop = project(SHOP);
    shop.contract('fct').enforces = false;
    expect(shop.inputs('daily')).toBe('fct raw stg');
  });
});

describe('a stage', () => {
  it('leaves out all below a shut input, even where that is blocked itself', () => {
    expect(project(SHOP).stage(ALL, {})).toEqual(['bi daily dim fct stg', '']);
    expect(project(SHOP).stage(ALL, { raw: {}, fct: {} })).toEqual(['dim', 'bi daily fct stg']);
    expect(project({ ...SHOP, stg: 'ephemeral raw' }).stage('fct', { raw: {} })).toEqual(['', 'fct']);
  });

  it('builds from a table that stays open below a shut input', () => {
    expect(project(SHOP).stage('stg daily', { raw: {} })).toEqual(['daily', 'stg']);
  });

  it('rebuilds a blocked model, and nothing from it yet', () => {
    expect(project(SHOP).stage(ALL, { fct: {} })).toEqual(['dim fct stg', 'bi daily']);
  });

  it('rebuilds with a blocked model the table that its key points to, though that is built from it', () => {
    const shop = project({ ...SHOP, dim: 'table fct' }, { keys: { fct: ['dim'] } });
    expect(shop.stage(ALL, { fct: {} })).toEqual(['dim fct stg', 'bi daily']);
    expect(shop.stage('dim', { fct: { failing: ['foreignKey'] } })).toEqual(['dim', '']);
    expect(shop.stage('dim', { fct: { failing: ['minimum'] } })).toEqual(['', 'dim']);
  });

  it('leaves out a table whose key points to one that is left out, unless it needs the repair', () => {
    const shop = project(SHOP, { keys: { fct: ['dim'] } });
    expect(shop.stage(ALL, { people: {} })).toEqual(['stg', 'bi daily dim fct']);
    expect(shop.stage(ALL, { people: {}, fct: {} })).toEqual(['fct stg', 'bi daily dim']);
  });

  it('rebuilds a chain of held tables in one start, but not past one that keeps its rows', () => {
    const held = { fct: { awaitsRebuild: true }, daily: { awaitsRebuild: true } };
    expect(project(SHOP, { fullRefresh: true }).stage('fct daily bi', held)).toEqual(['bi daily fct', '']);
    expect(project(SHOP).stage('fct daily bi', held)).toEqual(['fct', 'bi daily']);
  });

  it('begins no load on an open incremental model below a held table', () => {
    const shop = project({ ...SHOP, fct: 'table stg', daily: 'incremental fct' });
    expect(shop.stage('fct daily bi', { fct: { awaitsRebuild: true } })).toEqual(['fct', 'bi daily']);
  });

  it('builds the views that dbt would drop, and again only if a table under them is still to come', () => {
    const options = { dropsViews: true };
    expect(project(SHOP).stage(ALL, { raw: {} }, options)).toEqual(['bi dim', 'bi daily fct stg']);
    expect(project(SHOP).stage('daily bi', { daily: {} }, options)).toEqual(['bi daily', '']);
  });

  it('builds nothing from what dbt failed on in an earlier stage', () => {
    expect(project(SHOP, { bare: ['fct'] }).stage('daily bi dim', {}, { broken: ['fct'] })).toEqual([
      'dim',
      'bi daily',
    ]);
  });
});

it('never excludes an ephemeral model, and runs its test with the tables that it reads', () => {
  const { nodes, some } = project({ raw: 'source', a: 'table raw', b: 'table a', inline: 'ephemeral b' });
  const listed = Object.entries({ a: [], b: [], inline: [], test: ['inline'] }).map(([unique_id, nodes]) => ({
    unique_id,
    depends_on: { nodes },
  }));
  const parts = (build, waiting, given = []) => {
    const stage = { build: some(build), waiting: new Map(waiting.map((name) => [nodes.get(name), []])) };
    const { only, without } = partListed(listed, nodes, stage, new Set(given));
    return [only, without].map((part) => part.map(({ unique_id }) => unique_id).join(' '));
  };
  expect(parts('a b', [])).toEqual(['a b test', '']);
  expect(parts('a', ['b'])).toEqual(['a', 'b test']);
  expect(parts('b', [], ['a'])).toEqual(['b test', 'a']);
});

it('finds the tables without a contract that bad rows have passed through', () => {
  const { node } = project({ ...SHOP, mid: 'incremental fct', top: 'view mid dim' });
  const carriers = (name, contracts, observing = []) => {
    const views = contracts.map((id) => ({
      id,
      tables: [`S.${id}`],
      mode: observing.includes(id) ? 'observe' : 'enforce',
    }));
    return carriersOf([node(name)], { upstreamHolds: [{ contract: 'raw' }] }, views).map(({ id }) => id);
  };
  expect(carriers('top', ['raw', 'people', 'top'])).toEqual(['mid', 'fct']);
  expect(carriers('top', ['raw', 'mid', 'top'])).toEqual([]);
  expect(carriers('top', ['raw', 'fct', 'mid', 'top'], ['mid'])).toEqual(['mid']);
  expect(carriers('fct', ['raw', 'fct'])).toEqual([]);
});

describe('a load', () => {
  it('lasts until its own tables and those that its checks read are built', () => {
    const shop = project(SHOP, { keys: { fct: ['dim'] } });
    expect(shop.loads()).toEqual(['stg: stg', 'dim: dim', 'fct: dim fct', 'daily: daily', 'bi: bi']);
    expect(shop.loads(['fct'])).toContain('daily: daily dim fct');
  });

  it.each([
    ['table', false, undefined, true],
    ['view', false, undefined, true],
    ['incremental', false, undefined, false],
    ['incremental', true, undefined, true],
    ['incremental', true, false, false],
    ['incremental', false, true, true],
    ['snapshot', true, undefined, false],
    ['insert_by_period', true, undefined, false],
  ])('of a %s, with --full-refresh %s and full_refresh %s, is a rebuild: %s', (kind, fullRefresh, full_refresh, is) => {
    const { contract, some } = project({ a: kind }, { fullRefresh, config: { a: { full_refresh } } });
    expect(isRebuild(contract('a').nodes, some('a'))).toBe(is);
    expect(isRebuild(contract('a').nodes, new Set())).toBe(false);
  });

  it('is no rebuild of a contract that has another model', () => {
    const { node, some } = project(SHOP);
    const both = ['raw', 'dim', 'daily'].map(node);
    expect([isRebuild(both, some('dim')), isRebuild(both, some('dim daily'))]).toEqual([false, true]);
  });
});

it('finds the tables that keys and SQL rules read, even where the text has variables', () => {
  const view = { id: 'fct', file: 'marts/fct.yaml', tables: ['s.fct'] };
  const readsOf = readsAmong([...project(SHOP).nodes.values()], [view, { file: 'dim.yaml', tables: ['s.DIM'] }]);
  const contract = (name) => ({
    apiVersion: 'v3.1.0',
    kind: 'DataContract',
    id: 'fct',
    version: '1',
    status: 'active',
    schema: [
      {
        name,
        description: 'Made from raw.',
        properties: [{ name: 'who', relationships: [{ to: '../dim.yaml#dim.id' }] }],
        quality: [{ type: 'sql', query: 'SELECT count(*) FROM s."daily" WHERE stg_id IS NULL', mustBe: 0 }],
      },
    ],
  });
  const read = (name) => [...readsOf(JSON.stringify(contract(name)), view).values()].flat().map(({ id }) => id);
  expect(read('fct')).toEqual(['dim', 'daily']);
  expect(read('${TABLE}')).toEqual(expect.arrayContaining(['dim', 'daily']));
});

it('expects a hold to end only on a rebuilt table, or on a view of none that stays blocked', () => {
  const { contract, some } = project(SHOP);
  const blocked = new Set(['fct', 'daily', 'bi'].map(contract));
  const freed = (built) => [...blocked].filter((each) => isFreed(each, some(built), blocked)).map(({ id }) => id);
  expect([freed('fct bi'), freed('daily')]).toEqual([[], ['daily', 'bi']]);
});

it('says what ends a hold', () => {
  const { node } = project({ ...SHOP, history: 'snapshot raw' });
  const advice = (name, repaired = true) =>
    adviseOnHold({ id: name, upstreamHolds: [{ contract: 'raw', repaired }] }, [node(name)]);
  expect(advice('fct')).toMatch(/Run: tripline dbt build --select '?fct\+'? --full-refresh$/);
  expect(advice('daily', false)).toMatch(/After the repair, run: tripline dbt build --select '?daily\+'?$/);
  expect(advice('bi')).toMatch(/returns with the tables under it\.$/);
  expect(advice('history')).toMatch(/tripline override history clear --only hold$/);
});

it('selects a node whose folder has characters that mean something to dbt', () => {
  const node = { fqn: ['shop', 'old, new', 'orders'], original_file_path: 'models/old, new/orders.sql' };
  expect(selectorOf(node)).toBe('fqn:shop.old??new.orders,file:orders.sql');
});
