import { getOrAdd, groupBy } from '../../text/lists.ts';
import type { Relation, Route } from './catalog.ts';
import type { Transaction } from './session.ts';

/** What stays open because it shows only rows from before the data went bad. */
export interface Good {
  /** The materialized views that were not refreshed since, each with the `xmin` of its row in `pg_class`. */
  unrefreshed: Map<number, string>;
  /** The routes that end in one of those, or pass through one whichever way they go. */
  goodRoutes: Route[];
}

/**
 * Every REFRESH, also a concurrent one, writes the view's row in `pg_class`. So do GRANT and ALTER, which leave a doubt.
 * A snapshot does not list subtransactions, so only what is older than all that it saw running counts as before it.
 */
export async function readUnrefreshed(tx: Transaction, ids: number[], goodAt = ''): Promise<Good['unrefreshed']> {
  const [, oldest, next] = /^(\d{1,18}):(\d{1,18}):[\d,]*$/.exec(goodAt) ?? [];
  if (ids.length === 0 || oldest === undefined) return new Map();
  // A row has only the low 32 bits of its transaction's number. A snapshot from the future is another server's.
  const rows = await tx.rows<{ id: number; stamp: string }>(
    `SELECT oid::int8 AS id, xmin::text AS stamp
     FROM pg_class, (SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int8 AS present) here
     WHERE oid = ANY($1::oid[]) AND $3::int8 <= present
       AND present + ((xmin::text::int8 - present + 2147483648) & 4294967295) - 2147483648 < $2::int8`,
    [ids, oldest, next],
  );
  return new Map(rows.map(({ id, stamp }) => [id, stamp]));
}

/** Parts the routes by which bad rows may come from the others. */
export function partRoutes(
  all: Route[],
  relations: Map<number, Relation>,
  unrefreshed: Good['unrefreshed'],
): Good & { routes: Route[] } {
  if (unrefreshed.size === 0) return { routes: all, goodRoutes: [], unrefreshed };
  const bad = new Set<Route>();
  for (const routes of groupBy(all, ({ root }) => root).values()) {
    const readers = new Map<number, Route[]>();
    for (const route of routes.filter(({ relation }) => !unrefreshed.has(relation)))
      for (const source of relations.get(route.relation)?.sources ?? [])
        getOrAdd(readers, source, () => []).push(route);
    const reached = new Set(routes.filter(({ via }) => via === 'part' || via === 'parent'));
    for (const route of reached) {
      bad.add(route);
      for (const next of readers.get(route.relation) ?? []) reached.add(next);
    }
  }
  return { routes: all.filter((each) => bad.has(each)), goodRoutes: all.filter((each) => !bad.has(each)), unrefreshed };
}

/** The relations that a block would hold if their rows were not known to be good. */
export function leftOpen({ routes, goodRoutes }: Pick<Good, 'goodRoutes'> & { routes: Route[] }): number[] {
  const held = new Set(routes.flatMap(({ relation, via }) => (via === 'part' || via === 'view' ? relation : [])));
  return [
    ...new Set(goodRoutes.flatMap(({ relation, via }) => (via === 'view' && !held.has(relation) ? relation : []))),
  ];
}
