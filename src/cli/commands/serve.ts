import { once } from 'node:events';
import { createApi } from '../../api/server.ts';
import { serveConsole } from '../../console/serve.ts';
import { InputError } from '../../contract/problem.ts';
import { startWorker } from '../../fleet/worker.ts';
import { stampFiles } from '../../operations/inventory.ts';
import type { Runtime } from '../../operations/runtime.ts';
import { createLog } from '../../telemetry/log.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { VERSION } from '../../telemetry/version.ts';
import { EXIT } from '../exit.ts';
import type { ExitCode } from '../exit.ts';
import { withConfig, withRuntime } from '../runtime.ts';
import type { Configured } from '../runtime.ts';

export function serve(options: Configured): Promise<ExitCode> {
  return withConfig(options, async (config) => {
    // A wrong path is worth knowing before the store's slow first start.
    await stampFiles(config);
    const log = createLog(config.logLevel);
    log.info({ version: VERSION, store: 'folder' in config.store ? config.store.folder : 'server' }, 'Starting.');
    await withRuntime(config, log, runUntilSignalled);
    log.info('Stopped. Access stays as it is.');
    return EXIT.ok;
  });
}

async function runUntilSignalled(runtime: Runtime): Promise<void> {
  const { config, log } = runtime;
  // Each listener fires once, so a repeated signal ends the process at once.
  const signalled = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  const api = await createApi(runtime);
  await serveConsole(api);
  const worker = await startWorker(runtime);
  try {
    const address = await api.listen(config.listen).catch((error: unknown) => {
      throw new InputError([
        {
          file: config.file,
          message: `Cannot listen: ${describeError(error)}.`,
          remedy: 'Set another address under listen.',
        },
      ]);
    });
    log.info({ address }, 'Listening.');
    await signalled;
    log.info('Stopping.');
  } finally {
    await Promise.all([api.close(), worker.stop()]);
  }
}
