import { expect, it } from 'vitest';
import { checksOf, stateLabel } from '../../src/console/page/base/labels.ts';
import { urgency } from '../../src/loop/standing.ts';

const NONE = { pass: 0, warn: 0, fail: 0, error: 0, learning: 0, skipped: 0 };

const contract = ({ status = 'open', checks = { pass: 1 }, ...rest } = {}) => ({
  state: 'healthy',
  access: 'allowed',
  account: { status },
  blind: false,
  problem: null,
  upstreamHolds: [],
  checks: { ...NONE, ...checks },
  ...rest,
});

it('ranks lost readers above a blind contract', () => {
  expect(urgency(contract({ status: 'readers-lost' }))).toBeLessThan(urgency(contract({ blind: true })));
});

it.each([
  [{ checks: { pass: 3, warn: 1 } }, 'Healthy'],
  [{ checks: {} }, 'No verdict'],
  [{ checks: { learning: 1, skipped: 1 } }, 'No verdict'],
  [{ checks: { pass: 3, error: 1 }, blind: true }, 'Blind'],
  [{ checks: { pass: 3, fail: 1 } }, 'Failing'],
  [{ upstreamHolds: [{ incident: 1 }] }, 'Held'],
  [{ problem: 'Unknown key' }, 'Broken file'],
  [{ sunset: '2020-01-01T00:00:00Z' }, 'Past sunset'],
  [{ sunset: '2999-01-01T00:00:00Z' }, 'Healthy'],
  [{ state: 'tripped', blind: true }, 'Tripped'],
])('calls %j "%s"', (facts, text) => expect(stateLabel(contract(facts)).text).toBe(text));

it('ranks a failed enforcer above a trip, and a trip above the rest', () => {
  const ranks = [
    { status: 'restore-failed' },
    { state: 'tripped', access: 'blocked' },
    { state: 'recovering', access: 'blocked' },
    { state: 'tripped' },
    { blind: true },
    { checks: { warn: 1 } },
    {},
  ].map((facts) => urgency(contract(facts)));
  expect(ranks).toEqual([0, 1, 2, 3, 4, 5, 6]);
});

it("shows a drift check by its latest breached window, even when today's passes", () => {
  const day = (start, status) => ({ id: 'volume', status, window: { start } });
  const [monday, tuesday, today] = [day('2026-03-02', 'fail'), day('2026-03-03', 'fail'), day('2026-03-04', 'pass')];
  const other = { id: 'required', status: 'pass' };
  expect(checksOf([other, monday, today, tuesday])).toEqual([
    { result: tuesday, others: [monday] },
    { result: other, others: [] },
  ]);
});
