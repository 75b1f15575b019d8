import { basename, extname } from 'node:path';
import { firmPart } from '../checks/firm.ts';
import { planToRun } from '../checks/run/plan.ts';
import { readText } from '../contract/files.ts';
import type { Contract, DataObject } from '../contract/model.ts';
import { InputError } from '../contract/problem.ts';
import { departures, type Departure } from '../kafka/decode/departures.ts';
import { readProtoFile } from '../kafka/decode/files.ts';
import { importsOf } from '../kafka/decode/proto-schema.ts';
import { formatOf } from '../kafka/decode/schemas.ts';
import { asBadInput, type Reference, type Registered, type Registry, type SchemaText } from '../kafka/registry.ts';
import { parseJson } from '../text/json.ts';

/** A producer's proposed schema, judged before it is registered. */
export interface Proposal {
  ok: boolean;
  contract: string;
  departures: Departure[];
  /** Absent if no registry was asked. `version` is absent for a new subject, which takes any schema. */
  subject?: { name: string; version?: number; objections: string[] };
}

interface Terms {
  /** The name of the contract's object, or its topic. */
  table?: string;
  registry?: Registry;
  subject?: string;
}

async function readSchema(file: string): Promise<SchemaText> {
  const kind = extname(file).toLowerCase();
  if (kind === '.proto') return readProtoFile(file).catch(asBadInput);
  const text = await readText(file);
  const isAvro = kind === '.avsc' || (Object(parseJson(text)) as { type?: unknown }).type === 'record';
  return { format: isAvro ? 'avro' : 'json', label: basename(file), text, references: new Map() };
}

function objectIn({ file, objects }: Contract, table: string | undefined): DataObject {
  const [object, other] = objects.filter(({ name, physicalName }) => [undefined, name, physicalName].includes(table));
  if (object && !other) return object;
  const remedy = `Choose one with --table: ${objects.map(({ name }) => name).join(', ')}.`;
  throw new InputError([
    { file, message: object ? 'The contract has several topics.' : 'It has no such topic.', remedy },
  ]);
}

export async function judgeProposal(contract: Contract, file: string, terms: Terms): Promise<Proposal> {
  const { table, registry } = terms;
  const object = firmPart(objectIn(contract, table), planToRun(contract));
  const name = terms.subject ?? `${object.physicalName}-value`;
  const own = await readSchema(file);
  const current = await registry?.bySubject(name);
  // A type that the file only names is the one that the registered version refers to.
  const inherited = current?.format === own.format ? current.references : [];
  const schema = { ...own, references: new Map([...inherited, ...own.references]) };

  let found: Departure[];
  try {
    found = departures(object, schema, formatOf(contract.servers.find(({ type }) => type === 'kafka')?.format));
  } catch (error) {
    return asBadInput(error);
  }
  const objections =
    registry && current ? await registry.objections(name, schema, await referencesOf(own, current, registry)) : [];
  return {
    ok: objections.length === 0 && found.length === 0,
    contract: contract.id,
    departures: found,
    subject: registry && { name, version: current?.version, objections },
  };
}

/** Confluent's serializers register each import under its own path, so a new one is looked for there. */
async function referencesOf(schema: SchemaText, current: Registered, registry: Registry): Promise<Reference[]> {
  if (schema.format !== 'protobuf') return schema.format === current.format ? current.direct : [];
  const references: Reference[] = [];
  for (const name of importsOf(schema.text, schema.label)) {
    const known = current.direct.find((each) => each.name === name);
    if (!known && !schema.references.has(name)) continue;
    const subject = known?.subject ?? name;
    const version = (await registry.bySubject(subject))?.version ?? known?.version;
    if (version !== undefined) references.push({ name, subject, version });
  }
  return references;
}
