import { expect, it, onTestFinished } from 'vitest';
import { useMysql } from '../checks/mysql-support.ts';
import { fixture, usePostgres } from '../checks/support.ts';
import { describeWith, sql, until } from '../support/servers.ts';

const TABLES = 'CREATE TABLE t (a int); INSERT INTO t VALUES (1); CREATE TABLE other (a int)';
const NO_LIMIT = 3_600_000;

/** `slow` reads the table for an hour. `count` says how many statements are `sleeping`, or `waiting` for a lock. */
function yielding(prepare, { slow, count }) {
  async function begin(ask, lockWait) {
    const made = await prepare();
    const warehouse = made.open({ timeout: NO_LIMIT }, 'checker');
    const stop = new AbortController();
    const session = await warehouse.open(stop.signal, lockWait);
    const outcome = session[ask](slow(`${made.schema}.t`), made.schema).catch((error) => error);
    const end = async () => (stop.abort(), await outcome, await session.close());
    onTestFinished(() => end().then(() => warehouse.close()));
    await until(async () => (await count(made, 'sleeping')) === 1, 'the slow query');
    return { made, session, outcome, end };
  }

  it.each(['query', 'queryUntrusted'])('lets a rename and the reader behind it pass a slow %s', async (ask) => {
    const { made, session, outcome } = await begin(ask, 1000);
    const rename = made.sql('ALTER TABLE t RENAME COLUMN a TO b');
    let gaveWay = false;
    void outcome.then(() => (gaveWay = true));
    await until(async () => gaveWay || (await count(made, 'waiting')) > 0, 'the rename to wait');
    const [, rows] = await Promise.all([rename, made.sql('SELECT b FROM t')]);
    expect(rows).toHaveLength(1);
    expect(await outcome).toMatchObject({ reason: 'locked', yielded: true });
    expect(await session.query(`SELECT b FROM ${made.schema}.t`)).toEqual([['1']]);
  });

  it('gives way only with lockWait, and only where it is in the way', async () => {
    const patient = await begin('query');
    const rename = patient.made.sql('ALTER TABLE t RENAME COLUMN a TO b');
    await until(async () => (await count(patient.made, 'waiting')) === 1, 'the rename to wait');

    const [bystander, inTheWay] = [await begin('query', 1000), await begin('query', 1000)];
    await bystander.made.sql('INSERT INTO t VALUES (2); DROP TABLE other');
    // By the time that one has given way, the others have been looked at too.
    await inTheWay.made.sql('DROP TABLE t');
    for (const { made } of [patient, bystander]) expect(await count(made, 'sleeping')).toBe(1);

    const waited = await bystander.session.query(`SELECT * FROM ${patient.made.schema}.t`).catch((error) => error);
    expect(waited).toMatchObject({ reason: 'locked', yielded: false });
    await patient.end();
    await rename;
  });

  it('gives a result the reason locked', async () => {
    const made = await prepare();
    const wrap = (warehouse) => ({ ...warehouse, open: (signal) => warehouse.open(signal, 1000) });
    const contract = `schema: [{name: t, quality: [{type: sql, query: '${slow(`${made.schema}.t`)}', mustBe: 0}]}]`;
    const results = made.check(contract, { wrap, timeout: NO_LIMIT, login: 'checker' });
    await until(async () => (await count(made, 'sleeping')) === 1, 'the slow query');
    await made.sql('TRUNCATE t');
    expect((await results).find(({ kind }) => kind === 'sql')).toMatchObject({ status: 'error', reason: 'locked' });
  });

  return { begin, count };
}

describeWith(['postgres'], 'a slow check on PostgreSQL', () => {
  const engine = usePostgres();
  let role;
  async function prepare() {
    await (role ??= engine.tables('CREATE ROLE checker LOGIN'));
    return engine.tables(`${TABLES}; GRANT SELECT ON t TO checker`);
  }
  const { begin, count } = yielding(prepare, {
    slow: (table) => `SELECT count(pg_sleep(3000 + a)::text) FROM ${table}`,
    async count({ sql, schema }, state) {
      const doing =
        state === 'waiting' ? "wait_event_type = 'Lock'" : `wait_event = 'PgSleep' AND query LIKE '%${schema}.t%'`;
      return (await sql(`SELECT FROM pg_stat_activity WHERE ${doing}`)).length;
    },
  });

  it('gives way to an index that is built concurrently on its own table, and not on any other', async () => {
    const index = ({ schema }, table) =>
      sql(engine.server.url(), `CREATE INDEX CONCURRENTLY ON ${schema}.${table} (a)`);
    const bystander = await begin('query', 1000);
    const builds = [index(bystander.made, 'other')];
    await until(async () => (await count(bystander.made, 'waiting')) === 1, 'the index to wait');

    // By the time that this one has given way, the other has been looked at too.
    const inTheWay = await begin('query', 1000);
    await inTheWay.made.sql('DROP TABLE t');
    expect(await count(bystander.made, 'sleeping')).toBe(1);

    builds.push(index(bystander.made, 't'));
    expect(await bystander.outcome).toMatchObject({ yielded: true });
    await Promise.all(builds);
  });
});

describeWith(['mysqld'], 'a slow check on MySQL', () => {
  const engine = useMysql(fixture);
  yielding(() => engine.native(`${TABLES}; CREATE USER IF NOT EXISTS checker; GRANT SELECT ON t TO checker`), {
    slow: (table) => `SELECT sum(sleep(3000 + a)) FROM ${table}`,
    async count({ sql, schema }, state) {
      const doing =
        state === 'waiting' ? "state LIKE '%metadata lock'" : `state = 'User sleep' AND info LIKE '%${schema}.t%'`;
      return (await sql(`SELECT 1 FROM information_schema.processlist WHERE ${doing}`)).length;
    },
  });
});
