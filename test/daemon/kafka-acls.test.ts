import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { many, onTopic, values } from '../checks/topic-support.ts';
import { acl, aclPeer } from '../enforce/kafka-support.ts';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { KAFKA_START, sharedKafka } from '../support/kafka.ts';
import { describeWith } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';

describeWith(['kafka', 'java'], "a block of a topic's consumers", () => {
  let kafka, peer;
  const eventually = (read) => expect.poll(read, { timeout: 90_000, interval: 100 });

  beforeAll(async () => {
    kafka = await sharedKafka();
    peer = aclPeer(kafka);
  }, KAFKA_START);

  async function start(more = {}) {
    const topic = await kafka.createTopic();
    await peer.add(
      ...['READ', 'DESCRIBE_CONFIGS'].map((operation) => acl('ALLOW', 'tripline', operation, topic)),
      ...['TOPIC', 'GROUP'].map((resource) => acl('ALLOW', 'reader', 'READ', topic, resource)),
    );
    await kafka.produce(topic, many(10));
    const config = {
      warehouses: { bus: { url: kafka.url('tripline'), enforcers: ['acls'] } },
      enforcers: { acls: { type: 'kafka', url: kafka.url('admin'), scope: [topic], ledger: topic } },
      ...more,
    };
    const contract = onTopic(topic, { properties: [{ name: 'id', logicalType: 'integer', required: true }] });
    const daemon = await (await installation(config, { 'contracts/orders.yaml': contract })).start();
    const account = async () => (await daemon.get('/contracts/orders')).account;
    await eventually(async () => (await daemon.get('/contracts/orders')).checks?.pass).toBeGreaterThan(0);
    return { topic, daemon, account, config };
  }

  it('refuses a running consumer, which loses no record, and is released without the store', async () => {
    const { topic, daemon, account } = await start();
    const [offsets, crashes] = [[], []];
    const consumer = peer.as('reader').consumer({ groupId: topic, maxWaitTimeInMs: 100 });
    let restart;
    const run = async () => {
      await consumer.connect();
      await consumer.subscribe({ topic, fromBeginning: true });
      await consumer.run({ eachMessage: async ({ message }) => void offsets.push(Number(message.offset)) });
    };
    // kafkajs stops on an authorization error, so this does what its supervisor would.
    consumer.on(consumer.events.CRASH, ({ payload }) => {
      crashes.push(payload.error.message);
      if (!payload.restart) restart = setTimeout(run, 300);
    });
    onTestFinished(() => consumer.disconnect().finally(() => clearTimeout(restart)));
    await run();
    await eventually(() => offsets.length).toBe(10);

    await kafka.produce(topic, values({}));
    await eventually(account).toMatchObject({ status: 'blocked', shutOut: ['reader'] });
    await eventually(() => crashes.join()).toMatch(/Not authorized to access topics/);
    await kafka.produce(topic, many(20));
    const refusals = crashes.length;
    await eventually(() => crashes.length).toBeGreaterThan(refusals);
    expect(Math.max(...offsets)).toBeLessThan(11);
    await daemon.cli('accept', 'orders', '--every', '--reason', 'consumers skip it');
    await eventually(account).toMatchObject({ status: 'open' });
    await eventually(() => [...new Set(offsets)]).toEqual([...Array(31).keys()]);

    await kafka.produce(topic, values({}));
    await eventually(account).toMatchObject({ status: 'blocked' });
    await daemon.stop();
    rmSync(join(daemon.folder, '.tripline'), { recursive: true });
    expect(await peer.canRead('reader', topic)).toBe(false);
    expect((await daemon.cli('release', '--all')).stdout).toContain(`Removed Tripline's ACLs from ${topic}`);
    expect(await peer.canRead('reader', topic)).toBe(true);
    expect(await peer.list({ principal: `User:${topic}.ledger` })).toEqual([]);
  }, 240_000);

  it('opens a topic that is taken out of the scope, since nothing would end its block', async () => {
    const { topic, daemon, account, config } = await start();
    await daemon.cli('override', 'orders', 'block', '--for', '1h', '--reason', 'a suspicion');
    await eventually(account).toMatchObject({ status: 'blocked' });
    await daemon.stop('SIGTERM');
    daemon.configure({ enforcers: { acls: { ...config.enforcers.acls, scope: ['other'] } } });
    await daemon.start();
    await eventually(() => peer.canRead('reader', topic)).toBe(true);
    await eventually(account).toMatchObject({ status: 'block-failed' });
    await daemon.cli('override', 'orders', 'clear');
    await eventually(() => peer.list({ principal: `User:${topic}.ledger` })).toEqual([]);
  }, 240_000);

  it('pages again and ends before the retention does, even if it is by hand', async () => {
    const pager = await startPagerDuty();
    onTestFinished(() => pager.close());
    const { topic, daemon, account } = await start({ notifiers: { pager: pager.settings } });
    const retention = 30_000;
    const configEntries = [{ name: 'retention.ms', value: String(retention) }];
    await kafka.admin((admin) => admin.alterConfigs({ resources: [{ type: 2, name: topic, configEntries }] }));
    await daemon.cli('override', 'orders', 'block', '--for', '1h', '--reason', 'a suspicion');
    await eventually(account).toMatchObject({ status: 'blocked', cause: 'hand' });
    const written = Date.now();
    await kafka.produce(
      topic,
      many(1).map((each) => ({ ...each, timestamp: String(written) })),
    );

    await eventually(() => daemon.actions('orders')).toContain('block-expiring');
    expect(Date.parse((await account()).retention.endsAt)).toBe(written + 0.8 * retention);
    await eventually(account).toMatchObject({
      status: 'lapsed',
      canRead: 'yes',
      shutOut: [],
      retention: { endsAt: null, lapsed: [topic] },
      actions: { block: { change: 'stays-open', gateShut: true } },
    });
    expect(await peer.canRead('reader', topic)).toBe(true);
    expect((await daemon.actions('orders')).slice(-3)).toEqual(['blocked', 'block-expiring', 'block-lapsed']);
    await eventually(() => [...pager.incidents.values()].map(({ events }) => events[0].payload.summary)).toEqual([
      expect.stringContaining('will end before'),
      expect.stringContaining('has ended'),
    ]);

    await daemon.cli('override', 'orders', 'clear');
    await eventually(account).toMatchObject({ status: 'open', retention: null });
    expect(await peer.list({ principal: `User:${topic}.ledger` })).toEqual([]);
  }, 240_000);
});
