import { InputError } from '../../contract/problem.ts';
import { contractPath } from '../../http/url.ts';
import { shellWord } from '../../text/words.ts';
import { formatInstant } from '../../time/instant.ts';
import { renderContract } from '../render/contracts.ts';
import { renderGate } from '../render/gate.ts';
import { Client, isOne, type Selection } from '../shared/client.ts';
import { plain, report, type ExitCode, type Formatted } from '../shared/output.ts';
import {
  askGates,
  endLoads,
  exitCodeOfGates,
  exitCodeOfRuns,
  startLoads,
  waitForEach,
  type Finished,
  type GateQuestion,
} from '../shared/pipeline.ts';
import { lastRunOf } from './status.ts';

export async function gate(names: string[], options: Formatted & Selection & GateQuestion): Promise<ExitCode> {
  const client = new Client();
  const gates = await askGates(client, await idsOf(client, names, options), options);
  report(options, isOne(names, options, gates) ? gates[0] : { gates }, () => gates.flatMap(renderGate));
  return exitCodeOfGates(gates);
}

interface RunOptions extends Formatted, Selection {
  verbose: boolean;
  wait: number;
}

export async function run(names: string[], options: RunOptions): Promise<ExitCode> {
  const client = new Client();
  const selected = await client.select(names, options);
  // A retired contract that a tag brings along is no reason to run none. One that is named is refused by the daemon.
  const ids = selected.filter(({ id, nextRunAt }) => nextRunAt !== null || names.includes(id)).map(({ id }) => id);
  if (ids.length === 0) throw new InputError('No contract that matches has a check that can run.');
  const runs = await waitForEach<Finished>(client, ids, 'POST', (id) => `${contractPath(id)}/runs`, options);
  return reportRuns(runs, isOne(names, options, selected), options);
}

interface LoadOptions extends RunOptions {
  name: string;
  for?: number;
  failed: boolean;
}

export async function load(step: string, names: string[], options: LoadOptions): Promise<ExitCode | undefined> {
  if (step !== 'start' && step !== 'end') throw new InputError('Give start or end, and then contracts or tables.');
  if (step === 'start' ? options.failed : options.for !== undefined)
    throw new InputError('--for goes only with start, and --failed only with end.');
  const client = new Client();
  const ids = await idsOf(client, names, options);
  if (step === 'end') return reportRuns(await endLoads(client, ids, options), isOne(names, options, ids), options);

  const contracts = await startLoads(client, ids, options);
  report(options, isOne(names, options, ids) ? contracts[0] : { contracts }, () =>
    contracts.map(({ id, loads }) => {
      const until = Math.max(...loads.map((each) => Date.parse(each.until)));
      return plain(`${id} is checked when its load ends, or at ${formatInstant(until)}.`);
    }),
  );
  return undefined;
}

async function idsOf(client: Client, names: string[], selection: Selection): Promise<string[]> {
  return (await client.select(names, selection)).map(({ id }) => id);
}

async function reportRuns(runs: Finished[], one: boolean, options: RunOptions): Promise<ExitCode> {
  const whyNot = ({ id, loads }: Finished): string =>
    loads.length > 0
      ? `${id} is checked when its other loads end: ${loads.map(({ name }) => name).join(', ')}.`
      : `The run is queued, but has not finished. See it later with: tripline status ${shellWord(id)}`;
  if (one && runs[0]?.finished === false) throw new Error(whyNot(runs[0]));

  const told = await Promise.all(runs.map(async (each) => ({ each, ...(await lastRunOf(each.id, options.verbose)) })));
  const contracts = told.map(({ each, lastRun }) => ({ ...each, lastRun }));
  report(options, one ? contracts[0] : { contracts }, () =>
    told.flatMap(({ each, lines }, index) => [
      ...(index > 0 ? [''] : []),
      ...(each.finished ? [...renderContract(each, options.verbose), ...lines] : [plain(whyNot(each))]),
    ]),
  );
  return exitCodeOfRuns(runs);
}
