import { tableLabel, type TableName } from '../../warehouse/warehouse.ts';
import type { Hidden } from '../enforcer.ts';
import type { GrantRequest } from '../grants/settings.ts';
import { about, list } from '../sentences.ts';
import { sorted } from '../spared.ts';
import type { Relation } from './catalog.ts';
import { originalGrants } from './entry.ts';
import { isIntact } from './filter.ts';
import type { Facts, Outcome, Plan } from './plan.ts';
import { bypasses, unfilterable, type Claim } from './privileges.ts';

/** Which ways into a table stay open behind its filter, and which are blocked instead. */

type Hiding = Pick<Claim, 'hides' | 'behind'>;

/** Returns a function that says on what terms the contract lets a relation stay open. With none, it blocks it. */
export function hidingIn(
  { hide = [] }: GrantRequest,
  { roles, roots, routes, relations, entries }: Facts,
  rootsOver: Map<number, number[]>,
): (relation: Relation) => Hiding {
  const hidingsOf = (name: string) => hide.filter(({ table }) => tableLabel(table) === name);
  const isHidden = (root: number): boolean => roots.get(root)?.every((name) => hidingsOf(name).length > 0) === true;
  const onRoute = new Set(routes.map(({ relation }) => relation));
  const inOrder = (ids: number[]): number[] => [...new Set(ids)].sort((one, other) => one - other);
  const known = new Map<Relation, Hiding>();

  function hidingOn(relation: Relation): Hiding {
    if (!known.has(relation)) {
      // Views can be made to refer to each other in a circle.
      known.set(relation, {});
      known.set(relation, termsOf(relation));
    }
    return known.get(relation) ?? {};
  }

  function termsOf(relation: Relation): Hiding {
    const over = rootsOver.get(relation.id);
    if (!over?.every(isHidden)) return {};
    if (relation.kind === 'table' || roots.has(relation.id)) {
      const hidings = over.flatMap((root) => roots.get(root) ?? []).flatMap(hidingsOf);
      const behind = inOrder(over.filter((root) => root !== relation.id));
      return { hides: sorted(hidings.flatMap(({ conditions }) => conditions)), ...(behind.length > 0 && { behind }) };
    }
    const owner = roles.get(relation.owner);
    if (relation.kind === 'materialized view' || !owner || relation.isInPolicy) return {};
    // The owner can read all that is under it anyway.
    const isShared = originalGrants(relation, entries.get(relation.id)).some(({ grantee }) => grantee !== owner.id);
    if (isShared && couldShowMore(relation, relations)) return {};
    const behind: number[] = [];
    for (const id of relation.sources.filter((source) => onRoute.has(source))) {
      const source = relations.get(id);
      const terms = source ? hidingOn(source) : {};
      if (!source || !(terms.hides ?? terms.behind)) return {};
      if (terms.hides && relation.kind === 'view' && bypasses(owner, source)) return {};
      behind.push(...(terms.hides ? [id] : []), ...(terms.behind ?? []));
    }
    return { behind: inOrder(behind) };
  }
  return hidingOn;
}

/** Whether hiding rows under a view could bring out others, which it reads with its owner's rights and has kept back. */
function couldShowMore(view: Relation, relations: Facts['relations']): boolean {
  const under = new Set([view]);
  for (const { kind, mayGainRows, sources } of under) {
    if (kind !== 'view') continue;
    if (mayGainRows) return true;
    for (const source of sources.flatMap((id) => relations.get(id) ?? [])) under.add(source);
  }
  return false;
}

/** Whether a claim lets its relation stay open, given the tables whose filters hold. */
export function isCovered({ id }: Relation, { hides, behind }: Claim, holds: (table: number) => boolean): boolean {
  return (hides ? holds(id) : behind !== undefined) && (behind ?? []).every(holds);
}

/** Whether a table was found with the filter that the ledger says. */
export function stood(table: number, { relations, entries }: Facts): boolean {
  const [relation, entry] = [relations.get(table), entries.get(table)];
  return relation !== undefined && entry !== undefined && isIntact(relation, entry);
}

/** Whether the filter holds on a table that a request leaves alone. */
export const stillHolds = (table: number, facts: Facts): boolean =>
  facts.entries.get(table)?.isFiltered === true && stood(table, facts);

/** A partition of a filtered table that has no readers of its own, and so needs neither a filter nor a block. */
export function isIdlePart({ relation, entry }: Outcome, { changes, filters }: Plan): boolean {
  const isOpenAbove = ({ hides, behind }: Claim): boolean =>
    hides !== undefined && behind?.every((id) => changes.get(id)?.entry.isFiltered) === true;
  return entry.claims.every(isOpenAbove) && entry.taken.length === 0 && !filters.get(relation.id)?.refusal;
}

export function hiddenBy({ hide }: GrantRequest, { roots, routes, relations }: Facts, plan: Plan): Hidden | undefined {
  if (!hide?.length) return undefined;
  const isFiltered = (id: number): boolean => plan.changes.get(id)?.entry.isFiltered === true;
  const tables: TableName[] = [];
  const [open, refusals] = [new Set<number>(), new Set<string>()];
  for (const { table } of hide) {
    const label = tableLabel(table);
    // One that was swapped out under this name is held too, and has another name by now.
    const all = [...roots].flatMap(([id, names]) => (names.includes(label) ? (relations.get(id) ?? []) : []));
    const own = all.find(({ name }) => name.toLowerCase() === table.name.toLowerCase());
    if (!own) continue;
    if (isFiltered(own.id)) {
      tables.push(table);
      for (const { id } of all) open.add(id);
    } else {
      const { refusal, isWaiting } = plan.filters.get(own.id) ?? {};
      const why = isWaiting ? 'is in use, and gets its filter once it is free' : 'is part of a table that is blocked';
      refusals.add(refusal ?? `${label} ${why}`);
    }
  }
  const closed = [...new Set(routes.filter(({ root }) => open.has(root)).map(({ relation }) => relation))]
    .flatMap((id) => plan.changes.get(id) ?? [])
    .filter((each) => each.isHeld && !each.obstacle && !each.entry.isFiltered && !isIdlePart(each, plan))
    .map(({ relation: { schema, name } }) => ({ schema, name }));
  const refusal = [...refusals].map((why) => `Rows cannot be hidden instead, because ${why}.`).join(' ');
  return { tables, closed, ...(refusal && { refusal }) };
}

/** `readers` are all who are kept from the bad rows. */
export function aboutHiding({ tables, refusal }: Hidden, readers: string[], { roles }: Facts, plan: Plan): string[] {
  const shut = [...plan.changes.values()]
    .filter(({ entry }) => entry.isFiltered)
    .flatMap(({ relation, original, entry }) => unfilterable(relation, original, entry.claims, roles))
    .map(({ name }) => name);
  const whom = list(readers.filter((name) => !shut.includes(name))) || 'no login';
  return [
    ...(tables.length > 0 ? [`Hid the bad rows of ${list(tables.map(tableLabel))} from ${whom}.`] : []),
    ...about('Blocked instead, since no filter holds for a role with BYPASSRLS:', shut),
    ...(refusal === undefined ? [] : [refusal]),
  ];
}
