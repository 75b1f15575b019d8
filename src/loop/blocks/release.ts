import { setTimeout } from 'node:timers/promises';
import { accessOf } from '../../breaker/access.ts';
import type { Config } from '../../config/config.ts';
import type { Enforcer, Report } from '../../enforce/enforcer.ts';
import { findContract, listContracts, type ContractRow } from '../../store/contracts.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { send } from '../advance.ts';
import { Refusal, type Runtime } from '../runtime.ts';

const mayBlock = ({ breaker, want }: ContractRow): boolean =>
  breaker.override !== undefined || accessOf(want) === 'blocked';

/** Tells the breakers of one contract, or of all, that they are released. Returns those that it changed. */
export async function recordRelease(runtime: Runtime, contract: string | undefined, actor: string): Promise<string[]> {
  const { db } = runtime.store;
  const rows = contract === undefined ? await listContracts(db) : [await findContract(db, contract)];
  const released: string[] = [];
  for (const row of rows) {
    if (!row) throw Refusal.unknownContract(contract ?? '');
    if (mayBlock(row)) released.push((await send(runtime, row.id, { type: 'release', actor })).id);
  }
  return released;
}

export interface Released extends Report {
  enforcer: string;
  /** Undefined when the enforcer could not even be asked what it holds. */
  contract?: string;
}

/** Asks again for as long as the engine says that it is on its way. */
export async function seenThrough(first: Report, request: () => Promise<Report>): Promise<Report> {
  let report = first;
  while (report.retryIn !== undefined) report = await setTimeout(report.retryIn).then(request);
  // An engine names them only while it still has the contract's own hold.
  return { ...(first.heldBy && { heldBy: first.heldBy }), ...report };
}

const failure = (error: unknown): Report => ({ status: 'failed', detail: describeError(error) });

/** Does `work` at all the enforcers at once. It needs no store, and a failure at one stops no other. */
export async function atEachEnforcer(
  config: Config,
  work: (enforcer: Enforcer) => Promise<Omit<Released, 'enforcer'>[]>,
): Promise<Released[]> {
  const outcomes = [...config.enforcers.values()].map(async ({ name, enforcer }) => {
    const reports = await work(enforcer).catch((error: unknown) => [failure(error)]);
    return reports.map((report) => ({ enforcer: name, ...report }));
  });
  return (await Promise.all(outcomes)).flat();
}

/** Gives back what the enforcers themselves record as held. */
export function releaseHolds(config: Config, contract: string | undefined): Promise<Released[]> {
  return atEachEnforcer(config, async (enforcer) => {
    const holds = (await enforcer.held()).filter((hold) => contract === undefined || hold.contract === contract);
    const release = (id: string): Promise<Report> => enforcer.release(id).catch(failure);
    // All are asked for before any is waited for.
    const asked = new Map<string, Report>();
    for (const hold of holds) asked.set(hold.contract, await release(hold.contract));
    const released = [];
    for (const [id, first] of asked) {
      const report = first.retryIn === undefined ? first : { heldBy: first.heldBy, ...(await release(id)) };
      released.push({ contract: id, ...(await seenThrough(report, () => release(id))) });
    }
    return released;
  });
}
