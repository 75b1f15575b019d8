import { DateTime } from 'luxon';
import { formatDuration, HOUR, MINUTE, SECOND } from '../time/duration.ts';
import type { Value } from '../warehouse/dialect.ts';
import type { Records } from '../warehouse/topics.ts';
import { fieldOf, isPresent, misfit, type Field } from './field.ts';
import { Skipped, type Context, type Horizon } from './kind.ts';
import type { TimeRange } from './memory.ts';
import type { PropertyPath } from './paths.ts';
import { timesOf, wallClock, zoneOf } from './times.ts';

/** How far ahead of our clock a writer's may be. A later time is a fault in its row, and proves nothing. */
export const CLOCK_SKEW = 5 * MINUTE;
/** Every engine can hold this time, even in nanoseconds. */
export const END_OF_TIME = new Date(Date.UTC(2200, 0));
const NEAR = 3 * HOUR;

interface Reading extends Value {
  family: 'date' | 'timestamp' | 'timestamptz';
  /** The zone in which its values are on the wall clock. */
  zone: string;
}

/** The time that a value covers, in milliseconds: an instant, or a date's whole day. */
export interface Covered {
  start: number;
  end: number;
  /** What the value itself shows. */
  local: DateTime;
}

/** A column that places rows in time. Bounds are converted here and not in SQL, so that an index can answer. */
export class Timeline {
  readonly field: Field;
  readonly readings: Reading[];

  static async of(context: Context, path: PropertyPath): Promise<Timeline> {
    return new Timeline(await fieldOf(context, path), context.contract.settings.timezone);
  }

  /** `timezone` is that of dates, unless the property has its own. */
  constructor(field: Field, timezone: string) {
    if (field.within.length > 0) throw new Skipped('Tripline does not place rows by a time inside an array or map.');
    const dateZone = field.path.property.options.defaultTimezone ?? timezone;
    this.field = field;
    this.readings = timesOf(field, false).map((reading) => {
      const { family } = reading.type;
      if (family !== 'date' && family !== 'timestamp' && family !== 'timestamptz')
        throw misfit(field, reading.type, 'holds no date');
      return { ...reading, family, zone: { date: dateZone, timestamp: zoneOf(field), timestamptz: 'UTC' }[family] };
    });
  }

  /** The condition that a row is from `start` up to, but not including, `end`. A date is compared with theirs. */
  between(start: DateTime | undefined, end: DateTime): string {
    const { dialect } = this.field;
    const each = this.readings.map((reading) => {
      const bound = (time: DateTime): string =>
        this.#literal(reading, reading.family === 'date' ? time : time.setZone(reading.zone));
      const from = start ? `${reading.sql} >= ${bound(start)}` : dialect.isFinite(reading.sql);
      return `${from} AND ${reading.sql} < ${bound(end)}`;
    });
    return `(${each.join(' OR ')})`;
  }

  /** The condition that a row lies in a span, or perhaps just outside it. Undefined for one without ends. */
  spanning(span: TimeRange): string | undefined {
    if ((span.start ?? span.end) === undefined) return undefined;
    const each = this.readings.map((reading) => {
      const { start, end } = outwards(span, reading);
      const from = (time: DateTime): string => `${reading.sql} >= ${this.#literal(reading, time)}`;
      if (!start) return end && from(end);
      return end ? `${from(start)} AND ${reading.sql} < ${this.#literal(reading, end)}` : from(start);
    });
    return span.start === undefined ? `NOT coalesce(${each.join(' OR ')}, false)` : `(${each.join(' OR ')})`;
  }

  /** The condition that a row has no time, or text that spells none. */
  get timeless(): string {
    const { dialect } = this.field;
    return `(${this.readings.map((reading) => dialect.isNull(reading)).join(' AND ')})`;
  }

  /** What `spanning` really takes in. */
  widened(span: TimeRange): TimeRange {
    const [reading, another] = this.readings;
    // Text is first read as a date, and may hold times as well unless it is declared to be one.
    if (!reading || (another && this.field.path.property.logicalType !== 'date')) return span;
    const { start, end } = outwards(span, reading);
    return { start: start?.toMillis(), end: end?.toMillis() };
  }

  async count(condition: string): Promise<number> {
    const { source } = this.field;
    const [[rows] = []] = await source.query(`SELECT count(*) ${source.from(condition)}`);
    return Number(rows);
  }

  async has(condition: string): Promise<boolean> {
    const { source } = this.field;
    return (await source.query(`SELECT 1 ${source.from(condition)} LIMIT 1`)).length > 0;
  }

  /** Text that is all unreadable would pass for a table with no rows. Throws if `usable` read none of it. */
  async requireReadable(usable = this.readings): Promise<void> {
    if (this.readings.length === 1 || !(await this.has(isPresent(this.field)))) return;
    if (await this.has(usable.map(({ sql }) => `(${sql}) IS NOT NULL`).join(' OR '))) return;
    throw new Error(`No value of ${this.field.path.column} can be read as a time.`);
  }

