import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { inferContract } from '../../src/authoring/infer/infer.ts';
import { openAt } from '../../src/authoring/source.ts';
import { planChecks } from '../../src/checks/run/plan.ts';
import { runChecks } from '../../src/checks/run/run.ts';
import { parseContract } from '../../src/contract/load.ts';
import { DAY, HOUR, MINUTE } from '../../src/time/duration.ts';
import { DATA } from './replay.ts';

/** A way to keep and load the flights from one airport. `wall` is a flight's local time, and `at` its instant. */
interface Shape {
  columns: string;
  where?: string;
  /** Whether no load runs on Saturday or Sunday. */
  weekdays?: boolean;
  /** Whether a load takes the rows up to its own start, and not up to midnight. */
  upToLoad?: boolean;
}

const SHAPES: Record<string, Shape> = {
  timestamps: { columns: '"at" AS event_time' },
  'local timestamps': { columns: 'wall AS event_time' },
  dates: { columns: 'wall::date AS day' },
  'office hours': { columns: '"at" AS event_time', where: 'hour(wall) BETWEEN 9 AND 17' },
  'rows up to the load': { columns: '"at" AS event_time', upToLoad: true },
  'weekdays only': { columns: 'wall::date AS day', where: 'isodow(wall) <= 5', weekdays: true },
  'with a load time': { columns: '"at" AS event_time, loaded AS loaded_at' },
  'with a load time, loaded on weekdays': { columns: 'wall::date AS day, loaded AS loaded_at', weekdays: true },
  'only a load time': { columns: 'loaded AS created_at' },
};
/** Where the table is, when its load ends there, and the day of March 2001 on which it is drafted. No draft is told. */
const SITES = [
  { offset: 0, ends: 1.5 * HOUR, day: 20 },
  { offset: -8 * HOUR, ends: 5 * HOUR, day: 21 },
  { offset: 9 * HOUR, ends: 3 * HOUR, day: 23 },
];
const MOMENTS = { 'just after the load': [10 * MINUTE], 'long after it': [8 * HOUR, 14 * HOUR, 22 * HOUR] };
const timeout = 300_000;
const LONGEST = 7 * DAY;

export interface Night {
  shape: string;
  offset: number;
  moment: string;
  failsBeforeNext: boolean;
  failsInWeek: boolean;
  /** How long the fault passes, from when the load ended or should have. Infinity if it does for a week. */
  missed: number;
  doubled: number;
}

/** Drafts each shape of table at each site and moment, and judges the draft as `check` would in the week that follows. */
export async function replayNights(): Promise<Night[]> {
  const folder = mkdtempSync(join(tmpdir(), 'tripline-nights-'));
  const duckdb = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads: '1' });
  const connection = await duckdb.connect();
  const nights: Night[] = [];
  try {
    await connection.run(`SET TimeZone = 'UTC'; CREATE TABLE flights AS SELECT date AS wall, delay, distance
      FROM '${DATA}flights-3m.parquet' WHERE origin = 'LAS' AND date < '2001-04-01'`);
    for (const [row, [shape, { columns, where = 'true', weekdays, upToLoad }]] of Object.entries(SHAPES).entries()) {
      for (const [place, { offset, ends, day }] of SITES.entries()) {
        const loads = Array.from({ length: 91 }, (_, night) => Date.UTC(2001, 0, 2 + night))
          .filter((midnight) => !weekdays || new Date(midnight).getUTCDay() % 6 !== 0)
          .map((midnight, night) => {
            const end = midnight + ends + (((night * 37) % 81) - 40) * MINUTE - offset;
            return { end, cut: upToLoad ? end - 5 * MINUTE : midnight - offset };
          });
        await connection.run(`CREATE OR REPLACE TABLE t AS
          SELECT *, (wall - to_milliseconds(${offset}))::timestamptz AS "at", epoch_ms(ended)::timestamptz AS loaded
          FROM flights ASOF JOIN (VALUES ${loads.map(({ end, cut }) => `(${end}, ${cut})`).join()}) AS loads(ended, cut)
          ON epoch_ms(wall) - (${offset}) < cut WHERE ${where}`);
        const files = new Set<string>();
        /** The table as it is at a time, with the rows of the load that ended at `twice` doubled. */
        const tableAt = async (time: number, twice = 0): Promise<string> => {
          const last = loads.findLast(({ end }) => end <= time)?.end ?? 0;
          const file = join(folder, `${row}-${place}-${last}-${twice}.parquet`);
          const rows = `FROM t WHERE ended <= ${last} UNION ALL FROM t WHERE ended = ${twice}`;
          if (!files.has(file)) await connection.run(`COPY (SELECT ${columns} FROM (${rows})) TO '${file}'`);
          files.add(file);
          return file;
        };

        const latest = loads.findLast(({ end }) => end + offset < Date.UTC(2001, 2, day + 1))?.end ?? 0;
        const week = loads.map(({ end }) => end).filter((end) => end > latest && end < latest + LONGEST + DAY / 2);
        for (const [moment, waits] of Object.entries(MOMENTS)) {
          const drafted = latest + (waits[(row + place) % waits.length] ?? 0);
          nights.push({ shape, offset: offset / HOUR, moment, ...(await judgeDraft(tableAt, drafted, week)) });
        }
      }
    }
    return nights;
  } finally {
    connection.closeSync();
    duckdb.closeSync();
    rmSync(folder, { recursive: true, force: true });
  }
}

