import pg from 'pg';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { createRuntime } from '../../src/daemon/runtime.ts';
import { fleetMetrics, fresh, LONGEST_READ, rationed } from '../../src/features/metrics/scrape.ts';
import { enqueue } from '../../src/store/queue.ts';
import { openStore } from '../../src/store/store.ts';
import { withEmptyDatabase } from '../support/embedded.ts';
import { describeWith, sql, startPostgres } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';

const NOW = new Date('2030-03-31T23:00:00Z');
const log = pino({ enabled: false });

async function fleet(location) {
  const store = await openStore(location);
  onTestFinished(() => store.close());
  const config = {
    warehouses: new Map(),
    enforcers: new Map([['grants', { enforcer: {} }]]),
    notifiers: new Map(),
    filters: [],
  };
  const runtime = createRuntime(config, store, log, () => NOW);
  const insert = (table, rows) => store.db.insertInto(table).values(rows).execute();
  return {
    store,
    insert,
    add: (id, { profile, readings = [], ...rest } = {}) =>
      insert('contracts', {
        id,
        file: id,
        profile: JSON.stringify({ owners: ['web'], enforcers: ['grants'], targets: [], ...profile }),
        signals: JSON.stringify({ readings, unreachable: 'no route to the warehouse' }),
        ...{ tables: '[]', breaker: '{}', want: 'open', ...rest },
      }),
    /** The samples whose names match, without `tripline_`. */
    scrape: async (name) =>
      (await fleetMetrics(runtime))
        .split('\n')
        .filter((line) => new RegExp(`^tripline_(${name})[ {]`).test(line))
        .map((line) => line.slice('tripline_'.length))
        .sort(),
  };
}

it('reads the embedded store', async () => {
  const { add, scrape } = await fleet({ folder: await withEmptyDatabase(scratch().folder) });
  await add('orders', { profile: { targets: [{ check: 'c', percent: 99.9, days: 7 }] } });
  await expect
    .poll(() => scrape('report_up|sla_.*'))
    .toEqual([
      'report_up{report="contracts"} 1',
      'report_up{report="history"} 1',
      'sla_target_ratio{contract="orders",owner="web",check="c"} 0.999',
    ]);
});

