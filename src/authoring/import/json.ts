import { isLosslessNumber, type LosslessNumber } from 'lossless-json';
import { InputError } from '../../contract/problem.ts';
import type { ImportDraft } from './draft.ts';

/** What the readers of schemas share. */

type Listed = string | number | boolean | LosslessNumber;

export const isListed = (value: unknown): value is Listed =>
  ['string', 'number', 'boolean'].includes(typeof value) || isLosslessNumber(value);
export const textOf = (value: unknown): string | undefined =>
  typeof value === 'string' && value.trim() ? value.trim() : undefined;

/** A contract's loader trims names, so it could never find such a column. */
export const isNameable = (name: string): boolean => name !== '' && name === name.trim();

const MOST_FIELDS = 5000;
const DEEPEST = 10;

class TooMany extends Error {}

/** How far a reader may expand types. A few that refer to each other can make billions of fields. */
export interface Room {
  /** The columns are at depth 1. */
  depth: number;
  /** To be called for each field. */
  take: () => void;
}

/** Builds a draft to the greatest depth at which it has few enough fields. */
export function withinRoom(file: string, build: (room: Room) => ImportDraft): ImportDraft {
  for (let depth = DEEPEST; depth > 0; depth--) {
    let left = MOST_FIELDS;
    const take = (): void => {
      if (--left < 0) throw new TooMany();
    };
    try {
      return build({ depth, take });
    } catch (error) {
      if (!(error instanceof TooMany)) throw error;
    }
  }
  throw new InputError([{ file, message: `It has over ${MOST_FIELDS} columns.`, remedy: 'Split it.' }]);
}
