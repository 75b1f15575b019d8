import type { JSX } from 'preact';
import { useContext, useState } from 'preact/hooks';
import type { ContractDetail, ContractView, IncidentView } from '../../../loop/views.ts';
import { describeAccess, describeHold } from '../../../loop/wording.ts';
import { ApiError, contractPath, get, send, SessionContext, withQuery } from '../base/api.ts';
import { Failures } from '../base/failures.tsx';
import { count, fullTime } from '../base/format.ts';
import { stateLabel } from '../base/labels.ts';
import { isPending } from '../base/live.ts';
import { ActionDialog, Length, type Closable } from './dialog.tsx';
import { Affected, HeldDownstream, shutsOut, usePreviews } from './effects.tsx';

interface Action {
  name: string;
  Dialog: (props: ContractDialogProps) => JSX.Element;
  offered: boolean;
  primary?: boolean;
}

const ENDS = {
  block: { verb: 'End block', title: 'End the block by hand of' },
  allow: { verb: 'End override', title: 'End the override of' },
  hold: { verb: 'Clear hold', title: 'Clear the hold on' },
};

/** What `clear` would end. */
const topmostOf = ({ override, upstreamHolds }: ContractView): keyof typeof ENDS =>
  override?.access ?? (upstreamHolds.length > 0 ? 'hold' : 'allow');

function actionsFor(contract: ContractView, incident: IncidentView | undefined): Action[] {
  const { access, override, waitingAllow, account } = contract;
  const { actions } = account;
  const manual = account.cause === 'hand';
  return [
    {
      name: access === 'blocked' && !waitingAllow ? 'Allow reads' : 'Allow for longer',
      Dialog: AllowDialog,
      offered: actions.allow !== null && (access === 'blocked' || override !== null),
      primary: access === 'blocked' && !manual,
    },
    {
      name: ENDS[topmostOf(contract)].verb,
      Dialog: ClearDialog,
      offered: actions.clear !== null,
      primary: manual,
    },
    { name: 'End allow', Dialog: EndAllowDialog, offered: waitingAllow !== null },
    { name: 'Acknowledge', Dialog: AcknowledgeDialog, offered: incident?.acknowledgedAt === null },
    { name: 'Accept change', Dialog: AcceptDialog, offered: actions.accept !== null },
    { name: 'Run now', Dialog: RunDialog, offered: actions.run !== null },
    {
      name: access === 'blocked' ? 'Block by hand' : 'Block reads',
      Dialog: BlockDialog,
      offered: actions.block !== null && !manual,
    },
  ];
}

export interface ContractStory {
  contract: ContractDetail;
  /** Its open incident. */
  incident: IncidentView | undefined;
}

export function ContractActions({ contract, incident }: ContractStory): JSX.Element | null {
  const [chosen, choose] = useState<Action>();
  if (useContext(SessionContext).caller.role !== 'operator') return null;
  return (
    <div class="actions">
      {actionsFor(contract, incident)
        .filter(({ offered }) => offered)
        .map((action) => (
          <button
            key={action.Dialog}
            type="button"
            class={action.primary ? 'primary' : undefined}
            onClick={() => choose(action)}
          >
            {action.name}
          </button>
        ))}
      {chosen && (
        <chosen.Dialog key="dialog" contract={contract} incident={incident} onClose={() => choose(undefined)} />
      )}
    </div>
  );
}

function RunDialog({ contract, onClose }: ContractDialogProps): JSX.Element {
  const previews = usePreviews(contract);
  const when =
    contract.access === 'blocked' ? 'once the checks pass and stay clear' : 'if a new failure trips the contract';
  const effect =
    contract.account.cause === 'hand' ? (
      <p>Nobody. The override decides access, whatever the checks say.</p>
    ) : (
      <Affected contract={contract} effect={contract.account.actions.run} previews={previews} when={when} />
    );
  async function perform(reason: string): Promise<string> {
    const after = await send<ContractView & { finished: boolean }>('POST', `${contractPath(contract.id)}/runs`, {
      reason,
    });
    if (!after.finished) return 'The run has not finished yet. Its results will show here.';
    return `The run has finished. ${stateLabel(after).text}. ${describeAccess(after.account).sentence}.`;
  }
  return (
    <ActionDialog
      title={`Run the checks of ${contract.id}`}
      confirm="Run now"
      effect={
        <>
          {contract.loads.length > 0 && (
            <p class="toned warn">A load is under way, so this run may judge the tables half loaded.</p>
          )}
          {effect}
        </>
      }
      perform={perform}
      onClose={onClose}
    />
  );
}

