import type { FilterBinding } from '../../config/filters.ts';
import type { Db, Json } from '../../store/schema.ts';
import { insertNew } from '../../store/sql.ts';
import type { FilterState } from './state.ts';

declare module '../../store/schema.ts' {
  interface Tables {
    /** A row outlives its filter, so that one that comes back forwards and replays nothing twice. */
    filters: { warehouse: string; topic: string; state: Json<FilterState> };
  }
}

const NEW: FilterState = { stops: [] };

const rowOf = (db: Db, { warehouse, to }: FilterBinding) =>
  db.selectFrom('filters').select('state').where('warehouse', '=', warehouse).where('topic', '=', to);

export async function stateOf(db: Db, filter: FilterBinding): Promise<FilterState> {
  return (await rowOf(db, filter).executeTakeFirst())?.state ?? NEW;
}

/** Of those in the config. With none there, the store is not asked. */
export async function statesOf(db: Db, filters: FilterBinding[]): Promise<[FilterBinding, FilterState][]> {
  const rows = filters.length > 0 ? await db.selectFrom('filters').selectAll().execute() : [];
  return filters.map((filter) => [
    filter,
    rows.find(({ warehouse, topic }) => warehouse === filter.warehouse && topic === filter.to)?.state ?? NEW,
  ]);
}

/** Within a transaction. Gives the state before and after. */
export async function updateState(
  tx: Db,
  filter: FilterBinding,
  update: (state: FilterState) => FilterState,
): Promise<[FilterState, FilterState]> {
  const { warehouse, to: topic } = filter;
  await insertNew(tx, 'filters', { warehouse, topic, state: JSON.stringify(NEW) });
  const { state } = await rowOf(tx, filter).forUpdate().executeTakeFirstOrThrow();
  const next = update(state);
  const row = tx.updateTable('filters').where('warehouse', '=', warehouse).where('topic', '=', topic);
  await row.set({ state: JSON.stringify(next) }).execute();
  return [state, next];
}
