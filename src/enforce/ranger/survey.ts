import { isDeepStrictEqual } from 'node:util';
import { BLOCKED_BY_ANOTHER, isSameTable } from '../filters.ts';
import { list } from '../sentences.ts';
import { sorted } from '../spared.ts';
import { denyDraft, rivalsOn, ruleDraft, sparedByAll, type Draft } from './drafts.ts';
import { POLICY_TYPES, type StoredPolicy } from './policy.ts';
import {
  describedHolders,
  digestOf,
  isDeny,
  isUnreadable,
  kindOf,
  markings,
  nameOf,
  recordOf,
  type Claim,
  type PolicyRecord,
  type Slot,
} from './record.ts';
import type { Path, Service } from './service.ts';

export interface Wish {
  slot: Slot;
  claim: Claim;
}

/** All that one contract wants of some kinds of policy. */
export interface Demand {
  contract: string;
  kinds: Slot['kind'][];
  wishes: Wish[];
  /** Set once every plugin has the filters that hide rows. Until then, a table that is denied stays so. */
  opens?: boolean;
}

export interface Placement extends Draft {
  slot: Slot;
  zone: string;
  markings: ReturnType<typeof markings>;
  claims: Claim[];
  stored: StoredPolicy | undefined;
}

/** The policies that should be there, and those of Tripline's that should not. */
export interface Survey {
  placements: Placement[];
  surplus: StoredPolicy[];
  /** Those in the way whose record cannot be read. Nobody knows who else needs them, so they are left as they are. */
  unreadable: StoredPolicy[];
  /** Why a table that has or wants a filter that hides rows is denied instead, by its path with dots. */
  unhidden: Map<string, string>;
  /** Whether a table is denied only because the demand does not open it yet. */
  isWaiting: boolean;
}

interface RangerFacts {
  enforcer: string;
  service: Service;
  own: StoredPolicy[];
  /** Other people's masks and row filters. */
  foreign(): Promise<StoredPolicy[]>;
  /** The row filters of the service's tag service. Which tables have their tags is not known. */
  tagFilters(): Promise<StoredPolicy[]>;
  zones(path: Path): Promise<string[]>;
}

/** One slot as it should be, and the policies that stand in it. */
interface Place {
  slot: Slot;
  claims: Claim[];
  stored: StoredPolicy[];
}

/** Works out the policies that the contract has or wants a part in, with the other contracts' parts kept. */
export async function survey(facts: RangerFacts, demand: Demand): Promise<Survey> {
  const { enforcer } = facts;
  const { contract, kinds, wishes } = demand;
  const own = facts.own.map((policy) => ({ policy, record: recordOf(policy) }));
  const isAsked = (slot: Slot, claim: Claim): boolean =>
    claim.contract === contract && kinds.includes(kindOf(slot, claim));
  const records = own.flatMap(({ record }) => record ?? []);
  const concerned = [...wishes, ...records.filter(({ slot, claims }) => claims.some((each) => isAsked(slot, each)))];
  const slots = new Map(concerned.map(({ slot }) => [nameOf(enforcer, slot), slot]));

  function placeOf(slot: Slot): Place {
    const name = nameOf(enforcer, slot);
    const here = (each: Wish | PolicyRecord): boolean =>
      each.slot.path.at(-1) === slot.path.at(-1) && nameOf(enforcer, each.slot) === name;
    const others = records.filter(here).flatMap(({ claims }) => claims.filter((each) => !isAsked(slot, each)));
    const stored = own.filter(({ policy, record }) => (record ? here(record) : policy.name === name));
    const claims = inOrder([...others, ...wishes.filter(here).map(({ claim }) => claim)]);
    return { slot, claims, stored: stored.map(({ policy }) => policy) };
  }

  const found: Survey = { placements: [], surplus: [], unreadable: [], unhidden: new Map(), isWaiting: false };
  /** Whether the slot's policy can be rebuilt. One with no record can be only by the one request that it came from. */
  function isKnown({ slot, stored }: Place): boolean {
    const unreadable = stored.filter((policy) => !recordOf(policy));
    const isOnlyHolder = (policy: StoredPolicy): boolean =>
      kinds.includes(slot.kind) && isDeepStrictEqual(describedHolders(policy), [contract]);
    if (unreadable.every(isOnlyHolder)) return true;
    found.unreadable.push(...unreadable);
    return false;
  }
  async function place({ slot, claims, stored }: Place, terms: Terms): Promise<void> {
    const name = nameOf(enforcer, slot);
    const placements: Placement[] = [];
    for (const zone of claims.length === 0 ? [] : await zonesFor(facts, slot)) {
      const inZone = stored.filter(({ zoneName }) => zoneName === zone);
      const kept = inZone.find((policy) => policy.name === name) ?? inZone[0];
      const draft = await draftOf(facts, slot, claims, zone, terms);
      const marks = markings({ enforcer, slot, claims }, kept);
      placements.push({ ...draft, slot, zone, claims, markings: marks, stored: kept });
    }
    // A deny shuts the table before its filter changes, and leaves the table only once that is there.
    if (slot.kind === 'block' && !terms.hides) found.placements.unshift(...placements);
    else found.placements.push(...placements);
    for (const policy of stored.filter((one) => !placements.some((each) => each.stored === one)))
      found[recordOf(policy) ? 'surplus' : 'unreadable'].push(policy);
  }

  const done = new Set<string>();
  for (const [name, slot] of slots) {
    if (done.has(name)) continue;
    const { path } = slot;
    const parts = ['block', 'filter', 'deletes'].includes(slot.kind) && {
      deny: placeOf({ kind: 'block', path }),
      filter: placeOf({ kind: 'filter', path }),
      deletes: placeOf({ kind: 'deletes', path }),
    };
    if (!parts || !isHiding(parts.deny, parts.filter)) {
      const alone = placeOf(slot);
      if (isKnown(alone)) await place(alone, { hides: false, seeHidden: sparedByAll([]) });
      continue;
    }

    // Whether a table's deny may leave it open turns on its filter, so they are worked out together.
    const { deny, filter, deletes } = parts;
    for (const each of [deny, filter, deletes]) done.add(nameOf(enforcer, each.slot));
    const isFiltered = isKnown(filter);
    const refusal = await whyNotHide(facts, filter.slot);
    const claims = filter.claims.filter(({ hiding }) => hiding === undefined || refusal === undefined);
    const hiders = isFiltered ? claims.filter(({ hiding }) => hiding !== undefined) : [];
    const allHide = deny.claims.every((claim) =>
      hiders.some((each) => each.contract === claim.contract && isSameTable(each.table, claim.table)),
    );
    const mayOpen = kinds.includes('block') && (demand.opens || !deny.claims.some((each) => isAsked(deny.slot, each)));
    const waits = allHide && !mayOpen && deny.stored.some((policy) => shuts(policy, path));
    found.isWaiting ||= waits;
    if (!allHide) found.unhidden.set(path.join('.'), refusal ?? BLOCKED_BY_ANOTHER);
    const terms = { hides: allHide && !waits, seeHidden: sparedByAll([...deny.claims, ...hiders]) };
    if (isFiltered) await place({ ...filter, claims }, terms);
    if (isKnown(deny)) await place(deny, terms);
    // Last, or each request would make and delete it while Ranger refuses the filter.
    if (isKnown(deletes)) await place({ ...deletes, claims: refusal === undefined ? deletes.claims : [] }, terms);
  }

  // One that names no holders may be this contract's, so its release cannot be called done.
  for (const { policy, record } of own) {
    if (record || slots.has(policy.name) || done.has(policy.name) || !isUnreadable(enforcer, kinds, policy)) continue;
    if (describedHolders(policy)?.includes(contract) ?? wishes.length === 0) found.unreadable.push(policy);
  }
  return found;
}

