import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { firmPart } from '../../src/checks/firm.ts';
import { planToRun } from '../../src/checks/run/plan.ts';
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

function judge(format, schema, { settings, references = {}, stated, properties = PROPERTIES, checks = [] } = {}) {
  const customProperties = settings && [{ property: 'tripline', value: settings }];
  const head = { apiVersion: 'v3.1.0', kind: 'DataContract', id: 'c', version: '1.0.0', status: 'active' };
  const text = stringify({
    ...head,
    customProperties: [{ property: 'tripline', value: { checks } }],
    schema: [{ name: 'events', properties, customProperties }],
  });
  const texts = new Map(Object.entries(references).map(([name, each]) => [name, JSON.stringify(each)]));
  const own = typeof schema === 'string' ? schema : JSON.stringify(schema);
  const contract = parseContract(text, 'c.yaml');
  return departures(
    firmPart(contract.objects[0], planToRun(contract)),
    { format, label: 's', text: own, references: texts },
    stated,
  ).map(({ message }) => message);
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
    [{ state: undefined }, ['state is missing']],
    [{ id: 'string' }, ['id has the type string, and not integer']],
    [{ id: ['long', 'double'] }, ['id may have the type number, and not integer']],
    [{ lines: lines('string') }, ['lines[].price has the type string, and not number']],
    [{ id: ['null', 'long'] }, ['id is required, but may be null']],
    [{ state: { type: 'enum', name: 'S', symbols: ['NEW', 'OLD'] } }, [expect.stringMatching(/^state may be .?OLD/)]],
  ])('with %j', (changes, expected) => {
    expect(judge('avro', order(changes))).toEqual(expected);
  });

  it.each([
    [{ mustBe: 0 }, 1],
    [{ mustBeLessOrEqualTo: 0, unit: 'percent' }, 1],
    [{ mustBe: 0, severity: 'warning' }, 0],
    [{ mustBeLessThan: 5, unit: 'percent' }, 0],
  ])('is held to a list of values only by a rule that lets nothing else pass: %j', (terms, count) => {
    const quality = [{ metric: 'invalidValues', arguments: { validValues: ['NEW'] }, ...terms }];
    const state = ['null', { type: 'enum', name: 'S', symbols: ['NEW', 'OLD'] }];
    const properties = [{ name: 'state', quality: [...quality, { metric: 'nullValues', mustBe: 0 }] }];
    expect(judge('avro', order({ state }), { properties })).toHaveLength(count);
  });

  it('has no field that a contract forbids, or that a closed one lacks', () => {
    const settings = { closed: true, forbidden: ['ssn'] };
    expect(judge('avro', order({ SSN: 'string', more: 'int' }), { settings })).toEqual([
      'SSN is forbidden',
      'more is not declared, and the contract is closed',
    ]);
  });

  it.each([
    [{ match: 'closed', severity: 'warning' }, 'more'],
    [{ match: 'forbidden', severity: 'info' }, 'ssn'],
    [{ match: 'events.id.required', tolerance: '1%' }, 'id'],
    [{ match: 'invalidValues', severity: 'warning' }, 'state'],
    [{ match: 'events.lines.items.price.type', severity: 'warning' }, 'lines[].price'],
  ])('may allow what a record may do without a breach: %j', (setting, field) => {
    const state = { type: 'enum', name: 'S', symbols: ['OLD'] };
    const schema = order({ id: ['null', 'long'], state, lines: lines('string'), ssn: 'string', more: 'int' });
    const settings = { closed: field !== 'ssn', forbidden: ['ssn'] };
    const fields = (checks) => judge('avro', schema, { settings, checks }).map((message) => message.split(' ')[0]);
    expect(fields([])).toContain(field);
    expect(fields([setting])).toEqual(fields([]).filter((each) => each !== field));
  });

  it('is of the format that the contract states, and is a record', () => {
    expect(judge('avro', order(), { stated: 'json' })).toEqual(['It is Avro, and the contract says JSON']);
    expect(judge('avro', '"string"')).toEqual(['The value is not a record']);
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
    ['', ['id is missing']],
    ['repeated int32 id = 1;', ['id has the type array, and not integer']],
    ['oneof key { int32 id = 1; }', ['id is required, but may be null']],
  ])('is judged by its nearest message, with %s', (id, expected) => {
    expect(judge('protobuf', file(id))).toEqual(expected);
  });

  it('is judged by the record, where only a part of that is named like the object', () => {
    const envelope = 'message Sent { int64 id = 1; string state = 2; repeated Event lines = 3; }';
    expect(judge('protobuf', `syntax = "proto3"; ${envelope} message Event { float price = 1; }`)).toEqual([]);
    expect(judge('protobuf', `${file('int64 id = 1;')} message Event { int64 id = 1; }`)).toHaveLength(2);
  });

  it.each([
    ['STATE_UNSPECIFIED', []],
    ['OLD', [expect.stringMatching(/^state may be .?OLD/)]],
  ])('may have a value for an enum that is not set: %s', (first, expected) => {
    const text = file(`int64 id = 1; enum State { ${first} = 0; NEW = 1; }`).replace('string state', 'State state');
    expect(judge('protobuf', text)).toEqual(expected);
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
    [order({ state: undefined }), ['state is missing']],
    [order({ state: undefined }, { patternProperties: { '^s': {} } }), []],
    [order({ id: { type: 'number' } }), ['id has the type number, and not integer']],
    [
      order({ id: { oneOf: [{ type: 'integer' }, { type: 'string' }] } }),
      ['id may have the type string, and not integer'],
    ],
    [order({}, { required: [] }), ['id is required, but may be null']],
    [{ oneOf: [order(), { $ref: '#' }] }, []],
  ])('%#', (schema, expected) => {
    expect(judge('json', schema, line('number'))).toEqual(expected);
  });

  it('is followed into its references', () => {
    expect(judge('json', order(), line('boolean'))).toEqual(['lines[].price has the type boolean, and not number']);
  });
});
