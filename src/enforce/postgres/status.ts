import { HIDES } from '../../warehouse/postgres/policies.ts';
import { identifier } from '../../warehouse/standard-sql.ts';
import { finding, type Finding } from '../../warehouse/warehouse.ts';
import type { Transaction } from './session.ts';

export const STATUS = 'status';

/** SQL for whether a table that the ledger's row `l`, a view's or its own, rests on has lost its filter. */
const lostFilter = (schema: string): string => `EXISTS (
  SELECT FROM ${schema}.ledger_relations under
  WHERE under.origin = l.origin AND under.entry ? 'filter'
    AND under.relation = ANY(l.relation || ARRAY(SELECT jsonb_path_query(l.entry, '$.claims[*].behind[*]')::int8::oid
      WHERE c.relkind = 'v'))
    AND NOT EXISTS (SELECT FROM pg_namespace home JOIN pg_class t ON t.relnamespace = home.oid JOIN pg_policy ON polrelid = t.oid
      WHERE home.nspname = under.schema::name AND t.relname = under.name::name AND t.relrowsecurity AND polname = '${HIDES}'))`;

/** SQL for whether the relation `c` has been granted again to someone from whom `l` took it. */
const IS_GRANTED_AGAIN = `EXISTS (
  SELECT FROM (SELECT c.relacl AS items UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped) lists,
    aclexplode(items) acl, jsonb_build_array(jsonb_build_object('grantee',
      jsonb_build_object('name', CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(acl.grantee) END))) theirs
  WHERE privilege_type = 'SELECT' AND l.entry->'taken' @> theirs AND NOT l.entry->'lent' @> theirs
    AND NOT jsonb_path_query_array(l.entry, '$.claims[*].spared[*].name') ? pg_get_userbyid(acl.grantee)
    AND NOT jsonb_path_query_array(l.entry, '$.claims[*].checkers[*].name') ? pg_get_userbyid(acl.grantee))`;

/**
 * What readers may know of the blocks. It goes by names, which hold after a dump and restore too. A login sees the
 * relations that it can read, or could but for a revoked grant. The ledger may be behind a rebuild, so `state` also asks
 * the catalog. `OFFSET 0` keeps even a harmless test of a reader's from reaching the other rows, since EXPLAIN ANALYZE
 * would count those that pass it.
 */
const statusSql = (schema: string): string => `
  SELECT l.schema AS table_schema, l.name AS table_name,
    CASE WHEN NOT can_read THEN 'blocked' WHEN is_filtered AND ${lostFilter(schema)} OR ${IS_GRANTED_AGAIN} THEN 'reopened'
      WHEN is_filtered THEN 'rows hidden' ELSE 'blocked' END AS state,
    can_read AND (me.rolsuper OR CASE WHEN c.relkind = 'v' THEN is_spared
      ELSE NOT is_filtered OR me.rolbypassrls OR l.entry#>'{filter,spared}' ? me.rolname END) AS spared,
    told.reason, lists.checks, told.since, told.until, lists.contact, told.link
  FROM ${schema}.ledger_relations l
  JOIN pg_namespace n ON n.nspname = l.schema::name JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = l.name::name
  JOIN pg_roles me ON me.rolname = current_user,
  LATERAL (SELECT l.entry ? 'isFiltered' AS is_filtered, has_any_column_privilege(c.oid, 'SELECT') AS can_read,
    jsonb_build_array(jsonb_build_object('name', me.rolname)) AS mine) own,
  LATERAL (
    SELECT bool_and(claim->'spared' @> mine) OR bool_or(claim->'checkers' @> mine) AS is_spared,
      bool_and(claim ? 'hides' AND claim->'names' = '[]') AS is_part
    FROM jsonb_array_elements(l.entry->'claims') claim) claims,
  LATERAL (
    SELECT string_agg(DISTINCT rule->>'reason', ' ') AS reason,
      min(coalesce((rule#>>'{notice,since}')::timestamptz, since)) AS since,
      CASE WHEN bool_and(rule#>>'{notice,until}' IS NOT NULL) THEN max((rule#>>'{notice,until}')::timestamptz) END AS until,
      (array_agg(rule#>>'{notice,link}' ORDER BY since, contract))[1] AS link, array_agg(rule->'notice') AS notices,
      array_agg(CASE WHEN rule ? 'checksOn' THEN rule->'checksOn'->l.relation::text ELSE rule#>'{notice,checks}' END) AS failed
    FROM ${schema}.ledger_holds LEFT JOIN ${schema}.ledger_rules USING (contract) WHERE contract = ANY(l.contracts)) told,
  LATERAL (SELECT
    ARRAY(SELECT DISTINCT jsonb_array_elements_text(ids) FROM unnest(failed) ids ORDER BY 1) AS checks,
    ARRAY(SELECT DISTINCT jsonb_array_elements_text(notice->'contact') FROM unnest(notices) notice ORDER BY 1) AS contact) lists
  WHERE has_schema_privilege(n.oid, 'USAGE') AND (is_filtered OR NOT is_part OR l.entry->'taken' <> '[]')
    AND (can_read OR EXISTS (SELECT FROM jsonb_array_elements(l.entry->'taken') taken
      WHERE taken#>>'{grantee,id}' = '0'
        OR EXISTS (SELECT FROM pg_roles WHERE rolname = (taken#>>'{grantee,name}')::name AND pg_has_role(oid, 'USAGE'))))
  OFFSET 0`;

/** Makes the view, unless something has its name. It belongs to the ledger's owner. */
export async function installStatus(tx: Transaction, name: string): Promise<void> {
  const schema = identifier(name);
  const view = `${schema}.${STATUS}`;
  const [missing] = await tx.rows<{ owner: string }>(
    'SELECT relowner::regrole::text AS owner FROM pg_class WHERE oid = $1::regclass AND to_regclass($2) IS NULL',
    [`${schema}.ledger_version`, view],
  );
  if (!missing) return;
  await tx.run(`
    CREATE VIEW ${view} WITH (security_barrier) AS ${statusSql(schema)};
    COMMENT ON VIEW ${view} IS 'The tables and views of yours that Tripline blocks, or in which it hides rows, and why.';
    GRANT SELECT ON ${view} TO PUBLIC;
    ALTER VIEW ${view} OWNER TO ${missing.owner}`);
}

/** Tripline opens the ledger's schema to everyone only where it holds nothing else. */
export async function diagnoseStatus(tx: Transaction, name: string): Promise<Finding[]> {
  const closed = await tx.rows("SELECT WHERE NOT has_schema_privilege('public', $1::text, 'USAGE')", [name]);
  const remedy = `If all else in that schema may be reached, run: GRANT USAGE ON SCHEMA ${name} TO PUBLIC`;
  return closed.map(() => finding('warning', `Not every login can read ${name}.${STATUS}. ${remedy}`));
}
