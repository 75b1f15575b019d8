import type { Comparator, Dialect, Value } from './dialect.ts';
import { WarehouseError } from './warehouse.ts';

/** Fragments that several dialects spell alike. */

function quote(text: string, mark: string): string {
  if (text.includes('\0'))
    throw new WarehouseError('query', 'A name or value holds a NUL character, which SQL cannot.');
  return `${mark}${text.replaceAll(mark, mark + mark)}${mark}`;
}

export const identifier = (name: string): string => quote(name, '"');
export const literal = (text: string): string => quote(text, "'");

export const cast = (dialect: Dialect, sql: string, type: string): string =>
  dialect.cast?.(sql, type) ?? `CAST(${sql} AS ${type})`;
export const concat = (dialect: Dialect, ...texts: string[]): string => dialect.concat?.(texts) ?? texts.join(' || ');

const LEAP_YEAR = '([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)';
const YEAR = '([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])';
const MONTH_DAY = '((0?[1-9]|1[0-2])-(0?[1-9]|1[0-9]|2[0-8])|(0?[13-9]|1[0-2])-(29|30)|(0?[13578]|1[02])-31)';
const DAY = `(${YEAR}-${MONTH_DAY}|${LEAP_YEAR}-0?2-29)`;
const CLOCK = '([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?';
const OFFSET = ' ?([Zz]|UTC|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)';

/**
 * What text must look like to be read as a value, in the syntax that all engines' patterns share. Engines' own casts
 * take far more (`yesterday`, `0x1F`, `1_000`), and each a different lot. The calendar is spelt out so that a cast
 * that follows a match cannot fail.
 */
export const SPELLING = {
  number: '^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,3})? *$',
  date: `^ *${DAY} *$`,
  timestamp: `^ *${DAY}[Tt ]${CLOCK} *$`,
  timestamptz: `^ *${DAY}[Tt ]${CLOCK}${OFFSET} *$`,
  time: `^ *${CLOCK}(${OFFSET})? *$`,
  offset: `:[0-9.]+${OFFSET} *$`,
};

/** A float's own precision decides: the `real` nearest to 0.1 is above 0.1, and yet no breach of `maximum: 0.1`. */
export function compareFloat(sql: string, comparator: Comparator, digits: string, single: boolean): string {
  const wide = Number(digits);
  const narrow = Math.fround(wide);
  const fits = single && Number.isFinite(narrow) && (narrow !== 0 || wide === 0);
  return `${sql} ${comparator} CAST('${String(fits ? narrow : wide)}' AS ${fits ? 'real' : 'double precision'})`;
}

/** Half a unit in the last place for a `real`; for a double, the roundings of the value, the step and their product. */
export function floatIsMultiple(sql: string, digits: string, single: boolean): string {
  const value = `CAST(${sql} AS double precision)`;
  const step = `CAST('${digits}' AS double precision)`;
  const near = `abs(${value} - round(${value} / ${step}) * ${step}) <= abs(${value}) * ${single ? 6e-8 : 4.5e-16}`;
  return `(abs(${value}) < CAST('Infinity' AS double precision) AND ${near})`;
}

export function isSinglePrecision({ type }: Value): boolean {
  return /^(real|float4?)$/i.test(type.name);
}

/** Cuts a list into runs of at most `size`. */
export function chunks<T>(list: T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(list.length / size) }, (_, at) => list.slice(at * size, (at + 1) * size));
}
