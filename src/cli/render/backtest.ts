import { DateTime } from 'luxon';
import type { Backtest } from '../../authoring/backtest.ts';
import type { Status } from '../../breaker/state.ts';
import type { CheckResult } from '../../checks/result.ts';
import type { Contract } from '../../contract/model.ts';
import { whole, type Range } from '../../drift/model.ts';
import { listNames, listValues } from '../../text/lists.ts';
import { quantity } from '../../text/words.ts';
import { DAY, HOUR, SECOND } from '../../time/duration.ts';
import { columns, indent, paint, plain, type Style } from '../shared/output.ts';
import { countStatuses, tally } from './results.ts';

/** A backtest in the words that the terminal and the page share. */
export interface Story {
  title: string;
  period: string;
  headline: string;
  /** Whether the headline is the whole truth: every replay judged its windows, and nothing fails today. */
  tone: 'good' | 'bad' | 'unsure';
  trips: { when: string; checks: string; message: string }[];
  /** The checks that fail today, or cannot run. */
  today: { id: string; status: Status; message: string }[];
  charts: Chart[];
  notReplayed?: string;
}

export interface Chart {
  id: string;
  expected: string;
  results: CheckResult[];
  /** Why there is nothing to draw. */
  note?: string;
  /** The time of the window at this place in `results`. */
  when: (place: number) => string;
}

/** One or more windows that share a place on a chart. The worst of them speaks for all. */
export interface Mark {
  place: number;
  result: CheckResult;
}

export function storyOf(
  { id, version, settings }: Contract,
  range: { from: number; to: number },
  found: Backtest,
): Story {
  const clock = (time: number | string): string =>
    DateTime.fromJSDate(new Date(time), { zone: settings.timezone }).toISO()?.slice(0, 16).replace('T', ' ') ?? '';
  const brief = (time: number | string): string => clock(time).replace(' 00:00', '');
  const charts = [...new Set(found.results.map((result) => result.id))].map((check): Chart => {
    const results = found.results.filter((result) => result.id === check).map(inHours);
    const { expected = '', window, message } = results[0] ?? {};
    const short = window && Date.parse(window.end) - Date.parse(window.start) < DAY * 0.9;
    const when = (place: number): string => (short ? clock : brief)(results[place]?.window?.start ?? 0);
    return { id: check, expected, results, note: window ? undefined : message, when };
  });

  const { trips, notReplayed } = found;
  const today = found.today.filter(({ status }) => status === 'fail' || status === 'error');
  const past = pastOf(charts, found);
  const isBad = trips.length > 0 || today.some(({ status }) => status === 'fail');
  // A clean past must not be the first thing said of a contract that fails today.
  const present = presentOf(found);
  const first = isBad && trips.length === 0 ? present.splice(-1) : [];
  return {
    title: `${id} ${version}`,
    period: `${brief(range.from)} to ${brief(range.to)}, ${settings.timezone}`,
    headline: [...first, ...past.sentences, ...present].join(' '),
    tone: isBad ? 'bad' : past.isWhole && today.length === 0 ? 'good' : 'unsure',
    today,
    trips: trips.map(({ start, checks, windows, message }) => ({
      when: brief(start),
      checks: listValues(checks),
      message: windows > 1 ? `${message} (first of ${quantity(windows, 'failed window')})` : message,
    })),
    charts,
    notReplayed:
      notReplayed.length === 0
        ? undefined
        : `Not replayed, as they judge the table as it is now: ${notReplayed.map((check) => check.id).join(', ')}.`,
  };
}

/** An age is drawn in hours. */
function inHours(result: CheckResult): CheckResult {
  const { unit, value, band } = result;
  if (unit !== 'seconds' || value === null) return result;
  const hours = (seconds: number): number => (seconds * SECOND) / HOUR;
  return { ...result, value: hours(value), band: band && { low: hours(band.low), high: hours(band.high) } };
}

/** A day whose rows are all there, though the table does not say when they came. */
const isUntimed = ({ kind, status, value }: CheckResult): boolean =>
  ['freshness', 'deadline'].includes(kind) && status === 'skipped' && value !== null;

function pastOf(charts: Chart[], { results, trips }: Backtest): { sentences: string[]; isWhole: boolean } {
  const isJudged = (result: CheckResult): boolean =>
    ['pass', 'warn', 'fail'].includes(result.status) || isUntimed(result);
  const blind = charts.filter((chart) => !chart.results.some(isJudged));
  if (charts.length === 0) return { sentences: ['The contract has no check with a past to replay.'], isWhole: false };
  if (blind.length === charts.length) return { sentences: ['No window could be judged.'], isWhole: false };

  const untimed = charts.filter((chart) => chart.results.some(isUntimed)).map(({ id }) => id);
  const times = trips.length === 1 ? 'once' : quantity(trips.length, 'time');
  const verdict =
    trips.length > 0
      ? `The contract would have tripped ${untimed.length > 0 ? 'at least ' : ''}${times}`
      : 'No replayed check would have tripped the contract';
  const learning = results.filter(({ status }) => status === 'learning').length;
  const thin =
    learning > results.length / 2
      ? `, but ${learning} of ${results.length} windows had too little history to judge`
      : '';
  const doubt = blind.length > 0 ? `, but ${quantity(blind.length, 'check')} could judge no window` : thin;
  const days = new Set(results.filter(isUntimed).map(({ window }) => window?.start)).size;
  const hidden = `On ${quantity(days, 'day')} the table does not say when its rows arrived, so a late load would not show in ${listNames(untimed)}.`;
  return {
    sentences: [`${verdict}${doubt}.`, ...(untimed.length > 0 ? [hidden] : [])],
    isWhole: doubt === '' && untimed.length === 0,
  };
}

