import { execFileSync } from 'node:child_process';
import { pbkdf2Sync, randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { freePort, serverProcess } from './programs.ts';

/** Where `.ci/run` installs Java, and under `trino` the server with the plugins that the tests use. */
export const TRINO_HOME = resolve(import.meta.dirname, '../../.tools/trino-476');

/** Tuned to start soon on few cores, and in a zone far from UTC, so that SQL which leans on the server's fails. */
const JVM = [
  ...['-Xmx2G', '-Xmn512M', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:ReservedCodeCacheSize=256M'],
  ...['-Djdk.attach.allowAttachSelf=true', '-Dfile.encoding=UTF-8', '-Duser.timezone=America/St_Johns'],
];
const PASSWORD = 'p@ss/wörd#1';

/** `limited` may not read a table named `denied`, nor the column `secret` of one named `partly`. */
const RULES = {
  tables: [
    { user: 'limited', table: 'denied', privileges: [] },
    { user: 'limited', table: 'partly', privileges: ['SELECT'], columns: [{ name: 'secret', allow: false }] },
    { privileges: ['SELECT', 'INSERT', 'DELETE', 'UPDATE', 'OWNERSHIP', 'GRANT_SELECT'] },
  ],
};

/** Runs a statement with exactly these headers, and gives its rows or Trino's error. */
export async function statement(port, headers, body) {
  let page = await (await fetch(`http://127.0.0.1:${port}/v1/statement`, { method: 'POST', headers, body })).json();
  const rows = [];
  while (page.nextUri) rows.push(...((page = await (await fetch(page.nextUri, { headers })).json()).data ?? []));
  return { id: page.id, rows, error: page.error };
}

/**
 * One node with the memory connector. Over HTTP it takes any user, and over HTTPS `checks` with a password.
 * `files` are lines by their path under `etc`, and replace the usual ones. `settings` are more lines of its config.
 */
export async function prepareTrino({ plugins = [], files = {}, settings = [] } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'tripline-trino-'));
  const [port, securePort] = [await freePort(), await freePort()];
  const at = (name) => join(folder, name);
  const write = (name, ...lines) => writeFileSync(at(`etc/${name}`), `${lines.join('\n')}\n`);

  for (const name of ['etc/catalog', 'plugin']) mkdirSync(at(name), { recursive: true });
  for (const name of ['memory', 'password-authenticators', ...plugins])
    symlinkSync(join(TRINO_HOME, 'trino/plugin', name), at(`plugin/${name}`));
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=trino -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-keyout', at('key.pem'), '-out', at('ca.pem')], { stdio: 'ignore' });
  write('server.pem', readFileSync(at('key.pem')), readFileSync(at('ca.pem')));
  const salt = randomBytes(16);
  write(
    'passwords',
    `checks:1000:${salt.toString('hex')}:${pbkdf2Sync(PASSWORD, salt, 1000, 64, 'sha1').toString('hex')}`,
  );
  write(
    'password-authenticator.properties',
    'password-authenticator.name=file',
    `file.password-file=${at('etc/passwords')}`,
  );
  write('rules.json', JSON.stringify(RULES));
  write('access-control.properties', 'access-control.name=file', `security.config-file=${at('etc/rules.json')}`);
  write('catalog/memory.properties', 'connector.name=memory');
  write(
    'config.properties',
    'coordinator=true',
    'node.environment=test',
    'node.bind-ip=127.0.0.1',
    'node.internal-address=127.0.0.1',
    `plugin.dir=${at('plugin')}`,
    `discovery.uri=http://127.0.0.1:${port}`,
    `http-server.http.port=${port}`,
    'http-server.log.enabled=false',
    `log.path=${at('server.log')}`,
    'http-server.https.enabled=true',
    `http-server.https.port=${securePort}`,
    `http-server.https.keystore.path=${at('etc/server.pem')}`,
    'http-server.authentication.type=PASSWORD',
    'http-server.authentication.allow-insecure-over-http=true',
    `internal-communication.shared-secret=${randomBytes(32).toString('hex')}`,
    // It goes over the queries and tasks that it remembers several times a second.
    'query.min-expire-age=30s',
    'task.info.max-age=5s',
    'task.concurrency=1',
    ...settings,
  );
  for (const [name, lines] of Object.entries(files)) write(name, ...lines);

  const server = serverProcess({
    command: join(TRINO_HOME, 'bin/java'),
    args: [
      ...JVM,
      '-Dconfig=etc/config.properties',
      '-cp',
      join(TRINO_HOME, 'trino/lib/*'),
      'io.trino.server.TrinoServer',
    ],
    // Without the variable, the AWS libraries would ask the cloud's own addresses.
    options: { cwd: folder, env: { ...process.env, AWS_EC2_METADATA_DISABLED: 'true' } },
    async ready() {
      // A node takes queries a little before it has found itself as a worker.
      const body = 'SELECT count(*) FROM memory.information_schema.tables';
      const { error } = await statement(port, { 'x-trino-user': 'admin' }, body);
      if (error) throw new Error(error.message);
    },
    signal: 'SIGKILL',
    patience: 240_000,
  });
  return {
    ...server,
    facts: { port, securePort, ca: at('ca.pem'), password: PASSWORD },
    async remove() {
      await server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
