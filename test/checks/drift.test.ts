import fc from 'fast-check';
import { DateTime } from 'luxon';
import { describe, expect, it } from 'vitest';
import { planChecks } from '../../src/checks/run/plan.ts';
import { summarise } from '../drift/summarise.ts';
import { daemonOn, day, events, eventsContract, isDrift } from './drift-support.ts';
import { contractOf, onEveryWarehouse } from './support.ts';

const VOLUME = 'check: volume, timeColumn: seen';
const KS = 'check: distribution, timeColumn: seen';
const only = { has: (id) => /volume|distribution|categories/.test(id) };

onEveryWarehouse(
  'drift',
  (engine) => {
    const create = (query) => engine.tables(`CREATE TABLE events AS ${query}`);
    const check = (tables, contract, options) =>
      tables.check(eventsContract(contract), { only, now: day(30, 5), ...options });
    const typed = engine.name !== 'csv';

    it('judges the last complete window of each kind, and explains itself', async () => {
      const bad = events(29, 29, { rows: 480, amount: 'i % 40 + 20', source: "'tv'" });
      const tables = await create(`${events(0, 28)} UNION ALL ${bad}`);
      const rules = { table: VOLUME, amount: KS, source: 'check: categories, timeColumn: seen' };
      const window = { start: day(29).toISOString(), end: day(30).toISOString() };
      const results = await check(tables, rules);
      expect(results).toMatchObject([
        { id: 'events.volume', kind: 'volume', status: 'fail', value: 480, baseline: 240, unit: 'rows', window },
        { id: 'events.amount.distribution', column: 'amount', status: 'fail', value: 0.5, window },
        { id: 'events.source.categories', status: 'fail', value: 1, window },
      ]);
      expect(results[0].message).toMatch(/^480 rows; Tuesdays usually have \d+ to \d+$/);
      expect(results[1].p).toBeLessThan(1e-9);
      if (tables.sql)
        expect(
          await tables.sql(`CREATE TABLE shown AS ${results[0].sql}`).then(() =>
            tables.check(`
      schema: [{name: shown, quality: [{metric: rowCount, mustBe: 480}]}]`),
          ),
        ).toMatchObject([{}, { status: 'pass' }]);

      const calendar = { workdays: [1, 2, 3, 4, 5], holidays: new Set(['2025-12-02']) };
      expect(await check(tables, { table: VOLUME }, { calendar })).toMatchObject([{ status: 'warn' }]);
      const soon = { now: day(30, 0.1) };
      expect(await check(tables, { table: `${VOLUME}, delay: 10m` }, soon)).toMatchObject([
        { status: 'pass', value: 240 },
      ]);
      expect(await check(tables, { table: VOLUME, where: "source = 'web'" })).toMatchObject([
        { status: 'fail', value: 0, baseline: 160 },
      ]);
    });

    it('finds the one segment that died, and takes fixed limits', async () => {
      const tables = await create(`${events(0, 28)} UNION ALL ${events(29, 29, { rows: 220, source: "'web'" })}`);
      const [dead] = await check(tables, { table: `${VOLUME}, groupBy: [source]` });
      expect(dead).toMatchObject({ id: 'events.volume.by.source', status: 'fail', segment: 'app', value: 0 });
      expect(dead.sql).toContain("'app'");
      const [web] = await check(tables, { table: `${VOLUME}, where: "source = 'web'"` });
      expect(web).toMatchObject({ value: 220, baseline: 160 });
      const [fixed] = await check(tables, { table: `${VOLUME}, within: {warn: 5%, fail: 20%}` });
      expect(fixed).toMatchObject({ status: 'warn', band: { low: 228, high: 252 }, limits: { low: 192, high: 288 } });
    });

    // One row in every quarter of an hour, around both of New York's changes of the clocks.
    const quarters = (seen) => `SELECT ${seen} AS seen, 1 AS amount, 'web' AS source FROM (
    SELECT TIMESTAMPTZ '2025-03-07 00:00:00+00' + (d * 96 + i) * INTERVAL '15 minutes' AS t
    FROM (VALUES (0), (238)) AS days(d), generate_series(0, 479) AS numbers(i)) AS times`;
    const local = "t AT TIME ZONE 'America/New_York'";
    it.each([
      ['instants', 't', 'logicalType: timestamp', [4, 4, 4, 4]],
      ['UTC on the wall', "t AT TIME ZONE 'UTC'", 'logicalType: timestamp', [4, 4, 4, 4]],
      [
        'local times',
        local,
        'logicalType: timestamp, logicalTypeOptions: {defaultTimezone: America/New_York}',
        [4, null, null, 4],
      ],
      ['dates', `CAST(${local} AS date)`, 'logicalType: date', [null]],
    ])('counts %s across changes of the clocks', async (_, sql, seen, hours) => {
      const tables = await create(quarters(sql));
      const counts = async (window, from, to) => {
        const [start, end] = [from, to].map((time) => DateTime.fromISO(time, { zone: 'America/New_York' }).toMillis());
        const contract = { table: `${VOLUME}, window: ${window}`, seen, settings: 'timezone: America/New_York' };
        return (await check(tables, contract, { range: { from: start, to: end } })).map(({ value }) => value);
      };
      const days = await counts('1d', '2025-03-08', '2025-11-04');
      expect([...days.slice(0, 3), ...days.slice(-3)]).toEqual([96, 92, 96, 96, 100, 96]);
      expect(await counts('1h', '2025-11-02T00:00', '2025-11-02T03:00')).toEqual(hours);
    });

    it('reads times in a declared format whose offset is Z', async () => {
      const tables =
        await create(`SELECT * FROM (VALUES ('02/12/2025 10:00Z', 1, 'a'), ('03/12/2025 00:30+01:00', 1, 'a'),
      ('03/12/2025 00:30Z', 1, 'a')) AS rows(seen, amount, source)`);
      const seen = "logicalType: timestamp, logicalTypeOptions: {format: 'dd/MM/yyyy HH:mmXXX'}";
      expect(await check(tables, { table: VOLUME, seen })).toMatchObject([{ status: 'learning', value: 2 }]);
    });

    it.runIf(typed)('summarises in SQL exactly as in memory', async () => {
      const odd = fc.constantFrom(
        null,
        ...(engine.name === 'mysql' ? [] : [NaN, Infinity, -Infinity]),
        -0,
        0,
        1e300,
        0.1,
      );
      const value = fc.oneof(odd, fc.integer({ min: -3, max: 3 }), {
        weight: 6,
        arbitrary: fc.double({ min: -1e6, max: 1e6, noNaN: true }),
      });
      const column = fc.array(value, { minLength: 1, maxLength: 3000, size: 'max' });
      const columns = fc.sample(column, { seed: 7, numRuns: 12 });
      const rows = columns.flatMap((values, number) =>
        values.map((each) => `(${number}, ${each === null ? 'NULL' : `'${each}'`})`),
      );
      const tables =
        await create(`SELECT DATE '2025-11-03' + d AS seen, CAST(v AS double precision) AS amount, 'web' AS source
      FROM (VALUES ${rows.join(',')}) AS rows(d, v)`);
      const { windows } = await daemonOn(tables, { amount: KS, seen: 'logicalType: date' }).run(day(12));
      expect(columns.some((values) => new Set(values).size > 1500)).toBe(true);
      expect(windows.map(({ data }) => data.segments[0][2])).toEqual(columns.map(summarise));
    });

    it.runIf(typed)('reads summaries that overflow one reply in parts, and refuses too many segments', async () => {
      const tables = await create(events(0, 29, { rows: 3500, amount: 'i % 1001', source: "'s' || i % 500" }));
      const [many] = await check(tables, { table: `${VOLUME}, groupBy: amount` });
      expect(many).toMatchObject({ status: 'error', message: expect.stringContaining('over 1,000 segments') });
      expect(many.window).toBeUndefined();
      const [split] = await check(tables, { amount: 'check: categories, timeColumn: seen, window: 1h, delay: 5h' });
      expect(split).toMatchObject({ status: 'pass', value: 0 });
    });
  },
  ['parquet', 'csv'],
);

