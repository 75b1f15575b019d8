import type { JSX } from 'preact';
import type { IncidentDetail } from '../../../loop/incident-views.ts';
import { describeOmitted, ENDINGS, postMortem, titleOfFailures } from '../../../loop/post-mortem.ts';
import type { ContractDetail } from '../../../loop/views.ts';
import { describeAccess } from '../../../loop/wording.ts';
import { toMarkdown } from '../../../text/markdown.ts';
import { contractPath, get } from '../base/api.ts';
import { Badge } from '../base/atoms.tsx';
import { incidentLabel, stateLabel } from '../base/labels.ts';
import { useLoader } from '../base/live.ts';
import { Empty, Loaded, PageTitle, Section } from '../base/page.tsx';
import { link } from '../base/route.ts';
import { PageZone } from '../base/zone.tsx';
import { Banner, Clues, Relaxations, StillHolding } from '../parts/banners.tsx';
import { CheckList } from '../parts/checks.tsx';
import { Copy } from '../parts/copy.tsx';
import { Lineage, useImpact } from '../parts/lineage.tsx';
import { IncidentRecord } from '../parts/record.tsx';
import { Timeline } from '../parts/timeline.tsx';
import { Verdict } from '../parts/verdict.tsx';

interface Story {
  incident: IncidentDetail;
  contract: ContractDetail;
}

async function load(id: string): Promise<Story> {
  const incident = await get<IncidentDetail>(`incidents/${id}`);
  return { incident, contract: await get(contractPath(incident.contract)) };
}

export function IncidentPage({ id }: { id: string }): JSX.Element {
  const live = useLoader(id, () => load(id));
  const header = live.data?.incident;
  return (
    <>
      <PageTitle title={`Incident ${id}`} parent={{ name: 'Incidents', href: link.incidents() }}>
        {header && (
          <>
            <a class="strong" href={link.contract(header.contract)}>
              {header.contract}
            </a>
            <Badge {...incidentLabel(header)} />
            <PageZone zone={header.timezone} />
            <div class="title-action">
              <Copy what="record" label="Copy as Markdown" text={() => toMarkdown(postMortem(header, Date.now()))} />
            </div>
          </>
        )}
      </PageTitle>
      <Loaded live={live}>
        {({ incident, contract }) =>
          incident.resolution === null ? (
            <Open incident={incident} contract={contract} />
          ) : (
            <>
              <Ending contract={contract} how={ENDINGS[incident.resolution]} />
              <StillHolding incident={incident} />
              <Course incident={incident} />
            </>
          )
        }
      </Loaded>
    </>
  );
}

function Open({ incident, contract }: Story): JSX.Element {
  const impact = useImpact(contract.id);
  return (
    <>
      <Verdict contract={contract} incident={incident} />
      {impact.data && !incident.recorded && <Clues impact={impact.data} tripped />}
      <Relaxations contract={contract} />
      <Course incident={incident} />
      <Lineage live={impact} />
    </>
  );
}

function Course({ incident }: Pick<Story, 'incident'>): JSX.Element {
  const { contract, failures, timeline } = incident;
  const omitted = describeOmitted(incident);
  return (
    <>
      <IncidentRecord incident={incident} />
      <div class="columns">
        <Section title={titleOfFailures(incident)}>
          {failures.length > 0 ? (
            <CheckList contract={contract} results={failures} />
          ) : (
            <Empty title="No failed check is on record" />
          )}
        </Section>
        <Section title="Timeline" note={<a href={link.audit({ contract })}>All entries</a>}>
          <div class="stack">
            {omitted !== undefined && <p class="muted note">{omitted}</p>}
            <Timeline entries={timeline} about={contract} />
          </div>
        </Section>
      </div>
    </>
  );
}

/** An old alert may lead here while the contract is in trouble again, so it says how that stands now. */
function Ending({ contract, how }: { contract: ContractDetail; how: string }): JSX.Element {
  const access = describeAccess(contract.account);
  return (
    <Banner tone={access.tone}>
      <strong>This incident ended when {how}.</strong> <a href={link.contract(contract.id)}>The contract now</a>:{' '}
      {stateLabel(contract).text}. {access.sentence}.
    </Banner>
  );
}
