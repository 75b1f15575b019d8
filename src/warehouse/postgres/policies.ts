/** The policies with which the enforcer hides rows, as far as the checks have to know them. */

/** Restrictive. It lists by name the roles that see every row. */
export const HIDES = 'tripline_hides';
/** Permissive, on a table that had no row-level security. It shows every row for as long as nobody adds a policy. */
export const SHOWS = 'tripline_shows';

/** SQL for the policies on a table that are not the enforcer's. */
export const otherPolicies = (table: string): string =>
  `SELECT FROM pg_catalog.pg_policy other WHERE other.polrelid = ${table} AND other.polname NOT IN ('${HIDES}', '${SHOWS}')`;

/** SQL for whether a table has row-level security only to hide bad rows. */
export const onlyHides = (table: string): string =>
  `(EXISTS (SELECT FROM pg_policy own WHERE own.polrelid = ${table} AND own.polname = '${SHOWS}')
    AND NOT EXISTS (${otherPolicies(table)}))`;

/** SQL for whether a row of `pg_policy`, whose condition reads `qual`, keeps no row from the present role. */
export const passesAll = (qual: string): string => `CASE polname
  WHEN '${SHOWS}' THEN NOT EXISTS (${otherPolicies('pg_policy.polrelid')})
  WHEN '${HIDES}' THEN strpos(${qual}, '''' || replace(current_user, '''', '''''') || '''::name') > 0
  ELSE ${qual} = 'true' END`;
