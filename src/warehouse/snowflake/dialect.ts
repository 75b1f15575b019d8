import { defineDialect, type Part, type TimeFamily, type Value } from '../dialect.ts';
import { isoDateSql } from '../iso-date.ts';
import { compareWithin, isMultipleWithin, type NumberSql } from '../numbers.ts';
import { SPELLING } from '../standard-sql.ts';
import type { ColumnType } from '../warehouse.ts';
import { snowflakeEngine } from './descriptor.ts';
import { literal } from './sql.ts';
import { allDigits, double, ifSpelt, matches, replace, textOf, variantOf } from './text.ts';

const VARIANT: ColumnType = { family: 'json', name: 'VARIANT' };
const VARCHAR: ColumnType = { family: 'string', name: 'VARCHAR' };
const TIME_TYPES: Record<TimeFamily, string> = {
  date: 'date',
  time: 'time',
  timestamp: 'timestamp_ntz',
  timestamptz: 'timestamp_ltz',
};
/** What TYPEOF says. A VARIANT can also hold dates, times and bytes, which JSON would write as strings. */
const JSON_KINDS = {
  string: "NOT IN ('INTEGER', 'DECIMAL', 'DOUBLE', 'BOOLEAN', 'OBJECT', 'ARRAY', 'NULL_VALUE')",
  number: "IN ('INTEGER', 'DECIMAL', 'DOUBLE')",
  boolean: "= 'BOOLEAN'",
  object: "= 'OBJECT'",
  array: "= 'ARRAY'",
};

/** Every float has 64 bits, whatever it was declared as. */
const NUMBERS: NumberSql = {
  exact: (digits) => digits,
  matches,
  compareFloat: ({ sql }, comparator, digits) => `${sql} ${comparator} ${double(String(Number(digits)))}`,
  floatIsMultiple({ sql }, digits) {
    const near = `abs(${sql} - round(${sql} / ${double(digits)}) * ${double(digits)}) <= abs(${sql}) * ${double('4.5e-16')}`;
    return `(abs(${sql}) < ${double('Infinity')} AND ${near})`;
  },
};

const fromVariant = (sql: string): Value => ({ sql: `strip_null_value(${sql})`, type: VARIANT });
const microseconds = (time: string): string => `date_part(epoch_microsecond, CAST(${time} AS timestamp_ltz))`;
const numberIn = (text: string): string => `trim(${ifSpelt(text, SPELLING.number)})`;

/** A part of a value as an array, which is NULL for a value of another kind. */
function list(value: Value, part: Part): string | undefined {
  if (value.type.family !== 'json') return undefined;
  const variant = variantOf(value);
  if (part === 'items') return `as_array(${variant})`;
  const keys = `object_keys(as_object(${variant}))`;
  return part === 'keys' ? keys : `transform(${keys}, tripline_key -> get(${variant}, CAST(tripline_key AS varchar)))`;
}

/** In one of the forms that Snowflake's casts know. A time whose `Z` is dropped is read in the session's zone, UTC. */
function tidyTime(text: string, family: TimeFamily): string {
  if (family === 'date') return `trim(${text})`;
  if (family === 'time') return `regexp_substr(${text}, '[0-9:.]+')`;
  const joined = replace(text, '^ *([0-9-]+)[Tt ]([0-9:.]+) ?([+-][0-9:]+|)[ A-Za-z]*$', String.raw`\1 \2\3`);
  if (family === 'timestamp') return joined;
  const withMinutes = replace(joined, '([+-][0-9][0-9])$', String.raw`\1:00`);
  return replace(withMinutes, '([+-][0-9][0-9])([0-9][0-9])$', String.raw`\1:\2`);
}

