import { z } from 'zod';
import { blockingHolds } from '../breaker/access.ts';
import { blockOf, type Breaker } from '../breaker/state.ts';

const LONGEST_ACTOR = 60;
/** The last time that a `Date` can be written in ISO 8601 with a year of four digits. */
const time = z
  .int()
  .min(0)
  .max(Date.UTC(9999, 11, 31));

/** Anyone who can read the engine can read this, so it holds no reason. Later releases must still read it. */
const memo = z.object({
  /** When the block was ordered. Each order's is greater than the last, so a store can tell whether it gave it. */
  serial: time,
  /** The key of the open incident's alert. */
  incident: z.uuid().optional(),
  /** The shared pages that stand in for that alert. */
  shared: z.array(z.object({ pager: z.string(), key: z.uuid() })).optional(),
  /** The contract is held from upstream. */
  held: z.literal(true).optional(),
  hand: z
    .object({
      actor: z
        .string()
        .regex(/^[^\p{Cc}\p{Cs}]+$/u)
        .max(2 * LONGEST_ACTOR),
      until: time,
    })
    .optional(),
});

/** What an engine keeps with a hold, for a store that is lost or restored from a backup. */
export type Memo = z.output<typeof memo>;

export type Pages = Pick<Memo, 'incident' | 'shared'>;

export function writeMemo(serial: number, breaker: Breaker, pages: Pages): string {
  const block = blockOf(breaker);
  const actor = Array.from(block?.actor.replace(/[\p{Cc}\p{Cs}]/gu, ' ') ?? '')
    .slice(0, LONGEST_ACTOR)
    .join('');
  const hand = block && { actor: actor || 'someone', until: Math.ceil(block.expiresAt) };
  return JSON.stringify({
    serial,
    ...pages,
    held: blockingHolds(breaker).length > 0 || undefined,
    hand,
  } satisfies Memo);
}

/** Undefined where there is none, as on a hold of 0.2.0, or it is damaged. */
export function readMemo(text: string | undefined): Memo | undefined {
  try {
    return memo.parse(JSON.parse(text ?? ''));
  } catch {
    return undefined;
  }
}
