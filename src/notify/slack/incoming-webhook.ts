import { z } from 'zod';
import { keepAddressSecret } from '../../http/url.ts';
import type { Notifier } from '../notifier.ts';
import { openPoster } from '../poster.ts';
import { causeOf } from '../text.ts';
import { alertMessage, AS_WRITTEN, eventMessage } from './message.ts';
import { Pace } from './pace.ts';

const remembered = z
  .object({
    opened: z.boolean(),
    ended: z.boolean(),
    failing: z.boolean(),
    mild: z.boolean(),
    explained: z.boolean(),
    decided: z.string(),
    placed: z.string(),
  })
  .partial()
  .catch({});

/** These speak of the webhook and not of the message, even when their status is 400. */
const HOOK_FAULT = /^(invalid_token|user_not_found|no_(service|service_id|team|active_hooks)|team_disabled)$/;

/** What people decide about access, and its end. The end of the incident says that an allow has ended with it. */
const DECISIONS = ['overridden', 'override-ended', 'outgrown', 'released', 'accepted', 'relaxed', 'relax-ended'];

/**
 * It can neither thread nor update, so it posts only the opening, the first cause that is found, a warning that has turned
 * critical, a change of access that failed, what people decide, a move between hiding rows and blocking, and the end.
 */
export function openIncomingWebhook(url: string): Notifier {
  keepAddressSecret(url);
  const pace = new Pace();
  // Slack's errors are one word. Anything else comes from a proxy, and may repeat the secret path.
  const poster = openPoster(url, ({ text }) => ({
    cause: /^[a-z_]{1,60}$/.test(text) ? text : undefined,
    retry: HOOK_FAULT.test(text) ? 'later' : undefined,
  }));

  return {
    pages: false,

    async deliver(alert, event, memory) {
      const before = remembered.parse(memory.value);
      const statuses = alert.access?.enforcement.map(({ status }) => status) ?? [];
      const failed = statuses.includes('failed') || statuses.includes('partial');
      const isDecision = DECISIONS.includes(event.action) && !before.ended && before.decided !== event.id;
      const placed = event.action === 'blocked' || event.action === 'rows-hidden' ? event.action : before.placed;
      const after = {
        decided: isDecision ? event.id : before.decided,
        placed,
        opened: true,
        ended: before.ended === true || event.effect === 'resolve',
        // A retry that is still pending has mended nothing, so its failure is not news.
        failing: failed || (before.failing === true && statuses.includes('pending')),
        // A contract that starts to enforce is critical at once, but blocks only after its next run.
        mild: alert.severity === 'warning' || (before.mild === true && alert.access?.wanted === 'allowed'),
        explained: before.explained === true || causeOf(alert) !== undefined,
      };
      // The channel last heard that nobody is blocked.
      const worsened = before.mild === true && !after.mild && !after.ended;
      const turned = (['opened', 'ended', 'failing', 'explained'] as const).some((key) => after[key] && !before[key]);
      const moved = before.placed !== undefined && placed !== before.placed;
      if (turned || worsened || isDecision || moved) {
        const { text, blocks } = alertMessage(alert, false);
        const news = event.effect === 'open' ? [] : eventMessage(event).blocks;
        await pace.wait('');
        await poster.post(JSON.stringify({ text, blocks: [...blocks, ...news], ...AS_WRITTEN }));
      }
      await memory.save(after);
    },

    close: poster.close,
  };
}
