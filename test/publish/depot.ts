import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { loadContract } from '../../src/contract/load.ts';
import { publishOnce } from '../../src/features/publish/audit/audit.ts';
import { repairedRows } from '../../src/features/publish/postgres/quarantine.ts';
import { stagedTable } from '../../src/features/publish/postgres/staging.ts';
import { askAgain, sql, startPostgres } from '../support/servers.ts';
import { scratch, tripline } from '../support/tripline.ts';

export const settings = (value) => [{ property: 'tripline', value }];
export const rule = (query, more = {}) => ({ type: 'sql', query, mustBe: 0, ...more });
/** Holds an audit still for as long as a test holds the lock. */
export const GATE = rule('SELECT count(*) - 1 FROM (SELECT pg_advisory_xact_lock_shared(7) OFFSET 0) AS gate');
export const PROPERTIES = [
  { name: 'id', logicalType: 'integer', primaryKey: true },
  { name: 'amount', logicalType: 'number', required: true, logicalTypeOptions: { minimum: 0 } },
  { name: 'email', logicalType: 'string', classification: 'restricted' },
];

/** A PostgreSQL for the enclosing suite. Each test opens a schema in it, with `orders` and `staged`, that `etl` owns. */
export function useDepots() {
  let server;
  let opened = 0;
  beforeAll(async () => {
    server = await startPostgres();
    await sql(
      server.url(),
      ['etl', 'analyst', 'intern', 'auditor'].map((role) => `CREATE ROLE ${role} LOGIN`).join(';'),
    );
  });
  afterAll(() => server.remove());

  return async function open(setUp = '', { tripline: own = {}, object = {}, others = [], top = {} } = {}) {
    const schema = `shop${++opened}`;
    const url = (role = 'etl') => server.url('postgres', role);
    const run = (text, role = 'etl') => sql(url(role), `SET search_path = ${schema}; ${text}`);
    await run(`CREATE SCHEMA ${schema} AUTHORIZATION etl; GRANT USAGE ON SCHEMA ${schema} TO PUBLIC`, 'postgres');
    await run(`CREATE TABLE orders (id int, amount numeric(10, 2), email text); CREATE TABLE staged (LIKE orders);
      INSERT INTO orders VALUES (1, 10, 'first@example.com'); GRANT SELECT ON orders TO analyst; ${setUp}`);
    const contract = {
      ...{ apiVersion: 'v3.1.0', kind: 'DataContract', id: 'orders', version: '1.2.0', status: 'active' },
      servers: [{ server: 'shop', type: 'postgres', host: 'unused', port: 1, database: 'unused', schema }],
      customProperties: settings(own),
      schema: [{ name: 'orders', properties: PROPERTIES, ...object }, ...others],
      ...top,
    };
    const file = join(scratch({ 'orders.yaml': contract }).folder, 'orders.yaml');
    async function attempt(stage, options) {
      const [loaded, choice] = [await loadContract(file), { source: url(), timeout: 60_000, ...options }];
      return publishOnce(loaded, choice, new Date(), stage(loaded, choice));
    }
    async function session(role = 'etl') {
      const client = new pg.Client(url(role));
      await client.connect();
      onTestFinished(() => client.end());
      await client.query(`SET search_path = ${schema}`);
      return client;
    }
    const waiting = (count) =>
      expect
        .poll(async () => (await askAgain(url(), 'SELECT FROM pg_locks WHERE NOT granted')).length, { interval: 20 })
        .toBe(count);
    return {
      ...{ schema, url, run, file, contract, session, waiting },
      ids: async (table = 'orders') => (await run(`SELECT id FROM ${table} ORDER BY 1`)).map(({ id }) => id),
      stage: (rows) => run(`INSERT INTO staged (id, amount) VALUES ${rows}`),
      publish: ({ staged = 'staged', ...options } = {}) =>
        attempt((loaded, choice) => stagedTable(loaded, staged, choice), options),
      replay: (options = {}) => attempt(repairedRows, options),
      cli: (command, more = [], env = {}) =>
        tripline([...command.split(' '), file, '--source', url(), ...more], { env }),
      /** Closes the `GATE`, and gives what opens it. */
      async closeGate() {
        const keeper = await session();
        await keeper.query('SELECT pg_advisory_lock(7)');
        return () => keeper.query('SELECT pg_advisory_unlock(7)');
      },
    };
  };
}

export const failed = ({ results }) => results.filter(({ status }) => status === 'fail').map(({ id }) => id);

/** Stands before the server at `url`. `decide` sees what a client sends, and may say to cut `'before'` or `'after'` it. */
export async function relayTo(url, decide) {
  const address = new URL(url);
  const port = Number(address.port);
  const relay = createServer({ noDelay: true }, (client) => {
    const server = connect({ port, host: '127.0.0.1', noDelay: true });
    const cut = () => [client, server].forEach((socket) => socket.destroy());
    for (const socket of [client, server]) socket.on('error', cut).on('close', cut);
    let mute = false;
    server.on('data', (data) => (mute ? cut() : client.write(data)));
    client.on('data', (data) => {
      const when = decide(data.toString('latin1'));
      mute = when === 'after';
      if (when === 'before') cut();
      else server.write(data);
    });
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  onTestFinished(() => void relay.close());
  address.port = relay.address().port;
  return address.href;
}
