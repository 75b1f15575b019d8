import protobuf, { type Field, type NamespaceBase, type ReflectionObject, type Type } from 'protobufjs';
import { clipLine } from '../../text/words.ts';
import { SchemaError, type SchemaText } from '../registry.ts';

/** A message with its names resolved, so it may contain itself. */
export interface ProtoMessage {
  kind: 'message';
  /** In full, without a leading dot. */
  name: string;
  comment?: string;
  fields: ProtoField[];
  /** The messages declared within it, in order. */
  nested: ProtoMessage[];
  /** Whether it only stands for the entries of a map. */
  isEntry: boolean;
  /** The names of its options, and of those of its oneofs. */
  options?: string[];
}

export type ProtoType =
  | ProtoMessage
  | { kind: 'enum'; symbols: Map<number, string> }
  | { kind: 'scalar'; name: string }
  /** Not defined in any file that was given. */
  | { kind: 'unknown'; name: string };

export interface ProtoField {
  name: string;
  number: number;
  comment?: string;
  /** For a map, the message of one entry, with the fields `key` and `value`. */
  type: ProtoType;
  /** An `implicit` field that is not set has its type's default. An `optional` one is null. */
  rule: 'implicit' | 'optional' | 'required' | 'repeated' | 'map';
  oneof?: string;
  /** The names of its options, such as rules of validation. */
  options: string[];
}

const numbered = (symbols: string): string =>
  symbols
    .split(' ')
    .map((symbol, number) => `${symbol} = ${number};`)
    .join(' ');

/** The types that every registry knows without a reference, by package, as far as their encoding goes. */
const BUILT_IN = {
  'google.protobuf': `
    message Timestamp { int64 seconds = 1; int32 nanos = 2; }
    message Duration { int64 seconds = 1; int32 nanos = 2; }
    message Any { string type_url = 1; bytes value = 2; }
    message Empty {}
    message FieldMask { repeated string paths = 1; }
    message Struct { map<string, Value> fields = 1; }
    message ListValue { repeated Value values = 1; }
    enum NullValue { NULL_VALUE = 0; }
    message Value { oneof kind { NullValue null_value = 1; double number_value = 2; string string_value = 3;
      bool bool_value = 4; Struct struct_value = 5; ListValue list_value = 6; } }
    ${['Double', 'Float', 'Int64', 'UInt64', 'Int32', 'UInt32', 'Bool', 'String', 'Bytes']
      .map((name) => `message ${name}Value { ${name.toLowerCase()} value = 1; }`)
      .join(' ')}`,
  'google.type': `
    message Date { int32 year = 1; int32 month = 2; int32 day = 3; }
    message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }
    message Decimal { string value = 1; }
    message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }
    message LatLng { double latitude = 1; double longitude = 2; }
    message Fraction { int64 numerator = 1; int64 denominator = 2; }
    message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }
    message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }
    message Expr { string expression = 1; string title = 2; string description = 3; string location = 4; }
    message TimeZone { string id = 1; string version = 2; }
    message DateTime { int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5;
      int32 seconds = 6; int32 nanos = 7; oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }
    message PostalAddress { int32 revision = 1; string region_code = 2; string language_code = 3; string postal_code = 4;
      string sorting_code = 5; string administrative_area = 6; string locality = 7; string sublocality = 8;
      repeated string address_lines = 9; repeated string recipients = 10; string organization = 11; }
    enum DayOfWeek { ${numbered('DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY')} }
    enum Month { ${numbered('MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER')} }
    enum CalendarPeriod { ${numbered('CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR')} }
    message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }`,
  'confluent.type': 'message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }',
};

const SCALAR = /^(double|float|bool|string|bytes|([su]?int|s?fixed)(32|64))$/;

function parseFile(text: string, label: string): protobuf.IParserResult {
  try {
    return protobuf.parse(text, { keepCase: true, alternateCommentMode: true });
  } catch (error) {
    throw new SchemaError(`The Protobuf in ${label} cannot be read: ${clipLine((error as Error).message, 200)}.`);
  }
}

export function importsOf(text: string, label: string): string[] {
  const { imports = [], weakImports = [] } = parseFile(text, label);
  return [...imports, ...weakImports];
}

/** Whether a field that is not set can be told from one with its default. */
function presenceOf(field: Field): string {
  for (let at: ReflectionObject | null = field; at; at = at.parent) {
    const { field_presence: stated } = Object(at.options?.features) as { field_presence?: string };
    if (stated) return stated;
    if ((at as { _edition?: string })._edition === 'proto3') return 'IMPLICIT';
  }
  return 'EXPLICIT';
}

