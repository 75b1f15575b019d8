import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { planChecks } from '../../src/checks/run/plan.ts';
import { runChecks } from '../../src/checks/run/run.ts';
import { parseContract } from '../../src/contract/load.ts';
import { DAY } from '../../src/time/duration.ts';
import { NOW, unpassed, usePostgres } from '../checks/support.ts';
import { expectSound } from '../support/odcs.ts';
import { describeWith } from '../support/servers.ts';

const FOLDER = new URL('../../contracts/', import.meta.url);
const load = (id) => expectSound(readFileSync(new URL(`${id}.odcs.yaml`, FOLDER), 'utf8'));

describe('the example contracts', () => {
  test.each(readdirSync(FOLDER).map((file) => file.replace('.odcs.yaml', '')))('%s is sound', (id) =>
    expect(load(id).id).toBe(id),
  );
  test("identities gives 90 days' notice", () => expect(load('identities').settings.notice).toBe(90 * DAY));
});

test('a contract with every fixed setting loads, though some name a column that it leaves undeclared', () => {
  const contract = parseContract(
    `
apiVersion: v3.1.0
kind: DataContract
id: bookings
version: 1.0.0
customProperties:
  - property: tripline
    value:
      schedule: '*/10 * * * *'
      timezone: UTC
      calendar: office
      mode: enforce
      tripAfter: 1
      restoreAfter: 2
      exempt: [inspector]
      checks:
        - {match: freshness, severity: warning, target: 99.5%}
        - {match: semantics, tolerance: 0.2%}
      notice: 30d
      consumers:
        - {name: loyalty, groups: [loyalty], versions: ^1, columns: [guest], unmasked: [guest], rowFilter: "site = 'UK'"}
schema:
  - name: bookings
    physicalName: activity
    customProperties:
      - property: tripline
        value: {where: "kind = 'booking'", closed: true, forbidden: [passport], incremental: loaded}
    quality:
      - {type: custom, engine: tripline, implementation: {check: volume, timeColumn: made_at, window: 1d}}
    properties:
      - {name: made_at, logicalType: timestamp}
      - name: price
        quality:
          - {type: custom, engine: tripline, implementation: {check: distribution, timeColumn: made_at, window: 1d}}
`,
    'bookings.yaml',
  );
  expect(planChecks(contract).map(({ kind }) => kind)).toEqual(expect.arrayContaining(['volume', 'distribution']));
  expect(contract.warnings.map(({ message }) => message)).toEqual(
    expect.arrayContaining([
      'The consumer loyalty pins a column, but bookings has no column "guest".',
      expect.stringMatching(/"loaded".* reads the whole table/),
    ]),
  );
});

describeWith(['postgres'], 'the example contracts on PostgreSQL', () => {
  const postgres = usePostgres();
  /** Makes good rows, and gives a function that says what does not pass after a change. */
  async function given(id, rows) {
    const data = await postgres.tables(rows);
    return async (change = '', now = NOW) => {
      await data.sql(change);
      const warehouse = data.open({ timeout: 30_000 });
      const { results } = await runChecks(load(id), { warehouse, schema: data.schema, now: new Date(now) });
      await warehouse.close();
      return unpassed(results);
    };
  }

  test('identities', async () => {
    const after = await given(
      'identities',
      `CREATE TABLE identities AS SELECT i AS identity_id, 'p' || i % 98 || '@example.com' AS email, 0.9 AS confidence
       FROM generate_series(1, 100) AS i`,
    );
    expect(await after()).toEqual({});
    expect(await after("UPDATE identities SET email = 'p7@example.com' WHERE identity_id = 8")).toEqual({
      'identities.email.duplicateValues.percent': 3,
    });
  });

  test('profiles', async () => {
    const after = await given(
      'profiles',
      `CREATE TABLE profiles AS SELECT i AS identity_id, date '2026-01-14' - d AS day, (i * 7919 + d * 104729) % 1009 / 1009.0 AS churn_score
       FROM generate_series(1, 400) AS i, generate_series(0, 30) AS d`,
    );
    expect(await after()).toEqual({});
    expect(await after('', '2026-01-16T05:59:00Z')).toEqual({});
    expect(await after('', '2026-01-16T06:00:00Z')).toMatchObject({ 'profiles.day.deadline': 0 });
    expect(await after("UPDATE profiles SET churn_score = churn_score / 4 WHERE day = '2026-01-14'")).toEqual({
      'profiles.churn_score.distribution': expect.closeTo(0.75, 1),
    });
  });

  test('activations', async () => {
    const after = await given(
      'activations',
      `CREATE TABLE audience_members AS SELECT i, timestamptz '2026-01-14 09:00Z' AS queued_at FROM generate_series(1, 1010) AS i;
       CREATE TABLE activations AS SELECT i AS activation_id, 'ads' AS destination,
         CASE WHEN i <= 4 THEN 'error' ELSE 'delivered' END AS status, queued_at FROM audience_members WHERE i <= 1000`,
    );
    expect(await after()).toEqual({});
    const errors = { 'activations.status.invalidValues.delivery-errors': 0.5 };
    expect(await after("UPDATE activations SET status = 'error' WHERE activation_id = 5")).toEqual(errors);
    const short = await after('DELETE FROM activations WHERE activation_id <= 5');
    expect(Object.entries(short)).toEqual([[expect.stringContaining('reconcile'), expect.closeTo(1.49, 1)]]);
  });
});
