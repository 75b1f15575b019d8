import { quantity } from '../../text/words.ts';
import type { Lead, Outage } from './views.ts';

// For the console and the commands alike. Who can read is for the contract's own account to say.

export function describeLead({ table, contract, by }: Lead): string {
  switch (by) {
    case 'door':
      return `${table} shows rows of a table of ${contract}.`;
    case 'good-door':
      return `${table} belongs to a table of ${contract}, whose block leaves it open, as its rows are older than the fault.`;
    case 'lineage':
      return `${table} has no contract, and is built from a table of ${contract}.`;
  }
}

export function describeOutage({ warehouse, contracts }: Outage): string {
  return `The warehouse ${warehouse} cannot be reached, so ${quantity(contracts, 'contract is', 'contracts are')} blind.`;
}
