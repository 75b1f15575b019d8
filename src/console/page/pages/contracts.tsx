import type { JSX } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { ContractView, OverviewView } from '../../../loop/views.ts';
import { describeAccess } from '../../../loop/wording.ts';
import { Pause } from '../actions/pause.tsx';
import { Ago, Badge, Icon, Tally } from '../base/atoms.tsx';
import { useContractList } from '../base/contract-list.ts';
import { count, formatNumber } from '../base/format.ts';
import { stateLabel, urgency, type Tone } from '../base/labels.ts';
import { useLive } from '../base/live.ts';
import { Empty, Loaded, PageTitle, Table } from '../base/page.tsx';
import { link, replaceRoute } from '../base/route.ts';
import { ListBanners } from '../parts/banners.tsx';

const ROWS_AT_A_TIME = 100;

const FILTERS: { key: string; name: string; tone: Tone; test: (contract: ContractView) => boolean }[] = [
  { key: '', name: 'All', tone: 'idle', test: () => true },
  {
    key: 'incident',
    name: 'In an incident',
    tone: 'bad',
    test: ({ state, upstreamHolds }) => state !== 'healthy' || upstreamHolds.length > 0,
  },
  {
    key: 'overridden',
    name: 'Overridden',
    tone: 'warn',
    test: ({ override, releasedBy }) => override !== null || releasedBy !== null,
  },
  { key: 'blind', name: 'Blind', tone: 'blind', test: ({ blind }) => blind },
  { key: 'warning', name: 'With warnings', tone: 'warn', test: ({ checks }) => checks.warn > 0 },
  { key: 'healthy', name: 'Healthy', tone: 'good', test: (contract) => stateLabel(contract).tone === 'good' },
];

function searchable(contract: ContractView): string {
  const { id, name, domain, warehouse, owners, tags, tables } = contract;
  const labels = [stateLabel(contract).text, describeAccess(contract.account).label];
  if (contract.loads.length > 0) labels.push('loading');
  return [id, name, domain, warehouse, ...owners, ...tags, ...tables, ...labels].join('\n').toLowerCase();
}

export function ContractsPage({ query }: { query: URLSearchParams }): JSX.Element {
  const list = useContractList();
  const overview = useLive<OverviewView>('overview').data;
  return (
    <>
      <PageTitle title="Contracts">
        <div class="title-action">{overview?.pause === null && <Pause />}</div>
      </PageTitle>
      {overview && <ListBanners overview={overview} />}
      <Loaded live={list}>
        {(contracts) =>
          contracts.length > 0 ? (
            <Finder contracts={contracts} q={query.get('q') ?? ''} show={query.get('show') ?? ''} />
          ) : (
            <Empty title="No contracts yet">
              <p>
                Put an ODCS file in the folder that the config's <code>contracts</code> names. It shows up here by
                itself.
              </p>
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

function Finder({ contracts, q, show }: { contracts: ContractView[]; q: string; show: string }): JSX.Element {
  const [most, setMost] = useState(ROWS_AT_A_TIME);
  const index = useMemo(
    () =>
      contracts
        .map((contract) => ({ contract, text: searchable(contract), rank: urgency(contract) }))
        .sort((a, b) => a.rank - b.rank),
    [contracts],
  );
  const words = q.toLowerCase().split(/\s+/);
  const found = index.filter(({ text }) => words.every((word) => text.includes(word))).map(({ contract }) => contract);
  const shown = found.filter(FILTERS.find(({ key }) => key === show)?.test ?? (() => true));

  return (
    <>
      <div class="tiles" role="group" aria-label="Filter by state">
        {FILTERS.map(({ key, name, tone, test }) => {
          const total = found.filter(test).length;
          return (
            <button
              key={key}
              type="button"
              aria-pressed={key === show}
              onClick={() => replaceRoute(link.contracts({ q, show: key }))}
            >
              <strong class={total > 0 && key ? `toned ${tone}` : undefined}>{formatNumber(total)}</strong> {name}
            </button>
          );
        })}
      </div>
      <Search text={q} onInput={(text) => replaceRoute(link.contracts({ q: text, show }))} />
      <p class="unseen" aria-live="polite">
        {count(shown.length, 'contract')}
      </p>
      {shown.length > 0 ? (
        <Rows contracts={shown.slice(0, most)} />
      ) : (
        <Empty title="No contract matches">
          <a href={link.contracts()}>Clear the search and the filter</a>
        </Empty>
      )}
      {shown.length > most && (
        <div class="more">
          <span class="muted">
            The {formatNumber(most)} most urgent of {formatNumber(shown.length)}
          </span>
          <button type="button" onClick={() => setMost(most + ROWS_AT_A_TIME)}>
            Show more
          </button>
        </div>
      )}
    </>
  );
}

function Search({ text, onInput }: { text: string; onInput: (text: string) => void }): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener('keydown', focusOnSlash);
    return () => removeEventListener('keydown', focusOnSlash);
  }, []);
  return (
    <div class="search" role="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label="Search contracts"
        placeholder="Search name, table, owner or tag"
        autocapitalize="off"
        spellcheck={false}
        value={text}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
      <kbd aria-hidden="true">/</kbd>
    </div>
  );
}

function Rows({ contracts }: { contracts: ContractView[] }): JSX.Element {
  return (
    <Table kind="contracts" names={['Contract', 'State', 'Access', 'Checks', 'Owner', 'Last run']}>
      {contracts.map((contract) => {
        const access = describeAccess(contract.account);
        return (
          <tr key={contract.id}>
            <td class="lead">
              <a class="cover" href={link.contract(contract.id)}>
                {contract.id}
              </a>
              <span class="muted line">{[contract.name, ...contract.tables].filter(Boolean).join(' · ')}</span>
            </td>
            <td>
              <Badge {...stateLabel(contract)} />
              {contract.loads.length > 0 && <span class="muted line">Loading</span>}
            </td>
            <td class={access.tone === 'good' ? 'muted' : `toned strong ${access.tone}`}>{access.label}</td>
            <td>
              <Tally checks={contract.checks} />
            </td>
            <td class="muted wide-only">{contract.owners.join(', ')}</td>
            <td class="muted wide-only">{contract.checkedAt === null ? 'never' : <Ago time={contract.checkedAt} />}</td>
          </tr>
        );
      })}
    </Table>
  );
}
