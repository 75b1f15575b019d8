import { slotLabel, type Window } from '../time/window.ts';
import type { SeriesSettings } from './model.ts';

/** `1,204`. `toLocaleString` would take longer than judging the window. */
export function whole(count: number): string {
  const digits = `${Math.round(count)}`;
  let text = digits.slice(0, ((digits.length - 1) % 3) + 1);
  for (let at = text.length; at < digits.length; at += 3) text += `,${digits.slice(at, at + 3)}`;
  return text;
}

export function rowCount(count: number): string {
  return count === 1 ? '1 row' : `${whole(count)} rows`;
}

/** A share from 0 to 1, which reads as 0% or 100% only if it is. */
export function percent(share: number): string {
  if (share > 0.99 && share < 1) return 'over 99%';
  return `${share < 0.1 ? Number((100 * share).toPrecision(2)) : Math.round(100 * share)}%`;
}

/** The windows like this one, in the plural. */
export function peers(window: Window, size: SeriesSettings['size']): string {
  return size === 'load' ? 'loads' : slotLabel(window, size);
}
