import fc from 'fast-check';
import { expect, it } from 'vitest';
import { wasKept } from '../../src/loop/attainment.ts';
import { describeExposure } from '../../src/loop/post-mortem.ts';
import { exposureOf, lossesOf, timeShut } from '../../src/loop/toll.ts';
import { toMarkdown } from '../../src/text/markdown.ts';
import { covered, formatSeconds, pieces } from '../../src/time/stretches.ts';

// Times are given in seconds.
const at = (seconds) => (seconds === null ? null : new Date(seconds * 1000));
const PLAIN = {
  contract_id: 'orders',
  enforcer: 'grants',
  incident_id: 1,
  by_hand: false,
  partial: false,
  readers: [],
};
const spell = (kind, since, until, rest = {}) => ({ ...PLAIN, kind, since: at(since), until: at(until), ...rest });
const fault = (good, found, bad, repaired) => ({
  good: { at: good * 1000 },
  foundAt: found * 1000,
  failedAt: bad * 1000,
  repairedAt: repaired && repaired * 1000,
});
const INCIDENT = {
  contract_id: 'orders',
  opened_at: at(20),
  resolved_at: at(120),
  resolution: 'repaired',
  failures: [],
  past_faults: [],
  fault: fault(0, 10, 100, 110),
};
const BEFORE = { unseen: [0, 10], unconfirmed: [10, 10] };
const other = { enforcer: 'opa' };

it.each([
  ['a block that held', [spell('blocked', 20, 121)], {}],
  ['hidden rows', [spell('hidden', 20, 121)], {}],
  ['no enforcer', [], { unblocked: [80, 90] }],
  ['a slow engine', [spell('unsure', 22, 30), spell('blocked', 30, 121)], { unblocked: [2, 10] }],
  ['a second engine that failed', [spell('blocked', 20, 121), spell('unsure', 25, 121, other)], { unblocked: [0, 90] }],
  ['a partial block', [spell('blocked', 20, 121, { partial: true })], { partial: [0, 90] }],
  ['a reopening', [spell('blocked', 20, 121), spell('reopened', 40, 43)], { reopened: [0, 3] }],
  ['a brake', [spell('maxBlocked', 20, 50), spell('blocked', 50, 121)], { maxBlocked: [30, 30] }],
  [
    "an allow under another contract's block",
    [spell('allow', 20, 120, { enforcer: '' }), spell('blocked', 60, null, { contract_id: 'audit' })],
    { allow: [40, 90] },
  ],
])('bounds the time for which bad data was readable, with %s', (_, spells, expected) => {
  const { parts, leastSeconds, mostSeconds } = exposureOf(INCIDENT, spells, 1e6);
  const wanted = { ...BEFORE, ...expected };
  expect(Object.fromEntries(parts.map((part) => [part.why, [part.leastSeconds, part.mostSeconds]]))).toEqual(wanted);
  const total = (side) => Object.values(wanted).reduce((sum, bounds) => sum + bounds[side], 0);
  expect([leastSeconds, mostSeconds]).toEqual([total(0), total(1)]);
});

it('leaves out the time between a repair and a relapse, and knows no bound for rows never seen good', () => {
  const relapsed = { ...INCIDENT, past_faults: [fault(0, 10, 30, 35)], fault: fault(80, 90, 100, 110) };
  expect(exposureOf(relapsed, [], 1e6)).toMatchObject({ leastSeconds: 30, mostSeconds: 65 });
  const unknown = { ...INCIDENT, fault: fault(10, 10, 100, 110) };
  expect(exposureOf(unknown, [], 1e6)).toMatchObject({ leastSeconds: 90, mostSeconds: null });
  expect(exposureOf({ ...INCIDENT, fault: null }, [], 1e6)).toBeNull();
});

it('counts each reader once across enforcers, and hidden rows apart from a block', () => {
  const spells = [
    spell('blocked', 0, 10, { readers: ['ann', 'bob', 'cy'] }),
    spell('blocked', 5, 10, { readers: ['ann'], ...other }),
    spell('blocked', 30, 40, { readers: ['ann', 'bob'] }),
    spell('hidden', 35, 50, other),
    spell('lost', 40, null, { readers: ['bob'] }),
  ];
  expect(lossesOf(1, spells, 100_000).map(({ how, readers, seconds }) => [how, readers, seconds])).toEqual([
    ['blocked', ['ann', 'bob'], 20],
    ['blocked', ['cy'], 10],
    ['hidden', [], 15],
    ['lost', ['bob'], 60],
  ]);
  expect(timeShut(spells, 0, 100_000)).toEqual({ blockedSeconds: 20, hiddenSeconds: 10 });
});

it('measures stretches as counting their moments would', () => {
  const stretch = fc.record({ since: fc.nat(30), until: fc.option(fc.nat(30)) });
  const agrees = (all, from, to) => {
    const moments = Array.from({ length: Math.max(to - from, 0) }, (_, step) => from + step);
    const depths = moments.map(
      (time) => all.filter(({ since, until }) => since <= time && time < (until ?? to)).length,
    );
    expect(covered(all, from, to)).toBe(depths.filter(Boolean).length);
    const cut = [...pieces(all, from, to)].flatMap(({ length, during }) => Array(length).fill(during.length));
    expect(cut).toEqual(depths.filter(Boolean));
  };
  fc.assert(fc.property(fc.array(stretch), fc.nat(30), fc.nat(30), agrees), { seed: 1 });
});

it('spells a length to the second', () => {
  expect([0, 112, 3600, 7207, 90_000].map(formatSeconds)).toEqual(['0s', '1m 52s', '1h', '2h 0m 7s', '1d 1h']);
});

it.each([
  [3, 0, 5, null],
  [0, 0, 8, null],
  [999, 0, 1, true],
  [3, 1, 5, false],
])('says of 99%% with %d met, %d missed and %d unmeasured that kept is %s', (met, missed, errored, kept) => {
  expect(wasKept({ percent: 99 }, { met, missed, errored })).toBe(kept);
});

it('lets no item of a list begin markup of its own', () => {
  const markdown = toMarkdown([{ title: 'a', items: ['---', '1. b', '    c', '2027-01-01'] }]);
  expect(markdown.split('\n').slice(2)).toEqual([String.raw`- \---`, String.raw`- 1\. b`, '- c', '- 2027-01-01']);
});

it.each([
  [['freshness'], 'none, it was only late'],
  [['freshness', 'retention'], 'not measured for retention'],
])('says of an incident of %j that bad data was readable for: %s', (kinds, words) => {
  expect(describeExposure({ exposure: null, recorded: true, failures: kinds.map((kind) => ({ kind })) })).toBe(words);
});
