import { z } from 'zod';
import type { Notifier } from './notifier.ts';
import { pagerDutySettings } from './pagerduty/settings.ts';
import { slackSettings } from './slack/settings.ts';
import { webhookSettings } from './webhook/settings.ts';

export const notifierSettings = z.discriminatedUnion('type', [slackSettings, pagerDutySettings, webhookSettings]);

export async function openNotifier(settings: z.output<typeof notifierSettings>): Promise<Notifier> {
  switch (settings.type) {
    case 'slack':
      return settings.webhook === undefined
        ? (await import('./slack/notifier.ts')).openSlack(settings)
        : (await import('./slack/incoming-webhook.ts')).openIncomingWebhook(settings.webhook);
    case 'pagerduty':
      return (await import('./pagerduty/notifier.ts')).openPagerDuty(settings);
    case 'webhook':
      return (await import('./webhook/notifier.ts')).openWebhook(settings);
  }
}
