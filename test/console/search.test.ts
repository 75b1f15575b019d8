import { expect, it } from 'vitest';
import { domainIn } from '../../src/contract/load.ts';
import { inOrder, isNamed, foldName, outagesOf, placeOf, select } from '../../src/features/search/select.ts';
import { csvLine } from '../../src/text/csv.ts';

const NONE = { owner: [], team: [], domain: [], tag: [], warehouse: [] };
const card = (id, values = {}, rest = {}) => ({
  id,
  values: { ...NONE, ...values },
  states: ['healthy'],
  urgency: 6,
  tables: [`shop.sales.${id}`],
  text: id,
  ...rest,
});

it.each([
  ['orders', true],
  ['SALES.Orders', true],
  ['"shop"."sales"."orders"', true],
  ['`sales`.`orders`', true],
  ['ders', false],
  ['les.orders', false],
  ['shop.orders', false],
])('takes %s for shop.sales.orders: %s', (name, is) => expect(isNamed('shop.sales.orders', foldName(name))).toBe(is));

it('counts the choices of each filter under the other filters, and finds a value that is too rare to be one', () => {
  const cards = Array.from({ length: 10_000 }, (_, at) =>
    card(`t${at}`, { owner: [`o${at}`], domain: [at % 2 ? 'odd' : 'even'] }, at < 3 ? { states: ['tripped'] } : {}),
  );
  const { found, counts } = select(cards, { domain: 'even', state: 'tripped' }, []);
  expect(found.map(({ id }) => id)).toEqual(['t0', 't2']);
  expect([counts.all, counts.state.healthy]).toEqual([5000, 4998]);
  expect(counts.values.domain).toEqual([
    { value: 'even', count: 2 },
    { value: 'odd', count: 1 },
  ]);
  expect(select(cards, {}, []).counts.values.owner).toHaveLength(200);
  expect(select(cards, { owner: 'o9999' }, []).found).toMatchObject([{ id: 't9999' }]);
});

it('goes on after a cursor whose contract is gone', () => {
  const [a, b, c] = [card('a'), card('b', {}, { urgency: 1 }), card('c')];
  expect(inOrder([a, b, c], 'urgency')).toEqual([b, a, c]);
  expect(inOrder([b, c], 'urgency', placeOf(a, 'urgency'))).toEqual([c]);
  expect(inOrder([c, b], 'id', placeOf(a, 'id'))).toEqual([b, c]);
});

it('dates an outage from its first blind contract, and gives its latest cause', () => {
  const blind = (id, outage) => card(id, { warehouse: ['lake'] }, { outage });
  const cards = [
    blind('a', { fault: 'refused', since: 1000, seenAt: 5 }),
    blind('b', { fault: 'password', since: 2000, seenAt: 9 }),
  ];
  expect(outagesOf([...cards, blind('c')])).toEqual([
    { warehouse: 'lake', fault: 'password', since: '1970-01-01T00:00:01.000Z', contracts: 2 },
  ]);
});

it.each([
  ['domain: sales\nschema: 7', 'sales'],
  ["domain: 'sales and tax'  # ours\r\nid: [", 'sales and tax'],
  ['{\n  "domain": "sales",\n  "id": [', 'sales'],
  ['schema:\n  domain: sales\nid: [', undefined],
  ['domain: "a\\0"', undefined],
])('reads the domain of the broken file %j', (text, domain) => expect(domainIn(text)).toBe(domain));

it('keeps text as text in CSV', () => {
  for (const start of ['=', '+', '-', '@', '\t', '\r', ' =', '\n', '＝', "'"])
    expect(csvLine([`${start}1`])).toBe(`"'${start}1"\r\n`);
  expect(csvLine(['x;=1;"+2\n@3; y'])).toBe(`"x;'=1;'""+2\n'@3; y"\r\n`);
  expect(csvLine([-1, null, '', 'a "b",\nc=1'])).toBe('-1,,"","a ""b"",\nc=1"\r\n');
});
