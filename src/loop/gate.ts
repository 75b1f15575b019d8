import { doubtOf } from '../breaker/access.ts';
import { FORGOTTEN_INCIDENT, standingHolds, stateOf, unsettled } from '../breaker/state.ts';
import { mayBlock, type ContractRow } from '../store/contracts.ts';
import { schedulesOf } from '../store/schedules.ts';
import { findWatch } from '../store/watches.ts';
import { formatInstant } from '../time/instant.ts';
import { causeOf } from './account.ts';
import { runForGate, until } from './control.ts';
import { isWithin, visibleIds } from './domains.ts';
import { listSubjects } from './narrate.ts';
import { pageOf, type Runtime } from './runtime.ts';
import { asOf, currentContract, sharersAmong, viewBlindness, wantingBlocks, wantsBlock } from './status.ts';
import type { GateView } from './views.ts';

export interface GateQuestion {
  upstream: boolean;
  /** The oldest verdict that will do, and how long to wait for a new one. Both are in milliseconds. */
  maxAge: number;
  wait: number;
}

/** Answers for the data as it is now. It reads no rows where they could not open the gate. */
export async function checkGate(
  runtime: Runtime,
  id: string,
  { upstream, maxAge, wait }: GateQuestion,
  domains?: string[],
): Promise<GateView> {
  const answer = (): Promise<GateView> => (upstream ? gateWithUpstream : gate)(runtime, id, domains);
  const [stored, row] = [await answer(), await currentContract(runtime, id)];
  const isRecent = maxAge > 0 && runtime.now().getTime() - (row.signals.judgedAt ?? -Infinity) <= maxAge;
  const { loading, policy } = row.breaker;
  if (stored.gate === 'shut' || (stored.gate === 'open' && isRecent) || loading || !policy.runnable) return stored;

  const [asked, deadline] = [runtime.now().getTime(), performance.now() + wait];
  const finished = (await runForGate(runtime, row, wait)) && (await awaitHolds(runtime, row, asked, deadline));
  const [fresh, { breaker }] = [await answer(), await currentContract(runtime, id)];
  const unknown = (why: string): GateView => ({
    ...fresh,
    gate: 'unknown',
    reason: `There is no verdict on ${id}: ${why}.`,
  });
  if (fresh.gate === 'shut') return fresh;
  if (!finished) return unknown('it was not checked in time');
  const isDoubted = fresh.gate === 'open' && policy.reach !== 'none' && breaker.suspects.length > 0;
  return isDoubted ? unknown(`${listSubjects(breaker.suspects)} has failed, but not often enough to trip it`) : fresh;
}

/** With bad data upstream, a table that was built a moment ago passes its own checks, and is held only once that is seen. */
async function awaitHolds(runtime: Runtime, row: ContractRow, asked: number, deadline: number): Promise<boolean> {
  const { config, store, hooks } = runtime;
  const isWatched = config.warehouses.get(row.profile.warehouse ?? '')?.warehouse.versions !== undefined;
  if (!isWatched || row.breaker.policy.reach === 'none') return true;
  if (
    !(await blockingUpstream(runtime, row.id)).some(
      ({ signals, breaker }) => (breaker.incident && signals.fault) ?? standingHolds(breaker).length > 0,
    )
  )
    return true;
  const isSeen = async (): Promise<boolean> => ((await findWatch(store.db, row.id))?.settled?.at ?? 0) >= asked;
  await until(deadline - performance.now(), isSeen);
  const seen = await isSeen();
  await hooks.settleHolds(runtime);
  return seen;
}

async function blockingUpstream(runtime: Runtime, id: string): Promise<ContractRow[]> {
  const { config, store, hooks } = runtime;
  const feeding = (await hooks.upstreamOf(store.db, config, [id]))?.get(id) ?? [];
  const rows = await mayBlock(store.db, [...feeding], runtime.now());
  return rows.map((row) => asOf(row, runtime.now())).filter(wantsBlock);
}

/** Whether a pipeline may read the contract's tables, by what the store knows. A pause does not open it. */
export async function gate(runtime: Runtime, id: string, domains?: string[]): Promise<GateView> {
  const row = await currentContract(runtime, id);
  const blocking = [row, ...sharersAmong(await wantingBlocks(runtime, [row]))(row)].filter(wantsBlock);
  const answer = { contract: id, blockedBy: visibleIds(blocking, domains), link: pageOf(runtime.config, id) };
  const why = (other: ContractRow): string =>
    isWithin(domains, other.profile.domain) ? describeCause(other) : 'A contract in another domain blocks its tables.';
  if (blocking.length > 0) return { ...answer, gate: 'shut', reason: [...new Set(blocking.map(why))].join(' ') };

  const { overdue } = viewBlindness(row, await schedulesOf(runtime.store.db, [id]), runtime.now());
  const [load] = row.breaker.loading?.loads ?? [];
  const doubt = load
    ? `${load.actor} is loading it, until ${formatInstant(load.until)} at the latest`
    : doubtOf(row.breaker, overdue);
  if (doubt) return { ...answer, gate: 'unknown', reason: `There is no verdict on ${id}: ${doubt}.` };
  return { ...answer, gate: 'open', reason: describeCause(row) };
}

/** Why the contract wants the gate shut or open. */
function describeCause({ id, breaker }: ContractRow): string {
  const { cause, by } = causeOf(breaker);
  switch (cause) {
    case 'hand':
      return `${id} was blocked by ${by ?? ''} (${breaker.override?.reason ?? ''}).`;
    case 'tripped':
      return `${id} is tripped by ${listSubjects(unsettled(breaker))}.`;
    case 'upstream': {
      const incidents = standingHolds(breaker).flatMap(({ incident }) =>
        incident === FORGOTTEN_INCIDENT ? [] : incident,
      );
      const origin = incidents.length > 0 ? ` (incident ${incidents.join(', ')})` : '';
      return `${id} may hold bad data from upstream${origin}, and opens once it is rebuilt after the repair.`;
    }
    case 'recovering':
      return `${id} is recovering, and opens if its checks stay clear.`;
    case 'would-block':
      return `${id} is ${stateOf(breaker)}, but does not enforce.`;
    case 'allow':
    case 'release':
      return `${id} is ${breaker.incident ? stateOf(breaker) : 'held from upstream'}, but ${by ?? ''} allows it.`;
    case 'healthy':
    case 'observing':
      return `${id} is healthy.`;
  }
}

/** As `gate`, and shut too while a contract upstream wants its own tables blocked. One outside `domains` is not named. */
export async function gateWithUpstream(runtime: Runtime, id: string, domains?: string[]): Promise<GateView> {
  const own = await gate(runtime, id, domains);
  const blocking = (await blockingUpstream(runtime, id)).filter((row) => !own.blockedBy.includes(row.id));
  if (blocking.length === 0) return own;
  const named = blocking.filter(({ profile }) => isWithin(domains, profile.domain));
  const reasons = [
    ...(own.gate === 'shut' ? [own.reason] : []),
    ...named.map((row) => `Upstream, ${describeCause(row)}`),
    ...(named.length < blocking.length ? ['Upstream, a contract in another domain blocks its tables.'] : []),
  ];
  return {
    ...own,
    gate: 'shut',
    reason: reasons.join(' '),
    blockedBy: [...own.blockedBy, ...named.map((row) => row.id)],
  };
}
