import { onTestFinished } from 'vitest';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';

/** A contract on the clean topic `to`, whose amounts may not be negative. */
export function events(to, { filter = true, minimum = 0, settings = {}, format = 'json', more = [], ...rest } = {}) {
  return {
    apiVersion: 'v3.1.0',
    kind: 'DataContract',
    id: 'events',
    version: '1.0.0',
    status: 'active',
    servers: [{ server: 'bus', type: 'kafka', host: 'unused', format }],
    customProperties: [{ property: 'tripline', value: { schedule: '0 0 1 1 *', ...settings } }],
    schema: [
      {
        name: 'events',
        physicalName: to,
        customProperties: [{ property: 'tripline', value: { filter } }],
        properties: [
          { name: 'id', logicalType: 'integer', required: true },
          { name: 'amount', logicalType: 'integer', logicalTypeOptions: { minimum } },
          ...more,
        ],
      },
    ],
    ...rest,
  };
}

/** Three new topics, a config that filters between them, and a pager. */
export async function pipeline(kafka, { partitions = 1, raw = {}, clean = {}, url = kafka.url(), prefix } = {}) {
  const name = prefix ?? kafka.unique('events');
  const [from, to, deadLetters] = await Promise.all([
    kafka.createTopic({ name: `${name}.raw`, partitions, config: raw }),
    kafka.createTopic({ name, partitions, config: clean }),
    kafka.createTopic({ name: `${name}.dead`, partitions }),
  ]);
  const pager = await startPagerDuty();
  onTestFinished(() => pager.close());
  const filters = [{ contract: 'events', from, to, deadLetters }];
  return {
    from,
    to,
    deadLetters,
    config: { warehouses: { bus: { url, filters } }, notifiers: { pager: pager.settings } },
    /** The summaries of the pages that are open. */
    pages: () =>
      [...pager.incidents.values()].flatMap(({ status, events }) =>
        status === 'resolved' ? [] : events[0].payload.summary,
      ),
    paged: () => JSON.stringify([...pager.incidents.values()]),
  };
}
