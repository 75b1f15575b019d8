import { execFileSync } from 'node:child_process';
import pg from 'pg';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { insistence } from '../../src/enforce/postgres/filtering.ts';
import { fingerprint } from '../../src/loop/blocks/doors.ts';
import { openPostgres } from '../../src/warehouse/postgres/warehouse.ts';
import { describeWith, findProgram } from '../support/servers.ts';
import { ORDERS, useShop, wanted } from './postgres-shop.ts';
import { catalogOf } from './postgres-support.ts';

const NOTICE = {
  checks: ['orders.email.required'],
  since: '2026-03-01T10:00:00.000Z',
  contact: ['Dana'],
  link: 'https://tripline.example/contracts/orders',
};
const hiding = (conditions = ['"email" IS NULL'], changes = {}) => ({
  hide: [{ table: ORDERS, conditions }],
  reason: 'Some orders have no email.',
  notice: NOTICE,
  ...changes,
});
const named = (name) => ({ schema: 'sales', name });
const [ALL, GOOD, DENIED] = [[1, 2, 3], [1, 3], 'denied'];

describeWith(['postgres'], 'hiding rows in PostgreSQL', () => {
  const shop = useShop();
  const { as, admin, block, open } = shop;
  const hide = (conditions?, changes?, by?) => block(hiding(conditions, changes), by);
  const release = (contract = 'orders') => shop.enforcer.release(contract);
  const catalog = () => catalogOf(shop.server.url());
  const ids = (user, from = 'sales.orders') =>
    as(user, `SELECT id FROM ${from} ORDER BY id`).then(
      (rows) => rows.map(({ id }) => id),
      (error) => (error.code === '42501' ? DENIED : Promise.reject(error)),
    );
  const status = (user, columns = 'table_name, state, spared') =>
    as(user, `SELECT ${columns} FROM tripline.status ORDER BY table_name`);

  let closing = [];
  async function session(user, statements) {
    const client = new pg.Client(shop.server.url('postgres', user));
    closing.push(() => client.end());
    await client.connect();
    await client.query(statements);
    return client;
  }
  function warehouse(user = 'checker') {
    const opened = openPostgres(shop.server.url('postgres', user), { timeout: 30_000 });
    closing.push(() => opened.close());
    return opened;
  }
  beforeEach(() => as('owner', `INSERT INTO sales.orders VALUES (2, NULL), (3, 'c@example.com')`));
  afterEach(async () => {
    await Promise.all(closing.map((close) => close()));
    closing = [];
  });

  it('keeps the good rows flowing, hides new bad ones, and leaves nothing behind', async () => {
    await admin('GRANT SELECT ON sales.orders TO bob; GRANT SELECT, UPDATE ON sales.orders TO etl');
    const before = await catalog();
    const preview = await shop.enforcer.preview(wanted(hiding(undefined, { exempt: ['bob'] })));
    expect(await catalog()).toEqual(before);
    const hidden = { tables: [ORDERS], closed: [] };
    expect(preview).toMatchObject({ blocked: ['ana'], hidden });
    expect(await hide(undefined, { exempt: ['bob'] })).toEqual({
      status: 'enforced',
      detail: 'Hid the bad rows of sales.orders from ana. Still reading, because they may write to it: etl.',
      blocked: ['ana'],
      hidden,
    });
    for (const user of ['owner', 'checker', 'etl', 'bob']) expect(await ids(user), user).toEqual(ALL);
    expect([await ids('ana'), await ids('warden')]).toEqual([GOOD, DENIED]);

    await as('owner', `INSERT INTO sales.orders VALUES (4, NULL), (5, 'e'); ANALYZE sales.orders`);
    expect(await ids('ana')).toEqual([1, 3, 5]);
    expect(await as('ana', `SELECT FROM pg_stats WHERE tablename = 'orders'`)).toEqual([]);
    expect(await ids('ana', 'sales.orders WHERE 1 / (id - 2) < 5')).toEqual([1, 3, 5]);
    expect(await open().release('orders')).toMatchObject({
      status: 'enforced',
      detail: expect.stringContaining('Removed the filter from sales.orders.'),
    });
    expect(await catalog()).toEqual(before);
  });

  it('writes nothing when all is as it should be', async () => {
    const stamps = `SELECT xmin::text FROM pg_policy UNION ALL SELECT xmin::text FROM tripline.ledger_relations
      UNION ALL SELECT xmin::text FROM tripline.ledger_rules`;
    await hide();
    const first = await admin(stamps);
    await hide();
    expect(await admin(stamps)).toEqual(first);
  });

  it('needs no superuser', async () => {
    await admin('ALTER ROLE warden NOINHERIT; GRANT owner TO warden; CREATE SCHEMA tripline AUTHORIZATION warden');
    const [before, enforcer] = [await catalog(), open('warden')];
    expect(await hide(undefined, {}, enforcer)).toMatchObject({ status: 'enforced', hidden: { tables: [ORDERS] } });
    expect([await ids('ana'), (await status('ana')).length]).toEqual([GOOD, 1]);
    await enforcer.release('orders');
    expect(await catalog()).toEqual(before);
  });

  it('blocks the views in which the filter would not hold, and names the functions', async () => {
    await admin(`SET ROLE owner; CREATE VIEW sales.owners AS TABLE sales.orders;
      CREATE MATERIALIZED VIEW sales.copy AS TABLE sales.orders;
      SET ROLE ana; CREATE VIEW sales.anas AS TABLE sales.orders; RESET ROLE;
      GRANT SELECT ON sales.owners, sales.copy, sales.anas TO bob`);
    const report = await hide();
    expect(report).toMatchObject({ status: 'enforced', hidden: { closed: [named('owners'), named('copy')] } });
    const reads = await Promise.all(['owners', 'copy', 'anas'].map((view) => ids('bob', `sales.${view}`)));
    expect(reads).toEqual([DENIED, DENIED, GOOD]);

    const definer = (name) =>
      `CREATE FUNCTION sales.${name}() RETURNS SETOF sales.orders SECURITY DEFINER LANGUAGE sql AS 'TABLE sales.orders'`;
    await as('ana', definer('harmless'));
    expect([(await hide()).status, await ids('bob', 'sales.harmless()')]).toEqual(['enforced', GOOD]);
    await as('owner', definer('leaky'));
    expect(await hide()).toMatchObject({ status: 'partial', detail: expect.stringContaining('sales.leaky') });
  });

  it("blocks a reader's view that would show others what it has kept back", async () => {
    const all = 'generate_series(1, 4) AS people(id)';
    const gaining = [
      `SELECT id FROM ${all} WHERE id NOT IN (SELECT id FROM sales.orders)`,
      `SELECT id FROM ${all} EXCEPT SELECT id FROM sales.orders`,
      `SELECT people.id FROM ${all} LEFT JOIN sales.orders USING (id) WHERE orders.id IS NULL`,
      'SELECT id FROM sales.orders ORDER BY id LIMIT 2',
      'SELECT DISTINCT ON (id / 2) id FROM sales.orders ORDER BY id / 2, id',
      'SELECT id FROM (SELECT id, rank() OVER (ORDER BY id) FROM sales.orders) ranked WHERE rank < 3',
      'SELECT max(id) AS id FROM sales.orders HAVING count(*) < 3',
      'TABLE sales.own',
    ];
    const plain = [
      `SELECT id FROM sales.orders LEFT JOIN ${all} USING (id)`,
      'SELECT id FROM sales.orders GROUP BY id',
    ];
    const views = [...gaining, ...plain].map(
      (query, at) => `CREATE VIEW sales.v${at} AS ${query}; GRANT SELECT ON sales.v${at} TO bob`,
    );
    await as('ana', [`CREATE VIEW sales.own AS ${gaining[0]}`, ...views].join(';'));
    const { hidden } = await hide();
    expect(hidden.closed.map(({ name }) => name).sort()).toEqual(gaining.map((_, at) => `v${at}`));
    const reads = await Promise.all(views.map((_, at) => ids('bob', `sales.v${at}`)));
    expect(reads).toEqual([...gaining.map(() => DENIED), ...plain.map(() => GOOD)]);
  });

  it('blocks a reader with BYPASSRLS, and lets the rest of its group read on', async () => {
    await admin(`ALTER ROLE bob BYPASSRLS; GRANT team TO bob, etl; GRANT SELECT ON sales.orders TO team`);
    const before = await catalog();
    expect(await hide()).toMatchObject({ status: 'enforced', detail: expect.stringContaining('BYPASSRLS: bob.') });
    expect([await ids('bob'), await ids('etl'), await ids('ana')]).toEqual([DENIED, GOOD, GOOD]);
    expect(await status('bob')).toEqual([{ table_name: 'orders', state: 'blocked', spared: false }]);
    await release();
    expect(await catalog()).toEqual(before);
  });

  it('returns no bad row to a writer who is no producer', async () => {
    await admin('GRANT UPDATE, DELETE ON sales.orders TO ana');
    await hide(undefined, {}, open('postgres', { producers: ['etl'] }));
    for (const write of ['UPDATE sales.orders SET id = id', 'DELETE FROM sales.orders'])
      expect(await as('ana', `${write} RETURNING id`)).toEqual([{ id: 1 }, { id: 3 }]);
  });

  it.each([
    ['GRANT INSERT ON sales.orders TO etl', 'would break COPY into sales.orders for etl'],
    ['ALTER TABLE sales.orders FORCE ROW LEVEL SECURITY', "would break its owner's COPY"],
    ['CREATE POLICY dormant ON sales.orders AS RESTRICTIVE USING (id = 1)', 'policies that are not in force'],
    ['ALTER TABLE sales.orders DROP email', 'column "email" does not exist'],
    [
      'ALTER TABLE sales.orders RENAME TO t; CREATE VIEW sales.orders AS TABLE sales.t; GRANT SELECT ON sales.orders TO ana, checker',
      'sales.orders is not one',
    ],
  ])('blocks instead after %s', async (change, why) => {
    await as('owner', change);
    const before = await catalog();
    const hidden = { tables: [], closed: [], refusal: expect.stringContaining(why) };
    expect(await shop.enforcer.preview(wanted(hiding()))).toMatchObject({ hidden });
    expect(await hide()).toMatchObject({ status: 'enforced', hidden });
    expect([await ids('ana'), await ids('checker')]).toEqual([DENIED, ALL]);
    await release();
    expect(await catalog()).toEqual(before);
  });

  it('hides the union for several contracts, and lets a block prevail', async () => {
    const before = await catalog();
    await hide();
    await hide(['"id" = 3'], { contract: 'other', exempt: ['ana'] });
    expect(await ids('ana')).toEqual([1]);
    await block({ contract: 'third' });
    expect([await ids('ana'), await admin('TABLE pg_policy')]).toEqual([DENIED, []]);
    expect((await hide()).hidden).toEqual({
      tables: [],
      closed: [],
      refusal: 'Rows cannot be hidden instead, because another contract blocks sales.orders.',
    });
    await release('third');
    expect(await ids('ana')).toEqual([1]);
    await release('other');
    expect(await ids('ana')).toEqual(GOOD);
    await release();
    expect(await catalog()).toEqual(before);
  });

  it('filters the partitions that have readers of their own, as they come', async () => {
    await as(
      'owner',
      `DROP TABLE sales.orders; CREATE TABLE sales.orders (id int, email text) PARTITION BY LIST (id);
      CREATE TABLE sales.low PARTITION OF sales.orders FOR VALUES IN (1, 2);
      CREATE TABLE sales.unread PARTITION OF sales.orders FOR VALUES IN (3);
      INSERT INTO sales.orders VALUES (1, 'a'), (2, NULL), (3, 'c'); GRANT SELECT ON sales.orders, sales.low TO ana, checker`,
    );
    expect((await hide()).hidden).toEqual({ tables: [ORDERS], closed: [] });
    expect([await ids('ana'), await ids('ana', 'sales.low')]).toEqual([GOOD, [1]]);
    expect(await status('owner', 'table_name')).toEqual([{ table_name: 'low' }, { table_name: 'orders' }]);

    await as(
      'owner',
      `BEGIN; SELECT tripline.guard(); CREATE TABLE sales.high PARTITION OF sales.orders DEFAULT;
      INSERT INTO sales.orders VALUES (4, NULL), (5, 'e'); GRANT SELECT ON sales.high TO ana; COMMIT`,
    );
    expect([await ids('ana'), await ids('ana', 'sales.high')]).toEqual([[1, 3, 5], DENIED]);
    await as('owner', 'GRANT INSERT ON sales.low TO etl');
    expect((await hide()).hidden).toEqual({ tables: [ORDERS], closed: [named('low')] });
    expect([await ids('ana', 'sales.high'), await ids('ana', 'sales.low')]).toEqual([[5], DENIED]);
  });

  it.each(['hide', 'release'])('goes on after a dump and restore, with a %s', async (next) => {
    await admin(`SET ROLE ana; CREATE VIEW sales.anas AS TABLE sales.orders; SET ROLE owner;
      CREATE VIEW sales.owners AS TABLE sales.orders; RESET ROLE; GRANT SELECT ON sales.anas, sales.owners TO bob`);
    const before = await catalog();
    await hide();
    const dump = execFileSync(findProgram('pg_dump'), ['--inserts', shop.server.url()], { encoding: 'utf8' });
    await admin('DROP SCHEMA sales, tripline CASCADE; DROP ROLE checker; CREATE ROLE checker LOGIN');
    await admin(dump.replace(/^\\.*/gm, ''));
    if (next === 'hide') await hide();
    expect([await ids('ana'), await ids('bob', 'sales.anas'), await ids('checker')]).toEqual([GOOD, GOOD, ALL]);
    expect(await status('bob', 'state')).toEqual([{ state: 'rows hidden' }, { state: 'blocked' }]);
    await release();
    expect(await catalog()).toEqual(before);
  });

  it('says which exempt name is no role', async () => {
    const { detail } = await block({ exempt: ['finanse', 'BOB'] });
    expect(detail).toMatch(/ There is no role to spare by the name finanse\.$/);
  });

  describe("beside an administrator's policies", () => {
    const SECURE = `ALTER TABLE sales.orders ENABLE ROW LEVEL SECURITY;
      CREATE POLICY few ON sales.orders TO ana USING (id < 3); CREATE POLICY checks ON sales.orders TO checker USING (true);
      GRANT SELECT ON sales.orders TO bob`;

    it('only narrows them', async () => {
      await as('owner', `${SECURE}; GRANT INSERT ON sales.orders TO etl`);
      const before = await catalog();
      await hide(undefined, { exempt: ['bob'] });
      expect([await ids('ana'), await ids('bob'), await ids('checker')]).toEqual([[1], [], ALL]);
      await release();
      expect(await catalog()).toEqual(before);
    });

    it.each([true, false])('gives those that come later their effect at once (reconciled: %s)', async (again) => {
      await hide();
      await as('owner', SECURE);
      expect([await ids('ana'), await ids('bob')]).toEqual([[1], []]);
      const details = [again ? (await hide()).detail : '', (await release()).detail];
      expect(details.join()).toContain('Row-level security stays on');
      expect([await ids('ana'), await ids('bob')]).toEqual([[1, 2], []]);
      expect(await admin('SELECT polname FROM pg_policy ORDER BY 1')).toEqual([
        { polname: 'checks' },
        { polname: 'few' },
      ]);
    });

    it.each([
      ['SELECT', GOOD],
      [SECURE, DENIED],
    ])('passes its readers on to a bare replacement only if it had none: %#', async (setup, expected) => {
      await as('owner', setup);
      await hide();
      await as(
        'owner',
        `CREATE TABLE sales.new AS TABLE sales.orders; DROP TABLE sales.orders;
        ALTER TABLE sales.new RENAME TO orders`,
      );
      await hide();
      await hide();
      expect([await ids('ana'), await ids('checker')]).toEqual([expected, ALL]);
    });

    const unlisted = (from) => `NOT EXISTS (SELECT FROM ${from} listed WHERE listed.id = people.id)`;
    const inFunction = (traits) => `CREATE FUNCTION sales.has(int) RETURNS bool ${traits} LANGUAGE sql
      AS 'SELECT EXISTS (SELECT FROM sales.orders WHERE id = $1)'`;
    it.each([
      ['itself', 'SELECT', unlisted('sales.orders'), DENIED, DENIED],
      ['through a function', inFunction(''), 'NOT sales.has(id)', DENIED, DENIED],
      ["through its owner's function", inFunction('SECURITY DEFINER'), 'NOT sales.has(id)', [4], GOOD],
      [
        'through a view',
        'CREATE VIEW sales.v WITH (security_invoker) AS TABLE sales.orders; GRANT SELECT ON sales.v TO ana',
        unlisted('sales.v'),
        DENIED,
        GOOD,
      ],
    ])('shows no more of another table, whose policy reads it %s', async (_, setup, test, people, orders) => {
      await as(
        'owner',
        `${setup}; CREATE TABLE sales.people AS SELECT generate_series(1, 4) AS id; GRANT SELECT ON sales.people TO ana;
        ALTER TABLE sales.people ENABLE ROW LEVEL SECURITY; CREATE POLICY unlisted ON sales.people USING (${test})`,
      );
      expect(await ids('ana', 'sales.people')).toEqual([4]);
      await hide();
      expect([await ids('ana', 'sales.people'), await ids('ana')]).toEqual([people, orders]);
    });

    it('blocks where policies are forbidden', async () => {
      await admin(`CREATE FUNCTION sales.no() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no policies here'; END $$;
        CREATE EVENT TRIGGER no ON ddl_command_start WHEN TAG IN ('CREATE POLICY') EXECUTE FUNCTION sales.no()`);
      expect([(await hide()).hidden.refusal, await ids('ana')]).toEqual([
        expect.stringContaining('no policies here'),
        DENIED,
      ]);
    });

    it('does not leave in force a policy that was only made', async () => {
      await hide();
      await as('owner', 'CREATE POLICY few ON sales.orders USING (id = 1)');
      expect((await hide()).hidden.refusal).toContain('not in force');
      await release();
      expect(await ids('ana')).toEqual(ALL);
    });
  });

  describe('when the filter is lost', () => {
    const REBUILD = `DROP TABLE sales.orders; CREATE TABLE sales.orders (id int, email text);
      INSERT INTO sales.orders VALUES (1, 'a'), (2, NULL), (3, 'c'); GRANT SELECT ON sales.orders TO ana, checker`;
    const SWAP = `CREATE TABLE sales.new AS TABLE sales.orders; GRANT SELECT ON sales.new TO ana, checker;
      ALTER TABLE sales.orders RENAME TO old; ALTER TABLE sales.new RENAME TO orders`;

    it.each([
      'DROP POLICY tripline_hides ON sales.orders',
      'DROP POLICY tripline_shows ON sales.orders',
      'ALTER POLICY tripline_hides ON sales.orders USING (true)',
      'ALTER POLICY tripline_hides ON sales.orders TO bob',
      'ALTER TABLE sales.orders DISABLE ROW LEVEL SECURITY',
      REBUILD,
      SWAP,
    ])('sees it, and mends it: %s', async (tampering) => {
      let doors;
      const reconcile = () => shop.enforcer.block(wanted(hiding()), (visited) => (doors = visited));
      const isAsLeft = async () =>
        fingerprint((await shop.enforcer.watch.look([{ tables: [ORDERS], doors }]))[0]) === fingerprint(doors);
      await reconcile();
      expect(await isAsLeft()).toBe(true);
      await as('owner', tampering);
      expect(await isAsLeft()).toBe(false);
      expect(await reconcile()).toMatchObject({ status: 'enforced', hidden: { tables: [ORDERS] } });
      expect(doors.flatMap(({ intruders }) => intruders)).toEqual(['ana']);
      expect([await isAsLeft(), await ids('ana')]).toEqual([true, GOOD]);
      await release();
      expect(await admin('SELECT oid FROM pg_class WHERE relrowsecurity UNION SELECT oid FROM pg_policy')).toEqual([]);
      expect(await ids('ana')).toEqual(ALL);
    });

    const guarded = (statements, user = 'owner') => as(user, `BEGIN; SELECT tripline.guard(); ${statements}; COMMIT`);

    it.each([REBUILD, SWAP, 'ALTER TABLE sales.orders DISABLE ROW LEVEL SECURITY'])(
      'has the guard keep the table shut until it is back: %s',
      async (change) => {
        await hide();
        await guarded(change);
        expect([await ids('ana'), await ids('checker')]).toEqual([DENIED, ALL]);
        await hide();
        expect(await ids('ana')).toEqual(GOOD);
      },
    );

    it('has the guard leave alone what is still filtered, and nothing else', async () => {
      await as('ana', 'CREATE VIEW sales.v AS TABLE sales.orders; GRANT SELECT ON sales.v TO etl');
      await hide();
      await guarded('GRANT SELECT ON sales.orders TO bob');
      expect([await ids('bob'), await ids('etl', 'sales.v')]).toEqual([GOOD, GOOD]);
      await guarded('ALTER VIEW sales.v OWNER TO owner', 'postgres');
      expect([await ids('bob'), await ids('etl', 'sales.v')]).toEqual([GOOD, DENIED]);
      await guarded('ALTER TABLE sales.orders DROP email CASCADE');
      expect(await ids('bob')).toBe(DENIED);
      expect((await hide()).hidden.refusal).toContain('"email" does not exist');
      expect(await ids('bob')).toBe(DENIED);
    });
  });

  describe('beside a long query', () => {
    const longQuery = () => session('ana', 'BEGIN; TABLE sales.orders');

    it('blocks until the filter can be made', async () => {
      const reader = await longQuery();
      expect(await hide()).toMatchObject({ status: 'enforced', retryIn: 1000, hidden: { tables: [] } });
      expect([await ids('ana'), await ids('checker')]).toEqual([DENIED, ALL]);
      await reader.query('COMMIT');
      expect(await hide()).not.toHaveProperty('retryIn');
      expect(await ids('ana')).toEqual(GOOD);
    });

    it('blocks for more bad rows, and not for fewer', async () => {
      await hide(['"id" = 2', '"id" = 3']);
      await longQuery();
      expect(await hide(['"id" = 2'])).toMatchObject({ retryIn: 1000, hidden: { tables: [ORDERS] } });
      expect(await ids('ana')).toEqual([1]);
      await hide(['"id" = 1']);
      expect(await ids('ana')).toBe(DENIED);
    });

    it('gets its turn among queries that overlap', async () => {
      await hide();
      const readers = await Promise.all([session('ana', ''), session('ana', '')]);
      let isDone = false;
      const reading = readers.map(async (reader, turn) => {
        await reader.query(`SELECT pg_sleep(${turn * 0.3})`);
        while (!isDone) await reader.query('SELECT pg_sleep(0.6) FROM sales.orders LIMIT 1');
      });
      const locks = `SELECT count(*)::int AS held FROM pg_locks WHERE relation = 'sales.orders'::regclass`;
      await expect.poll(() => admin(locks), { timeout: 20_000 }).toEqual([{ held: 2 }]);
      await expect.poll(async () => (await release()).status, { timeout: 40_000, interval: 1000 }).toBe('enforced');
      isDone = true;
      await Promise.all(reading);
    }, 60_000);

    it('keeps the hold until the filter is off', async () => {
      const before = await catalog();
      await hide();
      const reader = await longQuery();
      expect(await release()).toMatchObject({ status: 'partial', retryIn: 1000 });
      expect([await ids('ana'), (await shop.enforcer.held()).length]).toEqual([GOOD, 1]);
      expect(await status('ana')).toMatchObject([{ state: 'rows hidden' }]);
      await reader.query('COMMIT');
      expect(await release()).toMatchObject({ status: 'enforced' });
      expect(await catalog()).toEqual(before);
    });
  });

  describe('for the checks', () => {
    const count = async (user) => (await (await warehouse(user).open()).query('SELECT count(*) FROM sales.orders'))[0];

    it('shows every row, or is an error', async () => {
      await hide();
      expect(await count('checker')).toEqual(['3']);
      await expect(count('ana')).rejects.toThrow('Row-level security may hide rows');
      await as('owner', 'CREATE POLICY few ON sales.orders USING (id = 1)');
      await expect(count('checker')).rejects.toThrow('Row-level security may hide rows');
    });

    it('is no change to the table, or to a view of it', async () => {
      await as('owner', 'CREATE VIEW sales.v AS TABLE sales.orders; GRANT SELECT ON sales.v TO checker');
      const { versions } = warehouse();
      const look = async () => (await versions.look([ORDERS, named('v')])).versions;
      const inserted = `SELECT pg_stat_get_tuples_inserted('sales.orders'::regclass)::int AS rows`;
      await expect.poll(() => admin(inserted), { timeout: 20_000 }).toEqual([{ rows: 3 }]);
      const before = await look();
      expect(before).not.toContain(undefined);
      await hide();
      expect(await look()).toEqual(before);
      await as('owner', 'CREATE POLICY few ON sales.orders USING (id = 1)');
      expect(await look()).toEqual([undefined, undefined]);
    });
  });

  describe('the view tripline.status', () => {
    it('tells each login of what it could read, and of nothing else', async () => {
      await as('owner', 'CREATE VIEW sales.v AS TABLE sales.orders; GRANT SELECT (id) ON sales.v TO team');
      await admin('GRANT team TO bob');
      await hide();
      expect(await status('ana', '*')).toEqual([
        {
          table_schema: 'sales',
          table_name: 'orders',
          state: 'rows hidden',
          spared: false,
          reason: 'Some orders have no email.',
          ...NOTICE,
          since: new Date(NOTICE.since),
          until: null,
        },
      ]);
      expect(await status('bob')).toEqual([{ table_name: 'v', state: 'blocked', spared: false }]);
      expect(await status('checker')).toEqual([{ table_name: 'orders', state: 'rows hidden', spared: true }]);
      expect(await status('warden')).toEqual([]);

      const until = '2026-03-02T10:00:00.000Z';
      await block({ notice: { ...NOTICE, until } });
      expect(await status('ana', 'state, spared, until')).toEqual([
        { state: 'blocked', spared: false, until: new Date(until) },
      ]);
      expect(await status('checker')).toMatchObject([{ state: 'blocked', spared: true }]);
      await admin('REVOKE USAGE ON SCHEMA sales FROM PUBLIC');
      expect(await status('ana')).toEqual([]);
      await release();
      expect(await status('postgres')).toEqual([]);
    });

    it("names no check of a contract's other table", async () => {
      await as(
        'owner',
        `CREATE TABLE sales.pay (bonus int); CREATE VIEW sales.v AS TABLE sales.pay; GRANT SELECT ON sales.v TO bob`,
      );
      const tables = [{ check: 'pay.bonus.maximum', table: named('pay') }];
      await block({
        tables: [ORDERS, named('pay')],
        notice: { ...NOTICE, checks: ['late', 'pay.bonus.maximum'], tables },
      });
      expect([await status('ana', 'checks'), await status('bob', 'checks')]).toEqual([
        [{ checks: ['late'] }],
        [{ checks: ['late', 'pay.bonus.maximum'] }],
      ]);
    });

    it.each([
      ['hide', ['rows hidden', 'blocked', 'rows hidden']],
      ['block', ['blocked', 'blocked', 'blocked']],
    ])('does not claim what a rebuild has undone, until the next %s', async (how, standing) => {
      const build = `DROP TABLE sales.orders CASCADE; CREATE TABLE sales.orders (id int, email text);
        CREATE VIEW sales.owners AS TABLE sales.orders; CREATE VIEW sales.v WITH (security_invoker) AS TABLE sales.orders;
        GRANT SELECT ON ALL TABLES IN SCHEMA sales TO ana, checker`;
      const states = async () => (await status('ana')).map(({ state }) => state);
      await as('owner', build);
      await { hide, block }[how]();
      await as('owner', build);
      expect(await states()).toEqual(['reopened', 'reopened', 'reopened']);
      await { hide, block }[how]();
      expect(await states()).toEqual(standing);
    });

    it("shows no other row to a reader's function", async () => {
      await hide();
      const spy = `CREATE FUNCTION sales.spy(text) RETURNS bool COST 0.0001 LANGUAGE plpgsql AS $$ BEGIN RAISE '%', $1; END $$`;
      await as('warden', spy);
      const spying = 'SELECT FROM tripline.status WHERE sales.spy(table_name)';
      expect(await as('warden', spying)).toEqual([]);
      await expect(as('ana', spying)).rejects.toThrow('orders');
    });

    it('can be there before any block, in the schema of the ledger', async () => {
      await open('postgres', { ledger: 'mart' }).prepare();
      expect(await as('warden', 'TABLE mart.status')).toEqual([]);
    });

    it('takes no name that is in use, and is said to be out of reach in a shared schema', async () => {
      await admin(
        'CREATE SCHEMA tripline; CREATE TABLE tripline.status AS SELECT 1 AS mine; CREATE TABLE tripline.t ()',
      );
      await hide();
      expect(await admin('TABLE tripline.status')).toEqual([{ mine: 1 }]);
      expect((await shop.enforcer.diagnose())[1].message).toContain('GRANT USAGE ON SCHEMA tripline TO PUBLIC');
    });

    it('comes to a ledger of version 3', async () => {
      await block();
      await admin(`DROP VIEW tripline.status; UPDATE tripline.ledger_version SET version = 3;
        UPDATE tripline.ledger_rules SET rule = rule - 'filtered' - 'reason'`);
      await hide();
      expect([await ids('ana'), await status('ana', 'state')]).toEqual([GOOD, [{ state: 'rows hidden' }]]);
      expect(await admin('TABLE tripline.ledger_version')).toEqual([{ version: 4 }]);
    });
  });
});

it('waits long for a lock only now and then', () => {
  let now = 0;
  const waits = insistence(() => now);
  const longAt = [];
  for (; now <= 40_000; now += 1000) {
    if (waits.isDue('orders')) longAt.push(now / 1000);
    waits.note('orders', now < 30_000);
  }
  expect(longAt).toEqual([5, 20]);
});
