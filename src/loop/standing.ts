import type { ContractView } from './views.ts';

// How a contract stands, for every list and filter. It runs in the browser too.

interface StateLabel {
  tone: 'good' | 'warn' | 'bad' | 'blind' | 'idle';
  text: string;
}

export const isPastSunset = ({ sunset }: ContractView, now: number): boolean =>
  sunset !== undefined && Date.parse(sunset) <= now;

/** The gravest thing that is true of its checks and its file. */
export function stateLabel(contract: ContractView, now: number): StateLabel {
  const { state, blind, checks, upstreamHolds, problem } = contract;
  if (state === 'tripped') return { tone: 'bad', text: 'Tripped' };
  if (state === 'recovering') return { tone: 'warn', text: 'Recovering' };
  if (checks.fail > 0) return { tone: 'warn', text: 'Failing' };
  if (upstreamHolds.length > 0) return { tone: 'warn', text: 'Held' };
  if (blind) return { tone: 'blind', text: 'Blind' };
  if (problem !== null) return { tone: 'warn', text: 'Broken file' };
  if (isPastSunset(contract, now)) return { tone: 'warn', text: 'Past sunset' };
  if (checks.pass + checks.warn === 0) return { tone: 'idle', text: 'No verdict' };
  return { tone: 'good', text: 'Healthy' };
}

/** The troubles that need attention, most urgent first. */
const TROUBLES: ((contract: ContractView) => boolean)[] = [
  ({ account }) => account.status === 'block-failed' || account.status === 'restore-failed',
  ({ access, state }) => access === 'blocked' && state === 'tripped',
  ({ access }) => access === 'blocked',
  ({ state, account, upstreamHolds }) => state !== 'healthy' || account.status !== 'open' || upstreamHolds.length > 0,
  ({ blind, problem, checks }) => blind || problem !== null || checks.fail > 0,
];

/** 0 is the most urgent. Those that only warn come between the troubled and the rest. */
export function urgency(contract: ContractView): number {
  const rank = TROUBLES.findIndex((has) => has(contract));
  return rank >= 0 ? rank : TROUBLES.length + (contract.checks.warn > 0 ? 0 : 1);
}

const needsAttention = (contract: ContractView): boolean => urgency(contract) < TROUBLES.length;

const state = (name: string, holds: (contract: ContractView, now: number) => boolean) => ({ name, holds });

/** What the filter `state` takes. A contract may be in several. Users type the keys, so none is ever renamed. */
export const STATES = {
  attention: state('Needs attention', needsAttention),
  incident: state('In an incident', ({ state, upstreamHolds }) => state !== 'healthy' || upstreamHolds.length > 0),
  tripped: state('Tripped', ({ state }) => state === 'tripped'),
  recovering: state('Recovering', ({ state }) => state === 'recovering'),
  failing: state('With failed checks', ({ checks }) => checks.fail > 0),
  held: state('Held from upstream', ({ upstreamHolds }) => upstreamHolds.length > 0),
  blocked: state('Keeping readers out', ({ account }) => account.canRead === 'no' || account.canRead === 'some'),
  hidden: state('With hidden rows', ({ account }) => Boolean(account.hiding?.tables.length)),
  withheld: state('Withheld', ({ account }) => account.brake !== null),
  overridden: state('Overridden', ({ override, releasedBy }) => override !== null || releasedBy !== null),
  blind: state('Blind', ({ blind }) => blind),
  broken: state('With a broken file', ({ problem }) => problem !== null),
  warning: state('With warnings', ({ checks }) => checks.warn > 0),
  sunset: state('Past sunset', isPastSunset),
  loading: state('Loading', ({ loads }) => loads.length > 0),
  unchecked: state('With no verdict', ({ checks }) => checks.pass + checks.warn + checks.fail === 0),
  enforcing: state('Enforcing', ({ mode, enforcement }) => mode === 'enforce' && enforcement.length > 0),
  healthy: state('Healthy', (contract, now) => stateLabel(contract, now).tone === 'good' && !needsAttention(contract)),
};

export type StateKey = keyof typeof STATES;
export const STATE_KEYS = Object.keys(STATES) as StateKey[];

/** What a contract's file says of it, and a list can be narrowed by. */
export const FACETS = ['owner', 'team', 'domain', 'tag', 'warehouse'] as const;
export type Facet = (typeof FACETS)[number];
