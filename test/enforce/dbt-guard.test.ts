import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { expect, it } from 'vitest';
import { describeWith, findProgram } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';
import { useShop } from './postgres-shop.ts';

const GUARD = '{{ tripline.guard() }}';
const model = (config, select) => `{{ config(${config}) }}\n${select}\n`;
const GRANTS = "grants={'select': ['team', 'checker']}";
const FROM_SEED = "select * from {{ ref('seeded') }}";

const MODELS = {
  'seeds/seeded.csv': 'id\n1\n',
  'models/rebuilt.sql': model(`materialized='table', ${GRANTS}`, FROM_SEED),
  'models/appended.sql': model(`materialized='incremental', ${GRANTS}`, FROM_SEED),
  'models/hooked.sql': model("materialized='table', post_hook='grant select on {{ this }} to public'", FROM_SEED),
  'models/late.sql': model(
    `materialized='table', post_hook=after_commit('${GUARD}; grant select on {{ this }} to public')`,
    FROM_SEED,
  ),
  'models/bi.sql': model(`materialized='view', ${GRANTS}`, "select * from {{ ref('rebuilt') }}"),
  'models/copied.sql': model(`materialized='materialized_view', ${GRANTS}`, "select * from {{ ref('appended') }}"),
  'models/healthy.sql': model(`materialized='table', ${GRANTS}`, 'select 1 as id'),
  'snapshots/history.sql': `{% snapshot history %}
    ${model(`target_schema='sales', unique_key='id', strategy='check', check_cols='all', ${GRANTS}`, FROM_SEED)}
    {% endsnapshot %}`,
};
const UNDER_CONTRACT = ['seeded', 'rebuilt', 'appended', 'hooked', 'late', 'history'];
const BLOCKED = [...UNDER_CONTRACT, 'bi', 'copied'];

describeWith(['postgres', 'dbt'], 'the dbt package', () => {
  const shop = useShop();

  it('keeps every kind of model shut through dbt, and the release leaves all as it was', async () => {
    await shop.admin(`GRANT team TO ana; GRANT CREATE ON DATABASE postgres TO owner;
      ALTER DEFAULT PRIVILEGES FOR ROLE owner GRANT SELECT ON TABLES TO bob`);
    const output = { type: 'postgres', host: '127.0.0.1', port: shop.server.port, user: 'owner', password: '' };
    const { folder } = scratch({
      ...MODELS,
      'packages.yml': { packages: [{ local: resolve(import.meta.dirname, '../../dbt') }] },
      'profiles.yml': {
        shop: { target: 'it', outputs: { it: { ...output, dbname: 'postgres', schema: 'sales', threads: 4 } } },
      },
      'dbt_project.yml': {
        name: 'shop',
        profile: 'shop',
        models: { '+post-hook': GUARD },
        snapshots: { '+post-hook': GUARD },
        seeds: { '+post-hook': GUARD, '+grants': { select: ['team', 'checker'] } },
      },
    });
    const env = { ...process.env, DO_NOT_TRACK: '1', DBT_SEND_ANONYMOUS_USAGE_STATS: 'false' };
    const dbt = (...args) =>
      new Promise((done, fail) => {
        execFile(findProgram('dbt'), args, { cwd: folder, env }, (error, stdout, stderr) =>
          error ? fail(new Error(stdout + stderr)) : done(stdout),
        );
      });
    // No enforcer runs meanwhile, so whatever dbt left open at any commit is still open afterwards.
    const open = async () =>
      (
        await shop.admin(`SELECT relname FROM pg_class WHERE relnamespace = 'sales'::regnamespace AND relname <> 'orders'
          AND relkind IN ('r', 'v', 'm') AND (has_table_privilege('ana', oid, 'SELECT') OR has_table_privilege('bob', oid, 'SELECT'))`)
      )
        .map(({ relname }) => relname)
        .sort();

    await dbt('deps');
    await dbt('build');
    const before = await shop.grants();
    expect(await open()).toEqual([...BLOCKED, 'healthy'].sort());

    const tables = UNDER_CONTRACT.map((name) => ({ schema: 'sales', name }));
    expect(await shop.block({ tables })).toMatchObject({ status: 'enforced' });
    for (const flags of [[], ['--full-refresh']]) {
      await dbt('build', ...flags);
      expect(await open()).toEqual(['healthy']);
      for (const name of UNDER_CONTRACT) expect(await shop.canRead('checker', `sales.${name}`), name).toBe(true);
    }

    expect(await shop.open().release('orders')).toEqual({
      status: 'enforced',
      detail: expect.stringMatching(/^Restored/),
    });
    expect(await shop.grants()).toEqual(before);
  }, 600_000);
});
