import { DAY, HOUR, MINUTE } from '../../time/duration.ts';
import type { Loading, ToldLoads } from './model.ts';

/**
 * Works out how a table is loaded, and from that how old its newest row gets and how long a day waits for its rows.
 * Every time here is on the wall clock of the contract's zone, read as if it were UTC.
 */

/** The rows of a short stretch of a time column. */
export interface Slot {
  first: number;
  last: number;
  rows: number;
}

/** A load ended `at` a time, and the time column then reached up to `newest`. */
export interface Arrival {
  at: number;
  newest: number;
}

export interface Evidence {
  now: number;
  /** Oldest first, and at least one. */
  slots: Slot[];
  /** `local` is a time on a clock whose zone nobody has named. */
  holds: 'dates' | 'local' | 'instants';
  /** Whether somebody has said which zone the table's days are in. */
  zoned: boolean;
  longestPause: number;
  /** The slots of a column that the load stamps, oldest first, each with the newest time that it brought. */
  stamps?: (Slot & { newest: number })[];
  told?: ToldLoads;
  /** A topic has no loads, unless somebody says so. */
  isTopic?: boolean;
}

/** How much later than the one load that was seen another may end. */
const MARGIN = 3 * HOUR;
/** The same, where many were seen. It covers the hour by which the clocks change. */
const MEASURED_MARGIN = 2 * HOUR;
/** A nightly load has ended by noon. Where the zone is unknown, that may be 08:00 on America's west coast. */
const LATEST = { zoned: 12 * HOUR, unzoned: 16 * HOUR };
const NIGHT = { from: 23, to: 7 };
/** Stamps that are closer together than this belong to one load, if that is over within `LONGEST_LOAD`. */
const LOAD_PAUSE = 2 * HOUR;
const LONGEST_LOAD = 6 * HOUR;
const FEWEST_LOADS = 7;
/** A weekend and a holiday on either side. A table with longer pauses has no daily rhythm. */
const LONGEST_BREAK = 5 * DAY;
const [FRIDAY, SATURDAY, SUNDAY] = [5, 6, 0];

const dayOf = (time: number): number => Math.floor(time / DAY) * DAY;
const weekdayOf = (time: number): number => new Date(time).getUTCDay();
const hourOf = (time: number): number => new Date(time).getUTCHours();
const isWeekend = (time: number): boolean => [SATURDAY, SUNDAY].includes(weekdayOf(time));
const wholeHours = (length: number): number => Math.max(0, Math.ceil(length / HOUR)) * HOUR;
const descending = (values: number[]): number[] => values.toSorted((one, other) => other - one);
const median = (values: number[]): number => descending(values)[Math.floor(values.length / 2)] ?? 0;
const rowsIn = (slots: Slot[]): number => slots.reduce((sum, { rows }) => sum + rows, 0);
const newestOf = ({ slots }: Evidence): number => slots.at(-1)?.last ?? 0;
/** A date is as old as the end of its day. */
const reachOf = ({ holds }: Evidence, time: number): number => time + (holds === 'dates' ? DAY : 0);

export function loadingOf(evidence: Evidence): Loading {
  const { told, longestPause, now } = evidence;
  const age = Math.max(0, now - reachOf(evidence, newestOf(evidence)));
  if (told?.rhythm === 'continuous') return steady(evidence, 'told', age);
  if (!told && evidence.isTopic) return steady(evidence, 'assumed', age);
  if (told?.rhythm === 'interval') {
    const wait = told.every + Math.min(told.every, DAY);
    return { rhythm: 'interval', basis: 'told', maxAge: wholeHours(longestPause + wait), delay: wait };
  }

  const loads = loadsOf(evidence.stamps ?? []);
  if (loads.length >= FEWEST_LOADS && told?.by === undefined) return measured(evidence, loads);
  if (!told && longestPause > LONGEST_BREAK) return steady(evidence, 'assumed', age);
  if (!told && loads.length === 0 && isFlowing(evidence, age)) return steady(evidence, 'assumed', age);
  return nightly(evidence, loads.at(-1)?.at) ?? steady(evidence, 'assumed', age);
}

