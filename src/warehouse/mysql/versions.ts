import { getOrAdd, groupBy } from '../../text/lists.ts';
import { SECOND } from '../../time/duration.ts';
import { chunks } from '../standard-sql.ts';
import { digest, MISSING, orDoubt, unsettled, type Version, type Versions } from '../versions.ts';
import type { Row, Session, TableName } from '../warehouse.ts';
import { pickPlace, placesOf, type Place } from './describe.ts';
import { literal } from './sql.ts';

const AT_ONCE = 1000;
/** `UPDATE_TIME` counts whole seconds, so a second write within one leaves it as it is. */
const GRAIN = 2;

/** Versions from InnoDB's time of a table's last commit. */
export function mysqlVersions(database: string | undefined, open: (signal?: AbortSignal) => Session): Versions {
  return {
    every: 5 * SECOND,
    lag: 0,
    async look(tables, signal) {
      const session = open(signal);
      try {
        // A replica that is cut off would pass for a quiet one.
        const [[readOnly, server] = []] = await session.query('SELECT @@read_only, @@server_uuid');
        if (readOnly !== '0' || (await session.lag?.())) return { versions: tables.map(() => undefined) };
        const places = await findPlaces(session, tables, database);
        const versions = new Map<string, Version>();
        for (const [schema, own] of groupBy(
          places.filter((each) => typeof each === 'object'),
          (each) => each.schema,
        )) {
          for (const some of chunks(own, AT_ONCE)) {
            const read = await versionsIn(session, schema, some, server).catch(orDoubt);
            for (const [name, version] of read ?? []) versions.set(keyOf({ schema, name }), version);
          }
        }
        return { versions: places.map((each) => (each === 'missing' ? MISSING : each && versions.get(keyOf(each)))) };
      } finally {
        await session.close();
      }
    },
  };
}

const keyOf = ({ schema, name }: Place): string => `${schema}\0${name}`;

/** Where `describe` would find each table. Undefined for a name that could mean several. */
async function findPlaces(
  session: Session,
  tables: TableName[],
  database: string | undefined,
): Promise<(Place | 'missing' | undefined)[]> {
  const readings = tables.map((table) => placesOf(table, database));
  const known = new Map<string, Place[]>();
  const learn = async (among: Place[], spell: (sql: string) => string): Promise<void> => {
    const list = (part: keyof Place): string =>
      [...new Set(among.map((each) => spell(literal(each[part]))))].join(', ');
    if (among.length === 0) return;
    const rows = await session.query(`SELECT table_schema, table_name FROM information_schema.tables
      WHERE ${spell('table_schema')} IN (${list('schema')}) AND ${spell('table_name')} IN (${list('name')})`);
    for (const [schema, name] of rows) {
      const place = { schema: schema ?? '', name: name ?? '' };
      const alike = getOrAdd(known, keyOf(place).toLowerCase(), () => []);
      if (!alike.some((each) => keyOf(each) === keyOf(place))) alike.push(place);
    }
  };
  const alikeOf = (place: Place): Place[] => known.get(keyOf(place).toLowerCase()) ?? [];
  const exactly = (place: Place): Place | undefined => alikeOf(place).find((each) => keyOf(each) === keyOf(place));
  await learn(readings.flat(), String);
  // Ignoring case reads the whole catalog.
  await learn(
    readings.flat().filter((place) => !exactly(place)),
    (sql) => `lower(${sql})`,
  );
  return readings.map((places) => {
    try {
      return places.flatMap((place) => exactly(place) ?? pickPlace(alikeOf(place), place) ?? [])[0] ?? 'missing';
    } catch {
      return undefined;
    }
  });
}

/**
 * The time is kept in memory alone. Without one, a table may have been written and forgotten since the last look. Views
 * have none, and a partition can be emptied or exchanged without moving it.
 */
async function versionsIn(
  session: Session,
  schema: string,
  places: Place[],
  server: unknown,
): Promise<[string, Version][]> {
  const among = `table_schema = ${literal(schema)} AND table_name IN (${places.map(({ name }) => literal(name)).join(', ')})`;
  // Otherwise the time may be a day old. The query makes sure that it runs on the same connection.
  await session.query('SET SESSION information_schema_stats_expiry = 0');
  const tables = await session.query(`
    SELECT table_name, create_time, update_time, update_time > now() - INTERVAL ${GRAIN} SECOND
    FROM information_schema.tables WHERE ${among} AND engine = 'InnoDB' AND create_options NOT LIKE '%partitioned%'
      AND @@information_schema_stats_expiry = 0`);
  const columns = groupBy<Row, unknown>(
    await session.query(`SELECT table_name, column_name, column_type, collation_name, generation_expression, privileges LIKE '%select%'
      FROM information_schema.columns WHERE ${among} ORDER BY ordinal_position`),
    ([table]) => table,
  );
  return tables.flatMap(([name, created, updated, recent]): [string, Version][] => {
    if (!name || !updated) return [];
    const rows = digest(updated, unsettled(recent === '1'));
    return [[name, { all: digest(rows, server, created, columns.get(name)), rows, kind: 'table' }]];
  });
}
