import { appendFileSync, mkdirSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openTrino } from '../../src/warehouse/trino/warehouse.ts';
import { useMysql } from '../checks/mysql-support.ts';
import { SNOWFLAKE, useSnowflake } from '../checks/snowflake-support.ts';
import { fixture, useFiles, usePostgres, useTrino } from '../checks/support.ts';
import { useLake } from '../publish/lake.ts';
import { describeWith, until } from '../support/servers.ts';

const TABLES = 'CREATE TABLE t (a int); INSERT INTO t VALUES (1); CREATE TABLE u (a int); INSERT INTO u VALUES (1)';
const bySql = (made) => ({
  ...made,
  update: (value) => made.sql(`UPDATE t SET a = ${value}`),
  addColumn: () => made.sql('ALTER TABLE t ADD COLUMN b int'),
  drop: () => made.sql('DROP TABLE t'),
});

function watch({ open, schema }) {
  const warehouse = open({ timeout: 100_000 });
  onTestFinished(() => warehouse.close());
  const look = async (...names) => (await warehouse.versions.look(names.map((name) => ({ schema, name })))).versions;
  /** The versions, once two looks in a row agree. */
  async function settled(...names) {
    let last;
    await until(
      async () => JSON.stringify(last) === JSON.stringify((last = await look(...names))),
      'versions to settle',
    );
    return last;
  }
  return { warehouse, look, settled };
}

/** `make` gives the tables `t` and `u`, each with one row, and ways to change `t`. */
function versionsConformance(make) {
  it('follows one table through its life, and leaves the version of another alone', async () => {
    const made = await make();
    const { warehouse, look, settled } = watch(made);
    const [first, other, absent, alike] = await settled('t', 'u', 'absent', 'T');
    expect([first.kind, other.kind, absent.kind]).toEqual(['table', 'table', 'missing']);
    expect(alike).toEqual(first);

    const session = await warehouse.open();
    const table = await session.describe({ schema: made.schema, name: 't' });
    await session.query(`SELECT count(*) FROM ${table.sql}`).finally(() => session.close());
    // Reading changes nothing, and neither does who looks or by which of its names.
    const looks = [watch(made).warehouse, warehouse].map(({ versions }) => versions.look([table.name]));
    for (const { versions } of await Promise.all(looks)) expect(versions).toEqual([first]);

    let last = first;
    const changes = async (part) => {
      const before = last[part];
      await until(async () => ([last] = await look('t'))[0]?.[part] !== before, `${part} to differ`);
    };
    // Two writes of the same size, as close together as they can be.
    for (const value of [2, 3]) {
      await made.update(value);
      await changes('rows');
      expect(last.kind).toBe('table');
    }
    [last] = await settled('t');
    expect(last.all).not.toBe(first.all);
    // MySQL forgets the time of the last write here, and a doubt is a difference too.
    await made.addColumn();
    await changes('all');
    await made.drop();
    expect(await look('t', 'u')).toEqual([absent, other]);
  });

  it('gives up when it is cancelled', async () => {
    const made = await make();
    const looking = watch(made).warehouse.versions.look([{ schema: made.schema, name: 't' }], AbortSignal.abort());
    await expect(looking).rejects.toMatchObject({ reason: 'connection' });
  });
}

describeWith(['postgres'], 'versions on PostgreSQL', () => {
  const engine = usePostgres();
  versionsConformance(async () => {
    const made = bySql(await engine.tables(TABLES));
    const counted = `SELECT FROM pg_stat_user_tables WHERE schemaname = '${made.schema}' AND n_tup_ins = 1`;
    await until(async () => (await made.sql(counted)).length === 2, 'the first rows to be counted');
    return made;
  });
});

