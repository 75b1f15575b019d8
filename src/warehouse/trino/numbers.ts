import Big from 'big.js';
import type { Comparator, Value } from '../dialect.ts';
import { compareFloat, floatIsMultiple, isSinglePrecision, SPELLING } from '../standard-sql.ts';
import { ifSpelt, replace } from './text.ts';

const MOST_DIGITS = 38;
const WIDE_DECIMAL = `decimal(${MOST_DIGITS}, 18)`;

export function compare(number: Value, comparator: Comparator, digits: string): string {
  const { sql, type, written } = number;
  if (type.family !== 'float') {
    const [precision = 19, scale = 0] = type.name.match(/\d+/g)?.map(Number) ?? [];
    return compareExact(sql, comparator, digits, precision, scale);
  }
  const rough = compareFloat(sql, comparator, digits, isSinglePrecision(number));
  const scale = MOST_DIGITS - 1 - digits.replace(/^-|\..*/g, '').length;
  if (written === undefined || scale < 0) return rough;
  // Rounding keeps order, so the digits have to decide only where the doubles tie.
  const decimal = `TRY_CAST(${written} AS decimal(${MOST_DIGITS}, ${scale}))`;
  const exact = compareExact(decimal, comparator, digits, MOST_DIGITS, scale);
  return `coalesce(CASE WHEN ${compareFloat(sql, '=', digits, false)} THEN ${exact} END, ${rough})`;
}

/** No type may hold both sides, so the bound is moved to the nearest value of the column's that gives the same answer. */
function compareExact(sql: string, comparator: Comparator, digits: string, precision: number, scale: number): string {
  const negative = digits.startsWith('-');
  const always = (answer: boolean): string => `CASE WHEN ${sql} IS NOT NULL THEN ${String(answer)} END`;
  const outOfRange = always(comparator.startsWith(negative ? '>' : '<'));
  if (digits.endsWith('Infinity')) return outOfRange;

  const upwards = comparator === '<' || comparator === '>=';
  const bound = new Big(digits).round(scale, upwards === negative ? Big.roundDown : Big.roundUp);
  if (bound.abs().gte(`1e${precision - scale}`)) return outOfRange;
  if (comparator === '=' && !bound.eq(digits)) return always(false);
  return `${sql} ${comparator} ${exactLiteral(bound)}`;
}

/** A bare literal with no point must fit a bigint. */
function exactLiteral(number: Big): string {
  const digits = number.toFixed();
  return digits.length > 18 ? `DECIMAL '${digits}'` : digits;
}

export function isMultiple(number: Value, digits: string): string {
  const { sql, type, written } = number;
  const step = new Big(digits);
  if (type.family !== 'float') return `${sql} % ${exactLiteral(step)} = 0`;
  const rough = floatIsMultiple(sql, digits, isSinglePrecision(number));
  if (written === undefined || /\.\d{19}|^\d{20}/.test(step.toFixed())) return rough;
  return `(${rough} AND coalesce(TRY_CAST(${written} AS ${WIDE_DECIMAL}) % ${exactLiteral(step)} = 0, true))`;
}

export function parseNumber(text: string): Value {
  return {
    sql: `TRY_CAST(${ifSpelt(text, SPELLING.number)} AS double)`,
    type: { family: 'float', name: 'double' },
    // The cast to a decimal takes no spaces.
    written: `trim(${text})`,
  };
}

export function plainNumber(text: string): string {
  // `1e3`, `.5` and `-0` take a cast, unless it would round them.
  const odd = ifSpelt(text, `^(?=.*[eE]| *[+-]?[.]| *-[0.]+ *$)${SPELLING.number.slice(1)}`);
  const decimal = `CAST(TRY_CAST(trim(${odd}) AS ${WIDE_DECIMAL}) AS varchar)`;
  const digits = `CASE WHEN CAST(${decimal} AS double) = CAST(${odd} AS double) THEN ${decimal} ELSE ${text} END`;
  return replace(digits, String.raw`\A *\+?(-?)0*([0-9]+)(?:\.0*|(\.[0-9]*[1-9])0*)? *\z`, '$1$2$3');
}
