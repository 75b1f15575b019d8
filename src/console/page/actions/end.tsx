import type { JSX } from 'preact';
import { useId, useMemo, useState } from 'preact/hooks';
import { DAY, parseDuration, SECOND } from '../../../time/duration.ts';
import { nextTimeOfDay } from '../../../time/end.ts';
import { dayAndTime, pageZone, roughly } from '../base/format.ts';
import { useNow } from '../base/live.ts';
import { BadEntry } from './dialog.tsx';

const USUAL = ['15m', '1h', '4h', '12h', '1d', '7d'];
export const LONGEST = 90 * DAY;
const HOW = 'Give a length such as 2h or 90m, of at most 90d, or a time of day such as 09:00.';

export interface End {
  text: string;
  setText: (text: string) => void;
  /** What it means to give none, where that is allowed. */
  endless: string | undefined;
  /** Undefined if the text names no end. */
  at: number | undefined;
  /** As the API takes it. */
  read: () => { for?: string; until?: string };
}

/** When something ends, as a person gives it: a length, or a time of day in the page's zone. */
export function useEnd(first: string, endless?: string): End {
  const [text, setText] = useState(first);
  const given = text.trim().replace(/^(for|until)\s+/i, '');
  // Once 09:00 has been shown as today's, it must not turn into tomorrow's.
  const time = useMemo(() => nextTimeOfDay(given, Date.now(), pageZone()), [given]);
  const [now, length = 0] = [useNow(), parseDuration(given)];
  const isLength = length >= SECOND && length <= LONGEST;
  function read(): ReturnType<End['read']> {
    if (time !== undefined) return { until: new Date(time).toISOString() };
    if (isLength) return { for: given };
    if (given === '' && endless !== undefined) return {};
    throw new BadEntry(HOW);
  }
  return { text, setText, endless, at: time ?? (isLength ? now + length : undefined), read };
}

/** `Thu, Jan 15, 09:00 UTC`. */
export const endTime = (time: string | number): string => `${dayAndTime(time)} ${pageZone()}`;

export function EndField({ end: { text, setText, endless, at } }: { end: End }): JSX.Element {
  const id = useId();
  const left = Math.round(((at ?? 0) - Date.now()) / SECOND) * SECOND;
  return (
    <div class="field">
      <label for={id}>For how long, or until when</label>
      <div class="end">
        <input
          id={id}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          placeholder="2h or 09:00"
          autocomplete="off"
          autocapitalize="off"
          aria-describedby={`${id}-end`}
        />
        <div class="segments">
          {USUAL.map((length) => (
            <button key={length} type="button" aria-pressed={length === text} onClick={() => setText(length)}>
              {length}
            </button>
          ))}
        </div>
      </div>
      <p id={`${id}-end`} class="muted note">
        {at !== undefined ? `It ends ${endTime(at)}, in ${roughly(left)}.` : (text.trim() === '' && endless) || HOW}
      </p>
    </div>
  );
}
