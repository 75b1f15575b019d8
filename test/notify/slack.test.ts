import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { nextPost } from '../../src/notify/slack/pace.ts';
import { nodes } from './doubles/block-kit.ts';
import { startSlack } from './doubles/slack.ts';
import { ALERT, CAUSE, EXPLAINED, newMemory, OPEN, open, RESOLVE, RESOLVED, UPDATE } from './support.ts';

const POST = { path: 'chat.postMessage', times: 1 };
const supportedBy = (channel: string) => ({ ...ALERT, contract: { ...ALERT.contract!, channel } });

async function setUp(options: Parameters<typeof startSlack>[0] = {}, settings = {}, memory = newMemory()) {
  const slack = await startSlack({ channels: ['data-alerts', 'sales'], ...options });
  onTestFinished(() => slack.close());
  const start = () => open({ onTestFinished }, { ...slack.settings, ...settings });
  // A new notifier each time, as after a restart.
  const deliver = async (alert = ALERT, event = OPEN) => (await start()).deliver(alert, event, memory);
  const shape = () => slack.threads().map(({ channel, replies }) => [channel, replies.length]);
  return { slack, start, deliver, shape };
}

it('posts a burst at once, then a message a second, and a burst again after a rest', () => {
  let [clearAt, now] = [0, 5000];
  const post = () => {
    const next = nextPost(clearAt, now);
    [clearAt, now] = [next.clearAt, now + next.wait];
    return next.wait;
  };
  expect(Array.from({ length: 13 }, post)).toEqual([...Array(10).fill(0), 1000, 1000, 1000]);
  now += 3_600_000;
  expect(Array.from({ length: 11 }, post)).toEqual([...Array(10).fill(0), 1000]);
});

describe('the message', () => {
  it('can still be edited when its text has fewer characters than the limit, and more bytes', async () => {
    const { slack, deliver } = await setUp();
    const [wide, long] = ['注'.repeat(300), '&'.repeat(300)];
    const failures = [{ check: wide, clause: wide, expected: long, actual: long }];
    const alert = { ...ALERT, title: long, failures, access: { ...ALERT.access!, summary: long } };
    await deliver(alert);
    await deliver(alert, UPDATE);
    expect(slack.messages[0].edits).toBe(1);
  });

  it('says what broke, who is blocked and what to do', async () => {
    const { slack, deliver } = await setUp();
    await deliver();
    const [{ shown, text, blocks }] = slack.messages;
    expect(shown.split('\n')).toEqual([
      '🔴 orders is tripped',
      'orders.amount.minimum (semantics)',
      'Expected: at least 0',
      'Actual: 12 rows below it',
      'Access: Blocked, and confirmed: analyst, bi.',
      '• grants: confirmed',
      'Owner: checkout-team',
      'Runbook  ·  Open in the console',
      'To let readers in',
      ALERT.command,
      'The bad rows of orders.amount.minimum',
      ALERT.failures[0].sql,
      'Incident 7 · orders 1.2.0 · sales.orders · opened 2026-01-15 03:00:00 UTC',
    ]);
    expect(text).toMatch(/^orders is tripped\. .*; 12 rows below it\. Blocked, and confirmed/);
    expect(nodes(blocks).flatMap(({ url }) => url ?? [])).toEqual([ALERT.contract!.runbook, ALERT.link]);
    expect(slack.requests[0].body).toContain('unfurl_links=false&unfurl_media=false');
  });

  it('counts what it leaves out, and never shows part of a query', async () => {
    const { slack, deliver } = await setUp();
    await deliver({
      ...ALERT,
      failures: Array(500).fill({ ...ALERT.failures[0], sql: `SELECT ${'a,'.repeat(2000)}` }),
    });
    expect(slack.messages[0].shown).toContain('More failed checks not shown: 495');
    expect(slack.messages[0].shown).not.toContain('SELECT');
  });

  it('is kept up to date, at a base address without its slash', async () => {
    const { slack } = await setUp();
    const notifier = await open({ onTestFinished }, { ...slack.settings, url: slack.url.slice(0, -1) });
    const memory = newMemory();
    await notifier.deliver(ALERT, OPEN, memory);
    await notifier.deliver(RESOLVED, RESOLVE, memory);
    expect(slack.threads()).toMatchObject([{ shown: expect.stringMatching(/^✅ Resolved/), replies: [{}] }]);
    expect(slack.messages[0].shown).not.toContain('override');
  });
});

