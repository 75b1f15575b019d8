import type { JSX } from 'preact';
import type { ResultView } from '../../../loop/views.ts';

export function CauseLine({ cause }: Pick<ResultView, 'cause'>): JSX.Element | null {
  if (!cause) return null;
  return (
    <p class="cause">
      <strong>Cause</strong> {cause.summary}
    </p>
  );
}
