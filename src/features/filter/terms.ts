import { allowOf, type Breaker } from '../../breaker/state.ts';
import type { PlannedCheck } from '../../checks/kind.ts';
import type { FilterBinding } from '../../config/filters.ts';
import type { Contract, DataObject } from '../../contract/model.ts';
import { compile, type Compiled } from '../../loop/compiled.ts';
import type { Runtime } from '../../loop/runtime.ts';
import type { ContractRow } from '../../store/contracts.ts';
import type { FilterState } from './state.ts';
import { mostBad } from './tally.ts';

/** What a contract says of one filter's clean topic. */
export interface Filtered extends Compiled {
  object: DataObject;
  /** The check of the share of bad records, and how many a window may hold. */
  check: PlannedCheck;
  most: number;
}

export function filteredIn({ to }: FilterBinding, contract: Contract, checks: PlannedCheck[]): Filtered {
  const objects = contract.objects.filter(({ physicalName, filter }) => physicalName === to && filter);
  const [object] = objects;
  const check = checks.find((each) => each.kind === 'filter' && each.object === object?.name);
  if (!object?.filter || !check)
    throw new Error(`${contract.id} has no object on the topic ${to} with the tripline setting filter.`);
  if (objects.length > 1) throw new Error(`Several objects of ${contract.id} ask for a filter into ${to}. Keep one.`);
  return { contract, checks, object, check, most: mostBad(object.filter.limit) };
}

/** By the stored version, with the relaxations that are in force. Rejects if the contract asks for no such filter. */
export async function filteredBy(runtime: Runtime, filter: FilterBinding, row?: ContractRow): Promise<Filtered> {
  if (!row?.digest || !row.breaker.policy.runnable)
    throw new Error(`The contract ${filter.contract} is not loaded, or is retired.`);
  if (row.profile.warehouse !== filter.warehouse)
    throw new Error(`The contract ${filter.contract} is not on the warehouse ${filter.warehouse}.`);
  const { contract, checks } = runtime.hooks.adjustChecks(await compile(runtime.store.db, row), row, runtime.now());
  return filteredIn(filter, contract, checks);
}

/** Whether a record that goes past the limit makes forwarding wait. A pause, as ever, ends no wait that has begun. */
export function waitsPastLimit(
  { id, severity }: Pick<PlannedCheck, 'id' | 'severity'>,
  breaker: Breaker,
  { stops, endedAt }: Pick<FilterState, 'stops' | 'endedAt'>,
  paused: boolean,
  now: number,
): boolean {
  if (severity !== 'error' || breaker.policy.reach === 'none' || endedAt !== undefined) return false;
  if (paused && stops.length === 0) return false;
  const allow = allowOf(breaker);
  const excuse = allow ? !allow.roles && allow.expiresAt > now && allow : breaker.incident?.released;
  return !(excuse && excuse.covers.some(({ check }) => check === id));
}
