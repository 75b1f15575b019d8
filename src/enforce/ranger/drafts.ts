import { isDeepStrictEqual } from 'node:util';
import type { Mask } from '../../contract/model.ts';
import { identifier } from '../../warehouse/standard-sql.ts';
import type { RowFilter } from '../masks.ts';
import { list } from '../sentences.ts';
import { common, sorted } from '../spared.ts';
import {
  EVERYONE,
  itemFor,
  POLICY_TYPES,
  PRIORITIES,
  withoutBlanks,
  type Effect,
  type Item,
  type Resources,
  type StoredPolicy,
} from './policy.ts';
import { LABEL, type Claim, type Slot } from './record.ts';
import { ANY, LEVELS, resourcesOf, type Path, type Service } from './service.ts';

/** A policy as it should be. */
export interface Draft {
  effect: Effect;
  /** What it does, for a person. */
  summary: string;
  /** Where it falls short of the claims, a sentence each. */
  gaps: string[];
}

/** Every claim's checkers, and those whom all the claims spare. */
export function sparedByAll(claims: Claim[]): Claim['spared'] {
  const checkers = claims.flatMap((claim) => claim.checkers);
  return {
    users: sorted([...checkers, ...common(claims.map(({ spared }) => spared.users))]),
    groups: common(claims.map(({ spared }) => spared.groups)),
  };
}

export function everyoneBut({ users, groups }: Claim['spared']): string {
  return users.length + groups.length === 0 ? 'everyone' : `everyone but ${list([...users, ...groups])}`;
}

/** An override deny beats every allow. Its exceptions grant nothing. While rows are hidden, it leaves the table itself. */
export function denyDraft({ type }: Service, { path }: Slot, claims: Claim[], digest: string, hides: boolean): Draft {
  const spared = sparedByAll(claims);
  const table = path.at(-1) ?? '';
  // Trino shows a table's files and partitions, with their lowest and highest values, as `table$files` and the like.
  const tables = [...(hides ? [] : [table]), ...(type === 'trino' ? [`${table}$${ANY}`] : [])];
  // Ranger refuses two policies with the same resources and priority. Beside `*`, another column changes only that.
  const columns = [ANY, `__tripline_${digest}`];
  return {
    effect: {
      policyType: POLICY_TYPES.access,
      policyPriority: PRIORITIES.override,
      isEnabled: true,
      resources: resourcesOf(type, [...path.slice(0, -1), tables, columns]),
      denyPolicyItems: [itemFor([], [EVERYONE])],
      denyExceptions: [itemFor(spared.users, spared.groups)],
    },
    summary: `deny select on ${path.join('.')}${hides ? `$${ANY}` : ''} to ${everyoneBut(spared)}`,
    gaps: [],
  };
}

const custom = (valueExpr: string): Item['dataMaskInfo'] => ({ dataMaskType: 'CUSTOM', valueExpr });
const HIDE = { dataMaskType: 'MASK_NULL' };

/**
 * Ranger's own hash and last-four masks give different text on each engine, and the latter shows a value's length.
 * The column is named outright, since the plugins fill in `{col}` with no quotes.
 */
function masksFor(type: Service['type'], name: string): Record<Mask, Item['dataMaskInfo']> {
  if (type === 'hive') {
    const column = `\`${name.replaceAll('`', '``')}\``;
    return { hide: HIDE, hash: custom(`sha2(${column}, 256)`), last4: custom(`substr(${column}, -4)`) };
  }
  const column = identifier(name);
  return {
    hide: HIDE,
    hash: custom(`cast(lower(to_hex(sha256(to_utf8(${column})))) as {type})`),
    last4: custom(`cast(substr(${column}, -4) as {type})`),
  };
}

/** The plugin runs what follows this as JavaScript. */
export const SCRIPT = '${{';

interface Rules {
  items: Item[];
  summary: string;
  gaps: string[];
  /** Whether a reader who gets this item of someone else's may see what Tripline's would have kept from them. */
  weaker(item: Item): boolean;
}

