import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { planToRun } from '../../src/checks/run/plan.ts';
import { configSchema } from '../../src/config/schema.ts';
import { parseContract } from '../../src/contract/load.ts';
import { conditionsOf } from '../../src/features/filter/hooks.ts';
import { afterLook } from '../../src/features/filter/look.ts';
import { setsAside } from '../../src/features/filter/rules.ts';
import { troubleAfter, verdictOf } from '../../src/features/filter/state.ts';
import { fromNote, mostBad, newTally, sort, toNote } from '../../src/features/filter/tally.ts';
import { waitsPastLimit } from '../../src/features/filter/terms.ts';
import { scratch, tripline } from '../support/tripline.ts';
import { events } from './support.ts';

const MINUTE = 60_000;
const FILTER = { warehouse: 'bus', contract: 'events', from: 'raw', to: 'clean', deadLetters: 'dead' };

describe('the share of bad records', () => {
  /** In `text`, x is a bad record, a dot a good one, and - a tombstone. */
  function take(text, terms = {}, tally = newTally('id')) {
    const records = [...text].map((kind, offset) => ({ offset, timestamp: 0, value: kind === '-' ? null : kind }));
    const faults = new Map(records.filter(({ value }) => value === 'x').map((record) => [record, { checks: [] }]));
    return sort(tally, records, faults, { most: 2, waits: true, waiting: false, now: 0, ...terms });
  }
  const stopIn = (...given) => take(...given).stop?.[0].offset;

  it('stops before the record that goes past the limit, among the last 1,000 that are not tombstones', () => {
    expect(take('.xx.x.')).toMatchObject({ stop: [{ offset: 4 }, {}], tally: { forwarded: 2, dead: 2, bad: [2, 1] } });
    expect(stopIn(`xx${'.'.repeat(997)}x`)).toBe(999);
    expect(stopIn(`xx${'.'.repeat(998)}x`)).toBeUndefined();
    expect(stopIn(`xx${'-'.repeat(2000)}x`)).toBe(2002);
    expect(stopIn('x', { most: mostBad('0') })).toBe(0);
    expect(stopIn('x'.repeat(3000), { most: mostBad('100') })).toBeUndefined();
    expect([mostBad('5'), mostBad('0.7'), mostBad('0.05')]).toEqual([50, 7, 0]);
  });

  it('starts afresh after 100 good records or ten quiet minutes, but not by waiting', () => {
    const { tally } = take('xxxxx', { waits: false, now: 5 });
    expect(tally).toMatchObject({ dead: 5, overAt: 5 });
    expect(stopIn(`${'.'.repeat(99)}x`, {}, tally)).toBe(99);
    expect(stopIn(`${'.'.repeat(100)}x`, {}, tally)).toBeUndefined();
    expect(stopIn('x', { now: 11 * MINUTE }, tally)).toBeUndefined();
    expect(stopIn('x', { now: 11 * MINUTE, waiting: true }, tally)).toBe(0);
  });

  it('is the same however the records are batched, through the note that Kafka keeps', () => {
    const batch = fc
      .tuple(fc.constantFrom('x', '.', '-', '.........x'), fc.nat(300))
      .map(([text, n]) => text.repeat(n));
    const same = (batches, most) => {
      const terms = { most, waits: false };
      const last = batches.reduce((tally, each) => fromNote(toNote(take(each, terms, tally).tally)), newTally('id'));
      expect(last).toEqual(take(batches.join(''), terms).tally);
      expect(toNote(last).length).toBeLessThan(500);
    };
    fc.assert(fc.property(fc.array(batch), fc.nat(200), same), { seed: 1, numRuns: 50 });
  });
});

it('sets a record aside for a rule that allows no bad one, or that says quarantine', () => {
  const more = ['a', 'b', 'c', 'd'].map((name) => ({ name, required: true }));
  more.push({ name: 'e', quality: [{ metric: 'nullValues', mustBeLessThan: 5, unit: 'percent' }] });
  const checks = [
    { match: 'events.a.required', severity: 'warning' },
    { match: 'events.b.required', tolerance: '1%' },
    { match: 'events.c.required', tolerance: '1%', quarantine: true },
    { match: 'events.d.required', quarantine: false },
  ];
  const plan = planToRun(parseContract(stringify(events('clean', { more, settings: { checks } })), 'events.yaml'));
  const rules = plan.filter(({ kind }) => kind === 'required' || kind === 'nullValues');
  expect(rules.filter(setsAside).map(({ column }) => column)).toEqual(['id', 'c']);
  expect(rules).toHaveLength(6);
});

it('waits past the limit unless the contract only warns, or a person or the retention has said otherwise', () => {
  const check = { id: 'events.filter', severity: 'error' };
  const allow = { access: 'allow', expiresAt: 10, covers: [{ check: check.id }] };
  const waits = ({ breaker, state, paused = false, now = 0, ...rest }) =>
    waitsPastLimit(
      { ...check, ...rest },
      { policy: { reach: 'gate' }, ...breaker },
      { stops: [], ...state },
      paused,
      now,
    );
  const going = [
    { severity: 'warning' },
    { breaker: { policy: { reach: 'none' } } },
    { breaker: { override: allow } },
    { breaker: { incident: { released: allow } } },
    { state: { endedAt: 0 } },
    { paused: true },
  ];
  const waiting = [
    {},
    { breaker: { override: allow }, now: 10 },
    { breaker: { override: { ...allow, roles: ['ann'] } } },
    { breaker: { override: { ...allow, covers: [{ check: 'events.freshness' }] } } },
    { paused: true, state: { stops: [{}] } },
  ];
  expect([going.filter(waits), waiting.filter(waits)]).toEqual([[], waiting]);
});

