import { afterAll, beforeAll } from 'vitest';
import { describeWith, sql, startPostgres } from '../support/servers.ts';
import { enforcerConformance, USERS } from './conformance.ts';
import { allGrants, canRun, openGrants, quote } from './postgres-support.ts';

describeWith(['postgres'], 'PostgreSQL grants', () => {
  let server;
  const admin = (text) => sql(server.url(), text);

  beforeAll(async () => {
    server = await startPostgres();
    await admin(USERS.map((user) => `CREATE ROLE ${quote(user)} LOGIN`).join(';'));
  });
  afterAll(() => server.remove());

  enforcerConformance(() => ({
    open: (settings) => openGrants(server.url(), settings),
    async createTable(name) {
      await admin(`CREATE TABLE ${quote(name)} (id int); GRANT SELECT ON ${quote(name)} TO PUBLIC, analyst, auditor`);
      return { database: 'postgres', schema: 'public', name };
    },
    canRead: (user, { name }) => canRun(server.url('postgres', user), `SELECT id FROM ${quote(name)}`),
    tamper: ({ name }, user) => admin(`GRANT SELECT ON ${quote(name)} TO ${quote(user)}`),
    stop: () => server.stop(),
    start: () => server.start(),
    foreignPolicies: () => allGrants(server.url()),
  }));
});
