import { groupBy } from '../../text/lists.ts';
import { nameColumns, TEXT } from '../duckdb/columns.ts';
import { DuckDb } from '../duckdb/database.ts';
import { duckdbDialect } from '../duckdb/dialect.ts';
import { EXACT, nestedShapes, readingOf, valuesAt } from '../duckdb/json.ts';
import { typedSelect } from '../duckdb/rules.ts';
import { list } from '../duckdb/sql.ts';
import { withoutKeys } from '../duckdb/table.ts';
import { columnSql } from '../names.ts';
import { identifier, literal } from '../standard-sql.ts';
import { isRecordColumn, RECORD_COLUMNS, type Records } from '../topics.ts';
import type { Column, ColumnHint, ColumnType, Table } from '../warehouse.ts';

/** A record whose value has been decoded, or could not be. With neither `json` nor `fault`, it is a tombstone. */
export interface DecodedRecord {
  partition: number;
  offset: number | bigint;
  timestamp: number | bigint;
  key?: Uint8Array | null;
  /** One JSON object. */
  json?: string;
  fault?: string;
}

export type RecordTable = Omit<Table, 'name' | 'records'> & Pick<Records, 'all' | 'isNew' | 'keys' | 'absent'>;

/** A row's place among the records that were added, from 0. */
export const PLACE = '_tripline_place';
const [IS_NEW, KEYS, NESTED] = ['_tripline_new', '_tripline_keys', '_tripline_nested'];
const { timestamp: TIMESTAMP, key: KEY, partition: PARTITION, offset: OFFSET } = RECORD_COLUMNS;

/** Keys may be a dictionary's, so only the commonest of those that are not declared become columns. */
const MOST_UNDECLARED = 300;
const MOST_MEMORY = 2 ** 30;
/**
 * DuckDB parses 2,048 values at once, in many times their size, and none of that can go to the disk. So values over
 * this size are given to it a few at a time.
 */
export const LARGE_VALUE = 2 ** 12;
/** The bytes of large values that one statement loads. */
const SLICE = 2 ** 22;

const OWN_TYPES: Record<string, ColumnType> = {
  [TIMESTAMP]: { family: 'timestamptz', name: 'TIMESTAMP WITH TIME ZONE' },
  [KEY]: TEXT,
  [PARTITION]: { family: 'integer', name: 'INTEGER' },
  [OFFSET]: { family: 'integer', name: 'BIGINT' },
};
/** Kafka writes -1 for a record without a timestamp, and takes any other number for one. */
const RECORD_TIME = `CASE WHEN time BETWEEN 0 AND 253402300799999 THEN to_timestamp(0) + to_milliseconds(time) END AS ${TIMESTAMP}`;

export const startEngine = (timeout: number, signal?: AbortSignal): Promise<DuckDb> =>
  DuckDb.start({ folders: [], files: [] }, timeout, signal, MOST_MEMORY);

/**
 * Records in a DuckDB. Unlike a JSON file's, their table has its shape from the contract, and no value is read in the
 * light of another. So a record gets the same verdict in whatever batch it comes.
 */
export class RecordStore {
  readonly #engine: DuckDb;
  readonly #raw: string;
  readonly #tables: string[] = [];
  #size = 0;
  /** The first place of each slice, and the size of the large values in the last. */
  readonly #slices = [0];
  #weight = 0;

  static async open(engine: DuckDb): Promise<RecordStore> {
    const store = new RecordStore(engine);
    await engine.execute(`CREATE TABLE ${store.#raw} (${PLACE} INTEGER, ${PARTITION} INTEGER, ${OFFSET} BIGINT,
      time BIGINT, ${IS_NEW} BOOLEAN, key BLOB, json VARCHAR, fault VARCHAR)`);
    return store;
  }

  private constructor(engine: DuckDb) {
    this.#engine = engine;
    this.#raw = engine.name();
  }

