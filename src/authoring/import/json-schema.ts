import { basename } from 'node:path';
import { isLosslessNumber } from 'lossless-json';
import { allowsNull, isObject, listOf, References, typesIn, valuesOf, type Json } from '../../contract/json-refs.ts';
import type { LogicalType } from '../../contract/model.ts';
import { InputError } from '../../contract/problem.ts';
import { idMaker, newDraft, newField, type DraftField, type ImportDraft } from './draft.ts';
import { isListed, isNameable, textOf, withinRoom, type Room } from './json.ts';

const TYPES = ['string', 'integer', 'number', 'boolean', 'object', 'array'] as const;
const TIMES = new Map<unknown, LogicalType>([
  ['date', 'date'],
  ['date-time', 'timestamp'],
  ['time', 'time'],
]);
const FORMATS =
  `email idn-email uuid uri uri-reference iri iri-reference url hostname idn-hostname ipv4 ipv6 duration byte
  json-pointer relative-json-pointer`.split(/\s+/);
const WIDTHS = new Map<unknown, string>([
  ['int32', 'i32'],
  ['int64', 'i64'],
]);
const NUMERIC = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'];
/** The keywords that are options of the same name in ODCS. */
const OPTIONS: Partial<Record<LogicalType, string[]>> = {
  string: ['minLength', 'maxLength', 'pattern'],
  integer: NUMERIC,
  number: NUMERIC,
  array: ['minItems', 'maxItems', 'uniqueItems'],
  object: ['minProperties', 'maxProperties'],
};
/** Those that are read for any type, and those that demand nothing. */
const SETTLED = new Set(
  `type enum const nullable $ref allOf anyOf oneOf $schema $id id $anchor $comment $defs definitions title description
   default examples example deprecated readOnly writeOnly`.split(/\s+/),
);

/** A schema of a record, or of a list of records, makes one contract. A file of definitions alone makes one for each. */
export function readJsonSchema(root: Json, file: string, others?: Map<string, unknown>): ImportDraft[] {
  const references = new References(root, others);
  const recordIn = (schema: unknown): unknown[] | undefined => {
    const { parts } = references.conjunction([schema]);
    const candidates = [[schema], parts.map(({ items }) => items)];
    return candidates.find((each) =>
      references
        .conjunction(each)
        .parts.some(({ properties }) => isObject(properties) && Object.keys(properties).length > 0),
    );
  };
  const own = textOf(root.title) ?? basename(file).replace(/(\.schema)?\.\w+$/i, '');
  const definitions = [root.$defs, root.definitions].filter(isObject).flatMap((each) => Object.entries(each));
  const refusal = (cause?: string): InputError => {
    const message = `The JSON Schema describes no record with properties.${cause ? ` Not understood: ${cause.replace(/\.$/, '')}.` : ''}`;
    return new InputError([{ file, message, remedy: 'Give the schema of one row, with its references bundled in.' }]);
  };
  const makeId = idMaker();
  const drafts = (recordIn(root) ? [[own, root] as const] : definitions).flatMap(([name, schema]) => {
    const record = recordIn(schema);
    if (!record) return [];
    const id = makeId(name);
    return withinRoom(file, (room) => {
      const draft = newDraft(id, name.replace(/[^\p{L}\p{M}\p{N}_-]+/gu, '_') || id);
      const { properties = [], description, logicalTypeOptions, quality } = readRecord(record, references, room, draft);
      for (const key of Object.keys(logicalTypeOptions)) draft.lost.push(`The record: ${key}.`);
      if (quality.length > 0) draft.lost.push('The record: enum.');
      if (record[0] !== schema && isObject(schema))
        for (const key of Object.keys(schema))
          if (!SETTLED.has(key) && key !== 'items') draft.lost.push(`The list: ${key}.`);
      if (properties.length === 0) throw refusal(draft.lost[0]);
      draft.head.description = { purpose: description };
      draft.object.properties = properties;
      return draft;
    });
  });
  if (drafts.length > 0) return drafts;
  throw refusal(references.conjunction([root]).lost[0]);
}

interface Place {
  path: string[];
  /** The schemas with parts that each field above was made from. */
  above: Json[][];
  /** Whether its parent lists it as required. */
  listed?: boolean;
}