/** Whether a column of another name is stamped by a load: each day's rows come at once, at a time that wanders. */
export function looksStamped(slots: Slot[], now: number): boolean {
  const runs = runsOf(slots);
  const spans = runs.map((run) => (run.at(-1)?.last ?? 0) - (run[0]?.first ?? 0));
  const starts = runs.map((run) => run[0]?.first ?? 0);
  const pauses = starts.slice(1).map((start, at) => start - (starts[at] ?? 0));
  return (
    runs.length >= FEWEST_LOADS &&
    rowsIn(slots) >= 10 * runs.length &&
    Math.max(...spans) <= LOAD_PAUSE &&
    Math.abs(median(pauses) - DAY) <= LOAD_PAUSE &&
    new Set(starts.map((start) => start % DAY)).size > runs.length / 4 &&
    now - (starts.at(-1) ?? 0) <= Math.max(...pauses)
  );
}

function runsOf<Each extends Slot>(slots: Each[]): Each[][] {
  const runs: Each[][] = [];
  for (const slot of slots) {
    const run = runs.at(-1);
    if (run && slot.first - (run.at(-1)?.last ?? 0) <= LOAD_PAUSE) run.push(slot);
    else runs.push([slot]);
  }
  return runs;
}

function loadsOf(stamps: NonNullable<Evidence['stamps']>): Arrival[] {
  let newest = -Infinity;
  return runsOf(stamps).flatMap((run) => {
    const arrivals = run.map((stamp) => ({ at: stamp.last, newest: (newest = Math.max(newest, stamp.newest)) }));
    return (run.at(-1)?.last ?? 0) - (run[0]?.first ?? 0) <= LONGEST_LOAD ? arrivals.slice(-1) : arrivals;
  });
}

/** Rows that have only just come, and by day, are the one thing that no nightly load explains. */
function isFlowing({ slots, holds, zoned }: Evidence, age: number): boolean {
  const pause = median(slots.slice(1).map(({ first }, at) => first - (slots[at]?.last ?? first)));
  if (holds === 'dates' || age > Math.min(HOUR, Math.max(10 * MINUTE, 2 * pause))) return false;
  const newest = slots.at(-1)?.last ?? 0;
  // Rows that end where a day's rows always do may have come in one load.
  const isLater = ({ last }: Slot): boolean => {
    const ahead = DAY - ((newest - last) % DAY);
    return ahead > 10 * MINUTE && ahead <= 2 * HOUR;
  };
  if (newest - (slots[0]?.first ?? 0) > DAY && !slots.some(isLater)) return false;
  const hour = hourOf(newest);
  const activity = (24 * rowsIn(slots.filter(({ last }) => hourOf(last) === hour))) / rowsIn(slots);
  // Without a zone, the table's own quiet and busy hours say more of its night than the clock does.
  if (!zoned && holds === 'instants' && (activity < 0.5 || activity > 1.25)) return activity > 1;
  return hour < NIGHT.from && hour >= NIGHT.to;
}

function steady({ longestPause }: Evidence, basis: Loading['basis'], age: number): Loading {
  const hours = [1, 2, 3, 4, 6, 8, 12, 18, 24, 36, 48].find((each) => each * HOUR >= 2 * longestPause);
  const maxAge = hours === undefined ? Math.ceil((2 * longestPause) / DAY) * DAY : hours * HOUR;
  // Rows that are rare show nothing of their load, which may well be nightly.
  const delay = basis === 'assumed' && longestPause > LONGEST_BREAK ? LATEST.unzoned : 0;
  return { rhythm: 'continuous', basis, maxAge, delay, stale: age > maxAge };
}

