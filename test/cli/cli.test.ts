import { expect, it } from 'vitest';
import { freePort } from '../support/servers.ts';
import { scratch, tripline } from '../support/tripline.ts';

const contract = (id, amount = { logicalTypeOptions: { minimum: 0 } }) => ({
  apiVersion: 'v3.1.0',
  kind: 'DataContract',
  id,
  version: '1.0.0',
  servers: [{ server: 'file', type: 'local', path: '../good.csv', format: 'csv' }],
  schema: [{ name: 'orders', properties: [{ name: 'note' }, { name: 'amount', logicalType: 'integer', ...amount }] }],
});

function site() {
  const { folder } = scratch({
    'contracts/orders.yaml': contract('<orders> & co'),
    'other/twin.yaml': contract('<orders> & co'),
    'other/typo.yaml': contract('typo', { requird: true }),
    'broken.yaml': contract('broken', { quality: [{ type: 'sql', query: 'SELECT nope', mustBe: 0 }] }),
    'good.csv': 'note,amount\na,1\n',
    'bad.csv': 'note,amount\n\u001b[2Jclear,-5\n',
  });
  return (...args) => tripline(args, { cwd: folder });
}

it('check exits 0, 1, 2 or 3, with failures first and nothing that a terminal would obey', async () => {
  const run = site();
  const check = (...args) => run('check', 'contracts/orders.yaml', ...args);
  const [good, bad, missing, broken] = await Promise.all([
    check(),
    check('--source', 'bad.csv'),
    check('--source', 'nope.csv'),
    run('check', 'broken.yaml', '--source', 'good.csv'),
  ]);
  expect([good, bad, missing, broken].map(({ code }) => code)).toEqual([0, 1, 2, 3]);
  expect((await check('--source', '')).code).toBe(2);
  expect(bad.stdout).toMatch(/^FAIL +orders\.amount\.minimum\n +expected +at least 0\n +actual +1 of 1 /);
  expect([bad, await check('--source', 'bad.csv', '-v')].map(({ stdout }) => stdout.includes('read_csv'))).toEqual([
    false,
    true,
  ]);
  expect(bad.stdout).not.toContain('\u001b');
});

it('check prints JSON and JUnit', async () => {
  const run = site();
  const [json, junit] = await Promise.all(
    ['json', 'junit'].map((format) => run('check', 'contracts/orders.yaml', '--source', 'bad.csv', '--format', format)),
  );
  expect(JSON.parse(json.stdout).results).toContainEqual(
    expect.objectContaining({ object: 'orders', column: 'amount', status: 'fail', value: 1 }),
  );
  expect(junit.stdout).toMatch(
    /<testsuite name="&#60;orders&#62; &#38; co" tests="\d+" failures="1"[^]*<failure message=/,
  );
});

it('validate lists the checks, and names the file and line of each problem', async () => {
  const run = site();
  expect(await run('validate', 'contracts')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('orders.amount.minimum'),
  });
  expect(await run('validate', 'contracts', 'other')).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/twin\.yaml: .* too[^]*typo\.yaml:\d+: .*required/),
  });
});

it('exits 2 on a mistyped command line, and 3 with no daemon', async () => {
  const env = { TRIPLINE_URL: `http://127.0.0.1:${await freePort()}` };
  const lines = [['chek'], ['override', 'orders', 'allow'], ['release'], ['gate', 'orders']];
  expect(await Promise.all(lines.map(async (args) => (await tripline(args, { env })).code))).toEqual([2, 2, 2, 3]);
});
