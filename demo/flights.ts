import { fileURLToPath } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import { DateTime } from 'luxon';

const FILE = fileURLToPath(new URL('../data/flights-3m.parquet', import.meta.resolve('vega-datasets')));
/** About 640 flights a day: enough to have a shape, and few enough to check in a moment. */
const AIRPORT = 'LAX';
/** The Monday that stands in for this week's. The record has eight weeks before it, and four months after. */
const THIS_WEEK = DateTime.utc(2001, 2, 26);

export interface Flight {
  departed_at: Date;
  origin: string;
  destination: string | null;
  delay: number;
  distance: number;
}

/** One airport's real flights of 2001, moved by whole weeks to the present, so that each keeps its weekday. */
export async function readFlights(now: DateTime): Promise<Flight[]> {
  const shift = now.toUTC().startOf('week').diff(THIS_WEEK).as('days');
  const duckdb = await DuckDBInstance.create(':memory:', {
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
  });
  const connection = await duckdb.connect();
  try {
    const reader = await connection.runAndReadAll(
      `SELECT date + to_days($shift::int) AS departed_at, origin, destination, delay::int AS delay, distance::int AS distance
       FROM read_parquet($file) WHERE origin = $airport ORDER BY date`,
      { shift, file: FILE, airport: AIRPORT },
    );
    return reader.getRowObjectsJS() as unknown as Flight[];
  } finally {
    connection.closeSync();
    duckdb.closeSync();
  }
}
