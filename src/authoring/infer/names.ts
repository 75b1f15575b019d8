import { personalByShape, wordsOf } from '../../contract/personal.ts';
import { isRewritten } from '../load-time.ts';

/** What a column's name suggests. */

const says =
  (pattern: RegExp) =>
  (name: string): boolean =>
    pattern.test(wordsOf(name));

export const isIdentifier = says(/(?:^| )(?:id|uuid|guid|key|pk|sk|ref)$|. (?:number|no)$/);
/** A label or a place in the calendar: written in digits, but no amount of anything. */
export const isLabel = says(
  /(?:^| )(?:code|year|month|week|quarter|day|date|version|seq|sequence|epoch|ts|timestamp)$/,
);
export const isNeverNegative = says(
  /(?:^| )(?:count|cnt|qty|quantity|price|amount|amt|cost|fee|total|distance|duration|size|weight|length|volume)(?: |$)|^(?:n|num|nb|number of) /,
);
/** Zero is no bound of these, even where no value has crossed it yet. */
export const isSigned = says(
  /(?:^| )(?:temp|temperature|celsius|fahrenheit|dew ?point|delta|diff|difference|change|growth|balance|profit|pnl|margin|net|offset|variance|adjustment|delay|elevation|altitude)(?: |$)/,
);
/** `sessions` or `page_views`. In whole numbers, it is a count. */
export const isPlural = says(/[^su]s$/);
const isUnit = says(
  /^(?:vol|turnover|revenue|sales|spend|budget|cap|gdp|population|shares|bytes|bits|views|impressions|sum|avg|cents|micros|usd|eur|ms|ns|millis|nanos)$/,
);
/** An amount, and so nobody's number. The last word decides: `card_fee` is one, and `fee_card` is not. */
export function isMeasure(name: string): boolean {
  const last = wordsOf(name).split(' ').at(-1) ?? '';
  return isNeverNegative(last) || isSigned(last) || isUnit(last);
}

const SCALES: [named: (name: string) => boolean, tops: number[]][] = [
  [says(/(?:^| )(?:probability|prob|fraction|proportion|share|confidence)(?: |$)/), [1, 100]],
  [says(/(?:^| )(?:percent|percentage|percentile|pct|humidity)(?: |$)/), [100]],
  [says(/(?:^| )hour(?: of day)?$/), [24]],
  [says(/(?:^| )(?:minute|second)$/), [60]],
  [says(/(?:^| )(?:bearing|heading|azimuth)(?: |$)/), [360]],
];

/** The top of the scale that a column of this name is on, if its greatest value fits one. */
export function topOfScale(name: string, greatest: number): number | undefined {
  return SCALES.find(([named]) => named(name))?.[1].find((top) => greatest <= top);
}

/** `id`, or `order_id` in `orders` or `dim_order`. */
export function isOwnKey(column: string, table: string): boolean {
  const stem = wordsOf(column).replace(/ ?(?:id|uuid|guid|key|pk|sk|number|no)$/, '');
  const endings = [stem, `${stem}s`, `${stem}es`, stem.replace(/y$/, 'ies')];
  return isIdentifier(column) && (stem === '' || endings.some((each) => ` ${wordsOf(table)}`.endsWith(` ${each}`)));
}

const ARRIVAL = [
  /^(?:creat|insert|load|ingest|receiv)/,
  /^(?:event|occurr)|^(?:date|time|timestamp|datetime|ts|day|dt|month)$/,
];

/** How well a time column may tell when its row arrived: lower is better, and from 2 on the name does not say. */
export function arrivalRank(name: string): number {
  const rank = ARRIVAL.findIndex((pattern) => pattern.test(wordsOf(name)));
  return rank >= 0 ? rank : isRewritten(name) ? 3 : 2;
}

export const isPlanned = says(/expir|due|deadline|until|valid to|(?:^| )end(?: |$)|delet|cancel/);

/** Nothing tells a rare surname from a label by its looks, so values are shown only on a sign that they are labels. */

const words = (text: string): Set<string> => new Set(text.split(/\s+/));

/** The last word of a column that sorts rows into kinds. */
const SORTS = words(
  `status state stage phase step outcome result type kind category subcategory class segment tier level grade priority
   severity plan mode method channel medium platform device browser os currency ccy country region continent market locale
   language timezone unit uom size color colour flag event action operation env environment frequency period interval
   direction side format protocol department weekday season species weather`,
);
const LABELS = words(
  `yes no y n true false on off none null unknown other default new open closed active inactive enabled disabled pending
   queued running started done complete completed success succeeded ok failed failure error warning info debug draft
   approved rejected accepted declined paid unpaid refunded cancelled canceled shipped delivered returned expired created
   updated deleted archived low medium high normal critical small large free basic standard premium pro enterprise trial
   web mobile desktop tablet app api ios android email sms push phone online offline store card cash credit debit
   daily weekly monthly yearly annual internal external public private manual automatic buy sell in out up down
   progress hold not to do review transit stock waiting blocked resolved`,
);

/** `EU`, `USD` or `v2`. Surnames this short seldom all have one length. */
function areCodes(texts: string[]): boolean {
  return texts.every((text) => /^(?:[A-Z\d]{1,3}|[a-z]\d{0,2})$/.test(text) && text.length === texts[0]?.length);
}

/** Whether a column's few values may be written into a profile and a draft. */
export function areLabels(column: string, texts: string[]): boolean {
  const isPlain = (text: string): boolean =>
    text.length <= 40 && !/@|(?:\d\D?){5}/.test(text) && !personalByShape(text);
  if (!texts.every(isPlain)) return false;
  const isKnown = (word: string): boolean => word === '' || LABELS.has(word);
  if (areCodes(texts) || texts.every((text) => wordsOf(text).split(' ').every(isKnown))) return true;

  const last = wordsOf(column)
    .replace(/(?: (?:code|cd|name|\d+))+$/, '')
    .replace(/.* /, '');
  const named = texts.filter((text) => /^\p{Lu}[\p{L}'.-]*,? (?:\p{Ll}+ )*\p{Lu}|^\p{Lo}/u.test(text));
  return SORTS.has(last) && named.length < texts.length / 2;
}
