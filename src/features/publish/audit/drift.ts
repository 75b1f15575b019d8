import type { Summaries } from '../../../checks/drift/read.ts';
import { newRecord, rowsIn, type WindowRecord } from '../../../checks/drift/record.ts';
import { blankRecord, historyStart, listWindows } from '../../../checks/drift/replay.ts';
import { declaredRetention } from '../../../checks/drift/recount.ts';
import { isOdd, Series, worstOf, type Judged } from '../../../checks/drift/series.ts';
import type { TimeAxis } from '../../../checks/drift/time-axis.ts';
import { locate } from '../../../checks/field.ts';
import { fingerprint } from '../../../checks/ids.ts';
import { Skipped, type Context, type DriftTarget, type Verdict } from '../../../checks/kind.ts';
import { rootOf } from '../../../checks/paths.ts';
import type { Source } from '../../../checks/source.ts';
import { timesOf } from '../../../checks/times.ts';
import { historySpan, type Judgement } from '../../../drift/walk.ts';
import { DAY, HOUR, SECOND } from '../../../time/duration.ts';
import { loadAt, windowAt, type Window } from '../../../time/window.ts';

/** Each walk reads the history again, so a batch with more windows than this has them judged in as many runs. */
const MOST_WALKS = 32;
/** Within a shorter window the mix of rows hardly depends on the time. */
const SHORTEST_CUT_WINDOW = 6 * HOUR;
const SLICES = 24;

const NO_HISTORY: Verdict = { outcome: 'learning', message: 'Production has no earlier rows to compare with' };

/** A series with a time column, in one of the two states of its table. */
interface Side {
  series: Series;
  axis: TimeAxis;
  days: Days;
}

/** One window, without the batch and with it. */
interface Pair {
  window: Window;
  before: Summaries;
  after: Summaries;
  traces?: Partial<Record<'before' | 'after', WindowRecord['notes']['traces']>>;
}

/** Judges each window that a batch changes, as it will be, against the windows that production has before it. */
export async function judgeBatch(
  context: Context,
  subject: DriftTarget,
  current: Source | undefined,
): Promise<Verdict[]> {
  const staged = await Series.open(context, subject);
  const production = await Series.open({ ...context, find: () => Promise.resolve(current) }, subject, staged.id).catch(
    (error: unknown) => {
      if (error instanceof Skipped) return undefined;
      throw error;
    },
  );
  if (!production) return [NO_HISTORY];
  if (!staged.timed || !production.timed) return [await judgeLoad(production, staged)];

  const sideOf = async (series: Series, axis: TimeAxis): Promise<Side> => ({
    series,
    axis,
    days: await readDays(series, axis, subject),
  });
  const [before, after] = await Promise.all([
    sideOf(production, production.timed.axis),
    sideOf(staged, staged.timed.axis),
  ]);
  if (before.days.size === 0) return [NO_HISTORY];

  const verdicts: Verdict[] = [];
  const { from: first } = extentOf(before.days);
  const gap = historySpan(staged.rule.check, after.axis.grid.size);
  for (const { from, to } of changedSpans(before.days, after.days, gap)) {
    // Nothing precedes production's first day, and nothing yet follows today.
    const span = { from: Math.max(from, first - DAY), to: Math.min(to, context.now.getTime()) };
    if (span.from <= span.to) verdicts.push(...(await judgeSpan(before, after, span)));
  }
  if (verdicts.length > 0) return verdicts;
  return [{ outcome: 'skipped', message: 'The batch changes no window that has a history' }];
}

/** Without a time column, all the history that a producer can see is the load that is in production. */
async function judgeLoad(production: Series, staged: Series): Promise<Verdict> {
  const { now, contract } = staged.context;
  const load = async (series: Series, at: number): Promise<WindowRecord> => ({
    ...newRecord(loadAt(contract.settings.timezone, at)),
    summaries: await series.reader.whole(),
  });
  const [last, next] = await Promise.all([load(production, now.getTime() - DAY), load(staged, now.getTime())]);
  await Promise.all([production.tracer?.read([last], []), staged.tracer?.read([next], [])]);
  const judged = await staged.judge([last, next], { from: next.window.start });
  return staged.verdict(next, judged(next), 'if odd');
}

async function judgeSpan(before: Side, after: Side, span: Span): Promise<Verdict[]> {
  const { series, axis } = after;
  const [from, to] = [windowAt(axis.grid, span.from).start, windowAt(axis.grid, span.to).end];
  const windows = listWindows(axis, historyStart(series, axis, from), to);
  const offset = windows.findIndex(({ start }) => start >= from);
  const [old, fresh, hasAgedOut] = await Promise.all([
    before.series.reader.windows(before.axis, windows),
    series.reader.windows(axis, windows.slice(offset)),
    retentionOf(before, after),
  ]);
  const pairs = windows.map((window, at): Pair => {
    const was: Summaries = old[at] ?? new Map<string, never>();
    return { window, before: was, after: fresh[at - offset] ?? was };
  });
  const touched = pairs.filter((pair) => digestOf(pair.before) !== digestOf(pair.after) && !hasAgedOut(pair));

  await readTraces(before, after, pairs, touched);

  const newest = touched.at(-1);
  const cut = newest && (await cutToMatch(before, after, pairs, newest));
  const whole = cut ? touched.slice(0, -1) : touched;
  const size = Math.ceil(whole.length / MOST_WALKS);
  const verdicts: Verdict[] = [];
  for (let at = 0; at < whole.length; at += size)
    verdicts.push(...(await judgeRun(after, pairs, whole.slice(at, at + size))));
  return cut ? [...verdicts, ...(await judgeRun(after, cut, cut.slice(-1)))] : verdicts;
}

