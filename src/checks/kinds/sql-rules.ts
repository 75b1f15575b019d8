import type { DataObject, Rule, SqlRule } from '../../contract/model.ts';
import { columnSql } from '../../warehouse/names.ts';
import { countsFaults, describeComparisons, judgeLimits } from '../comparisons.ts';
import { draftOfRule, draftOn } from '../drafts.ts';
import { locate } from '../field.ts';
import { fingerprint, slug } from '../ids.ts';
import type { CheckDraft, Context, Kind, Verdict } from '../kind.ts';
import type { PropertyPath } from '../paths.ts';
import { sourceOf, type Source } from '../source.ts';
import { onlyCounts, withoutEnding } from '../sql-text.ts';
import { parseBig } from '../values.ts';

const NAMES = 'object|table|model|property|column|field|schema|dataset|database|catalog|project';
const PLACEHOLDER = new RegExp(String.raw`(["'\x60]?)\$?\{ *(${NAMES}) *\}\1`, 'g');
const QUALIFIERS =
  /(?:(["`]?)\$?\{(?:schema|dataset|database|catalog|project)\}\1\.){1,5}(?=["`]?\$?\{(?:object|table|model)\}(?!\w))/g;
const FILTERED_ROWS = 'tripline_rows';
const BOOLEANS = new Map([
  ['t', '1'],
  ['true', '1'],
  ['f', '0'],
  ['false', '0'],
]);

export const sqlRules: Kind = {
  names: ['sql'],
  ofObject: (object) => object.rules.flatMap((rule) => sqlRule(rule, object)),
  ofProperty: (path) => path.property.rules.flatMap((rule) => sqlRule(rule, path.object, path)),
};

function sqlRule(rule: Rule, object: DataObject, path?: PropertyPath): CheckDraft[] {
  if (rule.type !== 'sql') return [];
  const { name, severity, query, comparisons } = rule;
  const definition = query.replace(/\s+/g, ' ').trim();
  const suffix = [slug(name) ?? fingerprint(definition), ...(severity === 'error' ? [] : [severity])];
  const draft = draftOfRule(rule, draftOn(path ?? object, 'sql', 'semantics'), suffix);
  const expected = `${name === undefined ? '' : `${name}: `}a result of ${describeComparisons(comparisons)}`;
  return [{ ...draft, definition, expected, run: (context) => run(context, rule, object, path) }];
}

async function run(context: Context, rule: SqlRule, object: DataObject, path?: PropertyPath): Promise<Verdict> {
  const source = await sourceOf(context, object);
  if (path) locate(source, path);
  const query = fillIn(withoutEnding(rule.query), source, path);
  context.uses({ query: `${preamble(source, query)}${query}`, source });
  const sql = `${preamble(source, query)}SELECT * FROM (\n${query}\n) AS tripline_rule`;
  // A second row is all that it takes to know that there are too many.
  const [row, second] = await context.session.queryUntrusted(`${sql} LIMIT 2`, context.schema);

  const wanted = 'A rule must return one number or boolean.';
  if (!row || second) throw new Error(`The query returned ${row ? 'several rows' : 'no row'}. ${wanted}`);
  const [text] = row;
  if (row.length !== 1) throw new Error(`The query returned ${row.length} columns. ${wanted}`);
  if (text === null || text === undefined) throw new Error(`The query returned NULL. ${wanted}`);
  const result = parseBig(BOOLEANS.get(text) ?? text);
  if (!result) throw new Error(`The query returned neither a finite number nor a boolean. ${wanted}`);

  const secret = !BOOLEANS.has(text) && mayReveal(query, context);
  const shown = BOOLEANS.has(text) ? String(result.eq(1)) : result.toFixed();
  const found = secret ? 'The result is withheld, as it may be a classified value' : `The query returned ${shown}`;
  const verdict = judgeLimits(rule.comparisons, found, result);
  return {
    ...verdict,
    ...(secret ? verdict.outcome === 'doubtful' && { message: found } : { value: result.toNumber() }),
    ...(verdict.outcome === 'missed' && {
      sql: object.where === undefined ? query : sql,
      countsFaults: countsFaults(rule.comparisons),
    }),
  };
}

/** With a `where`, the object's placeholder stands for the rows that it picks. */
function preamble({ dialect, table, where }: Source, query: string): string {
  if (where === undefined || !query.includes(FILTERED_ROWS)) return '';
  const readable = table.columns.filter(({ unreadable }) => unreadable === undefined);
  const list = readable.map((column) => columnSql(dialect, column)).join(', ');
  return `WITH ${FILTERED_ROWS} AS (SELECT ${list} FROM ${dialect.tableInRules(table)} WHERE ${where})\n`;
}

function fillIn(query: string, source: Source, path?: PropertyPath): string {
  const { dialect, table, object } = source;
  return query
    .replace(QUALIFIERS, '')
    .replace(PLACEHOLDER, (whole, quote: string, word: string, at: number, all: string) => {
      const before = all.slice(Math.max(0, at - 40), at);
      const isTable = ['object', 'table', 'model'].includes(word);
      const isColumn = ['property', 'column', 'field'].includes(word);
      const field = isColumn && path ? locate(source, path) : undefined;
      const container = ['schema', 'dataset'].includes(word) ? table.name.schema : table.name.database;
      const column = field && source.column(field.path.property.physicalName);
      const name = isTable ? table.name.name : isColumn ? column?.name : container;

      if (field && path?.parent) {
        if (field.within.length > 0)
          throw new Error(`${whole} cannot stand for ${path.column}, which lies in an array or map.`);
        return field.value.sql;
      }
      if (name === undefined) throw new Error(`${whole} stands for nothing here.`);
      // As a part of a longer name, or of a string, it is only the name.
      if (quote === '' && (/[\w'"]$/.test(before) || /[\w'"]/.test(all.charAt(at + whole.length))))
        return name.replace(/['"]/g, '$&$&');
      if (quote === "'" && !/\b(?:from|join)\s+$/i.test(before)) return dialect.literal(name);
      if (column) return columnSql(dialect, column);
      if (!isTable || before.endsWith('.')) return dialect.identifier(name);
      return object.where === undefined ? dialect.tableInRules(table) : FILTERED_ROWS;
    });
}

/** Whether a result can be a classified value, as that of `max(salary)` is. A count cannot. */
function mayReveal(query: string, { contract }: Context): boolean {
  if (onlyCounts(query)) return false;
  const text = query.toLowerCase();
  const words = new Set(text.match(/[\p{L}\p{N}_]+/gu));
  return contract.objects.some(({ properties }) =>
    properties.some(({ classified, physicalName }) => {
      const name = physicalName.toLowerCase();
      return classified && (words.has(name) || text.includes(`"${name}"`) || text.includes(`\`${name}\``));
    }),
  );
}
