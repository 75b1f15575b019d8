import type { DateTime } from 'luxon';
import { promisesOf } from '../checks/drafts.ts';
import type { Context, Verdict } from '../checks/kind.ts';
import { pathTo, type PropertyPath } from '../checks/paths.ts';
import { inZone, Timeline } from '../checks/timeline.ts';
import type { Contract, Deadline } from '../contract/model.ts';
import { wordsOf } from '../contract/personal.ts';
import { groupBy } from '../text/lists.ts';
import { formatCount, quantity } from '../text/words.ts';
import { addWorkingDays, isWorkingDay, workingTime, type Calendar } from '../time/calendar.ts';
import { DAY, formatDuration, HOUR, MINUTE, SECOND } from '../time/duration.ts';
import { windowsBetween, type Window } from '../time/window.ts';
import { isLoadTime, isRewritten } from './load-time.ts';

/**
 * Replays freshness and deadlines, day by day. A table says when a row arrived only if its load stamps a column. Other
 * rows are taken to have come as early as they can have. A failure is then still certain, but a pass is not, and such a
 * day is `skipped`.
 */

/** Rows that are close in their own time and in that of their arrival. */
interface Batch {
  /** When the first of them arrived. */
  at: number;
  /** The time that they cover, which for a date is its whole day. */
  start: number;
  end: number;
  /** The date that it shows, if it is one, as its midnight in UTC. */
  date?: number;
  rows: number;
  /** Whether they say when they arrived. */
  stamped: boolean;
}

interface Past {
  /** In the order of their arrival. */
  batches: Batch[];
  /** From when on the arrivals are known. */
  knownFrom: number;
  /** The end of the newest row that is older than all the batches. */
  before?: number;
}

type Replay = (context: Context, range: { from: number; to: number }) => Promise<Verdict[]>;

const MOST_BATCHES = 500_000;
/** Every zone's midnight lies on a quarter of an hour. */
const STEP = 15 * MINUTE;
const LOOKBACK = 31 * DAY;
const LONGEST_LOAD = 6 * HOUR;
/** For a column that declares no type, since a `batch_id` is no time. */
const NAMED_AS_TIME = / (?:at|ts|dts|dttm|time|timestamp)$/;
const NOT_YET = 'The table holds no row that is this old';
const UNTIMED = 'but the table does not say when they arrived';

/** For each kind that can be replayed, one for each of the contract's checks of that kind, in the plan's order. */
export function replaysOf(contract: Contract): Map<string, Replay[]> {
  const { timezone } = contract.settings;
  const freshness = promisesOf(contract, 'freshness').map(
    ({ terms: { column, maxAge }, path }): Replay =>
      async (context, { from, to }) => {
        const step = maxAge < 2 * STEP ? MINUTE : STEP;
        const past = await readPast(context, path(column), { from: from - LOOKBACK, to, step });
        const days = windowsBetween({ size: DAY, timezone }, from, to);
        return cautiously(past, (each) => replayFreshness(each, days, maxAge, timezone, context.calendar));
      },
  );
  const deadline = promisesOf(contract, 'deadline').map(({ terms, path }): Replay => async (context, range) => {
    const from = range.from - LOOKBACK - 7 * (terms.daysBack ?? 1) * DAY;
    const past = await readPast(context, path(terms.column), { from, to: range.to, step: STEP });
    return cautiously(past, (each) => replayDeadline(each, range, terms, terms.by.zone ?? timezone, context.calendar));
  });
  return new Map(Object.entries({ freshness, deadline }));
}

/** A day passes only if it does so without the rows that have no load time, since those may have come much later. */
function cautiously(past: Past, replay: (past: Past) => Verdict[]): Verdict[] {
  const certain = replay({ ...past, batches: past.batches.filter(({ stamped }) => stamped) });
  return replay(past).map((verdict, at) => {
    if (verdict.outcome !== 'met') return verdict;
    const without = certain[at];
    return without?.outcome === 'met'
      ? without
      : { ...verdict, outcome: 'skipped', message: `The rows are there, ${UNTIMED}` };
  });
}