/** The messages at the top of the file, in order. */
export function parseProto({ label, text, references }: SchemaText): ProtoMessage[] {
  const types = new Map<string, ProtoType>();
  const declared: [Type, ProtoMessage][] = [];
  const declare = (space: NamespaceBase): ProtoMessage[] =>
    space.nestedArray.flatMap((each): ProtoMessage[] => {
      const name = each.fullName.slice(1);
      if (each instanceof protobuf.Enum) {
        const symbols = new Map<number, string>();
        for (const [symbol, number] of Object.entries(each.values)) symbols.set(number, symbols.get(number) ?? symbol);
        types.set(name, { kind: 'enum', symbols });
      }
      if (!(each instanceof protobuf.Type)) return each instanceof protobuf.Namespace ? declare(each) : [];
      const [comment, isEntry] = [each.comment ?? undefined, each.options?.map_entry === true];
      const options = [each, ...each.oneofsArray].flatMap((part) => Object.keys(part.options ?? {}));
      const nested = declare(each);
      const message: ProtoMessage = { kind: 'message', name, comment, fields: [], nested, isEntry, options };
      types.set(name, message);
      declared.push([each, message]);
      return [message];
    });

  for (const [name, source] of references) declare(parseFile(source, `${name}, which ${label} imports,`).root);
  const own = declare(parseFile(text, label).root);
  // Last, since the decoder relies on their fields being just so.
  for (const [name, body] of Object.entries(BUILT_IN))
    declare(parseFile(`syntax = "proto3"; package ${name}; ${body}`, name).root);

  const find = (name: string, within: string): ProtoType => {
    if (SCALAR.test(name)) return { kind: 'scalar', name };
    const scopes = name.startsWith('.') ? [] : within.split('.');
    for (let length = scopes.length; length >= 0; length--) {
      const found = types.get([...scopes.slice(0, length), name.replace(/^\./, '')].join('.'));
      if (found) return found;
    }
    return { kind: 'unknown', name };
  };
  for (const [type, message] of declared)
    message.fields = type.fieldsArray.map((field) => readField(field, find(field.type, message.name)));
  return own;
}

function readField(field: Field, type: ProtoType): ProtoField {
  const { name, id: number, partOf } = field;
  const own = { name, number, comment: field.comment ?? undefined, options: Object.keys(field.options ?? {}) };
  if (field instanceof protobuf.MapField) {
    const fields: ProtoField[] = [
      { name: 'key', number: 1, type: { kind: 'scalar', name: field.keyType }, rule: 'implicit', options: [] },
      { name: 'value', number: 2, type, rule: 'implicit', options: [] },
    ];
    return { ...own, rule: 'map', type: { kind: 'message', name, fields, nested: [], isEntry: true } };
  }
  if (field.repeated) return { ...own, type, rule: type.kind === 'message' && type.isEntry ? 'map' : 'repeated' };
  const presence = presenceOf(field);
  if ((field as { rule?: string }).rule === 'required' || presence === 'LEGACY_REQUIRED')
    return { ...own, type, rule: 'required' };
  const isImplicit = presence === 'IMPLICIT' && !partOf && (type.kind === 'scalar' || type.kind === 'enum');
  const oneof = field.options?.proto3_optional ? undefined : partOf?.name;
  return { ...own, type, rule: isImplicit ? 'implicit' : 'optional', oneof };
}

export const shortName = ({ name }: ProtoMessage): string => name.slice(name.lastIndexOf('.') + 1);

/** Those that are no other's part, and so may be a topic's records. */
export function recordsAmong(messages: ProtoMessage[]): ProtoMessage[] {
  const parts = new Set<ProtoType>();
  const note = (message: ProtoMessage, top: ProtoMessage): void => {
    for (const { type, rule } of message.fields) {
      const part = rule === 'map' && type.kind === 'message' ? type.fields[1]?.type : type;
      if (part && part !== top) parts.add(part);
    }
    for (const inner of message.nested) note(inner, top);
  };
  for (const message of messages) note(message, message);
  const records = messages.filter((message) => !parts.has(message));
  return records.length > 0 ? records : messages;
}

/** The message that is named like a contract's object, if one is. */
export function messageNamed(messages: ProtoMessage[], object = ''): ProtoMessage | undefined {
  const plain = (name: string): string => name.replace(/[_-]|s$/g, '').toLowerCase();
  return messages.find((each) => [each.name, shortName(each)].map(plain).includes(plain(object)));
}

export const messageFor = (messages: ProtoMessage[], object?: string): ProtoMessage | undefined =>
  messageNamed(messages, object) ?? recordsAmong(messages)[0];
