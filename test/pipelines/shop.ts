import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished } from 'vitest';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { findProgram, sql, startPostgres } from '../support/servers.ts';
import { BIN, installation, tripline } from '../support/tripline.ts';

const ROOT = resolve(import.meta.dirname, '../..');
const FIXTURES = join(import.meta.dirname, 'fixtures');
export const PRODUCER_TOKEN = 'the-producers-token';
/** A limit against a hang. Each start of dbt takes seconds of processor time. */
export const LONG = 1_200_000;

const id = { name: 'id', required: true, unique: true };
const anyRows = [{ name: 'amount', required: true }];

/** Only `raw-orders` knows a wrong currency, and only `fct-orders` a wrong amount. The others need their holds. */
const CONTRACTS = {
  'raw-customers': ['raw.customers', [id]],
  'raw-orders': [
    'raw.orders',
    [id, { name: 'currency', quality: [{ metric: 'invalidValues', arguments: { validValues: ['EUR'] }, mustBe: 0 }] }],
  ],
  'stg-orders': ['marts.stg_orders', [id]],
  'dim-customers': ['marts.dim_customers', [id]],
  'fct-orders': [
    'marts.fct_orders',
    [
      id,
      { name: 'amount', logicalType: 'integer', logicalTypeOptions: { minimum: 0 } },
      { name: 'customer_id', relationships: [{ to: 'dim-customers.yaml#dim_customers.id' }] },
    ],
  ],
  'daily-revenue': ['marts.daily_revenue', anyRows],
  'bi-revenue': ['marts.bi_revenue', anyRows],
  'bi-orders': ['marts.bi_orders', anyRows],
};
const TABLES = Object.values(CONTRACTS).map(([table]) => table);

function contractOn(name, [table, properties]) {
  const [schema, object] = table.split('.');
  return {
    apiVersion: 'v3.1.0',
    kind: 'DataContract',
    id: name,
    version: '1.0.0',
    status: 'active',
    tags: [schema],
    team: { members: [{ username: schema === 'raw' ? 'ingest' : 'analytics', role: 'owner' }] },
    servers: [{ server: 'shop', type: 'postgres', host: 'unused', port: 1, database: 'unused', schema }],
    schema: [{ name: object, properties }],
  };
}

/** A day's new customer, and ten orders of theirs. */
export const dayOfOrders = (day, currency = 'EUR') => `
  INSERT INTO raw.customers VALUES (${day}, 'customer ${day}');
  INSERT INTO raw.orders SELECT ${day} * 100 + n, ${day}, ${day}, '${currency}', n FROM generate_series(1, 10) n;`;

