import type { JSX } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { ImpactView, NodeView } from '../../../features/lineage/views.ts';
import { SECOND } from '../../../time/duration.ts';
import { contractPath, withQuery } from '../base/api.ts';
import { Chips, Icon, OutsideLink } from '../base/atoms.tsx';
import { count, formatNumber } from '../base/format.ts';
import { BOX_HEIGHT, layOut, type Point } from '../base/layout.ts';
import { useLive, type Live } from '../base/live.ts';
import { Loaded, Section } from '../base/page.tsx';
import { link } from '../base/route.ts';
import { Banner } from './banners.tsx';

/** In each direction. More would not be readable, and the list has them all. */
const MOST_DRAWN = 30;
const LISTED_AT_ONCE = 200;
const POLL = 10 * SECOND;

const impactPath = (contract: string, limit: number): string =>
  withQuery(`${contractPath(contract)}/impact`, { limit });

export const useImpact = (contract: string): Live<ImpactView> => useLive(impactPath(contract, MOST_DRAWN), POLL);

/** Nothing is shown for a contract that has no lineage. */
export function Lineage({ live: { data: impact, error } }: { live: Live<ImpactView> }): JSX.Element | null {
  if (!impact) return error ? <Banner tone="warn">The lineage cannot be loaded: {error.message}</Banner> : null;
  const { contract, warnings, total, owners } = impact;
  const size = (
    <span class="muted">
      {formatNumber(total.upstream)} upstream, {formatNumber(total.downstream)} downstream
      {Math.max(total.upstream, total.downstream) > MOST_DRAWN && `; the nearest ${MOST_DRAWN} each way are drawn`}
    </span>
  );
  return (
    <>
      {total.downstream + total.upstream > 0 && (
        <Section title="Lineage" note={size}>
          <div class="card">
            <Drawing key={contract} impact={impact} />
            {total.downstream > 0 && (
              <div class="affected">
                {owners.length > 0 && <span class="muted">Owners downstream</span>}
                <Chips names={owners} />
                <Everything key={contract} contract={contract} total={total.downstream} />
              </div>
            )}
          </div>
        </Section>
      )}
      {warnings.map((warning) => (
        <Banner key={warning} tone="warn">
          {warning}
        </Banner>
      ))}
    </>
  );
}

function Drawing({ impact: { tables, downstream, upstream, edges } }: { impact: ImpactView }): JSX.Element {
  // In a cycle, a node is on both sides.
  const nodes = [...new Map([...upstream, ...downstream, ...tables].map((node) => [node.id, node])).values()];
  const ids = [...new Set([...tables, ...nodes].map(({ id }) => id))];
  const captions = new Map(nodes.map((node) => [node.id, captionOf(node)]));
  const { width, height, boxes, lines } = useMemo(
    () => layOut(ids, edges, (id) => widthOf(captions.get(id))),
    [JSON.stringify([ids, edges, [...captions]])],
  );
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const [view, own] = [frame.current, boxes.get(tables[0]?.id ?? -1)];
    view?.scrollTo(Math.max((own?.x ?? 0) - view.clientWidth / 8, 0), (own?.y ?? 0) - view.clientHeight / 2);
  }, []);

  return (
    <div
      class="graph"
      ref={frame}
      tabIndex={0}
      role="group"
      aria-label="Graph of the lineage, in which data flows to the right"
    >
      <div style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          <marker
            id="arrow"
            viewBox="0 0 8 8"
            refX="8"
            refY="4"
            markerWidth="6"
            markerHeight="6"
            orient="auto-start-reverse"
          >
            <path d="M0 0L8 4L0 8z" />
          </marker>
          {lines.map(({ from, to, points, backward }) => (
            <path
              key={`${from} ${to}`}
              class={backward ? 'flow backward' : 'flow'}
              d={curve(points)}
              {...{ [backward ? 'marker-start' : 'marker-end']: 'url(#arrow)' }}
            />
          ))}
        </svg>
        {nodes.map((node) => (
          <Box key={node.id} node={node} at={boxes.get(node.id)} />
        ))}
      </div>
    </div>
  );
}

