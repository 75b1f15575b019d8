import { identifier } from '../../warehouse/standard-sql.ts';
import type { Relation } from './catalog.ts';
import { merge, PUBLIC, WHOLE, type Grant, type Place } from './grant.ts';
import type { Role, Roles } from './roles.ts';

/** One contract's hold on one relation. */
export interface Claim {
  contract: string;
  /** The contract's names for this very relation, which keep it held after a rename. None for a partition or view. */
  names: string[];
  /** The roles that this contract leaves alone: exempt ones, and the table's owner and writers, with their members. */
  spared: number[];
  checkers: number[];
  /** The owners of the views and functions through which this contract's checks read the relation. */
  viewOwners: number[];
  /** On a table in which the contract only hides rows: the conditions that pick them. */
  hides?: string[];
  /** On a partition or view that may stay open: the tables whose filters must hold for that. */
  behind?: number[];
  /** Null once another relation has taken its name. */
  place: Place | null;
}

/** The columns that these grants let a role select without `SET ROLE`. `WHOLE` stands for all. */
export function columnsOf(role: Role, grants: Grant[], roles: Roles): Set<number> {
  if (roles.readsEverything(role)) return new Set([WHOLE]);
  const reaching = grants.filter(({ grantee }) => grantee === PUBLIC || role.inherits.includes(grantee));
  return new Set(reaching.map(({ column }) => column));
}

/** The columns of `before` that `after` does not cover. */
export function lostColumns(before: Set<number>, after: Set<number>): number[] {
  if (after.has(WHOLE)) return [];
  return before.has(WHOLE) ? [WHOLE] : [...before].filter((column) => !after.has(column));
}

/** The roles that can change a relation's rows, apart from superusers and those who can only as part of PUBLIC. */
export function writersOf(relation: Relation, roles: Roles): ReadonlySet<number> {
  return roles.withMembers(relation.kind === 'table' ? [relation.owner, ...relation.writers] : relation.writers);
}

/** Whether a table's policies do not apply to a role, or to the views that it owns. */
export function bypasses(role: Role, { owner, security }: Relation): boolean {
  return role.superuser || role.bypassesPolicies || (role.inherits.includes(owner) && !security.isForced);
}

/** The readers of a filtered table whom no policy can keep from its bad rows, so that they have to be blocked. */
export function unfilterable(relation: Relation, original: Grant[], claims: Claim[], roles: Roles): Role[] {
  if (relation.kind !== 'table') return [];
  const spared = sparedRoles(relation, claims, roles);
  const isReader = (role: Role): boolean => !roles.readsEverything(role) && columnsOf(role, original, roles).size > 0;
  const isUsed = (role: Role): boolean => roles.all.some(({ login, becomes }) => login && becomes.includes(role.id));
  return roles.all.filter((role) => role.bypassesPolicies && !spared.has(role.id) && isReader(role) && isUsed(role));
}

/** The SELECT grants that a relation should have, given those that it would have if nothing had ever been blocked. */
export function wantedGrants(
  relation: Relation,
  original: Grant[],
  { claims, isFiltered }: { claims: Claim[]; isFiltered?: boolean },
  roles: Roles,
): Grant[] {
  const shut = isFiltered ? unfilterable(relation, original, claims, roles) : undefined;
  if (claims.length === 0 || relation.writers.includes(PUBLIC) || shut?.length === 0) {
    return grantable(relation, original, roles);
  }

  const spared = sparedRoles(relation, claims, roles);
  if (shut) for (const { id } of roles.all) if (!shut.some(({ inherits }) => inherits.includes(id))) spared.add(id);
  const ofSpared = original.filter(({ grantee }) => spared.has(grantee));
  const wanted = grantable(relation, rooted(relation.owner, ofSpared), roles);

  // Groups go first, so that their members need nothing of their own.
  const borrowers = roles.all
    .filter(({ id, name }) => spared.has(id) && !name.startsWith('pg_'))
    .sort((one, other) => one.inherits.length - other.inherits.length);
  for (const role of borrowers) {
    for (const column of lostColumns(columnsOf(role, original, roles), columnsOf(role, wanted, roles))) {
      wanted.push({ grantor: relation.owner, grantee: role.id, column, grantable: false });
    }
  }
  return wanted;
}

