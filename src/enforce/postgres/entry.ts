import { z } from 'zod';
import type { Relation } from './catalog.ts';
import type { StandingFilter } from './filter.ts';
import { columnNumber, inOrder, merge, PUBLIC, WHOLE, without, type Grant, type Place, type Right } from './grant.ts';
import type { Claim } from './privileges.ts';
import type { Roles } from './roles.ts';

/** What the ledger knows of one relation. */
export interface PostgresEntry {
  claims: Claim[];
  /** Revoked, and owed back. */
  taken: Grant[];
  /** Granted for the time of the block. */
  lent: Grant[];
  /** What it was given as the replacement of another relation. */
  inherited: Grant[];
  /** The roles that were dropped while grants of theirs were held. */
  dropped: string[];
  /** The policies that Tripline has put on it. They may outlast their purpose while the table is in use. */
  filter?: StandingFilter;
  /** Its readers keep their grants, since a filter keeps the bad rows from them. */
  isFiltered?: boolean;
}

export const NO_ENTRY: PostgresEntry = { claims: [], taken: [], lent: [], inherited: [], dropped: [] };

/** A role or a column. The number survives a rename, and the name survives a dump and restore. */
const reference = z.object({ id: z.number(), name: z.string() });
const storedGrant = z.object({
  grantor: reference,
  grantee: reference,
  column: reference.nullable(),
  grantable: z.boolean(),
});

const storedName = z.object({ schema: z.string(), name: z.string() });
const storedPlace = storedName.extend({
  before: z.array(storedGrant),
  legacy: z.array(storedGrant),
  partOf: storedName.optional(),
  isView: z.literal(true).optional(),
});

/**
 * Version 4 of the ledger's format. Versions 2 and 3 had nothing on filters, and 1 lacked `inherited`, `viewOwners` and `place`.
 * Ledgers outlive releases, so a change needs a new version and a way up to it.
 */
export const storedEntry = z.object({
  owner: reference,
  claims: z.array(
    z.object({
      contract: z.string(),
      names: z.array(z.string()),
      spared: z.array(reference),
      checkers: z.array(reference),
      viewOwners: z.array(reference).default([]),
      hides: z.array(z.string()).optional(),
      behind: z.array(z.number()).optional(),
      place: storedPlace.nullish(),
    }),
  ),
  taken: z.array(storedGrant),
  lent: z.array(storedGrant),
  inherited: z.array(storedGrant).default([]),
  dropped: z.array(z.string()),
  filter: z
    .object({ conditions: z.array(z.string()), spared: z.array(z.string()), isOwn: z.boolean(), print: z.string() })
    .optional(),
  isFiltered: z.literal(true).optional(),
});

export const storedLoss = storedName.extend({
  grantee: reference,
  column: z.string().nullable(),
  grantable: z.boolean(),
  recent: z.boolean(),
  isView: z.literal(true).optional(),
});

export type StoredEntry = z.output<typeof storedEntry>;
export type StoredGrant = z.output<typeof storedGrant>;
export type StoredLoss = z.output<typeof storedLoss>;
type Reference = z.output<typeof reference>;

/** No column or relation has this number. */
const GONE = 0;

export function referenceTo(id: number, roles: Roles): Reference {
  return { id, name: roles.nameOf(id) };
}

/** `byName` is for a reference that was written where the OIDs were different. */
export function findRole({ id, name }: Reference, byName: boolean, roles: Roles): number | undefined {
  return id === PUBLIC ? PUBLIC : (byName ? roles.named(name) : roles.get(id))?.id;
}

/** The grants that the relation would have if it had never been blocked, those made during the block included. */
export function originalGrants(relation: Relation, { taken, lent }: PostgresEntry = NO_ENTRY): Grant[] {
  return merge(without(relation.grants, lent), taken);
}

