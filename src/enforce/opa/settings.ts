import { z } from 'zod';

const address = z
  .url({ protocol: /^https?$/, error: 'must be an address such as http://127.0.0.1:8181' })
  .regex(/^[a-z]+:\/\/[^@?#]+$/i, 'must hold no login, query or fragment; give a bearer token as token')
  .refine((url) => !/\/v1\/(data|policies)(\/|$)/.test(url), "must be OPA's own address, without /v1/...");

export const opaSettings = z.strictObject({
  type: z.literal('opa'),
  /** Each OPA keeps its own data, so every replica is listed. */
  url: z.union(
    [address, z.array(address).min(1)],
    'must be an address such as http://127.0.0.1:8181, or a list of them',
  ),
  token: z
    .string()
    .trim()
    .regex(/^[!-~]+$/, 'must be one word of ASCII characters')
    .optional(),
  /** Users and groups that no block shuts out. */
  exempt: z.array(z.string().min(1)).default([]),
  /** The engine's name for the database. Without it, a block matches its schema and table in any catalog. */
  catalog: z.string().min(1).optional(),
  /** The site's own allow rule, which is then asked as part of the read-back. */
  verify: z
    .string()
    .regex(/^\/?\w+([./]\w+)+$/, 'must be the path of a rule, such as trino/allow')
    .optional(),
});

export type OpaSettings = z.output<typeof opaSettings>;
