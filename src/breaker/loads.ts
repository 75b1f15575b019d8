import { HOUR, MINUTE } from '../time/duration.ts';
import type { Transition } from './events.ts';
import type { Breaker, Load } from './state.ts';

// What pipelines say of their loads. Each function changes a draft of the breaker.

/** However often loads are renewed or overlap, the checks are put off for no longer than this. */
export const LONGEST_LOADING = 12 * HOUR;
/** How long a load that nobody has announced may leave a table missing, empty or short before someone is paged. */
export const LOAD_GRACE = 2 * MINUTE;
const MOST_LOADS = 100;

/** A load of the same name is renewed. */
export function startLoad(draft: Breaker, load: Load, now: number): Transition[] | string {
  const { since = now, loads = [] } = draft.loading ?? {};
  const others = loads.filter(({ name }) => name !== load.name);
  if (others.length >= MOST_LOADS) return `${MOST_LOADS} loads are under way on it already.`;
  const until = Math.min(load.until, since + LONGEST_LOADING);
  draft.loading = { since, loads: [...others, { ...load, until }] };
  return [];
}

/** A pipeline may also say only that a load has ended, and so may one whose load has expired. */
export function endLoad(draft: Breaker, name: string, failed: boolean, now: number): Transition[] {
  drop(draft, (load) => load.name === name);
  draft.loaded = { ...draft.loaded, at: now, ...(!failed && { wellAt: now }) };
  return [];
}

export function ageLoads(draft: Breaker, now: number): Transition[] {
  const expired = drop(draft, ({ until }) => until <= now);
  if (expired.length > 0) draft.loaded = { ...draft.loaded, at: now };
  return expired.map((load) => ({ type: 'load-expired', load }));
}

function drop(draft: Breaker, ends: (load: Load) => boolean): Load[] {
  if (!draft.loading) return [];
  const { loads } = draft.loading;
  draft.loading.loads = loads.filter((load) => !ends(load));
  if (draft.loading.loads.length === 0) delete draft.loading;
  return loads.filter(ends);
}
