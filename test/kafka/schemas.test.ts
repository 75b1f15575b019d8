import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Schemas } from '../../src/kafka/decode/schemas.ts';
import { SchemaError } from '../../src/kafka/registry.ts';
import { many, odd, onTopic, useTopics, values } from '../checks/topic-support.ts';
import { expectSound } from '../support/odcs.ts';
import { startRegistry } from '../support/registry.ts';
import { describeWith, freePort } from '../support/servers.ts';
import { scratch, tripline } from '../support/tripline.ts';

const hex = (text) => Buffer.from(text, 'hex');
const framed = (id, rest) => hex(`00${id.toString(16).padStart(8, '0')}${rest}`);
const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});

const ORDER = record('Order', { id: 'long', note: ['null', 'string'] });
const SHOP = `syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto";
  enum State { NEW = 0; PAID = 1; }
  message Cart { int64 id = 1; }
  message Order { int64 id = 1; State state = 2; google.protobuf.Timestamp at = 3; map<string, string> tags = 4;
    message Note { string text = 1; } message Line { string sku = 1; } }`;
/** What Confluent's serializers for JavaScript (1.10.1) made of those schemas: message indexes, then the payload. */
const SERIALIZED = [
  ['PROTOBUF', '00', '0801', '{"id":1}'],
  [
    'PROTOBUF',
    '0202',
    '08818080808080801010011a0b0880f2d6ca0610c096b10222060a0161120162',
    '{"id":9007199254740993,"state":"PAID","at":"2026-01-01T00:00:00.005Z","tags":{"a":"b"}}',
  ],
  ['PROTOBUF', '040202', '0a0178', '{"sku":"x"}'],
  ['AVRO', '', '0e0204c3a9', '{"id":7,"note":"é"}'],
  ['JSON', '', '7b226964223a377d', '{"id":7}'],
];
const TEXTS = {
  PROTOBUF: SHOP,
  AVRO: JSON.stringify(ORDER),
  JSON: '{"$schema":"http://json-schema.org/draft-07/schema#"}',
};

function decoderOf(settings, topic = {}) {
  const schemas = new Schemas(settings);
  onTestFinished(() => schemas.close());
  return schemas.decoder({ topic: 'orders', ...topic });
}

