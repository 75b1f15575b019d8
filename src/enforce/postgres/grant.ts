/** The grantee that stands for every role. */
export const PUBLIC = 0;

/** The `column` of a grant on the whole relation. */
export const WHOLE = 0;

/** One SELECT privilege. Roles are given by OID, and columns by number. */
export interface Grant {
  grantor: number;
  grantee: number;
  column: number;
  grantable: boolean;
}

/** An ACL has at most one grant in each slot. */
export function slot({ grantor, grantee, column }: Grant): string {
  return `${grantor} ${grantee} ${column}`;
}

/** The ACL that results from making all of these grants. */
export function merge(...lists: Grant[][]): Grant[] {
  const slots = new Map<string, Grant>();
  for (const grant of lists.flat()) if (!slots.get(slot(grant))?.grantable) slots.set(slot(grant), grant);
  return [...slots.values()];
}

/** The grants that `others` lacks, or holds with a different grant option. */
export function without(grants: Grant[], others: Grant[]): Grant[] {
  const options = new Map(others.map((grant) => [slot(grant), grant.grantable]));
  return grants.filter((grant) => options.get(slot(grant)) !== grant.grantable);
}

export function sameGrants(one: Grant[], other: Grant[]): boolean {
  return one.length === other.length && without(one, other).length === 0;
}
