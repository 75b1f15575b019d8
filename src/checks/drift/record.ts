import { isDeepStrictEqual } from 'node:util';
import type { Arrival, Stage } from '../../drift/arrival.ts';
import type { CategorySummary } from '../../drift/categories.ts';
import { compareCurves, curveOf, type DistributionSummary } from '../../drift/ks.ts';
import type { PastChange } from '../../drift/past.ts';
import type { Traces } from '../../drift/traces.ts';
import type { Rating } from '../../drift/walk.ts';
import type { Window } from '../../time/window.ts';
import { fingerprint } from '../ids.ts';
import { statusOf, type Context, type Verdict } from '../kind.ts';
import type { Acceptance, KeptWindow } from '../memory.ts';
import { rowsOf, type Summary } from './measures.ts';
import type { Summaries } from './read.ts';

/** What is remembered of a window besides its segments. */
interface Notes {
  /** Stands for the summaries, also where they are not stored. */
  digest?: string;
  empty?: boolean;
  rows?: number;
  /** The rows that the table held for it when the past was last settled, and when a purge was found to have taken some. */
  held?: number;
  purgedAt?: number;
  /** When the past was last settled, and the rows of the windows that are counted until it is again. */
  recount?: { settledAt: number; sentinels: [start: number, rows: number][] };
  /** What had become of the past while this window was the newest. Once it is `settled`, it is not looked into again. */
  change?: PastChange & { settled?: true };
  /** Kept only for as long as later windows are compared with them. */
  traces?: Traces & { basis: string };
  arrival?: Arrival;
  /** It was judged before its delay was over. */
  early?: true;
  /** The digest with which it failed under version 1, whose limits were narrower. Until that changes, the failure stands. */
  standing?: string;
  /** It was judged when it was due, so a person could have accepted it. */
  watched?: boolean;
  breachedAt?: number;
  /** An accepted window as the person saw it, once its summaries have moved on: its rows, and the segments that failed. */
  seen?: { rows: number; segments: [key: string, summary: Summary | null][] };
  /** It is not complete yet, or a longer delay has made it incomplete again, so it owes another result. */
  postponed?: true;
  /** Why its rows say nothing, which keeps it from being judged and from teaching. */
  excused?: string;
  /** The last verdict that was given as a result, and the settings that it was reached under. */
  verdict?: Verdict;
  basis?: string;
  load?: {
    content: string;
    /** When this content was first read. A breached load keeps its window through reloads. */
    at: number;
    /** It has failed twice with one content. */
    steady?: boolean;
    /** When other content was first seen, which is waiting out the rule's delay. */
    changedAt?: number;
    /** How long it was seen to take, if it came in several commits. */
    took?: number;
    /** Until when it may be unfinished, going by how long earlier loads took. */
    busyUntil?: number;
    /** A person or a pipeline asked for the run that read it, so it was finished. */
    final?: true;
  };
}

/** `KeptWindow.data`. */
interface Stored extends Notes {
  version: 1 | 2;
  segments: [key: string, rating: Rating | null, summary: Summary | null][];
}

/** One window of a series during a run. */
export interface WindowRecord {
  window: Window;
  summaries: Summaries;
  ratings: Map<string, Rating>;
  notes: Notes;
  accepted?: Acceptance;
  /** While its load may not be over. */
  stage?: Exclude<Stage, 'complete'>;
  /** As it was loaded. */
  kept?: KeptWindow;
}

export function newRecord(window: Window): WindowRecord {
  return { window, summaries: new Map(), ratings: new Map(), notes: {} };
}

export function recordOf(window: Window, kept: KeptWindow): WindowRecord {
  const { version, segments, ...notes } = kept.data as Stored;
  if (version === 1 && notes.verdict?.outcome === 'missed') notes.standing = notes.digest;
  const record = { ...newRecord(window), notes, accepted: kept.accepted, kept };
  for (const [key, rating, summary] of segments) {
    if (rating !== null) record.ratings.set(key, rating);
    if (summary !== null) record.summaries.set(key, summary);
  }
  return record;
}

export function postpone(kept: KeptWindow): KeptWindow {
  return { ...kept, data: { ...(kept.data as Stored), postponed: true } satisfies Stored };
}

/** Gives a record what has just been read, and says whether that differs from what it had. */
export function fill(record: WindowRecord, summaries: Summaries): boolean {
  const digest = fingerprint([...summaries].sort(([a], [b]) => (a < b ? -1 : 1)));
  const changed = digest !== record.notes.digest;
  record.summaries = summaries;
  const rows = rowsIn(summaries);
  Object.assign(record.notes, { digest, empty: rows === 0, rows, held: rows });
  if (changed) delete record.notes.traces;
  return changed;
}

