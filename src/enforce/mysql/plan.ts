import type { Account, Accounts } from './accounts.ts';
import type { Relation } from './catalog.ts';
import { type Grant, merge, without } from './grant.ts';
import type { Claim, Entry } from './ledger.ts';

export interface Change {
  /** As it was found. */
  relation: Relation;
  wanted: Grant[];
  /** Committed before any grant changes. It is true whichever of the statements have run. */
  before: Entry;
  after: Entry;
}

/**
 * The grants that a table should have under `claims`, and the ledger's entries on the way there. `definers` are those
 * of the views that read it, which would fail for everyone without their SELECT.
 */
export function planChange(
  relation: Relation,
  entry: Entry,
  claims: Claim[],
  definers: Account[],
  accounts: Accounts,
): Change {
  const { grants, columns, exists } = relation;
  const isReadable = columns.length > 0;
  const lost = ({ account, column }: Grant): string[] => {
    if (!accounts.has(account)) return [account];
    return isReadable && column !== undefined && !columns.includes(column.toLowerCase())
      ? [`the column ${column}`]
      : [];
  };
  const dropped = [...new Set([...entry.dropped, ...entry.taken.flatMap(lost)])];
  const owed = entry.taken.filter((grant) => lost(grant).length === 0);
  const original = merge(without(grants, entry.lent), owed);

  const always = new Set([accounts.self, ...definers, ...claims.flatMap(({ checkers }) => checkers)]);
  const isSpared = (account: Account): boolean =>
    always.has(account) || claims.every(({ spared }) => spared.includes(account));
  // A grant that outlives its column gives no access, and could not be made again.
  const taken = original.filter((grant) => !isSpared(grant.account) && lost(grant).length === 0);
  const loans = [...new Set([...accounts.logins, ...definers])].filter(isSpared).flatMap((account) => {
    if (accounts.readsAll(account, relation.schema)) return [];
    const sources = accounts.sureSources(account);
    return taken.filter((grant) => sources.includes(grant.account)).map((grant) => ({ ...grant, account }));
  });
  const ideal = merge(without(original, taken), loans);
  // Grants outlive their table and can be revoked, but none can be made until it is back. A broken view takes
  // one on the whole, but none on a column.
  const impossible = without(ideal, grants).filter(({ column }) => !(column === undefined ? exists : isReadable));
  const wanted = without(ideal, impossible);

  const after = { ...entry, claims, dropped, taken: without(original, wanted), lent: without(wanted, original) };
  // Revoking SELECT on a table also revokes it on the columns.
  const losers = without(grants, wanted).flatMap(({ account, column }) => (column === undefined ? account : []));
  const atRisk = original.filter(({ account }) => losers.includes(account));
  const before = { ...after, taken: merge(owed, after.taken, atRisk), lent: merge(entry.lent, after.lent) };
  return { relation, wanted, before, after };
}
