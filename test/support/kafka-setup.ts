import { readFileSync } from 'node:fs';
import { openDesk } from './desk.ts';
import { startKafka } from './kafka-server.ts';

/**
 * All test files share one broker, which the first that asks this address starts. To use one that `startKafka` has
 * already started, set TRIPLINE_TEST_KAFKA to a JSON file of its `facts`.
 */
export default async function setup({ provide }) {
  const running = process.env.TRIPLINE_TEST_KAFKA;
  let kafka;
  const start = async () => (running ? JSON.parse(readFileSync(running, 'utf8')) : (kafka = await startKafka()).facts);
  const desk = await openDesk(start);
  provide('kafkaDesk', desk.url);
  return async () => {
    desk.close();
    await kafka?.remove();
  };
}