/** Reads the windows that the batch changes in both states, and their history in production. */
async function readTraces(before: Side, after: Side, pairs: Pair[], touched: Pair[]): Promise<void> {
  const changed = new Set(touched);
  const read = async ({ series }: Side, side: 'before' | 'after', some: Pair[]): Promise<void> => {
    const records = new Map(some.map((pair) => [pair, { ...newRecord(pair.window), summaries: pair[side] }]));
    const wanted = [...records].flatMap(([pair, record]) => (changed.has(pair) ? record : []));
    await series.tracer?.read(wanted, [...records.values()]);
    for (const [pair, { notes }] of records) pair.traces = { ...pair.traces, [side]: notes.traces };
  };
  await Promise.all([read(before, 'before', pairs), read(after, 'after', touched)]);
}

/** The baseline uses the batch's rows only where production has none, so a batch that is wrong throughout cannot pass. */
async function judgeRun({ series, axis }: Side, pairs: Pair[], run: Pair[]): Promise<Verdict[]> {
  const [from = 0, to = 0] = [run[0]?.window.start, run.at(-1)?.window.start];
  const since = historyStart(series, axis, from);
  const span = pairs.filter(({ window }) => window.start >= since && window.start <= to);
  const taught = (pair: Pair): 'before' | 'after' => (rowsIn(pair.before) > 0 ? 'before' : 'after');
  const walk = async (pick: typeof taught) => {
    const entryOf = (pair: Pair): WindowRecord => {
      const record = { ...blankRecord(axis, pair.window), summaries: pair[pick(pair)] };
      record.notes.traces = pair.traces?.[pick(pair)];
      return record;
    };
    const entries = new Map(span.map((pair) => [pair, entryOf(pair)]));
    const judged = await series.judge([...entries.values()], { from, watchedFrom: from });
    return (pair: Pair) => {
      const entry = entries.get(pair) ?? blankRecord(axis, pair.window);
      return { entry, judged: judged(entry) };
    };
  };
  const own = new Set(run);
  const withBatch = await walk((pair) => (own.has(pair) ? 'after' : taught(pair)));
  const mayBeOld = (pair: Pair): boolean => withBatch(pair).judged?.status === 'fail' && rowsIn(pair.before) > 0;
  const without = run.some(mayBeOld) ? await walk(taught) : undefined;

  return run.map((pair) => {
    const { entry, judged } = withBatch(pair);
    const circumstances = {
      volume: series.rule.check === 'volume',
      open: isOpen(series, pair.window),
      before: mayBeOld(pair) ? without?.(pair).judged : undefined,
    };
    return series.verdict(entry, judged && allowFor(judged, circumstances), 'if odd');
  });
}

/** A morning's rows are unlike a whole day's, so the shape of an open window is compared with the same part of earlier ones. */
async function cutToMatch(before: Side, after: Side, pairs: Pair[], newest: Pair): Promise<Pair[] | undefined> {
  const { series, axis } = after;
  const { window } = newest;
  if (series.rule.check === 'volume' || axis.grid.size < SHORTEST_CUT_WINDOW || !isOpen(series, window))
    return undefined;
  const length = (window.end - window.start) / SLICES;
  const slices = Array.from({ length: SLICES }, (_, at) => {
    const start = window.start + at * length;
    return { start, end: start + length, wall: window.wall + at * length };
  });
  const { source } = series;
  const [[last] = []] = await source.query(`SELECT max(${axis.place(slices)}) ${source.from(axis.within([window]))}`);
  const filled = Number(last ?? SLICES) + 1;
  if (filled >= SLICES) return undefined;

  const since = historyStart(series, axis, window.start);
  const earlier = pairs.map((pair) => pair.window).filter(({ start }) => start >= since && start < window.start);
  const parts = earlier.map((each) => ({ ...each, end: Math.min(each.end, each.start + filled * length) }));
  const read = await before.series.reader.windows(before.axis, parts);
  const history = earlier.map((each, at): Pair => {
    const summaries: Summaries = read[at] ?? new Map<string, never>();
    return { window: each, before: summaries, after: summaries };
  });
  return [...history, newest];
}

/**
 * A table may shed its oldest rows. One that loses over half of the time that it covers was more likely overwritten,
 * as far as its declared retention does not explain it.
 */
