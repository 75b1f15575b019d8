import { isExcused } from './access.ts';
import type { BreakerEvent, EditEvent, Found, Resolution, Transition } from './events.ts';
import { ageLoads, endLoad, startLoad } from './loads.ts';
import { observe } from './observe.ts';
import { ageOverrides, clear, endOverride, override, release, setHolds, setOverride } from './overrides.ts';
import {
  ADOPTED,
  allowOf,
  coverOfHold,
  FORGOTTEN_INCIDENT,
  blockOf,
  standingHolds,
  stateOf,
  subjectKey,
  subjectOf,
  unsettled,
  type Breaker,
  type Policy,
  type Reach,
  type Subject,
} from './state.ts';

export interface Step {
  breaker: Breaker;
  transitions: Transition[];
  /** Why a person's request changed nothing. */
  refusal?: string;
}

/** The state machine. It changes a private copy, so its arguments stay as they are. */
export function step(breaker: Breaker, event: BreakerEvent, now: number): Step {
  const draft = structuredClone(breaker);
  const elapsed = elapse(draft, now);
  const outcome = handle(draft, event, now);
  const refused = typeof outcome === 'string';
  const transitions = [
    ...elapsed,
    ...(refused ? [] : outcome),
    ...conclude(draft),
    ...watchBlindness(draft, event, now),
  ];
  return { breaker: draft, transitions, ...(refused && { refusal: outcome }) };
}

function handle(draft: Breaker, event: BreakerEvent, now: number): Transition[] | string {
  switch (event.type) {
    case 'tick':
      return [];
    case 'run':
      return draft.policy.runnable ? observe(draft, event, now) : [];
    case 'edit':
      return edit(draft, event, now);
    case 'override':
      return override(draft, event.override, now);
    case 'accept':
      return accept(draft, event.subjects, now);
    case 'clear':
      return clear(draft, event, now);
    case 'release':
      return release(draft, event.actor, now);
    case 'adopt':
      if (event.found) return recall(draft, event.found, now);
      return draft.incident || draft.override ? [] : adopt(draft, now);
    case 'holds':
      return setHolds(draft, event.holds);
    case 'load':
      return startLoad(draft, event.load, now);
    case 'loaded':
      return endLoad(draft, event.name, event.failed, now);
  }
}

function elapse(draft: Breaker, now: number): Transition[] {
  return [...ageOverrides(draft, now), ...ageLoads(draft, now), ...setPolicy(draft, draft.policy, now)];
}

const REACHES: Reach[] = ['none', 'gate', 'enforcers'];

function setPolicy(draft: Breaker, policy: Policy, now: number): Transition[] {
  const before = draft.policy.reach;
  const reach = now >= (policy.endOfLife ?? Infinity) ? 'none' : policy.reach;
  draft.policy = { ...policy, reach };
  if (reach === before) return [];

  if (REACHES.indexOf(reach) > REACHES.indexOf(before)) return [{ type: 'enforcing' }];
  if (draft.incident && draft.incident.reach !== 'none') draft.incident.reach = reach;
  return [{ type: 'observing' }, ...(reach === 'none' ? endOverride(draft, 'block', 'observing') : [])];
}

function edit(draft: Breaker, { policy, checks }: EditEvent, now: number): Transition[] {
  const lostChecks = draft.policy.runnable && !policy.runnable;
  const transitions = setPolicy(draft, policy, now);
  if (checks) {
    const kept = new Set(checks);
    draft.sightings = draft.sightings.filter(({ check }) => kept.has(check));
    // A new version counts its failures afresh, but no later run would come back to a window by itself.
    draft.suspects = draft.suspects.filter(({ check, window }) => window !== undefined && kept.has(check));
  }
  if (!draft.incident) return transitions;

  draft.incident.movedAt = now;
  if (checks) draft.incident.unverified = true;
  return lostChecks && draft.incident.reach !== 'none' ? [...transitions, { type: 'orphaned' }] : transitions;
}

/** Counts as one clear result. The re-runs that follow pass an accepted window, and so complete the recovery. */
function accept(draft: Breaker, subjects: Subject[], now: number): Transition[] {
  const accepted = new Set(subjects.map(subjectKey));
  draft.suspects = draft.suspects.filter((suspect) => !accepted.has(subjectKey(suspect)));
  if (!draft.incident || stateOf(draft) !== 'tripped') return [];
  for (const failure of draft.incident.failures.filter((each) => accepted.has(subjectKey(each)))) {
    failure.clear ||= 1;
    failure.accepted = true;
  }
  draft.incident.movedAt = now;
  return stateOf(draft) === 'tripped' ? [] : [{ type: 'recovering' }];
}

