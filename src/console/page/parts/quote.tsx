import type { JSX } from 'preact';
import { useState } from 'preact/hooks';

const MOST_SHOWN = 120;

/** A person's reason. A long one is cut until it is asked for, so that it pushes nothing off a phone's screen. */
export function Quote({ text }: { text: string }): JSX.Element {
  const [isWhole, setWhole] = useState(false);
  const characters = Array.from(text);
  if (isWhole || characters.length <= MOST_SHOWN) return <span class="quote">“{text}”</span>;
  return (
    <span class="quote">
      “{characters.slice(0, MOST_SHOWN).join('')}…”{' '}
      <button type="button" class="plain" onClick={() => setWhole(true)}>
        Show the whole reason
      </button>
    </span>
  );
}
