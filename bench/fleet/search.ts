import { sql, until } from '../../test/support/programs.ts';
import { createSite } from './site.ts';
import { cpuSeconds } from './usage.ts';

const ROUNDS = 10;

/**
 * The CPU, of a worker and the store together, that a page of the console costs among this many contracts. They are
 * copies of one that has run, with no schedule, so that nothing else is at work.
 */
export async function measureSearch(contracts: number): Promise<Record<string, Record<string, number>>> {
  const site = await createSite(1);
  try {
    const { url, pid } = await site.addWorker();
    const run = (query: string): Promise<object[]> => sql(site.store, `SET search_path = tripline_store; ${query}`);
    await until(async () => (await run('SELECT FROM contracts WHERE checked_at IS NOT NULL')).length > 0, 'a run');
    await run(`
      INSERT INTO contracts (id, file, digest, profile, tables, breaker, signals, want, checked_at)
      SELECT 't' || n, 't' || n || '.yaml', digest,
        (profile::jsonb || jsonb_build_object('owners', ARRAY['owner' || n % 500], 'team', 'team' || n % 100,
          'domain', 'domain' || n % 20, 'tags', ARRAY['tag' || n % 7]))::json,
        jsonb_set(tables, '{0,name}', to_jsonb('t' || n)), breaker, signals, want, checked_at
      FROM contracts, generate_series(1, ${contracts - 1}) n;
      ANALYZE contracts`);

    const get = async (path: string): Promise<{ next: string | null; total?: number }> => {
      const response = await fetch(`${url}/api/v1${path}`);
      if (!response.ok) throw new Error(await response.text());
      return (await response.json()) as { next: string | null };
    };
    const cpu = (): number => cpuSeconds(pid) + cpuSeconds(site.postgres.pid());
    const cost = async (rounds: number, work: () => Promise<unknown>): Promise<number> => {
      const before = cpu();
      for (let round = 0; round < rounds; round++) await work();
      return ((cpu() - before) * 1000) / rounds;
    };
    const readAll = async (): Promise<void> => {
      let { next } = await get('/contracts?limit=1000');
      while (next !== null) ({ next } = await get(`/contracts?limit=1000&cursor=${next}`));
    };
    // As many as a five-minute schedule runs between two refreshes of a page. The cost of the write is counted too.
    const afterRuns = (path: string) => async () => {
      await run(`UPDATE contracts SET checked_at = now() WHERE random() < 0.01`);
      await get(path);
    };
    const costs = {
      'reading every contract': await cost(2, readAll),
      "a worker's first search": await cost(1, () => get('/search')),
      'a refresh of the list': await cost(ROUNDS, afterRuns('/search')),
      'a refresh of one team': await cost(ROUNDS, afterRuns('/search?team=team7&state=healthy')),
      "a table's name": await cost(ROUNDS, afterRuns('/search?q=PUBLIC.T777')),
    };
    if ((await get('/search')).total !== contracts) throw new Error('The copies did not last.');
    const whole = costs['reading every contract'];
    return Object.fromEntries(
      Object.entries(costs).map(([name, each]) => [
        name,
        { 'CPU ms': Math.round(each), 'of reading every contract': Number((each / whole).toFixed(3)) },
      ]),
    );
  } finally {
    await site.remove();
  }
}