/** The column that says when a row arrived: by a `lag` rule, or else by its name. */
function stampOf({ object, column }: PropertyPath): PropertyPath | undefined {
  const { rules, properties } = object;
  const stamps = properties.filter(({ physicalName: name, logicalType, classified }) => {
    const isTime = logicalType === undefined ? NAMED_AS_TIME.test(wordsOf(name)) : logicalType === 'timestamp';
    return isTime && !classified && isLoadTime(name) && !isRewritten(name);
  });
  const lag = rules.find((rule) => rule.type === 'lag');
  const stamp = lag?.to ?? (stamps.find(({ name }) => name === column) ?? stamps[0])?.name;
  return stamp === undefined ? undefined : pathTo(object, stamp);
}

async function readPast(
  context: Context,
  path: PropertyPath,
  { from, to, step }: { from: number; to: number; step: number },
): Promise<Past> {
  const timeline = await Timeline.of(context, path);
  const stampPath = stampOf(path);
  const stamp = stampPath && (await Timeline.of(context, stampPath));
  const { dialect, source } = timeline.field;
  const origin = Math.floor(from / DAY) * DAY - 3 * DAY;
  const readings = [...timeline.readings, ...(stamp?.readings ?? [])];
  const extremes = (aggregate: string, of: Timeline | undefined): string[] =>
    of?.readings.map(({ sql }) => dialect.epoch(`${aggregate}(${sql})`)) ?? [];
  const ends = [...extremes('min', timeline), ...extremes('max', timeline), ...extremes('min', stamp)];
  const steps = new Set(readings.map((reading) => dialect.stepsSince(reading, origin, step)));
  const within = timeline.between(inZone(from - DAY, 'UTC'), inZone(to + 2 * DAY, 'UTC'));
  const finite = stamp?.readings.map(({ sql }) => `(${sql} IS NULL OR ${dialect.isFinite(sql)})`) ?? [];
  const rows = await source.query(
    `SELECT count(*), ${ends.join(', ')} ${source.from([within, ...finite].join(' AND '))} GROUP BY ${[...steps].join(', ')} LIMIT ${MOST_BATCHES + 1}`,
  );
  if (rows.length > MOST_BATCHES)
    throw new Error(`The range holds over ${formatCount(MOST_BATCHES)} batches of rows. Shorten it.`);
  if (rows.length === 0) await timeline.requireReadable();

  const found = rows.flatMap(([count, ...cells]) => {
    const width = timeline.readings.length;
    const [oldest, newest] = [timeIn(timeline, cells), timeIn(timeline, cells.slice(width))];
    const arrived = stamp && timeIn(stamp, cells.slice(2 * width))?.start;
    return oldest && newest ? { ...oldest, end: newest.end, arrived, rows: Number(count) } : [];
  });
  // The first load may have brought the history, or rebuilt the table. It says nothing of when those rows first came.
  const firstLoad = found.reduce((least, { arrived = Infinity }) => Math.min(least, arrived), Infinity);
  const batches = found.map(({ arrived = -Infinity, ...batch }) => ({
    ...batch,
    stamped: arrived > -Infinity,
    at: arrived > firstLoad + LONGEST_LOAD ? Math.max(arrived, batch.start) : batch.start,
  }));
  const before = (await timeline.newest(new Date(from - DAY)))?.end;
  return { batches: batches.sort((one, other) => one.at - other.at), knownFrom: firstLoad + LONGEST_LOAD, before };
}

/** Text has several readings, of which a value fills one. */
function timeIn({ readings }: Timeline, cells: (string | null)[]): Pick<Batch, 'start' | 'end' | 'date'> | undefined {
  const place = readings.findIndex((_, at) => cells[at]);
  const reading = readings[place];
  if (!reading) return undefined;
  const shown = Math.floor(Number(cells[place]) * SECOND);
  const instant = (wall: number): number => (reading.zone === 'UTC' ? wall : onClocks(wall, reading.zone).toMillis());
  const start = instant(shown);
  return reading.family === 'date' ? { start, end: instant(shown + DAY), date: shown } : { start, end: start };
}

