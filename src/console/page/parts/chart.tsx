import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import type { PointView, SeriesView } from '../../../loop/incident-views.ts';
import type { ResultView } from '../../../loop/views.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../time/duration.ts';
import { formatTick, pageZone } from '../base/format.ts';

const HEIGHT = 190;

interface ChartProps {
  series: SeriesView;
  unit: ResultView['unit'];
  label: string;
  /** Is given the index of the point under the pointer. */
  onHover: (index: number | undefined) => void;
}

const wholeSteps = Array.from({ length: 15 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();
const durationSteps = [SECOND, MINUTE, HOUR]
  .flatMap((unit) => (unit === HOUR ? [1, 2, 6, 12] : [1, 5, 15, 30]).map((step) => step * unit))
  .concat(wholeSteps.map((step) => step * DAY))
  .map((length) => length / SECOND);
const STEPS = { rows: wholeSteps, seconds: durationSteps, percent: undefined };

/** A date whose local fields are those of the page's zone. */
const tzDate = (seconds: number): Date => uPlot.tzDate(new Date(seconds * SECOND), pageZone());

/** `step` is in seconds. Midnight is named by its date. */
function timeTick(tick: number, step: number): string {
  const time = tzDate(tick);
  if (step * SECOND < MINUTE) return uPlot.fmtDate('{HH}:{mm}:{ss}')(time);
  return uPlot.fmtDate(time.getHours() + time.getMinutes() === 0 ? '{MMM} {D}' : '{HH}:{mm}')(time);
}

/** In the order of the series in `optionsFor`. */
function columnsOf(points: PointView[]): uPlot.AlignedData {
  const column = (pick: (point: PointView) => number | null | undefined) => points.map((point) => pick(point) ?? null);
  return [
    points.map(({ at }) => Date.parse(at) / SECOND),
    column(({ limits }) => limits?.high),
    column(({ limits }) => limits?.low),
    column(({ band }) => band?.high),
    column(({ band }) => band?.low),
    column(({ value }) => value),
    column(({ status, value }) => (status === 'warn' ? value : null)),
    column(({ status, value }) => (status === 'fail' ? value : null)),
    column(({ status }) => (status === 'error' ? 0 : null)),
    column(({ accepted, value }) => (accepted ? value : null)),
  ];
}

function optionsFor(host: HTMLElement, { series, unit, onHover }: Omit<ChartProps, 'label'>): uPlot.Options {
  // A window may have begun before the period.
  const from = Math.min(Date.parse(series.from), Date.parse(series.points[0]?.at ?? series.from));
  const style = getComputedStyle(host);
  const colour = (name: string) => () => style.getPropertyValue(`--${name}`);
  const edge = { stroke: 'transparent', points: { show: false } };
  const marks = (name: string): uPlot.Series => ({
    paths: () => null,
    points: { show: true, size: 7, width: 0, fill: colour(name) },
  });
  const axis = { stroke: colour('muted'), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  return {
    width: host.clientWidth,
    height: HEIGHT,
    padding: [10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    tzDate,
    scales: {
      x: { range: [from / SECOND, Date.parse(series.to) / SECOND] },
      y: { range: (_, low, high) => [Math.min(low, 0), high > 0 ? high * 1.08 : 1] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 70,
        grid: { show: false },
        values: (_, ticks, _axis, _space, step) => ticks.map((tick) => timeTick(tick, step)),
      },
      {
        ...axis,
        size: 52,
        ...(unit && STEPS[unit] && { incrs: STEPS[unit] }),
        grid: { stroke: colour('line'), width: 1 },
        values: (_, ticks) => ticks.map((tick) => formatTick(tick, unit)),
      },
    ],
    series: [
      {},
      // The outer limits can be far from the data, and would flatten it if they set the scale.
      { ...edge, auto: false },
      { ...edge, auto: false },
      edge,
      edge,
      { stroke: colour('accent'), width: 1.75, points: { size: 4, fill: colour('accent') } },
      marks('warn'),
      marks('bad'),
      marks('blind'),
      { paths: () => null, points: { show: true, size: 12, width: 2, stroke: colour('info'), fill: 'transparent' } },
    ],
    bands: [
      { series: [1, 3], fill: colour('limits') },
      { series: [3, 4], fill: colour('band') },
      { series: [4, 2], fill: colour('limits') },
    ],
    hooks: { setCursor: [({ cursor }) => onHover(cursor.idx ?? undefined)] },
  };
}

export function Chart({ series, unit, label, onHover }: ChartProps): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = host.current;
    if (!element) return undefined;
    const plot = new uPlot(optionsFor(element, { series, unit, onHover }), columnsOf(series.points), element);
    const resizes = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT }));
    const scheme = matchMedia('(prefers-color-scheme: dark)');
    resizes.observe(element);
    scheme.onchange = () => plot.redraw();
    return () => {
      scheme.onchange = null;
      resizes.disconnect();
      plot.destroy();
    };
  }, [series, unit]);
  return <div ref={host} class="chart" role="img" aria-label={label} />;
}
