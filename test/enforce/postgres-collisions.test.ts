import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { patience } from '../../src/enforce/grants/patience.ts';
import { describeWith } from '../support/servers.ts';
import { useShop } from './postgres-shop.ts';

it('stops saying that nothing is wrong once it has asked to come back for too long', () => {
  let now = 0;
  const patiently = patience(100, () => now);
  const at = (time, report, contract = 'a') => ((now = time), patiently(contract, report));
  const [partial, pending] = ['partial', 'pending'].map((status) => ({ status, detail: '', retryIn: 5 }));
  expect([at(0, partial), at(99, partial), at(100, partial, 'b')]).toEqual([partial, partial, partial]);
  expect([at(100, partial), at(110, pending)]).toEqual(['partial', 'failed'].map((status) => ({ status, detail: '' })));
  expect(at(1000, partial)).toEqual(partial);
  at(1090, { status: 'enforced', detail: '' });
  expect(at(1150, partial)).toEqual(partial);
});

describeWith(['postgres'], 'the PostgreSQL enforcer beside a pipeline', () => {
  const shop = useShop();
  const { admin, as, block, canRead, grants } = shop;
  const VIEW = 'CREATE VIEW sales.v AS TABLE sales.orders; GRANT SELECT ON sales.v TO ana';
  const waiting = (table) => ({
    status: 'partial',
    retryIn: 250,
    detail: expect.stringContaining(`changing ${table}.`),
  });
  const waiters = (count) =>
    expect.poll(() => admin('SELECT FROM pg_locks WHERE NOT granted'), { interval: 10 }).toHaveLength(count);

  async function session(first, user = 'owner') {
    const client = new pg.Client(shop.server.url('postgres', user));
    await client.connect();
    onTestFinished(() => client.end());
    await client.query(first);
    return client;
  }

  it.each([
    'GRANT SELECT ON sales.v TO bob',
    'SAVEPOINT s; GRANT SELECT ON sales.v TO bob; RELEASE s',
    'ALTER VIEW sales.v SET (security_barrier); GRANT SELECT ON sales.v TO bob',
  ])('blocks the table while a transaction is open on a view, and the view after it: %s', async (statement) => {
    await as('owner', VIEW);
    const pipeline = await session(`BEGIN; ${statement}`);
    expect(await block()).toMatchObject(waiting('sales.v'));
    expect(await canRead('ana')).toBe(false);
    await pipeline.query('COMMIT');
    expect(await block()).toEqual({ status: 'enforced', blocked: ['ana', 'bob'], detail: expect.any(String) });
    await shop.enforcer.release('orders');
    expect([await canRead('ana', 'sales.v'), await canRead('bob', 'sales.v')]).toEqual([true, true]);
  });

  it('is not held up by a locked view that someone may write to', async () => {
    await as('owner', `${VIEW}; CREATE VIEW sales.n AS SELECT count(*) FROM sales.v; GRANT ALL ON sales.n TO bob`);
    const pipeline = await session('BEGIN; ALTER VIEW sales.v RENAME TO w');
    expect(await block()).toMatchObject(waiting('sales.v, sales.n'));
    expect([await canRead('ana'), await shop.enforcer.held()]).toMatchObject([false, [{ contract: 'orders' }]]);
    await pipeline.query('COMMIT');
    expect(await block()).toMatchObject({ status: 'enforced', blocked: ['ana', 'bob'] });
  });

  it('blocks the views while a transaction is open on the table', async () => {
    await as('owner', VIEW);
    const pipeline = await session('BEGIN; GRANT SELECT ON sales.orders TO bob');
    expect(await block()).toMatchObject(waiting('sales.orders'));
    expect(await canRead('ana', 'sales.v')).toBe(false);
    await pipeline.query('COMMIT');
    expect(await block()).toMatchObject({ status: 'enforced', blocked: ['ana', 'bob'] });
  });

  it('restores what it can, and keeps the hold until it has restored the rest', async () => {
    await as('owner', VIEW);
    const before = await grants();
    await block();
    const pipeline = await session('BEGIN; GRANT SELECT ON sales.v TO bob');
    expect(await shop.enforcer.release('orders')).toMatchObject(waiting('sales.v'));
    expect([await canRead('ana'), await canRead('ana', 'sales.v')]).toEqual([true, false]);
    expect(await shop.open().held()).toMatchObject([{ grants: [{ table: 'sales.v', grantee: 'ana' }] }]);
    await pipeline.query('ROLLBACK');
    expect(await shop.open().release('orders')).toEqual({
      status: 'enforced',
      detail: 'Restored the grants on sales.v.',
    });
    expect([await grants(), await shop.enforcer.held()]).toEqual([before, []]);
  });

  it.each(['GRANT SELECT ON sales.orders TO bob', 'TRUNCATE sales.orders', 'ALTER TABLE sales.orders ADD note text'])(
    'gives way to a statement that comes between its REVOKE and its commit: %s',
    async (statement) => {
      await block();
      await shop.enforcer.release('orders');
      const enforcer = shop.open('postgres', {}, undefined, { limits: { contested: 60_000 } });
      const pause = await session('BEGIN; LOCK tripline.ledger_holds IN SHARE MODE', 'postgres');
      const blocking = block({}, enforcer);
      await waiters(1);
      expect(await canRead('ana')).toBe(true);
      const pipeline = as('owner', statement);
      await waiters(2);
      await pause.query('COMMIT');
      await Promise.all([pipeline, blocking]);
      expect(await block()).toMatchObject({ status: 'enforced' });
      expect([await canRead('ana'), await canRead('bob')]).toEqual([false, false]);
    },
  );
});