function presentOf({ notReplayed, today }: Backtest): string[] {
  const count = (wanted: Status): number => today.filter(({ status }) => status === wanted).length;
  const [failing, unrun] = [count('fail'), count('error')];
  const left = `${quantity(notReplayed.length, 'check was', 'checks were')} not replayed`;
  const found = [
    ...(failing > 0 ? [`${quantity(failing, 'check fails', 'checks fail')} today`] : []),
    ...(unrun > 0 ? [`${quantity(unrun, 'check')} cannot run today`] : []),
  ];
  return found.length > 0 ? [`${left}.`, `${found.join(', and ')}.`] : [`${left}, and none of those fails today.`];
}

const GRAVITY: Record<Status, number> = { fail: 4, error: 4, warn: 3, pass: 2, learning: 1, skipped: 0 };

/** At most `most` marks, so that no failure is lost however many windows there are. */
export function marksOf({ results }: Chart, most: number): Mark[] {
  const marks: Mark[] = [];
  results.forEach((result, place) => {
    const at = results.length > most ? Math.floor((place * most) / results.length) : place;
    const rival = marks[at]?.result;
    const tie = rival?.status === result.status && (result.value ?? 0) > (rival.value ?? 0);
    if (!rival || tie || GRAVITY[result.status] > GRAVITY[rival.status]) marks[at] = { place, result };
  });
  return marks;
}

/** From zero to a round number above the values and their bands. */
export function scaleOf(marks: Mark[]): Range {
  const most = marks.reduce((top, { result }) => Math.max(top, result.value ?? 0, result.band?.high ?? 0), 0) || 1;
  const power = 10 ** Math.floor(Math.log10(most));
  const factor = [1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8].find((each) => each * power >= most) ?? 10;
  return { low: 0, high: factor * power };
}

export function tick(value: number): string {
  return value >= 100 ? whole(value) : String(Number(value.toPrecision(3)));
}

const HEIGHT = 11;
const MOST_TRIPS = 20;
const BAND = '░';
const SIGNS: Partial<Record<Status, [string, Style]>> = {
  pass: ['•', 'green'],
  warn: ['!', 'yellow'],
  fail: ['X', 'red'],
  learning: ['·', 'cyan'],
  skipped: ['?', 'dim'],
};
const TONES = { good: 'green', bad: 'red', unsure: 'yellow' } as const;

export function renderBacktest(
  { title, period, headline, tone, trips, today, charts, notReplayed }: Story,
  width = 100,
): string[] {
  const key = Object.entries(SIGNS).map(([status, [sign, style]]) => `${paint(style, sign)} ${status}`);
  const listed = trips.slice(0, MOST_TRIPS).map(({ when, checks, message }) => [when, plain(checks), plain(message)]);
  const more = trips.length - listed.length;
  return [
    `${paint('bold', plain(title))}: ${period}`,
    '',
    ...charts.flatMap((chart) => renderChart(chart, Math.min(Math.max(width, 50), 160))),
    ...(charts.some(({ note }) => note === undefined)
      ? [[`${paint('dim', BAND)} expected`, ...key].join('   '), '']
      : []),
    paint('bold', paint(TONES[tone], headline)),
    ...indent(columns(listed)),
    ...(more > 0 ? [`  and ${more} more, which --html and --format json list`] : []),
    ...indent(columns(today.map(({ id, status, message }) => [`today: ${status}`, plain(id), plain(message)]))),
    ...(notReplayed === undefined ? [] : ['', paint('dim', plain(notReplayed))]),
  ];
}

function renderChart(chart: Chart, width: number): string[] {
  const { id, expected, results, note } = chart;
  const heading = `${paint('bold', plain(id))}  ${paint('dim', plain(expected))}`;
  const counts = tally(countStatuses(results));
  if (note !== undefined) return [heading, `  ${counts}: ${plain(note)}`, ''];
  const measure = results[0]?.kind === 'freshness' ? '. The greatest age on each day, in hours:' : '';
  return [
    heading,
    `  ${quantity(results.length, 'window')}: ${counts}${measure}`,
    ...indent(plot(chart, width - 16)),
    '',
  ];
}

function plot(chart: Chart, width: number): string[] {
  const marks = marksOf(chart, width);
  const { high } = scaleOf(marks);
  const rowOf = (value: number): number => Math.round((value / high) * (HEIGHT - 1));
  const ticks = Array.from({ length: HEIGHT }, (_, row) => (row % 5 === 0 ? tick((high * row) / (HEIGHT - 1)) : ''));
  const margin = Math.max(...ticks.map(({ length }) => length));
  const cell = Math.min(3, Math.floor(width / marks.length));

  const rows = ticks.map((label, row) => {
    const cells = marks.map(({ result: { status, value, band } }) => {
      const fill = band && rowOf(band.low) <= row && row <= rowOf(band.high) ? paint('dim', BAND) : ' ';
      const [sign, style] = SIGNS[status] ?? [];
      // A window can fail without a value, as when its column turns NULL.
      const here = value === null ? status === 'fail' && row === HEIGHT - 1 : rowOf(value) === row;
      return (here && sign && style ? paint(style, sign) : fill) + fill.repeat(cell - 1);
    });
    return `${paint('dim', `${label.padStart(margin)} ${label ? '┤' : '│'}`)}${cells.join('')}`.trimEnd();
  });
  const [first, last] = [chart.when(0), chart.when(chart.results.length - 1)];
  const dates = marks.length === 1 ? first : `${first}  ${last.padStart(marks.length * cell - first.length - 2)}`;
  return [...rows.reverse(), paint('dim', `${' '.repeat(margin + 2)}${dates}`)];
}
