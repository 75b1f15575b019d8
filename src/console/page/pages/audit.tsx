import type { JSX } from 'preact';
import { useContext, useState } from 'preact/hooks';
import type { EntryView } from '../../../loop/views.ts';
import { describeEntry } from '../../../loop/wording.ts';
import { DAY, MINUTE } from '../../../time/duration.ts';
import { SessionContext, toApiError, withQuery, type Query } from '../base/api.ts';
import { Badge } from '../base/atoms.tsx';
import { download } from '../base/download.ts';
import { fullTime } from '../base/format.ts';
import { useLive } from '../base/live.ts';
import { Empty, Loaded, OnlyContract, Pager, PageTitle, Table } from '../base/page.tsx';
import { link, replaceRoute } from '../base/route.ts';
import { PageZone } from '../base/zone.tsx';
import { Choice, partsOf } from '../parts/filters.tsx';
import { entryLabel } from '../parts/timeline.tsx';

const KEYS = ['contract', 'action', 'actor', 'from', 'to'] as const;
type Filter = Record<(typeof KEYS)[number], string | null>;

/** The page's days are those of UTC, and its last is included. The API judges any text that is no day. */
function endOf(day: string | null): string | null {
  const start = Date.parse(`${day ?? ''}T00:00Z`);
  return Number.isNaN(start) ? day : new Date(start + DAY).toISOString();
}

export function AuditPage({ query }: { query: URLSearchParams }): JSX.Element {
  const [filter, cursor] = [partsOf(query, KEYS), query.get('cursor')];
  const asked = { ...filter, to: endOf(filter.to) };
  const isBackwards = asked.from !== null && asked.to !== null && Date.parse(asked.from) >= Date.parse(asked.to);
  return (
    <>
      <PageTitle title="Audit log">
        <PageZone />
        <div class="title-action">{!isBackwards && <Export asked={asked} />}</div>
      </PageTitle>
      <OnlyContract id={filter.contract} all={link.audit({ ...filter, contract: null })} />
      <Filters filter={filter} />
      {isBackwards ? (
        <Empty title="The first day is after the last" />
      ) : (
        <Entries filter={filter} asked={asked} cursor={cursor} />
      )}
    </>
  );
}

function Export({ asked }: { asked: Query }): JSX.Element {
  const [busy, setBusy] = useState(false);
  const { announce } = useContext(SessionContext);
  async function save(): Promise<void> {
    if (busy) return;
    setBusy(true);
    await download(withQuery('audit.csv', asked), 'audit.csv').catch((error: unknown) =>
      announce(toApiError(error).message),
    );
    setBusy(false);
  }
  return (
    <button type="button" aria-disabled={busy} onClick={() => void save()}>
      Export CSV
    </button>
  );
}

function Filters({ filter }: { filter: Filter }): JSX.Element {
  const { actions = [], actors = [] } = useLive<Record<string, string[]>>('audit/choices', MINUTE).data ?? {};
  const set = (key: keyof Filter) => (value: string) => replaceRoute(link.audit({ ...filter, [key]: value }));
  const options = (values: string[]) => values.map((value) => ({ value, text: value }));
  const day = (key: 'from' | 'to', name: string): JSX.Element => (
    <label class={filter[key] === null ? 'field' : 'field chosen'}>
      {name}
      <input type="date" value={filter[key] ?? ''} onChange={(event) => set(key)(event.currentTarget.value)} />
    </label>
  );
  return (
    <div class="filters pairwise" role="group" aria-label="Filters">
      <Choice name="Action" value={filter.action} options={options(actions)} onChange={set('action')} />
      <Choice name="Actor" value={filter.actor} options={options(actors)} onChange={set('actor')} />
      {day('from', 'First day')}
      {day('to', 'Last day')}
    </div>
  );
}

function Entries({ filter, asked, cursor }: { filter: Filter; asked: Query; cursor: string | null }): JSX.Element {
  const live = useLive<{ entries: EntryView[]; next: string | null }>(withQuery('audit', { ...asked, cursor }));
  const isNarrowed = cursor !== null || KEYS.some((key) => filter[key] !== null);
  return (
    <Loaded live={live}>
      {({ entries, next }) => (
        <>
          {entries.length > 0 ? (
            <Rows entries={entries} />
          ) : isNarrowed ? (
            <Empty title="No entry matches">
              <a href={link.audit()}>Clear the filters</a>
            </Empty>
          ) : (
            <Empty title="Nothing has happened yet">
              <p>Every trip, block, restore and person's action is kept here.</p>
            </Empty>
          )}
          <Pager cursor={cursor} next={next} href={(cursor) => link.audit({ ...filter, cursor })} />
        </>
      )}
    </Loaded>
  );
}

function Rows({ entries }: { entries: EntryView[] }): JSX.Element {
  return (
    <Table kind="audit" names={['Action', 'Contract', 'What happened', 'Actor', 'Time']}>
      {entries.map((entry) => {
        const { id, at, contract, incident, actor, reason } = entry;
        return (
          <tr key={id}>
            <td>
              <Badge {...entryLabel(entry)} />
            </td>
            <td>
              {contract !== null && <a href={link.contract(contract)}>{contract}</a>}{' '}
              {incident !== null && (
                <a class="muted" href={link.incident(incident)} aria-label={`Incident ${incident}`}>
                  #{incident}
                </a>
              )}
            </td>
            <td class="lead">
              {describeEntry(entry)}
              {reason !== null && <blockquote>{reason}</blockquote>}
            </td>
            <td class="muted">{actor}</td>
            <td class="muted">
              <time dateTime={at}>{fullTime(at)}</time>
            </td>
          </tr>
        );
      })}
    </Table>
  );
}
