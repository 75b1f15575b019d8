import { describe, expect, it } from 'vitest';
import { feedersBelow, spread } from '../../src/features/lineage/spread.ts';

const NOW = 1_000_000;
const table = (dates = {}) => ({ rows: '', kind: 'table', ...dates });
const rebuilt = (at) => table({ changedAt: at, rebuiltAt: at });
const fed = (tables, rest = {}) => ({ enforces: true, tables: [tables].flat(), ...rest });
const held = (since, ended) => ({ upstream: [{ contract: 'a', incident: 1, since, ...(ended && { ended }) }] });

/** `a` went bad after 100. Each edge is two letters, and a `?` if a table without a contract is between. */
function outcome(edges, contracts, repairedAt = Infinity) {
  const feeds = (id) => edges.split(' ').flatMap(([from, to, gap]) => (from === id ? { id: to, direct: !gap } : []));
  const source = { contract: 'a', incident: 1, from: 100, until: repairedAt };
  const holds = spread(
    source,
    feedersBelow('a', feeds),
    Object.keys(contracts),
    new Map(Object.entries(contracts)),
    NOW,
  );
  return [...holds].map(([id, { ended }]) => `${id} ${ended?.by ?? 'held'}`).sort();
}

describe('while the data upstream is bad', () => {
  it.each([
    ['changed after it', fed(table({ changedAt: 150 })), ['b held']],
    ['changed before it', fed(table({ changedAt: 90 })), []],
    ['never seen to change', fed(table()), []],
    ['only observing', fed(table({ changedAt: 150 }), { enforces: false }), []],
    ['being loaded', fed(table(), { loading: { since: 50, loads: [] } }), ['b held']],
    ['loaded a moment ago, with counters yet to move', fed(table(), { loaded: { at: NOW - 1000 } }), ['b held']],
    ['loaded, and nothing was written', fed(table(), { loaded: { at: 200 }, ...held(150) }), []],
    ['without a version', fed(undefined), []],
    ['without a version, and loaded', fed(undefined, { loaded: { at: 200 } }), ['b held']],
    ['rebuilt from the same bad data', fed(rebuilt(300), held(150)), ['b held']],
    ['cleared', fed(table({ changedAt: 150 }), held(150, { at: 200, by: 'person' })), ['b person']],
    ['cleared, and changed again', fed(table({ changedAt: 250 }), held(150, { at: 200, by: 'person' })), ['b held']],
  ])('a table %s', (_, b, expected) => expect(outcome('ab', { b })).toEqual(expected));

  it('stops at a table that has not changed', () => {
    expect(outcome('ab bc', { b: fed(table({ changedAt: 90 })), c: fed(rebuilt(150)) })).toEqual([]);
    expect(outcome('ab bc ac', { b: fed(table({ changedAt: 90 })), c: fed(rebuilt(150)) })).toEqual(['c held']);
  });

  it.each([
    ['only observes', fed(rebuilt(120), { enforces: false })],
    ['has no version', fed(undefined)],
  ])('flows through a contract that %s', (_, b) =>
    expect(outcome('ab bc', { b, c: fed(rebuilt(150)) })).toEqual(['c held']),
  );

  it('ends in a cycle, and never holds its own source', () => {
    const contracts = { b: fed(rebuilt(120)), c: fed(rebuilt(150)) };
    expect(outcome('ab bc cb ca', contracts)).toEqual(['b held', 'c held']);
  });
});

const view = (changedAt, rest) => fed(table({ kind: 'view', changedAt }), rest);

describe('a view', () => {
  it('is held with the table under it, and returns with it though that has not changed', () => {
    expect(outcome('ab', { b: view(50) })).toEqual(['b held']);
    expect(outcome('ab', { b: view(150, held(150)) }, 200)).toEqual([]);
  });

  it('returns when the table under it is cleared', () => {
    const b = fed(rebuilt(150), held(150, { at: 180, by: 'person' }));
    expect(outcome('ab bc', { b, c: view(150, held(150)) })).toEqual(['b person']);
  });

  it('waits for a table without a contract between, of which only a load can tell', () => {
    expect(outcome('ab?', { b: view(150, held(150)) }, 200)).toEqual(['b held']);
    expect(outcome('ab?', { b: view(250, held(150)) }, 200)).toEqual(['b held']);
    const loaded = { at: 260, wellAt: 260 };
    expect(outcome('ab?', { b: view(250, { ...held(150), loaded }) }, 200)).toEqual(['b rebuild']);
  });

  it('waits likewise over a table that only observes', () => {
    const b = fed(rebuilt(150), { enforces: false });
    expect(outcome('ab bc', { b, c: view(150, held(150)) }, 200)).toEqual(['c held']);
  });
});

describe('after a repair at 200', () => {
  it.each([
    ['left alone', fed(rebuilt(150), held(150)), ['b held']],
    ['appended to', fed(table({ changedAt: 250, rebuiltAt: 150 }), held(150)), ['b held']],
    ['rebuilt', fed(rebuilt(250), held(150)), ['b rebuild']],
    ['rebuilt within the same look', fed(rebuilt(200), held(150)), ['b rebuild']],
    [
      'emptied by a load that is still under way',
      fed(rebuilt(250), { ...held(150), loading: { since: 240, loads: [] } }),
      ['b held'],
    ],
    ['rebuilt just before', fed(rebuilt(199), held(150)), ['b held']],
    [
      'whose load has ended',
      fed(table({ changedAt: 250 }), { ...held(150), loaded: { at: 260, wellAt: 260 } }),
      ['b rebuild'],
    ],
    [
      'whose load has failed',
      fed(table({ changedAt: 250 }), { ...held(150), loaded: { at: 260, wellAt: 160 } }),
      ['b held'],
    ],
    ['that was held before the repair was known', fed(table({ changedAt: 210 }), held(210)), []],
    ['that first changes now', fed(table({ changedAt: 250 })), []],
    ['of two, of which the other is still bad', fed([rebuilt(250), rebuilt(150)], held(150)), ['b held']],
    ['of two, of which the other never changed', fed([rebuilt(250), rebuilt(50)], held(150)), ['b rebuild']],
  ])('a table %s', (_, b, expected) => expect(outcome('ab', { b }, 200)).toEqual(expected));

  it('keeps a table that was rebuilt from one that is still bad, or before that one', () => {
    const c = fed(rebuilt(250), held(160));
    expect(outcome('ab bc', { b: fed(rebuilt(150), held(150)), c }, 200)).toEqual(['b held', 'c held']);
    expect(outcome('ab bc', { b: fed(rebuilt(260), held(150)), c }, 200)).toEqual(['b rebuild', 'c held']);
    expect(outcome('ab bc', { b: fed(rebuilt(240), held(150)), c }, 200)).toEqual(['b rebuild', 'c rebuild']);
  });

  it('holds a table that is first built now from one that is still bad', () => {
    const contracts = { b: fed(rebuilt(150), held(150)), c: fed(rebuilt(250)) };
    expect(outcome('ab bc', contracts, 200)).toEqual(['b held', 'c held']);
  });

  it('lets a chain go whose loads end in any order', () => {
    const loaded = (changedAt, at) => fed(table({ changedAt }), { ...held(150), loaded: { at, wellAt: at } });
    expect(outcome('ab bc', { b: loaded(210, 301), c: loaded(220, 300) }, 200)).toEqual(['b rebuild', 'c rebuild']);
  });
});