async function retentionOf(before: Side, after: Side): Promise<(pair: Pair) => boolean> {
  const { from } = extentOf(before.days);
  if (before.days.get(from) === after.days.get(from)) return () => false;
  const keptFor = after.days.size * 2 < before.days.size ? (declaredRetention(after.series) ?? Infinity) : -Infinity;
  const precedesRows = await after.axis.precedesRows();
  const now = after.series.context.now.getTime();
  return ({ window, before, after }) =>
    window.start <= now - keptFor && precedesRows(window.start) && rowsIn(after) < rowsIn(before);
}

function isOpen({ rule, context }: Series, window: Window): boolean {
  return window.end + rule.delay > context.now.getTime();
}

function extentOf(days: Days): Span {
  const starts = [...days.keys()].sort((a, b) => a - b);
  return { from: starts[0] ?? Infinity, to: starts.at(-1) ?? -Infinity };
}

function digestOf(summaries: Summaries): string {
  return fingerprint([...summaries].sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** What a rule can see of a table, as a digest for each day that has rows. A day is its start, on the column's scale. */
type Days = Map<number, string>;

async function readDays({ source }: Series, axis: TimeAxis, { time, path, groupBy }: DriftTarget): Promise<Days> {
  const { dialect } = source;
  const readings = timesOf(axis.field, false);
  const seconds = readings.map(({ sql }) => dialect.epoch(sql));
  const day = `floor(${seconds.length > 1 ? `coalesce(${seconds.join(', ')})` : seconds.join('')} / ${DAY / SECOND})`;
  const dated = readings.map(({ sql }) => dialect.isFinite(sql)).join(' OR ');
  const values = [time, path, ...groupBy].flatMap((each) => (each ? locate(source, rootOf(each)).value : []));
  const digest = dialect.checksum(
    values.map(({ sql }) => sql),
    values.map(({ type }) => type),
  );
  const list = `${dialect.cast(day, 'bigint')}, count(*), ${digest}`;
  const rows = await source.query(`SELECT ${list} ${source.from(dated)} GROUP BY 1`);
  return new Map(rows.map(([number, ...rest]) => [Number(number) * DAY, rest.join(' ')]));
}

interface Span {
  from: number;
  to: number;
}

/** Stretches of time that hold every change, oldest first. Those closer than `gap` are one. */
function changedSpans(before: Days, after: Days, gap: number): Span[] {
  const days = [...new Set([...before.keys(), ...after.keys()])].filter((day) => before.get(day) !== after.get(day));
  const spans: Span[] = [];
  for (const day of days.sort((a, b) => a - b)) {
    // The column's clocks may be up to a day from UTC.
    const [from, to, last] = [day - DAY, day + 2 * DAY, spans.at(-1)];
    if (last && from - last.to < gap) last.to = to;
    else spans.push({ from, to });
  }
  return spans;
}

/** How much further from the usual shape a few late rows may take a window that was already far from it. */
const LEEWAY = 1.1;

const AS_BEFORE = '; it was as far off before this batch';

interface Circumstances {
  volume: boolean;
  /** More rows are still to come. */
  open: boolean;
  /** How production's own rows in this window are judged, if it has any. */
  before?: Judged;
}

/** Excuses a window that is not complete yet, or that was as far off before the batch. */
function allowFor(judged: Judged, { volume, open, before }: Circumstances): Judged {
  const earlier = new Map(before?.segments.map((each) => [each.segment, each]));
  const segments = judged.segments.map((each): typeof each => {
    if (!isOdd(each)) return each;
    if (volume && open && (each.value ?? 0) < (each.band?.low ?? 0))
      return { ...each, status: 'pass', message: `${each.message}, and this one is not complete yet` };
    const was = earlier.get(each.segment);
    if (each.status === 'fail' && was?.status === 'fail' && isNoWorse(each, was, volume))
      return { ...each, status: 'warn', message: each.message + AS_BEFORE };
    return each;
  });
  return worstOf({ ...judged, segments, traces: allowForTrace(judged.traces, open, before?.traces) });
}

function allowForTrace(now: Judgement | undefined, open: boolean, was: Judgement | undefined): Judgement | undefined {
  if (!now?.trace) return now;
  const { kind, rows } = now.trace;
  if (open && kind !== 'repeats') return undefined;
  // A batch may fill in a part of what is missing, and leave another kind of hole.
  const isOld = was?.status === 'fail' && was.trace && (was.trace.kind === 'repeats') === (kind === 'repeats');
  const isNoWorse = isOld && rows <= (was.trace?.rows ?? 0) * LEEWAY;
  return now.status === 'fail' && isNoWorse ? { ...now, status: 'warn', message: now.message + AS_BEFORE } : now;
}

function isNoWorse(now: Judgement, was: Judgement, volume: boolean): boolean {
  const usual = volume ? (now.expected ?? 0) : 0;
  const [off, wasOff] = [(now.value ?? 0) - usual, (was.value ?? 0) - usual];
  return Math.sign(off) === Math.sign(wasOff) && Math.abs(off) <= Math.abs(wasOff) * LEEWAY;
}
