import type { PlannedCheck } from '../checks/kind.ts';
import { planToRun } from '../checks/run/plan.ts';
import { parseContract } from '../contract/load.ts';
import type { Contract } from '../contract/model.ts';
import { InputError } from '../contract/problem.ts';
import type { ContractRow } from '../store/contracts.ts';
import type { Db } from '../store/schema.ts';
import { sourceOf } from '../store/sources.ts';

export interface Compiled {
  contract: Contract;
  checks: PlannedCheck[];
}

const cache = new Map<string, { digest: string; contract: Contract }>();

/** The version of a contract that the store holds. Runs use it, not the file, so every worker judges alike. */
export async function compile(db: Db, { id, file, digest }: ContractRow): Promise<Compiled> {
  if (digest === null) throw new Error(`No version of ${id} has been loaded.`);
  const cached = cache.get(id);
  if (cached?.digest === digest) return plannedOnDemand(cached.contract);
  const contract = parseContract(await sourceOf(db, id, digest), file ?? id);
  // Planning may refuse a contract, and does so here or never.
  const checks = planToRun(contract);
  cache.set(id, { digest, contract });
  return { contract, checks };
}

/** Gives the error for a stored text that this release refuses, or that was loaded as retired and cannot be planned. */
export function orUnreadable<Read>(reading: Promise<Read>): Promise<Read | InputError> {
  return reading.catch((error: unknown) => {
    if (error instanceof InputError) return error;
    throw error;
  });
}

/** Undefined if no version has been loaded, or it is unreadable. */
export async function readableCompiled(db: Db, row: ContractRow): Promise<Compiled | undefined> {
  if (row.digest === null) return undefined;
  const compiled = await orUnreadable(compile(db, row));
  return compiled instanceof InputError ? undefined : compiled;
}

export async function readableContract(db: Db, row: ContractRow): Promise<Contract | undefined> {
  return (await readableCompiled(db, row))?.contract;
}

/** A plan is larger than its contract and far quicker to make, so a worker keeps none between runs. */
function plannedOnDemand(contract: Contract): Compiled {
  let checks: PlannedCheck[] | undefined;
  return {
    contract,
    get checks() {
      return (checks ??= planToRun(contract));
    },
  };
}
