import { HIDES, otherPolicies, SHOWS } from '../../warehouse/postgres/policies.ts';
import { tableLabel, type TableName } from '../../warehouse/warehouse.ts';
import { matching } from '../grants/names.ts';
import { Refusal } from '../grants/refusal.ts';
import { keyOf, type Grant, type Name } from './grant.ts';
import { Roles, type Role } from './roles.ts';
import type { Transaction } from './session.ts';

export interface Relation {
  id: number;
  schema: string;
  name: string;
  /** An `invoker view` reads its sources with the reader's own privileges. */
  kind: 'table' | 'view' | 'invoker view' | 'materialized view';
  owner: number;
  /** Names by column number. */
  columns: Record<number, string>;
  grants: Grant[];
  /** The grantees, other than the owner, of INSERT, UPDATE or DELETE. TRUNCATE needs no SELECT, and loads nothing. */
  writers: number[];
  /** The grantees of INSERT. */
  inserters: number[];
  security: Security;
  /** The roles to which default privileges give SELECT on whatever its owner creates in its schema. */
  defaultReaders: number[];
  /** The grantees of USAGE on its schema. */
  schemaUsers: number[];
  /** The relations that a view selects from. */
  sources: number[];
  /** A view that may gain rows when a source loses some, as one with NOT EXISTS or LIMIT does. */
  mayGainRows: boolean;
  /** The policy of another table reads it, to decide which of that table's rows to show. */
  isInPolicy: boolean;
  /** Differs once a view has been redefined, a materialized view refreshed, or a table's row-level security changed. */
  stamp: string;
  /** An open transaction has changed it, so that a GRANT would wait, or keeps it from being told who may write to it. */
  isBusy: boolean;
}

/** A relation's row-level security. */
interface Security {
  /** Views and foreign tables can have none. */
  isPossible: boolean;
  isOn: boolean;
  isForced: boolean;
  /** It has policies that are not Tripline's. */
  hasOthers: boolean;
  /** It has the policy that Tripline makes when it turns row-level security on. */
  hasShows: boolean;
  /** Its row in `pg_class` has not been written since then. */
  isUntouched: boolean;
  /** Stands for all that Tripline's policies on it say. Null if it has none. */
  print: string | null;
}

/** A relation in which rows of the table `root` can be seen. */
export interface Route {
  root: number;
  relation: number;
  /** A `part` is the table itself, a partition or a child. A `view` draws on a part, however indirectly. */
  via: 'part' | 'view' | 'parent' | 'view of a parent';
}

/** SQL for the views `v` that select from each relation `d.refobjid`. */
export const READS = `(pg_depend d JOIN pg_rewrite w ON d.classid = 'pg_rewrite'::regclass AND w.oid = d.objid
  AND d.refclassid = 'pg_class'::regclass AND w.ev_type = '1' AND w.ev_class <> d.refobjid
  JOIN pg_class v ON v.oid = w.ev_class AND v.relpersistence <> 't')`;

/** SQL for the `stamp` of the relation `c`. */
export const STAMP = `CASE c.relkind WHEN 'm' THEN c.xmin::text
  WHEN 'v' THEN concat((SELECT xmin FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '1'), c.reloptions)
  ELSE concat(c.relrowsecurity, c.relforcerowsecurity,
    (SELECT string_agg(concat(oid, ':', xmin), ',' ORDER BY oid) FROM pg_policy WHERE polrelid = c.oid)) END`;

/** SQL for the `security` of the relation `c`. `pg_get_expr` would wait for the table's lock. */
const SECURITY = `(
  SELECT jsonb_build_object('isPossible', c.relkind IN ('r', 'p'), 'isOn', c.relrowsecurity,
    'isForced', c.relforcerowsecurity, 'hasOthers', EXISTS (${otherPolicies('c.oid')}),
    'hasShows', count(*) FILTER (WHERE polname = '${SHOWS}') > 0,
    'isUntouched', count(*) FILTER (WHERE polname = '${SHOWS}' AND p.xmin = c.xmin) > 0,
    'print', encode(sha256(convert_to(
      string_agg(concat(polname, polcmd, polpermissive, polroles, polqual, polwithcheck), ' ' ORDER BY polname), 'UTF8')), 'hex'))
  FROM pg_policy p WHERE polrelid = c.oid AND polname IN ('${HIDES}', '${SHOWS}'))`;

