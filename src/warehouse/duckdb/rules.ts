import { columnSql } from '../names.ts';
import { identifier, literal } from '../standard-sql.ts';
import { WarehouseError, type Column, type ColumnHint, type Row, type Table } from '../warehouse.ts';
import { ownHint } from './data-file.ts';
import type { DuckDb } from './database.ts';
import { duckdbDialect } from './dialect.ts';
import { ISO_DATE } from './local-formats.ts';
import { matches } from './sql.ts';

/** The others can write files (`enable_logging`), change state, or run SQL that is not vetted here (`query`). */
const TABLE_FUNCTIONS =
  /^(range|generate_series|unnest|json_each|json_tree|read_(csv|json|ndjson)(_auto)?|read_parquet|parquet_scan)$/i;
const READING_NODES = /^(SELECT|SET_OPERATION|CTE|RECURSIVE_CTE)_NODE$/;

interface SyntaxNode {
  type?: unknown;
  table_name?: string;
  schema_name?: string;
  column_names?: string[];
  function?: { function_name?: string };
  cte_map?: { map?: { key: string }[] };
}

export interface NamedTable {
  schema?: string;
  name: string;
  /** Whether the query also has a WITH clause of that name. */
  shadowed: boolean;
}

const MAX_RULE_ROWS = 10_000;

/** Runs SQL from a contract. `expose` makes each table that it names, with `nameForRules`, and gives its columns. */
export async function runRule(
  engine: DuckDb,
  sql: string,
  expose: (table: NamedTable) => Promise<Column[]>,
): Promise<Row[]> {
  const named = await vetRule(engine, sql);
  for (const table of named.tables) {
    if (/^(_tripline|information_schema|pg_catalog)$/i.test(table.schema ?? '')) continue;
    const twin = (await expose(table)).find(({ name, stored }) => stored && named.columns.has(name));
    if (twin) {
      const cause = `DuckDB would take ${twin.name} for the column whose name differs from it only in case.`;
      throw new WarehouseError('query', `${cause} Write ${identifier(twin.stored ?? '')}.`);
    }
  }
  const rows = await engine.rows(sql, { before: 'BEGIN TRANSACTION READ ONLY', limit: MAX_RULE_ROWS + 1 });
  if (rows.length <= MAX_RULE_ROWS) return rows;
  throw new WarehouseError('query', `The query returns over ${MAX_RULE_ROWS} rows. Make it return one value.`);
}

export function nameForRules(engine: DuckDb, { schema = 'main', name }: NamedTable, select: string): Promise<void> {
  return engine.execute(`
    CREATE SCHEMA IF NOT EXISTS ${identifier(schema)};
    CREATE OR REPLACE VIEW ${identifier(schema)}.${identifier(name)} AS ${select}`);
}

/** Refuses all but one SELECT that only reads, by DuckDB's own parse of it, and lists the tables and columns that it names. */
export async function vetRule(engine: DuckDb, sql: string): Promise<{ tables: NamedTable[]; columns: Set<string> }> {
  const [row] = await engine.rows(`SELECT json_serialize_sql(${literal(sql)}, skip_empty := true, skip_null := true)`);
  const parsed = JSON.parse(row?.[0] ?? '{}') as {
    error_type?: string;
    error_message?: string;
    statements?: unknown[];
  };
  if (parsed.error_type === 'parser') throw new WarehouseError('query', `Parser Error: ${parsed.error_message}`);
  const refusal = new WarehouseError('query', 'SQL from a contract must be one SELECT that only reads.');
  if (parsed.statements?.length !== 1) throw refusal;

  const tables: Omit<NamedTable, 'shadowed'>[] = [];
  const shadows = new Set<string>();
  const columns = new Set<string>();
  const pending = [...parsed.statements];
  for (const item of pending) {
    if (typeof item !== 'object' || item === null) continue;
    const node = item as SyntaxNode;
    if (typeof node.type === 'string' && node.type.endsWith('_NODE') && !READING_NODES.test(node.type)) throw refusal;
    const called = node.function?.function_name ?? '';
    if (node.type === 'TABLE_FUNCTION' && !TABLE_FUNCTIONS.test(called)) {
      throw new WarehouseError('query', `SQL from a contract may not call ${called}.`);
    }
    if (node.type === 'BASE_TABLE' && node.table_name) tables.push({ schema: node.schema_name, name: node.table_name });
    for (const name of node.column_names ?? []) columns.add(name);
    for (const { key } of node.cte_map?.map ?? []) shadows.add(key);
    for (const child of Object.values(item)) pending.push(child);
  }
  return { tables: tables.map((table) => ({ ...table, shadowed: shadows.has(table.name) })), columns };
}

