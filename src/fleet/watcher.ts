import { isDeepStrictEqual } from 'node:util';
import { inventoryReader, stampFiles } from '../operations/inventory.ts';
import type { Runtime } from '../operations/runtime.ts';
import { syncContracts } from '../operations/sync.ts';

/** A large folder is scanned less often, so that watching takes at most this share of the time. */
const DUTY = 0.05;

/**
 * Loads the contracts, and returns a function that loads them again if they have changed. It polls, because
 * Kubernetes and git-sync swap symlinks, which file events miss.
 */
export async function watchContracts(runtime: Runtime): Promise<() => Promise<void>> {
  const read = inventoryReader(runtime.config);
  let loaded = await stampFiles(runtime.config);
  let seen = loaded;
  let restUntil = 0;
  await syncContracts(runtime, await read(loaded));

  return async () => {
    const started = performance.now();
    if (started < restUntil) return;
    const stamps = await stampFiles(runtime.config);
    // Only a folder that looks the same twice is read, so a half-written file or checkout is never judged.
    const settled = isDeepStrictEqual(stamps, seen);
    seen = stamps;
    restUntil = settled ? started + (performance.now() - started) / DUTY : 0;
    if (!settled || isDeepStrictEqual(stamps, loaded)) return;
    await syncContracts(runtime, await read(stamps));
    loaded = stamps;
  };
}
