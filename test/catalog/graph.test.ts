import { describe, expect, it } from 'vitest';
import { dbtLineage } from '../../src/catalog/dbt.ts';
import { readManifest } from '../../src/catalog/dbt-manifest.ts';
import { Graph } from '../../src/catalog/graph.ts';
import { Names, namespaceOf, spellDataset, spellTable } from '../../src/catalog/names.ts';
import { flowOf, jobLineage, lineageEvent } from '../../src/catalog/openlineage/events.ts';
import { BOX_HEIGHT, layOut } from '../../src/console/page/base/layout.ts';
import { inputsOf } from '../../src/contract/inputs.ts';
import { parseContract } from '../../src/contract/load.ts';

const site = (name, url, database, schema, aliases = []) => ({
  name,
  namespace: namespaceOf(url),
  aliases,
  database,
  schema,
});
const SITES = [
  site('shop', 'postgresql://checks:secret@DB.internal/shop?sslmode=require', 'shop', 'public', [
    'postgres://pool:6432',
  ]),
  site('copy', 'postgres://checks@replica:5432/shop', 'shop', 'public'),
  site('a', 'postgres://one@both/a', 'a', 'public'),
  site('b', 'postgres://two@both/b', 'b', 'public'),
  site('snow', 'snowflake://me@org-acct/DW', 'DW', 'PUBLIC'),
  site('lake', 'trino://me@trino:8080/hive', 'hive', undefined, ['hive://meta:9083']),
  site('my', 'mysql://me@my/app', 'app', 'app'),
];
const own = (warehouse, database, schema, name) => spellTable(warehouse, { database, schema, name });
const dbt = (warehouse, name) => ({ warehouse, name, sql: true });
const ol = spellDataset;

describe('names', () => {
  // Each row is one table, and no two rows are.
  const tables = [
    [
      own('shop', 'shop', 'sales', 'orders'),
      dbt('shop', '"shop"."sales"."orders"'),
      dbt('shop', 'shop.sales.Orders'),
      ol('postgres://db.internal:5432', 'shop.sales.orders'),
      ol('postgresql://etl:pw@db.internal', 'SHOP.SALES.ORDERS'),
      ol('jdbc:postgresql://db.internal:5432/shop', 'sales.orders'),
      ol('postgres://db.internal:None', 'shop.sales.orders'),
      ol('postgres://pool:6432', 'sales.orders'),
      { warehouse: 'shop', name: 'sales.orders' },
    ],
    [
      own('shop', 'shop', 'sales', 'Orders'),
      ol('postgres://db.internal', 'shop.sales.Orders'),
      dbt('shop', 'shop.sales."Orders"'),
    ],
    [own('shop', 'shop', 'sales.orders', 'x')],
    [own('shop', 'shop', 'sales', 'orders.x'), ol('postgres://db.internal', 'shop.sales."orders.x"')],
    [own('shop', 'shop', 'public', 'orders'), { warehouse: 'shop', name: 'orders' }],
    [ol('postgres://db.internal', 'staging.sales.orders'), ol('postgres://db.internal/staging', 'sales.orders')],
    [ol('postgres://db.internal:5433', 'shop.sales.orders')],
    [own('copy', 'shop', 'sales', 'orders')],
    [own('a', 'a', 's', 't'), ol('postgres://both', 'a.s.t'), { warehouse: 'b', name: 'a.s.t' }],
    [own('b', 'b', 's', 't'), ol('postgres://both', 'b.s.t')],
    [ol('postgres://both', 's.t')],
    [own('snow', 'DW', 'S', 'T'), dbt('snow', 'dw.s.t'), ol('snowflake://ORG-ACCT.snowflakecomputing.com', 'dw.s.t')],
    [own('snow', 'DW', 'S', 't'), dbt('snow', 'dw.s."t"')],
    [own('lake', 'hive', 's', 't'), ol('trino://trino:8080', 'Hive.S."T"'), ol('hive://meta', 's.t')],
    [ol('trino://trino', 'iceberg.s.t')],
    [own('my', 'app', 'app', 't'), dbt('my', '`app`.`t`'), ol('mysql://my:3306', 'app.t')],
    [ol('mysql://my:3306', 'app.T')],
    [ol('s3://bucket', 'raw/x.csv'), ol('s3a://bucket', '/raw/x.csv')],
    [ol('s3://bucket', 'raw/X.csv')],
    [ol('abfss://one@acct.dfs.core.windows.net', 'x')],
    [ol('abfss://two@acct.dfs.core.windows.net', 'x')],
  ];

  it('gives one key to every spelling of a table, and to no other table', () => {
    const names = new Names(SITES);
    for (const spelling of tables.flat()) if (spelling.sql) names.identify(spelling);
    const keys = tables.map((spellings) => spellings.map((spelling) => names.identify(spelling).key));
    expect(keys).toEqual(keys.map((row) => row.map(() => row[0])));
    expect(new Set(keys.map(([key]) => key)).size).toBe(tables.length);
  });

  it.each(['postgres://u:hunter2@h/db?password=hunter2', 'sqlserver://h;password=hunter2', 'kafka://u:hunter2@h'])(
    'keeps no login of %s',
    (address) => expect(JSON.stringify(ol(address, 'x'))).not.toContain('hunter2'),
  );
});

const contract = (id, schema, name, rest = {}) => ({
  id,
  warehouse: 'shop',
  owners: [],
  tables: [{ database: 'shop', schema, name }],
  inputs: [],
  consumers: [],
  ...rest,
});
const below = (graph, id) =>
  graph
    .walk(id, 'downstream')
    .map(({ node }) => node.name)
    .sort();
