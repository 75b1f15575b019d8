import { randomBytes } from 'node:crypto';
import { beforeEach, expect, it, onTestFinished } from 'vitest';
import { startRanger } from './admin.ts';
import { allows } from './evaluate.ts';
import { item, openSite, tableNamed } from './site.ts';

const table = tableNamed('orders');
const BLOCK = { contract: 'orders', tables: [table], checkers: ['checker'], exempt: [], reason: 'Bad rows.' };
const hiding = (condition = 'id = 1') => ({ ...BLOCK, hide: [{ table, conditions: [condition] }] });
const FILTER = {
  policyType: 2,
  rowFilterPolicyItems: [item([], ['europe'], { rowFilterInfo: { filterExpr: 'true' } })],
};

let ranger, site, enforcer;

async function start(type?) {
  ranger = await startRanger({ type });
  site = await openSite(ranger);
  enforcer = site.open();
  const [server, client] = [ranger, enforcer];
  onTestFinished(() => Promise.all([server.stop(), client.close()]));
}
beforeEach(() => start());

async function settled(request) {
  for (let turn = 0; turn < 5; turn++) {
    const report = await request();
    if (report.status !== 'pending') return report;
    await site.engine.poll();
    await site.engine.poll();
  }
}
const block = (wanted) => settled(() => enforcer.block(wanted));
async function ids(name = 'orders') {
  await site.engine.poll();
  return (await site.read('outsider', [], tableNamed(name)))?.map(({ id }) => id);
}

it('denies the metadata tables of a table whose rows it hides, and writes only on a difference', async () => {
  await block(hiding());
  await block(hiding());
  expect([await ids(), await ids('orders$files'), ranger.writes.length]).toEqual([[2, 3, 4], undefined, 3]);
});

it('refuses a DELETE that would miss the hidden rows, and no other', async () => {
  const accesses = [{ type: 'delete', isAllowed: true }];
  await site.add(table, '*', { policyItems: [item([], ['public'], { accesses })] });
  const resource = { catalog: table.database, schema: table.schema, table: table.name };
  const deleters = async () => {
    await site.engine.poll();
    return ['outsider', 'marketer'].filter((user) =>
      allows(site.engine.state, { user, groups: [], access: 'delete' }, resource),
    );
  };
  await block({ ...hiding(), exempt: ['marketer'] });
  expect(await deleters()).toEqual(['marketer']);
  await block(BLOCK);
  expect([await deleters(), await site.own()]).toMatchObject([['outsider', 'marketer'], [{ policyType: 0 }]]);
});

it.each([
  ['this is a hive service', () => start('hive')],
  ['has no row filters', () => void (ranger.filters = false)],
  ['"by-tag" may have one', () => void (ranger.tagPolicies = [{ id: -1, name: 'by-tag', ...FILTER }])],
  ['"site-2" may have one', () => site.add({ ...table, name: 'ord*' }, undefined, { ...FILTER, policyPriority: 1 })],
  ['as a script', () => undefined, "email = '${{1}}'"],
  ['too many for one Ranger policy', () => undefined, `email = '${randomBytes(4000).toString('hex')}'`],
])('blocks instead, saying "%s"', async (words, prepare, condition?) => {
  await prepare();
  const hidden = { tables: [], refusal: expect.stringContaining(words) };
  expect(await enforcer.preview(hiding(condition))).toMatchObject({ hidden });
  expect(await block(hiding(condition))).toMatchObject({ status: 'enforced', hidden });
  expect([await ids(), await site.own()]).toMatchObject([undefined, [{ policyType: 0 }]]);
});

it('opens a blocked table only once every plugin has its filter', async () => {
  await block(BLOCK);
  const slow = site.plugin('slow');
  await slow.poll();
  expect([await block(hiding()), await ids()]).toEqual([undefined, undefined]);
  ranger.plugins.delete('slow');
  expect([await block(hiding()), await ids()]).toMatchObject([{ hidden: { tables: [table] } }, [2, 3, 4]]);
});

it("blocks the table when a contract's masks find someone else's new filter on it", async () => {
  await block(hiding());
  await site.restrict(table, { group: 'europe', hide: 'phone', where: 'id = 1' });
  const filters = [{ consumer: 'few', audience: { users: ['marketer'], groups: [] }, condition: 'id > 0' }];
  await enforcer.masks.apply({ contract: 'other', checkers: ['checker'], tables: [{ table, masks: [], filters }] });
  expect(await ids()).toBeUndefined();
});

it.each([1, 2, 3, 4, 5, 6])(
  'shows no bad row, and leaves nothing, when the reply to write %i is lost',
  async (lost) => {
    await block(BLOCK);
    let writes = 0;
    ranger.intercept = ({ method }, carryOut) => method !== 'GET' && ++writes === lost && carryOut() && 'drop';
    const seen = [];
    await expect(async () => {
      for (const wanted of [hiding(), BLOCK]) await block(wanted).finally(async () => seen.push(await ids()));
    }).rejects.toThrow('could not be reached');
    expect(seen.flat()).not.toContain(1);
    await site.open().release('orders');
    expect(await site.own()).toEqual([]);
  },
);

it.each(['filter', 'deletes'])('lists and releases the policy "%s" when the others were deleted', async (kind) => {
  await block(hiding());
  for (const { id, name } of await site.own())
    if (!name.includes(`:${kind}:`)) await site.api('DELETE', `/policy/${id}`);
  expect(await enforcer.held()).toEqual([{ contract: 'orders', tables: [table] }]);
  await enforcer.release('orders');
  expect(await site.own()).toEqual([]);
});

it("blocks the table, and claims no release, while its filter's record cannot be read", async () => {
  await block(hiding());
  const filter = (await site.own()).find(({ policyType }) => policyType === 2);
  await site.edit(filter, { options: { tripline: 'garbled' } });
  const failed = { status: 'failed', detail: expect.stringContaining(filter.name) };
  expect([await block(hiding()), await ids()]).toEqual([failed, undefined]);
  expect([await enforcer.release('orders'), await enforcer.release('orders')]).toEqual([failed, failed]);
});
