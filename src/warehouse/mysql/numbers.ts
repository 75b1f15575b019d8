import type { Comparator, Dialect, Value } from '../dialect.ts';
import { isSinglePrecision, SPELLING } from '../standard-sql.ts';
import { exactText, matches } from './sql.ts';

/** The widest decimal keeps 35 digits before the point, and clamps a larger number in silence. */
const decimal = (text: string): string => `CAST(trim(${text}) AS decimal(65, 30))`;
const fitsDecimal = (double: string): string => `(abs(${double}) < 1e34 AND (abs(${double}) > 1e-20 OR ${double} = 0))`;

/** Without an exponent, a literal would be a decimal. */
const double = (value: number): string => value.toExponential();

/** A plain cast cuts a double to 22 characters. */
export const allDigits = (number: string): string => `CAST(CAST(${number} AS json) AS char)`;

/** The fewest digits that read back as the same value. The server itself prints a `float` with only six. */
export function floatText(float: Value): string {
  const { sql } = float;
  if (!isSinglePrecision(float)) return sql;
  const rounded = [6, 7, 8].map((digits) => `round(${sql} + 0e0, ${digits - 1} - floor(log10(abs(${sql}))))`);
  return `CASE ${rounded.map((each) => `WHEN CAST(${each} AS float) = ${sql} THEN ${each}`).join(' ')} ELSE ${sql} + 0e0 END`;
}

function compare(number: Value, comparator: Comparator, digits: string): string {
  const { sql, written, type } = number;
  const wide = Number(digits);
  // MySQL has no infinity, so every number lies on the same side of it.
  if (!Number.isFinite(wide)) return `sign(${sql}) ${comparator} ${2 * Math.sign(wide)}`;
  const rough = `${sql} ${comparator} ${double(wide)}`;
  if (written !== undefined) {
    const exact = `${decimal(written)} ${comparator} ${digits}`;
    return `CASE WHEN ${sql} = ${double(wide)} AND ${fitsDecimal(sql)} THEN ${exact} ELSE ${rough} END`;
  }
  if (type.family !== 'float') return digits.length > 65 ? rough : `${sql} ${comparator} ${digits}`;
  const narrow = Math.fround(wide);
  const fits = isSinglePrecision(number) && Number.isFinite(narrow) && narrow !== 0;
  return fits ? `${sql} ${comparator} ${double(narrow)}` : rough;
}

function isMultiple(number: Value, digits: string): string {
  const { sql, written, type } = number;
  // The remainder cannot overflow, where a quotient would end the whole scan.
  const step = double(Number(digits));
  const rest = `abs(${sql} % ${step})`;
  const near = `least(${rest}, ${step} - ${rest}) <= abs(${sql}) * ${isSinglePrecision(number) ? 6e-8 : 4.5e-16}`;
  if (written === undefined) return type.family === 'float' ? near : `${sql} % ${digits} = 0`;
  return `CASE WHEN ${fitsDecimal(sql)} THEN ${decimal(written)} % ${digits} = 0 ELSE ${near} END`;
}

function parseNumber(text: string): Value {
  return {
    sql: `CASE WHEN ${matches(text, SPELLING.number)} THEN trim(${text}) + 0e0 END`,
    type: { family: 'decimal', name: 'decimal' },
    written: text,
  };
}

export const numbers: Pick<Dialect, 'compare' | 'isMultiple' | 'isNaN' | 'parseNumber' | 'plainNumber'> = {
  compare,
  isMultiple,
  isNaN: () => 'false',
  parseNumber,
  plainNumber(text) {
    const plain = `trim(TRAILING '.' FROM trim(TRAILING '0' FROM ${decimal(text)}))`;
    const fits = `${matches(text, SPELLING.number)} AND ${fitsDecimal(`(trim(${text}) + 0e0)`)}`;
    return exactText(`CASE WHEN ${fits} THEN ${exactText(plain)} ELSE ${text} END`);
  },
};
