import avro from 'avsc';
import protobuf from 'protobufjs';
import { expect, it, onTestFinished } from 'vitest';
import { parse, stringify } from 'yaml';
import { backtestWith } from '../../src/authoring/backtest.ts';
import { inferOn } from '../../src/authoring/infer/infer.ts';
import { parseContract } from '../../src/contract/load.ts';
import { DAY, HOUR, MINUTE } from '../../src/time/duration.ts';
import { until } from '../support/programs.ts';
import { startRegistry } from '../support/registry.ts';
import { describeWith, freePort } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';
import { DuckDbError } from '../../src/warehouse/duckdb/database.ts';
import { many, odd, onTopic, useTopics, values } from './topic-support.ts';

const ID = { name: 'id', logicalType: 'integer', required: true };
const REQUIRED = 't.id.required';

describeWith(['kafka', 'java'], 'a topic that is checked once', () => {
  const topics = useTopics();

  it('counts what cannot be decoded, and leaves out tombstones and what is not committed', async () => {
    const { kafka } = topics;
    const topic = await kafka.createTopic({ partitions: 2 });
    await kafka.produce(topic, [...values({ id: 1 }, 'secret{', { id: null }), { key: 'k', value: null }]);
    await kafka.produce(topic, [{ value: '[1]', partition: 1 }]);
    const transactional = { transactionalId: kafka.unique('tx'), idempotent: true, maxInFlightRequests: 1 };
    await kafka.using(kafka.as().producer(transactional), async (producer) => {
      const transaction = await producer.transaction();
      await transaction.send({ topic, messages: [{ partition: 0, value: '{}' }] });
      const during = await topics.check(onTopic(topic, { properties: [ID] }));
      expect(odd(during.results)).toEqual({ [REQUIRED]: 'fail 1', 't.decodable': 'fail 2' });
      await transaction.abort();
    });

    const { results } = await topics.check(onTopic(topic, { properties: [ID] }));
    const [required, decodable] = results.filter(({ status }) => status === 'fail');
    expect(required).toMatchObject({
      message: '1 of 2 rows is null (such as offset 2 of partition 0)',
      samples: [{ _kafka_partition: '0', _kafka_offset: '2', id: null }],
    });
    expect(decodable.samples.map((each) => [each._kafka_partition, each._kafka_offset])).toEqual([
      ['0', '1'],
      ['1', '0'],
    ]);
    expect(JSON.stringify(results)).not.toContain('secret');
  });

  it('says what a range covers, and fails nothing that the rest could put right', async () => {
    const [topic, parents] = [await topics.kafka.createTopic(), await topics.kafka.createTopic()];
    await topics.kafka.produce(
      topic,
      many(100, (at) => ({ id: at % 99 })),
    );
    await topics.kafka.produce(
      parents,
      many(100, (at) => ({ id: 99 - at })),
    );
    const contract = onTopic(topic, {
      properties: [{ ...ID, unique: true, relationships: [{ to: 'p.id' }] }],
      object: { quality: [{ metric: 'rowCount', mustBeGreaterThan: 50 }] },
    });
    contract.schema.push({ name: 'p', physicalName: parents, properties: [ID] });
    expect(odd((await topics.check(contract)).results)).toEqual({ 't.id.unique': 'fail 1' });

    const { results } = await topics.check(contract, { last: { records: 30 } });
    expect(odd(results)).toEqual({ 't.id.foreignKey.p': 'warn 29' });
    expect(results.find(({ kind }) => kind === 'rowCount').status).toBe('skipped');
    expect(results.find(({ kind }) => kind === 'unique')).toMatchObject({
      message: '0 of 30 rows repeat an earlier value (among only the last 30 offsets)',
      coverage: { scope: 'offsets', offsets: [{ partition: 0, from: 70, to: 100 }] },
    });
  });

  it("takes only each key's last record of a compacted topic for its rows", async () => {
    const topic = await topics.kafka.createTopic({ config: { 'cleanup.policy': 'compact' } });
    const records = [
      ['a', { id: 1 }],
      ['a', { id: 1 }],
      ['b', { id: null }],
      ['b', null],
      ['c', { id: 3 }],
    ];
    await topics.kafka.produce(
      topic,
      records.map(([key, value]) => ({ key, value })),
    );
    const object = { quality: [{ metric: 'rowCount', mustBe: 2 }] };
    const contract = onTopic(topic, { properties: [{ ...ID, unique: true }], object });
    expect(odd((await topics.check(contract)).results)).toEqual({ [REQUIRED]: 'fail 1' });
    expect(odd(await topics.daemon(contract).run())).toEqual({ [REQUIRED]: 'fail 1' });
  });

  it('is drafted with its nested fields, and classified by their names', async () => {
    const topic = await topics.kafka.createTopic();
    await topics.kafka.produce(
      topic,
      many(50, (id) => ({ id, tags: ['a'], buyer: { last_name: 'x' } })),
    );
    const { contract } = await inferOn(topics.warehouse, { table: topic, source: 'kafka://a:1,b:2', now: new Date() });
    const { servers, schema } = parse(contract);
    expect(servers).toMatchObject([{ type: 'kafka', host: 'a:1' }]);
    expect(schema[0].properties.slice(1, 3)).toMatchObject([
      { name: 'tags', logicalType: 'array' },
      { name: 'buyer', logicalType: 'object', classification: 'pii' },
    ]);
  });

  it('is drafted as a stream, and passes the records that it was drafted from', async () => {
    const topic = await topics.kafka.createTopic({ config: { 'retention.ms': DAY } });
    const draft = async () =>
      parse((await inferOn(topics.warehouse, { table: topic, source: 'kafka://a:1', now: new Date() })).contract);
    await topics.kafka.produce(topic, values(Buffer.from([0, 0, 0, 0, 1, 2])));
    await expect(draft()).rejects.toThrow(/No record of .* can be decoded.*registry=URL/);

    // Twenty minutes of records, about things that were made long before.
    const records = many(600, (id) => ({ id, created_at: new Date(Date.UTC(2020, 0, id)) }));
    await topics.kafka.produce(
      topic,
      records.map((record, at) => ({ ...record, timestamp: String(Date.now() - (600 - at) * 2000) })),
    );
    const contract = await draft();
    expect(contract.slaProperties).toEqual([
      { property: 'latency', value: 1, unit: 'h', element: `${topic}._kafka_timestamp` },
    ]);
    expect(contract.schema[0].quality.map(({ implementation }) => implementation)).toEqual([
      { check: 'volume', timeColumn: '_kafka_timestamp', window: '1h', delay: '5m' },
    ]);
    await topics.kafka.produce(topic, records.slice(-1));
    const { results } = await topics.check(contract);
    expect(results.filter(({ severity, kind }) => kind === 'freshness' && severity === 'warning')).toHaveLength(1);
    expect(odd(results.filter(({ kind }) => kind !== 'volume'))).toEqual({
      [`${topic}.id.unique`]: 'warn 1',
      [`${topic}.decodable`]: 'warn 1',
    });
  });

  it('judges a deadline, a lag and a retention, and not the days that it has not read', async () => {
    const topic = await topics.kafka.createTopic();
    const now = new Date(Date.UTC(2026, 0, 15, 12));
    const times = Array.from({ length: 120 }, (_, hour) => Number(now) - (120 - hour) * HOUR);
    await topics.kafka.produce(
      topic,
      times.map((time) => ({ value: { at: new Date(time - 2 * MINUTE) }, timestamp: String(time) })),
    );
    const quality = [
      { check: 'deadline', timeColumn: 'at', by: '06:00', minRows: 24 },
      { check: 'lag', from: 'at', to: '_kafka_timestamp', within: '1m' },
      { check: 'retention', timeColumn: 'at', atMost: '2d' },
    ].map((implementation) => ({ id: implementation.check, type: 'custom', engine: 'tripline', implementation }));
    const properties = ['at', '_kafka_timestamp'].map((name) => ({ name, logicalType: 'timestamp' }));
    const contract = onTopic(topic, { properties, object: { quality } });
    const missed = { lag: 'fail 0', retention: `fail ${(120 * HOUR + 2 * MINUTE) / 1000}` };
    expect(odd((await topics.check(contract, { now })).results)).toEqual(missed);
    expect(odd(await topics.daemon(contract).run({ now }))).toEqual(missed);
    expect(odd((await topics.check(contract, { now, last: { records: 20 } })).results)).toEqual({
      ...missed,
      deadline: 'error null',
    });

    await topics.kafka.expire(topic, 50);
    const range = { from: Number(now) - 4 * DAY, to: Number(now) };
    const { results, today } = await backtestWith(
      parseContract(stringify(contract), 'c.yaml'),
      { warehouse: topics.warehouse },
      { now, range },
    );
    expect(results.map(({ status }) => status)).toEqual(['skipped', 'skipped', 'pass', 'pass']);
    expect(today.map(({ id, status }) => `${id} ${status}`)).toEqual(['lag fail', 'retention fail']);
  });

  it('offers no query to copy for a SQL rule that fails', async () => {
    const topic = await topics.kafka.createTopic();
    await topics.kafka.produce(topic, many(1));
    const quality = [{ id: 'none', type: 'sql', query: 'SELECT count(*) FROM {object}', mustBe: 0 }];
    const { results } = await topics.check(onTopic(topic, { properties: [ID], object: { quality } }));
    expect(results.filter(({ status }) => status === 'fail').map(({ id, sql }) => [id, sql])).toEqual([
      ['none', undefined],
    ]);
  });

  it('has errors, and no bad records, where it lacks a schema or a right', async () => {
    const topic = await topics.kafka.createTopic();
    await topics.kafka.produce(topic, many(1));
    for (const [format, user, said] of [
      ['avro', undefined, /without a schema/],
      ['json', 'bob', /does not let this login/],
    ]) {
      const { results } = await topics.check(onTopic(topic, { properties: [ID], format }), { user });
      for (const result of results)
        expect(result).toMatchObject({ status: 'error', message: expect.stringMatching(said) });
    }
  });
});

