import { middle } from '../../drift/recent.ts';
import { HISTORY_LOADS } from '../../drift/walk.ts';
import { getOrAdd } from '../../text/lists.ts';
import { DAY, formatDuration, HOUR, MINUTE } from '../../time/duration.ts';
import { loadAt, type Window } from '../../time/window.ts';
import { columnSql } from '../../warehouse/names.ts';
import { fingerprint } from '../ids.ts';
import type { Verdict } from '../kind.ts';
import type { WindowMemory } from '../memory.ts';
import type { Source } from '../source.ts';
import type { Summaries } from './read.ts';
import { fill, newRecord, recordOf, rowsIn, type WindowRecord } from './record.ts';
import { cleared, type Series } from './series.ts';

/** How far back to look for loads, in turn. Tables change by the minute or by the quarter. */
const LOOKBACKS = [2 * HOUR, 2 * DAY, 128 * DAY, Infinity];
/** A table that fails and is still changing is given this long to finish. */
const LONGEST_RELOAD = 15 * MINUTE;
const LONGEST_PASSING_STATE = 30 * MINUTE;
/** Rows that keep coming with no longer a pause than this are one load, though not for ever. */
const LONGEST_PAUSE = 10 * MINUTE;
const LONGEST_LOAD = 3 * HOUR;

/** Judges a table without a time column each time that its content changes. */
export async function watchLoads(series: Series, memory: WindowMemory): Promise<Verdict[]> {
  const failing = memory.failing(series.context.id);
  const { record, verdict: found } = await judgeLatest(series, memory, failing);
  const { start } = record.window;
  const verdict = failing.includes(start) ? found : unlessBusy(series, record, found);
  const earlier = failing.filter((each) => each !== start);
  return [...earlier.map((each) => cleared({ start: each, end: each }, 'A later load has replaced this one')), verdict];
}

/** A run that a change has started often finds the load half done. */
function unlessBusy(series: Series, { notes }: WindowRecord, verdict: Verdict): Verdict {
  const { now, reread } = series.context;
  const { busyUntil = -Infinity, final } = notes.load ?? {};
  if (verdict.outcome === 'met' || verdict.outcome === 'learning' || now.getTime() >= busyUntil) return verdict;
  if (reread || final) return verdict;
  series.holdUntil(busyUntil);
  return { ...verdict, outcome: 'learning', cause: undefined, message: `${verdict.message}; its load may not be over` };
}

interface JudgedLoad {
  record: WindowRecord;
  verdict: Verdict;
}

async function judgeLatest(series: Series, memory: WindowMemory, failing: number[]): Promise<JudgedLoad> {
  const { context, rule } = series;
  const now = context.now.getTime();
  const [content, recent] = await Promise.all([contentOf(series.source), recentLoads(series, memory, 1)]);
  const last = recent.at(-1);
  const load = last?.notes.load;
  if (!last || !load) return judgeChange(series, memory, content);

  const { start } = last.window;
  const isBreached =
    failing.includes(start) && last.notes.breachedAt !== undefined && last.notes.verdict?.outcome !== 'met';
  const changed = content !== load.content;
  const changedAt = changed ? (load.changedAt ?? now) : undefined;
  // Clocks differ between workers, and a load must not seem older than the one before it.
  const waiting = changed && (now - (changedAt ?? now) < rule.delay || now <= load.at);
  if (!changed || waiting) {
    last.notes.load = { ...load, changedAt, ...(isBreached && !changed && { steady: true }) };
    if (context.reread && !changed) last.notes.load.final = true;
    if (waiting) series.holdUntil(Math.max((changedAt ?? now) + rule.delay, load.at + 1));
    const reusable = series.reusableVerdict(last);
    if (reusable) series.keep(last, reusable);
    const { verdict } = reusable ? { verdict: reusable } : await judgeLoad(series, memory, last);
    if (!waiting || (failing.includes(start) && verdict.outcome === 'met')) return { record: last, verdict };
    const message = `The table has changed, and is judged once its load has had ${formatDuration(rule.delay)} to finish`;
    return { record: last, verdict: { outcome: 'learning', message, window: verdict.window } };
  }
  if (!isBreached || last.accepted) return judgeChange(series, memory, content);

  // The reload takes the place of the breached load, whose rows are gone. If it passes, it teaches.
  last.ratings.clear();
  await take(series, last, await series.reader.whole(), content);
  const { verdict } = await judgeLoad(series, memory, last);
  const unfinished = !load.steady && verdict.outcome === 'missed' && now - start < LONGEST_RELOAD;
  if (!unfinished) return { record: last, verdict };
  // The next run fails it if the table is still the same.
  series.holdUntil(now);
  const message = `${verdict.message}; the table is still changing`;
  return { record: last, verdict: { ...verdict, outcome: 'learning', cause: undefined, message } };
}

/** Judges new content, as a new load or as more of the last one. */
async function judgeChange(series: Series, memory: WindowMemory, content: string): Promise<JudgedLoad> {
  const { now, contract } = series.context;
  const [loads, summaries] = await Promise.all([recentLoads(series, memory, HISTORY_LOADS), series.reader.whole()]);
  const last = loads.at(-1);
  const goesOn = last !== undefined && continues(loads, last, rowsIn(summaries), now.getTime());
  const record = goesOn ? last : newRecord(loadAt(contract.settings.timezone, now.getTime()));
  record.ratings.clear();
  delete record.notes.breachedAt;
  const load = await take(series, record, summaries, content);
  if (goesOn) load.took = load.at - record.window.start;
  else load.busyUntil = busyUntil(loads, load.at);
  return judgeLoad(series, memory, record, loads);
}

