import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import { DateTime } from 'luxon';
import { backtest } from '../../src/authoring/backtest.ts';
import { inferContract } from '../../src/authoring/infer/infer.ts';
import { openAt } from '../../src/authoring/source.ts';
import { planChecks } from '../../src/checks/run/plan.ts';
import { runChecks } from '../../src/checks/run/run.ts';
import { parseContract } from '../../src/contract/load.ts';
import { DAY } from '../../src/time/duration.ts';

interface Replay {
  rows: number;
  /** The kinds of the checks that can block. */
  blocking: string[];
  days: number;
  /** The later days on which the draft would have been tripped. */
  tripped: number;
  causes: string[];
}

export const DATA = fileURLToPath(new URL('../data/', import.meta.resolve('vega-datasets')));
const timeout = 300_000;
const dayOf = (instant: number): number => Math.floor(instant / DAY);

/**
 * Infers a contract from a table's first three months, and counts the days of the next twelve on which it trips. `select`
 * reads a file of vega-datasets as `{data}/name`, and has a column `date`.
 */
export async function replayDraft(select: string): Promise<Replay> {
  const folder = mkdtempSync(join(tmpdir(), 'tripline-drafts-'));
  const duckdb = await DuckDBInstance.create(':memory:', {
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
  });
  const connection = await duckdb.connect();
  const numbers = async (sql: string): Promise<number[][]> =>
    (await connection.runAndReadAll(sql)).getRows().map((row) => row.map(Number));
  try {
    await connection.run(`SET TimeZone = 'UTC'; CREATE VIEW t AS ${select.replace('{data}/', DATA)}`);
    const [[first = 0, last = 0] = []] = await numbers('SELECT epoch_ms(min(date)), epoch_ms(max(date)) FROM t');
    const start = DateTime.fromMillis(first, { zone: 'UTC' }).startOf('day');
    const [from, to] = [
      start.plus({ months: 3 }).toMillis(),
      Math.min(dayOf(last) * DAY, start.plus({ months: 15 }).toMillis()),
    ];
    const source = join(folder, 'rows.parquet');
    const keepUpTo = (end: number): Promise<unknown> =>
      connection.run(`COPY (FROM t WHERE epoch_ms(date) < ${end}) TO '${source}'`);

    await keepUpTo(from);
    const draft = await inferContract({ table: 'rows', source, now: new Date(from), timeout });
    const contract = parseContract(draft.contract, 'draft.yaml');
    const blocking = planChecks(contract).filter(({ severity }) => severity === 'error');
    const [tripped, causes] = [new Set<number>(), new Set<string>()];
    const trip = (cause: string, since: number, until: number): void => {
      for (let day = dayOf(Math.max(since, from)); day * DAY < Math.min(until, to); day++) {
        tripped.add(day);
        causes.add(cause);
      }
    };

    // Drift and freshness: every later window, each judged from those before it.
    await keepUpTo(to);
    const { results, notReplayed, today } = await backtest(contract, {
      source,
      timeout,
      now: new Date(to + 7 * DAY),
      range: { from, to },
    });
    for (const { id, status, window, message } of results) {
      if (status === 'error') throw new Error(message);
      if (status === 'fail' && window) trip(id, Date.parse(window.start), Date.parse(window.end));
    }

    // The rest: a bad row stays in the table, so every day from the first such row on counts.
    const only = new Set(notReplayed.map(({ id }) => id));
    const failing = async (day: number): Promise<string | undefined> => {
      await keepUpTo((day + 1) * DAY);
      const warehouse = await openAt(source, { timeout });
      const run = await runChecks(contract, { warehouse, now: new Date(to), only });
      await warehouse.close();
      return run.results.find(({ status }) => status === 'fail' || status === 'error')?.id;
    };
    let [sound, broken] = [dayOf(from) - 1, dayOf(to) - 1];
    let cause = today.find(({ id, status }) => only.has(id) && (status === 'fail' || status === 'error'))?.id;
    while (cause !== undefined && broken - sound > 1) {
      const middle = Math.floor((sound + broken) / 2);
      const found = await failing(middle);
      if (found === undefined) sound = middle;
      else [broken, cause] = [middle, found];
    }
    if (cause !== undefined) trip(cause, broken * DAY, to);

    const days = dayOf(to) - dayOf(from);
    return {
      rows: draft.profile.rows,
      blocking: blocking.map(({ kind }) => kind),
      days,
      tripped: tripped.size,
      causes: [...causes],
    };
  } finally {
    connection.closeSync();
    duckdb.closeSync();
    rmSync(folder, { recursive: true, force: true });
  }
}
