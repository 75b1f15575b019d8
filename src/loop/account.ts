import {
  accessOf,
  blockingHolds,
  rolesLetIn,
  WANT_OF_REACH,
  wantByItself,
  wantOf,
  wantOfIncident,
  type Want,
} from '../breaker/access.ts';
import type { BreakerEvent } from '../breaker/events.ts';
import { acceptable, stateOf, type Breaker, type Override } from '../breaker/state.ts';
import { step } from '../breaker/step.ts';
import type { ContractRow } from '../store/contracts.ts';
import type { EnforcementRow } from '../store/enforcement.ts';
import { tableKey } from '../warehouse/names.ts';
import { tableLabel, type TableName } from '../warehouse/warehouse.ts';
import { admit, brakeOf, type Brakes } from './brakes.ts';
import { hasLapsed } from './expiry.ts';
import { checksOf, hidingOf, rowsToHide, type Hideable } from './hiding.ts';
import type { AccessAccount, Effect } from './views.ts';

/** A contract, with what each of its enforcers has reported on the access that it wants now. */
export interface Reported extends Hideable, Pick<ContractRow, 'id' | 'tables'> {
  reports: Report[];
}

type Report = Pick<
  EnforcementRow,
  'enforcer' | 'status' | 'stage' | 'block' | 'hidden' | 'withheld' | 'readers' | 'lost' | 'automatic'
>;

type Status = AccessAccount['status'];

const CAN_READ: Record<Status, AccessAccount['canRead']> = {
  open: 'yes',
  withheld: 'yes',
  lapsed: 'yes',
  'gate-only': 'yes',
  'gate-shut-by-another': 'yes',
  blocked: 'no',
  held: 'some',
  'rows-hidden': 'some',
  'partly-blocked': 'some',
  'hidden-by-another': 'some',
  'readers-lost': 'some',
  'partly-withheld': 'some',
  'block-partial': 'some',
  'restore-partial': 'some',
  'block-pending': 'unknown',
  'block-failed': 'unknown',
  'restore-pending': 'unknown',
  'restore-failed': 'unknown',
  'held-unconfirmed': 'unknown',
};

const distinct = (names: string[]): string[] => [...new Set(names)];
const wantsBlock = ({ breaker }: Reported): boolean => accessOf(wantOf(breaker)) === 'blocked';

/**
 * Whether readers can read a contract's tables, who cannot, why, until when, and what each action would change.
 * `others` are the contracts on those tables that want a block or have not finished a restore.
 * Whatever tells a person about access puts this into words, and works out nothing by itself.
 */
export function accountOf(contract: Reported, others: Reported[], brakes: Brakes, now: number): AccessAccount {
  const { breaker, tables, reports } = contract;
  const holders = others.filter((other) => tables.some((table) => mayHold(other, tableKey(table))));
  const lost = distinct(reports.flatMap((report) => report.lost));
  const status = statusAmong(contract, others, holders);
  const fullyHeld = holders.filter((other) => ownStatus(other) === 'blocked');
  // An allow at one contract lets nobody past another's block.
  const letIn = holders.length === 0 && CAN_READ[status] !== 'unknown' ? rolesLetIn(breaker) : [];
  const isShut =
    status === 'held' && tables.every((table) => fullyHeld.some((other) => mayHold(other, tableKey(table))));
  const why = causeOf(breaker);
  return {
    canRead: isShut
      ? 'no'
      : (CAN_READ[status] === 'yes' && lost.length > 0) || (status === 'blocked' && letIn.length > 0)
        ? 'some'
        : CAN_READ[status],
    status,
    ...why,
    brake: reports.find(({ withheld }) => withheld)?.withheld?.brake ?? null,
    retention: wantsBlock(contract) ? retentionOf(reports) : null,
    shutOut: distinct([contract, ...holders].flatMap(confirmedReaders)),
    letIn,
    ...hidingAccount(contract, status),
    wouldShutOut: why.cause === 'would-block' ? distinct(reports.flatMap(({ readers }) => readers)) : [],
    lost,
    heldBy: distinct(holders.map(({ id }) => id)),
    actions: actionsOf(contract, { held: holders.length > 0, gateShut: others.some(wantsBlock) }, brakes, now),
  };
}

const lapsedIn = (reports: Report[]): TableName[] => reports.flatMap(({ block }) => block?.expiry?.lapsed ?? []);

function retentionOf(reports: Report[]): AccessAccount['retention'] {
  const expiries = reports.flatMap(({ block }) => block?.expiry ?? []);
  if (expiries.length === 0) return null;
  const first = Math.min(...expiries.map(({ endsAt = Infinity }) => endsAt));
  return {
    endsAt: first < Infinity ? new Date(first).toISOString() : null,
    lapsed: distinct(lapsedIn(reports).map(tableLabel)),
  };
}

const isConfirmed = ({ status }: Report): boolean => status === 'enforced' || status === 'partial';

