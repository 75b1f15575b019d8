/** What a filter costs a reader's queries, on a PostgreSQL of its own. See docs/hiding-postgres.md. */
import pg from 'pg';
import { openPostgresGrants } from '../src/enforce/postgres/enforcer.ts';
import { postgresSettings } from '../src/enforce/postgres/settings.ts';
import { sql, startPostgres } from '../test/support/programs.ts';

const ROWS = 500_000;
const ROUNDS = 15;

const FILTERS = {
  'a null and a bound': ['"email" IS NULL', '"quantity" > 100'],
  'a window': [
    `("at" >= CAST('2026-01-06 00:00:00+00' AS timestamptz) AND "at" < CAST('2026-01-07 00:00:00+00' AS timestamptz))`,
  ],
  'a pattern': [`NOT ((CAST("email" AS text) COLLATE "C") ~ '^[^@]+@[^@]+$')`],
};
const QUERIES = {
  'index lookup': 'SELECT * FROM $table WHERE id = 1234',
  'range scan': `SELECT sum(quantity) FROM $table WHERE at >= '2026-01-02 00:00Z' AND at < '2026-01-02 03:00Z'`,
  aggregate: 'SELECT quantity, count(*) FROM $table GROUP BY 1',
  'lookup by lower(email)': `SELECT * FROM $table WHERE lower(email) = 'u1234@example.com'`,
  'lookup by a numeric': 'SELECT * FROM $table WHERE number = 1234',
};

const postgres = await startPostgres();
const enforcer = openPostgresGrants(postgresSettings.parse({ type: 'postgres', url: postgres.url() }));
const reader = new pg.Client(postgres.url('postgres', 'ana'));

async function time(query: string, table: string): Promise<number> {
  const start = performance.now();
  await reader.query(query.replace('$table', table));
  return performance.now() - start;
}

try {
  await sql(postgres.url(), 'CREATE ROLE ana LOGIN; CREATE ROLE checks LOGIN');
  for (const table of ['plain', 'filtered']) {
    await sql(
      postgres.url(),
      `CREATE TABLE ${table} AS SELECT id, id::numeric AS number, 'u' || id || '@example.com' AS email, id % 20 AS quantity,
         timestamptz '2026-01-01 00:00Z' + id * interval '1 s' AS at FROM generate_series(1, ${ROWS}) id;
       ${['id', 'at', 'number', 'lower(email)'].map((key) => `CREATE INDEX ON ${table} (${key});`).join('')}
       GRANT SELECT ON ${table} TO ana, checks`,
    );
    await sql(postgres.url(), `VACUUM ANALYZE ${table}`);
  }
  await reader.connect();
  await reader.query('SET max_parallel_workers_per_gather = 0');

  const table = { schema: 'public', name: 'filtered' };
  for (const [filter, conditions] of Object.entries(FILTERS)) {
    const block = { contract: 'bench', tables: [table], checkers: ['checks'], exempt: [], reason: '' };
    const report = await enforcer.block({ ...block, hide: [{ table, conditions }] });
    if (!report.hidden?.tables.length) throw new Error(report.detail);
    for (const [name, query] of Object.entries(QUERIES)) {
      // The two take turns, and each counts by its fastest, so that other work on the machine falls out.
      let [plain, filtered] = [Infinity, Infinity];
      for (let round = 0; round < ROUNDS || (plain + filtered) * round < 300; round++) {
        plain = Math.min(plain, await time(query, 'plain'));
        filtered = Math.min(filtered, await time(query, 'filtered'));
      }
      const times = `${plain.toFixed(2)} ms plain, ${filtered.toFixed(2)} ms filtered`;
      console.log(`${filter}, ${name}: ${(filtered / plain).toFixed(2)} times (${times})`);
    }
  }
  await time('TABLE $table', 'tripline.status');
  console.log(`tripline.status: ${(await time('TABLE $table', 'tripline.status')).toFixed(1)} ms`);
} finally {
  await Promise.all([reader.end(), enforcer.close()]);
  await postgres.remove();
}
