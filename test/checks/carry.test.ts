import { describe, expect, it } from 'vitest';
import { plainSql } from '../../src/checks/plain-sql.ts';
import { carry } from '../../src/checks/run/carry.ts';
import { planToRun } from '../../src/checks/run/plan.ts';
import { DAY, HOUR, MINUTE } from '../../src/time/duration.ts';
import { describeWith } from '../support/servers.ts';
import { contractOf, NOW, useFiles, usePostgres } from './support.ts';

const custom = (keys) => `{type: custom, engine: tripline, implementation: {${keys}}}`;
const sqlRule = (id, query) => `{id: ${id}, type: sql, query: ${JSON.stringify(query)}, mustBe: 0}`;
const latency = (hours) => `{property: latency, value: ${hours}, unit: h, element: t.at_}`;
const withRules = (rules, properties = '') => `schema: [{name: t, properties: [${properties}], quality: [${rules}]}]`;

describe('plain SQL', () => {
  it.each([
    ['SELECT count(*) FROM s.t WHERE amount < 0', 's.t', 'amount'],
    [
      'SELECT count(*) n FROM a x, "B" LEFT JOIN c AS y ON x.id = y.id, (d JOIN e USING (k)) WHERE n > 0',
      'a B c d e',
      'id k',
    ],
    ['WITH a AS (SELECT k FROM a), b AS (SELECT k FROM a) SELECT max(k) FROM b, c', 'a c', 'k'],
    ['SELECT 1 FROM (WITH a AS (SELECT 1) SELECT 1 FROM a) x, a', 'a', ''],
    ['extract(year FROM at_) IS DISTINCT FROM y AND k IN (SELECT k FROM p ORDER BY k, y) -- now()', 'p', 'at_ y k'],
    ["at_::date > DATE '2026-01-01' + INTERVAL '1' DAY", '', 'at_'],
    ['SELECT t.hidden_function FROM t', 't', 'hidden_function'],
  ])('finds the tables and names in %s', (sql, tables, names) => {
    const plain = plainSql(sql);
    expect(plain.tables.map((parts) => parts.map(({ text }) => text).join('.')).join(' ')).toBe(tables);
    expect(plain.names.join(' ')).toBe(names);
  });

  it.each([
    'a < now()',
    'a < CURRENT_DATE',
    'a < localtimestamp',
    "a < 'today'::date",
    "a < E'\\x6eow'",
    "a < 'to'\n'day'",
    'a < $$now$$',
    'age(a) > b',
    'random() < 0.1',
    'mine.lower(a) = b',
    '"lower"(a) = b',
    'a = @limit',
    'a = 1 /*! + rand() */',
    'a = 1 --rand()',
    'SELECT 1 FROM t TABLESAMPLE 5%',
    'SELECT 1 FROM t STRAIGHT_JOIN u',
    "SELECT max(version) FROM t FOR VERSION AS OF 'audit'",
    'SELECT 1 FROM lower(a)',
    "SELECT 1 FROM 'other.csv'",
    'a IN (TABLE u)',
    'a IN (FROM u)',
  ])('doubts %s', (sql) => expect(plainSql(sql)).toBeUndefined());
});

