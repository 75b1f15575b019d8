import { SECOND } from '../../time/duration.ts';
import { formatInstant } from '../../time/instant.ts';
import type { Block, Expiry, Preview, Report } from '../enforcer.ts';
import { about, byReason, list, withHolders } from '../sentences.ts';
import { reasonsToSpare, sorted } from '../spared.ts';
import { EVERYONE, nameOf } from './plan.ts';
import type { Session, Survey, TopicPlan } from './survey.ts';

/** A topic can fill at any rate, so a limit of size is looked at this often. */
const SIZE_LOOK = 15 * SECOND;

const heldIn = ({ plans, hold }: Survey): TopicPlan[] => plans.filter(({ topic }) => hold?.topics.includes(topic));

export function exposureOf({ settings, own }: Session, block: Block, found: Survey): Preview {
  const held = heldIn(found);
  const refusals = [...found.refusals, ...held.flatMap(({ refusal }) => refusal ?? [])];
  const blocked = sorted(held.flatMap((plan) => plan.blocked));
  return {
    blocked: blocked.map((each) => (each === EVERYONE ? 'everyone who is not spared' : nameOf(each))),
    spared: reasonsToSpare({ ...block, checkers: [...block.checkers, ...own.map(nameOf)] }, settings.exempt),
    unblockable: held.flatMap(({ leaks }) => leaks),
    ...(refusals.length > 0 && { refusal: refusals.join(' ') }),
  };
}

function expiryOf({ now }: Session, block: Block, found: Survey): Expiry {
  const outlooks = heldIn(found).flatMap(({ topic, refusal }) => (refusal ? [] : (found.outlooks.get(topic) ?? [])));
  const endsAt = Math.min(...outlooks.map(({ endAt = Infinity }) => endAt));
  const bySize = outlooks.some(({ isSized }) => isSized);
  const moments = outlooks.flatMap(({ pageAt, endAt }) => [pageAt ?? [], endAt ?? []].flat()).filter((at) => at > now);
  const next = Math.min(...moments, bySize ? now + Math.min(SIZE_LOOK, (endsAt - now) / 2) : Infinity);
  return {
    ...(endsAt < Infinity && { endsAt }),
    ...(next < Infinity && { lookAt: Math.ceil(Math.max(next, now + SECOND / 4)) }),
    // An estimate of size wavers, and must not page each time that it does.
    isNear: outlooks.some(({ step }) => step === 'page') || (bySize && block.expiry?.isNear === true),
    lapsed: block.tables.filter(({ name }) => found.hold?.lapsed.includes(found.spelling.get(name) ?? '')),
  };
}

export function blockReport(session: Session, block: Block, found: Survey): Report {
  const { blocked, unblockable, refusal } = exposureOf(session, block, found);
  const expiry = expiryOf(session, block, found);
  const held = heldIn(found).flatMap((plan) => (plan.refusal ? [] : plan.topic));
  const behind = [...found.outlooks.values()].flatMap(({ step, group }) => (step === 'hold' ? [] : (group ?? [])));
  const sentences = [
    refusal ?? [],
    about(
      'So that no unread record expires, the block has ended, and readers have access to',
      found.hold?.lapsed ?? [],
    ),
    about('Still able to read:', byReason(unblockable)),
    about('Not blocked until it exists:', found.missing),
    about(blocked.length > 0 ? `Shut ${list(blocked)} out of` : 'No reader was shut out of', held),
    held.length > 0 ? "Kafka's super users can always read." : [],
    expiry.endsAt === undefined
      ? []
      : `It ends at about ${formatInstant(expiry.endsAt)}, before an unread record could expire.`,
    about('Furthest behind is the group', behind),
  ];
  const isShort = unblockable.length > 0 || (expiry.lapsed.length > 0 && held.length > 0);
  const unfinished = found.missing.length > 0 || held.length === 0 ? 'pending' : 'enforced';
  return {
    status: refusal ? 'failed' : isShort ? 'partial' : unfinished,
    detail: sentences.flat().join(' '),
    blocked,
    expiry,
  };
}

export function releaseReport({ plans }: Survey, topics: string[]): Report {
  const own = plans.filter(({ topic }) => topics.includes(topic));
  const [open, shut] = [
    own.filter(({ holders }) => holders.length === 0),
    own.filter(({ holders }) => holders.length > 0),
  ];
  const sentences = [
    ...about(
      "Removed Tripline's ACLs from",
      open.map(({ topic }) => topic),
    ),
    ...about(
      'Still blocked by another contract:',
      shut.map(({ topic }) => topic),
    ),
  ];
  return withHolders(
    { status: 'enforced', detail: sentences.join(' ') || 'No ACLs were held.' },
    shut.flatMap(({ holders }) => holders),
  );
}
