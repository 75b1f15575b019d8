import { z } from 'zod';
import type { Claim } from './access.ts';
import type { Relation } from './catalog.ts';
import { merge, PUBLIC, slot, WHOLE, without, type Grant } from './grant.ts';
import type { Roles } from './roles.ts';

/** What the ledger knows of one relation. */
export interface Entry {
  claims: Claim[];
  /** Revoked, and owed back. */
  taken: Grant[];
  /** Granted for the time of the block. */
  lent: Grant[];
  /** The roles that were dropped while grants of theirs were held. */
  dropped: string[];
}

/** A role or a column. The number survives a rename, and the name survives a dump and restore. */
const reference = z.object({ id: z.number(), name: z.string() });
const storedGrant = z.object({
  grantor: reference,
  grantee: reference,
  column: reference.nullable(),
  grantable: z.boolean(),
});

/** Version 1 of the ledger's format. Ledgers outlive releases, so a change needs a new version and a way up to it. */
export const storedEntry = z.object({
  owner: reference,
  claims: z.array(
    z.object({
      contract: z.string(),
      names: z.array(z.string()),
      spared: z.array(reference),
      checkers: z.array(reference),
    }),
  ),
  taken: z.array(storedGrant),
  lent: z.array(storedGrant),
  dropped: z.array(z.string()),
});

export type StoredEntry = z.output<typeof storedEntry>;
type Reference = z.output<typeof reference>;
type StoredGrant = z.output<typeof storedGrant>;

/** The grants that the relation would have if it had never been blocked, those made during the block included. */
export function originalGrants(relation: Relation, { taken, lent }: Entry): Grant[] {
  return merge(without(relation.grants, lent), taken);
}

export function storeEntry(entry: Entry, relation: Relation, roles: Roles): StoredEntry {
  const role = (id: number): Reference => ({ id, name: roles.nameOf(id) });
  const grants = (list: Grant[]): StoredGrant[] =>
    list
      .toSorted((one, other) => slot(one).localeCompare(slot(other), 'en'))
      .map(({ grantor, grantee, column, grantable }) => ({
        grantor: role(grantor),
        grantee: role(grantee),
        column: column === WHOLE ? null : { id: column, name: relation.columns[column] ?? '' },
        grantable,
      }));
  return {
    owner: role(relation.owner),
    claims: entry.claims
      .toSorted((one, other) => (one.contract < other.contract ? -1 : 1))
      .map((claim) => ({ ...claim, spared: claim.spared.map(role), checkers: claim.checkers.map(role) })),
    taken: grants(entry.taken),
    lent: grants(entry.lent),
    dropped: entry.dropped,
  };
}

/** Reads an entry against today's catalog. `byName` is for one that was written where the OIDs were different. */
export function loadEntry(stored: StoredEntry, byName: boolean, relation: Relation, roles: Roles): Entry {
  const dropped = new Set(stored.dropped);
  const role = ({ id, name }: Reference): number | undefined =>
    id === PUBLIC ? PUBLIC : (byName ? roles.named(name) : roles.get(id))?.id;
  // ALTER ... OWNER puts the new owner in the old one's place throughout an ACL, so the held grants follow suit.
  const party = (who: Reference): number | undefined => {
    const id = who.id === stored.owner.id ? relation.owner : role(who);
    if (id === undefined) dropped.add(who.name);
    return id;
  };
  const numbers = new Map(Object.entries(relation.columns).map(([id, name]) => [name, Number(id)]));
  const columnNumber = (column: Reference | null): number | undefined => {
    if (column === null) return WHOLE;
    if (byName) return numbers.get(column.name);
    return column.id in relation.columns ? column.id : undefined;
  };
  const grants = (list: StoredGrant[]): Grant[] =>
    list.flatMap((grant) => {
      const [grantee, column] = [party(grant.grantee), columnNumber(grant.column)];
      if (grantee === undefined || column === undefined) return [];
      return { grantor: party(grant.grantor) ?? relation.owner, grantee, column, grantable: grant.grantable };
    });
  const existing = (list: Reference[]): number[] => list.flatMap((who) => role(who) ?? []);

  const taken = merge(grants(stored.taken));
  // What was lent to a role that has since become the owner is now part of the owner's own privilege.
  const isSameOwner = role(stored.owner) === relation.owner;
  const lent = grants(stored.lent).filter(
    ({ grantee, column }) => isSameOwner || grantee !== relation.owner || column !== WHOLE,
  );
  const claims = stored.claims.map((claim) => ({
    ...claim,
    spared: existing(claim.spared),
    checkers: existing(claim.checkers),
  }));
  return { claims, taken, lent, dropped: [...dropped] };
}
