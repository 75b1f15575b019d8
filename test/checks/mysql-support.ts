import { DuckDBInstance } from '@duckdb/node-api';
import { escape } from 'mysql2';
import { openMysql } from '../../src/warehouse/mysql/warehouse.ts';
import { quote, useMysqlServer } from '../support/mysql.ts';

const TYPES = { VARCHAR: 'text', TIME: 'time(6)', TIMESTAMP: 'datetime(6)', HUGEINT: 'decimal(38)' };

/** A DuckDB column as MySQL would hold it, and the SQL that gives its values as text. */
async function convert(rows, table, name, type) {
  const column = `"${name.replaceAll('"', '""')}"`;
  // A struct has only the properties that are not null.
  if (/^STRUCT.*\)$/.test(type)) return { type: 'json', text: `json_merge_patch('{}', to_json(${column}))::varchar` };
  if (/\]$|^JSON$/.test(type)) return { type: 'json', text: `to_json(${column})::varchar` };
  if (type === 'BOOLEAN') return { type, text: `${column}::int::varchar` };
  if (type !== 'TIMESTAMP WITH TIME ZONE') return { type: TYPES[type] ?? type, text: `${column}::varchar` };
  // A timestamp ends in 2038.
  const [[late]] = await rows(`SELECT max(${column}) > '2038-01-01' FROM "${table}"`);
  return { type: late ? 'datetime(6)' : 'timestamp(6)', text: `${column}::timestamp::varchar` };
}

/** The shared suites write their tables in SQL that MySQL lacks, so DuckDB runs it and the rows are copied. */
async function translate(statements) {
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads: '1' });
  const connection = await instance.connect();
  const rows = async (sql) => (await connection.runAndReadAll(sql)).getRows();
  await connection.run(`SET TimeZone = 'UTC'; ${statements}`);
  const script = [];
  for (const [table] of await rows('SHOW TABLES')) {
    const columns = [];
    for (const [name, type] of await rows(`DESCRIBE "${table}"`)) {
      columns.push({ name, ...(await convert(rows, table, name, type)) });
    }
    script.push(`CREATE TABLE ${quote(table)} (${columns.map(({ name, type }) => `${quote(name)} ${type}`)})`);
    const values = await rows(`SELECT ${columns.map(({ text }) => text)} FROM "${table}"`);
    if (values.length > 0) script.push(`INSERT INTO ${quote(table)} VALUES ${escape(values)}`);
  }
  connection.closeSync();
  instance.closeSync();
  return script.join(';');
}

/** Starts a server for the suite. `tables(sql)` takes the other engines' SQL, and `native(sql)` MySQL's own. */
export function useMysql(fixture) {
  const server = useMysqlServer();
  let schemas = 0;
  async function native(statements) {
    const schema = `s${++schemas}`;
    await server.sql(`CREATE DATABASE ${schema}; USE ${schema}; ${statements}`);
    return {
      ...fixture((options, login) => openMysql(server.url('', login), options), schema),
      sql: (text) => server.sql(`USE ${schema}; ${text}`),
    };
  }
  return { name: 'mysql', server, native, tables: async (statements) => native(await translate(statements)) };
}
