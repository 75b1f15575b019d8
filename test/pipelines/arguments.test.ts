import { expect, it } from 'vitest';
import {
  buildingArguments,
  isOn,
  levelOf,
  listingArguments,
  readCall,
  takesExclusions,
} from '../../src/features/dbt/arguments.ts';

const call = (line, environment = {}) => readCall(line.split(' ').filter(Boolean), environment);
const LOGGING = '--no-quiet --log-format json --log-level info --log-format-file debug --log-level-file debug';

it("passes dbt's options on, in any of their spellings and on either side of the command", () => {
  const given = call('--target run build -xfsa b --vars={a:1} --models=c --new-option 7 --no-partial-parse');
  expect(buildingArguments(given).join(' ')).toBe(
    `build --target run --fail-fast --full-refresh --select a b --vars {a:1} --select c --new-option 7 --no-partial-parse ${LOGGING}`,
  );
});

it('lists with the same selection, and without the options that only building has', () => {
  const given = call('run --threads 4 --selector night -f --no-empty --state old --event-time-start 2026-01-01');
  expect(listingArguments(given, '/target').join(' ')).toContain(
    `ls --selector night --state old ${LOGGING} --resource-type model --write-json --target-path /target`,
  );
});

it('narrows a YAML selector by naming what is left of it', () => {
  expect(buildingArguments(call('build --selector night -t prod'), { only: ['a', 'b'] }).join(' ')).toBe(
    `build --target prod ${LOGGING} --indirect-selection empty --select a b`,
  );
  const lines = ['build --selector night', 'build', 'build -s a'];
  expect(lines.map((line) => takesExclusions(call(line), true))).toEqual([false, false, true]);
  expect(takesExclusions(call('build'), false)).toBe(true);
});

it("reads dbt's variables, over which an option wins", () => {
  const environment = { DBT_FULL_REFRESH: 'True', DBT_ENGINE_QUIET: '1' };
  expect(isOn(call('run', environment), 'full-refresh')).toBe(true);
  expect([levelOf(call('run', environment)), levelOf(call('run --no-quiet', environment))]).toEqual(['error', 'info']);
  expect(buildingArguments(call('run -q --log-format json')).join(' ')).toBe(
    `run ${LOGGING.replace('file debug', 'file json')}`,
  );
});

it.each([
  ['', 'Give build, run'],
  ['deps', 'run dbt itself'],
  ['build orders', 'For orders'],
  ['build -v', 'internet'],
  ['--version', 'internet'],
  ['build --select', 'needs a value'],
])('refuses "%s"', (line, message) => {
  expect(() => call(line)).toThrow(message);
});
