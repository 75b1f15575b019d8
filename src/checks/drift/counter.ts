import { yearlyWitnesses } from '../../drift/recurrence.ts';
import { HOUR } from '../../time/duration.ts';
import { windowAt, windowsBetween, type Window } from '../../time/window.ts';
import type { Source } from '../source.ts';
import { VOLUME } from './measures.ts';
import { Reader, Segments } from './read.ts';
import { rowsIn } from './record.ts';
import type { TimeAxis } from './time-axis.ts';

/** More windows than this are read as one stretch, which makes a shorter query. */
const MOST_SCATTERED = 200;

/** Counts the rows of windows, whatever their segments, and none twice in a run. */
export class Counter {
  readonly #axis: TimeAxis;
  readonly #reader: Reader;
  readonly #byStart = new Map<number, number>();
  readonly #byWall = new Map<number, number>();

  constructor(source: Source, axis: TimeAxis) {
    this.#axis = axis;
    this.#reader = new Reader(source, VOLUME, new Segments([], ''));
  }

  /** Takes a count that the run has come by in another way. */
  note({ start, wall }: Window, rows: number): void {
    this.#byStart.set(start, rows);
    this.#byWall.set(wall, rows);
  }

  /** `windows` are oldest first. */
  async count(windows: Window[]): Promise<number[]> {
    const unknown = windows.filter(({ start }) => !this.#byStart.has(start));
    const read = await this.#reader.windows(this.#axis, unknown);
    unknown.forEach((window, at) => {
      this.note(window, rowsIn(read[at] ?? new Map<string, never>()));
    });
    return windows.map(({ start }) => this.#byStart.get(start) ?? 0);
  }

  /** Counts what `recursYearly` asks about these windows. Undefined if the table has no rows there. */
  async yearBefore(windows: Window[]): Promise<((wall: number) => number | undefined) | undefined> {
    const { grid } = this.#axis;
    const witnesses = new Map<number, Window>();
    for (const window of windows) {
      for (const wall of yearlyWitnesses(window.wall)) {
        // The clocks may have changed since, so the first guess can be one window out.
        const near = windowAt(grid, window.start + wall - window.wall);
        const found = windowAt(grid, near.start + wall - near.wall + Math.min(grid.size / 2, 2 * HOUR));
        witnesses.set(found.start, found);
      }
    }
    const wanted = [...witnesses.values()].sort((a, b) => a.start - b.start);
    const stretch = (): Window[] => windowsBetween(grid, wanted[0]?.start ?? 0, wanted.at(-1)?.end ?? 0);
    const counts = await this.count(wanted.length > MOST_SCATTERED ? stretch() : wanted);
    return counts.some((rows) => rows > 0) ? (wall) => this.#byWall.get(wall) : undefined;
  }
}
