import { isDeepStrictEqual } from 'node:util';
import type { TableName } from '../warehouse/warehouse.ts';
import type { Block, Hidden } from './enforcer.ts';

/** A comment, a quoted string or name, the start of a comment that never ends, or any other character. */
const TOKEN = /--[^\r\n]*|\/\*[^]*?\*\/|'[^']*'|"[^"]*"|`[^`]*`|\/\*|[^]/g;

/** A condition that closed the brackets around it could undo the filters that it is joined to. */
export function standsAlone(condition: string): boolean {
  let depth = 0;
  for (const [token] of condition.matchAll(TOKEN)) {
    depth += Number(token === '(') - Number(token === ')');
    if (depth < 0 || ["'", '"', '`', '/*', ';'].includes(token)) return false;
  }
  return depth === 0;
}

/** How each filter that hides rows starts. */
export const HIDING_FILTER = 'NOT coalesce(';

export const isSameTable = (a: TableName, b: TableName): boolean =>
  isDeepStrictEqual([a.database, a.schema, a.name], [b.database, b.schema, b.name]);

/** The row filter that keeps a block's hidden rows from readers. Undefined for a table that it blocks. */
export function filterOf({ hide = [] }: Block, table: TableName): string | undefined {
  const conditions = hide.filter((each) => isSameTable(each.table, table)).flatMap((each) => each.conditions);
  if (conditions.length === 0) return undefined;
  const filter = `${HIDING_FILTER}${conditions.map((condition) => `(${condition})`).join(' OR ')}, false)`;
  return [...conditions, filter].every(standsAlone) ? filter : undefined;
}

export const BLOCKED_BY_ANOTHER = 'Another contract blocks the whole table.';

/** For a report or a preview. `whyBlocked` is asked about each table that has a filter, and is silent if that holds. */
export function hiddenBy(block: Block, whyBlocked: (table: TableName) => string | undefined): { hidden?: Hidden } {
  if (!block.hide) return {};
  const outcomes = block.hide.map(({ table }) => ({
    table,
    why: filterOf(block, table) === undefined ? 'No row filter can be made of its conditions.' : whyBlocked(table),
  }));
  const reasons = [...new Set(outcomes.flatMap(({ why }) => why ?? []))];
  const refusal = reasons.length > 0 && ['Rows cannot be hidden instead.', ...reasons].join(' ');
  const tables = outcomes.flatMap(({ table, why }) => (why === undefined ? table : []));
  return { hidden: { tables, closed: [], ...(refusal && { refusal }) } };
}