  /** `newFrom` is as in an `Excerpt`. */
  add(records: DecodedRecord[], newFrom: number[] = []): Promise<void> {
    return this.#engine.append(this.#raw, (row) => {
      for (const { partition, offset, timestamp, key, json, fault } of records) {
        if (json !== undefined && json.length > LARGE_VALUE) this.#weigh(json.length);
        row.appendInteger(this.#size++);
        row.appendInteger(partition);
        row.appendBigInt(BigInt(offset));
        row.appendBigInt(BigInt(timestamp));
        row.appendBoolean(offset >= (newFrom[partition] ?? 0));
        if (key) row.appendBlob(key);
        else row.appendNull();
        if (json === undefined) row.appendNull();
        else row.appendVarchar(json);
        if (fault === undefined) row.appendNull();
        else row.appendVarchar(fault);
        row.endRow();
      }
    });
  }

  #weigh(bytes: number): void {
    if (this.#weight >= SLICE) {
      this.#slices.push(this.#size);
      this.#weight = 0;
    }
    this.#weight += bytes;
  }

  /** Makes a table of what `select` gives for each slice of the decoded records. */
  async #bySlices(select: (records: string) => string): Promise<string> {
    const [first = '', ...others] = this.#slices.map((from, at) => {
      const to = this.#slices[at + 1] ?? this.#size;
      return select(`(SELECT * FROM ${this.#raw} WHERE ${PLACE} >= ${from} AND ${PLACE} < ${to} AND json IS NOT NULL)`);
    });
    const table = await this.#engine.create('TABLE', first);
    this.#tables.push(table);
    for (const each of others) await this.#engine.execute(`INSERT INTO ${table} ${each}`);
    return table;
  }

  /** Drops each record that a later one with its key has replaced. */
  keepLatest(): Promise<void> {
    const ranked = `SELECT ${PLACE} FROM ${this.#raw} WHERE key IS NOT NULL
      QUALIFY row_number() OVER (PARTITION BY ${PARTITION}, key ORDER BY ${OFFSET} DESC) > 1`;
    return this.#engine.execute(`DELETE FROM ${this.#raw} WHERE ${PLACE} IN (${ranked})`);
  }

  /** A table of the decoded records, with every declared column. Without `hints`, it has what the records have. */
  async table(hints: ColumnHint[] | undefined): Promise<RecordTable> {
    const declared = (hints ?? []).filter(({ name }) => !isRecordColumn(name));
    const found = await this.#keys(declared);
    const fields = fieldsOf(declared, found);
    const decoded = `(SELECT json FROM ${this.#raw} WHERE json IS NOT NULL)`;
    const shapes = hints ? undefined : await nestedShapes(this.#engine, decoded, found);
    const stored = nameColumns([fields.map(({ name }) => name)], declared).files[0] ?? [];

    const keys = fields.flatMap(({ spellings }) => spellings);
    const places = new Map(keys.map((key, at) => [key, at + 1]));
    const values = fields.map(
      ({ spellings }) => `coalesce(${spellings.map((key) => `v[${places.get(key) ?? 0}]`).join(', ')})`,
    );
    const select = [
      ...fields.map((field, at) => {
        const read = readField(values[at] ?? 'NULL', field, shapes?.get(field.name));
        return `${read} AS ${identifier(stored[at] ?? field.name)}`;
      }),
      `[${values.map((value) => `left(${value}::VARCHAR, 1) IN ('[', '{')`).join(', ')}]::BOOLEAN[] AS ${NESTED}`,
      `coalesce(try(decode(key)), hex(key)) AS ${KEY}`,
      ...[RECORD_TIME, PARTITION, OFFSET, PLACE, IS_NEW, KEYS],
    ];
    const sql = await this.#bySlices((records) => {
      const exact = `SELECT * REPLACE (${EXACT} AS json) FROM ${records}`;
      const parsed = `SELECT *, json_keys(json) AS ${KEYS}, ${valuesAt(keys.length > 0 ? keys : [''])} AS v FROM (${exact})`;
      return `SELECT ${select.join(', ')} FROM (${parsed})`;
    });

    const made = await this.#engine.columns(sql);
    const columns = fields.map(({ name }, at): Column => {
      const { name: own, type } = withoutKeys(made[at] ?? { name, type: TEXT });
      const isNested = type.family === 'string' ? `${NESTED}[${at + 1}]` : undefined;
      return { name, type, isNested, ...(own !== name && { stored: own }) };
    });
    const own = hints?.map(({ name }) => name).filter(isRecordColumn) ?? [TIMESTAMP];
    const present = new Set(found);
    return {
      sql,
      columns: [...columns, ...[...new Set(own)].map((name) => ({ name, type: OWN_TYPES[name] ?? TEXT }))],
      typed: false,
      standalone: () => undefined,
      all: `(SELECT ${PARTITION}, ${OFFSET}, ${IS_NEW}, fault FROM ${this.#raw} WHERE coalesce(fault, json) IS NOT NULL)`,
      isNew: IS_NEW,
      keys: KEYS,
      absent: fields.flatMap(({ name, spellings }) =>
        found.length === 0 || spellings.some((key) => present.has(key)) ? [] : name,
      ),
    };
  }

  /** A SELECT of a table with real types, for a contract's SQL. */
  typed(table: Omit<Table, 'name'>, hints: ColumnHint[]): Promise<string> {
    const values = table.columns.map((column) => {
      const name = columnSql(duckdbDialect, column);
      const { format, logicalType = '' } = hints.find((hint) => hint.name === column.name) ?? {};
      const isSpelt = format !== undefined && column.type.family === 'string' && /date|time/.test(logicalType);
      return isSpelt ? `coalesce(${duckdbDialect.toIso(name, format)}, ${name}) AS ${name}` : name;
    });
    const sql = `(SELECT ${values.join(', ') || identifier(OFFSET)} FROM ${table.sql})`;
    return typedSelect(this.#engine, { ...table, sql }, hints);
  }

  drop(): Promise<void> {
    return this.#engine.drop([this.#raw, ...this.#tables]);
  }

  /** The keys that records have, in the order in which they write them. */
  async #keys(declared: ColumnHint[]): Promise<string[]> {
    const names = `list_transform(${list(declared.map(({ name }) => name))}::VARCHAR[], lambda name: lower(name))`;
    const shapes = `SELECT json_keys(json) AS keys, count(*) AS n FROM ${this.#raw} WHERE json IS NOT NULL GROUP BY 1`;
    const each = `SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place, n FROM (${shapes})`;
    const usable = `key <> '' AND NOT contains(key, chr(0)) AND NOT regexp_matches(key, ${literal('(?i)^_(tripline|kafka)_')})`;
    const kept = `SELECT key, min(place) AS place FROM (${each}) WHERE list_contains(${names}, lower(key)) OR ${usable}
      GROUP BY key ORDER BY list_contains(${names}, lower(key)) DESC, sum(n) DESC, key
      LIMIT ${declared.length + MOST_UNDECLARED}`;
    return (await this.#engine.rows(`SELECT key FROM (${kept}) ORDER BY place, key`)).map(([key]) => key ?? '');
  }
}

