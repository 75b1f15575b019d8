import { z } from 'zod';
import { LOG_LEVELS } from '../telemetry/log.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../time/duration.ts';
import { enforcerSettings } from './enforcers.ts';
import { countField, durationField } from './fields.ts';
import { engineFor, URL_REMEDY } from './warehouses.ts';

const SHORTEST_TOKEN = 8;

const listen = z
  .string({ error: 'must be HOST:PORT, such as 127.0.0.1:8470' })
  .regex(/^(\[[0-9a-f:]+\]|[\w.-]+):\d{1,5}$/i, 'must be HOST:PORT, such as 127.0.0.1:8470')
  .transform((address) => {
    const colon = address.lastIndexOf(':');
    return { host: address.slice(0, colon).replace(/[[\]]/g, ''), port: Number(address.slice(colon + 1)) };
  })
  .refine(({ port }) => port <= 65535, 'has a port above 65535');

const token = z.strictObject({
  name: z.string().min(1),
  role: z.enum(['operator', 'viewer']),
  token: z
    .string()
    .trim()
    .min(SHORTEST_TOKEN, `must have ${SHORTEST_TOKEN} characters or more; try openssl rand -hex 32`),
});

const warehouse = z.strictObject({
  url: z.string().refine(engineFor, URL_REMEDY),
  enforcers: z.array(z.string()).default([]),
  contracts: z.array(z.string()).default([]),
  timeout: durationField(SECOND, DAY).prefault('5m'),
  concurrency: countField(1, 64).default(4),
});

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[?::1\]?)$/i.test(host);
}

export const configSchema = z
  .strictObject({
    contracts: z.string().min(1).default('./contracts'),
    store: z
      .string()
      .regex(/^postgres(ql)?:\/\//, 'must start with postgres://, or be left out for the embedded store')
      .optional(),
    listen: listen.prefault('127.0.0.1:8470'),
    tokens: z.array(token).default([]),
    warehouses: z.record(z.string(), warehouse).default({}),
    enforcers: z.record(z.string(), enforcerSettings).default({}),
    maxBlocked: countField(0, 1_000_000).optional(),
    blindAfter: durationField(SECOND, 30 * DAY).default(15 * MINUTE),
    reconcileEvery: durationField(SECOND, HOUR).default(30 * SECOND),
    logLevel: z.enum(LOG_LEVELS).default('info'),
  })
  .superRefine((config, context) => {
    const refuse = (path: PropertyKey[], message: string): void => context.addIssue({ code: 'custom', path, message });
    if (!isLoopback(config.listen.host) && config.tokens.length === 0) {
      refuse(['listen'], 'is open to other machines, so it needs tokens. Add one under tokens, or listen on 127.0.0.1');
    }
    config.tokens.forEach(({ token }, index) => {
      const first = config.tokens.findIndex((other) => other.token === token);
      if (first < index) refuse(['tokens', index, 'token'], 'is the same as an earlier one. Give each its own');
    });
    for (const [name, { enforcers }] of Object.entries(config.warehouses)) {
      enforcers.forEach((enforcer, index) => {
        if (Object.hasOwn(config.enforcers, enforcer)) return;
        refuse(['warehouses', name, 'enforcers', index], `names "${enforcer}", which is not defined under enforcers`);
      });
    }
  });

export type Settings = z.output<typeof configSchema>;
export type Token = z.output<typeof token>;
