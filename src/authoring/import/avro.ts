import { isObject, listOf, type Json } from '../../contract/json-refs.ts';
import type { LogicalType } from '../../contract/model.ts';
import { InputError } from '../../contract/problem.ts';
import { idMaker, newDraft, newField, type DraftField, type ImportDraft } from './draft.ts';
import { isNameable, textOf, withinRoom, type Room } from './json.ts';

/** ODCS has no logical type for bytes. */
const PRIMITIVES = new Map<unknown, LogicalType | undefined>([
  ['null', undefined],
  ['boolean', 'boolean'],
  ['int', 'integer'],
  ['long', 'integer'],
  ['float', 'number'],
  ['double', 'number'],
  ['string', 'string'],
  ['bytes', undefined],
]);
/** Each logical type, with the types that it may annotate. On any other, Avro says to ignore it. */
const LOGICAL: [name: RegExp, on: string[], LogicalType][] = [
  [/^(big-)?decimal$/, ['bytes', 'fixed'], 'number'],
  [/^uuid$/, ['string', 'fixed'], 'string'],
  [/^date$/, ['int'], 'date'],
  [/^time-(millis|micros)$/, ['int', 'long'], 'time'],
  [/^(local-)?timestamp-(millis|micros|nanos)$/, ['long'], 'timestamp'],
];

const isRecord = (type: unknown): type is Json => isObject(type) && (type.type === 'record' || type.type === 'error');

/** A record, a list of types, or a protocol. */
export const isAvro = (json: unknown): boolean =>
  isRecord(json) ||
  listOf(json).some(isRecord) ||
  (isObject(json) && typeof json.protocol === 'string' && Array.isArray(json.types));

/** A contract for each record at the top of the file. `others` define further types that it may name. */
export function readAvro(json: unknown, file: string, others: unknown[] = []): ImportDraft[] {
  const protocol = isObject(json) && typeof json.protocol === 'string' ? json : undefined;
  const tops = protocol ? listOf(protocol.types) : [json].flat();
  const names = new Names([...others, ...tops], textOf(protocol?.namespace) ?? '');
  const makeId = idMaker();
  const named = tops.map((top) => (typeof top === 'string' ? names.find(top, undefined) : top));
  const drafts = named.filter(isRecord).map((record) => {
    const name = textOf(record.name)?.replace(/^.*\./, '');
    if (name === undefined) throw damaged(file, 'A record has no name.');
    const id = makeId(name);
    return withinRoom(file, (room) => {
      const draft = newDraft(id, name, textOf(record.doc));
      draft.object.properties = fieldsOf(record, { file, names, room, lost: draft.lost, path: [], above: [] });
      return draft;
    });
  });
  if (drafts.length === 0) throw damaged(file, 'It defines no record.');
  return drafts;
}

const damaged = (file: string, message: string): InputError =>
  new InputError([{ file, message, remedy: 'Mend the Avro schema.' }]);

/** The named types, by Avro's rules for namespaces. */
class Names {
  readonly #types = new Map<string, Json>();
  readonly #spaces = new Map<Json, string>();

  constructor(tops: unknown[], namespace: string) {
    const queue = [{ type: tops as unknown, space: namespace }];
    for (const { type, space: outer } of queue) {
      let space = outer;
      if (isObject(type) && typeof type.name === 'string') {
        const own = typeof type.namespace === 'string' ? type.namespace : outer;
        const full = type.name.includes('.') ? type.name : `${own}.${type.name}`;
        space = full.slice(0, full.lastIndexOf('.'));
        this.#types.set(full, type);
        this.#spaces.set(type, space);
      }
      const fields = isObject(type) ? listOf(type.fields).filter(isObject) : [];
      const parts = isObject(type)
        ? [type.type, type.items, type.values, ...fields.map((field) => field.type)]
        : listOf(type);
      for (const part of parts) if (typeof part === 'object') queue.push({ type: part, space });
    }
  }

