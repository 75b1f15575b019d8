import fc from 'fast-check';
import pg from 'pg';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { fingerprint } from '../../src/loop/blocks/doors.ts';
import { describeWith, startPostgres } from '../support/servers.ts';
import { CATALOG, openGrants } from './postgres-support.ts';

const OTHERS = ['r0', 'r1', 'r2', 'r3', 'r4'];
const LOGINS = ['checker', ...OTHERS];
const TABLE = { schema: 's', name: 't' };
const RUNS = Number(process.env.RUNS ?? 30);

/** Each fault as a condition, and as the test of a row that it stands for. */
const FAULTS = [
  ['"a" IS NULL', ({ a }) => a === null],
  ['"a" > 2', ({ a }) => a !== null && a > 2],
  ['"a" = 0 OR "id" = 7', ({ a, id }) => a === 0 || id === 7],
  ['("id" >= 3 AND "id" < 6)', ({ id }) => id >= 3 && id < 6],
] as const;
const TAMPERING = [
  'DROP POLICY IF EXISTS tripline_hides ON s.t',
  'DROP POLICY IF EXISTS tripline_shows ON s.t',
  'ALTER POLICY tripline_hides ON s.t USING (true)',
];

/** Runs a query for real, as a login in a role. It gives NULL if that is refused. */
const PROBE = `
  CREATE FUNCTION attempt(login text, guise text, query text) RETURNS jsonb LANGUAGE plpgsql AS $$
  DECLARE answer jsonb;
  BEGIN
    EXECUTE format('SET LOCAL SESSION AUTHORIZATION %I; SET LOCAL ROLE %I', login, guise);
    EXECUTE format('SELECT to_jsonb(ARRAY(%s))', query) INTO answer;
    RAISE no_data_found;
  EXCEPTION WHEN no_data_found THEN RETURN answer; WHEN insufficient_privilege THEN RETURN NULL; END $$;
  CREATE FUNCTION try(statement text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE statement;
  EXCEPTION WHEN invalid_grant_operation OR undefined_object THEN END $$`;

const other = fc.constantFrom(...OTHERS);
const seldom = (arbitrary, rarity = 4) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: rarity }, { arbitrary, weight: 1 });
const grantees = fc.subarray([...OTHERS, ...OTHERS.slice(0, 2), 'PUBLIC'], { maxLength: 3 });
const table = fc.record({
  grantees,
  security: seldom(
    fc.record({
      isOn: fc.constantFrom(true, true, true, false),
      isForced: fc.boolean(),
      policies: fc.array(
        fc.record({
          kind: fc.constantFrom('PERMISSIVE', 'PERMISSIVE', 'RESTRICTIVE'),
          to: fc.constantFrom('PUBLIC', 'PUBLIC', ...OTHERS),
          using: fc.constantFrom('true', 'id % 2 = 0', 'id < 8'),
        }),
        { maxLength: 3 },
      ),
    }),
    2,
  ),
});
const worlds = fc.record({
  values: fc.array(fc.constantFrom(null, 0, 1, 1, 2, 2, 3), { minLength: 10, maxLength: 10 }),
  layout: fc.constantFrom('plain', 'partitions', 'children', 'partition'),
  tables: fc.tuple(table, table, table),
  views: fc.array(
    fc.record({
      kind: fc.constantFrom('view', 'view', 'invoker', 'materialized'),
      owner: fc.constantFrom('owner', 'owner', ...OTHERS),
      sources: fc.array(fc.nat(20), { minLength: 1, maxLength: 2 }),
      grantees,
    }),
    { maxLength: 4, size: 'max' },
  ),
  definer: seldom(fc.constantFrom('owner', ...OTHERS)),
  memberships: fc.array(fc.tuple(fc.constantFrom(...LOGINS), other), { maxLength: 2 }),
  noInherit: seldom(other),
  bypasses: seldom(other, 2),
  readsAll: seldom(other),
  writer: seldom(fc.tuple(other, fc.constantFrom('UPDATE', 'UPDATE', 'INSERT')), 2),
  events: fc.array(
    fc.record({
      contract: fc.constantFrom('first', 'first', 'second'),
      wish: fc.constantFrom('hide', 'hide', 'hide', 'hide', 'block', 'release'),
      faults: fc.subarray([0, 1, 2, 3], { minLength: 1, maxLength: 2 }),
      exempt: fc.subarray(OTHERS, { maxLength: 1 }),
      tampering: seldom(fc.constantFrom(...TAMPERING)),
      isInUse: seldom(fc.constant(true), 9),
    }),
    { minLength: 1, maxLength: 4 },
  ),
});

