import { defineDialect, type Dialect, type Part, type TimeFamily, type Value } from '../dialect.ts';
import { isoDateSql } from '../iso-date.ts';
import { compareWithin, isMultipleWithin, WIDE_DECIMAL, type NumberSql } from '../numbers.ts';
import { literal, SPELLING } from '../standard-sql.ts';
import type { ColumnType } from '../warehouse.ts';
import { trinoEngine } from './descriptor.ts';
import { arrayOf, asJson, fieldsOf, ifSpelt, matches, replace, textOf } from './text.ts';

const JSON_TYPE: ColumnType = { family: 'json', name: 'json' };
const TEXT_TYPE: ColumnType = { family: 'string', name: 'varchar' };
/** What each kind of JSON value can start with. */
const JSON_STARTS = { string: '"', number: '-0123456789', boolean: 'tf', object: '{', array: '[' };
const TIME_TYPES: Record<TimeFamily, string> = {
  date: 'date',
  time: 'time(6)',
  timestamp: 'timestamp(6)',
  timestamptz: 'timestamp(6) with time zone',
};

const isJson: Dialect['isJson'] = ({ sql }, kind) =>
  `strpos('${JSON_STARTS[kind]}', substr(json_format(${sql}), 1, 1)) > 0`;

function read({ sql, type }: Value): Value {
  return { sql: type.family === 'json' ? `nullif(${asJson({ sql, type })}, JSON 'null')` : sql, type };
}

/** JSON as an array or a map, and NULL if it is of another kind. A value that is no JSON stays as it is. */
function opened(value: Value, kind: 'array' | 'object'): Value {
  if (value.type.family !== 'json') return value;
  const type: ColumnType =
    kind === 'array'
      ? { family: 'array', name: 'array(json)', items: JSON_TYPE }
      : { family: 'map', name: 'map(varchar, json)', key: TEXT_TYPE, value: JSON_TYPE };
  return { sql: `TRY_CAST(${value.sql} AS ${type.name})`, type };
}

/** A part of a value as an array, and the type of its members. */
function list(value: Value, part: Part): Value | undefined {
  const { sql, type } = opened(value, part === 'items' ? 'array' : 'object');
  if (part === 'items') return type.items && { sql, type: type.items };
  const member = part === 'keys' ? type.key : type.value;
  return member && { sql: `map_${part}(${sql})`, type: member };
}

/** Trino would read a time with no offset in the session's zone, and a condition that hides rows runs in a reader's. */
const orUtc = (text: string): string => replace(text, String.raw`(?:\A| )[\d:.]+\z`, '$0+00:00');

/** Trino's casts take a space and no `T`. */
function tidyTime(text: string, family: TimeFamily): string {
  if (family === 'date') return text;
  if (family === 'time') return `regexp_extract(${text}, '[0-9:.]+')`;
  return replace(text, String.raw`^ *([\d-]+).([\d:.]+) ?([+-][\d:]+)?.*`, '$1 $2$3');
}

function readTime(text: string, family: TimeFamily): string {
  const tidy = tidyTime(ifSpelt(text, SPELLING[family]), family);
  if (family !== 'timestamptz') return `TRY_CAST(${tidy} AS ${TIME_TYPES[family]})`;
  // Trino takes no offset beyond 14 hours, so ten of them are applied apart.
  const tens = String.raw`(?<=[+-])1(?=\d(?::?\d\d)? *$)`;
  const sign = `regexp_extract(${text}, '([+-])${tens}', 1)`;
  const near = `TRY_CAST(${orUtc(replace(tidy, tens, '0'))} AS ${TIME_TYPES[family]})`;
  return `date_add('hour', CASE ${sign} WHEN '+' THEN -10 WHEN '-' THEN 10 ELSE 0 END, ${near})`;
}

const NUMBERS: NumberSql = {
  // A bare literal with no point must fit a bigint.
  exact: (digits) => (digits.length > 18 ? `DECIMAL '${digits}'` : digits),
  matches,
};

/** A `number` is a decimal of no fixed size or scale, so a bound needs no fitting to it. */
const isUnsized = ({ type }: Value): boolean => type.name === 'number';

function plainNumber(text: string): string {
  // `1e3`, `.5` and `-0` take a cast, unless it would round them.
  const odd = ifSpelt(text, `^(?=.*[eE]| *[+-]?[.]| *-[0.]+ *$)${SPELLING.number.slice(1)}`);
  const decimal = `CAST(TRY_CAST(trim(${odd}) AS ${WIDE_DECIMAL}) AS varchar)`;
  const digits = `CASE WHEN CAST(${decimal} AS double) = CAST(${odd} AS double) THEN ${decimal} ELSE ${text} END`;
  return replace(digits, String.raw`\A *\+?(-?)0*([0-9]+)(?:\.0*|(\.[0-9]*[1-9])0*)? *\z`, '$1$2$3');
}

