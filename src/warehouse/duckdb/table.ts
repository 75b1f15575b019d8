import { access, constants } from 'node:fs/promises';
import type { ColumnHint, Table } from '../warehouse.ts';
import { loadCsv } from './csv.ts';
import { badFile, FILE_COLUMN, type FileSet, fold, type Relation } from './data-file.ts';
import { type Engine, EngineError } from './engine.ts';
import { loadJson } from './json.ts';
import { readLocalStyles } from './local-styles.ts';
import { partitionsOf } from './partitions.ts';
import { exactPath, identifier, list } from './sql.ts';

const LOADERS = { csv: loadCsv, json: loadJson, parquet: viewParquet };

/** Makes a set of files into one table of the engine. */
export async function loadTable(engine: Engine, set: FileSet, hints: ColumnHint[]): Promise<Omit<Table, 'name'>> {
  await Promise.all(set.files.map((file) => access(file, constants.R_OK)));
  const partitions = partitionsOf(set, hints);
  const relation = await LOADERS[set.format](engine, set, hints, partitions.length > 0);
  const own = new Set(relation.names.map(fold));
  const values = [
    ...relation.names.map(identifier),
    ...partitions.filter(({ name }) => !own.has(fold(name))).map(({ name, sql }) => `${sql} AS ${identifier(name)}`),
  ];
  const typed = set.format === 'parquet';
  if (values.length === 0) return { sql: relation.sql, columns: [], typed };

  const sql = engine.name();
  await engine.execute(`CREATE VIEW ${sql} AS SELECT ${values.join(', ')} FROM ${relation.sql}`);
  const table = { sql, columns: await engine.columns(sql), typed };
  return typed ? table : { ...(await readLocalStyles(engine, table, hints, relation.semicolons ?? false)), typed };
}

async function viewParquet(engine: Engine, { files }: FileSet): Promise<Relation> {
  const read = (paths: string[]): string =>
    `read_parquet(${list(paths.map(exactPath))}, union_by_name = true, hive_partitioning = false, filename = '${FILE_COLUMN}')`;
  try {
    const columns = await engine.columns(read(files));
    return { sql: read(files), names: columns.map(({ name }) => name).filter((name) => name !== FILE_COLUMN) };
  } catch (error) {
    if (!(error instanceof EngineError)) throw error;
    const file = files.find((path) => error.text.includes(path));
    if (file === undefined) throw error;
    throw badFile(
      file,
      'This is not a whole Parquet file.',
      'Write it under another name, and rename it once it is complete.',
    );
  }
}
