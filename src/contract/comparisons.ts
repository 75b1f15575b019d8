import { compareDecimals, parseDecimal } from './decimal.ts';
import type { Fields } from './fields.ts';
import type { Comparison, Decimal } from './model.ts';
import { parseBoolean, type Value } from './value.ts';

export const OPERATORS = [
  'mustBe',
  'mustNotBe',
  'mustBeGreaterThan',
  'mustBeGreaterOrEqualTo',
  'mustBeLessThan',
  'mustBeLessOrEqualTo',
  'mustBeBetween',
  'mustNotBeBetween',
] as const;
type OperatorKey = (typeof OPERATORS)[number];

export const OPERATOR_SYNONYMS: Record<string, OperatorKey> = {
  mustBeEqualTo: 'mustBe',
  mustNotBeEqualTo: 'mustNotBe',
  mustBeGreaterThanOrEqualTo: 'mustBeGreaterOrEqualTo',
  mustBeLessThanOrEqualTo: 'mustBeLessOrEqualTo',
};

export function hasOperator(fields: Fields<OperatorKey>): boolean {
  return OPERATORS.some((operator) => fields[operator]);
}

/** Every demand of a rule. With `inPercent`, a number may end in `%`. */
export function readComparisons(rule: Value, fields: Fields<OperatorKey>, inPercent = false): Comparison[] {
  if (!hasOperator(fields)) {
    rule.refuse('The rule has no operator, so it could never fail.', `Add one of ${OPERATORS.join(', ')}.`);
  }
  const operand = (value: Value): Decimal | undefined => {
    const remedy = 'Write digits with no separators, such as 1234.5. For a percentage, add unit: percent.';
    return value.parsed((text) => parseOperand(inPercent ? text.replace(/ ?%$/, '') : text), 'a number', remedy);
  };

  return OPERATORS.flatMap((operator): Comparison[] => {
    const given = fields[operator];
    if (!given) return [];
    if (operator !== 'mustBeBetween' && operator !== 'mustNotBeBetween') {
      const value = operand(given);
      return value === undefined ? [] : [{ operator, value }];
    }
    if (given.list().length !== 2) {
      given.refuse(`${operator} needs a list of two numbers.`, 'Write it as [0, 100].');
      return [];
    }
    const [low, high] = given.list().map(operand);
    if (low === undefined || high === undefined) return [];
    if (compareDecimals(low, high) > 0)
      given.refuse(`The ends of ${operator} are reversed.`, 'Put the lower one first.');
    return [{ operator, low, high }];
  });
}

function parseOperand(text: string): Decimal | undefined {
  const truth = parseBoolean(text);
  return truth === undefined ? parseDecimal(text) : String(Number(truth));
}
