import { z } from 'zod';

/** A token or key that is sent in a request. */
export const credential = z
  .string()
  .trim()
  .regex(/^[!-~]+$/, 'must be one word of ASCII characters');

/** An address that is called as it stands. */
export function address(example: string): z.ZodURL {
  return z
    .url({ protocol: /^https?$/, error: `must be an address such as ${example}` })
    .refine((url) => !/^[a-z]+:\/\/[^/?#]*@/i.test(url), 'must hold no login');
}

/** An address that a service's paths are added to. */
export function baseAddress(example: string): z.ZodURL {
  return address(example).regex(/^[^?#]*$/, 'must hold no query or fragment');
}
