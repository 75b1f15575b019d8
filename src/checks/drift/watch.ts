import { groupBy } from '../../text/lists.ts';
import { DAY, HOUR } from '../../time/duration.ts';
import { windowAt, type Window } from '../../time/window.ts';
import type { Verdict } from '../kind.ts';
import type { WindowMemory } from '../memory.ts';
import { CLOCK_SKEW } from '../timeline.ts';
import type { Reach } from './pending.ts';
import type { Summaries } from './read.ts';
import { fill, lapse, postpone, recordOf, refill, rowsIn, type WindowRecord } from './record.ts';
import { Recounter } from './recount.ts';
import { blankRecord, historyStart, listWindows, PARTIAL } from './replay.ts';
import { cleared, type Judged, type Series, type Timed } from './series.ts';
import type { TimeAxis } from './time-axis.ts';

/** A breached window that is older than every row is taken to have aged out, and not to be lost, after this long. */
const LEAST_RETENTION = 7 * DAY;
const SHORTEST_DAY = 23 * HOUR;
const AGED_OUT = 'The table no longer holds rows this old';

/**
 * What a run does with a window.
 * - `due`: judges it and gives a result.
 * - `relearn`: reads and rates it anew, as history for the others. It gives no result.
 * - `history`: takes it as it is remembered.
 */
interface Planned extends WindowRecord {
  role: 'due' | 'relearn' | 'history';
}

/** One run of the daemon's on a series with a time column. It reads what the memory lacks, and what may have changed. */
export class Watch {
  readonly #series: Series;
  readonly #axis: TimeAxis;
  readonly #counter: Timed['counter'];
  readonly #recounter: Recounter | undefined;
  readonly #reach: Reach;
  readonly #memory: WindowMemory;
  readonly #now: number;
  readonly #newest: Window;
  /** The starts of the windows that are failing. */
  readonly #failing: Set<number>;
  /** What this run has read, by the window's start, so that no window is read twice. */
  readonly #read = new Map<number, Summaries>();

  constructor(series: Series, timed: Timed, memory: WindowMemory, reach: Reach) {
    this.#series = series;
    this.#axis = timed.axis;
    this.#counter = timed.counter;
    const recounts = series.rule.check === 'volume' && !series.context.leavesPast && !series.context.horizon;
    this.#recounter = recounts ? new Recounter(series, timed) : undefined;
    this.#reach = reach;
    this.#memory = memory;
    this.#now = series.context.now.getTime();
    this.#newest = reach.newest;
    this.#failing = new Set(memory.failing(series.context.id).filter((start) => this.#isComplete(start)));
  }

