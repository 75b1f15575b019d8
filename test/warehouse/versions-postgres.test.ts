import pg from 'pg';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { PostgresVersions } from '../../src/warehouse/postgres/versions.ts';
import { openPostgres } from '../../src/warehouse/postgres/warehouse.ts';
import { usePostgres } from '../checks/support.ts';
import { describeWith, sql, startPostgres, startStandby, until } from '../support/servers.ts';

function opened(url) {
  const warehouse = openPostgres(url, { timeout: 30_000 });
  onTestFinished(() => warehouse.close());
  return warehouse;
}

async function connected(url) {
  const client = new pg.Client(url).on('error', () => undefined);
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

const TABLE = 'CREATE TABLE t (a int PRIMARY KEY, b varchar(5)); INSERT INTO t VALUES (1), (2)';
const UNDER = `CREATE TABLE u (a int, at timestamptz, s text); INSERT INTO u VALUES (1); CREATE VIEW v AS SELECT a FROM u`;
const VIEW = `${UNDER}; CREATE VIEW t AS SELECT a FROM v`;
const KEPT = `${UNDER}; CREATE MATERIALIZED VIEW t AS SELECT a FROM u; CREATE UNIQUE INDEX ON t (a)`;
const PARTS = `CREATE TABLE t (a int) PARTITION BY LIST (a); CREATE TABLE p PARTITION OF t FOR VALUES IN (1);
  CREATE TABLE q (a int); INSERT INTO t VALUES (1)`;
const HEIR = `${TABLE}; CREATE TABLE h () INHERITS (t)`;
const CALL = `CREATE FUNCTION f() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1'; CREATE VIEW t AS SELECT f()`;
const BY_ROLE = 'REVOKE USAGE ON SCHEMA $schema FROM PUBLIC; GRANT USAGE ON SCHEMA $schema TO $schema';

/** What there is, what is done, and which parts of the version of `t` then differ. */
const CHANGES = [
  [TABLE, 'UPDATE t SET b = 1', 'all rows'],
  [TABLE, 'TRUNCATE t', 'all rows emptied'],
  [TABLE, 'CREATE TABLE n (LIKE t); ALTER TABLE t RENAME TO old; ALTER TABLE n RENAME TO t', 'all rows build emptied'],
  [TABLE, 'DROP TABLE t', 'all rows build kind'],
  ['SELECT', 'CREATE TABLE "T" (a int)', 'all rows build emptied kind'],
  [TABLE, 'ALTER TABLE t RENAME b TO c', 'all'],
  [TABLE, 'ALTER TABLE t DROP b', 'all'],
  [TABLE, 'ALTER TABLE t ALTER b TYPE varchar(9)', 'all'],
  [TABLE, 'REVOKE SELECT ON t FROM checker; GRANT SELECT (a) ON t TO checker', 'all'],
  [TABLE, 'REVOKE USAGE ON SCHEMA $schema FROM PUBLIC', 'all'],
  [TABLE, 'GRANT SELECT ON t TO reader; GRANT SELECT (a) ON t TO reader; REVOKE SELECT ON t FROM reader', ''],
  [TABLE, "ANALYZE t; COMMENT ON TABLE t IS 'x'; CREATE INDEX ON t (b)", ''],
  [TABLE, "SELECT pg_stat_reset_single_table_counters('t'::regclass); INSERT INTO t VALUES (3), (4)", 'all rows'],
  ["CREATE TYPE e AS ENUM ('x'); CREATE TABLE t (a e)", "ALTER TYPE e RENAME VALUE 'x' TO 'y'", 'all'],
  ['CREATE TYPE c AS (x int); CREATE TABLE t (a c)', 'ALTER TYPE c RENAME ATTRIBUTE x TO y', 'all'],
  [TABLE, 'ALTER SCHEMA $schema RENAME TO moved_$schema', 'all rows build kind'],
  [`${TABLE}; CREATE ROLE $schema; GRANT $schema TO checker; ${BY_ROLE}`, 'REVOKE $schema FROM checker', 'all'],
  [
    `${VIEW}; CREATE ROLE $schema IN ROLE pg_read_all_data; ALTER VIEW v OWNER TO $schema`,
    'REVOKE pg_read_all_data FROM $schema',
    'all',
  ],
  [VIEW, 'DELETE FROM u', 'all rows'],
  [VIEW, 'CREATE OR REPLACE VIEW v AS SELECT a FROM u WHERE a > 1', 'all rows'],
  [CALL, "CREATE OR REPLACE FUNCTION f() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2'", 'all'],
  [KEPT, 'DELETE FROM u', ''],
  [KEPT, 'REFRESH MATERIALIZED VIEW t', 'all rows emptied'],
  [KEPT, 'DELETE FROM u; REFRESH MATERIALIZED VIEW CONCURRENTLY t', 'all rows emptied'],
  [KEPT, 'CLUSTER t USING t_a_idx', 'all rows'],
  [PARTS, 'INSERT INTO p VALUES (1)', 'all rows'],
  [PARTS, 'TRUNCATE p', 'all rows'],
  [PARTS, 'ALTER TABLE t ATTACH PARTITION q FOR VALUES IN (2)', 'all rows'],
  [PARTS, 'ALTER TABLE t DETACH PARTITION p', 'all rows'],
  [HEIR, 'INSERT INTO h VALUES (3)', 'all rows'],
  [HEIR, 'ALTER TABLE h NO INHERIT t', 'all rows'],
];

describeWith(['postgres'], 'versions on PostgreSQL', () => {
  const engine = usePostgres();
  beforeAll(() =>
    sql(engine.server.url(), 'CREATE ROLE checker LOGIN; CREATE ROLE reader; CREATE EXTENSION postgres_fdw'),
  );
  /** A connection has reported its counts by the time that it is gone. */
  const reported = () =>
    until(async () => {
      const others = `SELECT FROM pg_stat_activity WHERE usename = 'postgres' AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND xact_start IS NULL`;
      return (await sql(engine.server.url(), others)).length === 0;
    }, 'the writer to leave');

  describe.each([
    ['alone', 0],
    ['among many', 30],
  ])('of a table %s', (_, others) => {
    async function watched(statements) {
      const made = await engine.tables('');
      await made.sql(
        `${statements.replaceAll('$schema', made.schema)}; GRANT SELECT ON ALL TABLES IN SCHEMA ${made.schema} TO checker`,
      );
      await reported();
      const { versions } = opened(engine.server.url('postgres', 'checker'));
      const names = ['t', ...Array.from({ length: others }, (_, at) => `other${at}`)];
      const tables = names.map((name) => ({ schema: made.schema, name }));
      const look = async () => (await versions.look(tables)).versions[0];
      // The second look takes in the catalog rows that the first found new.
      await look();
      return { ...made, look };
    }

    it.each(CHANGES.map(([there, done, differing]) => [done, there, differing]))(
      'after %s',
      async (done, there, differing) => {
        const { sql, look, schema } = await watched(there);
        const before = await look();
        await sql(done.replaceAll('$schema', schema));
        await reported();
        const after = await look();
        expect(
          ['all', 'rows', 'build', 'emptied', 'kind']
            .filter((part) => before[part] !== after[part] && (part !== 'emptied' || after.emptied))
            .join(' '),
        ).toBe(differing);
      },
    );

    it('does not wait for a load, and shows it once it commits, however long it was open', async () => {
      const { look, schema, sql } = await watched(VIEW);
      const before = await look();
      const loader = await connected(engine.server.url());
      await loader.query(
        `BEGIN; SET search_path = ${schema}; LOCK t; SAVEPOINT s; ALTER TABLE u RENAME s TO z; RELEASE s`,
      );
      for (const name of ['x', 'y']) {
        await sql(`CREATE TABLE ${name} (a int)`);
        await reported();
        expect(await look()).toEqual(before);
      }
      await loader.query('COMMIT; SELECT pg_stat_force_next_flush()');
      await until(async () => (await look()).all !== before.all, 'the change to show');
    });
  });

  it.each([
    ['SELECT now()', false],
    ['SELECT a FROM u WHERE at > current_date', false],
    ["SELECT 'now'::text::date", false],
    ['SELECT age(at) FROM u', false],
    ['SELECT a FROM u WHERE a IN (SELECT random())', false],
    ['SELECT a FROM u TABLESAMPLE SYSTEM (5)', false],
    ['SELECT relname FROM pg_class', false],
    ['SELECT a FROM far', false],
    ['SELECT a FROM guarded', false],
    ['SELECT last_value FROM counter', false],
    ['SELECT a FROM u WHERE at > pinned_day()', false],
    ['SELECT looked_up(a) FROM u', false],
    ['SELECT parsed_day()', false],
    ['SELECT doubled(a) FROM u', true],
    ["SELECT at::date, date_trunc('day', at), s::int, a::text, sum(a) OVER () FROM u WHERE s <> 'now()'", true],
  ])('of a view that is %s: %s', async (query, told) => {
    const { schema } = await engine.tables(`${UNDER}; CREATE SEQUENCE counter;
      CREATE SERVER IF NOT EXISTS nowhere FOREIGN DATA WRAPPER postgres_fdw; CREATE FOREIGN TABLE far (a int) SERVER nowhere;
      CREATE TABLE guarded (a int); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
      CREATE FUNCTION pinned_day() RETURNS date IMMUTABLE LANGUAGE sql AS 'SELECT CURRENT_DATE';
      CREATE FUNCTION parsed_day() RETURNS date IMMUTABLE RETURN current_date;
      CREATE FUNCTION looked_up(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT max(a) + $1 FROM u';
      CREATE FUNCTION doubled(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * $1';
      CREATE VIEW inner_view AS ${query}; CREATE VIEW t AS SELECT 1 FROM inner_view`);
    const tables = ['t', 'far', 'guarded'].map((name) => ({ schema, name }));
    const { versions } = await opened(engine.server.url('postgres', 'checker')).versions.look(tables);
    expect(versions.map(Boolean)).toEqual([told, false, false]);
  });

  it('is the same after a vacuum, and whether few tables are looked at or many', async () => {
    const { schema } = await engine.tables(`${TABLE}; DELETE FROM t`);
    await reported();
    const { versions } = opened(engine.server.url('postgres', 'checker'));
    const tables = ['t', ...Array.from({ length: 30 }, (_, at) => `other${at}`)].map((name) => ({ schema, name }));
    const before = await versions.look(tables);
    await sql(engine.server.url(), `VACUUM (FREEZE, ANALYZE) ${schema}.t`);
    await reported();
    expect((await versions.look(tables.slice(0, 1))).versions).toEqual(before.versions.slice(0, 1));
  });

  it('does not read the columns of many partitions again at every look', async () => {
    const parts = Array.from({ length: 30 }, (_, at) => `CREATE TABLE p${at} PARTITION OF t FOR VALUES IN (${at})`);
    const { schema, sql } = await engine.tables(`CREATE TABLE t (a int) PARTITION BY LIST (a); ${parts.join('; ')}`);
    await reported();
    const session = await opened(engine.server.url()).open();
    const sent = [];
    const versions = new PostgresVersions(() => ({ ...session, query: (sql) => (sent.push(sql), session.query(sql)) }));
    const look = async () => (await versions.look([{ schema, name: 't' }])).versions[0];
    for (let turn = 0; turn < 3; turn++) await look();
    sent.length = 0;
    const before = await look();
    expect(sent.filter((each) => each.includes('has_column_privilege'))).toEqual([]);
    await sql('TRUNCATE p7');
    expect((await look()).rows).not.toBe(before.rows);
  });

  it('finds names as describe does, and gives the moment of the look', async () => {
    const { schema } = await engine.tables(
      'CREATE TABLE "Ab" (); CREATE TABLE "aB" (); CREATE VIEW "it\'s" AS SELECT; CREATE TABLE public.open ()',
    );
    const tables = [
      { schema, name: 'Ab' },
      { schema, name: 'ab' },
      { name: `${schema.toUpperCase()}.IT'S` },
      { name: 'open' },
      { name: 'Ab' },
    ];
    const { versions, moment } = await opened(engine.server.url()).versions.look(tables);
    expect(versions.map((version) => version?.kind)).toEqual(['table', undefined, 'view', 'table', 'missing']);
    expect(moment).toMatch(/^\d+:\d+:/);
  });

  it('differs after a crash, and is not told by a standby or without counts', async () => {
    const server = await startPostgres();
    onTestFinished(() => server.remove());
    await sql(
      server.url(),
      'CREATE TABLE t (a int); CREATE ROLE uncounted LOGIN; ALTER ROLE uncounted SET track_counts = off',
    );
    const look = async (url) => (await opened(url).versions.look([{ name: 't' }])).versions[0];
    const before = await look(server.url());
    expect(await look(server.url('postgres', 'uncounted'))).toBeUndefined();
    const standby = await startStandby(server);
    expect(await look(standby.url()).finally(() => standby.remove())).toBeUndefined();

    const writer = await connected(server.url());
    const [{ rows }] = await writer.query(
      'SELECT pg_backend_pid() AS pid; BEGIN; INSERT INTO t VALUES (1); COMMIT; BEGIN',
    );
    process.kill(rows[0].pid, 'SIGKILL');
    await until(async () => (await look(server.url()).catch(() => before)).all !== before.all, 'a new version');
  });
});