/** The ways in which `t` can stand among other tables. `up` is its parent. */
const LAYOUTS = {
  plain: { names: ['t'], sql: 'CREATE TABLE t (id int, a int); INSERT INTO t TABLE given' },
  partitions: {
    names: ['t', 'low', 'high'],
    sql: `CREATE TABLE t (id int, a int) PARTITION BY RANGE (id); CREATE TABLE high PARTITION OF t DEFAULT;
      CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (5); INSERT INTO t TABLE given`,
  },
  children: {
    names: ['t', 'low', 'high'],
    sql: `CREATE TABLE t (id int, a int); CREATE TABLE low () INHERITS (t); CREATE TABLE high () INHERITS (low);
      INSERT INTO low SELECT * FROM given WHERE id < 5; INSERT INTO high SELECT * FROM given WHERE id >= 5`,
  },
  partition: {
    names: ['t', 'up'],
    sql: `CREATE TABLE up (id int, a int) PARTITION BY RANGE (id); CREATE TABLE t PARTITION OF up DEFAULT;
      INSERT INTO up TABLE given`,
  },
};

/** The script that builds a world, and its relations. */
function scriptOf(world, rows, version) {
  const { layout, tables, views, definer, memberships, noInherit, bypasses, readsAll, writer } = world;
  const relations = [...LAYOUTS[layout].names];
  const script = [
    `SET LOCAL search_path = s, public; DROP SCHEMA IF EXISTS s CASCADE; DROP ROLE IF EXISTS ${LOGINS}`,
    ...LOGINS.map((name) => `CREATE ROLE ${name} LOGIN`),
    noInherit && `ALTER ROLE ${noInherit} NOINHERIT`,
    bypasses && `ALTER ROLE ${bypasses} BYPASSRLS`,
    readsAll && version >= 14 && `GRANT pg_read_all_data TO ${readsAll}`,
    ...memberships.map(([group, member]) => `SELECT try('GRANT ${group} TO ${member}')`),
    `CREATE SCHEMA s AUTHORIZATION owner; GRANT USAGE ON SCHEMA s TO PUBLIC; SET ROLE owner;
     CREATE TABLE given (id int, a int); INSERT INTO given VALUES ${rows.map(({ id, a }) => `(${id}, ${a})`)};
     ${LAYOUTS[layout].sql}; RESET ROLE; GRANT SELECT ON t TO checker, r0`,
    writer && `GRANT ${writer[1]} ON t TO ${writer[0]}`,
  ];
  const granting = (name, list) => list.map((who) => `GRANT SELECT ON ${name} TO ${who}`);
  for (const [at, name] of relations.entries()) {
    const { grantees, security } = tables[at];
    script.push(
      ...granting(name, grantees),
      security?.isOn && `ALTER TABLE ${name} ENABLE ROW LEVEL SECURITY`,
      security?.isForced && `ALTER TABLE ${name} FORCE ROW LEVEL SECURITY`,
      ...(security?.policies ?? []).map(
        ({ kind, to, using }, number) => `CREATE POLICY p${number} ON ${name} AS ${kind} TO ${to} USING (${using})`,
      ),
    );
  }
  for (const [at, { kind, owner, sources, grantees }] of views.entries()) {
    const read = sources.map((source) => relations[source % relations.length]);
    const what = kind === 'materialized' ? 'MATERIALIZED VIEW' : 'VIEW';
    const options = kind === 'invoker' && version >= 15 ? 'WITH (security_invoker)' : '';
    script.push(
      `CREATE ${what} v${at} ${options} AS ${read.map((source) => `SELECT id FROM ${source}`).join(' UNION ')}`,
      `ALTER ${what} v${at} OWNER TO ${owner}; GRANT SELECT ON ${read} TO ${owner}`,
      ...granting(`v${at}`, grantees),
    );
    relations.push(`v${at}`);
  }
  if (definer) {
    script.push(`CREATE FUNCTION f() RETURNS TABLE (id int) SECURITY DEFINER LANGUAGE sql AS 'SELECT id FROM s.t';
      ALTER FUNCTION f OWNER TO ${definer}`);
  }
  return { script: script.filter(Boolean).join(';'), relations };
}