  async run(): Promise<Verdict[]> {
    const last = this.#failing.size === 0 ? await this.#lastVerdictIfUnchanged() : undefined;
    const verdicts = last ? [last] : await this.#judge();
    return [...(await this.#clearStrays()), ...verdicts];
  }

  /** The usual run: it loads no history and judges nothing. */
  async #lastVerdictIfUnchanged(): Promise<Verdict | undefined> {
    const { revisit = 0 } = this.#series.rule;
    const recent = await this.#load(windowAt(this.#axis.grid, this.#reach.due.start - revisit).start);
    const newest = recent.at(-1);
    const verdict = newest && this.#series.reusableVerdict(newest);
    if (!verdict || recent.some(({ notes }) => notes.postponed)) return undefined;
    const stale = recent.filter((record) => this.#mayHaveChanged(record));
    await this.#fetch([...(this.#recounter?.sentinelsOf(newest) ?? []), ...stale.map(({ window }) => window)]);
    if (stale.some((record) => this.#refill(record))) return undefined;
    if (this.#recounter && !(await this.#recounter.isQuiet(newest))) return undefined;
    // A verdict other than a pass may rest on history that has been backfilled since.
    return verdict.outcome === 'met' || newest.notes.watched ? verdict : undefined;
  }

  async #judge(): Promise<Verdict[]> {
    const oldest = [...this.#failing].reduce((a, b) => Math.min(a, b), this.#newest.start);
    const all = await this.#plan(await this.#load(historyStart(this.#series, this.#axis, oldest), true));
    await this.#recount(all);
    await this.#bringUpToDate(all);
    if (all.some(({ role }) => role === 'relearn')) this.#recounter?.begin(all);

    // The series begins with its first rows, and a window that was never read says nothing.
    const first = all.findIndex(
      ({ kept, summaries, role }) => kept !== undefined || summaries.size > 0 || role === 'due',
    );
    const known = all.slice(first).filter(({ notes }) => notes.digest !== undefined);
    await this.#trace(known);
    // The breaker stops asking about an accepted window, and the chart should not go on showing a failure.
    for (const record of known) {
      const { kept, accepted, role } = record;
      if (accepted && role !== 'due' && kept?.point.status === 'fail')
        this.#series.keep(record, { ...kept.point, outcome: 'met', value: kept.point.value ?? undefined, message: '' });
    }
    return this.#walk(known);
  }

  /** Compares the past with what is remembered of it, before any of it is learned anew. */
  async #recount(all: Planned[]): Promise<void> {
    const bearer = await this.#recounter?.run(all, (record) => record.role !== 'due' && !this.#mayHaveChanged(record));
    if (!bearer) return;
    bearer.role = 'due';
    if (!bearer.notes.change || bearer.notes.change.settled) return;
    for (const record of all) if (record.role === 'relearn') record.role = 'history';
  }

  /** A repair may leave a count as it was, so the traces of a failing window are always read again. */
  async #trace(known: Planned[]): Promise<void> {
    const { tracer, context } = this.#series;
    if (!tracer) return;
    const due = known.filter(({ role }) => role === 'due');
    const dropped = tracer.forget(known, due);
    const whole = (records: Planned[]): Planned[] => records.filter(({ window }) => !this.#series.isPartial(window));
    for (const record of whole(due)) if (this.#isFailing(record) || context.reread) delete record.notes.traces;
    const read = await tracer.read(whole(due), context.leavesPast ? [] : whole(known));
    const changed = new Set([...dropped, ...read]);
    for (const record of known) if (record.role === 'history' && changed.has(record)) this.#series.keep(record);
  }

  /** Due are the new windows, the newest and the failing. Those that nobody watched are relearnt after a backfill. */
  async #plan(records: WindowRecord[]): Promise<Planned[]> {
    const lastKept = records.findLast(({ kept }) => kept)?.window.start;
    const all = records.map((record): Planned => {
      const isNew = record.window.start > (lastKept ?? Infinity) || record.notes.postponed === true;
      return { ...record, role: isNew || this.#isNewest(record) || this.#isFailing(record) ? 'due' : 'history' };
    });
    const unwatched = all.filter(({ role, notes }) => role !== 'due' && !notes.watched);
    if (lastKept === undefined || (await this.#wasBackfilled(unwatched)))
      for (const record of unwatched) record.role = 'relearn';
    return all;
  }

  /** Reads all that the plan needs at once. A window whose rows have changed becomes due. */
  async #bringUpToDate(planned: Planned[]): Promise<void> {
    const { secret } = this.#series;
    const all = planned.filter(({ window }) => !this.#series.isPartial(window));
    for (const record of planned) if (this.#series.isPartial(record.window)) this.#leaveUnread(record);
    const stale = new Set(all.filter((record) => record.role === 'due' || this.#mayHaveChanged(record)));
    for (const record of await this.#agedOut([...stale])) {
      if (record.role === 'due') record.notes.excused = AGED_OUT;
      if (record.kept) stale.delete(record);
    }

    const wanted = all.filter((record) => secret || stale.has(record) || record.role === 'relearn');
    await this.#fetch(wanted.map(({ window }) => window));
    for (const record of all) {
      if (stale.has(record) && this.#refill(record)) record.role = 'due';
      if (record.role === 'relearn' && !this.#relearn(record)) record.role = 'history';
      // Summaries that are not stored have to come from the table each time.
      if (secret) record.summaries = this.#summariesOf(record);
    }
  }

  /** A window that a topic no longer has whole stays as it is remembered. A failure ends once all its records have left. */
  #leaveUnread(record: Planned): void {
    const { context, secret } = this.#series;
    const { notes, window } = record;
    if (record.role === 'relearn') record.role = 'history';
    if (record.role !== 'due') {
      if (secret) delete notes.digest;
    } else if (this.#isFailing(record) && window.end + CLOCK_SKEW <= (context.horizon?.gone ?? -Infinity)) {
      notes.excused = AGED_OUT;
    } else if (secret || notes.digest === undefined) notes.excused = PARTIAL;
    if (record.role === 'due' && notes.digest === undefined) fill(record, new Map());
  }

  /** Judges each due window from its own history. Those whose history starts at the same time share a walk. */
  async #walk(known: Planned[]): Promise<Verdict[]> {
    const series = this.#series;
    // A rule that only warns opens no incident, so nobody can accept its windows.
    const watched = known.find(({ notes, role }) => notes.watched === true || role === 'due');
    const watchedFrom = series.context.severity === 'error' ? watched?.window.start : undefined;
    const groups = groupBy(
      known.filter(({ role }) => role === 'due'),
      ({ window }) => historyStart(series, this.#axis, window.start),
    );

    const verdicts: Verdict[][] = [];
    for (const [since, due] of groups) {
      const until = due.at(-1)?.window.start ?? since;
      const span = known.filter(({ window }) => window.start >= since && window.start <= until);
      const from = span.find((record) => record.role === 'relearn' || record === due[0])?.window.start;
      let judged = await series.judge(span, { from, watchedFrom });
      // The walk passes the segments that were accepted, so one that fails is a failure which nobody has seen.
      const spoilt = due.filter((record) => record.notes.seen && judged(record)?.status === 'fail');
      spoilt.forEach(lapse);
      if (spoilt.length > 0) judged = await series.judge(span, { from, watchedFrom });

      for (const record of span.filter(({ role }) => role === 'relearn')) {
        record.role = 'history';
        series.rate(record, judged(record));
        series.keep(record, series.verdict(record, judged(record), 'if odd'));
      }
      verdicts.push(due.map((record) => this.#conclude(record, judged(record))));
    }
    return verdicts.flat();
  }

  /** The verdict on a due window, which is also remembered. */
  #conclude(record: WindowRecord, judged: Judged | undefined): Verdict {
    const { notes, window } = record;
    if (record.stage) notes.postponed = true;
    else delete notes.postponed;
    // An edit of the rule forgets when the window failed, and holdFor must still run out.
    if (this.#isFailing(record) && !record.kept) notes.breachedAt = this.#now;
    const found = this.#series.conclude(record, judged);
    const verdict = notes.excused !== undefined && this.#isFailing(record) ? cleared(window, notes.excused) : found;
    const { outcome } = verdict;
    notes.watched ||= outcome === 'missed' || outcome === 'doubtful' || (outcome === 'met' && !notes.empty);
    const agesOutAt = window.end + LEAST_RETENTION + 1;
    if (outcome === 'missed' && agesOutAt > this.#now) this.#series.holdUntil(agesOutAt);
    this.#series.keep(record, verdict);
    return verdict;
  }

  /** Passes the failing windows that an edited rule no longer has. One that a longer delay puts off is judged again. */
  async #clearStrays(): Promise<Verdict[]> {
    const { context, id } = this.#series;
    const strays = this.#memory.failing(context.id).filter((start) => !this.#isComplete(start));
    if (strays.length === 0) return [];
    for (const kept of await this.#memory.load(context.id, id, this.#newest.end)) {
      if (strays.includes(kept.start)) context.keep(postpone(kept));
    }
    const why = 'The rule has been edited, and this is no longer one of its complete windows';
    return strays.map((start) => cleared({ start, end: start }, why));
  }

  /** Every window from `from` to the newest, kept or not. */
  async #load(from: number, withBacklog = false): Promise<WindowRecord[]> {
    const { context, id } = this.#series;
    let kept = await this.#memory.load(context.id, id, from);
    // After downtime, the first window that was missed needs history from further back.
    const needed = withBacklog ? historyStart(this.#series, this.#axis, kept.at(-1)?.end ?? this.#newest.start) : from;
    if (needed < from) kept = await this.#memory.load(context.id, id, needed);
    const byStart = new Map(kept.map((each) => [each.start, each]));
    return listWindows(this.#axis, Math.min(from, needed), this.#newest.end).map((window) => {
      const stored = byStart.get(window.start);
      return this.#withArrival(stored ? recordOf(window, stored) : blankRecord(this.#axis, window));
    });
  }

  /** A window that is judged before its delay is over owes a result at first, and whenever its load may be running. */
  #withArrival(record: WindowRecord): WindowRecord {
    const { arrival, stage } = this.#reach.early.get(record.window.start) ?? {};
    if (!stage) return record;
    if (stage !== 'complete') record.stage = stage;
    if (record.stage || !record.notes.early) record.notes.postponed = true;
    Object.assign(record.notes, { arrival, early: true });
    return record;
  }

  #isNewest({ window }: WindowRecord): boolean {
    return window.start === this.#newest.start;
  }

  #isComplete(start: number): boolean {
    return start <= this.#newest.start && windowAt(this.#axis.grid, start).start === start;
  }

  #isFailing({ window }: WindowRecord): boolean {
    return this.#failing.has(window.start);
  }

  #summariesOf({ window, summaries }: WindowRecord): Summaries {
    return this.#read.get(window.start) ?? summaries;
  }

  #mayHaveChanged(record: WindowRecord): boolean {
    const { rule, context } = this.#series;
    const { kept, window } = record;
    if (!kept || this.#series.isPartial(window)) return false;
    if (this.#now < window.end + rule.delay + (rule.revisit ?? 0)) return true;
    // A load that is retried doubles a window which has already passed.
    return this.#isNewest(record) && (rule.revisit !== 0 || context.reread === true || kept.point.status !== 'pass');
  }

  async #fetch(wanted: Window[]): Promise<void> {
    const unread = new Map(wanted.filter(({ start }) => !this.#read.has(start)).map((each) => [each.start, each]));
    const windows = [...unread.values()].sort((a, b) => a.start - b.start);
    const read = await this.#series.reader.windows(this.#axis, windows);
    windows.forEach((window, at) => {
      const summaries = read[at] ?? new Map<string, never>();
      this.#read.set(window.start, summaries);
      this.#counter.note(window, rowsIn(summaries));
    });
  }

  /** Gives a window what has been read, and says whether it has changed. */
  #refill(record: WindowRecord): boolean {
    return refill(record, this.#summariesOf(record), this.#series.secret);
  }

  /** Takes a window of history as it is now, unless retention has emptied it. */
  #relearn(record: WindowRecord): boolean {
    const summaries = this.#read.get(record.window.start);
    if (!summaries || (summaries.size === 0 && record.notes.empty === false)) return false;
    if (summaries.size > 0 && record.notes.empty && record.notes.excused === AGED_OUT) delete record.notes.excused;
    fill(record, summaries);
    record.ratings.clear();
    return true;
  }

  /** Looks into the stretches of a day or more that held no rows. With an index, finding none costs nothing. */
  async #wasBackfilled(past: WindowRecord[]): Promise<boolean> {
    const gaps: Window[] = [];
    for (const { window } of past.filter(({ notes }) => notes.empty !== false)) {
      const last = gaps.at(-1);
      if (last?.end === window.start) last.end = window.end;
      else gaps.push({ ...window });
    }
    const long = gaps.filter(({ start, end }) => end - start >= SHORTEST_DAY);
    return long.length > 0 && this.#axis.hasRows(long);
  }

  /** Rows that the table's retention has taken were not lost. It matters after long downtime, and in a long incident. */
  async #agedOut(records: Planned[]): Promise<Planned[]> {
    const old = records.filter(
      (record) =>
        !this.#isNewest(record) && this.#now - record.window.end > (this.#isFailing(record) ? LEAST_RETENTION : DAY),
    );
    if (old.length === 0 || this.#series.context.horizon) return [];
    const precedesRows = await this.#axis.precedesRows();
    // The window in which the rows begin may be whole, so a breach there is not let go.
    return old.filter((record) => precedesRows(this.#isFailing(record) ? record.window.end : record.window.start));
  }
}