export function storeEntry(entry: PostgresEntry, relation: Relation, roles: Roles): StoredEntry {
  const role = (id: number): Reference => referenceTo(id, roles);
  const stored = ({ grantor, grantee, grantable }: Grant | Right, column: Reference | null): StoredGrant => ({
    grantor: role(grantor),
    grantee: role(grantee),
    column,
    grantable,
  });
  const byNumber = (id: number): Reference | null => (id === WHOLE ? null : { id, name: relation.columns[id] ?? '' });
  const byName = (name: string | null): Reference | null =>
    name === null ? null : { id: columnNumber(name, relation) ?? GONE, name };
  const grants = (list: Grant[]): StoredGrant[] => inOrder(list).map((grant) => stored(grant, byNumber(grant.column)));
  const rights = (list: Right[]): StoredGrant[] => list.map((right) => stored(right, byName(right.column)));
  return {
    owner: role(relation.owner),
    claims: entry.claims
      .toSorted((one, other) => (one.contract < other.contract ? -1 : 1))
      .map(({ place, ...claim }) => ({
        ...claim,
        spared: claim.spared.map(role),
        checkers: claim.checkers.map(role),
        viewOwners: claim.viewOwners.map(role),
        place: place && { ...place, before: rights(place.before), legacy: rights(place.legacy) },
      })),
    taken: grants(entry.taken),
    lent: grants(entry.lent),
    inherited: grants(entry.inherited),
    dropped: entry.dropped,
    ...(entry.filter && { filter: entry.filter }),
    ...(entry.isFiltered && { isFiltered: true }),
  };
}

/** Which references go by name. All do after a dump and restore, and columns do on a replacement. */
interface ByName {
  roles: boolean;
  columns: boolean;
}

/** Reads an entry against today's catalog. */
export function loadEntry(stored: StoredEntry, byName: ByName, relation: Relation, roles: Roles): PostgresEntry {
  const dropped = new Set(stored.dropped);
  const role = (who: Reference): number | undefined => findRole(who, byName.roles, roles);
  // ALTER ... OWNER puts the new owner in the old one's place throughout an ACL, so the held grants follow suit.
  const party = (who: Reference): number | undefined => {
    const id = who.id === stored.owner.id ? relation.owner : role(who);
    if (id === undefined) dropped.add(who.name);
    return id;
  };
  const numberOf = (column: Reference | null): number | undefined => {
    if (column === null || byName.columns) return columnNumber(column?.name ?? null, relation);
    return column.id in relation.columns ? column.id : undefined;
  };
  const grants = (list: StoredGrant[]): Grant[] =>
    list.flatMap((grant) => {
      const [grantee, column] = [party(grant.grantee), numberOf(grant.column)];
      if (grantee === undefined || column === undefined) return [];
      return { grantor: party(grant.grantor) ?? relation.owner, grantee, column, grantable: grant.grantable };
    });

  const taken = merge(grants(stored.taken));
  // What was lent to a role that has since become the owner is now part of the owner's own privilege.
  const isSameOwner = role(stored.owner) === relation.owner;
  const lent = grants(stored.lent).filter(
    ({ grantee, column }) => isSameOwner || grantee !== relation.owner || column !== WHOLE,
  );
  const columns = byName.columns ? {} : relation.columns;
  const claims = loadClaims(stored, byName.roles, roles, { owner: relation.owner, columns });
  const { filter, isFiltered } = stored;
  return { claims, taken, lent, inherited: grants(stored.inherited), dropped: [...dropped], filter, isFiltered };
}

/** Claims outlive their relation. While there is one, their rights follow its owner and its columns' names. */
export function loadClaims(
  stored: StoredEntry,
  byName: boolean,
  roles: Roles,
  relation?: Pick<Relation, 'owner' | 'columns'>,
): Claim[] {
  const role = (who: Reference): number | undefined => findRole(who, byName, roles);
  const existing = (list: Reference[]): number[] => list.flatMap((who) => role(who) ?? []);
  const owner = relation?.owner ?? stored.owner.id;
  const rights = (list: StoredGrant[]): Right[] =>
    list.flatMap(({ grantor, column, grantable, ...grant }) => {
      const grantee = role(grant.grantee);
      if (grantee === undefined) return [];
      return {
        grantor: grantor.id === stored.owner.id ? owner : (role(grantor) ?? owner),
        grantee,
        column: column && (relation?.columns[column.id] ?? column.name),
        grantable,
      };
    });
  const placeOf = (place: z.output<typeof storedPlace>): Place => ({
    ...place,
    before: rights(place.before),
    legacy: rights(place.legacy),
  });
  return stored.claims.map((claim) => ({
    ...claim,
    spared: existing(claim.spared),
    checkers: existing(claim.checkers),
    viewOwners: existing(claim.viewOwners),
    ...(byName && claim.behind && { behind: [GONE] }),
    place: claim.place ? placeOf(claim.place) : null,
  }));
}