describe('a post whose outcome is unknown', () => {
  it('is found pages back, in a channel known only by name', async () => {
    const { slack, start, deliver } = await setUp({ channels: ['a', 'b', 'c'], pageSize: 2 }, { channel: '#c' });
    slack.fail(502, { ...POST, accept: true });
    await expect(deliver()).rejects.toMatchObject({ retry: 'later' });
    const other = await start();
    for (const id of 'abcde') await other.deliver({ ...ALERT, key: id }, { ...OPEN, id }, newMemory());
    await deliver();
    await deliver(ALERT, UPDATE);
    expect(slack.threads().map(({ replies }) => replies.length)).toEqual([1, 0, 0, 0, 0, 0]);
  });

  it('is found in the thread', async () => {
    const { slack, deliver, shape } = await setUp();
    await deliver();
    slack.refuse('internal_error', { ...POST, accept: true });
    await expect(deliver(ALERT, UPDATE)).rejects.toMatchObject({ retry: 'later' });
    await deliver(ALERT, UPDATE);
    expect(shape()).toEqual([['C0000001', 1]]);
  });

  it.each([1, 2, 3, 4])('is sent once when save number %i is lost in a crash', async (lost) => {
    let saves = 0;
    const crashing = newMemory(() => ++saves === lost);
    const { deliver, shape } = await setUp({}, {}, crashing);
    for (const event of [OPEN, UPDATE]) await deliver(ALERT, event).catch(() => deliver(ALERT, event));
    expect(saves).toBeGreaterThan(4);
    expect(shape()).toEqual([['C0000001', 1]]);
  });

  it('is not sent again while the search is down', async () => {
    const { slack, deliver } = await setUp();
    slack.fail(502, { ...POST, accept: true });
    slack.rateLimit(5, { path: 'conversations.history' });
    await expect(deliver()).rejects.toThrow('502');
    await expect(deliver()).rejects.toMatchObject({ wait: 5000 });
    expect(slack.messages).toHaveLength(1);
  });

  it.each([[['chat:write']], [['chat:write', 'channels:read']]])('is sent again with only %j', async (scopes) => {
    const { slack, deliver } = await setUp({ scopes });
    slack.fail(502, POST);
    await expect(deliver()).rejects.toThrow('502');
    await deliver();
    expect(slack.messages).toHaveLength(1);
  });
});

describe('a thread goes on', () => {
  it('under a new message when the first was deleted', async () => {
    const { slack, deliver, shape } = await setUp();
    await deliver();
    slack.messages.pop();
    await deliver(ALERT, UPDATE);
    await deliver(RESOLVED, RESOLVE);
    expect(shape()).toEqual([['C0000001', 2]]);
  });

  it('when the message cannot be edited, and shows its end in the channel', async () => {
    const { slack, deliver } = await setUp();
    await deliver();
    slack.refuse('edit_window_closed', { path: 'chat.update' });
    await deliver(ALERT, UPDATE);
    await deliver(RESOLVED, RESOLVE);
    expect(slack.threads()).toMatchObject([{ replies: [{ reply_broadcast: false }, { reply_broadcast: true }] }]);
  });

  it('in the channel when the thread is locked', async () => {
    const { slack, deliver } = await setUp();
    await deliver();
    slack.refuse('restricted_action_thread_locked', POST);
    await deliver(ALERT, UPDATE);
    expect(slack.threads()[1].text).toBe(UPDATE.message);
  });

  it('in the configured channel when its own is archived', async () => {
    const { slack, deliver, shape } = await setUp();
    await deliver(supportedBy('#sales'));
    slack.channels[1].is_archived = true;
    await deliver(supportedBy('#sales'), UPDATE);
    expect(shape()).toEqual([
      ['C0000002', 0],
      ['C0000001', 1],
    ]);
  });
});

it.each([
  ['#sales', {}, 'C0000002'],
  ['Sales', {}, 'C0000002'],
  ['C0000002', {}, 'C0000002'],
  ['#missing', {}, 'C0000001'],
  ['@someone', {}, 'C0000001'],
  ['#sales', { supportChannels: false }, 'C0000001'],
])('sends an alert with the support channel %s and %j to %s', async (channel, settings, id) => {
  const { deliver, shape } = await setUp({}, settings);
  await deliver(supportedBy(channel));
  expect(shape()).toEqual([[id, 0]]);
});

