import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { lastReader } from '../../src/enforce/kafka/unread.ts';
import { KafkaClient } from '../../src/kafka/client.ts';
import { DAY, HOUR } from '../../src/time/duration.ts';
import { KAFKA_START, sharedKafka } from '../support/kafka.ts';
import { kafkaPeer } from '../support/kafka-peer.ts';
import { startKafka } from '../support/kafka-server.ts';
import { describeWith, until } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';
import { enforcerConformance, USERS } from './conformance.ts';
import { acl, aclPeer, openEnforcer, relayTo, tokenOf } from './kafka-support.ts';

const blockOf = (name, changes = {}) => ({
  contract: 'c',
  tables: [{ name }],
  checkers: ['checker'],
  exempt: [],
  reason: '',
  ...changes,
});

describe('the reader who is furthest behind', () => {
  const [range, start] = [{ partition: 0, from: 10, to: 50 }, { ends: [40] }];
  it.each([
    ['one without a group stands where the block began', [], { offset: 40 }],
    ['a group may be behind that', [{ offset: 45 }, { offset: 20, isEmpty: true }], { offset: 20, group: 'g' }],
    ['one that is losing records stands at the oldest', [{ offset: 2 }], { offset: 10, group: 'g' }],
    ['an abandoned one does not count', [{ offset: 2, isEmpty: true }], { offset: 40 }],
  ])('%s', (_, commits, expected) => {
    expect(
      lastReader(
        range,
        start,
        commits.map((each) => ({ group: 'g', partition: 0, ...each })),
      ),
    ).toEqual(expected);
  });
});

