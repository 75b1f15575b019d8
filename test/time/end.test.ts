import { expect, it } from 'vitest';
import { nextTimeOfDay } from '../../src/time/end.ts';

it.each([
  ['09:00', '2026-01-15T03:00Z', '2026-01-15T09:00'],
  ['9:00', '2026-01-15T09:00Z', '2026-01-16T09:00'],
  ['09:00 Pacific/Kiritimati', '2026-01-15T23:00Z', '2026-01-16T19:00'],
  ['23:30 Pacific/Pago_Pago', '2026-01-15T00:10Z', '2026-01-15T10:30'],
  ['09:00 Europe/Berlin', '2026-03-28T12:00Z', '2026-03-29T07:00'],
  // The clocks skip it, and in the autumn show it twice.
  ['02:30 Europe/Berlin', '2026-03-28T12:00Z', '2026-03-29T01:30'],
  ['02:30 Europe/Berlin', '2026-10-24T12:00Z', '2026-10-25T00:30'],
  ['02:30 Europe/Berlin', '2026-10-25T00:45Z', '2026-10-25T01:30'],
  ...['24:00', '09:60', '9', '09:00 Mars/Olympus', '2h'].map((text) => [text, '2026-01-15T03:00Z', undefined]),
])('reads "%s" at %s as %s', (text, now, expected) => {
  expect(nextTimeOfDay(text, Date.parse(now))).toBe(expected && Date.parse(`${expected}Z`));
});
