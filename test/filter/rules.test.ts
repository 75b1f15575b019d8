import { readFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { planToRun } from '../../src/checks/run/plan.ts';
import { parseContract } from '../../src/contract/load.ts';
import { openRules } from '../../src/features/filter/rules.ts';
import { filteredIn } from '../../src/features/filter/terms.ts';
import { events } from './support.ts';

/** The checks that each value breaks. */
async function broken(text, to, values) {
  const contract = parseContract(text, 'events.yaml');
  const filter = { warehouse: 'named-unlike-the-server', contract: 'events', to, schemas: {} };
  const rules = await openRules(filter, filteredIn(filter, contract, planToRun(contract)));
  onTestFinished(() => rules.close());
  const records = values.map((value, offset) => ({
    ...{ partition: 0, offset, timestamp: 1, key: null, headers: [] },
    value: Buffer.from(JSON.stringify(value)),
  }));
  const faults = await rules.judge(records);
  return records.map((record) => faults.get(record)?.checks ?? []);
}

it('filters by the example contract, once its line for that is switched on', async () => {
  const text = readFileSync(new URL('../../contracts/events.odcs.yaml', import.meta.url), 'utf8');
  const event = {
    event_id: crypto.randomUUID(),
    visitor_id: 'v',
    event: 'search',
    received_at: '2026-01-02T03:04:05Z',
  };
  const values = [event, { ...event, detail: 'call +1 (415) 555-0134' }, { ...event, phone: 1 }];
  expect(await broken(text.replace('# filter:', 'filter:'), 'customer.events', values)).toEqual([
    [],
    ['events.detail.invalidValues.no-phone-numbers'],
    ['events.closed', 'events.phone.forbidden'],
  ]);
});

it("takes the format as the contract's runs do, whatever its server is called", async () => {
  const text = JSON.stringify(events('events', { format: 'avro' }));
  await expect(broken(text, 'events', [{ id: 1 }])).rejects.toThrow('Avro cannot be read without a schema');
});
