import { once } from 'node:events';
import { createServer } from 'node:http';
import kafkajs from 'kafkajs';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { readAddress } from '../../src/kafka/address.ts';
import { KafkaClient } from '../../src/kafka/client.ts';
import { Transactions } from '../../src/kafka/transactions.ts';
import { KAFKA_START, sharedKafka } from '../support/kafka.ts';
import { describeWith } from '../support/servers.ts';
import { installation, scratch } from '../support/tripline.ts';
import { events, pipeline } from './support.ts';

const FILE = 'contracts/events.yaml';
const HOUR = 3_600_000;
const range = (from, to) => Array.from({ length: to - from }, (_, at) => from + at);
const good = (id, rest = {}) => ({ value: { id, amount: 1 }, ...rest });
const bad = (id, rest = {}) => ({ value: { id, amount: -1 }, ...rest });

describeWith(['kafka', 'java'], 'a filter in the daemon', () => {
  let kafka;
  beforeAll(async () => void (kafka = await sharedKafka()), KAFKA_START);

  const ids = async (topic) => (await kafka.consume(topic)).map(({ value }) => Number(/"id":(\d+)/.exec(value)[1]));
  const metric = async (daemon, name, label = '') => {
    const lines = (await (await fetch(`${daemon.url}/metrics`)).text()).split('\n');
    return Number(
      lines.find((line) => line.startsWith(`tripline_filter_${name}{`) && line.includes(label))?.split(' ')[1],
    );
  };
  const taken = (daemon, forwarded, dead) =>
    expect
      .poll(() => Promise.all(['"forwarded"', '"dead"'].map((outcome) => metric(daemon, 'records_total', outcome))))
      .toEqual([forwarded, dead]);
  const state = async (daemon) => (await daemon.get('/contracts/events')).state;

  it('parts the records and keeps each whole, with only the rights that the docs list, and replays each once', async () => {
    const prefix = kafka.unique('events');
    const { from, to, deadLetters, config } = await pipeline(kafka, {
      partitions: 2,
      prefix,
      url: kafka.url('tripline'),
    });
    const { AclResourceTypes: types, AclOperationTypes: operations, ResourcePatternTypes: patterns } = kafkajs;
    const acl = [
      ['TOPIC', from, 'READ DESCRIBE_CONFIGS'],
      ['TOPIC', to, 'READ WRITE DESCRIBE_CONFIGS'],
      ['TOPIC', deadLetters, 'READ WRITE DESCRIBE_CONFIGS'],
      ['GROUP', `tripline.filter.${to}`, 'READ'],
      ['TRANSACTIONAL_ID', `tripline.filter.${to}`, 'WRITE'],
    ].flatMap(([type, resourceName, rights]) =>
      rights.split(' ').map((right) => ({
        ...{ resourceType: types[type], resourceName, operation: operations[right], principal: 'User:tripline' },
        ...{
          resourcePatternType: type === 'TOPIC' ? patterns.LITERAL : patterns.PREFIXED,
          host: '*',
          permissionType: 3,
        },
      })),
    );
    await kafka.admin((admin) => admin.createAcls({ acl }));

    const more = [
      { name: 'card', classification: 'restricted', logicalType: 'string', logicalTypeOptions: { maxLength: 4 } },
      { name: 'note', logicalType: 'string', logicalTypeOptions: { maxLength: 1, pattern: '^a' } },
    ];
    const checks = [
      { match: 'events.note.maxLength', severity: 'warning' },
      { match: 'events.note.pattern', tolerance: '90%' },
    ];
    const contract = (rest) => events(to, { more, settings: { checks }, ...rest });
    // kafkajs reads a header without a value, but cannot write one. These two and their marker take three offsets.
    const pairs = [['twice', '1'], ['twice', '2'], ['none'], ['empty', ''], ['tripline-contract', 'its own']];
    const headers = pairs.map(([name, text]) => [Buffer.from(name), text === undefined ? null : Buffer.from(text)]);
    const records = [' {"id": 1,\n "amount": 1.0} ', '{"id":2,"amount":-1}'].map((text, at) => ({
      ...{
        partition: 0,
        key: Buffer.from([at, 255]),
        value: Buffer.from(text),
        headers,
        timestamp: 1700000000001 + at,
      },
    }));
    const client = new KafkaClient(readAddress(kafka.url(), '.'), { timeout: 60_000 });
    onTestFinished(() => client.close());
    const progress = { share: { group: from, member: '', generation: -1 }, topic: from, positions: [] };
    await (await Transactions.open(client.cluster, from)).commit([{ topic: from, largest: 1e6, records }], progress);
    await expect.poll(async () => (await client.ranges(from))[0].to).toBe(3);
    const sent = [
      { key: 'gone', value: null },
      { value: Buffer.from([123, 255]) },
      { key: '', value: { id: 5, note: 'warned, and tolerated' } },
      { partition: 1, value: { card: '4111111111111111' } },
      good(7, { partition: 1 }),
    ];
    await kafka.produce(from, sent);
    const daemon = await (await installation(config, { [FILE]: contract() })).start();
    await taken(daemon, 4, 3);

    const whole = ({ partition, key, value, timestamp, headers }) => ({ partition, key, value, timestamp, headers });
    const raw = (await kafka.consume(from)).map(whole);
    expect((await kafka.consume(to)).map(whole)).toEqual([raw[0], raw[2], raw[4], raw[6]]);
    const dead = (await kafka.consume(deadLetters)).map(whole);
    expect(dead.map((each) => ({ ...each, headers: 0 }))).toEqual([1, 3, 5].map((at) => ({ ...raw[at], headers: 0 })));
    expect(Object.fromEntries(Object.entries(dead[0].headers).map(([name, value]) => [name, String(value)]))).toEqual({
      ...{ twice: '1,2', none: 'null', empty: '', 'tripline-contract': 'its own,events', 'tripline-version': '1.0.0' },
      ...{ 'tripline-checks': '["events.amount.minimum"]', 'tripline-topic': from, 'tripline-partition': '0' },
      ...{ 'tripline-offset': '1', 'tripline-timestamp': '1700000000002' },
    });
    expect(Object.values(dead[2].headers).join()).not.toContain('4111');

    // The contract's own checks read the clean topic, so a dead letter fails none of them.
    expect(await daemon.cli('run', 'events')).toMatchObject({ code: 0 });
    const first = await daemon.get('/contracts/events/dead-letters?limit=2');
    expect(first.deadLetters).toMatchObject([
      { origin: { partition: 0, offset: 1 }, checks: ['events.amount.minimum'], reason: null },
      { origin: { partition: 0, offset: 4 }, checks: ['events.decodable'], reason: expect.any(String) },
    ]);
    const { stdout } = await daemon.cli('dead-letters', 'events', '--cursor', first.next);
    expect(stdout).toMatch(/1:0 +1:0 .*events\.id\.required, events\.card\.maxLength/);
    expect(stdout + daemon.log).not.toContain('4111');

    daemon.write(FILE, contract({ minimum: -5, version: '1.1.0' }));
    await expect.poll(async () => (await daemon.get('/contracts/events')).version).toBe('1.1.0');
    await kafka.produce(deadLetters, [{ value: 'from elsewhere' }]);
    const replay = (...options) => daemon.cli('dead-letters', 'events', '--replay', ...options);
    expect(await replay()).toMatchObject({ code: 2, stderr: expect.stringContaining('--reason') });
    expect((await replay('--dry-run')).stdout).toMatch(
      /1 dead letter would go to .*, and 2 would stay.*\nPassed over 1 record/,
    );
    const order = () => daemon.api('POST', '/contracts/events/dead-letters/replay', { reason: 'refunds are fine' });
    const statuses = (await Promise.all([order(), order()])).map(({ status }) => status);
    expect([
      [200, 200],
      [200, 409],
    ]).toContainEqual(statuses.sort());
    // Kafka forgets an idle group's offsets.
    await expect
      .poll(() =>
        kafka.admin((admin) => admin.deleteGroups([`tripline.filter.${to}:replay`])).then(Boolean, () => false),
      )
      .toBe(true);
    expect((await replay('--reason', 'once more')).stdout).toContain('0 dead letters went');
    expect((await kafka.consume(to)).map(whole)).toEqual([raw[0], raw[2], raw[4], raw[1], raw[6]]);
    expect((await daemon.get('/contracts/events/dead-letters')).deadLetters).toMatchObject([
      { origin: { offset: 4 }, version: '1.1.0' },
      { origin: { partition: 1 }, version: '1.1.0' },
    ]);
    expect((await daemon.get('/audit?contract=events')).entries).toContainEqual(
      expect.objectContaining({ action: 'dead-letters-replayed', reason: 'once more' }),
    );
    expect(await daemon.stop('SIGTERM')).toBe(0);
  });

  // The bytes are those of { id: 1, amount: 2 }, { id: 2, amount: -1 }, and a record that is cut short.
  it.each([
    [
      'avro',
      'avsc',
      '{"type":"record","name":"events","fields":[{"name":"id","type":"long"},{"name":"amount","type":"long"}]}',
      ['0204', '0401', '06'],
    ],
    [
      'protobuf',
      'proto',
      'syntax = "proto3"; message events { int64 id = 1; sint64 amount = 2; }',
      ['08011004', '08021001', '080310'],
    ],
  ])('parts and replays %s records, by the schema of the clean topic', async (format, ending, schema, values) => {
    const prefix = kafka.unique('events');
    const { folder } = scratch({ [`${prefix}.${ending}`]: schema });
    const { from, to, deadLetters, config } = await pipeline(kafka, {
      prefix,
      url: `${kafka.url()}?schemas=${folder}`,
    });
    const held = async (topic) => (await kafka.consume(topic)).map(({ value }) => value.toString('hex'));
    await kafka.produce(
      from,
      values.map((hex) => ({ value: Buffer.from(hex, 'hex') })),
    );
    const daemon = await (await installation(config, { [FILE]: events(to, { format }) })).start();
    await taken(daemon, 1, 2);
    expect([await held(to), await held(deadLetters)]).toEqual([values.slice(0, 1), values.slice(1)]);
    expect((await daemon.cli('dead-letters', 'events')).stdout).toMatch(/amount\.minimum\n.*events\.decodable/);

    daemon.write(FILE, events(to, { format, minimum: -5, version: '1.1.0' }));
    await expect.poll(async () => (await daemon.get('/contracts/events')).version).toBe('1.1.0');
    await daemon.cli('dead-letters', 'events', '--replay', '--reason', 'refunds are fine');
    expect(await held(to)).toEqual(values.slice(0, 2));
  });

  it('waits past the limit in every partition, and goes on when a person allows it or the contract does', async () => {
    const { from, to, deadLetters, config, pages } = await pipeline(kafka, { partitions: 2 });
    const filter = { limit: '0.2%' };
    await kafka.produce(from, [good(0), bad(1), bad(2), good(3), bad(4), good(5)]);
    const daemon = await (await installation(config, { [FILE]: events(to, { filter }) })).start();
    await expect.poll(pages).toEqual([expect.stringContaining('events is tripped')]);
    await kafka.produce(from, [good(1000, { partition: 1 })]);
    await expect.poll(() => metric(daemon, 'lag_records')).toBe(3);
    expect((await daemon.cli('status', 'events')).stdout).toMatch(/3 of the last 1,000 records.*waits at offset 4/s);

    await daemon.stop('SIGTERM');
    await daemon.start();
    await expect
      .poll(async () => (await kafka.admin((admin) => admin.describeGroups([`tripline.filter.${to}`]))).groups[0])
      .toMatchObject({ state: 'Stable', members: [{}] });
    expect([await ids(to), await ids(deadLetters), await metric(daemon, 'waiting')]).toEqual([[0, 3], [1, 2], 1]);

    await daemon.cli('override', 'events', 'allow', '--for', '1h', '--reason', 'the producer is mended');
    await taken(daemon, 4, 3);
    await expect.poll(async () => (await daemon.cli('status', 'events')).stdout).toContain('than the limit allows');
    await kafka.produce(
      from,
      range(6, 106).map((id) => good(id)),
    );
    await expect.poll(pages).toEqual([]);
    expect(await state(daemon)).toBe('healthy');

    // The allow has ended with its incident. A running filter would learn of that only within a second.
    await daemon.stop('SIGTERM');
    await kafka.produce(from, [bad(106), bad(107), bad(108), good(109)]);
    await daemon.start();
    await expect.poll(() => state(daemon)).toBe('tripped');
    daemon.write(FILE, events(to, { filter, minimum: -5 }));
    await expect.poll(() => state(daemon)).toBe('healthy');
    expect(await ids(to)).toEqual([0, 3, ...range(5, 106), 108, 109, 1000]);
    expect(await ids(deadLetters)).toEqual([1, 2, 4, 106, 107]);
  });

  it('forwards nothing that it read ahead of a stop, in a backlog of several batches', async () => {
    const { from, to, deadLetters, config } = await pipeline(kafka);
    const padded = (id) => ({ value: { id, amount: id === 1500 ? -1 : 1, padding: 'x'.repeat(800) } });
    await kafka.produce(from, range(0, 5000).map(padded));
    const daemon = await (await installation(config, { [FILE]: events(to, { filter: { limit: '0%' } }) })).start();
    await expect.poll(() => state(daemon)).toBe('tripped');
    expect(await ids(to)).toEqual(range(0, 1500));
    await daemon.cli('override', 'events', 'allow', '--for', '1h', '--reason', 'only one');
    await taken(daemon, 4999, 1);
    expect([await ids(to), await ids(deadLetters)]).toEqual([[...range(0, 1500), ...range(1501, 5000)], [1500]]);
  });

  it('pages again and ends a wait before its records expire, and tells of those that did', async () => {
    const { from, to, config, pages } = await pipeline(kafka, { raw: { 'retention.ms': 10 * HOUR } });
    const old = { timestamp: String(Date.now() - 6 * HOUR) };
    await kafka.produce(from, [good(0, old), bad(1, old), bad(2, old), good(3, old)]);
    const daemon = await (await installation(config, { [FILE]: events(to, { filter: { limit: '0%' } }) })).start();
    await expect.poll(() => pages().sort().join()).toMatch(/halfway to expiring.*events is tripped/);

    await kafka.expire(from, 2);
    const configEntries = [{ name: 'retention.ms', value: String(7 * HOUR) }];
    await kafka.admin((admin) => admin.alterConfigs({ resources: [{ type: 2, name: from, configEntries }] }));
    await taken(daemon, 2, 1);
    await expect.poll(() => pages().sort().join()).toMatch(/without a person's word.*expired from.*events is tripped/);
    expect(await daemon.actions('events')).toEqual(expect.arrayContaining(['filter-wait-ended', 'records-lost']));
    expect(await metric(daemon, 'records_total', '"lost"')).toBe(1);
  });

  it('waits and pages while the registry is down, and sets aside only what is about to expire', async () => {
    let isUp = true;
    const registry = createServer((_, response) =>
      isUp ? response.end(JSON.stringify({ schemaType: 'JSON', schema: '{}' })) : response.writeHead(503).end(),
    ).listen(0, '127.0.0.1');
    await once(registry, 'listening');
    onTestFinished(() => void registry.close());
    const url = `${kafka.url()}?registry=http://127.0.0.1:${registry.address().port}`;
    const { from, to, deadLetters, config, pages, paged } = await pipeline(kafka, {
      url,
      raw: { 'retention.ms': 10 * HOUR },
    });
    const framed = (id, age = 0) => ({
      value: Buffer.concat([Buffer.from([0, 0, 0, 0, id]), Buffer.from(`{"id":${id}}`)]),
      timestamp: String(Date.now() - age),
    });
    const daemon = await (await installation({ ...config, blindAfter: '2s' }, { [FILE]: events(to) })).start();
    await kafka.produce(from, [framed(1)]);
    await taken(daemon, 1, 0);

    isUp = false;
    await kafka.produce(from, [framed(2)]);
    await expect.poll(paged).toContain('HTTP 503');
    await expect.poll(pages).toContainEqual(expect.stringContaining(`from ${from} to ${to} has stopped`));
    expect([await ids(to), await ids(deadLetters), await metric(daemon, 'stopped')]).toEqual([[1], [], 1]);
    isUp = true;
    await taken(daemon, 2, 0);
    await expect.poll(pages).toEqual([]);

    isUp = false;
    await kafka.produce(from, [framed(3, 9 * HOUR)]);
    await taken(daemon, 2, 1);
    expect(await daemon.actions('events')).toContain('records-unjudged');
    isUp = true;
    expect((await daemon.cli('dead-letters', 'events', '--replay', '--reason', 'it is back')).stdout).toContain(
      '1 dead letter went',
    );
    expect(await ids(to)).toEqual([1, 2, 3]);
  });

  it('pages when its topics, its contract or its offsets are amiss, and forwards nothing twice', async () => {
    const { from, to, deadLetters, config, pages, paged } = await pipeline(kafka, {
      clean: { 'cleanup.policy': 'compact' },
    });
    const daemon = await (await installation({ ...config, blindAfter: '2s' }, { [FILE]: events(to) })).start();
    await kafka.produce(from, [good(0, { key: 'a' }), good(1)]);
    await taken(daemon, 1, 1);
    expect((await daemon.cli('dead-letters', 'events', '--replay', '--reason', 'x')).stderr).toContain(
      '--out-of-order',
    );

    const grow = (topic) => kafka.admin((admin) => admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] }));
    await grow(from);
    await expect.poll(paged).toContain('a record keeps its partition');
    expect((await daemon.cli('doctor')).stdout).toContain('a record keeps its partition');
    await grow(to);
    await kafka.produce(from, [good(2, { key: 'b', partition: 1 }), bad(3, { partition: 1 })]);
    await taken(daemon, 2, 2);
    await expect.poll(pages).toEqual([]);

    daemon.write(FILE, events(to, { filter: false }));
    await expect.poll(paged).toContain('with the tripline setting filter');
    await daemon.stop('SIGTERM');
    daemon.write(FILE, events(to));
    await kafka.admin((admin) => admin.deleteGroups([`tripline.filter.${to}`]));
    await daemon.start();
    await expect.poll(() => daemon.log).toContain('It was last seen at 2.');
    expect([await ids(to), await ids(deadLetters)]).toEqual([
      [0, 2],
      [1, 3],
    ]);
  });
});