/** A mask or row filter that takes its place behind those of `rivals`. `seeHidden` are spared a filter that hides rows. */
export function ruleDraft(
  service: Service,
  slot: Slot,
  claims: Claim[],
  digest: string,
  rivals: StoredPolicy[],
  seeHidden: Claim['spared'],
): Draft {
  const masking = slot.kind === 'mask';
  const rules = masking ? maskRules(service, slot, claims) : filterRules(slot, claims, seeHidden);
  const subject = `The ${masking ? 'mask' : 'row filter'} on ${slot.path.join('.')}`;
  const named = (policies: StoredPolicy[]): string => list(policies.map(({ name }) => `"${name}"`));
  const repeated = itemsToRepeat(rivals);
  const weaker = rivals.filter((policy) => itemsOf(policy).some((item) => rules.weaker(item)));

  const gaps = [...rules.gaps];
  if (!repeated) {
    gaps.push(
      `${subject} is switched off, since it could displace one of ${named(rivals)}. Merge those, or give them priority Override.`,
    );
  } else if (weaker.length > 0) {
    gaps.push(
      `${subject} does not hold for the readers named in ${named(weaker)}: Ranger applies only one, and it is theirs.`,
    );
  }

  // Ranger refuses a second normal policy on the same resources. That keeps a new one from landing behind Tripline's
  // unseen, so the resources are made to differ only when one is there already. A token also lowers the policy's rank.
  const apart = rivals.some(({ policyPriority }) => policyPriority === PRIORITIES.normal)
    ? [`{tripline_${digest}}`]
    : [];
  const items = [...(repeated ?? []), ...rules.items];
  return {
    effect: {
      policyType: masking ? POLICY_TYPES.mask : POLICY_TYPES.filter,
      policyPriority: PRIORITIES.normal,
      isEnabled: repeated !== undefined,
      resources: resourcesOf(service.type, [...slot.path.slice(0, -1), [...slot.path.slice(-1), ...apart]]),
      ...(masking ? { dataMaskPolicyItems: items } : { rowFilterPolicyItems: items }),
    },
    summary: rules.summary,
    gaps,
  };
}

function maskRules({ type }: Service, { path }: Slot, claims: Claim[]): Rules {
  // A hash and the last four characters each show something that the other does not.
  const [first = 'hide', ...others] = new Set(claims.map((claim) => claim.mask));
  const mask = others.length === 0 ? first : 'hide';
  const spared = sparedByAll(claims);
  const masked = itemFor([], [EVERYONE], { dataMaskInfo: masksFor(type, path.at(-1) ?? '')[mask] });
  return {
    items: [itemFor(spared.users, spared.groups, { dataMaskInfo: { dataMaskType: 'MASK_NONE' } }), masked],
    summary: `mask ${path.join('.')} (${mask}) for ${everyoneBut(spared)}`,
    gaps: [],
    weaker: (item) =>
      item.dataMaskInfo?.dataMaskType !== HIDE.dataMaskType &&
      !isDeepStrictEqual(outcomeOf(item), outcomeOf(masked)) &&
      namesOthers(item, spared),
  };
}

function namesOthers({ users, groups, roles }: Item, spared: Claim['spared']): boolean {
  return (
    roles.length > 0 ||
    users.some((user) => !spared.users.includes(user)) ||
    groups.some((group) => !spared.groups.includes(group))
  );
}

/**
 * A reader gets one item, so each item holds every filter that its readers may be under: its own outright, and the
 * others if the reader is in their groups. Users come first. A group's item leaves out the groups before it, whose
 * members never reach it. Those who see hidden rows come before the consumers' groups, and everyone else last.
 */
function filterRules({ path }: Slot, claims: Claim[], seeHidden: Claim['spared']): Rules {
  // The checks of a contract that only hides rows are spared no other contract's filters.
  const checkers = sorted(claims.flatMap((claim) => (claim.filters ? claim.checkers : [])));
  const filters = claims.flatMap((claim) => claim.filters ?? []);
  const hiding = sorted(claims.flatMap((claim) => claim.hiding ?? []));
  const spared = hiding.length > 0 ? seeHidden : { users: [], groups: [] };
  const named = sorted([...filters.flatMap(({ audience }) => audience.users), ...spared.users]);
  const grouped = filters.filter(({ audience }) => audience.groups.length > 0);
  const item = (names: string[], groups: string[], parts: string[]): Item =>
    itemFor(names, groups, { rowFilterInfo: { filterExpr: parts.join(' AND ') } });
  const unlessSpared = (filter: string): string =>
    spared.groups.length === 0 ? filter : `(${isMember(spared.groups)} OR ${filter})`;

  const userItems = named
    .filter((user) => !checkers.includes(user))
    .map((user) => {
      const own = filters.filter(({ audience }) => audience.users.includes(user));
      const others = grouped.filter((each) => !own.includes(each));
      const hidden = spared.users.includes(user) ? [] : hiding.map(unlessSpared);
      return item([user], [], [...own.map(outright), ...others.map(ifMember), ...hidden]);
    });
  const groupItems = grouped.map((filter, index) =>
    item([], filter.audience.groups, [outright(filter), ...grouped.slice(index + 1).map(ifMember), ...hiding]),
  );
  const shown = [
    ...filters.map(({ consumer, condition }) => `${consumer} to ${condition}`),
    ...hiding.map((filter) => `${everyoneBut(spared)} to ${filter}`),
  ];
  return {
    items: [
      item(checkers, [], []),
      ...userItems,
      item([], spared.groups, grouped.map(ifMember)),
      ...groupItems,
      ...(hiding.length > 0 ? [item([], [EVERYONE], hiding)] : []),
    ],
    summary: `filter the rows of ${path.join('.')}: ${shown.join('; ')}`,
    gaps: filters
      .filter(({ condition }) => condition.includes(SCRIPT))
      .map(
        ({ consumer }) =>
          `${consumer} gets no rows of ${path.join('.')}: Ranger would run the ${SCRIPT} in its filter as a script.`,
      ),
    weaker: (theirs) => namesOthers(theirs, { users: checkers, groups: [] }),
  };
}

