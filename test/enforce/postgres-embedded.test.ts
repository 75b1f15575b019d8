import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { openDatabase } from '../../src/store/embedded/database.ts';
import { withEmptyDatabase } from '../support/embedded.ts';
import { sql } from '../support/servers.ts';
import { allGrants, canRun, openGrants } from './postgres-support.ts';

it('blocks and restores on PGlite, whose connections share one backend', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'tripline-grants-'));
  const database = await openDatabase(await withEmptyDatabase(folder));
  const server = createServer({ noDelay: true }, (socket) => database.accept(socket)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = (user) => `postgres://${user}@127.0.0.1:${server.address().port}/postgres`;
  const enforcer = openGrants(url('warden'));
  onTestFinished(async () => {
    await enforcer.close();
    server.close();
    await database.close();
    rmSync(folder, { recursive: true });
  });
  await sql(
    url('postgres'),
    `CREATE ROLE owner; CREATE ROLE ana LOGIN; CREATE ROLE checker LOGIN; CREATE ROLE warden LOGIN IN ROLE owner, ana;
     GRANT CREATE ON DATABASE postgres TO warden; CREATE TABLE orders (id int); ALTER TABLE orders OWNER TO owner;
     GRANT SELECT ON orders TO ana WITH GRANT OPTION; SET LOCAL ROLE ana; GRANT SELECT (id) ON orders TO PUBLIC`,
  );
  const before = await allGrants(url('postgres'));
  const reads = async () => [await canRun(url('ana'), 'TABLE orders'), await canRun(url('checker'), 'TABLE orders')];

  const tables = [{ database: 'postgres', schema: 'public', name: 'orders' }];
  const block = { contract: 'orders', tables, checkers: ['checker'], exempt: [], reason: '' };
  expect(await enforcer.block(block)).toMatchObject({ status: 'enforced', blocked: ['ana'] });
  expect(await reads()).toEqual([false, true]);
  expect(await sql(url('warden'), `SELECT current_user AS who, current_setting('lock_timeout') AS wait`)).toEqual([
    { who: 'warden', wait: '0' },
  ]);
  await sql(url('postgres'), 'BEGIN; SELECT tripline.guard(); GRANT SELECT ON orders TO ana; COMMIT');
  expect(await reads()).toEqual([false, true]);
  expect(await enforcer.release('orders')).toMatchObject({ status: 'enforced' });
  expect(await reads()).toEqual([true, true]);
  expect(await allGrants(url('postgres'))).toEqual(before);

  // What versions 16 to 18 added: a membership's options, MAINTAIN, and virtual columns.
  await sql(
    url('postgres'),
    `CREATE ROLE writers; CREATE ROLE heir LOGIN; CREATE ROLE switcher LOGIN; CREATE ROLE idle LOGIN; CREATE ROLE keeper LOGIN;
     GRANT writers TO heir WITH SET FALSE; GRANT writers TO idle WITH INHERIT FALSE, SET FALSE;
     CREATE ROLE sees_all IN ROLE pg_read_all_data; GRANT sees_all TO switcher WITH INHERIT FALSE;
     GRANT ana TO warden WITH INHERIT FALSE; GRANT owner TO warden WITH SET FALSE;
     ALTER TABLE orders ADD twice int GENERATED ALWAYS AS (2 * id) VIRTUAL;
     GRANT INSERT ON orders TO writers; GRANT SELECT (twice), MAINTAIN ON orders TO keeper`,
  );
  const grown = await allGrants(url('postgres'));
  expect(await enforcer.block(block)).toMatchObject({
    status: 'partial',
    blocked: ['ana', 'idle', 'keeper'],
    detail: expect.stringContaining('Still able to read: switcher (can SET ROLE to'),
  });
  expect(await canRun(url('heir'), 'SELECT id FROM orders')).toBe(true);
  expect(await canRun(url('keeper'), 'SELECT twice FROM orders')).toBe(false);
  expect(await canRun(url('keeper'), 'REINDEX TABLE orders')).toBe(true);
  expect(await enforcer.release('orders')).toMatchObject({ status: 'enforced' });
  expect(await allGrants(url('postgres'))).toEqual(grown);
});
