import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { draftTables } from '../../src/authoring/infer/drafts.ts';
import { graft } from '../../src/authoring/infer/graft.ts';
import { planChecks } from '../../src/checks/run/plan.ts';
import { parseContract } from '../../src/contract/load.ts';
import { Noted } from '../../src/contract/write.ts';
import { NOW, onEveryWarehouse, useFiles, usePostgres } from '../checks/support.ts';
import { describeWith } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';

/** Whether `text` is `was` with only insertions. */
function keeps(was, text) {
  let at = 0;
  for (const character of text) if (was.startsWith(character, at)) at += character.length;
  return at === was.length;
}

describe('graft', () => {
  const grafts = [
    { path: ['a', 0], keys: { name: 'other', options: { low: 0, high: 9 }, rules: [{ x: 1 }] } },
    { path: [], keys: { a: [{ name: 'new' }], b: 'NO' } },
  ];
  test.each([
    ['block', 'a:\n  - name: n # why\n    options:\n      low: 1\n\n# last\n'],
    ['unindented, with no last line break', 'a:\n- name: n\n  options: {low: 1}'],
    ['Windows', 'a:\r\n    -   name: n\r\n        options:\r\n            low: 1 # why\r\n'],
    ['flow', 'a: [{ name: n, options: { low: 1, }, rules: [] }] # why\n'],
    ['empty values', 'a:\n  - name: n\n    options: {low: 1}\n    rules:\nb: # later\n'],
    ['block text', 'a:\n  - options: {low: 1}\n    name: |-\n      n\n'],
    ['JSON', JSON.stringify({ a: [{ name: 'n', options: { low: 1 } }] }, null, 2)],
  ])('adds to %s, and replaces nothing', (style, was) => {
    const text = graft(was, grafts);
    expect(style === 'JSON' ? JSON.parse(text) : parse(text)).toEqual({
      a: [{ name: 'n', options: { low: 1, high: 9 }, rules: [{ x: 1 }] }, { name: 'new' }],
      b: 'NO',
    });
    expect(keeps(was, text)).toBe(true);
    if (style === 'Windows') expect(text).not.toMatch(/[^\r]\n/);
  });

  test('fills an empty key with lines of YAML', () => {
    const keys = { rules: [new Noted({ x: 1 }, 'Why.')], more: 2 };
    expect(graft('a:\n  rules: # later\n  # - y: 1\nb: 1\n', [{ path: ['a'], keys }])).toBe(
      'a:\n  rules: # later\n    # Why.\n    - x: 1\n  more: 2\n  # - y: 1\nb: 1\n',
    );
  });

  test('leaves alone what an anchor shares', () => {
    const was = 'a:\n  - &column {name: n}\n  - *column\n';
    expect(
      graft(
        was,
        [0, 1].map((at) => ({ path: ['a', at], keys: { required: true } })),
      ),
    ).toBe(was);
  });
});

async function drafts(data, folder, request) {
  const warehouse = data.open({ timeout: 300_000 });
  const source =
    data.folder ?? `${warehouse.dialect.engine.name.toLowerCase().replace('postgresql', 'postgres')}://db.example/shop`;
  return (await draftTables(warehouse, { source, now: NOW, out: folder, ...request }).finally(() => warehouse.close()))
    .tables;
}

