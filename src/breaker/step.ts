import { MINUTE } from '../time/duration.ts';
import { isExcused } from './access.ts';
import type { BreakerEvent, EditEvent, OverrideRequest, Resolution, Transition } from './events.ts';
import { observe } from './observe.ts';
import { ADOPTED, phaseOf, subjectKey, subjectOf, unsettled } from './state.ts';
import type { Breaker, Policy, Reach, Subject } from './state.ts';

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
  const transitions = [...elapsed, ...(refused ? [] : outcome), ...conclude(draft), ...watchBlindness(draft, now)];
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
      return clear(draft, event).map((transition) => ({ ...transition, reason: event.reason }));
    case 'release':
      return release(draft, event.actor);
    case 'adopt':
      return adopt(draft, now);
  }
}

function elapse(draft: Breaker, now: number): Transition[] {
  return [...ageOverride(draft, now), ...setPolicy(draft, draft.policy, now)];
}

function ageOverride(draft: Breaker, now: number): Transition[] {
  const { override } = draft;
  if (override && override.expiresAt <= now) return endOverride(draft, 'expired');
  if (override?.noticeAt === undefined || override.noticeAt > now) return [];
  delete override.noticeAt;
  return [{ type: 'override-expiring', override }];
}

const REACHES: Reach[] = ['none', 'gate', 'enforcers'];

function setPolicy(draft: Breaker, policy: Policy, now: number): Transition[] {
  const before = draft.policy.reach;
  const reach = now >= (policy.endOfLife ?? Infinity) ? 'none' : policy.reach;
  draft.policy = { ...policy, reach };
  if (reach === before) return [];

  if (REACHES.indexOf(reach) > REACHES.indexOf(before)) return [{ type: 'enforcing' }];
  if (draft.incident && draft.incident.reach !== 'none') draft.incident.reach = reach;
  const lifted = reach === 'none' && draft.override?.access === 'block';
  return [{ type: 'observing' }, ...(lifted ? endOverride(draft, 'observing') : [])];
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

/** An override gives notice a quarter of its length before it expires, and at most this long before. */
const LONGEST_NOTICE = 15 * MINUTE;

function override(draft: Breaker, request: OverrideRequest, now: number): Transition[] | string {
  if (request.access === 'block' && draft.policy.reach === 'none') {
    return 'It only observes, so it blocks nobody. To enforce it, give it status: active and mode: enforce.';
  }
  if (request.access === 'allow' && !draft.incident) {
    if (draft.override) return endOverride(draft, 'cleared', request.actor);
    return 'It is healthy, and an allow covers only checks that have already failed. To withhold new blocks, use pause.';
  }
  const covers = request.access === 'allow' ? (draft.incident?.failures.map(subjectOf) ?? []) : [];
  // The latest word counts: after this override ends, an earlier release does not come back into force.
  delete draft.incident?.released;
  const noticeAt = request.expiresAt - Math.min((request.expiresAt - now) / 4, LONGEST_NOTICE);
  draft.override = { ...request, covers, noticeAt };
  return [{ type: 'overridden', override: draft.override }];
}

/** Counts as one clear result. The re-runs that follow pass an accepted window, and so complete the recovery. */
function accept(draft: Breaker, subjects: Subject[], now: number): Transition[] {
  const accepted = new Set(subjects.map(subjectKey));
  draft.suspects = draft.suspects.filter((suspect) => !accepted.has(subjectKey(suspect)));
  if (!draft.incident || phaseOf(draft) !== 'tripped') return [];
  for (const failure of draft.incident.failures.filter((each) => accepted.has(subjectKey(each)))) {
    failure.clear ||= 1;
    failure.accepted = true;
  }
  if (phaseOf(draft) === 'tripped') return [];
  draft.incident.movedAt = now;
  return [{ type: 'recovering' }];
}

function clear(draft: Breaker, { actor }: { actor: string }): Transition[] {
  if (!draft.incident?.released) return endOverride(draft, 'cleared', actor);
  delete draft.incident.released;
  return [{ type: 'override-ended', cause: 'cleared', actor }];
}

function release(draft: Breaker, actor: string): Transition[] {
  if (!draft.incident && !draft.override) return [];
  if (draft.incident) draft.incident.released = { actor, covers: draft.incident.failures.map(subjectOf) };
  return [{ type: 'released', actor }, ...endOverride(draft, 'released', actor)];
}

function adopt(draft: Breaker, now: number): Transition[] {
  if (draft.incident || draft.override) return [];
  const failures = [{ check: ADOPTED }, ...draft.suspects].map((subject) => ({ ...subjectOf(subject), clear: 0 }));
  draft.incident = { movedAt: now, failures, reach: draft.policy.reach, unverified: true };
  draft.suspects = [];
  return [{ type: 'adopted' }];
}

function endOverride(
  draft: Breaker,
  cause: Extract<Transition, { type: 'override-ended' }>['cause'],
  actor?: string,
): Transition[] {
  if (!draft.override) return [];
  delete draft.override;
  return [{ type: 'override-ended', cause, ...(actor !== undefined && { actor }) }];
}

/** Ends the incident once nothing keeps it open. */
function conclude(draft: Breaker): Transition[] {
  const resolution = resolutionOf(draft);
  if (!resolution) return [];
  delete draft.incident;
  return [
    { type: 'resolved', resolution },
    ...(draft.override?.access === 'allow' ? endOverride(draft, 'resolved') : []),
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

function watchBlindness(draft: Breaker, now: number): Transition[] {
  if (!draft.policy.runnable || draft.sightings.every(({ status }) => status !== 'error')) {
    const reported = draft.blind?.reported;
    delete draft.blind;
    return reported ? [{ type: 'sighted' }] : [];
  }
  draft.blind ??= { since: now, reported: false };
  if (draft.blind.reported || now < draft.blind.since + draft.policy.blindAfter) return [];
  draft.blind.reported = true;
  return [{ type: 'blind', since: draft.blind.since }];
}
