/** Protobuf's encoding, read straight into JSON text, as a consumer with the same schema would see it. */
import { getOrAdd } from '../../text/lists.ts';
import { SchemaError } from '../registry.ts';
import { Cursor, DEEPEST, refuse, tooDeep } from './bytes.ts';
import type { ProtoField, ProtoMessage, ProtoType } from './proto-schema.ts';
import { decimal, double, float, fraction, outOfRange, padded, timestamp } from './scalars.ts';

const [VARINT, EIGHT, SIZED, GROUP, GROUP_END, FOUR] = [0, 1, 2, 3, 4, 5];

interface Scalar {
  wire: number;
  read: (cursor: Cursor) => string;
  /** Its default, as JSON. */
  unset: string;
}

const misfit = (): never => refuse('The value does not fit its Protobuf schema.');
const low = (value: number | bigint): number =>
  typeof value === 'number' ? value | 0 : Number(BigInt.asIntN(32, value));
const signed = (value: number | bigint): number | bigint =>
  typeof value === 'number' ? value : BigInt.asIntN(64, value);
const numeric = (wire: number, read: (cursor: Cursor) => number | bigint | string): Scalar => ({
  wire,
  read: (cursor) => String(read(cursor)),
  unset: '0',
});

const SCALARS: Record<string, Scalar> = {
  int32: numeric(VARINT, (cursor) => low(cursor.varint())),
  uint32: numeric(VARINT, (cursor) => low(cursor.varint()) >>> 0),
  sint32: numeric(VARINT, (cursor) => {
    const bits = low(cursor.varint());
    return (bits >>> 1) ^ -(bits & 1);
  }),
  int64: numeric(VARINT, (cursor) => signed(cursor.varint())),
  uint64: numeric(VARINT, (cursor) => cursor.varint()),
  sint64: numeric(VARINT, (cursor) => cursor.zigzag()),
  fixed32: numeric(FOUR, (cursor) => cursor.bytes.readUInt32LE(cursor.skip(4))),
  sfixed32: numeric(FOUR, (cursor) => cursor.bytes.readInt32LE(cursor.skip(4))),
  float: numeric(FOUR, (cursor) => float(cursor.bytes.readFloatLE(cursor.skip(4)))),
  fixed64: numeric(EIGHT, (cursor) => cursor.bytes.readBigUInt64LE(cursor.skip(8))),
  sfixed64: numeric(EIGHT, (cursor) => cursor.bytes.readBigInt64LE(cursor.skip(8))),
  double: numeric(EIGHT, (cursor) => double(cursor.bytes.readDoubleLE(cursor.skip(8)))),
  bool: { wire: VARINT, read: (cursor) => String(cursor.varint() > 0), unset: 'false' },
  string: { wire: SIZED, read: (cursor) => cursor.string(cursor.varint()), unset: '""' },
  bytes: { wire: SIZED, read: (cursor) => cursor.base64(cursor.varint()), unset: '""' },
};

/** Writes a message from the JSON of its fields, in the order of their declaration. */
type Write = (fields: string[]) => string;

const first: Write = ([value = 'null']) => value;
const nanosIn = ([seconds = '0', nanos = '0']: string[]): bigint => BigInt(seconds) * 10n ** 9n + BigInt(nanos);
const isFraction = (nanos = '0'): boolean => Number(nanos) >= 0 && Number(nanos) < 1e9;
/** Three, six or nine digits, as Protobuf's own JSON has. */
const trimmed = (json: string): string => json.replace(/(\.(?:\d{3})+?)(?:000)*(?=\D)/, '$1');

