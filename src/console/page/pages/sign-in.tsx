import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { get, storedToken, storeToken, toApiError } from '../base/api.ts';
import { reloadAll } from '../base/live.ts';

export function SignIn(): JSX.Element {
  const [fault, setFault] = useState(storedToken() === null ? undefined : 'The saved token is no longer accepted.');

  async function signIn(form: FormData): Promise<void> {
    const token = (form.get('token') as string).trim();
    try {
      if (!/^[ -~]+$/.test(token)) throw new Error('A token holds only ASCII letters, digits and punctuation.');
      await get('me', token);
      storeToken(token, form.has('remember'));
      reloadAll();
    } catch (error) {
      setFault(toApiError(error).message);
    }
  }

  return (
    <main class="sign-in">
      <form
        class="card"
        onSubmit={(event) => {
          event.preventDefault();
          void signIn(new FormData(event.currentTarget));
        }}
      >
        <img src="icon.svg" alt="" />
        <h1>Sign in to Tripline</h1>
        <p class="muted">
          Use one of the <code>tokens</code> in the daemon's config.
        </p>
        <label class="field">
          Token
          <input name="token" type="password" required autofocus autocomplete="current-password" />
        </label>
        <label class="choice">
          <input name="remember" type="checkbox" />
          Stay signed in on this device
        </label>
        {fault !== undefined && (
          <p role="alert" class="fault">
            {fault}
          </p>
        )}
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
