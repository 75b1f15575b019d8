import { access, constants } from 'node:fs/promises';
import { dirname, relative } from 'node:path';
import { getOrAdd } from '../../text/lists.ts';
import { identifier, literal } from '../standard-sql.ts';
import type { Column, ColumnHint, ColumnType, Table } from '../warehouse.ts';
import { loadCsv } from './csv.ts';
import { FILE_COLUMN, fold, hintFor, type FileSet, type FileTag, type Relation } from './data-file.ts';
import type { DuckDb } from './database.ts';
import { loadJson, readingOf } from './json.ts';
import { readLocalStyles } from './local-styles.ts';
import { viewParquet } from './parquet.ts';
import { typedSelect } from './rules.ts';

const LOADERS = { csv: loadCsv, json: loadJson, parquet: viewParquet };

type Unnamed = Omit<Table, 'name'>;

/** Makes sets of files into tables of one engine, and does no step twice. */
export class Tables {
  readonly #engine: DuckDb;
  readonly #parsed = new Map<string, Promise<Relation>>();
  readonly #tables = new Map<string, Promise<Unnamed>>();
  readonly #selects = new Map<string, Promise<string>>();

  constructor(engine: DuckDb) {
    this.#engine = engine;
  }

  load(set: FileSet, hints: ColumnHint[]): Promise<Unnamed> {
    return getOrAdd(this.#tables, JSON.stringify([set, hints]), () => this.#load(set, hints));
  }

  /** A SELECT of the table with real types. */
  typed(table: Unnamed, hints: ColumnHint[]): Promise<string> {
    return getOrAdd(this.#selects, table.sql, () => typedSelect(this.#engine, table, hints));
  }

  async #load(set: FileSet, hints: ColumnHint[]): Promise<Unnamed> {
    const engine = this.#engine;
    const partitions = partitionsOf(set, hints);
    const typed = set.format === 'parquet';
    const several = !typed && set.files.length > 1;
    const asParsed = !typed && !several && partitions.length === 0;
    const tag: FileTag = (file, index) => (partitions.length > 0 ? file : String(index));
    // All that parsing takes from a hint.
    const outline = hints.map(({ name, classified, logicalType }) => [
      name,
      classified,
      set.format === 'json' && readingOf(logicalType),
    ]);
    const relation = await getOrAdd(this.#parsed, JSON.stringify([set, outline]), async () => {
      await Promise.all(set.files.map((file) => access(file, constants.R_OK)));
      const parsed = await LOADERS[set.format](engine, set, hints, tag);
      if (asParsed && parsed.names.size > 0) await engine.keepColumns(parsed.sql, [...parsed.names.keys()]);
      return parsed;
    });
    const own = new Set([...relation.names.keys()].map(fold));
    const added = partitions.filter(({ name }) => !own.has(fold(name)));
    const values = [
      ...[...relation.names.keys()].map(identifier),
      ...added.map(({ name, sql }) => `${sql} AS ${identifier(name)}`),
    ];
    if (values.length === 0) return { sql: relation.sql, columns: [], typed };

    const view = (list: string[]): Promise<string> =>
      engine.create('VIEW', `SELECT ${list.join(', ')} FROM ${relation.sql}`);
    const sql = asParsed ? relation.sql : await view(values);
    const columns = (await engine.columns(sql)).map((column): Column => {
      const name = relation.names.get(column.name) ?? column.name;
      const type = relation.refine?.(column) ?? withoutKeys(column).type;
      return { name, ...(name !== column.name && { stored: column.name }), type };
    });
    if (typed) return { sql, columns, typed };
    const files = {
      tagged: several ? await view([...values, FILE_COLUMN]) : undefined,
      count: set.files.length,
      semicolons: relation.semicolons ?? [],
      partitions: added.map(({ name }) => name),
    };
    return { ...(await readLocalStyles(engine, { sql, columns }, hints, files)), typed };
  }
}

/** A type's name appears in messages, and that of a JSON dictionary would spell out its keys, which are values. */
export function withoutKeys<T extends { type: ColumnType }>(column: T): T {
  const { name, items, fields } = column.type;
  const parts = { items: items && withoutKeys({ type: items }).type, fields: fields?.map(withoutKeys) };
  if (!items && !fields) return column;
  return {
    ...column,
    type: { ...column.type, ...parts, name: parts.items ? `${parts.items.name}[]` : name.replace(/\(.*/s, '') },
  };
}

/** The column that `key=value` folders stand for. */
interface Partition {
  name: string;
  sql: string;
}

const NO_VALUE = ['__HIVE_DEFAULT_PARTITION__', 'NULL', ''];
const TYPES = [
  { logicalType: 'integer', type: 'BIGINT', pattern: /^-?\d{1,18}$/ },
  { logicalType: 'number', type: 'DOUBLE', pattern: /^-?\d+(\.\d+)?$/ },
  { logicalType: 'boolean', type: 'BOOLEAN', pattern: /^(true|false)$/i },
  { logicalType: 'date', type: 'DATE', pattern: /^\d{4}-\d\d-\d\d$/ },
  { logicalType: 'timestamp', type: 'TIMESTAMP', pattern: /^\d{4}-\d\d-\d\d/ },
];

const pairs = (path: string): RegExpExecArray[] => [...path.matchAll(/(?:^|[\\/])([^\\/=]+)=([^\\/]*)/g)];

/**
 * DuckDB's own Hive support also takes the folders above the source, lets a folder overrule the file's column, and
 * reads `month=01` as text whatever the contract declares.
 */
function partitionsOf({ files, root, format }: FileSet, hints: ColumnHint[]): Partition[] {
  const found = new Map<string, string[]>();
  const above = pairs(root).filter(([, key = '']) => hintFor(key, hints));
  const below = [...new Set(files.map(dirname))].flatMap((folder) => pairs(relative(root, folder)));
  for (const [, key = '', value = ''] of [...above, ...below]) {
    const name = [...found.keys()].find((other) => fold(other) === fold(key)) ?? key;
    const values = getOrAdd(found, name, () => []);
    if (!NO_VALUE.includes(value)) values.push(value);
  }
  return [...found].map(([key, values]) => {
    const hint = hintFor(key, hints);
    const pattern = literal(`(?i).*[\\\\/]\\Q${key}\\E=([^\\\\/]*)[\\\\/]`);
    const raw = `regexp_extract(${FILE_COLUMN}, ${pattern}, 1)`;
    const text = `url_decode(${NO_VALUE.reduce((sql, none) => `nullif(${sql}, ${literal(none)})`, raw)})`;
    const type = TYPES.find(
      ({ logicalType, pattern }) =>
        (hint?.logicalType ?? logicalType) === logicalType && values.every((value) => pattern.test(value)),
    )?.type;
    return { name: hint?.name ?? key, sql: type && format === 'parquet' ? `TRY_CAST(${text} AS ${type})` : text };
  });
}