/** Whether an enforcer has read back a filter on each table of its block. */
const onlyHides = ({ block, hidden }: Report): boolean => hidden?.tables.length === (block?.tables.length ?? -1);

function hidingAccount(contract: Reported, status: Status): Pick<AccessAccount, 'hiding' | 'fallback'> {
  const hiding = wantOf(contract.breaker) === 'automatic' ? hidingOf(contract) : undefined;
  if (!hiding || !('hide' in hiding)) return { hiding: null, fallback: hiding ?? null };
  const confirmed = contract.reports.filter((report) => report.block && isConfirmed(report));
  const unable = confirmed.find((report) => !onlyHides(report));
  const fallback = unable
    ? ({ reason: 'engine', enforcer: unable.enforcer, detail: unable.hidden?.refusal } as const)
    : null;
  const filters = confirmed.flatMap(({ hidden }) => (hidden?.tables.length ? hidden : []));
  if (status === 'held' || (unable && filters.length === 0)) return { hiding: null, fallback };
  const { subjects, rows } = hiding;
  return {
    hiding: {
      checks: checksOf(subjects.filter(({ window }) => window === undefined)),
      rows,
      windows: subjects.flatMap(({ check, window }) =>
        window === undefined ? [] : { check, start: new Date(window).toISOString() },
      ),
      tables: distinct(filters.flatMap(({ tables }) => tables.map(tableLabel))),
      closed: distinct(filters.flatMap(({ closed }) => closed.map(tableLabel))),
      readers: distinct(confirmed.filter(onlyHides).flatMap(({ readers }) => readers)),
    },
    fallback,
  };
}

/** The part of the account that the breaker alone decides, which is all that the gate needs. */
export function causeOf(breaker: Breaker): Pick<AccessAccount, 'cause' | 'by' | 'until'> {
  const { incident, override, policy } = breaker;
  const want = wantOf(breaker);
  if (override && (want === 'manual' || want === 'open')) {
    const until = { event: 'expiry', at: new Date(override.expiresAt).toISOString() } as const;
    return { cause: want === 'manual' ? 'hand' : 'allow', by: override.actor, until };
  }
  if (blockingHolds(breaker).length > 0 && accessOf(wantOfIncident(breaker)) === 'allowed')
    return { cause: 'upstream', by: null, until: { event: 'rebuild' } };
  if (!incident) return { cause: policy.reach === 'none' ? 'observing' : 'healthy', by: null, until: null };
  if (want === 'open') return { cause: 'release', by: incident.released?.actor ?? null, until: null };
  const cause = stateOf(breaker) === 'recovering' ? 'recovering' : 'tripped';
  const event = !policy.runnable ? 'release' : cause === 'recovering' ? 'recovery' : 'repair';
  return { cause: want === 'observed' ? 'would-block' : cause, by: null, until: { event } };
}

/** What holds by this contract alone. It is `blocked` only if every enforcer has read back a block that it placed. */
function ownStatus(contract: Reported): Status {
  const { reports } = contract;
  const worst = (some: typeof reports): 'failed' | 'pending' | 'partial' | undefined =>
    (['failed', 'pending', 'partial'] as const).find((status) => some.some((each) => each.status === status));
  if (!wantsBlock(contract)) {
    // An enforcer that was never given a block has nothing to restore.
    const behind = worst(reports.filter(({ stage }) => stage));
    return behind ? `restore-${behind}` : 'open';
  }
  // One that holds nothing and has nothing left to do is no longer bound, and is listed only for its lost readers.
  const bound = reports.filter(({ status, stage }) => stage ?? status !== 'enforced');
  if (bound.length === 0) return 'gate-only';
  const told = bound.filter((report) => !(report.withheld && report.status === 'pending') && !hasLapsed(report));
  if (told.length === 0) return bound.some(hasLapsed) ? 'lapsed' : 'withheld';
  const behind = worst(told);
  if (behind === 'failed' || behind === 'pending') return `block-${behind}`;
  if (bound.some(({ withheld }) => withheld)) return 'partly-withheld';
  if (behind ?? bound.some(hasLapsed)) return 'block-partial';
  if (told.every(onlyHides)) return 'rows-hidden';
  // A block in place of a filter covers only the tables that have bad rows.
  const isWhole = ({ block, hidden }: Report): boolean =>
    !block?.hide || (!hidden?.tables.length && block.tables.length >= new Set(contract.tables.map(tableKey)).size);
  return told.every(isWhole) ? 'blocked' : 'partly-blocked';
}

function statusAmong(contract: Reported, others: Reported[], holders: Reported[]): Status {
  const own = ownStatus(contract);
  const confirmed = holders.map(ownStatus).filter((status) => CAN_READ[status] !== 'unknown');
  // Another contract's block prevails over this one's filter.
  if (own === 'rows-hidden' && confirmed.includes('blocked')) return 'held';
  if (CAN_READ[own] !== 'yes') return own;
  if (confirmed.length > 0) return confirmed.every((status) => status === 'rows-hidden') ? 'hidden-by-another' : 'held';
  if (holders.length > 0) return 'held-unconfirmed';
  if (own !== 'open') return own;
  if (contract.reports.some(({ lost }) => lost.length > 0)) return 'readers-lost';
  return others.some(wantsBlock) ? 'gate-shut-by-another' : 'open';
}

