import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { Client } from '../../src/cli/shared/client.ts';

it.each([
  ['gives up', (reply) => reply.writeHead(504).end('Gateway Timeout'), true],
  ['hangs up', (reply) => reply.destroy(), true],
  ['says nothing', () => undefined, true],
  ['refuses', (reply) => reply.writeHead(403).end('Forbidden'), false],
])('says whether an action may have been done, when a proxy %s', async (_, answer, mayBeDone) => {
  const server = createServer((_, reply) => answer(reply)).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  const client = new Client(`http://127.0.0.1:${server.address().port}`, '');
  const timeout = answer.length === 0 ? 100 : undefined;
  const doubts = (method) =>
    client
      .call(method, '/pause', { timeout })
      .catch(({ message }) => message.includes('may or may not have been done'));
  expect([await doubts('DELETE'), await doubts('GET')]).toEqual([mayBeDone, false]);
});
