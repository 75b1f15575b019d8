import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { ContractView } from '../../../operations/views.ts';
import { contractPath, send } from '../api.ts';
import { count, fullTime } from '../format.ts';
import { accessOf } from '../standing.ts';
import { ActionDialog } from './dialog.tsx';
import { Gainers } from './effects.tsx';
import type { ContractDialogProps } from './override.tsx';

export function AcceptDialog({ contract, onClose }: ContractDialogProps): JSX.Element {
  // Only what the person was shown is accepted, even if another window is breached meanwhile.
  const [windows] = useState(contract.breachedWindows);

  async function perform(reason: string, field: (name: string) => string): Promise<string> {
    const chosen = windows.filter((_, index) => ['all', String(index)].includes(field('window')));
    let after = contract;
    for (const { check, start } of chosen) {
      if (!after.breachedWindows.some((each) => each.check === check && each.start === start)) continue;
      after = await send<ContractView>('POST', `${contractPath(contract.id)}/accept`, {
        reason,
        as: field('as'),
        check,
        window: start,
      });
    }
    return `Accepted. ${accessOf(after).sentence}.`;
  }

  return (
    <ActionDialog
      title={`Accept a change in ${contract.id}`}
      confirm="Accept"
      effect={<Gainers contract={contract} when="once no other check or window fails" />}
      perform={perform}
      onClose={onClose}
    >
      <label class="field">
        Window
        <select name="window">
          {windows.map(({ check, start }, index) => (
            <option key={index} value={index}>
              {check}, {fullTime(start)}
            </option>
          ))}
          {windows.length > 1 && <option value="all">All {count(windows.length, 'window')}</option>}
        </select>
      </label>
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
    </ActionDialog>
  );
}
