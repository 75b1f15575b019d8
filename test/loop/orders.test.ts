import { describe, expect, it } from 'vitest';
import { newBreaker } from '../../src/breaker/state.ts';
import { decide } from '../../src/loop/blocks/orders.ts';
import { classifyHold } from '../../src/loop/blocks/sweep.ts';
import { readMemo, writeMemo } from '../../src/loop/memo.ts';
import { observationOf } from '../../src/loop/runs/signals.ts';

const tables = (names) => [...names].map((name) => ({ database: 'shop', schema: 'sales', name }));
const PAUSE = { pause: { actor: 'on-call', reason: 'a migration' } };
const limit = (maxBlocked, others = '') => ({ limit: { maxBlocked, blocked: tables(others) } });

/** Each letter is a table. `held` are blocked now, and `automatic` are those of them that the incident blocked. */
function order(want, wanted, { held = '', automatic = held }, brakes) {
  const profile = { enforcers: ['grants'], exempt: [] };
  const row = {
    id: 'orders',
    digest: 'd',
    signals: {},
    want,
    tables: tables(wanted),
    profile,
    breaker: newBreaker({}),
  };
  const last = { stage: held ? 'held' : null, block: { tables: tables(held) }, automatic: tables(automatic) };
  const { type, block, release, withheld } = decide(row, { name: 'grants', checkers: [] }, last, brakes);
  if (type !== 'block') return release ? `${type} and release` : type;
  return `block ${block.tables.map(({ name }) => name).join('')}${withheld ? ', withhold the rest' : ''}`;
}

describe('what an enforcer is told', () => {
  const HELD = { stage: 'held', block: { tables: tables('z') }, automatic: tables('z') };
  const EDITED = { breaker: { incident: { unverified: true } } };
  const UNBOUND = { profile: { enforcers: [], exempt: [] } };
  const names = (block) => block.tables.map(({ name }) => name).join('');
  function told(want, changes, last, brakes = {}, scope = undefined) {
    const profile = { enforcers: ['grants'], exempt: [] };
    const row = {
      id: 'orders',
      digest: 'd',
      signals: {},
      want,
      tables: tables('ab'),
      profile,
      breaker: {},
      ...changes,
    };
    const { type, block, preview, release, report } = decide(
      row,
      { name: 'grants', checkers: [], scope },
      last,
      brakes,
    );
    const parts = [report?.status ?? type, block && names(block), preview && `preview ${names(preview)}`];
    return [...parts, release && 'release'].filter(Boolean).join(' ');
  }

  it.each([
    ['a healthy contract that holds nothing', ['open'], 'open'],
    ['a block that was only attempted is released too', ['open', {}, { stage: 'attempted' }], 'open release'],
    ['a contract that observes', ['observed'], 'open preview ab'],
    ['one that has ceased to enforce', ['observed', {}, HELD], 'open preview ab release'],
    ['one that waits for a failing run', ['gated'], 'pending'],
    ['one that has lost its enforcers', ['gated', {}, HELD], 'open release'],
    ['an enforcer that its warehouse no longer lists', ['automatic', UNBOUND, HELD], 'open release'],
    ['the same, before a run has judged the edit', ['automatic', { ...UNBOUND, ...EDITED }, HELD], 'block z'],
    ['an edit frees no table before a run', ['automatic', EDITED, HELD], 'block abz'],
    ['and frees it after one', ['automatic', {}, HELD], 'block ab'],
    ['a block with no contract behind it', ['automatic', { ...UNBOUND, digest: null, tables: [] }, HELD], 'block z'],
    ['a restore waits for the masks', ['open', {}, HELD, { unguarded: true }], 'pending'],
    ['a block does not', ['manual', {}, HELD, { unguarded: true }], 'block ab'],
    ['a table outside the scope is left out', ['automatic', {}, undefined, {}, ['sales.a']], 'block a'],
    ['with no table in it, the block fails', ['automatic', {}, undefined, {}, ['other.*']], 'failed'],
  ])('%s', (_, given, expected) => expect(told(...given)).toBe(expected));
});

