import { describe, expect, it } from 'vitest';
import { wantOf } from '../../src/breaker/access.ts';
import { mayBeLoad, newBreaker } from '../../src/breaker/state.ts';
import { step } from '../../src/breaker/step.ts';
import { nextWake } from '../../src/breaker/timing.ts';
import { HOUR } from '../../src/time/duration.ts';

function story(reach = 'enforcers') {
  let [now, run] = [0, 0];
  const self = {
    breaker: newBreaker({ tripAfter: 1, restoreAfter: 1, reach, blindAfter: HOUR, runnable: true }),
    send(event, at = now) {
      const { breaker, transitions, refusal } = step(self.breaker, event, (now = at));
      self.breaker = breaker;
      return refusal ?? `${transitions.map(({ type }) => type).join(' ')}: ${wantOf(breaker)}`;
    },
    run: (...observations) => self.send({ type: 'run', run: ++run, full: true, observations }),
    hold: (...incidents) =>
      self.send({ type: 'holds', holds: incidents.map((incident) => ({ contract: 'a', incident, since: 0 })) }),
    allow: () =>
      self.send({ type: 'override', override: { access: 'allow', actor: 'x', reason: 'r', expiresAt: HOUR } }),
  };
  return self;
}
const [bad, good] = ['fail', 'pass'].map((status) => ({ check: 'c', status }));

describe('a hold from upstream', () => {
  it.each([
    ['enforcers', 'automatic'],
    ['gate', 'gated'],
    ['none', 'open'],
  ])('with the reach %s wants %s, whatever the checks say', (reach, want) => {
    const it = story(reach);
    expect([it.hold(1), it.run(good), it.hold()]).toEqual([`held: ${want}`, `: ${want}`, 'hold-ended: open']);
  });

  it('is covered by an allow, which covers no later hold and ends with the last', () => {
    const it = story();
    it.hold(1);
    expect([it.allow(), it.hold(1, 2), it.hold()]).toEqual([
      'overridden: open',
      'held: automatic',
      'hold-ended hold-ended override-ended: open',
    ]);
  });

  it('keeps an allow past the incident, and that excuses no later one', () => {
    const it = story();
    it.hold(1);
    it.run(bad);
    it.run(bad);
    it.allow();
    expect(it.run(good)).toBe('recovering resolved: open');
    it.run(bad);
    expect(it.run(bad)).toBe('tripped: automatic');
  });

  it.each([
    [{ type: 'clear', actor: 'x' }, 'hold-ended: open'],
    [{ type: 'clear', actor: 'x', only: 'allow' }, ': automatic'],
    [{ type: 'release', actor: 'x' }, 'hold-ended: open'],
  ])('meets %j', (event, expected) => {
    const it = story();
    it.hold(1);
    expect(it.send(event)).toBe(expected);
  });
});

describe('a load', () => {
  const load = (name, until) => ({ type: 'load', load: { name, actor: 'x', until } });

  it('lasts until the last of those that overlap has ended, and an expiry is no good end', () => {
    const it = story();
    it.send(load('a', HOUR));
    it.send(load('b', 2 * HOUR));
    it.send({ type: 'loaded', name: 'a', failed: false }, 10);
    expect(nextWake(it.breaker)).toBe(2 * HOUR);
    expect(it.send({ type: 'tick' }, 2 * HOUR)).toBe('load-expired: open');
    expect([it.breaker.loading, it.breaker.loaded]).toEqual([undefined, { at: 2 * HOUR, wellAt: 10 }]);
  });

  it('cannot put off the checks for ever by being renewed', () => {
    const it = story();
    for (let hour = 0; hour < 12; hour++) it.send(load(`n${hour}`, (hour + 2) * HOUR), hour * HOUR);
    it.send({ type: 'tick' }, 12 * HOUR);
    expect(it.breaker.loading).toBeUndefined();
  });

  it('explains an incident only for as long as it explains every failure', () => {
    const short = { ...bad, mayBeLoad: true };
    const after = (...observations) => {
      const it = story();
      it.run(short);
      it.run(short);
      it.run(...observations);
      return mayBeLoad(it.breaker);
    };
    expect([after(short), after(bad), after(short, { check: 'd', status: 'fail' })]).toEqual([true, false, false]);
  });
});
