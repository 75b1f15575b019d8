import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isLoopback } from '../config/schema.ts';
import type { Token } from '../config/schema.ts';
import { HttpProblem } from './problem.ts';

export interface Caller {
  /** The actor in the audit log. */
  name: string;
  role: Token['role'];
}

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

export function identify(headers: IncomingHttpHeaders, tokens: Token[]): Caller {
  if (tokens.length === 0) return localCaller(headers);
  const given = /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1];
  if (given === undefined)
    throw new HttpProblem(401, 'Send a token as "Authorization: Bearer TOKEN", or set TRIPLINE_TOKEN.');
  const match = tokens.find(({ token }) => timingSafeEqual(digest(token), digest(given)));
  if (!match) throw new HttpProblem(401, 'That token is not in the config.');
  return { name: match.name, role: match.role };
}

/**
 * With no tokens the daemon listens on loopback alone, and trusts the programs of this machine. A web page is not one
 * of them: it could reach the port directly, or by pointing a name of its own at 127.0.0.1.
 */
function localCaller({ host = '', origin }: IncomingHttpHeaders): Caller {
  if (!isLoopback(host.replace(/:\d+$/, ''))) {
    throw new HttpProblem(403, 'With no tokens in the config, the daemon answers only to localhost or 127.0.0.1.');
  }
  if (origin !== undefined && origin !== `http://${host}`)
    throw new HttpProblem(403, 'Other web pages may not call this API.');
  return { name: 'local', role: 'operator' };
}
