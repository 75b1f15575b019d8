import { isWithin } from '../../loop/domains.ts';
import { demandContract, Refusal, type Runtime } from '../../loop/runtime.ts';
import { findContracts, listContracts, type ContractRow } from '../../store/contracts.ts';
import type { Period } from '../../store/spells.ts';
import { tableKey } from '../../warehouse/names.ts';
import { readHealth } from './health.ts';
import { firstLoadedAt } from './store.ts';
import { uncoveredTables } from './uncovered.ts';
import type { ReliabilityView, ReportView } from './views.ts';

interface ReportRequest extends Period {
  owner?: string;
  domains?: string[];
  schemas: ReportView['schemas'];
}

const isLive = ({ file, profile }: ContractRow): boolean => file !== null && profile.status !== 'retired';

export async function healthReport(runtime: Runtime, request: ReportRequest): Promise<ReportView> {
  const [{ db }, { config }] = [runtime.store, runtime];
  const { owner, domains, schemas } = request;
  const [listed, health] = await Promise.all([listContracts(db), readHealth(runtime, request)]);
  const live = listed.filter(isLive);
  // Deleting a contract does not take its breaches out of the period.
  const past = new Set(health.contracts);
  for (const { id } of live) past.delete(id);
  const rows = [...live, ...(await findContracts(db, [...past]))]
    .filter(({ profile }) => isWithin(domains, profile.domain))
    .filter(({ profile }) => owner === undefined || profile.owners.includes(owner))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  if (owner !== undefined && rows.length === 0) throw new Refusal('unknown', `No contract has the owner "${owner}".`);

  const owned = new Map<string | null, ContractRow[]>();
  for (const row of rows) {
    const names = owner === undefined ? [...new Set(row.profile.owners)] : [owner];
    for (const name of names.length > 0 ? names : [null]) if (!owned.get(name)?.push(row)) owned.set(name, [row]);
  }

  const tablesWithoutContract = [...config.warehouses.values()].flatMap((binding) => {
    const here = ({ profile }: ContractRow): boolean => profile.warehouse === binding.name;
    const own = rows.filter(isLive).filter(here);
    // Two warehouses of the config that share an enforcer are one place.
    const near = (row: ContractRow): boolean =>
      here(row) || row.profile.enforcers.some((name) => binding.enforcers.includes(name));
    const covered = new Set(live.filter(near).flatMap(({ tables }) => tables.map(tableKey)));
    return own.length > 0 || schemas === 'all' ? [uncoveredTables(binding, own, covered, schemas === 'all')] : [];
  });
  return {
    ...health.period,
    owners: [...owned]
      .sort(([a], [b]) => (a === null ? 1 : b === null || a < b ? -1 : 1))
      .map(([name, own]) => ({
        owner: name,
        ...health.of(own),
        contracts: own.map(health.ofContract),
      })),
    contractsWithoutOwner: (owned.get(null) ?? []).filter(isLive).map(({ id }) => id),
    schemas,
    tablesWithoutContract: await Promise.all(tablesWithoutContract),
  };
}

/** How one contract has done. It reads only the store. */
export async function reliability(runtime: Runtime, id: string, period: Period): Promise<ReliabilityView> {
  const row = await demandContract(runtime.store.db, id);
  const [health, added] = await Promise.all([readHealth(runtime, period, row), firstLoadedAt(runtime.store.db, id)]);
  const addedAt = added && added > period.from ? added.toISOString() : null;
  return { ...health.period, addedAt, ...health.ofContract(row) };
}
