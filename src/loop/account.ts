import { accessOf, blockingHolds, wantOf, wantOfIncident } from '../breaker/access.ts';
import { stateOf, type Breaker } from '../breaker/state.ts';
import { tableKey } from '../warehouse/names.ts';
import { tableLabel } from '../warehouse/warehouse.ts';
import {
  barriersOf,
  blockAll,
  CAN_READ,
  distinct,
  exemptions,
  firm,
  isConfirmed,
  keysOf,
  lapsedIn,
  onlyHides,
  ownStatus,
  wantsBlock,
  type Barrier,
  type Reported,
} from './barriers.ts';
import { actionsOf, othersBarriers, type Situation } from './effects.ts';
import { checksOf, hidingOf } from './hiding.ts';
import type { AccessAccount } from './views.ts';

/**
 * Whether readers can read a contract's tables, who cannot, why, until when, and what each action would change.
 * Whatever tells a person about access puts this into words, and works out nothing by itself.
 */
export function accountOf(situation: Situation): AccessAccount {
  const { contract, others } = situation;
  const { breaker, reports } = contract;
  const [own, theirs] = [barriersOf(contract), othersBarriers(situation)];
  const heldBy = distinct(theirs.map((barrier) => barrier.contract));
  const holders = others.filter((other) => othersBarriers({ ...situation, others: [other] }).length > 0);
  const lost = distinct(reports.flatMap((report) => report.lost));
  const status = statusAmong(situation, own, theirs);
  const all = [...own, ...theirs];
  const exempt = exemptions(isSure(all) ? all : []);
  const why = causeOf(breaker);
  return {
    canRead: whoCanRead(status, all, keysOf(contract.tables), lost),
    status,
    ...why,
    brake: reports.find(({ withheld }) => withheld)?.withheld?.brake ?? null,
    retention: wantsBlock(contract) ? retentionOf(contract) : null,
    shutOut: distinct([contract, ...holders].flatMap(confirmedReaders)).filter((who) => !exempt.letIn.includes(who)),
    ...exempt,
    ...hidingAccount(contract, own, theirs),
    wouldShutOut: why.cause === 'would-block' ? distinct(reports.flatMap(({ readers }) => readers)) : [],
    lost,
    heldBy,
    actions: actionsOf(situation),
  };
}

const isSure = (barriers: Barrier[]): boolean => barriers.every(({ holds }) => holds !== 'maybe');

function whoCanRead(
  status: AccessAccount['status'],
  barriers: Barrier[],
  tables: string[],
  lost: string[],
): AccessAccount['canRead'] {
  if (status !== 'blocked' && status !== 'held')
    return CAN_READ[status] === 'yes' && lost.length > 0 ? 'some' : CAN_READ[status];
  const { letIn, letInPartly } = exemptions(firm(barriers));
  if (letIn.length + letInPartly.length === 0 && (status === 'blocked' || blockAll(firm(barriers), tables)))
    return 'no';
  return isSure(barriers) ? 'some' : 'unknown';
}

function statusAmong({ contract, others }: Situation, own: Barrier[], theirs: Barrier[]): AccessAccount['status'] {
  const status = ownStatus(contract);
  const confirmed = theirs.filter(({ holds }) => holds !== 'maybe');
  const isHeld = confirmed.some(({ kind }) => kind === 'block');
  const isBlocked = blockAll([...own, ...confirmed], keysOf(contract.tables));
  if (CAN_READ[status] === 'unknown') return status;
  if (confirmed.length < theirs.length && !isBlocked) return 'held-unconfirmed';
  // Another contract's block prevails over this one's filter, and may shut what this one leaves open.
  const leavesOpen = status === 'partly-blocked' || status === 'partly-withheld';
  if (isHeld && (status === 'rows-hidden' || (leavesOpen && isBlocked))) return 'held';
  if (CAN_READ[status] !== 'yes') return status;
  if (confirmed.length > 0) return isHeld ? 'held' : 'hidden-by-another';
  if (status !== 'open') return status;
  if (contract.reports.some(({ lost }) => lost.length > 0)) return 'readers-lost';
  return others.some(wantsBlock) ? 'gate-shut-by-another' : 'open';
}

function retentionOf({ reports }: Reported): AccessAccount['retention'] {
  const expiries = reports.flatMap(({ block }) => block?.expiry ?? []);
  if (expiries.length === 0) return null;
  const first = Math.min(...expiries.map(({ endsAt = Infinity }) => endsAt));
  return {
    endsAt: first < Infinity ? new Date(first).toISOString() : null,
    lapsed: distinct(lapsedIn(reports).map(tableLabel)),
  };
}

function confirmedReaders(contract: Reported): string[] {
  const holding = contract.reports.filter((report) => isConfirmed(report) && !onlyHides(report));
  return wantsBlock(contract) ? holding.flatMap(({ readers }) => readers) : [];
}

function hidingAccount(
  contract: Reported,
  own: Barrier[],
  theirs: Barrier[],
): Pick<AccessAccount, 'hiding' | 'fallback'> {
  const hiding = wantOf(contract.breaker) === 'automatic' && own.length > 0 ? hidingOf(contract) : undefined;
  if (!hiding || !('hide' in hiding)) return { hiding: null, fallback: hiding ?? null };
  const confirmed = contract.reports.filter((report) => report.block && isConfirmed(report));
  const unable = contract.reports.find(({ canHide }) => !canHide) ?? confirmed.find((report) => !onlyHides(report));
  const fallback = unable
    ? ({ reason: 'engine', enforcer: unable.enforcer, detail: unable.hidden?.refusal } as const)
    : null;
  const filters = confirmed.flatMap(({ hidden }) => hidden ?? []);
  const tables = filters.flatMap(({ tables }) => tables).filter((table) => !blockAll(theirs, [tableKey(table)]));
  const isAwaited = contract.reports.some((report) => report.canHide && !isConfirmed(report));
  if (tables.length === 0 && !isAwaited) return { hiding: null, fallback };
  const { subjects, rows } = hiding;
  return {
    hiding: {
      checks: checksOf(subjects.filter(({ window }) => window === undefined)),
      rows,
      windows: subjects.flatMap(({ check, window }) =>
        window === undefined ? [] : { check, start: new Date(window).toISOString() },
      ),
      tables: distinct(tables.map(tableLabel)),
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
