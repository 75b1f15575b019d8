import { asFindings, finding, type Finding, type Warehouse, type WarehouseOptions } from '../warehouse.ts';
import { readAddress, type Address } from './address.ts';
import { SnowflakeConnection, type ShowRow } from './connection.ts';
import { findSchema, orRefused, qualify } from './describe.ts';
import { snowflakeDialect } from './dialect.ts';
import { snowflakeSession } from './session.ts';
import { path } from './sql.ts';
import { snowflakeVersions } from './versions.ts';

const ONLY_READS = /^(?:SELECT|USAGE|REFERENCES|MONITOR|OPERATE|READ|IMPORTED PRIVILEGES)$/;

/** Nothing connects, and the SDK is not loaded, until a session opens. Relative paths start from `base`. */
export function openSnowflake(url: string, options: WarehouseOptions, base?: string): Warehouse {
  const address = readAddress(url, base);
  return {
    dialect: snowflakeDialect,
    login: address.role,
    versions: snowflakeVersions(address, options.timeout),
    qualify: ({ schema = address.schema, name }) => qualify({ database: address.database, schema, name }),
    open: (signal) => snowflakeSession(address, options, signal),
    diagnose: () => diagnose(address, options).catch(asFindings),
    close: () => Promise.resolve(),
  };
}

async function diagnose(address: Address, { timeout }: WarehouseOptions): Promise<Finding[]> {
  const { database, schema, user, role } = address;
  const connection = await SnowflakeConnection.open(address, timeout);
  try {
    const [[version, warehouse] = []] = await connection.rows('SELECT current_version(), current_warehouse()');
    const findings = [
      finding('ok', `Connected to ${database} on Snowflake ${version ?? ''} as ${user}, in the role ${role}.`),
    ];
    if (!warehouse) findings.push(finding('error', `No virtual warehouse is in use. Name one that ${role} may use.`));
    if ((await findSchema((sql) => connection.list(sql), database, schema)) === undefined)
      findings.push(finding('warning', `${role} sees no schema ${schema} in ${database}.`));
    for (const message of await findShadows(connection, database, role)) findings.push(finding('warning', message));
    const power = (await findSecondaryRoles(connection)) ?? (await findPower(connection, role));
    const excess = `${role} can do more than read (${power ?? ''}), and contracts' own SQL runs in it.`;
    findings.push(power ? finding('warning', excess) : finding('ok', `${role} can only read.`));
    return findings;
  } finally {
    await connection.close();
  }
}

/** Those that Snowflake would not switch off. */
async function findSecondaryRoles(connection: SnowflakeConnection): Promise<string | undefined> {
  const [[active] = []] = await connection.rows('SELECT current_secondary_roles()');
  const { roles } = JSON.parse(active ?? '{}') as { roles?: string };
  return roles ? `it has the secondary roles ${roles}` : undefined;
}

/** A schema's future grants hide its database's, for every role. Warns where only `role`'s do so. */
async function findShadows(connection: SnowflakeConnection, database: string, role: string): Promise<string[]> {
  const futureIn = (container: string): Promise<ShowRow[]> =>
    connection.list(`SHOW FUTURE GRANTS IN ${container}`).catch(orRefused([]));
  const others = (await futureIn(`DATABASE ${path(database)}`)).filter((row) => row.grantee_name !== role);
  if (others.length === 0) return [];
  const warnings: string[] = [];
  for (const { name = '' } of await connection.list(`SHOW TERSE SCHEMAS IN DATABASE ${path(database)}`)) {
    const local = await futureIn(`SCHEMA ${path(database, name)}`);
    const hidden = others.filter(({ grant_on: kind }) => {
      const ofKind = local.filter((row) => row.grant_on === kind);
      return ofKind.length > 0 && ofKind.every((row) => row.grantee_name === role);
    });
    if (hidden.length === 0) continue;
    const losers = [...new Set(hidden.map((row) => row.grantee_name))].join(', ');
    warnings.push(
      `The future grants to ${role} in the schema ${database}.${name} switch off those to ${losers} in the database, ` +
        'so a rebuilt table loses them. Revoke them, and grant them IN DATABASE.',
    );
  }
  return warnings;
}

/** A privilege beyond reading, of the role or of one below it. */
async function findPower(connection: SnowflakeConnection, role: string): Promise<string | undefined> {
  const roles = new Set([`ROLE ${path(role)}`]);
  for (const each of roles) {
    const grants: ShowRow[] = await connection.list(`SHOW GRANTS TO ${each}`);
    for (const { privilege = '', granted_on: kind = '', name = '' } of grants) {
      if (!ONLY_READS.test(privilege)) return `${privilege} on ${name}`;
      // Here Snowflake quotes the names that need it.
      if (kind === 'ROLE' || kind === 'DATABASE_ROLE') roles.add(`${kind.replace('_', ' ')} ${name}`);
    }
  }
  return undefined;
}
