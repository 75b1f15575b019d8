import { createHash } from 'node:crypto';
import { sql as statement } from 'kysely';
import { newBreaker, type Sighting } from '../../src/breaker/state.ts';
import { logged, type TimedQuery } from '../../src/checks/query-log.ts';
import type { CheckResult } from '../../src/checks/result.ts';
import { runChecks } from '../../src/checks/run/run.ts';
import { parseContract } from '../../src/contract/load.ts';
import { blankContract } from '../../src/loop/advance.ts';
import { condense } from '../../src/loop/runs/queries.ts';
import { lockOrAddContract } from '../../src/store/contracts.ts';
import { pruneRuns } from '../../src/store/prune.ts';
import { saveQueryTexts } from '../../src/store/queries.ts';
import { countRun, nextRunId, saveHeldRuns, saveRun } from '../../src/store/results.ts';
import type { Db } from '../../src/store/schema.ts';
import { openStore } from '../../src/store/store.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../src/time/duration.ts';
import { openPostgres } from '../../src/warehouse/postgres/warehouse.ts';
import { sql, startPostgres } from '../../test/support/programs.ts';
import type { Postgres } from './site.ts';
import { cpuSeconds } from './usage.ts';

const FLEET = { contracts: 1000, checks: 30, days: 30 };
/** What is really written. The last day is as much pruned as written, so that dead rows take their usual room. */
const SAMPLE = { contracts: 10, days: 3, kept: 2 };
/** The days that each table's sample stands for. Daily counts are never pruned, and query texts do not grow. */
const DAYS_HELD: Record<string, number> = {
  runs: SAMPLE.kept,
  forms: SAMPLE.kept,
  spans: SAMPLE.kept,
  daily: SAMPLE.days,
  query_texts: FLEET.days,
};
const SLOT = 5 * MINUTE;
const START = Date.UTC(2026, 0, 2);
/** A second's slots in a fleet of 10,000. */
const BATCH = 33;

const NUMBERS = ['customer_id', 'quantity', 'unit_price', 'amount'];
const CONTRACT = JSON.stringify({
  apiVersion: 'v3.1.0',
  kind: 'DataContract',
  id: 'orders',
  version: '1.0.0',
  slaProperties: [{ property: 'latency', value: 2, unit: 'h', element: 'orders.created_at' }],
  schema: [
    {
      name: 'orders',
      quality: [
        { metric: 'rowCount', mustBeGreaterThan: 0 },
        { type: 'sql', query: 'SELECT count(*) FROM {object} WHERE amount < unit_price', mustBe: 0 },
      ],
      properties: [
        { name: 'id', required: true, unique: true },
        { name: 'created_at', required: true },
        ...NUMBERS.map((name) => ({ name, required: true, logicalTypeOptions: { minimum: 0, maximum: 100_000 } })),
        { name: 'status', required: true, logicalTypeOptions: { minLength: 1, maxLength: 20, pattern: '^[a-z]+$' } },
      ],
    },
  ],
});

interface Slot {
  at: Date;
  results: CheckResult[];
  /** Absent where no rows were read. */
  queries?: TimedQuery[];
}

/** What the real checks find in each slot, on a table that is loaded just before a slot, once in every `interval`. */
async function checkSlots(postgres: Postgres, interval: number): Promise<Slot[]> {
  const url = postgres.url(await postgres.createDatabase());
  const columns = NUMBERS.map((name) => `${name} int DEFAULT 5`).join();
  await sql(url, `CREATE TABLE orders (id serial, created_at timestamptz, ${columns}, status text DEFAULT 'paid')`);
  const contract = parseContract(CONTRACT, 'orders.yaml');
  const warehouse = openPostgres(url, { timeout: MINUTE });
  const slots: Slot[] = [];
  let clocked: Set<string> | undefined;
  try {
    for (let time = START; time < START + SAMPLE.days * DAY; time += SLOT) {
      const loaded = time % interval === 0;
      const at = new Date(time + (slots.length % 997));
      const load = 'INSERT INTO orders (created_at) SELECT $1 FROM generate_series(1, $2::int)';
      if (loaded) await sql(url, load, [new Date(time - (slots.length % 89) * SECOND), time === START ? 1000 : 1]);
      const queries: TimedQuery[] = [];
      const options = { warehouse: logged(warehouse, queries), schema: 'public', now: at };
      const { results } = await runChecks(contract, { ...options, only: loaded ? undefined : clocked });
      if ((loaded && results.length !== FLEET.checks) || results.some(({ status }) => status !== 'pass'))
        throw new Error(
          `Expected ${FLEET.checks} passes: ${results.map(({ id, status }) => `${id} ${status}`).join()}`,
        );
      clocked ??= new Set(results.filter(({ kind }) => kind === 'freshness').map(({ id }) => id));
      slots.push({ at, results, ...(loaded && { queries }) });
    }
  } finally {
    await warehouse.close();
  }
  return slots;
}

