import { expect, it } from 'vitest';
import { installation } from '../support/tripline.ts';
import { moreRuns, NEVER, orders, settle } from './shop.ts';

it('watches a folder of files with no server at all, runs a rule on its own schedule, and shuts only the gate', async () => {
  const quality = [{ id: 'often', metric: 'nullValues', mustBe: 0, scheduler: 'cron', schedule: '* * * * * *' }];
  const servers = [{ server: 'drop', type: 'local', path: '../elsewhere.csv', format: 'csv' }];
  const daemon = await installation(
    { warehouses: { drop: { url: 'file:./data' } } },
    {
      'contracts/orders.yaml': orders({
        servers,
        settings: { schedule: NEVER, timezone: 'Asia/Tokyo' },
        amount: { quality },
      }),
      'data/orders.csv': 'id,amount\n1,10\n',
      'elsewhere.csv': 'id,amount\n1,\n',
    },
  );
  await settle(await daemon.start(), 'healthy, allowed');
  await moreRuns(daemon, 3);
  const count = async (check) => (await daemon.get(`/contracts/orders/results?check=${check}`)).results.length;
  expect([await count('orders.amount.minimum'), (await count('often')) > 2]).toEqual([1, true]);

  daemon.write('data/orders.csv', 'id,amount\n1,\n');
  await settle(daemon, 'tripped, blocked');
  expect((await daemon.cli('gate', 'orders')).code).toBe(1);
  expect((await daemon.cli('status')).stdout).toContain('gate shut (no enforcer)');

  daemon.write('contracts/orders.yaml', orders({ servers, settings: { schedule: NEVER, timezone: 'Asia/Tokyo' } }));
  await settle(daemon, 'healthy, allowed');
  expect((await daemon.get('/contracts/orders')).nextRunAt).toMatch(/-12-31T15:00:00/);
});
