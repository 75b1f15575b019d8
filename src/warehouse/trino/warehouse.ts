import { identifier, literal } from '../standard-sql.ts';
import { askUsage, readPatterns, toUsage, type Usage, type UsageQuestion } from '../usage.ts';
import {
  asFindings,
  finding,
  type Finding,
  type Session,
  type Warehouse,
  type WarehouseOptions,
} from '../warehouse.ts';
import { readAddress, type Address } from './address.ts';
import { TrinoClient } from './client.ts';
import { qualify } from './describe.ts';
import { trinoDialect } from './dialect.ts';
import { TrinoSession } from './session.ts';
import { trinoVersions } from './versions.ts';

/** Nothing connects until the first query. `base` is the folder that a relative `sslrootcert` starts from. */
export function openTrino(url: string, options: WarehouseOptions, base: string): Warehouse {
  const address = readAddress(url, base);
  const client = new TrinoClient(address);
  return {
    dialect: trinoDialect,
    login: address.user,
    versions: trinoVersions(address.catalog, (signal) => new TrinoSession(client, address, options, signal)),
    qualify: (table) => qualify(address, table),
    open: (signal) => Promise.resolve(new TrinoSession(client, address, options, signal)),
    usage: (question, signal) => askUsage(new TrinoSession(client, address, options, signal), question, trinoUsage),
    diagnose: () => diagnose(new TrinoSession(client, address, options), address).catch(asFindings),
    close: () => client.close(),
  };
}

async function diagnose(session: Session, { catalog, schema, sslmode, loopback }: Address): Promise<Finding[]> {
  const [[version, login] = []] = await session.query('SELECT version(), current_user');
  const schemas = (await session.query(`SHOW SCHEMAS FROM ${identifier(catalog)}`)).flat();
  const findings = [
    finding('ok', `Connected to ${catalog} on Trino ${version ?? ''} as ${login ?? ''}.`),
    finding('ok', 'Trino does not say whether a login can write. Tripline sends it only queries.'),
  ];
  if (schema !== undefined && !schemas.includes(schema))
    findings.push(finding('warning', `The login sees no schema ${schema} in ${catalog}.`));
  if (sslmode !== 'verify-full' && !loopback)
    findings.push(finding('warning', `With sslmode=${sslmode}, nothing proves that the answers are Trino's.`));
  return findings;
}

async function trinoUsage(session: Session, question: UsageQuestion): Promise<Usage> {
  const reads = readPatterns(question).map((pattern) => `regexp_like(lower(query), ${literal(pattern)})`);
  const rows = await session.query(
    `SELECT "user", count(*) FROM system.runtime.queries
     WHERE "user" <> current_user AND state <> 'FAILED' AND ${reads.join(' AND ')} GROUP BY 1`,
  );
  return toUsage(rows, "system.runtime.queries holds only the recent queries that the checks' login may see.");
}
