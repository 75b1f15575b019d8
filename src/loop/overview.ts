import { activeSilences, type SilenceRow } from '../store/alerts.ts';
import { currentPause, findContracts, listContracts, type Pause } from '../store/contracts.ts';
import { enforcerFaults } from '../store/enforcement.ts';
import { failingNotifiers, waitingDeliveries } from '../store/outbox.ts';
import type { Db } from '../store/schema.ts';
import { listProblems, type ProblemRow } from '../store/sources.ts';
import { isWithin } from './domains.ts';
import type { Runtime } from './runtime.ts';
import type { OverviewView, SilenceView } from './views.ts';

export function viewSilence(row: SilenceRow): SilenceView {
  return { ...row, until: row.until.toISOString() };
}

/** The files of these domains, and the silences that reach one of their contracts. */
async function within(
  db: Db,
  domains: string[],
  problems: ProblemRow[],
  silences: SilenceRow[],
): Promise<{ problems: ProblemRow[]; silences: SilenceRow[] }> {
  const ids = [...problems.map(({ contract_id }) => contract_id), ...silences.map(({ contract }) => contract)];
  const named = await findContracts(
    db,
    ids.filter((id) => id !== null),
  );
  const own = new Set(named.flatMap(({ id, profile }) => (isWithin(domains, profile.domain) ? id : [])));
  const reaches = async ({ contract, owner, tag }: SilenceRow): Promise<boolean> => {
    if (contract !== null) return own.has(contract);
    if (owner === null && tag === null) return true;
    return (
      (await listContracts(db, { domains, owner: owner ?? undefined, tag: tag ?? undefined, limit: 1 })).length > 0
    );
  };
  const reaching = await Promise.all(silences.map(reaches));
  return {
    problems: problems.filter((each) => own.has(each.contract_id ?? '') || isWithin(domains, each.domain ?? undefined)),
    silences: silences.filter((_, at) => reaching[at]),
  };
}

export function viewPause(pause: Pause | undefined): OverviewView['pause'] {
  return pause ? { ...pause, since: pause.since.toISOString(), until: pause.until?.toISOString() ?? null } : null;
}

/** What concerns no one contract. With `domains`, the files and silences of other domains are left out. */
export async function overview(runtime: Runtime, domains?: string[]): Promise<OverviewView> {
  const { db } = runtime.store;
  const [pause, problems, silences, waiting, failing, enforcers] = await Promise.all([
    currentPause(db),
    listProblems(db),
    activeSilences(db, runtime.now()),
    waitingDeliveries(db),
    failingNotifiers(db),
    enforcerFaults(db, runtime.config.enforcers.keys()),
  ]);
  const seen = domains ? await within(db, domains, problems, silences) : { problems, silences };
  return {
    pause: viewPause(pause),
    maxBlocked: runtime.config.maxBlocked ?? null,
    problems: seen.problems.map(({ file, contract_id: contract, message }) => ({ file, contract, message })),
    silences: seen.silences.map(viewSilence),
    enforcers: enforcers.map(({ name, fault, since }) => ({ name, fault, failingSince: since.toISOString() })),
    notifiers: [...runtime.config.notifiers.keys()].map((name) => ({
      name,
      waiting: waiting.get(name)?.count ?? 0,
      fault: failing.get(name)?.fault ?? null,
      failingSince: failing.get(name)?.since.toISOString() ?? null,
    })),
  };
}
