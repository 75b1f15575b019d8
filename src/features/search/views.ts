import { z } from 'zod';
import { FACETS, STATE_KEYS } from '../../loop/standing.ts';
import { contractView } from '../../loop/views.ts';

export const stateView = z.enum(STATE_KEYS);

/** A filter has as many choices as this at most. Any other value can still be given. */
export const MOST_VALUES = 200;

const countsView = z
  .object({
    all: z.number().describe('In any state.'),
    state: z.record(stateView, z.number()),
    values: z
      .record(z.enum(FACETS), z.array(z.object({ value: z.string(), count: z.number() })))
      .describe(`The ${MOST_VALUES} commonest of each, in order of name.`),
  })
  .describe('How many contracts each choice would find, with the other filters as they are.');

const leadView = z.object({
  table: z.string(),
  contract: z.string(),
  by: z
    .enum(['door', 'good-door', 'lineage'])
    .describe(
      "`door`: a view or partition that shows rows of the contract's blocked table. `good-door`: one that the block leaves open. `lineage`: it is built from the contract's table.",
    ),
});

const outageView = z.object({
  warehouse: z.string(),
  fault: z.string().describe('What the latest run met.'),
  since: z.iso.datetime(),
  contracts: z.number().describe('How many are blind for it.'),
});

export const searchView = z.object({
  contracts: z.array(contractView),
  total: z.number().describe('On all pages.'),
  counts: countsView,
  leads: z.array(leadView).describe('How a name led to contracts on this page that have no table by that name.'),
  outages: z.array(outageView).describe('The warehouses that checks cannot reach, whatever the filters.'),
});

export type SearchView = z.infer<typeof searchView>;
export type Lead = z.infer<typeof leadView>;
export type Outage = z.infer<typeof outageView>;
