import type { JSX } from 'preact';
import type { EntryView } from '../../../loop/views.ts';
import { describeEntry } from '../../../loop/wording.ts';
import type { AuditAction } from '../../../store/audit-actions.ts';
import { Icon } from '../base/atoms.tsx';
import { capitalise, exactTime, fullTime, inPageZone } from '../base/format.ts';
import type { Label, Tone } from '../base/labels.ts';
import { link } from '../base/route.ts';

const TONES: [Tone, AuditAction[]][] = [
  ['bad', ['tripped', 'relapsed', 'spread', 'grown', 'outgrown', 'orphaned', 'adopted', 'override-adopted', 'invalid']],
  [
    'bad',
    ['blocked', 'rows-hidden', 'reopened', 'held', 'readers-lost', 'block-failed', 'restore-failed', 'masks-failed'],
  ],
  [
    'bad',
    ['publish-failed', 'publish-refused', 'replay-failed', 'replay-refused', 'rollback-failed', 'rollback-refused'],
  ],
  ['warn', ['overridden', 'relaxed', 'paused', 'released', 'would-block', 'late-block', 'recovering', 'load-expired']],
  ['warn', ['block-pending', 'block-partial', 'restore-pending', 'restore-partial', 'masks-pending', 'masks-partial']],
  ['bad', ['block-expiring', 'block-lapsed']],
  ['good', ['resolved', 'hold-ended', 'restored', 'given-back', 'sighted', 'published']],
  ['blind', ['blind']],
  ['info', ['acknowledged', 'accepted', 'silenced', 'rolled-back']],
];

export function entryLabel({ action, heldBy }: EntryView): Label {
  if (action === 'restored' && heldBy.length > 0) return { tone: 'warn', text: 'Still held' };
  const [tone = 'idle'] = TONES.find(([, actions]) => actions.some((each) => each === action)) ?? [];
  return { tone, text: capitalise(action.replaceAll('-', ' ')) };
}

interface TimelineProps {
  entries: EntryView[];
  /** Each entry leads to its incident. */
  linked?: boolean;
  /** The contract that it is about. An entry of any other names its own. */
  about?: string;
}

export function Timeline({ entries, linked = false, about }: TimelineProps): JSX.Element {
  return (
    <ol class="card panel timeline">
      {entries.length === 0 && <li class="muted">Nothing has happened yet.</li>}
      {entries.map((entry) => {
        const { id, at, actor, reason, incident, contract } = entry;
        const { tone, text } = entryLabel(entry);
        return (
          <li key={id} class={`event ${tone}`}>
            <Icon name={tone} />
            <div>
              <strong>{linked && incident !== null ? <a href={link.incident(incident)}>{text}</a> : text}</strong>{' '}
              <span class="muted">
                {about !== undefined && contract !== null && contract !== about && `on ${contract} `}
                by {actor},{' '}
                <time dateTime={at} title={fullTime(at)}>
                  {exactTime(at)}
                </time>
              </span>
              <p>{inPageZone(describeEntry(entry))}</p>
              {reason !== null && <blockquote>{reason}</blockquote>}
            </div>
          </li>
        );
      })}
    </ol>
  );
}
