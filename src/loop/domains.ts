/** Stands for a name that the caller may not know. */
export const FOREIGN = '(in another domain)';

/** Whether a caller who is limited to `domains`, if at all, may know of a contract in `domain`. */
export function isWithin(domains: string[] | undefined, domain: string | undefined): boolean {
  return !domains || (domain !== undefined && domains.includes(domain));
}

/** The caller still learns that there are such contracts, though not which ones outside its `domains`. */
export function visibleIds(
  rows: { id: string; profile: { domain?: string } }[],
  domains: string[] | undefined,
): string[] {
  return [...new Set(rows.map(({ id, profile }) => (isWithin(domains, profile.domain) ? id : FOREIGN)))];
}
