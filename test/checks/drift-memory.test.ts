import { expect, it } from 'vitest';
import { describeWith } from '../support/servers.ts';
import { daemonOn, day, events, eventsContract, isDrift } from './drift-support.ts';
import { usePostgres } from './support.ts';

const VOLUME = 'check: volume, timeColumn: seen, window: 1d';
const KS = 'check: distribution, timeColumn: seen, window: 1d';
const on = (number) => `seen >= '${day(number).toISOString()}' AND seen < '${day(number + 1).toISOString()}'`;

describeWith(['postgres'], 'drift with a memory', () => {
  const engine = usePostgres();
  async function watch(contract, first = 0, last = 60) {
    const tables = await engine.tables(`CREATE TABLE events AS ${events(first, last)}`);
    const load = (number, options) =>
      tables.sql(`DELETE FROM events WHERE ${on(number)}; INSERT INTO events ${events(number, number, options)}`);
    return Object.assign(daemonOn(tables, contract), { load, sql: tables.sql });
  }

  it('learns from the table at once, and then reads only new windows', async () => {
    const daemon = await watch({ table: `${VOLUME}, revisit: 0s` });
    const first = await daemon.run(day(40, 1));
    expect(first.days).toEqual({ 39: 'pass' });
    expect(first.queries).toHaveLength(2);
    expect(first.windows).toHaveLength(40);
    expect(first.windows[35].point).toMatchObject({ status: 'pass', value: 240, baseline: 240 });

    expect(await daemon.run(day(40, 2))).toMatchObject({ results: first.results, queries: [], windows: [] });
    const next = await daemon.run(day(41, 1));
    expect(next.days).toEqual({ 40: 'pass' });
    // Beside the new window, the one whose traces are no longer needed.
    expect(next.windows.map(({ data }) => 'traces' in data)).toEqual([false, true]);
    // The past is counted once a day. The new window is counted, and then read for traces.
    expect(next.queries.filter((text) => text.includes('GROUP BY'))).toEqual([
      expect.stringMatching(/2025-11-03.*2025-12-13/),
      expect.stringMatching(/2025-12-13.*2025-12-14/),
      expect.stringMatching(/2025-12-13.*2025-12-14/),
    ]);
  });

  it('finds a breach that happened during downtime, and holds it until that window is mended', async () => {
    const daemon = await watch({ table: VOLUME });
    await daemon.run(day(40));
    await daemon.load(41, { rows: 480 });
    const found = await daemon.run(day(44));
    expect(found.days).toEqual({ 40: 'pass', 41: 'fail', 42: 'pass', 43: 'pass' });
    const later = await daemon.run(day(53));
    expect(later.results[0]).toEqual(found.results[1]);
    expect(later.results.find(({ window }) => window.start === day(48).toISOString()).baseline).toBe(240);
    await daemon.load(41);
    expect((await daemon.run(day(53, 1))).days).toEqual({ 41: 'pass', 52: 'pass' });
  });

  it('sees a retried load double the last window after it has passed, with one query', async () => {
    const daemon = await watch({ table: VOLUME });
    await daemon.run(day(40));
    expect(await daemon.run(day(40, 1))).toMatchObject({
      queries: [expect.stringMatching(/2025-12-12.*2025-12-13/)],
      windows: [],
    });
    await daemon.load(39, { rows: 480 });
    expect((await daemon.run(day(40, 2))).days).toEqual({ 39: 'fail' });
  });

  it.each(['one-off', 'new-normal'])(
    'keeps an acceptance as %s through late rows, but not when the rows go',
    async (as) => {
      const daemon = await watch({ table: VOLUME });
      await daemon.load(39, { rows: 480 });
      await daemon.run(day(40));
      daemon.accept(day(39), as);
      const after = async (rows, hour) => (await daemon.load(39, { rows }), (await daemon.run(day(40, hour))).days[39]);
      expect([
        await after(480, 1),
        await after(500, 2),
        await after(10, 3),
        await after(10, 4),
        await after(240, 5),
      ]).toEqual(['pass', 'pass', 'fail', 'fail', 'pass']);
    },
  );

  const [SHIFTED, SWAPPED] = [{ amount: 'i % 40 * 60' }, { source: "'bot'" }];
  const CATEGORIES = 'check: categories, timeColumn: seen, window: 1d';
  it.each([
    ['numbers that all turn NULL', { amount: KS }, SHIFTED, 'amount = NULL'],
    ['a twentieth of the numbers that turn NULL', { amount: KS }, SHIFTED, 'amount = nullif(nullif(amount, 0), 60)'],
    ['numbers that move again', { amount: KS }, SHIFTED, 'amount = amount * 1000 + 9999'],
    ['classified numbers that turn NULL', { amount: KS, hidden: 'amount' }, SHIFTED, 'amount = NULL'],
    ['categories that turn NULL', { source: CATEGORIES }, SWAPPED, 'source = NULL'],
    ['classified categories that change again', { source: CATEGORIES, hidden: 'source' }, SWAPPED, "source = 'x'"],
    ['rows that change segment', { table: `${VOLUME}, groupBy: source` }, { source: "'web'" }, "source = 'app'"],
    [
      'a segment that had passed',
      { amount: `${KS}, groupBy: source` },
      { amount: 'i % 40 * CASE WHEN i % 3 = 0 THEN 60 ELSE 1 END' },
      "amount = CASE WHEN source = 'app' THEN amount END",
    ],
  ])('does not stretch an acceptance over %s', async (_, contract, fault, damage) => {
    const daemon = await watch(contract, 0, 39);
    await daemon.load(39, fault);
    const status = async (hour) => (await daemon.run(day(40, hour))).days[39];
    const before = [await status(0), daemon.accept(day(39), 'one-off'), await status(1), await status(2)];
    await daemon.sql(`UPDATE events SET ${damage} WHERE ${on(39)}`);
    expect([...before, await status(3), await status(4)]).toEqual(['fail', 'one-off', 'pass', 'pass', 'fail', 'fail']);
    daemon.accept(day(39), 'one-off');
    expect(await status(5)).toBe('pass');
  });

  it.each([
    ['volume', { table: VOLUME }, {}],
    ['distribution', { amount: KS }, SHIFTED],
    ['categories', { source: CATEGORIES }, SWAPPED],
  ])("shows an accepted %s window's late rows, and measures them from what was accepted", async (_, rule, fault) => {
    const daemon = await watch(rule, 0, 39);
    const after = async (rows, hour) => (await daemon.load(39, { ...fault, rows }), await daemon.run(day(40, hour)));
    await after(480, 0);
    daemon.accept(day(39), 'one-off');
    expect((await after(520, 1)).results).toMatchObject([{ status: 'pass', message: expect.stringContaining('520') }]);
    expect((await after(560, 2)).statuses).toEqual(['fail']);
  });

  it('reads an older window again before it passes it as accepted', async () => {
    const daemon = await watch({ amount: `${KS}, revisit: 0s` });
    await daemon.load(39, SHIFTED);
    await daemon.run(day(40));
    await daemon.run(day(42));
    daemon.accept(day(39), 'new-normal');
    await daemon.sql(`UPDATE events SET amount = NULL WHERE ${on(39)}`);
    expect((await daemon.run(day(42, 1))).days[39]).toBe('fail');
  });

  it('voids an acceptance that is given while a run reads other rows', async () => {
    const daemon = await watch({ amount: KS }, 0, 39);
    await daemon.load(39, SHIFTED);
    await daemon.run(day(40));
    expect((await daemon.run(day(40, 1))).windows.filter(({ lapsed }) => lapsed)).toEqual([]);
    await daemon.sql(`UPDATE events SET amount = NULL WHERE ${on(39)}`);
    expect((await daemon.run(day(40, 2))).windows).toMatchObject([{ lapsed: true }]);
  });

  it('with revisit, reads windows that passed for that long, and the last one on request', async () => {
    const daemon = await watch({ table: `${VOLUME}, revisit: 0s` });
    await daemon.run(day(40));
    await daemon.load(39, { rows: 480 });
    expect((await daemon.run(day(40, 1))).days).toEqual({ 39: 'pass' });
    expect((await daemon.run(day(40, 2), { reread: true })).days).toEqual({ 39: 'fail' });
    await daemon.load(39);
    await daemon.run(day(41));
    daemon.contract = { table: `${VOLUME}, revisit: 3d` };
    await daemon.load(38, { rows: 10 });
    expect((await daemon.run(day(41, 1))).days).toEqual({ 38: 'fail', 40: 'pass' });
  });

  it.each([
    ['one-off', 'fail'],
    ['new-normal', 'pass'],
  ])('after a window is accepted as %s, the next one like it is a %s', async (as, status) => {
    const daemon = await watch({ table: VOLUME });
    await daemon.run(day(40));
    for (const number of [40, 41]) await daemon.load(number, { rows: 600 });
    expect((await daemon.run(day(41))).days).toEqual({ 40: 'fail' });
    daemon.accept(day(40), as);
    expect((await daemon.run(day(42))).days).toEqual({ 40: 'pass', 41: status });
  });

  it('never takes a lasting change for normal by itself', async () => {
    const daemon = await watch({ table: VOLUME }, 0, 39);
    await daemon.run(day(40));
    await daemon.sql(`INSERT INTO events ${events(40, 55, { rows: 600 })}`);
    expect(new Set((await daemon.run(day(56))).statuses)).toEqual(new Set(['fail']));
  });

  it('lets a breach go when it outlives holdFor, or the rule no longer has its window', async () => {
    const daemon = await watch({ table: `${VOLUME}, holdFor: 6h` });
    await daemon.load(39, { rows: 0 });
    expect((await daemon.run(day(40, 1))).days).toEqual({ 39: 'fail' });
    expect((await daemon.run(day(40, 6))).days).toEqual({ 39: 'fail' });
    expect((await daemon.run(day(40, 7))).results).toMatchObject([
      { status: 'pass', message: expect.stringContaining('held for 6h') },
    ]);
    expect((await daemon.run(day(40, 8))).days).toEqual({ 39: 'pass' });

    await daemon.load(40, { rows: 0 });
    await daemon.run(day(41));
    daemon.contract = { table: VOLUME.replace('1d', '1w') };
    expect((await daemon.run(day(41, 1))).days).toMatchObject({ 40: 'pass' });
  });

  it('judges a breached window again once a longer delay has passed', async () => {
    const daemon = await watch({ table: VOLUME });
    await daemon.load(39, { rows: 60 });
    expect((await daemon.run(day(40, 1))).days).toEqual({ 39: 'fail' });
    daemon.contract = { table: `${VOLUME}, delay: 6h` };
    expect((await daemon.run(day(40, 2))).days).toEqual({ 38: 'pass', 39: 'pass' });
    expect((await daemon.run(day(41, 7))).days).toEqual({ 39: 'fail', 40: 'pass' });
    await daemon.load(39);
    await daemon.run(day(41, 8));
    expect((await daemon.run(day(42, 7))).days).toEqual({ 41: 'pass' });
  });

  it('lets holdFor end a breach that an edit of the rule has left without a baseline', async () => {
    const daemon = await watch({ table: `${VOLUME}, holdFor: 6h` });
    await daemon.load(39, { rows: 480 });
    await daemon.run(day(40, 1));
    daemon.contract = { ...daemon.contract, where: `seen >= '${day(35).toISOString()}'` };
    expect((await daemon.run(day(40, 2))).days).toEqual({ 39: 'learning' });
    expect((await daemon.run(day(40, 8))).days).toEqual({ 39: 'pass' });
  });

  it('reads a weekday feed through its index, its empty weekends included', async () => {
    const daemon = await watch({ table: VOLUME }, 0, 700);
    await daemon.sql(`DELETE FROM events WHERE extract(isodow FROM seen AT TIME ZONE 'UTC') > 5;
      CREATE INDEX ON events (seen); CLUSTER events USING events_seen_idx; ANALYZE events`);
    await daemon.run(day(694));
    const { days, queries } = await daemon.run(day(695));
    expect(days).toEqual({ 694: 'pass' });
    expect(queries).toHaveLength(4);
    for (const query of queries) expect(JSON.stringify(await daemon.sql(`EXPLAIN ${query}`))).not.toContain('Seq Scan');
  });

  it('holds a breached window that was emptied, until it is accepted', async () => {
    const daemon = await watch({ amount: KS });
    await daemon.load(39, { amount: 'i % 40 * 60' });
    expect((await daemon.run(day(40))).days).toEqual({ 39: 'fail' });
    await daemon.load(39, { rows: 0 });
    expect((await daemon.run(day(41))).days).toEqual({ 39: 'skipped', 40: 'pass' });
    daemon.accept(day(39), 'one-off');
    expect((await daemon.run(day(41, 1))).days).toEqual({ 39: 'pass', 40: 'pass' });
  });

  it('learns from history that is backfilled after the first run', async () => {
    const daemon = await watch({ table: VOLUME }, 0, -1);
    expect((await daemon.run(day(39))).days).toEqual({ 38: 'learning' });
    await daemon.sql(`INSERT INTO events ${events(36, 41)}`);
    expect((await daemon.run(day(40))).days).toEqual({ 39: 'learning' });
    await daemon.sql(`INSERT INTO events ${events(0, 35)}`);
    expect((await daemon.run(day(40, 1))).results).toMatchObject([{ status: 'pass', baseline: 240 }]);
  });

  it("keeps its history past the table's retention, and takes purged rows for no loss", async () => {
    const daemon = await watch({ table: VOLUME, retention: '2d' });
    await daemon.load(39, { rows: 480 });
    await daemon.run(day(40));
    await daemon.sql(`DELETE FROM events WHERE seen < '${day(48).toISOString()}'`);
    const { days } = await daemon.run(day(50));
    expect(days).toMatchObject({ 39: 'pass', 40: 'skipped', 47: 'skipped', 49: 'pass' });
    expect(Object.values(days)).not.toContain('fail');
  });

  it('sees the NULL segment die on a 25-hour day of a date column, as check and backtest do', async () => {
    const source = "CASE WHEN i % 3 = 0 THEN NULL ELSE 'web' END";
    const tables = await engine.tables(`CREATE TABLE events AS
      SELECT CAST(seen AS date) AS seen, amount, source FROM (${events(-50, 0, { source })}) AS made;
      DELETE FROM events WHERE source IS NULL AND seen = '2025-11-02'`);
    const contract = {
      table: `${VOLUME}, groupBy: source`,
      seen: 'logicalType: date',
      settings: 'timezone: America/New_York',
    };
    const window = { start: '2025-11-02T04:00:00.000Z', end: '2025-11-03T05:00:00.000Z' };
    const daemon = daemonOn(tables, contract);
    await daemon.run(day(-9));
    const watched = (await daemon.run(day(0, 6))).results;
    expect(watched.filter(({ status }) => status !== 'pass')).toMatchObject([
      { status: 'fail', segment: 'NULL', value: 0, window },
    ]);
    for (const range of [undefined, { from: Number(day(-30)), to: Number(day(1)) }]) {
      const { results } = await tables.run(eventsContract(contract), { now: day(0, 6), range });
      expect(results.findLast(isDrift)).toEqual(watched.at(-1));
    }
  });

  it('accepts only the segment that failed', async () => {
    const daemon = await watch({ table: `${VOLUME}, groupBy: source` });
    await daemon.run(day(40));
    for (const number of [40, 41]) await daemon.load(number, { rows: 160, source: "'web'" });
    await daemon.load(42, { rows: 20, source: "'web'" });
    expect((await daemon.run(day(41))).results).toMatchObject([{ status: 'fail', segment: 'app', value: 0 }]);
    daemon.accept(day(40), 'new-normal');
    expect((await daemon.run(day(42))).days).toEqual({ 40: 'pass', 41: 'pass' });
    expect((await daemon.run(day(43))).results).toMatchObject([{ status: 'fail', segment: 'web' }]);
  });

  it.each([
    ['categories', { source: 'check: categories, timeColumn: seen' }],
    ['segments', { table: `${VOLUME}, groupBy: source` }],
    ['numbers', { amount: KS }],
  ])('judges classified %s, and neither shows nor keeps one', async (_, rules) => {
    const daemon = await watch({ ...rules, hidden: 'source amount' });
    await daemon.sql('UPDATE events SET amount = amount + 7654300');
    expect((await daemon.run(day(40))).days).toEqual({ 39: 'pass' });
    await daemon.load(41, { source: "'secret'", amount: '7654399' });
    const { days, results } = await daemon.run(day(42));
    expect(days).toEqual({ 40: 'pass', 41: 'fail' });
    expect(JSON.stringify([results, [...daemon.kept.values()]])).not.toMatch(/secret|web|app|[^.\d]76543/);
  });

  async function overwritten(contract) {
    const daemon = await watch(contract, 0, 0);
    const overwrite = (number, options) =>
      daemon.sql(`TRUNCATE events; INSERT INTO events ${events(number, number, options)}`);
    for (let number = 0; number < 12; number++) {
      await overwrite(number);
      await daemon.run(day(number));
    }
    return Object.assign(daemon, { overwrite });
  }

  it.each([
    ['volume', { table: 'check: volume' }, { rows: 480 }],
    ['distribution', { amount: 'check: distribution' }, { amount: 'i % 40 * 60' }],
    ['classified distribution', { amount: 'check: distribution', hidden: 'amount' }, { amount: 'i % 40 * 60' }],
    ['categories', { source: 'check: categories' }, { source: "'tv'" }],
  ])('judges %s from load to load', async (_, contract, fault) => {
    const daemon = await overwritten(contract);
    const unchanged = await daemon.run(day(11, 1));
    expect(unchanged).toMatchObject({ windows: [], queries: [expect.any(String)] });
    expect(unchanged.days).toEqual({ 11: 'pass' });
    await daemon.overwrite(12, fault);
    expect((await daemon.run(day(12))).days).toEqual({ 12: 'fail' });
    expect((await daemon.run(day(12, 1))).days).toEqual({ 12: 'fail' });
    await daemon.overwrite(12);
    expect((await daemon.run(day(12, 2))).days).toEqual({ 12: 'pass' });
    await daemon.overwrite(13, fault);
    await daemon.run(day(13));
    daemon.accept(day(13), 'new-normal');
    expect((await daemon.run(day(13, 1))).days).toEqual({ 13: 'pass' });
    await daemon.overwrite(14, fault);
    expect((await daemon.run(day(14))).days).toEqual({ 14: 'pass' });
  });

  it('does not confirm a breach while the reload is still under way', async () => {
    const daemon = await overwritten({ table: 'check: volume' });
    const statuses = [];
    for (const [second, rows] of [0, 50, 240].entries()) {
      await daemon.overwrite(12, { rows });
      statuses.push(...(await daemon.run(day(12, second / 3600))).statuses);
    }
    expect(statuses).toEqual(['fail', 'learning', 'pass']);
  });

  it('learns nothing from the half-loaded states that it happens to see', async () => {
    const daemon = await overwritten({ table: 'check: volume' });
    for (const number of [12, 13, 14]) {
      for (const [step, rows] of [210, 220, 240].entries()) {
        await daemon.overwrite(number, { rows });
        await daemon.run(day(number, step / 12));
      }
    }
    await daemon.overwrite(15);
    expect((await daemon.run(day(15))).results).toMatchObject([{ status: 'pass', baseline: 240 }]);
  });

  it('gives a load its delay to finish', async () => {
    const daemon = await overwritten({ table: 'check: volume' });
    daemon.contract = { table: 'check: volume, delay: 1h' };
    await daemon.overwrite(12, { rows: 0 });
    expect((await daemon.run(day(12))).statuses).toEqual(['learning']);
    await daemon.overwrite(12, { rows: 30 });
    expect((await daemon.run(day(12, 0.5))).statuses).toEqual(['learning']);
    expect((await daemon.run(day(12, 1))).results).toMatchObject([{ status: 'fail', value: 30 }]);
  });
});