/** Like `fill`, for a window that may have been accepted. Of a `secret` series, nothing is kept to compare a change with. */
export function refill(record: WindowRecord, summaries: Summaries, secret: boolean): boolean {
  const { accepted, ratings, notes, summaries: before } = record;
  const rows = notes.rows ?? 0;
  if (!fill(record, summaries)) return false;
  if (!accepted) return true;

  const failed = [...ratings].filter(([, rating]) => rating !== 'sound');
  const seen = (notes.seen ??= { rows, segments: failed.map(([key]) => [key, before.get(key) ?? null]) });
  const alike = seen.segments.every(([key, summary]) => isAsAccepted(summaries.get(key) ?? null, summary));
  if (secret || !alike || !isAboutAsMany(rowsIn(summaries), seen.rows)) lapse(record);
  return true;
}

/** Ends an acceptance, so that the window is judged like any other. */
export function lapse(record: WindowRecord): void {
  const { accepted, ratings, notes } = record;
  for (const [key, rating] of ratings) if (rating === accepted) ratings.set(key, 'breached');
  delete record.accepted;
  delete notes.breachedAt;
  delete notes.seen;
}

export function rowsIn(summaries: Summaries): number {
  return [...summaries.values()].reduce<number>((sum, summary) => sum + rowsOf(summary), 0);
}

/** Hands a record over for storing, unless the store has it so already. Without a verdict, it is drawn as before. */
export function keep(
  context: Context,
  series: { id: string; secret: boolean },
  record: WindowRecord,
  verdict?: Verdict,
): void {
  const { window, summaries, ratings, notes, kept } = record;
  const keys = [...new Set([...ratings.keys(), ...summaries.keys()])].sort();
  const stored: Stored = {
    version: 2,
    ...notes,
    segments: keys.map((key) => [key, ratings.get(key) ?? null, series.secret ? null : (summaries.get(key) ?? null)]),
  };
  const { outcome = 'learning', value = null, baseline, band, limits } = verdict ?? {};
  const fresh = { status: statusOf(outcome, context.severity), value, baseline, band, limits };
  const drawn = verdict ? fresh : (kept?.point ?? fresh);
  const { data, point } = JSON.parse(JSON.stringify({ data: stored, point: drawn })) as KeptWindow;
  if (isDeepStrictEqual(data, kept?.data) && isDeepStrictEqual(point, kept?.point)) return;
  // A window may be accepted while a run is reading other rows than those that the person saw.
  const before = kept?.data as Stored | undefined;
  const changed = before?.breachedAt !== undefined && before.digest !== notes.digest;
  context.keep({
    check: context.id,
    series: series.id,
    start: window.start,
    end: window.end,
    data,
    point,
    ...((kept?.accepted ?? changed) && !record.accepted && { lapsed: true }),
  });
}

/** Late rows do not undo a person's acceptance. A count that moves by more than this is no longer what they saw. */
const LATE_ROWS = 0.1;
/** The share of rows whose values may be corrected. It also takes in the error of a summary. */
const CORRECTIONS = 0.01;

function isAboutAsMany(rows: number, accepted: number): boolean {
  return Math.abs(rows - accepted) <= LATE_ROWS * accepted;
}

/** Whether a segment is what was accepted, but for a few rows that came, went or were corrected. Null has no rows. */
function isAsAccepted(now: Summary | null, accepted: Summary | null): boolean {
  const [rows, before] = [rowsOf(now ?? 0), rowsOf(accepted ?? 0)];
  if (!isAboutAsMany(rows, before)) return false;
  if (!now || !accepted || typeof now === 'number' || typeof accepted === 'number') return true;
  // Rows that come or go can move no more than their own share.
  const leeway = Math.abs(rows - before) / Math.max(rows, before) + CORRECTIONS;
  if ('top' in now) return 'top' in accepted && shareMoved(now, accepted) <= leeway;
  return 'values' in accepted && widestGap(now, accepted) <= leeway;
}

function shareMoved(a: CategorySummary, b: CategorySummary): number {
  const [rowsA, rowsB] = [rowsOf(a), rowsOf(b)];
  const gaps = new Map(a.top.map(([value, rows]) => [value, rows / rowsA]));
  for (const [value, rows] of b.top) gaps.set(value, (gaps.get(value) ?? 0) - rows / rowsB);
  const all = [...gaps.values(), a.nulls / rowsA - b.nulls / rowsB, a.others / rowsA - b.others / rowsB];
  return all.reduce((sum, gap) => sum + Math.abs(gap), 0) / 2;
}

/** In the share of NULLs, or between the curves of the other values, as a share of all rows. */
function widestGap(a: DistributionSummary, b: DistributionSummary): number {
  const [one, other] = [curveOf(a), curveOf(b)];
  const [filledA, filledB] = [one.total / rowsOf(a), other.total / rowsOf(b)];
  const filled = Math.min(filledA, filledB);
  return Math.max(Math.abs(filledA - filledB), filled > 0 ? filled * compareCurves(one, other).d : 0);
}
