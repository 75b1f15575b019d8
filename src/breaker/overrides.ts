import { MINUTE } from '../time/duration.ts';
import { formatInstant } from '../time/instant.ts';
import { rolesLetIn, wantByItself } from './access.ts';
import type { ClearEvent, Ending, Growth, Observation, OverrideRequest, Transition } from './events.ts';
import {
  allowOf,
  blockOf,
  coverOfHold,
  hasOutgrown,
  sized,
  standingHolds,
  subjectKey,
  subjectOf,
  unsettled,
  type Breaker,
  type Cover,
  type Override,
  type UpstreamHold,
} from './state.ts';

/** What people decide: allows, releases and blocks by hand. Each function changes a draft of the breaker. */

/** An override gives notice a quarter of its length before it expires, and at most this long before. */
const LONGEST_NOTICE = 15 * MINUTE;

function place(draft: Breaker, access: Override['access'], override: Override | undefined): void {
  const both = { block: blockOf(draft), allow: allowOf(draft), [access]: override };
  delete draft.override;
  delete draft.waitingAllow;
  if (both.block ?? both.allow) draft.override = both.block ?? both.allow;
  if (both.block && both.allow) draft.waitingAllow = both.allow;
}

export function endOverride(
  draft: Breaker,
  access: Override['access'],
  cause: Ending,
  by: { actor?: string; reason?: string } = {},
): Transition[] {
  const override = access === 'block' ? blockOf(draft) : allowOf(draft);
  if (!override) return [];
  place(draft, access, undefined);
  return [{ type: 'override-ended', cause, override, ...by }];
}

export function ageOverrides(draft: Breaker, now: number): Transition[] {
  return [allowOf(draft), blockOf(draft)].flatMap((override): Transition[] => {
    if (override && override.expiresAt <= now) return endOverride(draft, override.access, 'expired');
    if (override?.noticeAt === undefined || override.noticeAt > now) return [];
    delete override.noticeAt;
    return [{ type: 'override-expiring', override }];
  });
}

export function setOverride(draft: Breaker, request: OverrideRequest, now: number): Override {
  const covers = request.access === 'allow' ? [...coversOf(draft), ...standingHolds(draft).map(coverOfHold)] : [];
  const noticeAt = request.expiresAt - Math.min((request.expiresAt - now) / 4, LONGEST_NOTICE);
  const override = { at: now, ...request, covers, noticeAt };
  // The latest word counts: after this override ends, an earlier release does not come back into force.
  delete draft.incident?.released;
  place(draft, request.access, override);
  return override;
}

/** What was repaired earlier in the incident is no longer shown, so it is news if it fails again. */
const coversOf = (breaker: Breaker): Cover[] => unsettled(breaker).map(sized);

export function override(draft: Breaker, request: OverrideRequest, now: number): Transition[] | string {
  const replaced = request.access === 'block' ? blockOf(draft) : allowOf(draft);
  return (
    refusalOf(draft, request) ?? [
      { type: 'overridden', override: setOverride(draft, request, now), ...(replaced && { replaced }) },
    ]
  );
}

function refusalOf(breaker: Breaker, { access, actor, expiresAt, roles }: OverrideRequest): string | undefined {
  const block = blockOf(breaker);
  const byHand = block && `${block.actor} blocked it by hand until ${formatInstant(block.expiresAt)}.`;
  if (access === 'allow') {
    if (breaker.incident ?? standingHolds(breaker).length > 0) return roles && refusalOfRoles(breaker, roles);
    if (byHand) return `${byHand} An allow does not end a block by hand, but clear does.`;
    return 'It is healthy, and an allow covers only checks that have already failed. To withhold new blocks, use pause.';
  }
  if (breaker.policy.reach === 'none')
    return 'It only observes, so it blocks nobody. To enforce it, give it status: active and mode: enforce.';
  if (byHand && block.actor !== actor && expiresAt < block.expiresAt)
    return `${byHand} Your block would cut that one short. To end it early, use clear.`;
  return undefined;
}

