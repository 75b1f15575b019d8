import { getOrAdd } from '../../text/lists.ts';
import { tableLabel } from '../../warehouse/warehouse.ts';
import type { Exception, Preview, Report } from '../enforcer.ts';
import { describeBlock, describeRelease, strangersAmong } from '../grants/report.ts';
import { doubtingWriters, NAME_PRODUCERS } from '../grants/rules.ts';
import type { GrantRequest } from '../grants/settings.ts';
import { about } from '../sentences.ts';
import { sorted } from '../spared.ts';
import type { Relation, Route } from './catalog.ts';
import { originalGrants } from './entry.ts';
import { ownsSecurity } from './filter.ts';
import { leftOpen } from './good.ts';
import { PUBLIC, without, type Grant } from './grant.ts';
import { isDormant, losersOf, type Losses } from './owed.ts';
import { aboutHiding, hiddenBy, isIdlePart } from './hiding.ts';
import { postponed, WRITES_TO, type Facts, type Plan } from './plan.ts';
import { bypasses, writersOf } from './privileges.ts';
import { isAmong, type Role, type Roles } from './roles.ts';
import { COME_BACK } from './session.ts';
import type { Survey } from './survey.ts';
import { failingViews, mayCall, type Routine } from './views.ts';

/** In milliseconds. Each try to change a filter holds the table's readers up for a moment. */
const FILTER_AGAIN = 1000;

export function blockReport(request: GrantRequest, facts: Survey, plan: Plan, selects: WhoSelects): Report {
  const { relations, missing } = facts;
  const held = [...plan.changes.values()].filter(
    (change) => change.isHeld && change.obstacle === undefined && !change.entry.isFiltered && !isIdlePart(change, plan),
  );
  const broken = new Set(failingViews(relations, selects.unblocked));
  const stalled = failingViews(relations, selects.selectors).filter((view) => !broken.has(view));
  const exposed = exposure(request, facts, plan, selects);
  const writers = request.producers ? [] : exposed.spared.filter(({ why }) => why.startsWith(WRITES_TO));
  const hidden = hiddenBy(request, facts, plan);
  const remarks = [
    ...(hidden ? aboutHiding(hidden, exposed.blocked, facts, plan) : []),
    ...about(
      'Still reading, because they may write to it:',
      writers.map(({ who }) => who),
    ),
    ...aboutGood(facts),
    ...aboutTakenOver(facts, plan),
    ...about(
      'There is no role to spare by the name',
      request.exempt.filter((name) => !facts.roles.find(name)),
    ),
  ];
  const blocked = { held: held.map(({ relation }) => relation), missing, reader: 'login', stalled, remarks } as const;
  return unfinished({ ...describeBlock(blocked, exposed), ...(hidden && { hidden }) }, plan);
}

function aboutTakenOver({ entries }: Facts, { changes }: Plan): string[] {
  const tables = [...changes.values()].filter(({ relation, entry }) => {
    const earlier = entries.get(relation.id);
    return earlier?.filter?.isOwn && !entry.filter?.isOwn && !ownsSecurity(relation, earlier);
  });
  return about(
    'Row-level security stays on, since a policy was added meanwhile, for',
    tables.map(({ relation }) => tableLabel(relation)),
  );
}

export function aboutGood(facts: Survey): string[] {
  const open = leftOpen(facts).flatMap((id) => facts.relations.get(id) ?? []);
  const labels = (isCopy: boolean): string[] =>
    open.filter(({ id }) => facts.unrefreshed.has(id) === isCopy).map(tableLabel);
  return [
    ...about('Left open until refreshed, since they hold only rows from before the data went bad:', labels(true)),
    ...about('Left open, since they read the table only through those:', labels(false)),
  ];
}

