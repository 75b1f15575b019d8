import type { JSX } from 'preact';
import type { PublishView } from '../../../features/publish/views.ts';
import { contractPath, withQuery } from '../base/api.ts';
import { Ago, Icon } from '../base/atoms.tsx';
import { capitalise, count, formatNumber } from '../base/format.ts';
import type { Label } from '../base/labels.ts';
import { useLive } from '../base/live.ts';
import { Section } from '../base/page.tsx';

const RECENT_ATTEMPTS = 5;
const MOST_CAUSES = 3;

const OUTCOMES: Record<PublishView['outcome'], Label> = {
  published: { tone: 'good', text: 'Published' },
  unchanged: { tone: 'idle', text: 'Nothing new' },
  refused: { tone: 'bad', text: 'Refused' },
  failed: { tone: 'blind', text: 'Did not get through' },
  unknown: { tone: 'warn', text: 'Not confirmed' },
  'rolled-back': { tone: 'info', text: 'Rolled back' },
};

/** What producers last tried. A contract that nobody publishes through Tripline shows nothing. */
export function Publishes({ contract }: { contract: string }): JSX.Element | null {
  const path = withQuery(`${contractPath(contract)}/publishes`, { limit: RECENT_ATTEMPTS });
  const publishes = useLive<{ publishes: PublishView[] }>(path).data?.publishes ?? [];
  if (publishes.length === 0) return null;
  return (
    <Section title="Publishes">
      <ol class="card panel timeline">
        {publishes.map((attempt) => (
          <Attempt key={attempt.id} {...attempt} />
        ))}
      </ol>
    </Section>
  );
}

function Attempt({ outcome, actor, at, subject, message, rows = {}, deadLetters, results }: PublishView): JSX.Element {
  const { tone, text } = OUTCOMES[outcome];
  const counts = Object.entries(rows).map(([kind, amount]) => `${formatNumber(amount)} ${kind}`);
  const causes = results.filter(({ status }) => status === 'fail' || status === 'error');
  return (
    <li class={`event ${tone}`}>
      <Icon name={tone} />
      <div>
        <strong>{text}</strong>{' '}
        <span class="muted">
          by {actor}, <Ago time={at} />
        </span>
        <p>
          {capitalise(subject)}: {message}
        </p>
        {causes.slice(0, MOST_CAUSES).map(({ id, window, message }) => (
          <blockquote key={`${id} ${window?.start ?? ''}`}>
            <code>{id}</code> {message}
          </blockquote>
        ))}
        {causes.length > MOST_CAUSES && <p class="muted">and {formatNumber(causes.length - MOST_CAUSES)} more</p>}
        {counts.length > 0 && <p class="muted">Rows: {counts.join(', ')}</p>}
        {deadLetters && (
          <p class="muted">
            {count(deadLetters.rows, 'dead letter')}
            {deadLetters.oldestAt && (
              <>
                , the oldest from <Ago time={deadLetters.oldestAt} />
              </>
            )}
          </p>
        )}
      </div>
    </li>
  );
}
