import type { Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import picomatch from 'picomatch';
import { getOrAdd } from '../../text/lists.ts';
import { WarehouseError } from '../warehouse.ts';
import { badFile, fold, formatOf } from './data-file.ts';

/** What writers and editors leave beside data: `_SUCCESS`, `.part.crc`, `~$orders.csv`. */
const HIDDEN = /^([._]|~\$)/;
const WILDCARD = /[*?[{]/;

function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}

export async function statOf(path: string): Promise<Stats | undefined> {
  try {
    return await stat(path);
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** The real path of a source's folder. Without that folder nothing is known of the data, so it is no breach. */
export async function openRoot(folder: string): Promise<string> {
  try {
    await readdir(folder);
    return await realpath(folder);
  } catch (error) {
    const cause = errorCode(error) === 'ENOENT' ? 'does not exist' : `cannot be read (${errorCode(error)})`;
    throw new WarehouseError('connection', `The folder ${folder} ${cause}. Check the source's path.`);
  }
}

/** Splits a path into the folder that exists as written, and the pattern below it. */
export async function splitPattern(path: string): Promise<{ root: string; pattern: string }> {
  let root = dirname(path);
  while (WILDCARD.test(root) && !(await statOf(root))) root = dirname(root);
  return { root, pattern: relative(root, path) };
}

interface Listing {
  entries: Set<string>;
  visible: string[];
  /** By the folded names of the tables that each could be. */
  byTable: Map<string, string[]>;
}

const stem = (entry: string): string => (formatOf(entry) ? entry.replace(/\.\w+?(\.gz)?$/i, '') : entry);

async function list(folder: string): Promise<Listing> {
  const entries = await readdir(folder);
  const byTable = new Map<string, string[]>();
  for (const entry of entries)
    for (const name of new Set([entry, stem(entry)].map(fold))) getOrAdd(byTable, name, () => []).push(entry);
  return {
    entries: new Set(entries),
    visible: entries.filter((entry) => !HIDDEN.test(entry) || entry.includes('=')),
    byTable,
  };
}

/** Looks for files below one folder. Unlike glob libraries, it fails on a folder that it cannot list. */
export class Finder {
  readonly #root: string;
  readonly #confined: boolean;
  readonly #listings: Map<string, Promise<Listing>> | undefined;

  /**
   * A confined finder refuses links that lead out of `root`, which must then be a real path. One that is to `listOnce`
   * is for many tables at one moment.
   */
  constructor(root: string, confined: boolean, listOnce = false) {
    this.#listings = listOnce ? new Map() : undefined;
    this.#root = root;
    this.#confined = confined;
  }

  /** The files that a relative pattern matches, with the data files of the folders that it matches. */
  async match(pattern: string): Promise<string[]> {
    const parts = pattern.split(sep === '/' ? '/' : /[\\/]/).filter((part) => part !== '' && part !== '.');
    if (isAbsolute(pattern) || parts.includes('..')) throw this.#outside(pattern);
    return [...new Set(await this.#walk(this.#root, parts, []))].sort();
  }

  /** The files of a table: `name.csv` and the like, the folder `name`, or what `name` matches as a pattern. */
  async table(name: string): Promise<string[]> {
    if (name === '' || name === '.' || name.includes('\0')) return [];
    const similar = (await this.#list(this.#root)).byTable.get(fold(name)) ?? [];
    const exact = similar.filter((entry) => [entry, stem(entry)].includes(name));
    const candidates: [string, string[]][] = [];
    for (const entry of exact.length > 0 ? exact : similar) {
      const files = (await this.match(entry)).filter(formatOf);
      if (files.length > 0) candidates.push([entry, files]);
    }
    if (candidates.length > 1) {
      const message = `The table ${name} could be ${candidates.map(([entry]) => entry).join(' or ')}.`;
      throw badFile(this.#root, message, 'Keep one of them, or give the file name as the physicalName.');
    }
    return candidates[0]?.[1] ?? (await this.match(name)).filter(formatOf);
  }

  #list(folder: string): Promise<Listing> {
    return this.#listings ? getOrAdd(this.#listings, folder, () => list(folder)) : list(folder);
  }

  async #walk(path: string, parts: string[], above: string[]): Promise<string[]> {
    const stats = await statOf(path);
    if (!stats) return [];
    const real = await realpath(path);
    const inside = relative(this.#root, real);
    if (this.#confined && (inside.split(sep)[0] === '..' || isAbsolute(inside))) {
      throw this.#outside(relative(this.#root, path));
    }
    if (!stats.isDirectory()) return stats.isFile() && parts.every((part) => part === '**') ? [path] : [];
    if (above.includes(real)) return [];

    const { entries, visible } = await this.#list(path);
    const descend = async (names: string[], rest: string[]): Promise<string[]> =>
      (await Promise.all(names.map((name) => this.#walk(join(path, name), rest, [...above, real])))).flat();
    const [part, ...rest] = parts;
    if (part !== undefined && entries.has(part)) return descend([part], rest);
    if (entries.has('_delta_log')) {
      const message = 'This is a Delta table, whose folder also holds deleted rows.';
      throw badFile(path, message, 'Check it through a warehouse, or export it as Parquet.');
    }
    if (part === undefined) return (await descend(visible, [])).filter(formatOf);
    if (part === '**') {
      const here = await this.#walk(path, rest, above);
      return rest.length === 0 ? here : here.concat(await descend(visible, parts));
    }
    if (!WILDCARD.test(part)) return descend([part], rest);
    const isMatch = picomatch(part.replace(/[()|+@]/g, '\\$&'), { nonegate: true, posix: true });
    return descend(
      visible.filter((entry) => isMatch(entry)),
      rest,
    );
  }

  #outside(name: string): WarehouseError {
    return new WarehouseError('privilege', `${name} lies outside the folder ${this.#root}, so it is not read.`);
  }
}

/** Whether a folder's files are the parts of a table, as `part-0.parquet`, `orders_1.csv` or `day=1/a.csv` are. */
export function arePartsOf(table: string, root: string, files: string[]): boolean {
  return files.every((file) => {
    const path = fold(relative(root, file));
    const rest = path.startsWith(fold(table)) ? path.slice(fold(table).length) : path;
    return [path, rest].some((each) => /^([^\\/]+=|(part|data|chunk)?[-_. ]?\d)/.test(each));
  });
}

/**
 * Files that are given without a table's name stand for one table only, or a foreign key or a reconciliation would
 * compare them with themselves. A run asks for all of its contract's tables at once, before any other.
 */
export class OneTable {
  readonly #asked = new Set<string>();
  #declared: Promise<string[]> | undefined;

  /** Notes a name. To be called as soon as it is asked for, and before `filesOf`. */
  note(name: string): void {
    this.#asked.add(fold(name));
    this.#declared ??= setImmediate().then(() => [...this.#asked]);
  }

  /** All the files for a contract's only table. Of several tables, each gets those that are named after it. */
  async filesOf(name: string, files: string[]): Promise<string[]> {
    const declared = (await this.#declared) ?? [];
    if (files.length === 0) return files;
    if (declared.length === 1 && declared.includes(fold(name))) return files;
    const own = declared.length > 1 ? files.filter((file) => isNamedAfter(file, name)) : [];
    if (own.length > 0) return own;
    throw new WarehouseError(
      'query',
      `The source holds one table only, and nothing says that it is ${name}. Point it at a folder with a file for each.`,
    );
  }
}

/** As `orders.csv` and `orders_2026.csv` are after `orders`, and `orders_items.csv` is not. */
function isNamedAfter(file: string, table: string): boolean {
  const [own, name] = [fold(basename(file)), fold(table)];
  return own.startsWith(name) && /^($|\.|[-_ ]\d)/.test(own.slice(name.length));
}
