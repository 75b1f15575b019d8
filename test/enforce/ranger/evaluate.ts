import { literal } from '../../../src/warehouse/standard-sql.ts';

/** How a Ranger plugin decides, given the policies and zones that it has downloaded. */

export const LEVELS = { hive: ['database', 'table', 'column'], trino: ['catalog', 'schema', 'table', 'column'] };

function valueMatches(value, name, { wildcards = true, user = '' } = {}) {
  const pattern = value.replaceAll('{USER}', user).replace(/[\\^$.+()[\]{}|*?]/g, (character) => {
    if (!wildcards || !'*?'.includes(character)) return `\\${character}`;
    return character === '*' ? '.*' : '.';
  });
  return new RegExp(`^${pattern}$`, 'is').test(name);
}

/** The zones that hold a resource, or a part of it. */
export function zonesFor(zones, resource) {
  const holds = (listed) =>
    Object.entries(resource).every(([level, name]) => listed[level]?.some((each) => valueMatches(each, name)) ?? true);
  return Object.keys(zones).filter((zone) => zones[zone].some(holds));
}

function applies(policy, resource, options) {
  const covers = (resources) =>
    Object.entries(resource).every(([level, name]) => {
      const { values, isExcludes = false } = resources[level] ?? { values: [] };
      return values.some((value) => valueMatches(value, name, options)) !== isExcludes;
    });
  const current = (policy.validitySchedules ?? [{}]).some(({ endTime }) => !endTime || new Date(endTime) > new Date());
  return policy.isEnabled && current && [policy.resources, ...(policy.additionalResources ?? [])].some(covers);
}

const namesReader =
  ({ user, groups, access = 'select' }) =>
  (item) =>
    item.accesses.some(({ type }) => [access, 'all'].includes(type)) &&
    (item.users?.some((name) => name === user || name === '{USER}') ||
      item.groups?.some((name) => name === 'public' || groups.includes(name)));

/**
 * The policies that count, in order. Within one priority the order of masks and filters is a score that differs
 * between releases, so `newestFirst` lets a test try both.
 */
function candidates({ type, policies, zones, newestFirst }, policyType, reader, resource) {
  const [zone = ''] = zonesFor(zones, resource);
  const options = { wildcards: type === 'trino' || policyType === 0, user: reader.user };
  const denies = (policy) => Number(policy.denyPolicyItems?.length > 0);
  return policies
    .filter(
      (each) => each.policyType === policyType && (each.zoneName ?? '') === zone && applies(each, resource, options),
    )
    .sort(
      (a, b) =>
        b.policyPriority - a.policyPriority || denies(b) - denies(a) || (newestFirst ? b.id - a.id : a.id - b.id),
    );
}

export function allows(state, reader, resource) {
  const names = (items) => items?.some(namesReader(reader));
  let allowedAt = -1;
  for (const policy of candidates(state, 0, reader, resource)) {
    if (allowedAt > policy.policyPriority) break;
    if (state.denies && names(policy.denyPolicyItems) && !names(policy.denyExceptions)) return false;
    if (names(policy.policyItems) && !names(policy.allowExceptions)) allowedAt = policy.policyPriority;
  }
  return allowedAt >= 0;
}

/** Masks and filters do not stack: the first item that names the reader is the only one. */
function firstItem(state, policyType, reader, resource) {
  return candidates(state, policyType, reader, resource)
    .flatMap((policy) => policy.dataMaskPolicyItems ?? policy.rowFilterPolicyItems ?? [])
    .find(namesReader(reader));
}

/** The SQL that stands in for a column, if any. */
export function maskFor(state, reader, resource) {
  const { dataMaskType = 'MASK_NONE', valueExpr } = firstItem(state, 1, reader, resource)?.dataMaskInfo ?? {};
  const sql = { MASK_NONE: '{col}', MASK_NULL: 'NULL', MASK_HASH: 'sha256({col})', CUSTOM: valueExpr }[dataMaskType];
  // Both plugins fill in the name with no quotes.
  const filled = sql.replaceAll('{col}', resource.column);
  if (state.type === 'trino') return filled.replaceAll('{type}', 'varchar');
  // In Hive double quotes make a text, and backticks a name.
  const quoted = (name) => `"${name.replaceAll('``', '`').replaceAll('"', '""')}"`;
  return filled.replace(/"([^"]*)"|`((?:[^`]|``)*)`/g, (_, text, name) => (name ? quoted(name) : `'${text}'`));
}

/** The filter in DuckDB's SQL. Where `givesGroups`, Trino knows no groups, and its plugin is new enough for scripts. */
export function filterFor(state, reader, resource) {
  const isIn = (call) => {
    const [, text] = /^IS_IN_GROUP\('([^']*)'\)$/.exec(call);
    return reader.groups.includes(JSON.parse(`"${text}"`));
  };
  const { filterExpr } = firstItem(state, 2, reader, resource)?.rowFilterInfo ?? {};
  if (state.type === 'trino' && !state.givesGroups && filterExpr?.includes('${{')) throw new Error('No script engine.');
  const groups = state.givesGroups ? [] : reader.groups;
  return filterExpr
    ?.replace(/\$\{\{(.*?)\}\}/g, (_, script) => String(script.split(' || ').some(isIn)))
    .replaceAll('current_user', () => literal(reader.user))
    .replaceAll('arrays_overlap(current_groups()', () => `list_has_any([${groups.map(literal)}]::varchar[]`);
}
