import { listValues } from '../../text/lists.ts';
import { quantity } from '../../text/words.ts';
import type { Window } from '../../time/window.ts';
import { isClassified, type Field } from '../field.ts';
import type { Source } from '../source.ts';
import { disguise, labelOf, storable, type Measure, type Summary } from './measures.ts';
import type { TimeAxis } from './time-axis.ts';

/** One window's summaries, by segment. A segment without rows is left out. */
export type Summaries = Map<string, Summary>;

const MOST_POINTS = 10_000_000;
/** Engines hand over few long values far faster than many short ones, and some limit the rows of a reply. */
export const WINDOWS_PER_ROW = 32;

type Cell = [place: number, segment: (string | null)[], count: number, points: unknown[]];

/** Summarises rows in the warehouse, with one GROUP BY. */
export class Reader {
  readonly #source: Source;
  readonly #measure: Omit<Measure, 'model'>;
  readonly #segments: Segments;
  #points = 0;

  constructor(source: Source, measure: Omit<Measure, 'model'>, segments: Segments) {
    this.#source = source;
    this.#measure = measure;
    this.#segments = segments;
  }

  async whole(): Promise<Summaries> {
    const [summaries] = (await this.#read(1, '0')) ?? [];
    if (!summaries) throw tooMuch();
    return summaries;
  }

  /** `windows` are oldest first. Only when their summaries overflow a reply are they read in parts. */
  async windows(axis: TimeAxis, windows: Window[]): Promise<Summaries[]> {
    if (windows.length === 0) return [];
    // A scheduled run reads one window, and working out each row's place would double the cost of counting it.
    const place = windows.length === 1 ? '0' : axis.place(windows);
    const all = await this.#read(windows.length, place, axis.within(windows));
    if (all) return all;
    if (windows.length === 1) throw tooMuch();
    const size = Math.ceil(windows.length / 4);
    const parts: Summaries[][] = [];
    for (let at = 0; at < windows.length; at += size)
      parts.push(await this.windows(axis, windows.slice(at, at + size)));
    return parts.flat();
  }

  async #read(windows: number, place: string, condition?: string): Promise<Summaries[] | undefined> {
    const rows = await this.#source.query(this.#sql(place, condition));
    const cells = rows.flatMap(([text]) => JSON.parse(`[${text ?? ''}]`) as Cell[]);
    const keys = cells.map(([, segment]) => this.#segments.keyOf(segment));
    const points = cells.reduce((sum, [, , count]) => sum + count, 0);
    if (points > this.#measure.pointsPerReply) return undefined;
    if ((this.#points += points) > MOST_POINTS) throw tooMuch();

    const summaries = Array.from({ length: windows }, (): Summaries => new Map());
    cells.forEach(([at, , , values], index) => summaries[at]?.set(keys[index] ?? '', this.#measure.summarise(values)));
    return summaries;
  }

  #sql(place: string, condition?: string): string {
    const [source, measure] = [this.#source, this.#measure];
    const { dialect } = source;
    const labels = this.#segments.labels;
    const names = labels.map((_, at) => `s${at}`);
    const cell = ['w', ...names].join(', ');
    const keys = measure.value === undefined ? cell : `${cell}, v`;
    const list = [`${place} AS w`, ...labels.map((label, at) => `${label} AS s${at}`)];
    if (measure.value !== undefined) list.push(`${measure.value} AS v`);

    const rows = `(SELECT ${list.join(', ')} ${source.from(condition)}) AS placed`;
    const groups = `(SELECT ${keys}, count(*) AS n FROM ${rows} GROUP BY ${keys}) AS counted`;
    const points = `(${measure.points(groups, cell)} LIMIT ${measure.pointsPerReply + 1}) AS points`;
    const segment = names.flatMap((name) => ["','", dialect.toJson(name)]).slice(1);
    const text = (number: string): string => dialect.cast(number, 'varchar');
    const values = dialect.joinWithCommas(measure.spelling(dialect));
    const json = dialect.concat("'['", text('w'), "',['", ...segment, "'],'", text('count(*)'), "',['", values, "']]'");
    const cells = `(SELECT w, ${json} AS cell FROM ${points} GROUP BY ${cell}) AS cells`;
    return `SELECT ${dialect.joinWithCommas('cell')} FROM ${cells} GROUP BY floor(w / ${WINDOWS_PER_ROW})`;
  }
}

function tooMuch(): Error {
  return new Error(
    `The summaries are too large: a run takes at most ${quantity(MOST_POINTS, 'value')}, and fewer from one window. ` +
      'Use longer windows, a shorter range, or fewer segments.',
  );
}

const MOST_SEGMENTS = 1000;

type Values = (string | null)[];

/** The columns of `groupBy`. A segment's key is its values as JSON, and without `groupBy` the one key is `[]`. */
export class Segments {
  readonly fields: Field[];
  /** For each column, the SQL whose values tell segments apart. */
  readonly labels: string[];
  readonly #classified: boolean[];
  readonly #salt: string;
  readonly #keys = new Map<string, string>();

  constructor(fields: Field[], salt: string) {
    this.fields = fields;
    this.labels = fields.map(labelOf);
    this.#classified = fields.map(isClassified);
    this.#salt = salt;
  }

  keyOf(values: Values): string {
    const raw = JSON.stringify(values);
    let key = this.#keys.get(raw);
    if (key !== undefined) return key;
    if (this.#keys.size === MOST_SEGMENTS) {
      const columns = listValues(this.fields.map(({ path }) => path.column));
      throw new Error(`groupBy ${columns} makes over ${quantity(MOST_SEGMENTS, 'segment')}. Group by fewer values.`);
    }
    const hide = (value: string, at: number): string =>
      this.#classified[at] ? disguise(value, this.#salt) : storable(value);
    key = JSON.stringify(values.map((value, at) => (value === null ? null : hide(value, at))));
    this.#keys.set(raw, key);
    return key;
  }

  /** `web`, or `web, EU`. */
  name(key: string): string {
    return (JSON.parse(key) as Values)
      .map((value, at) => (value === null ? 'NULL' : this.#classified[at] ? '[hidden]' : value || "''"))
      .join(', ');
  }

  /** Conditions that pick a segment's rows, as far as they can without a classified value. */
  conditions(key: string): string[] {
    const values = JSON.parse(key) as Values;
    return this.fields.flatMap(({ dialect }, at) => {
      const [label = '', value = null] = [this.labels[at], values[at]];
      if (value === null) return `${label} IS NULL`;
      return this.#classified[at] ? [] : `${label} = ${dialect.literal(value)}`;
    });
  }
}
