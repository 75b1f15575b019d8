import { identifier } from '../../warehouse/standard-sql.ts';
import { tableLabel } from '../../warehouse/warehouse.ts';
import type { Relation } from './catalog.ts';
import { isBad, nameSql } from './filter.ts';
import type { Transaction } from './session.ts';

/**
 * A policy's names and constants are settled when it is made. What is left to a reader's session is how values are
 * spelt as text, and what money is worth. This file knows the ways in which the dialect writes those.
 */

interface Column {
  name: string;
  /** An array or a composite value. */
  hasParts: boolean;
  /** The types that it is made of, however deep. `geometric` and `reg` each stand for several. */
  types: string[];
}

/** Their text follows TimeZone, DateStyle, IntervalStyle, extra_float_digits, bytea_output or search_path. */
const SPELT_BY_SESSION = 'date timestamp timestamptz interval float4 float8 bytea geometric reg multirange'.split(' ');

/** Why readers could get another answer from a condition than the checks did, or an error. */
function whyUnsettled(condition: string, columns: Column[]): string | undefined {
  const bare = condition.replace(/("(?:[^"]|"")*")|'(?:[^']|'')*'/g, (_, name?: string) => name ?? "''");
  const names = new Set(bare.match(/"(?:[^"]|"")*"/g));
  if (bare.includes(' END AS jsonb)'))
    return 'reads text as JSON, which would fail every query once a row has bad JSON';
  for (const { name, hasParts, types } of columns.filter((column) => names.has(identifier(column.name)))) {
    if (types.includes('money')) return `reads ${name} as a number, which depends on each reader's lc_monetary`;
    if (types.includes('json') && /AS jsonb\)|to_jsonb\(/.test(bare)) {
      return `reads ${name} as jsonb, which would fail every query once a row has JSON that jsonb cannot hold`;
    }
    const isSpelt = hasParts ? /AS text\)|to_jsonb\(/.test(bare) : bare.includes(`CAST(${identifier(name)} AS text)`);
    if (isSpelt && types.some((type) => SPELT_BY_SESSION.includes(type))) {
      return `reads ${name} as text, which depends on each reader's settings`;
    }
  }
  return undefined;
}

/** Why these conditions are unfit for a policy on the table. It rejects if they do not compile. */
export async function whyUnfit(tx: Transaction, relation: Relation, conditions: string[]): Promise<string | undefined> {
  await tx.run(`SELECT FROM (SELECT (NULL::${nameSql(relation)}).* LIMIT 0) own WHERE ${isBad(conditions)}`);
  const [catalog] = await tx.rows<{ isOpen: boolean }>(
    `SELECT has_table_privilege('public', 'pg_policy', 'SELECT') AS "isOpen"`,
  );
  if (!catalog?.isOpen) return 'a filter reads pg_policy, which has been revoked from PUBLIC';
  const columns = await tx.rows<Column>(
    `WITH RECURSIVE used(name, type) AS (
       SELECT attname, atttypid FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
       UNION SELECT name, part FROM used, LATERAL (SELECT * FROM pg_type WHERE oid = type OFFSET 0) t, LATERAL (
         SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
         UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = type
         UNION ALL VALUES (typbasetype), (typelem)) parts(part))
     SELECT name, bool_or(typcategory IN ('A', 'C')) AS "hasParts",
       array_agg(CASE WHEN typcategory = 'G' THEN 'geometric' WHEN typtype = 'm' THEN 'multirange'
         WHEN typtype = 'b' AND typname ~ '^reg' THEN 'reg' ELSE typname END) AS types
     FROM used, LATERAL (SELECT * FROM pg_type WHERE oid = type OFFSET 0) t GROUP BY name`,
    [relation.id],
  );
  const [why] = conditions.flatMap((condition) => whyUnsettled(condition, columns) ?? []);
  return why && `a failed rule on ${tableLabel(relation)} ${why}`;
}
