import { afterAll, beforeAll } from 'vitest';
import { stringify } from 'yaml';
import { runChecks } from '../../src/checks/run/run.ts';
import { parseContract } from '../../src/contract/load.ts';
import { openKafka } from '../../src/warehouse/kafka/warehouse.ts';
import { KAFKA_START, sharedKafka } from '../support/kafka.ts';

/** A contract whose one object, `t`, is the topic. */
export const onTopic = (topic, { properties = [], object = {}, format = 'json', checks = [], ...rest } = {}) => ({
  apiVersion: 'v3.1.0',
  kind: 'DataContract',
  id: 'orders',
  version: '1.0.0',
  status: 'active',
  servers: [{ server: 'bus', type: 'kafka', host: 'localhost:9092', format }],
  schema: [{ name: 't', physicalName: topic, properties, ...object }],
  customProperties: [{ property: 'tripline', value: { checks } }],
  ...rest,
});

export const values = (...all) => all.map((value) => ({ value }));
export const many = (count, value = (id) => ({ id })) =>
  Array.from({ length: count }, (_, at) => ({ value: value(at) }));

/** Each check that did not pass, with its status and value. */
export const odd = (results) =>
  Object.fromEntries(
    results
      .filter(({ status }) => !['pass', 'skipped'].includes(status))
      .map((each) => [each.id, `${each.status} ${each.value}`]),
  );

/** The broker, on which kafkajs writes, and runs of the checks on it. */
export function useTopics() {
  const self = {
    async check(contract, { last, query = '', user, ...options } = {}) {
      const own = last || query || user;
      const warehouse = own ? openKafka(self.kafka.url(user) + query, { timeout: 60_000, last }, '.') : self.warehouse;
      try {
        return await runChecks(parseContract(stringify(contract), 'c.yaml'), {
          warehouse,
          now: new Date(),
          ...options,
        });
      } finally {
        if (own) await warehouse.close();
      }
    },
    /** Plays the daemon's part: it keeps progress and windows as JSON, and asks about a failed window until it is cleared. */
    daemon(contract) {
      const [kept, failing] = [new Map(), new Map()];
      const daemon = {
        contract,
        progress: new Map(),
        accept: (id) => delete daemon.progress.get(id).standing,
        async run({ budget = 60_000, ...options } = {}) {
          const memory = {
            load: async (check, series, from) =>
              structuredClone([...kept.values()])
                .filter((each) => each.check === check && each.series === series && each.start >= from)
                .sort((a, b) => a.start - b.start),
            failing: (check) => [...failing.values()].flatMap(([id, start]) => (id === check ? start : [])),
          };
          const following = { progress: daemon.progress, budget };
          const { results, windows } = await self.check(daemon.contract, { memory, following, ...options });
          daemon.progress = new Map(JSON.parse(JSON.stringify([...daemon.progress])));
          for (const each of windows) kept.set(each.check + each.start, JSON.parse(JSON.stringify(each)));
          for (const { id, status, window } of results.filter(({ window }) => window)) {
            if (status === 'fail') failing.set(id + window.start, [id, Date.parse(window.start)]);
            if (status === 'pass' || status === 'warn') failing.delete(id + window.start);
          }
          return Object.assign(results, { of: (id) => results.findLast((each) => each.id === id) });
        },
      };
      return daemon;
    },
  };
  beforeAll(async () => {
    self.kafka = await sharedKafka();
    self.warehouse = openKafka(self.kafka.url(), { timeout: 60_000 }, '.');
  }, KAFKA_START);
  afterAll(() => self.warehouse?.close());
  return self;
}