/** A warehouse that dbt has built once for the enclosing suite. Each test opens a copy, with a daemon on it. */
export function useShop() {
  let server, folder, env;
  beforeAll(async () => {
    server = await startPostgres({ max_connections: 200 });
    folder = mkdtempSync(join(tmpdir(), 'tripline-dbt-'));
    cpSync(join(FIXTURES, 'shop'), folder, { recursive: true });
    // As `dbt deps` would put it there.
    cpSync(join(ROOT, 'dbt'), join(folder, 'dbt_packages/tripline'), { recursive: true });
    mkdirSync(join(folder, 'bin'));
    const programs = {
      tripline: `exec '${process.execPath}' '${BIN}' "$@"`,
      dbt: `echo "$1" >> '${folder}/starts'; exec '${findProgram('dbt')}' "$@"`,
    };
    for (const [name, line] of Object.entries(programs)) {
      writeFileSync(join(folder, 'bin', name), `#!/bin/sh\n${line}\n`);
      chmodSync(join(folder, 'bin', name), 0o755);
    }
    env = {
      PATH: [join(folder, 'bin'), dirname(findProgram('initdb')), process.env.PATH].join(delimiter),
      SHOP_PORT: String(server.port),
      SHOP_FOLDER: folder,
      LOADER_URL: server.url('shop', 'loader'),
      DO_NOT_TRACK: '1',
      DBT_SEND_ANONYMOUS_USAGE_STATS: 'false',
      DBT_USE_COLORS: 'false',
    };
    const roles = ['loader', 'transformer', 'analyst', 'checks'];
    await sql(server.url(), roles.map((role) => `CREATE ROLE ${role} LOGIN`).join(';'));
    await sql(server.url(), 'CREATE DATABASE shop');
    await sql(
      server.url('shop'),
      `CREATE SCHEMA raw AUTHORIZATION loader;
       CREATE SCHEMA marts AUTHORIZATION transformer;
       GRANT USAGE ON SCHEMA raw, marts TO PUBLIC;
       SET ROLE loader;
       CREATE TABLE raw.customers (id int, name text);
       CREATE TABLE raw.orders (id int, customer_id int, day int, currency text, amount int);
       GRANT SELECT ON ALL TABLES IN SCHEMA raw TO transformer, analyst, checks;
       CREATE TABLE raw.staged_orders (LIKE raw.orders);
       ${dayOfOrders(1)}`,
    );
    await plainDbt('build');
    await sql(server.url(), 'CREATE DATABASE built TEMPLATE shop');
    cpSync(join(folder, 'target/manifest.json'), join(folder, 'manifest.json'));
  }, LONG);
  afterAll(async () => {
    await server?.remove();
    if (folder) rmSync(folder, { recursive: true, force: true });
  });

  const plainDbt = (...args) =>
    promisify(execFile)(join(folder, 'bin/dbt'), args, { cwd: folder, env: { ...process.env, ...env } }).catch(
      (error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)),
    );

  return async function open() {
    await sql(server.url(), 'DROP DATABASE shop WITH (FORCE)');
    await sql(server.url(), 'CREATE DATABASE shop TEMPLATE built');
    cpSync(join(FIXTURES, 'shop/models'), join(folder, 'models'), { recursive: true });
    const url = (role) => server.url('shop', role);
    const pager = await startPagerDuty();
    onTestFinished(() => pager.close());
    const store = server.url(await server.createDatabase());
    const daemon = await installation(
      {
        store,
        tokens: [
          { name: 'on-call', role: 'operator', token: 'the-operators-token' },
          { name: 'pipeline', role: 'producer', token: PRODUCER_TOKEN },
        ],
        warehouses: { shop: { url: url('checks'), enforcers: ['grants'] } },
        enforcers: { grants: { type: 'postgres', url: url() } },
        notifiers: { pager: pager.settings },
        catalogs: { dbt: { type: 'dbt', manifest: join(folder, 'manifest.json'), warehouse: 'shop' } },
      },
      Object.fromEntries(
        Object.entries(CONTRACTS).map(([name, of]) => [`contracts/${name}.yaml`, contractOn(name, of)]),
      ),
    );
    cpSync(join(daemon.folder, 'contracts'), join(folder, 'contracts'), { recursive: true });
    await daemon.start();
    const contracts = async () => (await daemon.get('/contracts')).contracts;
    const passing = async () => (await contracts()).filter(({ checks }) => checks.pass > 0 && !checks.error).length;
    await expect.poll(passing).toBe(TABLES.length);
    await expect.poll(async () => (await daemon.cli('impact', 'raw-orders')).stdout).toContain('bi_revenue');
    onTestFailed(async () => {
      const entries = await sql(store, 'SELECT at, contract_id, action, message FROM tripline_store.audit ORDER BY id');
      for (const { at, ...rest } of entries)
        process.stderr.write(`${at.toISOString()} ${Object.values(rest).join(' ')}\n`);
    });
    const asProducer = { ...env, TRIPLINE_URL: daemon.url, TRIPLINE_TOKEN: PRODUCER_TOKEN };

    return {
      daemon,
      pager,
      url,
      plainDbt,
      contracts,
      write: (name, text) => writeFileSync(join(folder, name), text),
      read: (name) => readFileSync(join(folder, name), 'utf8'),
      /** Runs `tripline dbt`, and also says which commands of dbt it started. */
      async dbt(...args) {
        writeFileSync(join(folder, 'starts'), '');
        const outcome = await tripline(['dbt', ...args], { cwd: folder, env: asProducer });
        onTestFailed(() => void process.stderr.write(outcome.output));
        return { ...outcome, starts: readFileSync(join(folder, 'starts'), 'utf8').trim().split('\n') };
      },
      launch: (...args) =>
        spawn(process.execPath, [BIN, ...args], {
          cwd: folder,
          env: { ...process.env, ...asProducer },
          stdio: 'ignore',
        }),
      airflow: () => startAirflow(join(daemon.folder, 'airflow'), asProducer),
      loading: async () => (await contracts()).flatMap(({ id, loads }) => (loads.length > 0 ? id : [])),
      blocked: async () => (await contracts()).flatMap(({ id, access }) => (access === 'blocked' ? id : [])),
      grants: () =>
        sql(
          url(),
          `SELECT oid::regclass::text AS name, unnest(relacl)::text AS item FROM pg_class
           WHERE relnamespace::regnamespace::text IN ('raw', 'marts') ORDER BY 1, 2`,
        ),
      /** Keeps a model waiting in its pre-hook, as if it took long, until the returned function is called. */
      async stall(model) {
        const client = new pg.Client(url());
        await client.on('error', () => undefined).connect();
        onTestFinished(() => client.end());
        await client.query('SELECT pg_advisory_lock($1)', [{ dim_customers: 1, daily_revenue: 2 }[model]]);
        return () => client.query('SELECT pg_advisory_unlock_all()');
      },
      stalled: async () =>
        (await sql(url(), "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid < 3")).length > 0,
      reader: await startReader(url('analyst')),
    };
  };
}

