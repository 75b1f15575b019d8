import { expect, it, onTestFinished } from 'vitest';
import { startPagerDuty } from './doubles/pagerduty.ts';
import { ALERT, CAUSE, EXPLAINED, newMemory, OPEN, open, RESOLVE, RESOLVED, UPDATE } from './support.ts';

async function setUp(suffix = '') {
  const pager = await startPagerDuty();
  onTestFinished(() => pager.close());
  const notifier = await open({ onTestFinished }, { ...pager.settings, url: pager.url + suffix });
  const memory = newMemory();
  return { pager, deliver: (alert = ALERT, event = OPEN) => notifier.deliver(alert, event, memory) };
}

it.each(['', '/', '/v2/enqueue'])('triggers once, with what to do, at an address ending in "%s"', async (suffix) => {
  const { pager, deliver } = await setUp(suffix);
  await deliver();
  await deliver();
  expect(pager.incidents.get(ALERT.key)!.events).toMatchObject([
    {
      payload: {
        summary: expect.stringContaining('expected at least 0; 12 rows below it'),
        source: 'orders',
        severity: 'critical',
        custom_details: { override: ALERT.command, failures: ALERT.failures, access: ALERT.access!.summary },
      },
      links: [{ href: ALERT.contract!.runbook }, { href: ALERT.link }],
    },
  ]);
});

it('names each contract that joins a shared page, and wakes nobody again', async () => {
  const { pager, deliver } = await setUp();
  const shared = (...sharedBy: string[]) => ({ ...ALERT, kind: 'shared' as const, sharedBy });
  await deliver(shared('a'));
  await deliver(shared('a', 'b'), UPDATE);
  await deliver(shared('a', 'b'), UPDATE);
  const { pages, events } = pager.incidents.get(ALERT.key)!;
  expect([pages, events.map(({ payload }) => payload.custom_details.contracts)]).toEqual([1, [['a'], ['a', 'b']]]);
});

it('adds a cause that is found after the page, once, and wakes nobody again', async () => {
  const { pager, deliver } = await setUp();
  await deliver();
  for (const alert of [ALERT, EXPLAINED, EXPLAINED]) await deliver(alert, UPDATE);
  const { pages, events } = pager.incidents.get(ALERT.key)!;
  expect([pages, events.map(({ payload }) => payload.custom_details.cause)]).toEqual([1, [undefined, CAUSE.summary]]);
  expect(events[1].payload.summary).toContain(`Cause: ${CAUSE.summary}.`);
});

it('pages once when the answer to a trigger is lost', async () => {
  const { pager, deliver } = await setUp();
  pager.fail(502, { times: 1, accept: true });
  await expect(deliver()).rejects.toThrow('502');
  await deliver();
  expect(pager.pages()).toBe(1);
});

it('never triggers after a resolve that may have arrived', async () => {
  const { pager, deliver } = await setUp();
  pager.fail(502, { times: 2, accept: true });
  await expect(deliver()).rejects.toThrow('502');
  await expect(deliver(RESOLVED, RESOLVE)).rejects.toThrow('502');
  await deliver();
  expect(pager.incidents.get(ALERT.key)).toMatchObject({ status: 'resolved', pages: 1 });
});
