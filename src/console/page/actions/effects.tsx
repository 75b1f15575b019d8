import type { JSX } from 'preact';
import type { ContractView, Effect, IncidentView, PreviewView } from '../../../loop/views.ts';
import { BRAKES } from '../../../loop/wording.ts';
import { contractPath } from '../base/api.ts';
import { Chips, ContractChips } from '../base/atoms.tsx';
import { useContractList } from '../base/contract-list.ts';
import { count } from '../base/format.ts';
import { useLive, type Live } from '../base/live.ts';

type Previews = Live<{ previews: PreviewView[] }>;

/** Asked once, because it makes every enforcer survey its engine. */
export const usePreviews = ({ id }: ContractView): Previews => useLive(`${contractPath(id)}/preview`, Infinity);

/** Only then is an enforcer's answer waited for, so a slow one cannot delay letting readers in. */
export const shutsOut = (effect: Effect | null): boolean =>
  effect?.change === 'blocks' || effect?.change === 'blocks-some';

const tablesOf = ({ tables }: ContractView): string => tables.join(', ') || 'its tables';
const exceptions = (list: PreviewView['spared']): string => list.map(({ who, why }) => `${who} (${why})`).join(', ');

interface EffectProps {
  contract: ContractView;
  effect: Effect | null;
  /** Ends the sentence that says what changes. */
  when: string;
  /** For an action that may shut readers out. */
  previews?: Previews;
}

/** What the account of access says that an action would change. */
export function Affected({ contract, effect, when, previews }: EffectProps): JSX.Element {
  if (!effect) return <p>No reader's access changes now.</p>;
  const { change, brake, gateShut } = effect;
  const wasShut = contract.access === 'blocked' || contract.alsoBlockedBy.length > 0;
  return (
    <>
      {brake && (
        <p class="toned warn">
          {change === 'blocks-some' ? 'Part of the block' : 'The block'} would be withheld by {BRAKES[brake]}.
        </p>
      )}
      <Readers contract={contract} effect={effect} when={when} previews={previews} />
      {(change === 'opens' || change === 'stays-open') && (gateShut || wasShut) && (
        <p>
          Pipelines that ask the gate{' '}
          {gateShut && wasShut ? 'stay held back' : `${gateShut ? 'are held back' : 'can go on'} ${when}`}.
        </p>
      )}
    </>
  );
}

function Readers({ contract, effect, when, previews }: EffectProps & { effect: Effect }): JSX.Element {
  const { account, enforcement } = contract;
  const tables = <strong>{tablesOf(contract)}</strong>;
  const unnamed = enforcement.flatMap(({ enforcer, readers, withheldBy }) =>
    readers.length > 0 || withheldBy ? [] : `anyone whom ${enforcer} refuses`,
  );
  const shutOut = <Chips names={[...account.shutOut, ...unnamed]} />;
  switch (effect.change) {
    case 'stays-open':
      return <p>Readers of {tables} keep their access.</p>;
    case 'opens':
      return (
        <>
          <p>
            These can read {tables} again {when}:
          </p>
          {shutOut}
        </>
      );
    case 'stays-blocked':
      return (
        <>
          <p>These stay shut out of {tables}:</p>
          {shutOut}
        </>
      );
    case 'hides':
      return (
        <p>
          The bad rows of {tables} are hidden {when}. Where an engine cannot filter, it blocks.
        </p>
      );
    case 'stays-hidden':
      return <p>The bad rows of {tables} stay hidden, and readers keep the others.</p>;
    case 'held':
      return (
        <>
          <p class="toned warn">
            This contract would block nobody, but the blocks of these contracts stay on its tables:
          </p>
          <ContractChips ids={account.heldBy} />
        </>
      );
    case 'blocks':
    case 'blocks-some':
      if (!previews) return <p>The contract still wants a block on {tables}.</p>;
      if (previews.error)
        return <p class="toned warn">Whom a block shuts out could not be found. {previews.error.message}</p>;
      if (!previews.data) return <p class="muted">Asking the enforcers…</p>;
      return (
        <>
          <p>
            These lose access to {effect.change === 'blocks-some' && 'some of '}
            {tables} {when}:
          </p>
          {previews.data.previews.map((preview) => (
            <Preview key={preview.enforcer} {...preview} />
          ))}
        </>
      );
  }
}

/** The contracts downstream that an incident holds. The caller may not be able to see them all. */
export function HeldDownstream({ incident, fate }: { incident: IncidentView; fate: string }): JSX.Element {
  const held = useContractList({ state: 'held' }).data?.filter(({ upstreamHolds }) =>
    upstreamHolds.some((hold) => hold.incident === incident.id),
  );
  return (
    <div>
      <p>
        It holds {count(incident.holding, 'contract')} downstream. {fate}
      </p>
      <ContractChips ids={held?.map(({ id }) => id) ?? []} />
    </div>
  );
}

function Preview({ enforcer, blocked, spared, unblockable, refusal }: PreviewView): JSX.Element {
  return (
    <div>
      {refusal !== undefined ? (
        <p class="toned bad">
          Through {enforcer}, a block would fail: {refusal}
        </p>
      ) : blocked.length > 0 ? (
        <Chips names={blocked} />
      ) : (
        <p>Nobody, through {enforcer}.</p>
      )}
      {unblockable.length > 0 && (
        <p class="toned warn">
          Cannot be stopped by {enforcer}: {exceptions(unblockable)}
        </p>
      )}
      {spared.length > 0 && (
        <p class="muted">
          Spared by {enforcer}: {exceptions(spared)}
        </p>
      )}
    </div>
  );
}