describe('the brakes', () => {
  it.each([
    ['automatic', 'ab', {}, {}, 'block ab'],
    ['automatic', 'a', {}, PAUSE, 'withhold'],
    ['automatic', 'a', { held: 'a' }, PAUSE, 'block a'],
    ['automatic', 'a', { held: 'a' }, limit(0), 'block a'],
    ['automatic', 'ba', { held: 'a' }, PAUSE, 'block a, withhold the rest'],
    ['automatic', 'ba', { held: 'a' }, limit(1), 'block a, withhold the rest'],
    ['automatic', 'b', { held: 'a' }, PAUSE, 'withhold and release'],
    ['automatic', 'a', { held: 'a', automatic: '' }, PAUSE, 'withhold and release'],
    ['automatic', 'a', { held: 'a', automatic: '' }, limit(1, 'x'), 'withhold and release'],
    ['automatic', 'a', { held: 'a', automatic: '' }, limit(1), 'block a'],
    ['automatic', 'abc', {}, limit(3, 'x'), 'block ab, withhold the rest'],
    ['automatic', 'ab', {}, limit(1, 'b'), 'block b, withhold the rest'],
    ['automatic', 'A', { held: 'a' }, PAUSE, 'block A'],
    ['manual', 'ab', {}, { ...PAUSE, ...limit(0) }, 'block ab'],
    ['open', 'a', { held: 'a' }, PAUSE, 'open and release'],
  ])('%s %s after %j under %j: %s', (want, wanted, last, brakes, expected) => {
    expect(order(want, wanted, last, brakes)).toBe(expected);
  });
});

describe('a memo', () => {
  const block = { access: 'block', actor: `a\n${'🙂'.repeat(500)}`, reason: 'A customer leaked.', expiresAt: 9000 };
  const memo = writeMemo(5, { override: block }, {});

  it('is short, holds no reason, and is read back', () => {
    expect([memo.length < 200, memo.includes('leaked')]).toEqual([true, false]);
    expect(readMemo(memo)).toEqual({ serial: 5, hand: { actor: expect.stringMatching(/^a 🙂/), until: 9000 } });
  });

  it.each([undefined, '', '{', 'null', '{"serial":1e300}', '{"serial":1,"incident":"x"}'])(
    'is not made of %j',
    (text) => {
      expect(readMemo(text)).toBeUndefined();
    },
  );

  it.each([
    [memo, undefined, 'unknown'],
    [memo, { stage: null, serial: 4 }, 'unknown'],
    [memo, { stage: 'held', serial: 4 }, 'unknown'],
    [memo, { stage: null, serial: 5 }, 'late'],
    [memo, { stage: 'attempted', serial: 5 }, 'attempted'],
    [memo, { stage: 'held', serial: 6 }, 'confirmed'],
    [undefined, { stage: 'held', serial: 0 }, 'confirmed'],
    [undefined, { stage: null, serial: 0 }, 'unknown'],
  ])('tells what a hold is to the store: %#', (text, last, standing) => {
    expect(classifyHold({ memo: text }, last)).toBe(standing);
  });
});

it.each([
  [{ kind: 'nullValues', value: 0.5, unit: 'percent', failingRows: 7 }, 7],
  [{ kind: 'volume', value: 900, baseline: 1000 }, 100],
  [{ kind: 'reconcile', value: 2, unit: 'percent', limits: { low: 0, high: 1 } }, 2],
  [{ kind: 'freshness', value: 7200, unit: 'seconds', limits: { low: 0, high: 3600 } }, undefined],
  [{ kind: 'rowCount', value: 5, unit: 'rows' }, undefined],
  [{ kind: 'present', value: null }, undefined],
])('takes the size of %j to be %s', (result, size) => {
  expect(observationOf({ id: 'a', status: 'fail', ...result }).size).toBe(size);
});
