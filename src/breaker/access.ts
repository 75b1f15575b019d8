import {
  allowOf,
  blockOf,
  coverOfHold,
  standingHolds,
  subjectKey,
  unconfirmed,
  unsettled,
  type Breaker,
  type Cover,
  type Failure,
  type Override,
  type Subject,
  type UpstreamHold,
} from './state.ts';

/**
 * The access that should hold.
 * - `open`: nothing to block, or a person has excused it.
 * - `observed`: open, but only because the contract does not enforce.
 * - `gated`: blocked for those who ask `gate`; the enforcers are not told.
 * - `automatic`, `manual`: blocked by the incident or from upstream, or by a person.
 */
export type Want = 'open' | 'observed' | 'gated' | 'automatic' | 'manual';

export function wantOf(breaker: Breaker): Want {
  return blockOf(breaker) ? 'manual' : wantByItself(breaker);
}

export const WANT_OF_REACH = { none: 'observed', gate: 'gated', enforcers: 'automatic' } as const;

/** What would hold without a block by hand. An incident never reaches further than the policy. */
export function wantByItself(breaker: Breaker): Exclude<Want, 'manual'> {
  return blockingHolds(breaker).length > 0 ? WANT_OF_REACH[breaker.policy.reach] : wantOfIncident(breaker);
}

/** What the contract's own checks call for. */
export function wantOfIncident(breaker: Breaker): Exclude<Want, 'manual'> {
  return !breaker.incident || isExcused(breaker) ? 'open' : WANT_OF_REACH[breaker.incident.reach];
}

/** The allow, unless it is only for some roles. */
function generalAllow(breaker: Breaker): Override | undefined {
  const allow = allowOf(breaker);
  return allow?.roles ? undefined : allow;
}

const beyond = <Each extends Subject>(covers: Cover[] | undefined, subjects: Each[]): Each[] => {
  const covered = new Set(covers?.map(subjectKey));
  return subjects.filter((subject) => !covered.has(subjectKey(subject)));
};

/** The holds from upstream that stand, and that no allow covers. */
export function blockingHolds(breaker: Breaker): UpstreamHold[] {
  const holds = standingHolds(breaker);
  if (holds.length === 0 || breaker.policy.reach === 'none') return [];
  const covers = generalAllow(breaker)?.covers;
  return holds.filter((hold) => beyond(covers, [coverOfHold(hold)]).length > 0);
}

const excuseOf = (breaker: Breaker): Cover[] | undefined =>
  generalAllow(breaker)?.covers ?? breaker.incident?.released?.covers;

/** The failures that keep the incident open, and that no allow or release covers. */
export function unexcused(breaker: Breaker): Failure[] {
  return beyond(excuseOf(breaker), unsettled(breaker));
}

/** The failures and holds that have come, or grown tenfold, since the allow was given. */
export function pastAllow(breaker: Breaker): Subject[] {
  const allow = allowOf(breaker);
  return allow
    ? beyond<Subject>(allow.covers, [...unsettled(breaker), ...standingHolds(breaker).map(coverOfHold)])
    : [];
}

/** Those whom an allow spares while the others stay out. */
export function rolesLetIn(breaker: Breaker): string[] {
  return blockOf(breaker) || pastAllow(breaker).length > 0 ? [] : (allowOf(breaker)?.roles ?? []);
}

export const BLOCKING_WANTS: readonly Want[] = ['gated', 'automatic', 'manual'];

export type Access = 'allowed' | 'blocked';

export function accessOf(want: Want): Access {
  return BLOCKING_WANTS.includes(want) ? 'blocked' : 'allowed';
}

/** Whether a person's allow or release covers all that keeps the incident open. */
export function isExcused(breaker: Breaker): boolean {
  return excuseOf(breaker) !== undefined && unexcused(breaker).length === 0;
}

/** Why a healthy breaker cannot vouch for its data, if it cannot. */
export function doubtOf(breaker: Breaker, isOverdue = false): string | undefined {
  if (breaker.incident) return undefined;
  if (!breaker.policy.runnable) return 'it has no checks to run';
  if (isOverdue) return 'its checks are overdue';
  if (breaker.blind?.waitsFor) return "its checks read through a view that another contract's block has stopped";
  if (breaker.blind) return 'some of its checks cannot run';
  if (unconfirmed(breaker).length > 0) return 'a check has just failed, and a re-run is confirming that';
  const judged = breaker.sightings.some(({ status }) => status === 'pass' || status === 'warn' || status === 'fail');
  return judged ? undefined : 'it has not been checked yet';
}
