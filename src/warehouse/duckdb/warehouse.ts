import { basename } from 'node:path';
import {
  finding,
  WarehouseError,
  type Finding,
  type Session,
  type Warehouse,
  type WarehouseOptions,
} from '../warehouse.ts';
import { badFile, fold, formatNamed, formatOf, type FileSet } from './data-file.ts';
import { DuckDb } from './database.ts';
import { duckdbDialect } from './dialect.ts';
import { arePartsOf, Finder, OneTable, openRoot, splitPattern, statOf } from './locate.ts';
import { asWarehouseError, fileSession, type FileSource } from './session.ts';
import { exactPath } from './sql.ts';
import { fileVersions } from './versions.ts';

interface LocalServer {
  /** Absolute: a file, a glob or a folder. `{model}`, `{object}` and `{table}` stand for the table's name. */
  path: string;
  format?: string;
  delimiter?: string;
  encoding?: string;
}

const PLACEHOLDER = /\$?\{(?:model|object|table)\}/g;

/** The files that a contract's `local` server or `--source` names. */
export function openFiles(server: LocalServer, options: WarehouseOptions): Warehouse {
  return fileWarehouse(server.path, options, async (listOnce) => {
    if ((await statOf(server.path))?.isDirectory()) return folderSource(server, true, listOnce);
    const { root, pattern } = await splitPattern(server.path);
    await openRoot(root);
    const finder = new Finder(root, false);
    const anyTable = pattern.replace(PLACEHOLDER, '*');
    const files = await finder.match(anyTable);
    const only = new OneTable();
    return {
      reach: { folders: [], files: [...files, ...files.map(exactPath)] },
      async find(name, declared) {
        if (anyTable !== pattern)
          return fileSet(server, root, await finder.match(pattern.replace(PLACEHOLDER, () => name)));
        if (!declared) return undefined;
        only.note(name);
        return fileSet(server, root, await only.filesOf(name, files));
      },
    };
  });
}

/** A folder of tables, outside which nothing is read. */
export function openFolder(folder: string, options: WarehouseOptions): Warehouse {
  return fileWarehouse(folder, options, (listOnce) => folderSource({ path: folder }, false, listOnce));
}

async function folderSource(server: LocalServer, mayBeTable: boolean, listOnce: boolean): Promise<FileSource> {
  const root = await openRoot(server.path);
  const finder = new Finder(root, true, listOnce);
  const only = new OneTable();
  return {
    reach: { folders: [root], files: [] },
    async find(name, declared) {
      if (declared) only.note(name);
      const files = await finder.table(name);
      if (files.length > 0 || !mayBeTable || !declared) return fileSet(server, root, files);
      const all = await finder.match('.');
      if (fold(basename(server.path)) === fold(name)) return fileSet(server, root, all);
      return arePartsOf(name, root, all) ? fileSet(server, root, await only.filesOf(name, all)) : undefined;
    },
  };
}

/** A file's extension outranks the server's `format`, which may describe other files than those given by `--source`. */
function fileSet(
  { format: given, delimiter, encoding }: LocalServer,
  root: string,
  files: string[],
): FileSet | undefined {
  const formats = files.map((file) => {
    const workbook = /\.(xls[xmb]?|ods)$/i.test(file);
    const format = formatOf(file) ?? formatNamed(given ?? (/\.txt$/i.test(file) ? 'csv' : ''));
    if (format && !workbook) return format;
    throw badFile(
      file,
      'It is not known to be Parquet, CSV or JSON.',
      "Save it as one of these, and name which by its extension or the server's format.",
    );
  });
  const [format] = formats;
  if (format === undefined) return undefined;
  const odd = files[formats.findIndex((other) => other !== format)];
  if (odd === undefined) return { files, root, format, delimiter, encoding };
  throw badFile(
    odd,
    `Its format differs from that of ${files[0]}.`,
    `Name the table's files by a glob, such as *.${format}.`,
  );
}

function fileWarehouse(
  path: string,
  { timeout }: WarehouseOptions,
  locate: (listOnce: boolean) => Promise<FileSource>,
): Warehouse {
  async function open(signal?: AbortSignal): Promise<Session> {
    try {
      const source = await locate(false);
      return fileSession(await DuckDb.start(source.reach, timeout, signal), source);
    } catch (error) {
      const known = asWarehouseError(error);
      if (known instanceof WarehouseError) throw known;
      throw new WarehouseError('connection', `DuckDB could not start: ${String(error)}`);
    }
  }

  return {
    dialect: duckdbDialect,
    login: undefined,
    versions: fileVersions(() => locate(true)),
    qualify: ({ name }) => ({ name }),
    open,
    async diagnose(): Promise<Finding[]> {
      try {
        await (await open()).close();
        return [finding('ok', `${path} can be read, and checks cannot write to it.`)];
      } catch (error) {
        return [{ level: 'error', message: (error as Error).message }];
      }
    },
    close: () => Promise.resolve(),
  };
}
