import { InputError } from '../../contract/problem.ts';
import { contractPath } from '../../http/url.ts';
import type { RecordedRun } from '../../loop/runs/queries.ts';
import type { ContractDetail, EntryView, IncidentView, OverviewView } from '../../loop/views.ts';
import { describeEntry } from '../../loop/wording.ts';
import { formatDuration } from '../../time/duration.ts';
import { formatInstant } from '../../time/instant.ts';
import { renderContract, renderContracts, renderOverview } from '../render/contracts.ts';
import { renderRun } from '../render/queries.ts';
import { callDaemon, Client, isOne, type Selection } from '../shared/client.ts';
import { paint, plain, report, table, type Formatted } from '../shared/output.ts';

export async function status(names: string[], options: Formatted & Selection & { verbose: boolean }): Promise<void> {
  const client = new Client();
  const overview = await client.call<OverviewView>('GET', '/overview');
  const contracts = names.length > 0 ? await client.select(names, options) : await client.contracts(options);
  const [only] = contracts;
  if (!only || !isOne(names, options, contracts)) {
    if (!only && (options.owner ?? options.tag) !== undefined) throw new InputError('No contract matches.');
    report(options, { contracts, ...overview }, () => [...renderOverview(overview), ...renderContracts(contracts)]);
  } else {
    const detail = await client.call<ContractDetail>('GET', contractPath(only.id));
    const { lastRun, lines } = await lastRunOf(only.id, options.verbose);
    report(options, { ...detail, lastRun }, () => [
      ...renderOverview({ ...overview, problems: [] }),
      ...renderContract(detail, options.verbose),
      ...lines,
    ]);
  }
}

interface Listing extends Formatted {
  limit: string;
}

const more = (next: string | null): string[] =>
  next === null ? [] : [paint('dim', 'There are older ones: raise --limit.')];

export async function incidents(contract: string | undefined, options: Listing & { open: boolean }): Promise<void> {
  const query = { contract, state: options.open ? 'open' : undefined, limit: options.limit };
  const page = await callDaemon<{ incidents: IncidentView[]; next: string | null }>('GET', '/incidents', { query });
  const rows = page.incidents.map(
    ({ id, contract, openedAt, resolvedAt, resolution, holding, failures: [first, ...others] }) => [
      String(id),
      plain(contract),
      (resolution === null ? paint('red', 'open') : paint('green', resolution)) +
        (holding > 0 ? paint('red', `, holds ${holding} downstream`) : ''),
      formatInstant(openedAt),
      formatDuration((resolvedAt === null ? Date.now() : Date.parse(resolvedAt)) - Date.parse(openedAt)),
      plain(
        first
          ? `${first.id}: ${first.message}${others.length > 0 ? ` (and ${others.length} more)` : ''}`
          : 'an adopted block',
      ),
    ],
  );
  report(options, page, () =>
    rows.length === 0
      ? ['No incidents.']
      : [...table(['ID', 'CONTRACT', 'STATE', 'OPENED', 'LASTED', 'CAUSE'], rows), ...more(page.next)],
  );
}

export async function audit(contract: string | undefined, options: Listing): Promise<void> {
  const query = { contract, limit: options.limit };
  const page = await callDaemon<{ entries: EntryView[]; next: string | null }>('GET', '/audit', { query });
  const rows = page.entries.map(({ at, contract, actor, action, message, heldBy, reason }) =>
    [
      formatInstant(at),
      contract ?? '',
      actor,
      action,
      describeEntry({ message, heldBy }) + (reason === null ? '' : ` Reason: ${reason}`),
    ].map(plain),
  );
  report(options, page, () =>
    rows.length === 0
      ? ['No entries.']
      : [...table(['TIME', 'CONTRACT', 'ACTOR', 'ACTION', 'DETAIL'], rows), ...more(page.next)],
  );
}

/** What `--verbose` adds to a contract's status: its latest run's queries, as JSON and as lines. */
export async function lastRunOf(id: string, verbose: boolean): Promise<{ lastRun?: RecordedRun; lines: string[] }> {
  if (!verbose) return { lines: [] };
  const path = `${contractPath(id)}/runs`;
  const [lastRun] = (await callDaemon<{ runs: RecordedRun[] }>('GET', path, { query: { limit: '1' } })).runs;
  return { lastRun, lines: lastRun ? renderRun(lastRun) : [] };
}