/** Reads every table under contract, over and over, until the test ends. */
async function startReader(url) {
  const client = new pg.Client(url);
  await client.on('error', () => undefined).connect();
  const reader = {
    /** The tables that it was ever refused. */
    refused: new Set(),
    /** The tables that gave it a bad row after its first refusal, each with the time of the first. */
    leaks: new Map(),
    /** The tables that it was refused in a round that began after the call. */
    async shut() {
      for (const awaited = rounds + 2; rounds < awaited;) await Promise.race([sleep(20), reading]);
      return last;
    },
  };
  let [rounds, last, stopped] = [0, [], false];
  const reading = (async () => {
    for (; !stopped; rounds++, await sleep(50)) {
      const shut = [];
      for (const table of TABLES) {
        try {
          const { rows } = await client.query(`SELECT * FROM ${table}`);
          const isBad = rows.some(({ currency = 'EUR', amount = 0 }) => currency !== 'EUR' || amount < 0);
          if (isBad && reader.refused.size > 0 && !reader.leaks.has(table)) reader.leaks.set(table, new Date());
        } catch (error) {
          // dbt drops a view with the table under it, and a reader can deadlock with its renames.
          if (['42P01', '40P01'].includes(error.code)) continue;
          if (error.code !== '42501') throw error;
          reader.refused.add(table);
          shut.push(table);
        }
      }
      last = shut.sort();
    }
  })();
  onTestFinished(async () => {
    stopped = true;
    await reading.finally(() => client.end());
  });
  return reader;
}

/** Real Airflow, without a scheduler. Gives a function that runs one of the fixture's DAGs. */
function startAirflow(home, env) {
  const python = join(dirname(realpathSync(findProgram('airflow'))), 'python');
  const connection = { conn_type: 'http', host: env.TRIPLINE_URL, password: env.TRIPLINE_TOKEN };
  const child = spawn(python, [join(FIXTURES, 'airflow_runner.py')], {
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    env: {
      ...process.env,
      ...env,
      PYTHONPATH: join(ROOT, 'python/src'),
      PYTHONUNBUFFERED: '1',
      AIRFLOW_HOME: home,
      AIRFLOW_CONN_TRIPLINE: JSON.stringify(connection),
      AIRFLOW__CORE__DAGS_FOLDER: join(FIXTURES, 'dags'),
      AIRFLOW__CORE__LOAD_EXAMPLES: 'false',
      AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT: '0',
      AIRFLOW__USAGE_DATA_COLLECTION__ENABLED: 'false',
      SCARF_ANALYTICS: 'false',
      OTEL_SDK_DISABLED: 'true',
    },
  });
  const closed = once(child, 'exit');
  const replies = createInterface({ input: child.stdio[3] })[Symbol.asyncIterator]();
  const airflow = {
    log: '',
    async run(dag) {
      child.stdin.write(`${dag}\n`);
      const { value } = await replies.next();
      if (value === undefined) throw new Error('Airflow has ended.');
      return JSON.parse(value);
    },
  };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (airflow.log += text));
  onTestFailed(() => void process.stderr.write(airflow.log.slice(-15_000)));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await closed;
  });
  return airflow;
}