function measured(evidence: Evidence, loads: Arrival[]): Loading {
  const pause = median(loads.slice(1).map(({ at }, place) => at - (loads[place]?.at ?? at)));
  const { maxAge, delay } = limitsOf(evidence, loads);
  const padded = (length: number): number => wholeHours(length + Math.min(length, MEASURED_MARGIN));
  const days = new Set(loads.map(({ at }) => weekdayOf(at)));
  const daily = days.size === 5 ? 'weekdays' : 'nightly';
  const limit = Math.max(HOUR, padded(maxAge));
  return {
    rhythm: Math.abs(pause - DAY) <= LONGEST_LOAD ? daily : 'interval',
    basis: 'measured',
    maxAge: limit,
    // A load that ends just before midnight may end just after it.
    delay: wholeHours(delay + Math.min(pause, MEASURED_MARGIN)),
    stale: evidence.now - reachOf(evidence, newestOf(evidence)) > limit,
  };
}

/** Where the rows of the latest load end: at a midnight if nothing speaks against that, and else at the newest row. */
function lastCut(evidence: Evidence): { cut: number; sharp: boolean } {
  const { slots, holds, now } = evidence;
  const newest = newestOf(evidence);
  const midnight = dayOf(newest) + DAY;
  const weeksAgo = [1, 2, 3, 4].map((weeks) => weeks * 7 * DAY).filter((ago) => newest - ago >= (slots[0]?.first ?? 0));
  const usualRows = (from: number, to: number): number =>
    median(weeksAgo.map((ago) => rowsIn(slots.filter(({ first }) => first >= from - ago && first < to - ago))));
  const usualDay = usualRows(midnight - DAY, midnight);
  if (holds === 'dates') {
    const partial = (slots.at(-1)?.rows ?? 0) < (midnight > now ? 0.9 : 0.5) * usualDay;
    return { cut: partial ? newest : midnight, sharp: false };
  }
  const isOver = midnight <= now || holds === 'local';
  const isWhole = usualRows(newest + 1, midnight) <= Math.max(1, 0.01 * usualDay);
  const cut = isOver && isWhole ? midnight : newest + 1;
  return { cut, sharp: holds === 'instants' && usualRows(newest + 1, newest + 2 * HOUR) > 0 };
}

