import type { FixedLimit } from '../contract/drift.ts';
import type { Verdict } from './model.ts';

export type FixedRule = (value: number, p?: number) => Pick<Verdict, 'status' | 'band' | 'limits'> & { reason: string };

/** The rule for a greatest distance and a least p-value, or undefined if neither is set. */
export function fixedLimits(most: FixedLimit = {}, leastP: FixedLimit = {}): FixedRule | undefined {
  const levels = (['fail', 'warn'] as const).filter((level) => (most[level] ?? leastP[level]) !== undefined);
  const mildest = levels.at(-1);
  if (!mildest) return undefined;
  const passing = most[mildest];
  const ranges = {
    ...(passing !== undefined && { band: { low: 0, high: passing } }),
    ...(most.fail !== undefined && { limits: { low: 0, high: most.fail } }),
  };
  return (value, p = 0) => {
    const reached = levels.find((level) => value > (most[level] ?? -Infinity) && p < (leastP[level] ?? Infinity));
    const [distance, chance] = [most[reached ?? mildest], leastP[reached ?? mildest]];
    const terms = [distance === undefined ? [] : `${distance}`, chance === undefined ? [] : `p = ${chance}`].flat();
    return { status: reached ?? 'pass', ...ranges, reason: `the limit is ${terms.join(' with ')}` };
  };
}
