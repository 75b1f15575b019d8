import { randomUUID } from 'node:crypto';
import { readRevision } from '../../authoring/diff.ts';
import { sunsetsOf } from '../../contract/deprecation.ts';
import { placeLabel } from '../../contract/diff/change.ts';
import type { Revision } from '../../contract/diff/compare.ts';
import { review, type Impact, type Review } from '../../contract/diff/review.ts';
import { InputError } from '../../contract/problem.ts';
import { open } from '../../loop/alerts/outbox.ts';
import { recipients } from '../../loop/alerts/routing.ts';
import { orUnreadable, readableContract } from '../../loop/compiled.ts';
import type { Change, Runtime } from '../../loop/runtime.ts';
import type { Alert } from '../../notify/notifier.ts';
import { addAlert, saveAlert, type AlertRow } from '../../store/alerts.ts';
import { findContract, type ContractRow } from '../../store/contracts.ts';
import { sourceOf } from '../../store/sources.ts';
import { groupBy, listNames } from '../../text/lists.ts';
import { consumersOf } from './consumers.ts';
import { channelOfNotice, markAnnounced, saveNotice, setReminder } from './store.ts';
import type { ConsumerView } from './views.ts';

/** A consumer, or with an empty name the contract's owners. */
type Listener = Pick<ConsumerView, 'name' | 'notify' | 'channel'>;
export const OWNERS: Listener = { name: '' };

interface Notice {
  /** Each listener hears of a topic once. */
  topic?: string;
  action: 'announced' | 'reminded';
  title: string;
  /** Stands for the title in the audit log. */
  logged?: string;
  notes(listeners: Listener[]): string[];
}

/** A listener with no usable notifier is told where the contract's warnings go. Silences are ignored, since a notice is sent only once. */
function placesOf({ config }: Change, row: ContractRow, { notify, channel }: Listener): [string, string | undefined][] {
  if (notify !== undefined && config.notifiers.get(notify)?.pages === false) return [[notify, channel]];
  const routed = recipients('warning', [row], { ...config, silences: [] });
  return [...routed].map((notifier) => [notifier, channel ?? row.profile.slackChannel]);
}

/** Puts one message for each place into the outbox, however many listeners share the place. */
export async function sendNotice(tx: Change, row: ContractRow, listeners: Listener[], notice: Notice): Promise<void> {
  const { topic, action, title, logged = title } = notice;
  const places = new Map<string, { notifier: string; channel?: string; listeners: Listener[] }>();
  const told: string[] = [];
  for (const listener of listeners) {
    const own = placesOf(tx, row, listener);
    if (own.length === 0 || (topic !== undefined && !(await markAnnounced(tx.db, row.id, topic, listener.name))))
      continue;
    told.push(listener.name || 'the owners');
    for (const [notifier, channel] of own) {
      const key = JSON.stringify([notifier, channel]);
      places.set(key, { notifier, channel, listeners: [...(places.get(key)?.listeners ?? []), listener] });
    }
  }
  for (const { notifier, channel, listeners } of places.values()) {
    const alert = await addAlert(tx.db, {
      topic: `notice:${randomUUID()}`,
      kind: 'notice',
      severity: 'warning',
      title,
      notes: notice.notes(listeners),
      contracts: [row.id],
      opened_at: tx.now,
    });
    // Closed at once, so that nothing spreads it to other notifiers or follows it with an ending.
    await saveAlert(tx.db, { ...alert, resolved_at: tx.now });
    await saveNotice(tx.db, alert.key, channel);
    await open(tx, alert, [notifier], { action, message: `${title}.` });
  }
  if (told.length > 0) await tx.record({ action, contract: row.id, message: `${logged}. Told ${listNames(told)}.` });
}

/** A notice is closed in the store, but is sent as news, and to a channel of its own. */
export async function asNotice(runtime: Runtime, row: AlertRow, alert: Alert): Promise<Alert> {
  const channel = await channelOfNotice(runtime.store.db, row.key);
  return { ...alert, state: 'open', resolvedAt: undefined, contract: alert.contract && { ...alert.contract, channel } };
}

const MOST_CHANGES = 50;

