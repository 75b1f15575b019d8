import type { JSX } from 'preact';
import type { ContractDetail, IncidentDetail } from '../../../loop/views.ts';
import { describeAccess } from '../../../loop/wording.ts';
import { contractPath, get } from '../base/api.ts';
import { Badge } from '../base/atoms.tsx';
import { fullTime, roughly } from '../base/format.ts';
import { incidentLabel, stateLabel } from '../base/labels.ts';
import { useLoader } from '../base/live.ts';
import { Empty, Loaded, PageTitle, Section } from '../base/page.tsx';
import { link } from '../base/route.ts';
import { Banner, Clues, Relaxations, StillHolding } from '../parts/banners.tsx';
import { CheckList } from '../parts/checks.tsx';
import { Lineage, useImpact } from '../parts/lineage.tsx';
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
          </>
        )}
      </PageTitle>
      <Loaded live={live}>
        {({ incident, contract }) =>
          incident.resolvedAt === null ? (
            <Open incident={incident} contract={contract} />
          ) : (
            <>
              <Ending incident={incident} contract={contract} at={incident.resolvedAt} />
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
      {impact.data && <Clues impact={impact.data} tripped />}
      <Relaxations contract={contract} />
      <Course incident={incident} />
      <Lineage live={impact} />
    </>
  );
}

function Course({ incident: { contract, failures, timeline } }: Pick<Story, 'incident'>): JSX.Element {
  return (
    <div class="columns">
      <Section title="As the checks first failed">
        {failures.length > 0 ? (
          <CheckList contract={contract} results={failures} />
        ) : (
          <Empty title="No failed check is on record" />
        )}
      </Section>
      <Section title="Timeline">
        <Timeline entries={timeline} />
      </Section>
    </div>
  );
}

/** An old alert may lead here while the contract is in trouble again, so it says how that stands now. */
function Ending({ incident, contract, at }: Story & { at: string }): JSX.Element {
  const access = describeAccess(contract.account);
  return (
    <Banner tone={access.tone}>
      <strong>
        This incident ended after {roughly(Date.parse(at) - Date.parse(incident.openedAt))}, at {fullTime(at)}.
      </strong>{' '}
      <a href={link.contract(contract.id)}>The contract now</a>: {stateLabel(contract).text}. {access.sentence}.
    </Banner>
  );
}
