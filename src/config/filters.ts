import { z } from 'zod';
import { readAddress, type Address } from '../kafka/address.ts';
import { schemaSettings, type SchemaSettings } from '../kafka/registry.ts';

/** A filter that the operator allows. A contract names no topic but its own, so this alone says what Tripline writes. */
export interface FilterBinding extends FilterSettings {
  warehouse: string;
  address: Address;
  schemas: SchemaSettings;
}

const topic = z
  .string()
  .regex(/^(?!__)[\w.-]{1,249}$/, "must be a topic's name, of letters, digits, dots, dashes and underscores");

export const filterSettings = z.strictObject({
  contract: z.string().min(1),
  from: topic,
  to: topic,
  deadLetters: topic,
});

type FilterSettings = z.output<typeof filterSettings>;

interface Filtering {
  url: string;
  filters: FilterSettings[];
}

/** Refuses what would mix two filters' records, or send records round for ever. */
export function vetFilters({ url, filters }: Filtering, context: z.RefinementCtx): void {
  const refuse = (path: PropertyKey[], message: string): void =>
    context.addIssue({ code: 'custom', path: ['filters', ...path], message });
  if (filters.length > 0 && !/^kafka:/i.test(url)) refuse([], 'needs a url that starts with kafka://');
  const sources = new Map<string, string>();
  filters.forEach((filter, index) => {
    for (const key of ['to', 'deadLetters'] as const) {
      let source: string | undefined = filter.from;
      while (source !== undefined && source !== filter[key]) source = sources.get(source);
      if (source !== undefined) refuse([index, key], 'is a topic that its own records come from');
      else if (sources.has(filter[key])) refuse([index, key], 'is written already. Give each its own topic');
      else sources.set(filter[key], filter.from);
    }
  });
}

export function bindFilters(warehouses: Record<string, Filtering>, base: string): FilterBinding[] {
  return Object.entries(warehouses).flatMap(([warehouse, { url, filters }]) =>
    filters.map((filter) => {
      const address = readAddress(url, base);
      return { ...filter, warehouse, address, schemas: schemaSettings(address.options, base) };
    }),
  );
}
