import { setTimeout } from 'node:timers/promises';
import { openRanger } from '../../../src/enforce/ranger/enforcer.ts';
import { rangerSettings } from '../../../src/enforce/ranger/settings.ts';
import { USERS } from '../conformance.ts';
import { READERS, ROWS, rowsThrough } from '../masks-conformance.ts';
import { PASSWORD } from './admin.ts';
import { allows, filterFor, LEVELS, maskFor } from './evaluate.ts';

export const SCHEMA = 'tripline_test';
export const tableNamed = (name) => ({ database: 'lake', schema: SCHEMA, name });
export const item = (users, groups = [], more = {}) => ({
  users,
  groups,
  accesses: [{ type: 'select', isAllowed: true }],
  ...more,
});

/**
 * An administrator and a plugin, who use nothing but Ranger's API, so that they work on the double and on a real one.
 * Everyone may read `SCHEMA`.
 */
export async function openSite({ url, service, user = 'admin', password = PASSWORD }) {
  async function call(method, path, body?) {
    const reply = await fetch(`${url}/service${path}`, {
      method,
      headers: {
        authorization: `Basic ${btoa(`${user}:${password}`)}`,
        'content-type': 'application/json',
        accept: 'application/json',
      },
      body: body && JSON.stringify(body),
    });
    const text = await reply.text();
    if (reply.status >= 400) throw new Error(`${method} ${path}: ${reply.status} ${text}`);
    return text ? JSON.parse(text) : undefined;
  }
  const api = (method, path, body?) => call(method, `/public/v2/api${path}`, body);
  const { type } = await api('GET', `/service/name/${service}`);
  const resource = ({ database, schema, name }, column?) => {
    const values = [...(type === 'trino' ? [database] : []), schema, name, column].filter(Boolean);
    return Object.fromEntries(values.map((value, index) => [LEVELS[type][index], value]));
  };

  function plugin(host) {
    const self = { version: -1, state: undefined, poll };
    async function poll() {
      const query = `pluginId=${type}@${host}-${service}&lastKnownVersion=${self.version}&lastActivationTime=${Date.now()}`;
      const found = await call('GET', `/plugins/secure/policies/download/${service}?${query}`);
      if (!found || found.policyVersion < self.version) return;
      const zones = Object.entries(found.securityZones ?? {});
      self.version = found.policyVersion;
      self.state = {
        type,
        denies: found.serviceDef.options?.enableDenyAndExceptionsInPolicies !== 'false',
        policies: [found, ...zones.map(([, zone]) => zone)].flatMap(({ policies = [] }) => policies),
        zones: Object.fromEntries(zones.map(([name, { resources }]) => [name, resources])),
      };
    }
    return self;
  }

  const engine = plugin('tripline-test');
  let polling;
  let serial = 0;
  const made = [];
  const site = {
    api,
    plugin,
    engine,
    newestFirst: true,
    givesGroups: false,
    /** Each is read by its id, since a list leaves out the options. */
    async policies() {
      const listed = await api('GET', `/policy?serviceName=${service}&fetchZoneAndUnzonePolicies=true&pageSize=10000`);
      return Promise.all(listed.map(({ id }) => api('GET', `/policy/${id}`)));
    },
    own: async () => (await site.policies()).filter(({ name }) => name.startsWith('tripline:')),
    ownOn: async (name) => (await site.own()).filter(({ resources }) => resources.table.values.includes(name)),
    /** Adds an administrator's policy. A level's value may be a whole resource. */
    async add(table, column, policy) {
      const levels = Object.entries(resource(table, column));
      const resources = Object.fromEntries(
        levels.map(([level, value]) => [level, value.values ? value : { values: [value] }]),
      );
      const body = { service, name: `site-${++serial}`, resources, ...policy };
      made.push(await api('POST', '/policy?createPrincipalsIfAbsent=true', body));
      return made.at(-1);
    },
    /** Changes a policy, and waits for the plugin to have that. */
    async edit(policy, changes) {
      const { version } = engine;
      await api('PUT', `/policy/${policy.id}`, { ...policy, ...changes });
      while (engine.version === version) await engine.poll();
    },
    open: (settings = {}, name = 'test') =>
      openRanger(
        rangerSettings.parse({ type: 'ranger', url, service, user: 'tripline', password, ...settings }),
        name,
        true,
      ),
    canRead: (name, table, groups = [], column = 'id') =>
      allows(engine.state, { user: name, groups }, resource(table, column)),
    async read(name, groups, table) {
      if (!site.canRead(name, table, groups)) return undefined;
      const [state, reader] = [
        { ...engine.state, newestFirst: site.newestFirst, givesGroups: site.givesGroups },
        { user: name, groups },
      ];
      const masks = Object.keys(ROWS[0]).map((column) => [column, maskFor(state, reader, resource(table, column))]);
      const filter = filterFor(state, reader, resource(table));
      return rowsThrough({ masks: Object.fromEntries(masks), filters: filter ? [filter] : [] });
    },
    /** Disables Tripline's policies on a table. */
    async tamper({ name }) {
      for (const policy of await site.ownOn(name)) await site.edit(policy, { isEnabled: false });
    },
    async restrict(table, { group, hide, where }) {
      // With a second value, since Ranger refuses a twin of a policy of Tripline's.
      const tables = { ...table, name: { values: [table.name, `${table.name}_old`] } };
      const [dataMaskInfo, rowFilterInfo] = [{ dataMaskType: 'MASK_NULL' }, { filterExpr: where }];
      await site.add(tables, hide, { policyType: 1, dataMaskPolicyItems: [item([], [group], { dataMaskInfo })] });
      await site.add(tables, undefined, {
        policyType: 2,
        rowFilterPolicyItems: [item([], [group], { rowFilterInfo })],
      });
    },
    /** From now on the plugin polls by itself. */
    keepPolling(every = 5) {
      const loop = { on: true, done: undefined };
      loop.done = (async () => {
        while (loop.on) await Promise.all([engine.poll(), setTimeout(every)]);
      })();
      polling = loop;
    },
    async stopPolling() {
      if (polling) polling.on = false;
      await polling?.done;
    },
    async close() {
      await site.stopPolling();
      for (const { id } of made) await api('DELETE', `/policy/${id}`);
    },
  };

  const everyone = item(
    [...new Set([...USERS, ...Object.keys(READERS), 'marketing'])],
    [...new Set(['public', 'outsider', ...Object.values(READERS).flat()])],
  );
  await site.add({ database: '*', schema: SCHEMA, name: '*' }, '*', { policyItems: [everyone] });
  await engine.poll();
  return site;
}