/** `week` holds the ends of the loads that follow the draft. */
async function judgeDraft(
  tableAt: (time: number, twice?: number) => Promise<string>,
  drafted: number,
  week: number[],
): Promise<Omit<Night, 'shape' | 'offset' | 'moment'>> {
  const draft = await inferContract({ table: 'rows', source: await tableAt(drafted), now: new Date(drafted), timeout });
  const contract = parseContract(draft.contract, 'draft.yaml');
  const blocking = planChecks(contract).filter(({ severity }) => severity === 'error');
  const run = async (kind: string, source: string, time: number) => {
    const only = new Set(blocking.flatMap((check) => (check.kind === kind ? check.id : [])));
    if (only.size === 0) return undefined;
    const warehouse = await openAt(source, { timeout });
    const { results } = await runChecks(contract, { warehouse, now: new Date(time), only }).finally(() =>
      warehouse.close(),
    );
    if (results[0]?.status === 'error') throw new Error(results[0].message);
    return results[0];
  };
  const fails = async (kind: string, source: string, time: number): Promise<boolean> =>
    (await run(kind, source, time))?.status === 'fail';

  // The newest row is oldest, and a window most likely to be due without its rows, just before a load ends.
  let failedAt: number | undefined;
  for (const end of week) {
    const source = await tableAt(end - 1);
    if ((await fails('freshness', source, end - 1)) || (await fails('volume', source, end - 1))) failedAt = end;
    if (failedAt !== undefined) break;
  }

  const [next = 0] = week;
  const delay = contract.objects[0]?.rules.find((rule) => rule.type === 'drift')?.delay ?? 0;
  /** A volume verdict changes only when the load ends, and when a window falls due. */
  const untilVolumeFails = async (table: (time: number) => Promise<string>, longest: number): Promise<number> => {
    for (let time = next; time < next + longest; time = (Math.floor((time - delay) / DAY) + 1) * DAY + delay)
      if (await fails('volume', await table(time), time)) return time - next;
    return Infinity;
  };
  const stopped = await tableAt(next - 1);
  const age = await run('freshness', stopped, next);
  const untilStale = age?.limits ? Math.max(0, age.limits.high - (age.value ?? 0)) * 1000 : Infinity;
  return {
    failsBeforeNext: failedAt === next,
    failsInWeek: failedAt !== undefined,
    missed: Math.min(untilStale, await untilVolumeFails(() => tableAt(next - 1), Math.min(untilStale, LONGEST))),
    doubled: await untilVolumeFails((time) => tableAt(time, next), LONGEST),
  };
}
