import type { JSX, RenderableProps } from 'preact';
import { useState } from 'preact/hooks';
import type { ResultView } from '../../../loop/views.ts';
import { Badge, Icon, Titled } from '../base/atoms.tsx';
import { CauseLine } from '../base/cause.tsx';
import { count, dayAndTime, inPageZone } from '../base/format.ts';
import { checksOf, STATUSES } from '../base/labels.ts';
import { Evidence } from './evidence.tsx';
import { History } from './history.tsx';

const FIRST_SHOWN = 30;
/** Each open check draws a chart, and a broken load can fail hundreds. */
const MOST_OPENED = 3;

interface CheckListProps {
  contract: string;
  results: ResultView[];
}

export function CheckList({ contract, results }: CheckListProps): JSX.Element {
  const [all, setAll] = useState(false);
  const checks = checksOf(results);
  // Beside a failure, passes would only push what follows off the screen.
  const failing = checks.some(({ result }) => result.status === 'fail');
  const first = checks.filter(({ result }) => !failing || result.status !== 'pass').slice(0, FIRST_SHOWN);
  const shown = all ? checks : first;
  return (
    <>
      <div class="card">
        {shown.map(({ result, others }, index) => (
          <CheckRow key={result.id} result={result} opened={index < MOST_OPENED && result.status === 'fail'}>
            <CauseLine cause={result.cause} />
            {/* A drift is best seen in its chart, and any other failure in its rows. */}
            {result.window && <History contract={contract} result={result} />}
            <Evidence result={result} />
            {others.length > 0 && <OtherWindows results={others} />}
            {!result.window && <History contract={contract} result={result} />}
          </CheckRow>
        ))}
      </div>
      {shown.length < checks.length && (
        <div class="more">
          <button type="button" onClick={() => setAll(true)}>
            Show all {count(checks.length, 'check')}
          </button>
        </div>
      )}
    </>
  );
}

function CheckRow({ result, opened, children }: RenderableProps<{ result: ResultView; opened: boolean }>): JSX.Element {
  const [chosen, choose] = useState<boolean>();
  const open = chosen ?? opened;
  return (
    <details class="check" open={open} onToggle={(event) => choose(event.currentTarget.open)}>
      <summary>
        <Badge {...STATUSES[result.status]} />
        <span>
          <code>{result.id}</code>
          <span class="muted">{inPageZone(result.message)}</span>
        </span>
        <Icon name="chevron" />
      </summary>
      {open && <div class="check-body">{children}</div>}
    </details>
  );
}

function OtherWindows({ results }: { results: ResultView[] }): JSX.Element {
  return (
    <Titled title="Other windows">
      <ul class="stack">
        {results.map(({ window, at, status, message, cause }) => (
          <li key={window?.start}>
            <strong class={`toned ${STATUSES[status].tone}`}>
              {dayAndTime(window?.start ?? at)} {STATUSES[status].text}:
            </strong>{' '}
            {inPageZone(message)}
            <CauseLine cause={cause} />
          </li>
        ))}
      </ul>
    </Titled>
  );
}
