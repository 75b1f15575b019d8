import { HOUR, MINUTE, SECOND } from '../time/duration.ts';
import { unconfirmed, unsettled, type Breaker } from './state.ts';

/** The longest that a repair goes unnoticed. */
const LONGEST_WAIT_TRIPPED = 2 * MINUTE;
/** Errors are retried more gently: they are often time-outs, which cost the warehouse the most. */
const SHORTEST_WAIT_BLIND = 5 * SECOND;
const LONGEST_WAIT_BLIND = HOUR;
/** A check that a block stops is refused at once, and should run soon after the restore. */
const LONGEST_WAIT_STALLED = 30 * SECOND;

/** When to run checks again outside their schedule. Each wait is half the time that the trouble has lasted. */
export function nextRecheck(breaker: Breaker, now: number): number | undefined {
  if (!breaker.policy.runnable) return undefined;
  const after = (since: number, shortest: number, longest: number): number =>
    now + Math.min(Math.max((now - since) / 2, shortest), longest);
  const { incident, blind } = breaker;
  return earliest([
    ...unconfirmed(breaker).map(({ lastFailedAt }) => after(lastFailedAt, SECOND, LONGEST_WAIT_TRIPPED)),
    incident && after(incident.movedAt, SECOND, LONGEST_WAIT_TRIPPED),
    blind && after(blind.since, SHORTEST_WAIT_BLIND, blind.waitsFor ? LONGEST_WAIT_STALLED : LONGEST_WAIT_BLIND),
  ]);
}

/** The checks that a re-run is for. */
export function checksToRecheck(breaker: Breaker): Set<string> | 'all' {
  const errored = breaker.sightings.filter(({ status }) => status === 'error');
  const checks = new Set([...unconfirmed(breaker), ...unsettled(breaker), ...errored].map(({ check }) => check));
  const known = new Set(breaker.sightings.map(({ check }) => check));
  // A failure that is no check of the contract's, such as an adopted block, is settled by full runs.
  return breaker.incident?.unverified || [...checks].some((check) => !known.has(check)) ? 'all' : checks;
}

/** The starts of a drift check's windows that still need a result, however old they are. */
export function pursuedWindows(breaker: Breaker, check: string): number[] {
  return [...breaker.suspects, ...unsettled(breaker)].flatMap((each) =>
    each.check === check ? (each.window ?? []) : [],
  );
}

/** When the passing of time alone next changes the breaker. */
export function nextWake({ override, waitingAllow, blind, policy, loading }: Breaker): number | undefined {
  return earliest([
    ...[override, waitingAllow].map((each) => each?.noticeAt ?? each?.expiresAt),
    blind && !blind.reported && !blind.waitsFor ? blind.since + policy.blindAfter : undefined,
    ...(loading?.loads.map(({ until }) => until) ?? []),
    policy.reach === 'none' ? undefined : policy.endOfLife,
  ]);
}

function earliest(times: (number | undefined)[]): number | undefined {
  const first = times.reduce<number>((soonest, time) => Math.min(soonest, time ?? Infinity), Infinity);
  return first === Infinity ? undefined : first;
}
