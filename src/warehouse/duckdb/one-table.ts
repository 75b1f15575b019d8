import { basename } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { WarehouseError } from '../warehouse.ts';
import { fold } from './data-file.ts';

/**
 * Files that are given without a table's name stand for one table only, or a foreign key or a reconciliation would
 * compare them with themselves. A run asks for all of its contract's tables at once, before any other.
 */
export class OneTable {
  readonly #asked = new Set<string>();
  #declared: Promise<string[]> | undefined;

  /** Notes a name. To be called as soon as it is asked for, and before `filesOf`. */
  note(name: string): void {
    this.#asked.add(fold(name));
    this.#declared ??= setImmediate().then(() => [...this.#asked]);
  }

  /** All the files for a contract's only table. Of several tables, each gets those that are named after it. */
  async filesOf(name: string, files: string[]): Promise<string[]> {
    const declared = (await this.#declared) ?? [];
    if (files.length === 0) return files;
    if (declared.length === 1 && declared.includes(fold(name))) return files;
    const own = declared.length > 1 ? files.filter((file) => isNamedAfter(file, name)) : [];
    if (own.length > 0) return own;
    throw new WarehouseError(
      'query',
      `The source holds one table only, and nothing says that it is ${name}. Point it at a folder with a file for each.`,
    );
  }
}

/** As `orders.csv` and `orders_2026.csv` are after `orders`, and `orders_items.csv` is not. */
function isNamedAfter(file: string, table: string): boolean {
  const [own, name] = [fold(basename(file)), fold(table)];
  return own.startsWith(name) && /^($|\.|[-_ ]\d)/.test(own.slice(name.length));
}
