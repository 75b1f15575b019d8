import { respell } from '../iso-date.ts';
import { literal } from '../standard-sql.ts';

export function toIso(text: string, strptime: string): string {
  const { pattern, iso } = respell(strptime, {
    engine: 'PostgreSQL',
    group: (number) => `part[${number}]`,
    concat: (parts) => parts.join(' || '),
    integer: (sql) => `${sql}::int`,
    position: (sql, list) => `array_position('{${list.join(',')}}'::text[], ${sql})`,
  });
  return `(SELECT ${iso} FROM (SELECT regexp_match(${text}, ${literal(pattern)}) AS part OFFSET 0) AS parts)`;
}
