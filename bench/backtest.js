/**
 * A backtest of 3 million flights, against one GROUP BY of the same column by day and value.
 * People run a backtest once, before Node has compiled its code, so each round has a new process. Only the loading of
 * modules is left out. The GROUP BY runs before and after it, so that the machine's load falls on both.
 */
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { mean, median } from 'simple-statistics';

const FILE = fileURLToPath(import.meta.resolve('../node_modules/vega-datasets/data/flights-3m.parquet'));
const ROUNDS = 5;
/** Volume also compares whole rows, to find repeats. */
const MOST = { volume: 15, others: 5 };
const CASES = {
  'distribution of delay': ['distribution', 'delay'],
  'distribution of distance': ['distribution', 'distance'],
  'categories of origin': ['categories', 'origin'],
  volume: ['volume', 'delay'],
};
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
  return JSON.stringify({ ...contract, schema });
}

async function timed(work) {
  const [start, before] = [process.hrtime.bigint(), process.cpuUsage()];
  await work();
  const { user, system } = process.cpuUsage(before);
  return { wall: Number(process.hrtime.bigint() - start) / 1e6, cpu: (user + system) / 1000 };
}

async function round(check, column) {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  const { parseContract } = await import('../src/contract/load.ts');
  const { backtest } = await import('../src/authoring/backtest.ts');
  await import('../src/warehouse/duckdb/warehouse.ts');
  const contract = parseContract(contractFor(check, column), 'flights.odcs.json');

  const duckdb = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const connection = await duckdb.connect();
  const sql = `SELECT CAST(date AS DATE), ${column}, count(*) FROM read_parquet($file) GROUP BY 1, 2`;
  const groupBy = () => timed(() => connection.run(sql, { file: FILE }));

  const before = await groupBy();
  const ours = await timed(async () => {
    const { results } = await backtest(contract, ORDER);
    if (results.length !== 181) throw new Error(`Not every day was judged: ${results[0].message}`);
  });
  const both = [before, await groupBy()];
  return { ours, plain: { wall: mean(both.map(({ wall }) => wall)), cpu: mean(both.map(({ cpu }) => cpu)) } };
}

function compare() {
  const report = {};
  for (const [name, subject] of Object.entries(CASES)) {
    const rounds = Array.from({ length: ROUNDS }, () =>
      JSON.parse(
        execFileSync(process.execPath, [...process.execArgv, fileURLToPath(import.meta.url), ...subject], {
          encoding: 'utf8',
        }),
      ),
    );
    const middle = (pick) => Number(median(rounds.map(pick)).toFixed(1));
    const ratio = middle(({ plain, ours }) => ours.wall / plain.wall);
    report[name] = {
      'GROUP BY ms': middle(({ plain }) => plain.wall),
      'backtest ms': middle(({ ours }) => ours.wall),
      ratio,
      'CPU ratio': middle(({ plain, ours }) => ours.cpu / plain.cpu),
    };
    if (ratio > (MOST[name] ?? MOST.others)) process.exitCode = 1;
  }
  console.table(report);
  console.log(
    `Medians of ${ROUNDS} new processes each. The target is a ratio of at most ${MOST.others}, and ${MOST.volume} for volume.`,
  );
}

const subject = process.argv.slice(2);
if (subject.length > 0) console.log(JSON.stringify(await round(...subject)));
else compare();
