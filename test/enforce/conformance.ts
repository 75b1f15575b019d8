import { setTimeout } from 'node:timers/promises';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { fingerprint, reopenings, suspects } from '../../src/loop/blocks/doors.ts';

/** The users that a harness provides. None owns a table or may write to one. */
export const USERS = ['analyst', 'auditor', 'support', 'checker', `O'Neil "ops"; --`];
const AWKWARD_USER = USERS[4];

const AWKWARD_TABLES = ['Order Lines', `it's "quoted"; --`, 'a/b~c%2F?#', 'dotted.name', 'ünï 注文', '__proto__'];

/**
 * The suite that every enforcer passes. Call it inside a `describe`; `harness()` is first called after `beforeAll`.
 *
 * - `open({ exempt })`: a new enforcer on the one engine, with these users exempt in its settings.
 * - `createTable(name)`: makes a table that all of `USERS` can read, and returns its `TableName`. No name repeats.
 * - `canRead(user, table)`: the engine's own answer, by a real read where there is one.
 * - `tamper(table, user)`: lets the user into a blocked table behind the enforcer's back.
 * - `stop()`, `start()`: take the engine down and bring it back.
 * - `refuses`: optional; matches the names that the engine has no way to spell, which must fail and shut nothing.
 * - `foreignPolicies()`: other people's policies or grants, as a value for `toEqual`, taken while nothing is blocked.
 */
