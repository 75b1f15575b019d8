import { setTimeout as sleep } from 'node:timers/promises';
import { withConfig, withRuntime } from '../../src/cli/shared/runtime.ts';
import { ChangeWatcher } from '../../src/loop/runs/changes.ts';
import type { Runtime } from '../../src/loop/runtime.ts';
import { enqueue, finishJob, takeJobs, type Job } from '../../src/store/queue.ts';
import { openStore } from '../../src/store/store.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { sql, until } from '../../test/support/programs.ts';
import { measureBlocks } from './changes.ts';
import { createSite, type Site } from './site.ts';
import { cpuSeconds, peakMegabytes, percentile } from './usage.ts';

const WORKERS = 2;
const BREACHES = 100;

const numbers = async (site: Site, query: string): Promise<number[]> =>
  (await sql<{ n: string }>(site.store, `SET search_path = tripline_store; ${query}`)).map(({ n }) => Number(n));

/** Loads the contracts, lets the fleet work off their first runs, and then watches it keep their schedule. */
export async function measureScale(contracts: number, seconds: number): Promise<Record<string, number>> {
  const site = await createSite(contracts);
  let scraper: NodeJS.Timeout | undefined;
  try {
    const started = performance.now();
    const workers = await Promise.all(Array.from({ length: WORKERS }, site.addWorker));
    const loadSeconds = (performance.now() - started) / 1000;
    const backlog = 'SELECT count(*) AS n FROM waiting_jobs';
    await until(async () => sleep(1000, ((await numbers(site, backlog))[0] ?? 0) < 50), 'the first runs', 1_800_000);
    const [fastest = NaN] = await numbers(
      site,
      'SELECT count(*) / extract(epoch FROM max(finished_at) - min(started_at)) AS n FROM runs',
    );

    const scrape = ({ url }: { url: string }): unknown =>
      fetch(`${url}/metrics`).then((reply) => reply.arrayBuffer(), console.error);
    scraper = setInterval(() => workers.forEach(scrape), 30_000);
    const cpu = (): number[] => [
      workers.reduce((sum, { pid }) => sum + cpuSeconds(pid), 0),
      cpuSeconds(site.postgres.pid()),
    ];
    const scanCount = async (): Promise<number> => {
      const query = 'SELECT sum(seq_scan) AS n FROM pg_stat_user_tables';
      return Number((await sql<{ n: string }>(site.warehouse(), query))[0]?.n);
    };
    // The counters of the first runs come late.
    await sleep(15_000);
    const scansBefore = await scanCount();
    const [from, before] = [new Date().toISOString(), cpu()];
    await sleep(seconds * 1000);
    const [workerCpu = NaN, serverCpu = NaN] = cpu().map((after, index) => after - (before[index] ?? NaN));
    const lags = await numbers(
      site,
      `SELECT extract(epoch FROM finished_at - left(occasion, 24)::timestamptz) AS n FROM runs WHERE trigger = 'schedule' AND started_at >= '${from}'`,
    );

    const scans = (await scanCount()) - scansBefore;
    const blocks = await measureBlocks(site, BREACHES);
    const megabytes = Math.max(...workers.map(({ pid }) => peakMegabytes(pid)));
    clearInterval(scraper);
    const [errors = NaN] = await numbers(
      site,
      "SELECT count(*) AS n FROM runs JOIN forms ON forms.id = form, unnest(statuses) status WHERE status = 'error'",
    );
    return {
      'seconds to load': loadSeconds,
      'runs a second, with a backlog': fastest,
      'runs a second, due': contracts / 300,
      'runs a second, done': lags.length / seconds,
      'scans meanwhile': scans,
      'slot to result, p99 seconds': percentile(lags, 99),
      "workers' cores": workerCpu / seconds,
      "PostgreSQL's cores": serverCpu / seconds,
      'peak MB of a worker': megabytes,
      ...blocks,
      errors,
      'cores for watching alone': await watchingCores(site, seconds / 3),
    };
  } finally {
    clearInterval(scraper);
    await site.remove();
  }
}

/** The cores that looking for changes takes by itself, in a worker and in the server, once the fleet has stopped. */
async function watchingCores(site: Site, seconds: number): Promise<number> {
  await site.stopWorkers();
  await sql(site.store, 'DELETE FROM tripline_store.leads');
  const { signal } = new AbortController();
  const measure = async (runtime: Runtime): Promise<number> => {
    const versions = runtime.config.warehouses.get('shop')?.warehouse.versions;
    if (!versions) throw new Error('The warehouse has no versions.');
    const watcher = new ChangeWatcher(runtime, 'shop', versions);
    await watcher.turn(signal);
    // The server is a child of this process, and so is counted with it.
    const cpu = (): number => cpuSeconds(process.pid);
    const [before, turns] = [cpu(), Math.ceil((seconds * 1000) / versions.every)];
    for (let turn = 0; turn < turns; turn++) await Promise.all([watcher.turn(signal), sleep(versions.every)]);
    return (cpu() - before) / ((turns * versions.every) / 1000);
  };
  return withConfig({ config: site.config() }, (config) => withRuntime(config, createLog('silent'), measure));
}

/** How many jobs that do nothing the queue gets through in a second, on the same server and as many lanes. */
export async function measureQueue(): Promise<number> {
  const jobs = 5000;
  const site = await createSite(0);
  const store = await openStore({ url: site.store });
  try {
    const job = (n: number): Job => {
      return { task: 'sweep', payload: { enforcer: '' }, queue: `lane${n % 4}`, key: String(n), urgent: false };
    };
    await enqueue(
      store.db,
      Array.from({ length: jobs }, (_, n) => job(n)),
    );
    const started = performance.now();
    for (let taken; (taken = await takeJobs(store.db, ['sweep'])).length > 0;)
      await Promise.all(taken.map(({ lease }) => finishJob(store.db, lease)));
    return jobs / ((performance.now() - started) / 1000);
  } finally {
    await store.close();
    await site.remove();
  }
}
