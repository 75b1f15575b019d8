import { expect, it } from 'vitest';
import { describeWith } from '../support/servers.ts';
import { installation } from '../support/tripline.ts';
import { NEVER, orders, settle, useShops } from './shop.ts';

describeWith(['postgres'], 'a daemon in a pipeline', () => {
  const shops = useShops();

  it('sees a change by itself, checks at the gate, and takes tables, tags and loads', async () => {
    const shop = await shops.open();
    const tokens = [
      { name: 'on-call', role: 'operator', token: 'operator-token-0123456789' },
      { name: 'analyst', role: 'viewer', token: 'viewer-token-0123456789ab' },
    ];
    const daemon = await installation(
      { ...shop.config, tokens },
      {
        'contracts/a.yaml': orders({ id: 'a', tags: ['marts'], settings: { schedule: NEVER, onChange: true } }),
        'contracts/b.yaml': orders({ id: 'b', table: 'refunds', tags: ['marts'], settings: { schedule: NEVER } }),
      },
    );
    await daemon.start();
    await Promise.all(['a', 'b'].map((id) => settle(daemon, 'healthy, allowed, enforced', id)));
    const json = async (...args) => {
      const { code, stdout } = await daemon.cli(...args, '--format', 'json');
      return { code, ...JSON.parse(stdout) };
    };

    await Promise.all([shop.spoil(), shop.spoil('refunds')]);
    await settle(daemon, 'tripped, blocked, enforced', 'a');
    expect(await json('gate', 'SALES.refunds', '--max-age', '1h')).toMatchObject({
      code: 0,
      contract: 'b',
      gate: 'open',
    });
    const asViewer = await daemon.api('POST', '/contracts/b/gate', {}, { authorization: `Bearer ${tokens[1].token}` });
    expect([asViewer.status, asViewer.body.gate, await shop.canRead('analyst', 'refunds')]).toEqual([
      423,
      'shut',
      false,
    ]);

    expect((await json('load', 'start', '--tag', 'marts')).contracts.map(({ loads }) => loads.length)).toEqual([1, 1]);
    await shop.repair();
    const ended = await json('load', 'end', 'orders', 'b');
    expect([ended.code, ended.contracts.map(({ id, checks }) => [id, checks.fail])]).toEqual([
      1,
      [
        ['a', 0],
        ['b', 1],
      ],
    ]);
    await settle(daemon, 'healthy, allowed, enforced', 'a');
    const { code, gates } = await json('gate', '--tag', 'marts');
    expect([code, gates.map(({ gate }) => gate)]).toEqual([1, ['open', 'shut']]);
    expect(await daemon.cli('status', 'nothing')).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/none on a table of that name/),
    });

    await daemon.api('PUT', '/pause', { reason: 'a migration', for: '1s' });
    await expect.poll(async () => (await daemon.actions()).slice(-2)).toEqual(['paused', 'resumed']);
    expect((await daemon.get('/overview')).pause).toBeNull();
  });
});
