import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { orders, useShops } from '../daemon/shop.ts';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { describeWith, sql, startOpa, startPostgres } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';

/** `npm run chaos` runs the full size. `pace` is the time between kills, which is the load and not a wait. */
const SIZE =
  process.env.CHAOS === 'full'
    ? { contracts: 200, kills: 100, restarts: 5, pace: 4000, schedule: 'H/20 * * * * *' }
    : { contracts: 12, kills: 8, restarts: 1, pace: 3000, schedule: '*/2 * * * * *' };
const SEED = Number(process.env.SEED ?? 1);

describeWith(['postgres', 'opa'], 'chaos', () => {
  const shops = useShops();

  it(
    `loses nothing to ${SIZE.kills} SIGKILLs, and restarts of the store and of OPA`,
    { timeout: 1_800_000 },
    async () => {
      const [store, opa, pager] = await Promise.all([startPostgres(), startOpa(), startPagerDuty()]);
      onTestFinished(() => Promise.all([store.remove(), opa.stop(), pager.close()]));
      const shop = await shops.open(store);
      const draws = fc.sample(fc.noBias(fc.nat()), { seed: SEED, numRuns: (SIZE.kills + 2) * (SIZE.contracts + 2) });
      const random = (range) => draws.pop() % range;

      // A fleeting table heals whenever it likes. The others stay broken until they trip, so their breaches outlast any outage.
      const tables = Array.from({ length: SIZE.contracts }, (_, index) => ({
        id: `t${index}`,
        fleeting: index % 4 === 0,
        broken: false,
        breaches: 0,
      }));
      const create = ({ id }) =>
        `CREATE TABLE sales.${id} AS SELECT 1 AS id, 1 AS amount; GRANT SELECT ON sales.${id} TO checks;
       GRANT ${['SELECT', 'SELECT (id)'][random(2)]} ON sales.${id} TO ${['analyst', 'analyst WITH GRANT OPTION', 'PUBLIC'][random(3)]}`;
      await sql(shop.url(), tables.map(create).join(';'));
      const grants = () =>
        sql(
          shop.url(),
          `SELECT relname, unnest(relacl)::text FROM pg_class WHERE relnamespace = 'sales'::regnamespace
         UNION ALL SELECT attrelid::regclass || attname, unnest(attacl)::text FROM pg_attribute ORDER BY 1, 2`,
        );
      const originals = await grants();
      const flip = async (table) => {
        table.broken = !table.broken;
        table.breaches += Number(table.broken);
        await sql(shop.url(), `UPDATE sales.${table.id} SET amount = ${table.broken ? -1 : 1}`);
      };

      shop.config.warehouses.shop.enforcers.push('opa');
      shop.config.enforcers.opa = { type: 'opa', url: opa.url };
      const config = { ...shop.config, reconcileEvery: '10s', notifiers: { pager: pager.settings } };
      const files = Object.fromEntries(
        tables.map(({ id }) => [
          `contracts/${id}.yaml`,
          orders({ id, table: id, settings: { schedule: SIZE.schedule } }),
        ]),
      );
      const workers = await Promise.all([1, 2, 3].map(async () => (await installation(config, files)).start()));
      const read = (query) => sql(shop.config.store, `SET search_path = tripline_store; ${query}`);
      const ids = (rows) => rows.map(({ id }) => id).sort();
      const tripped = async () => ids(await read('SELECT id FROM contracts WHERE incident_id IS NOT NULL'));

      for (let kill = 1; kill <= SIZE.kills; kill++) {
        const open = await tripped();
        for (const table of tables)
          if (random(5) === 0 && (table.fleeting || table.broken === open.includes(table.id))) await flip(table);
        await sleep(SIZE.pace / 2 + random(SIZE.pace));
        await workers[random(3)].stop('SIGKILL');
        const phase = kill % Math.floor(SIZE.kills / SIZE.restarts);
        for (const server of [phase === 3 && store, phase === 6 && opa].filter(Boolean)) {
          await server.stop();
          await sleep(SIZE.pace);
          await server.start();
        }
        for (const worker of workers) if (!worker.running()) worker.launch();
      }
      const blocked = async () => ({
        breakers: await tripped(),
        postgres: ids(
          await sql(
            shop.url(),
            `SELECT relname AS id FROM pg_class WHERE relnamespace = 'sales'::regnamespace AND NOT has_any_column_privilege('analyst', oid, 'SELECT')`,
          ),
        ),
        opa: Object.values((await (await fetch(`${opa.url}/v1/data/tripline/blocked`)).json()).result ?? {})
          .map(({ table }) => table)
          .sort(),
      });
      const accessFollows = () => {
        const broken = ids(tables.filter(({ broken }) => broken));
        return expect
          .poll(blocked, { timeout: 300_000, interval: 500 })
          .toEqual({ breakers: broken, postgres: broken, opa: broken });
      };
      await accessFollows();
      for (const table of tables) if (table.broken) await flip(table);
      await accessFollows();
      expect(await grants()).toEqual(originals);

      await expect.poll(() => read('SELECT FROM deliveries'), { timeout: 300_000 }).toEqual([]);
      await Promise.all(workers.map((worker) => worker.stop('SIGTERM')));
      const incidents = await read(
        'SELECT contract_id, key FROM incidents LEFT JOIN alerts ON incident_id = incidents.id',
      );
      for (const { id, fleeting, breaches } of tables) {
        const count = incidents.filter(({ contract_id }) => contract_id === id).length;
        expect({ id, count }).toEqual({ id, count: fleeting ? Math.min(count, breaches) : breaches });
      }
      const paged = (key) => [...pager.incidents].find(([dedup]) => dedup.includes(key))?.[1];
      for (const { key } of incidents) expect(paged(key)).toMatchObject({ pages: 1, status: 'resolved' });

      const slots = await read(`
      SELECT count(*)::int AS results FROM runs JOIN results ON results.run_id = runs.id
      WHERE trigger = 'schedule' AND check_id LIKE '%.minimum' GROUP BY runs.contract_id, left(occasion, 24)`);
      expect(new Set(slots.map(({ results }) => results))).toEqual(new Set([1]));
      const lasting = tables.filter(({ fleeting }) => !fleeting).reduce((sum, { breaches }) => sum + breaches, 0);
      expect(lasting).toBeGreaterThan(SIZE.contracts / 4);
      console.log(
        `Seed ${SEED}: ${slots.length} slots, ${lasting} lasting breaches, ${incidents.length} incidents, each paged once and resolved.`,
      );
    },
  );
});
