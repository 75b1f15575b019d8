import { z } from 'zod';
import { baseAddress, credential } from '../fields.ts';

export const pagerDutySettings = z.strictObject({
  type: z.literal('pagerduty'),
  /** The integration key of an Events API v2 integration. */
  routingKey: credential,
  url: baseAddress('https://events.pagerduty.com').default('https://events.pagerduty.com'),
});

export type PagerDutySettings = z.output<typeof pagerDutySettings>;