/** SQL for `mayGainRows` of the relation `c`. It goes by the parse tree, since `pg_get_viewdef` would wait for locks. */
const MAY_GAIN_ROWS = `EXISTS (SELECT FROM pg_rewrite, concat(ev_action) tree WHERE ev_class = c.oid AND ev_type = '1' AND (
  tree ~ '[{](SUBLINK|WINDOWFUNC|SETOPERATIONSTMT :op 3) |:(limitCount|havingQual) [{]|:hasDistinctOn true'
  OR tree ~ '[{]JOINEXPR :jointype [1-9]' AND tree ~ '[{](NULLTEST|COALESCEEXPR|DISTINCTEXPR|BOOLEANTEST) '))`;

const IS_INVOKER = `EXISTS (SELECT FROM pg_options_to_table(c.reloptions)
  WHERE CASE option_name WHEN 'security_invoker' THEN option_value::bool END)`;

/** SQL for the grantees of USAGE on the schema `n`. */
export const SCHEMA_USERS = `ARRAY(SELECT grantee::int8 FROM aclexplode(coalesce(n.nspacl, acldefault('n', n.nspowner)))
  WHERE privilege_type = 'USAGE')`;

export async function readRoles(tx: Transaction): Promise<Roles> {
  // A superuser passes every test of membership, which says nothing about the groups that it was put in.
  const groups = (test: string): string => `r.oid::int8 || ARRAY(
    SELECT g.oid::int8 FROM groups g WHERE NOT r.rolsuper AND g.oid <> r.oid AND pg_has_role(r.oid, g.oid, ${test}))`;
  const all = await tx.rows<Role & { self: boolean }>(`
    WITH groups AS MATERIALIZED (
      SELECT roleid AS oid FROM pg_auth_members UNION SELECT oid FROM pg_roles WHERE rolname = 'pg_database_owner'),
    here AS MATERIALIZED (
      SELECT oid, CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END AS test
      FROM pg_database WHERE datname = current_database())
    SELECT r.oid::int8 AS id, r.rolname AS name, r.rolsuper AS superuser, r.rolbypassrls AS "bypassesPolicies",
      r.rolname = current_user AS self,
      r.rolcanlogin AND has_database_privilege(r.oid, here.oid, 'CONNECT') AS login,
      ${groups("'USAGE'")} AS inherits, ${groups('here.test')} AS becomes,
      (SELECT substr(setting, 6) FROM pg_db_role_setting, unnest(setconfig) setting
        WHERE setrole = r.oid AND setdatabase IN (0, here.oid) AND setting LIKE 'role=%'
        ORDER BY setdatabase DESC LIMIT 1) AS "startsAs"
    FROM pg_roles r, here ORDER BY r.rolname`);
  const self = all.find((role) => role.self);
  if (!self) throw new Refusal("The enforcer's own role no longer exists.");
  return new Roles(all, self);
}

/** The OID of a table, or undefined if there is none of that name. */
export async function findTable(tx: Transaction, table: TableName): Promise<number | undefined> {
  const label = tableLabel(table);
  if (table.database !== undefined) {
    const databases = await tx.rows<{ name: string; here: boolean }>(
      'SELECT datname AS name, datname = current_database() AS here FROM pg_database',
    );
    const named = matching(databases, table.database, ({ name }) => name);
    if (named.length !== 1 || !named[0]?.here) {
      throw new Refusal(`${label} is in the database ${table.database}. Point the enforcer's url at that database.`);
    }
  }
  const schema = table.schema ?? 'public';
  const candidates = await tx.rows<{ id: number; schema: string; name: string }>(
    `SELECT c.oid::int8 AS id, n.nspname AS schema, c.relname AS name
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
     WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
       AND lower(n.nspname::text COLLATE "default") = lower($1) AND lower(c.relname::text COLLATE "default") = lower($2)`,
    [schema, table.name],
  );
  const inSchema = matching(candidates, schema, (each) => each.schema);
  const found = matching(inSchema, table.name, (each) => each.name);
  if (found.length > 1) {
    throw new Refusal(`${label} could be ${found.map(tableLabel).join(' or ')}. Spell it as the database does.`);
  }
  if (found[0] && /^(pg_|information_schema$)/.test(found[0].schema)) {
    throw new Refusal(`${label} belongs to PostgreSQL itself, and is never blocked.`);
  }
  return found[0]?.id;
}

