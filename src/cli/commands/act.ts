import pLimit from 'p-limit';
import { InputError } from '../../contract/problem.ts';
import type { EnforcerGrant } from '../../operations/release.ts';
import type { ContractDetail, ContractView, OverviewView } from '../../operations/views.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { MINUTE } from '../../time/duration.ts';
import { Client, contractPath } from '../client.ts';
import { EXIT, exitCodeOf } from '../exit.ts';
import type { ExitCode } from '../exit.ts';
import { plain, remark, report, shellWord, table } from '../output.ts';
import type { Formatted } from '../output.ts';
import { renderAccess, renderContract, renderOverview } from '../render/contracts.ts';

export async function run(id: string, options: Formatted & { verbose: boolean; wait: number }): Promise<ExitCode> {
  const call = { query: { wait: `${options.wait}ms` }, timeout: options.wait + MINUTE };
  const detail = await new Client().call<ContractDetail & { finished: boolean }>(
    'POST',
    `${contractPath(id)}/runs`,
    call,
  );
  if (!detail.finished)
    throw new Error(`The run is queued, but has not finished. See it later with: tripline status ${shellWord(id)}`);
  report(options, detail, () => renderContract(detail, options.verbose));
  return exitCodeOf(detail.results);
}

export interface Selection {
  owner?: string;
  tag?: string;
  all: boolean;
}

export interface OverrideOptions extends Formatted, Selection {
  reason?: string;
  for?: string;
}

/** Which of the selected contracts each action has anything to do with. */
const AFFECTED = new Map<string, (view: ContractView) => boolean>([
  ['allow', ({ state, override }) => state !== 'healthy' || override !== null],
  ['block', ({ mode }) => mode === 'enforce'],
  ['clear', ({ override, releasedBy }) => override !== null || releasedBy !== null],
]);

export async function override(words: string[], options: OverrideOptions): Promise<ExitCode> {
  const [action = '', id, ...extra] = words.toReversed();
  const affected = AFFECTED.get(action);
  const selects = options.all || options.owner !== undefined || options.tag !== undefined;
  if (!affected || extra.length > 0 || selects === (id !== undefined)) {
    throw new InputError('Give a contract (or --owner, --tag or --all), and then allow, block or clear.');
  }
  if (action !== 'clear' && (options.reason === undefined || options.for === undefined)) {
    throw new InputError('An override needs --reason TEXT, and --for with how long it lasts, such as 2h.');
  }

  const client = new Client();
  const body = { access: action, reason: options.reason, for: options.for };
  const apply = (contract: string): Promise<ContractDetail> =>
    action === 'clear'
      ? client.call('DELETE', `${contractPath(contract)}/override`)
      : client.call('PUT', `${contractPath(contract)}/override`, { body });
  if (id !== undefined) {
    const detail = await apply(id);
    report(options, detail, () => renderAccess(detail));
    return exitCodeOfAccess([detail]);
  }

  const selected = await client.contracts(options);
  if (selected.length === 0) throw new InputError('No contract matches.');
  const { done, failed } = await applyToEach(selected.filter(affected), apply);
  // Each reply names the contracts that still held its tables at that moment, so all are read again.
  const contracts = (await client.contracts(options)).filter((view) => done.has(view.id));
  report(options, { contracts }, () =>
    contracts.length > 0 ? contracts.flatMap(renderAccess) : [`Nothing to ${action}.`],
  );
  return failed ? EXIT.noVerdict : exitCodeOfAccess(contracts);
}

const AT_ONCE = 10;

/** One contract that fails does not keep the others from their turn. */
async function applyToEach(
  views: ContractView[],
  apply: (id: string) => Promise<unknown>,
): Promise<{ done: Set<string>; failed: boolean }> {
  const done = new Set<string>();
  await pLimit(AT_ONCE).map(views, ({ id }) =>
    apply(id).then(
      () => done.add(id),
      (error: unknown) => remark(`${id}: ${describeError(error)}`),
    ),
  );
  return { done, failed: done.size < views.length };
}

function exitCodeOfAccess(views: ContractView[]): ExitCode {
  return views.some(({ enforcement }) => enforcement.some(({ status }) => status === 'failed'))
    ? EXIT.noVerdict
    : EXIT.ok;
}

export async function pause(options: Formatted & { reason: string }): Promise<ExitCode> {
  const overview = await new Client().call<OverviewView>('PUT', '/pause', { body: { reason: options.reason } });
  report(options, overview, () => [
    ...renderOverview({ ...overview, problems: [] }),
    'Blocks already in place stay. End the pause with: tripline resume',
  ]);
  return EXIT.ok;
}

export async function resume(options: Formatted): Promise<ExitCode> {
  const overview = await new Client().call<OverviewView>('DELETE', '/pause');
  report(options, overview, () => ['Automatic blocks are applied again, those that were withheld included.']);
  return EXIT.ok;
}

export async function grants(id: string, options: Formatted & { forget?: string }): Promise<ExitCode> {
  const { forget } = options;
  const path = `${contractPath(id)}/grants${forget === undefined ? '' : `/${encodeURIComponent(forget)}`}`;
  const reply = await new Client().call<{ grants: EnforcerGrant[] }>(forget === undefined ? 'GET' : 'DELETE', path);
  const rows = reply.grants.map(({ enforcer, table, column = '(all)', grantee }) =>
    [enforcer, table, column, grantee].map(plain),
  );
  report(options, reply, () =>
    rows.length === 0
      ? ['No grants are held.']
      : [
          `A restore will ${forget === undefined ? '' : 'no longer '}give back:`,
          ...table(['ENFORCER', 'TABLE', 'COLUMN', 'ROLE'], rows),
        ],
  );
  return EXIT.ok;
}
