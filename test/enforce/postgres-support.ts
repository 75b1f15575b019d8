import pg from 'pg';
import { openPostgresGrants } from '../../src/enforce/postgres/enforcer.ts';
import { postgresSettings } from '../../src/enforce/postgres/settings.ts';
import { sql } from '../support/servers.ts';

export const quote = pg.escapeIdentifier;

export const openGrants = (url, settings = {}, options = undefined) =>
  openPostgresGrants(postgresSettings.parse({ type: 'postgres', url, ...settings }), options);

/** Whether a statement gets past the privilege checks. Any other failure is a fault of the test. */
export const permitted = (query) =>
  query.then(
    () => true,
    (error) => {
      if (error.code === '42501') return false;
      throw error;
    },
  );

export const canRun = (url, statement) => permitted(sql(url, statement));

/** Every privilege on the users' relations and columns, as sorted lines. */
export const ALL_GRANTS = `
  SELECT format('%s(%s) %s', c.oid::regclass, attname, item) AS line
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (
    SELECT '' AS attname, coalesce(c.relacl, acldefault('r', c.relowner)) AS items
    UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped) lists, unnest(items) item
  WHERE nspname !~ '^(pg_|information_schema$|tripline$)' AND relkind IN ('r', 'p', 'v', 'm') ORDER BY 1`;

export const allGrants = async (url) => (await sql(url, ALL_GRANTS)).map(({ line }) => line);

/** The privileges, and all that there is to row-level security. */
export const CATALOG = `SELECT line FROM (${ALL_GRANTS}) grants
  UNION ALL SELECT format('%s %s %s', oid::regclass, relrowsecurity, relforcerowsecurity) FROM pg_class
    WHERE relrowsecurity OR relforcerowsecurity
  UNION ALL SELECT policy::text FROM pg_policies policy ORDER BY 1`;

export const catalogOf = async (url) => (await sql(url, CATALOG)).map(({ line }) => line);