/** Whether the last run only had a glimpse of a load that is going on. */
function continues(loads: WindowRecord[], last: WindowRecord, rows: number, now: number): boolean {
  const { final, busyUntil = -Infinity } = last.notes.load ?? {};
  if (final || last.accepted || now - last.window.start >= LONGEST_LOAD) return false;
  const pause = now - readAt(last);
  return now < busyUntil || pause < shortestLife(loads) || (pause < LONGEST_PAUSE && rows > (last.notes.rows ?? 0));
}

/** When a load that begins now should be over. Undefined if loads come in one commit, or never rest. */
function busyUntil(loads: WindowRecord[], now: number): number | undefined {
  const lives = livesOf(loads);
  const rested = loads.filter((_, at) => (lives[at] ?? 0) >= LONGEST_PAUSE);
  const usual = middle(rested.slice(-7).map(({ notes }) => notes.load?.took ?? 0));
  return usual > 0 && rested.length > loads.length / 2 ? now + Math.min(LONGEST_LOAD, 1.5 * usual + MINUTE) : undefined;
}

type Load = NonNullable<WindowRecord['notes']['load']>;

async function take(series: Series, record: WindowRecord, summaries: Summaries, content: string): Promise<Load> {
  const { now, reread } = series.context;
  fill(record, summaries);
  delete record.notes.traces;
  await series.tracer?.read([record], []);
  // A table that changed while it was read matches no content, so the next run reads it again.
  const settled = (await readContent(series.source)) === content;
  const { steady, took, busyUntil } = record.notes.load ?? {};
  const load = { content: settled ? content : '', at: now.getTime(), steady, took, busyUntil };
  return (record.notes.load = reread ? { ...load, final: true } : load);
}

async function judgeLoad(
  series: Series,
  memory: WindowMemory,
  record: WindowRecord,
  known?: WindowRecord[],
): Promise<JudgedLoad> {
  const { contract, severity } = series.context;
  const loads = known ?? (await recentLoads(series, memory, HISTORY_LOADS));
  const all = [...loads.filter(({ window }) => window.start < record.window.start), record];
  for (const each of series.tracer?.forget(all, [record]) ?? []) series.keep(each);
  const at = (each: WindowRecord): Window => loadAt(contract.settings.timezone, readAt(each));
  // A rule that only warns opens no incident, so nobody can accept its loads.
  const options = { from: readAt(record), watchedFrom: severity === 'error' ? -Infinity : undefined };
  const judged = await series.judge(withoutPassingStates(all), options, at);
  const verdict = series.conclude(record, judged(record));
  series.keep(record, verdict);
  return { record, verdict };
}

function readAt({ notes, window }: WindowRecord): number {
  return notes.load?.at ?? window.start;
}

/** What a run saw in the middle of a reload stood far shorter than a real load does, and must not teach. */
function withoutPassingStates(loads: WindowRecord[]): WindowRecord[] {
  const [lives, shortest] = [livesOf(loads), shortestLife(loads)];
  return loads.filter((load, at) => (lives[at] ?? 0) >= shortest || load.accepted);
}

/** How long each load stood. */
function livesOf(loads: WindowRecord[]): number[] {
  return loads.map((load, at) => (loads[at + 1]?.window.start ?? Infinity) - readAt(load));
}

/** What stands for less time than this is no real load. */
function shortestLife(loads: WindowRecord[]): number {
  // The first is the current load's, and two more may be pauses.
  const usual = livesOf(loads).sort((a, b) => b - a)[3] ?? 0;
  return usual < HOUR ? 0 : Math.min(LONGEST_PASSING_STATE, usual / 20);
}

/** The last `count` loads, oldest first. */
async function recentLoads({ context, id }: Series, memory: WindowMemory, count: number): Promise<WindowRecord[]> {
  let kept: Awaited<ReturnType<WindowMemory['load']>> = [];
  for (const lookback of LOOKBACKS) {
    kept = await memory.load(context.id, id, Math.max(0, context.now.getTime() - lookback));
    if (kept.length >= count) break;
  }
  return kept.slice(-count).map((each) => recordOf(loadAt(context.contract.settings.timezone, each.start), each));
}

const contents = new WeakMap<Source, Promise<string>>();

/** Differs when any row does, in whatever order they are stored. All the checks of a table share one scan for it. */
function contentOf(source: Source): Promise<string> {
  return getOrAdd(contents, source, () => readContent(source));
}

function readContent(source: Source): Promise<string> {
  const { dialect, table } = source;
  const readable = table.columns.filter(({ unreadable }) => unreadable === undefined);
  const columns = readable.map((column) => columnSql(dialect, column));
  const types = readable.map(({ type }) => type);
  const list = columns.length > 0 ? `count(*), ${dialect.checksum(columns, types)}` : 'count(*)';
  return source.query(`SELECT ${list} ${source.from()}`).then(fingerprint);
}
