/** Avro's binary encoding, read straight into JSON text. Libraries round longs, and trust a hostile count. */
import type { AvroType } from './avro-schema.ts';
import { Cursor, DEEPEST, refuse, tooDeep } from './bytes.ts';
import { date, decimal, double, float, time, timestamp } from './scalars.ts';

type Read = (cursor: Cursor, depth: number) => string;

const misfit = (): never => refuse('The value does not fit its Avro schema.');

export function avroDecoder(type: AvroType): (bytes: Buffer, start: number) => string {
  const isRecord = ({ kind }: AvroType): boolean => kind === 'record';
  const records = new Map<AvroType, Read>();
  const notRecord = (): never => refuse('The value is Avro, but not a record.', 'notRecord');
  const top = (each: AvroType): Read => (isRecord(each) || each.kind === 'map' ? reader(each, records) : notRecord);
  const read = type.kind === 'union' ? union(type.branches.map(top)) : top(type);
  return (bytes, start) => {
    const cursor = new Cursor(bytes, start);
    const json = read(cursor, 1);
    return cursor.at === cursor.end ? json : refuse('The value goes on after its schema has ended.');
  };
}

function int(cursor: Cursor): number {
  const value = Number(cursor.zigzag());
  return value === (value | 0) ? value : misfit();
}

const union =
  (branches: Read[]): Read =>
  (cursor, depth) =>
    (branches[int(cursor)] ?? misfit)(cursor, depth);

const slice = (cursor: Cursor, length: number | bigint): Buffer =>
  cursor.bytes.subarray(cursor.skip(length), cursor.at);

/** Calls `each` for the items of an array or a map. */
function blocks(cursor: Cursor, depth: number, each: () => void): void {
  if (depth > DEEPEST) tooDeep();
  for (let count = Number(cursor.zigzag()); count !== 0; count = Number(cursor.zigzag())) {
    // A negative count is followed by the block's size.
    if (count < 0) cursor.zigzag();
    cursor.count(Math.abs(count));
    for (let left = Math.abs(count); left > 0; left--) each();
  }
}

function reader(type: AvroType, records: Map<AvroType, Read>): Read {
  switch (type.kind) {
    case 'null':
      return (cursor) => (cursor.spend(4), 'null');
    case 'boolean':
      return (cursor) => ['false', 'true'][cursor.bytes.readUInt8(cursor.skip(1))] ?? misfit();
    case 'int':
      if (type.logical === 'date') return (cursor) => date(int(cursor));
      return type.logical ? (cursor) => time(int(cursor), 3) : (cursor) => String(int(cursor));
    case 'long': {
      const { logical } = type;
      if (logical === undefined) return (cursor) => String(cursor.zigzag());
      if (logical === 'time-micros') return (cursor) => time(cursor.zigzag(), 6);
      const digits = logical.endsWith('millis') ? 3 : logical.endsWith('micros') ? 6 : 9;
      const zone = logical.startsWith('local') ? '' : 'Z';
      return (cursor) => (cursor.spend(20), timestamp(cursor.zigzag(), digits, zone));
    }
    case 'float':
      return (cursor) => float(cursor.bytes.readFloatLE(cursor.skip(4)));
    case 'double':
      return (cursor) => double(cursor.bytes.readDoubleLE(cursor.skip(8)));
    case 'string':
      return (cursor) => cursor.string(cursor.zigzag());
    case 'bytes':
    case 'fixed': {
      const { logical, scale = 0 } = type;
      const length = (cursor: Cursor): number | bigint => (type.kind === 'fixed' ? type.size : cursor.zigzag());
      if (logical === undefined) return (cursor) => cursor.base64(length(cursor));
      return (cursor) => {
        const bytes = slice(cursor, length(cursor));
        if (logical === 'uuid') return `"${uuid(bytes)}"`;
        const inner = new Cursor(bytes, 0);
        const text = logical === 'decimal' ? decimal(bytes, scale) : decimal(slice(inner, inner.zigzag()), int(inner));
        cursor.spend(text.length);
        return text;
      };
    }
    case 'enum':
      return union(type.symbols.map((symbol) => JSON.stringify(symbol)).map(constant));
    case 'union':
      return union(type.branches.map((each) => reader(each, records)));
    case 'array': {
      const item = reader(type.of, records);
      return (cursor, depth) => {
        const items: string[] = [];
        blocks(cursor, depth, () => items.push(item(cursor, depth + 1)));
        return `[${items.join(',')}]`;
      };
    }
    case 'map': {
      const value = reader(type.of, records);
      return (cursor, depth) => {
        // The last of a repeated key counts.
        const entries = new Map<string, string>();
        blocks(cursor, depth, () => {
          const key = cursor.string(cursor.zigzag());
          entries.set(key, `${key}:${value(cursor, depth + 1)}`);
        });
        return `{${[...entries.values()].join(',')}}`;
      };
    }
    case 'record':
      return records.get(type) ?? recordReader(type, records);
  }
}

const constant =
  (json: string): Read =>
  (cursor) => (cursor.spend(json.length), json);

export const uuid = (bytes: Buffer): string =>
  bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');

function recordReader(type: AvroType & { kind: 'record' }, records: Map<AvroType, Read>): Read {
  const keys = type.fields.map(({ name }, index) => `${index > 0 ? ',' : ''}${JSON.stringify(name)}:`);
  const cost = keys.join('').length + 2;
  // Made at first use, since a record may contain itself.
  let fields: { key: string; read: Read }[] | undefined;
  const record: Read = (cursor, depth) => {
    if (depth > DEEPEST) tooDeep();
    cursor.spend(cost);
    cursor.count(keys.length);
    fields ??= type.fields.map((field, index) => ({ key: keys[index] ?? '', read: reader(field.type, records) }));
    let json = '{';
    for (const { key, read } of fields) json += key + read(cursor, depth + 1);
    return `${json}}`;
  };
  records.set(type, record);
  return record;
}
