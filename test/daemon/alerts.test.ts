import { expect, it, onTestFinished } from 'vitest';
import { startPagerDuty } from '../notify/doubles/pagerduty.ts';
import { startSlack } from '../notify/doubles/slack.ts';
import { startWebhook } from '../notify/doubles/webhook.ts';
import { describeWith, freePort, sql } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';
import { moreRuns, orders, settle, useShops } from './shop.ts';

describeWith(['postgres'], 'alerts, against doubles of the services', () => {
  const shops = useShops();

  async function setUp(contracts = [orders()], adjust = (config) => config) {
    const [shop, slack, pager, hook] = await Promise.all([
      shops.open(),
      startSlack(),
      startPagerDuty(),
      startWebhook(),
    ]);
    onTestFinished(() => Promise.all([slack.close(), pager.close(), hook.close()]));
    const notifiers = {
      chat: { ...slack.settings, signingSecret: slack.signingSecret, users: ['UONCALL'] },
      pager: pager.settings,
      hook: hook.settings,
    };
    const files = Object.fromEntries(contracts.map((each) => [`contracts/${each.id}.yaml`, each]));
    const daemon = await installation(adjust({ ...shop.config, notifiers }), files);
    const statuses = () => [...pager.incidents.values()].map(({ status }) => status);
    const drained = () =>
      expect
        .poll(async () => (await daemon.get('/overview')).notifiers.map(({ waiting }) => waiting))
        .toEqual([0, 0, 0]);
    return { shop, slack, pager, hook, daemon, statuses, drained };
  }

  it('pages once and keeps one thread for a contract that flaps, with buttons that act on that incident alone', async () => {
    const { shop, slack, pager, hook, daemon, statuses, drained } = await setUp([
      orders({ settings: { restoreAfter: 12 } }),
    ]);
    await shop.spoil();
    await daemon.start();
    await expect.poll(() => slack.threads()[0]?.shown).toMatch(/confirmed: analyst/);
    const message = structuredClone(slack.threads()[0]);
    for (const fact of ['orders.amount.minimum', 'SELECT', 'tripline override orders allow', '/#/incidents/1'])
      expect(JSON.stringify(message.blocks)).toContain(fact);

    const send = ({ headers, body }) => fetch(`${daemon.url}/hooks/chat`, { method: 'POST', headers, body });
    const allow = async (user) => [
      await send(slack.press(message, 'Allow for an hour', user)),
      await send(slack.submit('month end', user)),
    ];
    expect((await send(slack.press(message, 'Acknowledge', 'UONCALL', { secret: 'forged' }))).status).toBe(401);
    await send(slack.press(message, 'Acknowledge', 'UONCALL'));
    await expect.poll(statuses).toEqual(['acknowledged']);
    await send(slack.press(message, 'Allow for an hour', 'UONCALL'));
    await expect
      .poll(() => JSON.stringify(slack.modals))
      .toMatch(/for an hour: analyst.*excuses orders.amount.minimum/);
    await daemon.api('PUT', '/pause', { reason: 'meanwhile' });
    expect(await (await send(slack.submit('month end', 'UONCALL'))).text()).toMatch(/"update".*has paused blocking/);
    await daemon.api('DELETE', '/pause');
    expect(await shop.canRead()).toBe(false);
    await allow('UONCALL');
    await expect.poll(() => shop.canRead()).toBe(true);

    for (let flap = 0; flap < 2; flap++) {
      await shop.repair();
      await settle(daemon, 'recovering, allowed, enforced');
      await shop.spoil();
      await settle(daemon, 'tripped, allowed, enforced');
    }
    await shop.repair();
    await expect.poll(statuses).toEqual(['resolved']);
    await drained();
    expect([
      pager.pages(),
      slack.threads().length,
      new Set(hook.deliveries.map(({ alert }) => alert.key)).size,
    ]).toEqual([1, 1, 1]);
    expect(hook.deliveries.map(({ event }) => event.action)).toEqual(
      (await daemon.get('/incidents/1')).timeline.flatMap(({ action, contract }) => (contract ? action : [])),
    );

    await shop.spoil();
    await settle(daemon, 'tripped, blocked, enforced');
    await allow('UONCALL');
    expect((await daemon.get('/contracts/orders')).override).toBeNull();
  });

  it('pages once and posts once when it is killed in mid-delivery', async () => {
    const { shop, slack, pager, daemon, drained } = await setUp();
    const held = [slack.hold({ path: 'chat.postMessage' }), pager.hold()];
    await shop.spoil();
    await daemon.start();
    await Promise.all(held.map(({ arrived }) => arrived));
    await daemon.stop('SIGKILL');
    await daemon.start();
    await settle(daemon, 'tripped, blocked, enforced');
    await drained();
    expect([pager.pages(), slack.threads().length]).toEqual([1, 1]);
    expect(slack.threads()[0].shown).toMatch(/confirmed: analyst/);
  });

  it('lets a failing notifier delay nothing else, shows it, and delivers after a restart', async () => {
    const { shop, slack, pager, daemon } = await setUp();
    slack.rateLimit(1);
    await shop.spoil();
    await daemon.start();
    await expect.poll(pager.pages).toBe(1);
    await settle(daemon, 'tripped, blocked, enforced');
    await expect.poll(async () => (await daemon.cli('status')).stdout).toMatch(/notifier chat began to fail/);

    await daemon.stop('SIGTERM');
    slack.recover();
    await daemon.start();
    await expect.poll(() => slack.threads().length).toBe(1);
    await expect.poll(async () => (await daemon.get('/overview')).notifiers[0].fault).toBeNull();
  });

  it('sends a warning and an observed trip to chat alone, once, and pages when the trip begins to block', async () => {
    const warning = orders({ id: 'lenient', settings: { checks: [{ match: 'semantics', severity: 'warning' }] } });
    const { shop, slack, pager, hook, daemon, drained } = await setUp([
      warning,
      orders({ settings: { mode: 'observe' } }),
    ]);
    await shop.spoil();
    await daemon.start();
    await expect.poll(() => slack.threads().length).toBe(2);
    await moreRuns(daemon, 3);
    await drained();
    expect([pager.pages(), slack.threads().filter(({ text }) => text.includes('lenient'))]).toEqual([
      0,
      [expect.objectContaining({ replies: [] })],
    ]);

    daemon.write('contracts/orders.yaml', orders());
    await expect.poll(pager.pages).toBe(1);
    expect(slack.threads()).toHaveLength(2);
    await expect
      .poll(() => hook.deliveries.find(({ event }) => event.action === 'blocked')?.alert.severity)
      .toBe('critical');
  });

  it('holds alerts back during a silence while it still blocks, and gives notice before an override expires', async () => {
    const { shop, slack, pager, hook, daemon } = await setUp();
    await daemon.start();
    expect((await daemon.cli('silence', 'orders', '--reason', 'backfill', '--for', '1h')).code).toBe(0);
    await shop.spoil();
    await settle(daemon, 'tripped, blocked, enforced');
    await moreRuns(daemon, 3);
    expect([pager.pages(), slack.threads()]).toEqual([0, []]);

    await daemon.cli('unsilence', '1');
    await expect.poll(pager.pages).toBe(1);
    await daemon.cli('override', 'orders', 'allow', '--reason', 'brief', '--for', '20s');
    await expect.poll(() => hook.deliveries.map(({ event }) => event.action)).toContain('override-expiring');
  });

  it('pages once for a warehouse that blinds many contracts, and once for an enforcer that cannot block', async () => {
    const nobody = `127.0.0.1:${await freePort()}`;
    const servers = [{ server: 'down', type: 'postgres' }];
    const lost = Array.from({ length: 20 }, (_, index) =>
      orders({ id: `lost${index}`, servers, settings: { schedule: '@yearly' } }),
    );
    const { shop, pager, daemon, statuses } = await setUp([orders(), ...lost], (config) => ({
      ...config,
      blindAfter: '1s',
      warehouses: { ...config.warehouses, down: { url: `postgres://checks@${nobody}/x` } },
      enforcers: { grants: { type: 'postgres', url: config.enforcers.grants.url.replace('postgres@', 'enforcer@') } },
    }));
    await shop.spoil();
    await daemon.start();
    const summaries = () => [...pager.incidents.values()].map(({ events }) => events[0].payload.summary).sort();
    await expect
      .poll(summaries)
      .toEqual(
        [/warehouse down/, /enforcer grants cannot block orders/, /orders is tripped/].map((each) =>
          expect.stringMatching(each),
        ),
      );

    await sql(shop.url(), 'CREATE ROLE enforcer LOGIN SUPERUSER');
    await expect.poll(() => statuses().sort()).toEqual(['resolved', 'triggered', 'triggered']);
    expect(pager.pages()).toBe(3);
  });

  it('shares one page past five, and delivers around an alert that a receiver fails on', async () => {
    const ids = Array.from({ length: 9 }, (_, index) => `feed${index}`);
    const { shop, pager, hook, daemon, statuses } = await setUp(
      ids.map((id) => orders({ id, settings: { restoreAfter: 1 } })),
      (config) => ({ ...config, routes: [{ notify: ['pager', 'hook'] }] }),
    );
    hook.fail(500, { about: 'feed0 is tripped' });
    await shop.spoil();
    await daemon.start();
    const heard = (effect) => hook.deliveries.filter(({ event }) => event.effect === effect).length;
    const named = () =>
      [...pager.incidents.values()].flatMap(({ events }) => {
        const { source, custom_details } = events.at(-1).payload;
        return custom_details.contracts ?? source;
      });
    await expect.poll(() => [named().sort(), heard('open')]).toEqual([ids, 8]);
    await expect.poll(async () => (await daemon.cli('status')).stdout).toMatch(/notifier hook .* is stuck.* 500/);
    expect(await (await fetch(`${daemon.url}/metrics`)).text()).toContain('notifier_failing{notifier="hook"} 1');

    await shop.repair();
    await expect.poll(() => [statuses(), heard('resolve')]).toEqual([Array(6).fill('resolved'), 8]);
    expect(pager.pages()).toBe(6);
  });

  it('has doctor --notify send a test, and end it', async () => {
    const { slack, hook, daemon, statuses } = await setUp();
    hook.fail(500);
    expect(await daemon.cli('doctor', '--notify')).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/notifier hook\n +error/),
    });
    expect([statuses(), slack.threads().length]).toEqual([['resolved'], 1]);
  });
});
