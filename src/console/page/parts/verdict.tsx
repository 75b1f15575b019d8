import type { JSX } from 'preact';
import type { ContractView, IncidentView } from '../../../loop/views.ts';
import { adviseOnHolds, describeAccess, describeHold } from '../../../loop/wording.ts';
import { ContractActions, type ContractStory } from '../actions/contract.tsx';
import { HeldDownstream } from '../actions/effects.tsx';
import { Ago, Chips, ContractChips, Icon, OutsideLink, Tally, Titled } from '../base/atoms.tsx';
import { Failures } from '../base/failures.tsx';
import { stateLabel, type Label } from '../base/labels.ts';
import { link } from '../base/route.ts';

const ENFORCEMENT: Record<ContractView['enforcement'][number]['status'], Label> = {
  enforced: { tone: 'idle', text: 'confirmed' },
  pending: { tone: 'warn', text: 'not confirmed' },
  partial: { tone: 'warn', text: 'partial' },
  failed: { tone: 'bad', text: 'failed' },
};

/** What broke, who is affected and what to do, on the first screen. */
export function Verdict({ contract, incident }: ContractStory): JSX.Element {
  const [state, access] = [stateLabel(contract), describeAccess(contract.account)];
  const tone = access.tone === 'good' ? state.tone : access.tone;
  return (
    <section class={`card verdict ${tone}`} aria-label="Verdict">
      <div class="verdict-head">
        <Icon name={tone} />
        <div>
          <h2 aria-live="polite">
            {state.text}. {access.sentence}.
          </h2>
          <p>{incident ? <IncidentLine incident={incident} /> : <Tally checks={contract.checks} />}</p>
        </div>
        <ContractActions contract={contract} incident={incident} />
      </div>
      <Decisions contract={contract} />
      {contract.loads.length > 0 && (
        <div class="decisions">
          {contract.loads.map(({ name, actor, until }) => (
            <p key={name}>
              {actor} is loading it (“{name}”). The checks wait until the load ends, or until it expires{' '}
              <Ago time={until} />.
            </p>
          ))}
        </div>
      )}
      {(tone !== 'good' || contract.blind) && (
        <div class="answers">
          <Titled title="What broke">
            {contract.upstreamHolds.map((hold) => (
              <p key={hold.incident}>
                {describeHold(hold)}{' '}
                {hold.incident !== null && <a href={link.incident(hold.incident)}>See the incident.</a>}
              </p>
            ))}
            <Failures contract={contract} />
          </Titled>
          <Titled title="Who is affected">
            <Readers contract={contract} incident={incident} />
          </Titled>
          <Titled title="What to do">
            <p>{advice(contract)}</p>
            {contract.account.lost.length > 0 && (
              <p>
                To give the lost grants back, run <code>tripline grants {contract.id} --give-back</code>.
              </p>
            )}
            {contract.runbook !== undefined && (
              <p>
                <OutsideLink url={contract.runbook}>Open the runbook</OutsideLink>
              </p>
            )}
            {contract.owners.length > 0 && <p class="muted">Owned by {contract.owners.join(', ')}</p>}
          </Titled>
        </div>
      )}
    </section>
  );
}

function IncidentLine({ incident: { id, openedAt, acknowledgedBy } }: { incident: IncidentView }): JSX.Element {
  return (
    <>
      <a href={link.incident(id)}>Incident {id}</a> opened <Ago time={openedAt} />.{' '}
      {acknowledgedBy === null ? 'Nobody has acknowledged it.' : `Acknowledged by ${acknowledgedBy}.`}
    </>
  );
}

/** What people have decided, the one that counts first. */
function Decisions({ contract }: { contract: ContractView }): JSX.Element | null {
  const { override, waitingAllow, blocksByItself } = contract;
  if (!override) return null;
  const allow = override.access === 'allow' ? override : waitingAllow;
  return (
    <div class="decisions">
      {override.access === 'block' && (
        <p>
          {override.actor}'s block by hand ends <Ago time={override.expiresAt} />: “{override.reason}”
        </p>
      )}
      {allow && (
        <p>
          {allow.actor}'s allow {waitingAllow && 'has no effect under that block, and '}ends{' '}
          <Ago time={allow.expiresAt} />: “{allow.reason}”{allow.anySize && ' It holds however the failures grow.'}
          {blocksByItself && ' It does not cover all that has failed since.'}
        </p>
      )}
    </div>
  );
}

