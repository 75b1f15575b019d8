/** The thread in which PGlite runs, since its queries block the event loop. It answers each message with one. */
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { PGlite } from '@electric-sql/pglite';

const SETTINGS = ['shared_buffers=16MB', 'min_wal_size=32MB', 'max_wal_size=64MB', 'timezone=UTC'];

const port = parentPort as MessagePort;

async function start(dataDir: string): Promise<PGlite> {
  let complaint = '';
  try {
    return await PGlite.create({
      dataDir: `file://${dataDir}`,
      startParams: [...PGlite.defaultStartParams, ...SETTINGS.flatMap((setting) => ['-c', setting])],
      onStderr(line) {
        complaint = /(?:FATAL|PANIC): +(.*)/.exec(line)?.[1] ?? complaint;
        return false;
      },
    });
  } catch (cause) {
    throw new Error(complaint || (cause as Error).message, { cause });
  }
}

const database = await start(workerData as string);

async function answer(request: Uint8Array | 'stop'): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  if (request === 'stop') await database.close();
  // The plain `execProtocolRaw` also parses every reply, and keeps them all.
  else await database.execProtocolRawStream(request, { onRawData: (bytes) => chunks.push(bytes.slice()) });
  return Buffer.concat(chunks);
}

port.on('message', (request: Uint8Array | 'stop') => {
  void answer(request).then((reply) => port.postMessage(reply));
});
port.postMessage(new Uint8Array());
