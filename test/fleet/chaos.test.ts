import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { orders, useShops } from '../daemon/shop.ts';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { openTransaction, refusableWrites, skewedClock, startProxy } from '../support/faults.ts';
import { describeWith, sql, startOpa, startPostgres } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';

/**
 * `npm run chaos` runs the full size. `pace` is the mean time between faults, which is the load and not a wait. At the
 * full pace two or three workers are out of action at any moment, so it takes six for some to be at work.
 */
const FULL = process.env.CHAOS === 'full';
const SIZE = FULL
  ? { workers: 6, contracts: 100, faults: 250, pace: 1600, schedule: 'H/20 * * * * *', seeds: '1,2,3,4' }
  : { workers: 3, contracts: 12, faults: 14, pace: 2500, schedule: '*/2 * * * * *', seeds: '1' };
const SEEDS = (process.env.SEED ?? SIZE.seeds).split(',').map(Number);
/** The promise of the full run. `npm test` shares its machine, and demands only that each breach is guarded in the end. */
const GUARDED_WITHIN = FULL ? 90_000 : Infinity;
const HOUR = 3_600_000;
/** One bad row of these is hidden, and two are over the limit. */
const ROWS = 100;
const SKEWS = [24 * HOUR, HOUR, -24 * HOUR];

/** How often each fault is drawn. The first draws take each kind once. */
const WEIGHTS = {
  kill: 20,
  skew: 14,
  freeze: 9,
  'silent store': 9,
  'silent warehouse': 6,
  'refused writes': 4,
  lock: 16,
  swap: 18,
  'store restart': 2,
  'OPA restart': 2,
};

/** A new table takes the old one's name, and a copy of the grants that the old one has at that moment. */
const SWAP = `
  CREATE PROCEDURE swap(name text) LANGUAGE plpgsql AS $$
  DECLARE statement text;
  BEGIN
    EXECUTE format('ALTER TABLE sales.%s RENAME TO old_%1$s; CREATE TABLE sales.%1$s AS TABLE sales.old_%1$s', name);
    FOR statement IN
      SELECT format('GRANT SELECT %s ON sales.%s TO %s %s', '(' || attname || ')', name,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
      FROM (
        SELECT oid, NULL::name AS attname, relacl AS acl FROM pg_class UNION ALL SELECT attrelid, attname, attacl FROM pg_attribute
      ) acls, aclexplode(acl)
      WHERE oid = ('sales.old_' || name)::regclass AND grantee <> grantor
    LOOP EXECUTE statement; END LOOP;
    EXECUTE format('DROP TABLE sales.old_%s', name);
  END $$`;

