import { execFile } from 'node:child_process';
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram, freePort, serverProcess } from './programs.ts';

const run = promisify(execFile);
const PASSWORD = 'p@ss/w0rd#1';
const USERS = ['admin', 'tripline', 'ann', 'bob'];
const SECURITY = 'org.apache.kafka.common.security';

/**
 * One node, tuned to start soon on few cores. On `port` everyone is a superuser. `saslPort` and `tlsPort` ask for a
 * login, and of `USERS` only `admin` may do anything without an ACL. A token is an unsigned JWT.
 */
export async function startKafka(settings = {}) {
  const lib = join(dirname(findProgram('kafka') ?? '.'), '../kafka/lib/*');
  const folder = mkdtempSync(join(tmpdir(), 'tripline-kafka-'));
  const at = (name) => join(folder, name);
  const [port, saslPort, tlsPort, controller] = [
    await freePort(),
    await freePort(),
    await freePort(),
    await freePort(),
  ];

  const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=kafka -addext subjectAltName=IP:127.0.0.1';
  await run('openssl', [...request.split(' '), '-keyout', at('key.pem'), '-out', at('ca.pem')]);
  writeFileSync(at('server.pem'), readFileSync(at('key.pem'), 'utf8') + readFileSync(at('ca.pem'), 'utf8'));
  const modules = {
    'scram-sha-512': 'scram.ScramLoginModule required',
    'scram-sha-256': 'scram.ScramLoginModule required',
    plain: `plain.PlainLoginModule required ${USERS.map((user) => `user_${user}="${PASSWORD}"`).join(' ')}`,
    oauthbearer: 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
  };
  const logins = ['sasl', 'tls'].flatMap((listener) =>
    Object.entries(modules).map(([name, module]) => [
      `listener.name.${listener}.${name}.sasl.jaas.config`,
      `${SECURITY}.${module};`,
    ]),
  );
  const properties = {
    'process.roles': 'broker,controller',
    'node.id': 1,
    'controller.quorum.voters': `1@127.0.0.1:${controller}`,
    'controller.listener.names': 'CONTROLLER',
    listeners: Object.entries({ OPEN: port, SASL: saslPort, TLS: tlsPort, CONTROLLER: controller })
      .map(([name, number]) => `${name}://127.0.0.1:${number}`)
      .join(),
    'listener.security.protocol.map': 'OPEN:PLAINTEXT,SASL:SASL_PLAINTEXT,TLS:SASL_SSL,CONTROLLER:PLAINTEXT',
    'inter.broker.listener.name': 'OPEN',
    'sasl.enabled.mechanisms': Object.keys(modules).join().toUpperCase(),
    ...Object.fromEntries(logins),
    // Without this a connection outlives its token.
    'connections.max.reauth.ms': 3_600_000,
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.location': at('server.pem'),
    'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
    'super.users': 'User:ANONYMOUS;User:admin',
    'log.dirs': at('data'),
    'auto.create.topics.enable': false,
    'offsets.topic.replication.factor': 1,
    'offsets.topic.num.partitions': 1,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
    'transaction.state.log.num.partitions': 1,
    'group.initial.rebalance.delay.ms': 0,
    'num.network.threads': 1,
    'num.io.threads': 2,
    'log.cleaner.dedupe.buffer.size': 4 << 20,
    'log.cleaner.backoff.ms': 1000,
    'log.index.size.max.bytes': 1 << 20,
    ...settings,
  };
  const lines = Object.entries(properties).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(at('server.properties'), lines.join(''));

  const java = ['-Xmx768m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData', '-cp', lib];
  const scram = USERS.flatMap((user) =>
    [256, 512].flatMap((bits) => ['--add-scram', `SCRAM-SHA-${bits}=[name=${user},password=${PASSWORD}]`]),
  );
  const format = ['format', '-t', 'dHJpcGxpbmUtdGVzdHMtMQ', '-c', at('server.properties'), ...scram];
  await run('java', [...java, 'kafka.tools.StorageTool', ...format]);
  const log = openSync(at('log'), 'a');
  const server = serverProcess({
    command: 'java',
    args: [...java, 'kafka.Kafka', at('server.properties')],
    options: { stdio: ['ignore', log, log] },
    async ready() {
      if (!readFileSync(at('log'), 'utf8').includes('Kafka Server started')) throw new Error('Not yet.');
    },
    signal: 'SIGKILL',
    patience: 240_000,
  });
  await server.start();
  return {
    pid: server.pid,
    facts: { port, saslPort, tlsPort, ca: at('ca.pem'), password: PASSWORD },
    async remove() {
      await server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