/** The messages that stand for one plain value. */
const WELL_KNOWN = new Map<string, Write>([
  ...['Double', 'Float', 'Int64', 'UInt64', 'Int32', 'UInt32', 'Bool', 'String', 'Bytes', 'List'].map(
    (name): [string, Write] => [`google.protobuf.${name}Value`, first],
  ),
  ['google.protobuf.Struct', first],
  ['google.protobuf.Value', (kinds) => kinds.slice(1).find((each) => each !== 'null') ?? 'null'],
  [
    'google.protobuf.Timestamp',
    (fields) => (isFraction(fields[1]) ? trimmed(timestamp(nanosIn(fields), 9, 'Z')) : outOfRange(fields.join(' '))),
  ],
  [
    'google.protobuf.Duration',
    (fields) => {
      const nanos = nanosIn(fields);
      const size = nanos < 0 ? -nanos : nanos;
      return trimmed(`"${nanos < 0 ? '-' : ''}${size / 10n ** 9n}${fraction(Number(size % 10n ** 9n), 9)}s"`);
    },
  ],
  ['google.protobuf.FieldMask', ([paths = '[]']) => JSON.stringify((JSON.parse(paths) as string[]).join(','))],
  ['google.type.Decimal', first],
  ['google.type.Date', (parts) => `"${parts.map((part, at) => padded(Number(part), at === 0 ? 4 : 2)).join('-')}"`],
  [
    'google.type.TimeOfDay',
    (parts) => {
      if (!isFraction(parts[3])) return outOfRange(parts.join(' '));
      const clock = parts.slice(0, 3).map((part) => padded(Number(part), 2));
      return trimmed(`"${clock.join(':')}${fraction(Number(parts[3]), 9)}"`);
    },
  ],
  [
    'confluent.type.Decimal',
    ([value = '""', , scale]) => decimal(Buffer.from(value.slice(1, -1), 'base64'), Number(scale)),
  ],
]);

interface Slot {
  index: number;
  field: ProtoField;
  /** Left out, it is a message. */
  scalar?: Scalar;
  /** The other members of its oneof. */
  rivals: number[];
}

interface Plan {
  slots: Slot[];
  byNumber: Map<number, Slot>;
  write: Write;
  cost: number;
}

const plans = new WeakMap<ProtoMessage, Plan>();

function scalarOf(type: ProtoType): Scalar | undefined {
  if (type.kind === 'unknown') throw new SchemaError(`The Protobuf type ${type.name} is not defined. Import its file.`);
  if (type.kind !== 'enum') return type.kind === 'scalar' ? SCALARS[type.name] : undefined;
  const names = new Map([...type.symbols].map(([number, name]) => [number, `"${name}"`]));
  const read = (cursor: Cursor): string => {
    const number = low(cursor.varint());
    const json = names.get(number) ?? `"${number}"`;
    cursor.spend(json.length);
    return json;
  };
  return { wire: VARINT, read, unset: [...names.values()][0] ?? '"0"' };
}

function planOf(message: ProtoMessage): Plan {
  const { fields, name, isEntry } = message;
  const slots = fields.map((field, index): Slot => {
    const { oneof } = field;
    const rivals = oneof ? fields.flatMap((other, at) => (other.oneof === oneof && at !== index ? at : [])) : [];
    const rule = isEntry ? 'implicit' : field.rule;
    return { index, field: { ...field, rule }, scalar: scalarOf(field.type), rivals };
  });
  const keys = fields.map((field, index) => `${index > 0 ? ',' : ''}"${field.name}":`);
  const object: Write = (values) => `${values.reduce((json, value, at) => json + (keys[at] ?? '') + value, '{')}}`;
  const write = WELL_KNOWN.get(name) ?? object;
  const cost = write === object && !isEntry ? keys.join('').length + 2 : 8;
  return { slots, byNumber: new Map(slots.map((slot) => [slot.field.number, slot])), write, cost };
}

export function decodeProtobuf(message: ProtoMessage, bytes: Buffer, start: number): string {
  const json = readMessage(message, new Cursor(bytes, start), [start, bytes.length], 1);
  return json.startsWith('{') ? json : refuse('The value is Protobuf, but not a record.', 'notRecord');
}

function readMessage(message: ProtoMessage, cursor: Cursor, spans: number[], depth: number): string {
  const plan = getOrAdd(plans, message, () => planOf(message));
  const json = plan.write(readFields(plan, cursor, spans, depth));
  if (!json.startsWith('{') && !json.startsWith('[')) cursor.spend(Math.min(json.length, 1000));
  return json;
}

