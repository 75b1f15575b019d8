import { parse } from 'yaml';
import { drift } from '../../checks/kinds/drift.ts';
import type { Check } from '../../checks/result.ts';
import { planChecks } from '../../checks/run/plan.ts';
import { runChecks, type RunOptions } from '../../checks/run/run.ts';
import { parseContract } from '../../contract/load.ts';
import type { Contract, DataObject, Property } from '../../contract/model.ts';
import { InputError } from '../../contract/problem.ts';
import { Noted, ownSettings, type Keys } from '../../contract/write.ts';
import { groupBy } from '../../text/lists.ts';
import { findByName } from '../../warehouse/names.ts';
import { WarehouseError } from '../../warehouse/warehouse.ts';
import { graft, type Graft } from './graft.ts';
import type { Inferred } from './infer.ts';
import type { Known, Proposal } from './model.ts';
import { explained, keysIn, rulesIn } from './render.ts';

/** A contract that somebody has already, and its object that describes the table. */
export interface Existing {
  text: string;
  contract: Contract;
  object: DataObject;
}

export interface Extended {
  text: string;
  /** What was added, with the contract's own names for the columns. */
  proposals: Proposal[];
  checks: Check[];
}

const VALUES = ['invalidValues', 'enum', 'pattern', 'format'];
const NULLS = ['required', 'nullValues', 'missingValues'];
const KEYS = ['primaryKey', 'unique', 'duplicateValues'];
/** The kinds that speak of the same thing as a proposal. Where its column has one, the author has decided the matter. */
const RIVALS: Record<string, string[] | undefined> = {
  required: NULLS,
  nullValues: NULLS,
  primaryKey: KEYS,
  unique: KEYS,
  invalidValues: VALUES,
  pattern: VALUES,
  format: VALUES,
  minimum: ['exclusiveMinimum', ...VALUES],
  maximum: ['exclusiveMaximum', ...VALUES],
  freshness: ['frequency', 'deadline'],
};
/** One of these settles it for the whole table, whichever column it stands on. */
const ONE_FOR_A_TABLE = ['primaryKey', 'freshness', 'volume', 'rowCount', 'closed'];
const TIMED = [
  'freshness',
  'frequency',
  'deadline',
  'volume',
  'distribution',
  'categories',
  'retention',
  'reconcile',
  'lag',
];

export const readContract = (text: string, file: string): Contract =>
  parseContract(text, file, { variables: process.env });

/** What a contract says of its table. It outranks `told`, since its checks rest on it. */
export function knownFrom({ contract, object }: Existing, told: Known): Known {
  const own = contract.settings.timezone;
  const isSettled = own !== 'UTC' || planChecks(contract).some(({ kind }) => TIMED.includes(kind));
  if (told.timezone !== undefined && told.timezone !== own && isSettled) {
    const remedy = 'Change its timezone setting, or leave --timezone out.';
    throw new InputError([{ file: contract.file, message: `Its days are those of ${own}.`, remedy }]);
  }
  const lower = ({ physicalName }: Property): string => physicalName.toLowerCase();
  const zones = object.properties.flatMap((property) => {
    const zone = property.options.defaultTimezone ?? (own === 'UTC' ? undefined : 'UTC');
    return zone === undefined ? [] : [[lower(property), zone] as const];
  });
  return {
    loads: told.loads,
    timezone: own === 'UTC' ? told.timezone : own,
    zones: new Map(zones),
    classified: new Set(object.properties.filter(({ classified }) => classified).map(lower)),
  };
}

/** Adds to a contract those rules of a draft on which it is silent, and that hold under its own settings. */
export async function extendContract(
  existing: Existing,
  inferred: Inferred,
  trial: Pick<RunOptions, 'warehouse' | 'schema' | 'now'>,
): Promise<Extended> {
  const wanted = openQuestions(existing, inferred);
  const first = withProposals(existing, inferred, wanted);
  if (first.checks.length === 0) return first;

  const only = new Set(first.checks.map(({ id }) => id));
  const { results } = await runChecks(readContract(first.text, existing.contract.file), { ...trial, only });
  const lost = results.find(({ reason }) => reason === 'connection' || reason === 'timeout');
  if (lost?.reason) throw new WarehouseError(lost.reason, `The additions could not be tried: ${lost.message}`);
  // A check that may only warn is broken when it does. Drift also warns of what is only unusual, and an old copy is stale.
  const mayWarn = ({ kind, place, warning }: Proposal): boolean =>
    drift.names.includes(kind) || (place === 'sla' && warning === true);
  const holding = wanted.filter((proposal) => {
    const broken = mayWarn(proposal) ? ['fail', 'error'] : ['fail', 'error', 'warn'];
    return !results.some((result) => isFrom(result, proposal) && broken.includes(result.status));
  });
  return holding.length === wanted.length ? first : withProposals(existing, inferred, holding);
}

const isFrom = (check: Pick<Check, 'kind' | 'column'>, { kind, column }: Pick<Proposal, 'kind' | 'column'>): boolean =>
  check.kind === kind && (check.column === column || ONE_FOR_A_TABLE.includes(kind));

