import { sql, until } from '../../test/support/programs.ts';
import { createSite, type Site } from './site.ts';
import { percentile } from './usage.ts';

const CONTRACTS = 100;
const REQUESTS = [
  '/contracts',
  '/contracts/t7',
  '/contracts/t7/gate',
  '/contracts/t7/results',
  '/contracts/t7/results?status=fail',
  '/contracts/t7/results?check=t7.amount.minimum',
  '/contracts/t7/series?check=t7.amount.minimum&since=1h',
];

/** The milliseconds that each request takes with a short history, and then with `results` results. */
export async function measureHistory(results: number): Promise<Record<string, Record<string, number>>> {
  const site = await createSite(CONTRACTS);
  try {
    const { url } = await site.addWorker();
    const unchecked = 'SELECT FROM tripline_store.contracts WHERE checked_at IS NULL';
    await until(async () => (await sql(site.store, unchecked)).length === 0, 'the first runs');

    const table: Record<string, Record<string, number>> = {};
    let filled = 0;
    for (const total of [results / 50, results]) {
      filled = await fill(site, filled, total);
      for (const path of REQUESTS)
        table[path] = { ...table[path], [`${total} results`]: await time(() => fetch(`${url}/api/v1${path}`)) };
      table['POST runs'] = {
        ...table['POST runs'],
        [`${total} results`]: await time(() => fetch(`${url}/api/v1/contracts/t7/runs`, { method: 'POST' })),
      };
    }
    return table;
  } finally {
    await site.remove();
  }
}

async function time(request: () => Promise<Response>): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < 21; round++) {
    const started = performance.now();
    const response = await request();
    if (!response.ok) throw new Error(await response.text());
    await response.arrayBuffer();
    times.push(performance.now() - started);
  }
  return Math.round(percentile(times, 50) * 10) / 10;
}

/** Copies each contract's first run into the past, interleaved as real runs are. Returns how many copies there are. */
async function fill({ store }: Site, copies: number, total: number): Promise<number> {
  const first = "runs JOIN forms ON forms.id = form WHERE trigger = 'edit'";
  const run = <Row extends object>(query: string): Promise<Row[]> =>
    sql<Row>(store, `SET search_path = tripline_store; ${query}`);
  const wanted = Math.ceil(total / (await run(`SELECT unnest(checks) FROM ${first}`)).length);
  await run(`
    CREATE TEMP TABLE first AS SELECT runs.*, row_number() OVER () AS place FROM ${first};
    INSERT INTO runs (id, contract_id, version, trigger, occasion, started_at, finished_at, form, packed)
    SELECT -copy * ${CONTRACTS}::bigint - place, contract_id, version, 'schedule', 'copy ' || copy, at, at, form, packed
    FROM generate_series(${copies + 1}, ${wanted}) copy,
      LATERAL (SELECT *, started_at - copy * interval '30 seconds' AS at FROM first OFFSET 0) first;
    ANALYZE runs`);
  return wanted;
}