it('adds a late cause to its message, and tells an incoming webhook of it once', async () => {
  const { slack, deliver } = await setUp();
  const explained = () => slack.messages.map(({ shown }) => shown.includes(CAUSE.summary));
  await deliver();
  await deliver(EXPLAINED, UPDATE);
  expect(explained()).toEqual([true, false]);

  const hook = await open({ onTestFinished }, { type: 'slack', webhook: slack.webhookUrl });
  const memory = newMemory();
  await hook.deliver(ALERT, OPEN, memory);
  for (const id of 'ab') await hook.deliver(EXPLAINED, { ...UPDATE, id }, memory);
  expect(explained().slice(2)).toEqual([false, true]);
});

it('tells an incoming webhook, once each, what people decide and when hiding turns into a block', async () => {
  const { slack } = await setUp();
  const notifier = await open({ onTestFinished }, { type: 'slack', webhook: slack.webhookUrl });
  const memory = newMemory();
  await notifier.deliver(ALERT, OPEN, memory);
  const posted = [];
  const actions = 'rows-hidden overridden restored override-ended rows-hidden spread blocked resolved override-ended';
  for (const [index, action] of actions.split(' ').entries()) {
    const event = { ...UPDATE, id: String(index), action, ...(action === 'resolved' && { effect: 'resolve' }) };
    const before = slack.messages.length;
    for (const attempt of [event, event]) await notifier.deliver(ALERT, attempt, memory);
    posted.push(...slack.messages.slice(before).map(() => action));
  }
  expect(posted).toEqual(['overridden', 'override-ended', 'blocked', 'resolved']);
});

it('tells an incoming webhook of a failed block once', async () => {
  const { slack } = await setUp();
  const notifier = await open({ onTestFinished }, { type: 'slack', webhook: slack.webhookUrl });
  const memory = newMemory();
  for (const [index, status] of (['pending', 'failed', 'pending', 'failed', 'enforced'] as const).entries()) {
    const enforcement = [{ enforcer: 'grants', status, detail: 'No login.', readers: [] }];
    const event = index === 0 ? OPEN : { ...UPDATE, id: String(index) };
    await notifier.deliver({ ...ALERT, access: { ...ALERT.access!, enforcement } }, event, memory);
  }
  expect(slack.messages.map(({ shown }) => /grants: .*/.exec(shown)![0])).toEqual([
    'grants: not confirmed yet. No login.',
    'grants: FAILED. No login.',
  ]);
});

it.each([
  ['user_not_found', 'later'],
  ['invalid_payload', 'never'],
])("tries an incoming webhook's 400 %s again: %s", async (body, retry) => {
  const { slack } = await setUp();
  const notifier = await open({ onTestFinished }, { type: 'slack', webhook: slack.webhookUrl });
  slack.fail(400, { body });
  await expect(notifier.deliver(ALERT, OPEN, newMemory())).rejects.toMatchObject({ retry });
});

it('tells an incoming webhook, once, that an observed incident now blocks', async () => {
  const { slack } = await setUp();
  const notifier = await open({ onTestFinished }, { type: 'slack', webhook: slack.webhookUrl });
  const memory = newMemory();
  const posts = [];
  const steps = ['warning allowed', 'warning allowed', 'critical allowed', 'critical blocked', 'critical blocked'];
  for (const [index, [severity, wanted]] of steps.map((step) => step.split(' ')).entries()) {
    const alert = { ...ALERT, severity, access: { ...ALERT.access!, wanted } };
    await notifier.deliver(alert, index === 0 ? OPEN : { ...UPDATE, id: String(index) }, memory);
    posts.push(slack.messages.length);
  }
  expect(posts).toEqual([1, 1, 1, 2, 2]);
});