/** The relations that have exactly these names, by `keyOf`. */
export async function findOccupants(tx: Transaction, names: Name[]): Promise<Map<string, number>> {
  if (names.length === 0) return new Map();
  const found = await tx.rows<Name & { id: number }>(
    `SELECT c.oid::int8 AS id, schema, name FROM unnest($1::name[], $2::name[]) wanted(schema, name)
     JOIN pg_namespace n ON n.nspname = schema JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = name
     WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')`,
    [names.map(({ schema }) => schema), names.map(({ name }) => name)],
  );
  return new Map(found.map((each) => [keyOf(each), each.id]));
}

export function readRoutes(tx: Transaction, roots: number[]): Promise<Route[]> {
  return tx.rows<Route>(
    `WITH RECURSIVE parts(root, id) AS (
       SELECT oid, oid FROM pg_class WHERE oid = ANY($1::oid[])
       UNION SELECT root, inhrelid FROM parts JOIN pg_inherits ON inhparent = id
         JOIN pg_class c ON c.oid = inhrelid AND c.relpersistence <> 't'),
     tables(root, id, rank) AS (
       SELECT root, id, 1 FROM parts
       UNION SELECT root, inhparent, 3 FROM tables JOIN pg_inherits ON inhrelid = id),
     routes(root, id, rank) AS (
       SELECT root, id, min(rank) FROM tables GROUP BY root, id
       UNION SELECT root, v.oid, CASE WHEN rank < 3 THEN 2 ELSE 4 END FROM routes JOIN ${READS} ON d.refobjid = id)
     SELECT root::int8, id::int8 AS relation, (ARRAY['part', 'view', 'parent', 'view of a parent'])[min(rank)] AS via
     FROM routes GROUP BY root, id ORDER BY root, id <> root, min(rank), id`,
    [roots],
  );
}