/** The whole record, as one field. What it cannot carry over is noted in `draft`. */
function readRecord(record: unknown[], references: References, room: Room, draft: ImportDraft): DraftField {
  function readField(name: string | undefined, schemas: unknown[], place: Place): DraftField {
    room.take();
    const all = references.conjunction(schemas);
    const { parts } = all;
    const lose = (what: string): void => void draft.lost.push(`${place.path.join('.') || 'The record'}: ${what}.`);
    all.lost.forEach(lose);

    const field = newField(name, parts.map(({ description }) => textOf(description)).find(Boolean));
    const values = valuesOf(parts);
    const type = (field.logicalType = typeOf(parts, values, lose));
    if (place.listed && !allowsNull(all)) field.required = true;
    const listed = values?.filter((value) => value !== null);
    if (listed?.length && listed.every(isListed))
      field.quality.push({ metric: 'invalidValues', arguments: { validValues: listed }, mustBe: 0 });
    else if (listed) lose('its enum or const, which is no list of plain values');

    const read = new Set(type === 'object' ? ['properties', 'required'] : []);
    for (const part of parts) {
      for (const [key, value] of Object.entries(part)) {
        if (SETTLED.has(key) || (read.has(key) && typeof value === 'object')) continue;
        if (key === 'items' && type === 'array' && !Array.isArray(value) && !('prefixItems' in part)) continue;
        if (key === 'additionalProperties' && (value === true || (isObject(value) && Object.keys(value).length === 0)))
          continue;
        const closes = /^(additional|unevaluated)Properties$/.test(key) && value === false;
        if (closes && place.path.length === 0 && !parts.some((each) => 'patternProperties' in each))
          draft.closed = true;
        else if (!setOption(field, part, key)) lose(key === 'format' ? `the format ${String(value)}` : key);
      }
    }

    const holders = parts.filter((part) => 'properties' in part || 'items' in part);
    if (holders.length === 0 && !parts.some((part) => Array.isArray(part.required))) return field;
    if (
      holders.length > 0 &&
      place.above.some((other) => other.length === holders.length && holders.every((each) => other.includes(each)))
    )
      lose('its parts, since it contains itself');
    else if (place.path.length >= room.depth) lose(`its parts, which lie over ${room.depth} deep`);
    else readParts(field, parts, { path: place.path, above: [...place.above, holders] }, lose);
    return field;
  }

  function readParts(field: DraftField, parts: Json[], { path, above }: Place, lose: (what: string) => void): void {
    if (field.logicalType === 'array') {
      const items = parts.flatMap((part) => (isObject(part.items) && !('prefixItems' in part) ? part.items : []));
      if (items.length > 0)
        field.items = readField(undefined, items, { path: [...path, 'items'], above, listed: true });
    }
    if (field.logicalType !== 'object') return;
    const required = new Set(parts.flatMap((part) => listOf(part.required).filter((name) => typeof name === 'string')));
    const byName = new Map<string, unknown[]>();
    for (const [name, schema] of parts.flatMap(({ properties }) =>
      isObject(properties) ? Object.entries(properties) : [],
    ))
      byName.set(name, [...(byName.get(name) ?? []), schema]);
    for (const name of required) byName.set(name, byName.get(name) ?? []);
    field.properties = [...byName].flatMap(([name, schemas]) => {
      if (isNameable(name) && !schemas.includes(false))
        return readField(name, schemas, { path: [...path, name], above, listed: required.has(name) });
      lose(`the property "${name}"`);
      return [];
    });
  }

  return readField(undefined, record, { path: [], above: [] });
}

function typeOf(parts: Json[], values: unknown[] | undefined, lose: (what: string) => void): LogicalType | undefined {
  const stated = parts.map(typesIn).filter((types) => types !== undefined);
  if (stated.length === 0) {
    if (parts.some((part) => 'properties' in part)) return 'object';
    if (parts.some((part) => 'items' in part)) return 'array';
    return values?.every((value) => typeof value === 'string' || value === null) ? 'string' : undefined;
  }
  const allowed = TYPES.filter((type) =>
    stated.every((types) => types.includes(type) || (type === 'integer' && types.includes('number'))),
  );
  const [type, other] = allowed.filter((each) => each !== 'integer' || !allowed.includes('number'));
  if (type === 'string' && !other) return parts.map(({ format }) => TIMES.get(format)).find(Boolean) ?? type;
  if (type && !other) return type;
  lose(`its type, ${[...new Set(stated.flat().map((each) => textOf(each) ?? '?'))].join(' or ')}`);
  return undefined;
}

/** Whether the field now demands all that the keyword does. */
function setOption(field: DraftField, part: Json, keyword: string): boolean {
  const { logicalType: type, logicalTypeOptions: options } = field;
  let [key, value] = [keyword, part[keyword]];
  if (key === 'format') {
    if (type === 'number' && (value === 'float' || value === 'double')) return true;
    if (type && TIMES.get(value) === type) {
      // The type alone would take any spelling, and a time without the offset that RFC 3339 demands.
      Object.assign(options, { format: value }, type !== 'date' && { timezone: true });
      return true;
    }
    const format = type === 'integer' ? WIDTHS.get(value) : FORMATS.find((each) => type === 'string' && each === value);
    options.format ??= format;
    return format !== undefined && options.format === format;
  }
  if (!type || !OPTIONS[type]?.includes(key)) return false;
  // Up to draft 4, the exclusive keys were switches on the others.
  if (key.startsWith('exclusive') && typeof value === 'boolean') return true;
  const exclusive = `exclusiveM${key.slice(1)}`;
  if (part[exclusive] === true) key = exclusive;

  const fits =
    key === 'pattern'
      ? typeof value === 'string'
      : key === 'uniqueItems'
        ? typeof value === 'boolean'
        : isLosslessNumber(value);
  if (!fits || !isListed(value)) return false;
  const earlier = options[key];
  if (isListed(earlier) && String(earlier) !== String(value)) {
    if (!/min|max/i.test(key)) return false;
    if (/min/i.test(key) === Number(String(earlier)) > Number(String(value))) value = earlier;
  }
  options[key] = value as typeof earlier;
  return true;
}
