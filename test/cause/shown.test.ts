import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { toAgentResult } from '../../src/mcp/results.ts';
import { useFiles } from '../checks/support.ts';
import { useDepots } from '../publish/depot.ts';
import { describeWith } from '../support/servers.ts';
import { scratch, tripline } from '../support/tripline.ts';
import { nullIf, objectOf, orders } from './support.ts';

describe('tripline check', () => {
  const engine = useFiles();

  it('gives the cause in each format', async () => {
    const { folder } = await engine.tables(orders('t', { sku: nullIf("feed = 'birch'") }));
    const head = { apiVersion: 'v3.1.0', kind: 'DataContract', id: 't', version: '1.0.0', status: 'active' };
    const contract = { ...head, schema: [objectOf('t', { sku: { required: true } })] };
    const file = join(scratch({ 't.yaml': contract }).folder, 't.yaml');
    const [text, json, junit] = await Promise.all(
      ['text', 'json', 'junit'].map((format) => tripline(['check', file, '--source', folder, '--format', format])),
    );
    const { cause } = JSON.parse(json.stdout).results.find(({ status }) => status === 'fail');
    expect(cause).toEqual({
      summary: expect.stringMatching(/^feed = 'birch': all its 2,880 rows/),
      where: `"feed" = 'birch'`,
    });
    expect(text.stdout).toMatch(/cause +feed = 'birch': .*\n +its rows +"feed" = 'birch'\n/);
    expect(junit.stdout).toContain(`cause: ${cause.summary}`);
    expect([text.code, json.code, junit.code]).toEqual([1, 1, 1]);
  });
});

describeWith(['postgres'], 'a refused publish', () => {
  const open = useDepots();

  it('names the slice among the rows of its batch', async () => {
    const properties = [
      { name: 'id', logicalType: 'integer', primaryKey: true },
      { name: 'amount', logicalType: 'number', logicalTypeOptions: { minimum: 0 } },
      { name: 'feed', logicalType: 'string' },
    ];
    const depot = await open(
      `ALTER TABLE orders ADD feed text; ALTER TABLE staged ADD feed text;
       INSERT INTO orders SELECT n, 1, NULL, 'f' || n % 4 FROM generate_series(2, 1000) n;
       INSERT INTO staged SELECT CASE WHEN n % 4 = 1 THEN n ELSE 2000 + n END, sign(n % 4 - 0.5), NULL, 'f' || n % 4
       FROM generate_series(1, 400) n`,
      { object: { properties } },
    );
    const { outcome, results } = await depot.publish();
    expect([outcome, results.flatMap(({ cause }) => cause?.summary ?? [])]).toEqual([
      'refused',
      [
        "feed = 'f1': all its 100 rows share their key with another, against none of the other 300",
        "feed = 'f0': all its 100 rows break the rule, against none of the other 300",
      ],
    ]);
  });
});

describe('an agent', () => {
  const cause = { summary: "feed = 'birch': all its 30 rows break the rule", where: `"src" = 'birch'` };
  const result = {
    id: 'x',
    kind: 'required',
    clause: 'semantics',
    object: 't',
    column: 'sku',
    status: 'fail',
    expected: '',
    value: 30,
    message: '',
    cause,
  };
  const told = (hidden, changes) => shown(hidden, changes).cause;
  function shown(hidden, changes = {}) {
    const properties = [
      { name: 'feed', physicalName: 'src' },
      { name: 'sku', physicalName: 'sku' },
    ];
    const columns = properties.map((property) => ({ property, hidden: property.name === hidden }));
    return toAgentResult({ ...result, ...changes }, false, new Map([['t', columns]]));
  }

  it('is told a cause on columns that it may see', () => expect([told(), told('sku')]).toEqual([cause, cause]));

  it('is not told which source is gone, if its column is hidden', () => {
    const gone = { kind: 'volume', column: undefined, message: "60 rows; no rows have feed = 'birch'" };
    expect([shown('sku', gone).message, shown('feed', gone).message]).toEqual([
      gone.message,
      expect.stringContaining('withheld'),
    ]);
  });

  it('is told none that names a hidden column, or says where its values lie', () => {
    expect(told('feed')).toBeUndefined();
    for (const kind of ['maximum', 'foreignKey', 'distribution']) expect(told('sku', { kind })).toBeUndefined();
    expect(told(undefined, { kind: 'categories' }).summary).toContain('withheld');
    expect(toAgentResult(result).cause).toBeUndefined();
  });
});
