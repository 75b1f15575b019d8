import type { DateTime } from 'luxon';
import type { Flight } from './flights.ts';
import type { Warehouse } from './warehouse.ts';

/** Replaces a period's rows in one statement, so that no check sees half a load. Returns how many it wrote. */
export type Load = (from: DateTime, to: DateTime, spoil?: (flight: Flight) => Flight) => Promise<number>;

export function producer(warehouse: Warehouse, flights: Flight[]): Load {
  return async (from, to, spoil = (flight) => flight) => {
    const [start, end] = [from.toJSDate(), to.toJSDate()];
    const rows = flights.filter(({ departed_at }) => departed_at >= start && departed_at < end).map(spoil);
    await warehouse.query(
      'producer',
      `WITH replaced AS (DELETE FROM flights WHERE departed_at >= $1 AND departed_at < $2)
       INSERT INTO flights SELECT * FROM json_populate_recordset(NULL::flights, $3)`,
      [start, end, JSON.stringify(rows)],
    );
    return rows.length;
  };
}
