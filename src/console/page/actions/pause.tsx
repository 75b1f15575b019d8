import type { JSX } from 'preact';
import { useContext, useState } from 'preact/hooks';
import type { AccessAccount, ContractView, OverviewView } from '../../../loop/views.ts';
import { send, SessionContext, withQuery } from '../base/api.ts';
import { ContractChips } from '../base/atoms.tsx';
import { useContractList, useSearch } from '../base/contract-list.ts';
import { count } from '../base/format.ts';
import { isPending, useLive } from '../base/live.ts';
import { ActionDialog, Length, type Closable } from './dialog.tsx';
import { shutsOut } from './effects.tsx';

export const Pause = (): JSX.Element => <PauseButton name="Pause blocking" Dialog={PauseDialog} />;
export const Resume = (): JSX.Element => <PauseButton name="Resume" Dialog={ResumeDialog} />;

/** A pause covers every domain, so an operator of only some may not use it. */
function PauseButton({ name, Dialog }: { name: string; Dialog: (props: Closable) => JSX.Element }): JSX.Element | null {
  const [open, setOpen] = useState(false);
  const { role, domains } = useContext(SessionContext).caller;
  if (role !== 'operator' || domains) return null;
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        {name}
      </button>
      {open && <Dialog onClose={() => setOpen(false)} />}
    </>
  );
}

const idsWhere = (contracts: ContractView[] = [], test: (account: AccessAccount) => boolean): string[] =>
  contracts.filter(({ account }) => test(account)).map(({ id }) => id);

function PauseDialog({ onClose }: Closable): JSX.Element {
  const { data: contracts } = useContractList({ state: 'blocked' });
  const enforcing = useSearch({}, 1).data?.counts.state.enforcing;
  const held = idsWhere(contracts, ({ status }) => ['blocked', 'block-partial', 'partly-withheld'].includes(status));
  const effect = (
    <>
      <p>
        Readers of{' '}
        <strong>{enforcing === undefined ? 'every contract' : count(enforcing, 'enforcing contract')}</strong> keep
        their access after a new trip, until the pause ends. Alerts, restores, manual blocks and the gate go on.
      </p>
      {held.length > 0 && (
        <>
          <p>The blocks of these contracts stay in place:</p>
          <ContractChips ids={held} />
        </>
      )}
    </>
  );
  async function perform(reason: string, field: (name: string) => string): Promise<string> {
    await send('PUT', 'pause', { reason, for: field('for') || undefined });
    return 'Paused. New automatic blocks are withheld.';
  }
  return (
    <ActionDialog
      title="Pause automatic blocking"
      confirm="Pause blocking"
      effect={effect}
      perform={perform}
      onClose={onClose}
    >
      <Length endless="Until someone resumes" />
    </ActionDialog>
  );
}

function ResumeDialog({ onClose }: Closable): JSX.Element {
  const list = useContractList({ state: 'withheld' });
  const isLimited = typeof useLive<OverviewView>('overview').data?.maxBlocked === 'number';
  const withheld = idsWhere(list.data, ({ brake }) => brake !== null);
  const losing = idsWhere(list.data, ({ brake, actions }) => brake !== null && shutsOut(actions.resume));
  const effect = !list.data ? (
    <p class="muted">{list.error?.message ?? 'Looking for withheld blocks…'}</p>
  ) : withheld.length === 0 ? (
    <p>Nobody now, as no block is being withheld. Later trips are no longer held up by the pause.</p>
  ) : (
    <>
      {losing.length > 0 && (
        <>
          <p>The readers of these contracts lose access at once{isLimited && ', as far as maxBlocked has room'}:</p>
          <ContractChips ids={losing} />
        </>
      )}
      {losing.length < withheld.length && (
        <>
          <p>The blocks of these contracts stay withheld, by maxBlocked:</p>
          <ContractChips ids={withheld.filter((id) => !losing.includes(id))} />
        </>
      )}
    </>
  );
  async function perform(reason: string): Promise<string> {
    await send('DELETE', withQuery('pause', { reason }));
    return 'Resumed. Automatic blocks are applied again.';
  }
  return (
    <ActionDialog
      title="Resume automatic blocking"
      confirm="Resume"
      danger={losing.length > 0}
      effect={effect}
      waiting={isPending(list)}
      perform={perform}
      onClose={onClose}
    />
  );
}
