import { hash, randomUUID } from 'node:crypto';
import { WarehouseError, type TableName } from './warehouse.ts';

/**
 * What a warehouse can tell of a table without reading its rows. The texts are short, and mean nothing but that they are
 * the same or not. A view's version covers the tables under it, and a partitioned table's covers its partitions.
 */
export interface Version {
  /** Differs after anything that could change a check's result, such as rows, columns or the checks' own access. */
  all: string;
  /**
   * Differs after rows were written or replaced, and not after upkeep such as a grant, a comment or a vacuum. It may also differ
   * after a write that was rolled back, a rewrite of the same rows, or a reset of statistics.
   */
  rows: string;
  /** Differs after the table was made anew. Left out where the warehouse cannot tell. */
  build?: string;
  /** A new one shows that the table was emptied at a stroke. It may be gone again at a later look. */
  emptied?: string;
  /** A view keeps no rows of its own. A table that is `missing` has a version too. */
  kind: 'table' | 'view' | 'missing';
}

export interface Look {
  /** In the order of the tables that were asked for. Undefined where there is none, or any doubt. */
  versions: (Version | undefined)[];
  /** The warehouse's own name for the moment just before this look, which its enforcer can read. */
  moment?: string;
}

/** Present on a warehouse that can tell versions. */
export interface Versions {
  /** How often it is worth looking for changes, in milliseconds. */
  every: number;
  /** How long after its commit a change may still not show, in milliseconds. */
  lag: number;
  /** Takes no lock that a load would wait for, and wakes no warehouse that bills by the second. Calls may overlap. */
  look(tables: TableName[], signal?: AbortSignal): Promise<Look>;
}

export const MISSING: Version = { all: 'missing', rows: 'missing', kind: 'missing' };

export const digest = (...parts: unknown[]): string => hash('sha256', JSON.stringify(parts), 'base64url').slice(0, 16);

/** While another write could still fall within the grain of a clock, a table counts as changed at every look. */
export const unsettled = (isRecent: boolean): string => (isRecent ? randomUUID() : '');

/** For a failure that concerns only some tables, which then have no version. */
export function orDoubt(error: unknown): undefined {
  if (error instanceof WarehouseError && error.reason !== 'connection') return undefined;
  throw error;
}