/** Undefined if the newest row is too old for any nightly load. `stamped` is when the latest load ended, if known. */
function nightly(evidence: Evidence, stamped: number | undefined): Loading | undefined {
  const { slots, now, told, zoned, longestPause } = evidence;
  // Where the rows carry only the time of their load, they end with it.
  const found = stamped === newestOf(evidence) ? { cut: stamped + 1, sharp: true } : lastCut(evidence);
  const latest = zoned || found.sharp ? LATEST.zoned : LATEST.unzoned;
  const by = told && 'by' in told ? told.by : undefined;
  // A load's day is the one after that of the rows which it brings, wherever in the world the cut is.
  const loadDay = (cut: number): number => cut + 12 * HOUR - 1;
  const bringsRows = (cut: number): number => rowsIn(slots.filter(({ last }) => last >= cut - DAY && last < cut));
  const isIdle = (cut: number): boolean =>
    cut - 14 * DAY > (slots[0]?.first ?? 0) && [7, 14].every((days) => bringsRows(cut - days * DAY) === 0);
  const rests = [SATURDAY, SUNDAY].every(
    (day) => !slots.some(({ first }) => weekdayOf(first - (found.cut % DAY)) === day),
  );
  const isOld = newestOf(evidence) - (slots[0]?.first ?? 0) >= 7 * DAY;
  const restsLocally = isOld && (rests || !slots.some(({ first }) => isWeekend(first)));

  const lastDay = weekdayOf(loadDay(found.cut));
  const isOverdue = now - found.cut + MARGIN - latest >= DAY;
  const ranOnSaturday = lastDay === SATURDAY && now < found.cut + 2 * DAY;
  const weekdays = told
    ? told.rhythm === 'weekdays'
    : (restsLocally && !ranOnSaturday) || (lastDay === FRIDAY && isOverdue);
  const skips = (cut: number): boolean => weekdays && isWeekend(loadDay(cut));

  // Nights on which no load ran, or none had rows to bring, say nothing of how late it is.
  let cut = found.cut;
  const isQuiet = (next: number): boolean => skips(next) || isIdle(next);
  while (cut + DAY <= now && cut - found.cut < LONGEST_BREAK && isQuiet(cut + DAY)) cut += DAY;
  const since = now - cut;
  const daysLate = Math.max(0, Math.floor((since + MARGIN - latest) / DAY));
  const stale = daysLate > 1 && now - found.cut > 2 * longestPause;
  if (stale && !told) return undefined;

  let lag: number;
  if (by !== undefined) {
    lag = (((by - cut) % DAY) + DAY) % DAY;
    if (!stale) lag += Math.max(0, Math.floor((since - lag) / DAY)) * DAY;
    // The night on which the clocks go back is an hour longer.
    if (zoned) lag += HOUR;
  } else if (stamped !== undefined && stamped - found.cut < 2 * DAY) lag = stamped - found.cut + MARGIN;
  else if (since + MARGIN < latest && cut === found.cut) lag = Math.max(since + MARGIN, -LATEST.zoned);
  else lag = latest + (stale ? 0 : daysLate * DAY);

  const arrivals: Arrival[] = [];
  const firstCut = cut - Math.floor((cut - (slots[0]?.last ?? 0) - 1) / DAY) * DAY;
  for (let each = firstCut; each <= found.cut; each += DAY) {
    const newest = slots.findLast(({ first }) => first < each)?.last ?? each;
    if (!skips(each)) arrivals.push({ at: each + lag, newest: Math.min(newest, each) });
  }
  const { maxAge, delay } = limitsOf(evidence, arrivals);
  const weekend = weekdays ? 2 * DAY : 0;
  return {
    rhythm: weekdays ? 'weekdays' : 'nightly',
    basis: told ? 'told' : 'assumed',
    by: by ?? (((cut + lag) % DAY) + DAY) % DAY,
    maxAge: wholeHours(Math.max(maxAge, DAY + lag + weekend)),
    delay: wholeHours(Math.max(delay, lag + weekend)),
    stale,
  };
}

/** The greatest age that the newest row reaches between these loads, and the longest that a day waits for its last row. */
function limitsOf(evidence: Evidence, arrivals: Arrival[]): Pick<Loading, 'maxAge' | 'delay'> {
  const ages = arrivals.slice(1).map(({ at }, place) => ({
    at,
    age: at - reachOf(evidence, arrivals[place]?.newest ?? at),
  }));
  // Up to two ages that stand far above all others were outages.
  const sorted = descending(ages.map(({ age }) => age));
  const [third = 0, middle] = [sorted[2], median(sorted)];
  const bound = ages.length >= 30 ? third + Math.max(MARGIN, 10 * (third - middle)) : Infinity;
  const peaks = new Map<number, number>();
  for (const { at, age } of ages) if (age <= bound) peaks.set(dayOf(at), Math.max(age, peaks.get(dayOf(at)) ?? 0));
  // A weekend comes again at the same length. What varies from week to week may well vary further.
  const reaches = [0, 1, 2, 3, 4, 5, 6].map((weekday) => {
    const own = [...peaks].flatMap(([day, age]) => (weekdayOf(day) === weekday ? age : []));
    return 2 * Math.max(0, ...own) - median(own);
  });

  const lastOfDay = new Map(evidence.slots.map(({ first, last }) => [dayOf(first) + DAY, last]));
  const waits = [...lastOfDay].flatMap(([end, last]) => {
    const place = arrivals.findIndex(({ newest }) => newest >= Math.min(last, end));
    // The first load may have brought years of history.
    return place > 0 && end <= evidence.now ? (arrivals[place]?.at ?? end) - end : [];
  });
  // What happens every week counts, and a rare late night does not.
  const delay = descending(waits)[Math.floor(waits.length / 15)] ?? 0;
  return { maxAge: Math.max(...reaches), delay };
}
