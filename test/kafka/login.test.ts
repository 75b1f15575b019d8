import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { readAddress } from '../../src/kafka/address.ts';
import { KafkaClient } from '../../src/kafka/client.ts';
import { redact } from '../../src/telemetry/secrets.ts';
import { KAFKA_START, sharedKafka } from '../support/kafka.ts';
import { describeWith, freePort } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';

describe('a kafka:// URL', () => {
  it('has several brokers, and TLS unless they are all on this machine', () => {
    expect(readAddress('kafka://ann:s%40cret%word@One.test,[::1]:9093/', '.')).toMatchObject({
      brokers: [
        { host: 'one.test', port: 9092 },
        { host: '::1', port: 9093 },
      ],
      tls: { rejectUnauthorized: true },
      login: { mechanism: 'SCRAM-SHA-512', user: 'ann', password: 's@cret%word' },
    });
    expect(redact('it is s@cret%word')).toBe('it is [hidden]');
    expect(readAddress('kafka://localhost:1,127.0.0.1:2', '.')).toMatchObject({ tls: undefined, login: undefined });
  });

  it.each([
    ['kafka://', 'cannot be read'],
    ['kafka://ann:hunter2#x@one.test', 'cannot be read'],
    ['kafka://one.test:70000', 'cannot be read'],
    ['kafka://one.test/events', 'physicalName'],
    ['kafka://one.test?ssl=true', 'takes no options but'],
    ['kafka://ann@one.test', 'both a user and a password'],
    ['kafka://ann:hunter2@one.test?sasl=gssapi', 'unknown sasl'],
    ['kafka://ann:hunter2@one.test?sasl=plain&sslmode=disable', 'never sent in the clear'],
    ['kafka://one.test?tokenfile=t&sslmode=disable', 'never sent in the clear'],
    ['kafka://ann:hunter2@one.test?tokenurl=http://login.test', 'never sent in the clear'],
    ['kafka://one.test?sasl=oauthbearer', 'either tokenfile alone'],
    ['kafka://one.test?sslmode=no-verify&sslrootcert=ca.pem', 'would ignore its sslrootcert'],
    ['kafka://one.test?sslrootcert=none.pem', 'sslrootcert that cannot be read'],
  ])('refuses %s', (url, message) => {
    expect(() => readAddress(url, '.')).toThrow(message);
    expect(() => readAddress(url, '.')).not.toThrow('hunter2');
  });
});

describeWith(['kafka', 'java'], 'logging in to Kafka', () => {
  let kafka, topic;
  beforeAll(async () => {
    kafka = await sharedKafka();
    topic = await kafka.createTopic();
  }, KAFKA_START);

  function open(login, port, options) {
    const url = `kafka://${login}127.0.0.1:${port}?${new URLSearchParams(options)}`;
    const client = new KafkaClient(readAddress(url, '.'), { timeout: 30_000 });
    onTestFinished(() => client.close());
    return () => client.ranges(topic);
  }
  const admin = () => `admin:${encodeURIComponent(kafka.password)}@`;
  const secure = (login, options = {}) => open(login, kafka.tlsPort, { sslrootcert: kafka.ca, ...options });
  const token = (seconds) =>
    [{ alg: 'none' }, { sub: 'admin', iat: Date.now() / 1000 - 600, exp: Date.now() / 1000 + seconds }]
      .map((part) => `${Buffer.from(JSON.stringify(part)).toString('base64url')}.`)
      .join('');

  it.each(['scram-sha-512', 'scram-sha-256', 'plain'])(
    'works with %s over TLS, but not with a wrong password',
    async (sasl) => {
      expect(await secure(admin(), { sasl })()).toHaveLength(1);
      await expect(secure('admin:not-this-one@', { sasl })()).rejects.toMatchObject({
        reason: 'connection',
        message: 'Kafka refused the login.',
      });
    },
  );

  it('trusts a private authority only when it is named', async () => {
    await expect(open(admin(), kafka.tlsPort, { sslmode: 'verify-full' })()).rejects.toThrow(/self.signed/);
    expect(await open(admin(), kafka.tlsPort, { sslmode: 'no-verify' })()).toHaveLength(1);
  });

  it('points at the URL when a listener wants TLS or a login, and names a broker that is not there', async () => {
    await expect(open(admin(), kafka.tlsPort, {})()).rejects.toThrow('check sslmode and the login');
    await expect(open('', kafka.saslPort, {})()).rejects.toThrow('check sslmode and the login');
    await expect(open(admin(), kafka.port, {})()).rejects.toThrow('does not take this kind of login');
    const port = await freePort();
    await expect(open('', port, {})()).rejects.toThrow(`ECONNREFUSED 127.0.0.1:${port}`);
  });

  it('reads a token from its file at each connection', async () => {
    const { folder, write } = scratch({ token: token(-300) });
    const ask = secure('', { tokenfile: join(folder, 'token') });
    await expect(ask()).rejects.toThrow('Kafka refused the token.');
    write('token', `${token(300)}\n`);
    expect(await ask()).toHaveLength(1);
  });

  it("gets a token for a client's secret, and a new one before that runs out", async () => {
    const asked = [];
    const server = createServer(async (request, response) => {
      asked.push([request.headers.authorization, String(Buffer.concat(await request.toArray()))]);
      response.end(JSON.stringify({ access_token: token(4), expires_in: 4 }));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    const ask = secure('app:its-secret@', {
      tokenurl: `http://127.0.0.1:${server.address().port}/token`,
      scope: 'kafka',
    });
    while (asked.length < 3) {
      expect(await ask()).toHaveLength(1);
      await new Promise((done) => setTimeout(done, 100));
    }
    expect(asked[0]).toEqual([`Basic ${btoa('app:its-secret')}`, 'grant_type=client_credentials&scope=kafka']);
  });
});
