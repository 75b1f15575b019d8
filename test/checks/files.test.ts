import { describe, expect, it } from 'vitest';
import { unpassed, useFiles } from './support.ts';

describe('checks of files', () => {
  const engine = useFiles();
  const verdicts = async (csv, properties) =>
    unpassed(await engine.files({ 't.csv': csv }).check(`schema: [{name: t, properties: [${properties}]}]`));

  it('judges declared types value by value', async () => {
    const csv =
      'i,n,b,d,ts\n1,1e3,true,2020-02-29,2020-01-01T10:00Z\n2.0,-.5,no,2020-01-01,2020-01-01 10:00:00\n2.5,0x1F,maybe,2021-02-29,yesterday\n';
    const types = { i: 'integer', n: 'number', b: 'boolean', d: 'date', ts: 'timestamp' };
    const properties = Object.entries(types).map(([name, type]) => `{name: ${name}, logicalType: ${type}}`);
    expect(await verdicts(csv, properties)).toEqual(
      Object.fromEntries(Object.keys(types).map((name) => [`t.${name}.type`, 1])),
    );
  });

  it('lets no unreadable value through a bound', async () => {
    const bound = 'logicalTypeOptions: {exclusiveMinimum: 0}';
    expect(
      await verdicts('a,b\n1e-30,1\nlots,lots\n', [`{name: a, logicalType: number, ${bound}}`, `{name: b, ${bound}}`]),
    ).toEqual({
      't.a.type': 1,
      't.b.exclusiveMinimum': 1,
    });
  });

  it('tells numbers apart by value, and text by spelling', async () => {
    const csv = 'n,s\n7,7\n7.0,7.0\n007,007\n70,70\n9007199254740992,a\n9007199254740993,A\n';
    expect(
      await verdicts(csv, [
        '{name: n, logicalType: integer, unique: true}',
        '{name: s, logicalType: string, unique: true}',
      ]),
    ).toEqual({ 't.n.unique': 2 });
  });

  it('holds values to a physical type where there is no logical one', async () => {
    expect(
      await verdicts('a,b\n1,ab\nx,abc\n', ['{name: a, physicalType: bigint}', '{name: b, physicalType: varchar(2)}']),
    ).toEqual({
      't.a.physicalType': 1,
      't.b.physicalType': 1,
    });
  });

  it('gives SQL rules real dates, and the format check their text', async () => {
    const rule = `{type: sql, query: "SELECT max(d) = DATE '2026-02-01' FROM {object}", mustBe: true}`;
    const property = `{name: d, logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy}, quality: [${rule}]}`;
    expect(await verdicts('d\n01/02/2026\n12/01/2026\n', [property])).toEqual({});
  });

  it('gives SQL rules the timestamps that have no offset', async () => {
    const rule = "{type: sql, query: 'SELECT count(ts) FROM {object}', mustBe: 2}";
    expect(
      await verdicts('ts\n2026-01-01 10:00:00\n2026-01-01T10:00:00Z\n', [
        `{name: ts, logicalType: timestamp, quality: [${rule}]}`,
      ]),
    ).toEqual({});
  });

  it('checks the maps and missing fields of Parquet', async () => {
    const tables = await engine.tables("CREATE TABLE t AS SELECT MAP {'a': 1, 'b': -1} AS m, {x: 1} AS s");
    const results = await tables.check(`schema: [{name: t, properties: [
      {name: m, logicalType: map, map: {key: {logicalType: string}, value: {logicalType: integer, logicalTypeOptions: {minimum: 0}}}},
      {name: s, logicalType: object, properties: [{name: x, logicalType: string}, {name: y, required: true}]}]}]`);
    expect(unpassed(results)).toEqual({
      't.m.values.minimum': 1,
      't.s.column': 'fail',
      't.s.x.type': 'fail',
      't.s.y.required': 'skipped',
    });
  });
});
