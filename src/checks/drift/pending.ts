import {
  ARRIVAL_SPAN,
  isFull,
  SHORT_DELAY,
  sight,
  stageOf,
  usualRows,
  type Arrival,
  type Past,
  type Stage,
} from '../../drift/arrival.ts';
import { lastCompleteWindow, windowAt, type Window } from '../../time/window.ts';
import type { WindowMemory } from '../memory.ts';
import { recordOf } from './record.ts';
import { blankRecord, listWindows } from './replay.ts';
import type { Series, Timed } from './series.ts';

/** How far a run may judge. */
export interface Reach {
  /** The last window whose delay is over. */
  due: Window;
  /** The last one to be judged, which is later if its load has come. */
  newest: Window;
  /** The windows after `due`, up to `newest`, by their start. */
  early: Map<number, { arrival: Arrival; stage: Stage }>;
}

/** A window that usually has fewer rows than this may well get none, and so holds up no later one. */
const IDLE = 5;

/** Looks at the windows that have ended but are not due, and remembers how their loads come along. */
export async function lookAhead(series: Series, { axis, counter }: Timed, memory: WindowMemory): Promise<Reach> {
  const { context, rule, id } = series;
  const now = context.now.getTime();
  const due = lastCompleteWindow(axis.grid, now, rule.delay);
  const reach: Reach = { due, newest: due, early: new Map() };
  // A topic has no loads to wait for.
  if (rule.delay <= SHORT_DELAY || context.horizon) return reach;
  series.holdUntil(windowAt(axis.grid, now).end);
  const windows = listWindows(axis, due.end, now);
  if (windows.length === 0) return reach;

  const kept = await memory.load(context.id, id, due.start - ARRIVAL_SPAN);
  const records = new Map(kept.map((each) => [each.start, recordOf(windowAt(axis.grid, each.start), each)]));
  // A first run has no history yet, and looks at the table for it.
  const unknown = kept.length === 0 ? listWindows(axis, due.start - ARRIVAL_SPAN, due.end) : [];
  const counts = await counter.count([...unknown, ...windows]);
  const past: Past[] = [
    ...unknown.map((window, at) => ({ window, rows: counts[at] ?? 0 })),
    ...[...records.values()].flatMap(({ window, notes: { rows, arrival } }) =>
      rows === undefined ? [] : { window, rows, arrival },
    ),
  ];

  let isHeldUp = false;
  const looks = windows.map((window, at) => {
    const record = records.get(window.start) ?? blankRecord(axis, window);
    const arrival = sight(record.notes.arrival, counts[unknown.length + at] ?? 0, now);
    const { stage, until } = stageOf(window, arrival, past, now);
    series.holdUntil(until);
    const usual = usualRows(window, past);
    // Windows are judged in order, and one that has been judged is never put off again.
    if (record.notes.early || (stage !== 'waiting' && !isHeldUp)) [reach.newest, isHeldUp] = [window, false];
    else isHeldUp ||= !(usual < IDLE || isFull(arrival.rows, usual));
    return { record, arrival, stage };
  });

  for (const { record, arrival, stage } of looks) {
    if (record.window.start <= reach.newest.start) reach.early.set(record.window.start, { arrival, stage });
    else series.keep({ ...record, notes: { ...record.notes, arrival, postponed: true } });
  }
  return reach;
}
