import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { WORST_FIRST, worstFirst } from '../../../breaker/state.ts';
import type { PointView, SeriesView } from '../../../loop/incident-views.ts';
import type { ResultView } from '../../../loop/views.ts';
import { groupBy } from '../../../text/lists.ts';
import { DAY, MINUTE, parseDuration, SECOND } from '../../../time/duration.ts';
import { contractPath, withQuery } from '../base/api.ts';
import { count, dayAndTime, formatNumber, formatValue, shortTime } from '../base/format.ts';
import { STATUSES, type Label } from '../base/labels.ts';
import { useLive } from '../base/live.ts';
import { Loaded } from '../base/page.tsx';
import { Chart } from './chart.tsx';

const PERIODS = ['1h', '1d', '7d', '30d', '90d'];
const CELLS_IN_STRIP = 60;

const lengthOf = (period: string): number => parseDuration(period) ?? 0;

/** A period that holds the result, and enough windows beside it to show their rhythm. */
function periodFor({ window, at }: ResultView): string {
  const length = window ? Date.parse(window.end) - Date.parse(window.start) : 0;
  const wanted = Math.max(Date.now() - Date.parse(window?.start ?? at), length * 28, 7 * DAY);
  return PERIODS.find((period) => lengthOf(period) >= wanted) ?? '90d';
}

interface PeriodsProps {
  all: string[];
  chosen: string;
  onChoose: (period: string) => void;
}

export function Periods({ all, chosen, onChoose }: PeriodsProps): JSX.Element {
  return (
    <div class="segments" role="group" aria-label="Period">
      {all.map((each) => (
        <button key={each} type="button" aria-pressed={each === chosen} onClick={() => onChoose(each)}>
          {each}
        </button>
      ))}
    </div>
  );
}

export function History({ contract, result }: { contract: string; result: ResultView }): JSX.Element {
  const [fitting, setFitting] = useState(periodFor(result));
  const [chosen, choose] = useState<string>();
  const since = chosen ?? fitting;
  const path = withQuery(`${contractPath(contract)}/series`, { check: result.id, since });
  // A long period costs more, and a minute hardly shows in it.
  const series = useLive<SeriesView>(path, lengthOf(since) > 7 * DAY ? 2 * MINUTE : 15 * SECOND);
  useEffect(() => {
    // A check with a short history would be one line at the edge.
    const { to, points: [first] = [] } = series.data ?? {};
    if (chosen !== undefined || to === undefined || !first) return;
    const shorter = PERIODS.find((period) => lengthOf(period) > Date.parse(to) - Date.parse(first.at));
    if (shorter !== undefined && lengthOf(shorter) < lengthOf(fitting)) setFitting(shorter);
  }, [series.data]);
  return (
    <div class="history">
      <div class="spread">
        <h3>History</h3>
        <Periods all={PERIODS} chosen={since} onChoose={choose} />
      </div>
      <Loaded live={series}>{(data) => <Series series={data} unit={result.unit} />}</Loaded>
    </div>
  );
}

const labelOf = ({ status, accepted }: PointView): Label =>
  accepted
    ? { tone: 'info', text: `accepted as ${accepted === 'one-off' ? 'a one-off' : 'the new normal'}` }
    : STATUSES[status];

function Series({ series, unit }: { series: SeriesView; unit: ResultView['unit'] }): JSX.Element {
  const [hovered, setHovered] = useState<number>();
  const { points, of, thinned, from, to } = series;
  const [first, point] = [points[0], points[hovered ?? -1] ?? points.at(-1)];
  if (!first || !point) return <p class="muted">No {of} in this period.</p>;
  const { at, value, band } = point;
  const startsLate = Date.parse(first.at) - Date.parse(from) > (Date.parse(to) - Date.parse(from)) / 4;
  return (
    <>
      {points.some(({ value }) => value !== null) ? (
        <Chart series={series} unit={unit} label={summarise(series)} onHover={setHovered} />
      ) : (
        <Strip series={series} />
      )}
      <div class="spread legend">
        <span>
          {dayAndTime(at)}: <strong class={`toned ${labelOf(point).tone}`}>{labelOf(point).text}</strong>
          {value !== null && `, ${formatValue(value, unit)}`}
          {band && ` (expected ${formatNumber(band.low)} to ${formatNumber(band.high)})`}
        </span>
        <span class="keys">
          {points.some(({ band }) => band) && <span class="key-band">Expected</span>}
          {points.some(({ band }) => band) && <span class="key-limits">Only warns</span>}
          {points.some(({ accepted }) => accepted) && <span class="key-accepted">Accepted</span>}
          {points.some(({ status }) => status === 'error') && <span class="key-error">Could not run</span>}
        </span>
      </div>
      {(thinned || startsLate) && (
        <p class="muted note">
          {startsLate && `The store has no ${of} of this period before ${shortTime(first.at)}. `}
          {thinned && `Thinned from ${tally(series)}. Every stretch of failures is still drawn.`}
        </p>
      )}
    </>
  );
}

/** For a check that measures no value. Each cell has the worst status of its part of the period. */
function Strip({ series }: { series: SeriesView }): JSX.Element {
  const from = Date.parse(series.from);
  const width = (Date.parse(series.to) - from) / CELLS_IN_STRIP;
  const cellOf = ({ at }: PointView): number =>
    Math.min(Math.max(Math.floor((Date.parse(at) - from) / width), 0), CELLS_IN_STRIP - 1);
  const cells = groupBy(series.points, cellOf);
  let standing: PointView | undefined;
  return (
    <div class="strip" role="img" aria-label={summarise(series)}>
      {Array.from({ length: CELLS_IN_STRIP }, (_, cell) => {
        const own = cells.get(cell) ?? [];
        const worst = own.toSorted(worstFirst)[0] ?? standing;
        standing = own.at(-1) ?? standing;
        if (standing === series.points.at(-1)) standing = undefined;
        const { tone, text } = worst ? STATUSES[worst.status] : { tone: 'none', text: 'no result' };
        return <i key={cell} class={tone} title={`${shortTime(from + cell * width)}: ${text}`} />;
      })}
    </div>
  );
}

function tally({ counts, of, points }: SeriesView): string {
  const total = Object.values(counts).reduce((sum, each) => sum + each, 0);
  const accepted = points.filter((point) => point.accepted).length;
  const parts = WORST_FIRST.flatMap((status) => {
    const times = counts[status] ?? 0;
    return times > 0 ? `${formatNumber(times)} ${STATUSES[status].text}` : [];
  });
  return `${count(total, of.slice(0, -1))}: ${parts.join(', ')}${accepted > 0 ? `, ${accepted} accepted` : ''}`;
}

const summarise = (series: SeriesView): string => `Chart of ${tally(series)}`;
