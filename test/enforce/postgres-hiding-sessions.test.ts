import { expect, it } from 'vitest';
import { runChecks } from '../../src/checks/run/run.ts';
import { openPostgres } from '../../src/warehouse/postgres/warehouse.ts';
import { contractOf } from '../checks/support.ts';
import { describeWith } from '../support/servers.ts';
import { ORDERS, useShop } from './postgres-shop.ts';

const SESSIONS = [
  '',
  `SET TimeZone = 'Pacific/Kiritimati'; SET DateStyle = 'SQL, DMY'; SET IntervalStyle = iso_8601; SET extra_float_digits = -14;
   SET bytea_output = escape; SET search_path = sales, pg_catalog; SET standard_conforming_strings = off; SET array_nulls = off`,
  `SET TimeZone = 'Pacific/Pago_Pago'; SET DateStyle = 'German, MDY'; SET timezone_abbreviations = 'Australia'`,
];
const options = (type, rest) => `logicalType: ${type}, logicalTypeOptions: {${rest}}`;

describeWith(['postgres'], "the checks' conditions in a reader's session", () => {
  const shop = useShop();

  /** Row 1 is good and row 2 is bad. Hides by the conditions of the checks that fail. */
  async function hide(type, property, good, bad) {
    await shop.admin(`SET ROLE owner; CREATE TYPE sales.pair AS (at timestamptz, n int);
      CREATE FUNCTION sales.length(text) RETURNS int LANGUAGE sql AS 'SELECT 0';
      ALTER TABLE sales.orders DROP email, ADD v ${type}; TRUNCATE sales.orders;
      INSERT INTO sales.orders VALUES (1, ${good}), (2, ${bad})`);
    const warehouse = openPostgres(shop.server.url('postgres', 'checker'), { timeout: 30_000 });
    const physical = type === 'text' ? 'physicalType: text, ' : '';
    const contract = contractOf(`schema: [{name: orders, properties: [{name: v, ${physical}${property}}]}]`);
    const { results } = await runChecks(contract, { warehouse, schema: 'sales', now: new Date() });
    await warehouse.close();
    const conditions = results.flatMap(({ sql }) => sql?.match(/ WHERE (.*)/s)?.[1] ?? []);
    expect(conditions).not.toEqual([]);
    return (await shop.block({ hide: [{ table: ORDERS, conditions }] })).hidden;
  }

  it.each([
    ['timestamptz', options('timestamp', 'maximum: "2026-01-02"'), "'2026-01-02 23:59Z'", "'2026-01-03 00:00Z'"],
    ['timestamp', options('timestamp', 'minimum: "2026-01-02T00:00:00Z"'), "'2026-01-02'", "'2026-01-01 23:59'"],
    ['date', options('date', 'maximum: "2026-01-02"'), "'2026-01-02'", "'2026-01-03'"],
    ['text', options('date', 'maximum: "2026-01-05"'), "'2026-1-2'", "'2026-2-1'"],
    ['text', 'logicalType: date', "'2026-1-2'", "'2026-02-30'", "'13/01/2026'"],
    ['text', options('date', 'format: dd/MM/yyyy, maximum: "2026-01-05"'), "'02/01/2026'", "'01/02/2026'"],
    ['text', options('timestamp', 'maximum: "2026-01-02T12:00:00Z"'), "'2026-01-02 12:00'", "'2026-01-02 12:01 UTC'"],
    ['text', options('string', String.raw`pattern: '^\d\\$'`), String.raw`'1\'`, String.raw`'d\'`],
    ['text', options('string', 'maxLength: 2'), "'ab'", "'abc'"],
    ['text', options('number', 'maximum: 5'), "'1e-999'", "'x'", "repeat('9', 140000)"],
    ['float8', options('number', 'multipleOf: 0.01'), '1e308', '0.015', '5e-324'],
    ['float4', options('number', 'maximum: 0.1'), '0.1', '0.1000001'],
    ['jsonb', `properties: [{name: n, ${options('number', 'maximum: 1')}}]`, `'{"n": 1}'`, `'{"n": 2}'`],
    ['int[]', `items: {${options('integer', 'maximum: 1')}}`, "'{1}'", "'{1,2}'"],
  ])('hides the same rows from each: %s, %s', async (type, property, good, bad, later = bad) => {
    expect(await hide(type, property, good, bad)).toEqual({ tables: [ORDERS], closed: [] });
    await shop.admin(`INSERT INTO sales.orders VALUES (3, ${later})`);
    for (const settings of SESSIONS)
      expect(await shop.as('ana', `${settings}; SELECT id FROM sales.orders`), settings).toEqual([{ id: 1 }]);
  });

  const pattern = (text) => `logicalTypeOptions: {pattern: '${text}'}, logicalType: string`;
  it.each([
    ['timestamptz', pattern('^2026-01-02'), "'2026-01-02 23:00Z'", "'2026-01-03 01:00Z'", 'as text'],
    ['float8', pattern('^1$'), '1', '1.0000001', 'as text'],
    ['interval', pattern('day'), "'1 day'", "'1 hour'", 'as text'],
    ['bytea', pattern('61'), "'a'", "'b'", 'as text'],
    [
      'sales.pair',
      `properties: [{name: at, ${pattern('^2026')}}]`,
      "('2026-01-01', 1)",
      "('2027-01-01', 1)",
      'as text',
    ],
    ['money', options('number', 'maximum: 1'), '1', '2', 'lc_monetary'],
    ['text', 'logicalType: object, properties: [{name: n, required: true}]', `'{"n": 1}'`, "'{}'", 'bad JSON'],
    ['json', 'properties: [{name: n, required: true}]', `'{"n": 1}'`, "'{}'", 'jsonb cannot hold'],
  ])('blocks where they could differ or fail: %s, %s', async (type, property, good, bad, why) => {
    expect(await hide(type, property, good, bad)).toMatchObject({ tables: [], refusal: expect.stringContaining(why) });
    expect(await shop.canRead('ana')).toBe(false);
  });
});
