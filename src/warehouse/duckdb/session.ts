import { type ColumnHint, type Row, type Session, type Table, type TableRef, WarehouseError } from '../warehouse.ts';
import { type FileSet, fold } from './data-file.ts';
import { type Engine, EngineError, type Reach } from './engine.ts';
import { type NamedTable, vetRule } from './rule-sql.ts';
import { typedColumns } from './rule-types.ts';
import { identifier } from './sql.ts';
import { loadTable } from './table.ts';

/** Where one session finds its tables. */
export interface Source {
  reach: Reach;
  /** Files that bear no table's name answer for any `declared` table, but not for one that only a rule names. */
  find(name: string, declared: boolean): Promise<FileSet | undefined>;
}

/** A table whose text columns a contract's SQL must see with their types. Both forms are for `queryUntrusted`. */
interface FileTable extends Table {
  forRules?: {
    /** What goes after `FROM` for the table with real types. */
    sql: string;
    /** What goes after `FROM` for the rows, as text, whose typed values meet the condition. */
    where(condition: string): string;
  };
}

const TEXT_ROW = '_tripline_text';
const MAX_RULE_ROWS = 10_000;

/** Node's file errors name a path and a cause, and hold no content. */
export function asWarehouseError(error: unknown): unknown {
  if (error instanceof WarehouseError || !(error instanceof Error)) return error;
  const { code, path } = error as NodeJS.ErrnoException;
  if (code === undefined) return error;
  if (code === 'ABORT_ERR') return new WarehouseError('connection', 'The run was cancelled.');
  const denied = code === 'EACCES' || code === 'EPERM';
  const cause = denied ? 'permission is denied' : code;
  return new WarehouseError(denied ? 'privilege' : 'query', `${path ?? 'A file'} cannot be read: ${cause}.`);
}

export class FileSession implements Session {
  readonly #engine: Engine;
  readonly #source: Source;
  readonly #loads = new Map<string, Promise<Omit<FileTable, 'name'>>>();
  readonly #described = new Map<string, FileTable>();
  /** Finding the types costs a scan, so the typed views are made when a rule first names one. */
  readonly #views = new Map<string, () => Promise<void>>();
  readonly #unreadable = new Set<string>();

  constructor(engine: Engine, source: Source) {
    this.#engine = engine;
    this.#source = source;
  }

  describe(table: TableRef): Promise<Table | undefined> {
    return this.#describe(table, true);
  }

  async #describe({ name, columns }: TableRef, declared: boolean): Promise<Table | undefined> {
    const earlier = this.#described.get(fold(name));
    if (!columns && earlier?.name.name === name) return earlier;
    try {
      this.#engine.throwIfCancelled();
      const set = await this.#source.find(name, declared);
      if (!set) return undefined;
      const hints = columns ?? [];
      const key = JSON.stringify([set.files, hints]);
      const load = this.#loads.get(key) ?? this.#load(set, hints);
      this.#loads.set(key, load);
      const table = { name: { name }, ...(await load) };
      if (columns || !this.#described.has(fold(name))) this.#described.set(fold(name), table);
      return table;
    } catch (error) {
      throw asWarehouseError(error);
    }
  }

  query(sql: string): Promise<Row[]> {
    return this.#engine.rows(sql);
  }

  async queryUntrusted(sql: string): Promise<Row[]> {
    for (const table of await vetRule(this.#engine, sql)) await this.#expose(table);
    let rows: Row[];
    try {
      rows = await this.#engine.rows(sql, { before: 'BEGIN TRANSACTION READ ONLY', limit: MAX_RULE_ROWS + 1 });
    } catch (error) {
      const reason = error instanceof EngineError && [...this.#unreadable].find((text) => error.text.includes(text));
      throw reason ? new WarehouseError('query', reason) : error;
    }
    if (rows.length <= MAX_RULE_ROWS) return rows;
    throw new WarehouseError('query', `The query returns over ${MAX_RULE_ROWS} rows. Make it return one value.`);
  }

  close(): Promise<void> {
    return this.#engine.close();
  }

  async #load(set: FileSet, hints: ColumnHint[]): Promise<Omit<FileTable, 'name'>> {
    const table = await loadTable(this.#engine, set, hints);
    if (table.typed) return table;
    for (const { unreadable } of table.columns) if (unreadable) this.#unreadable.add(unreadable);
    const [typed, paired] = [this.#engine.name(), this.#engine.name()];
    const create = async (): Promise<void> => {
      const columns = await typedColumns(this.#engine, table, hints);
      await this.#engine.execute(`
        CREATE VIEW ${typed} AS SELECT ${columns} FROM ${table.sql};
        CREATE VIEW ${paired} AS SELECT ${columns}, ${TEXT_ROW} FROM ${table.sql} AS ${TEXT_ROW}`);
    };
    let created: Promise<void> | undefined;
    for (const view of [typed, paired]) this.#views.set(view, () => (created ??= create()));
    const where = (condition: string): string => `(SELECT unnest(${TEXT_ROW}) FROM ${paired} WHERE ${condition})`;
    return { ...table, forRules: { sql: typed, where } };
  }

  /** Gives a table the name by which a rule calls it. Files have no schemas, so any schema will do. */
  async #expose({ schema = 'main', name, shadowed }: NamedTable): Promise<void> {
    if (/^(_tripline|information_schema|pg_catalog)$/i.test(schema)) return this.#views.get(`${schema}.${name}`)?.();
    if (!this.#described.has(fold(name))) {
      await this.#describe({ name }, false).catch((error: unknown) => {
        if (!shadowed) throw error;
      });
    }
    const table = this.#described.get(fold(name));
    if (!table) return;
    const from = table.forRules?.sql ?? table.sql;
    await this.#views.get(from)?.();
    await this.#engine.execute(`
      CREATE SCHEMA IF NOT EXISTS ${identifier(schema)};
      CREATE OR REPLACE VIEW ${identifier(schema)}.${identifier(name)} AS FROM ${from}`);
  }
}