function outright({ condition }: RowFilter): string {
  if (condition.includes(SCRIPT)) return '(1 = 0)';
  // A closing comment must not swallow what follows.
  return `(${condition}${condition.includes('--') ? '\n' : ''})`;
}

function ifMember(filter: RowFilter): string {
  const { groups } = filter.audience;
  return groups.includes(EVERYONE) ? outright(filter) : `(NOT ${isMember(groups)} OR ${outright(filter)})`;
}

/** The plugin fills in true or false, from the groups that it matches items by. If it cannot, the query fails. */
function isMember(groups: string[]): string {
  return `(${SCRIPT}${groups.map((group) => `IS_IN_GROUP('${scriptText(group)}')`).join(' || ')}}})`;
}

/** Capitals are escaped too, since Ranger expands its macros inside quotes. */
function scriptText(text: string): string {
  return text.replace(/[^a-z0-9_-]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Other people's policies that may apply to a path. In doubt, one does. */
export function rivalsOn({ type }: Service, path: Path, policies: StoredPolicy[]): StoredPolicy[] {
  const covers = (resources: Resources): boolean =>
    LEVELS[type].slice(0, path.length).every((level, index) => {
      const [name, resource] = [path[index] ?? ANY, resources[level]];
      if (name === ANY || !resource || resource.values.length === 0) return true;
      // Whether a pattern counts as one depends on the service, so only a plain name surely excludes.
      if (resource.isExcludes) return !resource.values.some((value) => value.toLowerCase() === name);
      return resource.values.some((value) => mayMatch(value, name));
    });
  return policies.filter(
    (policy) => policy.isEnabled && [policy.resources, ...policy.additionalResources].some(covers),
  );
}

/** Tokens such as `{USER}` may stand for anything. */
function mayMatch(value: string, name: string): boolean {
  const pattern = value
    .replace(/\$?\{.*\}|\\/gs, ANY)
    .replace(/[$^.+()[\]{}|]/g, '\\$&')
    .replaceAll('?', '.')
    .replace(/\*+/g, '.*');
  return new RegExp(`^${pattern}$`, 'is').test(name);
}

function itemsOf(policy: StoredPolicy): Item[] {
  return [...policy.dataMaskPolicyItems, ...policy.rowFilterPolicyItems];
}

function outcomeOf({ dataMaskInfo, rowFilterInfo }: Item): unknown {
  return withoutBlanks({ dataMaskInfo, rowFilterInfo });
}

/**
 * The items that Tripline's policy must start with so that it displaces nothing, or undefined if none will do.
 *
 * A reader gets the first item that matches, in the first policy that has one. Tripline's has normal priority, so
 * override and tag policies come before it. The order among normal ones is a score that Ranger does not promise. So
 * their items are repeated ahead of Tripline's, and whichever comes first gives the same answer. That fails only where
 * several of them disagree, since the answer then depends on the order among those.
 */
function itemsToRepeat(rivals: StoredPolicy[]): Item[] | undefined {
  const level = rivals.filter((policy) => policy.policyPriority === PRIORITIES.normal && itemsOf(policy).length > 0);
  // Two of Tripline's would copy each other without end.
  if (level.some(({ policyLabels }) => policyLabels.includes(LABEL))) return undefined;
  const items = level.toSorted((a, b) => a.id - b.id).flatMap(itemsOf);
  const [first, ...rest] = items.map(outcomeOf);
  return level.length <= 1 || rest.every((outcome) => isDeepStrictEqual(outcome, first)) ? items : undefined;
}