/** A double, for what the real registry here lacks (GUIDs and logins) or cannot be made to do. */
async function double(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    const [status, body] = answer(request);
    response.writeHead(status).end(JSON.stringify(body));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

describe('a schema in a folder', () => {
  it('reads plain values, even one that starts with a zero', async () => {
    const { folder } = scratch({ 'orders.avsc': TEXTS.AVRO });
    expect((await decoderOf({ folder })).decode(hex('0000'))).toBe('{"id":0,"note":null}');
  });

  it('is the message that is named like the object, with its imports', async () => {
    const { folder } = scratch({
      'orders.proto':
        'syntax = "proto3"; import "common/id.proto"; message Cart {} message Order { common.Id id = 1; }',
      'common/id.proto': 'syntax = "proto3"; package common; message Id { int32 n = 1; }',
    });
    expect((await decoderOf({ folder }, { message: 'orders' })).decode(hex('0a020805'))).toBe('{"id":{"n":5}}');
  });

  it('is never a file outside it', async () => {
    const imports = ['../id', 'id', 'link'].map((name) => `import "${name}.proto";`).join('');
    const { folder: home } = scratch({
      'in/orders.proto': `syntax = "proto3"; ${imports} message Order { Id id = 1; }`,
      'id.proto': 'syntax = "proto3"; message Id {}',
    });
    symlinkSync(join(home, 'id.proto'), join(home, 'in/link.proto'));
    const folder = join(home, 'in');
    const decoder = await decoderOf({ folder });
    expect(() => decoder.decode(hex(''))).toThrow('Id is not defined');
    await expect(decoderOf({ folder }, { topic: '../id', format: 'protobuf' })).rejects.toThrow('without a schema');
  });
});

describe('a registry', () => {
  it.each(SERIALIZED)('gives the %s schema whose GUID is in a header', async (schemaType, indexes, payload, json) => {
    const path = '/schemas/guids/9ceb4fc2-e863-4782-99c7-35db3daa4547';
    const { url } = await double((request) =>
      request.url === path ? [200, { schemaType, schema: TEXTS[schemaType] }] : [500],
    );
    const headers = [[Buffer.from('__value_schema_id'), hex(`019ceb4fc2e863478299c735db3daa4547${indexes}`)]];
    expect(await (await decoderOf({ registry: { url } })).decode(hex(payload), headers)).toBe(json);
  });

  it.each([
    [500, { error_code: 50001 }],
    [401, { error_code: 40101 }],
    [404, { error_code: 404 }],
    [200, 'a login page'],
  ])('that answers %i is an error and no bad record, and is asked again', async (status, body) => {
    let answer = [status, body];
    const decoder = await decoderOf({ registry: await double(() => answer) });
    await expect(decoder.decode(framed(1, '0000'))).rejects.toThrow(SchemaError);
    answer = [200, { schema: TEXTS.AVRO }];
    expect(await decoder.decode(framed(1, '0000'))).toBe('{"id":0,"note":null}');
  });

  it.each([
    ['that is no Avro', { schema: '{"type":"record"' }, 'not valid JSON'],
    ['that is no Protobuf', { schemaType: 'PROTOBUF', schema: 'message {' }, 'cannot be read'],
    ['with an undefined type', { schemaType: 'PROTOBUF', schema: 'message M { optional Gone v = 1; }' }, 'Gone'],
    ['of another kind', { schemaType: 'XML', schema: '<a/>' }, 'not Avro, Protobuf or JSON Schema'],
    ['that has lost a reference', { schema: '"A"', references: [{ name: 'A', subject: 'a', version: 1 }] }, 'gone'],
  ])('with a schema %s spoils only the records that name it', async (_, broken, why) => {
    const answers = { '/schemas/ids/1': broken, '/schemas/ids/2': { schema: TEXTS.AVRO } };
    const registry = await double(({ url }) => (answers[url] ? [200, answers[url]] : [404, { error_code: 40401 }]));
    const decoder = await decoderOf({ registry });
    const fault = { reason: 'unreadableSchema', message: expect.stringContaining(why) };
    expect(await decoder.decode(framed(1, '00'))).toMatchObject(fault);
    // No promise, so the registry is not asked for each record.
    expect(decoder.decode(framed(1, '00'))).toMatchObject(fault);
    expect(await decoder.decode(framed(2, '0000'))).toBe('{"id":0,"note":null}');
  });

  describeWith(['kafka', 'java'], 'whose latest schema cannot be read', () => {
    const topics = useTopics();

    it('leaves a run with a counted failure and a warning, and the other records checked', async () => {
      const { url } = await double((request) => [
        200,
        { version: 2, schema: request.url.endsWith('/1') ? TEXTS.AVRO : '{' },
      ]);
      const topic = await topics.kafka.createTopic();
      await topics.kafka.produce(topic, values(framed(2, '00'), framed(1, '0000')));
      const contract = onTopic(topic, { format: 'avro', properties: [{ name: 'note', required: true }] });
      const { results } = await topics.check(contract, { query: `?registry=${url}` });
      expect(odd(results)).toEqual({
        't.decodable': 'fail 1',
        't.registered': 'warn null',
        't.note.required': 'fail 1',
      });
    }, 60_000);
  });

  it('that is down is an error', async () => {
    const decoder = await decoderOf({ registry: { url: `http://127.0.0.1:${await freePort()}` } });
    await expect(decoder.decode(framed(1, '0000'))).rejects.toThrow(SchemaError);
  });

  it('is asked once for an unknown id, with the login', async () => {
    const { url, requests } = await double(() => [404, { error_code: 40403 }]);
    const decoder = await decoderOf({ registry: { url: url.replace('//', '//reader:s%40cret-of-schemas@') } });
    await Promise.all([decoder.decode(framed(77_777, '')), decoder.decode(framed(77_777, ''))]);
    expect(decoder.decode(framed(77_777, ''))).toMatchObject({ reason: 'unknownSchema' });
    expect(requests.map(({ headers }) => headers.authorization)).toEqual([`Basic ${btoa('reader:s@cret-of-schemas')}`]);
  });
});

describe('importing a .proto file', () => {
  it('follows its imports, and lists what a contract cannot say', async () => {
    const { folder } = scratch({
      'shop/v1/order.proto': `syntax = "proto3"; package shop.v1; import "shop/money.proto"; import "gone.proto";
        message Line { uint32 count = 1 [(validate.rules).uint32.gt = 0]; }
        // One sale.
        message Order { Money total = 1; repeated Line lines = 2; optional string note = 3; Gone gone = 4;
          oneof payer { string email = 5; bytes token = 6; } Order parent = 7; google.protobuf.Timestamp at = 8; }`,
      'shop/money.proto':
        'syntax = "proto3"; package shop; message Money { sint64 cents = 1; Unit unit = 2; enum Unit { EUR = 0; } }',
    });
    const { stdout } = await tripline(['import', 'shop/v1/order.proto', '--format', 'json'], { cwd: folder });
    const [{ contract, notCarried }, ...others] = JSON.parse(stdout).contracts;
    expect(others).toEqual([]);
    expect(contract).toContain('One sale.');
    expect(expectSound(contract).objects[0].properties).toMatchObject([
      {
        name: 'total',
        required: false,
        properties: [{ logicalType: 'integer', required: true }, { rules: [{ validValues: ['EUR'] }] }],
      },
      { name: 'lines', required: true, items: { properties: [{ options: { format: 'u32' } }] } },
      { name: 'note', required: false },
      ...['gone', 'email', 'token', 'parent'].map((name) => ({ name })),
      { name: 'at', logicalType: 'timestamp' },
    ]);
    expect(notCarried).toEqual([
      'payer: that only one of its fields is set.',
      'lines.items.count: the option (validate.rules).uint32.gt.',
      'gone: its type Gone, whose file was not found.',
      'token: its type, bytes.',
      'parent: its fields, since it contains itself.',
    ]);
  });

  it("lists a message's rules and a field's tags", async () => {
    const { folder } = scratch({
      'a.proto': `syntax = "proto3"; message A { option (buf.validate.message).cel = { expression: "this.n > 0" };
        string mail = 1 [(confluent.field_meta) = { tags: "PII", doc: "Where to write" }];
        oneof key { option (buf.validate.oneof).required = true; int32 n = 2; } optional int32 m = 3; }`,
    });
    const { stdout } = await tripline(['import', 'a.proto', '--format', 'json'], { cwd: folder });
    expect(JSON.parse(stdout).contracts[0].notCarried).toEqual([
      'key: that only one of its fields is set.',
      'A: the option (buf.validate.message).cel.expression.',
      'A: the option (buf.validate.oneof).required.',
      'mail: the option (confluent.field_meta).tags.',
    ]);
  });

  it('quotes nothing of another kind of file that an import is a link to', async () => {
    const { folder } = scratch({ 'a.proto': 'import "b.proto"; message A { optional B b = 1; }', key: 'hunter2 x' });
    symlinkSync('key', join(folder, 'b.proto'));
    const { output } = await tripline(['import', 'a.proto'], { cwd: folder });
    expect(output).toContain('whose file was not found');
    expect(output).not.toContain('hunter2');
  });

  it('names the line of a fault', async () => {
    const { folder } = scratch({ 'a.proto': 'syntax = "proto3";\nmessage A {\n int32 a = ;\n}' });
    expect(await tripline(['import', 'a.proto'], { cwd: folder })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/a\.proto.*line 3/),
    });
  });
});

