import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { DuckDBInstance, DuckDBTypeId as Id } from '@duckdb/node-api';
import { findProgram } from '../programs.ts';

const MACROS = readFileSync(join(import.meta.dirname, 'macros.sql'), 'utf8');

export class Failure extends Error {
  constructor(code, message, sqlState = '42000') {
    super(message);
    Object.assign(this, { code, sqlState });
  }
}
export const compilation = (code, message) => new Failure(code, `SQL compilation error:\n${message}`);

const decode = (name) => name.replace(/\^(.)/g, '$1');
const encode = (name) => `"${name.replace(/[a-z^]/g, '^$&').replaceAll('"', '""')}"`;
const seconds = (micros) => {
  const size = micros < 0n ? -micros : micros;
  return `${micros < 0n ? '-' : ''}${size / 1_000_000n}.${String(size % 1_000_000n).padStart(6, '0')}000`;
};

/** For a DuckDB type: its name in DESCRIBE, its name on the wire, and how a value is sent. */
function wireOf(type) {
  if (type.alias === 'JSON') return ['VARIANT', 'variant', String];
  switch (type.typeId) {
    case Id.VARCHAR:
    case Id.SQLNULL:
      return ['VARCHAR(16777216)', 'text', String];
    case Id.UUID:
      return ['UUID', 'text', String];
    case Id.BLOB:
      return ['BINARY(8388608)', 'binary', ({ bytes }) => Buffer.from(bytes).toString('hex').toUpperCase()];
    case Id.BOOLEAN:
      return ['BOOLEAN', 'boolean', (value) => (value ? '1' : '0')];
    case Id.DOUBLE:
      return ['FLOAT', 'real', (value) => String(Number(value.toPrecision(10))).replace('Infinity', 'inf')];
    case Id.DECIMAL:
      return [`NUMBER(${type.width},${type.scale})`, 'fixed', String, type.scale];
    case Id.DATE:
      return ['DATE', 'date', ({ days }) => String(days)];
    case Id.TIME:
      return ['TIME(9)', 'time', ({ micros }) => seconds(micros), 9];
    case Id.TIMESTAMP:
      return ['TIMESTAMP_NTZ(9)', 'timestamp_ntz', ({ micros }) => seconds(micros), 9];
    case Id.TIMESTAMP_TZ:
      return ['TIMESTAMP_TZ(9)', 'timestamp_tz', ({ micros }) => `${seconds(micros)} 1440`, 9];
    default:
      return ['NUMBER(38,0)', 'fixed', String];
  }
}

/** Like Snowflake's, an error that arises from a row quotes its value. */
function toFailure({ message }) {
  const text = decode(message.split('\n')[0]);
  const column = /Referenced column "?(.*?)"? (?:was )?not found/.exec(text)?.[1];
  if (column) return compilation('000904', `error line 1\ninvalid identifier '${column}'`);
  if (/^(?:Binder|Parser|Catalog) Error/.test(text)) return compilation('001044', text);
  return new Failure(/Division by zero/.test(text) ? '100051' : '100038', text, '22018');
}

/** Runs Snowflake's SQL: one long-lived Python process rewrites it, and DuckDB executes it. */
export async function startEngine() {
  const names = [...MACROS.matchAll(/MACRO sf_(\w+)/g)].map(([, name]) => name);
  const python = spawn(findProgram('test-python'), ['-B', join(import.meta.dirname, 'translate.py'), ...names], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const waiting = [];
  createInterface(python.stdout).on('line', (line) => waiting.shift()(JSON.parse(line)));
  python.on('exit', () => waiting.splice(0).forEach((answer) => answer({ error: 'the translator has ended' })));
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads: '1' });

  async function read(sql, zone, binds?) {
    const connection = await instance.connect();
    try {
      await connection.run(`SET TimeZone = '${zone}'; SET max_expression_depth = 100000`);
      return await connection.runAndReadAll(sql, binds);
    } catch (error) {
      throw toFailure(error);
    } finally {
      connection.closeSync();
    }
  }
  await read(MACROS, 'UTC');

  return {
    async translate(sql, database, schema) {
      python.stdin.write(`${JSON.stringify({ sql, database, schema })}\n`);
      const answer = await new Promise((resolve) => waiting.push(resolve));
      if (answer.error) throw compilation('001003', answer.error);
      return answer;
    },
    async run(sql, zone, binds) {
      const result = await read(sql, zone, binds);
      const wires = result.columnTypes().map(wireOf);
      return {
        rowtype: result
          .columnNames()
          .map((name, at) => ({ name: decode(name), type: wires[at][1], scale: wires[at][3] ?? 0 })),
        rowset: result.getRows().map((row) => row.map((value, at) => (value === null ? null : wires[at][2](value)))),
      };
    },
    rename: (from, to) => read(`ALTER TABLE ${encode(from.join('.'))} RENAME TO ${encode(to.join('.'))}`, 'UTC'),
    addColumn: (place, name) => read(`ALTER TABLE ${encode(place.join('.'))} ADD COLUMN ${encode(name)} int`, 'UTC'),
    async columns(place) {
      const result = await read(`FROM ${encode(place.join('.'))} LIMIT 0`, 'UTC');
      return result.columnNames().map((name, at) => ({ name: decode(name), type: wireOf(result.columnType(at))[0] }));
    },
    close() {
      python.stdin.end();
      instance.closeSync();
    },
  };
}
