import { readFileSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { many, onTopic, values } from '../checks/topic-support.ts';
import { KAFKA_START, sharedKafka } from '../support/kafka.ts';
import { describeWith } from '../support/servers.ts';
import { installation, scratch, tripline } from '../support/tripline.ts';
import { settle } from './shop.ts';

describeWith(['kafka', 'java'], 'a contract on a topic', () => {
  let kafka;
  beforeAll(async () => (kafka = await sharedKafka()), KAFKA_START);

  it('trips on a change, stays tripped across a crash, and is restored by an acceptance or by retention', async () => {
    const topic = await kafka.createTopic();
    await kafka.produce(topic, many(10));
    const acl = { resourceType: 2, resourceName: topic, resourcePatternType: 3, principal: 'User:tripline', host: '*' };
    const [READ, DESCRIBE_CONFIGS, ALLOW] = [3, 10, 3];
    await kafka.admin((admin) =>
      admin.createAcls({
        acl: [READ, DESCRIBE_CONFIGS].map((operation) => ({ ...acl, operation, permissionType: ALLOW })),
      }),
    );
    const contract = onTopic(topic, { properties: [{ name: 'id', logicalType: 'integer', required: true }] });
    const config = { warehouses: { bus: { url: kafka.url('tripline') } } };
    const daemon = await installation(config, { 'contracts/orders.yaml': contract });
    expect(await daemon.cli('doctor')).toMatchObject({ code: 0, stdout: expect.stringContaining(`can read ${topic}`) });
    await daemon.start();
    await settle(daemon, 'healthy, allowed');

    await kafka.produce(topic, [...values({}, 'oops'), ...many(3)]);
    await settle(daemon, 'tripped, blocked');
    await daemon.stop();
    await kafka.produce(topic, values({}, { id: 1 }));
    await daemon.start();
    const standing = async () => (await daemon.get('/contracts/orders')).badRecords;
    await expect.poll(standing).toEqual([
      { check: 't.id.required', records: 2 },
      { check: 't.decodable', records: 1 },
    ]);
    const accept = (body) => daemon.api('POST', '/contracts/orders/accept', { reason: 'seen', ...body });
    expect(await accept({ check: 't.id.required', records: 1 })).toMatchObject({ status: 409 });
    expect((await daemon.cli('accept', 'orders', '--every', '--reason', 'consumers skip them')).code).toBe(0);
    await settle(daemon, 'healthy, allowed');
    expect((await daemon.cli('run', 'orders')).code).toBe(0);

    await kafka.produce(topic, values({ id: 'x' }));
    await settle(daemon, 'tripped, blocked');
    await kafka.expire(topic, 18);
    await settle(daemon, 'healthy, allowed');
    expect(await (await fetch(`${daemon.url}/metrics`)).text()).toContain(
      `tripline_topic_unchecked_records{contract="orders",topic="${topic}"} 0`,
    );
  }, 240_000);

  it('is drafted, checked and replayed from a terminal', async () => {
    const topic = await kafka.createTopic({ partitions: 2 });
    const now = Date.now();
    const events = Array.from({ length: 600 }, (_, at) => {
      const time = now - (599 - at) * 60_000;
      const value = {
        event_id: crypto.randomUUID(),
        visitor_id: `v${at}`,
        event: 'search',
        detail: 'size 42',
        received_at: new Date(time),
      };
      return { value, partition: at % 2, timestamp: String(time) };
    });
    await kafka.produce(topic, events);
    const example = parse(readFileSync(new URL('../../contracts/events.odcs.yaml', import.meta.url), 'utf8'));
    example.schema[0].physicalName = topic;
    example.servers[0].host = `127.0.0.1:${kafka.port}`;
    const { folder, write } = scratch({ 'events.yaml': example });
    const run = (...args) => tripline(args, { cwd: folder });
    const json = async (...args) => JSON.parse((await run(...args, '--format', 'json')).stdout);
    const failed = async (...args) =>
      (await json('check', 'events.yaml', '--at', new Date(now).toISOString(), ...args)).results
        .filter(({ status }) => status === 'fail' || status === 'error')
        .map(({ id }) => id.replace('events.', ''));

    write('draft.yaml', (await run('infer', topic, '--source', kafka.url())).stdout);
    expect(await run('check', 'draft.yaml')).toMatchObject({ code: 0, stdout: expect.stringMatching(/\d+ passed/) });
    expect(await failed()).toEqual([]);
    const { results } = await json('backtest', 'events.yaml', '--from', new Date(now - 5 * 3_600_000).toISOString());
    expect(new Set(results.filter(({ kind }) => kind === 'volume').map(({ value }) => value))).toEqual(new Set([60]));

    const [{ value }] = events;
    const bad = { ...value, detail: 'call +1 (415) 555-0134', phone: 1 };
    await kafka.produce(topic, [
      { value: bad },
      ...many(60, () => ({ ...events[599].value, event_id: crypto.randomUUID() })),
    ]);
    expect(await failed()).toEqual([
      'closed',
      'phone.forbidden',
      'primaryKey',
      'detail.invalidValues.no-phone-numbers',
    ]);
    // Those few hold only a part of the last hour.
    expect(await failed('--last', '40')).toEqual(['volume']);
    await kafka.produce(topic, values('{"a":1,"a":2}'));
    expect((await run('check', 'events.yaml')).stdout).toContain('The value has a key twice in one object.');
  }, 240_000);
});
