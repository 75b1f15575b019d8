import { unsettled, type Status } from '../../breaker/state.ts';
import { checksToRecheck } from '../../breaker/timing.ts';
import type { PlannedCheck } from '../../checks/kind.ts';
import type { Checkpoint, IncrementalState } from '../../checks/memory.ts';
import type { CheckResult } from '../../checks/result.ts';
import type { Lasting } from '../../checks/run/carry.ts';
import { scopeOf } from '../../checks/scope.ts';
import type { Contract } from '../../contract/model.ts';
import type { ContractRow } from '../../store/contracts.ts';
import type { Mark, Marks } from '../../store/marks.ts';
import type { Trigger } from '../../store/schema.ts';
import { nextSlot } from '../../time/schedule.ts';
import { bucketOf } from '../jobs.ts';

/** Full scans that name no time are spread over the minutes before 06:00, so that a fleet's do not all come at once. */
const NIGHT_MINUTES = 6 * 60;

const isRoutine = (trigger: Trigger): boolean => trigger === 'schedule' || trigger === 'change' || trigger === 'load';

/** The marks that a run began with, and those that it has moved. */
export interface Moves {
  loaded: Marks;
  moved: Marks;
}

/** Decides how much of its append-only tables one run reads. */
export class IncrementalRun {
  readonly moves: Moves;
  readonly #contract: Contract;
  readonly #trigger: Trigger;
  readonly #now: number;
  /** When one of its tables was last made anew. */
  readonly #rebuiltAt: number;
  readonly #version: string;
  readonly #thorough: boolean;
  readonly #open: Set<string>;
  readonly #statuses: Map<string, Status>;
  readonly #slots = new Map<string, number>();
  /** The checks that this run has let read all rows. */
  readonly #scanned = new Set<string>();

  constructor(
    contract: Contract,
    { digest, profile, breaker }: ContractRow,
    marks: Marks,
    trigger: Trigger,
    now: Date,
    rebuiltAt = -Infinity,
  ) {
    this.#rebuiltAt = rebuiltAt;
    this.moves = { loaded: marks, moved: new Map() };
    this.#contract = contract;
    this.#trigger = trigger;
    this.#now = now.getTime();
    this.#version = `${digest?.slice(0, 12) ?? ''} ${profile.warehouse ?? ''}`;
    this.#thorough = trigger === 'recheck' ? checksToRecheck(breaker) === 'all' : !isRoutine(trigger);
    this.#open = new Set(unsettled(breaker).map(({ check }) => check));
    this.#statuses = new Map(breaker.sightings.map(({ check, status }) => [check, status]));
  }

  /** Whether a check's last result stands until the next full scan. One with a schedule of its own keeps to that. */
  waits(check: PlannedCheck): boolean {
    if (!isRoutine(this.#trigger) || check.schedule !== undefined) return false;
    const status = this.#statuses.get(check.id);
    const hold = this.moves.loaded.get(check.id)?.progress?.hold;
    // A warning from a full scan blocks nobody, and is not worth another on every run.
    const needsAll =
      scopeOf(check) === 'table' || (status === 'warn' && hold !== undefined && hold.start === undefined);
    return needsAll && (status === 'pass' || status === 'warn') && !this.#needsScan(check);
  }

  incremental(checks: PlannedCheck[], thorough: boolean): IncrementalState {
    const progress = [...this.moves.loaded].flatMap(([id, mark]) =>
      mark.progress ? [[id, mark.progress] as const] : [],
    );
    const whole = checks.filter((check) => thorough || this.#needsScan(check));
    for (const { id } of whole) this.#scanned.add(id);
    return { checkpoints: new Map(progress), fullScan: new Set(whole.map(({ id }) => id)) };
  }

  /** Moves the marks of the checks that gave a verdict. */
  note(results: CheckResult[], progress: ReadonlyMap<string, Checkpoint>): void {
    const { loaded, moved } = this.moves;
    for (const { id, kind, object, status, coverage } of results) {
      // Of the checks that read a period, only volume has more to do in a full scan: it counts its history.
      const isPeriod = coverage?.scope === 'period';
      if (!coverage || (isPeriod && kind !== 'volume') || !this.#settingsOf(object)) {
        // A second reading that errs takes back what the first had moved.
        if (status === 'error') moved.delete(id);
        continue;
      }
      const last = loaded.get(id);
      const isWhole = isPeriod ? this.#scanned.has(id) : coverage.start === undefined;
      const scan = isWhole ? { at: this.#now, version: this.#version } : last?.scan;
      moved.set(id, { scan, progress: progress.get(id) ?? last?.progress });
    }
  }

  #needsScan({ id, object }: PlannedCheck): boolean {
    const settings = this.#settingsOf(object);
    const scan = this.moves.loaded.get(id)?.scan;
    if (this.#thorough || this.#open.has(id) || !settings || scan?.version !== this.#version) return true;
    return scan.at < this.#rebuiltAt || this.#scanAfter(scan.at, settings.fullScan) <= this.#now;
  }

  /** A pass on the new rows alone is not carried past the time at which all rows are to be read. */
  untilFullScan({ id, object }: PlannedCheck, lasting: Lasting): Lasting {
    const [settings, scan] = [this.#settingsOf(object), this.moves.moved.get(id)?.scan];
    if (!settings || !scan || scan.at === this.#now) return lasting;
    return { ...lasting, until: Math.min(lasting.until ?? Infinity, this.#scanAfter(scan.at, settings.fullScan)) };
  }

  #scanAfter(last: number, fullScan: string | undefined): number {
    const minute = bucketOf(this.#contract.id, NIGHT_MINUTES);
    const cron = fullScan ?? `${minute % 60} ${Math.floor(minute / 60)} * * *`;
    const key = `${last} ${cron}`;
    const { timezone } = this.#contract.settings;
    const slot = this.#slots.get(key) ?? nextSlot({ cron, timezone }, new Date(last)).getTime();
    this.#slots.set(key, slot);
    return slot;
  }

  #settingsOf(object: string | undefined): Contract['objects'][number]['incremental'] {
    return this.#contract.objects.find(({ name }) => name === object)?.incremental;
  }
}

/**
 * Joins a run's marks to those that are stored now. Runs can overlap, so rows may have failed that this one knew nothing
 * of: its passes of those checks are `outdated`, and must not clear them.
 */
export function mergeMarks(
  stored: Marks,
  { loaded, moved }: Moves,
  overtaken: ReadonlySet<string>,
): { marks: Marks; outdated: Set<string> } {
  const marks = new Map(stored);
  const outdated = new Set<string>();
  const heldSince = (mark?: Mark): number | undefined => mark?.progress?.hold?.since;
  for (const [id, mark] of moved) {
    const held = heldSince(stored.get(id));
    if (held !== undefined && held !== heldSince(loaded.get(id))) outdated.add(id);
    // A slow full scan loses its say to a later, narrower run. What it found is kept for the next to read.
    else if (!overtaken.has(id) || (held === undefined && heldSince(mark) !== undefined)) marks.set(id, mark);
  }
  return { marks, outdated };
}
