import { randomBytes } from 'node:crypto';
import kafkajs from 'kafkajs';
import { until } from './programs.ts';

process.env.KAFKAJS_NO_PARTITIONER_WARNING = '1';

/** What tests do to a broker through kafkajs, which shares no code with Tripline's client. */
export function kafkaPeer(facts) {
  /** Without a user, it is a superuser. */
  const as = (user?) =>
    new kafkajs.Kafka({
      brokers: [`127.0.0.1:${user ? facts.saslPort : facts.port}`],
      sasl: user && { mechanism: 'scram-sha-512', username: user, password: facts.password },
      logLevel: kafkajs.logLevel.NOTHING,
      connectionTimeout: 20_000,
    });
  const unique = (prefix) => `${prefix}-${randomBytes(5).toString('hex')}`;
  /** Connects for one use, since an idle connection of kafkajs spins a timer. */
  const using = async (client, work) => {
    await client.connect();
    try {
      return await work(client);
    } finally {
      await client.disconnect();
    }
  };
  const admin = (work) => using(as().admin(), work);

  return {
    ...facts,
    as,
    admin,
    using,
    unique,
    /** For Tripline: a superuser's, or that of `admin`, `tripline`, `ann` or `bob`. */
    url: (user?) =>
      user
        ? `kafka://${user}:${encodeURIComponent(facts.password)}@127.0.0.1:${facts.saslPort}`
        : `kafka://127.0.0.1:${facts.port}`,

    /** Gives its name. Its records never expire unless `config` says so, whatever their timestamps. */
    async createTopic({ name = unique('topic'), partitions = 1, config = {} } = {}) {
      const configEntries = Object.entries({ 'retention.ms': -1, ...config }).map(([key, value]) => ({
        name: key,
        value: String(value),
      }));
      await admin(async (client) => {
        const topics = [{ topic: name, numPartitions: partitions, configEntries }];
        await client.createTopics({ topics, waitForLeaders: false });
        await until(() => client.fetchTopicOffsets(name).then(Boolean, () => false), `the topic ${name}`);
      });
      return name;
    },

    /** `messages` are those of kafkajs, in partition 0 unless they say. A plain object as a value is sent as JSON. */
    produce: (topic, messages, options = {}) =>
      using(as().producer(), async (producer) => {
        const ready = messages.map(({ value, ...rest }) => ({
          partition: 0,
          ...rest,
          value: value?.constructor === Object ? JSON.stringify(value) : value,
        }));
        for (let at = 0; at < ready.length; at += 1000)
          await producer.send({ topic, messages: ready.slice(at, at + 1000), ...options });
      }),

    /** Deletes the records before `offset`, as retention would. */
    expire: (topic, offset, partition = 0) =>
      admin(async (client) => {
        await client.fetchTopicOffsets(topic);
        await client.deleteTopicRecords({ topic, partitions: [{ partition, offset: String(offset) }] });
      }),

    /** Every committed record that the topic holds now, with its `partition`, by partition and offset. */
    async consume(topic, user?) {
      const ends = await admin((client) => client.fetchTopicOffsets(topic));
      const left = new Map(
        ends.filter(({ low, high }) => low !== high).map((end) => [end.partition, Number(end.high)]),
      );
      const records = [];
      if (left.size === 0) return records;
      const consumer = as(user).consumer({ groupId: unique('reader'), maxWaitTimeInMs: 100, retry: { retries: 3 } });
      let failure;
      consumer.on(consumer.events.CRASH, ({ payload }) => (failure = payload.error));
      // This is also told of a batch that has only markers or aborted records.
      consumer.on(consumer.events.END_BATCH_PROCESS, ({ payload: { partition, lastOffset } }) => {
        if (Number(lastOffset) + 1 >= left.get(partition)) left.delete(partition);
      });
      await using(consumer, async () => {
        await consumer.subscribe({ topic, fromBeginning: true });
        await consumer.run({
          autoCommit: false,
          eachBatch: async ({ batch: { partition, messages } }) => {
            for (const message of messages) records.push({ ...message, partition });
          },
        });
        await until(async () => left.size === 0 || failure, `the end of ${topic}`);
      });
      if (failure) throw failure;
      return records.sort((a, b) => a.partition - b.partition || a.offset - b.offset);
    },
  };
}
