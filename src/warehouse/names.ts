import { WarehouseError } from './warehouse.ts';

/** The one with exactly this name, else the one whose name differs only in case. Throws if several do. */
export function findByName<T extends { name: string }>(candidates: readonly T[], name: string): T | undefined {
  const exact = candidates.find((each) => each.name === name);
  if (exact) return exact;
  const alike = candidates.filter((each) => each.name.toLowerCase() === name.toLowerCase());
  if (alike.length <= 1) return alike[0];
  const names = alike.map((each) => each.name).join(' or ');
  throw new WarehouseError(
    'query',
    `The name ${name} could mean ${names}. Write it in the same case as the one meant.`,
  );
}
