import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type {
  ChangesView,
  ConsumerView,
  DescriptionView,
  SunsetView,
  VersionsView,
  VersionView,
} from '../../../features/consumers/views.ts';
import { MINUTE, SECOND } from '../../../time/duration.ts';
import { contractPath, get, withQuery } from '../base/api.ts';
import { Ago, Badge, Chips, ContractChips, Fact } from '../base/atoms.tsx';
import { formatNumber } from '../base/format.ts';
import { useLive, useLoader, useNow, type Live } from '../base/live.ts';
import { Loaded, Section } from '../base/page.tsx';
import { Banner } from './banners.tsx';

const POLL = 10 * SECOND;
const RECENT_VERSIONS = 5;
const FIRST_CHANGES = 3;
const NEXT_SUNSETS = 3;

/** What its tables are for, in the contract's own words. */
export function Description({ contract }: { contract: string }): JSX.Element | null {
  const { data } = useLive<DescriptionView>(`${contractPath(contract)}/description`, POLL);
  const parts = [
    ['Purpose', data?.purpose],
    ['Usage', data?.usage],
    ['Limitations', data?.limitations],
    ...(data?.tables ?? []).map(({ name, description }) => [`Table ${name}`, description]),
  ].filter(([, text]) => text !== undefined);
  if (parts.length === 0) return null;
  return (
    <Section title="What it is for">
      <dl class="card panel description">
        {parts.map(([name = '', text]) => (
          <Fact key={name} name={name}>
            {text}
          </Fact>
        ))}
      </dl>
    </Section>
  );
}

export function Versions({ contract }: { contract: string }): JSX.Element {
  const path = withQuery(`${contractPath(contract)}/versions`, { limit: RECENT_VERSIONS });
  const live = useLive<VersionsView & { next: string | null }>(path, POLL);
  return (
    <Section title="Versions">
      <Loaded live={live}>
        {({ versions, running, supersedes, supersededBy, next }) => (
          <dl class="card panel pairs">
            {supersededBy.length > 0 && (
              <Fact name="Successor">
                <ContractChips ids={supersededBy} />
              </Fact>
            )}
            {[...versions, ...(running && !versions.some(({ current }) => current) ? [running] : [])].map((each) => (
              <Version key={each.digest} contract={contract} {...each} />
            ))}
            {next !== null && (
              <Fact name="Older">
                <code>tripline versions</code> lists them all
              </Fact>
            )}
            {supersedes !== null && (
              <Fact name="Supersedes">
                <ContractChips ids={[supersedes]} />
              </Fact>
            )}
          </dl>
        )}
      </Loaded>
    </Section>
  );
}

function Version({ contract, version, digest, loadedAt, current }: VersionView & { contract: string }): JSX.Element {
  const { data, error } = useLive<ChangesView>(`${contractPath(contract)}/versions/${digest}/changes`, Infinity);
  return (
    <Fact name={version}>
      <Ago time={loadedAt} /> <code>{digest.slice(0, 8)}</code> {current && <Badge tone="good" text="running" />}
      {data && <Changes {...data} />}
      {error && <p class="changes muted">What it changed could not be loaded.</p>}
    </Fact>
  );
}

function Changes({ since, changes }: ChangesView): JSX.Element {
  const [all, setAll] = useState(false);
  if (since === null) return <p class="changes muted">The first that was loaded.</p>;
  if (changes === null) return <p class="changes muted">This release cannot compare it with {since}.</p>;
  if (changes.length === 0) return <p class="changes muted">It promises the same as {since}.</p>;
  const shown = all ? changes : changes.slice(0, FIRST_CHANGES);
  return (
    <ul class="changes" aria-label={`Changes since ${since}`}>
      <li class="muted">Since {since}:</li>
      {shown.map((change, at) => (
        <li key={at}>
          {change.class === 'breaking' && <strong class="toned bad">Breaking: </strong>}
          {change.place && <code>{change.place}</code>} {change.message}
        </li>
      ))}
      {shown.length < changes.length && (
        <li>
          <button type="button" class="plain" onClick={() => setAll(true)}>
            and {formatNumber(changes.length - shown.length)} more
          </button>
        </li>
      )}
    </ul>
  );
}