describeWith(['mysqld'], 'versions on MySQL', () => {
  const engine = useMysql(fixture);
  versionsConformance(async () => bySql(await engine.native(TABLES)));

  it('has none where the time of the last change is not to be trusted', async () => {
    const made = await engine.native(`${TABLES}; CREATE VIEW v AS SELECT * FROM t; CREATE TABLE unwritten (a int);
      CREATE TABLE p (a int) PARTITION BY HASH (a) PARTITIONS 2; INSERT INTO p VALUES (1)`);
    const { look } = watch(made);
    expect((await look('t', 'v', 'unwritten', 'p')).map(Boolean)).toEqual([true, false, false, false]);
    await made.sql('SET GLOBAL read_only = ON');
    expect(await look('t').finally(() => made.sql('SET GLOBAL read_only = OFF'))).toEqual([undefined]);
  });

  it('shows a long transaction when it commits, a cascade and a truncation, whatever is cached', async () => {
    const made = await engine.native(`CREATE TABLE t (a int PRIMARY KEY); INSERT INTO t VALUES (1), (2);
      CREATE TABLE u (a int, FOREIGN KEY (a) REFERENCES t (a) ON DELETE CASCADE); INSERT INTO u VALUES (1), (2)`);
    const loader = await mysql.createConnection(engine.server.url(made.schema));
    onTestFinished(() => loader.end());
    await loader.query('BEGIN');
    await loader.query('DELETE FROM t WHERE a = 1');
    await made.sql('SHOW TABLE STATUS');
    const { look, settled } = watch(made);
    const before = await settled('t', 'u');
    await loader.query('COMMIT');
    const after = await settled('t', 'u');
    expect(after.map(({ rows }, at) => rows === before[at].rows)).toEqual([false, false]);
    await made.sql('TRUNCATE u');
    expect(await look('u')).not.toEqual([after[1]]);
  });
});

describe('versions of files', () => {
  const engine = useFiles();
  function make() {
    const made = engine.files({ 't.csv': 'a\n1\n', 'u.csv': 'a\n1\n' });
    const file = join(made.folder, 't.csv');
    const update = (value) => writeFileSync(file, `a\n${value}\n`);
    return { ...made, file, update, addColumn: () => writeFileSync(file, 'a,b\n3,\n'), drop: () => rmSync(file) };
  }
  versionsConformance(make);

  it('covers every part of a table, and a write that keeps the size and the time', async () => {
    const { file, folder, update, ...made } = make();
    mkdirSync(join(folder, 'parts/day=1'), { recursive: true });
    for (const name of ['0.csv', '1.csv']) appendFileSync(join(folder, 'parts/day=1', name), 'a\n1\n');
    utimesSync(file, 1000, 1000);
    const { look, settled } = watch(made);
    const before = await settled('t', 'parts');
    update(2);
    utimesSync(file, 1000, 1000);
    rmSync(join(folder, 'parts/day=1/1.csv'));
    expect(statSync(file).mtimeMs).toBe(1_000_000);
    expect((await look('t', 'parts')).map(({ all }, at) => all === before[at].all)).toEqual([false, false]);
  });
});

describeWith(['test-python'], `versions on ${SNOWFLAKE}`, () => {
  const engine = useSnowflake(fixture);
  versionsConformance(async () => bySql(await engine.native(...TABLES.split('; '))));

  it('has none for a view, and a new build for a table that was replaced', async () => {
    const made = await engine.native(...TABLES.split('; '), 'CREATE VIEW v AS SELECT * FROM u');
    const { look } = watch(made);
    const [before, view] = await look('t', 'v');
    expect(view).toBeUndefined();
    await made.sql('CREATE OR REPLACE TABLE t AS SELECT * FROM u');
    expect((await look('t'))[0].build).not.toBe(before.build);
  });
});

describeWith(['trino-server', 'weed', 'test-python'], 'versions on Trino', () => {
  const [lake, memory] = [useLake(), useTrino()];
  let schemas = 0;
  async function make() {
    const schema = `${lake.schema}_${++schemas}`;
    const { write } = await lake.table('');
    await write(`catalog.create_namespace("${schema}")
for each in "tu": catalog.create_table("${schema}." + each, SCHEMA).append(rows([1]))`);
    const onTable = (code) => write(`catalog.load_table("${schema}.t").${code}`);
    return {
      ...fixture((options) => openTrino(lake.source, options, '.'), schema),
      update: (value) => onTable(`overwrite(rows([${value}]))`),
      addColumn: () => onTable('update_schema().add_column("b", StringType()).commit()'),
      drop: () => write(`catalog.drop_table("${schema}.t")`),
    };
  }
  versionsConformance(make);

  it('has none on another connector than Iceberg', async () => {
    expect(await watch(await memory.native(...TABLES.split('; '))).look('t')).toEqual([undefined]);
  });
});