describeWith(['kafka', 'java'], 'the Kafka enforcer', () => {
  let kafka, peer, relay, ledger;
  const made = [];
  const UNFIT = /[^\w.-]/;

  async function topicFor(users, options = {}) {
    const name = await kafka.createTopic(options);
    if (users.length > 0) await peer.add(...users.map((user) => acl('ALLOW', user, 'READ', name)));
    return name;
  }
  function open(settings = {}, urls?) {
    const enforcer = openEnforcer({ url: kafka.url(), ledger: kafka.unique('ledger'), ...settings }, urls);
    onTestFinished(() => enforcer.release('c').finally(() => enforcer.close()));
    return enforcer;
  }

  beforeAll(async () => {
    kafka = await sharedKafka();
    [peer, relay, ledger] = [aclPeer(kafka), await relayTo(kafka.port), kafka.unique('ledger')];
  }, KAFKA_START);

  afterAll(async () => {
    relay?.stop();
    // The suite's names are the same each time, and a broker may outlive a run.
    if (made.length > 0) await kafka.admin((admin) => admin.deleteTopics({ topics: made }));
  });

  enforcerConformance(() => ({
    open: ({ exempt }) => openEnforcer({ url: `kafka://127.0.0.1:${relay.port}`, ledger, exempt }),
    async createTable(name) {
      if (UNFIT.test(name)) return { name };
      // `createTopic` waits with a call of kafkajs that fails on the name __proto__.
      await kafka.admin((admin) => admin.createTopics({ topics: [{ topic: name }], waitForLeaders: false }));
      made.push(name);
      await peer.add(...USERS.map((user) => acl('ALLOW', user, 'READ', name)));
      await until(() => peer.canRead('checker', name).catch(() => false), `the topic ${name}`, 10_000);
      return { name };
    },
    canRead: (user, { name }) => UNFIT.test(name) || peer.canRead(user, name),
    tamper: ({ name }, user) => peer.remove(acl('DENY', user, 'READ', name)),
    stop: relay.stop,
    start: relay.start,
    refuses: UNFIT,
    foreignPolicies: async () =>
      (await peer.list()).filter((each) => each.includes(ledger) || made.includes(JSON.parse(each).resourceName)),
  }));

  it("leaves an administrator's identical DENY, and one that it is told to forget", async () => {
    const [topic, enforcer] = [await topicFor(['ann', 'bob', 'cy']), open()];
    await peer.add(acl('DENY', 'ann', 'READ', topic));
    await enforcer.block(blockOf(topic));
    expect(await enforcer.forget('c', 'bob')).toEqual([{ table: topic, grantee: 'bob' }]);
    await enforcer.block(blockOf(topic));
    expect((await enforcer.held())[0].grants).toEqual([{ table: topic, grantee: 'cy' }]);
    await enforcer.release('c');
    expect(await Promise.all(['ann', 'bob', 'cy'].map((user) => peer.canRead(user, topic)))).toEqual([
      false,
      false,
      true,
    ]);
  });

  it('loses nothing to a crash before any one of its writes', async () => {
    const [topic, name] = [await topicFor(['ann', 'bob']), kafka.unique('ledger')];
    await peer.add(acl('DENY', 'bob', 'READ', topic));
    const state = async () => (await peer.list()).filter((each) => each.includes(topic) || each.includes(name));
    const [before, enforcer] = [await state(), open({ ledger: name })];
    let left = Infinity;
    for (const method of ['createAcls', 'deleteAcls']) {
      const real = KafkaClient.prototype[method];
      const spy = vi.spyOn(KafkaClient.prototype, method).mockImplementation(function (acls) {
        return acls.length > 0 && left-- <= 0 ? Promise.reject(new Error('crash')) : real.call(this, acls);
      });
      onTestFinished(() => spy.mockRestore());
    }
    const life = async () => {
      await enforcer.block(blockOf(topic));
      await enforcer.block(blockOf(topic, { exempt: ['ann'] }));
      await enforcer.block(blockOf(topic, { memo: 'later' }));
      await enforcer.release('c');
    };
    let writes = 0;
    for (let crashed = true; crashed; writes++) {
      left = writes;
      crashed = await life().then(
        () => false,
        ({ message }) => message === 'crash' || Promise.reject(message),
      );
      left = Infinity;
      for (const { contract } of await enforcer.held()) await enforcer.release(contract);
      await expect.poll(state).toEqual(before);
    }
    expect(writes).toBeGreaterThan(10);
  });

  it('denies those who read by a prefix or by All, on the one topic, and lets them write', async () => {
    const stem = kafka.unique('sales');
    const [topic, other] = [await topicFor([], { name: stem }), await topicFor([], { name: `${stem}-eu` })];
    await peer.add(acl('ALLOW', 'ann', 'ALL', `${stem.slice(0, -1)}*`));
    expect(await open().block(blockOf(topic))).toMatchObject({ status: 'enforced', blocked: ['ann'] });
    expect([await peer.canRead('ann', topic), await peer.canRead('ann', other)]).toEqual([false, true]);
    await kafka.using(peer.as('ann').producer(), (producer) => producer.send({ topic, messages: [{ value: '{}' }] }));
  });

  it('does not claim to stop everyone, a super user or a group of users', async () => {
    const [topic, reader] = [await topicFor(['*', 'admin', 'Group:ops']), kafka.unique('reader')];
    await peer.add(acl('ALLOW', reader, 'READ', reader, 'GROUP'));
    const report = await open({ superUsers: ['admin'] }).block(blockOf(topic));
    expect(report.status).toBe('partial');
    expect(report.detail).toMatch(/Still able to read: Group:ops .*anyone else .*admin \(a super user\)/);
    expect(report.blocked).toContain(reader);
    expect(await Promise.all([reader, 'checker'].map((user) => peer.canRead(user, topic)))).toEqual([false, true]);
  });

  it('does not claim to stop those without a login while it has none itself', async () => {
    const topic = await topicFor(['ann', 'ANONYMOUS']);
    expect(await open().block(blockOf(topic))).toMatchObject({
      status: 'partial',
      detail: expect.stringContaining('Still able to read: anyone without a login'),
    });
  });

  it('opens no topic to everyone on a broker that does not', async () => {
    const topic = await topicFor([]);
    expect((await open({ allowEveryone: true }).block(blockOf(topic))).status).toBe('failed');
    expect((await open().block(blockOf(topic))).status).toBe('partial');
    expect(await peer.list({ resourceName: topic })).toEqual([]);
  });

  it('refuses to block while it cannot tell which principal the checks are', async () => {
    const [topic, urls] = [await topicFor(['ann', 'robot']), [`${kafka.url()}?tokenfile=token`]];
    expect(await open({}, urls).block(blockOf(topic))).toMatchObject({
      status: 'failed',
      detail: expect.stringContaining('logins'),
    });
    expect((await open({ logins: ['robot'] }, urls).block(blockOf(topic))).blocked).toEqual(['ann']);
  });

  it('waits for a topic that does not exist', async () => {
    expect((await open().block(blockOf(kafka.unique('absent')))).status).toBe('pending');
  });

  describe('before records expire', () => {
    const aged = (...hours) => hours.map((age) => ({ value: '{}', timestamp: String(Date.now() - age * HOUR) }));

    it('is near at half the retention, ends at four fifths, and stays ended', async () => {
      const [topic, enforcer] = [await topicFor(['ann'], { config: { 'retention.ms': 100 * HOUR } }), open()];
      for (const message of aged(85, 60, 10)) await kafka.produce(topic, [message]);
      const standingAt = async (offset) => {
        await peer.commit(topic, topic, offset);
        const { status, expiry, detail } = await enforcer.block(blockOf(topic));
        const hours = expiry.endsAt && Math.round((expiry.endsAt - Date.now()) / HOUR);
        return [
          status,
          hours,
          expiry.isNear,
          expiry.lapsed.length,
          detail.includes(`group ${topic}`),
          await peer.canRead('ann', topic),
        ];
      };
      expect(await standingAt(3)).toEqual(['enforced', 80, false, 0, false, false]);
      expect(await standingAt(2)).toEqual(['enforced', 70, false, 0, false, false]);
      expect(await standingAt(1)).toEqual(['enforced', 20, true, 0, true, false]);
      expect(await standingAt(0)).toEqual(['pending', undefined, false, 1, true, true]);
      const unseen = vi.spyOn(KafkaClient.prototype, 'topic').mockResolvedValue(undefined);
      await enforcer.block(blockOf(topic)).finally(() => unseen.mockRestore());
      expect(await standingAt(3)).toEqual(['pending', undefined, false, 1, false, true]);
      await enforcer.release('c');
      expect((await standingAt(3))[0]).toBe('enforced');
    });

    it('takes no notice of an ignored group, or of one that only the spared may join', async () => {
      const topic = await topicFor(['ann'], { config: { 'retention.ms': 100 * HOUR } });
      await kafka.produce(topic, aged(90));
      await peer.add(acl('ALLOW', 'checker', 'READ', `${topic}-own`, 'GROUP'));
      for (const group of ['own', 'old']) await peer.commit(`${topic}-${group}`, topic, 0);
      expect((await open({ ignoreGroups: ['*-old'] }).block(blockOf(topic))).status).toBe('enforced');
    });

    it('goes by size, for a reader without a group too', async () => {
      const [topic, enforcer] = [await topicFor(['ann'], { config: { 'retention.bytes': 1_000_000 } }), open()];
      const afterMore = async (kilobytes) => {
        await kafka.using(kafka.as().producer(), async (producer) => {
          for (let sent = 0; sent < kilobytes; sent += 10)
            await producer.send({ topic, messages: [{ value: randomBytes(10_000) }] });
        });
        const { expiry } = await enforcer.block(blockOf(topic));
        return [expiry.isNear, expiry.lapsed.length, await peer.canRead('ann', topic)];
      };
      expect(await afterMore(900)).toEqual([false, 0, false]);
      expect(await afterMore(450)).toEqual([false, 0, false]);
      expect(await afterMore(300)).toEqual([true, 0, false]);
      expect(await afterMore(70)).toEqual([false, 1, true]);
    });

    it("ends before a stopped group's offsets would be dropped, on a topic that keeps everything", async () => {
      const { expiry } = await open().block(blockOf(await topicFor(['ann'])));
      expect((expiry.endsAt - Date.now()) / DAY).toBeCloseTo(5.6, 1);
    });

    it('works with no more rights than the docs list, and places no block that it could not end', async () => {
      const login = kafka.unique('enforcer');
      const { folder } = scratch({ token: tokenOf(login) });
      const topic = await topicFor(['ann', login], { config: { 'retention.ms': HOUR } });
      await kafka.produce(topic, aged(0));
      await peer.commit(topic, topic, 0);
      const rights = [
        acl('ALLOW', login, 'ALTER', 'kafka-cluster', 'CLUSTER'),
        acl('ALLOW', login, 'DESCRIBE', '*', 'GROUP'),
      ];
      await peer.add(...rights);
      onTestFinished(() => peer.remove(...rights));
      const enforcer = open({
        url: `kafka://127.0.0.1:${kafka.saslPort}?tokenfile=${folder}/token`,
        logins: [login],
        scope: [topic],
      });
      expect(await enforcer.block(blockOf(topic))).toMatchObject({
        status: 'failed',
        detail: expect.stringContaining('settings of'),
      });
      expect(await peer.canRead('ann', topic)).toBe(true);
      await peer.add(acl('ALLOW', login, 'DESCRIBE_CONFIGS', topic));
      expect((await enforcer.diagnose()).map(({ level }) => level)).toEqual(['ok']);
      expect(await enforcer.block(blockOf(topic))).toMatchObject({ status: 'enforced', blocked: ['ann'] });
    });
  });
});

