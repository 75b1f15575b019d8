import type { JSX } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { setPageZone } from './format.ts';

/** Names the zone of a page's times, and makes it so. It goes in the page's title, which is drawn before all of them. */
export function PageZone({ zone = 'UTC' }: { zone?: string }): JSX.Element {
  setPageZone(zone);
  useLayoutEffect(() => () => setPageZone('UTC'), []);
  return <span class="muted">Times in {zone}</span>;
}
