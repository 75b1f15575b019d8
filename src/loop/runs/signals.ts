import type { Observation } from '../../breaker/events.ts';
import type { CheckResult } from '../../checks/result.ts';
import type { ContractRow } from '../../store/contracts.ts';
import type { EnforcementRow } from '../../store/enforcement.ts';
import { worstOfEach } from '../../store/results.ts';
import type { Signals } from '../../store/schema.ts';
import { tableLabel } from '../../warehouse/warehouse.ts';

/** What the breaker needs of a result. */
export function observationOf(result: CheckResult): Observation {
  const { id, status, window } = result;
  const size = status === 'fail' ? sizeOf(result) : undefined;
  return {
    check: id,
    status,
    ...(window && { window: Date.parse(window.start) }),
    ...(size !== undefined && size > 0 && { size }),
    ...(result.stands && { stands: true }),
  };
}

/** The bad rows, or the measure that comes nearest to them. An age has none: it grows by itself, as everyone expects. */
export function sizeOf({
  kind,
  failingRows,
  value,
  baseline,
  unit,
  limits,
  countsFaults,
}: CheckResult): number | undefined {
  if (failingRows !== undefined || value === null) return failingRows;
  if (kind === 'volume') return baseline === undefined ? undefined : Math.abs(value - baseline);
  if (kind === 'sql') return countsFaults ? value : undefined;
  return unit === 'percent' && limits && value > limits.high ? value : undefined;
}

/** Brings a contract's signals up to date with a run. A check that was not run keeps its own. */
export function nextSignals(last: Signals, results: CheckResult[], wasSlow: boolean): Signals {
  const warned = new Set(last.warned);
  for (const { id, status, severity } of worstOfEach(results)) {
    if (status === 'warn' && severity !== 'info') warned.add(id);
    else if (status !== 'error') warned.delete(id);
  }

  const readings = new Map(last.readings.map((reading) => [reading.id, reading]));
  for (const { id } of results) readings.delete(id);
  const oldestFirst = results.toSorted(
    (a, b) => Date.parse(a.window?.start ?? '0') - Date.parse(b.window?.start ?? '0'),
  );
  for (const { id, kind, value, baseline, band, limits, window } of oldestFirst) {
    if (window ?? band ?? limits) readings.set(id, { id, kind, value, baseline, band, limits });
  }
  const unreachable = results.find(({ reason }) => reason === 'connection')?.message;
  return {
    ...last,
    slow: slowAfter(last, results, wasSlow),
    warned: [...warned],
    unreachable,
    readings: [...readings.values()],
  };
}

/** A quick run says nothing of the checks that it left out. */
export function slowAfter({ slow = [] }: Signals, ran: CheckResult[], wasSlow: boolean): string[] {
  const own = new Set(ran.map(({ id }) => id));
  return [...slow.filter((id) => !own.has(id)), ...(wasSlow ? own : [])];
}

/** Drops the signals of the checks that a new version no longer has, and all causes, since it may classify more. */
export function keepSignals({ warned, readings, slow, causes, ...rest }: Signals, checks: string[]): Signals {
  const kept = new Set(checks);
  return {
    ...rest,
    slow: slow?.filter((id) => kept.has(id)),
    warned: warned.filter((id) => kept.has(id)),
    readings: readings.filter(({ id }) => kept.has(id)),
  };
}

/**
 * The other contracts whose blocks have stalled a view that this one's checks read: a table of its own, or one that its
 * rules name. A view fails for everyone, the checks too, while its owner is shut out.
 */
export function stalledBy(
  { id, tables, profile }: Pick<ContractRow, 'id' | 'tables' | 'profile'>,
  blocks: Pick<EnforcementRow, 'contract_id' | 'enforcer' | 'stalled'>[],
): string[] {
  const own = new Set(tables.map((table) => tableLabel(table).toLowerCase()));
  const named = new Set((profile.reads ?? []).flatMap((text) => text.toLowerCase().split(/[^\p{L}\p{N}_$]+/u)));
  const causes = blocks.filter(
    ({ contract_id, enforcer, stalled }) =>
      contract_id !== id &&
      profile.enforcers.includes(enforcer) &&
      stalled.some((view) => own.has(tableLabel(view).toLowerCase()) || named.has(view.name.toLowerCase())),
  );
  return [...new Set(causes.map(({ contract_id }) => contract_id))];
}
