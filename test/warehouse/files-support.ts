import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { onTestFinished } from 'vitest';
import { openFiles } from '../../src/warehouse/duckdb/warehouse.ts';

export const OPTIONS = { timeout: 30_000 };

/** A temporary folder with these files in it. */
export function folderOf(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'files-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export async function writeParquet(path, select) {
  mkdirSync(dirname(path), { recursive: true });
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const connection = await instance.connect();
  await connection.run(`COPY (${select}) TO '${path}' (FORMAT parquet)`);
  connection.closeSync();
  instance.closeSync();
}

export async function sessionOf(warehouse, signal) {
  const session = await warehouse.open(signal);
  onTestFinished(() => session.close());
  return session;
}

/** Column hints from `{name: logicalType}` or `{name: hint}`. */
export const declare = (types) =>
  Object.entries(types).map(([name, hint]) => ({
    name,
    classified: false,
    ...(typeof hint === 'string' ? { logicalType: hint } : hint),
  }));

export async function contents(session, name, types) {
  const table = await session.describe({ name, columns: types && declare(types) });
  const rows = await session.query(`SELECT * FROM ${table.sql}`);
  return { ...table, names: table.columns.map((column) => column.name), rows, session };
}

/** Reads one file as the table `t`. */
export async function read(name, content, types, server = {}) {
  const path = join(folderOf({ [name]: content }), name);
  return contents(await sessionOf(openFiles({ path, ...server }, OPTIONS)), 't', types);
}
