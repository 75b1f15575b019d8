import { HIDES, otherPolicies, SHOWS } from '../../warehouse/postgres/policies.ts';
import { identifier, literal } from '../../warehouse/standard-sql.ts';
import { tableLabel } from '../../warehouse/warehouse.ts';
import { list } from '../sentences.ts';
import { sorted } from '../spared.ts';
import type { Relation } from './catalog.ts';
import { originalGrants, type PostgresEntry } from './entry.ts';
import { PUBLIC } from './grant.ts';
import { bypasses, columnsOf, obstacle, sparedRoles, type Claim } from './privileges.ts';
import { isAmong, type Role, type Roles } from './roles.ts';

/** The policies that hide a table's bad rows. */
export interface Filter {
  conditions: string[];
  /** The names of the roles that see every row. A policy cannot hold OIDs through a dump and restore. */
  spared: string[];
  /** Tripline turned row-level security on, and has to turn it off. */
  isOwn: boolean;
}

export interface StandingFilter extends Filter {
  /** The table's `security.print` once it was made. */
  print: string;
}

/**
 * Whether row-level security is Tripline's to turn off. Turning on what is on already leaves no trace but a new
 * version of the table's row in the catalog. With that and a new policy, it is taken to be the administrator's.
 */
export function ownsSecurity({ security }: Relation, { filter }: PostgresEntry): boolean {
  const isTakenOver = security.isOn && security.hasOthers && !security.isUntouched;
  return (filter?.isOwn === true || security.hasShows) && !isTakenOver;
}

/** Whether the table has the filter that the ledger says. */
export function isIntact({ security }: Relation, { filter }: PostgresEntry): boolean {
  return security.isOn && filter?.print === security.print;
}

/** Whether a filter hides all that another would, from everyone. */
export function covers(one: Filter, other: Filter): boolean {
  return (
    other.conditions.every((condition) => one.conditions.includes(condition)) &&
    one.spared.every((name) => other.spared.includes(name))
  );
}

/** The filter that a table should have under these claims, or why it is blocked instead. With neither, it needs none. */
export function wantedFilter(
  relation: Relation,
  entry: PostgresEntry,
  claims: Claim[],
  roles: Roles,
): { filter?: Filter; refusal?: string } {
  if (!claims.some(({ hides }) => hides)) return {};
  const label = tableLabel(relation);
  if (!claims.every(({ hides }) => hides)) return { refusal: `another contract blocks ${label}` };
  const spared = sparedRoles(relation, claims, roles);
  const original = originalGrants(relation, entry);
  const isReader = (role: Role): boolean =>
    !spared.has(role.id) && !role.name.startsWith('pg_') && columnsOf(role, original, roles).size > 0;
  // Most partitions are read only through their table, whose filter covers them.
  if (claims.every(({ names }) => names.length === 0) && !roles.all.some(isReader)) return {};

  const isOwn = !relation.security.isOn || ownsSecurity(relation, entry);
  const refusal = whyNotFiltered(relation, roles) ?? (isOwn ? whyNotSecured(relation, roles) : undefined);
  if (refusal !== undefined) return { refusal };
  const conditions = sorted(claims.flatMap(({ hides = [] }) => hides));
  return { filter: { conditions, spared: sorted([...spared].map((id) => roles.nameOf(id))), isOwn } };
}

function whyNotFiltered(relation: Relation, roles: Roles): string | undefined {
  const label = tableLabel(relation);
  if (!relation.security.isPossible) return `PostgreSQL hides rows only in its own tables, and ${label} is not one`;
  if (relation.writers.includes(PUBLIC)) return `everyone may write to ${label}, and so would see every row`;
  if (relation.isInPolicy) return `a policy reads ${label}, and could show more rows if some were hidden from it`;
  const owner = roles.get(relation.owner);
  const inTheWay = owner && obstacle(relation, owner, roles);
  return inTheWay && `no policy can be put on ${label}: ${inTheWay}`;
}

/** What turning row-level security on would break. */
function whyNotSecured(relation: Relation, roles: Roles): string | undefined {
  const { security } = relation;
  const label = tableLabel(relation);
  if (security.hasOthers) return `${label} has policies that are not in force, and a filter would put them in force`;
  if (security.isForced && !security.isOn) {
    return `${label} has FORCE ROW LEVEL SECURITY, so a filter would break its owner's COPY`;
  }
  const inserts = (role: Role): boolean => isAmong(role, relation.inserters) || roles.has(role, 'pg_write_all_data');
  const isExempt = (role: Role): boolean => bypasses(role, relation) || role.inherits.includes(relation.owner);
  const copiers = roles.all.filter(
    (role) => role.login && !isExempt(role) && roles.guises(role).some((guise) => inserts(guise) && !isExempt(guise)),
  );
  if (copiers.length === 0) return undefined;
  return (
    `a filter would break COPY into ${label} for ${list(copiers.map(({ name }) => name))}. ` +
    'Load it as its owner, or as a role with BYPASSRLS'
  );
}

export const nameSql = ({ schema, name }: Relation): string => `${identifier(schema)}.${identifier(name)}`;

export const isBad = (conditions: string[]): string => conditions.map((each) => `(${each})`).join(' OR ') || 'false';

/**
 * A test that is made once for a statement, and not for each row. The planner takes a plain subquery to pass half of
 * the rows, and this form to pass nearly all, so readers' plans stay as they were.
 */
const once = (test: string): string => `(SELECT 1 WHERE ${test}) IS NOT NULL`;

/** The statements that give a table the wanted filter, or none. There are none if it is as it should be. */
export function filterSql(relation: Relation, entry: PostgresEntry, wanted: Filter | undefined): string[] {
  const { security } = relation;
  const table = nameSql(relation);
  const drop = (policy: string): string => `DROP POLICY IF EXISTS ${policy} ON ${table}`;
  const dropping = security.print === null ? [] : [drop(HIDES), drop(SHOWS)];
  if (!wanted) {
    const isLeftOn = security.isOn && ownsSecurity(relation, entry);
    return [...dropping, ...(isLeftOn ? [`ALTER TABLE ${table} DISABLE ROW LEVEL SECURITY`] : [])];
  }

  // The roles come first, so that they never pay for the conditions.
  const spared = wanted.spared.map((name) => `${literal(name)}::name`).join(', ');
  const shown = `${once(`current_user = ANY (ARRAY[${spared}])`)} OR (${isBad(wanted.conditions)}) IS NOT TRUE`;
  const standing = isIntact(relation, entry) ? entry.filter : undefined;
  if (standing?.isOwn === wanted.isOwn) {
    const isSame = covers(standing, wanted) && covers(wanted, standing);
    return isSame ? [] : [`ALTER POLICY ${HIDES} ON ${table} USING (${shown})`];
  }
  // Permissive policies add up, so a plain `true` would undo one that an administrator adds, until that is noticed.
  const isAlone = once(`NOT EXISTS (${otherPolicies(`${literal(table)}::regclass`)})`);
  const securing = [
    `CREATE POLICY ${SHOWS} ON ${table} USING (${isAlone})`,
    `ALTER TABLE ${table} ENABLE ROW LEVEL SECURITY`,
  ];
  return [
    ...dropping,
    `CREATE POLICY ${HIDES} ON ${table} AS RESTRICTIVE FOR SELECT USING (${shown})`,
    ...(wanted.isOwn ? securing : []),
  ];
}