/** Contracts that all find the same, which saves no room: the store shares nothing between contracts. */
async function addContracts(db: Db, count: number) {
  const policy = { tripAfter: 2, restoreAfter: 2, reach: 'none', blindAfter: HOUR, runnable: true } as const;
  const contracts = Array.from({ length: count }, (_, index) => ({
    contract: `sales.orders_${String(index).padStart(7, '0')}`,
    digest: createHash('sha256').update(String(index)).digest('hex'),
    version: '1.0.0',
    sightings: new Map<string, Sighting>(),
  }));
  for (const { contract } of contracts) await lockOrAddContract(db, blankContract(contract, newBreaker(policy)));

  return {
    save: ({ at, results, queries: log }: Slot) =>
      db.transaction().execute(async (tx) => {
        const occasion = `${at.toISOString()} */5 * * * *`;
        if (!log) {
          const held = contracts.map((each) => ({ ...each, occasion, at, results, held: [...each.sightings.keys()] }));
          return saveHeldRuns(tx, held);
        }
        const ids: number[] = [];
        for (const { contract, digest, version } of contracts) {
          const { queries, texts } = condense(log);
          const id = await nextRunId(tx);
          const run = { id, contract_id: contract, digest, version, occasion, started_at: at, finished_at: at };
          await saveRun(tx, { ...run, trigger: 'schedule', queries: JSON.stringify(queries) }, results);
          await saveQueryTexts(tx, contract, texts, at);
          await countRun(tx, contract, at, results);
          ids.push(id);
        }
        return ids;
      }),
    /** The breaker's part. */
    async sight({ results }: Slot, ids: (number | undefined)[]) {
      const breakers = contracts.map(({ contract, sightings }, index) => {
        for (const { id, status } of results) sightings.set(id, { check: id, status, run: ids[index] ?? 0 });
        return { id: contract, breaker: { ...newBreaker(policy), sightings: [...sightings.values()] } };
      });
      await statement`
        UPDATE tripline_store.contracts SET breaker = given.breaker
        FROM json_to_recordset(${JSON.stringify(breakers)}) AS given (id text, breaker json) WHERE given.id = contracts.id
      `.execute(db);
    },
  };
}

/** The gigabytes of each table that grows with the history, with its indexes and TOAST, scaled to the fleet. */
async function sizeOf(postgres: Postgres, slots: Slot[]): Promise<Record<string, number>> {
  const url = postgres.url(await postgres.createDatabase());
  const store = await openStore({ url });
  const tables = Object.keys(DAYS_HELD);
  const sizes = () =>
    sql<{ name: string; bytes: number }>(
      url,
      "SELECT name, pg_total_relation_size('tripline_store.' || name)::float8 AS bytes FROM unnest($1::text[]) name",
      [tables],
    );
  try {
    const empty = await sizes();
    const { save, sight } = await addContracts(store.db, SAMPLE.contracts);
    for (const [index, slot] of slots.entries()) {
      await sight(slot, await save(slot));
      if ((index * SLOT) % HOUR !== 0) continue;
      while (await pruneRuns(store.db, new Date(slot.at.getTime() - SAMPLE.kept * DAY)));
      await sql(url, `VACUUM (ANALYZE) ${tables.map((name) => `tripline_store.${name}`).join()}`);
    }
    const grown = (await sizes()).map(({ name, bytes }, index): [string, number] => {
      const scale = (FLEET.contracts / SAMPLE.contracts) * (FLEET.days / (DAYS_HELD[name] ?? NaN));
      return [`${name}, GB`, ((bytes - (empty[index]?.bytes ?? 0)) * scale) / 1e9];
    });
    return { ...Object.fromEntries(grown), 'in all, GB': grown.reduce((sum, [, size]) => sum + size, 0) };
  } finally {
    await store.close();
  }
}

/** The milliseconds of CPU, here and in the server, that it takes to save one run of each kind. */
async function costOf(postgres: Postgres, slots: Slot[]): Promise<Record<string, number>> {
  const store = await openStore({ url: postgres.url(await postgres.createDatabase()) });
  const used = (): number => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000 + cpuSeconds(postgres.pid()) * SECOND;
  };
  const [real, held] = [
    { time: 0, runs: 0 },
    { time: 0, runs: 0 },
  ];
  try {
    const { save, sight } = await addContracts(store.db, BATCH);
    for (const slot of slots.slice(0, DAY / SLOT)) {
      const [tally, before] = [slot.queries ? real : held, used()];
      const ids = await save(slot);
      tally.time += used() - before;
      tally.runs += BATCH;
      await sight(slot, ids);
    }
    return { 'ms of CPU to save a real run': real.time / real.runs, 'and a held one': held.time / held.runs };
  } finally {
    await store.close();
  }
}

/** The store of 1,000 contracts of 30 checks after 30 days of five-minute slots. */
export async function measureSize(): Promise<Record<string, Record<string, number>>> {
  const postgres = await startPostgres();
  try {
    const hourly = await checkSlots(postgres, HOUR);
    const columns = {
      'hourly loads': { ...(await sizeOf(postgres, hourly)), ...(await costOf(postgres, hourly)) },
      'a load in every slot': await sizeOf(postgres, await checkSlots(postgres, SLOT)),
    };
    const table: Record<string, Record<string, number>> = {};
    for (const [column, figures] of Object.entries(columns)) {
      for (const [name, value] of Object.entries(figures))
        table[name] = { ...table[name], [column]: Number(value.toFixed(2)) };
    }
    return table;
  } finally {
    await postgres.remove();
  }
}
