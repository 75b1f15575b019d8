import { formatDuration } from '../../time/duration.ts';
import type { Incremental } from '../incremental.ts';
import type {
  CheckSetting,
  Consumer,
  Contract,
  ContractPart,
  DataObject,
  Decimal,
  Settings,
  Severity,
} from '../model.ts';
import { DEFAULT_QUARANTINE_LIMIT } from '../settings.ts';
import { compareSchedules, DEFAULT_SCHEDULE, NIGHTLY } from './cadence.ts';
import { ofGuard, pair, tell, type Difference } from './change.ts';
import { compareFacts, factsOf, signature, type Facts } from './facts.ts';
import { judgeSetting } from './judges.ts';
import { compareUpcoming } from './sunsets.ts';

export const COMPARED_SETTINGS =
  'schedule onChange timezone calendar mode onBreach hideLimit tripAfter restoreAfter exempt checks quarantineLimit notice supersedes consumers upcoming masks'
    .split(' ')
    .map((key) => `tripline.${key}`)
    .join(' ');

/** A check after the contract's settings have been applied to it. */
export interface Strictness extends ContractPart {
  id: string;
  kind: string;
  clause: string;
  expected: string;
  severity: Severity;
  tolerance?: Decimal;
  quarantine?: boolean;
  target?: CheckSetting['target'];
  schedule?: string;
  skipped?: string;
  /** When it runs, whether by its own `schedule` or not. */
  cadence: string;
}

export interface Planned {
  contract: Contract;
  checks: Strictness[];
}

const quarantines = ({ severity, quarantine }: Strictness): boolean => severity === 'error' && quarantine === true;
export const tierOf = (check: Strictness): string => (quarantines(check) ? 'quarantine' : check.severity);

const PROMISES = /^(notice|target\..*)$/;
const finish = (difference: Difference, name: string): Difference =>
  PROMISES.test(name) ? difference : ofGuard(difference);

function termsOf(settings: Settings): Facts {
  const { schedule, timezone, mode, tripAfter, restoreAfter, exempt, notice, supersedes } = settings;
  const calendar = settings.calendar?.name;
  // What follows from the schedule is judged with it.
  const onChange = settings.onChange === (schedule === undefined) ? undefined : String(settings.onChange);
  const terms = { schedule, onChange, timezone, calendar, mode, tripAfter, restoreAfter, exempt, notice, supersedes };
  const { onBreach, hideLimit } = settings;
  const spelt: Partial<Record<string, string>> = { notice: formatDuration(notice ?? 0), hideLimit: `${hideLimit}%` };
  return factsOf({ ...terms, onBreach, hideLimit }, (name) => spelt[name]);
}

export function compareSettings(was: Settings, now: Settings): Difference[] {
  return [
    ...compareFacts(termsOf(was), termsOf(now), judgeSetting, {}, '', finish),
    ...compareUpcoming(was.upcoming, now.upcoming),
    ...compareConsumers(was.consumers, now.consumers),
  ];
}

/** All but the per-row checks of new rows wait for the full scan, so that is their schedule. */
export function compareIncremental(
  was: Incremental | undefined,
  now: Incremental | undefined,
  schedule = DEFAULT_SCHEDULE,
  place: ContractPart,
): Difference[] {
  if (was && now) {
    const terms = (incremental: Incremental): Facts =>
      factsOf({ incremental }, (_, value) => (typeof value === 'number' ? formatDuration(value) : undefined));
    return compareFacts(terms(was), terms(now), judgeSetting, place, '', finish);
  }
  const either = was ?? now;
  if (!either) return [];
  const skipsRows = compareSchedules(schedule, either.fullScan ?? NIGHTLY) === 'weakened';
  const effect = !skipsRows ? 'described' : now ? 'weakened' : 'strengthened';
  return [ofGuard({ ...place, effect, message: tell('incremental', was?.column, now?.column) })];
}

export function compareFilters(
  was: DataObject['filter'],
  now: DataObject['filter'],
  place: ContractPart,
): Difference[] {
  const terms = (filter: DataObject['filter']): Facts => factsOf({ filter }, () => `${filter?.limit ?? ''}%`);
  return compareFacts(terms(was), terms(now), judgeSetting, place, '', finish);
}

function compareConsumers(was: Consumer[], now: Consumer[]): Difference[] {
  const { pairs, removed, added } = pair(was, now, [({ name }) => name]);
  const told =
    (verb: string) =>
    ({ name }: Consumer): Difference => ({ effect: 'subscription', message: `The consumer ${name} is ${verb}.` });
  return [
    ...removed.map(told('removed')),
    ...added.map(told('added')),
    ...pairs.flatMap(([a, b]) =>
      compareFacts(factsOf(a), factsOf(b), () => 'subscription', {}, `The consumer ${a.name}: `),
    ),
  ];
}

/** Entries of `checks` overlap and later ones win, so it is their outcome for each check that is compared. */
export function compareStrictness(was: Planned, now: Planned): Difference[] {
  const columnAndKind = ({ object, column, kind }: Strictness): string => JSON.stringify([object, column, kind]);
  const terms = (check: Strictness): Facts => {
    const { tolerance = '0', target } = check;
    const severity = tierOf(check);
    return factsOf({ severity, tolerance, target }, (name) => (name === 'tolerance' ? `${tolerance}%` : undefined));
  };
  const { pairs } = pair(was.checks, now.checks, [
    (check) => check.id + check.expected,
    (check) => columnAndKind(check) + check.expected + signature(terms(check)),
    (check) => columnAndKind(check) + check.expected,
    ({ id }) => id,
    columnAndKind,
  ]);
  const found = pairs.flatMap(([a, b]) => {
    const place = { object: a.object, column: a.clause === 'sla' ? undefined : a.column };
    const owner = `The check ${a.id}: `;
    const rescheduled = () => compareSchedules(a.cadence, b.cadence);
    const own = ({ schedule, skipped }: Strictness): Facts => factsOf(skipped === undefined ? { schedule } : {});
    return [
      ...compareFacts(terms(a), terms(b), judgeSetting, place, owner, finish),
      ...compareFacts(own(a), own(b), () => rescheduled, place, owner, finish),
    ];
  });

  // The limit acts only where something is quarantined, and a check's move to that tier is judged above.
  const acts = was.checks.some(quarantines) && now.checks.some(quarantines);
  const limit = ({ quarantineLimit = DEFAULT_QUARANTINE_LIMIT }: Settings): Facts =>
    factsOf({ quarantineLimit }, () => `${quarantineLimit}%`);
  const [before, after] = [was.contract.settings, now.contract.settings];
  found.push(...compareFacts(limit(before), limit(after), acts ? judgeSetting : () => 'described', {}, '', finish));

  const listed = ({ checks }: Settings): string => signature(factsOf({ checks }));
  if (found.length === 0 && listed(before) !== listed(after))
    found.push({ effect: 'described', message: 'The settings under checks change, and no existing check with them.' });
  return found;
}
