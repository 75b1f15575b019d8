import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { describe, it, vi } from 'vitest';

const run = promisify(execFile);
const DEBIAN_POSTGRES = '/usr/lib/postgresql';

/** The path of a program on PATH, in the checkout's `.tools`, or where Debian keeps PostgreSQL. */
export function findProgram(name) {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
  return [
    ...versions.map((version) => join(DEBIAN_POSTGRES, version, 'bin')),
    resolve(import.meta.dirname, '../../.tools/bin'),
    ...process.env.PATH.split(delimiter),
  ]
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

/** A `describe` for suites that need programs. Without them it is skipped aloud, and fails when CI is set. */
export function describeWith(programs, name, suite) {
  const missing = programs.filter((program) => !findProgram(program === 'postgres' ? 'initdb' : program));
  if (missing.length === 0) return describe(name, suite);
  const reason = `${name}: needs ${missing.join(' and ')}, which is not installed`;
  if (process.env.CI) {
    return it(name, () => {
      throw new Error(reason);
    });
  }
  process.stderr.write(`SKIPPED ${reason}\n`);
  return it.skip(reason, () => undefined);
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((done) => server.close(done));
  return port;
}

/** A server process that can be stopped and started again on the same port. */
export function serverProcess({ command, args, options = {}, ready, signal = 'SIGTERM' }) {
  let child;
  return {
    async start() {
      child = spawn(command, args, { stdio: 'ignore', ...options });
      await vi.waitFor(ready, { timeout: 60_000, interval: 50 });
    },
    async stop() {
      if (!child || child.exitCode !== null || child.signalCode !== null) return;
      child.kill(signal);
      await once(child, 'exit');
    },
  };
}

/** Runs SQL on a connection of its own, and returns the rows of the last statement. */
export async function sql(url, text, values) {
  const client = new pg.Client(url);
  client.on('error', () => undefined);
  await client.connect();
  try {
    return [await client.query(text, values)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

/** A PostgreSQL of the caller's own, on which every role may log in without a password. */
export async function startPostgres() {
  const initdb = findProgram('initdb');
  const folder = mkdtempSync(join(tmpdir(), 'tripline-pg-'));
  const options = { cwd: folder };
  // PostgreSQL refuses to run as root.
  if (process.getuid?.() === 0) {
    options.uid = Number((await run('id', ['-u', 'nobody'])).stdout);
    options.gid = Number((await run('id', ['-g', 'nobody'])).stdout);
    chownSync(folder, options.uid, options.gid);
  }
  await run(initdb, ['-D', folder, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'], options);

  const port = await freePort();
  const url = (database = 'postgres', user = 'postgres') =>
    `postgres://${encodeURIComponent(user)}@127.0.0.1:${port}/${database}`;
  const settings = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', fsync: 'off' };
  const server = serverProcess({
    command: join(dirname(initdb), 'postgres'),
    args: ['-D', folder, ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`)],
    options,
    ready: () => sql(url(), 'SELECT 1'),
    signal: 'SIGINT',
  });
  await server.start();

  let databases = 0;
  return {
    ...server,
    port,
    url,
    /** Makes an empty database and returns its name. */
    async createDatabase() {
      const name = `db${++databases}`;
      await sql(url(), `CREATE DATABASE ${name}`);
      return name;
    },
    async remove() {
      await server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** An OPA of the caller's own. `args` are further arguments to `opa run`, such as policy files. */
export async function startOpa(args = []) {
  const address = `127.0.0.1:${await freePort()}`;
  const url = `http://${address}`;
  const server = serverProcess({
    command: findProgram('opa'),
    args: ['run', '--server', '--addr', address, '--skip-version-check', '--log-level', 'error', ...args],
    ready: () => fetch(`${url}/health`),
    signal: 'SIGKILL',
  });
  await server.start();
  return { ...server, url };
}