const NUMBER = '-?(0|[1-9]\\d*)(\\.\\d+)?([eE][+-]?\\d+)?';
const INFERRED = { number: NUMBER, boolean: '(?i)true|false', timestamp: ISO_DATE };
/** The types that take any value of a declared one. */
const WIDEST = new Map<string | undefined, string>(
  Object.entries({
    integer: 'HUGEINT',
    number: 'DOUBLE',
    boolean: 'BOOLEAN',
    time: 'TIME',
    date: 'TIMESTAMPTZ',
    timestamp: 'TIMESTAMPTZ',
  }),
);

/**
 * A SELECT of a table with real types, for a contract's SQL: over text, `min(amount)` would put 10 before 9.
 * A column has its declared type, else the one that all of its values have. A value that does not fit is NULL.
 * With `byHints`, no row has a say in how another is read, so a column without a declared type stays text.
 */
export async function typedSelect(
  engine: DuckDb,
  table: Omit<Table, 'name'>,
  hints: ColumnHint[],
  byHints = false,
): Promise<string> {
  const values: string[] = [];
  for (const each of table.typed ? [] : table.columns) {
    const { type, unreadable } = each;
    const [column, hint] = [columnSql(duckdbDialect, each), ownHint(each.name, hints)];
    if (type.family === 'json' && hint?.logicalType === 'string') values.push(`${column} ->> '$' AS ${column}`);
    if (type.family !== 'string') continue;
    const value = unreadable
      ? `CASE WHEN ${column} IS NOT NULL THEN error(${literal(unreadable)}) END`
      : converted(
          column,
          byHints ? WIDEST.get(hint?.logicalType) : await sqlType(engine, table.sql, column, hint?.logicalType),
        );
    values.push(`${value} AS ${column}`);
  }
  return `SELECT *${values.length > 0 ? ` REPLACE (${values.join(', ')})` : ''} FROM ${table.sql}`;
}

function converted(column: string, type: string | undefined): string {
  if (type === undefined) return column;
  if (type !== 'DATE' && type !== 'TIMESTAMPTZ') return `TRY_CAST(${column} AS ${type})`;
  // A plain cast would take 1/5/26 for a day in the year 1.
  const day = duckdbDialect.parseTime(column, 'date', 'UTC').sql;
  return type === 'DATE' ? day : `coalesce(${duckdbDialect.parseTime(column, 'timestamptz', 'UTC').sql}, ${day})`;
}

async function sqlType(engine: DuckDb, from: string, column: string, declared?: string): Promise<string | undefined> {
  const all = async (pattern: string): Promise<boolean> => {
    const misfits = await engine.rows(`SELECT 1 FROM ${from} WHERE NOT ${matches(column, pattern)} LIMIT 1`);
    return misfits.length === 0;
  };
  let type = declared;
  // A column without values has no type to find.
  if (type === undefined && (await all(''))) return undefined;
  for (const [candidate, pattern] of Object.entries(INFERRED)) if (!type && (await all(pattern))) type = candidate;

  if (type === 'boolean' || type === 'time') return type;
  if (type === 'date' || type === 'timestamp') {
    return declared !== 'timestamp' && (await all('[^:]*')) ? 'DATE' : 'TIMESTAMPTZ';
  }
  if (type !== 'integer' && type !== 'number') return undefined;
  const found = await engine.measure(`${from} WHERE TRY_CAST(${column} AS DOUBLE) IS NOT NULL`, {
    whole: `max(length(split_part(${column}, '.', 1)))`,
    scale: `max(length(split_part(${column}, '.', 2)))`,
    floats: duckdbDialect.countIf(`NOT ${matches(column, '[\\d.+-]+')}`),
  });
  const [whole, scale] = [Number(found.whole), Number(found.scale)];
  if (found.floats !== '0' || whole + scale > 38 || scale > 12) return 'DOUBLE';
  if (scale > 0) return `DECIMAL(38, ${scale})`;
  return whole > 18 ? 'HUGEINT' : 'BIGINT';
}
