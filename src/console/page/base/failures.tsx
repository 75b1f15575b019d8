import type { JSX } from 'preact';
import type { ContractDetail, ResultView } from '../../../loop/views.ts';
import { CauseLine } from './cause.tsx';
import { count, exactTime, inPageZone } from './format.ts';
import { checksOf } from './labels.ts';

const MOST_NAMED = 3;

export function Failures({ contract }: { contract: ContractDetail }): JSX.Element {
  // A window that has been accepted keeps its failed result until the next run.
  const isAccepted = ({ id, status, window }: ResultView): boolean =>
    status === 'fail' &&
    window !== undefined &&
    !contract.breachedWindows.some(({ check, start }) => check === id && start === window.start);
  const results = checksOf(contract.results.filter((each) => !isAccepted(each))).map(({ result }) => result);
  const failed = results.filter(({ status }) => status === 'fail');
  const errors = results.filter(({ status }) => status === 'error');
  const { trippedBy } = contract;
  if (failed.length + errors.length + trippedBy.length === 0 && !contract.overdue)
    return <p>{contract.checkedAt === null ? 'No check has run yet.' : 'No check is failing now.'}</p>;
  return (
    <ul class="stack">
      {failed.slice(0, MOST_NAMED).map(({ id, message, cause }) => (
        <li key={id}>
          <code class="toned bad">{id}</code>
          <p>{inPageZone(message)}</p>
          <CauseLine cause={cause} />
        </li>
      ))}
      {failed.length > MOST_NAMED && <li class="muted">and {count(failed.length - MOST_NAMED, 'more check')}</li>}
      {trippedBy.slice(0, MOST_NAMED).map(({ id, at, window, message, cause }) => (
        <li key={`${id} ${window?.start ?? ''}`}>
          <code class="toned bad">{id}</code>
          <p>{inPageZone(message)}</p>
          <p class="muted">It failed so at {exactTime(at)}, and has not passed since.</p>
          <CauseLine cause={cause} />
        </li>
      ))}
      {trippedBy.length > MOST_NAMED && (
        <li class="muted">and {count(trippedBy.length - MOST_NAMED, 'more failure')}</li>
      )}
      {contract.overdue && (
        <li>
          <strong class="toned blind">Its checks are overdue</strong>
          <p>Its results are too old to count.</p>
        </li>
      )}
      {errors[0] && (
        <li>
          <strong class="toned blind">{count(errors.length, 'check')} could not run</strong>
          <p>{inPageZone(errors[0].message)}</p>
        </li>
      )}
    </ul>
  );
}
