import { afterAll, beforeAll, describe } from 'vitest';
import { enforcerConformance } from '../conformance.ts';
import { hidingConformance } from '../hiding-conformance.ts';
import { serve } from '../http-double.ts';
import { masksConformance } from '../masks-conformance.ts';
import { startRanger } from './admin.ts';
import { item, openSite, tableNamed } from './site.ts';

const {
  TRIPLINE_TEST_RANGER_URL: url,
  TRIPLINE_TEST_RANGER_SERVICE: service,
  TRIPLINE_TEST_RANGER_USER: user,
  TRIPLINE_TEST_RANGER_PASSWORD: password,
} = process.env;

async function typeOfService() {
  const headers = { authorization: `Basic ${btoa(`${user}:${password}`)}`, accept: 'application/json' };
  const path = `/service/public/v2/api/service/name/${service}`;
  return (await (await fetch(url.replace(/\/$/, '') + path, { headers })).json()).type;
}

describe.each(url ? [await typeOfService()] : ['trino', 'hive'])('the Ranger enforcer on %s', (type) => {
  let ranger, site, door;

  beforeAll(async () => {
    ranger = url ? { url: url.replace(/\/$/, ''), service, user, password } : await startRanger({ type });
    site = await openSite(ranger);
    site.keepPolling(url ? 200 : 5);
    // The enforcer goes through a door that the suite can shut, since it cannot stop a real Ranger.
    door = await serve(url ? forward : ranger.answer);
  });
  afterAll(async () => {
    await site?.close();
    await Promise.all([door?.stop(), ranger?.stop?.()]);
  });

  async function forward({ method, url: path, headers: { authorization, accept }, body }) {
    const headers = { authorization, accept, 'content-type': 'application/json' };
    const reply = await fetch(ranger.url + path, { method, headers, body: body && JSON.stringify(body) });
    return [reply.status, await reply.text()];
  }

  const harness = () => ({
    open: ({ exempt }) => site.open({ url: door.url, exempt, ...(url && { user }) }),
    createTable: tableNamed,
    refuses: /[*?]/,
    stop: () => door.stop(),
    start: () => door.start(),
  });

  enforcerConformance(() => ({
    ...harness(),
    canRead: (name, table) => site.canRead(name, table),
    async tamper(table, name) {
      const [policy] = await site.ownOn(table.name);
      await site.edit(policy, { denyExceptions: [...policy.denyExceptions, item([name])] });
    },
    foreignPolicies: () => site.policies(),
  }));

  const reading = () => ({
    ...harness(),
    read: site.read,
    tamper: site.tamper,
    restrict: site.restrict,
    foreignPolicies: site.policies,
  });
  masksConformance(reading);
  if (type === 'trino') hidingConformance(reading);
});
