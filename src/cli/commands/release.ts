import { existsSync } from 'node:fs';
import { userInfo } from 'node:os';
import type { Config } from '../../config/config.ts';
import { InputError } from '../../contract/problem.ts';
import { recordRelease, releaseHolds } from '../../operations/release.ts';
import { Refusal } from '../../operations/runtime.ts';
import { StoreInUseError } from '../../store/embedded/embedded.ts';
import { createLog } from '../../telemetry/log.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { Client, UnknownToDaemon } from '../client.ts';
import { EXIT } from '../exit.ts';
import type { ExitCode } from '../exit.ts';
import { paint, plain, report } from '../output.ts';
import type { Formatted } from '../output.ts';
import { withConfig, withRuntime } from '../runtime.ts';
import type { Configured } from '../runtime.ts';

export function release(
  contract: string | undefined,
  options: Configured & Formatted & { all: boolean },
): Promise<ExitCode> {
  if ((contract !== undefined) === options.all) throw new InputError('Name one contract, or give --all.');
  return withConfig(options, async (config) => {
    // The store hears first, so that a running daemon does not take the restored grants for tampering.
    const recorded = await record(config, contract).catch((error: unknown) =>
      error instanceof Error ? error : new Error(String(error)),
    );
    const released = await releaseHolds(config, contract);
    const unknown = recorded instanceof Refusal || recorded instanceof UnknownToDaemon;
    if (unknown && released.length === 0) throw new InputError(recorded.message);

    const [breakers, fault] = recorded instanceof Error ? [[], describeError(recorded)] : [recorded, undefined];
    report(options, { released, recorded: fault === undefined, breakers, fault }, () => [
      ...released.map(({ enforcer, contract, status, detail }) => {
        const outcome = status === 'enforced' ? paint('green', 'released') : paint('red', status);
        return `${outcome}  ${plain([contract, `at ${enforcer}: ${detail}`].filter(Boolean).join(' '))}`;
      }),
      ...(released.length === 0 ? [`No enforcer holds a block${breakers.length > 0 ? ' any more' : ''}.`] : []),
      ...(breakers.length > 0
        ? [`Recorded in the store, so only a new failure blocks again: ${plain(breakers.join(', '))}.`]
        : []),
      ...(fault === undefined
        ? []
        : [
            paint(
              'yellow',
              `Not recorded in the store, so a daemon will block again while the checks fail. ${plain(fault)}`,
            ),
          ]),
    ]);
    return released.every(({ status }) => status === 'enforced') ? EXIT.ok : EXIT.noVerdict;
  });
}

async function record(config: Config, contract: string | undefined): Promise<string[]> {
  if ('folder' in config.store && !existsSync(config.store.folder))
    throw new Error(`There is no store in ${config.store.folder}.`);
  try {
    return await withRuntime(config, createLog('silent'), (runtime) => recordRelease(runtime, contract, actor()));
  } catch (error) {
    if (!(error instanceof StoreInUseError)) throw error;
  }

  // A daemon has the embedded store open, so it is on this machine, at the config's address.
  const operators = config.tokens.filter(({ role, domains }) => role === 'operator' && !domains);
  const { token } = operators.find(({ token }) => token === process.env.TRIPLINE_TOKEN) ?? operators[0] ?? {};
  const body = contract === undefined ? { all: true } : { contract };
  return (await new Client(config.localUrl, token).call<{ released: string[] }>('POST', '/releases', { body }))
    .released;
}

/** A container's user often has no name. */
function actor(): string {
  try {
    return `${userInfo().username} (tripline release)`;
  } catch {
    return 'tripline release';
  }
}
