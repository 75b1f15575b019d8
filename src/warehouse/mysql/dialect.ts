import type { Dialect, Part, Value } from '../dialect.ts';
import { chunks } from '../standard-sql.ts';
import type { ColumnType } from '../warehouse.ts';
import { allDigits, floatText, numbers } from './numbers.ts';
import { concat, EXACT, exactText, identifier, literal, matches } from './sql.ts';
import { isDate, times } from './times.ts';

/** A select list holds at most 4,096 entries. */
const WIDEST_SCAN = 1000;

const CASTS: Record<string, string> = { bigint: 'signed', integer: 'signed', 'decimal(38, 18)': 'decimal(65, 18)' };
const JSON_TYPE: ColumnType = { family: 'json', name: 'json' };
const TEXT_TYPE: ColumnType = { family: 'string', name: 'text' };
const JSON_KINDS = {
  string: "'STRING'",
  number: "'INTEGER', 'UNSIGNED INTEGER', 'DOUBLE', 'DECIMAL'",
  boolean: "'BOOLEAN'",
  object: "'OBJECT'",
  array: "'ARRAY'",
};

const isJson: Dialect['isJson'] = ({ sql }, kind) => `json_type(${sql}) IN (${JSON_KINDS[kind]})`;

function read({ sql, type }: Value): Value {
  if (type.family === 'json') return { sql: `CASE WHEN json_type(${sql}) <> 'NULL' THEN ${sql} END`, type };
  if (type.family === 'string') return { sql: exactText(sql), type };
  // Beside a number, a year would take 24 for 2024.
  return { sql: /^(?:bit|year)/.test(type.name) ? `(${sql} + 0)` : sql, type };
}

/** As PostgreSQL prints it, so that a pattern or a listed value means the same on both. */
function spell({ sql, type }: Value): string {
  switch (type.family) {
    case 'json':
      return `json_unquote(${sql})`;
    case 'boolean':
      return `CASE ${sql} + 0 WHEN 1 THEN 'true' WHEN 0 THEN 'false' ELSE ${sql} + 0 END`;
    case 'integer':
      return `${sql} + 0`;
    case 'float':
      return floatText({ sql, type });
    case 'binary':
      return concat([literal('\\x'), `lower(hex(${sql}))`]);
    case 'other':
      return `hex(${sql})`;
    case 'time':
    case 'timestamp':
    case 'timestamptz': {
      const padded = `CAST(${sql} AS ${type.family === 'time' ? 'time' : 'datetime'}(6))`;
      const plain = `trim(TRAILING '.' FROM trim(TRAILING '0' FROM ${padded}))`;
      return type.family === 'timestamptz' ? concat([plain, "'+00'"]) : plain;
    }
    default:
      return sql;
  }
}

function membersOf({ sql }: Value, part: Part): string {
  if (part === 'keys') return `json_keys(${sql}), '$[*]' COLUMNS (item longtext COLLATE ${EXACT} PATH '$')`;
  return `${sql}, '${part === 'items' ? '$[*]' : '$.*'}' COLUMNS (item json PATH '$')`;
}

export const mysqlDialect: Dialect = {
  name: 'mysql',
  sizedText: true,
  cast: (sql, type) => (type === 'varchar' ? allDigits(sql) : `CAST(${sql} AS ${CASTS[type] ?? type})`),
  concat,
  identifier,
  literal,
  ...numbers,
  ...times,

  tableInRules: (table) => table.sql,
  pick: (table, condition) => ({ from: table.sql, condition }),

  countIf: (condition) => `count(CASE WHEN ${condition} THEN 1 END)`,
  joinWithCommas: (text) => `group_concat(${text} SEPARATOR ',')`,
  checksum(columns) {
    const row = concat(columns.map((column) => `coalesce(crc32(${column}), ''), ','`));
    return `sum(CAST(conv(left(sha2(${row}, 256), 15), 16, 10) AS unsigned))`;
  },
  splitScan: (conditions) => chunks(conditions, WIDEST_SCAN),

  read,
  // A zero date is what MySQL stores for a missing one.
  isNull: ({ sql, type }) =>
    /^(?:date|timestamp)/.test(type.family) ? `((${isDate(sql)}) IS NOT TRUE)` : `${sql} IS NULL`,
  text: (value) => exactText(spell(value)),
  longerThan: (text, length) => `char_length(${text}) > ${length}`,
  shorterThan: (text, length) => `char_length(${text}) < ${length}`,
  matches,

  parseJson: (text) => ({
    sql: `CASE WHEN ${matches(text, '^\\s*[[{]')} AND json_valid(${text}) THEN CAST(${text} AS json) END`,
    type: JSON_TYPE,
  }),
  toJson: (text) => `coalesce(json_quote(${text}), 'null')`,
  isJson,
  field({ sql, type }, name) {
    if (type.family !== 'json') return undefined;
    return read({ sql: `json_extract(${sql}, ${literal(`$.${JSON.stringify(name)}`)})`, type });
  },
  members(value, part, { alias }) {
    if (value.type.family !== 'json') return undefined;
    const from = `FROM json_table(${membersOf(value, part)}) AS ${alias}`;
    return {
      each: read({ sql: `${alias}.item`, type: part === 'keys' ? TEXT_TYPE : JSON_TYPE }),
      some: (condition) => `(SELECT count(*) ${from} WHERE ${condition}) > 0`,
      repeat: (keys, condition) =>
        `(SELECT 1 ${from} WHERE ${condition} GROUP BY ${keys.join(', ')} HAVING count(*) > 1 LIMIT 1) IS NOT NULL`,
    };
  },
  size(value, part) {
    if (value.type.family !== 'json') return undefined;
    return `CASE WHEN ${isJson(value, part === 'items' ? 'array' : 'object')} THEN json_length(${value.sql}) END`;
  },
};
