import type { Incremental } from '../../contract/incremental.ts';
import type { DataObject } from '../../contract/model.ts';
import { quantity } from '../../text/words.ts';
import { DAY, HOUR, SECOND } from '../../time/duration.ts';
import { formatInstant } from '../../time/instant.ts';
import { isClassified, locate } from '../field.ts';
import { fingerprint } from '../ids.ts';
import type { Context, PlannedCheck, Verdict } from '../kind.ts';
import type { Checkpoint, FailedRows, IncrementalState, TimeRange } from '../memory.ts';
import { pathTo } from '../paths.ts';
import { allowedShare, mayBeChance } from '../scope.ts';
import type { Source } from '../source.ts';
import { END_OF_TIME, Timeline } from '../timeline.ts';

/** How many times further back to read, in turn, while a share over its limit may be chance. */
const WIDENINGS = [8, 64, 512];
/** The kinds that a missing or unreadable value breaks. */
const NEEDING_A_VALUE = ['required', 'nullValues', 'missingValues', 'type', 'physicalType', 'format', 'pattern'];
/** Every engine can hold the times from this on, even in nanoseconds. */
const START_OF_TIME = Date.UTC(1900, 0);

type Surroundings = Pick<Context, 'contract' | 'now' | 'find'>;
/** Runs the check on the rows for which a condition holds, or on all. */
type Read = (condition?: string) => Promise<Verdict>;

interface Reading {
  span?: TimeRange;
  verdict: Verdict;
}

/** The per-row checks of one append-only table, during one run. Those that have come equally far share their scans. */
export class Increments {
  readonly #context: Surroundings;
  readonly #settings: Incremental;
  readonly #incremental: IncrementalState;
  readonly #checks: PlannedCheck[];
  readonly #source: Source;
  readonly #timeline: Timeline;
  readonly #axis: string;
  /** Bounds come from rows and are shown, so those of a classified column are whole days. */
  readonly #grain: number;
  #newest: Promise<number | undefined> | undefined;
  #end: Promise<number | undefined> | undefined;

  /** Undefined where rows cannot be placed in time. The table's or the column's own check says why. */
  static async open(
    context: Surroundings,
    object: DataObject,
    incremental: IncrementalState,
    checks: PlannedCheck[],
  ): Promise<Increments | undefined> {
    const source = await context.find(object);
    if (!source || !object.incremental) return undefined;
    try {
      return new Increments(context, source, object.incremental, incremental, checks);
    } catch {
      return undefined;
    }
  }

  private constructor(
    context: Surroundings,
    source: Source,
    settings: Incremental,
    incremental: IncrementalState,
    checks: PlannedCheck[],
  ) {
    this.#context = context;
    this.#settings = settings;
    this.#incremental = incremental;
    this.#checks = checks;
    this.#source = source;
    this.#timeline = this.#timelineOf(source);
    const { field, readings } = this.#timeline;
    // Not the SQL that reads the column: another release may spell it otherwise, and all failed rows would be forgotten.
    const { physicalName, options } = field.path.property;
    const column = [
      field.path.column,
      physicalName,
      options.format,
      readings.map(({ family, zone }) => [family, zone]),
    ];
    this.#axis = fingerprint([source.table.name, source.where, column]);
    this.#grain = isClassified(field) ? DAY : SECOND;
  }