const job = (name, inputs, outputs) => {
  const event = { eventTime: '2026-01-01T00:00:00Z', job: { namespace: 'jobs', name }, inputs, outputs };
  return jobLineage(name, name, flowOf(lineageEvent.parse(event)));
};

describe('the graph', async () => {
  const manifest = await readManifest(new URL('fixtures/manifest.json', import.meta.url).pathname);

  it('gives the impact set of a manifest written by dbt: through ephemeral models, once for a diamond, without tests', () => {
    const contracts = [
      contract('orders', 'raw', 'orders'),
      contract('v1', 'analytics', 'customers_v1'),
      contract('v2', 'analytics', 'customers_v2'),
    ];
    const graph = new Graph(SITES, contracts, [dbtLineage(manifest, 'shop')]);
    expect(
      graph
        .walk('orders', 'downstream')
        .map(({ node, depth }) => [depth, node.kind, node.name, ...node.owners].join(' '))
        .sort(),
    ).toEqual([
      '1 table shop.analytics.stg_orders',
      '2 model paid_orders',
      '2 table shop.analytics.fct_orders analytics@example.com',
      '3 ml churn_model ml@example.com growth@example.com',
      '3 table shop.analytics.daily_revenue finance-data@example.com',
      '3 table shop.analytics_finance.finance_summary finance-data@example.com',
      '4 dashboard Revenue board reporting@example.com',
    ]);
    expect([below(graph, 'v1'), below(graph, 'v2')]).toEqual([['newsletter'], ['churn_model']]);
  });

  it('knows a table by its files, unless two tables claim them', () => {
    const linked = (path, name) => ({
      namespace: 's3://lake',
      name: path,
      facets: {
        symlinks: { identifiers: [{ namespace: 'postgres://db.internal', name: `shop.s.${name}`, type: 'TABLE' }] },
      },
    });
    const sources = [
      job('write', [], [linked('one', 'a'), linked('shared', 'b'), linked('shared', 'c')]),
      job('read one', [{ namespace: 's3a://lake', name: '/one' }], []),
      job('read shared', [{ namespace: 's3://lake', name: 'shared' }], []),
    ];
    const graph = new Graph(
      SITES,
      ['a', 'b', 'c'].map((id) => contract(id, 's', id)),
      sources,
    );
    expect(['a', 'b', 'c'].map((id) => below(graph, id))).toEqual([['read one'], [], []]);
  });

  it("reads a contract's inputs and transformSourceObjects", () => {
    const text = (inputs) => `
      apiVersion: v3.1.0
      kind: DataContract
      id: mart
      version: 1.0.0
      customProperties: [{property: tripline, value: {inputs: ${inputs}}}]
      schema:
        - {name: first, physicalName: one}
        - name: two
          properties: [{name: x, transformSourceObjects: [first, near]}]`;
    const inputs = inputsOf(
      parseContract(text('[by-id, raw.t, {table: s.t, warehouse: a}, {contract: gone}]'), 'c.yaml'),
    );
    const tables = ['one', 'two'].map((name) => ({ database: 'shop', schema: 'mart', name }));
    const others = [contract('by-id', 'raw', 'u'), contract('near', 'mart', 'near')];
    const graph = new Graph(SITES, [{ ...contract('mart', '', ''), tables, inputs }, ...others], []);
    expect(
      graph
        .walk('mart', 'upstream')
        .map(({ node }) => node.name)
        .sort(),
    ).toEqual(['a.s.t', 'shop.mart.near', 'shop.raw.t', 'shop.raw.u']);
    expect(below(graph, 'near')).toEqual(['shop.mart.two']);
    expect(graph.tablesOf('mart')[0].downstream.map(({ name }) => name)).toEqual(['shop.mart.two']);
    expect(() => parseContract(text('[{contract: a, table: b}]'), 'c.yaml')).toThrow('either a contract or a table');
  });

  it('walks a cycle of 100,000 edges once', () => {
    const nodes = Array.from({ length: 100_000 }, (_, index) => ({
      table: { warehouse: 'shop', name: `s.t${index}` },
    }));
    const edges = nodes.map((_, index) => [index, (index + 1) % nodes.length]);
    const graph = new Graph(SITES, [contract('a', 's', 't0'), contract('b', 's', 't7')], [{ nodes, edges }]);
    expect(graph.walk('a', 'downstream').at(-1).depth).toBe(99_999);
    expect([...graph.contractsFrom('a', 'upstream'), ...graph.contractsFrom('b', 'upstream')]).toEqual(['b', 'a']);
  });
});

it('draws a graph with a cycle so that data flows to the right and no boxes overlap', () => {
  const edges = [
    [1, 2],
    [1, 3],
    [2, 4],
    [3, 5],
    [5, 4],
    [4, 1],
  ].map(([from, to]) => ({ from, to }));
  const { boxes, lines } = layOut([1, 2, 3, 4, 5], edges, (id) => (id === 3 ? 400 : 0));
  expect(boxes.get(5).x).toBeGreaterThan(boxes.get(3).x + 400);
  expect(lines.filter(({ backward }) => backward)).toMatchObject([{ from: 4, to: 1 }]);
  for (const { from, to, backward } of lines) expect(boxes.get(from).x > boxes.get(to).x).toBe(backward);
  expect(Math.abs(boxes.get(2).y - boxes.get(3).y)).toBeGreaterThan(BOX_HEIGHT);
});
