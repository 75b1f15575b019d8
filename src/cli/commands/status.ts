import pLimit from 'p-limit';
import { InputError } from '../../contract/problem.ts';
import type { Filter } from '../../features/search/select.ts';
import type { SearchView } from '../../features/search/views.ts';
import { describeLead, describeOutage } from '../../features/search/wording.ts';
import { contractPath } from '../../http/url.ts';
import { auditCsv } from '../../loop/audit-csv.ts';
import type { RecordedRun } from '../../loop/runs/queries.ts';
import { FACETS } from '../../loop/standing.ts';
import type {
  CallerView,
  ContractDetail,
  ContractView,
  EntryView,
  IncidentView,
  OverviewView,
} from '../../loop/views.ts';
import { describeEntry } from '../../loop/wording.ts';
import { listFirst } from '../../text/lists.ts';
import { formatDuration } from '../../time/duration.ts';
import { formatInstant } from '../../time/instant.ts';
import { renderContract, renderContracts, renderOverview } from '../render/contracts.ts';
import { renderRun } from '../render/queries.ts';
import { AT_ONCE, callDaemon, Client, UnknownToDaemon, type Call } from '../shared/client.ts';
import { paint, plain, relativeTime, remark, report, table, type Formatted } from '../shared/output.ts';

const LARGEST_PAGE = 1000;

/** The pages of a list, up to `most` items. */
async function* pagesOf<Page>(
  path: string,
  query: Call['query'],
  most = Infinity,
): AsyncGenerator<Page & { next: string | null }> {
  const client = new Client();
  let cursor: string | undefined;
  for (let left = most; left > 0; left -= LARGEST_PAGE) {
    const paged = { ...query, limit: Math.min(left, LARGEST_PAGE), cursor };
    const page = await client.call<Page & { next: string | null }>('GET', path, { query: paged });
    yield page;
    if (page.next === null) return;
    cursor = page.next;
  }
}

type Found = Pick<SearchView, 'contracts' | 'leads' | 'outages'>;

async function search(filter: Filter): Promise<Found> {
  const found: Found = { contracts: [], leads: [], outages: [] };
  for await (const { contracts, leads, outages } of pagesOf<Found>('/search', { ...filter, order: 'id' })) {
    found.contracts.push(...contracts);
    found.leads.push(...leads);
    found.outages = outages;
  }
  return found;
}

/** An id comes before the name of a table or a view. */
async function named(name: string): Promise<Omit<Found, 'outages'>> {
  try {
    return { contracts: [await callDaemon<ContractView>('GET', contractPath(name))], leads: [] };
  } catch (error) {
    if (!(error instanceof UnknownToDaemon)) throw error;
    const found = await search({ table: name });
    if (found.contracts.length > 0) return found;
    throw new UnknownToDaemon(`There is no contract with the id "${name}", and none on a table of that name.`);
  }
}

async function find(names: string[], filter: Filter | undefined): Promise<Found> {
  if (names.length === 0) return search(filter ?? {});
  const [each, passing] = [await pLimit(AT_ONCE).map(names, named), filter && (await search(filter))];
  const ids = passing && new Set(passing.contracts.map(({ id }) => id));
  const contracts = new Map(each.flatMap((found) => found.contracts).map((view) => [view.id, view]));
  return {
    contracts: [...contracts.values()].filter(({ id }) => ids?.has(id) ?? true),
    leads: each.flatMap(({ leads }) => leads).filter(({ contract }) => ids?.has(contract) ?? true),
    outages: passing?.outages ?? [],
  };
}

function renderFindings({ outages, leads }: Found): string[] {
  return [
    ...outages.map((each) =>
      paint('magenta', plain(`${describeOutage(each)} That began ${relativeTime(each.since)}. ${each.fault}`)),
    ),
    ...leads.map((lead) => plain(describeLead(lead))),
  ].flatMap((line) => [line, '']);
}

export async function status(names: string[], options: Formatted & Filter & { verbose: boolean }): Promise<void> {
  const given = [...FACETS, 'state' as const].filter((key) => options[key] !== undefined);
  const filter = given.length > 0 ? Object.fromEntries(given.map((key) => [key, options[key]])) : undefined;
  const overview = await callDaemon<OverviewView>('GET', '/overview');
  const found = await find(names, filter);
  const [only, ...others] = found.contracts;
  if (only && others.length === 0 && names.length === 1 && !filter) {
    const detail = await callDaemon<ContractDetail>('GET', contractPath(only.id));
    const { lastRun, lines } = await lastRunOf(only.id, options.verbose);
    report(options, { ...detail, lastRun, leads: found.leads }, () => [
      ...renderOverview({ ...overview, problems: [] }),
      ...renderFindings(found),
      ...renderContract(detail, options.verbose),
      ...lines,
    ]);
    return;
  }
  // That no contract is in a state is an answer. That none has an owner or a tag is likelier a typo.
  if (!only && filter && !(await isOnlyStateAmiss(names, filter))) throw new InputError('No contract matches.');
  const none = filter ? 'No contract is in that state.' : await whyNoContracts(only);
  report(options, { ...found, ...overview }, () => [
    ...renderFindings(found),
    ...renderOverview(overview),
    ...(only || none === undefined ? renderContracts(found.contracts) : [none]),
  ]);
}

