import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';

export const fixture = (name) => readFileSync(join(import.meta.dirname, 'releases', name));

/** The two halves of a ledger's fixture: the warehouse as its owners made it, and what the block did to it. */
export const halves = (name) => String(fixture(name)).split('-- The block.\n');

/** What migrations change on purpose, as `table.column` or a whole `table`. A test of its meaning takes its place. */
const REWRITTEN: string[] = ['contracts.breaker', 'incidents.resolution', 'jobs', 'workers'];

/** Every row of the store as JSON, by table, and the queue's jobs as `jobs`. `query` gives the rows of a statement. */
export async function contents(query) {
  const tables = await query(
    `SELECT tablename AS name, schemaname || '.' || tablename AS path FROM pg_tables WHERE schemaname = 'tripline_store'
     UNION ALL SELECT 'jobs', path FROM (VALUES ('tripline_queue._private_jobs')) queue (path)
     WHERE to_regclass(path) IS NOT NULL`,
  );
  const found = {};
  for (const { name, path } of tables)
    found[name] = (await query(`SELECT to_json(t) AS row FROM ${path} t`)).map(({ row }) => row);
  return found;
}

/** Migrations may add tables, rows and columns. All else must be as it was, unless it is listed as rewritten. */
export function expectKept(before, after) {
  for (const [table, rows] of Object.entries(before)) {
    if (REWRITTEN.includes(table)) continue;
    const kept = (row) => Object.entries(row).filter(([column]) => !REWRITTEN.includes(`${table}.${column}`));
    const wanted = rows.map((row) => expect.objectContaining(Object.fromEntries(kept(row))));
    expect(after[table], table).toEqual(expect.arrayContaining(wanted));
  }
}

/** The contract files that were loaded. */
export const contractFiles = ({ versions }) =>
  Object.fromEntries(versions.map(({ contract_id: id, source }) => [`contracts/${id}.yaml`, source]));