/** An allow takes the place of the last, and must not shut out anyone whom that had let in. */
function refusalOfRoles(breaker: Breaker, roles: string[]): string | undefined {
  if (breaker.policy.reach !== 'enforcers') return 'No enforcer blocks for it, so there is no role to let in.';
  if (wantByItself(breaker) === 'open')
    return 'Everyone is let in already. To let in only some roles, first end that with clear.';
  const dropped = rolesLetIn(breaker).filter((role) => !roles.includes(role));
  if (dropped.length === 0) return undefined;
  return `This allow would replace the one for ${dropped.join(', ')}. Name those too, or first end that one with clear.`;
}

/** Ends one thing: the block by hand if there is one, else the allow, else the holds from upstream, else the release. */
export function clear(draft: Breaker, { actor, reason, only }: ClearEvent, now: number): Transition[] {
  const by = { actor, ...(reason !== undefined && { reason }) };
  const access = only ?? draft.override?.access ?? (standingHolds(draft).length > 0 ? 'hold' : 'allow');
  if (access === 'hold') return clearHolds(draft, by, now);
  if (access === 'block' || !draft.incident?.released) return endOverride(draft, access, 'cleared', by);
  delete draft.incident.released;
  return [{ type: 'override-ended', cause: 'cleared', ...by }];
}

function clearHolds(draft: Breaker, by: { actor: string; reason?: string }, now: number): Transition[] {
  return standingHolds(draft).map((hold) => {
    hold.ended = { at: now, by: 'person' };
    return { type: 'hold-ended', hold, cause: 'cleared', ...by };
  });
}

/** Takes the holds that the incidents upstream call for now in place of those that it had. */
export function setHolds(draft: Breaker, holds: UpstreamHold[]): Transition[] {
  const before = standingHolds(draft);
  if (holds.length > 0) draft.upstream = holds;
  else delete draft.upstream;
  const after = standingHolds(draft);
  const among = (some: UpstreamHold[], { incident }: UpstreamHold): boolean =>
    some.some((each) => each.incident === incident);
  return [
    ...after.filter((hold) => !among(before, hold)).map((hold): Transition => ({ type: 'held', hold })),
    ...before
      .filter((hold) => !among(after, hold))
      .map((hold): Transition => ({ type: 'hold-ended', hold, cause: among(holds, hold) ? 'rebuilt' : 'lifted' })),
  ];
}

export function release(draft: Breaker, actor: string, now: number): Transition[] {
  const holds = clearHolds(draft, { actor }, now);
  if (!draft.incident && !draft.override) return holds;
  if (draft.incident) draft.incident.released = { actor, at: now, covers: coversOf(draft) };
  return [
    { type: 'released', actor },
    ...holds,
    ...endOverride(draft, 'allow', 'released', { actor }),
    ...endOverride(draft, 'block', 'released', { actor }),
  ];
}

/**
 * Takes the failures that have grown tenfold out of the allow or the release. They stay out if they shrink again, so
 * that a count which swings does not open and shut the table in turn.
 */
export function outgrow(draft: Breaker, failing: Observation[]): Transition[] {
  const allow = allowOf(draft);
  const excuse = allow ?? draft.incident?.released;
  if (!excuse || allow?.anySize) return [];
  const sizes = new Map(failing.map((each) => [subjectKey(each), each.size]));
  const growths: Growth[] = [];
  excuse.covers = excuse.covers.filter((cover) => {
    const size = sizes.get(subjectKey(cover));
    if (size === undefined) return true;
    // It had no size when it was excused, so the first that is measured stands for that.
    cover.size ??= size;
    if (!hasOutgrown(size, cover.size)) return true;
    growths.push({ ...subjectOf(cover), from: cover.size, to: size });
    return false;
  });
  if (growths.length === 0) return [];

  if (excuse.covers.length === 0) {
    place(draft, 'allow', undefined);
    delete draft.incident?.released;
  }
  return [{ type: 'outgrown', growths, excuse: allow ? 'allow' : 'release', actor: excuse.actor }];
}