/** Whether the contract's block is on a table, or may be. */
function mayHold(contract: Reported, table: string): boolean {
  if (CAN_READ[ownStatus(contract)] === 'yes' || !contract.tables.map(tableKey).includes(table)) return false;
  const has = (some: TableName[]): boolean => some.map(tableKey).includes(table);
  // A block leaves out a table that is outside its enforcer's scope, and a filter one that has no bad rows.
  return !contract.reports.every(
    ({ withheld, status, block }) =>
      has(withheld?.tables ?? []) ||
      has(block?.expiry?.lapsed ?? []) ||
      ((status === 'partial' || (status === 'enforced' && block?.hide !== undefined)) && block && !has(block.tables)),
  );
}

function confirmedReaders(contract: Reported): string[] {
  const holding = contract.reports.filter((report) => isConfirmed(report) && !onlyHides(report));
  return wantsBlock(contract) ? holding.flatMap(({ readers }) => readers) : [];
}

/** What the other contracts on its tables do, which none of its own actions changes. */
interface ByOthers {
  held: boolean;
  gateShut: boolean;
}

/** Each action is tried on the breaker itself, so what is promised here is what it would do. */
function actionsOf(contract: Reported, byOthers: ByOthers, brakes: Brakes, now: number): AccessAccount['actions'] {
  // A step copies the breaker. The latest results are most of it, and no action reads them.
  const breaker: Breaker = { ...contract.breaker, sightings: [] };
  const want = wantOf(breaker);
  const effect = (next: Want, under = brakes, state = breaker): Effect =>
    effectOf(
      contract,
      { want: next, hides: rowsToHide({ ...contract, breaker: state }) !== undefined },
      byOthers,
      under,
    );
  const after = (event: BreakerEvent): Effect | null => {
    const { breaker: next, transitions } = step(breaker, event, now);
    return transitions.length > 0 ? effect(wantOf(next), brakes, next) : null;
  };
  const override = (access: Override['access']): Effect | null =>
    after({ type: 'override', override: { access, actor: '', reason: '', expiresAt: Infinity } });

  const resolved = wantOf({ ...breaker, incident: undefined });
  const subjects = acceptable(breaker);
  const accepted = subjects.length > 0 && step(breaker, { type: 'accept', subjects }, now).breaker;
  const run = accessOf(want) === 'blocked' ? resolved : WANT_OF_REACH[breaker.policy.reach];
  return {
    allow: override('allow'),
    block: override('block'),
    clear: after({ type: 'clear', actor: '' }),
    accept: accepted ? effect(stateOf(accepted) === 'tripped' ? wantOf(accepted) : resolved, brakes, accepted) : null,
    release: after({ type: 'release', actor: '' }),
    resume: brakes.pause && want === 'automatic' ? effect(want, { ...brakes, pause: undefined }) : null,
    run: breaker.policy.runnable ? effect(run) : null,
  };
}

/** What would change if the contract came to want `next`, with or without rows that it can hide. */
function effectOf(
  contract: Reported,
  { want: next, hides }: { want: Want; hides: boolean },
  byOthers: ByOthers,
  brakes: Brakes,
): Effect {
  const { breaker, tables, reports } = contract;
  const own = ownStatus(contract);
  const isEnforced = (next === 'manual' && breaker.policy.reach === 'enforcers') || next === 'automatic';
  const lapsed = lapsedIn(reports).map(tableKey);
  const wanted = isEnforced ? tables.filter((table) => !lapsed.includes(tableKey(table))) : [];
  const kept = wantByItself(breaker) === 'automatic' ? reports.flatMap(({ automatic }) => automatic) : [];
  const blocked = next === 'automatic' ? admit(wanted, kept, brakes) : wanted;
  const isBraked = blocked.length < wanted.length;
  const rest = {
    gateShut: byOthers.gateShut || accessOf(next) === 'blocked',
    ...(isBraked && { brake: brakeOf(brakes) }),
  };

  const isWhole = isEnforced && !isBraked && lapsed.length === 0;
  if (next === 'automatic' && hides && isWhole)
    return { change: own === 'rows-hidden' ? 'stays-hidden' : 'hides', ...rest };
  if (isWhole) return { change: own === 'blocked' ? 'stays-blocked' : 'blocks', ...rest };
  if (blocked.length > 0) return { change: 'blocks-some', ...rest };
  if (byOthers.held) return { change: 'held', ...rest };
  return { change: CAN_READ[own] === 'yes' ? 'stays-open' : 'opens', ...rest };
}
