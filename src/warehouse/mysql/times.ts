import type { Dialect, TimeFamily } from '../dialect.ts';
import { respell } from '../iso-date.ts';
import { SPELLING } from '../standard-sql.ts';
import { WarehouseError } from '../warehouse.ts';
import { concat, literal, matches } from './sql.ts';

const TYPES = { date: 'date', time: 'time(6)', timestamp: 'datetime(6)', timestamptz: 'datetime(6)' };
const EPOCH = "TIMESTAMP '1970-01-01 00:00:00'";

/** False for a zero date. Strict modes refuse one as a literal, and with 0 an index still answers `min()` and `max()`. */
export const isDate = (time: string): string => `${time} > 0`;

/** NULL for a zero date. A zero month or day, on which the server's arithmetic gives up, counts as the first. */
function microseconds(time: string): string {
  const mended =
    `TIMESTAMP '0001-01-01 00:00:00' + INTERVAL (nullif(year(${time}), 0) - 1) * 12 + greatest(month(${time}), 1) - 1 MONTH` +
    ` + INTERVAL greatest(dayofmonth(${time}), 1) - 1 DAY`;
  return `coalesce(${[time, mended].map((each) => `timestampdiff(MICROSECOND, ${EPOCH}, ${each})`).join(', ')})`;
}

/** For text that is spelt as the family wants. The server would take only some offsets, so they are applied here. */
function readTime(text: string, family: TimeFamily): string {
  if (family === 'date') return `CAST(trim(${text}) AS date)`;
  const local = `regexp_substr(replace(upper(${text}), 'T', ' '), '[0-9][^:]*:[0-9:.]+')`;
  const time = `CAST(${local} AS ${TYPES[family]})`;
  if (family !== 'timestamptz') return time;
  const offset = `replace(regexp_substr(trim(${text}), '[+-][0-9:]+$'), ':', '')`;
  const hhmm = `CAST(rpad(coalesce(${offset}, '+'), 5, '0') AS signed)`;
  return `(${time} - INTERVAL ${hhmm} DIV 100 * 60 + ${hhmm} % 100 MINUTE)`;
}

export const times: Pick<Dialect, 'timeLiteral' | 'epoch' | 'isFinite' | 'stepsSince' | 'parseTime' | 'toIso'> = {
  // The session is in UTC, and a time of day has no zone.
  timeLiteral: (iso, family) =>
    `CAST(${literal(family === 'date' ? iso : iso.replace(/[+-]\d\d(?::?\d\d)?$/, ''))} AS ${TYPES[family]})`,
  epoch: (sql) => `(${microseconds(sql)} * 0.000001)`,
  isFinite: isDate,
  stepsSince: ({ sql }, origin, step) => `((${microseconds(sql)} - (${origin}000)) DIV ${step}000)`,

  parseTime(text, family, zone) {
    // convert_tz() gives NULL on a server without time zone tables, which would pass for text that is no time.
    if (zone !== undefined) throw new WarehouseError('query', `MySQL cannot read text as times in ${zone}.`);
    const sql = `CASE WHEN ${matches(text, SPELLING[family])} THEN ${readTime(text, family)} END`;
    return { sql, type: { family, name: family } };
  },
  toIso(text, strptime) {
    const { pattern, iso } = respell(strptime, {
      engine: 'MySQL',
      group: (number, whole) => `regexp_replace(${text}, ${literal(whole)}, '$${number}')`,
      concat,
      integer: (sql) => `CAST(${sql} AS signed)`,
      position: (sql, words) => `nullif(find_in_set(${sql}, '${words.join(',')}'), 0)`,
    });
    return `CASE WHEN ${matches(text, pattern)} THEN ${iso} END`;
  },
};
