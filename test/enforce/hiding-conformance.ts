import { setTimeout } from 'node:timers/promises';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { audience, filter, mask, READERS, summary } from './masks-conformance.ts';

const ALL = [1, 2, 3, 4];
const REFUSED = 'refused';

/**
 * The suite that every enforcer with `hidesIn` passes. Call it inside a `describe`; `harness()` is first called after
 * `beforeAll`. Its users are `checker`, `outsider`, `marketer` and `european` of `READERS`.
 *
 * - `open({ exempt })`: a new enforcer on the one engine, with these users exempt in its settings.
 * - `createTable(name)`: makes a table of `ROWS` that those users can read, and returns its `TableName`.
 * - `read(user, groups, table)`: the rows that the engine gives that user, or undefined if it refuses.
 * - `tamper(table)`: removes or weakens the filter that hides the table's rows, behind the enforcer's back.
 * - `restrict(table, { group, hide, where })`: someone else's rule, which shows the group only the rows that meet
 *   `where`. It may also mask the column `hide`.
 * - `foreignPolicies()`: other people's policies or grants, as a value for `toEqual`, taken while nothing is hidden.
 */
export function hidingConformance(harness) {
  describe('hiding conformance', () => {
    let engine, enforcer, opened, people;
    let serial = 0;

    const open = (exempt = []) => {
      opened.push(engine.open({ exempt }));
      return opened.at(-1);
    };
    const newTable = () => engine.createTable(`hidden_${++serial}`);
    const blocking = (changes = {}) => ({
      contract: 'people',
      tables: [people],
      checkers: ['checker'],
      exempt: [],
      reason: 'Some rows are bad.',
      ...changes,
    });
    const hiding = (conditions, changes = {}) => blocking({ hide: [{ table: people, conditions }], ...changes });
    /** Repeats a request while it is `pending`, as the reconciler does, and gives the last report. */
    async function settle(request) {
      let report;
      await expect.poll(async () => (report = await request()), { interval: 10 }).toMatchObject({ status: 'enforced' });
      return report;
    }
    const block = (changes?) => settle(() => enforcer.block(blocking(changes)));
    const hide = (conditions, changes?, by = enforcer) => settle(() => by.block(hiding(conditions, changes)));
    const release = (contract = 'people', by = enforcer) => settle(() => by.release(contract));
    const sees = async (user, table = people) =>
      (await engine.read(user, READERS[user], table))?.map(({ id }) => Number(id)).sort() ?? REFUSED;
    const see = (...users) => Promise.all(users.map((user) => sees(user)));

    beforeEach(async () => {
      engine = harness();
      opened = [];
      enforcer = open();
      people = await newTable();
    });

    afterEach(async () => {
      for (const { contract } of await enforcer.held()) await release(contract);
      for (const contract of (await enforcer.masks?.contracts()) ?? [])
        await settle(() => enforcer.masks.withdraw(contract));
      await Promise.all(opened.map((each) => each.close()));
    });

    it('hides the rows for which a condition is true from all but the spared, until a new instance releases', async () => {
      const before = await engine.foreignPolicies();
      const conditions = ['id = 1 OR id = 9', "nullif(region, 'EU') = 'US' AND id > 3"];
      const { hidden } = await hide(conditions, { exempt: ['marketer'] }, open(['european']));
      expect(hidden).toEqual({ tables: [people], closed: [] });
      expect(await see('outsider', 'checker', 'marketer', 'european')).toEqual([[2, 3], ALL, ALL, ALL]);
      const successor = open();
      expect(await successor.held()).toMatchObject([{ contract: 'people', tables: [{ name: people.name }] }]);
      await release('people', successor);
      expect([await sees('outsider'), await enforcer.held()]).toEqual([ALL, []]);
      expect(await engine.foreignPolicies()).toEqual(before);
    });

    it("blocks the block's other tables, and follows changed conditions and exemptions", async () => {
      const other = await newTable();
      const tables = [people, other];
      expect((await hide(['id = 1'], { tables, exempt: ['marketer'] })).hidden.tables).toEqual([people]);
      expect([await sees('outsider'), await sees('outsider', other)]).toEqual([[2, 3, 4], REFUSED]);
      await hide([`id = 2 AND email <> 'it''s ); -- "$1" \\ {x}'`], { tables, exempt: ['outsider'] });
      expect(await see('outsider', 'marketer')).toEqual([ALL, [1, 3, 4]]);
    });

    it('hides the rows of every contract, spares only whom all do, and lets a block prevail', async () => {
      await hide(['id = 1'], { exempt: ['marketer', 'european'] });
      await hide(['id = 2'], { contract: 'second', exempt: ['european'] });
      expect(await see('outsider', 'marketer', 'european')).toEqual([[3, 4], [3, 4], ALL]);
      await block({ contract: 'third', exempt: ['marketer', 'european'] });
      expect(await see('outsider', 'marketer', 'european', 'checker')).toEqual([REFUSED, REFUSED, ALL, ALL]);
      const { hidden } = await hide(['id = 1'], { exempt: ['marketer', 'european'] });
      expect(hidden).toMatchObject({ tables: [], refusal: expect.not.stringContaining('third') });
      expect(hidden.refusal).toBeTruthy();
      await release('third');
      expect(await sees('outsider')).toEqual([3, 4]);
      await release();
      expect(await sees('outsider')).toEqual([1, 3, 4]);
    });

    it('shows no bad row on its way from a block to hiding and back', async () => {
      await block();
      const seen = new Set();
      let moving = true;
      const watching = (async () => {
        for (; moving; await setTimeout(5)) seen.add(String(await sees('outsider')));
      })();
      try {
        expect((await hide(['id < 3'])).hidden.tables).toEqual([people]);
        await expect.poll(() => seen).toContain('3,4');
        expect((await block()).hidden).toBeUndefined();
      } finally {
        moving = false;
        await watching;
      }
      expect([seen, await sees('outsider')]).toEqual([new Set([REFUSED, '3,4']), REFUSED]);
    });

    it.each(['before', 'after'])("keeps the effect of someone else's filter, made %s its own", async (when) => {
      const restrict = () => engine.restrict(people, { group: 'europe', hide: 'phone', where: "region = 'EU'" });
      if (when === 'after') await hide(['id = 1']);
      await restrict();
      const { hidden } = await hide(['id = 1'], { exempt: ['marketer'] });
      const either = hidden.refusal ? [[], REFUSED] : [[people], [2]];
      expect([hidden.tables, await sees('european')]).toEqual(either);
      await hide(['id = 1'], { exempt: ['european'] });
      expect(await sees('european')).toEqual([1, 2]);
      await release();
      expect(await sees('european')).toEqual([1, 2]);
    });

    it("keeps the consumers' filters and masks, and judges a masked column by its real value", async ({ skip }) => {
      if (!enforcer.masks) skip();
      const filters = [filter("region = 'EU'", audience(['europe'])), filter('id > 2', audience([], ['marketer']))];
      const tables = [{ table: people, masks: [mask('email')], filters }];
      const apply = () => settle(() => enforcer.masks.apply({ contract: 'people', checkers: ['checker'], tables }));
      const conditions = ["email LIKE 'first%' OR email LIKE 'third%'"];
      await apply();
      await hide(conditions);
      expect(await see('outsider', 'european', 'marketer', 'checker')).toEqual([[2, 4], [2], [4], ALL]);
      expect(summary(await engine.read('outsider', [], people)).email).toBe('hide');
      await hide(conditions, { exempt: ['europe', 'marketing'] });
      await apply();
      expect(await see('outsider', 'european', 'marketer')).toEqual([
        [2, 4],
        [1, 2],
        [3, 4],
      ]);
      await settle(() => enforcer.masks.withdraw('people'));
      expect([await see('outsider', 'european'), await enforcer.masks.contracts()]).toEqual([[[2, 4], ALL], []]);
      await apply();
      await release();
      expect(await see('outsider', 'european')).toEqual([ALL, [1, 2]]);
    });

    it('repairs tampering', async () => {
      await hide(['id = 1']);
      await engine.tamper(people);
      expect(await sees('outsider')).toEqual(ALL);
      await hide(['id = 1']);
      expect(await sees('outsider')).toEqual([2, 3, 4]);
    });

    it.each([3, 12, 40])('loses nothing to a crash %i ms into hiding or a release', async (moment) => {
      const before = await engine.foreignPolicies();
      const crash = async (request) => {
        const doomed = open();
        await doomed.held();
        const outcome = request(doomed).catch(() => undefined);
        await setTimeout(moment);
        await Promise.all([doomed.close(), outcome]);
      };
      await crash((doomed) => doomed.block(hiding(['id = 1'])));
      if (moment === 12) {
        await hide(['id = 1']);
        await crash((doomed) => doomed.release('people'));
      }
      await release();
      expect([await sees('outsider'), await enforcer.held()]).toEqual([ALL, []]);
      expect(await engine.foreignPolicies()).toEqual(before);
    });

    it('says in a preview what it would hide, and hides nothing', async () => {
      const { hidden, refusal } = await enforcer.preview(hiding(['id = 1']));
      expect([hidden, refusal]).toEqual([{ tables: [people], closed: [] }, undefined]);
      expect([await sees('outsider'), await enforcer.held()]).toEqual([ALL, []]);
    });
  });
}
