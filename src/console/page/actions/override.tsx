import type { JSX } from 'preact';
import type { ContractView } from '../../../operations/views.ts';
import { contractPath, send, withQuery } from '../api.ts';
import { accessOf } from '../standing.ts';
import { ActionDialog } from './dialog.tsx';
import type { Closable } from './dialog.tsx';
import { Gainers, isPending, Losers, usePreviews } from './effects.tsx';

export interface ContractDialogProps extends Closable {
  contract: ContractView;
}

const LENGTHS = {
  '15m': '15 minutes',
  '1h': '1 hour',
  '4h': '4 hours',
  '12h': '12 hours',
  '1d': '1 day',
  '7d': '7 days',
};

const outcome = (contract: ContractView): string => `${accessOf(contract).sentence}.`;

function overriding({ id }: ContractView, access: 'allow' | 'block') {
  return async (reason: string, field: (name: string) => string): Promise<string> =>
    outcome(await send('PUT', `${contractPath(id)}/override`, { access, reason, for: field('for') }));
}

function Length(): JSX.Element {
  return (
    <label class="field">
      For how long
      <select name="for">
        {Object.entries(LENGTHS).map(([value, name]) => (
          <option key={value} value={value} selected={value === '1h'}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}

export function AllowDialog({ contract, onClose }: ContractDialogProps): JSX.Element {
  const effect = (
    <>
      <Gainers contract={contract} when="for the chosen time" />
      <p class="muted">They see the data as it is now. The checks go on, and any other failure blocks again.</p>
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
    </ActionDialog>
  );
}

export function BlockDialog({ contract, onClose }: ContractDialogProps): JSX.Element {
  const previews = usePreviews(contract);
  return (
    <ActionDialog
      title={`Block reads of ${contract.id}`}
      confirm="Block reads"
      danger
      effect={<Losers contract={contract} previews={previews} when="for the chosen time, whatever the checks say" />}
      waiting={isPending(previews)}
      perform={overriding(contract, 'block')}
      onClose={onClose}
    >
      <Length />
    </ActionDialog>
  );
}

export function ClearDialog({ contract, onClose }: ContractDialogProps): JSX.Element {
  const previews = usePreviews(contract);
  const blocks = contract.state !== 'healthy';
  return (
    <ActionDialog
      title={`End the override of ${contract.id}`}
      confirm="End override"
      danger={blocks}
      effect={
        blocks ? (
          <Losers contract={contract} previews={previews} when="until the incident resolves" />
        ) : (
          <Gainers contract={contract} when="at once" />
        )
      }
      waiting={blocks && isPending(previews)}
      perform={async (reason) =>
        outcome(await send('DELETE', withQuery(`${contractPath(contract.id)}/override`, { reason })))
      }
      onClose={onClose}
    />
  );
}