describe('the buttons', () => {
  async function withButtons() {
    const { slack, start, deliver } = await setUp({}, { signingSecret: 'test-signing-secret', users: ['U1'] });
    await deliver();
    const notifier = await start();
    const offer = vi.fn(async () => ({ sentences: ['It excuses minimum.'], seen: 'first' }));
    const buttons = { acknowledge: vi.fn(async () => {}), allow: vi.fn(async () => {}), offer };
    const receive = (callback) => notifier.receive!(callback, buttons);
    return { slack, deliver, buttons, receive, message: slack.messages[0] };
  }
  const refusedWith = (reason) => ({ status: 200, body: { response_action: 'errors', errors: { reason } } });

  it('are only those that can still do something', async () => {
    const { deliver, message } = await withButtons();
    const labels = async (change) => {
      await deliver({ ...ALERT, ...change });
      return nodes(message.blocks).flatMap((node) => (node.type === 'button' ? node.text.text : []));
    };
    expect(await labels({})).toEqual(['Acknowledge', 'Allow for an hour']);
    expect(await labels({ state: 'acknowledged' })).toEqual(['Allow for an hour']);
    expect(await labels({ access: undefined })).toEqual(['Acknowledge']);
    expect(await labels({ state: 'resolved' })).toEqual([]);
    expect(await labels({ kind: 'warning' })).toEqual([]);
  });

  it('acknowledge, and allow for an hour once a reason is given', async () => {
    const { slack, buttons, receive, message } = await withButtons();
    expect(await receive(slack.press(message, 'Acknowledge', 'U1'))).toEqual({ status: 200 });
    expect(buttons.acknowledge.mock.calls).toEqual([[ALERT.key, 'u1 (Slack U1)']]);

    await receive(slack.press(message, 'Allow for an hour', 'U1'));
    expect(await receive(slack.submit('  ', 'U1'))).toEqual(refusedWith('Give a reason.'));
    expect(await receive(slack.submit('Month end', 'U1'))).toEqual({ status: 200 });
    expect(buttons.allow.mock.calls).toEqual([[ALERT.key, 'u1 (Slack U1)', 'Month end', 3_600_000, 'first']]);
  });

  it('show the new offer, and keep the reason, when the contract has changed under the dialog', async () => {
    const { slack, buttons, receive, message } = await withButtons();
    await receive(slack.press(message, 'Allow for an hour', 'U1'));
    expect(JSON.stringify(slack.modals[0])).toContain('It excuses minimum.');
    buttons.allow.mockRejectedValueOnce(new Error('Nothing was done.'));
    buttons.offer.mockResolvedValue({ sentences: ['It excuses minimum, required.'], seen: 'second' });
    const { body } = await receive(slack.submit('Month end', 'U1'));
    expect(body.response_action).toBe('update');
    expect(JSON.stringify(body.view.blocks)).toMatch(
      /Nothing was done.*minimum, required.*"initial_value":"Month end"/,
    );
    slack.modals.push(body.view);
    await receive(slack.submit('Month end', 'U1'));
    expect(buttons.allow.mock.calls.map((call) => call.at(-1))).toEqual(['first', 'second']);
  });

  it('tell someone who is not listed, and do nothing', async () => {
    const { slack, buttons, receive, message } = await withButtons();
    const told = expect.stringContaining('not among the users');
    for (const label of ['Acknowledge', 'Allow for an hour']) await receive(slack.press(message, label, 'U2'));
    await expect.poll(() => slack.whispers).toEqual(Array(2).fill({ user: 'U2', text: told }));
    expect(slack.modals).toEqual([]);

    await receive(slack.press(message, 'Allow for an hour', 'U1'));
    expect(await receive(slack.submit('Please', 'U2'))).toEqual(refusedWith(told));
    expect([...buttons.acknowledge.mock.calls, ...buttons.allow.mock.calls]).toEqual([]);
    expect(slack.requests.map(({ path }) => path)).not.toContain('/response');
  });

  it('refuse a request that is unsigned, altered, or from another time', async () => {
    const { slack, buttons, receive, message } = await withButtons();
    const press = (signing?) => slack.press(message, 'Acknowledge', 'U1', signing);
    const good = press();
    for (const bad of [
      press({ secret: 'another' }),
      press({ at: new Date(Date.now() - 310_000) }),
      press({ at: new Date(Date.now() + 310_000) }),
      { ...good, headers: {} },
      { ...good, headers: { ...good.headers, 'x-slack-signature': 'v0=é' } },
      { ...good, body: `${good.body}&x` },
    ]) {
      expect(await receive(bad)).toEqual({ status: 401 });
    }
    expect(await receive(slack.sign({ type: 'other' }))).toEqual({ status: 400 });
    expect(buttons.acknowledge).not.toHaveBeenCalled();
  });

  it('answer before slow work ends, and tell of its failure afterwards', async () => {
    const { slack, buttons, receive, message } = await withButtons();
    await receive(slack.press(message, 'Allow for an hour', 'U1'));
    let fail;
    buttons.allow.mockReturnValue(new Promise((_, reject) => (fail = reject)));
    expect(await receive(slack.submit('Month end', 'U1'))).toEqual({ status: 200 });
    fail(new Error('The incident is over.'));
    await expect.poll(() => slack.whispers).toEqual([{ user: 'U1', text: 'The incident is over.' }]);
  });
});
