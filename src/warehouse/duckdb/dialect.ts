import { defineDialect, type Dialect, type Part, type Value } from '../dialect.ts';
import { compareWithin, isMultipleWithin, type NumberSql } from '../numbers.ts';
import { hex, type Flavour } from '../pattern/flavours.ts';
import { translatePattern } from '../pattern/translate.ts';
import { chunks, identifier, literal, SPELLING } from '../standard-sql.ts';
import type { ColumnType } from '../warehouse.ts';
import { TEXT } from './columns.ts';
import { duckdbEngine } from './descriptor.ts';

/** Each count holds a vector for every thread, so memory is the limit. */
const WIDEST_SCAN = 500;

const JSON_TYPE: ColumnType = { family: 'json', name: 'JSON' };
const JSON_KINDS = {
  string: "'VARCHAR'",
  number: "'BIGINT', 'UBIGINT', 'DOUBLE'",
  boolean: "'BOOLEAN'",
  object: "'OBJECT'",
  array: "'ARRAY'",
};

/** DuckDB's regular expressions are RE2's. */
export const DUCKDB_PATTERNS: Flavour = {
  engine: 'DuckDB',
  any: '(?s:.)',
  escape: (point) => `\\x{${hex(point, 2)}}`,
  maxBound: 1000,
  boundsMultiply: true,
  lookaround: false,
  backreferences: false,
  asciiBoundaries: true,
  searchesBytes: true,
};

/** Most are written so, and tidying one costs several times its cast. */
const TIDY_INSTANT = '^[0-9-]+[T ][0-9]+:[0-9]+:[0-9.]+(Z|[+-][0-9:]+)$';

const spells = (text: string, spelling: string): string => `regexp_matches(${text}, '${spelling}')`;

function read({ sql, type }: Value): Value {
  return { sql: type.family === 'json' ? `CASE WHEN json_type(${sql}) <> 'NULL' THEN ${sql} END` : sql, type };
}

const matches: Dialect['matches'] = (text, pattern) =>
  `regexp_matches(${text}, ${literal(translatePattern(pattern, DUCKDB_PATTERNS))})`;

const NUMBERS: NumberSql = {
  // Beside a literal of another size, a wide decimal overflows or is turned into a double.
  exact: (digits, [precision, scale]) =>
    scale > 0 && precision > 18 ? `CAST('${digits}' AS DECIMAL(${precision}, ${scale}))` : digits,
  matches,
};

/** A part of a value as a list. */
function list({ sql, type }: Value, part: Part): Value | undefined {
  if (type.family === 'json') {
    const ofKind = `CASE WHEN json_type(${sql}) = ${JSON_KINDS[part === 'items' ? 'array' : 'object']} THEN`;
    if (part === 'keys') return { sql: `${ofKind} CAST(json_keys(${sql}) AS VARCHAR[]) END`, type: TEXT };
    // Of a constant NULL, DuckDB would make a NULL that is no list.
    const members = `CAST(json_extract(${sql}, '${part === 'items' ? '$[*]' : '$.*'}') AS JSON[])`;
    return { sql: `${ofKind} ${members} END`, type: JSON_TYPE };
  }
  if (part === 'items') return type.items && { sql, type: type.items };
  // An object in a JSON file arrives as a struct, also where the contract calls it a map.
  if (type.family === 'struct') {
    const present = `CAST(json_merge_patch('{}', to_json(${sql})) AS JSON)`;
    return list({ sql: `CASE WHEN ${sql} IS NOT NULL THEN ${present} END`, type: JSON_TYPE }, part);
  }
  const member = part === 'keys' ? type.key : type.value;
  return member && { sql: `map_${part}(${sql})`, type: member };
}