export function sparedRoles(relation: Relation, claims: Claim[], roles: Roles): Set<number> {
  return new Set([
    relation.owner,
    ...writersOf(relation, roles),
    ...claims.flatMap(({ checkers, viewOwners }) => [...checkers, ...viewOwners]),
    ...common(claims.map(({ spared }) => spared)),
    ...roles.all.filter(({ superuser }) => superuser).map(({ id }) => id),
  ]);
}

/** The roles that are in every list. */
export function common(lists: number[][]): number[] {
  const sets = lists.map((list) => new Set(list));
  return (lists[0] ?? []).filter((id) => sets.every((set) => set.has(id)));
}

/** The grants that a chain of grant options within the list leads to from the owner. */
function rooted(owner: number, grants: Grant[]): Grant[] {
  const options = new Set([`${owner} ${WHOLE}`]);
  const isRooted = ({ grantor, column }: Grant): boolean =>
    options.has(`${grantor} ${WHOLE}`) || options.has(`${grantor} ${column}`);
  for (let known = 0; known < options.size;) {
    known = options.size;
    for (const grant of grants) if (grant.grantable && isRooted(grant)) options.add(`${grant.grantee} ${grant.column}`);
  }
  return grants.filter(isRooted);
}

/** The same access, with the owner in the place of each grantor who could not make its grant today. */
function grantable(relation: Relation, grants: Grant[], roles: Roles): Grant[] {
  const options = grants.filter((grant) => grant.grantable);
  const canStand = (grant: Grant): boolean => {
    const grantor = roles.get(grant.grantor);
    if (!grantor) return false;
    if (obstacle(relation, grantor, roles) !== undefined) {
      return relation.grants.some((present) => present.grantor === grant.grantor);
    }
    // PostgreSQL ties a plain column grant to no grant option, once it is made.
    if (grant.column !== WHOLE && !grant.grantable) return true;
    return (
      grantor.inherits.includes(relation.owner) ||
      options.some(({ grantee, column }) => column === grant.column && grantor.inherits.includes(grantee))
    );
  };
  const { owner } = relation;
  return merge(
    grants.map((grant) => (grant.grantor === owner || canStand(grant) ? grant : { ...grant, grantor: owner })),
  );
}

/** The role to run as, so that a GRANT or REVOKE counts as the grantor's. */
export function actorFor(relation: Relation, grantor: Role, { self }: Roles): Role {
  const asSelf = grantor.id === relation.owner && (self.superuser || !self.becomes.includes(grantor.id));
  return asSelf ? self : grantor;
}

/** What keeps the enforcer from granting and revoking in the grantor's name, as a remedy. */
export function obstacle(relation: Relation, grantor: Role, roles: Roles): string | undefined {
  const { self } = roles;
  const isOwner = grantor.id === relation.owner;
  if (!isOwner && grantor.superuser) {
    return `${grantor.name} made grants before it became a superuser. Make them again as the owner`;
  }
  if (!self.superuser && !self.becomes.includes(grantor.id) && !(isOwner && self.inherits.includes(grantor.id))) {
    const part = isOwner ? 'owns it' : 'made grants on it';
    return `${self.name} cannot act as ${grantor.name}, who ${part}. Run: GRANT ${identifier(grantor.name)} TO ${identifier(self.name)}`;
  }
  const actor = actorFor(relation, grantor, roles);
  if (roles.mayUse(actor, relation.schemaUsers)) return undefined;
  return `${actor.name} may not use its schema. Run: GRANT USAGE ON SCHEMA ${identifier(relation.schema)} TO ${identifier(actor.name)}`;
}
