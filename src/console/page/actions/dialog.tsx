import type { ComponentChildren, JSX } from 'preact';
import { useContext, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { SessionContext, toApiError } from '../base/api.ts';
import { reloadAll } from '../base/live.ts';
import { focusTitle } from '../base/page.tsx';

const LONGEST_REASON = 2000;
/** Focusing the reason there would raise a keyboard over what the action affects. */
const ON_TOUCH_SCREEN = matchMedia('(pointer: coarse)').matches;

export interface Closable {
  onClose: () => void;
}

interface DialogProps extends Closable {
  title: string;
  confirm: string;
  danger?: boolean;
  /** Whom it affects. */
  effect: ComponentChildren;
  /** The effect is not known yet, so the action cannot be confirmed. */
  waiting?: boolean;
  /** Does it, and returns what to tell the person. `field` reads the controls among the children. */
  perform: (reason: string, field: (name: string) => string) => Promise<string>;
  children?: ComponentChildren;
}

/** Every action takes this one path: whom it affects, a reason, then a confirmation. */
export function ActionDialog({
  title,
  confirm,
  danger,
  effect,
  waiting,
  perform,
  onClose,
  children,
}: DialogProps): JSX.Element {
  const { caller, announce } = useContext(SessionContext);
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const [busy, setBusy] = useState(false);
  const [fault, setFault] = useState<string>();

  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    // The browser gives the focus back to the opener, which a live update may have removed meanwhile.
    return () => void setTimeout(() => opener?.isConnected || focusTitle());
  }, []);

  async function submit(form: HTMLFormElement): Promise<void> {
    const data = new FormData(form);
    const field = (name: string): string => data.get(name) as string;
    const reason = field('reason').trim();
    setFault(reason === '' ? 'Say why. The reason goes into the audit log.' : undefined);
    if (reason === '') return;
    setBusy(true);
    try {
      announce(await perform(reason, field));
      // The button that opened the dialog is likely to go with the next reply, and would take the focus with it.
      if (dialog.current?.open) {
        dialog.current.close();
        focusTitle();
      }
    } catch (error) {
      const { message, status } = toApiError(error);
      const told =
        status === undefined ? `${message} It may or may not have been done: look at the audit log.` : message;
      if (dialog.current?.open) setFault(told);
      else announce(told);
    }
    setBusy(false);
    reloadAll();
  }

  return (
    <dialog ref={dialog} aria-labelledby={id} aria-describedby={`${id}-effect`} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!busy && !waiting) void submit(event.currentTarget);
        }}
      >
        <h2 id={id} tabIndex={-1} autofocus={ON_TOUCH_SCREEN}>
          {title}
        </h2>
        <section id={`${id}-effect`} class="effect stack">
          <h3>Whom it affects</h3>
          {effect}
        </section>
        {children}
        <label class="field">
          Reason
          <input name="reason" required autofocus={!ON_TOUCH_SCREEN} autocomplete="off" maxLength={LONGEST_REASON} />
        </label>
        <p class="muted hint">The audit log records it under the name {caller.name}.</p>
        {fault !== undefined && (
          <p role="alert" class="fault">
            {fault}
          </p>
        )}
        <div class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            {busy ? 'Close' : 'Cancel'}
          </button>
          <button type="submit" class={danger ? 'danger' : 'primary'} aria-disabled={busy || waiting}>
            {busy ? 'Working…' : confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}

const LENGTHS = {
  '15m': '15 minutes',
  '1h': '1 hour',
  '4h': '4 hours',
  '12h': '12 hours',
  '1d': '1 day',
  '7d': '7 days',
};

/** The field `for`. `endless` names a choice of no length, which is then the default. */
export function Length({ endless }: { endless?: string }): JSX.Element {
  return (
    <label class="field">
      For how long
      <select name="for">
        {Object.entries({ ...(endless && { '': endless }), ...LENGTHS }).map(([value, name]) => (
          <option key={value} value={value} selected={value === (endless ? '' : '1h')}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}
