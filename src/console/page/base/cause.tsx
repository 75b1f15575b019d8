import type { JSX } from 'preact';
import type { ResultView } from '../../../loop/views.ts';
import { inPageZone } from './format.ts';

export function CauseLine({ cause }: Pick<ResultView, 'cause'>): JSX.Element | null {
  if (!cause) return null;
  return (
    <p class="cause">
      <strong>Cause</strong> {inPageZone(cause.summary)}
    </p>
  );
}
