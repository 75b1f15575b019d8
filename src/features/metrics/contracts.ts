import { overdueContracts } from '../../store/schedules.ts';
import type { Db, Profile, Signals } from '../../store/schema.ts';
import type { Exposition, Labels } from '../../telemetry/exposition.ts';
import { SECOND } from '../../time/duration.ts';
import { surveyContracts } from './store.ts';

type Reading = Signals['readings'][number];

/** Every contract, with its latest measures. */
export async function contractsReport(out: Exposition, db: Db, now: Date): Promise<void> {
  const info = out.gauge('tripline_contract_info', 'Present for each contract and owner.');
  const blind = out.gauge(
    'tripline_contract_blind',
    'Present while some checks of the contract cannot run, or are overdue.',
  );
  const lastRun = out.gauge('tripline_contract_last_run_timestamp_seconds', 'When the contract was last checked.');
  const unchecked = out.gauge(
    'tripline_topic_unchecked_records',
    'The offsets of a topic that the last run left unread.',
  );
  const overdue = await overdueContracts(db, now);
  const writers = readingWriters(out);
  for (const row of await surveyContracts(db)) {
    const { id: contract, checked_at: checked, signals } = row;
    for (const labels of owned(row)) {
      info(labels, 1);
      if (row.blind || overdue.has(contract)) blind(labels, 1);
    }
    lastRun({ contract }, checked && checked.getTime() / SECOND);
    for (const [topic, offsets] of signals.unchecked ?? []) unchecked({ contract, topic }, offsets);
    for (const reading of signals.readings) writers.get(reading.kind)?.({ contract, check: reading.id }, reading);
  }
}

/** By kind of check. Any other kind stays out: its measure could be a value from a row, and a scrape needs no token. */
function readingWriters(out: Exposition): Map<string, (labels: Labels, reading: Reading) => void> {
  const age = out.gauge('tripline_freshness_age_seconds', 'The age of the newest row, at the last run.');
  const maxAge = out.gauge('tripline_freshness_limit_seconds', 'The greatest age that the contract allows.');
  const rows = out.gauge('tripline_volume_rows', 'The rows in the last window that was judged.');
  const bounds = out.gauge('tripline_volume_bound_rows', 'The expected rows, and the bounds that warn and fail.');
  const distance = out.gauge('tripline_drift_distance_ratio', 'KS D, or the share of rows that changed category.');
  const threshold = out.gauge('tripline_drift_threshold_ratio', 'The distances above which a window warns and fails.');

  const freshness = (labels: Labels, { value, limits }: Reading): void => {
    age(labels, value);
    maxAge(labels, limits?.high);
  };
  const volume = (labels: Labels, { value, baseline, band, limits }: Reading): void => {
    rows(labels, value);
    bounds({ ...labels, bound: 'expected' }, baseline);
    bounds({ ...labels, bound: 'warn_below' }, band?.low);
    bounds({ ...labels, bound: 'warn_above' }, band?.high);
    bounds({ ...labels, bound: 'fail_below' }, limits?.low);
    bounds({ ...labels, bound: 'fail_above' }, limits?.high);
  };
  const shape = (labels: Labels, { kind, value, band, limits }: Reading): void => {
    distance({ ...labels, kind }, value);
    threshold({ ...labels, kind, bound: 'warn_above' }, band?.high);
    threshold({ ...labels, kind, bound: 'fail_above' }, limits?.high);
  };
  return new Map(Object.entries({ freshness, volume, distribution: shape, categories: shape }));
}

/** A contract has a series for each owner. `max by (contract)` folds these together, as it does the replicas. */
export function owned({ id, profile: { owners } }: { id: string; profile: Profile }): Labels[] {
  return [...new Set(owners.length > 0 ? owners : ['(none)'])].map((owner) => ({ contract: id, owner }));
}