describe('the watch', () => {
  const look = (committed, rest = {}) => ({
    topicId: 'id',
    retention: {},
    partitions: [{ first: 0, end: 10, committed, tally: newTally('id'), unread: { at: 0 }, ...rest }],
  });
  const over = (state, seconds, at) =>
    Array.from({ length: seconds / 2 + 1 }, (_, turn) => turn * 2000).reduce(
      (last, now) => afterLook(last, at(now), 50, now),
      state,
    );
  const told = (state, now, facts = {}) =>
    conditionsOf(FILTER, state, { now, upSince: 0, tripped: true, blindAfter: 15 * MINUTE, ...facts }).map(
      ({ topic }) => topic.replace('filter:bus:clean:', ''),
    );

  it('tells of offsets that stand still though no forwarder complains, and not of an idle topic or a restart', () => {
    const still = over({ stops: [] }, 60, () => look(5));
    expect(told(still, MINUTE)).toEqual(['stopped']);
    expect(verdictOf(FILTER, still, MINUTE, MINUTE)).toBeInstanceOf(Error);
    expect(
      told(
        over({ stops: [] }, 58, () => look(5)),
        MINUTE,
      ),
    ).toEqual([]);
    expect(
      told(
        over({ stops: [] }, 60, () => look(10)),
        MINUTE,
      ),
    ).toEqual([]);
    const later = 60 * MINUTE;
    expect(told(afterLook(still, look(5), 50, later), later, { upSince: later })).toEqual([]);
  });

  it('tells when nobody watches, when a trouble lasts, and when a wait has tripped nothing', () => {
    expect(told({ stops: [] }, 5 * MINUTE)).toEqual(['stopped']);
    const once = troubleAfter(undefined, 'Down.', 0);
    expect(told({ stops: [], watching: once }, 1.5 * MINUTE)).toEqual([]);
    expect(told({ stops: [], watching: troubleAfter(once, 'Down.', MINUTE) }, MINUTE)).toEqual(['stopped']);
    const waiting = over({ stops: [{ partition: 0, offset: 5, bad: 51, checks: [] }] }, 60, () => look(5));
    expect([told(waiting, MINUTE), told(waiting, MINUTE, { tripped: false })]).toEqual([[], ['stopped']]);
  });

  it('keeps the check failing from a stop until what was let through is over', () => {
    const waiting = afterLook({ stops: [{ partition: 0, offset: 5, bad: 51, checks: [] }] }, look(5), 50, 0);
    const passed = afterLook(waiting, look(9, { tally: { ...newTally('id'), overAt: 1000 } }), 50, 2000);
    expect(passed.stops).toEqual([]);
    const outcomes = [
      [waiting, 0],
      [passed, 2000],
      [passed, 16_000],
    ].map(([state, now]) => verdictOf(FILTER, state, now, MINUTE).outcome);
    expect(outcomes).toEqual(['missed', 'missed', 'met']);
  });
});

describe('the settings', () => {
  const faults = (filters, url = 'kafka://127.0.0.1') =>
    configSchema
      .safeParse({
        warehouses: {
          bus: { url, filters: filters.map(([from, to, deadLetters]) => ({ contract: 'c', from, to, deadLetters })) },
        },
      })
      .error?.issues.map(({ path, message }) => `${path.slice(3).join('.')} ${message}`) ?? [];

  it('refuse topics that would mix or loop', () => {
    expect(
      faults([
        ['a', 'b', 'c'],
        ['b', 'd', 'e'],
        ['a', 'f', 'g'],
      ]),
    ).toEqual([]);
    expect(faults([['a', 'a', 'c']])).toEqual(['0.to is a topic that its own records come from']);
    expect(
      faults([
        ['a', 'b', 'c'],
        ['c', 'a', 'e'],
      ]),
    ).toEqual(['1.to is a topic that its own records come from']);
    expect(faults([['a', 'b', 'b']])).toEqual([expect.stringContaining('0.deadLetters is written already')]);
    expect(faults([['a', '__consumer_offsets', 'c']])).toEqual([expect.stringContaining("must be a topic's name")]);
    expect(faults([['a', 'b', 'c']], 'postgres://127.0.0.1/x')).toEqual([expect.stringContaining('kafka://')]);
  });

  it('let a contract name no topic to write, and show a higher limit as weaker', async () => {
    const { folder } = scratch({
      'topic.yaml': events('clean', { filter: { deadLetters: 'payments' } }),
      'old.yaml': events('clean'),
      'new.yaml': events('clean', { filter: { limit: '20%' } }),
    });
    expect((await tripline(['validate', 'topic.yaml'], { cwd: folder })).output).toContain("The daemon's config names");
    expect((await tripline(['diff', 'old.yaml', 'new.yaml'], { cwd: folder })).output).toMatch(
      /from 5% to 20%. This weakens/,
    );
  });
});