export const duckdbDialect = defineDialect({
  engine: duckdbEngine,
  sizedText: false,

  // Under its own name a table of text has real types, so that `amount > 9` holds for 10.
  tableInRules: ({ name }) => identifier(name.name),
  pick({ name, sql, typed }, condition) {
    if (typed) return { from: `${sql} AS ${identifier(name.name)}`, condition };
    const picks = `SELECT ${condition} AS tripline_picked FROM ${identifier(name.name)}`;
    return { from: `${sql} POSITIONAL JOIN (${picks}) AS tripline_picks`, condition: 'tripline_picked' };
  },

  joinWithCommas: (text) => `string_agg(${text}, ',')`,
  // The hash of several values is too nearly linear in each for a sum, so it is hashed once more.
  checksum: (columns) => `sum(hash(hash(${columns.join(', ')})))`,
  splitScan: (conditions) => chunks(conditions, WIDEST_SCAN),

  read,
  text({ sql, type }) {
    if (type.family === 'json') return `json_extract_string(${sql}, '$')`;
    return type.name === 'VARCHAR' ? sql : `CAST(${sql} AS VARCHAR)`;
  },
  matches,

  compare: (number, comparator, digits) => compareWithin(NUMBERS, number, comparator, digits),
  isMultiple: (number, digits) => isMultipleWithin(NUMBERS, number, digits),
  isNaN: ({ sql, type }) => (type.family === 'float' ? `isnan(${sql})` : 'false'),
  epoch: (sql) => `epoch(${sql})`,
  isFinite: (time) => `isfinite(${time})`,
  stepsSince: ({ sql }, origin, step) => `(epoch_us(${sql}) - (${origin}000)) // ${step}000`,

  parseNumber: (text) => ({
    sql: `CASE WHEN ${spells(text, SPELLING.number)} THEN TRY_CAST(${text} AS DOUBLE) END`,
    type: { family: 'float', name: 'DOUBLE' },
    written: text,
  }),
  parseTime(text, family, zone) {
    const upper = `replace(upper(trim(${text})), 'UTC', 'Z')`;
    // The cast wants seconds before an offset, and no space between them.
    const withSeconds = String.raw`regexp_replace(${upper}, '([ T]\d+:\d+) ?([Z+-])', '\1:00\2')`;
    const tidy = {
      date: text,
      time: `regexp_extract(${text}, '[0-9:.]+')`,
      timestamp: upper,
      timestamptz: String.raw`CASE WHEN ${spells(text, TIDY_INSTANT)} THEN ${text} ELSE regexp_replace(${withSeconds}, ' ([Z+-])', '\1') END`,
    }[family];
    const sql = `CASE WHEN ${spells(text, SPELLING[family])} THEN TRY_CAST(${tidy} AS ${family}) END`;
    const type = { family, name: family };
    if (zone === undefined || family !== 'timestamptz') return { sql, type };
    return {
      sql: `coalesce(${sql}, timezone(${literal(zone)}, ${duckdbDialect.parseTime(text, 'timestamp').sql}))`,
      type,
    };
  },
  parseJson: (text) => read({ sql: `TRY_CAST(${text} AS JSON)`, type: JSON_TYPE }),
  toIso(text, strptime) {
    const [hasDay, hasClock] = [/%-?[djYy]/.test(strptime), /%-?[HI]/.test(strptime)];
    // `%z` reads `+00`, but not `Z`.
    const zoned = strptime.includes('%z') ? String.raw`regexp_replace(${text}, 'Z($|[^A-Za-z])', '+00\1')` : text;
    const parsed = `try_strptime(${zoned}, ${literal(strptime)})`;
    return `CAST(${hasDay && hasClock ? parsed : `CAST(${parsed} AS ${hasClock ? 'TIME' : 'DATE'})`} AS VARCHAR)`;
  },
  plainNumber(text) {
    const decimal = `TRY_CAST(${text} AS DECIMAL(38, 18))`;
    // `1e3`, `.5` and `-0` take a cast, unless it would round them.
    const odd = `${spells(text, '[eE]|^ *[+-]?[.]|^ *-[0.]+ *$')} AND ${spells(text, SPELLING.number)}`;
    const exact = `TRY_CAST(CAST(${decimal} AS VARCHAR) AS DOUBLE) = TRY_CAST(${text} AS DOUBLE)`;
    const digits = `CASE WHEN ${odd} THEN CASE WHEN ${exact} THEN CAST(${decimal} AS VARCHAR) ELSE ${text} END ELSE ${text} END`;
    return String.raw`regexp_replace(${digits}, '^ *\+?(-?)0*(\d+)(?:\.0*|(\.\d*[1-9])0*)? *$', '\1\2\3')`;
  },

  toJson: (text) => `coalesce(CAST(to_json(${text}) AS VARCHAR), 'null')`,
  isJson: ({ sql }, kind) => `json_type(${sql}) IN (${JSON_KINDS[kind]})`,
  field({ sql, type }, name) {
    if (type.family === 'json') {
      const path = `$."${name.replace(/["\\]/g, '\\$&')}"`;
      return read({ sql: `json_extract(${sql}, ${literal(path)})`, type });
    }
    if (type.value) return read({ sql: `map_extract_value(${sql}, ${literal(name)})`, type: type.value });
    const field = type.fields?.find((each) => each.name === name);
    return field && read({ sql: `struct_extract(${sql}, ${literal(field.stored ?? name)})`, type: field.type });
  },
  members(value, part, { alias }) {
    const members = list(value, part);
    if (!members) return undefined;
    const those = (condition: string): string => `list_filter(${members.sql}, lambda ${alias}: ${condition})`;
    return {
      each: read({ sql: alias, type: members.type }),
      some: (condition) => `len(${those(condition)}) > 0`,
      repeat(keys, condition) {
        const key = `{${keys.map((each, at) => `k${at}: ${each}`).join(', ')}}`;
        const listed = `list_transform(${those(condition)}, lambda ${alias}: ${key})`;
        return `list_unique(${listed}) < len(${those(condition)})`;
      },
    };
  },
  size(value, part) {
    const members = list(value, part);
    return members && `len(${members.sql})`;
  },
});
