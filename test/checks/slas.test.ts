import { expect, it } from 'vitest';
import { onEveryWarehouse } from './support.ts';

const WEEKDAYS = { workdays: [1, 2, 3, 4, 5], holidays: new Set(['2026-01-19']) };
const NEW_YORK = 'America/New_York';

const settings = (zone) => `customProperties: [{property: tripline, value: {timezone: ${zone}}}]`;
const times = (values, type = 'timestamptz') =>
  `CREATE TABLE t (at_ ${type}); INSERT INTO t VALUES ${values.map((each) => `('${each}')`).join(', ')}`;
const sla = (keys, zone = 'UTC') =>
  `schema: [{name: t, properties: [{name: at_}]}]\nslaProperties: [{${keys}, element: t.at_}]\n${settings(zone)}`;
const rule = (keys, zone = 'UTC', properties = '{name: at_}') =>
  `schema: [{name: t, properties: [${properties}], quality: [{type: custom, engine: tripline, implementation: {${keys}}}]}]\n${settings(zone)}`;

onEveryWarehouse(
  'SLAs',
  (engine) => {
    /** Gives a function from a time to the contract's one SLA result. */
    const given = async (sql, contract, options?) => {
      const tables = await engine.tables(sql);
      return async (now = '2026-01-15T12:00Z') =>
        (await tables.check(contract, { now: new Date(now), ...options })).find(({ clause }) => clause === 'sla');
    };
    const statuses = async (at, ...nows) => (await Promise.all(nows.map(at))).map(({ status }) => status).join(' ');

    it('ages a weekday feed on working days only', async () => {
      const contract = sla('property: latency, value: 25h', NEW_YORK);
      const at = await given(times(['2026-01-16 06:00:00-05']), contract, { calendar: WEEKDAYS });
      expect(await at('2026-01-18T12:00-05:00')).toMatchObject({
        status: 'pass',
        value: 18 * 3600,
        limits: { low: 0, high: 25 * 3600 },
        message: 'The newest row is 2d 6h old, of which 18h fell on working days',
      });
      expect(await statuses(at, '2026-01-19T23:00-05:00', '2026-01-20T07:00-05:00', '2026-01-20T07:01-05:00')).toBe(
        'pass pass fail',
      );
    });

    it('leaves out a whole weekend in which the clocks change, and stays stale through one', async () => {
      const contract = sla('property: latency, value: 25h', NEW_YORK);
      const at = await given(times(['2026-03-06 06:00:00-05']), contract, { calendar: WEEKDAYS });
      expect((await at('2026-03-09T06:00-04:00')).value).toBe(24 * 3600);
      expect((await at('2026-03-15T06:00-04:00')).status).toBe('fail');
    });

    it('takes a missed update for a breach of frequency, and not a late one', async () => {
      const contract = sla('property: frequency, value: 1, unit: d');
      const at = await given(times(['2026-01-16 06:00:00+00']), contract);
      expect(await statuses(at, '2026-01-17T06:10Z', '2026-01-18T05:59Z')).toBe('pass pass');
      expect(await at('2026-01-18T06:00Z')).toMatchObject({
        status: 'fail',
        message: 'The newest row is 2d old, so an update due every 1d was missed',
      });
      const weekday = await given(times(['2026-01-16 06:00:00+00']), contract, { calendar: WEEKDAYS });
      expect(await statuses(weekday, '2026-01-20T23:00Z', '2026-01-21T07:00Z')).toBe('pass fail');
    });

    it('reads the start of a period as the label of a rollup', async () => {
      const at = await given(times(['2025-12-01'], 'date'), sla('property: frequency, value: monthly'));
      expect(await statuses(at, '2026-02-05T00:00Z', '2026-03-05T00:00Z')).toBe('pass fail');
    });

    it("judges the previous deadline until today's has come", async () => {
      const sql = times(['2026-01-13 00:00:00+00', '2026-01-13 23:59:59+00', '2026-01-14 00:00:00+00']);
      const at = await given(sql, rule("check: deadline, timeColumn: at_, by: '06:00 UTC', minRows: 2", NEW_YORK));
      expect(await at('2026-01-15T05:59:59Z')).toMatchObject({ status: 'pass', value: 2 });
      expect(await at('2026-01-15T06:00Z')).toMatchObject({
        id: 't.at_.deadline',
        status: 'fail',
        message: '2026-01-14 has 1 row, with at least 2 rows due by 06:00 UTC on 2026-01-15',
      });
    });

    it('keeps deadlines and days on the wall clock when it changes', async () => {
      const deadline = (by) => rule(`check: deadline, timeColumn: at_, by: '${by}'`, NEW_YORK);
      const spring = await given(times(['2026-03-06 23:30:00-05']), deadline('02:30'));
      expect(await statuses(spring, '2026-03-08T03:29-04:00', '2026-03-08T03:30-04:00')).toBe('pass fail');
      const sql = times(['2026-10-30 12:00:00-04', '2026-11-01 00:00:00-04', '2026-11-01 23:30:00-05']);
      const autumn = await given(sql, deadline('01:30'));
      expect(await statuses(autumn, '2026-11-01T01:45-04:00', '2026-11-01T01:30-05:00')).toBe('pass fail');
      expect((await autumn('2026-11-02T01:30-05:00')).value).toBe(2);
    });

    it('wants nothing on days off, and then the rows of the working day before', async () => {
      const contract = rule('check: deadline, timeColumn: at_, by: 6am');
      const at = await given(times(['2026-01-15'], 'date'), contract, { calendar: WEEKDAYS });
      expect(await statuses(at, '2026-01-18T12:00Z', '2026-01-19T12:00Z', '2026-01-20T05:00Z')).toBe('pass pass pass');
      expect((await at('2026-01-20T06:00Z')).message).toMatch(/^2026-01-16 has 0 rows/);
    });

    it('lets a table be overwritten ahead of its deadline, but not have a hole', async () => {
      const contract = rule("check: deadline, timeColumn: at_, by: '06:00'");
      expect((await (await given(times(['2026-01-14'], 'date'), contract))('2026-01-15T05:00Z')).status).toBe('pass');
      const holed = await given(times(['2026-01-12', '2026-01-14'], 'date'), contract);
      expect((await holed('2026-01-15T05:00Z')).status).toBe('fail');
    });

    it('fails timeOfAvailability only when no reading of it holds', async () => {
      const at = await given(
        times(['2026-01-10', '2026-01-13'], 'date'),
        sla('property: timeOfAvailability, value: 09:00-08:00'),
      );
      expect(await statuses(at, '2026-01-13T18:00Z', '2026-01-15T16:59Z', '2026-01-15T17:00Z')).toBe('warn pass fail');
    });

    it("never fails the standard's retention, and counts its years on the calendar", async () => {
      const at = await given(times(['2023-01-15 12:00:00+00']), sla('property: retention, value: 3, unit: y'));
      expect((await at('2026-01-16T12:00Z')).status).toBe('pass');
      expect(await at('2026-01-16T12:01Z')).toMatchObject({
        status: 'warn',
        message: expect.stringContaining('atMost'),
      });
    });

    it('holds retention to the limits that a rule names', async () => {
      const sql = times(['2026-01-01', '2026-01-05', '2999-01-01'], 'date');
      const at = await given(sql, rule('check: retention, timeColumn: at_, atLeast: 10d, atMost: 12d, grace: 0s'));
      const nows = ['10T23:59', '11T00:00', '14T00:00', '14T00:01'].map((now) => `2026-01-${now}Z`);
      expect(await statuses(at, ...nows)).toBe('fail pass pass fail');
      expect((await at()).limits).toEqual({ low: 10 * 86400, high: 12 * 86400 });
      const young = await given(sql, rule('check: retention, timeColumn: at_, atLeast: 1y, since: 2026-01-01'));
      expect((await young()).status).toBe('pass');
    });

    const pairs = (values, type = 'timestamptz') =>
      `CREATE TABLE t (sent ${type}, landed ${type}); INSERT INTO t VALUES ${values
        .map(
          (pair) =>
            `(${pair.map((time) => (time ? `'${time.length > 8 ? time : `2026-01-15 ${time}+00`}'` : 'NULL')).join(', ')})`,
        )
        .join(', ')}`;
    const lag = (keys, options = '{}') =>
      rule(
        `check: lag, from: sent, to: landed, within: 15m, ${keys}`,
        'UTC',
        ['sent', 'landed']
          .map((name) => `{name: ${name}, logicalType: timestamp, logicalTypeOptions: ${options}}`)
          .join(', '),
      );

    it('measures lag over the rows that landed or fell due of late', async () => {
      const sql = pairs([
        ['08:00:00', '09:00:00'],
        ['11:00:00', '11:15:00'],
        ['11:30:00', '11:29:00'],
        ['02:00:00', '11:20:00'],
        ['11:40:00', null],
        ['11:50:00', null],
      ]);
      expect(await (await given(sql, lag('window: 1h, share: 50%')))()).toMatchObject({ status: 'pass', value: 50 });
      const at = await given(sql, lag('window: 1h, share: 50.1%'));
      const result = await at();
      expect(result).toMatchObject({ status: 'fail', rows: 4, failingRows: 2, limits: { low: 50.1, high: 100 } });
      expect(result.samples).toHaveLength(2);
      expect(await at('2026-01-15T13:10Z')).toMatchObject({ status: 'pass', rows: 0 });
    });

    it('takes no row for on time whose lag is unknown', async () => {
      const at = await given(
        pairs([
          ['11:00:00', '11:01:00'],
          [null, '11:30:00'],
          ['17:00:00', '11:40:00'],
        ]),
        lag('window: 1h'),
      );
      expect(await at()).toMatchObject({ status: 'warn', message: expect.stringContaining('2 rows had no sent') });
      expect((await at('2026-01-15T12:10Z')).status).toBe('error');
    });

    it.each([
      ['2026-03-08', '01:55 03:05, 01:30 03:00', 1],
      ['2026-11-01', '00:55 01:05, 01:55 01:05, 01:55 02:05, 00:30 01:00, 01:10 01:40', 2],
    ])('measures lag between wall clocks across %s', async (day, rows, failingRows) => {
      const values = rows.split(', ').map((pair) => pair.split(' ').map((time) => `${day} ${time}:00`));
      const at = await given(pairs(values, 'timestamp'), lag('window: 1d', `{defaultTimezone: ${NEW_YORK}}`));
      expect(await at(`${day}T12:00Z`)).toMatchObject({ rows: values.length, failingRows });
    });

    it('gives no verdict on text that holds no times', async () => {
      const tables = await engine.tables("CREATE TABLE t (at_ text, b text); INSERT INTO t VALUES ('soon', 'later')");
      const contracts = [
        sla('property: frequency, value: 1d'),
        sla('property: retention, value: 1d'),
        sla('property: timeOfAvailability, value: 6am'),
        rule('check: lag, from: at_, to: b, within: 1m', 'UTC', '{name: at_}, {name: b}'),
      ];
      for (const contract of contracts)
        expect((await tables.check(contract)).at(-1)).toMatchObject({
          status: 'error',
          message: expect.stringContaining('read as a time'),
        });
    });

    it("applies a rule's own where to every metric, within the object's", async () => {
      const tables = await engine.tables(`CREATE TABLE t (kind text, n int, code text); INSERT INTO t VALUES
        ('purchase', 10, NULL), ('purchase', 11, 'x'), ('purchase', 12, 'x'), ('purchase', 13, 'a'),
        ('purchase', 9, NULL), ('view', 14, NULL), (NULL, 15, NULL)`);
      const only = (keys, where = "kind = 'purchase' -- sales") =>
        `{${keys}, mustBe: 0, customProperties: [{property: tripline, value: {where: "${where}"}}]}`;
      const rules = [
        only('metric: nullValues, unit: percent'),
        only('metric: missingValues, arguments: {missingValues: [a]}'),
        only('metric: invalidValues, arguments: {validValues: [a]}'),
        only('metric: duplicateValues'),
        only('id: broken, metric: nullValues', 'absent = 1'),
        only('id: two, metric: nullValues', 'true); DELETE FROM t WHERE (true'),
        '{metric: nullValues, mustBe: 0}',
      ];
      const results = await tables.check(`
        schema:
          - name: t
            customProperties: [{property: tripline, value: {where: n > 9}}]
            quality: [${only('metric: rowCount')}]
            properties: [{name: code, quality: [${rules.join(', ')}]}]`);
      const measured = results.filter(({ clause }) => clause === 'semantics');
      expect(
        Object.fromEntries(
          measured.map(({ id, value, status }) => [id.replace('.where-kind-purchase-sales', '?'), value ?? status]),
        ),
      ).toEqual({
        't.rowCount?': 4,
        't.code.nullValues.percent?': 25,
        't.code.missingValues?': 2,
        't.code.invalidValues?': 2,
        't.code.duplicateValues?': 1,
        broken: 'error',
        two: 'error',
        't.code.nullValues': 3,
      });
    });
  },
  ['parquet', 'csv'],
);
