import { tableLabel, type TableName } from '../../warehouse/warehouse.ts';
import { Refusal } from '../grants/refusal.ts';
import type { GrantRequest } from '../grants/settings.ts';
import { inScope } from '../scope.ts';
import {
  findOccupants,
  findTable,
  readRelations,
  readRoles,
  readRoutes,
  type Relation,
  type Route,
} from './catalog.ts';
import { loadEntry, type PostgresEntry } from './entry.ts';
import { partRoutes, readUnrefreshed, type Good } from './good.ts';
import { keyOf, PUBLIC } from './grant.ts';
import type { Ledger, LedgerRow } from './ledger.ts';
import type { Facts } from './plan.ts';
import { writersOf } from './privileges.ts';
import type { Roles } from './roles.ts';
import { Interference, type Transaction } from './session.ts';
import { heedingPipeline, isNamed, succeed, type Succession, type SuccessionFacts } from './succession.ts';
import { notePolicyFunctions, readRoutines } from './views.ts';

export interface Survey extends Facts, SuccessionFacts, Succession, Good {
  /** The contract's tables that do not exist. */
  missing: TableName[];
}

/** Reads all that a request's plan depends on. */
export async function survey(tx: Transaction, ledger: Ledger, request: GrantRequest): Promise<Survey> {
  const { contract, tables, scope, producers } = request;
  const roots = new Map<number, string[]>();
  const addRoot = (id: number, name: string): void => {
    roots.set(id, [...new Set([...(roots.get(id) ?? []), name])].sort());
  };
  const missing: TableName[] = [];
  const found: { id: number; label: string }[] = [];
  for (const table of tables) {
    if (!inScope(scope, { ...table, schema: table.schema ?? 'public' })) {
      throw new Refusal(`${tableLabel(table)} is outside the enforcer's scope.`);
    }
    const id = await findTable(tx, table);
    if (id === undefined) missing.push(table);
    else {
      addRoot(id, tableLabel(table));
      found.push({ id, label: tableLabel({ schema: table.schema ?? 'public', name: table.name }) });
    }
  }

  // A table that was renamed or swapped out still holds the bad rows, and its views have followed it.
  const labels = new Set(tables.map(tableLabel));
  const claims = (await ledger.rows([contract])).flatMap(({ relation, entry }) =>
    entry.claims.filter((claim) => claim.contract === contract).map((claim) => ({ ...claim, relation })),
  );
  for (const { relation, names } of claims) {
    for (const name of names) if (relation !== null && labels.has(name)) addRoot(relation, name);
  }

  const allRoutes = await readRoutes(tx, [...roots.keys()]);
  const occupants = await findOccupants(
    tx,
    claims.flatMap(({ place }) => place ?? []),
  );
  const reached = [...allRoutes.map(({ relation }) => relation), ...occupants.values()];
  let rows = await ledger.rows([contract], reached);
  // Whether another contract lets a view stay open depends on tables that this one may not reach.
  const known = new Set([...reached, ...rows.map(({ relation }) => relation)]);
  const further = rows
    .flatMap(({ entry, moved }) => (moved ? [] : entry.claims.flatMap(({ behind = [] }) => behind)))
    .filter((id) => !known.has(id));
  if (further.length > 0) rows = await ledger.rows([contract], [...reached, ...further]);
  const facts = { rows, occupants, ...(await readEntries(tx, rows, reached, producers)) };
  for (const { id, label } of found) {
    const relation = facts.relations.get(id);
    const hasName = relation && tableLabel(relation).toLowerCase() === label.toLowerCase();
    if (!hasName) throw new Interference(`${label} was being replaced`);
  }
  const claimed = new Set(claims.map(({ relation }) => relation));
  const copies = [...facts.relations.values()].flatMap(({ id, kind }) =>
    kind === 'materialized view' && !roots.has(id) && !claimed.has(id) ? id : [],
  );
  const parted = partRoutes(allRoutes, facts.relations, await readUnrefreshed(tx, copies, request.goodAt));
  const held = heldAlong(parted.routes);
  const formerRoots = claims
    .filter(isNamed)
    .flatMap(({ relation, place }) => [relation ?? [], (place && occupants.get(keyOf(place))) ?? []].flat())
    .filter((id) => !roots.has(id));
  const related = heldAlong(formerRoots.length > 0 ? await readRoutes(tx, formerRoots) : []);
  const succession = succeed(facts, {
    contract,
    holds: (relation) => held.has(relation),
    isRelated: (relation) => related.has(relation),
    awaits: ({ names }) => (names.length === 0 ? labels.size > 0 : names.some((name) => labels.has(name))),
  });
  const routines = roots.size > 0 ? await readRoutines(tx, [...facts.relations.values()], request.reads ?? []) : [];
  notePolicyFunctions({ ...facts, routines });
  return { roots, ...parted, routines, missing, ...facts, ...succession };
}

export function heldAlong(routes: Route[]): Set<number> {
  return new Set(routes.filter(({ via }) => via === 'part' || via === 'view').map(({ relation }) => relation));
}

/** The ledger's rows as they apply to today's catalog. `others` are further relations to read. */
export async function readEntries(
  tx: Transaction,
  rows: LedgerRow[],
  others: number[],
  producers: string[] | undefined,
): Promise<Pick<Facts, 'roles' | 'relations' | 'entries'>> {
  const relations = await readRelations(tx, [...others, ...rows.flatMap(({ relation }) => relation ?? [])]);
  const roles = await readRoles(tx);
  if (producers) for (const each of relations.values()) each.writers = producersOf(each, producers, roles);
  const entries = new Map<number, PostgresEntry>();
  for (const row of rows) {
    const relation = row.relation === null ? undefined : relations.get(row.relation);
    if (!relation) continue;
    const entry = loadEntry(row.entry, { roles: row.moved, columns: row.moved }, relation, roles);
    entries.set(relation.id, heedingPipeline(entry, relation, roles));
  }
  return { roles, relations, entries };
}

/** The producers and their members that may write to a relation, by whatever grant. */
function producersOf(relation: Relation, producers: string[], roles: Roles): number[] {
  const writers = writersOf(relation, roles);
  const everywhere = roles.listed(relation.kind === 'table' ? ['pg_write_all_data'] : []);
  const mayWrite = (id: number): boolean => relation.writers.includes(PUBLIC) || writers.has(id) || everywhere.has(id);
  return [...roles.listed(producers)].filter(mayWrite);
}
