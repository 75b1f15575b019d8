import { historySpan } from '../../drift/walk.ts';
import { formatCount } from '../../text/words.ts';
import { WEEK } from '../../time/duration.ts';
import { formatInstant } from '../../time/instant.ts';
import { lastCompleteWindow, windowAt } from '../../time/window.ts';
import { cut, sizeOfSpans, type Excerpt, type Records } from '../../warehouse/topics.ts';
import type { Context, Given, Horizon, Later, PlannedCheck, Verdict } from '../kind.ts';
import type { Progress } from '../memory.ts';
import { CLOCK_SKEW } from '../timeline.ts';

// A window's summaries cannot be added up from parts. So it is read whole, once, when it falls due.

/** What a rule may read of the time that it must judge, and of the history that it would like. */
export const MOST_RECORDS = { needed: 10_000_000, history: 1_000_000 };
/** A check that has to read again and again rests this many times as long as it took. */
const REST = 10;

type Kept = Progress['period'];

/** The records with a timestamp from this time on. */
type Since = (time: number) => Promise<Excerpt>;

/** A record's timestamp may lie a little before the time in its value. */
const withSkew =
  (since: Since): Since =>
  (time) =>
    since(time - CLOCK_SKEW);

export async function excerptFor(check: PlannedCheck, given: Later & Given, kept: Kept, find: Since): Promise<Excerpt> {
  const since = withSkew(find);
  const now = given.now.getTime();
  if (!check.drift) {
    const excerpt = await since(check.since?.(given) ?? now);
    return within(excerpt, MOST_RECORDS.history, check.kind === 'deadline' ? 'oldest' : 'newest');
  }

  const { rule, path } = check.drift;
  if (!rule.time) throw new Error('A topic has no loads to compare. Give the rule a timeColumn.');
  const grid = { size: rule.time.size, timezone: given.contract.settings.timezone };
  const due = lastCompleteWindow(grid, now, rule.delay);
  const needed = await since(due.start);
  const size = sizeOfSpans(needed.spans);
  if (size > MOST_RECORDS.needed) {
    const limit = formatCount(MOST_RECORDS.needed);
    throw new Error(`The topic has over ${limit} offsets since ${formatInstant(due.start)}. Use shorter windows.`);
  }

  // The distribution of a classified column is never stored.
  const through = rule.check === 'distribution' && path?.property.classified ? undefined : kept?.through;
  const start =
    through === undefined
      ? Math.floor((due.start - historySpan(rule.check, grid.size)) / WEEK) * WEEK
      : Math.min(
          through,
          windowAt(grid, due.start - (rule.revisit ?? 0)).start,
          ...(given.memory?.failing(check.id) ?? []),
        );
  if (start >= due.start) return needed;
  const wanted = await since(start);
  const most = through === undefined ? MOST_RECORDS.history : MOST_RECORDS.needed;
  if (sizeOfSpans(wanted.spans) <= most) return wanted;
  const spans = cut(wanted.spans, most, 'newest');
  const isEnough = spans.every(({ from }, at) => from <= (needed.spans[at]?.from ?? from));
  return isEnough ? { look: wanted.look, spans, atLeastSince: needed.since } : needed;
}

function within(excerpt: Excerpt, most: number, keep: 'oldest' | 'newest'): Excerpt {
  const spans = cut(excerpt.spans, most, keep);
  return spans === excerpt.spans || keep === 'oldest' ? { ...excerpt, spans } : { look: excerpt.look, spans };
}

/** Runs a check of a period, and lets no verdict stand that rests on records which are not there. */
export async function judgePeriod(
  check: PlannedCheck,
  context: Context,
  { excerpt }: Records,
  horizon: Horizon,
): Promise<Verdict[]> {
  const verdicts = [(await check.run?.({ ...context, horizon })) ?? []].flat();
  const isCutShort = excerpt.spans.some(({ partition, to }) => to < (excerpt.look.held[partition]?.to ?? 0));
  return verdicts.map((verdict, at): Verdict => {
    const { window, outcome, holdsUntil } = verdict;
    const now = window && !check.drift ? new Date(window.start) : context.now;
    const start = check.since?.({ ...context, now }) ?? (window ? Date.parse(window.start) : Infinity);
    if (start >= horizon.complete && !(isCutShort && outcome === 'missed')) return verdict;
    if (check.kind === 'lag') {
      const from = formatInstant(Math.min(horizon.complete, now.getTime()));
      return { ...verdict, message: `${verdict.message} (the records before ${from} may be missing)` };
    }
    // More records cannot undo a deadline that was met, and a drift check has allowed for them itself.
    if (check.drift ? outcome !== 'skipped' : outcome === 'met') return verdict;

    const isGone = start < horizon.gone;
    const why = isGone ? 'have left the topic' : 'were not read';
    const message = `The time from ${formatInstant(start)} cannot be judged, since some of its records ${why}`;
    if (context.range !== undefined || at < verdicts.length - 1)
      return { outcome: 'skipped', window, message, holdsUntil };
    if (!isGone) throw new Error(`${message}. ${isCutShort ? 'There are too many.' : 'Read more with --last.'}`);
    return { outcome: 'doubtful', window, message, holdsUntil };
  });
}

/** The last verdicts, for as long as the topic need not be read again. */
export function recall(check: PlannedCheck, kept: Kept, { now, memory, reread }: Given): Verdict[] | undefined {
  if (!kept?.last || reread) return undefined;
  const { verdicts, until, isSettled } = kept.last;
  if (now.getTime() >= until || (isSettled && memory?.failing(check.id).length)) return undefined;
  return verdicts.map((verdict) => ({ ...verdict, holdsUntil: until }));
}

/** `took` is how long the reading took. */
export function remember(check: PlannedCheck, verdicts: Verdict[], given: Given, took: number): NonNullable<Kept> {
  const last = verdicts.at(-1);
  const ends = last?.holdsUntil;
  const mayChange = check.drift
    ? Boolean(check.drift.rule.revisit) ||
      verdicts.some(({ outcome }) => outcome === 'missed') ||
      Boolean(given.memory?.failing(check.id).length)
    : last?.outcome !== 'met';
  const isSettled = ends !== undefined && !mayChange;
  const kept = (isSettled ? verdicts.slice(-1) : verdicts).map(({ condition, holdsUntil, basis, ...rest }) => rest);
  const until = isSettled ? ends : Math.min(ends ?? Infinity, given.now.getTime() + Math.round(REST * took));
  return {
    ...(last?.window && { through: Date.parse(last.window.end) }),
    last: { verdicts: kept, until, isSettled },
  };
}
