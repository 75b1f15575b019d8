import { realpath } from 'node:fs/promises';
import { basename, dirname, extname, isAbsolute, join, resolve, sep } from 'node:path';
import { readText } from '../../contract/files.ts';
import { SchemaError, type SchemaText } from '../registry.ts';
import { importsOf } from './proto-schema.ts';

const LARGEST = 4 * 2 ** 20;
const MOST_IMPORTS = 200;

/**
 * A `.proto` file with its imports. An import is a path from the root of a tree of such files, so it is looked for in
 * the file's folder and then in those above it, up to `root` if there is one. What is not found is left out: its types
 * are then unknown, unless they are built in.
 */
export async function readProtoFile(file: string, root?: string): Promise<SchemaText> {
  const references = new Map<string, string>();
  const seen = new Set<string>();
  const folders = [resolve(dirname(file))];
  for (const folder of folders)
    if (folder !== dirname(folder) && folder !== (root && resolve(root))) folders.push(dirname(folder));
  const inside = root && join(await realpath(root), sep);

  async function follow(text: string, label: string): Promise<void> {
    for (const name of importsOf(text, label)) {
      if (seen.has(name) || isAbsolute(name) || extname(name) !== '.proto' || name.split(/[/\\]/).includes('..'))
        continue;
      if (seen.add(name).size > MOST_IMPORTS) throw new SchemaError(`${file} has over ${MOST_IMPORTS} imports.`);
      for (const folder of folders) {
        const path = await realpath(join(folder, name)).catch(() => undefined);
        // A link may lead to a file of any kind, whose words a message about its syntax would quote.
        if (path === undefined || extname(path) !== '.proto' || (inside && !path.startsWith(inside))) continue;
        const imported = await readText(path, LARGEST);
        await follow(imported, name);
        references.set(name, imported);
        break;
      }
    }
  }
  const text = await readText(file, LARGEST);
  await follow(text, basename(file));
  return { format: 'protobuf', label: basename(file), text, references };
}

/** The schema of a topic whose values carry no id, if the folder has one. */
export async function readTopicSchema(folder: string, topic: string): Promise<SchemaText | undefined> {
  // A contract names the topic, and must not lead out of the folder with it.
  if (!/^[\w.-]+$/.test(topic)) return undefined;
  const exists = (path: string): Promise<boolean> => realpath(path).then(Boolean, () => false);
  if (!(await exists(folder))) throw new SchemaError(`The folder of schemas, ${folder}, is not there.`);
  const [avro, proto] = [join(folder, `${topic}.avsc`), join(folder, `${topic}.proto`)];
  if (await exists(proto)) return readProtoFile(proto, folder);
  if (!(await exists(avro))) return undefined;
  return { format: 'avro', label: basename(avro), text: await readText(avro, LARGEST), references: new Map() };
}