describeWith(['kafka', 'java'], 'the Kafka enforcer on another kind of broker', () => {
  async function brokerWith(settings) {
    const server = await startKafka(settings);
    onTestFinished(server.remove);
    return kafkaPeer(server.facts);
  }

  it("locks out no producer where a topic's first ACL would", { timeout: KAFKA_START }, async () => {
    const kafka = await brokerWith({ 'allow.everyone.if.no.acl.found': true });
    const [peer, topic] = [aclPeer(kafka), await kafka.createTopic()];
    const readers = () => Promise.all(['anyone', 'checker'].map((user) => peer.canRead(user, topic)));
    const unsure = await openEnforcer({ url: kafka.url('tripline') }).block(blockOf(topic));
    expect(unsure).toMatchObject({ status: 'failed', detail: expect.stringContaining('allowEveryone') });
    expect(await readers()).toEqual([true, true]);

    const enforcer = openEnforcer({ url: kafka.url('tripline'), allowEveryone: true });
    await kafka.using(peer.as('writer').producer({ retry: { retries: 0 } }), async (producer) => {
      let isDone = false;
      const writing = async () => {
        while (!isDone) await producer.send({ topic, messages: [{ value: '{}' }] });
      };
      const blocking = async () => {
        expect((await enforcer.block(blockOf(topic))).status).toBe('enforced');
        expect((await enforcer.block(blockOf(topic))).status).toBe('enforced');
        expect(await readers()).toEqual([false, true]);
        // The ledger's ACLs are on transactional ids, and lock no other.
        const transactional = peer.as('writer').producer({ transactionalId: 'tx', maxInFlightRequests: 1 });
        await kafka.using(transactional, async () => {
          const transaction = await transactional.transaction();
          await transaction.send({ topic, messages: [{ value: '{}' }] });
          await transaction.commit();
        });
        const anonymous = openEnforcer({ url: kafka.url('tripline'), allowEveryone: true }, [kafka.url()]);
        expect((await anonymous.block(blockOf(topic))).status).toBe('partial');
        await enforcer.release('c');
      };
      await Promise.all([writing(), blocking().finally(() => (isDone = true))]);
    });
    expect([await readers(), await peer.list()]).toEqual([[true, true], []]);
  });

  it('claims no block where there is no authorizer', { timeout: KAFKA_START }, async () => {
    const kafka = await brokerWith({ 'authorizer.class.name': '' });
    const enforcer = openEnforcer({ url: kafka.url() });
    const words = expect.stringContaining('no authorizer');
    expect(await enforcer.block(blockOf(await kafka.createTopic()))).toEqual({ status: 'failed', detail: words });
    expect(await enforcer.diagnose()).toEqual([{ level: 'error', message: words }]);
  });
});