  /** Reads the rows that failed before, then the new ones, then all if that is called for. The first miss is the verdict. */
  async judge(check: PlannedCheck, read: Read): Promise<{ verdict: Verdict; checkpoint?: Checkpoint }> {
    const { hold: failed, ...last } = this.#checkpointOf(check.id);
    // Before any count, so that a load which commits in between is not taken for read.
    const through = (await (this.#newest ??= this.#findNewest())) ?? last.through;

    if (failed) {
      const again = rejudge(failed, await read(this.#rowsIn(failed, check)), allowedShare(check));
      if (again.verdict.outcome !== 'met') {
        const verdict = this.#covering(check, { span: failed, verdict: again.verdict });
        return { verdict, ...(verdict.rows !== undefined && { checkpoint: { ...last, hold: again.failed } }) };
      }
    }

    // A repair changes old rows, and may have moved bad ones out of the span.
    const whole = failed !== undefined || last.through === undefined || this.#incremental.fullScan.has(check.id);
    const reading = await this.#readOn(check, last, whole, read);
    const verdict = this.#covering(check, reading);
    const { outcome, rows, failingRows: found = 0 } = verdict;
    if (outcome === 'met')
      return { verdict, checkpoint: { ...last, through, ...(!reading.span && { usual: shareOf(verdict) }) } };
    if (rows === undefined) return { verdict };

    const span = { start: reading.span?.start, end: await (this.#end ??= this.#findEnd()) };
    const since = this.#context.now.getTime();
    return { verdict, checkpoint: { ...last, through, hold: { ...span, since, rows, found, unrepaired: found } } };
  }

  /** Whether the next run would find the same in an unchanged table. It may read fewer rows, in which bad ones weigh more. */
  wouldRepeat({ id }: PlannedCheck, { failingRows }: Verdict, checkpoint: Checkpoint | undefined): boolean {
    if (!failingRows) return true;
    const place = ({ through, hold }: Partial<Checkpoint> = {}): string =>
      [through, hold?.since, hold?.unrepaired].join();
    return !this.#incremental.fullScan.has(id) && place(checkpoint) === place(this.#checkpointOf(id));
  }

  /** New rows are judged apart in a full scan too: the whole would dilute them, and they are cheaper to read again. */
  async #readOn(check: PlannedCheck, { through, usual }: Checkpoint, whole: boolean, read: Read): Promise<Reading> {
    const all = whole ? read() : undefined;
    const fresh = through === undefined ? undefined : this.#readNew(check, through, usual, read);
    await Promise.allSettled([all, fresh]);
    const reading = await fresh;
    return reading && (!all || reading.verdict.outcome !== 'met') ? reading : { verdict: await (all ?? read()) };
  }

  /** Undefined if only the whole table can tell a miss from chance. */
  async #readNew(
    check: PlannedCheck,
    through: number,
    usual: number | undefined,
    read: Read,
  ): Promise<Reading | undefined> {
    const allowed = allowedShare(check);
    const { overlap } = this.#settings;
    for (const reach of [overlap, ...WIDENINGS.map((times) => times * Math.max(overlap, HOUR))]) {
      const span = { start: this.#floor(through - reach) };
      const verdict = await read(this.#rowsIn(span, check));
      const doubtful = allowed > 0 && verdict.outcome === 'missed' && verdict.rows !== undefined;
      if (!doubtful || !mayBeChance(verdict, Math.min(allowed, usual ?? allowed))) return { span, verdict };
    }
    return undefined;
  }

  #rowsIn(span: TimeRange, check: PlannedCheck): string | undefined {
    const dated = this.#timeline.spanning(span);
    const widens = dated !== undefined && span.start !== undefined && this.#demandsTime(check);
    return widens ? `(${dated} OR ${this.#timeline.timeless})` : dated;
  }

  /**
   * Whether a check is broken by the very rows that no range holds, so that on a range alone it could never fail. One
   * that allows a share is left to the full scan, since all such rows beside only the new others would overstate it.
   */
  #demandsTime(check: PlannedCheck): boolean {
    return check.column === this.#settings.column && NEEDING_A_VALUE.includes(check.kind) && allowedShare(check) === 0;
  }

  #checkpointOf(check: string): Checkpoint {
    const checkpoint = this.#incremental.checkpoints.get(check);
    return checkpoint?.axis === this.#axis ? checkpoint : { axis: this.#axis };
  }

  /** The checkpoint follows the data and not the clock, so a load of yesterday's rows is read whenever it comes. */
  async #findNewest(): Promise<number | undefined> {
    const { now } = this.#context;
    const marks = this.#checks.map(({ id }) =>
      this.#incremental.fullScan.has(id) ? undefined : this.#checkpointOf(id).through,
    );
    const oldest = marks.reduce<number>((least, mark) => Math.min(least, mark ?? -Infinity), Infinity);
    // An engine without indexes needs the lower bound to leave old partitions alone.
    const recent = Number.isFinite(oldest) ? this.#timeline.spanning({ start: this.#floor(oldest) }) : undefined;
    const newest = await this.#timelineOf(this.#source.only(recent)).newest(now);
    return newest && this.#floor(Math.min(newest.start, now.getTime()));
  }

  /** Just past every row that there is now, those in the future included. */
  async #findEnd(): Promise<number | undefined> {
    const last = await this.#timeline.newest(END_OF_TIME);
    return last && Math.ceil(Math.max(last.end, last.start + 1) / this.#grain) * this.#grain;
  }

  #timelineOf(source: Source): Timeline {
    const field = locate(source, pathTo(source.object, this.#settings.column));
    return new Timeline(field, this.#context.contract.settings.timezone);
  }

  #floor(time: number): number {
    return Math.floor(Math.max(time, START_OF_TIME) / this.#grain) * this.#grain;
  }

  #covering(check: PlannedCheck, { span = {}, verdict }: Reading): Verdict {
    const { start, end } = this.#timeline.widened(span);
    if (verdict.rows === undefined || (start ?? end) === undefined) return verdict;
    const { column } = this.#settings;
    const bounds = [
      ...(start === undefined ? [] : [`from ${formatInstant(start)}`]),
      ...(end === undefined ? [] : [`before ${formatInstant(end)}`]),
    ];
    const timeless = start === undefined || this.#demandsTime(check) ? ', or none' : '';
    const iso = (time?: number): string | undefined => (time === undefined ? undefined : new Date(time).toISOString());
    return {
      ...verdict,
      message: `${verdict.message} (rows with ${column} ${bounds.join(' and ')}${timeless})`,
      coverage: { scope: 'range', column, start: iso(start), end: iso(end) },
    };
  }
}

/** Never quite 0 or 1, which no number of rows can show. */
function shareOf({ rows = 0, failingRows = 0 }: Verdict): number {
  return (failingRows + 1) / (rows + 2);
}

/**
 * Judges failed rows again. Their span can have gained rows, such as the rest of a day under a date column. Those must not
 * dilute the breach, so then only a fall in the number of bad rows counts as a repair.
 */
function rejudge(failed: FailedRows, verdict: Verdict, allowed: number): { verdict: Verdict; failed: FailedRows } {
  const { rows = 0, failingRows: found = 0, unit, condition } = verdict;
  const grown = rows > failed.rows;
  const unrepaired = grown ? Math.min(found, failed.unrepaired - Math.max(0, failed.found - found)) : found;
  const next = { ...failed, found, unrepaired };
  if (!grown || allowed === 0 || verdict.outcome !== 'met' || unrepaired <= allowed * failed.rows)
    return { verdict, failed: next };
  return {
    failed: next,
    verdict: {
      outcome: 'missed',
      value: unit === 'percent' ? (100 * unrepaired) / failed.rows : unrepaired,
      unit,
      rows: failed.rows,
      failingRows: unrepaired,
      condition,
      message: `Of the ${quantity(failed.rows, 'row')} that failed together, ${quantity(unrepaired, 'still breaks', 'still break')} the rule, which rows added since do not mend`,
    },
  };
}
