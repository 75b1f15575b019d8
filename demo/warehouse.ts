import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import pg from 'pg';
import { openDatabase } from '../src/store/embedded/database.ts';

export type Role = 'postgres' | 'producer' | 'analyst' | 'tripline_checks' | 'tripline_enforcer';

const SETUP = `
  -- Without BYPASSRLS a filter would break its COPY, so Tripline would block in place of hiding rows.
  CREATE ROLE producer LOGIN BYPASSRLS;
  CREATE ROLE analyst LOGIN;
  CREATE ROLE tripline_checks LOGIN;
  CREATE ROLE table_owner;
  -- The enforcer revokes grants in the owner's name, and keeps its ledger in a schema of its own.
  CREATE ROLE tripline_enforcer LOGIN IN ROLE table_owner;
  GRANT CREATE ON DATABASE postgres TO tripline_enforcer;

  CREATE TABLE flights (departed_at timestamptz, origin text, destination text, delay integer, distance integer);
  CREATE INDEX ON flights (departed_at);
  ALTER TABLE flights OWNER TO table_owner;
  GRANT SELECT, INSERT, UPDATE, DELETE ON flights TO producer;
  GRANT SELECT ON flights TO analyst, tripline_checks;`;

export interface Warehouse {
  url(role: Role): string;
  /** Logs in as the role, over the network like any other client, and runs one statement. */
  query<Row extends pg.QueryResultRow>(role: Role, sql: string, values?: unknown[]): Promise<Row[]>;
  close: () => Promise<void>;
}

/** An embedded PostgreSQL on a free loopback port, with an empty `flights` table and the roles around it. */
export async function startWarehouse(folder: string): Promise<Warehouse> {
  const database = await openDatabase(folder);
  const password = randomBytes(12).toString('hex');
  const server = createServer({ noDelay: true }, (socket) => database.accept(socket, password));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;

  const warehouse: Warehouse = {
    url: (role) => `postgres://${role}:${password}@127.0.0.1:${port}/postgres?sslmode=disable`,
    async query<Row extends pg.QueryResultRow>(role: Role, sql: string, values?: unknown[]) {
      const client = new pg.Client(warehouse.url(role));
      // The query fails with the same error.
      client.on('error', () => undefined);
      await client.connect();
      try {
        return (await client.query<Row>(sql, values)).rows;
      } finally {
        await client.end();
      }
    },
    async close() {
      server.close();
      await database.close();
    },
  };
  await warehouse.query('postgres', SETUP);
  return warehouse;
}
