import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { freePort, serverProcess, sql, startPostgres } from '../../test/support/programs.ts';

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;

export interface Site {
  /** Is both the store and the warehouse. */
  postgres: Postgres;
  store: string;
  warehouse: (role?: string) => string;
  /** Starts a worker, and returns its address and process id. */
  addWorker: () => Promise<{ url: string; pid: number }>;
  /** The path of the last worker's config. */
  config: () => string;
  stopWorkers: () => Promise<unknown>;
  remove: () => Promise<void>;
}

/** Three rules, on the default five-minute schedule. The table and its columns are checked as well. */
const contract = (id: string): object => ({
  apiVersion: 'v3.1.0',
  kind: 'DataContract',
  id,
  version: '1.0.0',
  servers: [{ server: 'shop', type: 'postgres', schema: 'public' }],
  schema: [
    {
      name: id,
      quality: [{ metric: 'rowCount', mustBeGreaterThan: 0 }],
      properties: [
        { name: 'id', required: true },
        { name: 'amount', logicalTypeOptions: { minimum: 0 } },
      ],
    },
  ],
});

/** Contracts named `t0` and up, each on a table of its own with 100 rows. */
export async function createSite(contracts: number): Promise<Site> {
  const postgres = await startPostgres();
  const store = postgres.url(await postgres.createDatabase());
  const database = await postgres.createDatabase();
  const warehouse = (role?: string): string => postgres.url(database, role);
  await sql(
    warehouse(),
    'CREATE ROLE checks LOGIN; CREATE ROLE analyst LOGIN; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO checks, analyst',
  );

  const folder = mkdtempSync(join(tmpdir(), 'tripline-bench-'));
  mkdirSync(join(folder, 'contracts'));
  const ids = Array.from({ length: contracts }, (_, index) => `t${index}`);
  for (const id of ids) writeFileSync(join(folder, 'contracts', `${id}.yaml`), stringify(contract(id)));
  for (let start = 0; start < contracts; start += 500) {
    const create = (id: string): string =>
      `CREATE TABLE ${id} AS SELECT id, id AS amount FROM generate_series(1, 100) id`;
    await sql(
      warehouse(),
      ids
        .slice(start, start + 500)
        .map(create)
        .join(';'),
    );
  }
  await sql(warehouse(), 'ANALYZE');

  const workers: ReturnType<typeof serverProcess>[] = [];
  let config = '';
  const stopWorkers = (): Promise<unknown> => Promise.all(workers.splice(0).map((worker) => worker.stop()));
  return {
    config: () => config,
    stopWorkers,
    postgres,
    store,
    warehouse,
    async addWorker() {
      const listen = `127.0.0.1:${await freePort()}`;
      config = join(folder, `worker-${listen.slice(-5)}.yaml`);
      const warehouses = { shop: { url: warehouse('checks'), enforcers: ['grants'] } };
      writeFileSync(
        config,
        stringify({ store, listen, warehouses, enforcers: { grants: { type: 'postgres', url: warehouse() } } }),
      );
      const url = `http://${listen}`;
      const args = ['bin/tripline.js', 'serve', '--config', config];
      const worker = serverProcess({
        command: process.execPath,
        args,
        ready: () => fetch(`${url}/readyz`),
        patience: 600_000,
      });
      workers.push(worker);
      await worker.start();
      return { url, pid: worker.pid() };
    },
    async remove() {
      await stopWorkers();
      await postgres.remove();
      rmSync(folder, { recursive: true });
    },
  };
}
