import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { openOpa } from '../../src/enforce/opa/enforcer.ts';
import { opaSettings } from '../../src/enforce/opa/settings.ts';
import { describeWith, startOpa } from '../support/servers.ts';
import { enforcerConformance } from './conformance.ts';

const POLICY_FILE = resolve(import.meta.dirname, '../../policies/tripline.rego');
const ORDERS = { database: 'shop', schema: 'sales', name: 'orders' };
const BLOCK = { contract: 'orders', tables: [ORDERS], checkers: ['checker'], exempt: [], reason: 'Stale.' };

const connect = (settings, name?) => openOpa(opaSettings.parse({ type: 'opa', ...settings }), name);

function open(settings, name?) {
  const enforcer = connect(settings, name);
  onTestFinished(() => enforcer.close());
  return enforcer;
}

async function call({ url }, method, path, body?) {
  const reply = await fetch(`${url}/v1/${path}`, {
    method,
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
  const text = await reply.text();
  expect(reply.ok, text).toBe(true);
  return text === '' ? undefined : JSON.parse(text).result;
}

const blocked = (opa) => call(opa, 'GET', 'data/tripline/blocked');
const denies = (opa, input) => call(opa, 'POST', 'data/tripline/deny', { input });
const read = (changes = {}) => ({ user: 'ann', schema: 'sales', table: 'orders', ...changes });
const trino = (table = {}, identity = {}, operation = 'SelectFromColumns') => ({
  context: { identity: { user: 'ann', groups: [], ...identity } },
  action: {
    operation,
    resource: { table: { catalogName: 'lake', schemaName: 'sales', tableName: 'orders', ...table } },
  },
});

async function ownOpa(args = []) {
  const opa = await startOpa(args);
  onTestFinished(() => opa.stop());
  return opa;
}

function folderOf(files) {
  const folder = mkdtempSync(join(tmpdir(), 'tripline-opa-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

describeWith(['opa'], 'the OPA enforcer', () => {
  let opa;
  beforeAll(async () => void (opa = await startOpa()));
  afterAll(() => opa?.stop());

  enforcerConformance(() => ({
    open: ({ exempt }) => connect({ url: opa.url, exempt }),
    createTable: (name) => ({ ...ORDERS, name }),
    canRead: async (user, { name }) => (await denies(opa, read({ user, table: name }))) !== true,
    async tamper({ name }, user) {
      const [key] = Object.entries(await blocked(opa)).find(([, entry]) => entry.table === name);
      await call(opa, 'PUT', `data/tripline/blocked/${key}/holds/0/exempt`, [user]);
    },
    stop: () => opa.stop(),
    start: () => opa.start(),
    async foreignPolicies() {
      const policies = await call(opa, 'GET', 'policies');
      if (!policies.some(({ id }) => id === 'site')) {
        await call(opa, 'PUT', 'policies/site', 'package site\nallow := true');
        await call(opa, 'PUT', 'data/tripline/note', { by: 'site' });
      }
      return Promise.all(['policies/site', 'data/tripline/note'].map((path) => call(opa, 'GET', path)));
    },
  }));

  describe('with nothing blocked', () => {
    beforeEach(() => call(opa, 'PUT', 'data/tripline', {}));

    it('keeps one entry for each blocked table, and none otherwise', async () => {
      const enforcer = open({ url: `${opa.url}/` });
      await enforcer.block({ ...BLOCK, tables: [ORDERS, { name: '2024' }] });
      await enforcer.block({ ...BLOCK, contract: 'second' });
      expect(Object.values(await blocked(opa)).map(({ table }) => table)).toEqual(['2024', 'orders']);
      await enforcer.release('second');
      await enforcer.block({ ...BLOCK, tables: [] });
      expect(await blocked(opa)).toEqual({});
    });

    it.each([
      [true, read()],
      [true, read({ schema: 'SALES', table: 'Orders', catalog: 'LAKE' })],
      [true, { table: 'orders' }],
      [true, read({ groups: ['checker'] })],
      [true, read({ user: 'ETL', groups: null })],
      [true, read({ table: 'ΟΔΟΣ' })],
      [true, read({ table: 'İl' })],
      [true, trino()],
      [true, trino({ tableName: 'orders$files' })],
      [true, trino({}, {}, 'CreateViewWithSelectFromColumns')],
      [false, {}],
      [false, read({ user: 'etl' })],
      [false, read({ schema: 'other' })],
      [false, read({ table: 'orders_old' })],
      [false, trino({ catalogName: 'other' })],
      [false, trino({}, { user: 'checker' })],
      [false, trino({}, { groups: ['sales', 'etl'] })],
      [false, trino({}, {}, 'InsertIntoTable')],
    ])('answers deny = %s to %j', async (expected, input) => {
      const tables = ['orders', 'ΟΔΟΣ', 'İl'].map((name) => ({ ...ORDERS, name }));
      await open({ url: opa.url, catalog: 'Lake', exempt: ['etl'] }).block({ ...BLOCK, tables });
      expect(await call(opa, 'POST', 'data/tripline', { input })).toMatchObject({
        deny: expected,
        allow: !expected,
        reasons: expected ? [{ contract: 'orders', reason: 'Stale.' }] : [],
      });
    });

    it('matches any catalog unless one is set', async () => {
      await open({ url: opa.url }).block(BLOCK);
      expect(await denies(opa, trino({ catalogName: 'other' }))).toBe(true);
    });

    it("lets enforcers share an OPA without erasing each other's entries", async () => {
      const enforcers = ['a', 'b', 'c', 'd'].map((name) => open({ url: opa.url }, name));
      const reports = await Promise.all(enforcers.map((each) => each.block(BLOCK)));
      expect(reports.map(({ status }) => status)).toEqual(Array(4).fill('enforced'));
      await Promise.all(enforcers.slice(1).map((each) => each.release('orders')));
      expect(await denies(opa, read())).toBe(true);
      expect([await enforcers[0].held(), await enforcers[1].held()]).toEqual([
        [{ contract: 'orders', tables: [ORDERS] }],
        [],
      ]);
      expect(await enforcers[1].diagnose()).toContainEqual({
        level: 'warning',
        message: expect.stringContaining('named a,'),
      });
    });

    it.each([
      ['PUT', 'data/tripline/blocked', {}],
      ['PUT', 'data/tripline/blocked', []],
      ['PUT', 'data/tripline/blocked', 7],
      ['PUT', 'data/tripline/blocked', { junk: 1, 'a/b%~': { enforcer: 'opa', holds: 3 } }],
      ['PUT', 'policies/tripline', 'package tripline\ndeny := false'],
      ['DELETE', 'policies/tripline', undefined],
    ])('repairs %s %s %j', async (method, path, body) => {
      const enforcer = open({ url: opa.url });
      await enforcer.block(BLOCK);
      await call(opa, method, path, body);
      expect(await denies(opa, read())).not.toBe(true);
      expect(await enforcer.block(BLOCK)).toMatchObject({ status: 'enforced' });
      expect(await denies(opa, read())).toBe(true);
    });

    it('writes nothing when nothing differs', async () => {
      const methods = [];
      const url = await serve(async (request, response) => {
        methods.push(request.method);
        const body = request.method === 'GET' ? undefined : Buffer.concat(await request.toArray());
        const reply = await fetch(opa.url + request.url, { method: request.method, body });
        response.writeHead(reply.status).end(await reply.text());
      });
      const both = async (enforcer) => {
        for (const contract of ['b', 'a'])
          await enforcer.block({ ...BLOCK, contract, tables: [{ name: 't', schema: undefined }] });
      };
      await both(open({ url: opa.url }));
      await both(open({ url }));
      expect(new Set(methods)).toEqual(new Set(['GET', 'POST']));
    });

    it.each([
      ['enforced', 'allow if not data.tripline.deny', 'OPA denies sales.orders to everyone but checker.'],
      ['enforced', 'allow if { input.context.identity.user == "checker"; not data.tripline.deny }', 'OPA denies'],
      ['partial', 'allow := true', 'still lets anyone read sales.orders'],
      ['partial', 'allow if input.context.identity.user in {"ann", "checker"}', 'with and without a block'],
      ['partial', 'alow := true', 'Check that it exists'],
      ['failed', 'allow if count(data.tripline.blocked) == 0', 'checker, who runs the checks'],
    ])("is %s under the site's rule %s", async (status, rule, words) => {
      await call(opa, 'PUT', 'policies/trino', `package trino\nimport rego.v1\n${rule}`);
      const enforcer = open({ url: opa.url, verify: 'data.trino.allow' });
      expect(await enforcer.block(BLOCK)).toEqual({ status, detail: expect.stringContaining(words) });
      expect(await enforcer.held()).toHaveLength(status === 'failed' ? 0 : 1);
    });

    it('pushes to every replica, and says when one is down', async () => {
      const second = await ownOpa();
      const enforcer = open({ url: [opa.url, second.url] });
      await second.stop();
      expect(await enforcer.block(BLOCK)).toEqual({ status: 'partial', detail: expect.stringContaining(second.url) });
      expect(await enforcer.held()).toHaveLength(1);
      expect(await enforcer.release('orders')).toMatchObject({ status: 'pending' });
      await second.start();
      expect(await enforcer.block(BLOCK)).toMatchObject({ status: 'enforced' });
      expect([await denies(opa, read()), await denies(second, read())]).toEqual([true, true]);
    });
  });

  it('accepts the policy from a file', async () => {
    const own = await ownOpa([POLICY_FILE]);
    expect(await open({ url: own.url }).block(BLOCK)).toMatchObject({ status: 'enforced' });
    expect(await call(own, 'GET', 'policies')).toHaveLength(1);
  });

  it.each([
    ['false', 'does not deny sales.orders', 1],
    ['true', 'checker, who runs the checks', 0],
  ])("fails when the operator's copy always says %s", async (answer, words, holds) => {
    const own = await ownOpa([folderOf({ 'own.rego': `package tripline\ndeny := ${answer}` })]);
    const enforcer = open({ url: own.url });
    expect(await enforcer.block(BLOCK)).toEqual({ status: 'failed', detail: expect.stringContaining(words) });
    expect(await enforcer.held()).toHaveLength(holds);
  });

  it("works beside a site's bundle that has its own roots", async () => {
    const files = {
      '.manifest': '{"roots": ["trino"]}',
      'site.rego': 'package trino\nallow if not data.tripline.deny',
    };
    const own = await ownOpa(['--bundle', folderOf(files)]);
    expect(await open({ url: own.url, verify: 'trino/allow' }).block(BLOCK)).toMatchObject({ status: 'enforced' });
  });

  it.each(['{}', '{"roots": ["tripline"]}'])(
    'says what to do about a bundle whose manifest is %s',
    async (manifest) => {
      const own = await ownOpa(['--bundle', folderOf({ '.manifest': manifest })]);
      const enforcer = open({ url: own.url });
      const remedy = expect.stringMatching(/owned by bundle.*"roots"/);
      expect(await enforcer.block(BLOCK)).toEqual({ status: 'failed', detail: remedy });
      expect(await enforcer.preview(BLOCK)).toMatchObject({ refusal: remedy });
      expect(await enforcer.diagnose()).toContainEqual({ level: 'error', message: remedy });
    },
  );

  it('needs only the documented rights, and says when the token is wrong', async () => {
    const authz = `package system.authz
      allow if { input.identity == "right-token"; array.slice(input.path, 0, 3) == ["v1", "data", "tripline"] }
      allow if { input.identity == "right-token"; input.path == ["v1", "policies", "tripline"] }`;
    const own = await ownOpa([
      '--authentication=token',
      '--authorization=basic',
      folderOf({ 'authz.rego': `${authz}\ndefault allow := false` }),
    ]);
    const wrong = await open({ url: own.url, token: 'wrong-token' }).block(BLOCK);
    expect(wrong).toEqual({ status: 'failed', detail: expect.stringContaining("Check the enforcer's token") });
    expect(wrong.detail).not.toContain('wrong-token');

    const enforcer = open({ url: own.url, token: 'right-token' });
    expect((await enforcer.diagnose()).map(({ level }) => level)).toEqual(['ok', 'warning']);
    expect(await enforcer.block(BLOCK)).toMatchObject({ status: 'enforced' });
  });
});

async function serve(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

describe('a server that is not OPA', () => {
  it.each([
    [200, '<html>', 'does not answer as OPA does'],
    [307, '', 'Redirects are not followed'],
  ])('fails the block with status %d', async (status, body, words) => {
    const url = await serve((_, response) => response.writeHead(status, { location: '/elsewhere' }).end(body));
    expect(await open({ url }).block(BLOCK)).toEqual({ status: 'failed', detail: expect.stringContaining(words) });
  });

  it('is cut off when its reply is too long', async () => {
    const url = await serve((_, response) => response.end(Buffer.alloc(33 * 1024 * 1024, ' ')));
    await expect(open({ url }).held()).rejects.toThrow('exceeded max size');
  });
});

describe('opaSettings', () => {
  it.each([
    { url: 'opa:8181' },
    { url: [] },
    { url: 'http://user:secret@127.0.0.1' },
    { url: 'http://127.0.0.1/v1/data/trino/allow' },
    { token: 'two\nlines' },
    { verify: '../policies' },
    { exmept: [] },
  ])('refuses %j', (changes) => {
    expect(opaSettings.safeParse({ type: 'opa', url: 'http://127.0.0.1:8181', ...changes }).success).toBe(false);
  });
});
