import { resolve } from 'node:path';
import type { Duplex } from 'node:stream';
import { Backend, stopped } from './backend.ts';
import { Bridge, hangUp } from './bridge.ts';
import { claimFolder, damaged } from './folder.ts';

/** PGlite cannot cancel a statement, so one that outlasts this at shutdown loses its thread. */
const SHUTDOWN_MS = 10_000;

export interface Database {
  /** Serves a PostgreSQL client as the role that it names. With a `password`, the client must give it. */
  accept(client: Duplex, password?: string): void;
  close(): Promise<void>;
}

/** Opens the PGlite in a folder. If its thread dies, open connections fail and the next one starts it again. */
export async function openDatabase(path: string): Promise<Database> {
  const folder = resolve(path);
  const claim = await claimFolder(folder);
  const start = async (): Promise<{ backend: Backend; bridge: Bridge }> => {
    const backend = await Backend.start(claim.dataDir);
    return { backend, bridge: new Bridge(backend) };
  };

  let current = await start().catch((error: unknown) => {
    claim.release();
    throw damaged(folder, (error as Error).message);
  });
  let restarting: Promise<void> | undefined;
  let closing: Promise<void> | undefined;

  async function restart(): Promise<void> {
    try {
      await current.backend.exited;
      current = await start();
    } finally {
      restarting = undefined;
    }
  }

  async function serve(client: Duplex, password?: string): Promise<void> {
    if (current.backend.ended && !closing) await (restarting ??= restart());
    if (closing) hangUp(client, stopped());
    else await current.bridge.serve(client, password);
  }

  async function close(): Promise<void> {
    await restarting?.catch(() => undefined);
    const timer = setTimeout(() => void current.backend.kill(), SHUTDOWN_MS);
    await current.bridge.close();
    clearTimeout(timer);
    await current.backend.exited;
    claim.release();
  }

  return {
    accept(client, password) {
      // A broken connection shows as the end of its messages.
      client.on('error', () => undefined);
      serve(client, password).catch((error: unknown) => hangUp(client, stopped(`: ${(error as Error).message}`)));
    },
    close: () => (closing ??= close()),
  };
}