  /** The latest value that does not lie in the future. */
  async newest(now: Date): Promise<Covered | undefined> {
    return lastOf(await this.#extremes('max', now));
  }

  /** `newest`, and until when it stays so if no row changes. Unless a row lies in the future, that takes no further query. */
  async newestUntil(now: Date): Promise<{ newest: Covered | undefined; until: number }> {
    const latest = now.getTime() + CLOCK_SKEW;
    if (this.readings.some((reading) => clocksChangeNear(latest, reading)))
      return { newest: await this.newest(now), until: now.getTime() };
    const last = await this.#extremes('max', END_OF_TIME);
    if (last.every(({ start }) => start < latest)) return { newest: lastOf(last), until: Infinity };
    const [newest, ...next] = await Promise.all([
      this.newest(now),
      ...this.readings.map((each) => this.#next(each, latest)),
    ]);
    return { newest, until: Math.min(...next) - CLOCK_SKEW };
  }

  /** No value after `instant` counts as past before this time. */
  async #next(reading: Reading, instant: number): Promise<number> {
    const [after, end] = [instant, END_OF_TIME.getTime()].map((time) =>
      this.#literal(reading, inZone(time, reading.zone)),
    );
    const [first] = await this.#extreme('min', reading, `${reading.sql} > ${after} AND ${reading.sql} <= ${end}`);
    if (!first) return Infinity;
    return first.start - (clocksChangeNear(first.start, reading) ? NEAR : 0);
  }

  async oldest(now: Date): Promise<Covered | undefined> {
    return (await this.#extremes('min', now)).sort((one, other) => one.start - other.start)[0];
  }

  async #extreme(aggregate: 'min' | 'max', { sql, family, zone }: Reading, among: string): Promise<Covered[]> {
    const { dialect, source } = this.field;
    const rows = source.from(`${among} AND ${dialect.isFinite(sql)}`);
    const [[seconds] = []] = await source.query(`SELECT ${dialect.epoch(`${aggregate}(${sql})`)} ${rows}`);
    if (seconds === null || seconds === undefined) return [];
    // Rounded up, the last moment of an hour or a day would pass for the start of the next.
    const milliseconds = Math.floor(Math.round(Number(seconds) * SECOND * 1000) / 1000);
    const local = inZone(milliseconds, 'UTC').setZone(zone, { keepLocalTime: true });
    if (family === 'date')
      return [{ local, start: local.toMillis(), end: local.plus({ days: 1 }).startOf('day').toMillis() }];
    return local.getPossibleOffsets().map((each) => ({ local, start: each.toMillis(), end: each.toMillis() }));
  }

  async #extremes(aggregate: 'min' | 'max', now: Date): Promise<Covered[]> {
    const latest = now.getTime() + CLOCK_SKEW;
    const probes = this.readings.flatMap((reading) => {
      const limit = inZone(latest, reading.zone);
      // When the clocks have just gone back, the hour before showed later times than they do now.
      const { offset } = limit.minus(HOUR);
      const bounds = reading.family === 'timestamp' && offset > limit.offset ? [limit, limit.toUTC(offset)] : [limit];
      return bounds.map((bound) =>
        this.#extreme(aggregate, reading, `${reading.sql} <= ${this.#literal(reading, bound)}`),
      );
    });
    return (await Promise.all(probes)).flat().filter(({ start }) => start <= latest);
  }

  #literal({ family }: Reading, time: DateTime): string {
    const wall = wallClock(time);
    const text = { date: wall.slice(0, 10), timestamp: wall, timestamptz: `${wall}+00` }[family];
    return this.field.dialect.timeLiteral(text, family);
  }
}

const lastOf = (values: Covered[]): Covered | undefined => values.sort((one, other) => other.end - one.end)[0];

/** Around a change of the clocks, the order of wall times is not that of the instants. */
function clocksChangeNear(instant: number, { zone }: Reading): boolean {
  return inZone(instant - NEAR, zone).offset !== inZone(instant + NEAR, zone).offset;
}

/** Moves a span's ends to where a reading can tell the sides apart: to midnight, or out of an hour that the clocks repeat. */
function outwards({ start, end }: TimeRange, { family, zone }: Reading): { start?: DateTime; end?: DateTime } {
  const edge = (instant: number, hours: 1 | -1): DateTime => {
    const time = inZone(instant, zone);
    if (family === 'date') return (hours < 0 ? time : time.minus(1).plus({ days: 1 })).startOf('day');
    return time.getPossibleOffsets().length > 1 ? edge(instant + hours * HOUR, hours) : time;
  };
  return {
    start: start === undefined ? undefined : edge(start, -1),
    end: end === undefined ? undefined : edge(end, 1),
  };
}

/** With a locale given, luxon does not load ICU's data to find one. */
export function inZone(instant: number, zone: string): DateTime {
  return DateTime.fromMillis(instant, { zone, locale: 'en' });
}

/** Rows that a replica has yet to receive are no breach. Throws if its lag could account for what was `found`. */
export function ruleOutReplica(lag: number | undefined, found: string, explains: (lag: number) => boolean): void {
  if (lag === Infinity) throw new Error(`${found}, but this replica is cut off from its primary.`);
  if (lag && explains(lag))
    throw new Error(`${found}, but this replica may be ${formatDuration(lag)} behind its primary.`);
}

/** `remadeAt` is when the topic was found to have been made anew. */
export function horizonOf({ goneUntil, unreadUntil }: Records, remadeAt = -Infinity): Horizon {
  const gone = Math.max(goneUntil + CLOCK_SKEW, remadeAt);
  return { gone, complete: Math.max(gone, unreadUntil + CLOCK_SKEW) };
}
