import type { JSX } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { SessionContext } from '../base/api.ts';

interface CopyProps {
  /** What is copied, as in "The SQL is copied." */
  what: string;
  label: string;
  text: () => string;
}

export function Copy({ what, label, text }: CopyProps): JSX.Element {
  const { announce } = useContext(SessionContext);
  const [refused, setRefused] = useState<string>();
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text());
      announce(`The ${what} is copied.`);
    } catch {
      // Browsers offer the clipboard only on HTTPS and localhost.
      setRefused(text());
    }
  }
  return (
    <>
      <button type="button" class="plain" onClick={() => void copy()}>
        {label}
      </button>
      {refused !== undefined && <CopyByHand what={what} text={refused} onClose={() => setRefused(undefined)} />}
    </>
  );
}

function CopyByHand({ what, text, onClose }: { what: string; text: string; onClose: () => void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector('textarea')?.select();
  }, []);
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={`Copy the ${what}`}>
      <form method="dialog">
        <p>The browser refused to copy the {what}. It is selected for you to copy.</p>
        <textarea class="copied" readOnly rows={12} aria-label={what} value={text} />
        <div class="buttons">
          <button type="submit">Close</button>
        </div>
      </form>
    </dialog>
  );
}
