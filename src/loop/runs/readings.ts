import type { Moment, Reading, WatchRow } from '../../store/watches.ts';
import { MINUTE } from '../../time/duration.ts';
import { restedAfter } from './changes.ts';
import type { Measurement } from './measure.ts';
import { dated, readsOf, type Sight } from './versions.ts';
import type { ContractRow } from '../../store/contracts.ts';
import type { Trigger } from '../../store/schema.ts';

/** Where no watcher has looked for this long, the runs date the changes themselves. */
const UNWATCHED_AFTER = 5 * MINUTE;

export interface Judged {
  /** With the tables as the run has named them. */
  row: ContractRow;
  trigger: Trigger;
  basis: string;
  sight: Sight;
  /** Without the results that a later run has overtaken. */
  outcome: Pick<Measurement, 'results' | 'lasting' | 'reads' | 'main' | 'onChange'>;
}

/** What is known of a contract's tables after a run. */
export function nextWatch(
  last: (WatchRow & { settled: Moment | null }) | undefined,
  { row, trigger, basis, sight, outcome }: Judged,
  now: Date,
): WatchRow {
  const isSame = last?.basis === basis;
  // An error says nothing of the rows, so the reading before it still dates them.
  const ran = new Set(outcome.results.filter(({ status }) => status !== 'error').map(({ id }) => id));
  const known = new Set(row.breaker.sightings.map(({ check }) => check));
  const older = (last?.readings ?? []).map((reading): Reading => {
    const checks = reading.checks.filter(([id]) => known.has(id) && !ran.has(id));
    return { ...reading, checks: isSame ? checks : checks.map(([id]) => [id]) };
  });
  const { at, moment, local, whole } = sight;
  const checks = [...ran].map((id): Reading['checks'][number] => {
    const lasting = outcome.lasting.get(id);
    return lasting ? [id, lasting] : [id];
  });
  const reads = readsOf(row, [...(isSame || !outcome.main ? (last?.reads ?? []) : []), ...outcome.reads]);
  const isWatched = at - (last?.settled?.at ?? -Infinity) < UNWATCHED_AFTER;
  const restedAt = Number(last?.rested_at ?? 0);
  // The contract's own tables keep their places when a run gives them their full names.
  const looked = sight.reads.map((read, index) => (read.own ? (reads[index] ?? read) : read));
  return {
    contract_id: row.id,
    warehouse: row.profile.warehouse ?? '',
    on_change: outcome.onChange,
    reads,
    basis,
    readings: [...older, { at, moment, local, whole, checks }].filter((reading) => reading.checks.length > 0),
    read_stamp: (outcome.main ? local : undefined) ?? last?.read_stamp ?? null,
    rested_at: new Date(trigger === 'change' ? restedAfter(restedAt, at, Number(now)) : restedAt),
    seen:
      last && (isWatched || local === undefined)
        ? last.seen
        : { ...last?.seen, stamp: local, tables: dated(last?.seen.tables ?? [], { ...sight, reads: looked }) },
    touched_at: now,
  };
}
