import pLimit from 'p-limit';
import { SECOND } from '../../time/duration.ts';
import { possibleNames } from '../names.ts';
import { digest, MISSING, type Look, type Version, type Versions } from '../versions.ts';
import type { Row, Session, TableName } from '../warehouse.ts';
import { findOids } from './describe.ts';
import { readShapes, type Shape } from './shapes.ts';

type Query = (sql: string) => Promise<Row[]>;

/** For so few tables, reading their catalog rows anew costs less than searching the catalog for what has changed. */
const FEW = 20;

/** Each only grows, until a reset. They count the rows of a transaction that was rolled back too. */
const writesTo = (oid: string): string =>
  `pg_stat_get_tuples_inserted(${oid}) + pg_stat_get_tuples_updated(${oid}) + pg_stat_get_tuples_deleted(${oid})`;
const writesToCatalogs = (names: string): string =>
  `(SELECT sum(${writesTo('id')}) FROM unnest('{${names}}'::regclass[]) id)`;

/** Citus keeps rows on other servers, whose writes the coordinator does not count. */
const STATE = `
  SELECT pg_current_snapshot()::text,
    pg_is_in_recovery() OR NOT current_setting('track_counts')::bool OR version() ~ 'emscripten|wasm'
      OR EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')`;

/** A reset of any table's counters dates the database's statistics anew, and a crash dates the archiver's. */
const EPOCH = `concat(
  (SELECT pg_stat_get_db_stat_reset_time(oid) FROM pg_database WHERE datname = current_database()), ' ',
  (SELECT stats_reset FROM pg_stat_archiver))`;

/** First what may bear on any table, and seldom changes. Then how much was written to the catalogs that are costly to search. */
const CATALOG = `
  SELECT concat_ws(' ', ${EPOCH}, current_setting('search_path'),
      ${writesToCatalogs('pg_authid,pg_auth_members,pg_namespace,pg_proc,pg_enum')}),
    ${writesToCatalogs('pg_attribute,pg_inherits,pg_rewrite,pg_type')}`;

/** The relations whose catalog rows were written by transaction `since` or later, or are gone. Oid 0 stands for a type. */
function touchedSince(since: string, known: string, deep: boolean): string {
  const recent = (row: string): string =>
    `age(${row}.xmin) BETWEEN 0 AND (SELECT age('${BigInt(since) % 2n ** 32n}'::xid))`;
  const parts = `
    UNION SELECT CASE WHEN (SELECT relkind FROM pg_class WHERE oid = attrelid) = 'c' THEN 0 ELSE attrelid END, xmin::text, NULL
      FROM pg_attribute a WHERE attnum > 0 AND ${recent('a')}
    UNION SELECT inhparent, xmin::text, NULL FROM pg_inherits i WHERE ${recent('i')}
    UNION SELECT ev_class, xmin::text, NULL FROM pg_rewrite r WHERE ${recent('r')}
    UNION SELECT 0, xmin::text, NULL FROM pg_type t WHERE typtype IN ('d', 'e') AND ${recent('t')}`;
  return `
    SELECT oid, xmin::text, relname::text FROM pg_class c WHERE ${recent('c')}
    UNION SELECT id, NULL, NULL FROM unnest('{${known}}'::oid[]) id WHERE has_table_privilege(id, 'SELECT') IS NULL
    ${deep ? parts : ''}`;
}

/** What a name stood for when the catalog was last read for it. */
interface Entry {
  table: TableName;
  /** The relation itself, then all under it. Empty if there is no such table. */
  shapes: Shape[];
  doubtful: boolean;
  last?: { counted: string; version: Version };
}

/** Where the last search of the catalog left off. */
interface Sweep {
  general: string;
  writes: string;
  /** The oldest transaction that was under way at the last search, and at the last deep one. */
  since: string;
  deepSince: string;
  /** While a transaction stays open, the same rows are found again. */
  seen: Set<string>;
}

const keyOf = ({ schema, name }: TableName): string => `${schema ?? ''}\0${name}`;

/** Versions from the statistics counters, which are read at each look, and the catalog, which is read where it changed. */
export class PostgresVersions implements Versions {
  readonly every = 1.5 * SECOND;
  /** A connection reports its counts when it falls idle, or ten seconds later if it reported within the last second. */
  readonly lag = 11 * SECOND;
  readonly #open: (signal?: AbortSignal) => Session;
  readonly #inTurn = pLimit(1);
  readonly #entries = new Map<string, Entry>();
  #sweep: Sweep | undefined;

  constructor(open: (signal?: AbortSignal) => Session) {
    this.#open = open;
  }

