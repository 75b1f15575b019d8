import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { parseContract } from '../../src/contract/load.ts';
import { departures } from '../../src/kafka/decode/departures.ts';

const PROPERTIES = [
  { name: 'id', logicalType: 'integer', required: true },
  {
    name: 'state',
    logicalType: 'string',
    quality: [{ metric: 'invalidValues', arguments: { validValues: ['NEW'] }, mustBe: 0 }],
  },
  {
    name: 'lines',
    logicalType: 'array',
    items: { logicalType: 'object', properties: [{ name: 'price', logicalType: 'number' }] },
  },
  { name: '_kafka_timestamp', logicalType: 'timestamp' },
];

function judge(format, schema, { settings, references = {}, stated } = {}) {
  const customProperties = settings && [{ property: 'tripline', value: settings }];
  const head = { apiVersion: 'v3.1.0', kind: 'DataContract', id: 'c', version: '1.0.0', status: 'active' };
  const text = stringify({ ...head, schema: [{ name: 'events', properties: PROPERTIES, customProperties }] });
  const texts = new Map(Object.entries(references).map(([name, each]) => [name, JSON.stringify(each)]));
  const own = typeof schema === 'string' ? schema : JSON.stringify(schema);
  return departures(
    parseContract(text, 'c.yaml').objects[0],
    { format, label: 's', text: own, references: texts },
    stated,
  ).map(({ breaks, message }) => `${breaks ? 'breaks' : 'allows'}: ${message}`);
}

describe('an Avro schema', () => {
  const record = (name, fields) => ({
    type: 'record',
    name,
    fields: Object.entries(fields).flatMap(([name, type]) => (type ? { name, type } : [])),
  });
  const lines = (price) => ({ type: 'array', items: record('Line', { price }) });
  const order = (changes) => record('Order', { id: 'long', state: 'string', lines: lines('double'), ...changes });

  it.each([
    [{ more: 'int', state: ['null', 'string'] }, []],
    [{ id: undefined, ID: 'int', lines: lines({ type: 'bytes', logicalType: 'decimal', scale: 2 }) }, []],
    [{ state: undefined }, ['breaks: state is missing']],
    [{ id: 'string' }, ['breaks: id has the type string, and not integer']],
    [{ id: ['long', 'double'] }, ['breaks: id may have the type number, and not integer']],
    [{ lines: lines('string') }, ['breaks: lines[].price has the type string, and not number']],
    [{ id: ['null', 'long'] }, ['allows: id is required, but may be null']],
    [
      { state: { type: 'enum', name: 'S', symbols: ['NEW', 'OLD'] } },
      [expect.stringMatching(/^allows: state may be .?OLD/)],
    ],
  ])('with %j', (changes, expected) => {
    expect(judge('avro', order(changes))).toEqual(expected);
  });

  it('has no field that a contract forbids, or that a closed one lacks', () => {
    const settings = { closed: true, forbidden: ['ssn'] };
    expect(judge('avro', order({ SSN: 'string', more: 'int' }), { settings })).toEqual([
      'breaks: SSN is forbidden',
      'breaks: more is not declared, and the contract is closed',
    ]);
  });

  it('is of the format that the contract states, and is a record', () => {
    expect(judge('avro', order(), { stated: 'json' })).toEqual(['breaks: It is Avro, and the contract says JSON']);
    expect(judge('avro', '"string"')).toEqual(['breaks: The value is not a record']);
  });

  it('may be a choice of records, of which one has each field', () => {
    expect(judge('avro', ['Order', record('Refund', { id: 'long' })], { references: { Order: order() } })).toEqual([]);
  });
});

describe('a Protobuf file', () => {
  const file = (id) => `syntax = "proto3"; message Line { float price = 1; }
    message Other { bool id = 1; } message Order { ${id} string state = 2; repeated Line lines = 3; }`;

  it.each([
    ['uint64 id = 1;', []],
    ['google.protobuf.Int32Value id = 1;', []],
    ['', ['breaks: id is missing']],
    ['repeated int32 id = 1;', ['breaks: id has the type array, and not integer']],
    ['oneof key { int32 id = 1; }', ['allows: id is required, but may be null']],
  ])('is judged by its nearest message, with %s', (id, expected) => {
    expect(judge('protobuf', file(id))).toEqual(expected);
  });

  it('gives no verdict on a type that is not defined', () => {
    expect(() => judge('protobuf', file('Key id = 1;'))).toThrow('Key is not defined');
  });
});

describe('a JSON Schema', () => {
  const properties = {
    id: { type: 'integer' },
    state: { enum: ['NEW'] },
    lines: { type: 'array', items: { $ref: 'line.json' } },
  };
  const order = (changes, more) => ({
    type: 'object',
    required: ['id'],
    properties: { ...properties, ...changes },
    ...more,
  });
  const line = (type) => ({ references: { 'line.json': { properties: { price: { type } } } } });

  it.each([
    [order(), []],
    [order({ state: undefined }), ['breaks: state is missing']],
    [order({ state: undefined }, { patternProperties: { '^s': {} } }), []],
    [order({ id: { type: 'number' } }), ['breaks: id has the type number, and not integer']],
    [
      order({ id: { oneOf: [{ type: 'integer' }, { type: 'string' }] } }),
      ['breaks: id may have the type string, and not integer'],
    ],
    [order({}, { required: [] }), ['allows: id is required, but may be null']],
    [{ oneOf: [order(), { $ref: '#' }] }, []],
  ])('%#', (schema, expected) => {
    expect(judge('json', schema, line('number'))).toEqual(expected);
  });

  it('is followed into its references', () => {
    expect(judge('json', order(), line('boolean'))).toEqual([
      'breaks: lines[].price has the type boolean, and not number',
    ]);
  });
});
