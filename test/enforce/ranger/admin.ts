import { randomUUID } from 'node:crypto';
import { serve } from '../http-double.ts';
import { zonesFor } from './evaluate.ts';
import { itemsOf, refusalOf } from './validate.ts';

export const PASSWORD = 'right-password';

/** Ranger leaves empty lists and strings out of its replies. */
const compact = (value) =>
  JSON.parse(JSON.stringify(value, (key, each) => (key && (each === '' || each?.length === 0) ? undefined : each)));

/** Lists and downloads come from the cache for plugins, which drops the options. */
const cached = (policies) => policies.map((policy) => ({ ...policy, options: undefined }));

const error = (status, msgDesc) => [status, { statusCode: 1, msgDesc }];

/**
 * A double of Ranger Admin with one service. `admin` and `tripline` have the role Admin. `steward` has the role User, and
 * is listed in `service.admin.users`. `intercept` may answer a request in its place. A real plugin needs Ranger's
 * `definition` of the service's type.
 */
export async function startRanger({ type = 'trino', tls = undefined, definition = {} } = {}) {
  const ranger = {
    type,
    service: `dev_${type}`,
    policies: [],
    /** Each zone's resources, as lists of values by level. */
    zones: {},
    users: new Set(['{USER}', '{OWNER}']),
    groups: new Set(['public']),
    plugins: new Map(),
    version: 1,
    denies: true,
    filters: true,
    /** Whether the plugins take users' groups from Ranger. */
    givesGroups: false,
    /** The policies of its tag service, if it has one. */
    tagPolicies: undefined,
    /** False in 2.5 and 2.6, which by default record nothing of a poll that finds no change. */
    recordsIdlePolls: true,
    failedLogins: [],
    writes: [],
    intercept: undefined,
  };
  let serial = 0;

  const serviceDef = () => ({
    name: type,
    rowFilterDef: ranger.filters ? { resources: [{ name: 'table' }] } : {},
    ...definition,
    options: { enableDenyAndExceptionsInPolicies: String(ranger.denies) },
  });

  function save(sent, old, query) {
    const defaults = { policyType: 0, policyPriority: 0, isEnabled: true, resources: {} };
    const identity = { id: old?.id ?? ++serial, guid: old?.guid ?? randomUUID(), version: (old?.version ?? 0) + 1 };
    const policy = compact({ ...defaults, ...sent, ...identity });
    for (const resource of Object.values(policy.resources)) resource.isExcludes ??= false;
    for (const item of itemsOf(policy)) {
      item.delegateAdmin ??= false;
      if (!query.has('createPrincipalsIfAbsent')) continue;
      for (const kind of ['users', 'groups']) item[kind]?.forEach((name) => ranger[kind].add(name));
    }
    const refusal = refusalOf(ranger, policy, old);
    if (refusal) return error(400, refusal);
    ranger.policies = [...ranger.policies.filter((each) => each !== old), policy].sort((a, b) => a.id - b.id);
    ranger.version++;
    return [200, policy];
  }

  function remove(policy) {
    ranger.policies = ranger.policies.filter((each) => each !== policy);
    ranger.version++;
    return [204];
  }

  /** A plugin's active version is the one that it says it has when it next asks. */
  function download(query) {
    const [appType, hostName] = query.get('pluginId').replace(`-${ranger.service}`, '').split('@');
    const known = query.get('lastKnownVersion');
    const isIdle = Number(known) === ranger.version;
    if (!isIdle || ranger.recordsIdlePolls)
      ranger.plugins.set(hostName, { appType, hostName, active: known, downloaded: String(ranger.version) });
    if (isIdle) return [304];
    const zoned = Object.entries(ranger.zones).map(([name, resources]) => [
      name,
      { zoneName: name, resources, policies: cached(ranger.policies).filter(({ zoneName }) => zoneName === name) },
    ]);
    const policies = cached(ranger.policies).filter(({ zoneName }) => !zoneName);
    const service = { serviceName: ranger.service, serviceId: 1, serviceDef: serviceDef() };
    return [200, { ...service, policyVersion: ranger.version, policies, securityZones: Object.fromEntries(zoned) }];
  }

  function route(user, { method, path, query, body }) {
    const page = (all) => {
      const start = Number(query.get('startIndex'));
      return [200, all.slice(start, start + Number(query.get('pageSize') ?? 200))];
    };
    const has = (text, key) => text.toLowerCase().includes(query.get(key)?.toLowerCase() ?? '');
    const search = (everyZone) =>
      page(
        cached(ranger.policies).filter(
          ({ name, policyLabels = [], policyType, zoneName = null }) =>
            (everyZone || zoneName === query.get('zoneName')) &&
            has(name, 'policyNamePartial') &&
            has(policyLabels.join(), 'policyLabelsPartial') &&
            has(String(policyType), 'policyType'),
        ),
      );
    const request = `${method} ${path.replace('/service/public/v2/api', '')}`;
    const [, id] = /^\w+ \/policy\/(\d+)$/.exec(request) ?? [];
    if (user === 'steward' && /^GET \/(service\/name|zone-names|plugins\/info)\b/.test(request)) {
      return error(403, 'User is not allowed to access the API');
    }
    if (id) {
      const old = ranger.policies.find((each) => each.id === Number(id));
      if (!old) return error(400, 'Data Not Found for given Id');
      return method === 'DELETE' ? remove(old) : method === 'PUT' ? save(body, old, query) : [200, old];
    }
    switch (request) {
      case `GET /service/plugins/secure/policies/download/${ranger.service}`:
        return download(query);
      case `GET /service/name/${ranger.service}`:
        return [
          200,
          { id: 1, type, isEnabled: true, policyVersion: ranger.version, tagService: ranger.tagPolicies && 'tags' },
        ];
      case `GET /servicedef/name/${type}`:
        return [200, serviceDef()];
      case `GET /zone-names/${ranger.service}/resource`: {
        const resource = [...query].map(([key, name]) => [key.replace('resource:', ''), name]);
        const asked = Object.fromEntries(resource);
        const names = zonesFor(ranger.zones, asked);
        // Where a zone holds only a part of the resource, the rest is in the zone with no name.
        const isPart = (listed) =>
          zonesFor({ listed: [listed] }, asked).length > 0 &&
          Object.entries(listed).some(([level, values]) => !(level in asked) && !values.includes('*'));
        return [200, names.some((name) => ranger.zones[name].some(isPart)) ? ['', ...names] : names];
      }
      case 'GET /zones/zone-headers/for-service/1':
        return [200, Object.keys(ranger.zones).map((name) => ({ name }))];
      case 'GET /plugins/info':
        return page(
          [...ranger.plugins.values()].map(({ active, downloaded, ...plugin }) => ({
            ...plugin,
            serviceName: ranger.service,
            info: {
              policyActiveVersion: active,
              policyDownloadedVersion: downloaded,
              latestPolicyVersion: String(ranger.version),
              ...(ranger.givesGroups && { userstoreDownloadedVersion: '1' }),
            },
          })),
        );
      // This one ignores fetchZoneAndUnzonePolicies.
      case `GET /service/${ranger.service}/policy`:
        return search(false);
      case 'GET /policy':
        if (query.get('serviceName') === 'tags') return page(ranger.tagPolicies);
        if (query.get('serviceName') !== ranger.service) return [200, []];
        return search(query.get('fetchZoneAndUnzonePolicies') === 'true');
      case 'POST /policy':
        return save(body, undefined, query);
      case 'DELETE /policy': {
        const old = ranger.policies.find(
          ({ name, zoneName = null }) => name === query.get('policyname') && zoneName === query.get('zoneName'),
        );
        return old && query.get('servicename') === ranger.service ? remove(old) : error(404, 'Not found');
      }
      default:
        return error(404, 'Not found');
    }
  }

  function answer(request) {
    // Without Kerberos a plugin does not log in. It also asks for the roles, of which there are none.
    if (request.path === `/service/plugins/policies/download/${ranger.service}`) return download(request.query);
    if (request.path === `/service/roles/download/${ranger.service}`) return [304];
    const { authorization = '', 'user-agent': agent = '' } = request.headers;
    const [user, password] = atob(authorization.replace('Basic ', '')).split(':');
    const recent = ranger.failedLogins.filter((each) => each.user === user && Date.now() - each.at < 300_000);
    if (password !== PASSWORD || recent.length >= 5) {
      ranger.failedLogins.push({ user, at: Date.now() });
      return error(401, 'Authentication Failed');
    }
    if (request.method !== 'GET' && /^(Mozilla|Opera|Chrome)/.test(agent)) return error(400, 'Missing CSRF header');
    const carryOut = () => {
      const reply = route(user, request);
      if (user === 'tripline' && request.method !== 'GET' && reply[0] < 300) ranger.writes.push(request.method);
      return reply;
    };
    return (user === 'tripline' && ranger.intercept?.(request, carryOut)) || carryOut();
  }
  return Object.assign(ranger, { answer }, await serve(answer, tls));
}
