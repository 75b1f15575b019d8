import { findCauses } from '../../src/checks/cause/find.ts';
import { contractOf } from '../checks/support.ts';

export const NOW = new Date('2026-01-15T00:30:00Z');

/** 200 orders on each of the 36 days before `NOW`. The multipliers keep the columns unrelated. */
export const ORDERS = `SELECT n AS id,
    TIMESTAMP '2025-12-10 00:00:00' + n * INTERVAL '432 seconds' AS placed,
    CASE WHEN n % 5 < 2 THEN 'atlas' WHEN n % 5 < 4 THEN 'birch' ELSE 'o''hare\\' END AS feed,
    n % 11 AS shop, n % 3 = 0 AS gift, 100 + n * 37 % 101 AS amount, 'x' AS sku,
    CASE WHEN n % 7 < 5 THEN 'paid' ELSE 'open' END AS status
  FROM generate_series(0, 7199) AS numbers(n)`;
export const LAST_DAY = 'id >= 7000';

/** A table of the orders that meet `where`, with some columns replaced or added. */
export function orders(name, changes = {}, where = 'true') {
  const columns = Object.fromEntries(
    'id placed feed shop gift amount sku status'.split(' ').map((each) => [each, each]),
  );
  const list = Object.entries({ ...columns, ...changes }).map(([column, sql]) => `${sql} AS ${column}`);
  return `CREATE TABLE ${name} AS SELECT ${list} FROM (${ORDERS}) AS sound WHERE ${where};`;
}
export const nullIf = (condition, column = 'sku') => `CASE WHEN ${condition} THEN NULL ELSE ${column} END`;

export const drift = (check, more = {}) => ({
  quality: [{ type: 'custom', engine: 'tripline', implementation: { check, timeColumn: 'placed', ...more } }],
});

const TYPES = {
  id: 'integer',
  placed: 'timestamp',
  feed: 'string',
  shop: 'integer',
  gift: 'boolean',
  amount: 'integer',
};

/** An object for such a table. `columns` adds to a property, or with null leaves it out. */
export function objectOf(name, columns = {}, rest = {}) {
  const names = [...new Set([...Object.keys(TYPES), 'sku', 'status', ...Object.keys(columns)])];
  const properties = names
    .filter((column) => columns[column] !== null)
    .map((column) => ({ name: column, logicalType: TYPES[column] ?? 'string', ...columns[column] }));
  return { name, properties, ...rest };
}

/** Checks the objects, and searches in another session. `edit` changes the results in between. */
export async function explain(
  tables,
  objects,
  { edit = (results) => results, spoil, timezone = 'UTC', ...options } = {},
) {
  const settings = JSON.stringify([{ property: 'tripline', value: { timezone } }]);
  const body = `customProperties: ${settings}\nschema: ${JSON.stringify([objects].flat())}`;
  const all = await tables.check(body, { now: NOW });
  // A trace's own cause would be kept, and spare the search.
  const odd = all.filter(({ status }) => ['fail', 'warn'].includes(status));
  const results = edit(odd.map((result) => ({ ...result, cause: undefined })));
  const warehouse = tables.open({ timeout: 60_000 });
  const [queries, errors] = [[], []];
  const spy = (session) => {
    const send = (method) => async (sql, schema) => {
      queries.push({ method, sql });
      await spoil?.();
      return session[method](sql, schema);
    };
    const [query, queryUntrusted] = [send('query'), send('queryUntrusted')];
    return { describe: (table) => session.describe(table), query, queryUntrusted, close: () => session.close() };
  };
  try {
    const watched = { ...warehouse, open: async (signal) => spy(await warehouse.open(signal)) };
    const onError = (error) => errors.push(error.message);
    const given = { warehouse: watched, schema: tables.schema, now: NOW, onError, ...options };
    const found = await findCauses(contractOf(body), results, given);
    const causes = Object.fromEntries(results.map(({ id }, at) => [id, found[at]]));
    const summaries = Object.fromEntries(results.map(({ id }, at) => [id, found[at]?.summary ?? null]));
    return { causes, summaries, queries, errors };
  } finally {
    await warehouse.close();
  }
}

/** How many rows of a table a cause's condition picks. */
export async function picked(tables, name, { where }) {
  const warehouse = tables.open({ timeout: 60_000 });
  const session = await warehouse.open();
  try {
    const table = await session.describe({ schema: tables.schema, name });
    return Number((await session.query(`SELECT count(*) FROM ${table.sql} WHERE ${where}`))[0][0]);
  } finally {
    await session.close();
    await warehouse.close();
  }
}
