import { describeError } from '../../telemetry/secrets.ts';
import { WarehouseError } from '../../warehouse/warehouse.ts';
import { Skipped, statusOf, type PlannedCheck, type Verdict } from '../kind.ts';
import type { CheckResult } from '../result.ts';
import { coverageOf } from '../scope.ts';

export function resultOf(
  check: PlannedCheck,
  { outcome, value, condition, isOfPast, holdsUntil, basis, ...found }: Verdict,
): CheckResult {
  const status = statusOf(outcome, check.severity);
  const coverage = outcome !== 'skipped' && { coverage: coverageOf(check, found) };
  return Object.assign(identity(check), { status, value: value ?? null }, coverage, found);
}

export function unmeasured(check: PlannedCheck, error: unknown): CheckResult {
  const status = error instanceof Skipped ? 'skipped' : 'error';
  const reason = error instanceof WarehouseError && { reason: error.reason };
  return { ...identity(check), status, value: null, message: describeError(error), ...reason };
}

function identity(check: PlannedCheck): Omit<CheckResult, 'status' | 'value' | 'message'> {
  const { id, kind, clause, object, column, severity, expected } = check;
  return { id, kind, clause, object, column, severity, expected };
}
