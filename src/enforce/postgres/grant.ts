import type { Relation } from './catalog.ts';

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

/** The order of an ACL changes with each block, and must not count as a difference in the ledger. */
export const inOrder = (grants: Grant[]): Grant[] => grants.toSorted((a, b) => slot(a).localeCompare(slot(b), 'en'));

/** The grants that `others` lacks, or holds with a different grant option. */
export function without(grants: Grant[], others: Grant[]): Grant[] {
  const options = new Map(others.map((grant) => [slot(grant), grant.grantable]));
  return grants.filter((grant) => options.get(slot(grant)) !== grant.grantable);
}

export function sameGrants(one: Grant[], other: Grant[]): boolean {
  return one.length === other.length && without(one, other).length === 0;
}

/** A grant that can outlive its relation, since it names its column. Null stands for the whole relation. */
export interface Right extends Omit<Grant, 'column'> {
  column: string | null;
}

export interface Name {
  schema: string;
  name: string;
}

/** A name under which a contract holds a relation. Readers use the name, so it passes to whatever takes that name. */
export interface Place extends Name {
  /** What could be read under it when the block began. */
  before: Right[];
  /** What a replacement is given. */
  legacy: Right[];
  /** For a partition or child, the contract's table. */
  partOf?: Name;
  /** A view or a materialized one, which a pipeline drops whenever it rebuilds what that reads. */
  isView?: true;
}

export const keyOf = ({ schema, name }: Name): string => JSON.stringify([schema, name]);

export const sameName = (one: Name, other: Name): boolean => one.schema === other.schema && one.name === other.name;

export function rightsOf(grants: Grant[], { columns }: Relation): Right[] {
  return grants.map((grant) => ({ ...grant, column: grant.column === WHOLE ? null : (columns[grant.column] ?? '') }));
}

export function columnNumber(column: string | null, { columns }: Relation): number | undefined {
  if (column === null) return WHOLE;
  const [id] = Object.entries(columns).find(([, name]) => name === column) ?? [];
  return id === undefined ? undefined : Number(id);
}

/** The rights as grants on a relation, less those on columns that it lacks. */
export function grantsOf(rights: Right[], relation: Relation): Grant[] {
  return merge(
    rights.flatMap((right) => {
      const column = columnNumber(right.column, relation);
      return column === undefined ? [] : { ...right, column };
    }),
  );
}
