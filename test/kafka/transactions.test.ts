import { createHash } from 'node:crypto';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { readAddress } from '../../src/kafka/address.ts';
import { KafkaClient } from '../../src/kafka/client.ts';
import { isDisplaced, Member } from '../../src/kafka/group.ts';
import { isFenced, Transactions } from '../../src/kafka/transactions.ts';
import { KAFKA_START, sharedKafka } from '../support/kafka.ts';
import { describeWith } from '../support/servers.ts';

describeWith(['kafka', 'java'], 'groups and transactions', () => {
  let kafka;
  beforeAll(async () => void (kafka = await sharedKafka()), KAFKA_START);
  const { signal } = new AbortController();

  async function setUp(config = {}) {
    const topic = await kafka.createTopic({ partitions: 2, config });
    const address = readAddress(kafka.url(), '.');
    const client = new KafkaClient(address, { timeout: 60_000 });
    onTestFinished(() => client.close());
    const member = () => {
      const joined = new Member(address, topic, topic);
      onTestFinished(() => joined.leave());
      return joined;
    };
    const write = (transactions, share, values, largest = 1e6) => {
      const records = values.map((text) => ({
        partition: 0,
        timestamp: 1,
        key: null,
        value: Buffer.from(text),
        headers: [],
      }));
      const positions = [{ partition: 0, offset: values.length, note: String(values[0]).slice(0, 9) }];
      return transactions.commit([{ topic, largest, records }], { share, topic, positions });
    };
    // Kafka answers a commit before it has made the records visible, so the tests wait for them.
    const written = async () => (await kafka.consume(topic)).map(({ value }) => String(value));
    return { topic, client, member, write, written, open: (id) => Transactions.open(client.cluster, topic + id) };
  }

  it('keeps nothing from a writer that was fenced, nor from a member of an older generation', async () => {
    const { topic, client, member, write, written, open } = await setUp();
    const [one, other] = [member(), member()];
    const old = await one.join(2, signal);
    expect(old.partitions).toEqual([0, 1]);
    const [fenced, current] = [await open('a'), await open('a')];
    await expect(write(fenced, old, ['fenced'])).rejects.toSatisfy(isFenced);
    await write(current, old, ['kept']);

    const joining = other.join(2, signal);
    await expect.poll(() => one.holds(old)).toBe(false);
    const shares = await Promise.all([one.join(2, signal), joining]);
    expect(shares.map(({ partitions }) => partitions).sort()).toEqual([[0], [1]]);
    await expect(write(current, old, ['late'])).rejects.toSatisfy(isDisplaced);
    await write(await open('a'), shares[0], ['next']);
    expect(await client.committed(topic, topic)).toEqual([{ partition: 0, offset: 1, note: 'next' }]);
    await expect.poll(written).toEqual(['kept', 'next']);
  });

  it("splits what is larger than a topic's batches, and compresses a record that fits no other way", async () => {
    const { member, write, written, open } = await setUp({ 'max.message.bytes': 2000 });
    const values = Array.from({ length: 30 }, (_, at) => String(at).padEnd(at === 7 ? 9000 : 300, 'x'));
    await write(await open('a'), await member().join(2, signal), values, 2000);
    await expect.poll(written).toEqual(values);
  });

  it('writes a record that only just fits as it is, and nothing beside one that cannot fit', async () => {
    const { topic, member, write, open } = await setUp({ 'max.message.bytes': 2000 });
    const noise = (outputLength) => createHash('shake256', { outputLength }).digest();
    const share = await member().join(2, signal);
    await expect(write(await open('a'), share, ['small', noise(1931)], 2000)).rejects.toThrow(
      `too large for ${topic}. Raise that topic's max.message.bytes to at least 2001.`,
    );
    await write(await open('a'), share, ['small', noise(1930)], 2000);
    await expect.poll(() => kafka.consume(topic)).toMatchObject([{ offset: '0' }, { value: noise(1930) }]);
  });
});
