import { SECOND } from '../../time/duration.ts';
import { askUsage, readPatterns, toUsage, type Usage, type UsageQuestion } from '../usage.ts';
import {
  asFindings,
  finding,
  type Finding,
  type Session,
  type Warehouse,
  type WarehouseOptions,
} from '../warehouse.ts';
import { readAddress } from './address.ts';
import { placesOf } from './describe.ts';
import { mysqlDialect } from './dialect.ts';
import { mysqlSession } from './session.ts';
import { literal } from './sql.ts';
import { mysqlVersions } from './versions.ts';

/** Nothing connects, and the driver is not loaded, until the first query. Connections end with their session. */
export function openMysql(url: string, options: WarehouseOptions, base?: string): Warehouse {
  const address = readAddress(url, base);
  return {
    dialect: mysqlDialect,
    login: address.user,
    versions: mysqlVersions(address.database, (signal) => mysqlSession(address, options, signal, SECOND)),
    qualify(table) {
      const place = placesOf(table, address.database).at(-1);
      return place ? { database: place.schema, ...place } : { name: table.name };
    },
    open: (signal, lockWait) => Promise.resolve(mysqlSession(address, options, signal, lockWait)),
    usage: (question, signal) => askUsage(mysqlSession(address, options, signal), question, mysqlUsage),
    diagnose: () => diagnose(mysqlSession(address, options)),
    close: () => Promise.resolve(),
  };
}

const HARMLESS = ['USAGE', 'SELECT', 'SHOW VIEW', 'SHOW DATABASES', 'REPLICATION CLIENT'];

async function diagnose(session: Session): Promise<Finding[]> {
  try {
    const [[login, version] = []] = await session.query('SELECT current_user(), version()');
    // This lists the privileges of the active roles too.
    const grants = await session.query('SHOW GRANTS');
    const privileges = grants.flatMap(
      ([grant]) => /^GRANT ([A-Z_, ]+) ON /.exec(grant?.replace(/ \(`.*?`\)/g, '') ?? '')?.[1]?.split(', ') ?? [],
    );
    const more = [...new Set(privileges)].filter((privilege) => !HARMLESS.includes(privilege));
    const remedy = "Contracts' SQL runs as this login, so use one that can only read.";
    return [
      finding('ok', `Connected to MySQL ${String(version)} as ${String(login)}.`),
      more.length > 0
        ? finding('warning', `${String(login)} also has ${more.slice(0, 5).join(', ')}. ${remedy}`)
        : finding('ok', `${String(login)} can only read.`),
    ];
  } catch (error) {
    return asFindings(error);
  } finally {
    await session.close();
  }
}

/** The summaries by digest name no login, so they could not tell a reader from the checks. */
async function mysqlUsage(session: Session, question: UsageQuestion): Promise<Usage> {
  const [[enabled] = []] = await session.query('SELECT @@performance_schema');
  if (enabled !== '1') return toUsage([], 'performance_schema is switched off.');
  const text = 'CONVERT(LOWER(DIGEST_TEXT) USING utf8mb4) COLLATE utf8mb4_bin';
  const reads = readPatterns(question).map((pattern) => `REGEXP_LIKE(${text}, ${literal(pattern)})`);
  const rows = await session.query(
    `SELECT PROCESSLIST_USER, COUNT(*) FROM performance_schema.events_statements_history
     JOIN performance_schema.threads USING (THREAD_ID)
     WHERE CAST(PROCESSLIST_USER AS BINARY) <> CAST(SUBSTRING_INDEX(USER(), '@', 1) AS BINARY)
       AND MYSQL_ERRNO = 0 AND ${reads.join(' AND ')} GROUP BY 1`,
  );
  return toUsage(rows, 'performance_schema holds only the last statements of the sessions that are still connected.');
}