function unfinished(report: Report, plan: Plan): Report {
  const inUse = [...plan.changes.values()].flatMap(({ relation }) =>
    plan.filters.get(relation.id)?.isWaiting ? relation : [],
  );
  const left = postponed(plan);
  if (left.length + inUse.length === 0) return report;
  const busy = left.filter((relation) => relation.isBusy || !inUse.includes(relation));
  const sentences = [
    ...about('Waiting for an open transaction that is changing', busy.map(tableLabel)),
    ...about('Waiting for running queries to end, to change the filter on', inUse.map(tableLabel)),
    report.detail,
  ];
  // While only a filter waits, the grants keep the bad rows from readers.
  const status = left.length > 0 ? 'partial' : report.status;
  return { ...report, status, detail: sentences.join(' ').trim(), retryIn: busy.length > 0 ? COME_BACK : FILTER_AGAIN };
}

export function releaseReport(
  { contract }: GrantRequest,
  facts: Survey,
  plan: Plan,
  found: Losses | undefined,
): Report {
  const { roles } = facts;
  const changes = [...plan.changes.values()];
  const restored = changes.filter(({ entry }) => entry.claims.length === 0);
  const shut = changes
    .filter(({ entry, obstacle }) => entry.claims.length > 0 && obstacle === undefined)
    .map(({ relation, entry }) => ({ relation, after: entry }));
  const dropped = restored.flatMap(({ entry }) => entry.dropped);
  const regranted = restored
    .flatMap(({ original, wanted }) => without(original, wanted))
    .map(({ grantee }) => roles.nameOf(grantee));
  const heirs = restored.filter(({ entry }) => entry.inherited.length > 0).map(({ relation }) => tableLabel(relation));
  const recent = found?.losses.filter((loss) => loss.recent) ?? [];
  const dormant = found ? recent.filter((loss) => isDormant(loss, found)) : [];
  const unfiltered = restored.filter(({ relation, entry }) => facts.entries.get(relation.id)?.filter && !entry.filter);
  const remarks = [
    ...about(
      'Removed the filter from',
      unfiltered.map(({ relation }) => tableLabel(relation)),
    ),
    ...about('Dropped during the block, so their readers are only kept on record:', dormant.map(tableLabel)),
    ...about('Skipped, as dropped during the block:', dropped),
    ...about('Granted by the owner, as the first grantor no longer can:', regranted),
    ...about('Replaced during the block, and given the grants of the old one:', heirs),
    ...aboutTakenOver(facts, plan),
  ];
  const losses = found ? recent.filter((loss) => !isDormant(loss, found)) : [];
  const lost = { contract, readers: found ? losersOf(losses, found) : [], tables: losses };
  // A table may come back much later, or never, so its readers are named as lost and nothing is left owing.
  const report = describeRelease({ owed: [], restored, shut, remarks, lost });
  const isIdle = changes.length > 0 && changes.every(({ isPostponed }) => isPostponed) && !report.lost;
  return unfinished(isIdle ? { ...report, detail: '' } : report, plan);
}

/** For each relation, the roles that hold SELECT on at least one of its columns. */
export type Selectors = Map<number, Set<number>>;

/** Supabase's roles for the public and for every signed-in user. */
const API_ROLES = ['anon', 'authenticated'];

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
    const holders = getOrAdd(known, grantees.join(), () => new Set(roles.all.filter(selects).map(({ id }) => id)));
    selectors.set(relation.id, holders);
  }
  return selectors;
}

/** The selectors that there would be if nothing were blocked. */
export function unblockedSelectors({ relations, roles, entries }: Facts): Selectors {
  return selectorsUnder(relations, roles, (relation) => originalGrants(relation, entries.get(relation.id)));
}

/** What the server shows, with the block and without it. */
interface WhoSelects {
  selectors: Selectors;
  unblocked: Selectors;
}

/** Sorts those who could read the tables' rows into those shut out, those spared and those who get through. */
export function exposure(request: GrantRequest, facts: Facts, plan: Plan, selects: WhoSelects): Preview {
  const tables = [...plan.spared.keys()].map((root) => exposureOf(root, request, facts, plan, selects));
  const gathered = (list: 'spared' | 'unblockable'): Map<string, Exception> =>
    new Map(tables.flatMap((table) => table[list].map((each) => [each.who, each] as const)));
  const unblockable = gathered('unblockable');
  const blocked = new Set(tables.flatMap((table) => table.blocked));
  return {
    blocked: sorted([...blocked].filter((who) => !unblockable.has(who))),
    spared: [...gathered('spared').values()].filter(({ who }) => !unblockable.has(who) && !blocked.has(who)),
    unblockable: [...unblockable.values()],
  };
}

