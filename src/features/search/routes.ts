import { z } from 'zod';
import { answers, limit, name, next, page, type Routes } from '../../api/routing.ts';
import { isWithin } from '../../loop/domains.ts';
import type { Runtime } from '../../loop/runtime.ts';
import { viewContracts } from '../../loop/status.ts';
import { findContracts } from '../../store/contracts.ts';
import { currentGraph } from '../lineage/graph.ts';
import { hasLineage } from '../lineage/store.ts';
import { currentCards, fullName, type Card } from './cards.ts';
import { foldName, inOrder, isNamed, namesIn, outagesOf, placeOf, select } from './select.ts';
import { doorsEnding } from './store.ts';
import { searchView, stateView, type Lead } from './views.ts';

const MOST_WORDS = 20;

/** The contracts behind the tables of these names, other than those that have the table themselves. */
async function leadsOf({ store: { db }, config }: Runtime, names: string[], cards: Card[]): Promise<Lead[]> {
  if (names.length === 0) return [];
  const isWanted = (table: string): boolean => names.some((name) => isNamed(table, name));
  const doors = (await doorsEnding(db, names)).map(({ contract, door }): Lead => ({
    table: fullName(door.table),
    contract,
    by: door.isGood ? 'good-door' : 'door',
  }));
  const built = (await hasLineage(db)) ? (await currentGraph(db, config)).contractsBehind(isWanted) : [];
  const own = new Map(cards.map(({ id, tables }) => [id, tables]));
  const leads = new Map<string, Lead>();
  for (const lead of [...doors, ...built.map((each): Lead => ({ ...each, by: 'lineage' }))]) {
    const [table, tables] = [foldName(lead.table), own.get(lead.contract)];
    const key = `${lead.contract}\n${table}`;
    if (isWanted(table) && tables && !tables.includes(table) && !leads.has(key)) leads.set(key, lead);
  }
  return [...leads.values()];
}

export function searchRoutes(api: Routes, runtime: Runtime): void {
  const exact = name.optional();
  api.get(
    '/search',
    answers('Find contracts, and count what each filter would find', searchView.extend({ next }), {
      querystring: z.object({
        owner: exact,
        team: exact,
        domain: exact,
        tag: exact,
        warehouse: exact,
        state: stateView.optional(),
        table: name.optional().describe("A table's or a view's name, bare or qualified, in any letter case."),
        q: name
          .refine((text) => text.trim().split(/\s+/).length <= MOST_WORDS, `must have ${MOST_WORDS} words at most`)
          .optional()
          .describe("Words, each a part of what is listed of a contract, or a table's or a view's name."),
        order: z
          .enum(['urgency', 'id'])
          .default('urgency')
          .describe('Only by `id` can no contract move from one page to another.'),
        limit,
        cursor: name.optional(),
      }),
    }),
    async ({ query: { order, limit, cursor, ...filter }, caller: { domains } }) => {
      const cards = (await currentCards(runtime)).filter(({ values }) => isWithin(domains, values.domain[0]));
      const leads = await leadsOf(runtime, namesIn(filter), cards);
      const { found, counts } = select(cards, filter, leads);
      const fetch = (limit: number) => Promise.resolve(inOrder(found, order, cursor).slice(0, limit));
      const { items, next } = await page(limit, fetch, (card) => placeOf(card, order));

      const ids = items.map(({ id }) => id);
      const rows = new Map((await findContracts(runtime.store.db, ids)).map((row) => [row.id, row]));
      const shown = ids.flatMap((id) => rows.get(id) ?? []).filter(({ profile }) => isWithin(domains, profile.domain));
      return {
        contracts: await viewContracts(runtime, shown, domains),
        total: found.length,
        counts,
        leads: leads.filter(({ contract }) => rows.has(contract)),
        outages: outagesOf(cards),
        next,
      };
    },
  );
}
