import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { openDatabase } from '../../src/store/embedded/database.ts';
import { sql } from '../support/servers.ts';
import { allGrants, canRun, openGrants } from './postgres-support.ts';

it('blocks and restores on PGlite, whose connections share one backend', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'tripline-grants-'));
  const database = await openDatabase(folder);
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
  expect(await enforcer.release('orders')).toMatchObject({ status: 'enforced' });
  expect(await reads()).toEqual([true, true]);
  expect(await allGrants(url('postgres'))).toEqual(before);
});
