import { z } from 'zod';
import { address } from '../fields.ts';

const RESERVED = /^(webhook-.*|content-(type|length)|host|connection|keep-alive|transfer-encoding|upgrade|expect)$/i;

const headers = z
  .record(z.string(), z.string().regex(/^[ -~]*$/, 'must be one line of ASCII characters'))
  .superRefine((given, context) => {
    for (const name of Object.keys(given)) {
      const complain = (message: string): void => context.addIssue({ code: 'custom', path: [name], message });
      if (!/^[\w-]+$/.test(name)) complain("must be a header's name, such as X-Api-Key");
      else if (RESERVED.test(name)) complain('is a header that Tripline sets itself');
    }
  });

export const webhookSettings = z.strictObject({
  type: z.literal('webhook'),
  url: address('https://example.com/tripline'),
  /** Signs each request. */
  secret: z
    .string()
    .min(1)
    .refine((secret) => /^(?!whsec_)|^whsec_[A-Za-z0-9+/]{2,}={0,2}$/.test(secret), 'must be base64 after whsec_')
    .optional(),
  headers: headers.default({}),
});

export type WebhookSettings = z.output<typeof webhookSettings>;