describeWith(['kafka', 'apicurio', 'java'], 'a topic with a schema', () => {
  const topics = useTopics();
  const properties = [
    { ...ID, logicalTypeOptions: { maximum: 5 } },
    { name: 'at', logicalType: 'timestamp' },
  ];

  it('is read in the wire format, and breached by a registered schema that departs', async () => {
    const registry = await startRegistry();
    onTestFinished(() => registry.stop());
    const topic = await topics.kafka.createTopic();
    const at = { name: 'at', type: { type: 'long', logicalType: 'timestamp-millis' } };
    const schema = (type) => ({ type: 'record', name: 'Order', fields: [{ name: 'id', type }, at] });
    const header = Buffer.alloc(5);
    header.writeInt32BE(await registry.register(`${topic}-value`, 'AVRO', schema('long')), 1);
    const encode = (id) => Buffer.concat([header, avro.Type.forSchema(schema('long')).toBuffer({ id, at: 1e12 })]);
    await topics.kafka.produce(topic, values(encode(1), encode(9), encode(1).subarray(0, 7)));

    const daemon = topics.daemon(onTopic(topic, { properties, format: 'avro' }));
    const down = await daemon.run({ query: `?registry=http://127.0.0.1:${await freePort()}` });
    expect(new Set(down.map(({ status }) => status))).toEqual(new Set(['error']));
    const query = `?registry=${registry.url}`;
    const bad = { 't.id.maximum': 'fail 1', 't.decodable': 'fail 1' };
    expect(odd(await daemon.run({ query }))).toEqual(bad);
    await registry.register(`${topic}-value`, 'AVRO', schema('boolean'));
    expect(odd(await daemon.run({ query }))).toEqual({ ...bad, 't.registered': 'fail 1' });
    await registry.register(`${topic}-value`, 'AVRO', schema('int'));
    expect(odd(await daemon.run({ query }))).toEqual(bad);
  }, 280_000);

  it('is read as plain Protobuf by a file', async () => {
    const topic = await topics.kafka.createTopic();
    const text = 'syntax = "proto3"; message Order { int64 id = 1; optional string at = 2; }';
    const type = protobuf.parse(text).root.lookupType('Order');
    const encode = (order) => Buffer.from(type.encode(order).finish());
    await topics.kafka.produce(topic, values(encode({ id: 9 }), encode({ id: 1, at: 'soon' })));
    const query = `?schemas=${scratch({ [`${topic}.proto`]: text }).folder}`;
    const { results } = await topics.check(onTopic(topic, { properties, format: 'protobuf' }), { query });
    expect(odd(results)).toEqual({ 't.id.maximum': 'fail 1', 't.at.type': 'fail 1' });
  });
});

