import { expect, it } from 'vitest';
import { describeError, keepSecret, redact } from '../../src/telemetry/secrets.ts';

it.each([
  ['postgres://etl:hunter2@db:5432/shop', 'postgres://etl:[hidden]@db:5432/shop'],
  ['postgres://etl:p@ss/w@db/shop is down', 'postgres://etl:[hidden]@db/shop is down'],
  ['postgres://db/shop?user=etl&password=x1&ssl=1', 'postgres://db/shop?user=etl&password=[hidden]&ssl=1'],
  ['{"url":"http://db:80/","owner":"a@b.example"}', '{"url":"http://db:80/","owner":"a@b.example"}'],
  ['Write kafka://USER:PASSWORD@HOST:PORT', 'Write kafka://USER:PASSWORD@HOST:PORT'],
  [`got Basic ${btoa('etl:pw')}.`, 'got Basic [hidden].'],
  ['Basic authentication or Basic Information', 'Basic authentication or Basic Information'],
])('redacts %s', (text, safe) => expect(redact(text)).toBe(safe));

it('hides a kept secret as typed, in a URL and in JSON', () => {
  const secret = 'to"ken/123';
  keepSecret(secret);
  expect(redact(`${secret} ${encodeURIComponent(secret)} ${JSON.stringify(secret)}`)).toBe(
    '[hidden] [hidden] "[hidden]"',
  );
});

it('hides a secret that was sent in a form', () => {
  keepSecret('first-half and (second)');
  expect(redact('first-half and (second), first-half+and+%28second%29')).toBe('[hidden], [hidden]');
});

it('names the cause when every address of a host refuses', () => {
  expect(describeError(new AggregateError([new Error('connect ECONNREFUSED')]))).toBe('connect ECONNREFUSED');
});

it('hides the whole of a secret that holds a shorter one', () => {
  keepSecret('winter-26');
  keepSecret('winter-26-for-admins');
  expect(redact('winter-26-for-admins, winter-26')).toBe('[hidden], [hidden]');
});