/** Undefined if there is none, or if this release can no longer read it. That must not keep its mended text out. */
async function revisionOf({ db }: Change, row: ContractRow | undefined): Promise<Revision | undefined> {
  if (!row?.digest) return undefined;
  const read = (source: string): Revision => readRevision(source, row.file ?? row.id);
  const revision = await orUnreadable(sourceOf(db, row.id, row.digest).then(read));
  return revision instanceof InputError ? undefined : revision;
}

/** Follows up a version that has just been loaded, in the same transaction. `before` is the row that it replaced. */
export async function announceVersion(tx: Change, before: ContractRow, row: ContractRow): Promise<void> {
  const contract = await readableContract(tx.db, row);
  if (!contract) return;
  const { supersedes, upcoming } = contract.settings;
  if (upcoming ?? sunsetsOf(contract).length > 0) await setReminder(tx.db, row.id, tx.now);
  const isFirst = before.digest === null;
  const earlier = isFirst ? (supersedes === undefined ? undefined : await findContract(tx.db, supersedes)) : before;
  const was = earlier?.digest === row.digest ? undefined : await revisionOf(tx, earlier);
  const now = was && (await revisionOf(tx, row));
  if (!earlier || !was || !now) return;

  const subscribers = await consumersOf(tx.db, was.contract);
  const outcome = review(was, now, { compatibility: 'backward', now: tx.now, subscribers });
  const entries = isFirst ? [] : outcome.changes.filter(({ effect }) => effect === 'subscription');
  if (entries.length > 0)
    await tx.record({
      action: 'consumers-changed',
      contract: row.id,
      message: entries.map(({ message }) => message).join(' '),
    });
  // Under the same version, consumers are told only if the text changes what it promises.
  if (was.contract.version === contract.version && ['none', 'patch'].includes(outcome.required)) return;

  // A consumer that the new text drops is told too. One that it keeps is told where the new text says.
  const listeners = new Map(
    [...subscribers, ...(isFirst ? [] : await consumersOf(tx.db, contract))].map((each) => [each.name, each]),
  );
  // Whoever may see the earlier contract reads its audit log.
  const isForeign = isFirst && earlier.profile.domain !== row.profile.domain;
  await sendNotice(tx, earlier, [...listeners.values()], {
    topic: `version:${earlier.digest ?? ''}:${row.digest ?? ''}`,
    action: 'announced',
    title: titleOf(outcome),
    logged: isForeign ? `A contract in another domain supersedes ${earlier.id}` : undefined,
    notes: (group) => notesOf(outcome, group),
  });
}

function titleOf({ id, status, old, new: now, changes }: Review): string {
  const [from = '', to = ''] = [old?.version, now?.version];
  if (status === 'beside') return `${id} ${to} supersedes ${old?.id ?? ''} ${from}, which runs beside it`;
  const breaking = changes.some((change) => change.class === 'breaking') ? ', with breaking changes' : '';
  return from === to
    ? `${id} ${to} was changed without a new version${breaking}`
    : `${id} ${to} replaces ${from}${breaking}`;
}

const MEANINGS: Record<Impact['status'], string> = {
  broken: 'this breaks your pin, and you have not acknowledged it',
  acknowledged: 'you have acknowledged these changes',
  unpinned: 'a breaking change may reach you',
  compatible: 'nothing that you use breaks',
};

function notesOf({ status, changes, consumers }: Review, group: Listener[]): string[] {
  const names = group.map(({ name }) => name);
  const groups = groupBy(names, (name) => {
    const impact = consumers.find((each) => each.name === name)?.status ?? 'compatible';
    return status === 'beside' ? 'nothing changes until you move to it' : MEANINGS[impact];
  });
  const told = changes.filter(({ effect }) => effect !== 'subscription');
  return [
    ...[...groups].map(([meaning, names]) => `For ${names.join(', ')}: ${meaning}.`),
    ...told
      .slice(0, MOST_CHANGES)
      .map((change) => `${[placeLabel(change), `(${change.class})`].join(' ').trim()} ${change.message}`),
    ...(told.length > MOST_CHANGES ? [`And ${told.length - MOST_CHANGES} more changes.`] : []),
  ];
}
