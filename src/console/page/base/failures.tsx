import type { JSX } from 'preact';
import type { ContractDetail } from '../../../loop/views.ts';
import { CauseLine } from './cause.tsx';
import { count } from './format.ts';
import { checksOf } from './labels.ts';

const MOST_NAMED = 3;

export function Failures({ contract }: { contract: ContractDetail }): JSX.Element {
  const results = checksOf(contract.results).map(({ result }) => result);
  const failed = results.filter(({ status }) => status === 'fail');
  const errors = results.filter(({ status }) => status === 'error');
  if (failed.length + errors.length === 0 && !contract.overdue)
    return <p>{contract.checkedAt === null ? 'No check has run yet.' : 'No check is failing now.'}</p>;
  return (
    <ul class="stack">
      {failed.slice(0, MOST_NAMED).map(({ id, message, cause }) => (
        <li key={id}>
          <code class="toned bad">{id}</code>
          <p>{message}</p>
          <CauseLine cause={cause} />
        </li>
      ))}
      {failed.length > MOST_NAMED && <li class="muted">and {count(failed.length - MOST_NAMED, 'more check')}</li>}
      {contract.overdue && (
        <li>
          <strong class="toned blind">Its checks are overdue</strong>
          <p>Its results are too old to count.</p>
        </li>
      )}
      {errors[0] && (
        <li>
          <strong class="toned blind">{count(errors.length, 'check')} could not run</strong>
          <p>{errors[0].message}</p>
        </li>
      )}
    </ul>
  );
}