/** Keeps a block whose cause is unknown until full runs have cleared it. No earlier allow covers it. */
function adopt(draft: Breaker, now: number): Transition[] {
  const known = draft.incident?.failures ?? [];
  if (known.some(({ check, clear }) => check === ADOPTED && clear === 0)) return [];
  const failures = [
    ...known.filter(({ check }) => check !== ADOPTED),
    ...[{ check: ADOPTED }, ...draft.suspects].map((subject) => ({ ...subjectOf(subject), clear: 0 })),
  ];
  draft.incident = { ...draft.incident, movedAt: now, failures, reach: draft.policy.reach, unverified: true };
  draft.suspects = [];
  return [{ type: 'adopted' }];
}

const FORGOTTEN_REASON = 'the reason was lost with the store';

/** Catches up with what happened after a backup. A block by hand that was given since the restore is newer, and stays. */
function recall(draft: Breaker, { at, breached, held, block }: Found, now: number): Transition[] {
  const hold = { contract: '', incident: FORGOTTEN_INCIDENT, since: now };
  const isNews = held && standingHolds(draft).length === 0;
  const incident = [...(breached ? adopt(draft, now) : []), ...(isNews ? setHolds(draft, [hold]) : [])];
  const own = blockOf(draft);
  if (own && ((own.at ?? 0) > at || own.expiresAt === block?.expiresAt)) return incident;
  if (!block || block.expiresAt <= now || draft.policy.reach === 'none')
    return [...incident, ...endOverride(draft, 'block', 'superseded')];
  const adopted = setOverride(draft, { access: 'block', ...block, reason: FORGOTTEN_REASON, at }, now);
  return [...incident, { type: 'override-adopted', override: adopted }];
}

/** Ends the incident once nothing keeps it open, and the allow once it has nothing left to excuse. */
function conclude(draft: Breaker): Transition[] {
  const resolution = resolutionOf(draft);
  if (resolution) delete draft.incident;
  const allow = allowOf(draft);
  // It may live on for a hold, and must not excuse the same check in the next incident.
  if (allow && !draft.incident) {
    const holds = new Set(standingHolds(draft).map((hold) => subjectKey(coverOfHold(hold))));
    if (holds.size > 0) allow.covers = allow.covers.filter((cover) => holds.has(subjectKey(cover)));
  }
  const isSpent = !draft.incident && (standingHolds(draft).length === 0 || allow?.covers.length === 0);
  return [
    ...(resolution ? [{ type: 'resolved', resolution } as const] : []),
    ...(isSpent ? endOverride(draft, 'allow', 'resolved') : []),
  ];
}

function resolutionOf(breaker: Breaker): Resolution | undefined {
  const { incident, policy } = breaker;
  if (!incident) return undefined;
  if (policy.runnable) {
    if (incident.unverified || unsettled(breaker).length > 0) return undefined;
    return incident.failures.every(({ accepted }) => accepted) ? 'accepted' : 'repaired';
  }
  // No run will ever clear it. If it blocks, only a person may end it.
  if (incident.released && isExcused(breaker)) return 'released';
  return incident.reach === 'none' ? 'withdrawn' : undefined;
}

function watchBlindness(draft: Breaker, event: BreakerEvent, now: number): Transition[] {
  if (!draft.policy.runnable || draft.sightings.every(({ status }) => status !== 'error')) {
    const reported = draft.blind?.reported;
    delete draft.blind;
    return reported ? [{ type: 'sighted' }] : [];
  }
  draft.blind ??= { since: now, reported: false };
  // No run can end it during a load.
  if (!draft.blind.reported && (draft.loading ?? event.type === 'loaded')) draft.blind.since = now;
  const waitsFor = event.type === 'run' ? event.waitsFor : undefined;
  if (waitsFor?.length) draft.blind.waitsFor = waitsFor;
  // Errors that outlast the block are timed from its end.
  else if (waitsFor && draft.blind.waitsFor) draft.blind = { since: now, reported: false };
  if (draft.blind.reported || draft.blind.waitsFor || now < draft.blind.since + draft.policy.blindAfter) return [];
  draft.blind.reported = true;
  return [{ type: 'blind', since: draft.blind.since }];
}
