import type { JSX } from 'preact';
import type { IncidentView } from '../../../loop/incident-views.ts';
import { describeDuration, describeLength } from '../../../loop/post-mortem.ts';
import { withQuery } from '../base/api.ts';
import { Badge } from '../base/atoms.tsx';
import { fullTime, shortTime } from '../base/format.ts';
import { incidentLabel } from '../base/labels.ts';
import { useLive } from '../base/live.ts';
import { Empty, Loaded, OnlyContract, Pager, PageTitle, Table } from '../base/page.tsx';
import { link } from '../base/route.ts';
import { PageZone } from '../base/zone.tsx';

const STATES = [
  { value: null, name: 'All' },
  { value: 'open', name: 'Open' },
  { value: 'resolved', name: 'Resolved' },
];

export function IncidentsPage({ query }: { query: URLSearchParams }): JSX.Element {
  const [state, contract, cursor] = [query.get('state'), query.get('contract'), query.get('cursor')];
  const live = useLive<{ incidents: IncidentView[]; next: string | null }>(
    withQuery('incidents', { state, contract, cursor }),
  );
  return (
    <>
      <PageTitle title="Incidents">
        <PageZone />
        <nav class="title-action segments" aria-label="Filter by state">
          {STATES.map(({ value, name }) => (
            <a key={name} href={link.incidents({ state: value, contract })} aria-current={value === state}>
              {name}
            </a>
          ))}
        </nav>
      </PageTitle>
      <OnlyContract id={contract} all={link.incidents({ state })} />
      <Loaded live={live}>
        {({ incidents, next }) => (
          <>
            {incidents.length > 0 ? (
              <Rows incidents={incidents} />
            ) : (
              <Empty title={`No ${state ?? ''} incidents`} tone="good">
                <p>An incident opens when a contract trips, and resolves when its checks pass again.</p>
              </Empty>
            )}
            <Pager cursor={cursor} next={next} href={(cursor) => link.incidents({ state, contract, cursor })} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Rows({ incidents }: { incidents: IncidentView[] }): JSX.Element {
  return (
    <Table kind="incidents" names={['Incident', 'State', 'Opened', 'Duration', 'Readers blocked', 'Acknowledged by']}>
      {incidents.map((incident) => {
        const { id, contract, failures, openedAt, blockedSeconds, hiddenSeconds, acknowledgedBy, holding } = incident;
        const [first] = failures;
        return (
          <tr key={id}>
            <td class="lead">
              <a class="cover" href={link.incident(id)}>
                <span class="muted">#{id}</span> {contract}
              </a>
              {first && (
                <span class="muted line">
                  {first.id}
                  {failures.length > 1 && ` and ${failures.length - 1} more`}: {first.message}
                </span>
              )}
            </td>
            <td>
              <Badge {...incidentLabel(incident)} />
              {holding > 0 && <span class="muted line">{holding} held downstream</span>}
            </td>
            <td class="muted" title={fullTime(openedAt)}>
              {shortTime(openedAt)}
            </td>
            <td data-name="Lasted">{describeDuration(incident, Date.now())}</td>
            <td data-name="Blocked">
              {describeLength(blockedSeconds)}
              {Boolean(hiddenSeconds) && <span class="muted line">rows hidden {describeLength(hiddenSeconds)}</span>}
            </td>
            <td class="muted wide-only">{acknowledgedBy}</td>
          </tr>
        );
      })}
    </Table>
  );
}
