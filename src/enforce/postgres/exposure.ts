import { tableLabel } from '../../warehouse/warehouse.ts';
import type { Exception, Preview } from '../enforcer.ts';
import { writersOf } from './access.ts';
import type { Relation, Route } from './catalog.ts';
import { originalGrants } from './entry.ts';
import { PUBLIC, type Grant } from './grant.ts';
import type { Facts, Plan } from './plan.ts';
import { isAmong, type Role, type Roles } from './roles.ts';
import type { Routine } from './routines.ts';

/** For each relation, the roles that hold SELECT on at least one of its columns. */
export type Selectors = Map<number, Set<number>>;

/** A relation on a route from a held table. */
interface Door {
  relation: Relation;
  via: Route['via'];
  /** Who may read it on purpose, beside those who may read the table on purpose. */
  writers: ReadonlySet<number>;
}

/** The selectors that the plan will lead to. */
export function plannedSelectors({ relations, roles }: Facts, { changes }: Plan): Selectors {
  return selectorsUnder(relations, roles, (relation) => changes.get(relation.id)?.wanted ?? relation.grants);
}

function selectorsUnder(relations: Facts['relations'], roles: Roles, grantsOn: (on: Relation) => Grant[]): Selectors {
  const selectors: Selectors = new Map();
  const known = new Map<string, Set<number>>();
  for (const relation of relations.values()) {
    const grantees = grantsOn(relation).map(({ grantee }) => grantee);
    const selects = (role: Role): boolean => roles.readsEverything(role) || isAmong(role, grantees);
    const holders = known.get(grantees.join()) ?? new Set(roles.all.filter(selects).map(({ id }) => id));
    known.set(grantees.join(), holders);
    selectors.set(relation.id, holders);
  }
  return selectors;
}

/** Sorts the logins that could read the tables' rows into those shut out, those spared and those who get through. */
export function exposure(facts: Facts, plan: Plan, selectors: Selectors, routines: Routine[]): Preview {
  const { roles, relations, entries } = facts;
  const unblocked = selectorsUnder(relations, roles, (relation) => {
    const entry = entries.get(relation.id);
    return entry ? originalGrants(relation, entry) : relation.grants;
  });
  const blocked = new Set<string>();
  const spared = new Map<string, string>();
  const unblockable = new Map<string, string>();

  for (const [root, sparedHere] of plan.spared) {
    const doors = new Map<number, Door>();
    for (const route of facts.routes) {
      const relation = route.root === root ? relations.get(route.relation) : undefined;
      if (relation) doors.set(relation.id, { relation, via: route.via, writers: writersOf(relation, roles) });
    }
    const isChecker = (login: Role, relation: number): boolean =>
      plan.changes.get(relation)?.entry.claims.some(({ checkers }) => checkers.includes(login.id)) ?? false;
    const purpose = (login: Role, door?: Door): string | undefined => {
      if (roles.guises(login).some(({ superuser }) => superuser)) return 'is a superuser';
      if (isChecker(login, root) || (door && isChecker(login, door.relation.id))) return 'runs the checks';
      if (door?.writers.has(login.id) && !sparedHere.has(login.id)) return `may write to ${tableLabel(door.relation)}`;
      return sparedHere.get(login.id);
    };
    const [before, after] = [openDoors(doors, unblocked, roles), openDoors(doors, selectors, roles)];
    const leaky = leakyRoutines(routines, roles, after);

    for (const login of roles.all.filter((role) => role.login)) {
      const guises = roles.guises(login);
      const ways = guises.flatMap((guise) => after(guise).map((door) => ({ guise, door })));
      const way = ways.find(({ door }) => purpose(login, door) === undefined);
      const routine = leaky.find((each) => guises.some((guise) => mayCall(guise, each, roles)));
      if (way) {
        const as = way.guise === login ? '' : `can SET ROLE to ${way.guise.name}, which `;
        unblockable.set(login.name, as + explain(way.guise, way.door, facts, plan));
      } else if (routine && purpose(login) === undefined) {
        unblockable.set(login.name, `may call ${tableLabel(routine)}, a SECURITY DEFINER function that uses the table`);
      } else if (ways.length > 0) {
        spared.set(login.name, purpose(login, ways[0]?.door) ?? '');
      } else if (guises.some((guise) => before(guise).length > 0)) {
        blocked.add(login.name);
      }
    }
  }

  const exceptions = (reasons: Map<string, string>): Exception[] => [...reasons].map(([who, why]) => ({ who, why }));
  return {
    blocked: [...blocked].filter((who) => !unblockable.has(who)).sort(),
    spared: exceptions(spared).filter(({ who }) => !unblockable.has(who) && !blocked.has(who)),
    unblockable: exceptions(unblockable),
  };
}

