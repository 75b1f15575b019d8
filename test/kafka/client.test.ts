import kafkajs from 'kafkajs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { readAddress } from '../../src/kafka/address.ts';
import { KafkaClient } from '../../src/kafka/client.ts';
import { KAFKA_START, sharedKafka } from '../support/kafka.ts';
import { describeWith } from '../support/servers.ts';

describeWith(['kafka', 'java'], "Kafka's client", () => {
  let kafka, client;
  const open = (url) => new KafkaClient(readAddress(url, '.'), { timeout: 60_000 });
  beforeAll(async () => {
    kafka = await sharedKafka();
    client = open(kafka.url());
  }, KAFKA_START);
  afterAll(() => client.close());

  const stretches = async (topic, ranges?) => {
    const all = [];
    for await (const fetched of client.read(topic, ranges ?? (await client.ranges(topic)))) all.push(fetched);
    return all;
  };
  const values = async (topic, ranges?) =>
    (await stretches(topic, ranges)).flatMap(({ records }) => records.map(({ value }) => String(value)));

  it('reads a range, with keys, tombstones, times and repeated headers', async () => {
    const topic = await kafka.createTopic({ partitions: 2, config: { 'retention.bytes': 1e9 } });
    await kafka.produce(topic, [
      { value: 'a', timestamp: '1000' },
      { key: 'k', value: null, timestamp: '2000', headers: { h: ['1', '2'] } },
      { value: 'c', timestamp: '3000' },
    ]);
    expect(await client.topic(topic)).toEqual({ id: expect.stringMatching(/[1-9a-f]/), partitions: 2 });
    expect(await client.topic('no-such-topic')).toBeUndefined();
    expect(await client.topics()).toContain(topic);
    expect(await client.config(topic)).toMatchObject({ 'retention.bytes': '1000000000', 'cleanup.policy': 'delete' });
    expect(await client.ranges(topic)).toEqual([
      { partition: 0, from: 0, to: 3 },
      { partition: 1, from: 0, to: 0 },
    ]);
    expect(await client.offsetsAt(topic, 1500)).toEqual([
      { partition: 0, offset: 1, timestamp: 2000 },
      { partition: 1, offset: 0 },
    ]);
    const headers = ['1', '2'].map((value) => [Buffer.from('h'), Buffer.from(value)]);
    expect(await stretches(topic, [{ partition: 0, from: 1, to: 2 }])).toMatchObject([
      { next: 2, records: [{ offset: 1, timestamp: 2000, key: Buffer.from('k'), value: null, headers }] },
    ]);
  });

  it('reads neither aborted records nor past an open transaction', async () => {
    const topic = await kafka.createTopic();
    await kafka.using(kafka.as().producer({ transactionalId: topic, maxInFlightRequests: 1 }), async (producer) => {
      const begin = async (value) => {
        const transaction = await producer.transaction();
        await transaction.send({ topic, messages: [{ value }] });
        return transaction;
      };
      await (await begin('aborted')).abort();
      await (await begin('committed')).commit();
      const pending = await begin('open');
      await kafka.produce(topic, [{ value: 'behind' }]);
      expect(await values(topic)).toEqual(['committed']);
      await pending.abort();
    });
    await expect.poll(() => values(topic)).toEqual(['committed', 'behind']);
  });

  it('tells of offsets that were deleted, and of one past the end', async () => {
    const topic = await kafka.createTopic();
    await kafka.produce(topic, [{ value: 'a' }, { value: 'b' }, { value: 'c' }]);
    await kafka.expire(topic, 2);
    expect(await stretches(topic, [{ partition: 0, from: 0, to: 3 }])).toMatchObject([
      { lost: { from: 0, to: 2 }, records: [] },
      { records: [{ offset: 2 }] },
    ]);
    await expect(stretches(topic, [{ partition: 0, from: 7, to: 9 }])).rejects.toThrow('ends at offset 3, before 7');
  });

  // The broker compresses them anew, so these are the batches that Java writes.
  it.each(['gzip', 'snappy', 'lz4', 'zstd'])('reads %s', async (codec) => {
    const topic = await kafka.createTopic({ config: { 'compression.type': codec } });
    const sent = Array.from({ length: 900 }, (_, at) => `${at} ${'long '.repeat(150)}`);
    const messages = sent.map((value) => ({ value }));
    await kafka.produce(topic, messages, { compression: kafkajs.CompressionTypes.GZIP });
    expect(await values(topic)).toEqual(sent);
  });

  it('creates, lists and deletes ACLs, and says what a login may not do', async () => {
    const topic = await kafka.createTopic();
    const acl = { resource: 'TOPIC', name: topic, pattern: 'LITERAL', principal: 'User:ann', host: '*' };
    const allow = { ...acl, operation: 'READ', permission: 'ALLOW' };
    const ann = open(kafka.url('ann'));
    await expect(ann.ranges(topic)).rejects.toMatchObject({ reason: 'privilege', code: 'TOPIC_AUTHORIZATION_FAILED' });
    await client.createAcls([allow]);
    await expect.poll(() => client.acls({ resource: 'TOPIC', name: topic, pattern: 'MATCH' })).toContainEqual(allow);
    expect(await ann.ranges(topic)).toHaveLength(1);
    await client.deleteAcls([allow]);
    await expect.poll(() => client.acls({ name: topic })).toEqual([]);
    expect(await client.committed('nobody', topic)).toEqual([]);
    ann.close();
  });
});
