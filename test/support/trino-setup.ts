import { openDesk } from './desk.ts';
import { findProgram } from './programs.ts';
import { startSeaweed } from './seaweed.ts';
import { prepareTrino } from './trino-server.ts';

/**
 * Trino is slow to start, so all test files share one. The first that asks this address starts it. Where SeaweedFS is
 * installed, it has the Iceberg catalog `lake` too.
 */
export default async function setup({ provide }) {
  let trino, seaweed;
  const start = async () => {
    seaweed = findProgram('weed') && (await startSeaweed());
    trino = await prepareTrino(seaweed?.trino);
    await trino.start();
    return { ...trino.facts, lake: seaweed && { catalog: seaweed.catalog, s3: seaweed.s3 } };
  };
  const desk = await openDesk(start);
  provide('trinoDesk', desk.url);
  return async () => {
    desk.close();
    await trino?.remove();
    await seaweed?.remove();
  };
}