const shuts = ({ resources }: StoredPolicy, path: Path): boolean =>
  resources.table?.values.includes(path.at(-1) ?? '') ?? false;

/** Whether a table's rows are hidden, or are to be. */
function isHiding(deny: Place, filter: Place): boolean {
  const claims = [...filter.claims, ...filter.stored.flatMap((policy) => recordOf(policy)?.claims ?? [])];
  return claims.some(({ hiding }) => hiding !== undefined) || deny.stored.some((each) => !shuts(each, deny.slot.path));
}

/** Someone else's filter would either take the place of one that hides rows, or lose its own. */
async function whyNotHide(facts: RangerFacts, { kind, path }: Slot): Promise<string | undefined> {
  const zones = await facts.zones(path);
  const rivals = await Promise.all(zones.map((zone) => rivalsAt(facts, { kind, path }, zone)));
  const names = [...rivals.flat(), ...(await facts.tagFilters())]
    .filter(({ isEnabled, rowFilterPolicyItems }) => isEnabled && rowFilterPolicyItems.length > 0)
    .map(({ name }) => `"${name}"`);
  if (names.length === 0) return undefined;
  return `Ranger gives a reader only one row filter, and ${list(names)} may have one for ${path.join('.')}.`;
}

/** What a table's deny and its filter must know of each other. */
interface Terms {
  hides: boolean;
  seeHidden: Claim['spared'];
}

async function draftOf(facts: RangerFacts, slot: Slot, claims: Claim[], zone: string, terms: Terms): Promise<Draft> {
  const digest = digestOf(facts.enforcer, slot);
  if (isDeny(slot.kind)) return denyDraft(facts.service, slot, claims, digest, terms.hides);
  return ruleDraft(facts.service, slot, claims, digest, await rivalsAt(facts, slot, zone), terms.seeHidden);
}

async function rivalsAt(facts: RangerFacts, { kind, path }: Slot, zone: string): Promise<StoredPolicy[]> {
  const type = kind === 'mask' ? POLICY_TYPES.mask : POLICY_TYPES.filter;
  const peers = (await facts.foreign()).filter((each) => each.policyType === type && each.zoneName === zone);
  return rivalsOn(facts.service, path, peers);
}

/** A zone that lists a Trino table by name does not hold its `$files` and the like, which a deny must cover too. */
async function zonesFor(facts: RangerFacts, { kind, path }: Slot): Promise<string[]> {
  const zones = await facts.zones(path);
  if (!isDeny(kind) || facts.service.type !== 'trino') return zones;
  return sorted([...zones, ...(await facts.zones([...path.slice(0, -1), `${path.at(-1) ?? ''}$files`]))]);
}

/** Each once and in a fixed order, so that contracts on one table do not rewrite its policy in turn. */
function inOrder(claims: Claim[]): Claim[] {
  const key = ({ contract, table, mask, filters, spared, hiding }: Claim): string =>
    JSON.stringify([contract, table.database, table.schema, table.name, mask, filters, spared, hiding]);
  return [...new Map(claims.map((claim) => [key(claim), claim]))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, claim]) => claim);
}
