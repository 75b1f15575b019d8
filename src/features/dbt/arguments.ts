import { InputError } from '../../contract/problem.ts';

// dbt's command line, read only as far as it takes to list the same nodes, and to build fewer of them.

type Environment = Record<string, string | undefined>;

interface DbtOption {
  /** In its long form. */
  name: string;
  values: string[];
}

export interface DbtCall {
  command: Command;
  options: DbtOption[];
  environment: Environment;
}

/** The commands that write tables, with the one kind of node that each is limited to. */
const COMMANDS = { build: undefined, run: 'model', seed: 'seed', snapshot: 'snapshot' } as const;
type Command = keyof typeof COMMANDS;

const SHORT: Record<string, string | undefined> = {
  d: 'debug',
  f: 'full-refresh',
  h: 'help',
  m: 'select',
  q: 'quiet',
  r: 'record-timing-info',
  s: 'select',
  t: 'target',
  v: 'version',
  V: 'version',
  x: 'fail-fast',
};
const SYNONYMS: Record<string, string | undefined> = {
  model: 'select',
  models: 'select',
  'resource-types': 'resource-type',
  'exclude-resource-types': 'exclude-resource-type',
};
const words = (text: string): Set<string> => new Set(text.split(/\s+/));
/** Each takes every word up to the next option. */
const LISTS = words('select exclude resource-type exclude-resource-type');
const VALUED = words(`defer-state event-time-end event-time-start indirect-selection log-file-max-bytes log-format
  log-format-file log-level log-level-file log-path partial-parse-file-path printer-width profile profiles-dir
  project-dir record-timing-info sample selector sqlparse state target target-path threads vars warn-error-options`);
/** `dbt ls` refuses these. */
const ONLY_FOR_BUILDING = words(`empty event-time-end event-time-start export-saved-queries full-refresh
  include-saved-query sample show sqlparse store-failures threads`);
const SELECTING = words('select exclude selector indirect-selection');
const LOGGING = words('log-format log-format-file log-level log-level-file quiet');
/** dbt takes this one only before the command. */
const LEADING = words('show-resource-report');

const isCommand = (word: string): word is Command => Object.hasOwn(COMMANDS, word);
const among = (names: Set<string>, { name }: DbtOption): boolean => names.has(name.replace(/^no-/, ''));

export function readCall(args: string[], environment: Environment): DbtCall {
  const rest = [...args];
  const options: DbtOption[] = [];
  let command: Command | undefined;
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (/^-./.test(word)) options.push(readOption(word, rest));
    // The value of an option that a later dbt has added.
    else if (command && options.length > 0) options.at(-1)?.values.push(word);
    else if (!command && isCommand(word)) command = word;
    else
      throw new InputError(`Give build, run, seed or snapshot, and then dbt's options. For ${word}, run dbt itself.`);
  }
  if (options.some(({ name }) => name === 'version'))
    throw new InputError('dbt looks its version up on the internet. To see it, run dbt itself.');
  if (!command) throw new InputError("Give build, run, seed or snapshot, and then dbt's options.");
  return { command, options, environment };
}

/** Takes its values off the front of `rest`. */
function readOption(word: string, rest: string[]): DbtOption {
  const isLong = word.startsWith('--');
  const [, written = '', attached] = (isLong ? /^--([^=]*)(?:=(.*))?$/s : /^-(.)(.+)?$/s).exec(word) ?? [];
  const name = isLong ? (SYNONYMS[written] ?? written) : SHORT[written];
  if (!name) throw new InputError(`dbt has no option ${isLong ? '--' : `-${written}`}.`);
  if (!LISTS.has(name) && !VALUED.has(name)) {
    if (isLong || attached === undefined) return { name, values: attached === undefined ? [] : [attached] };
    rest.unshift(`-${attached}`);
    return { name, values: [] };
  }
  const first = attached ?? rest.shift();
  if (first === undefined) throw new InputError(`dbt's option --${name} needs a value.`);
  const end = rest.findIndex((each) => each.startsWith('-'));
  return { name, values: [first, ...(LISTS.has(name) ? rest.splice(0, end < 0 ? rest.length : end) : [])] };
}

function variable({ environment }: DbtCall, name: string): string | undefined {
  const suffix = name.toUpperCase().replaceAll('-', '_');
  return [environment[`DBT_ENGINE_${suffix}`], environment[`DBT_${suffix}`]].find(Boolean);
}

/** An option's value, from the command line or else from dbt's variable for it. */
export function valueOf(call: DbtCall, name: string): string | undefined {
  return call.options.findLast((option) => option.name === name)?.values[0] ?? variable(call, name);
}

export function isOn(call: DbtCall, name: string): boolean {
  const given = call.options.findLast((option) => [name, `no-${name}`].includes(option.name));
  return given ? given.name === name : /^(1|t|true|y|yes|on)$/i.test(variable(call, name) ?? '');
}

/** The least level that the user wants to see. */
export function levelOf(call: DbtCall): string {
  const level = valueOf(call, 'log-level')?.toLowerCase() ?? 'info';
  if (level === 'none') return level;
  return isOn(call, 'quiet') ? 'error' : isOn(call, 'debug') ? 'debug' : level;
}

/** dbt reports to Tripline in JSON. Its log file, which would follow suit, stays as the user would have had it. */
function spell(call: DbtCall, command: string, options: DbtOption[], more: string[]): string[] {
  const flat = (some: DbtOption[]): string[] => some.flatMap(({ name, values }) => [`--${name}`, ...values]);
  const inFile = (name: string): string => valueOf(call, `${name}-file`) ?? valueOf(call, name) ?? 'debug';
  return [
    ...flat(options.filter((option) => among(LEADING, option))),
    command,
    ...flat(options.filter((option) => !among(LEADING, option) && !among(LOGGING, option))),
    ...['--no-quiet', '--log-format', 'json', '--log-level', levelOf(call) === 'debug' ? 'debug' : 'info'],
    ...['--log-format-file', inFile('log-format'), '--log-level-file', inFile('log-level')],
    ...more,
  ];
}

/** For a `dbt ls` that lists what the call selects, and writes the manifest into `target`. */
export function listingArguments(call: DbtCall, target: string): string[] {
  const type = COMMANDS[call.command];
  const options = call.options.filter((option) => !among(ONLY_FOR_BUILDING, option));
  return spell(call, 'ls', options, [
    ...(type ? ['--resource-type', type] : []),
    ...['--write-json', '--target-path', target, '--output', 'json'],
    ...['--output-keys', 'unique_id', 'resource_type', 'fqn', 'original_file_path', 'depends_on'],
  ]);
}

/** What to build in place of all that the call selects: only these selectors' nodes, or all but those. */
export type Narrowing = { only: string[] } | { without: string[] };

export function buildingArguments(call: DbtCall, narrowing?: Narrowing): string[] {
  if (!narrowing) return spell(call, call.command, call.options, []);
  if ('without' in narrowing) return spell(call, call.command, call.options, ['--exclude', ...narrowing.without]);
  const options = call.options.filter((option) => !among(SELECTING, option));
  return spell(call, call.command, options, ['--indirect-selection', 'empty', '--select', ...narrowing.only]);
}

/** Beside a YAML selector dbt ignores `--exclude`, and for the sake of `--exclude` it ignores a default selector. */
export function takesExclusions({ options }: DbtCall, hasSelectors: boolean): boolean {
  const has = (name: string): boolean => options.some((option) => option.name === name);
  return !has('selector') && (has('select') || has('exclude') || !hasSelectors);
}
