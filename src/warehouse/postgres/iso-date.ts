import { literal } from '../standard-sql.ts';
import { WarehouseError } from '../warehouse.ts';

const TWO_DIGITS = '[0-9]{1,2}';
const SPECIFIERS: Record<string, string> = {
  Y: '[0-9]{4}',
  y: '[0-9]{2}',
  m: TWO_DIGITS,
  d: TWO_DIGITS,
  H: TWO_DIGITS,
  I: TWO_DIGITS,
  M: TWO_DIGITS,
  S: TWO_DIGITS,
  f: '[0-9]{1,6}',
  n: '[0-9]{1,9}',
  b: '[A-Za-z]{3}',
  B: '[A-Za-z]+',
  a: '[A-Za-z]{3}',
  A: '[A-Za-z]+',
  p: '[AaPp][Mm]',
  z: 'Z|[+-][0-9:]+',
};
const MONTHS = "'{jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec}'::text[]";

/** Rearranges the fields as text, because to_timestamp() would end the whole scan at one impossible date. */
export function toIso(text: string, strptime: string): string {
  const letters: string[] = [];
  const pattern = strptime.replace(/%([^%])|%?([^])/g, (_, letter?: string, plain?: string) => {
    if (letter === undefined) return (plain ?? '').replace(/[\\^$.|?*+()[\]{}]/, '\\$&');
    const digits = SPECIFIERS[letter];
    if (!digits) throw new WarehouseError('query', `PostgreSQL cannot read dates that are written as ${strptime}.`);
    letters.push(letter);
    return `(${digits})`;
  });
  const part = (any: string, spell = (sql: string): string => sql): string | undefined => {
    const at = letters.findIndex((letter) => any.includes(letter));
    return at < 0 ? undefined : spell(`part[${at + 1}]`);
  };

  const year = part('Y') ?? part('y', (yy) => `CASE WHEN ${yy} < '69' THEN '20' ELSE '19' END || ${yy}`);
  const month = part('m') ?? part('bB', (name) => `array_position(${MONTHS}, lower(left(${name}, 3)))`);
  const afternoon = part('p', (half) => `CASE WHEN upper(${half}) = 'PM' THEN 12 ELSE 0 END`) ?? '0';
  const hour = part('H') ?? part('I', (twelve) => `(${twelve}::int % 12 + ${afternoon})`);
  const sixtieths = (letter: string): string => part(letter, (sql) => `lpad(${sql}, 2, '0')`) ?? "'00'";
  const fraction = part('fn', (sql) => `'.' || ${sql}`) ?? "''";

  const day = year && `${year} || '-' || ${month ?? "'01'"} || '-' || ${part('d') ?? "'01'"}`;
  const clock =
    hour && `${hour} || ':' || ${sixtieths('M')} || ':' || ${sixtieths('S')} || ${fraction} || ${part('z') ?? "''"}`;
  const iso = [day, clock].filter(Boolean).join(" || ' ' || ") || 'NULL';
  return `(SELECT ${iso} FROM (SELECT regexp_match(${text}, ${literal(`^${pattern}$`)}) AS part OFFSET 0) AS parts)`;
}
