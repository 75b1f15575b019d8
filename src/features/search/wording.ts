import { quantity } from '../../text/words.ts';
import type { Lead, Outage } from './views.ts';

// For the console and the commands alike. Who can read is for the contract's own account to say.

export function describeLead({ table, contract, by }: Lead): string {
  switch (by) {
    case 'door':
      return `${table} shows rows of a table of ${contract}.`;
    case 'good-door':
      return `${table} shows rows of a table of ${contract}. It is left open, since it shows none of the bad ones.`;
    case 'lineage':
      return `${table} has no contract, and is built from a table of ${contract}.`;
  }
}

export function describeOutage({ warehouse, contracts }: Outage): string {
  return `The warehouse ${warehouse} cannot be reached, so ${quantity(contracts, 'contract is', 'contracts are')} blind.`;
}
