import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { sql, until } from '../../test/support/programs.ts';
import type { Site } from './site.ts';
import { percentile } from './usage.ts';

const isDenial = (error: unknown): boolean => error instanceof pg.DatabaseError && error.code === '42501';

/**
 * Breaks tables while the schedule goes on, and times what a real reader sees. Every other load stays connected, as one
 * from a pool does, and PostgreSQL then reports its counters up to ten seconds late. Some tables are then built again.
 */
export async function measureBlocks(site: Site, breaches: number): Promise<Record<string, number>> {
  const analyst = new pg.Pool({ connectionString: site.warehouse('analyst'), max: 30 });
  const refused = async (table: string): Promise<number> => {
    await until(() => analyst.query(`SELECT FROM ${table} LIMIT 1`).then(() => sleep(50, false), isDenial), 'a block');
    return Date.now();
  };
  const spaced = <Value>(count: number, work: (table: string, index: number) => Promise<Value>): Promise<Value[]> =>
    Promise.all(Array.from({ length: count }, (_, index) => sleep(index * 430).then(() => work(`t${index}`, index))));

  const loads = await spaced(breaches, async (table, index) => {
    const loader = new pg.Client(site.warehouse());
    await loader.connect();
    await loader.query(`UPDATE ${table} SET amount = -1`);
    const [committed, pooled] = [Date.now(), index % 2 === 1];
    if (!pooled) await loader.end();
    const denied = await refused(table);
    if (pooled) await loader.end();
    return { committed, denied, pooled };
  });
  const trips = await sql<{ at: Date }>(
    site.store,
    'SELECT opened_at AS at FROM tripline_store.incidents ORDER BY substr(contract_id, 2)::int',
  );
  const reopened = await spaced(Math.ceil(breaches / 5), async (table) => {
    await sql(
      site.warehouse(),
      `CREATE TABLE new_${table} AS TABLE ${table}; DROP TABLE ${table}; ALTER TABLE new_${table} RENAME TO ${table}`,
    );
    const committed = Date.now();
    return (await refused(table)) - committed;
  });
  await analyst.end();

  const seconds = (pooled: boolean): number[] =>
    loads.filter((load) => load.pooled === pooled).map(({ committed, denied }) => (denied - committed) / 1000);
  const afterTrip = loads.map(({ denied }, index) => denied - Number(trips[index]?.at));
  return {
    'commit to denial, median seconds': percentile(seconds(false), 50),
    'commit to denial, longest': percentile(seconds(false), 100),
    'the same with late counters, median': percentile(seconds(true), 50),
    'the same with late counters, longest': percentile(seconds(true), 100),
    'trip to denial, median ms': percentile(afterTrip, 50),
    'trip to denial, p99 ms': percentile(afterTrip, 99),
    'rebuild to denial, longest seconds': percentile(reopened, 100) / 1000,
  };
}