describeWith(['postgres'], 'what a run may carry forward', () => {
  const engine = usePostgres();
  const TABLES = `CREATE TABLE t (id int, amount int, at_ timestamptz); CREATE TABLE parent (id int); CREATE TABLE copy (id int);
    CREATE TABLE named (id int); CREATE TABLE picked (id int); INSERT INTO t VALUES (1, -1, '2026-01-15 11:00:00+00')`;

  it('lists every table that was read or looked for', async () => {
    const [made, other] = [await engine.tables(TABLES), await engine.tables(TABLES)];
    const far = other.open({ timeout: 30_000 });
    const { reads, lasting, results } = await made.run(
      `
      schema:
        - {name: t, properties: [{name: id, relationships: [{to: parent.id}]}], quality: [
            ${custom('check: reconcile, with: {table: copy}')},
            ${custom(`check: reconcile, with: {warehouse: far, schema: ${other.schema}, table: parent}`)},
            ${custom("check: retention, timeColumn: id, atMost: 1d, where: 'id IN (SELECT id FROM picked)'")},
            ${sqlRule('joined', 'SELECT count(*) FROM {object} JOIN NAMED USING (id)')}]}
        - {name: parent, properties: [{name: id}]}
        - {name: gone, properties: [{name: id, required: true}]}`,
      { elsewhere: async () => far },
    );
    await far.close();
    expect(reads.map(({ warehouse, table }) => `${warehouse ?? ''} ${table.schema}.${table.name}`).sort()).toEqual([
      ...['copy', 'gone', 'named', 'parent', 'picked', 't'].map((name) => ` ${made.schema}.${name}`),
      `far ${other.schema}.parent`,
    ]);
    expect(results.filter(({ id }) => !lasting.has(id))).toMatchObject([{ kind: 'retention', status: 'error' }]);
  });

  it('carries plain rules, and nothing that may read the clock or a table unseen', async () => {
    const made = await engine.tables(`${TABLES}; CREATE TABLE public.on_path (id int);
      CREATE FUNCTION late(t) RETURNS boolean LANGUAGE sql AS 'SELECT $1.at_ < now()'`);
    const rules = [
      sqlRule('plain', 'SELECT count(*) FROM {object} WHERE amount < 0'),
      sqlRule('clock', 'SELECT count(*) FROM {object} WHERE at_ > now()'),
      sqlRule('call', 'SELECT count(*) FROM t WHERE t.late'),
      sqlRule('unseen', 'SELECT count(*) FROM on_path'),
      custom("check: retention, timeColumn: at_, atMost: 2d, where: 'at_ < current_timestamp'"),
      custom('check: lag, from: at_, to: landed, within: 1h'),
    ];
    const { lasting, results } = await made.run(withRules(rules, '{name: at_}, {name: landed, physicalName: at_}'));
    expect(results.filter(({ status }) => status === 'error')).toEqual([]);
    expect([...lasting].filter(([id]) => !/column|table/.test(id))).toEqual([['plain', {}]]);
  });

  it('keeps no time from a classified column', async () => {
    const made = await engine.tables(TABLES);
    const rules = [custom('check: retention, timeColumn: at_, atMost: 1y')];
    const kept = async (more) =>
      JSON.stringify([
        ...(await made.run(`${withRules(rules, `{name: at_${more}}`)}\nslaProperties: [${latency(2)}]`)).lasting,
      ]);
    const newest = String(NOW.getTime() - HOUR);
    expect(await kept('')).toContain(newest);
    expect(await kept(', classification: restricted')).not.toContain(newest);
  });

  it('carries a range of an append-only table only once the next run would read the same rows', async () => {
    const made = await engine.tables(`CREATE TABLE t (amount int, at_ timestamptz);
      INSERT INTO t SELECT 1, '2026-01-01' FROM generate_series(1, 5000);
      INSERT INTO t SELECT NULL, '2026-01-15 11:00' FROM generate_series(1, 40)`);
    const body = `
      schema:
        - name: t
          properties: [{name: amount, required: true}, {name: at_, logicalType: timestamp}]
          customProperties: [{property: tripline, value: {incremental: {column: at_}}}]
      customProperties: [{property: tripline, value: {checks: [{match: required, tolerance: 1%}]}}]`;
    const id = 't.amount.required';
    const seen = [];
    for (let checkpoints = new Map(); seen.length < 3;) {
      const run = await made.run(body, { incremental: { checkpoints, fullScan: new Set() } });
      seen.push([run.results.find((result) => result.id === id).status, run.lasting.has(id)]);
      checkpoints = run.checkpoints;
    }
    expect(seen).toEqual([
      ['pass', false],
      ['fail', false],
      ['fail', true],
    ]);
  });

  it('agrees with real runs at later clocks', () => agreesLater(engine, [1, 2, 3, 4, 5, 6]));
});

