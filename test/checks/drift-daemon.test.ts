import { expect, it } from 'vitest';
import { describeWith } from '../support/servers.ts';
import { daemonOn, day, events } from './drift-support.ts';
import { usePostgres } from './support.ts';

const VOLUME = 'check: volume, timeColumn: seen';
const from = (number) => `seen >= '${day(number).toISOString()}'`;
const before = (number) => `NOT ${from(number)}`;
const on = (number) => `${from(number)} AND ${before(number + 1)}`;

describeWith(['postgres'], "the daemon's drift", () => {
  const engine = usePostgres();
  async function watch(contract, last = 60) {
    const tables = await engine.tables(`CREATE TABLE events AS ${events(0, last)}`);
    const { sql } = tables;
    const add = (first, where = 'true', options) =>
      sql(`INSERT INTO events SELECT * FROM (${events(first, first, options)}) AS made WHERE ${where}`);
    return Object.assign(daemonOn(tables, contract), {
      sql,
      add,
      drop: (where) => sql(`DELETE FROM events WHERE ${where}`),
    });
  }

  it('holds a window for its trace until a repair that leaves the count as it was', async () => {
    const daemon = await watch({ table: VOLUME });
    await daemon.run(day(39));
    await daemon.sql(`UPDATE events SET seen = seen - interval '12h' WHERE ${on(39)} AND extract(hour FROM seen) >= 20;
      INSERT INTO events SELECT * FROM events WHERE ${on(39)} AND amount < 8; DELETE FROM events WHERE ${on(39)} AND amount >= 32`);
    expect((await daemon.run(day(40))).results).toMatchObject([
      { status: 'fail', value: 240, message: expect.stringMatching(/48 rows are repeats$/) },
    ]);
    await daemon.drop(on(39));
    await daemon.add(39);
    expect((await daemon.run(day(40, 1))).days).toEqual({ 39: 'pass' });
  });

  it('takes a source that is gone for the new normal, and forgets its name once the column is classified', async () => {
    const daemon = await watch({ table: VOLUME });
    await daemon.run(day(39));
    await daemon.drop(`${from(39)} AND source = 'app'`);
    expect((await daemon.run(day(40))).results).toMatchObject([
      { status: 'fail', cause: { where: expect.stringContaining("'app'") } },
    ]);
    daemon.accept(day(39), 'new-normal');
    expect((await daemon.run(day(43))).statuses).toEqual(['pass', 'pass', 'pass', 'pass']);
    daemon.contract = { table: VOLUME, hidden: 'source' };
    await daemon.run(day(43, 1));
    expect(JSON.stringify([...daemon.kept.values()].map(({ data }) => data.traces))).not.toMatch(/app|web/);
  });

  it.each([
    ['its old rows', before(38)],
    ['most rows of every past day', `${before(39)} AND amount > 10`],
  ])('fails a table that loses %s, until they are back', async (_, where) => {
    const daemon = await watch({ table: VOLUME });
    await daemon.run(day(40));
    await daemon.sql(`CREATE TABLE saved AS SELECT * FROM events WHERE ${where}`);
    await daemon.drop(where);
    const { results } = await daemon.run(day(40, 1));
    expect(results).toMatchObject([
      { status: 'fail', message: expect.stringMatching(/the days from 2025-11-0[34] to .* have lost/) },
    ]);
    expect((await daemon.run(day(42))).days).toEqual({ 39: 'fail', 40: 'pass', 41: 'pass' });
    await daemon.sql('INSERT INTO events SELECT * FROM saved');
    expect((await daemon.run(day(42, 1))).days).toEqual({ 39: 'pass', 41: 'pass' });
  });

  it.each(['window: 6h', 'delay: 36h', 'groupBy: source', 'within: 20%'])(
    'fails in the very next run after 98 in 100 old rows are deleted, with %s',
    async (setting) => {
      const daemon = await watch({ table: `${VOLUME}, ${setting}` });
      await daemon.run(day(40, 1));
      await daemon.run(day(40, 3));
      await daemon.drop(`${before(38)} AND (amount > 0 OR extract(hour FROM seen) = 4)`);
      const { results } = await daemon.run(day(40, 3.1));
      expect(results.filter(({ status }) => status === 'fail')).toMatchObject([
        { message: expect.stringContaining('have lost') },
      ]);
    },
  );

  it('adds up a deletion in several commits, and accepts only the loss that was seen', async () => {
    const daemon = await watch({ table: VOLUME });
    await daemon.run(day(40));
    const after = async (number, hour) => (
      await daemon.drop(before(number)),
      (await daemon.run(day(40, hour))).days[39]
    );
    expect([await after(12, 1), await after(18, 2), await after(24, 3)]).toEqual(['warn', 'warn', 'fail']);
    daemon.accept(day(39), 'one-off');
    expect(await after(34, 4)).toBe('fail');
    daemon.accept(day(39), 'one-off');
    expect([await after(34, 5), await after(34, 6)]).toEqual(['pass', 'pass']);
    expect((await daemon.run(day(41))).days).toEqual({ 40: 'pass' });
  });

  it('warns for one day of a past day that doubles, and says nothing of a rolling purge', async () => {
    const daemon = await watch({ table: VOLUME });
    await daemon.run(day(40));
    await daemon.add(33);
    const statuses = [];
    for (const number of [41, 42, 43]) {
      await daemon.drop(before(number - 40));
      for (const hour of [0, 1]) statuses.push(...(await daemon.run(day(number, hour))).statuses);
    }
    expect(statuses).toEqual(['warn', 'warn', 'pass', 'pass', 'pass', 'pass']);
  });

  /** Runs at midnight, and after each of a nightly load's two commits. */
  async function nightly(nights) {
    const daemon = await watch({ table: `${VOLUME}, delay: 36h` }, 34);
    for (let number = 35; number < 35 + nights; number++) {
      await daemon.run(day(number + 1));
      await daemon.add(number, 'amount < 20');
      await daemon.run(day(number + 1, 2));
      await daemon.add(number, 'amount >= 20');
      await daemon.run(day(number + 1, 2.5));
      await daemon.run(day(number + 1, 4));
    }
    return daemon;
  }

  it('judges a short load once loads are usually over, and not while it runs or is late', async () => {
    const daemon = await nightly(4);
    expect(await daemon.run(day(40))).toMatchObject({ days: { 38: 'pass' } });
    expect((await daemon.run(day(40, 5))).days).toEqual({ 38: 'pass' });
    await daemon.add(39, 'amount < 5');
    const running = await daemon.run(day(40, 6));
    expect([running.days, running.until]).toEqual([{ 38: 'pass' }, Number(day(40, 6.25))]);
    await daemon.add(39, 'amount BETWEEN 5 AND 9');
    expect((await daemon.run(day(40, 6.2))).days).toEqual({ 38: 'pass' });
    expect((await daemon.run(day(40, 6.5))).days).toEqual({ 39: 'fail' });
    await daemon.add(39, 'amount > 9');
    expect((await daemon.run(day(40, 7))).days).toEqual({ 39: 'pass' });
  });

  it('does not take a few stray rows for a load that is late', async () => {
    const daemon = await nightly(4);
    await daemon.add(39, 'amount = 0');
    await daemon.run(day(40));
    await daemon.add(39, 'amount = 1');
    await daemon.run(day(40, 1));
    expect((await daemon.run(day(40, 5))).days).toEqual({ 38: 'pass' });
    await daemon.add(39, 'amount > 1');
    await daemon.run(day(40, 6));
    expect((await daemon.run(day(40, 7))).days).toEqual({ 39: 'pass' });
  });

  it('fails a doubled load at once, and one that never comes when the delay is over', async () => {
    const daemon = await watch({ table: `${VOLUME}, delay: 36h` }, 39);
    await daemon.add(39);
    expect((await daemon.run(day(40, 2))).days).toEqual({ 38: 'pass', 39: 'fail' });
    await daemon.drop(on(39));
    await daemon.add(39);
    expect((await daemon.run(day(40, 3))).days).toEqual({ 38: 'pass', 39: 'pass' });
    const waiting = await daemon.run(day(42, 11));
    expect([waiting.days, waiting.until]).toEqual([{ 38: 'pass', 39: 'pass' }, Number(day(42, 12))]);
    expect((await daemon.run(day(42, 12))).days).toEqual({ 40: 'fail' });
  });

  it('says until when its results hold', async () => {
    const daemon = await watch({ table: `${VOLUME}, delay: 10m, holdFor: 6h` });
    expect((await daemon.run(day(40, 1))).until).toBe(Number(day(41)) + 600_000);
    expect((await daemon.run(day(40, 2))).until).toBe(Number(day(41)) + 600_000);
    await daemon.add(39);
    expect((await daemon.run(day(40, 3))).until).toBe(Number(day(40, 9)));
  });

  it('learns one load from the glimpses of many commits, and waits as long as loads usually take', async () => {
    const daemon = await watch({ table: 'check: volume' }, 0);
    async function load(number, parts) {
      await daemon.sql('TRUNCATE events');
      const statuses = [];
      for (let part = 0; part < parts; part++) {
        await daemon.add(number, `floor(amount / 10) = ${part}`);
        statuses.push(...(await daemon.run(day(number, part / 60))).statuses);
      }
      return statuses;
    }
    for (let number = 0; number < 8; number++) await load(number, 4);
    expect([...daemon.kept.values()].map(({ data }) => data.rows)).toEqual(new Array(8).fill(240));
    expect(await load(8, 4)).toEqual(['learning', 'learning', 'learning', 'pass']);
    expect((await daemon.run(day(8, 1))).until).toBe(Infinity);
    expect(await load(9, 2)).toEqual(['learning', 'learning']);
    const { until } = await daemon.run(day(9, 0.05));
    expect((await daemon.run(new Date(until))).results).toMatchObject([{ status: 'fail', value: 120 }]);
  });

  it('fails a load without a time column for its repeats', async () => {
    const daemon = await watch({ table: 'check: volume' }, 0);
    await daemon.run(day(0));
    await daemon.add(0, 'amount < 5');
    expect((await daemon.run(day(1))).results).toMatchObject([
      { status: 'fail', message: expect.stringMatching(/30 rows are repeats$/) },
    ]);
  });

  /** Leaves of each window what release 0.2.0 stored. */
  function asReleased(daemon) {
    for (const window of daemon.kept.values()) {
      const { digest, empty, rows, watched, breachedAt, seen, verdict, basis, segments } = window.data;
      const own = segments.filter(([key]) => key !== 'traces');
      window.data = JSON.parse(
        JSON.stringify({ version: 1, digest, empty, rows, watched, breachedAt, seen, verdict, basis, segments: own }),
      );
    }
  }

  it('does not take what was purged under 0.2.0 for a loss, and follows the past from then on', async () => {
    const daemon = await watch({ table: VOLUME });
    await daemon.run(day(40));
    asReleased(daemon);
    await daemon.drop(before(28));
    expect((await daemon.run(day(40, 1))).days).toEqual({ 39: 'pass' });
    expect((await daemon.run(day(41))).days).toEqual({ 40: 'pass' });
    await daemon.drop(`${before(40)} AND amount > 5`);
    expect((await daemon.run(day(41, 1))).days).toEqual({ 40: 'fail' });
  });

  it('does not fail for a source that was retired under 0.2.0, and does for the next that goes', async () => {
    const daemon = await watch({ table: VOLUME, hidden: 'source' });
    await daemon.sql(`UPDATE events SET source = CASE amount / 6 WHEN 0 THEN 'fax' WHEN 1 THEN 'tv' ELSE source END`);
    await daemon.drop(`(${from(37)} AND source = 'fax') OR (${from(41)} AND source = 'tv')`);
    await daemon.run(day(36));
    expect((await daemon.run(day(40))).statuses).toEqual(['pass', 'pass', 'pass', 'pass']);
    asReleased(daemon);
    daemon.contract = { table: VOLUME };
    expect((await daemon.run(day(40, 1))).days).toEqual({ 39: 'pass' });
    expect((await daemon.run(day(42))).results).toMatchObject([
      { status: 'pass' },
      { status: 'fail', message: expect.stringMatching(/no rows have source = 'tv'$/) },
    ]);
  });

  it('keeps an acceptance from 0.2.0, through late rows and a trace that nobody had looked for', async () => {
    const daemon = await watch({ table: VOLUME });
    await daemon.add(39);
    await daemon.run(day(40));
    daemon.accept(day(39), 'one-off');
    asReleased(daemon);
    await daemon.add(39, 'amount = 1');
    expect((await daemon.run(day(40, 1))).results).toMatchObject([
      { status: 'pass', message: expect.stringContaining('accepted') },
    ]);
    expect(daemon.kept.get(Number(day(39))).accepted).toBe('one-off');
  });

  it('keeps a breach from 0.2.0 open until its rows change, although its count would now only warn', async () => {
    const daemon = await watch({ table: VOLUME });
    await daemon.add(39, 'amount < 112', { amount: 'i % 40 + 100' });
    expect((await daemon.run(day(40))).days).toEqual({ 39: 'warn' });
    asReleased(daemon);
    daemon.kept.get(Number(day(39))).data.verdict.outcome = 'missed';
    daemon.failing.add(Number(day(39)));
    expect([(await daemon.run(day(40, 1))).days[39], (await daemon.run(day(41))).days[39]]).toEqual(['fail', 'fail']);
    await daemon.drop('amount >= 100');
    expect((await daemon.run(day(41, 1))).days[39]).toBe('pass');
  });
});
