import { z } from 'zod';

const names = z.array(z.string().min(1));
const CHOOSE = 'must list the topics that may be blocked, such as [orders]';

export const kafkaSettings = z.strictObject({
  type: z.literal('kafka'),
  url: z.string().regex(/^kafka:\/\//, 'must start with kafka://'),
  /** A topic forgets, so none is blocked unless it is chosen. */
  scope: z.array(z.string().min(1), { error: CHOOSE }).min(1, CHOOSE),
  exempt: names.default([]),
  /** The principals of Tripline's own tokens and certificates, which a URL does not give. */
  logins: names.default([]),
  /** The broker's `super.users` and `allow.everyone.if.no.acl.found`, whose values it keeps secret. */
  superUsers: names.default([]),
  allowEveryone: z.boolean().optional(),
  /** Globs over the groups whose unread records may expire during a block. */
  ignoreGroups: names.default([]),
  /** Keeps apart the records of two installations on one cluster. */
  ledger: z
    .string()
    .regex(/^[\w.-]{1,100}$/, 'must be a name such as tripline')
    .default('tripline'),
});

export type KafkaSettings = z.output<typeof kafkaSettings>;
