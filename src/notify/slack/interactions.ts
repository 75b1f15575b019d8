import { createHmac, timingSafeEqual } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { ModalView, WebClient } from '@slack/web-api';
import { z } from 'zod';
import { describeError } from '../../telemetry/secrets.ts';
import { parseJson } from '../../text/json.ts';
import { clipLine } from '../../text/words.ts';
import { HOUR, MINUTE } from '../../time/duration.ts';
import type { Buttons, Callback, Notifier, Offer } from '../notifier.ts';
import { ACKNOWLEDGE, ALLOW, escapeMarkup, plainText } from './message.ts';

const MAX_AGE = 5 * MINUTE;
/** Slack waits 3 seconds for an answer. Work that takes longer than this goes on after it. */
const PATIENCE = 2000;
const REASON = 'reason';
const NOT_LISTED = "You are not among the users in Tripline's Slack settings, so nothing was done.";

const person = z.object({ id: z.string(), username: z.string().optional() });
const press = z.object({
  type: z.literal('block_actions'),
  user: person,
  channel: z.object({ id: z.string() }).optional(),
  trigger_id: z.string().default(''),
  actions: z.tuple([z.object({ action_id: z.enum([ACKNOWLEDGE, ALLOW]), value: z.string() })]),
});
const submission = z.object({
  type: z.literal('view_submission'),
  user: person,
  view: z.object({
    callback_id: z.literal(ALLOW),
    /** The channel's id, the alert's key and the offer's `seen`, with spaces between. */
    private_metadata: z.string(),
    state: z.object({ values: z.object({ reason: z.object({ reason: z.object({ value: z.string().nullish() }) }) }) }),
  }),
});
const interaction = z.discriminatedUnion('type', [press, submission]);

type Person = z.output<typeof person>;

/** Slack's requests when someone presses a button. Answers go through the Web API, never to a request's `response_url`. */
export function openInteractions(
  client: WebClient,
  secret: string,
  users: string[],
): Pick<Notifier, 'receive' | 'close'> {
  const working = new Set<Promise<unknown>>();

  async function receive(callback: Callback, buttons: Buttons): Promise<{ status: number; body?: object }> {
    if (!isFromSlack(callback)) return { status: 401 };
    const payload = interaction.safeParse(parseJson(new URLSearchParams(callback.body).get('payload') ?? '')).data;
    if (payload === undefined) return { status: 400 };
    if (payload.type === 'block_actions') {
      await briefly(pressed(payload, buttons));
      return { status: 200 };
    }
    const body = await submitted(payload, buttons);
    return { status: 200, ...(body && { body }) };
  }

  function isFromSlack({ headers, body, now }: Callback): boolean {
    const timestamp = headers['x-slack-request-timestamp'];
    const signature = headers['x-slack-signature'];
    if (typeof timestamp !== 'string' || typeof signature !== 'string' || !/^\d+$/.test(timestamp)) return false;
    if (Math.abs(now.getTime() - Number(timestamp) * 1000) > MAX_AGE) return false;
    const digest = createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex');
    const [given, right] = [Buffer.from(signature), Buffer.from(`v0=${digest}`)];
    return given.length === right.length && timingSafeEqual(given, right);
  }

  async function pressed(
    { user, channel, trigger_id, actions }: z.output<typeof press>,
    buttons: Buttons,
  ): Promise<void> {
    const [{ action_id: action, value: key }] = actions;
    const where = channel?.id ?? '';
    const refused = await attempt(user, async (actor) =>
      action === ACKNOWLEDGE
        ? buttons.acknowledge(key, actor)
        : client.views.open({ trigger_id, view: reasonModal(where, key, await buttons.offer(key)) }),
    );
    await whisper(where, user, refused);
  }

  /** Gives the answer that keeps the modal open, if it is to stay so. */
  async function submitted({ user, view }: z.output<typeof submission>, buttons: Buttons): Promise<object | undefined> {
    const [channel = '', key = '', seen] = view.private_metadata.split(' ');
    const reason = view.state.values.reason.reason.value?.trim();
    const fault = (text: string): object => ({ response_action: 'errors', errors: { [REASON]: text } });
    if (!reason) return fault('Give a reason.');
    const work = attempt(user, (actor) => buttons.allow(key, actor, reason, HOUR, seen)).then(async (refused) => {
      const isAsked = refused !== undefined && refused !== NOT_LISTED;
      return { refused, offer: isAsked ? await buttons.offer(key).catch(() => undefined) : undefined };
    });
    const outcome = await briefly(work);
    if (!outcome) track(work.then(({ refused }) => whisper(channel, user, refused)));
    if (outcome?.refused === undefined) return undefined;
    const { refused, offer } = outcome;
    if (!offer || offer.seen === seen) return fault(refused);
    const sentences = [refused, ...offer.sentences];
    return { response_action: 'update', view: reasonModal(channel, key, { ...offer, sentences }, reason) };
  }

  /** Acts for a listed user. Gives the reason when that was refused or failed. */
  async function attempt(
    { id, username }: Person,
    act: (actor: string) => Promise<unknown>,
  ): Promise<string | undefined> {
    if (!users.includes(id)) return NOT_LISTED;
    try {
      await act(username ? `${clipLine(username, 80)} (Slack ${id})` : `Slack ${id}`);
      return undefined;
    } catch (error) {
      return clipLine(describeError(error), 300) || 'That did not work.';
    }
  }

  async function whisper(channel: string, user: Person, text: string | undefined): Promise<void> {
    if (text === undefined) return;
    const message = { text: escapeMarkup(text, 2000), blocks: [{ type: 'section', text: plainText(text) }] };
    // If Slack will not take this, there is no other way to reach the person.
    await client.chat.postEphemeral({ channel, user: user.id, ...message }).catch(() => undefined);
  }

  /** The result, if it comes in time for the answer. */
  function briefly<T>(work: Promise<T>): Promise<T | undefined> {
    track(work);
    return Promise.race([work, delay(PATIENCE, undefined, { ref: false })]);
  }

  function track(work: Promise<unknown>): void {
    working.add(work);
    void work.finally(() => working.delete(work));
  }

  // Closing waits for the work that outlasted its request.
  return { receive, close: () => Promise.all(working).then(() => undefined) };
}

function reasonModal(channel: string, key: string, { sentences, seen }: Offer, reason?: string): ModalView {
  const warning = 'The data stays as it is. The checks go on, and any new failure blocks again.';
  return {
    type: 'modal',
    callback_id: ALLOW,
    private_metadata: `${channel} ${key} ${seen}`,
    title: plainText('Allow for an hour'),
    submit: plainText('Allow'),
    close: plainText('Cancel'),
    blocks: [
      ...[...sentences, warning].map((text) => ({ type: 'section', text: plainText(clipLine(text, 1000)) })),
      {
        type: 'input',
        block_id: REASON,
        label: plainText('Reason, for the audit log'),
        element: { type: 'plain_text_input', action_id: REASON, max_length: 500, initial_value: reason },
      },
    ],
  };
}