onEveryWarehouse(
  'drafting a schema',
  (engine) => {
    test('gives each table a contract of its own, and a second time changes nothing', async () => {
      const data = await engine.tables(
        ['orders', 'refunds', 'other'].map((name) => `CREATE TABLE ${name} AS SELECT 1 AS id`).join(';'),
      );
      const header = 'apiVersion: v3.1.0\nkind: DataContract\nid: orders\nversion: 1.0.0\n';
      const { folder } = scratch({ 'mine.yaml': `${header}schema: [{name: elsewhere}]\n`, 'other.odcs.yaml': 'mine' });
      const seen = [];
      const request = { table: `${data.schema}.*`, onTable: (_, place, total) => seen.push(`${place}/${total}`) };
      const first = await drafts(data, folder, request);
      expect(first.map(({ outcome, id }) => [outcome, id?.toLowerCase()])).toEqual([
        ['drafted', `${data.schema}_orders`.toLowerCase()],
        // Snowflake spells its name in capitals, so its file is not in the way.
        first[1].table.endsWith('OTHER') ? ['drafted', 'other'] : ['failed', undefined],
        ['drafted', 'refunds'],
      ]);
      expect(seen).toEqual(['1/3', '2/3', '3/3']);

      const read = () => readdirSync(folder).map((name) => readFileSync(join(folder, name), 'utf8'));
      const saved = read();
      expect(saved).toContain('mine');
      expect(await drafts(data, folder, { table: `${data.schema}.r*` })).toMatchObject([{ outcome: 'kept' }]);
      expect(await drafts(data, folder, { table: `${data.schema}.or*`, add: true })).toMatchObject([
        { outcome: 'unchanged' },
      ]);
      expect(read()).toEqual(saved);
      await expect(drafts(data, folder, { table: `${data.schema}.x*` })).rejects.toThrow('No table matches');
    });
  },
  [],
);

describeWith(['postgres'], 'drafting a schema with awkward tables', () => {
  const engine = usePostgres();

  test('tells names apart that differ in case or hold a dot, and goes on after a table that fails', async () => {
    const data = await engine.tables(`CREATE VIEW broken AS SELECT 1 / (n - 1) AS x FROM generate_series(1, 2) AS s(n);
      CREATE TABLE "Twin" (a int); CREATE TABLE twin (b int); CREATE TABLE "v1.json" (c int)`);
    const { folder } = scratch();
    const outcomes = async () =>
      (await drafts(data, folder, { table: `${data.schema}.*`, add: true })).map(({ outcome, id }) => [outcome, id]);
    const ids = ['Twin', undefined, `${data.schema}_twin`, 'v1.json'];
    expect(await outcomes()).toEqual(ids.map((id) => [id ? 'drafted' : 'failed', id]));
    expect(await outcomes()).toEqual(ids.map((id) => [id ? 'unchanged' : 'failed', id]));
  });
});

