import { readFileSync } from 'node:fs';
import { PGlite } from '@electric-sql/pglite';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { describeWith } from '../support/servers.ts';
import { onTopic, useTopics } from './topic-support.ts';

const cases = parse(readFileSync(new URL('../warehouse/conformance.yaml', import.meta.url), 'utf8'));

describeWith(['kafka', 'java'], 'verdicts on topics', () => {
  const topics = useTopics();
  let db;
  beforeAll(async () => (db = await PGlite.create()), 120_000);
  afterAll(() => db.close());

  /** Writes each table that the SQL makes to a topic, with a record for each row. */
  async function produce(sql, prefix) {
    await db.exec(`DROP SCHEMA public CASCADE; CREATE SCHEMA public; SET timezone = 'UTC'; ${sql}`);
    const { rows } = await db.query("SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace");
    for (const { relname } of rows) {
      const records = await db.query(`SELECT row_to_json(each_row)::text AS value FROM "${relname}" each_row`);
      await topics.kafka.produce(await topics.kafka.createTopic({ name: prefix + relname }), records.rows);
    }
  }

  // A topic has no declared types and no views, and NaN is no number in JSON.
  for (const { name, sql, contract, apiVersion = 'v3.1.0', fails = {}, errors = 0, says = '' } of cases.filter(
    ({ name, refused }) => !refused && !/^(type aliases|a materialized view|NaN)/.test(name),
  )) {
    it(name, async () => {
      const prefix = `${topics.kafka.unique('case')}-`;
      await produce(sql, prefix);
      const stated = parse(contract, { intAsBigInt: true });
      for (const object of stated.schema) object.physicalName = prefix + (object.physicalName ?? object.name);
      const { results } = await topics.check(onTopic('', { apiVersion, ...stated }), {
        now: new Date('2026-01-15T12:00:00Z'),
      });
      const place = ({ object, column }) => (column ? `${object}.${column}` : object);
      const failed = results.filter(({ status }) => status === 'fail');
      expect(results.filter(({ status }) => status === 'error')).toHaveLength(errors);
      expect(
        Object.fromEntries(failed.map((each) => [place(each), fails[place(each)] === 'any' ? 'any' : each.value])),
      ).toEqual(fails);
      expect(JSON.stringify(results)).toMatch(new RegExp(says));
    });
  }
});