function curve(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const last = points[index - 1];
      return last ? `C${(last.x + x) / 2} ${last.y} ${(last.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
    })
    .join('');
}

/** PostgreSQL allows no longer name. A longer one loses its middle, since names tend to differ at their ends. */
const LONGEST_NAME = 63;

function shorten(name: string): string {
  const [letters, half] = [Array.from(name), (LONGEST_NAME - 1) / 2];
  return letters.length > LONGEST_NAME ? [...letters.slice(0, half), '…', ...letters.slice(-half)].join('') : name;
}

interface Caption {
  /** A table's database and schema, or the kind of anything else. */
  above: string;
  name: string;
}

const isTripped = ({ contracts }: NodeView): boolean => contracts.some(({ incident }) => incident !== null);

function captionOf(node: NodeView): Caption {
  const { kind, name } = node;
  const cut = kind === 'table' && !name.includes('/') ? name.lastIndexOf('.') : -1;
  const above = (isTripped(node) ? 'Tripped · ' : '') + shorten(cut > 0 ? name.slice(0, cut) : kind);
  return { above, name: shorten(name.slice(cut + 1)) };
}

/** What a box takes beside its text, and what the icon of a trip does. As in lineage.css, like the fonts below. */
const [FRAME, ICON] = [28, 14];
const ruler = document.createElement('canvas').getContext('2d');

function widthOf(caption: Caption | undefined): number {
  if (!ruler || !caption) return 0;
  const { fontSize, fontFamily } = getComputedStyle(document.body);
  const measure = (text: string, font: string): number => {
    ruler.font = `${font} ${fontFamily}`;
    return ruler.measureText(text).width;
  };
  return Math.ceil(FRAME + Math.max(measure(caption.name, `600 ${fontSize}`), ICON + measure(caption.above, '11.5px')));
}

function Box({ node, at }: { node: NodeView; at: (Point & { width: number }) | undefined }): JSX.Element {
  const { kind, name, place, depth, owners } = node;
  const [tripped, caption, { x = 0, y = 0, width = 0 }] = [isTripped(node), captionOf(node), { ...at }];
  const style = { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${BOX_HEIGHT}px` };
  return (
    <div
      class={['node', kind === 'table' && 'stored', depth === 0 && 'own', tripped && 'bad'].filter(Boolean).join(' ')}
      style={style}
      title={[name, place, owners.join(', ')].filter(Boolean).join('\n')}
    >
      <small>
        {tripped && <Icon name="bad" />}
        {caption.above}
      </small>
      <strong>
        <Named node={node} text={caption.name} />
      </strong>
      <small>{kind === 'consumer' ? '' : owners.join(', ') || 'no owner'}</small>
    </div>
  );
}

function Named({ node: { contracts, url }, text }: { node: NodeView; text: string }): JSX.Element {
  const contract = contracts.find(({ incident }) => incident !== null) ?? contracts[0];
  if (contract) return <a href={link.contract(contract.id)}>{text}</a>;
  return url !== undefined && /^https?:\/\//i.test(url) ? <OutsideLink url={url}>{text}</OutsideLink> : <>{text}</>;
}

function Everything({ contract, total }: { contract: string; total: number }): JSX.Element {
  const [limit, setLimit] = useState(0);
  return (
    <>
      {limit > 0 && <List contract={contract} limit={limit} />}
      {limit < total && (
        <button type="button" class="plain" onClick={() => setLimit(limit * 5 || LISTED_AT_ONCE)}>
          {limit === 0 ? `List the ${count(total, 'thing')} downstream` : 'List more'}
        </button>
      )}
    </>
  );
}

function List({ contract, limit }: { contract: string; limit: number }): JSX.Element {
  return (
    <Loaded live={useLive<ImpactView>(impactPath(contract, limit), Infinity)}>
      {({ downstream }) => (
        <ol class="downstream">
          {downstream.map((node) => (
            <li key={node.id}>
              <span>
                <Named node={node} text={node.name} /> <span class="muted">{node.kind}</span>
              </span>
              <span class="muted">{node.owners.join(', ') || 'no owner'}</span>
            </li>
          ))}
        </ol>
      )}
    </Loaded>
  );
}
