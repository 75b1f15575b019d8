import { expect, it, vi } from 'vitest';
import { DbtLoads } from '../../src/cli/shared/dbt-loads.ts';
import { startAllOrNone } from '../../src/cli/shared/pipeline.ts';

/** `below` is built from `above`, whose check lasts until `finishCheck` is called. */
function twoLoads({ refuse = () => false } = {}) {
  const sent = [];
  let finishCheck;
  const checked = new Promise((done) => (finishCheck = done));
  const client = {
    async call(method, path, { query }) {
      const line = [method, path.split('/')[2], ...(query?.failed === 'true' ? ['failed'] : [])].join(' ');
      sent.push(line);
      if (refuse(line)) throw new Error('The daemon is down.');
      if (line === 'DELETE above') await checked;
      return { finished: true };
    },
  };
  const built = new Set();
  const stopping = new AbortController();
  const planned = [
    { contract: { id: 'above' }, waitsFor: ['above'], upstream: [] },
    { contract: { id: 'below' }, waitsFor: ['below'], upstream: ['above'] },
  ];
  const options = { wait: 60_000, signal: stopping.signal, isRebuild: ({ id }) => built.has(id), renewEvery: 5 };
  const loads = new DbtLoads(client, planned, options);
  const build = (node) => (built.add(node), loads.done(node));
  const ends = () => sent.filter((line) => line.startsWith('DELETE'));
  return { loads, sent, ends, build, finishCheck, stopping };
}

it('renews a load until the check above it is over, and never after its end', async () => {
  const { loads, sent, ends, build, finishCheck } = twoLoads();
  await loads.start();
  build('above');
  build('below');
  await vi.waitUntil(() => sent.filter((line) => line === 'PUT below').length > 3, 60_000);
  expect(ends()).toEqual(['DELETE above']);
  expect(sent.lastIndexOf('PUT above')).toBeLessThan(sent.indexOf('DELETE above'));
  finishCheck();
  expect([...(await loads.end()).keys()]).toEqual(['above', 'below']);
  expect(sent.at(-1)).toBe('DELETE below');
});

it('ends what was not built as failed, and waits for no check once it is interrupted', async () => {
  const { loads, ends, build, stopping } = twoLoads();
  await loads.start();
  build('above');
  await vi.waitUntil(() => ends().length > 0, 60_000);
  const ending = loads.end();
  stopping.abort();
  await ending;
  expect(ends()).toEqual(['DELETE above', 'DELETE below failed']);
});

it('ends the loads that began when another could not, and gives no run for one that it could not end', async () => {
  const { loads, ends } = twoLoads({ refuse: (line) => line.includes('below') });
  await expect(loads.start()).rejects.toThrow('The daemon is down.');
  expect([...(await loads.end()).keys()]).toEqual(['above']);
  expect(ends()).toEqual(['DELETE above failed', 'DELETE below failed']);
});

it('leaves no new load behind when one contract refuses, and keeps one that it only renewed', async () => {
  const ended = [];
  const client = {
    async call(method, path, { query }) {
      if (path.includes('refusing')) throw new Error('Not yours.');
      if (method === 'DELETE') ended.push([path, query.failed]);
      return {};
    },
  };
  const views = [
    { id: 'new', loads: [] },
    { id: 'renewed', loads: [{ name: 'night' }] },
    { id: 'refusing', loads: [] },
  ];
  await expect(startAllOrNone(client, views, { name: 'night' })).rejects.toThrow('Not yours.');
  expect(ended).toEqual([['/contracts/new/loads/night', 'true']]);
});