async function isOnlyStateAmiss(names: string[], { state, ...rest }: Filter): Promise<boolean> {
  if (state === undefined) return false;
  if (Object.keys(rest).length === 0) return true;
  return (await find(names, rest)).contracts.length > 0;
}

/** A token's domains may be why it sees none. */
async function whyNoContracts(first: ContractView | undefined): Promise<string | undefined> {
  const domains = first ? undefined : (await callDaemon<CallerView>('GET', '/me')).domains;
  return domains && plain(`No contract is in this token's domains: ${domains.join(', ')}.`);
}

interface Listing extends Formatted {
  /** Infinity for all. */
  limit?: number;
}

const USUAL_LIMIT = 100;
const MOST_CHOICES = 100;

async function gather<Page, Item>(
  pages: AsyncIterable<Page & { next: string | null }>,
  itemsOf: (page: Page) => Item[],
): Promise<{ items: Item[]; next: string | null }> {
  const items: Item[] = [];
  let next: string | null = null;
  for await (const page of pages) {
    items.push(...itemsOf(page));
    next = page.next;
  }
  return { items, next };
}

const more = (next: string | null): string[] =>
  next === null ? [] : [paint('dim', 'There are older ones: give a higher --limit, or --limit all.')];

export async function incidents(contract: string | undefined, options: Listing & { open: boolean }): Promise<void> {
  const query = { contract, state: options.open ? 'open' : undefined };
  const pages = pagesOf<{ incidents: IncidentView[] }>('/incidents', query, options.limit ?? USUAL_LIMIT);
  const { items, next } = await gather(pages, (page) => page.incidents);
  const rows = items.map(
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
  report(options, { incidents: items, next }, () =>
    rows.length === 0
      ? ['No incidents.']
      : [...table(['ID', 'CONTRACT', 'STATE', 'OPENED', 'LASTED', 'CAUSE'], rows), ...more(next)],
  );
}

type AuditOptions = Listing & Partial<Record<'action' | 'actor' | 'from' | 'to', string>>;

export async function audit(contract: string | undefined, options: AuditOptions): Promise<void> {
  const { action, actor, from, to, format } = options;
  const most = options.limit ?? (format === 'csv' ? Infinity : USUAL_LIMIT);
  const pages = pagesOf<{ entries: EntryView[] }>('/audit', { contract, action, actor, from, to }, most);
  await warnOfUnknown(options);
  if (format === 'csv') {
    for await (const text of auditCsv(pages)) {
      // A reader that has seen enough, such as `head`, makes the write fail.
      if (await new Promise((done) => process.stdout.write(text, done))) return;
    }
    return;
  }
  const { items, next } = await gather(pages, (page) => page.entries);
  const rows = items.map(({ at, contract, actor, action, message, heldBy, reason }) =>
    [
      formatInstant(at),
      contract ?? '',
      actor,
      action,
      describeEntry({ message, heldBy }) + (reason === null ? '' : ` Reason: ${reason}`),
    ].map(plain),
  );
  report(options, { entries: items, next }, () =>
    rows.length === 0
      ? ['No entries.']
      : [...table(['TIME', 'CONTRACT', 'ACTOR', 'ACTION', 'DETAIL'], rows), ...more(next)],
  );
}

/** A mistyped filter would read as if nothing of the kind had happened. */
async function warnOfUnknown({ action, actor }: AuditOptions): Promise<void> {
  if ((action ?? actor) === undefined) return;
  const { actions, actors } = await callDaemon<Record<'actions' | 'actors', string[]>>('GET', '/audit/choices');
  const warn = (what: string, value: string, known: string[]): void => {
    if (!known.includes(value))
      remark(`No entry has the ${what} "${value}". The log has: ${listFirst(MOST_CHOICES, known)}.`);
  };
  for (const each of action?.split(',') ?? []) warn('action', each.trim(), actions);
  if (actor !== undefined) warn('actor', actor, actors);
}

/** What `--verbose` adds to a contract's status: its latest run's queries, as JSON and as lines. */
export async function lastRunOf(id: string, verbose: boolean): Promise<{ lastRun?: RecordedRun; lines: string[] }> {
  if (!verbose) return { lines: [] };
  const path = `${contractPath(id)}/runs`;
  const [lastRun] = (await callDaemon<{ runs: RecordedRun[] }>('GET', path, { query: { limit: '1' } })).runs;
  return { lastRun, lines: lastRun ? renderRun(lastRun) : [] };
}