/** The proposals that the contract leaves room for, under its own names. */
function openQuestions({ contract, object }: Existing, { proposals, profile }: Inferred): Proposal[] {
  const checks = planChecks(contract).filter((check) => check.object === object.name && check.skipped === undefined);
  const declared = object.properties.map((property) => ({ name: property.physicalName, property }));
  const propertyOf = (column: string): Property | undefined =>
    declared.find(({ name }) => findByName(profile.columns, name)?.name === column)?.property;
  const isShut = checks.some(({ kind, severity }) => kind === 'closed' && severity === 'error');
  const same = (one: string, other: string): boolean => one.toLowerCase() === other.toLowerCase();
  /** Undefined for a column that the contract keeps out: to declare it would loosen the contract. */
  const nameOf = (column: string): string | undefined => {
    const taken = [...object.forbidden, ...object.properties.map(({ name }) => name)].some((name) =>
      same(name, column),
    );
    return propertyOf(column)?.name ?? (isShut || taken ? undefined : column);
  };

  return proposals.flatMap((proposal): Proposal[] => {
    const { kind, place, keys } = proposal;
    const property = proposal.column === undefined ? undefined : propertyOf(proposal.column);
    const column = proposal.column === undefined ? undefined : nameOf(proposal.column);
    if (place === 'note' || (proposal.column !== undefined && column === undefined)) return [];

    const isRival = (check: Check): boolean => check.column === column && RIVALS[kind]?.includes(check.kind) === true;
    if (checks.some((check) => isFrom(check, { kind, column }) || isRival(check))) return [];
    // A mask that follows a classification would change what readers see.
    if (kind === 'classification' && (property?.classified === true || contract.settings.masks.length > 0)) return [];
    const type = profile.columns.find(({ name }) => name === proposal.column)?.logicalType;
    const isOtherType = (property?.logicalType ?? type) !== type;
    if (isOtherType && (place === 'options' || kind === 'distribution' || kind === 'invalidValues')) return [];

    if (place === 'sla') return [{ ...proposal, column, keys: { ...keys, element: `${object.name}.${column ?? ''}` } }];
    if (keys.implementation === undefined) return [{ ...proposal, column }];
    const own = keys.implementation as Keys & { timeColumn: string };
    const timeColumn = nameOf(own.timeColumn);
    const implementation = { ...own, timeColumn };
    return timeColumn === undefined ? [] : [{ ...proposal, column, keys: { ...keys, implementation } }];
  });
}

function withProposals(existing: Existing, { profile, server }: Inferred, given: Proposal[]): Extended {
  const { contract, object } = existing;
  // What nobody has read must not block anybody.
  const isLive = !['draft', 'proposed'].includes(contract.status);
  const proposals = given.map((proposal) => (isLive ? { ...proposal, warning: true } : proposal));
  const byColumn = groupBy(proposals, ({ column }) => column);
  const whole = byColumn.get(undefined) ?? [];
  const path = ['schema', contract.objects.indexOf(object)];
  const keysOf = (own: Proposal[]): Keys => ({
    ...keysIn(own, 'property'),
    logicalTypeOptions: keysIn(own, 'options'),
    quality: rulesIn(own),
  });
  const isNew = (name: string): boolean => !object.properties.some((property) => property.name === name);
  const properties = [...byColumn].flatMap(([name, own]) =>
    name !== undefined && isNew(name) ? { name, ...keysOf(own) } : [],
  );
  const slaProperties = proposals
    .filter(({ place }) => place === 'sla')
    .map(({ keys, reason }) => explained(keys, reason));

  let text = graft(existing.text, [
    ...object.properties.map(({ name }, at): Graft => ({
      path: [...path, 'properties', at],
      keys: keysOf(byColumn.get(name) ?? []),
    })),
    { path, keys: { quality: rulesIn(whole), properties } },
    { path: [], keys: { slaProperties, servers: contract.servers.length === 0 && !isLive ? [server] : undefined } },
  ]);
  if (whole.some(({ kind }) => kind === 'closed')) text = withSettings(text, path, { closed: true });
  if (profile.timezone !== undefined && profile.timezone !== contract.settings.timezone)
    text = withSettings(text, [], { timezone: profile.timezone });

  const before = planChecks(contract);
  const known = new Set(before.map(({ id }) => id));
  const mustWarn = (check: Check): boolean =>
    check.severity === 'error' && (isLive || proposals.some((each) => each.warning && isFrom(check, each)));
  const checks = planChecks(readContract(text, contract.file))
    .filter((check) => !known.has(check.id) && mustWarn(check))
    .map(({ id }, at) => {
      const entry = { match: id, severity: 'warning' };
      return at === 0 ? new Noted(entry, 'These only warn. Remove a line to let its check block.') : entry;
    });
  text = withSettings(text, [], { checks });

  const extended = readContract(text, contract.file);
  const after = new Map(planChecks(extended).map((check) => [check.id, check]));
  const added = [...after.values()].filter(({ id }) => !known.has(id));
  if (added.some(mustWarn) || !before.every((check) => after.get(check.id)?.severity === check.severity)) {
    const message = 'Rules cannot be added to it as it is written, so it was left alone.';
    throw new InputError([
      { file: contract.file, message, remedy: 'Print a draft without --out, and copy from that.' },
    ]);
  }
  const columns = extended.objects[contract.objects.indexOf(object)]?.properties ?? [];
  const isThere = (proposal: Proposal): boolean =>
    proposal.kind === 'classification'
      ? columns.some(({ name, classified }) => name === proposal.column && classified)
      : added.some((check) => isFrom(check, proposal));
  return { text, proposals: proposals.filter(isThere), checks: added };
}

/** Adds to the `tripline` custom property of the contract or of an object, which is made if there is none. */
function withSettings(text: string, path: Graft['path'], settings: Keys): string {
  const child = (node: unknown, key: string | number): unknown => (node as Record<string, unknown> | undefined)?.[key];
  const list = [...path, 'customProperties'].reduce(child, parse(text, { logLevel: 'error' }));
  const at = Array.isArray(list) ? list.findIndex((entry) => /^tripline$/i.test(String(child(entry, 'property')))) : -1;
  return graft(text, [
    at < 0
      ? { path, keys: { customProperties: ownSettings(settings) } }
      : { path: [...path, 'customProperties', at], keys: { value: settings } },
  ]);
}