describe('what a run on files may carry forward', () => {
  const engine = useFiles('csv');
  it('agrees with real runs at later clocks', () => agreesLater(engine, [11]));
});

/** Ordinary days, and the days before the clocks change in New York. */
const STARTS = ['2026-01-15T12:00:00Z', '2026-03-07T20:00:00Z', '2026-10-31T20:00:00Z'];
const TYPES = ['timestamptz', 'timestamp', 'date', 'text'];

async function agreesLater(engine, seeds) {
  const tally = { held: 0, judged: 0, read: 0 };
  const shift = Number(process.env.TRIPLINE_TEST_SEED ?? 0);
  for (const seed of seeds.map((each) => each + shift)) {
    let state = seed * 2_654_435_761;
    const random = () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
    const pick = (list) => list[Math.floor(random() * list.length)];
    let now = Date.parse(STARTS[seed % STARTS.length]);
    const reach = pick([0, 12 * HOUR, 2 * DAY]);
    const times = Array.from({ length: pick([0, 2, 8, 8]) }, () =>
      new Date(now + reach - random() * pick([DAY, 3 * DAY])).toISOString(),
    );
    const type = TYPES[seed % TYPES.length];
    const spelt = (time) =>
      type === 'text' ? time.slice(0, pick([10, 19, 24])) : type === 'date' ? time.slice(0, 10) : time;
    const made =
      await engine.tables(`CREATE TABLE t (amount int, at_ ${type}); INSERT INTO t VALUES (-1, NULL)${times.map((time) => `, (1, '${spelt(time)}')`).join('')};
      CREATE TABLE u AS SELECT * FROM t LIMIT 4`);
    const rules = [
      sqlRule('negative', 'SELECT count(*) FROM {object} WHERE amount < 0'),
      custom(`check: retention, timeColumn: at_, atLeast: 2d, atMost: 4d`),
      custom(`check: deadline, timeColumn: at_, by: '${pick(['01:30', '02:30', '18:00'])}'`),
      custom(`check: reconcile, with: {table: u}, timeColumn: at_, window: 2d`),
    ];
    const body = [
      withRules(
        rules,
        '{name: amount, required: true}, {name: at_, logicalTypeOptions: {defaultTimezone: America/New_York}, logicalType: timestamp}',
      ),
      `slaProperties: [${latency(pick([3, 24]))}, {property: frequency, value: 1, unit: ${pick(['h', 'd'])}, element: t.at_}]`,
      'customProperties: [{property: tripline, value: {timezone: America/New_York}}]',
    ].join('\n');
    const contract = contractOf(body);
    const calendar = pick([undefined, { workdays: [1, 2, 3, 4, 5], holidays: new Set() }]);
    // As the daemon would: what was read stands until `carry` asks for rows.
    const kept = new Map();
    for (let step = 0; step < 16; step++, now += Math.ceil(random() * pick([20 * MINUTE, 4 * HOUR, 16 * HOUR]))) {
      const given = { now: new Date(now), calendar };
      const real = await made.run(body, given);
      for (const check of planToRun(contract)) {
        const result = real.results.find(({ id }) => id === check.id);
        const last = kept.get(check.id);
        const carried = last?.lasting && carry(check, JSON.parse(last.lasting), { contract, ...given });
        if (carried) expect(carried === 'held' ? last.result : carried, `seed ${seed}, step ${step}`).toEqual(result);
        else kept.set(check.id, { result, lasting: JSON.stringify(real.lasting.get(check.id)) });
        if (check.clause === 'sla' && step > 0) tally[carried === 'held' ? 'held' : carried ? 'judged' : 'read']++;
      }
    }
  }
  expect(tally.held).toBeGreaterThan(0);
  expect(tally.read).toBeGreaterThan(0);
  expect(tally.judged).toBeGreaterThan(tally.read);
}