export const trinoDialect = defineDialect({
  engine: trinoEngine,
  // Without a size a time rounds to milliseconds.
  cast: (sql, type) =>
    `CAST(${type === 'time with time zone' ? orUtc(sql) : sql} AS ${type.replace(/^time\b/, 'time(12)')})`,
  // A literal has as many digits as it is written with, where a cast would round to its type's.
  timeLiteral: (iso, family) =>
    `${family.replace('tz', '').toUpperCase()} ${literal(iso.replace('T', ' ').replace(/(?:Z|\+00)$/, '+00:00'))}`,

  countIf: (condition) => `count_if(${condition})`,
  joinWithCommas: (text) => `array_join(array_agg(${text}), ',')`,
  // The hash of a row is linear in its fields, so their sum would not see two rows swap a value.
  checksum(columns, types) {
    const texts = types.map((type, at) => `CAST(${textOf({ sql: columns[at] ?? '', type })} AS varchar)`);
    return `checksum(json_format(CAST(${arrayOf(texts)} AS json)))`;
  },

  read,
  text: textOf,
  matches,

  compare: (number, comparator, digits) =>
    isUnsized(number)
      ? `${number.sql} ${comparator} NUMBER '${digits}'`
      : compareWithin(NUMBERS, number, comparator, digits),
  isMultiple: (number, digits) =>
    isUnsized(number) ? `${number.sql} % NUMBER '${digits}' = NUMBER '0'` : isMultipleWithin(NUMBERS, number, digits),
  isNaN({ sql, type }) {
    if (type.name === 'number') return `CAST(${sql} AS varchar) = 'NaN'`;
    return type.family === 'float' ? `is_nan(${sql})` : 'false';
  },
  epoch: (sql) => `to_unixtime(${sql})`,
  stepsSince({ sql, type }, origin, step) {
    // As a double, the last nanoseconds of a window would round into the next.
    const seconds = `to_unixtime(${type.family === 'date' ? sql : `date_trunc('second', ${sql})`})`;
    return `CAST(floor((${seconds} - (${origin / 1000})) / ${step / 1000}) AS integer)`;
  },

  parseNumber: (text) => ({
    sql: `TRY_CAST(${ifSpelt(text, SPELLING.number)} AS double)`,
    type: { family: 'float', name: 'double' },
    // The cast to a decimal takes no spaces.
    written: `trim(${text})`,
  }),
  parseTime(text, family, zone) {
    const as = (own: TimeFamily): string => readTime(text, own);
    const type = { family, name: TIME_TYPES[family] };
    if (zone === undefined || family !== 'timestamptz') return { sql: as(family), type };
    return { sql: `coalesce(${as(family)}, with_timezone(${as('timestamp')}, ${literal(zone)}))`, type };
  },
  parseJson: (text) => read({ sql: `try(json_parse(${text}))`, type: JSON_TYPE }),
  // NULL for text of another shape, since every group then is.
  toIso: (text, strptime) =>
    isoDateSql(strptime, {
      engine: 'Trino',
      // `$` would also hold before a last line break.
      group: (number, pattern) => `regexp_extract(${text}, ${literal(pattern.replace(/\$$/, '\\z'))}, ${number})`,
      concat: (parts) => `concat(${parts.join(', ')})`,
      digits: (sql) => `CAST(${sql} AS varchar)`,
      integer: (sql) => `CAST(${sql} AS integer)`,
      position: (sql, words) => `(nullif(array_position(${arrayOf(words.map(literal))}, ${sql}), 0))`,
    }).iso,
  plainNumber,

  toJson: (text) => `coalesce(json_format(CAST(${text} AS json)), 'null')`,
  isJson,
  field(value, name) {
    const { sql, type } = opened(value, 'object');
    if (!type.key || !type.value) {
      const field = fieldsOf(value).find((each) => each.name === name);
      return field && read(field);
    }
    const key = textOf({ sql: 'tripline_key', type: type.key });
    const byText = key === 'tripline_key' ? sql : `transform_keys(${sql}, (tripline_key, tripline_value) -> ${key})`;
    return read({ sql: `element_at(${byText}, ${literal(name)})`, type: type.value });
  },
  members(value, part, { alias }) {
    const members = list(value, part);
    if (!members) return undefined;
    const each = read({ sql: alias, type: members.type });
    // Trino compares JSON as text, in which 1 and 1.0 differ.
    const comparable = (key: string): string =>
      key === each.sql && each.type.family === 'json' ? plainNumber(`json_format(${alias})`) : key;
    return {
      each,
      some: (condition) => `coalesce(any_match(${members.sql}, ${alias} -> ${condition}), false)`,
      repeat(keys, condition) {
        const those = `filter(${members.sql}, ${alias} -> ${condition})`;
        const listed = `transform(${those}, ${alias} -> ROW(${keys.map(comparable).join(', ')}))`;
        return `cardinality(array_distinct(${listed})) < cardinality(${those})`;
      },
    };
  },
  size(value, part) {
    if (value.type.family === 'struct' && part === 'keys') {
      // A row has only the properties that are not null.
      const present = arrayOf(fieldsOf(value).map((field) => `nullif(${read(field).sql} IS NULL, true)`));
      const count = `cardinality(filter(${present}, tripline_field -> tripline_field IS NOT NULL))`;
      return `CASE WHEN ${value.sql} IS NOT NULL THEN ${count} END`;
    }
    const members = list(value, part);
    return members && `cardinality(${members.sql})`;
  },
});
