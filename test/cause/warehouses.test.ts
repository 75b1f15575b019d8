import { beforeAll, expect, it } from 'vitest';
import { onEveryWarehouse } from '../checks/support.ts';
import { drift, explain, LAST_DAY, nullIf, objectOf, orders, picked } from './support.ts';

const required = { required: true };

onEveryWarehouse(
  'a cause',
  (engine) => {
    let tables;
    beforeAll(async () => {
      tables = await engine.tables(
        orders('faulty', {
          id: 'CASE WHEN shop = 4 AND id BETWEEN 2011 AND 2399 THEN 2006 ELSE id END',
          sku: nullIf("feed LIKE 'o%' AND id >= 6000"),
          status: nullIf('gift AND shop IN (2, 7)', 'status'),
          note: nullIf('id * id % 97 = 3', "'x'"),
          buyer: 'CASE WHEN amount >= 190 THEN 99 ELSE 1 END',
        }) +
          'CREATE TABLE buyers AS SELECT 1 AS id;' +
          orders(
            'drifted',
            {
              amount: `CASE WHEN ${LAST_DAY} AND feed LIKE 'o%' THEN amount * 100 ELSE amount END`,
              status: `CASE WHEN ${LAST_DAY} AND gift THEN 'PAID' ELSE status END`,
            },
            `NOT (${LAST_DAY} AND feed = 'atlas')`,
          ),
      );
    });

    it('is found for values, keys and foreign keys in three scans, and not where there is no pattern', async () => {
      const buyer = { logicalType: 'integer', relationships: [{ to: 'buyers.id' }] };
      const { causes, summaries, queries, errors } = await explain(tables, [
        objectOf('faulty', { id: { unique: true }, sku: required, status: required, note: required, buyer }),
        { name: 'buyers', properties: [{ name: 'id', logicalType: 'integer' }] },
      ]);
      expect(errors).toEqual([]);
      expect(summaries).toEqual({
        'faulty.id.unique': expect.stringMatching(
          /^shop = 4 and placed from 2025-12-20 .*: all its 36 rows share their key/,
        ),
        'faulty.sku.required': String.raw`feed = 'o'hare\' and placed since 2026-01-09 00:00 UTC: all its 240 rows break the rule, against none of the other 6,960`,
        'faulty.status.required': expect.stringMatching(
          /^gift = true and shop IN \(2, 7\): all its 436 rows .*; the first has placed 2025-12-10 02:09 UTC$/,
        ),
        'faulty.note.required': null,
        'faulty.buyer.foreignKey.buyers': expect.stringMatching(/^amount >= 190: all its 78\d rows/),
      });
      expect(queries.map(({ method }) => method)).toEqual(['query', 'query', 'query']);
      expect(await picked(tables, 'faulty', causes['faulty.sku.required'])).toBe(240);
      expect(await picked(tables, 'faulty', causes['faulty.status.required'])).toBe(436);
    });

    it('is found for each kind of drift, with the values before and after', async () => {
      const columns = { amount: drift('distribution'), status: drift('categories') };
      const { causes, summaries, queries, errors } = await explain(
        tables,
        objectOf('drifted', columns, drift('volume')),
      );
      expect(errors).toEqual([]);
      expect(summaries).toEqual({
        'drifted.volume': "feed = 'atlas' and placed on 2026-01-14: no rows, where about 80 are usual",
        'drifted.amount.distribution': expect.stringMatching(
          /^feed = 'o'hare\\' and placed on 2026-01-14: in its 40 rows \(33% of the window\), the median amount went from 1[45]\d to 1[4-6],\d00$/,
        ),
        'drifted.status.categories': expect.stringMatching(
          /^gift = true and placed on 2026-01-14: .*the share of rows with status = 'PAID' went from 0% to 100%$/,
        ),
      });
      expect(queries).toHaveLength(3);
      expect(await picked(tables, 'drifted', causes['drifted.amount.distribution'])).toBe(40);
    });

    it("keeps to the rows of a contract's where, which it runs as untrusted", async () => {
      const rule = {
        metric: 'nullValues',
        mustBe: 0,
        customProperties: [{ property: 'tripline', value: { where: 'shop = 2' } }],
      };
      const where = { customProperties: [{ property: 'tripline', value: { where: 'id < 6600 -- a comment' } }] };
      const object = objectOf('faulty', { sku: required, status: { quality: [rule] } }, where);
      const { summaries, queries, errors } = await explain(tables, object);
      expect(errors).toEqual([]);
      expect(Object.values(summaries)).toEqual([
        expect.stringMatching(/^feed = .*: all its 120 rows break the rule, against none of the other 6,480$/),
        expect.stringMatching(/^gift = true: all its 200 rows break the rule, against none of the other 400;/),
      ]);
      expect(new Set(queries.map(({ method }) => method))).toEqual(new Set(['queryUntrusted']));
    });

    it('keeps to the range that a result covers', async () => {
      const coverage = { scope: 'range', column: 'placed', start: '2026-01-14T00:00:00.000Z' };
      const edit = (results) => results.map((result) => ({ ...result, coverage }));
      const { causes } = await explain(tables, objectOf('faulty', { sku: required }), { edit });
      const cause = causes['faulty.sku.required'];
      expect(cause.summary).toMatch(
        /^feed = 'o'hare\\': all its 40 rows break the rule, against none of the other 160;/,
      );
      expect(await picked(tables, 'faulty', cause)).toBe(40);
    });
  },
  ['parquet', 'csv'],
);