export async function readRelations(tx: Transaction, ids: number[]): Promise<Map<number, Relation>> {
  const relations = await tx.rows<Relation>(
    `WITH locks AS MATERIALIZED (
       SELECT transactionid, relation FROM pg_locks WHERE pid IS DISTINCT FROM pg_backend_pid()
         AND (locktype = 'transactionid' AND granted OR locktype = 'relation' AND mode = 'AccessExclusiveLock'
           AND database = (SELECT oid FROM pg_database WHERE datname = current_database())))
     SELECT c.oid::int8 AS id, n.nspname AS schema, c.relname AS name, c.relowner::int8 AS owner,
       opaque.is_locked OR EXISTS (SELECT FROM locks WHERE transactionid = c.xmax OR transactionid IN (
         SELECT xmax FROM pg_attribute WHERE attrelid = c.oid)) AS "isBusy",
       CASE WHEN c.relkind = 'm' THEN 'materialized view' WHEN c.relkind <> 'v' THEN 'table'
         WHEN ${IS_INVOKER} THEN 'invoker view' ELSE 'view' END AS kind,
       (SELECT coalesce(jsonb_object_agg(attnum, attname), '{}') FROM pg_attribute
         WHERE attrelid = c.oid AND NOT attisdropped) AS columns,
       coalesce(acl.grants, '[]') AS grants, ${STAMP} AS stamp, ${SECURITY} AS security,
       coalesce(acl.inserters, '{}') AS inserters,
       -- GRANT ALL on a view that takes no writes makes nobody a writer.
       CASE WHEN acl.writers IS NULL OR c.relkind = 'm' OR opaque.is_locked THEN '{}' WHEN c.relkind <> 'v' THEN acl.writers
         WHEN pg_relation_is_updatable(c.oid, true) <> 0 THEN acl.writers ELSE '{}' END AS writers,
       ARRAY(SELECT grantee::int8 FROM pg_default_acl, aclexplode(defaclacl) WHERE defaclrole = c.relowner
         AND defaclnamespace IN (0, n.oid) AND defaclobjtype = 'r' AND privilege_type = 'SELECT') AS "defaultReaders",
       ${SCHEMA_USERS} AS "schemaUsers", ${MAY_GAIN_ROWS} AS "mayGainRows",
       EXISTS (SELECT FROM pg_depend JOIN pg_policy p ON classid = 'pg_policy'::regclass AND p.oid = objid
         WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid AND polrelid <> c.oid) AS "isInPolicy",
       ARRAY(SELECT DISTINCT d.refobjid::int8 FROM ${READS} WHERE w.ev_class = c.oid) AS sources
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
     LATERAL (
       SELECT jsonb_agg(jsonb_build_object('grantor', grantor::int8, 'grantee', grantee::int8, 'column', attnum,
           'grantable', is_grantable)) FILTER (WHERE privilege_type = 'SELECT') AS grants,
         array_agg(DISTINCT grantee::int8) FILTER (WHERE privilege_type = 'INSERT') AS inserters,
         array_agg(DISTINCT grantee::int8)
           FILTER (WHERE privilege_type IN ('INSERT', 'UPDATE', 'DELETE') AND grantee <> c.relowner) AS writers
       FROM (SELECT 0 AS attnum, coalesce(c.relacl, acldefault('r', c.relowner)) AS items
         UNION ALL SELECT attnum, attacl FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped) lists,
         aclexplode(items)) acl,
     -- To tell whether a view takes writes, the server opens it and what it reads.
     LATERAL (SELECT CASE WHEN acl.writers IS NULL OR c.relkind <> 'v' THEN false ELSE EXISTS (
       WITH RECURSIVE under(id) AS (SELECT c.oid UNION SELECT d.refobjid FROM under JOIN ${READS} ON w.ev_class = id)
       SELECT FROM under JOIN locks ON relation = id) END AS is_locked OFFSET 0) opaque
     WHERE c.oid = ANY($1::oid[])`,
    [ids],
  );
  return new Map(relations.map((relation) => [relation.id, relation]));
}

/** Undefined if the relation is gone, or has another name by now. */
export async function readSecurity(
  tx: Transaction,
  { id, schema, name }: Relation,
): Promise<Pick<Relation, 'stamp' | 'security'> | undefined> {
  const [found] = await tx.rows<Pick<Relation, 'stamp' | 'security'>>(
    `SELECT ${STAMP} AS stamp, ${SECURITY} AS security FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
     WHERE c.oid = $1 AND nspname = $2 AND relname = $3`,
    [id, schema, name],
  );
  return found;
}

/** The server's own word on which roles may select from each relation that still exists. */
export async function readSelectors(tx: Transaction, ids: number[]): Promise<Map<number, Set<number>>> {
  // Relations with the same ACLs get the same answer, so a thousand partitions need one question for each role.
  const rows = await tx.rows<{ relations: number[]; roles: number[] }>(
    `SELECT relations, ARRAY(SELECT oid::int8 FROM pg_roles WHERE has_any_column_privilege(oid, sample, 'SELECT')) AS roles
     FROM (SELECT array_agg(c.oid::int8) AS relations, min(c.oid) AS sample FROM pg_class c WHERE c.oid = ANY($1::oid[])
       GROUP BY relowner, relacl::text,
         ARRAY(SELECT attacl::text FROM pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL AND NOT attisdropped)) alike`,
    [ids],
  );
  const selectors = new Map<number, Set<number>>();
  // Not even a superuser may select from one that was dropped while the question was asked.
  for (const { relations, roles } of rows.filter((row) => row.roles.length > 0)) {
    const holders = new Set(roles);
    for (const id of relations) selectors.set(id, holders);
  }
  return selectors;
}
