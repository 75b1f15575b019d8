import type { SearchView } from '../../../features/search/views.ts';
import type { ContractView } from '../../../loop/views.ts';
import { get, withQuery, type Query } from './api.ts';
import { useLoader, type Live } from './live.ts';

const LARGEST_PAGE = 1000;

async function search(filter: Query, most: number): Promise<SearchView> {
  const contracts = new Map<string, ContractView>();
  const leads: SearchView['leads'] = [];
  let cursor: string | null = null;
  for (;;) {
    const limit = Math.min(most - contracts.size, LARGEST_PAGE);
    const page: SearchView & { next: string | null } = await get(withQuery('search', { ...filter, limit, cursor }));
    for (const contract of page.contracts) contracts.set(contract.id, contract);
    leads.push(...page.leads);
    cursor = page.next;
    if (cursor === null || contracts.size >= most) return { ...page, contracts: [...contracts.values()], leads };
  }
}

/** The `most` most urgent contracts that pass the filter, and the counts of all. */
export const useSearch = (filter: Query, most: number): Live<SearchView> =>
  useLoader(withQuery('search', { ...filter, most }), () => search(filter, most));

/** Every contract that passes the filter, which should be one that few do. */
export function useContractList(filter: Query): Live<ContractView[]> {
  const { data, error } = useSearch({ ...filter, order: 'id' }, Infinity);
  return { data: data?.contracts, error };
}