function Readers({ contract: { enforcement, account, alsoBlockedBy }, incident }: ContractStory): JSX.Element {
  const gateOnly = alsoBlockedBy.filter((id) => !account.heldBy.includes(id));
  return (
    <ul class="stack">
      {account.shutOut.length > 0 && (
        <li>
          <Chips names={account.shutOut} />
        </li>
      )}
      {account.heldBy.length > 0 && (
        <li>
          <p>These contracts {account.status === 'held' ? 'hold' : 'may hold'} its tables:</p>
          <ContractChips ids={account.heldBy} />
        </li>
      )}
      {gateOnly.length > 0 && (
        <li>
          <p>These contracts have shut the gate, but their blocks are not in place:</p>
          <ContractChips ids={gateOnly} />
        </li>
      )}
      {enforcement.length === 0 && <li>No enforcer is bound, so only pipelines that ask the gate can be held back.</li>}
      {enforcement.map(({ enforcer, status, detail, withheldBy, checkedAt }) => (
        <li key={enforcer}>
          <strong class={`toned ${ENFORCEMENT[status].tone}`}>
            {enforcer}
            {withheldBy === null && (status !== 'enforced' || checkedAt !== null) && `, ${ENFORCEMENT[status].text}`}:
          </strong>{' '}
          {detail}
        </li>
      ))}
      {incident && incident.holding > 0 && (
        <li>
          <HeldDownstream incident={incident} fate="Each needs a rebuild after the repair." />
        </li>
      )}
      {account.lost.length > 0 && (
        <li>
          <p class="toned bad">These could read before a block, and did not get that back:</p>
          <Chips names={account.lost} />
        </li>
      )}
    </ul>
  );
}

function advice(contract: ContractView): string {
  const { state, file, breachedWindows, account, upstreamHolds } = contract;
  if (account.status === 'block-failed' || account.status === 'restore-failed')
    return 'Mend what stops the enforcer; tripline doctor tests it. Tripline keeps trying.';
  if (file === null) return 'Its file is gone. Bring it back, or end any block with tripline release.';
  if (account.cause === 'hand')
    return 'End the block by hand once the data is fit to read, or let it expire. An allow does not end it.';
  if (account.until?.event === 'release')
    return 'It has no checks to run. Give it some, or end any block with tripline release.';
  if (state === 'healthy' && upstreamHolds.length > 0)
    return `${adviseOnHolds(contract)} If its rows are good as they are, clear the hold.`;
  if (state === 'recovering' && upstreamHolds.length > 0) return adviseOnHolds(contract);
  if (state === 'recovering') return 'Nothing. The incident resolves by itself if the checks stay clear.';
  if (state === 'tripped') {
    if (contract.badRecords.length > 0)
      return 'Mend the producer, and then accept the bad records. Nothing can repair them, so they fail until they leave the topic.';
    const repair =
      breachedWindows.length > 0 ? 'Repair the data, or accept the change if it is real.' : 'Repair the data.';
    const outcome = account.actions.run?.change === 'opens' ? 'Access returns' : 'The incident resolves';
    const meanwhile = account.brake ? ' To keep readers out meanwhile, block it by hand.' : '';
    return `${repair} ${outcome} by itself once the checks pass.${meanwhile}`;
  }
  if (account.heldBy.length > 0) return 'See to the contract that holds its tables.';
  if (account.status === 'gate-shut-by-another') return 'See to the contract that has shut the gate.';
  if (contract.checks.fail > 0) return 'Look at the failure. The contract trips if it repeats.';
  if (contract.overdue)
    return 'Look for a query that hangs, or a worker that is stuck. Until the checks run, bad data would go unseen.';
  if (contract.waitsFor.length > 0)
    return `See to ${contract.waitsFor.join(', ')}. Its block has stopped a view that these checks read, and they resume with the restore.`;
  if (contract.blind) return 'Mend what stops the checks. Until they run, bad data would go unseen.';
  if (account.lost.length > 0) return 'Decide whether the readers who were lost should have access.';
  return 'Wait for the next run, or start one.';
}