describeWith(['kafka', 'java'], 'a topic that is followed', () => {
  const topics = useTopics();
  async function follow(terms = { properties: [ID] }, settings = {}) {
    const { kafka } = topics;
    const topic = await kafka.createTopic(settings);
    const daemon = topics.daemon(onTopic(topic, terms));
    const after = async (records, options) => {
      if (records.length > 0) await kafka.produce(topic, records);
      return daemon.run(options);
    };
    return { kafka, topic, daemon, after };
  }

  it('reads each record once, and holds a failure until it is accepted or its records have left', async () => {
    const { kafka, topic, daemon, after } = await follow();
    expect((await after(many(5))).of(REQUIRED)).toMatchObject({ status: 'pass', rows: 5 });
    expect((await after(many(2))).of(REQUIRED)).toMatchObject({ status: 'pass', rows: 2 });
    expect(odd(await after(values({})))).toEqual({ [REQUIRED]: 'fail 1' });
    expect(odd(await after(many(3)))).toEqual({ [REQUIRED]: 'fail 1' });
    expect((await after(values({}))).of(REQUIRED)).toMatchObject({
      failingRows: 2,
      stands: true,
      message: expect.stringMatching(/offset 7 of partition 0.*1 more since/),
    });
    await kafka.expire(topic, 11);
    expect(odd(await after([]))).toEqual({ [REQUIRED]: 'fail 2' });
    await kafka.expire(topic, 12);
    expect(odd(await after([]))).toEqual({});

    expect(odd(await after(values('{')))).toEqual({ 't.decodable': 'fail 1' });
    daemon.accept('t.decodable');
    expect(odd(await after(many(1)))).toEqual({});
  });

  it('judges the failed records anew when their rule changes', async () => {
    const atMost = (maximum) => ({ properties: [{ ...ID, logicalTypeOptions: { maximum } }] });
    const { topic, daemon, after } = await follow(atMost(1));
    expect(odd(await after(many(5)))).toEqual({ 't.id.maximum': 'fail 3' });
    daemon.contract = onTopic(topic, atMost(3));
    expect(odd(await after([]))).toEqual({ 't.id.maximum': 'fail 1' });
    daemon.contract = onTopic(topic, atMost(4));
    expect(odd(await after([]))).toEqual({});
  });

  it('finds a repeat across runs, and counts nothing twice after an acceptance', async () => {
    const rule = { id: 'negative', type: 'sql', query: 'SELECT count(*) FROM {object} WHERE id < 0', mustBe: 0 };
    const { daemon, after } = await follow({ properties: [{ ...ID, unique: true }], object: { quality: [rule] } });
    expect(odd(await after(many(5)))).toEqual({});
    expect(odd(await after(values({ id: 2 }, { id: -1 })))).toEqual({ 't.id.unique': 'fail 1', negative: 'fail 1' });
    expect(odd(await after(values({ id: 8 })))).toEqual({ 't.id.unique': 'fail 1', negative: 'fail 1' });
    daemon.accept('t.id.unique');
    daemon.accept('negative');
    expect(odd(await after([]))).toEqual({});
    expect(odd(await after(values({ id: 9 })))).toEqual({});
    expect(odd(await after(values({ id: -2 })))).toEqual({ negative: 'fail 1' });
  });

  it('does not take chance among a few new records for a share over its limit', async () => {
    const { after } = await follow({ properties: [ID], checks: [{ match: REQUIRED, tolerance: '5%' }] });
    await after(many(1000));
    expect(odd(await after(values({}, { id: 1 })))).toEqual({});
    expect(odd(await after(many(20, () => ({}))))).toEqual({ [REQUIRED]: 'fail 20' });
  });

  it('does not let an edit dilute a failed share with the good records that followed', async () => {
    const checks = [{ match: REQUIRED, tolerance: '5%' }];
    const { topic, daemon, after } = await follow({ properties: [ID], checks });
    await after(many(10));
    expect(odd(await after(many(20, () => ({}))))).toEqual({ [REQUIRED]: 'fail 20' });
    await after(many(1000));
    daemon.contract = onTopic(topic, { properties: [ID, { name: 'note' }], checks });
    expect(odd(await after([]))).toEqual({ [REQUIRED]: 'fail 20' });
    expect(daemon.progress.get(REQUIRED).next).toEqual([1030]);
  });

  it('warns for an hour of what a check has missed that runs less often than the others', async () => {
    const { kafka, topic, daemon, after } = await follow();
    await after(many(1));
    await after(values({}, {}), { only: new Set(['t.gap']) });
    await kafka.expire(topic, 3);
    const warning = { status: 'warn', message: expect.stringContaining('2 offsets left the topic unread') };
    const results = await after(many(1));
    expect(results.of(REQUIRED)).toMatchObject(warning);
    expect(results.of('t.gap').status).toBe('pass');
    expect((await after(many(1))).of(REQUIRED)).toMatchObject(warning);
    expect(odd(await daemon.run({ now: new Date(Date.now() + HOUR) }))).toEqual({});
  });

  it('takes smaller steps after one has run out of memory, and skips no record', async () => {
    const { kafka, topic, daemon, after } = await follow({ properties: [ID, { name: 'text' }] });
    const only = new Set([REQUIRED]);
    /** Its queries fail as DuckDB's do, on an excerpt of over so many bytes. */
    const within = (most) => ({
      ...topics.warehouse,
      async open(signal) {
        const session = await topics.warehouse.open(signal);
        let table;
        const tooMuch = () => Promise.reject(new DuckDbError('Out of Memory Error: failed to allocate data'));
        return {
          ...session,
          describe: async (ref) => (table = await session.describe(ref)),
          query: (sql) => (table.records.bytes > most ? tooMuch() : session.query(sql)),
        };
      },
    });
    await after(many(2), { only });
    await kafka.produce(
      topic,
      many(41, (n) => ({ id: n % 20 ? n : null, text: 'x'.repeat(5000) })),
    );
    await kafka.expire(topic, 3);
    const small = { only, warehouse: within(600_000) };
    expect((await daemon.run({ ...small, budget: 0 })).of(REQUIRED).message).toBe('The query ran out of memory.');
    expect((await daemon.run({ ...small, budget: 0 })).of(REQUIRED).message).toContain('The checks are behind');
    // Where not even the least step fits, the run still ends.
    expect(odd(await daemon.run({ only, warehouse: within(0), budget: Infinity }))).toEqual({
      [REQUIRED]: 'error null',
    });
    daemon.progress.get(REQUIRED).stepBytes = undefined;
    expect((await daemon.run(small)).of(REQUIRED)).toMatchObject({
      value: 2,
      message: expect.stringContaining('1 offset left the topic unread'),
    });
    const { results } = await topics.check(daemon.contract, small);
    expect(results[0].message).toBe('The query ran out of memory. Read less with --last.');
  });

  it('reads large records within its memory, in a step that ends early when they have grown', async () => {
    const { kafka, topic, daemon, after } = await follow({ properties: [ID, { name: 'text' }] }, { partitions: 2 });
    await after(many(2));
    const large = { text: 'x'.repeat(900_000) };
    for (let id = 2; id < 90; id++)
      await kafka.produce(topic, [{ value: { ...large, id: id === 89 ? null : id }, partition: id % 2 }]);
    expect((await daemon.run({ budget: 0 })).of(REQUIRED).message).toMatch(/The checks are behind: 78 offsets/);
    expect(odd(await daemon.run({ budget: Infinity }))).toEqual({ [REQUIRED]: 'fail 1' });
    expect(odd((await topics.check(onTopic(topic, { properties: [ID] }))).results)).toEqual({ [REQUIRED]: 'fail 1' });
  }, 120_000);

  it('reports a gap, reads a new partition from its start, and starts again on a topic that was made anew', async () => {
    const { kafka, topic, daemon, after } = await follow();
    await after(many(2));
    await kafka.produce(topic, many(5));
    await kafka.expire(topic, 6);
    await kafka.admin((admin) => admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] }));
    await until(async () => (await topics.warehouse.topics.look(topic)).held.length === 2, 'the new partition');
    const results = await after([{ value: {}, partition: 1 }]);
    const unproven = { 't.id.type': 'warn 0', 't.decodable': 'warn 0' };
    expect(odd(results)).toEqual({ [REQUIRED]: 'fail 1', 't.gap': 'warn 4', ...unproven });
    expect(results.of('t.gap').message).toContain('2 to 5 of partition 0');
    expect(odd(await daemon.run({ now: new Date(Date.now() + HOUR) }))).toEqual({ [REQUIRED]: 'fail 1' });

    await kafka.admin((admin) => admin.deleteTopics({ topics: [topic] }));
    await until(async () => !(await topics.warehouse.topics.look(topic).catch(() => true)), 'the deletion');
    expect(odd(await after([]))).toEqual({ 't.table': 'fail null' });
    await kafka.createTopic({ name: topic });
    expect(odd(await after([...values({ id: 'x' }), ...many(20)]))).toEqual({
      't.id.type': 'fail 1',
      't.gap': 'warn 0',
    });
  });

  it('passes nothing while it is behind, and takes a backlog in steps', async () => {
    const { daemon, after } = await follow();
    await after(many(1));
    // As if each record took a megabyte.
    for (const progress of daemon.progress.values()) progress.weight = 2 ** 20;
    const behind = await after([...many(199), ...values({})], { budget: 0 });
    expect(new Set(behind.map(({ status, message }) => `${status}: ${message.slice(0, 34)}`))).toEqual(
      new Set(['error: The checks are behind: 136 offsets']),
    );
    expect(odd(await after([]))).toEqual({ [REQUIRED]: 'fail 1' });
  });

  it('remembers the newest time, of a field or of the record, after the record has left', async () => {
    const times = ['at', '_kafka_timestamp'];
    const { kafka, topic, after } = await follow({
      properties: times.map((name) => ({ name, logicalType: 'timestamp' })),
      slaProperties: times.map((name) => ({
        id: name,
        property: 'latency',
        value: 1,
        unit: 'h',
        element: `t.${name}`,
      })),
    });
    const now = Date.UTC(2026, 0, 15, 12);
    const record = (age) => ({ value: { at: new Date(now - 2 * age) }, timestamp: String(now - age) });
    const ages = (results) => times.map((id) => `${results.of(id).status} ${results.of(id).value / 60}`);
    expect(ages(await after([record(10 * MINUTE)], { now: new Date(now) }))).toEqual(['pass 20', 'pass 10']);
    await kafka.expire(topic, 1);
    const later = { now: new Date(now + 45 * MINUTE) };
    expect(ages(await after([record(DAY)], later))).toEqual(['fail 65', 'pass 55']);
    expect(ages(await after([record(0)], later))).toEqual(['pass 45', 'pass 45']);
  });

  const START = Date.UTC(2025, 10, 3);
  const day = (number, hours = 1) => ({ now: new Date(START + number * DAY + hours * HOUR) });
  /** Records that are spread over a day, and written then or on another. */
  const during = (number, { rows = 96, amount = (at) => at % 40, written, from = 0 } = {}) =>
    Array.from({ length: rows }, (_, at) => {
      const time = START + number * DAY + Math.floor(((at + 0.5) * DAY) / rows);
      const value = { id: number * 1000 + from + at, at: new Date(time), amount: amount(at) };
      return { value, timestamp: String(written === undefined ? time : START + written * DAY) };
    });
  const days = (count) => Array.from({ length: count }, (_, number) => during(number)).flat();
  const rule = (check, timeColumn) => [
    { id: check, type: 'custom', engine: 'tripline', implementation: { check, timeColumn } },
  ];
  const drifting = (timeColumn) => ({
    properties: [
      ID,
      { name: timeColumn, logicalType: 'timestamp' },
      { name: 'amount', logicalType: 'number', quality: rule('distribution', timeColumn) },
    ],
    object: { quality: rule('volume', timeColumn) },
  });
  const verdicts = (results, id = 'volume') =>
    results
      .filter((each) => each.id === id)
      .map(({ window, status }) => `${(Date.parse(window.start) - START) / DAY} ${status}`);

  it.each(['at', '_kafka_timestamp'])('judges windows of %s by a history that the topic has dropped', async (time) => {
    const { kafka, topic, daemon, after } = await follow(drifting(time));
    expect(verdicts(await after(days(30), day(30)))).toEqual(['29 pass']);
    // The day's records come in two runs, and then all but the last day and a half leave.
    await after(during(30).slice(0, 48), day(30, 12));
    await kafka.expire(topic, 29 * 96 + 48);
    const next = await after(during(30).slice(48), day(31));
    expect([odd(next), next.of('volume').value]).toEqual([{}, 96]);

    const bad = await after(during(31, { rows: 24, amount: (at) => 1000 + at }), day(32));
    expect([...verdicts(bad), ...verdicts(bad, 'distribution')]).toEqual(['31 fail', '31 fail']);
    // It stands while some of its records do.
    await kafka.produce(topic, during(32));
    await kafka.expire(topic, 31 * 96 + 12);
    expect(verdicts(await daemon.run(day(33)))).toEqual(['31 fail', '32 pass']);
    await kafka.expire(topic, 31 * 96 + 24 + 48);
    expect(verdicts(await after(during(33), day(34)))).toEqual(['31 pass', '33 pass']);
  });

  it('reads the history of a classified distribution from the topic each time', async () => {
    const terms = drifting('at');
    terms.properties[2].classification = 'restricted';
    const { after } = await follow(terms);
    expect(verdicts(await after(days(30), day(30)), 'distribution')).toEqual(['29 pass']);
    expect(verdicts(await after([], day(30, 2)), 'distribution')).toEqual(['29 pass']);
    const shifted = during(30, { amount: (at) => 1000 + at });
    expect(verdicts(await after(shifted, day(31)), 'distribution')).toEqual(['30 fail']);
  });

  it('ends a failure once compaction has taken its record', async () => {
    const { kafka, topic, daemon, after } = await follow(undefined, { config: { 'cleanup.policy': 'compact' } });
    expect(odd(await after([{ key: 'a', value: {} }]))).toEqual({ [REQUIRED]: 'fail 1' });
    expect(odd(await after([{ key: 'a', value: { id: 1 } }]))).toEqual({ [REQUIRED]: 'fail 1' });
    // Only a segment that another has followed is compacted.
    const configEntries = [
      ['cleanup.policy', 'compact'],
      ['segment.ms', '1'],
      ['min.cleanable.dirty.ratio', '0'],
    ].map(([name, value]) => ({ name, value }));
    await kafka.admin((admin) => admin.alterConfigs({ resources: [{ type: 2, name: topic, configEntries }] }));
    await until(async () => {
      await kafka.produce(topic, [{ key: 'b', value: { id: 2 } }]);
      return !(await topics.warehouse.topics.holdsAny(topic, [[0, 0]]));
    }, 'the compaction');
    expect(odd(await daemon.run())).toEqual({});
  }, 120_000);

  it('clears a short window after a backfill, and never takes one that is partly gone for short', async () => {
    const { kafka, topic, daemon, after } = await follow(drifting('at'));
    await after(days(30), day(30));
    const [early, late] = [0, 1].map((part) =>
      during(30, { written: 31 }).filter((_, at) => (at % 4 === 0) !== (part === 1)),
    );
    expect(verdicts(await after(early, day(31)))).toEqual(['30 fail']);
    expect(verdicts(await after(late, day(31, 2)))).toEqual(['30 pass']);

    await kafka.produce(topic, [...during(31), ...during(32)]);
    await kafka.expire(topic, 32 * 96 + 60);
    expect(verdicts(await daemon.run(day(33)))).toEqual(['31 skipped', '32 warn']);
    const once = await topics.check(daemon.contract, day(33));
    expect(once.results.find(({ id }) => id === 'volume')).toMatchObject({
      status: 'warn',
      message: expect.stringContaining('some of its records have left the topic'),
    });
    expect(verdicts(await after(during(33), day(34)))).toEqual(['33 pass']);
  });
});
