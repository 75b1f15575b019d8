/**
 * A backtest of 3 million flights, against one GROUP BY of the same column by day and value.
 * Both run in this process, in turns, so start-up is left out and the machine's load falls on both.
 */
import { fileURLToPath } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import { median } from 'simple-statistics';
import { parseContract } from '../dist/contract/load.js';
import { backtest } from '../dist/operations/backtest.js';

const FILE = fileURLToPath(import.meta.resolve('../node_modules/vega-datasets/data/flights-3m.parquet'));
const ROUNDS = 7;
const MOST = 5;
const ORDER = {
  source: FILE,
  timeout: 300_000,
  now: new Date(),
  range: { from: Date.UTC(2001, 0, 1), to: Date.UTC(2001, 6, 1) },
};

function contractFor(check, column) {
  const quality = [{ type: 'custom', engine: 'tripline', implementation: { check, timeColumn: 'date', window: '1d' } }];
  const properties = [{ name: 'date' }, { name: column, ...(check !== 'volume' && { quality }) }];
  const schema = [{ name: 'flights', properties, ...(check === 'volume' && { quality }) }];
  const contract = { apiVersion: 'v3.1.0', kind: 'DataContract', id: 'flights', version: '1.0.0', status: 'active' };
  return parseContract(JSON.stringify({ ...contract, schema }), 'flights.odcs.json');
}

async function timed(work) {
  const [start, before] = [process.hrtime.bigint(), process.cpuUsage()];
  await work();
  const { user, system } = process.cpuUsage(before);
  return { wall: Number(process.hrtime.bigint() - start) / 1e6, cpu: (user + system) / 1000 };
}

const duckdb = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
const connection = await duckdb.connect();
const report = {};

for (const [check, column] of [
  ['distribution', 'delay'],
  ['distribution', 'distance'],
  ['categories', 'origin'],
  ['volume', 'delay'],
]) {
  const contract = contractFor(check, column);
  const groupBy = () =>
    connection.run(`SELECT CAST(date AS DATE), ${column}, count(*) FROM read_parquet($file) GROUP BY 1, 2`, {
      file: FILE,
    });
  const replay = async () => {
    const { results } = await backtest(contract, ORDER);
    if (results.length !== 181) throw new Error(`Not every day was judged: ${results[0].message}`);
  };

  const rounds = [];
  for (let round = 0; round <= ROUNDS; round++) rounds.push({ plain: await timed(groupBy), ours: await timed(replay) });
  // The first round loads the drivers and compiles the code.
  const [first, ...warm] = rounds;
  const middle = (pick) => Number(median(warm.map(pick)).toFixed(1));
  const ratio = middle(({ plain, ours }) => ours.wall / plain.wall);
  report[check === 'volume' ? check : `${check} of ${column}`] = {
    'GROUP BY ms': middle(({ plain }) => plain.wall),
    'backtest ms': middle(({ ours }) => ours.wall),
    ratio,
    'CPU ratio': middle(({ plain, ours }) => ours.cpu / plain.cpu),
    'CPU ratio, first round': Number((first.ours.cpu / middle(({ plain }) => plain.cpu)).toFixed(1)),
  };
  if (ratio > MOST) process.exitCode = 1;
}

console.table(report);
console.log(`Medians of ${ROUNDS} rounds. The target is a ratio of at most ${MOST}.`);
