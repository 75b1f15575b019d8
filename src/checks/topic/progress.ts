import { formatCount } from '../../text/words.ts';
import { HOUR } from '../../time/duration.ts';
import { formatInstant } from '../../time/instant.ts';
import { cut, USUAL_RECORDS, type Span, type TopicLook } from '../../warehouse/topics.ts';
import type { Verdict } from '../kind.ts';
import type { Progress, Standing } from '../memory.ts';
import { mayBeChance } from '../scope.ts';

// How a check follows a topic from run to run. Times are epoch milliseconds.

/** Nobody can accept a warning, so it ends by itself this long after its last bad record. */
const WARNING_LASTS = HOUR;
export const MOST_LISTED = 100;

export type Following = Progress & { next: number[] };

interface Resumed {
  progress: Following;
  /** What has left the topic unread. */
  missed: Span[];
  remade: boolean;
}

/** Where a check goes on, given what the topic holds now. Its first run begins where `check` would. */
export function resume(last: Progress | undefined, own: Pick<Progress, 'topic' | 'rule'>, look: TopicLook): Resumed {
  const { id, held } = look;
  const starts = (spans: Span[]): number[] => spans.map(({ from }) => from);
  const { topic, rule } = own;
  const { next } = last?.topic === topic ? last : {};
  if (!last || !next) {
    const progress = { topic, rule, id, next: starts(cut(held, USUAL_RECORDS, 'newest')) };
    return { progress, missed: [], remade: false };
  }
  if (last.id !== id) return { progress: { topic, rule, id, next: starts(held) }, missed: [], remade: true };

  // A new partition is read from its beginning. One that ends before the mark has been cut short, and written anew.
  const isCut = ({ partition, to }: Span): boolean => (next[partition] ?? 0) > to;
  const missed = held.flatMap(({ partition, from }) => {
    const mark = next[partition] ?? 0;
    return mark < from ? { partition, from: mark, to: from } : [];
  });
  let progress: Following = {
    ...last,
    next: held.map((span) => (isCut(span) ? span.from : Math.max(span.from, next[span.partition] ?? 0))),
    standing: last.standing && stillHeld(last.standing, held),
  };
  if (last.rule !== rule) progress = { ...rewind(progress, held), rule, recent: undefined, newest: undefined };
  return { progress, missed, remade: held.some(isCut) };
}

/** Takes off a failure the partitions whose bad records have all left. A gap has no records, and stays. */
function stillHeld(standing: Standing, held: Span[]): Standing | undefined {
  const isHeld = (partition: number, offset: number): boolean => offset >= (held[partition]?.from ?? 0);
  const places = standing.places.filter(({ partition, last }) => isHeld(partition, last));
  if (places.length === standing.places.length) return standing;
  const gone = standing.places.reduce((sum, place) => sum + (places.includes(place) ? 0 : place.count), 0);
  return places.length > 0 ? { ...standing, places, found: standing.found - gone } : undefined;
}

/**
 * Has the records of a standing failure read again, in its place. Those that first failed are read by themselves, or
 * the good ones since would dilute their share.
 */
export function rewind(progress: Following, held: Span[]): Following {
  const { standing } = progress;
  if (!standing || standing.places.length === 0) return progress;
  const next = held.map(({ partition, from, to }) => Math.min(to, Math.max(from, standing.from[partition] ?? 0)));
  return { ...progress, next, upTo: standing.to, floor: progress.floor && next, standing: undefined };
}

/** The bad records of one reading. */
export type Found = Pick<Standing, 'from' | 'to' | 'places' | 'listed'>;

export function addFailure(last: Standing | undefined, verdict: Verdict, found: Found, now: number): Standing {
  const { message, samples, value, unit, rows = 0, failingRows = 0 } = verdict;
  if (!last)
    return {
      ...found,
      since: now,
      lastAt: now,
      first: { message, samples, value, unit },
      rows,
      found: failingRows,
      more: 0,
    };
  const places = new Map(last.places.map((place) => [place.partition, place]));
  for (const place of found.places)
    places.set(place.partition, { ...place, count: place.count + (places.get(place.partition)?.count ?? 0) });
  return {
    ...last,
    lastAt: now,
    rows: last.rows + rows,
    found: last.found + failingRows,
    more: last.more + (failingRows || 1),
    places: [...places.values()],
    listed: [...last.listed, ...found.listed].slice(-MOST_LISTED),
  };
}

export const warningEnds = ({ lastAt }: { lastAt: number }): number => lastAt + WARNING_LASTS;

export function verdictOf({ first, since, rows, found, more, places }: Standing, blocks: boolean): Verdict {
  const again = found > 0 ? `${formatCount(more)} more since` : 'it has failed again since';
  const ending = places.length > 0 ? 'it is accepted, or the records have left the topic' : 'it is accepted';
  return {
    ...first,
    outcome: 'missed',
    message: `${first.message}. Found at ${formatInstant(since)}${more > 0 ? `, and ${again}` : ''}${blocks ? `; it stands until ${ending}` : ''}`,
    ...(found > 0 && { rows, failingRows: found, ...(first.unit === 'rows' && { value: found }) }),
    ...(blocks && { stands: true }),
  };
}

type Tally = NonNullable<Progress['recent']>;

/**
 * Whether new records break a rule that allows a share of them. One bad record among three is chance where one in a
 * hundred may be bad, unless the records before them were at the limit already.
 */
export function exceeds(verdict: Verdict, allowed: number, recent: Tally | undefined): boolean {
  const { rows = 0, failingRows = 0 } = verdict;
  if (!recent || !mayBeChance(verdict, allowed)) return true;
  return recent.found + failingRows >= allowed * (recent.rows + rows);
}

/** Older records fade, so that the tally stands for about as many as `check` reads. */
export function tally(recent: Tally | undefined, rows: number, found: number): Tally {
  const sum = { rows: (recent?.rows ?? 0) + rows, found: (recent?.found ?? 0) + found };
  const kept = Math.min(1, USUAL_RECORDS / sum.rows);
  return { rows: sum.rows * kept, found: sum.found * kept };
}
