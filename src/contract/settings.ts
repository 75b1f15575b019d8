import { DAY, parseDuration } from '../time/duration.ts';
import { readConsumers } from './consumers.ts';
import { parsePercentage } from './decimal.ts';
import { DEPRECATION_KEYS, readDeprecation, readUpcoming, type Deprecation } from './deprecation.ts';
import { defined, Shape, type Fields, type FieldsOf } from './fields.ts';
import { readIncremental } from './incremental.ts';
import { readInputs } from './inputs.ts';
import { readMasks } from './masks.ts';
import type { CheckSetting, DataObject, Property, Settings, Severity } from './model.ts';
import { parseWebAddress, readCron, readPercentage, readTimeZone } from './scalars.ts';
import { closest, fold, quote, Vocabulary } from './spelling.ts';
import type { Value } from './value.ts';

const CONTRACT_KEYS = [
  'schedule',
  'onChange',
  'timezone',
  'mode',
  'onBreach',
  'hideLimit',
  'tripAfter',
  'restoreAfter',
  'exempt',
  'checks',
  'quarantineLimit',
  'calendar',
  'runbook',
  'notice',
  'supersedes',
  'upcoming',
  'consumers',
  'inputs',
  'onlyConsumers',
  'masks',
] as const;
const OBJECT_KEYS = ['where', 'closed', 'forbidden', 'incremental', 'filter'] as const;
export const SETTING_KEYS = ['tripline', ...CONTRACT_KEYS, ...OBJECT_KEYS];
export const SETTINGS_REMEDY = 'Put it in customProperties: [{property: tripline, value: {...}}].';

const CUSTOM_PROPERTY = new Shape({
  name: 'the tripline custom property',
  keys: ['property', 'value'],
  labels: ['id', 'description', 'vendor'],
  misplaced: { 'Indent it under value.': [...CONTRACT_KEYS, ...OBJECT_KEYS] },
  closed: true,
});

/** For the levels of a contract that have no settings. */
export function refuseSettings(customProperties: Value | undefined, level: string): void {
  const remedy = 'Move them to the object or to the contract, whose checks setting can match a single check.';
  findSettings(customProperties)?.refuse(`There are no tripline settings on ${level}.`, remedy);
}

/** The value of the `tripline` custom property. Other tools' properties are not judged. */
function findSettings(customProperties: Value | undefined): Value | undefined {
  const [first, second] = customProperties?.items().flatMap((entry) => settingsIn(entry) ?? []) ?? [];
  second?.refuse('The tripline settings are given twice.', `Merge these with those on line ${first?.line ?? 0}.`);
  return first;
}

function settingsIn(entry: Value): Value | undefined {
  const parts = entry.entries();
  // A name such as `tripTime` is near to ours, but holds no mapping.
  const isOurs = (name: string, holders: Value[]): boolean =>
    /^tripline/i.test(name) ||
    (closest(name, ['tripline']) !== undefined && holders.some(({ tree }) => tree.kind !== 'scalar'));
  const accept = (name: string, at: Value): void => {
    if (fold(name) !== 'tripline')
      at.refuse(`Unknown custom property ${quote(name)}.`, `Did you mean tripline? ${SETTINGS_REMEDY}`);
  };

  const keyed = parts.find((part) => isOurs(part.key, [part]));
  if (keyed) {
    accept(keyed.key, keyed);
    keyed.warn('ODCS writes a custom property as a pair of property and value.', SETTINGS_REMEDY);
    return keyed.isNull ? undefined : keyed;
  }
  const named = parts.find(
    (part) => closest(part.key, ['property', 'name', 'key']) && isOurs(part.label() ?? '', parts),
  );
  if (!named) return undefined;
  accept(named.label() ?? '', named);
  return CUSTOM_PROPERTY.read(entry)?.value;
}

export const SEVERITIES = new Vocabulary<Severity>(['error', 'warning', 'info'], {
  critical: 'error',
  fatal: 'error',
  blocker: 'error',
  high: 'error',
  major: 'error',
  medium: 'error',
  warn: 'warning',
  low: 'warning',
  minor: 'warning',
  trivial: 'warning',
  information: 'info',
  informational: 'info',
});
/** In percent of a batch. */
export const DEFAULT_QUARANTINE_LIMIT = '0.1';
/** In percent of a table. */
const DEFAULT_HIDE_LIMIT = '1';
const LONGEST_PERIOD = 366;
const MODES = new Vocabulary(['enforce', 'observe']);
const BREACH_ACTIONS = new Vocabulary(['block', 'hide']);

const CONTRACT_SETTINGS = new Shape({
  name: "the contract's tripline settings",
  keys: [...CONTRACT_KEYS, ...DEPRECATION_KEYS],
  misplaced: { 'Move it to the tripline settings of an object in schema.': OBJECT_KEYS },
  closed: true,
});
const OBJECT_SETTINGS = new Shape({
  name: "an object's tripline settings",
  keys: [...OBJECT_KEYS, ...DEPRECATION_KEYS],
  misplaced: { 'Move it to the tripline settings at the top of the contract.': CONTRACT_KEYS },
  closed: true,
});
export const PROPERTY_SETTINGS = new Shape({
  name: "a property's tripline settings",
  keys: DEPRECATION_KEYS,
  misplaced: {
    'Move it to the tripline settings of the object or of the contract.': [...CONTRACT_KEYS, ...OBJECT_KEYS],
  },
  closed: true,
});
export const RULE_SETTINGS = new Shape({
  name: "a rule's tripline settings",
  keys: ['where'],
  misplaced: {
    "Set it in the contract's tripline settings, under checks.": [
      'severity',
      'tolerance',
      'quarantine',
      'target',
      'period',
    ],
  },
  closed: true,
});
const CHECK_SETTING = new Shape({
  name: 'an entry of checks',
  keys: ['match', 'severity', 'tolerance', 'quarantine', 'target', 'period'],
  closed: true,
});