export function enforcerConformance(harness) {
  describe('conformance', () => {
    let engine, enforcer, opened, orders;
    let serial = 0;

    const open = (exempt = []) => {
      opened.push(engine.open({ exempt }));
      return opened.at(-1);
    };
    const newTable = (name) => engine.createTable(`${name}_${++serial}`);
    const wanted = (changes = {}) => ({
      contract: 'orders',
      tables: [orders],
      checkers: ['checker'],
      exempt: [],
      reason: 'The data is stale.',
      ...changes,
    });
    /** Repeats a request while it is `pending`, as the reconciler does. */
    const settle = (request) => expect.poll(request, { interval: 10 }).toMatchObject({ status: 'enforced' });
    const block = (changes?, by = enforcer) => settle(() => by.block(wanted(changes)));
    const release = (contract = 'orders', by = enforcer) => settle(() => by.release(contract));
    const readers = async (table = orders) => {
      const answers = await Promise.all(USERS.map((user) => engine.canRead(user, table)));
      return USERS.filter((_, index) => answers[index]);
    };
    const holds = async (by = enforcer) =>
      Object.fromEntries((await by.held()).map((hold) => [hold.contract, hold.tables.map(({ name }) => name).sort()]));

    async function expectRefusal(table, neighbour = table) {
      const report = await enforcer.block(wanted({ tables: [table] }));
      expect(report).toEqual({ status: 'failed', detail: expect.stringContaining(table.name) });
      expect([await readers(neighbour), await holds()]).toEqual([USERS, {}]);
    }

    beforeEach(async () => {
      engine = harness();
      opened = [];
      enforcer = open();
      orders = await newTable('orders');
    });

    afterEach(async () => {
      for (const { contract } of await enforcer.held()) await release(contract);
      await Promise.all(opened.map((each) => each.close()));
    });

    it('shuts out all but the checks, on that table alone, and restores them', async () => {
      const other = await newTable('other');
      expect(await readers()).toEqual(USERS);
      await block();
      expect(await readers()).toEqual(['checker']);
      expect(await readers(other)).toEqual(USERS);
      await release();
      expect(await readers()).toEqual(USERS);
      expect(await holds()).toEqual({});
    });

    it("keeps each contract's latest memo as it is, for another process to read, and no longer than the hold", async () => {
      const memos = async () => Object.fromEntries((await open().held()).map(({ contract, memo }) => [contract, memo]));
      const awkward = JSON.stringify({ serial: 2, hand: { actor: `O'Neil "ops" \\ 注文 🙂` }, more: 'x'.repeat(400) });
      await block({ memo: 'first' });
      await block({ contract: 'second', memo: 'other' });
      await block({ memo: awkward });
      expect(await memos()).toEqual({ orders: awkward, second: 'other' });
      await release();
      await block();
      expect(await memos()).toEqual({ orders: undefined, second: 'other' });
    });

    it('takes a repeated block or release as one', async () => {
      await block();
      const first = await enforcer.held();
      await block();
      expect(await enforcer.held()).toEqual(first);
      await release();
      expect(await readers()).toEqual(USERS);
      await release();
      expect(await readers()).toEqual(USERS);
    });

    it('leaves a block alone when another contract is released', async () => {
      await block();
      await release('never-blocked');
      expect(await readers()).toEqual(['checker']);
    });

    it.each([
      ['first', 'second', 'support'],
      ['second', 'first', 'analyst'],
    ])('keeps a table shut while either of two contracts holds it (%s leaves)', async (leaves, stays, spared) => {
      await block({ contract: 'first', exempt: ['analyst', 'auditor'] });
      await block({ contract: 'second', exempt: ['auditor', 'support'] });
      expect(await readers()).toEqual(['auditor', 'checker']);
      await release(leaves);
      expect(await readers()).toEqual(USERS.filter((user) => ['auditor', 'checker', spared].includes(user)));
      expect(await holds()).toEqual({ [stays]: [orders.name] });
      await release(stays);
      expect(await readers()).toEqual(USERS);
    });

    it('names on a release the other contracts that still hold one of its tables', async () => {
      await block({ contract: 'first' });
      await block({ contract: 'second' });
      await block({ contract: 'apart', tables: [await newTable('other')] });
      expect((await enforcer.release('first')).heldBy).toEqual(['second']);
      await release('first');
      expect((await enforcer.release('second')).heldBy).toBeUndefined();
    });

    it('shows a watch the doors as it left them, until one is opened', async ({ skip }) => {
      if (!enforcer.watch) skip();
      const visit = async () => {
        let doors;
        await settle(() => enforcer.block(wanted(), (visited) => (doors = visited)));
        return doors;
      };
      const left = await visit();
      const look = async () => (await enforcer.watch.look([{ tables: [orders], doors: left }]))[0];
      expect(fingerprint(await look())).toBe(fingerprint(left));
      expect(reopenings({ tables: [orders], doors: left }, [orders], await visit())).toEqual([]);

      await engine.tamper(orders, 'analyst');
      const opening = { table: expect.objectContaining({ name: orders.name }), readers: [expect.any(String)] };
      expect(suspects(left, await look())).toEqual([opening]);
      expect(reopenings({ tables: [orders], doors: left }, [orders], await visit())).toEqual([opening]);
      expect(fingerprint(await look())).toBe(fingerprint(left));
    });

    it('spares those whom the settings or the contract exempt', async () => {
      await block({ exempt: ['auditor'] }, open(['support']));
      expect(await readers()).toEqual(['auditor', 'support', 'checker']);
    });

    it('follows a changed list of exemptions', async () => {
      await block({ exempt: ['auditor'] });
      await block({ exempt: ['support'] });
      expect(await readers()).toEqual(['support', 'checker']);
      await release();
      expect(await readers()).toEqual(USERS);
    });

    it('spares every checker, whichever contract names it', async () => {
      await block({ contract: 'first', checkers: ['checker', 'support'] });
      await block({ contract: 'second', checkers: ['auditor'] });
      expect(await readers()).toEqual(['auditor', 'support', 'checker']);
    });

    it('follows a changed list of tables', async () => {
      const [lines, refunds] = [await newTable('lines'), await newTable('refunds')];
      await block({ tables: [orders, lines] });
      await block({ tables: [lines, refunds] });
      expect([await readers(), await readers(lines), await readers(refunds)]).toEqual([
        USERS,
        ['checker'],
        ['checker'],
      ]);
      expect(await holds()).toEqual({ orders: [lines.name, refunds.name] });
    });

    it('finds a table whose name differs in case', async () => {
      await block({ tables: [{ ...orders, name: orders.name.toUpperCase() }] });
      expect(await readers()).toEqual(['checker']);
      await release();
      expect(await readers()).toEqual(USERS);
    });

    it('repairs tampering', async () => {
      await block();
      await engine.tamper(orders, 'analyst');
      expect(await engine.canRead('analyst', orders)).toBe(true);
      await block();
      expect(await readers()).toEqual(['checker']);
      await release();
      expect(await readers()).toEqual(USERS);
    });

    it('lists and releases holds from a new instance', async () => {
      const first = engine.open({ exempt: [] });
      await block({}, first);
      await first.close();
      const successor = open();
      expect(await holds(successor)).toEqual({ orders: [orders.name] });
      await release('orders', successor);
      expect(await readers()).toEqual(USERS);
    });

    // `close` cuts the connections under the request, as the end of the process would. Whichever moment that hits,
    // a successor that knows nothing must finish the job or undo it.
    it.each([2, 5, 14])('loses nothing to a crash %i ms into a block or a release', async (moment) => {
      const tables = [orders, await newTable('lines'), await newTable('refunds')];
      const before = await engine.foreignPolicies();
      const everyTable = async () => [await readers(tables[0]), await readers(tables[1]), await readers(tables[2])];
      const crash = async (request) => {
        const doomed = open();
        await doomed.held();
        const outcome = request(doomed).catch(() => undefined);
        await setTimeout(moment);
        await Promise.all([doomed.close(), outcome]);
      };

      await crash((doomed) => doomed.block(wanted({ tables })));
      if (moment % 2 === 0) {
        await block({ tables });
        expect(await everyTable()).toEqual(tables.map(() => ['checker']));
        await crash((doomed) => doomed.release('orders'));
      }
      await release();
      expect(await everyTable()).toEqual(tables.map(() => USERS));
      expect(await holds()).toEqual({});
      expect(await engine.foreignPolicies()).toEqual(before);
    });

    it('finishes a block that reached only some of its tables', async () => {
      const lines = await newTable('lines');
      const first = open();
      await block({}, first);
      await first.close();
      await block({ tables: [orders, lines] }, open());
      expect([await readers(), await readers(lines)]).toEqual([['checker'], ['checker']]);
      await release('orders', open());
      expect([await readers(), await readers(lines)]).toEqual([USERS, USERS]);
    });

    it('changes nothing in a preview or a diagnosis', async () => {
      expect((await enforcer.preview(wanted())).refusal).toBeUndefined();
      const findings = await enforcer.diagnose();
      expect(findings).not.toEqual([]);
      expect(findings.filter(({ level }) => level === 'error')).toEqual([]);
      expect(await readers()).toEqual(USERS);
      expect(await holds()).toEqual({});
    });

    it('rejects while the engine is down, and carries on when it is back', async () => {
      await block();
      await engine.stop();
      try {
        await expect(enforcer.block(wanted())).rejects.toThrow();
        await expect(enforcer.release('orders')).rejects.toThrow();
        await expect(enforcer.held()).rejects.toThrow();
        expect(await enforcer.diagnose()).toContainEqual(expect.objectContaining({ level: 'error' }));
      } finally {
        await engine.start();
      }
      await block();
      expect(await readers()).toEqual(['checker']);
      await release();
      expect(await readers()).toEqual(USERS);
    });

    it.each(AWKWARD_TABLES)('takes %s as a plain name', async (name) => {
      const table = await engine.createTable(name);
      if (engine.refuses?.test(name)) return expectRefusal(table);
      await block({ contract: name, tables: [table], exempt: [AWKWARD_USER], reason: name });
      expect(await readers(table)).toEqual(['checker', AWKWARD_USER]);
      expect(Object.entries(await holds())).toEqual([[name, [name]]]);
      await release(name);
      expect(await readers(table)).toEqual(USERS);
    });

    it('takes no character of a name as a wildcard', async () => {
      const [starred, neighbour] = [await engine.createTable('wild*'), await engine.createTable('wildcat')];
      if (engine.refuses?.test(starred.name)) return expectRefusal(starred, neighbour);
      await block({ tables: [starred] });
      expect([await readers(starred), await readers(neighbour)]).toEqual([['checker'], USERS]);
    });

    it("leaves other people's policies as they were", async () => {
      const before = await engine.foreignPolicies();
      await block({ exempt: ['auditor'] });
      await block({ contract: 'second' });
      await release();
      await release('second');
      expect(await engine.foreignPolicies()).toEqual(before);
    });
  });
}