const onClocks = (wall: number, zone: string): DateTime => inZone(wall, 'UTC').setZone(zone, { keepLocalTime: true });
const spell = (time: DateTime): string => time.toISO()?.slice(0, 16).replace('T', ' ') ?? '';
const windowOf = (start: number, end: number): Verdict['window'] => ({
  start: new Date(start).toISOString(),
  end: new Date(end).toISOString(),
});

/** For each day, the greatest age that the newest row reached. */
function replayFreshness(past: Past, days: Window[], limit: number, timezone: string, calendar?: Calendar): Verdict[] {
  const { batches, knownFrom } = past;
  let [newest, next] = [past.before, 0];
  return days.map(({ start, end }): Verdict => {
    let worst: { age: number; at: number } | undefined;
    const look = (at: number): void => {
      if (newest === undefined || at <= start) return;
      const age = calendar ? workingTime(calendar, timezone, newest, at) : Math.max(0, at - newest);
      if (age > (worst?.age ?? -1)) worst = { age, at };
    };
    for (let batch = batches[next]; batch && batch.at < end; batch = batches[++next]) {
      look(batch.at);
      newest = Math.max(newest ?? -Infinity, batch.end);
    }
    look(end);

    const window = windowOf(start, end);
    if (!worst) return { outcome: 'learning', message: NOT_YET, window };
    const band = { low: 0, high: limit / SECOND };
    const found = { value: worst.age / SECOND, unit: 'seconds', window, band, limits: band } as const;
    const isKnown = start >= knownFrom;
    const age = `${isKnown ? '' : 'at least '}${formatDuration(worst.age)}`;
    const message = `The newest row was ${age} old at ${spell(inZone(worst.at, timezone))}`;
    if (worst.age > limit) return { outcome: 'missed', message, ...found };
    return isKnown
      ? { outcome: 'met', message, ...found }
      : { outcome: 'skipped', message: `The rows leave no gap, ${UNTIMED}`, ...found };
  });
}

/** For each working day whose deadline is in the range, the rows that had come by then. Days are their midnight in UTC. */
function replayDeadline(
  { batches, knownFrom, before }: Past,
  { from, to }: { from: number; to: number },
  { by, daysBack = 1, minRows }: Deadline,
  zone: string,
  calendar?: Calendar,
): Verdict[] {
  const dayOf = (time: number): number => Math.floor((time + inZone(time, zone).offset * MINUTE) / DAY) * DAY;
  const byDay = groupBy(batches, ({ date, start }) => date ?? dayOf(start));
  const firstDay = before === undefined ? Math.min(...byDay.keys()) : -Infinity;
  const verdicts: Verdict[] = [];
  for (let dueDay = dayOf(from); dueDay <= dayOf(to); dueDay += DAY) {
    const showings = onClocks(
      dueDay + by.hour * HOUR + by.minute * MINUTE + by.second * SECOND,
      zone,
    ).getPossibleOffsets();
    const due = Math.max(...showings.map((each) => each.toMillis()));
    if (due < from || due >= to || !isWorkingDay(calendar, dueDay)) continue;
    const window = windowOf(onClocks(dueDay, zone).toMillis(), onClocks(dueDay + DAY, zone).toMillis());
    const day = addWorkingDays(calendar, dueDay, -daysBack);
    if (day < firstDay) {
      verdicts.push({ outcome: 'learning', message: NOT_YET, window });
      continue;
    }
    const rows = (byDay.get(day) ?? []).reduce((sum, batch) => sum + (batch.at <= due ? batch.rows : 0), 0);
    const date = spell(inZone(day, 'UTC')).slice(0, 10);
    const found = { value: rows, unit: 'rows', window } as const;
    const had = `${date} had ${quantity(rows, 'row')} at ${spell(inZone(due, zone))}`;
    if (rows < minRows)
      verdicts.push({ outcome: 'missed', message: `${had}, with at least ${formatCount(minRows)} due`, ...found });
    else if (due >= knownFrom) verdicts.push({ outcome: 'met', message: had, ...found });
    else verdicts.push({ outcome: 'skipped', message: `${date} has ${quantity(rows, 'row')}, ${UNTIMED}`, ...found });
  }
  return verdicts;
}
