import { activeSilences, type SilenceRow } from '../store/alerts.ts';
import { currentPause, listContracts } from '../store/contracts.ts';
import { enforcerFaults } from '../store/enforcement.ts';
import { failingNotifiers, waitingDeliveries } from '../store/outbox.ts';
import { listProblems } from '../store/sources.ts';
import type { Runtime } from './runtime.ts';
import type { OverviewView, SilenceView } from './views.ts';

export function viewSilence(row: SilenceRow): SilenceView {
  return { ...row, until: row.until.toISOString() };
}

/** What concerns no one contract. With `domains`, the files and silences of other domains are left out. */
export async function overview(runtime: Runtime, domains?: string[]): Promise<OverviewView> {
  const { db } = runtime.store;
  const [pause, problems, silences, waiting, failing, enforcers, own] = await Promise.all([
    currentPause(db),
    listProblems(db),
    activeSilences(db, runtime.now()),
    waitingDeliveries(db),
    failingNotifiers(db),
    enforcerFaults(db, runtime.config.enforcers.keys()),
    domains && listContracts(db, { domains }),
  ]);
  const visible = (contract: string | null): boolean => own?.some(({ id }) => id === contract) ?? true;
  return {
    pause: pause ? { ...pause, since: pause.since.toISOString(), until: pause.until?.toISOString() ?? null } : null,
    maxBlocked: runtime.config.maxBlocked ?? null,
    problems: problems.flatMap(({ file, contract_id: contract, message }) =>
      visible(contract) ? { file, contract, message } : [],
    ),
    silences: silences.filter(({ contract }) => contract === null || visible(contract)).map(viewSilence),
    enforcers: enforcers.map(({ name, fault, since }) => ({ name, fault, failingSince: since.toISOString() })),
    notifiers: [...runtime.config.notifiers.keys()].map((name) => ({
      name,
      waiting: waiting.get(name)?.count ?? 0,
      fault: failing.get(name)?.fault ?? null,
      failingSince: failing.get(name)?.since.toISOString() ?? null,
    })),
  };
}
