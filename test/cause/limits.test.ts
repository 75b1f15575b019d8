import { setTimeout } from 'node:timers/promises';
import { beforeAll, describe, expect, it } from 'vitest';
import { ratesFor } from '../../src/checks/cause/draw.ts';
import { useFiles } from '../checks/support.ts';
import { drift, explain, LAST_DAY, nullIf, objectOf, orders } from './support.ts';

const sku = { required: true };
const secret = { classification: 'restricted' };

describe('what a cause may say', () => {
  const engine = useFiles();
  let tables;
  beforeAll(async () => {
    const twin = (bad, good) => `CASE WHEN shop = 3 THEN ${bad} ELSE ${good} END`;
    tables = await engine.tables(
      orders('t', {
        sku: nullIf('shop = 3'),
        amount: `CASE WHEN shop = 3 AND ${LAST_DAY} THEN 731000 ELSE amount END`,
        status: `CASE WHEN feed = 'birch' AND ${LAST_DAY} THEN 'gouty' ELSE status END`,
        plain: twin("'oak'", "'elm'"),
        surname: twin("'oak'", "'elm'"),
        user_id: twin("'oak'", "'elm'"),
        sender_of: twin("'ann@example.com'", "'elm'"),
        account: twin('4155550123', '7'),
        wild: twin("e'a\\nb' || chr(27) || chr(8238) || repeat('c', 80)", "'elm'"),
        few: 'CASE WHEN shop = 3 AND id < 200 THEN 1 ELSE 0 END',
        rare: nullIf('shop = 3 AND id < 200', "'x'"),
      }),
    );
  });
  const causeWith = async (columns) =>
    (await explain(tables, objectOf('t', { sku, shop: null, amount: null, ...columns }))).causes['t.sku.required'];

  it('names a declared column, and no other', async () => {
    expect((await causeWith({ plain: {} })).where).toBe(`"plain" = 'oak'`);
    expect(await causeWith({})).toBeUndefined();
  });

  it.each([
    ['that is classified', { plain: secret }],
    ['with a personal name', { surname: {} }],
    ["with a person's id", { user_id: {} }],
    ['with personal values', { sender_of: {} }],
    ['with numbers as long as a phone number', { account: { logicalType: 'integer' } }],
  ])('names no value of a column %s', async (_, columns) => {
    expect(JSON.stringify((await causeWith(columns)) ?? '')).not.toMatch(/oak|elm|example|415|plain|surname|user_id/);
  });

  it('does not even read a column that another object classifies', async () => {
    const other = { name: 'u', physicalName: 't', properties: [{ name: 'plain', ...secret }] };
    const { queries } = await explain(tables, [objectOf('t', { sku, plain: {} }), other]);
    expect(queries.length).toBeGreaterThan(0);
    expect(JSON.stringify(queries)).not.toContain('plain');
  });

  it('names no value that few rows share', async () => {
    const columns = { shop: null, placed: null, rare: sku, few: { logicalType: 'integer' } };
    expect((await explain(tables, objectOf('t', columns))).summaries).toEqual({ 't.rare.required': null });
  });

  it('clips and cleans a value in the summary, and keeps it whole in the condition', async () => {
    const { summary, where } = await causeWith({ wild: {} });
    expect(summary).toMatch(/^wild = 'a b c{30,40}…': /);
    expect(where).toContain('c'.repeat(80));
  });

  it('gives the slice but no value of a classified column, and nothing for a bound on one', async () => {
    const amount = { ...secret, ...drift('distribution'), logicalTypeOptions: { maximum: 1000 } };
    const { summaries } = await explain(
      tables,
      objectOf('t', { sku: null, amount, status: { ...secret, ...drift('categories') } }),
    );
    expect(summaries).toEqual({
      't.amount.maximum': null,
      't.amount.distribution': expect.stringMatching(/^shop = 3 and .*, the values of amount changed$/),
      't.status.categories': expect.stringMatching(/^feed = 'birch' and .*, the values of status changed$/),
    });
  });

  it('leaves a classified time column out', async () => {
    const { causes } = await explain(tables, objectOf('t', { placed: secret, status: drift('categories') }));
    expect(causes['t.status.categories'].where).toBe(`"feed" = 'birch'`);
  });

  it('takes neither the number of a batch nor a new month for a source that is gone', async () => {
    const passing = { batch: "'b' || id // 200", month: `CASE WHEN ${LAST_DAY} THEN 'm2' ELSE 'm1' END` };
    const short = await engine.tables(orders('t', passing, `NOT (${LAST_DAY} AND feed = 'atlas')`));
    const { causes } = await explain(short, objectOf('t', { batch: {}, month: {} }, drift('volume')));
    expect(causes['t.volume'].summary).toMatch(/^feed = 'atlas' and placed on 2026-01-14: no rows/);
  });

  it("follows the contract's zone, short windows and a column of dates", async () => {
    const object = objectOf('t', { status: drift('categories', { window: '12h' }) });
    const { causes } = await explain(tables, object, { timezone: 'America/New_York' });
    expect(causes['t.status.categories'].summary).toMatch(
      /^feed = 'birch' and placed from 2026-01-14 05:00 UTC until 2026-01-14 17:00 UTC: in its 40 rows/,
    );
    const dated = await engine.tables(orders('t', { placed: 'placed::date' }, `NOT (${LAST_DAY} AND feed = 'atlas')`));
    const { summaries } = await explain(dated, objectOf('t', { placed: { logicalType: 'date' } }, drift('volume')));
    expect(summaries['t.volume']).toMatch(/^feed = 'atlas'.* on 2026-01-14: /);
  });

  it('keeps a cause that is there, and then reads nothing', async () => {
    const cause = { summary: 'known', where: 'true' };
    const edit = (results) => results.map((result) => ({ ...result, cause }));
    expect(await explain(tables, objectOf('t', { sku }), { edit })).toMatchObject({
      causes: { 't.sku.required': cause },
      queries: [],
    });
  });

  it('gives none when a query fails, or the time is up', async () => {
    const failing = await explain(tables, objectOf('t', { sku }), { spoil: () => Promise.reject(new Error('down')) });
    expect(failing).toMatchObject({ summaries: { 't.sku.required': null }, errors: ['down'] });
    const slow = await explain(tables, objectOf('t', { sku }), { budget: 20, spoil: () => setTimeout(40) });
    expect([slow.summaries, slow.errors.length]).toEqual([{ 't.sku.required': null }, 1]);
  });

  it('draws a bounded sample of a large table, and still counts exactly', async () => {
    const large =
      await engine.tables(`CREATE TABLE big AS SELECT md5(range::text) AS noise, 'k' || range % 1000 AS kind,
      ${nullIf('range % 1000 = 7', "'x'")} AS sku, ${nullIf('range % 2 = 0', "'x'")} AS half, range % 2 AS side FROM range(300000)`);
    const properties = [
      { name: 'noise' },
      { name: 'kind' },
      { name: 'side' },
      { name: 'sku', ...sku },
      { name: 'half', ...sku },
    ];
    expect((await explain(large, { name: 'big', properties })).summaries).toEqual({
      'big.sku.required': "kind = 'k7': all its 300 rows break the rule, against none of the other 299,700",
      'big.half.required': 'side = 0: all its 150,000 rows break the rule, against none of the other 150,000',
    });
  });
});

it('shares the rows that it may draw, and takes scarce ones whole', () => {
  const sizes = [[50, 1e9], ...Array(20).fill([1e7, 1e9])];
  const rates = ratesFor(Array(21).fill({ cases: [], focus: 0 }), sizes, 60_000);
  const bad = rates.reduce((sum, [rate], at) => sum + rate * sizes[at][0], 0);
  expect(rates[0][0]).toBe(1);
  expect(bad + 1e9 * rates[0][1]).toBeLessThanOrEqual(60_000);
  expect(bad).toBeGreaterThan(40_000);
});
