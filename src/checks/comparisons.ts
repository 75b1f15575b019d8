import Big from 'big.js';
import { MEANINGS } from '../contract/decimal.ts';
import type { Comparison } from '../contract/model.ts';
import type { Verdict } from './kind.ts';

const ON_AN_END = {
  mustBeBetween:
    'That is an end of mustBeBetween, which the standard leaves out and other tools take in. To say which is meant, ' +
    'use mustBeGreaterOrEqualTo and mustBeLessOrEqualTo, or mustBeGreaterThan and mustBeLessThan',
  mustNotBeBetween:
    'That is an end of mustNotBeBetween, which the standard allows and other tools do not. To say which is meant, ' +
    'move the end, or add mustNotBe',
};

export function describeComparisons(comparisons: Comparison[], unit = ''): string {
  const words = comparisons.map((each) =>
    'value' in each
      ? `${MEANINGS[each.operator][0]} ${each.value}${unit}`
      : `${each.operator === 'mustBeBetween' ? '' : 'not '}between ${each.low}${unit} and ${each.high}${unit}`,
  );
  return words.join(' and ');
}

/** A value that has only an upper limit counts what is wrong. With a lower limit, a greater value may be a better one. */
export function countsFaults(comparisons: Comparison[]): boolean {
  return comparisons.every((each) =>
    each.operator === 'mustBe' ? Number(each.value) === 0 : each.operator.startsWith('mustBeLess'),
  );
}

/** Whether a value misses a limit that only a greater one could meet. */
export function isTooLow(comparisons: Comparison[], value: number): boolean {
  return comparisons.some((each) => {
    if (!('value' in each)) return each.operator === 'mustBeBetween' && value < Number(each.low);
    const [, signs] = MEANINGS[each.operator];
    const sign = Math.sign(value - Number(each.value));
    return !signs.includes(sign) && signs.every((wanted) => wanted > sign);
  });
}

/** Judges the fraction `value / per` without dividing, so that nothing is rounded. `found` says what was measured. */
export function judgeLimits(
  comparisons: Comparison[],
  found: string,
  value: Big,
  per = 1,
): Pick<Verdict, 'outcome' | 'message'> {
  const sign = (limit: string): number => value.cmp(new Big(limit).times(per));
  let doubt: string | undefined;
  for (const each of comparisons) {
    if ('value' in each) {
      if (!MEANINGS[each.operator][1].includes(sign(each.value))) return { outcome: 'missed', message: found };
    } else if (sign(each.low) === 0 || sign(each.high) === 0) {
      doubt = ON_AN_END[each.operator];
    } else if ((sign(each.low) > 0 && sign(each.high) < 0) !== (each.operator === 'mustBeBetween')) {
      return { outcome: 'missed', message: found };
    }
  }
  return doubt === undefined
    ? { outcome: 'met', message: found }
    : { outcome: 'doubtful', message: `${found}. ${doubt}` };
}
