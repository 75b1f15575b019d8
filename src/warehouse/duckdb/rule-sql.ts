import { type ColumnHint, type Table, WarehouseError } from '../warehouse.ts';
import { hintFor } from './data-file.ts';
import type { Engine } from './engine.ts';
import { ISO_DATE } from './local-dates.ts';
import { countOf, identifier, literal, matches } from './sql.ts';

/** The others can write files (`enable_logging`), change state, or run SQL that is not vetted here (`query`). */
const TABLE_FUNCTIONS =
  /^(range|generate_series|unnest|json_each|json_tree|read_(csv|json|ndjson)(_auto)?|read_parquet|parquet_scan)$/i;
const READING_NODES = /^(SELECT|SET_OPERATION|CTE|RECURSIVE_CTE)_NODE$/;

interface SyntaxNode {
  type?: unknown;
  table_name?: string;
  schema_name?: string;
  function?: { function_name?: string };
  cte_map?: { map?: { key: string }[] };
}

export interface NamedTable {
  schema?: string;
  name: string;
  /** Whether the query also has a WITH clause of that name. */
  shadowed: boolean;
}

/** Refuses all but one SELECT that only reads, by DuckDB's own parse of it, and lists the tables that it names. */
export async function vetRule(engine: Engine, sql: string): Promise<NamedTable[]> {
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
    for (const { key } of node.cte_map?.map ?? []) shadows.add(key);
    for (const child of Object.values(item)) pending.push(child);
  }
  return tables.map((table) => ({ ...table, shadowed: shadows.has(table.name) }));
}

const NUMBER = '-?(0|[1-9]\\d*)(\\.\\d+)?([eE][+-]?\\d+)?';
const INFERRED = { number: NUMBER, boolean: '(?i)true|false', timestamp: ISO_DATE };

/**
 * A SELECT of a table with real types, for rules that name it: over text, `min(amount)` would put 10 before 9.
 * A column has its declared type, else the one that all of its values have. A value that does not fit is NULL.
 */
export async function typedSelect(engine: Engine, table: Table, hints: ColumnHint[]): Promise<string> {
  const values: string[] = [];
  for (const { name, type, unreadable } of table.typed ? [] : table.columns) {
    if (type.family !== 'string') continue;
    const column = identifier(name);
    const cast = unreadable ? undefined : await sqlType(engine, table.sql, column, hintFor(name, hints)?.logicalType);
    if (cast) values.push(`TRY_CAST(${column} AS ${cast}) AS ${column}`);
    if (unreadable) values.push(`CASE WHEN ${column} IS NOT NULL THEN error(${literal(unreadable)}) END AS ${column}`);
  }
  return `SELECT *${values.length > 0 ? ` REPLACE (${values.join(', ')})` : ''} FROM ${table.sql}`;
}

async function sqlType(engine: Engine, from: string, column: string, declared?: string): Promise<string | undefined> {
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
    floats: countOf(`NOT ${matches(column, '[\\d.+-]+')}`),
  });
  const [whole, scale] = [Number(found.whole), Number(found.scale)];
  if (found.floats !== '0' || whole + scale > 38 || scale > 12) return 'DOUBLE';
  if (scale > 0) return `DECIMAL(38, ${scale})`;
  return whole > 18 ? 'HUGEINT' : 'BIGINT';
}
