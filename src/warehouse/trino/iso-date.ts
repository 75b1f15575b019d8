import { respell } from '../iso-date.ts';
import { literal } from '../standard-sql.ts';
import { arrayOf } from './text.ts';

/** NULL for text of another shape, since every group then is. */
export function toIso(text: string, strptime: string): string {
  const { iso } = respell(strptime, {
    engine: 'Trino',
    // `$` would also hold before a last line break.
    group: (number, pattern) => `regexp_extract(${text}, ${literal(pattern.replace(/\$$/, '\\z'))}, ${number})`,
    // Only numbers come in brackets.
    concat: (parts) =>
      `concat(${parts.map((part) => (part.startsWith('(') ? `CAST(${part} AS varchar)` : part)).join(', ')})`,
    integer: (sql) => `CAST(${sql} AS integer)`,
    position: (sql, words) => `(nullif(array_position(${arrayOf(words.map(literal))}, ${sql}), 0))`,
  });
  return iso;
}
