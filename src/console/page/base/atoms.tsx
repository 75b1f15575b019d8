import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import { WORST_FIRST } from '../../../breaker/state.ts';
import { FOREIGN } from '../../../loop/domains.ts';
import type { ContractView } from '../../../loop/views.ts';
import { capitalise, formatNumber, fullTime, relative } from './format.ts';
import { STATUSES, type Label } from './labels.ts';
import { useNow } from './live.ts';
import { link } from './route.ts';

const RING = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5Z';

/** Each tone has a shape too, so that colour is never the only sign. */
const PATHS = {
  good: `${RING}M5.4 8.2l1.8 1.8 3.4-3.8`,
  bad: 'M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4ZM6 6l4 4M10 6l-4 4',
  warn: 'M8 2l6.5 11.5h-13ZM8 6.5v3M8 11.5v.01',
  blind: `${RING}M3.6 12.4l8.8-8.8`,
  info: `${RING}M8 4.8V8l2 1.4`,
  idle: `${RING}M5.5 8h5`,
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9ZM10.4 10.4l3.4 3.4',
  chevron: 'M6 3.5L10.5 8 6 12.5',
};

export function Icon({ name }: { name: keyof typeof PATHS }): JSX.Element {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

const MOST_CHIPS = 12;

export function Badge({ tone, text }: Label): JSX.Element {
  return (
    <span class={`badge ${tone}`}>
      <Icon name={tone} />
      {capitalise(text)}
    </span>
  );
}

export function Ago({ time }: { time: string | number }): JSX.Element {
  return (
    <time dateTime={new Date(time).toISOString()} title={fullTime(time)}>
      {relative(time, useNow())}
    </time>
  );
}

/** `2 failed, 28 passed`. */
export function Tally({ checks }: Pick<ContractView, 'checks'>): JSX.Element {
  const present = WORST_FIRST.filter((status) => checks[status] > 0);
  return (
    <span class="tally">
      {present.length === 0 && 'None run'}
      {present.map((status) => (
        <span key={status} class={status === 'pass' ? undefined : `toned ${STATUSES[status].tone}`}>
          {formatNumber(checks[status])} {STATUSES[status].text}
        </span>
      ))}
    </span>
  );
}

export function Chips({ names, href }: { names: string[]; href?: (name: string) => string }): JSX.Element {
  const [all, setAll] = useState(false);
  const shown = all ? names : names.slice(0, MOST_CHIPS);
  return (
    <ul class="chips">
      {shown.map((name) => (
        <li key={name}>{href && name !== FOREIGN ? <a href={href(name)}>{name}</a> : name}</li>
      ))}
      {shown.length < names.length && (
        <li>
          <button type="button" class="plain" onClick={() => setAll(true)}>
            {formatNumber(names.length - shown.length)} more
          </button>
        </li>
      )}
    </ul>
  );
}

export function ContractChips({ ids }: { ids: string[] }): JSX.Element {
  return <Chips names={ids} href={link.contract} />;
}

/** Contracts come from many hands, and a `javascript:` address would run with the reader's token. */
export function OutsideLink({ url, children }: { url: string; children: ComponentChildren }): JSX.Element {
  if (!/^https?:\/\//i.test(url)) return <code>{url}</code>;
  return (
    <a href={url} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

export function Fact({ name, children }: { name: string; children: ComponentChildren }): JSX.Element {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

export function Titled({ title, children }: { title: string; children: ComponentChildren }): JSX.Element {
  return (
    <div>
      <h3>{title}</h3>
      {children}
    </div>
  );
}
