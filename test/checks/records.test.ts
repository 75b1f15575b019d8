import { describe, expect, test } from 'vitest';
import { RecordJudge } from '../../src/checks/run/records.ts';
import { parseContract } from '../../src/contract/load.ts';

const CONTRACT = parseContract(
  `
apiVersion: v3.1.0
kind: DataContract
id: orders
version: 1.0.0
status: active
schema:
  - name: orders
    customProperties: [{ property: tripline, value: { closed: true, forbidden: [phone] } }]
    properties:
      - { name: id, logicalType: integer, required: true, unique: true }
      - { name: note, logicalType: string, logicalTypeOptions: { maxLength: 9 } }
      - { name: amount, logicalType: number, logicalTypeOptions: { maximum: 0.1 } }
      - { name: day, logicalType: date, logicalTypeOptions: { format: dd/MM/yyyy } }
      - name: lines
        logicalType: array
        items: { logicalType: object, properties: [{ name: sku, logicalType: string, required: true }] }
      - name: reason
        quality: [{ id: big, metric: nullValues, mustBe: 0, customProperties: [{ property: tripline, value: { where: id > 9 } }] }]
      - { name: _kafka_key, logicalType: string, logicalTypeOptions: { pattern: '^k' } }
`,
  'orders.yaml',
);

const CASES = [
  ['{"id":1,"note":"{a}","amount":0.1,"day":"31/01/2026","lines":[{"sku":"a"}]}', []],
  ['{"id":1,"note":null,"lines":null}', []],
  ['{"ID":2}', []],
  ['{"id":2,"ID":3}', ['orders.closed']],
  ['{"id":null,"ID":3}', ['orders.closed', 'orders.id.required']],
  ['{"id":1,"NOTE":[1]}', ['orders.note.type']],
  ['{}', ['orders.id.required']],
  ['{"id":"x"}', ['orders.id.type']],
  ['{"id":1,"note":{"a":1}}', ['orders.note.type']],
  ['{"id":1,"note":"0123456789"}', ['orders.note.maxLength']],
  ['{"id":1,"amount":0.10000000000000000001}', ['orders.amount.maximum']],
  ['{"id":1,"amount":"0,05"}', ['orders.amount.type']],
  ['{"id":1,"day":"soon"}', ['orders.day.format', 'orders.day.type']],
  ['{"id":1,"lines":[{"sku":"a"},{}]}', ['orders.lines.items.sku.required']],
  ['{"id":1,"lines":"[]"}', ['orders.lines.type']],
  ['{"id":1,"Phone":null}', ['orders.closed', 'orders.phone.forbidden']],
  ['{"id":1,"":1,"_tripline_new":2,"a\\u0000":3}', ['orders.closed']],
  ['{"id":1,"v":1,"json":[],"key":{},"time":2,"k":3,"place":4,"marks":5,"rowid":6}', ['orders.closed']],
  ['{"id":1," id":"x","*":1,"a/~b":2,"0":3,"\\"":4,"\'":5," ":6,"A":7,"a":8,"İd":9}', ['orders.closed']],
  ['{"id":10}', ['big']],
  [undefined, []],
];

const recordOf = (json, offset, key = 'k') => ({ partition: 0, offset, timestamp: -1, key: Buffer.from(key), json });

describe('a batch of records', () => {
  test('gives each record the verdict that it gets alone', async () => {
    const judge = await RecordJudge.open(CONTRACT, CONTRACT.objects[0]);
    const broken = async (records) => {
      const found = await judge.judge(records);
      return records.map((_, at) => (found.get(at) ?? []).map(({ id }) => id).sort());
    };
    try {
      const records = CASES.map(([json], at) => recordOf(json, at));
      expect(await broken(records)).toEqual(CASES.map(([, ids]) => ids));
      for (const [at, record] of records.entries()) expect(await broken([record])).toEqual([CASES[at][1]]);
      expect(await broken([recordOf('{"id":1}', 0, [0xff])])).toEqual([['orders._kafka_key.pattern']]);
      expect(await broken([])).toEqual([]);
    } finally {
      await judge.close();
    }
  });

  async function judgeWhere(where, values) {
    const contract = parseContract(
      JSON.stringify({
        ...{ apiVersion: 'v3.1.0', kind: 'DataContract', id: 'a', version: '1.0.0', status: 'active' },
        schema: [
          {
            name: 'a',
            customProperties: [{ property: 'tripline', value: { where } }],
            properties: [{ name: 'id', required: true }, { name: 'size', logicalType: 'integer' }, { name: 'code' }],
          },
        ],
      }),
      'a.json',
    );
    const judge = await RecordJudge.open(contract, contract.objects[0]);
    return [...(await judge.judge(values.map((json, at) => recordOf(json, at))).finally(() => judge.close())).keys()];
  }

  test.each([
    ['size % 2 = 1', '{"size":9007199254740993}', '{"id":1,"size":1e30}'],
    [`code < '9'`, '{"code":10}', '{"id":1,"code":"x"}'],
  ])('reads a record for `where: %s` as it would beside any other', async (where, bad, other) => {
    expect([await judgeWhere(where, [bad]), await judgeWhere(where, [bad, other])]).toEqual([[0], [0]]);
  });

  test('refuses a `where` on a field that is not declared, whether or not a record has it', async () => {
    for (const json of ['{"id":1}', '{"id":1,"kind":"a"}'])
      await expect(judgeWhere(`kind = 'a'`, [json])).rejects.toThrow(/kind.*only the declared fields/);
  });
});
