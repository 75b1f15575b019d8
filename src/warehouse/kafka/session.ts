import { getOrAdd } from '../../text/lists.ts';
import type { DuckDb } from '../duckdb/database.ts';
import { nameForRules, runRule, type NamedTable } from '../duckdb/rules.ts';
import type { Records } from '../topics.ts';
import type { Column, ColumnHint, Session, Table, TableRef } from '../warehouse.ts';
import type { RecordStore } from './table.ts';

/** One topic's records in a session. */
export interface Loaded extends Pick<Records, 'excerpt' | 'bytes' | 'goneUntil' | 'unreadUntil' | 'registered'> {
  store: RecordStore;
}

/** A session whose tables are made of records. `load` is asked once for each topic, and gives undefined for a missing one. */
export function recordSession(
  engine: DuckDb,
  load: (ref: TableRef) => Promise<Loaded | undefined>,
): Omit<Session, 'close'> {
  const topics = new Map<string, Promise<Loaded | undefined>>();
  const tables = new Map<string, Promise<Table>>();
  /** Several objects may describe one topic, and rules see it with the columns of them all. */
  const declared = new Map<string, Map<string, ColumnHint>>();
  const selects = new Map<string, Promise<string>>();

  async function find(ref: TableRef): Promise<{ table: Table; store: RecordStore } | undefined> {
    const { name, columns } = ref;
    engine.throwIfCancelled();
    const loaded = await getOrAdd(topics, name, () => load(ref));
    if (!loaded) return undefined;
    const { store, ...read } = loaded;
    const outline = JSON.stringify([name, columns?.map((hint) => [hint.name, hint.logicalType])]);
    const table = await getOrAdd(tables, outline, async () => {
      const { all, isNew, keys, absent, ...rest } = await store.table(columns);
      return { ...rest, name: { name }, records: { ...read, all, isNew, keys, absent } };
    });
    return { table, store };
  }

  async function expose(named: NamedTable): Promise<Column[]> {
    const name = [named.name, ...declared.keys()].find(
      (each) => declared.has(each) && each.toLowerCase() === named.name.toLowerCase(),
    );
    if (name === undefined && named.shadowed) return [];
    const hints = name === undefined ? undefined : [...(declared.get(name)?.values() ?? [])];
    const found = await find({ name: name ?? named.name, columns: hints });
    if (!found) return [];
    const { table, store } = found;
    await nameForRules(engine, named, await getOrAdd(selects, table.sql, () => store.typed(table, hints ?? [])));
    return table.columns;
  }

  return {
    async describe(ref) {
      for (const hint of ref.columns ?? []) {
        const known = getOrAdd(declared, ref.name, () => new Map<string, ColumnHint>());
        if (known.get(hint.name)?.logicalType === undefined) known.set(hint.name, hint);
      }
      return (await find(ref))?.table;
    },
    query: (sql) => engine.rows(sql),
    queryUntrusted: (sql) => runRule(engine, sql, expose),
  };
}
