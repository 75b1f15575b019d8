import { expect, it } from 'vitest';
import { postgresSettings } from '../../src/enforce/postgres/settings.ts';
import { inScope } from '../../src/enforce/scope.ts';

it.each([
  [undefined, 'sales', 'orders', true],
  [[], 'sales', 'orders', false],
  [['sales.*'], 'SALES', 'orders', true],
  [['sales.*'], 'presales', 'orders', false],
  [['sales.*'], 'sales_eu', 'orders', false],
  [['hr.*', '*.orders'], 'sales', 'orders', true],
  [['sales.orders'], 'sales', 'orders_old', false],
  [['sales.(a+)?'], 'sales', '(a+)?', true],
])('the scope %j takes in %s.%s: %s', (scope, schema, name, expected) => {
  expect(inScope(scope, { schema, name })).toBe(expected);
});

it.each([{ exmept: ['etl'] }, { url: 'mysql://127.0.0.1/shop' }, { ledger: 'pg_temp' }])('refuses %j', (change) => {
  const settings = { type: 'postgres', url: 'postgres://127.0.0.1/shop' };
  expect(postgresSettings.parse(settings)).toEqual({ ...settings, exempt: [], ledger: 'tripline' });
  expect(postgresSettings.safeParse({ ...settings, ...change }).success).toBe(false);
});
