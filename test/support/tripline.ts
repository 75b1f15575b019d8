import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { onTestFailed, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { withEmptyDatabase } from './embedded.ts';
import { freePort } from './servers.ts';

export const BIN = resolve(import.meta.dirname, '../../bin/tripline.js');

/**
 * A test's daemon ends before optimised code has earned back what it cost to compile, and the embedded store's
 * WebAssembly costs seconds. Its heap is too small to be worth collecting on several threads.
 */
export const SHORT_LIVED = ['--liftoff-only', '--no-opt', '--single-threaded-gc', '--min-semi-space-size=16'];

/** Runs the built command, as a user would. */
export function tripline(args, { cwd, env } = {}) {
  return new Promise((done) => {
    const options = { cwd, env: { ...process.env, ...env }, maxBuffer: 1 << 28 };
    execFile(process.execPath, [BIN, ...args], options, (error, stdout, stderr) =>
      done({ code: error?.code ?? 0, stdout, stderr, output: stdout + stderr }),
    );
  });
}

/** A folder that lasts as long as the current test. Objects are written as YAML. */
export function scratch(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'tripline-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const write = (name, content) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === 'string' ? content : stringify(content));
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  return { folder, write, remove: (name) => rmSync(join(folder, name), { recursive: true }) };
}

/** A config, its contracts and a daemon on them, which is killed when the current test ends. */
export async function installation(config, files = {}, env = {}) {
  const listen = `127.0.0.1:${await freePort()}`;
  const url = `http://${listen}`;
  const home = scratch({ 'tripline.yaml': { listen, ...config }, 'contracts/.keep': '', ...files });
  const token = config.tokens?.[0].token;
  let child;

  const self = {
    ...home,
    url,
    log: '',
    configure: (changes) => home.write('tripline.yaml', { listen, ...config, ...changes }),
    cli: (...args) => tripline(args, { cwd: home.folder, env: { ...env, TRIPLINE_URL: url, TRIPLINE_TOKEN: token } }),
    async api(method, path, body, headers = { authorization: `Bearer ${token}` }) {
      const response = await fetch(`${url}/api/v1${path}`, {
        method,
        headers: { 'content-type': 'application/json', ...headers },
        body: body && JSON.stringify(body),
      });
      return { status: response.status, type: response.headers.get('content-type'), body: await response.json() };
    },
    get: async (path) => (await self.api('GET', path)).body,
    /** The actions in the audit log, oldest first. */
    actions: async (contract) =>
      (await self.get(`/audit?limit=1000${contract ? `&contract=${contract}` : ''}`)).entries
        .map(({ action }) => action)
        .reverse(),
    running: () => child?.exitCode === null && child.signalCode === null,
    signal: (name) => child.kill(name),
    /** Starts the daemon, and does not wait for it. */
    launch() {
      const options = { cwd: home.folder, env: { ...process.env, ...env }, stdio: ['ignore', 'ignore', 'pipe'] };
      child = spawn(process.execPath, [...SHORT_LIVED, BIN, 'serve'], options);
      child.stderr.on('data', (text) => (self.log = self.log.slice(-1_000_000) + text));
    },
    async start() {
      if (!config.store) await withEmptyDatabase(join(home.folder, '.tripline'));
      self.launch();
      await vi.waitUntil(async () => child.exitCode !== null || (await fetch(`${url}/readyz`).catch(() => ({}))).ok, {
        timeout: 100_000,
        interval: 100,
      });
      if (child.exitCode !== null) throw new Error(`The daemon ended: ${self.log}`);
      return self;
    },
    /** Returns the exit code. */
    async stop(signal = 'SIGKILL') {
      if (!self.running()) return child?.exitCode;
      child.kill(signal);
      return (await once(child, 'exit'))[0];
    },
  };
  onTestFinished(() => self.stop());
  onTestFailed(() => {
    // A daemon that a signal ends writes nothing itself.
    const ending = `The daemon at ${url} ended with ${child?.signalCode ?? child?.exitCode}.\n`;
    process.stderr.write(self.log.split('\n').slice(-40).join('\n') + ending);
  });
  return self;
}