describeWith(['postgres'], 'the fleet metrics', () => {
  let server;
  beforeAll(async () => {
    server = await startPostgres();
    await sql(server.url(), "ALTER ROLE postgres SET timezone = 'Asia/Tokyo'");
  });
  afterAll(() => server.remove());
  async function open() {
    const url = server.url(await server.createDatabase());
    return { url, ...(await fleet({ url })) };
  }

  it("count UTC's days and months to their edges, and keep a removed contract's past", async () => {
    const { add, insert, scrape } = await open();
    await add('a', { profile: { targets: [{ check: 'c', percent: 90, days: 31 }] } });
    await add('gone', { file: null, profile: { targets: [{ check: 'c', percent: 90, days: 31 }] } });
    const day = { contract_id: 'a', check_id: 'c', clause: 'sla', errored: 50, rows: 1000, failing_rows: 3 };
    await insert('daily', [
      { ...day, day: '2030-02-28', met: 0, missed: 1000 },
      { ...day, day: '2030-03-01', met: 10, missed: 0 },
      { ...day, day: '2030-03-02', met: 9, missed: 1 },
    ]);
    const incident = (contract_id, opened_at, resolved_at, resolution, last_good_at = null) =>
      insert('incidents', { contract_id, opened_at, resolved_at, resolution, last_good_at, failures: '[]' });
    await incident('a', '2029-03-31T23:59Z', '2029-04-01T01:00Z', 'repaired');
    await incident('gone', '2029-04-01T00:00Z', '2029-04-01T01:00Z', 'withdrawn');
    await incident('a', '2030-03-01T23:59Z', '2030-03-02T00:01Z', 'repaired', '2030-03-01T00:00Z');
    await incident('a', '2030-03-31T22:00Z', '2030-03-31T22:30Z', 'released', '2030-03-31T21:55Z');

    await expect
      .poll(() => scrape('contract_info|monthly_breaches|recent_.*|sla_.*'))
      .toEqual([
        'contract_info{contract="a",owner="web"} 1',
        'monthly_breaches{contract="a",owner="web",month="2030-03"} 2',
        'monthly_breaches{contract="gone",owner="web",month="2029-04"} 1',
        'recent_checked_rows{contract="a",owner="web"} 1000',
        'recent_failing_rows{contract="a",owner="web"} 3',
        'recent_misses{contract="a",owner="web"} 1',
        'recent_stage_seconds{contract="a",owner="web",stage="detect"} 300',
        'recent_stage_seconds{contract="a",owner="web",stage="recover"} 120',
        'recent_stages{contract="a",owner="web",stage="detect"} 1',
        'recent_stages{contract="a",owner="web",stage="recover"} 1',
        'recent_verdicts{contract="a",owner="web"} 10',
        'sla_attainment_ratio{contract="a",owner="web",check="c"} 0.95',
        'sla_error_budget_left_ratio{contract="a",owner="web",check="c"} 0.5',
        'sla_target_ratio{contract="a",owner="web",check="c"} 0.9',
        `sla_unmeasured_ratio{contract="a",owner="web",check="c"} ${100 / 120}`,
      ]);
  });

  it('confirm only a block that every enforcer has read back', async () => {
    const { add, insert, scrape } = await open();
    const report = (contract_id, enforcer, stage, access, status) =>
      insert('enforcement', { contract_id, enforcer, stage, access, status, detail: '' });
    await add('held', { want: 'automatic' });
    await report('held', 'grants', 'held', 'blocked', 'enforced');
    await add('half', { want: 'manual', profile: { enforcers: ['grants', 'opa'] } });
    await report('half', 'grants', 'held', 'blocked', 'enforced');
    await report('half', 'opa', 'held', 'blocked', 'partial');
    await add('unasked', { want: 'automatic' });
    await report('unasked', 'grants', null, 'allowed', 'enforced');
    await add('unbound', { want: 'automatic', profile: { enforcers: [] } });
    await add('stuck');
    await report('stuck', 'grants', 'held', 'allowed', 'failed');
    await add('observed', { want: 'observed' });
    await report('observed', 'grants', null, 'allowed', 'pending');

    expect(await scrape('contract_block_unconfirmed')).toEqual([
      'contract_block_unconfirmed{contract="half",owner="web"} 1',
      'contract_block_unconfirmed{contract="held",owner="web"} 0',
      'contract_block_unconfirmed{contract="unasked",owner="web"} 1',
      'contract_block_unconfirmed{contract="unbound",owner="web"} 1',
    ]);
    expect((await scrape('enforcement_unconfirmed')).filter((line) => !line.endsWith(' 0'))).toEqual([
      'enforcement_unconfirmed{enforcer="grants",access="allowed",status="failed"} 1',
      'enforcement_unconfirmed{enforcer="grants",access="blocked",status="pending"} 1',
      'enforcement_unconfirmed{enforcer="opa",access="blocked",status="partial"} 1',
    ]);
  });

  it('see a slot that is not queued, and a run that later slots keep replacing', async () => {
    const { url, store, insert, scrape } = await open();
    const lag = async () => Number((await scrape('schedule_lag_seconds'))[0].split(' ')[1]);
    expect(await lag()).toBe(0);
    await insert('schedules', {
      contract_id: 'a',
      cron: '',
      timezone: 'UTC',
      next_at: new Date(NOW - 90_000),
      overdue_at: NOW,
    });
    expect(await lag()).toBe(90);

    const job = { task: 'run', payload: {}, queue: 'lane', key: 'a', urgent: false };
    await enqueue(store.db, [job]);
    await sql(url, "UPDATE tripline_store.waiting_jobs SET created_at = now() - interval '1 hour', attempts = 3");
    expect(await scrape('queue_jobs')).toContain('queue_jobs{task="run",state="retrying"} 1');
    await enqueue(store.db, [job]);
    expect(await scrape('queue_jobs')).toContain('queue_jobs{task="run",state="waiting"} 1');
    expect(await lag()).toBeGreaterThanOrEqual(3600);
  });

  it("give no measure that could be a row's value, and none that was not taken", async () => {
    const { add, scrape } = await open();
    const readings = [
      { id: 'salary', kind: 'sql', value: 81_500, limits: { low: 0, high: 90_000 } },
      { id: 'empty', kind: 'freshness', value: null, limits: { low: 0, high: 60 } },
      { id: 'learning', kind: 'volume', value: 7 },
    ];
    await add('a', { readings });
    await expect
      .poll(async () => (await scrape('\\w+')).filter((line) => /check=|no route/.test(line)))
      .toEqual([
        'freshness_limit_seconds{contract="a",check="empty"} 60',
        'volume_rows{contract="a",check="learning"} 7',
      ]);
  });

  it('answer while the store hangs or is down, with nothing old', async () => {
    const { url, add, scrape } = await open();
    await add('a');
    await expect.poll(() => scrape('contract_info')).toHaveLength(1);

    const locker = new pg.Client(url);
    await locker.connect();
    await locker.query('BEGIN; LOCK tripline_store.contracts');
    const answers = await Promise.all(Array.from({ length: 20 }, () => scrape('\\w+')));
    expect(new Set(answers.flat())).toEqual(new Set(['store_up 0']));
    expect(await sql(url, 'SELECT pid FROM pg_locks WHERE NOT granted')).toHaveLength(1);
    await locker.end();
    await expect.poll(() => scrape('store_up')).toEqual(['store_up 1']);

    await server.stop();
    expect(await scrape('\\w+')).toEqual(['store_up 0']);
    await server.start();
    await expect.poll(() => scrape('contract_info')).toHaveLength(1);
  });
});

describe('pacing', () => {
  function clock() {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    return async (source, wait = 0) => {
      await vi.advanceTimersByTimeAsync(wait);
      const answer = source();
      await vi.advanceTimersByTimeAsync(1000);
      return answer;
    };
  }
  const after = (time, text) => new Promise((done) => setTimeout(done, time, text));

  it('finishes a slow read in the background, and reuses it 50 times as long', async () => {
    const ask = clock();
    let reads = 0;
    const source = rationed(() => after(2000, `read ${++reads}`), 500);
    expect(await ask(source)).toBeUndefined();
    expect(await ask(source, 98_000)).toBe('read 1');
    expect(reads).toBe(1);
    expect(await ask(source, 3000)).toBe('read 1');
    expect(await ask(source, 3000)).toBe('read 2');
  });

  it('gives up an old text while reads fail', async () => {
    const ask = clock();
    const texts = ['good'];
    const source = rationed(async () => texts.pop(), 500);
    expect([await ask(source), await ask(source, 60_000), await ask(source, 600_000)]).toEqual([
      'good',
      'good',
      undefined,
    ]);
  });

  it('gets past a read that never ends', async () => {
    const ask = clock();
    const reads = [Promise.resolve('back'), new Promise(() => undefined)];
    const source = fresh(() => reads.pop(), 500);
    expect([await ask(source), await ask(source), await ask(source, LONGEST_READ)]).toEqual([
      undefined,
      undefined,
      'back',
    ]);
  });
});
