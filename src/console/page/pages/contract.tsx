import type { JSX } from 'preact';
import type { Facet } from '../../../loop/standing.ts';
import type { ContractDetail, EntryView } from '../../../loop/views.ts';
import { loadStory, type Story } from '../actions/story.ts';
import { withQuery } from '../base/api.ts';
import { Ago, Chips, Fact, OutsideLink, Tally } from '../base/atoms.tsx';
import { useLive, useLoader } from '../base/live.ts';
import { Empty, Loaded, PageTitle, Section } from '../base/page.tsx';
import { link } from '../base/route.ts';
import { PageZone } from '../base/zone.tsx';
import { Banner, Clues, Relaxations, StillHolding } from '../parts/banners.tsx';
import { Consumers, Description, Sunsets, Upcoming, useSunsets, Versions } from '../parts/changes.tsx';
import { CheckList } from '../parts/checks.tsx';
import { Lineage, useImpact } from '../parts/lineage.tsx';
import { Publishes } from '../parts/publishes.tsx';
import { Reliability } from '../parts/reliability.tsx';
import { Timeline } from '../parts/timeline.tsx';
import { Verdict } from '../parts/verdict.tsx';

const RECENT_ENTRIES = 6;

export function ContractPage({ id }: { id: string }): JSX.Element {
  const live = useLoader(id, () => loadStory(id));
  return (
    <>
      <PageTitle title={id} parent={{ name: 'Contracts', href: link.contracts() }}>
        <span class="muted">{live.data?.contract.name}</span>
        {live.data && <PageZone zone={live.data.contract.timezone} />}
      </PageTitle>
      <Loaded live={live}>{(story) => <Body {...story} />}</Loaded>
    </>
  );
}

/** In the order of a person who was just paged: the verdict, its cause, the evidence, whom it reaches, and the rest. */
function Body({ contract, incident, latest }: Story): JSX.Element {
  const { id, results } = contract;
  const impact = useImpact(id);
  const sunsets = useSunsets(contract);
  return (
    <>
      <Verdict contract={contract} incident={incident} />
      <StillHolding incident={latest} />
      <Faults contract={contract} />
      {impact.data && <Clues impact={impact.data} tripped={contract.incident !== null} />}
      <Relaxations contract={contract} />
      <Upcoming live={sunsets} />
      {contract.incident === null && <Description contract={id} />}
      <div class="columns">
        <Section title="Checks" note={<Tally checks={contract.checks} />}>
          {results.length > 0 ? <CheckList contract={id} results={results} /> : <Empty title="No check has run yet" />}
        </Section>
        <Activity contract={id} />
      </div>
      <Lineage live={impact} />
      {contract.incident !== null && <Description contract={id} />}
      <div class="reference">
        <Section title="About">
          <About contract={contract} />
        </Section>
        <Reliability contract={contract} />
        <Publishes contract={id} />
        <Versions contract={id} />
        <Consumers contract={id} />
        <Sunsets live={sunsets} />
      </div>
    </>
  );
}

/** What is wrong though every check may pass. */
function Faults({ contract: { problem, masking } }: { contract: ContractDetail }): JSX.Element {
  return (
    <>
      {problem !== null && (
        <Banner tone="bad">
          <strong>Its file cannot be used, so the last good version is running.</strong>
          <pre>{problem}</pre>
        </Banner>
      )}
      {masking
        .filter(({ status }) => status === 'failed' || status === 'partial')
        .map(({ enforcer, detail }) => (
          <Banner key={enforcer} tone="bad">
            <strong>Its masks at {enforcer} are not as it asks.</strong> {detail}
          </Banner>
        ))}
    </>
  );
}

function About({ contract }: { contract: ContractDetail }): JSX.Element {
  const { version, status, mode, owners, domain, warehouse, tables, tags, runbook, file, checkedAt, nextRunAt } =
    contract;
  return (
    <dl class="card panel pairs">
      <Fact name="Version">
        {version}, {status}
      </Fact>
      <Fact name="Mode">{mode === 'enforce' ? 'Enforces' : 'Only observes'}</Fact>
      <Fact name="Last run">{checkedAt === null ? 'never' : <Ago time={checkedAt} />}</Fact>
      {nextRunAt !== null && (
        <Fact name="Next run">
          <Ago time={nextRunAt} />
        </Fact>
      )}
      <Values facet="owner" name="Owner" values={owners} />
      <Values facet="team" name="Team" values={[contract.team]} />
      <Values facet="domain" name="Domain" values={[domain]} />
      <Values facet="warehouse" name="Warehouse" values={[warehouse]} />
      <Fact name="Tables">
        <Chips names={tables} />
      </Fact>
      {contract.masking.map(({ enforcer, status, detail }) => (
        <Fact key={enforcer} name="Masks">
          <strong class={status === 'enforced' ? undefined : 'toned bad'}>
            {enforcer}, {status}:
          </strong>{' '}
          {detail}
        </Fact>
      ))}
      <Values facet="tag" name="Tags" values={tags} />
      {runbook !== undefined && (
        <Fact name="Runbook">
          <OutsideLink url={runbook}>{runbook}</OutsideLink>
        </Fact>
      )}
      <Fact name="File">{file === null ? 'gone' : <code>{file}</code>}</Fact>
    </dl>
  );
}

/** Each leads to the other contracts that have it. */
function Values({
  facet,
  name,
  values,
}: {
  facet: Facet;
  name: string;
  values: (string | undefined)[];
}): JSX.Element | null {
  const names = values.filter((value) => value !== undefined);
  if (names.length === 0) return null;
  return (
    <Fact name={name}>
      <Chips names={names} href={(value) => link.contracts({ [facet]: value })} />
    </Fact>
  );
}

function Activity({ contract }: { contract: string }): JSX.Element {
  const audit = useLive<{ entries: EntryView[] }>(withQuery('audit', { contract, limit: RECENT_ENTRIES }));
  const links = (
    <span class="keys">
      <a href={link.incidents({ contract })}>Its incidents</a>
      <a href={link.audit({ contract })}>Its audit log</a>
    </span>
  );
  return (
    <Section title="Activity" note={links}>
      <Loaded live={audit}>{({ entries }) => <Timeline entries={entries} linked />}</Loaded>
    </Section>
  );
}
