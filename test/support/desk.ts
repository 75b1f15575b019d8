import { once } from 'node:events';
import { createServer } from 'node:http';

/** An address at which test files ask for a shared server. The first to ask has `start` run, and all get its facts. */
export async function openDesk(start) {
  let started;
  const desk = createServer((_, response) =>
    (started ??= start()).then(
      (facts) => response.end(JSON.stringify(facts)),
      (error) => response.end(JSON.stringify({ failure: String(error) })),
    ),
  ).listen(0, '127.0.0.1');
  await once(desk, 'listening');
  return { url: `http://127.0.0.1:${desk.address().port}`, close: () => desk.close() };
}
