import { isFull, SHORT_DELAY, usualRows } from '../../drift/arrival.ts';
import { historySpan } from '../../drift/walk.ts';
import { quantity } from '../../text/words.ts';
import { formatDuration, WEEK } from '../../time/duration.ts';
import { lastCompleteWindow, windowAt, windowsBetween, type Window } from '../../time/window.ts';
import { Skipped, type Verdict } from '../kind.ts';
import { newRecord, rowsIn, type WindowRecord } from './record.ts';
import type { Series, Timed } from './series.ts';
import type { TimeAxis } from './time-axis.ts';

const MOST_WINDOWS = 200_000;
export const PARTIAL = 'Some of its records have left the topic, or were not read';

/** Judges the windows of the run's range, or else the last complete one, from the table alone. */
export async function replay(series: Series, { axis, counter }: Timed): Promise<Verdict[]> {
  const { context, rule } = series;
  const [now, range] = [context.now.getTime(), context.range];
  const due = lastCompleteWindow(axis.grid, now, rule.delay);
  const [from, to] = range ? [range.from, Math.min(range.to, due.end)] : [due.start, due.end];
  const looksAhead = !range && !context.horizon && rule.delay > SHORT_DELAY;
  if (looksAhead) series.holdUntil(windowAt(axis.grid, now).end);
  const windows = listWindows(axis, historyStart(series, axis, from), looksAhead ? now : to);
  const records = windows.map((window) => blankRecord(axis, window));
  for (const { window, notes } of records) if (series.isPartial(window)) notes.excused = PARTIAL;
  const wanted = records.filter(({ window }) => window.start >= from);
  if (wanted.length === 0) throw new Skipped('The range holds no whole window that is complete.');

  const read = await series.reader.windows(axis, windows);
  records.forEach((record, at) => (record.summaries = read[at] ?? record.summaries));
  const past = records.map(({ window, summaries }) => ({ window, rows: rowsIn(summaries) }));
  for (const { window, rows } of past) counter.note(window, rows);
  // Without a memory nothing tells that a load is over, so a window that is not due counts only for what cannot mend.
  for (const record of wanted.filter(({ window }) => window.end > to))
    record.stage = isFull(rowsIn(record.summaries), usualRows(record.window, past)) ? 'open' : 'waiting';

  await series.tracer?.read(wanted, records);
  const judged = await series.judge(records, { from });
  const verdictOn = (record: WindowRecord): Verdict =>
    series.verdict(record, judged(record), range ? 'if odd' : 'always');
  const early = wanted.filter((record) => record.stage && judged(record)?.status === 'fail').map(verdictOn);
  const verdicts = wanted.filter(({ stage }) => !stage).map(verdictOn);
  return early.length > 0 ? [...verdicts.filter(({ outcome }) => outcome !== 'met'), ...early] : verdicts;
}

/** Depends on the window alone, so a re-run has the same baseline. It moves by weeks, so most windows share a walk. */
export function historyStart({ rule }: Series, { grid }: TimeAxis, start: number): number {
  return Math.floor((start - historySpan(rule.check, grid.size)) / WEEK) * WEEK;
}

export function listWindows({ grid }: TimeAxis, from: number, to: number): Window[] {
  if ((to - from) / grid.size <= MOST_WINDOWS) return windowsBetween(grid, from, to);
  const limit = `${quantity(MOST_WINDOWS, 'window')} of ${formatDuration(grid.size)}`;
  throw new Error(`With its history, the range is over the limit of ${limit}. Shorten it, or use longer windows.`);
}

export function blankRecord(axis: TimeAxis, window: Window): WindowRecord {
  const record = newRecord(window);
  if (axis.isBlurred(window)) {
    record.notes.excused = `The clocks went back, and ${axis.field.path.column} does not say which of two hours a row is in`;
  }
  return record;
}
