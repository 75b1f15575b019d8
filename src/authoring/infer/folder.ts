import { randomUUID } from 'node:crypto';
import { chmod, chown, lstat, mkdir, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { encodingOf, findContractFiles, isContractPath, readText } from '../../contract/files.ts';
import type { Contract, DataObject } from '../../contract/model.ts';
import { InputError } from '../../contract/problem.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { possibleNames } from '../../warehouse/names.ts';
import type { TableName } from '../../warehouse/warehouse.ts';
import { readContract, type Existing } from './extend.ts';
import { DEFAULT_SERVER } from './infer.ts';

export const exists = async (path: string): Promise<boolean> => Boolean(await lstat(path).catch(() => undefined));

export function alreadyThere(file: string, remedy: string): InputError {
  return new InputError([{ file, message: 'It exists already, so nothing was written.', remedy }]);
}

const stemOf = (id: string): string => id.replace(/[^\p{L}\p{N}_-]+/gu, '-').replace(/^-/, '') || 'contract';
/** Files of data are named with or without their ending. */
const bare = (name: string): string => name.replace(/\.(csv|tsv|parquet|jsonl?|ndjson)(\.gz)?$/i, '');

/** Where drafts are saved, with the contracts that are there already. It is a folder, or one contract's file. */
export class ContractFolder {
  readonly folder: string;
  /** The one file that was named, if it was not a folder. */
  readonly file: string | undefined;
  /** The files that are no usable contract. One of them may be meant for a table that seems to have none. */
  readonly unreadable: string[] = [];
  readonly #contracts: Contract[] = [];
  /** The ids that are in use, as the stems of their files, in lower case. */
  readonly #taken = new Set<string>();

  static async open(path: string): Promise<ContractFolder> {
    const stats = await stat(path).catch(() => undefined);
    const opened = new ContractFolder(path, !stats?.isDirectory() && isContractPath(basename(path)));
    if (stats && !stats.isDirectory() && opened.file === undefined)
      throw new InputError(`The contracts could not be written: ${path} is not a folder.`);
    if (!stats && /\.json$/i.test(path))
      throw new InputError('A draft is YAML, so end the name of its file with .yaml.');
    for (const file of stats ? await findContractFiles(path) : []) {
      try {
        const contract = readContract(await readText(file), file);
        opened.#contracts.push(contract);
        opened.#taken.add(stemOf(contract.id).toLowerCase());
      } catch (error) {
        if (!(error instanceof InputError) || opened.file !== undefined) throw error;
        opened.unreadable.push(file);
      }
    }
    return opened;
  }

  private constructor(path: string, isFile: boolean) {
    this.folder = isFile ? dirname(path) : path;
    this.file = isFile ? path : undefined;
  }

  /**
   * The contract that describes a table, as it is now. `home` is the warehouse's default schema, and `others` are tables
   * that a contract's name for its table may mean too. A contract for another server counts only if `server` is the
   * default, which nobody may have chosen, or if it is the one file that was named.
   */
  async describing(
    table: TableName,
    { server = DEFAULT_SERVER, home, others }: { server?: string; home?: string; others: TableName[] },
  ): Promise<Existing | undefined> {
    const same = (one: string, other: string): boolean => one.toLowerCase() === other.toLowerCase();
    const isOf = ({ servers, status }: Contract, { physicalName }: DataObject): boolean => {
      const own = servers.find(({ name }) => name === server) ?? servers[0];
      // A draft from a JSON Schema says nothing yet of where its table is.
      const isPlaced = own !== undefined || status !== 'draft';
      return possibleNames({ schema: own?.schema ?? (isPlaced ? home : undefined), name: physicalName }).some(
        ({ schema, name }) => {
          const fits = (each: TableName): boolean =>
            each.schema === undefined
              ? same(bare(basename(physicalName)), bare(each.name))
              : same(name, each.name) && same(schema ?? each.schema, each.schema);
          const isCloser = (each: TableName): boolean => each.name === name || table.name !== name;
          return fits(table) && (this.file !== undefined || !others.some((each) => fits(each) && isCloser(each)));
        },
      );
    };
    const found = this.#contracts.filter((contract) => contract.objects.some((object) => isOf(contract, object)));
    const here = found.filter(({ servers }) => servers.some(({ name }) => name === server));
    const possible = found.filter(
      ({ servers }) => server === DEFAULT_SERVER || servers.length === 0 || this.file !== undefined,
    );
    const [first, second] = here.length > 0 ? here : possible;
    if (!first) return undefined;
    if (second) throw new InputError(`Both ${first.file} and ${second.file} describe it. Name one of them as --out.`);

    const text = await readText(first.file);
    const contract = readContract(text, first.file);
    const object = contract.objects.find((each) => isOf(contract, each));
    return object && { text, contract, object };
  }

  /** An id and a file that no other contract has: the table's name, with its schema before it if that is needed. */
  async place({ schema, name }: TableName, isShared: boolean): Promise<{ id: string; file: string }> {
    const isFree = (id: string): boolean => !this.#taken.has(stemOf(id).toLowerCase());
    const long = schema === undefined ? name : `${schema}_${name}`;
    let id = isFree(name) && !isShared ? name : long;
    for (let serial = 2; !isFree(id); serial++) id = `${long}_${serial}`;
    const file = this.file ?? join(this.folder, `${stemOf(id)}.odcs.yaml`);
    if (await exists(file)) {
      const cause = this.unreadable.includes(file) ? 'It is no usable contract' : 'It describes no such table';
      throw alreadyThere(file, `${cause}, so mend it or move it away.`);
    }
    this.#taken.add(stemOf(id).toLowerCase());
    return { id, file };
  }
}

export async function create(file: string, text: string): Promise<void> {
  await explainingFailure(async () => {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text, { flag: 'wx' });
  });
}

/** In one step, so that a daemon never reads half of it, and only if nobody has changed it since it was `was`. */
export async function replace(file: string, was: string, text: string): Promise<void> {
  if ((await readText(file)) !== was)
    throw new InputError([
      { file, message: 'It was edited meanwhile, so it was left alone.', remedy: 'Run this again.' },
    ]);
  await explainingFailure(async () => {
    const real = await realpath(file);
    const draft = join(dirname(real), `.${randomUUID()}`);
    try {
      const { mode, uid, gid } = await stat(real);
      await writeFile(draft, encodedLike(await readFile(real), text), { mode, flush: true });
      // Only root may give a file away, but its group is often another user's to give.
      await chown(draft, uid, gid).catch(() => chown(draft, -1, gid).catch(() => undefined));
      await chmod(draft, mode);
      await rename(draft, real);
    } finally {
      await rm(draft, { force: true });
    }
  });
}

/** With the byte-order mark that `old` has, and in the encoding that it names. */
function encodedLike(old: Buffer, text: string): Buffer {
  const encoding = encodingOf(old, 'unmarked');
  if (encoding === 'unmarked') return Buffer.from(text);
  const bytes = Buffer.from(`\uFEFF${text}`, encoding === 'utf-8' ? 'utf8' : 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}

async function explainingFailure(write: () => Promise<void>): Promise<void> {
  await write().catch((error: unknown) => {
    throw new InputError(`The file could not be written: ${describeError(error)}.`);
  });
}
