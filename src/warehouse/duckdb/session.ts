import { type ColumnHint, type Row, type Session, type Table, type TableRef, WarehouseError } from '../warehouse.ts';
import { type FileSet, fold } from './data-file.ts';
import { type Engine, EngineError, type Reach } from './engine.ts';
import { type NamedTable, typedSelect, vetRule } from './rule-sql.ts';
import { identifier } from './sql.ts';
import { loadTable } from './table.ts';

/** Where one session finds its tables. */
export interface Source {
  reach: Reach;
  /** Files that bear no table's name answer for any `declared` table, but not for one that only a rule names. */
  find(name: string, declared: boolean): Promise<FileSet | undefined>;
}

interface Described {
  table: Table;
  hints: ColumnHint[];
  /** Its SELECT with real types, once a rule has needed it. */
  select?: Promise<string>;
}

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
  readonly #loads = new Map<string, Promise<Omit<Table, 'name'>>>();
  readonly #described = new Map<string, Described>();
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
    if (!columns && earlier?.table.name.name === name) return earlier.table;
    try {
      this.#engine.throwIfCancelled();
      const set = await this.#source.find(name, declared);
      if (!set) return undefined;
      const hints = columns ?? [];
      const key = JSON.stringify([set.files, hints]);
      const load = this.#loads.get(key) ?? loadTable(this.#engine, set, hints);
      this.#loads.set(key, load);
      const table = { name: { name }, ...(await load) };
      if (columns || !this.#described.has(fold(name))) this.#described.set(fold(name), { table, hints });
      for (const { unreadable } of table.columns) if (unreadable) this.#unreadable.add(unreadable);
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

  /** Gives a table the name by which a rule calls it. Files have no schemas, so any schema will do. */
  async #expose({ schema = 'main', name, shadowed }: NamedTable): Promise<void> {
    if (/^(_tripline|information_schema|pg_catalog)$/i.test(schema)) return;
    if (!this.#described.has(fold(name))) {
      await this.#describe({ name }, false).catch((error: unknown) => {
        if (!shadowed) throw error;
      });
    }
    const described = this.#described.get(fold(name));
    if (!described) return;
    described.select ??= typedSelect(this.#engine, described.table, described.hints);
    await this.#engine.execute(`
      CREATE SCHEMA IF NOT EXISTS ${identifier(schema)};
      CREATE OR REPLACE VIEW ${identifier(schema)}.${identifier(name)} AS ${await described.select}`);
  }
}
