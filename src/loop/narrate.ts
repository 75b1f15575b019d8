import { accessOf, wantOf } from '../breaker/access.ts';
import type { Ending, Growth, HoldEnding, Transition } from '../breaker/events.ts';
import { blockOf, FORGOTTEN_INCIDENT, type Breaker, type Subject } from '../breaker/state.ts';
import { listFirst, listNames } from '../text/lists.ts';
import { shellWord } from '../text/words.ts';
import { formatInstant } from '../time/instant.ts';
import type { Entry } from './runtime.ts';
import { nameOverride } from './wording.ts';

const MOST_LOST_NAMED = 50;

export function listSubjects(subjects: Subject[]): string {
  return listNames(
    subjects.map(({ check, window }) => (window === undefined ? check : `${check} (${formatInstant(window)})`)),
  );
}

/** Names the readers whom a restore did not bring back, and the command that does. */
export function describeLoss(contract: string, readers: string[]): string {
  const command = `tripline grants ${shellWord(contract)} --give-back`;
  return `${listFirst(MOST_LOST_NAMED, readers)} could read before the block, and cannot now. To give that back: ${command}`;
}

const RESOLUTIONS = {
  repaired: 'The checks are clear again, and the incident is resolved.',
  accepted: 'What failed was accepted, and the incident is resolved.',
  relaxed: 'The checks are clear under a relaxed limit, and the incident is resolved.',
  edited: 'The checks are clear since the contract was edited, and the incident is resolved.',
  released: 'The incident is closed by the release.',
  withdrawn: 'The incident is closed, because the contract is no longer run.',
};

const ENDINGS: Record<Ending, string> = {
  expired: 'has expired',
  cleared: 'was cleared',
  resolved: 'ended with its incident',
  observing: 'ended, because the contract no longer enforces',
  released: 'ended with the release',
  superseded: 'had ended after the backup that this store was restored from',
};

const HOLD_ENDINGS: Record<HoldEnding, string> = {
  rebuilt: 'has ended, since the tables were built anew after the repair',
  lifted: 'is lifted, since nothing calls for it any more',
  cleared: 'was cleared',
};

function listGrowths(growths: Growth[]): string {
  const figure = (size: number): string =>
    size.toLocaleString('en-US', { maximumSignificantDigits: size < 1000 ? 3 : 21 });
  return listNames(growths.map((each) => `${listSubjects([each])} from ${figure(each.from)} to ${figure(each.to)}`));
}

/** A sentence to follow news that would otherwise read as if readers were let in. */
function stillByHand(breaker: Breaker): string {
  const block = blockOf(breaker);
  return block
    ? ` ${nameOverride(block)} still keeps readers out, until ${formatInstant(block.expiresAt)} or a clear.`
    : '';
}

/** A transition as the audit log tells it. `breaker` is the state that it led to. */
export function narrate(transition: Transition, breaker: Breaker): Entry {
  const action = transition.type;
  const alarm = (message: string): Entry => ({ action, message, alarming: true });
  switch (transition.type) {
    case 'tripped':
      return alarm(`Tripped by ${listSubjects(transition.subjects)}.`);
    case 'relapsed':
      return alarm(`Failed again while recovering: ${listSubjects(transition.subjects)}.`);
    case 'spread':
      return alarm(`Also failing now: ${listSubjects(transition.subjects)}.`);
    case 'grown':
      return alarm(`The failure has grown: ${listGrowths(transition.growths)}.`);
    case 'outgrown': {
      const { growths, actor, excuse } = transition;
      const blocks = accessOf(wantOf(breaker)) === 'blocked' && !blockOf(breaker);
      const then = blocks ? ', so the contract blocks again' : '';
      return alarm(`The failure has grown: ${listGrowths(growths)}. ${actor}'s ${excuse} no longer covers it${then}.`);
    }
    case 'override-adopted': {
      const { override } = transition;
      const until = formatInstant(override.expiresAt);
      return alarm(`Found ${nameOverride(override)}, which this store has no record of. It stays until ${until}.`);
    }
    case 'adopted':
      return alarm(
        'Found a block that this store has no record of. It stays until the checks pass, or it is released.',
      );
    case 'orphaned':
      return alarm(
        'The contract is gone or has no checks, and is still blocked. Bring it back, or run tripline release.',
      );
    case 'blind':
      return alarm(`Some checks have not been able to run since ${formatInstant(transition.since)}.`);
    case 'sighted':
      return { action, message: 'No check is in error any more.' };
    case 'recovering':
      return {
        action,
        message: `The failed checks are clear.${stillByHand(breaker) || ' The incident resolves if they stay so.'}`,
      };
    case 'resolved':
      return { action, message: RESOLUTIONS[transition.resolution] + stillByHand(breaker) };
    case 'enforcing':
      return { action, message: 'The contract enforces from its next failing run.' };
    case 'observing': {
      const cause = breaker.policy.reach === 'gate' ? 'has no enforcer any more' : 'only observes now';
      return { action, message: `The contract ${cause}, so any block in its name is released.` };
    }
    case 'overridden': {
      const { access, actor, reason, expiresAt, covers, anySize, roles } = transition.override;
      const until = formatInstant(expiresAt);
      const message =
        access === 'block'
          ? `Blocked by hand until ${until}.`
          : `Allowed ${roles ? `only for ${listNames(roles)} ` : ''}until ${until}, despite ${listSubjects(covers)}${anySize ? ', at any size' : ''}.${stillByHand(breaker)}`;
      const { replaced } = transition;
      const instead = replaced
        ? ` It replaces ${nameOverride(replaced)} until ${formatInstant(replaced.expiresAt)}.`
        : '';
      return { action, actor, reason, message: message + instead };
    }
    case 'override-expiring': {
      const { override } = transition;
      const lifted = override.access === 'block' ? ' It is then lifted.' : '';
      const then =
        lifted ||
        stillByHand(breaker) ||
        ` If the checks still fail, ${override.roles ? `the block applies to ${listNames(override.roles)}` : 'readers are blocked'} again.`;
      return { action, message: `${nameOverride(override)} expires at ${formatInstant(override.expiresAt)}.${then}` };
    }
    case 'override-ended': {
      const { override, cause, actor, reason } = transition;
      return {
        action,
        actor,
        reason,
        message: `${override ? nameOverride(override) : 'The release'} ${ENDINGS[cause]}.`,
      };
    }
    case 'released':
      return {
        action,
        actor: transition.actor,
        message: 'Released. Only a new failure, or tenfold growth, blocks again.',
      };
    case 'held': {
      const { contract, incident } = transition.hold;
      if (incident === FORGOTTEN_INCIDENT)
        return alarm(
          'Found a hold from upstream that this store has no record of. It stays until a rebuild, a load or a clear.',
        );
      return {
        ...alarm(`Bad data may have reached its tables from incident ${incident}, upstream.`),
        heldBy: [contract],
      };
    }
    case 'hold-ended': {
      const { hold, cause, actor, reason } = transition;
      const origin = hold.incident === FORGOTTEN_INCIDENT ? 'upstream' : `incident ${hold.incident}`;
      const message = `The hold from ${origin} ${HOLD_ENDINGS[cause]}.${stillByHand(breaker)}`;
      return { action, actor, reason, message };
    }
    case 'load-expired': {
      const { actor, name } = transition.load;
      return alarm(`${actor}'s load "${name}" has expired, since nobody ended it.`);
    }
  }
}
