import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { promisify } from 'node:util';
import { DateTime } from 'luxon';
import { expect, it, onTestFinished, vi } from 'vitest';
import { readFlights } from '../demo/flights.ts';
import { freePort, sql } from './support/servers.ts';

/** Spares the demo and its daemon the seconds that optimising the embedded PostgreSQL takes. */
const UNOPTIMISED = `import { setFlagsFromString } from 'node:v8';
  setFlagsFromString('--liftoff-only --no-wasm-tier-up --no-wasm-dynamic-tiering')`;

function startDemo(port) {
  const NODE_OPTIONS = `--import=data:text/javascript;base64,${btoa(UNOPTIMISED)}`;
  const child = spawn(process.execPath, ['--import', 'tsx', 'demo/main.ts'], {
    env: { ...process.env, NODE_OPTIONS, TRIPLINE_DEMO_PORT: String(port) },
  });
  const demo = { child, output: '', closed: once(child, 'close') };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => (demo.output += text));
  }
  onTestFinished(async () => {
    child.kill();
    await demo.closed;
    rmSync(`.tripline/demo-${port}`, { recursive: true, force: true });
  });
  return demo;
}

it('tells the story, keeps running, and stops cleanly', { timeout: 300_000 }, async () => {
  const port = await freePort();
  const demo = startDemo(port);
  await vi.waitUntil(() => demo.output.includes('Ctrl-C') || demo.child.exitCode !== null, { timeout: 200_000 });

  let rest = demo.output;
  const story = [
    /Loaded 5 weeks of real flights from Los Angeles: 2\d,\d{3} rows/,
    /All \d+ checks pass/,
    /The analyst reads/,
    /The producer reloads yesterday's \d{3} flights/,
    /flights\.destination\n +expected .*\n +actual .*\d{3} of 2\d,\d{3} rows/,
    /the contract is tripped/,
    /The grants enforcer reports: enforced\n.*over the hideLimit of 1%/,
    /The analyst is refused.*\n +ERROR 42501: permission denied for table flights/,
    /The producer reads/,
    /flights again, correctly/,
    /The contract is healthy/,
    /The analyst reads/,
    /Only the bad rows are hidden\n+.*flights\.delay\n +expected .*1,?440.*\n +actual .*\d+ of 2\d,\d{3} rows/,
    /The analyst reads.*departed_at.*\n +\d{3} flights, -?\d{1,2}\.\d minutes late/,
    /The producer reads.*departed_at.*\n +\d{3} flights, \d{4}\.\d minutes late/,
    /tripline\.status\n +flights \| rows hidden \| flights\.delay\.maximum/,
    /The cause is named\n+.*destination = 'SFO'.*rows break the rule/,
    /The contract is healthy/,
    /in kilometres/,
    /Only the distribution shows it.*\n+.*flights\.distance\n +expected .*\n +actual +KS D = 0\.\d+.*\n.*the contract is tripped/,
    /The analyst reads.*departed_at.*\n +0 flights/,
    /The analyst reads.*\n +2\d,\d{3} flights/,
    /The contract is healthy/,
    /The analyst reads/,
    /Your turn/,
  ];
  for (const line of story) {
    expect(rest).toMatch(line);
    const { index, 0: text } = line.exec(rest);
    rest = rest.slice(index + text.length);
  }

  // The suggestions work as printed, and the demo reports what they do.
  const [, url, command] = /TRIPLINE_URL=(\S+) node (.* override .*)/.exec(rest);
  const args = command.match(/'.*?'|\S+/g).map((word) => word.replaceAll("'", ''));
  const analyst = /postgres:\/\/analyst[^']+/.exec(rest)[0];
  expect(await sql(analyst, 'TABLE flights LIMIT 5')).toHaveLength(5);
  demo.output = '';
  await promisify(execFile)(process.execPath, args, { env: { ...process.env, TRIPLINE_URL: url } });
  await expect.poll(() => demo.output).toContain('The analyst is refused');

  demo.child.kill('SIGTERM');
  expect(await demo.closed).toEqual([0, null]);
  expect(demo.output).toContain('The demo has stopped.');
  await expect(fetch(`${url}/healthz`)).rejects.toThrow();
});

it('says what to do when its port is taken', async () => {
  const squatter = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void squatter.close());
  await once(squatter, 'listening');
  const demo = startDemo(squatter.address().port);
  expect(await demo.closed).toEqual([1, null]);
  expect(demo.output).toMatch(/Port \d+ is in use.*TRIPLINE_DEMO_PORT=/);
});

it('moves the flights by whole weeks, and leaves no lull that would break the freshness promise', async () => {
  // A Sunday evening in UTC, which is Monday in the tests' own zone.
  const flights = await readFlights(DateTime.fromISO('2031-06-15T22:00:00Z'));
  // The record starts on Monday 1 January 2001, at 00:03.
  expect(flights[0].departed_at).toEqual(new Date('2031-04-14T00:03:00Z'));
  const lulls = flights.slice(1).map((flight, index) => flight.departed_at - flights[index].departed_at);
  expect(lulls.filter((lull) => lull > 11 * 3_600_000)).toEqual([]);
});
