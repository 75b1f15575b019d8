import { auditCsv } from '../../loop/audit-csv.ts';
import type { IncidentView } from '../../loop/incident-views.ts';
import { describeDuration, describeLength } from '../../loop/post-mortem.ts';
import type { EntryView } from '../../loop/views.ts';
import { describeEntry } from '../../loop/wording.ts';
import { listFirst } from '../../text/lists.ts';
import { formatInstant } from '../../time/instant.ts';
import { callDaemon, Client } from '../shared/client.ts';
import { paint, plain, remark, report, table, type Formatted } from '../shared/output.ts';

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
  const pages = new Client().pages<{ incidents: IncidentView[] }>('/incidents', query, options.limit ?? USUAL_LIMIT);
  const { items, next } = await gather(pages, (page) => page.incidents);
  const rows = items.map((incident) => {
    const { id, contract, openedAt, resolution, holding, blockedSeconds, failures } = incident;
    const [first, ...others] = failures;
    return [
      String(id),
      plain(contract),
      (resolution === null ? paint('red', 'open') : paint(resolution === 'repaired' ? 'green' : 'yellow', resolution)) +
        (holding > 0 ? paint('red', `, holds ${holding} downstream`) : ''),
      formatInstant(openedAt),
      describeDuration(incident, Date.now()),
      describeLength(blockedSeconds),
      plain(
        first
          ? `${first.id}: ${first.message}${others.length > 0 ? ` (and ${others.length} more)` : ''}`
          : 'an adopted block',
      ),
    ];
  });
  report(options, { incidents: items, next }, () =>
    rows.length === 0
      ? ['No incidents.']
      : [...table(['ID', 'CONTRACT', 'STATE', 'OPENED', 'LASTED', 'BLOCKED', 'CAUSE'], rows), ...more(next)],
  );
}

type AuditOptions = Listing & Partial<Record<'action' | 'actor' | 'from' | 'to', string>>;

export async function audit(contract: string | undefined, options: AuditOptions): Promise<void> {
  const { action, actor, from, to, format } = options;
  const most = options.limit ?? (format === 'csv' ? Infinity : USUAL_LIMIT);
  const pages = new Client().pages<{ entries: EntryView[] }>('/audit', { contract, action, actor, from, to }, most);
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
