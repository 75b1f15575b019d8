import pLimit from 'p-limit';
import { MINUTE } from '../../time/duration.ts';
import { literal } from '../standard-sql.ts';
import { digest, MISSING, orDoubt, type Version, type Versions } from '../versions.ts';
import { tableLabel, type TableName } from '../warehouse.ts';
import type { TrinoSession } from './session.ts';

const TABLES_AT_ONCE = 2;

/** The version of an Iceberg table is its snapshot and its columns. Other connectors have none, and are asked only once. */
export function trinoVersions(catalog: string, open: (signal?: AbortSignal) => TrinoSession): Versions {
  let isIceberg: boolean | undefined;
  return {
    every: MINUTE,
    lag: 0,
    async look(tables, signal) {
      const session = open(signal);
      try {
        const connector = `SELECT connector_name FROM system.metadata.catalogs WHERE catalog_name = ${literal(catalog)}`;
        // A login that may not ask has each table's plan looked at.
        isIceberg ??= ((await session.query(connector).catch(orDoubt))?.[0]?.[0] ?? 'iceberg') === 'iceberg';
        if (!isIceberg) return { versions: tables.map(() => undefined) };
        return {
          versions: await pLimit(TABLES_AT_ONCE).map(tables, (table) => versionOf(session, table).catch(orDoubt)),
        };
      } finally {
        await session.close();
      }
    },
  };
}

/** A plan names the snapshot that it would read, and needs no more privileges than a check. A view's names other tables. */
async function versionOf(session: TrinoSession, name: TableName): Promise<Version | undefined> {
  const table = await session.describe(name);
  if (!table) return MISSING;
  const [scan = '', another] = await session.scans(`SELECT * FROM ${table.sql}`);
  const lead = `${table.name.database ?? ''}:${tableLabel(table.name)}$data@`;
  const snapshot =
    scan.startsWith(lead) && another === undefined ? /^-?\d+/.exec(scan.slice(lead.length))?.[0] : undefined;
  if (snapshot === undefined) return undefined;
  return { all: digest(snapshot, table.columns), rows: snapshot, kind: 'table' };
}
