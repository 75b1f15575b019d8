import { Gauge, Registry } from 'prom-client';
import { accessOf } from '../breaker/access.ts';
import { phaseOf } from '../breaker/state.ts';
import { listContracts } from '../store/contracts.ts';
import { unsettledEnforcement } from '../store/enforcement.ts';
import { currentPause } from '../store/pause.ts';
import { listProblems } from '../store/sources.ts';
import type { Runtime } from './runtime.ts';

/** What holds for the whole fleet, read from the store. Every replica gives the same, so aggregate with `max`. */
export async function fleetMetrics({ store: { db } }: Runtime): Promise<string> {
  const registry = new Registry();
  const gauge = (name: string, help: string, labelNames: string[] = []): Gauge =>
    new Gauge({ name: `tripline_${name}`, help, labelNames, registers: [registry] });

  const facts = await Promise.all([
    listContracts(db),
    unsettledEnforcement(db),
    listProblems(db),
    currentPause(db),
  ]).catch(() => undefined);
  gauge('store_up', 'Whether the store can be reached.').set(Number(facts !== undefined));
  if (!facts) return registry.metrics();

  const [contracts, enforcement, problems, pause] = facts;
  const tripped = gauge('contract_tripped', 'Whether the contract has an open incident.', ['contract']);
  const blocked = gauge('contract_blocked', 'Whether the contract wants its tables blocked.', ['contract']);
  const blind = gauge('contract_blind', 'Whether some checks of the contract cannot run.', ['contract']);
  for (const { id: contract, breaker, want } of contracts) {
    tripped.set({ contract }, Number(phaseOf(breaker) !== 'healthy'));
    blocked.set({ contract }, Number(accessOf(want) === 'blocked'));
    blind.set({ contract }, Number(breaker.blind !== undefined));
  }
  const unconfirmed = gauge('enforcement_unconfirmed', 'Blocks and restores that do not hold in full.', [
    'enforcer',
    'status',
  ]);
  for (const { enforcer, status } of enforcement) if (status !== 'enforced') unconfirmed.inc({ enforcer, status });
  gauge('invalid_files', 'Contract files that cannot be used.').set(problems.length);
  gauge('paused', 'Whether new automatic blocks are withheld.').set(Number(pause !== undefined));
  return registry.metrics();
}
