import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { BlockList, isIPv6 } from 'node:net';
import type { Config } from '../config/config.ts';
import { isLoopback } from '../http/url.ts';
import { isWithin } from '../loop/domains.ts';
import { Refusal, type Runtime } from '../loop/runtime.ts';
import type { CallerView } from '../loop/views.ts';
import { findContract } from '../store/contracts.ts';
import { findIncident } from '../store/incidents.ts';
import { HttpProblem, PROBLEM_TYPE, problemView, type Routes } from './routing.ts';

interface Credentials {
  headers: IncomingHttpHeaders;
  /** The address at the other end of the connection. No header can change it. */
  peer: string;
}

type Settings = Pick<Config, 'tokens' | 'proxy' | 'publicUrl'>;

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIPv6(address) ? 'ipv6' : 'ipv4');

export const bearerOf = ({ authorization = '' }: IncomingHttpHeaders): string | undefined =>
  /^Bearer +(.+)$/i.exec(authorization)?.[1];

/** Takes as long wherever the two differ. */
export const isSameToken = (token: string, given: string): boolean => timingSafeEqual(digest(token), digest(given));

/** Makes the function that says who is calling, or throws the problem to answer with. */
function identifier({ tokens, proxy, publicUrl }: Settings): (credentials: Credentials) => CallerView {
  const proxies = new BlockList();
  for (const [address = '', prefix] of proxy?.from.map((network) => network.split('/')) ?? []) {
    proxies.addSubnet(address, Number(prefix ?? (isIPv6(address) ? 128 : 32)), familyOf(address));
  }

  return ({ headers, peer }) => {
    if (tokens.length === 0 && !proxy) return localCaller(headers, publicUrl);
    const given = bearerOf(headers);
    const match = given && tokens.find(({ token }) => isSameToken(token, given));
    if (match) return { name: match.name, role: match.role, domains: match.domains };

    // A proxy may pass on a bearer token of its own, so an unknown one is no reason to doubt it.
    const user = proxy && proxies.check(peer, familyOf(peer)) && headers[proxy.userHeader];
    if (proxy && typeof user === 'string' && user !== '') {
      refuseOtherPages(headers, publicUrl);
      const groups = String((proxy.groupsHeader && headers[proxy.groupsHeader]) ?? '').split(',');
      const names = [user, ...groups].map((name) => name.trim().toLowerCase());
      return {
        name: user,
        role: proxy.operators.some((name) => names.includes(name.toLowerCase())) ? 'operator' : 'viewer',
      };
    }
    throw new HttpProblem(
      401,
      given
        ? 'That token is not in the config.'
        : 'Send a token as "Authorization: Bearer TOKEN", or set TRIPLINE_TOKEN.',
    );
  };
}

/** With no tokens the daemon listens on loopback alone, and trusts the programs of this machine. */
function localCaller(headers: IncomingHttpHeaders, publicUrl: string): CallerView {
  // A web page can point a name of its own at 127.0.0.1, and would then count as the same origin.
  if (!isLoopback((headers.host ?? '').replace(/:\d+$/, ''))) {
    throw new HttpProblem(403, 'With no tokens in the config, the daemon answers only to localhost or 127.0.0.1.');
  }
  refuseOtherPages(headers, publicUrl);
  const user = String(headers['x-tripline-user'] ?? '');
  return { name: /^[\w.@%-]{1,64}$/.test(user) ? `${user} (local)` : 'local', role: 'operator' };
}

/** Where the caller is known by its address or a proxy's cookie, a browser would lend that to any page. */
function refuseOtherPages({ origin, host }: IncomingHttpHeaders, publicUrl: string): void {
  if (
    origin === undefined ||
    [new URL(publicUrl).origin, `http://${host ?? ''}`, `https://${host ?? ''}`].includes(origin)
  )
    return;
  throw new HttpProblem(403, 'Other web pages may not call this API.');
}

/**
 * Every route in `api` needs a caller, and all but GET need an operator, unless their `config` says less. A path's `id`
 * is a contract and its `incident` an incident, and either must be in the caller's domains. So a new route cannot
 * forget these.
 */
export function guard(api: Routes, runtime: Runtime): void {
  const identify = identifier(runtime.config);
  api.addHook('onRequest', (request, reply, done) => {
    void reply.header('cache-control', 'no-store');
    request.caller = identify({ headers: request.headers, peer: request.socket.remoteAddress ?? '' });
    const reads = request.method === 'GET' || request.method === 'HEAD';
    const { role } = request.caller;
    const { least } = request.routeOptions.config;
    const allowed = reads || role === 'operator' || least === 'viewer' || least === role;
    done(allowed ? undefined : new HttpProblem(403, `Only an operator${least ? ' or a producer' : ''} may do that.`));
  });

  api.addHook('preHandler', async ({ caller, params }) => {
    if (!caller.domains) return;
    const { id, incident } = params as { id?: string; incident?: number };
    if (id !== undefined) await demandReach(runtime, caller, id);
    if (incident === undefined) return;
    const found = await findIncident(runtime.store.db, incident);
    if (!found || !(await reaches(runtime, caller, found.contract_id))) throw Refusal.unknownIncident(incident);
  });

  api.addHook('onRoute', (route) => {
    const problem = { description: 'A problem', content: { [PROBLEM_TYPE]: { schema: problemView } } };
    const response = { ...(route.schema?.response as object), default: problem };
    route.schema = { ...route.schema, security: [{ token: [] }], response };
  });
}

async function reaches({ store }: Runtime, { domains }: CallerView, contract: string): Promise<boolean> {
  return !domains || isWithin(domains, (await findContract(store.db, contract))?.profile.domain);
}

/** For an action on one contract, or on all of them when `contract` is left out. */
export async function demandReach(runtime: Runtime, caller: CallerView, contract?: string | null): Promise<void> {
  if (typeof contract === 'string') {
    if (!(await reaches(runtime, caller, contract))) throw Refusal.unknownContract(contract);
  } else if (caller.domains) {
    throw new HttpProblem(403, 'That concerns every domain, and this token is limited to some.');
  }
}