describe('drift rules', () => {
  const plan = (contract) => planChecks(contractOf(eventsContract(contract))).filter(isDrift);

  it('say what they promise', () => {
    const checks = plan({
      table: `${VOLUME}, window: weekly, within: 20%`,
      amount: 'check: distribution, d: 10%, p: 1e-3',
    });
    expect(checks.map(({ expected }) => expected)).toEqual([
      'within 20% of the usual number of rows in each 1w window',
      'the usual distribution (D up to 0.1 or p from 0.001) in each load',
    ]);
  });

  it.each([
    [{ table: 'check: volume, timeColum: seen' }, /:9: .*Did you mean timeColumn/s],
    [{ table: 'check: volume, timeColumn: sen' }, /:9: .*no property "sen".*Did you mean seen/s],
    [{ table: 'check: volume, timeColumn: amount' }, /has the type number/],
    [{ table: `${VOLUME}, groupBy: [region]` }, /no property "region"/],
    [{ table: `${VOLUME}, window: 5h` }, /is no window/],
    [{ table: `${VOLUME}, delay: 2` }, /with its unit/],
    [{ table: `${VOLUME}, within: 20` }, /with its sign/],
    [{ table: `${VOLUME}, within: {warn: 20%, fail: 5%}` }, /fail before it warns/],
    [{ table: `${VOLUME}, within: 5%, sensitivity: low` }, /Keep one/],
    [{ table: `${VOLUME}, d: 0.1` }, /Write within/],
    [{ table: KS }, /needs a column/],
    [{ amount: VOLUME }, /object's quality/],
    [{ amount: `${KS}, d: 5` }, /below 1/],
    [{ source: KS }, /Write check: categories/],
  ])('refuse %j', (contract, message) => {
    expect(() => plan(contract)).toThrow(message);
  });
});
