import { SECOND } from '../../time/duration.ts';
import { possibleNames } from '../names.ts';
import { identifier } from '../standard-sql.ts';
import { askUsage, readPatterns, toUsage, type Usage, type UsageQuestion } from '../usage.ts';
import {
  asFindings,
  finding,
  type Finding,
  type Session,
  type Warehouse,
  type WarehouseOptions,
} from '../warehouse.ts';
import { readUrl } from './address.ts';
import { Connections } from './connections.ts';
import { postgresDialect } from './dialect.ts';
import { LockWatch } from './lock-watch.ts';
import { postgresSession } from './session.ts';
import { PostgresVersions } from './versions.ts';

const LONGEST_LOCK_LOOK = 5 * SECOND;

/** Nothing connects, and the driver is not loaded, until the first query. */
export function openPostgres(url: string, options: WarehouseOptions): Warehouse {
  const { login, database } = readUrl(url);
  const connections = new Connections(url, options.timeout);
  // Looks at versions and locks have connections of their own, so that none waits for a slow check.
  const aside = new Connections(url, options.timeout);
  const locks = new LockWatch((sql) => postgresSession(aside, { timeout: LONGEST_LOCK_LOOK }).query(sql));
  return {
    dialect: postgresDialect,
    login,
    versions: new PostgresVersions((signal) => postgresSession(aside, options, signal, SECOND)),
    qualify(table) {
      const [{ schema = 'public', name } = table] = possibleNames(table);
      return { database, schema, name };
    },
    open: (signal, lockWait) =>
      Promise.resolve(postgresSession(connections, options, signal, lockWait, lockWait ? locks : undefined)),
    usage: (question, signal) => askUsage(postgresSession(connections, options, signal), question, postgresUsage),
    diagnose: () => diagnose(postgresSession(connections, options)).catch(asFindings),
    async close() {
      await Promise.all([connections.close(), aside.close()]);
    },
  };
}

const OLDEST_VERSION = 13;
const RISKY_ROLES = ['pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend'];

const FACTS = `
  SELECT current_user, current_database(), current_setting('server_version_num')::int / 10000, pg_is_in_recovery(),
    (SELECT rolsuper FROM pg_roles WHERE rolname = current_user),
    (SELECT string_agg(rolname, ', ') FROM pg_roles
     WHERE rolname IN ('${RISKY_ROLES.join("', '")}') AND pg_has_role(oid, 'MEMBER')),
    count(*), min(c.oid::regclass::text)
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
    AND (has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(c.oid, 'INSERT, UPDATE'))`;

async function diagnose(session: Session): Promise<Finding[]> {
  const [facts = []] = await session.query(FACTS);
  const [login, database, version, replica, superuser, roles, writable, example] = facts.map((fact) => fact ?? '');
  const findings = [finding('ok', `Connected to ${database} on PostgreSQL ${version} as ${login}.`)];
  const warn = (message: string): number => findings.push(finding('warning', message));
  const remedy = "Contracts' SQL runs as this login, so use one that can only read.";

  if (superuser === 't') warn(`${login} is a superuser. ${remedy}`);
  else if (roles) warn(`${login} is a member of ${roles}. ${remedy}`);
  else if (example)
    warn(`${login} can write to ${writable === '1' ? example : `${writable} tables, such as ${example}`}. ${remedy}`);
  else findings.push(finding('ok', `${login} can only read.`));

  if (replica === 't')
    warn('This server is a replica: checks see a bad load, and its repair, only once they arrive here.');
  if (Number(version) < OLDEST_VERSION) warn(`Some checks need PostgreSQL ${OLDEST_VERSION} or later.`);
  return findings;
}

async function postgresUsage(session: Session, question: UsageQuestion): Promise<Usage> {
  const [[schema, allowed] = []] = await session.query(
    `SELECT nspname, pg_has_role('pg_read_all_stats', 'USAGE')::int
     FROM pg_extension JOIN pg_namespace space ON space.oid = extnamespace WHERE extname = 'pg_stat_statements'`,
  );
  if (!schema) return toUsage([], 'The extension pg_stat_statements is not installed in this database.');
  if (allowed !== '1') return toUsage([], "The checks' login needs the role pg_read_all_stats to see others' queries.");
  const reads = readPatterns(question).map((pattern) => `lower(query) ~ ${postgresDialect.literal(pattern)}`);
  const rows = await session.query(
    `SELECT rolname, sum(calls) FROM ${identifier(schema)}.pg_stat_statements JOIN pg_roles login ON login.oid = userid
     WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND rolname <> current_user
       AND ${reads.join(' AND ')} GROUP BY 1`,
  );
  return toUsage(
    rows,
    'pg_stat_statements counts from its last reset, and misses reads through views and on replicas.',
  );
}
