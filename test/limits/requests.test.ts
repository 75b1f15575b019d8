import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { NEVER, orders, useShops } from '../daemon/shop.ts';
import { describeWith } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';

const MIB = 2 ** 20;
const event = (more) => `{"eventTime": "2026-01-01T00:00:00Z", "job": {"namespace": "etl", "name": "load"}, ${more}}`;
const listOf = (length, item) => `[${`${item},`.repeat(length - 1)}${item}]`;
/** Members of a gzip file may follow each other, which makes a large one at no cost. */
const spaces = (mebibytes) => Buffer.concat(Array(mebibytes).fill(gzipSync(' '.repeat(MIB))));

describeWith(['postgres'], 'requests to a daemon with a heap of 128 MB', () => {
  const shops = useShops();

  it('are refused past each limit, and pages are bounded', async () => {
    const { config } = await shops.open();
    const env = { NODE_OPTIONS: '--max-old-space-size=128' };
    const daemon = await (
      await installation(config, { 'contracts/orders.yaml': orders({ settings: { schedule: NEVER } }) }, env)
    ).start();
    async function post(path, body, coding = 'gzip') {
      const headers = { 'content-type': 'application/json', 'content-encoding': coding };
      const packed = typeof body === 'string' ? gzipSync(body) : body;
      const reply = await fetch(`${daemon.url}/api/v1${path}`, { method: 'POST', headers, body: packed });
      return `${reply.status} ${(await reply.json()).detail ?? ''}`;
    }

    for (const [body, answer] of [
      [spaces(40), /^413 .*too large/],
      [Buffer.concat([spaces(17), Buffer.from([0x1f, 0x8b, 0xff, 0xff])]), /^413 .*too large/],
      [gzipSync(event('"a": 1')).subarray(0, 40), /^400 /],
      ['['.repeat(15 * MIB), /^413 .*200 levels/],
      [event(`"inputs": ${listOf(5_000_000, '{}')}`), /^413 .*20000 members/],
      [event(`"extra": ${listOf(500, listOf(10_000, '{}'))}`), /^413 .*1000000 values/],
      [event(`"inputs": ${listOf(10_000, '{}')}`), /^400 body\/inputs\/0\/namespace .{1,1000}, and \d+ more$/],
      [event(`"extra": ${JSON.stringify('[{,\\"'.repeat(100_000))}`), /^200/],
    ])
      expect(await post('/lineage', body)).toMatch(answer);
    expect(await post('/silences', spaces(1))).toMatch(/^413/);
    expect(await post('/silences', '{"reason": "why", "for": "1h"}')).toMatch(/^20/);
    expect(await post('/silences', '{}', 'br')).toMatch(/^415 .*gzip/);

    const { paths } = await (await fetch(`${daemon.url}/openapi.json`)).json();
    const paged = Object.keys(paths).filter((path) =>
      paths[path].get?.parameters?.some(({ name }) => name === 'cursor'),
    );
    expect(paged.length).toBeGreaterThanOrEqual(8);
    await expect.poll(async () => (await daemon.api('GET', '/contracts/orders')).status).toBe(200);
    for (const path of paged) {
      const route = path.replace('/api/v1', '').replace('{id}', 'orders');
      const status = async (query) => (await daemon.api('GET', `${route}?${query}`)).status;
      const sizes = await Promise.all([1000, 1001, 0, -1, 1.5].map((limit) => status(`limit=${limit}`)));
      // This contract has no filter.
      const found = route.endsWith('/dead-letters') ? 404 : 200;
      expect([route, ...sizes]).toEqual([route, found, 400, 400, 400, 400]);
      for (const cursor of [Number.MAX_SAFE_INTEGER, -1, '1e30', '%00'])
        expect(await status(`cursor=${cursor}`), `${route} from ${cursor}`).toBeLessThan(500);
    }
  });
});
