import { describe, expect, it } from 'vitest';
import { rolesLetIn, wantOf } from '../../src/breaker/access.ts';
import { newBreaker } from '../../src/breaker/state.ts';
import { step } from '../../src/breaker/step.ts';
import { restrictionOf } from '../../src/features/consumers/access.ts';
import { decide, noticeOf } from '../../src/loop/blocks/orders.ts';
import { hidingOf } from '../../src/loop/hiding.ts';
import { nextBadRows } from '../../src/loop/runs/bad-rows.ts';

const [NOW, LATER] = [1000, 3_600_000];
const [A, B] = ['a', 'b'].map((name) => ({ schema: 'sales', name }));
const SPOTS = {
  minimum: { check: 'minimum', table: A, condition: 'amount < 0' },
  required: { check: 'required', table: A, condition: 'id IS NULL' },
  refunds: { check: 'refunds', table: B, condition: 'total < 0' },
  volume: { check: 'volume', window: 0, table: A, condition: 'day = 1' },
  fresh: { check: 'fresh', obstacle: 'no-rows' },
  unique: { check: 'unique', obstacle: 'other-rows' },
};

const person = (access, more) => ({
  type: 'override',
  override: { access, actor: 'on-call', reason: 'a secret', expiresAt: LATER, ...more },
});
const EVENTS = {
  allow: person('allow'),
  finance: person('allow', { roles: ['finance'] }),
  audit: person('allow', { roles: ['audit'] }),
  both: person('allow', { roles: ['audit', 'finance'] }),
  hand: person('block'),
  release: { type: 'release', actor: 'on-call' },
  held: { type: 'holds', holds: [{ contract: 'raw', incident: 7, since: 500 }] },
  adopt: { type: 'adopt' },
};

/** Each word is a person's action, or a check that fails twice, or with `+` passes twice. */
function play(story, reach = 'enforcers') {
  let outcome = { breaker: newBreaker({ tripAfter: 1, restoreAfter: 2, runnable: true, reach }) };
  let run = 0;
  for (const word of story.split(' ')) {
    const { check, window } = SPOTS[word.replace('+', '')] ?? {};
    const observations = [{ check, window, status: word.startsWith('+') ? 'pass' : 'fail' }];
    for (const event of check ? [0, 1].map(() => ({ type: 'run', run: ++run, observations })) : [EVENTS[word]])
      outcome = step(outcome.breaker, event, NOW);
  }
  return outcome;
}

const tally = (table, found, conditions, rows = 1000) => ({ table, rows, found, conditions, basis: '' });
const TALLIES = [tally(A, 10, ['amount < 0', 'id IS NULL']), tally(B, 1, ['total < 0'])];

function contract(story, { tallies = TALLIES, hideLimit = 1 } = {}) {
  const { breaker } = play(story);
  return {
    id: 'orders',
    digest: 'd',
    breaker,
    want: wantOf(breaker),
    tables: [A, B],
    profile: { hideLimit, enforcers: ['grants'], exempt: ['etl'], owners: ['sales-team'] },
    signals: { badRows: { engine: 'postgres', spots: Object.values(SPOTS), tallies } },
  };
}

const listed = (hide) => hide.map(({ table, conditions }) => `${table.name}: ${conditions.join(', ')}`).join('; ');

describe('what is hidden', () => {
  it.each([
    ['minimum', {}, 'a: amount < 0'],
    ['required minimum refunds', {}, 'a: amount < 0, id IS NULL; b: total < 0'],
    ['minimum volume', {}, 'a: amount < 0, day = 1'],
    ['volume', { tallies: [tally(A, 999, [])] }, 'a: day = 1'],
    ['minimum volume +volume', {}, 'a: amount < 0'],
    ['minimum fresh', {}, 'no-rows'],
    ['minimum fresh +fresh', {}, 'a: amount < 0'],
    ['minimum unique', {}, 'other-rows'],
    ['fresh allow minimum', {}, 'a: amount < 0'],
    ['fresh finance minimum', {}, 'no-rows'],
    ['minimum', { tallies: [tally(A, 11, ['amount < 0'])] }, 'limit'],
    ['minimum', { tallies: [tally(A, 7, ['amount < 0'], 10_000)], hideLimit: 0.07 }, 'a: amount < 0'],
    ['minimum', { tallies: [tally(A, 1, ['amount < 0'])], hideLimit: 0 }, 'limit'],
    ['minimum required', { tallies: [tally(A, 1, ['amount < 0'])] }, 'uncounted'],
    ['minimum', { tallies: [] }, 'uncounted'],
    ['minimum', { tallies: [tally(A, 500, ['amount < 0', 'id IS NULL'])] }, 'uncounted'],
    ['adopt minimum', {}, 'uncounted'],
    ['minimum hand', {}, undefined],
    ['minimum held', {}, undefined],
  ])('after "%s" with %j', (story, given, expected) => {
    const hiding = hidingOf(contract(story, given));
    expect(hiding?.hide ? listed(hiding.hide) : hiding?.reason).toBe(expected);
  });

  it('is nothing for a contract that does not ask for it', () => {
    expect(hidingOf({ ...contract('minimum'), profile: {} })).toBeUndefined();
  });
});