export function settingsOf<Key extends string>(shape: Shape<Key>, customProperties: Value | undefined): Fields<Key> {
  const value = findSettings(customProperties);
  return (value && shape.read(value)) ?? {};
}

export function readSettings(
  customProperties: Value | undefined,
): Settings & { runbook?: string; deprecated?: Deprecation } {
  const fields = settingsOf(CONTRACT_SETTINGS, customProperties);
  const calendar = fields.calendar?.text();
  const consumers = readConsumers(fields.consumers);
  const onlyConsumers = fields.onlyConsumers?.boolean() ?? false;
  if (onlyConsumers && consumers.every(({ users, groups }) => users.length + groups.length === 0))
    fields.onlyConsumers?.refuse('onlyConsumers would shut everybody out.', 'List consumers with users or groups.');
  const onBreach = fields.onBreach?.choice(BREACH_ACTIONS) ?? 'block';
  if (!fields.onBreach) fields.hideLimit?.refuse('hideLimit has no onBreach beside it.', 'Add onBreach: hide.');
  return defined({
    schedule: fields.schedule && readCron(fields.schedule),
    onChange: fields.onChange?.boolean() ?? !fields.schedule,
    timezone: (fields.timezone && readTimeZone(fields.timezone)) ?? 'UTC',
    calendar: fields.calendar && calendar !== undefined ? { name: calendar, line: fields.calendar.line } : undefined,
    runbook: fields.runbook?.parsed(parseWebAddress, 'an http or https address', 'Write it in full, from https://.'),
    mode: fields.mode?.choice(MODES) ?? 'enforce',
    onBreach,
    hideLimit: readPercentage(fields.hideLimit) ?? DEFAULT_HIDE_LIMIT,
    tripAfter: fields.tripAfter?.integer(1) ?? 1,
    restoreAfter: fields.restoreAfter?.integer(1) ?? 2,
    exempt: fields.exempt?.names() ?? [],
    checks: CHECK_SETTING.readEach(fields.checks, readCheckSetting),
    quarantineLimit: readPercentage(fields.quarantineLimit),
    notice: fields.notice?.parsed(parseDuration, 'a duration', 'Write it with its unit: 30d.'),
    supersedes: fields.supersedes?.text(),
    inputs: readInputs(fields.inputs),
    upcoming: readUpcoming(fields.upcoming),
    deprecated: readDeprecation(fields),
    consumers,
    onlyConsumers,
    masks: readMasks(fields.masks),
  });
}

export function readObjectSettings(
  customProperties: Value | undefined,
  properties: Property[],
  deprecated: Value | undefined,
): Pick<DataObject, 'deprecated' | 'where' | 'closed' | 'forbidden' | 'incremental' | 'filter'> {
  const fields = settingsOf(OBJECT_SETTINGS, customProperties);
  return {
    where: fields.where?.text(),
    closed: fields.closed?.boolean() ?? false,
    forbidden: fields.forbidden?.names() ?? [],
    deprecated: readDeprecation(fields, deprecated),
    incremental: fields.incremental && readIncremental(fields.incremental, properties),
    filter: fields.filter && readFilter(fields.filter),
  };
}

const FILTER = new Shape({
  name: 'filter',
  keys: ['limit'],
  misplaced: {
    "The daemon's config names a filter's topics, under the warehouse's filters.": ['from', 'to', 'deadLetters'],
  },
  closed: true,
});

function readFilter(value: Value): DataObject['filter'] {
  const fields = value.tree.kind === 'map' ? FILTER.read(value) : value.boolean() ? {} : undefined;
  return fields && { limit: readPercentage(fields.limit) ?? '5' };
}

function readCheckSetting(fields: FieldsOf<typeof CHECK_SETTING>, entry: Value): CheckSetting {
  if (!fields.match) entry.refuse('An entry of checks has no match.', "Give a clause, a kind or a check's id.");
  const [severity, quarantine] = [fields.severity?.choice(SEVERITIES), fields.quarantine?.boolean()];
  if (quarantine && severity && severity !== 'error')
    entry.refuse(`A check with the severity ${severity} only logs, and quarantines nothing.`, 'Keep one of the two.');
  return defined({
    match: fields.match?.text() ?? '',
    severity,
    quarantine,
    tolerance: readPercentage(fields.tolerance),
    target: readTarget(fields),
    line: entry.line,
  });
}

function readTarget({ target, period }: { target?: Value; period?: Value }): CheckSetting['target'] {
  if (!target) period?.refuse('period has no target beside it.', 'Add one, as in target: 99.9%.');
  const aboveZero = (text: string): number | undefined => Number(parsePercentage(text)) || undefined;
  const wholeDays = (text: string): number | undefined => {
    const days = (parseDuration(text) ?? 0) / DAY;
    return Number.isInteger(days) && days >= 1 && days <= LONGEST_PERIOD ? days : undefined;
  };
  const percent = target?.parsed(aboveZero, 'a percentage above 0%, up to 100%', 'Write it with its sign: 99.9%.');
  const days = period?.parsed(wholeDays, `whole days, from 1d to ${LONGEST_PERIOD}d`, 'Write it with its unit: 30d.');
  return percent === undefined ? undefined : { percent, days: days ?? 30 };
}
