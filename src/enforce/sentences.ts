import type { Exception } from './enforcer.ts';

const LONGEST_LIST = 20;

export function list(names: string[]): string {
  const distinct = [...new Set(names)];
  const more = distinct.length - LONGEST_LIST;
  return distinct.slice(0, LONGEST_LIST).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** A sentence about some names, or nothing if there are none. */
export function about(lead: string, names: string[]): string[] {
  return names.length === 0 ? [] : [`${lead} ${list(names)}.`];
}

export function byReason(exceptions: Exception[]): string[] {
  return [...new Set(exceptions.map(({ why }) => why))].map(
    (reason) => `${list(exceptions.filter(({ why }) => why === reason).map(({ who }) => who))} (${reason})`,
  );
}
