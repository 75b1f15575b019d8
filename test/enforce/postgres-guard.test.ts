import pg from 'pg';
import { describe, expect, it, onTestFinished } from 'vitest';
import { fingerprint, reopenings, suspects } from '../../src/loop/blocks/doors.ts';
import { describeWith } from '../support/servers.ts';
import { ORDERS, useShop, wanted } from './postgres-shop.ts';

describeWith(['postgres'], 'a block in a living PostgreSQL', () => {
  const shop = useShop();
  const { admin, as, block, canRead, grants } = shop;
  const release = (contract = 'orders') => shop.open().release(contract);
  const RESTORED = { status: 'enforced', detail: expect.stringMatching(/^Restored/) };

  /** As dbt builds a table. */
  const REBUILD = `CREATE TABLE sales.next AS TABLE sales.orders;
    ALTER TABLE sales.orders RENAME TO old; ALTER TABLE sales.next RENAME TO orders`;
  const DROP_OLD = 'DROP TABLE sales.old CASCADE';
  const VIEW = 'CREATE VIEW sales.v AS TABLE sales.orders; GRANT SELECT ON sales.v TO ana';

  async function session(user = 'owner') {
    const client = new pg.Client(shop.server.url('postgres', user));
    const warnings = [];
    client.on('notice', ({ severity, message }) => severity === 'WARNING' && warnings.push(message));
    await client.connect();
    onTestFinished(() => client.end());
    return { run: (text) => client.query(text), warnings };
  }

  /** The guard is called before the statements, so it is seen to act at the commit. */
  async function guarded(statements, user = 'owner') {
    const { run, warnings } = await session(user);
    await run(`BEGIN; SELECT tripline.guard(); ${statements}; COMMIT`);
    expect(warnings).toEqual([]);
  }

  async function visit(changes = {}) {
    let doors;
    const report = await shop.enforcer.block(wanted(changes), (visited) => (doors = visited));
    return { report, tables: [ORDERS], doors };
  }
  const look = async (left) => (await shop.enforcer.watch.look([left]))[0];
  const named = (openings) => openings.map(({ table, readers }) => `${table.name}: ${readers}`).sort();

  describe('the watch', () => {
    it.each([
      ['a grant on a column', 'GRANT SELECT (id) ON sales.orders TO PUBLIC', ['orders: PUBLIC']],
      ['a rebuild', `${REBUILD}; GRANT SELECT ON sales.orders TO ana, checker; ${DROP_OLD}`, ['orders: ana']],
      ['a rebuild with no grants', `${REBUILD}; ${DROP_OLD}`, []],
      ['a new view', 'CREATE VIEW sales.w AS TABLE sales.v; GRANT SELECT ON sales.w TO bob', ['w: bob']],
      ['a new child', 'CREATE TABLE sales.c () INHERITS (sales.orders); GRANT SELECT ON sales.c TO bob', ['c: bob']],
      ['a drop', 'DROP TABLE sales.orders CASCADE', []],
    ])('sees %s, and nothing once it is dealt with', async (_, statements, open) => {
      await as('owner', VIEW);
      const left = await visit();
      await as('owner', 'INSERT INTO sales.orders VALUES (2); ANALYZE sales.orders');
      expect(fingerprint(await look(left))).toBe(fingerprint(left.doors));
      await as('owner', statements);
      expect(fingerprint(await look(left))).not.toBe(fingerprint(left.doors));
      expect(named(suspects(left.doors, await look(left)))).toEqual(open);
      const next = await visit();
      expect(named(reopenings(left, [ORDERS], next.doors))).toEqual(open);
      expect(fingerprint(await look(next))).toBe(fingerprint(next.doors));
    });

    it('sees a missing table come back', async () => {
      await as('owner', 'DROP TABLE sales.orders');
      const left = await visit();
      await as('owner', 'CREATE TABLE sales."Orders" (); GRANT SELECT ON sales."Orders" TO ana');
      expect(named(suspects(left.doors, await look(left)))).toEqual(['Orders: ana']);
    });

    it('takes no exemption that ends, and no new writer, for a reopening', async () => {
      const left = await visit({ exempt: ['ana'] });
      await as('owner', 'GRANT SELECT, INSERT ON sales.orders TO etl');
      expect(reopenings(left, [ORDERS], (await visit()).doors)).toEqual([]);
    });
  });

  describe('the guard', () => {
    it.each([
      ['direct grants', '', 'GRANT SELECT ON sales.orders TO ana, checker'],
      ['a group that the checks are in', 'GRANT team TO ana, checker', 'GRANT SELECT ON sales.orders TO team'],
      ['PUBLIC', '', 'GRANT SELECT ON sales.orders TO PUBLIC'],
      ['columns', '', 'GRANT SELECT (id) ON sales.orders TO PUBLIC; GRANT SELECT (id, email) ON sales.orders TO ana'],
      [
        'a chain of grantors',
        'GRANT bob, etl TO owner',
        `GRANT INSERT, SELECT ON sales.orders TO etl WITH GRANT OPTION; SET LOCAL ROLE etl;
         GRANT SELECT ON sales.orders TO bob WITH GRANT OPTION; SET LOCAL ROLE bob;
         GRANT SELECT ON sales.orders TO ana, checker; RESET ROLE`,
      ],
      [
        'default privileges',
        'ALTER DEFAULT PRIVILEGES FOR ROLE owner GRANT SELECT ON TABLES TO ana, checker',
        'SELECT',
      ],
    ])('keeps a rebuilt table and its view shut, and loses nothing: %s', async (_, setUp, granting) => {
      await admin(`SELECT; ${setUp}`);
      for (const step of [`${REBUILD}; ${granting}`, DROP_OLD, VIEW]) await as('owner', step);
      const before = await grants();
      const readers = async () => [
        await canRead('ana', 'sales.orders', 'id'),
        await canRead('checker', 'sales.orders', 'id'),
      ];
      await block();

      for (const isReconciled of [true, false, false]) {
        const left = isReconciled && (await visit());
        await guarded(`${REBUILD}; ${granting}`);
        expect([...(await readers()), await canRead('ana', 'sales.v')]).toEqual([false, true, false]);
        await as('owner', DROP_OLD);
        await guarded(VIEW);
        expect(await canRead('ana', 'sales.v')).toBe(false);
        if (left) expect(reopenings(left, [ORDERS], (await visit()).doors)).toEqual([]);
        await guarded(granting);
        expect(await readers()).toEqual([false, true]);
      }
      expect(await release()).toEqual(RESTORED);
      expect(await grants()).toEqual(before);
      const rest =
        'SELECT FROM tripline.ledger_relations, tripline.ledger_holds UNION ALL SELECT FROM tripline.ledger_guarded';
      expect(await admin(`${rest} UNION ALL SELECT FROM tripline.guard_calls`)).toEqual([]);
    });

    it('leaves alone the spared, other tables, views outside the scope, and all after the release', async () => {
      const enforcer = shop.open('postgres', { scope: ['sales.ord*'] });
      await block({ exempt: ['bob'] }, enforcer);
      await guarded(`${REBUILD}; GRANT SELECT ON sales.orders TO PUBLIC; GRANT INSERT ON sales.orders TO etl; ${VIEW};
        CREATE TABLE sales.other (); GRANT SELECT ON sales.other TO ana`);
      const answers = [
        canRead('ana'),
        canRead('bob'),
        canRead('etl'),
        canRead('ana', 'sales.v'),
        canRead('ana', 'sales.other'),
      ];
      expect(await Promise.all(answers)).toEqual([false, true, true, true, true]);
      await release();
      await guarded('GRANT SELECT ON sales.orders TO warden');
      expect([await canRead('warden'), await canRead('ana')]).toEqual([true, true]);
    });

    it('spares no writer who is not a producer', async () => {
      await block({}, shop.open('postgres', { producers: ['etl'] }));
      await guarded('GRANT ALL ON sales.orders TO etl, bob');
      expect([await canRead('etl'), await canRead('bob')]).toEqual([true, false]);
    });

    it('shuts a new partition, and a table that did not exist when it was blocked', async () => {
      await as('owner', 'DROP TABLE sales.orders');
      await block();
      await guarded('CREATE TABLE sales.orders (id int) PARTITION BY LIST (id); GRANT SELECT ON sales.orders TO ana');
      await as('owner', 'CREATE TABLE sales.one (id int); GRANT SELECT ON sales.one TO ana');
      await guarded('ALTER TABLE sales.orders ATTACH PARTITION sales.one FOR VALUES IN (1)');
      expect([await canRead('ana'), await canRead('ana', 'sales.one')]).toEqual([false, false]);
      await release();
      expect([await canRead('ana'), await canRead('ana', 'sales.one')]).toEqual([true, true]);
    });

    it('shuts a table that takes the name when two schemas are exchanged', async () => {
      await admin('GRANT CREATE ON DATABASE postgres TO owner');
      await as(
        'owner',
        `CREATE SCHEMA mart; GRANT USAGE ON SCHEMA mart TO PUBLIC;
         CREATE TABLE mart.orders AS TABLE sales.orders; GRANT SELECT ON mart.orders TO ana, checker`,
      );
      await block();
      await guarded('ALTER SCHEMA sales RENAME TO x; ALTER SCHEMA mart RENAME TO sales; ALTER SCHEMA x RENAME TO mart');
      expect([await canRead('ana'), await canRead('checker')]).toEqual([false, true]);
      expect([await release(), await canRead('ana')]).toEqual([RESTORED, true]);
    });

    it('waits for the commit though constraints are made immediate, and keeps no other block waiting', async () => {
      await as('owner', 'CREATE TABLE sales.lines (id int)');
      await block();
      const { run, warnings } = await session();
      const early = 'SET CONSTRAINTS ALL IMMEDIATE';
      for (const step of ['BEGIN', 'SELECT tripline.guard()', VIEW, early, early]) await run(step);
      const hasty = shop.open('postgres', {}, undefined, { limits: { lock: 100 } });
      const other = await block({ contract: 'lines', tables: [{ schema: 'sales', name: 'lines' }] }, hasty);
      await run('GRANT SELECT ON sales.orders TO bob; COMMIT');
      expect(other).toMatchObject({ status: 'enforced' });
      expect([await canRead('ana', 'sales.v'), await canRead('bob'), warnings]).toEqual([false, false, []]);
    });

    it("runs nothing of a caller's, whatever its objects are called", async () => {
      await block();
      const odd = `sales."v""; $guard$ %s'"`;
      await admin(`CREATE ROLE "b""%I'" LOGIN`);
      await guarded(`CREATE TEMP TABLE pg_class (); CREATE TEMP TABLE ledger_rules (); CREATE TEMP VIEW t AS TABLE sales.orders;
        CREATE FUNCTION sales.age(xid) RETURNS int LANGUAGE sql AS 'SELECT 1 / 0'; SET LOCAL search_path = sales, pg_catalog;
        CREATE VIEW ${odd} ("a""%") AS SELECT id FROM sales.orders; GRANT SELECT ("a""%") ON ${odd} TO PUBLIC, "b""%I'"`);
      expect([await canRead('ana', odd), await canRead('checker', odd)]).toEqual([false, true]);
      expect([await release(), await canRead('ana', odd)]).toEqual([RESTORED, true]);
    });

    it('holds a new view of two blocked tables until both are released', async () => {
      await as('owner', 'CREATE TABLE sales.lines (id int)');
      await block();
      await block({ contract: 'lines', tables: [{ schema: 'sales', name: 'lines' }], exempt: ['ana'] });
      await guarded(
        'CREATE VIEW sales.v AS SELECT FROM sales.orders, sales.lines; GRANT SELECT ON sales.v TO ana, bob',
      );
      expect(await canRead('ana', 'sales.v')).toBe(false);
      await release();
      expect([await canRead('ana', 'sales.v'), await canRead('bob', 'sales.v')]).toEqual([true, false]);
      await release('lines');
      expect(await canRead('bob', 'sales.v')).toBe(true);
    });

    it('gives back the grants of a view that no longer reads the table', async () => {
      await block();
      await guarded(VIEW);
      await as('owner', "CREATE OR REPLACE VIEW sales.v AS SELECT 1 AS id, '' AS email");
      await block();
      expect(await canRead('ana', 'sales.v')).toBe(true);
    });

    it('needs no superuser, and takes nothing that the enforcer could not give back', async () => {
      await admin('CREATE SCHEMA tripline AUTHORIZATION warden; GRANT owner TO warden');
      await block({ exempt: ['etl'] }, shop.open('warden'));
      await guarded(`${REBUILD}; GRANT SELECT ON sales.orders TO ana, checker, etl`);
      expect(await canRead('ana')).toBe(false);
      const { run, warnings } = await session('etl');
      await run(`BEGIN; SELECT tripline.guard(); ${VIEW}; COMMIT`);
      expect(warnings).toEqual([expect.stringContaining('left sales.v open: its owner is etl')]);
      await shop.open('warden').release('orders');
      expect([await canRead('ana'), await canRead('ana', 'sales.v')]).toEqual([true, true]);
    });

    it('does nothing for a caller who has changed nothing, and offers it nothing else', async () => {
      await block();
      const { run } = await session('ana');
      await run('BEGIN; SELECT tripline.guard()');
      await as('owner', 'GRANT SELECT ON sales.orders TO bob');
      const before = await grants();
      await run('COMMIT; BEGIN READ ONLY; SELECT tripline.guard(); COMMIT');
      expect(await grants()).toEqual(before);
      const rights = `SELECT proname AS name FROM pg_proc WHERE pronamespace = 'tripline'::regnamespace
          AND has_function_privilege('ana', oid, 'EXECUTE')
        UNION ALL SELECT relname FROM pg_class WHERE relnamespace = 'tripline'::regnamespace AND relkind = 'r'
          AND has_table_privilege('ana', oid, 'SELECT, INSERT, UPDATE, DELETE, TRIGGER')`;
      expect(await admin(rights)).toEqual([{ name: 'guard' }]);
    });

    it('opens no schema that holds something else', async () => {
      await admin('CREATE SCHEMA tripline; CREATE TABLE tripline.own (); GRANT SELECT ON tripline.own TO ana');
      await block();
      expect(await canRead('ana', 'tripline.own')).toBe(false);
    });

    it('keeps a block that came while the transaction was open, and none that ended', async () => {
      await block();
      await release();
      const { run } = await session();
      await run(`BEGIN; SELECT tripline.guard(); ${REBUILD}; GRANT SELECT ON sales.orders TO ana, checker`);
      expect(await block()).toMatchObject({ status: 'partial' });
      await run('COMMIT');
      expect([await canRead('ana'), await canRead('ana', 'sales.old')]).toEqual([false, false]);
      await run(`BEGIN; SELECT tripline.guard(); ${VIEW}`);
      await release();
      await run('COMMIT');
      expect([await canRead('ana'), await canRead('ana', 'sales.v')]).toEqual([true, true]);
    });

    it('takes nothing for a block that only its old snapshot shows', async () => {
      await block();
      const { run } = await session();
      await run(`BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT tripline.guard(); ${VIEW}`);
      await release();
      await run('COMMIT');
      expect(await canRead('ana', 'sales.v')).toBe(true);
    });

    it('waits for a release that is under way, and then takes nothing', async () => {
      await block();
      const [pause, pipeline] = [await session('postgres'), await session()];
      const waiters = (count) => expect.poll(() => admin('SELECT FROM pg_locks WHERE NOT granted')).toHaveLength(count);
      await pause.run('BEGIN; LOCK tripline.ledger_holds IN SHARE MODE');
      const releasing = shop.open('postgres', {}, undefined, { limits: { contested: 60_000 } }).release('orders');
      await waiters(1);
      const building = pipeline.run(`BEGIN; SELECT tripline.guard(); ${VIEW}; COMMIT`);
      await waiters(2);
      await pause.run('COMMIT');
      await Promise.all([releasing, building]);
      expect([await canRead('ana', 'sales.v'), pipeline.warnings]).toEqual([true, []]);
    });

    it('goes by no rule that came through a dump, and gives back by name what it took before', async () => {
      await block();
      await guarded(VIEW);
      await admin(`UPDATE tripline.ledger_rules SET origin = 'elsewhere';
        UPDATE tripline.ledger_guarded SET origin = 'elsewhere', relation = 1`);
      await guarded('GRANT SELECT ON sales.orders TO bob');
      expect(await canRead('bob')).toBe(true);
      await release();
      expect(await canRead('ana', 'sales.v')).toBe(true);
    });

    it.each(['block', 'release'])(
      'comes to a ledger of version 2 in the midst of a block, before a %s',
      async (next) => {
        const before = await grants();
        await block({ memo: 'kept' });
        await admin(`DROP TABLE tripline.ledger_rules, tripline.ledger_guarded, tripline.guard_calls CASCADE;
        DROP FUNCTION tripline.guard; UPDATE tripline.ledger_version SET version = 2`);
        if (next === 'block') {
          await block({ memo: 'kept' });
          await guarded('GRANT SELECT ON sales.orders TO ana');
        }
        expect([await canRead('ana'), await shop.enforcer.held()]).toMatchObject([false, [{ memo: 'kept' }]]);
        expect([await release(), await grants()]).toEqual([RESTORED, before]);
      },
    );
  });

  describe('a materialized view', () => {
    const moment = async () => (await admin('SELECT pg_current_snapshot()::text AS at'))[0].at;
    const open = async () => {
      const names = ['m', 'of_m', 'of_both'];
      const answers = await Promise.all(names.map((name) => canRead('ana', `sales.${name}`)));
      return names.filter((_, at) => answers[at]);
    };
    async function build() {
      await as(
        'owner',
        `CREATE MATERIALIZED VIEW sales.m AS TABLE sales.orders; CREATE UNIQUE INDEX ON sales.m (id);
         CREATE VIEW sales.of_m AS TABLE sales.m; CREATE VIEW sales.of_both AS TABLE sales.m UNION TABLE sales.orders;
         GRANT SELECT ON sales.m, sales.of_m, sales.of_both TO ana`,
      );
      const goodAt = await moment();
      await as('owner', "INSERT INTO sales.orders VALUES (2, 'bad')");
      return goodAt;
    }

    it.each([
      ['', false],
      ['CONCURRENTLY', false],
      ['', true],
      ['CONCURRENTLY', true],
    ])('stays open until it is refreshed %s (guard: %s)', async (how, isGuarded) => {
      const goodAt = await build();
      const before = await grants();
      const left = await visit({ goodAt });
      expect(left.report).toMatchObject({ status: 'enforced', blocked: ['ana'] });
      expect(left.report.detail).toMatch(/Left open until refreshed.*: sales\.m\. Left open.*: sales\.of_m\./);
      await guarded('GRANT SELECT ON sales.orders, sales.of_m TO ana');
      await as('owner', 'ANALYZE sales.m');
      expect([await open(), fingerprint(await look(left))]).toEqual([['m', 'of_m'], fingerprint(left.doors)]);

      const refresh = `REFRESH MATERIALIZED VIEW ${how} sales.m`;
      await (isGuarded ? guarded(refresh) : as('owner', refresh));
      const reopened = isGuarded ? [] : ['m: ana', 'of_m: ana'];
      expect(await open()).toHaveLength(reopened.length);
      expect(named(suspects(left.doors, await look(left)))).toEqual(reopened);
      expect(named(reopenings(left, [ORDERS], (await visit({ goodAt })).doors))).toEqual(reopened);
      expect(await open()).toEqual([]);
      await release();
      expect(await grants()).toEqual(before);
    });

    it('keeps no view open that has come to read the table itself', async () => {
      const goodAt = await build();
      const left = await visit({ goodAt });
      await as('owner', 'CREATE OR REPLACE VIEW sales.of_m AS TABLE sales.orders');
      expect(named(suspects(left.doors, await look(left)))).toContain('of_m: ana');
      const next = await visit({ goodAt });
      expect([named(reopenings(left, [ORDERS], next.doors)), await open()]).toEqual([['of_m: ana'], ['m']]);
      expect(fingerprint(await look(next))).toBe(fingerprint(next.doors));
    });

    it('is not said to have been reopened when the good moment is withdrawn', async () => {
      const left = await visit({ goodAt: await build() });
      expect([reopenings(left, [ORDERS], (await visit()).doors), await open()]).toEqual([[], []]);
    });

    it.each([undefined, 'nonsense', '99999999:99999999:'])('is blocked when the good moment is %s', async (goodAt) => {
      await build();
      await block({ goodAt });
      expect(await open()).toEqual([]);
    });

    it('is blocked if its refresh was under way at the good moment, in a subtransaction', async () => {
      await build();
      const { run } = await session();
      await run('BEGIN; SAVEPOINT s; REFRESH MATERIALIZED VIEW sales.m; RELEASE s');
      await admin('SELECT pg_current_xact_id()');
      const goodAt = await moment();
      await run('COMMIT');
      await block({ goodAt });
      expect(await open()).toEqual([]);
    });

    it('is blocked if the contract names it', async () => {
      await block({ goodAt: await build(), tables: [{ schema: 'sales', name: 'm' }] });
      expect(await open()).toEqual([]);
    });

    it('is named in a plan', async () => {
      const goodAt = await build();
      const last = async (changes) => (await shop.enforcer.preview(wanted(changes))).steps.at(-1);
      expect(await last({})).toMatch(/^-- Left open instead.*: sales\.m\.$/);
      expect(await last({ goodAt })).toMatch(/^-- Left open.*: sales\.of_m\.$/);
    });
  });
});
