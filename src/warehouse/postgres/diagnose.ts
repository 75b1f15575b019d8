import { describeError } from '../../telemetry/secrets.ts';
import type { Finding, Row, Session } from '../warehouse.ts';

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

export async function diagnose(session: Session): Promise<Finding[]> {
  let facts: Row;
  try {
    [facts = []] = await session.query(FACTS);
  } catch (error) {
    return [{ level: 'error', message: describeError(error) }];
  }
  const [login, database, version, replica, superuser, roles, writable, example] = facts.map((fact) => fact ?? '');
  const findings: Finding[] = [
    { level: 'ok', message: `Connected to ${database} on PostgreSQL ${version} as ${login}.` },
  ];
  const warn = (message: string): number => findings.push({ level: 'warning', message });
  const remedy = "Contracts' SQL runs as this login, so use one that can only read.";

  if (superuser === 't') warn(`${login} is a superuser. ${remedy}`);
  else if (roles) warn(`${login} is a member of ${roles}. ${remedy}`);
  else if (example)
    warn(`${login} can write to ${writable === '1' ? example : `${writable} tables, such as ${example}`}. ${remedy}`);
  else findings.push({ level: 'ok', message: `${login} can only read.` });

  if (replica === 't')
    warn('This server is a replica: checks see a bad load, and its repair, only once they arrive here.');
  if (Number(version) < OLDEST_VERSION) warn(`Some checks need PostgreSQL ${OLDEST_VERSION} or later.`);
  return findings;
}