  look(tables: TableName[], signal?: AbortSignal): Promise<Look> {
    return this.#inTurn(async () => {
      const session = this.#open(signal);
      try {
        return await this.#look((sql) => session.query(sql), tables);
      } finally {
        await session.close();
      }
    });
  }

  async #look(query: Query, tables: TableName[]): Promise<Look> {
    const [[moment, doubt] = []] = await query(STATE);
    if (!moment || doubt !== 'f') {
      this.#sweep = undefined;
      return { versions: tables.map(() => undefined), moment: moment ?? undefined };
    }
    const keys = tables.map(keyOf);
    if (tables.length > FEW) await this.#forgetChanged(query, moment.replace(/:.*/, ''));
    else for (const key of keys) this.#entries.delete(key);
    await this.#learn(
      query,
      tables.filter((_, at) => !this.#entries.has(keys[at] ?? '')),
    );

    const entries = keys.map((key) => this.#entries.get(key));
    const oids = new Set<string>();
    for (const entry of entries) for (const { oid } of entry?.shapes ?? []) oids.add(oid);
    const [[list, epoch] = []] = await query(
      `SELECT array_to_string(ARRAY(SELECT ${writesTo('id')} FROM unnest('{${[...oids].join(',')}}'::oid[]) id), ','), ${EPOCH}`,
    );
    const counts = (list ?? '').split(',');
    const countOf = new Map<string, string | undefined>();
    for (const oid of oids) countOf.set(oid, counts[countOf.size]);
    const since = digest(epoch);
    const versions = entries.map((entry) => {
      if (!entry || entry.doubtful) return undefined;
      let counted = since;
      for (const { oid } of entry.shapes) counted += ` ${countOf.get(oid)}`;
      if (entry.last?.counted !== counted) entry.last = { counted, version: versionOf(entry.shapes, counted) };
      return entry.last.version;
    });
    return { versions, moment };
  }

  async #learn(query: Query, tables: TableName[]): Promise<void> {
    if (tables.length === 0) return;
    const oids = await findOids(query, tables);
    const shapes = await readShapes(
      query,
      oids.flatMap((oid) => oid ?? []),
    );
    tables.forEach((table, at) => {
      const oid = oids[at];
      const family = new Set(oid ? [oid] : []);
      for (const each of family) for (const under of shapes.get(each)?.under ?? []) family.add(under);
      const own = [...family].flatMap((each) => shapes.get(each) ?? []);
      // Dropped between two queries, or a name that could mean several tables. The next look tries again.
      if (own.length < family.size || oid === null) return;
      // Under a view, policies apply as they do to its owner.
      const doubtful = own.some((shape) => shape.doubtful || (shape.hasPolicies && own[0]?.kind === 'v'));
      this.#entries.set(keyOf(table), { table, shapes: own, doubtful });
    });
  }

  /** `oldest` is the oldest transaction that was under way before this search, so the next one starts from it. */
  async #forgetChanged(query: Query, oldest: string): Promise<void> {
    const [general = '', writes = ''] = (await query(CATALOG)).flat().map(String);
    const last = this.#sweep;
    if (last?.general !== general) {
      this.#entries.clear();
      this.#sweep = { general, writes, since: oldest, deepSince: oldest, seen: new Set() };
      return;
    }
    const deep = writes !== last.writes;
    const known: string[] = [];
    for (const { shapes } of this.#entries.values()) for (const { oid } of shapes) known.push(oid);
    const rows = await query(touchedSince(deep ? last.deepSince : last.since, [...new Set(known)].join(','), deep));
    const news = rows.filter((row) => row[1] === null || !last.seen.has(row.join()));
    const seen = deep ? new Set<string>() : last.seen;
    for (const row of rows) seen.add(row.join());
    this.#sweep = { general, writes, since: oldest, deepSince: deep ? oldest : last.deepSince, seen };
    if (news.length === 0) return;

    const oids = new Set(news.map(([oid]) => oid));
    const names = new Set(news.flatMap(([, , name]) => (name ? stem(name) : [])));
    for (const [key, { table, shapes }] of this.#entries) {
      const mayBeMeant =
        names.has(stem(table.name)) ||
        (table.name.includes('.') && possibleNames(table).some(({ name }) => names.has(stem(name))));
      if (mayBeMeant || oids.has('0') || shapes.some(({ oid }) => oids.has(oid))) this.#entries.delete(key);
    }
  }
}

/** The same for two names that the server may take for one, as it ignores all after 63 bytes. */
const stem = (name: string): string =>
  (name.length > 15 ? new TextDecoder().decode(Buffer.from(name).subarray(0, 60)) : name).toLowerCase();

function versionOf(shapes: Shape[], counted: string): Version {
  const [own] = shapes;
  if (!own) return MISSING;
  const rows = digest(
    counted,
    shapes.map(({ oid, node, query }) => [oid, node, query]),
  );
  const all = digest(
    rows,
    shapes.map(({ outline }) => outline),
  );
  // A partitioned table has no file, so a partition that is added or emptied does not pass for a rebuild of the whole.
  return own.kind === 'v' ? { all, rows, kind: 'view' } : { all, rows, build: `${own.oid}.${own.node}`, kind: 'table' };
}
