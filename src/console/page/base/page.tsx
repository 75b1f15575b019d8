import type { ComponentChildren, JSX, RenderableProps } from 'preact';
import { useEffect } from 'preact/hooks';
import { Icon } from './atoms.tsx';
import type { Tone } from './labels.ts';
import { reloadAll, type Live } from './live.ts';
import { link } from './route.ts';

export const focusTitle = (): void => document.querySelector('h1')?.focus({ preventScroll: true });

function toTop(): void {
  scrollTo(0, 0);
  focusTitle();
}

interface TitleProps {
  title: string;
  /** The list that the page belongs to. */
  parent?: { name: string; href: string };
  children?: ComponentChildren;
}

/** Takes the focus when a page opens, as loading a new document would. */
export function PageTitle({ title, parent, children }: TitleProps): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Tripline`;
    toTop();
  }, [title]);
  return (
    <div class="page-title">
      {parent && (
        <a class="parent" href={parent.href}>
          {parent.name}
          <Icon name="chevron" />
        </a>
      )}
      <h1 tabIndex={-1}>{title}</h1>
      {children}
    </div>
  );
}

/** `note` stands opposite the title. */
export function Section({
  title,
  note,
  children,
}: RenderableProps<{ title: string; note?: JSX.Element }>): JSX.Element {
  return (
    <section aria-label={title}>
      <div class="spread heading">
        <h2>{title}</h2>
        {note}
      </div>
      {children}
    </section>
  );
}

export function Table({ kind, names, children }: RenderableProps<{ kind?: string; names: string[] }>): JSX.Element {
  return (
    <table class={kind && `card rows ${kind}`}>
      <thead>
        <tr>
          {names.map((name) => (
            <th key={name} scope="col">
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}

export function Empty({
  title,
  tone = 'idle',
  children,
}: RenderableProps<{ title: string; tone?: Tone }>): JSX.Element {
  return (
    <div class={`card empty ${tone}`}>
      <Icon name={tone} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function NoSuchAddress(): JSX.Element {
  return (
    <Empty title="Nothing is at this address">
      <p>A part of it may be mistyped or cut off.</p>
      <a href={link.contracts()}>See the contracts</a>
    </Empty>
  );
}

export function Loaded<Data>({
  live: { data, error },
  children,
}: {
  live: Live<Data>;
  children: (data: Data) => ComponentChildren;
}): JSX.Element {
  if (data !== undefined) return <>{children(data)}</>;
  if (!error) {
    return (
      <div class="card skeleton" role="progressbar" aria-label="Loading">
        <i />
        <i />
        <i />
      </div>
    );
  }
  // What the daemon refuses to read came from the address, and its words for that are a programmer's.
  if (error.status === 400) return <NoSuchAddress />;
  const isMissing = error.status === 404;
  return (
    <div role="alert">
      <Empty title={isMissing ? 'Not found' : 'This could not be loaded'} tone={isMissing ? 'idle' : 'bad'}>
        <p>{error.message}</p>
        <button type="button" onClick={reloadAll}>
          Try again
        </button>
      </Empty>
    </div>
  );
}

interface PagerProps {
  cursor: string | null;
  next: string | null;
  href: (cursor: string | null) => string;
}

export function Pager({ cursor, next, href }: PagerProps): JSX.Element | null {
  if (cursor === null && next === null) return null;
  return (
    <nav class="more" aria-label="Pages">
      {cursor !== null && (
        <a class="button" href={href(null)} onClick={toTop}>
          Newest
        </a>
      )}
      {next !== null && (
        <a class="button" href={href(next)} onClick={toTop}>
          Older
        </a>
      )}
    </nav>
  );
}

/** Says that a list is narrowed to one contract, and undoes that. */
export function OnlyContract({ id, all }: { id: string | null; all: string }): JSX.Element | null {
  if (id === null) return null;
  return (
    <p class="subtitle">
      Only <strong>{id}</strong>. <a href={all}>Show all</a>
    </p>
  );
}
