import { FACETS, STATE_KEYS, type Facet, type StateKey } from '../../loop/standing.ts';
import { groupBy } from '../../text/lists.ts';
import type { Card } from './cards.ts';
import { MOST_VALUES, type Lead, type Outage, type SearchView } from './views.ts';

export interface Filter extends Partial<Record<Facet, string>> {
  state?: StateKey;
  /** A table or a view, by its name. */
  table?: string;
  /** Each of its words is a part of what the card says, or such a name. */
  q?: string;
}

/** A name as it is compared: without quotes, and in lower case. */
export const foldName = (name: string): string => name.trim().replace(/["`]/g, '').toLowerCase();

/** Whether the folded `name` is this table's, bare or with some of what stands before it. */
export const isNamed = (table: string, name: string): boolean => `.${foldName(table)}`.endsWith(`.${name}`);

const wordsOf = (q = ''): string[] => [...new Set(q.toLowerCase().split(/\s+/).filter(Boolean))];

/** All in the filter that may be the name of a table, folded. A name may hold spaces. */
export function namesIn({ table = '', q = '' }: Filter): string[] {
  return [...new Set([table, q, ...wordsOf(q)].map(foldName))].filter(Boolean);
}

const compare = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** The cards that pass every filter, and what each other choice would find. `leads` are those of `namesIn(filter)`. */
export function select(cards: Card[], filter: Filter, leads: Lead[]): { found: Card[]; counts: SearchView['counts'] } {
  const led = groupBy(leads, ({ contract }) => contract);
  const has = ({ id, tables }: Card, name: string): boolean =>
    tables.some((table) => isNamed(table, name)) || (led.get(id)?.some(({ table }) => isNamed(table, name)) ?? false);
  const [table, whole] = [filter.table && foldName(filter.table), foldName(filter.q ?? '')];
  const words = wordsOf(filter.q).map((word) => ({ word, name: foldName(word) }));
  const named = cards.filter(
    (card) =>
      (table === undefined || has(card, table)) &&
      (words.every(({ word, name }) => card.text.includes(word) || has(card, name)) || has(card, whole)),
  );

  const valuesOf = (card: Card, key: Facet | 'state'): string[] => (key === 'state' ? card.states : card.values[key]);
  const given = [...FACETS, 'state' as const].flatMap((key) => (filter[key] === undefined ? [] : key));
  const passing = (except?: Facet | 'state'): Card[] =>
    named.filter((card) => given.every((key) => key === except || valuesOf(card, key).includes(filter[key] ?? '')));
  const tally = (key: Facet | 'state'): Map<string, number> => {
    const counts = new Map<string, number>();
    for (const card of passing(key))
      for (const value of valuesOf(card, key)) counts.set(value, (counts.get(value) ?? 0) + 1);
    return counts;
  };
  const choices = (facet: Facet): SearchView['counts']['values'][Facet] =>
    [...tally(facet)]
      .map(([value, count]) => ({ value, count }))
      .sort((a, b) => b.count - a.count || compare(a.value, b.value))
      .slice(0, MOST_VALUES)
      .sort((a, b) => compare(a.value.toLowerCase(), b.value.toLowerCase()));

  const states = tally('state');
  return {
    found: passing(),
    counts: {
      all: passing('state').length,
      state: recordOf(STATE_KEYS, (key) => states.get(key) ?? 0),
      values: recordOf(FACETS, choices),
    },
  };
}

function recordOf<Key extends string, Value>(keys: readonly Key[], valueOf: (key: Key) => Value): Record<Key, Value> {
  return Object.fromEntries(keys.map((key) => [key, valueOf(key)])) as Record<Key, Value>;
}

export type Order = 'urgency' | 'id';

/** A card's place in the order, which is also the cursor of those after it. */
export const placeOf = (card: Card, order: Order): string => `${order === 'id' ? 0 : card.urgency}.${card.id}`;

export function inOrder(cards: Card[], order: Order, after = ''): Card[] {
  return cards
    .map((card) => ({ card, place: placeOf(card, order) }))
    .filter(({ place }) => place > after)
    .sort((a, b) => compare(a.place, b.place))
    .map(({ card }) => card);
}

export function outagesOf(cards: Card[]): Outage[] {
  const blind = cards.flatMap(({ outage, values }) =>
    outage ? { ...outage, warehouse: values.warehouse.join() } : [],
  );
  return [...groupBy(blind, ({ warehouse }) => warehouse)]
    .map(([warehouse, all]) => ({
      warehouse,
      fault: all.reduce((latest, each) => (each.seenAt > latest.seenAt ? each : latest)).fault,
      since: new Date(all.reduce((first, { since }) => Math.min(first, since), Infinity)).toISOString(),
      contracts: all.length,
    }))
    .sort((a, b) => compare(a.warehouse, b.warehouse));
}
