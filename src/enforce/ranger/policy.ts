import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';

/** Ranger's group of everyone. */
export const EVERYONE = 'public';
export const POLICY_TYPES = { access: 0, mask: 1, filter: 2 } as const;
export const PRIORITIES = { normal: 0, override: 1 } as const;

/** Ranger leaves empty lists out of its replies. */
const listOf = <T extends z.ZodType>(element: T): z.ZodType<z.output<T>[]> =>
  z
    .array(element)
    .nullish()
    .transform((list) => list ?? []);

const resource = z.looseObject({ values: listOf(z.string()), isExcludes: z.boolean().nullish() });
const resources = z.record(z.string(), resource);

/** Loose, so that someone else's item can be copied whole. */
const item = z.looseObject({
  users: listOf(z.string()),
  groups: listOf(z.string()),
  roles: listOf(z.string()),
  dataMaskInfo: z.looseObject({ dataMaskType: z.string().nullish() }).nullish(),
  rowFilterInfo: z.looseObject({ filterExpr: z.string().nullish() }).nullish(),
});

export const storedPolicy = z.looseObject({
  id: z.number(),
  guid: z.string().nullish(),
  version: z.number().nullish(),
  name: z.string(),
  description: z.string().nullish(),
  zoneName: z
    .string()
    .nullish()
    .transform((zone) => zone ?? ''),
  isEnabled: z.boolean().default(true),
  policyType: z.number().default(POLICY_TYPES.access),
  policyPriority: z.number().default(PRIORITIES.normal),
  policyLabels: listOf(z.string()),
  options: z.record(z.string(), z.unknown()).nullish(),
  resources: resources.default({}),
  additionalResources: listOf(resources),
  dataMaskPolicyItems: listOf(item),
  rowFilterPolicyItems: listOf(item),
});

export type StoredPolicy = z.output<typeof storedPolicy>;
export type Resources = z.output<typeof resources>;
export type Item = z.output<typeof item>;

const ITEM_LISTS = ['denyPolicyItems', 'denyExceptions', 'dataMaskPolicyItems', 'rowFilterPolicyItems'] as const;

/** What a policy of Tripline's does. */
export interface Effect extends Partial<Record<(typeof ITEM_LISTS)[number], Item[]>> {
  policyType: number;
  policyPriority: number;
  isEnabled: boolean;
  resources: Resources;
}

/** Everything by which a policy could be weakened, or lose its record. */
const COMPARED = [
  ...['name', 'policyLabels', 'options', 'isEnabled', 'policyPriority', 'resources', 'additionalResources'],
  ...['conditions', 'validitySchedules', 'isDenyAllElse', 'policyItems', 'allowExceptions', ...ITEM_LISTS],
];

export function samePolicy(a: object, b: object): boolean {
  const essence = (policy: object): unknown =>
    withoutBlanks(Object.fromEntries(Object.entries(policy).filter(([key]) => COMPARED.includes(key))));
  return isDeepStrictEqual(essence(a), essence(b));
}

/** To Ranger, an absent field is the same as an empty or false one. */
export function withoutBlanks(value: unknown): unknown {
  if (Array.isArray(value)) return value.length === 0 ? undefined : value.map(withoutBlanks);
  if (typeof value !== 'object' || value === null) return value === '' || value === false ? undefined : value;
  const fields = Object.entries(value)
    .map(([key, each]) => [key, withoutBlanks(each) ?? undefined] as const)
    .filter(([, each]) => each !== undefined);
  return fields.length === 0 ? undefined : Object.fromEntries(fields);
}

/** By default it is about reading. Ranger takes the users `{USER}` and `{OWNER}` for anyone and for the owner, so they are left out. */
export function itemFor(users: string[], groups: string[], more: Partial<Item> = {}): Item {
  const named = users.filter((user) => !/^\{(USER|OWNER)\}$/i.test(user));
  return { users: named, groups, roles: [], accesses: [{ type: 'select', isAllowed: true }], ...more };
}

/** Takes out the users and groups that `known` turns down, and the items that are left with nobody. */
export function onlyKnown(effect: Effect, known: (kind: 'user' | 'group', name: string) => boolean): Effect {
  const trimmed = { ...effect };
  for (const key of ITEM_LISTS) {
    trimmed[key] = effect[key]
      ?.map((each) => ({
        ...each,
        users: each.users.filter((name) => known('user', name)),
        groups: each.groups.filter((name) => known('group', name)),
      }))
      .filter(({ users, groups, roles }) => users.length + groups.length + roles.length > 0);
  }
  return trimmed;
}