/** The routines whose owner gets the rows, by itself or from another such routine. */
function leakyRoutines(routines: Routine[], roles: Roles, doorsOf: (role: Role) => Door[]): Routine[] {
  const owned = (test: (routine: Routine, owner: Role) => boolean): Routine[] =>
    routines.filter((routine) => {
      const owner = roles.get(routine.owner);
      return owner && test(routine, owner);
    });
  const leaky = new Set(
    owned(({ relations }, owner) => doorsOf(owner).some(({ relation }) => relations.has(relation.id))),
  );
  for (const inner of leaky) {
    for (const outer of owned(({ callees }, owner) => callees.has(inner.id) && mayCall(owner, inner, roles)))
      leaky.add(outer);
  }
  return [...leaky];
}

function mayCall(role: Role, { callers, schemaUsers }: Routine, roles: Roles): boolean {
  return isAmong(role, callers) && roles.mayUse(role, schemaUsers);
}

/** Returns a function that lists the doors through which a session in a given role gets the table's rows. */
function openDoors(doors: Map<number, Door>, selectors: Selectors, roles: Roles): (role: Role) => Door[] {
  const known = new Map<Role, Door[]>();
  const holds = (role: number, relation: number): boolean => selectors.get(relation)?.has(role) ?? false;
  return (role) => {
    const yielding = new Map<Door, boolean>();
    const yields = (door: Door | undefined): boolean => {
      if (!door) return false;
      const { kind, owner, sources } = door.relation;
      if (door.via === 'part' || kind === 'table' || kind === 'materialized view') return true;
      if (!yielding.has(door)) {
        // Views can be made to refer to each other in a circle.
        yielding.set(door, false);
        const reader = kind === 'invoker view' ? role.id : owner;
        const isFed = sources.some((source) => holds(reader, source) && yields(doors.get(source)));
        yielding.set(door, isFed);
      }
      return yielding.get(door) === true;
    };
    const open =
      known.get(role) ??
      [...doors.values()].filter(
        (door) => holds(role.id, door.relation.id) && roles.mayUse(role, door.relation.schemaUsers) && yields(door),
      );
    known.set(role, open);
    return open;
  };
}

function explain(role: Role, { relation, via }: Door, { roles }: Facts, { changes }: Plan): string {
  const label = tableLabel(relation);
  if (roles.readsEverything(role)) return 'has the privileges of pg_read_all_data';
  if (via === 'parent') return `reads the parent table ${label}`;
  if (via === 'view of a parent') return `reads ${label}, a view of a parent table`;
  const change = changes.get(relation.id);
  if (!change?.isHeld) return `reads ${label}, which is outside the enforcer's scope`;
  if (change.obstacle !== undefined) return `reads ${label}, which cannot be blocked: ${change.obstacle}`;
  if (relation.writers.includes(PUBLIC)) return `keeps ${label} as a writer, since PUBLIC may write to it`;

  const as = (id: number): string => (id === role.id ? '' : `is a member of ${roles.nameOf(id)}, which `);
  const inherited = (ids: number[]): number | undefined => role.inherits.find((id) => ids.includes(id));
  if (role.inherits.includes(relation.owner)) return `${as(relation.owner)}owns ${label}`;
  const viewOwner = inherited(relation.viewOwners);
  if (viewOwner !== undefined) return `${as(viewOwner)}owns a view of ${label} and keeps SELECT for it`;
  const checker = inherited(change.entry.claims.flatMap(({ checkers }) => checkers));
  return checker === undefined ? `still holds SELECT on ${label}` : `${as(checker)}runs the checks`;
}
