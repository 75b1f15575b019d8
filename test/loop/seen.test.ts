import { expect, it } from 'vitest';
import { newBreaker } from '../../src/breaker/state.ts';
import { step } from '../../src/breaker/step.ts';
import { changesSince, seenOf } from '../../src/loop/seen.ts';

const person = (access) => ({
  type: 'override',
  override: { access, actor: 'kim', reason: 'r', expiresAt: 3_600_000 },
});
const EVENTS = {
  allow: person('allow'),
  hand: person('block'),
  clear: { type: 'clear', actor: 'kim' },
  release: { type: 'release', actor: 'kim' },
  held: { type: 'holds', holds: [{ contract: 'raw', incident: 7, since: 500 }] },
};

/** Each word is an event, `pause`, or two runs in which a check has a size: `a=3`. Those named `day` judge a window. */
function sight(story, change = 'opens') {
  let [breaker, run] = [newBreaker({ tripAfter: 1, restoreAfter: 2, runnable: true, reach: 'enforcers' }), 0];
  const results = new Map();
  for (const word of story.split(' ').filter((each) => each !== 'pause')) {
    const [check, size] = [word.split('=')[0], Number(word.split('=')[1])];
    const window = check.startsWith('day') ? 0 : undefined;
    const observations = [{ check, window, size, status: size === 0 ? 'pass' : 'fail' }];
    if (window === 0) results.set(check, { id: check, value: size, window: { start: new Date(0).toISOString() } });
    for (const event of EVENTS[word] ? [EVENTS[word]] : [0, 1].map(() => ({ type: 'run', run: ++run, observations })))
      breaker = step(breaker, event, 1000).breaker;
  }
  return {
    row: { breaker, incident_id: 1, tables: [{ name: 'orders' }] },
    pause: story.includes('pause') ? { actor: 'kim', since: new Date(0), until: null } : undefined,
    actions: Object.fromEntries(['allow', 'block', 'clear', 'accept'].map((act) => [act, { change }])),
    results: [...results.values()],
  };
}

it.each([
  ['allow', 'a=10', 'a=10', /^$/],
  ['allow', 'a=10', 'a=25', /^$/],
  ['allow', 'a=10 b=1', 'b=0', /^$/],
  ['allow', 'a=10', 'a=30', /a has grown/],
  ['allow', 'a=10', 'b=1', /New since then: b\./],
  ['allow', 'a=10 b=1 b=0', 'b=1', /New since then: b\./],
  ['allow', 'a=10', 'held', /the hold of incident 7/],
  ['allow', 'a=10', 'hand', /kim's block by hand until/],
  ['allow', 'a=10', 'release', /kim has released it/],
  ['allow', 'a=10', 'pause', /kim has paused/],
  ['block', 'a=10', 'b=1', /^$/],
  ['block', 'a=10', 'allow', /kim's allow until/],
  ['clear', 'a=10 allow', 'clear', /no override now/],
  ['clear', 'a=10 allow', 'held', /the hold of incident 7/],
  ['accept', 'day=1000', 'day=1003', /^$/],
  ['accept', 'day=1000', 'day=900', /measured anew/],
  ['accept', 'day=1000', 'day2=5', /New since then: day2/],
])('%s, seen after "%s", and then "%s"', (act, before, since, expected) => {
  expect(changesSince(seenOf(sight(before)), sight(`${before} ${since}`), act).join(' ')).toMatch(expected);
});

it('minds another outcome, but not an enforcer that has caught up, nor growth under an allow of any size', () => {
  const seen = seenOf(sight('a=1', 'blocks'));
  expect(changesSince(seen, sight('a=1', 'stays-blocked'), 'block')).toEqual([]);
  expect(changesSince(seen, sight('a=1', 'hides'), 'block')).toEqual([expect.stringMatching(/another effect/)]);
  expect(changesSince(seen, sight('a=1 a=99', 'blocks'), 'allow', true)).toEqual([]);
  expect(changesSince('mangled', sight('a=1'), 'block')).not.toEqual([]);
});

it.each([50, 300])('stays short with %i windows, and still minds one more', (count) => {
  const story = Array.from({ length: count }, (_, index) => `day${index}=123456789`).join(' ');
  const seen = seenOf(sight(story));
  expect(seen.length).toBeLessThan(2000);
  expect(changesSince(seen, sight(story), 'accept')).toEqual([]);
  expect(changesSince(seen, sight(`${story} day=1`), 'accept')).not.toEqual([]);
});

it('does not excuse a check that was repaired before the allow, and so was not shown', () => {
  expect(sight('a=1 b=1 b=0 allow').row.breaker.override.covers).toEqual([{ check: 'a', size: 1 }]);
});
