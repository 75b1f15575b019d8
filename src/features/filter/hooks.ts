import type { Verdict } from '../../checks/kind.ts';
import type { FilterBinding } from '../../config/filters.ts';
import type { Change, Runtime } from '../../loop/runtime.ts';
import type { Condition } from '../../store/alerts.ts';
import { findContracts, type ContractRow } from '../../store/contracts.ts';
import { readPulse } from '../../store/pulse.ts';
import { HOUR, MINUTE } from '../../time/duration.ts';
import { formatInstant } from '../../time/instant.ts';
import { graceOf, verdictOf, whyStopped, type FilterState } from './state.ts';
import { stateOf, statesOf } from './store.ts';

/** Longer than a look can take, with each of its requests at its limit. */
const LONGEST_UNWATCHED = 5 * MINUTE;
const LOSS_LINGERS = HOUR;

export async function judgeFilter(runtime: Runtime, row: ContractRow, topic: string): Promise<Verdict> {
  const { config, store } = runtime;
  const { warehouse = '' } = row.profile;
  const filter = config.filters.find(
    (each) => each.contract === row.id && each.warehouse === warehouse && each.to === topic,
  );
  if (!filter)
    throw new Error(
      `Nothing is forwarded to ${topic}, since warehouses.${warehouse}.filters in the config does not list it.`,
    );
  const verdict = verdictOf(filter, await stateOf(store.db, filter), runtime.now().getTime(), graceOf(config));
  if (verdict instanceof Error) throw verdict;
  return verdict;
}

export async function troubledFilters({ db, config, now }: Change): Promise<Condition[]> {
  const states = await statesOf(db, config.filters);
  if (states.length === 0) return [];
  const upSince = Number((await readPulse(db)).up_since);
  const ids = states.flatMap(([{ contract }, { stops }]) => (stops.length > 0 ? contract : []));
  const rows = ids.length > 0 ? await findContracts(db, ids) : [];
  return states.flatMap(([filter, state]) => {
    const tripped = rows.some(({ id, incident_id }) => id === filter.contract && incident_id !== null);
    return conditionsOf(filter, state, { now: Number(now), upSince, tripped, blindAfter: config.blindAfter });
  });
}

interface Facts {
  now: number;
  /** Since when workers have run without a break. */
  upSince: number;
  tripped: boolean;
  blindAfter: number;
}

/** Each has a topic of its own, so each pages, whatever has been acknowledged before. */
export function conditionsOf(filter: FilterBinding, state: FilterState, facts: Facts): Condition[] {
  const { now, upSince, tripped, blindAfter } = facts;
  const { from, to, deadLetters } = filter;
  const { seen, stops, waitingSince, endedAt, lostAt, watching } = state;
  const conditions: Condition[] = [];
  const add = (what: string, title: string, ...notes: string[]): void => {
    const topic = `filter:${filter.warehouse}:${to}:${what}`;
    conditions.push({ topic, kind: 'filter', severity: 'critical', title, notes, contracts: [filter.contract] });
  };

  const isUnwatched = now - Math.max(seen?.at ?? 0, watching?.at ?? 0, upSince) >= LONGEST_UNWATCHED;
  const isUntold = !tripped && waitingSince !== undefined && now - waitingSince >= MINUTE;
  const stopped =
    whyStopped(filter, state, now, graceOf(facts)) ??
    (isUnwatched ? 'No worker is watching it.' : undefined) ??
    (isUntold ? 'Too many records were bad, and no run has tripped the breaker yet.' : undefined);
  if (stopped !== undefined) add('stopped', `Forwarding from ${from} to ${to} has stopped`, stopped);

  const isHeld = stopped !== undefined || (stops.length > 0 && endedAt === undefined);
  // A filter that has only just started on a topic's past is given time to catch up.
  if (seen?.nearSince !== undefined && (isHeld || now - seen.nearSince >= Math.max(blindAfter, 5 * MINUTE))) {
    const { endAt } = seen.retention;
    const when = endAt === undefined || endAt <= now ? 'Soon' : `At about ${formatInstant(endAt)}`;
    const next = isHeld
      ? `${when} the wait ends, if Kafka can be reached: bad records, and any that cannot be judged, then go to ${deadLetters}.`
      : 'The filter is too far behind. Add workers or partitions.';
    const more = `To gain time, raise the retention of ${from}.`;
    add('expiring', `Records that wait in ${from} are halfway to expiring`, next, more);
  }
  if (endedAt !== undefined) {
    const note = `Its records would have expired. Good ones are forwarded, and bad ones go to ${deadLetters}.`;
    add('ended', `Forwarding from ${from} has gone on without a person's word`, note);
  }
  if (lostAt !== undefined && now - lostAt < LOSS_LINGERS) {
    const note = `They are in neither ${to} nor ${deadLetters}. The audit log says how many.`;
    add('lost', `Records expired from ${from} before they were forwarded`, note);
  }
  return conditions;
}
