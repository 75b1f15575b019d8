import type { Column, ColumnHint } from '../warehouse.ts';
import { hintFor } from './data-file.ts';
import { duckdbDialect } from './dialect.ts';
import type { Engine } from './engine.ts';
import { dateStyles, ISO_DATE, LOCAL_DATE, clockTime } from './local-dates.ts';
import { LOCAL_NUMBER, numberStyles, PLAIN_NUMBER, type Styles } from './local-numbers.ts';
import { countOf, identifier, matches } from './sql.ts';

interface TextTable {
  sql: string;
  columns: Column[];
}

/** The expression that gives a column's canonical text, or the reason why there is none. */
type Reading = { sql: string } | { unreadable: string } | undefined;

/** A style with this many times the evidence of the other makes that one's values strays. */
const DOMINANCE = 20;

const CANONICAL: Record<string, string> = {
  integer: PLAIN_NUMBER,
  number: PLAIN_NUMBER,
  date: ISO_DATE,
  timestamp: ISO_DATE,
  time: '\\d\\d:\\d\\d:\\d\\d(\\.\\d+)?',
  boolean: 'true|false',
};

/** Rewrites the numbers and dates that a table spells in a local style, so that a plain cast reads them. */
export async function readLocalStyles(
  engine: Engine,
  table: TextTable,
  hints: ColumnHint[],
  semicolons: boolean,
): Promise<TextTable> {
  const suspects = table.columns.flatMap(({ name, type }): [string, string][] => {
    const condition = type.family === 'string' && suspicion(identifier(name), hintFor(name, hints), semicolons);
    return condition ? [[name, countOf(condition)]] : [];
  });
  if (suspects.length === 0) return table;
  const counts = await engine.measure(table.sql, Object.fromEntries(suspects));

  const columns: Column[] = [];
  const replacements: string[] = [];
  for (const column of table.columns) {
    const suspect = Number(counts[column.name]) > 0;
    const reading = suspect ? await readColumn(engine, table.sql, column.name, hints, semicolons) : undefined;
    columns.push(reading && 'unreadable' in reading ? { ...column, ...reading } : column);
    if (reading && 'sql' in reading) replacements.push(`${reading.sql} AS ${identifier(column.name)}`);
  }
  if (replacements.length === 0) return { sql: table.sql, columns };
  const sql = await engine.create('TABLE', `SELECT * REPLACE (${replacements.join(', ')}) FROM ${table.sql}`);
  return { sql, columns };
}

/** A cheap test for a value that may need rewriting, so that a clean file costs one scan. */
function suspicion(value: string, hint: ColumnHint | undefined, semicolons: boolean): string | undefined {
  const type = hint?.logicalType;
  if (type === undefined) return hint?.format ? undefined : matches(value, `${LOCAL_NUMBER}|${LOCAL_DATE}`);
  const canonical = CANONICAL[type];
  if (canonical === undefined) return undefined;
  if (hint?.format && /date|time/.test(type)) return `${value} IS NOT NULL`;
  const grouped = semicolons && canonical === PLAIN_NUMBER ? ` OR ${matches(value, '.*\\.\\d{3}')}` : '';
  return `NOT ${matches(value, canonical)}${grouped}`;
}

async function readColumn(
  engine: Engine,
  from: string,
  name: string,
  hints: ColumnHint[],
  semicolons: boolean,
): Promise<Reading> {
  const hint = hintFor(name, hints);
  const trimmed = `nullif(trim(${identifier(name)}, ' \t\u00a0'), '')`;
  const decide = (styles: Styles): Promise<Reading> => chooseStyle(engine, { from, name, trimmed, hint }, styles);
  const numbers = (value: string): ReturnType<Styles> => numberStyles(value, semicolons);
  const formatted = (format: string): Reading => ({
    sql: `coalesce(${duckdbDialect.toIso(trimmed, format)}, ${trimmed})`,
  });
  switch (hint?.logicalType) {
    case undefined:
      return (await decide(numbers)) ?? decide((value) => dateStyles(value, false));
    case 'integer':
    case 'number':
      return (await decide(numbers)) ?? { sql: trimmed };
    case 'boolean':
      return { sql: `CASE WHEN lower(${trimmed}) IN ('true', 'false') THEN lower(${trimmed}) ELSE ${trimmed} END` };
    case 'time':
      if (hint.format) return formatted(hint.format);
      return {
        sql: `coalesce(${clockTime(trimmed)}, ${trimmed})`,
      };
    default:
      if (hint?.format) return formatted(hint.format);
      return (await decide((value) => dateStyles(value, true))) ?? { sql: trimmed };
  }
}

/** Picks between two readings of a column by the values that only one of them can read. */
async function chooseStyle(
  engine: Engine,
  { from, name, trimmed, hint }: { from: string; name: string; trimmed: string; hint: ColumnHint | undefined },
  styles: Styles,
): Promise<Reading> {
  const { first, second, likeness, standard, firstByDefault, question, remedy } = styles('v');
  const distinct = `(SELECT ${trimmed} AS v, count(*) AS n FROM ${from} GROUP BY ${identifier(name)})`;
  const values = `(SELECT min(v) AS v, sum(n) AS n FROM ${distinct} GROUP BY ${likeness})`;
  const rows = (condition: string): string => `coalesce(sum(n) FILTER (${condition}), 0)`;
  const found = await engine.measure(
    `(SELECT v, n, ${first} AS a, ${second} AS b FROM ${values} WHERE v IS NOT NULL)`,
    {
      onlyFirst: rows('a IS NOT NULL AND b IS NULL'),
      onlySecond: rows('b IS NOT NULL AND a IS NULL'),
      local: rows('coalesce(a, b) IS NOT NULL'),
      neither: rows('coalesce(a, b) IS NULL'),
      standard: rows(standard),
      example: 'min(v) FILTER (a <> b)',
      open: rows(`a <> b AND NOT (${firstByDefault})`),
    },
  );
  const [onlyFirst, onlySecond] = [Number(found.onlyFirst), Number(found.onlySecond)];
  // Without a declared type, only a column that is of one kind throughout is taken for numbers or dates.
  if (hint?.logicalType === undefined && (found.neither !== '0' || Math.min(onlyFirst, onlySecond) > 0))
    return undefined;
  if (Number(found.local) <= Number(found.standard)) return undefined;

  const [weak, strong] = [Math.min(onlyFirst, onlySecond), Math.max(onlyFirst, onlySecond)];
  const undecided = strong === 0 ? found.open !== '0' : found.example !== null && weak * DOMINANCE > strong;
  if (undecided) {
    const example = hint && !hint.classified ? `, such as ${found.example},` : '';
    return { unreadable: `The column ${name} has values${example} ${question} ${remedy}` };
  }
  return { sql: `list_transform([${trimmed}], lambda v: coalesce(${onlySecond > onlyFirst ? second : first}, v))[1]` };
}
