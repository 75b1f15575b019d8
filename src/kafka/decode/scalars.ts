/** Values that JSON has no exact form for, as JSON text. */
import { DAY } from '../../time/duration.ts';
import { refuse } from './bytes.ts';

const MOST_DIGITS = 1000;
const LAST_DATE = 8.64e15;

export const double = (value: number): string => (Number.isFinite(value) ? String(value) : `"${value}"`);

/** With the fewest digits that give the same 32 bits, so that 0.1 is not above a maximum of 0.1. */
export function float(value: number): string {
  for (let digits = 6; digits < 10; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return double(short);
  }
  return double(value);
}

/** From big-endian two's complement. In quotes, since readers of JSON take a fraction for a double. */
export function decimal(bytes: Buffer, scale: number): string {
  if (bytes.length > MOST_DIGITS / 2 || Math.abs(scale) > MOST_DIGITS)
    refuse(`The value holds a decimal of over ${MOST_DIGITS} digits.`, 'tooLarge');
  const unscaled = BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`));
  if (scale <= 0) return `"${unscaled * 10n ** BigInt(-scale)}"`;
  const digits = String(unscaled < 0 ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `"${unscaled < 0 ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}"`;
}

export const padded = (value: number | bigint, width: number): string => String(value).padStart(width, '0');

/** The part after the seconds, from a count of units with so many digits. */
export const fraction = (units: number, digits: number): string => (units === 0 ? '' : `.${padded(units, digits)}`);

/** A time outside the calendar becomes text that is no time, and so fails the field's type and nothing else. */
export const outOfRange = (count: number | bigint | string): string => `"out of range: ${count}"`;

export function date(days: number): string {
  if (Math.abs(days * DAY) > LAST_DATE) return outOfRange(days);
  return `"${new Date(days * DAY).toISOString().slice(0, -14)}"`;
}

/** `count` is in units of which a second has 10 to the power of `digits`. */
export function timestamp(count: number | bigint, digits: number, zone: 'Z' | ''): string {
  const perSecond = 10 ** digits;
  const rest = typeof count === 'number' ? count % perSecond : Number(count % BigInt(perSecond));
  const whole = typeof count === 'number' ? (count - rest) / perSecond : Number(count / BigInt(perSecond));
  const [seconds, units] = rest < 0 ? [whole - 1, rest + perSecond] : [whole, rest];
  if (Math.abs(seconds * 1000) > LAST_DATE) return outOfRange(count);
  return `"${new Date(seconds * 1000).toISOString().slice(0, -5)}${fraction(units, digits)}${zone}"`;
}

export function time(count: number | bigint, digits: number): string {
  if (count < 0 || count >= 86_400 * 10 ** digits) return outOfRange(count);
  return `"${timestamp(count, digits, '').slice(12)}`;
}
