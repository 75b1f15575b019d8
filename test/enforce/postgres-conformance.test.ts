import { afterAll, beforeAll } from 'vitest';
import { describeWith, sql, startPostgres } from '../support/servers.ts';
import { enforcerConformance, USERS } from './conformance.ts';
import { hidingConformance } from './hiding-conformance.ts';
import { READERS, ROWS } from './masks-conformance.ts';
import { allGrants, canRun, catalogOf, openGrants, quote } from './postgres-support.ts';

describeWith(['postgres'], 'PostgreSQL grants', () => {
  let server;
  const admin = (text) => sql(server.url(), text);

  beforeAll(async () => {
    server = await startPostgres();
    const logins = new Set([...USERS, ...Object.keys(READERS)]);
    const groups = new Set(Object.values(READERS).flat());
    await admin(
      [
        ...[...logins].map((user) => `CREATE ROLE ${quote(user)} LOGIN`),
        ...[...groups].filter((group) => !logins.has(group)).map((group) => `CREATE ROLE ${quote(group)}`),
        ...Object.entries(READERS).flatMap(([user, own]) =>
          own.map((group) => `GRANT ${quote(group)} TO ${quote(user)}`),
        ),
      ].join(';'),
    );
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

  hidingConformance(() => ({
    open: (settings) => openGrants(server.url(), settings),
    async createTable(name) {
      await admin(`CREATE TABLE ${name} AS SELECT * FROM jsonb_to_recordset('${JSON.stringify(ROWS)}')
        given(id int, email text, phone text, region text); GRANT SELECT ON ${name} TO PUBLIC`);
      return { schema: 'public', name };
    },
    read: (user, _, { name }) =>
      sql(server.url('postgres', user), `TABLE ${name}`).catch((error) =>
        error.code === '42501' ? undefined : Promise.reject(error),
      ),
    tamper: ({ name }) => admin(`ALTER POLICY tripline_hides ON ${name} USING (true)`),
    restrict: ({ name }, { group, where }) =>
      admin(`ALTER TABLE ${name} ENABLE ROW LEVEL SECURITY; CREATE POLICY everyone ON ${name} USING (true);
        CREATE POLICY few ON ${name} AS RESTRICTIVE TO ${group} USING (${where})`),
    foreignPolicies: () => catalogOf(server.url()),
  }));
});