describeWith(['postgres', 'opa'], 'chaos', () => {
  const shops = useShops({ max_connections: 200 });

  /** Workers, each behind proxies of its own, on tables that are granted in several ways. */
  async function build(random) {
    const [store, opa, pager] = await Promise.all([
      startPostgres({ max_connections: 200 }),
      startOpa(),
      startPagerDuty(),
    ]);
    onTestFinished(() => Promise.all([store.remove(), opa.stop(), pager.close()]));
    const shop = await shops.open(store);
    // A fleeting table heals whenever it likes. The others stay broken until they trip, so their breaches outlast any outage.
    const tables = Array.from({ length: SIZE.contracts }, (_, index) => {
      return {
        id: `t${index}`,
        fleeting: index % 4 === 0,
        hides: index % 3 === 0,
        broken: false,
        breaches: 0,
        unguardedSince: undefined,
      };
    });
    const create = ({ id }) =>
      `CREATE TABLE sales.${id} AS SELECT generate_series(1, ${ROWS}) AS id, 1 AS amount; GRANT SELECT ON sales.${id} TO checks;
       GRANT ${['SELECT', 'SELECT (id)'][random(2)]} ON sales.${id} TO ${['analyst', 'analyst WITH GRANT OPTION', 'PUBLIC'][random(3)]}`;
    await sql(shop.url(), [SWAP, ...tables.map(create)].join(';'));
    const files = Object.fromEntries(
      tables.map(({ id, hides }) => [
        `contracts/${id}.yaml`,
        orders({ id, table: id, settings: { schedule: SIZE.schedule, onBreach: hides ? 'hide' : 'block' } }),
      ]),
    );

    const worker = async (skew) => {
      const [toStore, toShop] = await Promise.all([startProxy(shop.config.store), startProxy(shop.url())]);
      const config = {
        store: toStore.url,
        reconcileEvery: '10s',
        warehouses: {
          shop: { url: toShop.url.replace('postgres@', 'checks@'), enforcers: ['grants', 'opa'], timeout: '15s' },
        },
        enforcers: { grants: { type: 'postgres', url: toShop.url }, opa: { type: 'opa', url: opa.url } },
        notifiers: { pager: pager.settings },
      };
      const daemon = await installation(config, files, skewedClock(skew, { atFirst: skew > HOUR }));
      return Object.assign(await daemon.start(), { toStore, toShop });
    };
    const workers = await Promise.all(Array.from({ length: SIZE.workers }, (_, at) => worker(SKEWS[at % 3])));
    return { store, opa, pager, shop, tables, workers, refuse: await refusableWrites(shop.config.store) };
  }

  /** Each fault has a victim, which no other fault has meanwhile, and gives a promise of its own end. */
  function faultsOf({ store, opa, shop, tables, workers, refuse }, random) {
    const some = (least, most) => (least + random(most - least + 1)) * 1000;
    const lasting = (length, begin, end) => async (victim) => {
      const begun = await begin(victim);
      await sleep(length());
      await end(victim, begun);
    };
    const restart = lasting(
      () => some(2, 5),
      (server) => server.stop(),
      (server) => server.start(),
    );
    const silence = (proxy) => proxy.silence({ halfOpen: random(2) === 0 });
    return {
      kill: [workers, (worker) => worker.stop('SIGKILL')],
      skew: [workers, (worker) => worker.signal('SIGUSR2')],
      freeze: [
        workers,
        lasting(
          () => some(3, 25),
          (worker) => worker.signal('SIGSTOP'),
          (worker) => worker.signal('SIGCONT'),
        ),
      ],
      'silent store': [workers, ({ toStore }) => silence(toStore)],
      'silent warehouse': [workers, ({ toShop }) => silence(toShop)],
      'refused writes': [
        [store],
        lasting(
          () => some(2, 10),
          () => refuse(true),
          () => refuse(false),
        ),
      ],
      lock: [
        tables,
        lasting(
          () => some(5, 30),
          ({ id }) => openTransaction(shop.url(), `LOCK sales.${id}`),
          (_, commit) => commit(),
        ),
      ],
      swap: [
        tables,
        // A pipeline tries again when it meets another's change of the same grants.
        ({ id }) => expect.poll(() => sql(shop.url(), `CALL swap('${id}')`)).toEqual([]),
      ],
      'store restart': [[store], restart],
      'OPA restart': [[opa], restart],
    };
  }

  it.each(SEEDS)(`loses nothing to ${SIZE.faults} faults: seed %d`, { timeout: 1_800_000 }, async (seed) => {
    const draws = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: (2 * SIZE.faults + 2) * (2 * SIZE.contracts + 10) });
    const random = (range) => draws.pop() % range;
    const world = await build(random);
    const { opa, pager, shop, tables, workers } = world;
    const read = (query) => sql(shop.config.store, `SET search_path = tripline_store; ${query}`);
    const ids = (rows) => rows.map(({ id }) => id).sort();
    const tripped = async () => ids(await read('SELECT id FROM contracts WHERE incident_id IS NOT NULL'));
    // A real read would wait behind the locks.
    const guarded = async () =>
      ids(
        await sql(
          shop.url(),
          `SELECT relname AS id FROM pg_class WHERE relnamespace = 'sales'::regnamespace 
           AND (NOT has_any_column_privilege('analyst', oid, 'SELECT') OR relrowsecurity AND oid IN (SELECT polrelid FROM pg_policy WHERE NOT polpermissive))`,
        ),
      );
    const denied = async () =>
      Object.values((await (await fetch(`${opa.url}/v1/data/tripline/blocked`)).json()).result ?? {})
        .map(({ table }) => table)
        .sort();
    const grants = () =>
      sql(
        shop.url(),
        `SELECT relname, unnest(relacl)::text FROM pg_class WHERE relnamespace = 'sales'::regnamespace
         UNION ALL SELECT attrelid::regclass || attname, unnest(attacl)::text FROM pg_attribute
         UNION ALL SELECT relname, 'row security' FROM pg_class WHERE relrowsecurity
         UNION ALL SELECT polname, 'policy' FROM pg_policy ORDER BY 1, 2`,
      );
    const originals = await grants();
    const spoil = (table, bad) =>
      sql(shop.url(), `UPDATE sales.${table.id} SET amount = CASE WHEN id <= ${(table.bad = bad)} THEN -1 ELSE 1 END`);
    const flip = async (table) => {
      await spoil(table, table.broken ? 0 : 1);
      table.broken = !table.broken;
      table.breaches += Number(table.broken);
      table.unguardedSince = undefined;
    };

    // Whenever a lasting breach can be read, and no page says that it is unguarded, its time runs.
    let [longestUnguarded, watching] = [{ length: 0, id: '', until: new Date() }, true];
    const watch = async () => {
      for (; watching; await sleep(250)) {
        const shut = await guarded();
        const pages = [...pager.incidents.values()]
          .filter(
            ({ status, events }) => status !== 'resolved' && ['blind', 'enforcer'].includes(events[0].payload.class),
          )
          .map(({ events }) => JSON.stringify(events));
        for (const table of tables.filter(({ broken, fleeting }) => broken && !fleeting)) {
          const isPaged = pages.some((page) =>
            new RegExp(`\\b${table.id}\\b|cannot use its store|grants is behind`).test(page),
          );
          table.unguardedSince =
            shut.includes(table.id) || isPaged ? undefined : (table.unguardedSince ?? performance.now());
          const length = performance.now() - (table.unguardedSince ?? Infinity);
          if (length > longestUnguarded.length) longestUnguarded = { length, id: table.id, until: new Date() };
        }
      }
    };
    const watched = watch();
    onTestFinished(() => void (watching = false));

    const faults = faultsOf(world, random);
    const kinds = Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array(weight).fill(kind));
    const counts = Object.fromEntries(kinds.map((kind) => [kind, 0]));
    const [busy, ends] = [new Set(), []];
    const revive = () => workers.filter((worker) => !worker.running()).forEach((worker) => worker.launch());
    while (ends.length < SIZE.faults) {
      const open = await tripped().catch(() => undefined);
      for (const table of open ? tables : []) {
        const isRipe =
          table.fleeting ||
          (table.broken ? open.includes(table.id) && !table.unguardedSince : !open.includes(table.id));
        if (random(FULL ? 12 : 4) === 0 && isRipe && !busy.has(table)) await flip(table);
        else if (table.hides && table.broken && !busy.has(table) && random(FULL ? 12 : 4) === 0)
          await spoil(table, 3 - table.bad);
      }
      // Once, writes are refused for longer than a breach may go unguarded, so only a page will do.
      if (FULL && ends.length === SIZE.faults / 2) {
        await Promise.all(ends);
        revive();
        for (const worker of workers)
          await expect.poll(() => fetch(`${worker.url}/readyz`)).toMatchObject({ ok: true });
        ends.push(
          world
            .refuse(true)
            .then(() => sleep(GUARDED_WITHIN + 5000))
            .then(() => world.refuse(false)),
        );
        counts['refused writes']++;
        await flip(
          tables.find(({ id, broken, fleeting }) => !broken && !fleeting && open && !open.includes(id)) ?? tables[0],
        );
        await ends.at(-1);
      }
      await sleep(SIZE.pace / 2 + random(SIZE.pace));
      const kind = Object.keys(WEIGHTS)[ends.length] ?? kinds[random(kinds.length)];
      const [candidates, strike] = faults[kind];
      const free = candidates.filter((each) => !busy.has(each) && (each.running?.() ?? true));
      const victim = free[random(free.length || 1)];
      revive();
      if (!victim) continue;
      busy.add(victim);
      counts[kind]++;
      ends.push(Promise.resolve(strike(victim)).finally(() => busy.delete(victim)));
    }
    await Promise.all(ends);

    const accessFollows = () => {
      const broken = ids(tables.filter(({ broken }) => broken));
      const blocked = async () => (
        revive(),
        { breakers: await tripped(), postgres: await guarded(), opa: await denied() }
      );
      return expect
        .poll(blocked, { timeout: 300_000, interval: 500 })
        .toEqual({ breakers: broken, postgres: broken, opa: broken });
    };
    await accessFollows();
    for (const table of tables.filter(({ broken, bad }) => broken && bad > 1)) await spoil(table, 1);
    for (const { id, broken, hides } of tables) {
      const rows = () =>
        sql(shop.url('analyst'), `SELECT id FROM sales.${id}`).then(
          ({ length }) => length,
          ({ code }) => code,
        );
      const expected = !broken ? ROWS : hides ? ROWS - 1 : '42501';
      await expect.poll(rows, { timeout: 300_000, message: id }).toBe(expected);
    }
    watching = false;
    await watched;
    const { id, length, until } = longestUnguarded;
    const story = await read(`
      SELECT to_char(at, 'MI:SS ') || what AS line FROM (
        SELECT at, contract_id, action || ': ' || message AS what FROM audit
        UNION ALL SELECT started_at, runs.contract_id, concat_ws(' ', occasion, status)
        FROM runs JOIN forms ON forms.id = form, unnest(checks, statuses) AS result (check_id, status)
        WHERE check_id LIKE '%.minimum') events
      WHERE contract_id = '${id}' AND at BETWEEN to_timestamp(${(until - length) / 1000 - 30}) AND to_timestamp(${until / 1000 + 1}) ORDER BY at`);
    expect(
      length,
      [`${id} was unguarded until ${until.toISOString()}`, ...story.map(({ line }) => line)].join('\n'),
    ).toBeLessThan(GUARDED_WITHIN);
    for (const table of tables) if (table.broken) await flip(table);
    await accessFollows();
    expect(await grants()).toEqual(originals);

    const waiting = async () => [
      ...(await read(
        'SELECT notifier FROM deliveries UNION ALL SELECT title FROM alerts WHERE undecided OR resolved_at IS NULL',
      )),
      ...[...pager.incidents.values()]
        .filter(({ status }) => status !== 'resolved')
        .map(({ events }) => events[0].payload.summary),
    ];
    await expect.poll(waiting, { timeout: 300_000 }).toEqual([]);
    await Promise.all(workers.map((worker) => worker.stop('SIGTERM')));
    const incidents = await read(`
      SELECT contract_id, coalesce(shared_key, alert_key) AS page
      FROM incidents LEFT JOIN alerts ON incident_id = incidents.id LEFT JOIN threads ON alert_key = key`);
    for (const { id, fleeting, breaches } of tables) {
      const count = incidents.filter(({ contract_id }) => contract_id === id).length;
      expect({ id, count }).toEqual({ id, count: fleeting ? Math.min(count, breaches) : breaches });
    }
    for (const { page, contract_id } of incidents)
      expect(pager.incidents.get(page), contract_id).toMatchObject({ pages: 1 });

    const slots = await read(`
      SELECT count(*)::int AS results
      FROM runs JOIN forms ON forms.id = form, unnest(checks, statuses) AS result (check_id, status)
      WHERE trigger = 'schedule' AND check_id LIKE '%.minimum' GROUP BY runs.contract_id, left(occasion, 24)`);
    expect(new Set(slots.map(({ results }) => results))).toEqual(new Set([1]));
    const lasting = tables.filter(({ fleeting }) => !fleeting).reduce((sum, { breaches }) => sum + breaches, 0);
    expect(lasting).toBeGreaterThan(SIZE.contracts / 4);
    const [{ filters }] = await read("SELECT count(*)::int AS filters FROM audit WHERE action = 'rows-hidden'");
    if (FULL) expect(filters).toBeGreaterThan(SIZE.contracts / 4);
    const longest = (length / 1000).toFixed(0);
    console.log(
      `Seed ${seed}: ${slots.length} slots, ${lasting} lasting breaches, ${filters} filters, the longest unguarded for ${longest} s, ` +
        `${incidents.length} incidents on ${pager.pages()} pages. Faults: ${JSON.stringify(counts)}`,
    );
  });
});
