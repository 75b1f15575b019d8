import { readFileSync } from 'node:fs';
import type * as Kafka from '@platformatic/kafka';
import { packageFile } from '../telemetry/version.ts';
import { WarehouseError } from '../warehouse/warehouse.ts';

/**
 * Only the library's connections and requests are used. Its consumer and producer keep headers in a map, which loses
 * repeated ones, and they retry and rejoin by themselves, which a transaction must know of.
 */
export type Driver = typeof Kafka;

let loading: Promise<Driver> | undefined;

/** The one place where the library is loaded, with what it lacks on Node 20. */
export function loadDriver(): Promise<Driver> {
  return (loading ??= load());
}

async function load(): Promise<Driver> {
  if (!('withResolvers' in Promise)) Object.defineProperty(Promise, 'withResolvers', { value: withResolvers });
  const driver = await import('@platformatic/kafka').catch(explainMissing);
  const { zstd } = driver.compressionsAlgorithms;
  if (!zstd.available) {
    const { decompress } = await import('fzstd');
    Object.assign(zstd, { decompressSync: (data: Buffer) => Buffer.from(decompress(data)) });
  }
  return driver;
}

function withResolvers(): object {
  let settle = {};
  const promise = new Promise((resolve, reject) => (settle = { resolve, reject }));
  return { promise, ...settle };
}

function explainMissing(error: NodeJS.ErrnoException): never {
  if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error;
  const { peerDependencies } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8')) as {
    peerDependencies: { '@platformatic/kafka': string };
  };
  throw new WarehouseError(
    'connection',
    `Kafka's client is not installed. Run \`npm install @platformatic/kafka@${peerDependencies['@platformatic/kafka']}\` ` +
      'where Tripline is installed, with --global if Tripline is global, and start Tripline again.',
  );
}
