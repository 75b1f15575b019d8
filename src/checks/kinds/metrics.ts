import Big from 'big.js';
import type { DataObject, MetricRule, Rule } from '../../contract/model.ts';
import { describeComparisons, judge } from '../comparisons.ts';
import { type Field, fieldOf, isAbsent, isPresent } from '../field.ts';
import { slug } from '../ids.ts';
import { type Context, type Draft, type Kind, type Site, Skipped, type Verdict } from '../kind.ts';
import { type Breaches, countBreaches, isTolerated } from '../rows.ts';
import { about, columnsOf, siteNamed } from '../site.ts';
import { sourceOf } from '../source.ts';
import { isListed } from '../values.ts';
import { formatCount, formatPercent, someRows } from '../words.ts';
import { countDuplicates } from './keys.ts';
import { mismatches } from './value-rules.ts';

const NOUNS = {
  nullValues: 'null values',
  missingValues: 'missing values',
  invalidValues: 'invalid values',
  duplicateValues: 'duplicates',
  rowCount: 'rows',
};

/** The standard's library of metrics. */
export const metrics: Kind = {
  names: Object.keys(NOUNS),
  ofObject: (object) => object.rules.flatMap((rule) => metric(rule, object)),
  ofProperty: (site) => site.property.rules.flatMap((rule) => metric(rule, site.object, site)),
};

function metric(rule: Rule, object: DataObject, site?: Site): Draft[] {
  if (rule.type !== 'metric') return [];
  const { id: ownId, severity, schedule, line, ...definition } = rule;
  const base = about(site ?? object, rule.metric, 'semantics');
  const limits = describeComparisons(rule.comparisons, inPercent(rule) ? '%' : '');
  return [
    {
      ...base,
      id: [base.id, slug(rule.name) ?? qualifiers(rule)].flat().join('.'),
      ownId,
      severity,
      schedule,
      line,
      definition,
      expected: `${limits} ${NOUNS[rule.metric]}`,
      async run(context) {
        if (rule.metric === 'rowCount') return rowCount(context, rule, object);
        return judgeBreaches(await measure(context, rule, object, site), rule, context);
      },
    },
  ];
}

const inPercent = ({ unit, metric }: MetricRule): boolean => unit === 'percent' && metric !== 'rowCount';

/** What sets apart the rules that commonly share a metric. The limit is left out, so that tuning it keeps the id. */
function qualifiers({ metric, properties, pattern, unit, severity, comparisons }: MetricRule): string[] {
  const only = (side: string): boolean => comparisons.every(({ operator }) => operator.includes(side));
  const words = [
    properties?.join('+'),
    pattern !== undefined && 'pattern',
    unit === 'percent' && 'percent',
    metric === 'rowCount' ? only('Less') && 'max' : only('Greater') && 'min',
    severity !== 'error' && severity,
  ];
  return words.filter((word) => typeof word === 'string');
}

async function rowCount(context: Context, rule: MetricRule, object: DataObject): Promise<Verdict> {
  const { rows } = await (await sourceOf(context, object)).scan.count();
  const found = rows === 1 ? 'There is 1 row' : `There are ${formatCount(rows)} rows`;
  return { ...judge(rule.comparisons, found, new Big(rows)), value: rows, unit: 'rows' };
}

async function measure(context: Context, rule: MetricRule, object: DataObject, site?: Site): Promise<Breaches> {
  const sites = rule.properties?.map((name) => siteNamed(object, name)) ?? (site ? [site] : []);
  if (rule.metric === 'duplicateValues') {
    const compared = sites.length > 0 ? sites : columnsOf(object);
    if (compared.length > 0) return countDuplicates(context, object, compared);
  }
  const [only] = sites;
  if (!only || sites.length > 1) throw new Skipped(`${rule.metric} measures one property, so the rule belongs on one.`);
  const field = await fieldOf(context, only);
  if (rule.metric === 'nullValues') return countBreaches(field, isAbsent(field), 'are null');
  if (rule.metric === 'invalidValues') return countBreaches(field, isInvalid(field, rule), 'are invalid');
  return countBreaches(field, `${isAbsent(field)} OR ${isListed(field, rule.missingValues ?? [''])}`, 'are missing');
}

function isInvalid(field: Field, { validValues, pattern }: MetricRule): string {
  const allowed = validValues ?? (pattern === undefined ? field.site.property.enum : undefined);
  const faults = [
    ...(allowed ? [`NOT ${isListed(field, allowed)}`] : []),
    ...(pattern === undefined ? [] : [mismatches(field, pattern)]),
  ];
  if (faults.length === 0) throw new Error('invalidValues needs validValues or a pattern.');
  return `${isPresent(field)} AND (${faults.join(' OR ')})`;
}

async function judgeBreaches(breaches: Breaches, rule: MetricRule, context: Context): Promise<Verdict> {
  const { rows, found, phrase } = breaches;
  const percent = inPercent(rule);
  const value = percent ? (100 * found) / (rows || 1) : found;
  const measured = { value, unit: rule.unit, rows, failingRows: found };
  if (percent && rows === 0) return { ...measured, outcome: 'met', message: 'There are no rows to take a share of' };

  const message = someRows(found, rows, phrase) + (percent ? ` (${formatPercent(value)})` : '');
  const verdict = judge(rule.comparisons, message, new Big(found).times(percent ? 100 : 1), percent ? rows : 1);
  if (verdict.outcome !== 'missed' || found === 0) return { ...measured, ...verdict };
  // A rule that allows no row is a row-level check by another name. One that allows some has stated its own tolerance.
  const allows = (count: number): boolean =>
    judge(rule.comparisons, '', new Big(count).times(percent ? 100 : 1), percent ? Number.MAX_SAFE_INTEGER : 1)
      .outcome !== 'missed';
  if (allows(0) && !allows(1) && isTolerated(breaches, context)) {
    return { ...measured, outcome: 'met', message: `${message}, within the tolerance of ${context.tolerance ?? 0}%` };
  }
  return { ...measured, ...verdict, ...(await breaches.evidence()) };
}
