import { InputError } from '../../contract/problem.ts';
import { listNames } from '../../text/lists.ts';
import { escapePattern } from '../../text/words.ts';
import { listTables } from '../../warehouse/names.ts';
import type { TableName, Warehouse } from '../../warehouse/warehouse.ts';

/** A table to draft. `table` and `schema` are what the warehouse is asked for. */
export interface Wanted {
  table: string;
  schema?: string;
  name: TableName;
}

/** Whether a name stands for many tables. Among files, a `*` picks the files of one. */
export function isPattern(warehouse: Warehouse, name: string): boolean {
  return warehouse.dialect.engine.listTables !== undefined && name.includes('*');
}

/** The tables and views that `marts.*`, `marts.fct_*` or `lake.marts.*` matches, in any letter case. */
export async function tablesLike(warehouse: Warehouse, pattern: string): Promise<Wanted[]> {
  const home = warehouse.qualify({ name: 'any' });
  const [name = '', schema = home.schema ?? '*', named, ...excess] = pattern.replaceAll('"', '').split('.').reverse();
  if (excess.length > 0 || named?.includes('*')) throw new InputError('Write the tables as schema.* or schema.name_*.');
  const database = named === undefined ? home.database : warehouse.qualify({ name: `${named}.any.any` }).database;
  if (named !== undefined && named.toLowerCase() !== database?.toLowerCase())
    throw new InputError(`--source does not reach the database ${named}. Name that one in its URL.`);

  const like = (part: string): RegExp => new RegExp(`^${part.split('*').map(escapePattern).join('.*')}$`, 'is');
  const [isSchema, isName] = [like(schema), like(name)];
  const all = await listTables(warehouse, database);
  const found = all.filter((table) => isSchema.test(table.schema ?? '') && isName.test(table.name));
  if (found.length === 0) {
    const schemas = [...new Set(all.map((table) => table.schema ?? ''))].sort();
    const seen = schemas.length > 0 ? `tables in ${listNames(schemas)}` : 'no table at all';
    throw new InputError(`No table matches ${pattern}. This login sees ${seen}.`);
  }
  return found
    .map((table): Wanted => {
      const parts = [table.schema ?? '', table.name];
      return parts.some((part) => /[."]/.test(part))
        ? { table: table.name, schema: table.schema, name: table }
        : { table: [named ?? [], parts].flat().join('.'), name: table };
    })
    .sort((one, other) => (one.table < other.table ? -1 : 1));
}
