import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { withConfig, withRuntime } from '../../src/cli/shared/runtime.ts';
import type { Runtime } from '../../src/loop/runtime.ts';
import { viewContract } from '../../src/loop/status.ts';
import { listRuns } from '../../src/store/queries.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { DAY, MINUTE, SECOND } from '../../src/time/duration.ts';
import { byHand } from '../../test/support/by-hand.ts';
import { sql, startPostgres, until } from '../../test/support/programs.ts';
import { cpuSeconds } from '../fleet/usage.ts';
import { here, type Server } from './server.ts';

const CONTRACT = parse(readFileSync(here('orders.odcs.yaml'), 'utf8')) as { id: string; schema: object[] };
const LOOKS = 2000;

/** Gives `work` a daemon's runtime for one contract. Its store is on another server, so that it is not counted. */
async function withDaemon<Value>(
  url: string,
  contract: object,
  work: (runtime: Runtime) => Promise<Value>,
): Promise<Value> {
  const [store, folder] = [await startPostgres(), mkdtempSync(join(tmpdir(), 'tripline-bench-'))];
  const config = join(folder, 'tripline.yaml');
  mkdirSync(join(folder, 'contracts'));
  writeFileSync(join(folder, 'contracts', 'orders.yaml'), stringify(contract));
  writeFileSync(config, stringify({ store: store.url(await store.createDatabase()), warehouses: { bench: { url } } }));
  try {
    return await withConfig({ config }, (loaded) => withRuntime(loaded, createLog('silent'), work));
  } finally {
    await store.remove();
    rmSync(folder, { recursive: true });
  }
}

/** A load of a thousand new orders, whose counters show at once. */
const LOAD = `INSERT INTO orders
  SELECT (jsonb_populate_record(orders, jsonb_build_object(
    'order_id', order_id + (SELECT max(order_id) FROM orders), 'order_ref', gen_random_uuid()))).*
  FROM orders WHERE order_id <= 1000; SELECT pg_stat_force_next_flush()`;

export interface Day {
  scans: number;
  /** Of the server's CPU, without the loads' own. */
  'seconds for runs': number;
  'seconds for looks': number;
}

/**
 * A day of hourly loads under default settings, on a clock that the benchmark turns. Without versions the daemon runs at
 * every slot, as 0.2.0 did. Every hour is then the same, so two of them stand for the day.
 */
export function simulateDay(server: Server, url: string, hasVersions: boolean): Promise<Day> {
  return withDaemon(url, CONTRACT, async (given) => {
    const binding = given.config.warehouses.get('bench');
    const versions = binding?.warehouse.versions;
    if (!binding || !versions) throw new Error('The warehouse has no versions.');
    if (!hasVersions) binding.warehouse = { ...binding.warehouse, versions: undefined };
    const cpuOf = async (work: () => Promise<unknown>): Promise<number> => {
      const before = cpuSeconds(server.pid());
      await work();
      return cpuSeconds(server.pid()) - before;
    };
    const daemon = await byHand(given);
    const scans = async (): Promise<number> => {
      const runs = await listRuns(given.store.db, CONTRACT.id, { limit: 1000 });
      return runs.filter(({ queries }) => queries?.calls).length;
    };
    await daemon.pass(0, MINUTE);
    const [hours, first] = [hasVersions ? 24 : 2, await scans()];
    let seconds = 0;
    for (let hour = 0; hour < hours; hour++) {
      await sql(url, LOAD);
      const slots = Array<number>(11).fill(5 * MINUTE);
      seconds += await cpuOf(() => daemon.pass(SECOND, SECOND, 5 * MINUTE - 2 * SECOND, ...slots));
    }
    const { results, tables } = await viewContract(daemon.runtime, CONTRACT.id);
    const unpassed = results.find(({ status }) => status !== 'pass');
    if (unpassed) throw new Error(`${unpassed.id} of ${tables.join()} did not pass: ${unpassed.message}`);

    const looking = async (): Promise<void> => {
      const watched = [{ schema: 'public', name: 'orders' }];
      for (let look = 0; look < LOOKS; look++) await versions.look(watched);
    };
    return {
      scans: (((await scans()) - first) * 24) / hours,
      'seconds for runs': (seconds * 24) / hours,
      'seconds for looks': hasVersions ? ((await cpuOf(looking)) * DAY) / versions.every / LOOKS : 0,
    };
  });
}

/** How many seconds a rename waits behind a rule that would run for minutes. */
export function renameBehindCheck(url: string): Promise<number> {
  const query = 'SELECT count(*) FROM {object}, generate_series(1, 100000) n WHERE order_id + n < 0';
  const schema = [{ name: 'orders', quality: [{ type: 'sql', query, mustBe: 0 }] }];
  return withDaemon(url, { ...CONTRACT, schema, slaProperties: [] }, async (given) => {
    const run = (await byHand(given)).pass(0);
    const running =
      "SELECT FROM pg_stat_activity WHERE query LIKE '%generate_series(1, 100000)%' AND pid <> pg_backend_pid()";
    await until(async () => (await sql(url, running)).length > 0, 'the slow rule');
    const started = performance.now();
    await sql(url, 'ALTER TABLE orders RENAME TO renamed; ALTER TABLE renamed RENAME TO orders');
    const seconds = (performance.now() - started) / SECOND;
    await run;
    return seconds;
  });
}
