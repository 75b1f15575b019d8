import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { startKafka } from './kafka-server.ts';

/**
 * All test files share one broker, which the first that asks this address starts. To use one that `startKafka` has
 * already started, set TRIPLINE_TEST_KAFKA to a JSON file of its `facts`.
 */
export default async function setup({ provide }) {
  const running = process.env.TRIPLINE_TEST_KAFKA;
  let kafka, started;
  const start = async () => (running ? JSON.parse(readFileSync(running, 'utf8')) : (kafka = await startKafka()).facts);
  const desk = createServer((_, response) =>
    (started ??= start()).then(
      (facts) => response.end(JSON.stringify(facts)),
      (error) => response.end(JSON.stringify({ failure: String(error) })),
    ),
  ).listen(0, '127.0.0.1');
  await once(desk, 'listening');
  provide('kafkaDesk', `http://127.0.0.1:${desk.address().port}`);
  return async () => {
    desk.close();
    await kafka?.remove();
  };
}