export function Consumers({ contract }: { contract: string }): JSX.Element | null {
  const live = useLive<{ consumers: ConsumerView[] }>(`${contractPath(contract)}/consumers`, POLL);
  if (!live.error && !live.data?.consumers.length) return null;
  return (
    <Section title="Consumers">
      <Loaded live={live}>
        {({ consumers }) => (
          <dl class="card panel pairs">
            {consumers.map(({ name, versions, columns, acknowledged, behind }) => (
              <Fact key={name} name={name}>
                {versions === undefined ? 'Any version' : <code>{versions}</code>}
                {columns === undefined && ', any column'}
                {acknowledged !== undefined && `, acknowledged ${acknowledged}`}{' '}
                {behind && <Badge tone="warn" text="behind" />}
                {columns && <Chips names={columns} />}
              </Fact>
            ))}
          </dl>
        )}
      </Loaded>
    </Section>
  );
}

type LiveSunsets = Live<{ sunsets: SunsetView[] }>;

/** Each load asks the warehouse, so they are loaded seldom, and again with each new version. */
export function useSunsets({ id, version }: { id: string; version: string }): LiveSunsets {
  const path = `${contractPath(id)}/sunsets`;
  return useLoader(`${path} ${version}`, () => get(path), MINUTE);
}

/** What is about to change, or should have, soonest first. */
export function Upcoming({ live }: { live: LiveSunsets }): JSX.Element | null {
  const now = useNow();
  const sunsets = (live.data?.sunsets ?? []).toSorted((a, b) => (a.date ?? 'never').localeCompare(b.date ?? 'never'));
  if (sunsets.length === 0) return null;
  const isPast = (date: string | null): boolean => date !== null && Date.parse(date) <= now;
  return (
    <Banner tone={sunsets.some(({ date }) => isPast(date)) ? 'warn' : 'info'}>
      {sunsets.slice(0, NEXT_SUNSETS).map(({ subject, date, replacement }) => (
        <p key={subject}>
          <strong>
            {subject}{' '}
            {date === null
              ? 'is deprecated'
              : `${isPast(date) ? 'reached' : 'reaches'} its sunset on ${date.slice(0, 10)}`}
            .
          </strong>{' '}
          {replacement !== null && `Move to ${replacement}.`}
        </p>
      ))}
      {sunsets.length > NEXT_SUNSETS && (
        <p>{formatNumber(sunsets.length - NEXT_SUNSETS)} more are under Sunsets, below.</p>
      )}
    </Banner>
  );
}

export function Sunsets({ live }: { live: LiveSunsets }): JSX.Element | null {
  if (!live.error && !live.data?.sunsets.length) return null;
  return (
    <Section title="Sunsets">
      <Loaded live={live}>{({ sunsets }) => sunsets.map((sunset, at) => <Sunset key={at} {...sunset} />)}</Loaded>
    </Section>
  );
}

function Sunset({ subject, date, replacement, notMoved, readers, readersNote }: SunsetView): JSX.Element {
  const now = useNow();
  return (
    <dl class="card panel pairs sunset">
      <Fact name="Deprecated">
        <strong>{subject}</strong>
      </Fact>
      <Fact name="Sunset">
        {date === null ? (
          'No date is set'
        ) : (
          <>
            {date.slice(0, 10)}, <Ago time={date} />
          </>
        )}{' '}
        {date !== null && Date.parse(date) <= now && <Badge tone="warn" text="past" />}
      </Fact>
      {replacement !== null && <Fact name="Move to">{replacement}</Fact>}
      <Fact name="Not moved">
        {notMoved.length > 0 ? <Chips names={notMoved} /> : 'No subscribed consumer depends on it'}
      </Fact>
      <Fact name="Read by">
        {readers && <Chips names={readers.map(({ login, queries }) => `${login} (${formatNumber(queries)})`)} />}
        <span class="muted">{readersNote}</span>
      </Fact>
    </dl>
  );
}