export const snowflakeDialect = defineDialect({
  engine: snowflakeEngine,
  random: 'uniform(CAST(0 AS float), CAST(1 AS float), random())',
  doubleText: (sql) =>
    `CASE WHEN abs(${sql}) < ${double('Infinity')} THEN ${allDigits(sql)} ELSE CAST(${sql} AS varchar) END`,
  literal,
  timeLiteral: (iso, family) =>
    `CAST(${literal(iso.replace('T', ' ').replace(/(?:Z|\+00)$/, '+00:00'))} AS ${TIME_TYPES[family]})`,

  checksum(columns, types) {
    const hashable = types.map((type, at) => {
      const sql = columns[at] ?? '';
      return ['string', 'json', 'other'].includes(type.family) ? textOf({ sql, type }) : sql;
    });
    return `hash_agg(${hashable.join(', ')})`;
  },

  read: (value) => (value.type.family === 'json' ? { ...fromVariant(variantOf(value)), type: value.type } : value),
  text: textOf,
  matches,

  compare: (number, comparator, digits) =>
    number.type.name === 'DECFLOAT'
      ? `${number.sql} ${comparator} CAST('${digits}' AS decfloat)`
      : compareWithin(NUMBERS, number, comparator, digits),
  isMultiple: (number, digits) => isMultipleWithin(NUMBERS, number, digits),
  // NaN equals itself here.
  isNaN: ({ sql, type }) => (type.family === 'float' ? `${sql} = ${double('NaN')}` : 'false'),
  epoch: (sql) => `(${microseconds(sql)} / 1000000)`,
  stepsSince({ sql }, origin, step) {
    // A quotient is rounded to six places, which would move the last moments of a window into the next.
    const elapsed = `(${microseconds(sql)} - (${origin}000))`;
    return `CAST((${elapsed} - ${elapsed} % ${step}000) / ${step}000 AS integer)`;
  },

  parseNumber: (text) => ({
    sql: `TRY_CAST(${numberIn(text)} AS double precision)`,
    type: { family: 'float', name: 'FLOAT' },
    written: `trim(${text})`,
  }),
  parseTime(text, family, zone) {
    const as = (own: TimeFamily): string =>
      `TRY_CAST(${tidyTime(ifSpelt(text, SPELLING[own]), own)} AS ${TIME_TYPES[own]})`;
    const type = { family, name: TIME_TYPES[family].toUpperCase() };
    if (zone === undefined || family !== 'timestamptz') return { sql: as(family), type };
    const zoned = `CAST(convert_timezone(${literal(zone)}, 'UTC', ${as('timestamp')}) AS timestamp_ltz)`;
    return { sql: `coalesce(${as(family)}, ${zoned})`, type };
  },
  parseJson: (text) => fromVariant(`try_parse_json(${text}, 'd')`),
  toIso: (text, strptime) =>
    isoDateSql(strptime, {
      engine: 'Snowflake',
      group: (number, pattern) => `regexp_substr(${text}, ${literal(pattern)}, 1, 1, 'e', ${number})`,
      concat: (parts) => `concat(${parts.join(', ')})`,
      digits: (sql) => `CAST(${sql} AS varchar)`,
      integer: (sql) => `CAST(${sql} AS integer)`,
      position: (sql, words) =>
        `(CASE ${sql} ${words.map((word, at) => `WHEN '${word}' THEN ${at + 1}`).join(' ')} END)`,
    }).iso,
  plainNumber(text) {
    // `1e3`, `.5` and `-0` take a cast, unless it would round them.
    const odd = numberIn(ifSpelt(text, '^(.*[eE].*| *[+-]?[.].*| *-[0.]+ *)$'));
    const decimal = `CAST(TRY_CAST(${odd} AS decimal(38, 18)) AS varchar)`;
    const same = `TRY_CAST(${decimal} AS double precision) = TRY_CAST(${odd} AS double precision)`;
    const digits = `CASE WHEN ${same} THEN ${decimal} ELSE ${text} END`;
    return replace(digits, '^ *[+]?(-?)0*([0-9]+)([.]0*|([.][0-9]*[1-9])0*)? *$', String.raw`\1\2\4`);
  },

  toJson: (text) => `coalesce(to_json(to_variant(${text})), 'null')`,
  isJson: (value, kind) => `typeof(${variantOf(value)}) ${JSON_KINDS[kind]}`,
  field: (value, name) =>
    value.type.family === 'json' ? fromVariant(`get(${variantOf(value)}, ${literal(name)})`) : undefined,
  members(value, part, { alias }) {
    const members = list(value, part);
    if (members === undefined) return undefined;
    const those = (condition: string): string => `filter(${members}, ${alias} -> ${condition})`;
    return {
      each: part === 'keys' ? { sql: `CAST(${alias} AS varchar)`, type: VARCHAR } : fromVariant(alias),
      some: (condition) => `coalesce(array_size(${those(condition)}) > 0, false)`,
      repeat(keys, condition) {
        const listed = `transform(${those(condition)}, ${alias} -> array_construct(${keys.join(', ')}))`;
        return `array_size(array_distinct(${listed})) < array_size(${those(condition)})`;
      },
    };
  },
  size(value, part) {
    const members = list(value, part);
    return members && `array_size(${members})`;
  },
});