function AcknowledgeDialog({ contract, onClose }: ContractDialogProps): JSX.Element {
  const [incident] = useState(String(contract.incident));
  async function perform(reason: string): Promise<string> {
    await send('POST', `incidents/${incident}/acknowledge`, { reason });
    return `Incident ${incident} is acknowledged.`;
  }
  return (
    <ActionDialog
      title={`Acknowledge incident ${incident}`}
      confirm="Acknowledge"
      effect={<p>Those who were alerted learn that you are on it. No reader's access changes.</p>}
      perform={perform}
      onClose={onClose}
    />
  );
}

type ContractDialogProps = ContractStory & Closable;

const outcome = (contract: ContractView): string => `${describeAccess(contract.account).sentence}.`;

function overriding({ id }: ContractView, access: 'allow' | 'block') {
  return async (reason: string, field: (name: string) => string): Promise<string> =>
    outcome(
      await send('PUT', `${contractPath(id)}/override`, {
        access,
        reason,
        for: field('for'),
        anySize: field('anySize') === 'on',
      }),
    );
}

/** A dialog that is left open must not end something other than what it showed. */
function ending({ id }: ContractView, only: keyof typeof ENDS) {
  return async (reason: string): Promise<string> =>
    outcome(await send('DELETE', withQuery(`${contractPath(id)}/override`, { reason, only })));
}

function Holds({ contract }: { contract: ContractView }): JSX.Element {
  return (
    <>
      {contract.upstreamHolds.map((hold) => (
        <p key={hold.incident}>{describeHold(hold)}</p>
      ))}
    </>
  );
}

function AllowDialog({ contract, incident, onClose }: ContractDialogProps): JSX.Element {
  const { override } = contract;
  const isFailing = contract.state !== 'healthy';
  const effect = (
    <>
      {override?.access === 'block' && (
        <p class="toned warn">Nobody yet: {override.actor} has blocked it by hand, and an allow does not end that.</p>
      )}
      <Affected contract={contract} effect={contract.account.actions.allow} when="for the chosen time" />
      {incident && incident.holding > 0 && (
        <HeldDownstream incident={incident} fate="The allow lifts those holds too." />
      )}
      <h3>What it covers</h3>
      <Holds contract={contract} />
      {isFailing && <Failures contract={contract} />}
      <p class="muted">
        The checks go on. Any other failure blocks again{isFailing && ', and so does tenfold growth in bad rows'}.
      </p>
    </>
  );
  return (
    <ActionDialog
      title={`Allow reads of ${contract.id}`}
      confirm="Allow reads"
      effect={effect}
      perform={overriding(contract, 'allow')}
      onClose={onClose}
    >
      <Length />
      {isFailing && (
        <label class="choice">
          <input type="checkbox" name="anySize" />
          Keep allowing if the bad rows grow tenfold
        </label>
      )}
    </ActionDialog>
  );
}

function BlockDialog({ contract, onClose }: ContractDialogProps): JSX.Element {
  const previews = usePreviews(contract);
  const effect = contract.account.actions.block;
  return (
    <ActionDialog
      title={`Block reads of ${contract.id}`}
      confirm="Block reads"
      danger
      effect={
        <Affected
          contract={contract}
          effect={effect}
          previews={previews}
          when="for the chosen time, whatever the checks say"
        />
      }
      waiting={shutsOut(effect) && isPending(previews)}
      perform={overriding(contract, 'block')}
      onClose={onClose}
    >
      <Length />
    </ActionDialog>
  );
}

function ClearDialog({ contract, onClose }: ContractDialogProps): JSX.Element {
  const previews = usePreviews(contract);
  const topmost = topmostOf(contract);
  const [only] = useState(topmost);
  const effect = only === topmost ? contract.account.actions.clear : null;
  const blocks = shutsOut(effect);
  return (
    <ActionDialog
      title={`${ENDS[only].title} ${contract.id}`}
      confirm={ENDS[only].verb}
      danger={blocks}
      effect={
        <>
          <Affected
            contract={contract}
            effect={effect}
            previews={previews}
            when={
              blocks ? (contract.incident === null ? 'until its hold ends' : 'until the incident resolves') : 'at once'
            }
          />
          {only === 'hold' && (
            <>
              <Holds contract={contract} />
              <p class="toned warn">Clear the hold only if you know that its rows are good. No check can tell.</p>
            </>
          )}
        </>
      }
      waiting={blocks && isPending(previews)}
      perform={ending(contract, only)}
      onClose={onClose}
    />
  );
}

function EndAllowDialog({ contract, onClose }: ContractDialogProps): JSX.Element {
  return (
    <ActionDialog
      title={`End the allow of ${contract.id}`}
      confirm="End allow"
      effect={<p>Nobody now. When the block by hand ends, the incident decides access again.</p>}
      perform={ending(contract, 'allow')}
      onClose={onClose}
    />
  );
}

const CONFLICT = 409;

function AcceptDialog({ contract, incident, onClose }: ContractDialogProps): JSX.Element {
  // The choices hold still while the person picks one.
  const [windows] = useState(contract.breachedWindows);
  const [bad] = useState(contract.badRecords);
  const choices = windows.length + bad.length;
  const path = contractPath(contract.id);

  async function perform(reason: string, field: (name: string) => string): Promise<string> {
    const chosen = windows[Number(field('window'))];
    const failed = bad[Number(field('window')) - windows.length];
    if (!chosen && !failed) {
      const shown = new Set(windows.map((window) => JSON.stringify(window)));
      const { breachedWindows, badRecords } = await get<ContractView>(path);
      if (breachedWindows.some((window) => !shown.has(JSON.stringify(window))))
        throw new ApiError('Another window has been breached meanwhile. Close this, and look at it first.', CONFLICT);
      if (badRecords.some(({ check }) => !bad.some((each) => each.check === check)))
        throw new ApiError('Another check has failed meanwhile. Close this, and look at it first.', CONFLICT);
    }
    const records = (failed ? [failed] : bad).reduce((sum, each) => sum + (each.records ?? Infinity), 0);
    const which = chosen
      ? { check: chosen.check, window: chosen.start }
      : { ...(failed ? { check: failed.check } : { every: true }), ...(records < Infinity && { records }) };
    const after = await send<ContractView>('POST', `${path}/accept`, {
      reason,
      as: windows.length > 0 ? field('as') : 'one-off',
      ...which,
    });
    const next = after.account.until?.event === 'recovery' ? ' The incident resolves once a re-run confirms it.' : '';
    return `Accepted. ${describeAccess(after.account).sentence}.${next}`;
  }

  return (
    <ActionDialog
      title={`Accept ${windows.length > 0 ? 'a change' : 'bad records'} in ${contract.id}`}
      confirm="Accept"
      effect={
        <>
          <Affected
            contract={contract}
            effect={contract.account.actions.accept}
            when={bad.length > 0 ? 'once nothing else fails' : 'once no other window fails'}
          />
          {incident && incident.holding > 0 && (
            <HeldDownstream incident={incident} fate="Those holds end once nothing else fails." />
          )}
        </>
      }
      perform={perform}
      onClose={onClose}
    >
      <label class="field">
        {bad.length > 0 ? 'Failure' : 'Window'}
        <select name="window">
          {windows.map(({ check, start }, index) => (
            <option key={index} value={index}>
              {check}, {fullTime(start)}
            </option>
          ))}
          {bad.map(({ check, records }, index) => (
            <option key={check} value={windows.length + index}>
              {check}
              {records === undefined ? '' : `, ${count(records, 'bad record')}`}
            </option>
          ))}
          {choices > 1 && <option value="all">All {count(choices, bad.length > 0 ? 'failure' : 'window')}</option>}
        </select>
      </label>
      {windows.length > 0 && (
        <fieldset>
          <legend>It is</legend>
          <label class="choice">
            <input type="radio" name="as" value="one-off" defaultChecked />
            <span>
              A one-off <span class="muted">Later windows are judged as before.</span>
            </span>
          </label>
          <label class="choice">
            <input type="radio" name="as" value="new-normal" />
            <span>
              The new normal <span class="muted">Later windows are expected to look like this one.</span>
            </span>
          </label>
        </fieldset>
      )}
    </ActionDialog>
  );
}