/** Who will read a table that is missing cannot be told. A superuser is a member of every role, so it does not count. */
export function strangers(
  { exempt }: GrantRequest,
  facts: Survey,
  { unblocked }: WhoSelects,
): Pick<Preview, 'strangers'> {
  const { roles, missing } = facts;
  const readers = [...unblocked.values()];
  return strangersAmong(exempt, (name) => {
    const role = roles.find(name);
    const members = [...roles.listed([name])].filter((id) => id === role?.id || !roles.get(id)?.superuser);
    return members.some((id) => missing.length > 0 || readers.some((some) => some.has(id)));
  });
}

function exposureOf(root: number, request: GrantRequest, facts: Facts, plan: Plan, selects: WhoSelects): Preview {
  const { roles, relations } = facts;
  const sparedHere = plan.spared.get(root) ?? new Map<number, string>();
  const doors = new Map<number, Door>();
  for (const route of facts.routes) {
    const relation = route.root === root ? relations.get(route.relation) : undefined;
    if (relation) doors.set(relation.id, { relation, via: route.via, writers: writersOf(relation, roles) });
  }
  const isChecker = (reader: Role, relation: number): boolean =>
    plan.changes.get(relation)?.entry.claims.some(({ checkers }) => checkers.includes(reader.id)) ?? false;
  const purpose = (reader: Role, door?: Door): string | undefined => {
    if (roles.guises(reader).some(({ superuser }) => superuser)) return 'is a superuser';
    if (isChecker(reader, root) || (door && isChecker(reader, door.relation.id))) return 'runs the checks';
    if (door?.writers.has(reader.id) && !sparedHere.has(reader.id)) return `${WRITES_TO} ${tableLabel(door.relation)}`;
    return sparedHere.get(reader.id);
  };
  const before = openDoors(doors, selects.unblocked, roles);
  const after = openDoors(doors, selects.selectors, roles, plan.filters);
  const leaky = leakyRoutines(facts.routines, roles, after);
  const named = request.exempt.map((name) => roles.find(name));
  const fronts = frontsOf(
    roles,
    (login) => purpose(login) !== undefined && !named.includes(login) && !isChecker(login, root),
  );

  const found: Preview = { blocked: [], spared: [], unblockable: [] };
  const presumed: string[] = [];
  for (const reader of roles.all.filter((role) => role.login || fronts.has(role))) {
    const who = reader.name;
    const guises = roles.guises(reader);
    const ways = guises.flatMap((guise) => after(guise).map((door) => ({ guise, door })));
    const way = ways.find(({ door }) => purpose(reader, door) === undefined);
    const routine = leaky.find((each) => guises.some((guise) => mayCall(guise, each, roles)));
    if (way) {
      const as = way.guise === reader ? '' : `can SET ROLE to ${way.guise.name}, which `;
      found.unblockable.push({ who, why: as + explain(way.guise, way.door, facts, plan) });
    } else if (routine && purpose(reader) === undefined) {
      const why = `may call ${tableLabel(routine)}, a SECURITY DEFINER function that uses the table`;
      found.unblockable.push({ who, why });
    } else if (ways.length > 0) {
      const why = purpose(reader, ways[0]?.door) ?? '';
      const isPresumed = !request.producers && why.startsWith(WRITES_TO);
      const front = isPresumed ? fronts.get(reader) : undefined;
      if (isPresumed) presumed.push(who);
      if (front) found.unblockable.push({ who, why: `${why}, and ${front.name} switches to it: ${NAME_PRODUCERS}` });
      else found.spared.push({ who, why });
    } else if (guises.some((guise) => before(guise).length > 0)) {
      found.blocked.push(who);
    }
  }
  return doubtingWriters(found, presumed);
}

/**
 * An API's login serves each of its users in a role such as `anon`, which it takes by SET ROLE alone. That the login
 * is spared for one such role says nothing of the others, so each counts as a reader. Gives a login for each role.
 */