/** `spans` are starts and ends in turn. A message that is given several times is all of them, merged. */
function readFields({ slots, byNumber, cost }: Plan, cursor: Cursor, spans: number[], depth: number): string[] {
  if (depth > DEEPEST) tooDeep();
  cursor.spend(cost);
  /** For each field, the JSON of its scalars or the spans of its messages. */
  const found: ((string | number)[] | undefined)[] = [];
  for (let span = 0; span < spans.length; span += 2) {
    cursor.at = spans[span] ?? 0;
    const end = (cursor.end = spans[span + 1] ?? 0);
    while (cursor.at < end) {
      const tag = readTag(cursor);
      const [slot, wire] = [byNumber.get(tag >>> 3), tag & 7];
      if (!slot) {
        skipField(cursor, tag, depth);
        continue;
      }
      cursor.count(1);
      for (const rival of slot.rivals) found[rival] = undefined;
      const { scalar, field } = slot;
      const values = (found[slot.index] ??= []);
      if (!scalar) {
        if (wire === SIZED) values.push(cursor.skip(cursor.varint()), cursor.at);
        else if (wire === GROUP) values.push(cursor.at, skipField(cursor, tag, depth));
        else misfit();
      } else if (wire === scalar.wire) {
        values[field.rule === 'repeated' ? values.length : 0] = scalar.read(cursor);
      } else if (wire === SIZED && field.rule === 'repeated') {
        const start = cursor.skip(cursor.varint());
        [cursor.at, cursor.end] = [start, cursor.at];
        while (cursor.at < cursor.end) {
          cursor.count(1);
          values.push(scalar.read(cursor));
        }
        cursor.end = end;
      } else misfit();
    }
  }
  return slots.map((slot) => writeField(slot, found[slot.index], cursor, depth));
}

function writeField({ field, scalar }: Slot, values: unknown[] | undefined, cursor: Cursor, depth: number): string {
  const { rule, name } = field;
  if (!values && rule === 'required') refuse(`The value lacks the required field ${name}.`);
  if (!values && rule === 'optional') return 'null';
  if (scalar) {
    if (rule === 'repeated') return `[${values?.join(',') ?? ''}]`;
    if (values) return values[0] as string;
    cursor.spend(scalar.unset.length);
    return scalar.unset;
  }

  const [message, spans] = [field.type as ProtoMessage, (values ?? []) as number[]];
  if (rule !== 'repeated' && rule !== 'map') return readMessage(message, cursor, spans, depth + 1);
  const parts = new Map<string | number, string>();
  for (let at = 0; at < spans.length; at += 2) {
    const span = spans.slice(at, at + 2);
    if (rule === 'repeated') parts.set(at, readMessage(message, cursor, span, depth + 2));
    else {
      const plan = getOrAdd(plans, message, () => planOf(message));
      const [key = '""', value = 'null'] = readFields(plan, cursor, span, depth + 1);
      parts.set(key, `${key.startsWith('"') ? key : `"${key}"`}:${value}`);
    }
  }
  const json = [...parts.values()].join(',');
  return rule === 'map' ? `{${json}}` : `[${json}]`;
}

function readTag(cursor: Cursor): number {
  const tag = Number(cursor.varint());
  return tag >= 8 && tag < 2 ** 32 ? tag : misfit();
}

/** Returns where its content ends. */
function skipField(cursor: Cursor, tag: number, depth: number): number {
  const wire = tag & 7;
  if (wire === VARINT) cursor.varint();
  else if (wire === SIZED) cursor.skip(cursor.varint());
  else if (wire === EIGHT || wire === FOUR) cursor.skip(wire === FOUR ? 4 : 8);
  else if (wire !== GROUP) misfit();
  else if (depth > DEEPEST) tooDeep();
  else {
    for (;;) {
      const [end, inner] = [cursor.at, readTag(cursor)];
      if (inner === tag - GROUP + GROUP_END) return end;
      skipField(cursor, inner, depth + 1);
    }
  }
  return cursor.at;
}
