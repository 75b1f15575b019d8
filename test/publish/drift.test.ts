import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { openSource } from '../../src/authoring/source.ts';
import { loadContract } from '../../src/contract/load.ts';
import { audit } from '../../src/features/publish/audit/audit.ts';
import { describeWith, sql, startPostgres } from '../support/servers.ts';
import { scratch } from '../support/tripline.ts';

/** Day 0 is 2026-01-01. Each hour has 10 rows, whose amounts rise through the day. */
const load = (first, last = first, { hours = [0, 23], each = 10, times = 1 } = {}) =>
  `INSERT INTO orders SELECT timestamptz '2026-01-01Z' + (day * 24 + hour) * interval '1h', (hour * 10 + n) * ${times}, n % 2
   FROM generate_series(${first}, ${last}) day, generate_series(${hours}) hour, generate_series(1, ${each}) n;`;
const dayOf = (day) => `timestamptz '2026-01-01Z' + ${day} * interval '24h'`;
const drop = (first, last = first) => `DELETE FROM orders WHERE at >= ${dayOf(first)} AND at < ${dayOf(last + 1)};`;
const HISTORY = load(0, 69);

describeWith(['postgres'], "a batch's drift", () => {
  let server;
  const sources = [];
  beforeAll(async () => {
    server = await startPostgres();
    sources.push(server.url(), server.url(await server.createDatabase()));
    for (const source of sources)
      await sql(source, 'CREATE UNLOGGED TABLE orders (at timestamptz, amount int, shop int)');
  });
  afterAll(() => server.remove());

  /** Gives `DAY status` for each result of one rule. The clock is at 06:00 on day 71. */
  async function judge(check, batch, { before = HISTORY, rule = {}, also = [], classification, ...options } = {}) {
    const implementation = { check, timeColumn: 'at', window: '1d', ...rule };
    const quality = [{ type: 'custom', engine: 'tripline', implementation }, ...also];
    const amount = { name: 'amount', logicalType: 'integer', classification, ...(check !== 'volume' && { quality }) };
    const properties = [{ name: 'at', logicalType: 'timestamp' }, { name: 'shop' }, amount];
    const schema = [{ name: 'orders', properties, ...(check === 'volume' && { quality }) }];
    const text = { apiVersion: 'v3.1.0', kind: 'DataContract', id: 'o', version: '1.0.0', status: 'active', schema };
    const contract = await loadContract(join(scratch({ 'o.yaml': text }).folder, 'o.yaml'));
    const open = async (source, statements) => {
      await sql(source, `TRUNCATE orders; ${statements}`);
      return (await openSource(contract, { source, timeout: 60_000 })).warehouse;
    };
    const [production, staged] = [await open(sources[0], before), await open(sources[1], before + batch)];
    const now = new Date('2026-03-13T06:00:00Z');
    const results = await audit(
      contract,
      { objects: ['orders'], production, staged, standalone: String },
      { now, ...options },
    );
    await Promise.all([production.close(), staged.close()]);
    const day = ({ start }) => (Date.parse(start) - Date.parse('2026-01-01Z')) / 86_400_000;
    return results
      .filter(({ kind }) => kind === check)
      .map(({ status, window, message }) =>
        status === 'error' ? message : window ? `${day(window)} ${status}` : status,
      );
  }

  const morning = { hours: [0, 5] };
  it.each([
    ['a usual day', load(70), ['70 pass']],
    ['half of a day that is over', load(70, 70, { each: 5 }), ['70 fail']],
    ['a day loaded twice, long ago', load(50), ['50 fail']],
    ['the start of today, with yesterday still missing', load(71, 71, morning), ['71 pass']],
    ['too much for today already', load(71, 71, { ...morning, each: 90 }), ['71 fail']],
    ['a few hours loaded twice', load(70) + load(70, 70, { hours: [3, 6] }), ['70 fail']],
    ['a day that ends early', load(70, 70, { hours: [0, 19] }), ['70 fail']],
    ['the start of today, twice', load(71, 71, morning).repeat(2), ['71 fail']],
    ['a day that is deleted', drop(60), ['60 fail']],
    ['a day in, and the oldest out', `${load(70)} DELETE FROM orders WHERE at < ${dayOf(30.5)};`, ['70 pass']],
    ['no change', '', ['skipped']],
    [
      'rows from ages past and to come',
      "INSERT INTO orders VALUES ('0001-01-01'), ('9999-01-01'), (NULL)",
      ['skipped'],
    ],
  ])('of volume: %s', async (_, batch, wanted) => {
    expect(await judge('volume', batch)).toEqual(wanted);
  });

  it('passes a backfill, and only warns of late rows in a day that was odd already', async () => {
    const before = HISTORY + drop(50) + load(60) + drop(55) + load(55, 55, { each: 2 });
    const batch = load(50) + load(55, 55, { each: 2, times: 1000 }) + load(60, 60, { hours: [0, 0], each: 1 });
    expect(await judge('volume', batch, { before })).toEqual(['50 pass', '55 warn', '60 warn']);
    expect(await judge('volume', load(60), { before })).toEqual(['60 fail']);
  });

  it('does not take an overwrite for retention', async () => {
    expect(await judge('volume', drop(0, 69) + load(70))).toContain('69 fail');
  });

  it('lets a batch fill a part of a gap, and only warns of the rest', async () => {
    const before = HISTORY + load(70, 70, { hours: [0, 15] });
    expect(await judge('volume', load(70, 70, { hours: [16, 18] }), { before })).toEqual(['70 warn']);
  });

  it('lets a batch purge as much as the declared retention says, and no more', async () => {
    const also = [
      { type: 'custom', engine: 'tripline', implementation: { check: 'retention', timeColumn: 'at', atMost: '14d' } },
    ];
    const failed = async (last) =>
      (await judge('volume', drop(0, last) + load(70), { also })).filter((each) => each.endsWith('fail'));
    expect(await failed(56)).toEqual([]);
    expect(await failed(60)).toEqual(['58 fail', '59 fail', '60 fail']);
  });

  it("knows a classified column's categories again in a staged table of another name", async () => {
    expect(await judge('categories', load(70), { classification: 'restricted' })).toEqual(['70 pass']);
  });

  it('judges each segment of an open window', async () => {
    const rule = { groupBy: ['shop'] };
    expect(await judge('volume', load(71, 71, morning), { rule })).toEqual(['71 pass']);
    const flood = `INSERT INTO orders SELECT ${dayOf(71)}, 1, 1 FROM generate_series(1, 400)`;
    expect(await judge('volume', flood, { rule })).toEqual(['71 fail']);
  });

  it("compares a morning's shape with other mornings", async () => {
    expect(await judge('distribution', load(71, 71, morning))).toEqual(['71 pass']);
    expect(await judge('distribution', load(71, 71, { ...morning, times: 100 }))).toEqual(['71 fail']);
  });

  it('does not let a rewrite of every row vouch for itself, unless a person does', async () => {
    const cents = 'UPDATE orders SET amount = amount * 100';
    expect(await judge('distribution', cents)).toContain('69 fail');
    expect(await judge('distribution', cents, { acceptDrift: true })).toContain('69 warn');
  });

  it('compares a table with no time column with its last load, and has no history for a first one', async () => {
    const rule = { timeColumn: undefined, window: undefined, within: '20%' };
    expect((await judge('volume', HISTORY, { rule })).join()).toMatch(/fail$/);
    expect((await judge('volume', load(70), { rule })).join()).toMatch(/pass$/);
    expect(await judge('volume', HISTORY, { before: '' })).toEqual(['learning']);
  });
});