  find(name: string, within: Json | undefined): Json | undefined {
    if (name.includes('.')) return this.#types.get(name);
    return this.#types.get(`${(within && this.#spaces.get(within)) ?? ''}.${name}`) ?? this.#types.get(`.${name}`);
  }
}

interface Place {
  file: string;
  names: Names;
  room: Room;
  lost: string[];
  path: string[];
  /** The records that it lies in, outermost first. */
  above: Json[];
}

function fieldsOf(record: Json, place: Place): DraftField[] {
  const label = textOf(record.name) ?? 'A record';
  if (!Array.isArray(record.fields)) throw damaged(place.file, `${label} has no list of fields.`);
  const seen = new Set<string>();
  return listOf(record.fields).map((entry) => {
    if (!isObject(entry) || typeof entry.name !== 'string' || !isNameable(entry.name) || entry.type === undefined)
      throw damaged(place.file, `${label} has a field without a proper name or a type.`);
    if (seen.has(entry.name)) throw damaged(place.file, `${label} has the field ${entry.name} twice.`);
    seen.add(entry.name);
    const inner = { ...place, path: [...place.path, entry.name], above: [...place.above, record] };
    return fill(newField(entry.name, textOf(entry.doc)), entry.type, inner);
  });
}

function fill(field: DraftField, declared: unknown, place: Place): DraftField {
  const { names, room, path, above } = place;
  room.take();
  const lose = (what: string): DraftField => {
    place.lost.push(`${path.join('.')}: ${what}.`);
    return field;
  };
  let inner = declared;
  while (isObject(inner) && typeof inner.type === 'object') inner = inner.type;
  const branches = [inner].flat().map((each): Json => (isObject(each) ? each : { type: each }));
  const [only, ...others] = branches.filter(({ type }) => type !== 'null');
  if (only && branches.every(({ type }) => type !== 'null')) field.required = true;
  if (!only || others.length > 0)
    return lose(only ? `its type, a union of ${others.length + 1}` : 'that it is always null');

  const name = textOf(only.type) ?? '';
  const isOwn = PRIMITIVES.has(name) || ['record', 'error', 'enum', 'array', 'map', 'fixed'].includes(name);
  const type = isOwn ? only : names.find(name, above.at(-1));
  if (!type) return lose(`its type ${name}, which is not defined in this file`);
  const [kind = '', logical] = [textOf(type.type), textOf(type.logicalType)];

  const known = LOGICAL.find(([pattern, on]) => pattern.test(logical ?? '') && on.includes(kind));
  field.logicalType = known?.[2] ?? PRIMITIVES.get(kind);
  if (known && logical === 'uuid') field.logicalTypeOptions.format = 'uuid';
  if (known) return logical === 'decimal' ? lose('its precision and scale') : field;
  if (logical !== undefined) lose(`the logical type ${logical}`);

  if (kind === 'bytes' || kind === 'fixed') return lose(`its type, ${kind}`);
  if (kind === 'int') field.logicalTypeOptions.format = 'i32';
  if (kind === 'enum') {
    const validValues = listOf(type.symbols).filter((symbol) => typeof symbol === 'string');
    if (validValues.length === 0) throw damaged(place.file, `The enum of ${path.join('.')} has no symbols.`);
    field.quality.push({ metric: 'invalidValues', arguments: { validValues }, mustBe: 0 });
    return Object.assign(field, { logicalType: 'string' });
  }
  if (PRIMITIVES.has(kind)) return field;

  field.logicalType = kind === 'array' ? 'array' : 'object';
  if (kind === 'map') return lose("the type of the map's values");
  if (above.includes(type)) return lose('its fields, since it contains itself');
  if (path.length >= room.depth) return lose(`its parts, which lie over ${room.depth} deep`);
  if (kind === 'array') field.items = fill(newField(), type.items, { ...place, path: [...path, 'items'] });
  else field.properties = fieldsOf(type, place);
  return field;
}