describe('what an enforcer is told', () => {
  function told(story, { hidesIn = ['postgres'], scope, brakes = {} } = {}) {
    const order = decide(
      contract(story),
      { name: 'grants', checkers: [], scope, enforcer: { hidesIn } },
      undefined,
      brakes,
    );
    const { tables = [], hide, exempt } = order.block ?? {};
    return [
      order.type,
      tables.map(({ name }) => name).join(''),
      hide && listed(hide),
      order.fallback?.reason,
      exempt?.join(),
    ];
  }

  it.each([
    ['minimum', {}, ['block', 'a', 'a: amount < 0', undefined, 'etl']],
    ['minimum', { hidesIn: ['trino'] }, ['block', 'ab', undefined, 'engine', 'etl']],
    ['minimum fresh', {}, ['block', 'ab', undefined, 'no-rows', 'etl']],
    ['minimum refunds', { scope: ['sales.b'] }, ['block', 'b', 'b: total < 0', undefined, 'etl']],
    [
      'minimum refunds',
      { brakes: { limit: { maxBlocked: 1, blocked: [] } } },
      ['block', 'a', 'a: amount < 0', undefined, 'etl'],
    ],
    [
      'minimum',
      { brakes: { pause: { actor: 'on-call', reason: 'r' } } },
      ['withhold', '', undefined, undefined, undefined],
    ],
    ['minimum finance', {}, ['block', 'a', 'a: amount < 0', undefined, 'etl,finance']],
    ['minimum finance hand', {}, ['block', 'ab', undefined, undefined, 'etl']],
  ])('after "%s" with %j', (story, given, expected) => {
    expect(told(story, given)).toEqual(expected);
  });
});

describe('an allow that names roles', () => {
  it.each([
    ['minimum finance', 'automatic', ['finance']],
    ['held finance', 'automatic', ['finance']],
    ['minimum finance fresh', 'automatic', []],
    ['minimum finance held', 'automatic', []],
    ['minimum finance both', 'automatic', ['audit', 'finance']],
    ['minimum finance allow', 'open', []],
    ['minimum finance +minimum minimum', 'automatic', []],
  ])('after "%s" wants %s and lets in %j', (story, want, roles) => {
    const { breaker, refusal } = play(story);
    expect([refusal, wantOf(breaker), rolesLetIn(breaker)]).toEqual([undefined, want, roles]);
  });

  it.each([
    ['minimum allow finance', 'enforcers', /Everyone is let in already/],
    ['minimum release finance', 'enforcers', /Everyone is let in already/],
    ['minimum finance audit', 'enforcers', /would replace the one for finance/],
    ['minimum finance', 'gate', /No enforcer/],
  ])('is refused after "%s"', (story, reach, refusal) => {
    expect(play(story, reach).refusal).toMatch(refusal);
  });
});

it("tells readers the checks and whom to ask, and not a person's reason or a contract upstream", () => {
  const incident = { opened_at: new Date(900), acknowledged_by: null };
  const notice = (story, row = incident) => noticeOf(contract(story), row, 'link');
  const since = new Date(900).toISOString();
  expect(notice('minimum volume')).toEqual({
    checks: ['minimum', 'volume'],
    since,
    contact: ['sales-team'],
    link: 'link',
  });
  expect(notice('minimum', { ...incident, acknowledged_by: 'on-call' }).contact).toEqual(['on-call']);
  expect(notice('minimum hand')).toMatchObject({ until: new Date(LATER).toISOString(), contact: ['on-call'] });
  expect(JSON.stringify([notice('minimum hand'), notice('held', null)])).not.toMatch(/secret|raw/);
  expect(notice('adopt minimum').checks).toEqual(['minimum']);
  expect(notice('held', null).since).toBe(new Date(500).toISOString());
});

describe('what is known of the bad rows', () => {
  const known = (spots, tallies = [], engine = 'postgres') => ({ engine, spots, tallies });
  const { breaker } = play('minimum');
  const last = known([SPOTS.minimum, SPOTS.refunds], [TALLIES[0]]);

  it('keeps a failure that a run left out, and drops one that is over', () => {
    expect(nextBadRows(breaker, last, known([SPOTS.volume]), new Set())).toEqual(
      known([SPOTS.minimum, SPOTS.volume], [TALLIES[0]]),
    );
    expect(nextBadRows(play('minimum +minimum').breaker, last, known([]), new Set())).toBeUndefined();
  });

  it('takes nothing from a run that a later one has overtaken', () => {
    const late = known([{ ...SPOTS.minimum, condition: 'old' }], [tally(A, 0, ['old'])]);
    expect(nextBadRows(breaker, last, late, new Set(['minimum']))).toEqual(known([SPOTS.minimum], [TALLIES[0]]));
  });

  it("forgets conditions in another engine's dialect", () => {
    expect(nextBadRows(breaker, last, known([], [], 'trino'), new Set())).toBeUndefined();
  });
});

it.each([
  [{ status: 'block-pending', canRead: 'unknown' }, undefined, undefined],
  [{ status: 'restore-pending', canRead: 'unknown' }, 'blocked', 'blocked'],
  [{ status: 'restore-partial', canRead: 'some' }, 'hidden', 'hidden'],
  [{ status: 'withheld', canRead: 'yes' }, undefined, undefined],
  [{ status: 'held', canRead: 'no' }, undefined, 'blocked'],
  [{ status: 'block-partial', canRead: 'some', hiding: {} }, undefined, 'hidden'],
  [{ status: 'block-partial', canRead: 'some', hiding: null }, 'hidden', 'blocked'],
  [{ status: 'readers-lost', canRead: 'some' }, 'blocked', undefined],
])('has consumers hear of %j, after %s, as %s', (account, told, expected) => {
  expect(restrictionOf(account, told)).toBe(expected);
});
