import { getOrAdd } from '../../text/lists.ts';
import { identifier } from '../../warehouse/standard-sql.ts';
import { tableLabel } from '../../warehouse/warehouse.ts';
import { readRelations, type Relation } from './catalog.ts';
import { storeEntry } from './entry.ts';
import { merge, PUBLIC, sameGrants, slot, WHOLE, without, type Grant } from './grant.ts';
import type { Ledger, LedgerRow } from './ledger.ts';
import type { Outcome } from './plan.ts';
import { actorFor } from './privileges.ts';
import type { Roles } from './roles.ts';
import { Interference, Locked, sqlState, type Transaction } from './session.ts';

/** One GRANT or REVOKE of SELECT. */
export interface Step {
  action: 'grant' | 'grant with option' | 'revoke' | 'revoke option';
  grantor: number;
  grantee: number;
  /** Column numbers, or `WHOLE` alone. */
  columns: number[];
}

/**
 * The statements that turn one ACL into another, none of which needs CASCADE.
 * A REVOKE on a table also strips the grantee's column grants, so those come off first and go back on last.
 */
export function stepsBetween(owner: number, from: Grant[], to: Grant[]): Step[] {
  if (sameGrants(from, to)) return [];
  const onTable = (grants: Grant[]): Grant[] => grants.filter(({ column }) => column === WHOLE);
  const onColumns = (grants: Grant[]): Grant[] => grants.filter(({ column }) => column !== WHOLE);

  const options = new Set(to.filter(({ grantable }) => grantable).map((grant) => `${grant.grantee} ${grant.column}`));
  const needingTableOption = onColumns(to).filter(
    ({ grantor, column, grantable }) => grantor !== owner && !grantable && !options.has(`${grantor} ${column}`),
  );
  return [
    ...transition(owner, onColumns(from), []),
    ...transition(owner, onTable(from), onTable(to), needingTableOption),
    ...transition(owner, [], without(onColumns(to), needingTableOption)),
  ];
}

/**
 * The owner props up each grantor with a grant option of its own, and takes the props away last. In between no grant
 * depends on another, so even chains that run in a circle, which have no deepest grantor, come apart and go together.
 */
function transition(owner: number, from: Grant[], to: Grant[], columnGrants: Grant[] = []): Step[] {
  const byOwner = (grants: Grant[]): Grant[] => grants.filter(({ grantor }) => grantor === owner);
  const byOthers = (grants: Grant[]): Grant[] => grants.filter(({ grantor }) => grantor !== owner);
  const props = [
    ...byOthers([...without(from, to), ...without(to, from)]),
    ...columnGrants.map((grant) => ({ ...grant, column: WHOLE })),
  ].map(({ grantor, column }) => ({ grantor: owner, grantee: grantor, column, grantable: true }));
  const propped = merge(byOwner(to), byOwner(from), props);
  return [
    ...raise(byOwner(from), propped),
    ...raise(byOthers(from), byOthers(to)),
    ...lower(byOthers(from), byOthers(to)),
    ...raise([], columnGrants),
    ...lower(propped, byOwner(to)),
  ];
}

function raise(from: Grant[], to: Grant[]): Step[] {
  return bundle(without(merge(from, to), from), ({ grantable }) => (grantable ? 'grant with option' : 'grant'));
}

function lower(from: Grant[], to: Grant[]): Step[] {
  const staying = new Set(to.map(slot));
  return bundle(without(merge(from, to), to), (grant) => (staying.has(slot(grant)) ? 'revoke option' : 'revoke'));
}

function bundle(grants: Grant[], actionFor: (grant: Grant) => Step['action']): Step[] {
  const steps = new Map<string, Step>();
  for (const grant of grants) {
    const { grantor, grantee, column } = grant;
    const action = actionFor(grant);
    const key = `${action} ${grantor} ${grantee}`;
    getOrAdd(steps, key, () => ({ action, grantor, grantee, columns: [] })).columns.push(column);
  }
  return [...steps.values()];
}

/** SQL for the steps, which ends in the enforcer's own role. */
export function stepsSql(relation: Relation, steps: Step[], roles: Roles): string[] {
  const statements: string[] = [];
  let current = roles.self;
  const become = (role = roles.self): void => {
    if (role.id !== current.id) statements.push(`SET LOCAL ROLE ${identifier(role.name)}`);
    current = role;
  };
  for (const step of steps) {
    const grantor = roles.get(step.grantor);
    become(grantor && actorFor(relation, grantor, roles));
    statements.push(stepSql(relation, step, roles));
  }
  become(roles.self);
  return statements;
}

function stepSql(relation: Relation, { action, grantee, columns }: Step, roles: Roles): string {
  const names = columns.flatMap((column) => relation.columns[column] ?? []).map(identifier);
  const privilege = columns.includes(WHOLE) ? 'SELECT' : `SELECT (${names.join(', ')})`;
  const what = `${privilege} ON TABLE ${identifier(relation.schema)}.${identifier(relation.name)}`;
  const whom = grantee === PUBLIC ? 'PUBLIC' : identifier(roles.nameOf(grantee));
  switch (action) {
    case 'grant':
      return `GRANT ${what} TO ${whom}`;
    case 'grant with option':
      return `GRANT ${what} TO ${whom} WITH GRANT OPTION`;
    case 'revoke':
      return `REVOKE ${what} FROM ${whom} RESTRICT`;
    case 'revoke option':
      return `REVOKE GRANT OPTION FOR ${what} FROM ${whom} RESTRICT`;
  }
}

/** Changes the grants, reads them back, and puts each relation's entry in the place of its row. */
export async function apply(
  tx: Transaction,
  ledger: Ledger,
  { rows, roles }: { rows: LedgerRow[]; roles: Roles },
  outcomes: Outcome[],
): Promise<void> {
  await applySteps(tx, ledger, roles, outcomes);
  const rowOf = new Map(rows.map((row) => [row.relation, row]));
  for (const { relation, entry } of outcomes) {
    const row = rowOf.get(relation.id);
    if (entry.claims.length > 0) await ledger.save(row, relation, storeEntry(entry, relation, roles));
    else if (row) await ledger.remove(row);
  }
}

async function applySteps(tx: Transaction, ledger: Ledger, roles: Roles, outcomes: Outcome[]): Promise<void> {
  const due = outcomes.filter(({ steps }) => steps.length > 0);
  if (due.length === 0) return;
  tx.giveWay(ledger.flush);
  for (const { relation, steps } of due) {
    await tx.run(stepsSql(relation, steps, roles).join(';\n')).catch((error: unknown) => {
      throw sqlState(error) === '55P03' ? new Locked(relation.id, `${tableLabel(relation)} is locked`) : error;
    });
  }

  // A GRANT or REVOKE that has no effect still succeeds.
  const ids = due.map(({ relation }) => relation.id);
  const after = await readRelations(tx, ids);
  for (const { relation, wanted } of due) {
    const grants = after.get(relation.id)?.grants;
    if (!grants || !sameGrants(grants, wanted)) {
      throw new Interference(`the grants on ${tableLabel(relation)} did not read back as they were set`);
    }
  }
}