function frontsOf(roles: Roles, isSparedAsMember: (login: Role) => boolean): Map<Role, Role> {
  const fronts = new Map<Role, Role>();
  for (const login of roles.all.filter((role) => role.login && isSparedAsMember(role))) {
    for (const guise of roles.guises(login)) {
      const isSwitchedTo = !login.inherits.includes(guise.id) || API_ROLES.includes(guise.name);
      if (isSwitchedTo && !guise.login && !guise.name.startsWith('pg_')) fronts.set(guise, login);
    }
  }
  return fronts;
}

/** The routines whose owner gets the rows, by itself or from another such routine. */
function leakyRoutines(routines: Routine[], roles: Roles, doorsOf: (role: Role) => Door[]): Routine[] {
  const owned = (test: (routine: Routine, owner: Role) => boolean): Routine[] =>
    routines.filter((routine) => {
      const owner = roles.get(routine.owner);
      return routine.definer && owner && test(routine, owner);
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

/** Returns a function that lists the doors through which a session in a given role gets the table's bad rows. */
function openDoors(
  doors: Map<number, Door>,
  selectors: Selectors,
  roles: Roles,
  filters?: Plan['filters'],
): (role: Role) => Door[] {
  const known = new Map<Role, Door[]>();
  const holds = (role: number, relation: number): boolean => selectors.get(relation)?.has(role) ?? false;
  return (role) => {
    const yielding = new Map<Door, boolean>();
    // Policies apply if they do to a view's owner, and then go by the session's role.
    const yields = (door: Door | undefined, as = role): boolean => {
      if (!door) return false;
      const { id, kind, owner, sources } = door.relation;
      const filtering = filters?.get(id);
      if (filtering?.holds && door.via === 'part') {
        return bypasses(as, door.relation) || filtering.filter?.spared.includes(role.name) === true;
      }
      if (door.via === 'part' || kind === 'table' || kind === 'materialized view') return true;
      if (!yielding.has(door)) {
        // Views can be made to refer to each other in a circle.
        yielding.set(door, false);
        const reader = kind === 'invoker view' ? role.id : owner;
        const isFed = sources.some((source) => holds(reader, source) && yields(doors.get(source), roles.get(reader)));
        yielding.set(door, isFed);
      }
      return yielding.get(door) === true;
    };
    const isOpen = (door: Door): boolean =>
      holds(role.id, door.relation.id) && roles.mayUse(role, door.relation.schemaUsers) && yields(door);
    return getOrAdd(known, role, () => [...doors.values()].filter(isOpen));
  };
}

function explain(role: Role, { relation, via }: Door, { roles }: Facts, { changes, filters }: Plan): string {
  const label = tableLabel(relation);
  if (roles.readsEverything(role)) {
    const isHiding = [...filters.values()].some(({ holds }) => holds);
    return `has the privileges of pg_read_all_data${isHiding ? `, and reads ${label} unfiltered` : ''}`;
  }
  if (via === 'parent') return `reads the parent table ${label}`;
  if (via === 'view of a parent') return `reads ${label}, a view of a parent table`;
  const change = changes.get(relation.id);
  if (!change?.isHeld) return `reads ${label}, which is outside the enforcer's scope`;
  if (change.isPostponed) return `reads ${label}, which is not blocked yet`;
  if (change.obstacle !== undefined) return `reads ${label}, which cannot be blocked: ${change.obstacle}`;
  if (relation.writers.includes(PUBLIC))
    return `keeps ${label} as a writer, since PUBLIC may write to it: ${NAME_PRODUCERS}`;

  const as = (id: number): string => (id === role.id ? '' : `is a member of ${roles.nameOf(id)}, which `);
  const inherited = (ids: number[]): number | undefined => role.inherits.find((id) => ids.includes(id));
  if (role.inherits.includes(relation.owner)) return `${as(relation.owner)}owns ${label}`;
  const viewOwner = inherited(change.entry.claims.flatMap(({ viewOwners }) => viewOwners));
  if (viewOwner !== undefined) return `${as(viewOwner)}owns a view or function through which the checks read ${label}`;
  const checker = inherited(change.entry.claims.flatMap(({ checkers }) => checkers));
  return checker === undefined ? `still holds SELECT on ${label}` : `${as(checker)}runs the checks`;
}
