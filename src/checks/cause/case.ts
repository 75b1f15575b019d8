import type { Cause } from '../result.ts';
import type { Source } from '../source.ts';
import { Clock, FEWEST_SHARING, type Labeller } from './columns.ts';
import type { Drawn, Strata } from './draw.ts';
import { sum, type Axis, type Label, type Term } from './search.ts';

export type Column = Clock | Labeller;

/** One result to explain: which rows to draw for it, and what to make of them. */
export interface Case extends Strata {
  source: Source;
  /** What follows FROM. */
  from: string;
  hasContractSql: boolean;
  /** Columns to read besides those that every case of the table shares. */
  reads: { sql: string }[];
  suspect(evidence: Evidence): Suspicion | undefined;
}

/** The rows that were drawn for one case. */
export interface Evidence extends Pick<Drawn, 'strata'> {
  /** How many rows each stratum has in the table. */
  sizes: number[];
  columns: Column[];
  texts(column: { sql: string }): (string | null)[];
  labels(column: Labeller): Label[];
  times(column: Clock): number[];
}

/** A slice that the drawn rows point at, which the table has yet to confirm. */
export interface Suspicion {
  where: string;
  /** One condition for each value that it names. */
  named: string[];
  /** From the slice's rows in each stratum of the table. Undefined if they do not bear it out. */
  summarise(counts: number[]): string | undefined;
}

export function axisOf(column: Column, evidence: Evidence): Axis {
  const { handicap } = column;
  return column instanceof Clock
    ? { times: evidence.times(column), handicap }
    : { labels: evidence.labels(column), handicap };
}

/** Terms as conditions and as words, with the times last. */
export function spellTerms(columns: Column[], terms: Term[]): Record<'conditions' | 'words' | 'named', string[]> {
  const spelt: ReturnType<typeof spellTerms> = { conditions: [], words: [], named: [] };
  for (const term of terms.toSorted((one, other) => Number('from' in one) - Number('from' in other))) {
    const column = columns[term.axis];
    if (column instanceof Clock && 'from' in term) {
      spelt.conditions.push(column.condition(term.from, term.to));
      spelt.words.push(column.words(term.from, term.to));
    } else if (column && !(column instanceof Clock) && 'values' in term) {
      spelt.conditions.push(column.condition(term.values));
      spelt.words.push(column.words(term.values));
      spelt.named.push(...term.values.flatMap((value) => (value === null ? [] : column.condition([value]))));
    }
  }
  return spelt;
}

/** `counts` answers `where`, and then each of `named`. */
export function confirm(suspicion: Suspicion, [inside = [], ...named]: number[][]): Cause | undefined {
  const summary = named.every((counts) => sum(counts) >= FEWEST_SHARING) ? suspicion.summarise(inside) : undefined;
  return summary === undefined ? undefined : { summary, where: suspicion.where };
}