describe('adding to a contract', () => {
  const files = useFiles();
  const TABLE = `CREATE TABLE orders AS SELECT i AS id, i * 37 % 100 AS amt, if(i % 2 = 0, 'paid', 'open') AS status,
    if(i % 2 = 0, 'gold', 'lead') AS tier, timestamp '2026-01-15 11:30:00' - i * interval '1 hour' AS created_at FROM range(300) AS s(i)`;
  const mine = (status, settings = '') => `# Ours.
apiVersion: v3.1.0
kind: DataContract
id: sales
version: 1.10.0
status: ${status}
team: { name: payments } # Ask in the channel.
schema:
- name: sales
  physicalName: orders${settings}
  properties:
  - name: amount # In cents.
    physicalName: amt
    required: false
    logicalTypeOptions:
      maximum: 12345678901234567890
  - { name: tier, classification: restricted }
  - name: placed
    physicalName: created_at
`;

  async function add(was, request) {
    const data = await files.tables(TABLE);
    const { folder } = scratch({ 'sales.yaml': was });
    const run = () => drafts(data, folder, { table: 'orders', add: true, ...request });
    const read = () => readFileSync(join(folder, 'sales.yaml'), 'utf8');
    expect(await run()).toMatchObject([{ outcome: 'extended', id: 'sales' }]);
    const text = read();
    expect(keeps(was, text)).toBe(true);
    expect(await run()).toMatchObject([{ outcome: 'unchanged' }]);
    expect([read(), readdirSync(folder)]).toEqual([text, ['sales.yaml']]);
    const known = planChecks(parseContract(was, 'was')).map(({ id }) => id);
    const added = planChecks(parseContract(text, 'text')).filter(({ id }) => !known.includes(id));
    return { text, added: Object.fromEntries(added.map(({ id, severity }) => [id, severity])) };
  }

  test('keeps its rules, owners and comments, and uses its names', async () => {
    const { text, added } = await add(mine('draft'));
    expect(added).toMatchObject({
      'sales.amount.minimum': 'error',
      'sales.placed.freshness': 'error',
      'sales.status.invalidValues': 'error',
      'sales.closed': 'warning',
    });
    expect(Object.keys(added).filter((id) => /amount.(required|maximum)/.test(id))).toEqual([]);
    expect(text).toContain('timeColumn: placed');
    expect(text).not.toContain('gold');
  });

  test('what it adds to an active contract only warns', async () => {
    expect(new Set(Object.values((await add(mine('active'))).added))).toEqual(new Set(['warning']));
  });

  test.each(['draft', 'active'])(
    'declares no column that a contract keeps out, and adds no rule that its own rows break (%s)',
    async (status) => {
      const settings = "\n  customProperties: [{property: tripline, value: {forbidden: [status], where: 'id > 100'}}]";
      const { added } = await add(mine(status, settings));
      expect(Object.keys(added).filter((id) => /status|freshness|closed/.test(id))).toEqual([]);
      expect(added['sales.id.primaryKey'] ?? added['sales.primaryKey']).toBeDefined();
    },
  );

  test.each(['utf8', 'utf16le'])('keeps the permissions of a file, and its encoding %s', async (encoding) => {
    const { folder } = scratch();
    const file = join(folder, 'sales.yaml');
    writeFileSync(file, `\uFEFF${mine('draft')}`, encoding);
    chmodSync(file, 0o666);
    const [{ outcome }] = await drafts(await files.tables(TABLE), folder, { table: 'orders', add: true });
    const isKept = keeps(`\uFEFF${mine('draft')}`, readFileSync(file, encoding));
    expect([outcome, isKept, statSync(file).mode & 0o777]).toEqual(['extended', true, 0o666]);
  });

  test('claims no classification that it could not write', async () => {
    const data = await files.tables("CREATE TABLE orders AS SELECT 'a' AS email, 'b' AS phone");
    const was = mine('draft').replace(/ {2}- name: amount.*/s, '  - &shared { name: email }\n');
    const [{ review }] = await drafts(data, scratch({ 'sales.yaml': was }).folder, { table: 'orders', add: true });
    expect(review).toContain('taken for personal: phone');
  });

  test("leaves alone the contract for another server's table of the same name", async () => {
    const was = `${mine('draft')}servers: [{ server: us, type: custom }]\n`;
    const { folder } = scratch({ 'sales.yaml': was });
    const found = await drafts(await files.tables(TABLE), folder, { table: 'orders', add: true, server: 'eu' });
    expect(found).toMatchObject([{ outcome: 'drafted', id: 'orders' }]);
    expect(readFileSync(join(folder, 'sales.yaml'), 'utf8')).toBe(was);
  });

  test('does not move the zone under a rule that rests on it', async () => {
    const lag = '{ check: lag, from: placed, to: loaded, within: 1h }';
    const rule = `\n  quality: [{ type: custom, engine: tripline, implementation: ${lag} }]`;
    const { folder } = scratch({ 'sales.yaml': `${mine('active', rule)}  - name: loaded\n` });
    const request = { table: 'orders', add: true, timezone: 'Asia/Tokyo' };
    await expect(drafts(await files.tables(TABLE), folder, request)).rejects.toThrow('Its days are those of UTC');
  });

  test('writes no YAML to a file that is named as JSON', async () => {
    const { folder } = scratch();
    const saving = drafts(await files.tables(TABLE), join(folder, 'orders.json'), { table: 'orders' });
    await expect(saving).rejects.toThrow('A draft is YAML');
    expect(readdirSync(folder)).toEqual([]);
  });

  test('is refused without --add', async () => {
    const { folder } = scratch({ 'sales.yaml': mine('draft') });
    await expect(drafts(await files.tables(TABLE), folder, { table: 'orders' })).rejects.toThrow('give --add');
    expect(readFileSync(join(folder, 'sales.yaml'), 'utf8')).toBe(mine('draft'));
  });
});
