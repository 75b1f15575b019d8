import type { ConsumerView, SunsetView, VersionsView } from '../../features/consumers/views.ts';
import { contractPath } from '../../http/url.ts';
import { formatInstant } from '../../time/instant.ts';
import { callDaemon } from '../shared/client.ts';
import { indent, paint, plain, relativeTime, report, table, type Formatted } from '../shared/output.ts';

export async function versions(
  id: string,
  version: string | undefined,
  options: Formatted & { limit: string },
): Promise<void> {
  const path = `${contractPath(id)}/versions`;
  if (version !== undefined) {
    const one = await callDaemon<{ source: string }>('GET', `${path}/${encodeURIComponent(version)}`);
    report(options, one, () => [one.source.replace(/\n$/, '')]);
    return;
  }
  const view = await callDaemon<VersionsView>('GET', path, { query: { limit: options.limit } });
  const older = view.running && !view.versions.some(({ current }) => current) ? [view.running] : [];
  const rows = [...view.versions, ...older].map(({ version, digest, loadedAt, current }) => [
    plain(version),
    digest.slice(0, 12),
    formatInstant(loadedAt),
    current ? 'running' : '',
  ]);
  report(options, view, () => [
    ...table(['VERSION', 'DIGEST', 'LOADED', ''], rows),
    ...(view.supersedes === null ? [] : [plain(`It supersedes ${view.supersedes}.`)]),
    ...view.supersededBy.map((successor) => plain(`It is superseded by ${successor}.`)),
  ]);
}

async function showConsumers(options: Formatted, ...request: Parameters<typeof callDaemon>): Promise<void> {
  const view = await callDaemon<{ consumers: ConsumerView[] }>(...request);
  const rows = view.consumers.map(({ name, source, versions, columns, acknowledged, notify, channel, behind }) =>
    [
      name,
      `${versions ?? 'any'}${behind ? ' (behind)' : ''}`,
      columns?.join(', ') ?? 'any',
      acknowledged ?? '-',
      [notify, channel].filter(Boolean).join(' ') || 'with the owners',
      source,
    ].map(plain),
  );
  report(options, view, () =>
    rows.length > 0
      ? table(['CONSUMER', 'VERSIONS', 'COLUMNS', 'ACKNOWLEDGED', 'TOLD', 'SOURCE'], rows)
      : ['It has no consumers.'],
  );
}

type Reasoned = Formatted & { reason?: string };
const consumerPath = (id: string, name: string): string => `${contractPath(id)}/consumers/${encodeURIComponent(name)}`;

export function consumers(id: string, options: Formatted): Promise<void> {
  return showConsumers(options, 'GET', `${contractPath(id)}/consumers`);
}

export function subscribe(
  id: string,
  name: string,
  options: Reasoned & { versions?: string; columns?: string; notify?: string; channel?: string },
): Promise<void> {
  const { versions, notify, channel, reason } = options;
  const columns = options.columns?.split(',').flatMap((column) => column.trim() || []);
  return showConsumers(options, 'PUT', consumerPath(id, name), {
    body: { versions, columns, notify, channel, reason },
  });
}

export function unsubscribe(id: string, name: string, options: Reasoned): Promise<void> {
  return showConsumers(options, 'DELETE', consumerPath(id, name), { body: { reason: options.reason } });
}

export function acknowledge(id: string, name: string, version: string, options: Reasoned): Promise<void> {
  return showConsumers(options, 'POST', `${consumerPath(id, name)}/acknowledge`, {
    body: { version, reason: options.reason },
  });
}

export async function sunsets(id: string, options: Formatted): Promise<void> {
  const view = await callDaemon<{ sunsets: SunsetView[] }>('GET', `${contractPath(id)}/sunsets`);
  const lines = view.sunsets.flatMap(({ subject, date, replacement, notMoved, readers, readersNote }) => [
    `${paint('bold', plain(subject))}  ${date === null ? 'no sunset date' : `sunset ${formatInstant(date)}, ${relativeTime(date)}`}`,
    ...indent(
      [
        ...(replacement === null ? [] : [`Move to ${replacement}.`]),
        notMoved.length > 0 ? `Not moved: ${notMoved.join(', ')}.` : 'No subscribed consumer depends on it.',
        ...(readers ? [`Read by ${readers.map(({ login, queries }) => `${login} (${queries})`).join(', ')}.`] : []),
        readersNote,
      ].map(plain),
    ),
  ]);
  report(options, view, () => (lines.length > 0 ? lines : ['Nothing in it is deprecated.']));
}