interface Field {
  name: string;
  /** The keys that give it its value, of which the first that a record has counts. */
  spellings: string[];
  hint?: ColumnHint;
}

/** A scalar becomes text. What is declared to have parts stays JSON, and else has the `shape` that was found for it. */
function readField(json: string, { hint }: Field, shape: string | undefined): string {
  if (shape !== undefined) return `json_transform(${json}, ${literal(shape)})`;
  return readingOf(hint?.logicalType) === 'nested' ? `nullif(${json}::VARCHAR, 'null')::JSON` : `${json} ->> '$'`;
}

/** A declared column takes the key of its exact name, else one that differs only in case. Any other key is a column too. */
function fieldsOf(declared: ColumnHint[], found: string[]): Field[] {
  const hints = new Map(declared.map((hint) => [hint.name, hint]));
  const folded = new Set(declared.map(({ name }) => name.toLowerCase()));
  const others = groupBy(found.filter((key) => !hints.has(key)).sort(), (key) => key.toLowerCase());
  return [
    ...[...hints].map(([name, hint]) => ({ name, hint, spellings: [name, ...(others.get(name.toLowerCase()) ?? [])] })),
    ...found.filter((key) => !folded.has(key.toLowerCase())).map((name) => ({ name, spellings: [name] })),
  ];
}