describeWith(['postgres'], 'hiding rows in random PostgreSQL databases', () => {
  let server, admin, reader, enforcer, version;
  const query = async (text, values?) => (await admin.query(text, values)).rows;
  const seen = { hidden: 0, closed: 0, refused: 0, partial: 0, waited: 0, openViews: 0, policies: 0 };

  beforeAll(async () => {
    server = await startPostgres();
    [admin, reader] = [new pg.Client(server.url()), new pg.Client(server.url())];
    await Promise.all([admin.connect(), reader.connect()]);
    await admin.query(`CREATE ROLE owner; ${PROBE}`);
    [{ version }] = await query(`SELECT current_setting('server_version_num')::int / 10000 AS version`);
    enforcer = openGrants(server.url());
    await enforcer.prepare();
  });
  afterAll(async () => {
    await Promise.all([admin.end(), reader.end(), enforcer.close()]);
    await server.remove();
  });

  /** What each login reads by each way, in each role that it can take. */
  const reads = (ways) =>
    query(
      `SELECT who, guise, way, attempt(who, guise, format('SELECT id FROM s.%s ORDER BY id', way)) AS ids
       FROM unnest($1::name[]) who, unnest($1::name[]) guise, unnest($2::text[]) way
       WHERE pg_has_role(who, guise, 'MEMBER') ORDER BY 1, 2, 3`,
      [LOGINS, ways],
    );

  async function play(world) {
    const rows = world.values.map((a, id) => ({ id, a }));
    const { script, relations } = scriptOf(world, rows, version);
    await admin.query(script);
    const ways = [...relations, ...(world.definer ? ['f()'] : [])];
    const [catalog, before] = [await query(CATALOG), await reads(ways)];
    const granted = await query(
      `SELECT who, ARRAY(SELECT way FROM unnest($2::text[]) way WHERE has_table_privilege(who, 's.' || way, 'SELECT')) AS ways
       FROM unnest($1::name[]) who`,
      [LOGINS, relations],
    );
    const isIn = (who, groups) => before.some((read) => read.who === who && groups.includes(read.guise));
    const isSpared = (who, { exempt }) => who === 'checker' || isIn(who, [...exempt, world.writer?.[0]]);
    const isBad = (id, { wish, faults }) => wish === 'block' || faults.some((fault) => FAULTS[fault][1](rows[id]));
    const holds = new Map();

    for (const event of world.events) {
      const { contract, wish, faults, exempt, tampering, isInUse } = event;
      if (wish === 'release') {
        expect(await enforcer.release(contract)).toMatchObject({ status: 'enforced' });
        holds.delete(contract);
      } else {
        const hide = wish === 'hide' ? [{ table: TABLE, conditions: faults.map((at) => FAULTS[at][0]) }] : undefined;
        const block = { contract, tables: [TABLE], checkers: ['checker'], exempt, hide, reason: contract };
        if (tampering) await query('SELECT try($1)', [tampering]);
        const preview = await enforcer.preview(block);
        let doors;
        if (isInUse) await reader.query('BEGIN; LOCK ONLY s.t IN ACCESS SHARE MODE');
        const report = await enforcer.block(block, (visited) => (doors = visited));
        if (isInUse) await reader.query('COMMIT');
        expect(report.status, report.detail).toMatch(/enforced|partial/);
        holds.set(contract, { ...event, named: report.detail.match(/Still able to read: .*?\)\./)?.[0] ?? '' });

        if (report.retryIn) {
          seen.waited++;
          await expectNoLeak([holds.get(contract)]);
          const later = await enforcer.block(block);
          expect(later.retryIn).toBeUndefined();
          holds.get(contract).named = later.detail.match(/Still able to read: .*?\)\./)?.[0] ?? '';
        } else {
          expect(preview.hidden).toEqual(report.hidden);
          expect(preview.unblockable.length > 0).toBe(report.status === 'partial');
          const [looked] = await enforcer.watch.look([{ tables: [TABLE], doors }]);
          expect(fingerprint(looked)).toBe(fingerprint(doors));
          if (report.hidden?.tables.length) await expectGoodRows(report);
          else if (report.hidden) seen.refused++;
        }
        if (report.status === 'partial') seen.partial++;
      }
      // A block's word on who gets through holds until the other contract moves.
      for (const [name, hold] of holds) if (name !== contract) hold.named = undefined;
      await expectNoLeak([...holds.values()]);
    }
    for (const contract of holds.keys()) expect(await enforcer.release(contract)).toMatchObject({ status: 'enforced' });
    expect(await query(CATALOG)).toEqual(catalog);
    expect([await reads(ways), await query('TABLE tripline.status'), await enforcer.held()]).toEqual([before, [], []]);

    async function expectNoLeak(standing) {
      for (const [at, { who, guise, way, ids }] of (await reads(ways)).entries()) {
        const where = `${who} as ${guise} in ${way}`;
        expect(before[at].ids ?? [], where).toEqual(expect.arrayContaining(ids ?? []));
        for (const hold of standing.filter((each) => !isSpared(who, each) && ids?.some((id) => isBad(id, each)))) {
          const isPlain = way === 't' && !isIn(who, ['checker', world.readsAll]);
          expect(isPlain, where).toBe(false);
          if (hold.named !== undefined) expect(hold.named, where).toContain(who);
        }
      }
    }

    async function expectGoodRows({ hidden, stalled = [] }) {
      const standing = [...holds.values()];
      const shut = [...hidden.closed, ...stalled].map(({ name }) => name);
      seen.hidden++;
      if (hidden.closed.length > 0) seen.closed++;
      if (world.tables[0].security?.isOn) seen.policies++;
      const now = await reads(ways);
      for (const [at, { who, guise, way, ids }] of now.entries()) {
        const earlier = before[at].ids;
        if (earlier === null || who !== guise || shut.includes(way)) continue;
        if (way === 't' && standing.every((hold) => isSpared(who, hold))) expect(ids, who).toEqual(earlier);
        // A role with BYPASSRLS is blocked, with the groups that it inherits from and what it owns.
        const isWithBypass = world.bypasses && (isIn(world.bypasses, [who]) || way === 'f()' || way.startsWith('v'));
        if (isWithBypass && ids === null) continue;
        const good = earlier.filter((id) => !standing.some((hold) => isBad(id, hold)));
        expect(ids, `${who} in ${way}`).toEqual(expect.arrayContaining(good));
        if (way.startsWith('v')) seen.openViews++;
      }
      for (const { who, ways: own } of granted) {
        const [{ told }] = await query(
          `SELECT attempt($1, $1, 'SELECT to_jsonb(status) FROM tripline.status') AS told`,
          [who],
        );
        expect(own, who).toEqual(expect.arrayContaining(told.map(({ table_name }) => table_name)));
        const row = told.find(({ table_name }) => table_name === 't');
        const at = now.findIndex((read) => read.who === who && read.guise === who && read.way === 't');
        expect(row?.state, who).toBe(own.includes('t') ? (now[at].ids ? 'rows hidden' : 'blocked') : undefined);
        if (row?.spared) expect(now[at].ids, who).toEqual(before[at].ids);
        else for (const id of now[at].ids ?? []) expect(standing.some((hold) => isBad(id, hold))).toBe(false);
      }
    }
  }

  it(
    'gives readers the good rows, no bad one that it does not name, and restores the catalog',
    async () => {
      const property = fc.asyncProperty(worlds, play).beforeEach(async () => {
        await reader.query('ROLLBACK');
        for (const { contract } of await enforcer.held()) await enforcer.release(contract);
      });
      await fc.assert(property, { seed: Number(process.env.SEED ?? 19), numRuns: RUNS, endOnFailure: true });
      if (process.env.RUNS) console.log(seen);
      for (const [outcome, count] of Object.entries(seen)) expect(count, outcome).toBeGreaterThan(0);
    },
    RUNS * 4000,
  );
});
