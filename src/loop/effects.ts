import { accessOf, rolesLetIn, WANT_OF_REACH, wantByItself, wantOf, type Want } from '../breaker/access.ts';
import type { BreakerEvent } from '../breaker/events.ts';
import { acceptable, stateOf, type Breaker, type Override } from '../breaker/state.ts';
import { step } from '../breaker/step.ts';
import { tableKey } from '../warehouse/names.ts';
import {
  barriersOf,
  blockAll,
  exemptions,
  firm,
  keysOf,
  lapsedIn,
  wantsBlock,
  type Barrier,
  type Reported,
} from './barriers.ts';
import { admit, brakeOf, type Brakes } from './brakes.ts';
import { rowsToHide } from './hiding.ts';
import type { AccessAccount, Effect } from './views.ts';

// What each action would change. It is tried on the breaker itself, so what is promised here is what it would do.

/** All that a contract's access depends on. */
export interface Situation {
  contract: Reported;
  /** The contracts on its tables that want a block or have not finished a restore. */
  others: Reported[];
  brakes: Brakes;
  now: number;
}

/** What the other contracts have on its tables, which none of its own actions changes. */
export function othersBarriers({ contract, others }: Situation): Barrier[] {
  const tables = keysOf(contract.tables);
  return others.flatMap(barriersOf).filter(({ table }) => tables.includes(table));
}

/** Undefined if the event would be refused, or has nothing to act on. */
function stepped({ contract, now }: Situation, event: BreakerEvent): Breaker | undefined {
  // A step copies the breaker. The latest results are most of it, and no action reads them.
  const { breaker, transitions } = step({ ...contract.breaker, sightings: [] }, event, now);
  return transitions.length > 0 ? breaker : undefined;
}

function effectAfter(situation: Situation, event: BreakerEvent): Effect | null {
  const next = stepped(situation, event);
  return next ? effectOf(situation, next) : null;
}

export function effectOfOverride(situation: Situation, terms: Pick<Override, 'access' | 'roles'>): Effect | null {
  return effectAfter(situation, {
    type: 'override',
    override: { ...terms, actor: '', reason: '', expiresAt: Infinity },
  });
}

export function actionsOf(situation: Situation): AccessAccount['actions'] {
  const { contract, brakes } = situation;
  const { breaker } = contract;
  const want = wantOf(breaker);
  const resolved = { ...breaker, incident: undefined };
  const run = accessOf(want) === 'blocked' ? wantOf(resolved) : WANT_OF_REACH[breaker.policy.reach];
  const unpaused = { ...situation, brakes: { ...brakes, pause: undefined } };
  return {
    allow: effectOfOverride(situation, { access: 'allow' }),
    block: effectOfOverride(situation, { access: 'block' }),
    clear: effectAfter(situation, { type: 'clear', actor: '' }),
    accept: acceptable(breaker).length > 0 ? effectOf(situation, onceAccepted(situation)) : null,
    release: effectAfter(situation, { type: 'release', actor: '' }),
    resume: brakes.pause && want === 'automatic' ? effectOf(unpaused, breaker) : null,
    run: breaker.policy.runnable ? effectOf(situation, resolved, run) : null,
  };
}

/** The breaker when all that can be accepted has been, and the re-runs have confirmed all that is clear. */
function onceAccepted({ contract, now }: Situation): Breaker {
  const subjects = acceptable(contract.breaker);
  const { breaker } = step({ ...contract.breaker, sightings: [] }, { type: 'accept', subjects }, now);
  if (stateOf(breaker) !== 'tripped') return { ...breaker, incident: undefined };
  for (const failure of breaker.incident?.failures ?? []) failure.clear &&= breaker.policy.restoreAfter;
  return breaker;
}

/** What the enforcers would be told to place, were the breaker `next`. */
function ordered({ contract, brakes }: Situation, next: Breaker, want: Want): { own: Barrier[]; isBraked: boolean } {
  const { id, breaker, tables, reports } = contract;
  if (want !== 'automatic' && !(want === 'manual' && breaker.policy.reach === 'enforcers'))
    return { own: [], isBraked: false };
  const hide = want === 'automatic' ? rowsToHide({ ...contract, breaker: next })?.hide : undefined;
  const hiders = hide ? reports.filter(({ canHide }) => canHide) : [];
  const allHide = hide !== undefined && hiders.length === reports.length;
  const lapsed = keysOf(lapsedIn(reports));
  const wanted = (allHide ? hide.map(({ table }) => table) : tables).filter((each) => !lapsed.includes(tableKey(each)));
  const kept = wantByItself(breaker) === 'automatic' ? reports.flatMap(({ automatic }) => automatic) : [];
  const admitted = want === 'automatic' ? admit(wanted, kept, brakes) : wanted;
  const isRefused = (table: string): boolean =>
    hiders.some(({ hidden }) => hidden?.refusal !== undefined && !keysOf(hidden.tables).includes(table));
  const own = keysOf(admitted).map((table): Barrier => ({
    contract: id,
    table,
    kind: allHide && !isRefused(table) ? 'filter' : 'block',
    holds: allHide || hiders.length === 0 ? 'firmly' : 'partly',
    letIn: rolesLetIn(next),
  }));
  return { own, isBraked: admitted.length < wanted.length };
}

function effectOf(situation: Situation, next: Breaker, want = wantOf(next)): Effect {
  const { contract, others, brakes } = situation;
  const theirs = othersBarriers(situation);
  const { own, isBraked } = ordered(situation, next, want);
  const { letIn, letInPartly } = exemptions([...own, ...theirs]);
  return {
    change: changeOf(keysOf(contract.tables), barriersOf(contract), own, theirs),
    gateShut: others.some(wantsBlock) || accessOf(want) === 'blocked',
    ...(isBraked && { brake: brakeOf(brakes) }),
    ...(letIn.length > 0 && { letIn }),
    ...(letInPartly.length > 0 && { letInPartly }),
  };
}

function changeOf(tables: string[], before: Barrier[], after: Barrier[], theirs: Barrier[]): Effect['change'] {
  if (after.length === 0) return theirs.length > 0 ? 'held' : before.length > 0 ? 'opens' : 'stays-open';
  if (blockAll(firm([...after, ...theirs]), tables))
    return blockAll(firm([...before, ...theirs]), tables) ? 'stays-blocked' : 'blocks';
  if ([...after, ...theirs].some(({ kind, holds }) => kind === 'block' && holds !== 'maybe')) return 'blocks-some';
  return before.length > 0 && before.every(({ kind }) => kind === 'filter') ? 'stays-hidden' : 'hides';
}