describeWith(['apicurio', 'java'], 'a real registry', () => {
  let registry;
  const unique = (name) => `${name}${Math.random().toString(36).slice(2)}`;
  const imported = async (subject) => {
    const { stdout, stderr } = await tripline(['import', subject, '--registry', registry.url]);
    return { text: stdout, stderr, ...expectSound(stdout) };
  };

  beforeAll(async () => void (registry = await startRegistry()), 280_000);
  afterAll(() => registry?.stop());

  it.each(SERIALIZED)('gives the %s schema whose id leads a value, once', async (type, indexes, payload, json) => {
    const value = framed(await registry.register(unique('s'), type, TEXTS[type]), indexes + payload);
    const decoder = await decoderOf({ registry });
    expect(await decoder.decode(value)).toBe(json);
    expect(decoder.decode(value)).toBe(json);
  });

  it('tells a bad record from a good one', async () => {
    const [avro, proto] = [
      await registry.register(unique('s'), 'AVRO', ORDER),
      await registry.register(unique('s'), 'PROTOBUF', SHOP),
    ];
    const decoder = await decoderOf({ registry }, { format: 'protobuf' });
    const guid = [['__value_schema_id', hex(`01${'ab'.repeat(16)}00`)]];
    const outcomes = [
      decoder.decode(framed(999_999, '00')),
      decoder.decode(hex('0801'), guid),
      decoder.decode(framed(proto, '0208')),
      decoder.decode(framed(avro, '0000')),
      decoder.decode(hex('0801')),
      decoder.decode(hex('0000')),
    ];
    expect((await Promise.all(outcomes)).map(({ reason }) => reason)).toEqual([
      ...['unknownSchema', 'unknownSchema', 'unknownSchema', 'otherFormat', 'malformed', 'malformed'],
    ]);
  });

  const draft7 = { $schema: 'http://json-schema.org/draft-07/schema#', type: 'object' };
  it.each([
    ['AVRO', 'Money', record('Money', { cents: 'long' }), record('Sale', { total: 'Money' }), '0a'],
    [
      'PROTOBUF',
      'money.proto',
      'syntax = "proto3"; message Money { int64 cents = 1; }',
      'syntax = "proto3"; import "money.proto"; message Sale { Money total = 1; }',
      '000a020805',
    ],
    [
      'JSON',
      'money.json',
      { ...draft7, properties: { cents: { type: 'integer' } } },
      { ...draft7, properties: { total: { $ref: 'money.json' } } },
      Buffer.from('{"total":{"cents":5}}').toString('hex'),
    ],
  ])('has the references of a %s subject followed', async (type, name, part, whole, payload) => {
    const [subject, topic] = [unique('money'), unique('sales')];
    await registry.register(subject, type, part);
    const id = await registry.register(`${topic}-value`, type, whole, [{ name, subject, version: 1 }]);
    expect(await (await decoderOf({ registry })).decode(framed(id, payload))).toBe('{"total":{"cents":5}}');

    const [object] = (await imported(`${topic}-value`)).objects;
    expect(object).toMatchObject({
      physicalName: topic,
      properties: [{ properties: [{ name: 'cents', logicalType: 'integer' }] }],
    });
    const schemas = new Schemas({ registry });
    onTestFinished(() => schemas.close());
    expect(await schemas.registered(topic, object)).toEqual({ label: `version 1 of ${topic}-value`, departures: [] });
    object.properties[0].properties[0].logicalType = 'boolean';
    expect((await schemas.registered(topic, object)).departures).toMatchObject([
      { field: 'total.cents', kind: 'type' },
    ]);
    expect(await schemas.registered('other', object)).toBeUndefined();
  });

  describeWith(['kafka'], 'and a topic', () => {
    const topics = useTopics();

    it('is breached by a required field that may be null, which infer therefore does not draft', async () => {
      const topic = await topics.kafka.createTopic();
      const properties = { n: { type: 'integer' }, state: { enum: ['NEW', 'PAID', 'GONE'] } };
      await registry.register(`${topic}-value`, 'JSON', { ...draft7, properties });
      await topics.kafka.produce(
        topic,
        many(2000, (n) => ({ n, state: n % 2 ? 'NEW' : 'PAID' })),
      );
      const source = `${topics.kafka.url()}?registry=${registry.url}`;
      const { stdout: draft } = await tripline(['infer', topic, '--source', source]);
      const { folder } = scratch({
        'draft.yaml': draft,
        'strict.yaml': draft.replace('- name: state', '- name: state\n        required: true'),
      });
      const check = (file) => tripline(['check', file, '--source', source], { cwd: folder });
      expect(draft).toContain('metric: nullValues');
      expect(await check('draft.yaml')).toMatchObject({ code: 0 });
      expect(await check('strict.yaml')).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('state is required, but may be null'),
      });
    }, 120_000);
  });

  it("tests a proposed schema against the contract and the subject's rule, and registers nothing", async () => {
    const subject = `${unique('orders')}-value`;
    await registry.register(subject, 'AVRO', ORDER);
    await registry.call('PUT', `/config/${subject}`, { compatibility: 'BACKWARD' });
    const { folder, write } = scratch({
      'c.yaml': (await imported(subject)).text,
      'tripline.yaml': { warehouses: { events: { url: `kafka://127.0.0.1:1?registry=${registry.url}` } } },
    });
    const propose = async (fields, at = 'events') => {
      write('next.avsc', JSON.stringify({ ...ORDER, fields }));
      const { code, output } = await tripline(['diff', 'c.yaml', 'next.avsc', '--registry', at], { cwd: folder });
      return `${code} ${output.replace(/\s+/g, ' ')}`;
    };
    const [id, note] = ORDER.fields;
    expect(await propose([id, note, { name: 'more', type: 'int', default: 0 }])).toMatch(
      /^0 The schema keeps .* It keeps the compatibility rule/,
    );
    expect(await propose([id, note, { name: 'more', type: 'int' }])).toMatch(/^1 The schema keeps .* It breaks/);
    expect(await propose([id])).toMatch(/^1 The schema departs .* note is missing. It keeps/);
    expect(await propose([{ ...id, type: ['null', 'long'] }, note])).toMatch(/^1 .* id is required, but may be null\./);
    expect(await propose([id, note], `http://127.0.0.1:${await freePort()}`)).toMatch(
      /^3 The Schema Registry did not answer/,
    );
    expect(await registry.call('GET', `/subjects/${subject}/versions`)).toEqual([1]);
  });
});
