import { newBreaker } from '../../breaker/state.ts';
import { listContracts, lockContract, lockOrAddContract, type ContractRow } from '../../store/contracts.ts';
import { saveSchedules } from '../../store/schedules.ts';
import { deleteProblem, listProblems, saveProblem, saveVersion } from '../../store/sources.ts';
import { isAboutValues } from '../../store/store.ts';
import { deleteWatch } from '../../store/watches.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { groupBy } from '../../text/lists.ts';
import { clip } from '../../text/words.ts';
import { nextSlot, overdueAt } from '../../time/schedule.ts';
import { advance, blankContract } from '../advance.ts';
import { change } from '../change.ts';
import { freshRunJob } from '../jobs.ts';
import { keepSignals } from '../runs/signals.ts';
import type { Change, Runtime } from '../runtime.ts';
import type { BadFile, Inventory, Listing } from './inventory.ts';

/** Makes the store's contracts those of the folder. The contract of a bad file keeps its last good version. */
export async function syncContracts(runtime: Runtime, { listings, badFiles }: Inventory): Promise<void> {
  const rows = await listContracts(runtime.store.db);
  const byId = new Map(rows.map((row) => [row.id, row]));
  const refused: BadFile[] = [];
  for (const listing of listings.filter((each) => !isCurrent(byId.get(each.id), each))) {
    await change(runtime, (tx) => install(tx, runtime, listing)).catch((error: unknown) => {
      if (!isAboutValues(error)) throw error;
      const { id, file, profile } = listing;
      refused.push({
        id: byId.has(id) ? id : undefined,
        file,
        domain: profile.domain && clip(profile.domain, Infinity),
        message: `${file}: The store refuses it: ${describeError(error)}`,
      });
    });
  }

  const byFile = new Map(rows.map(({ file, id }) => [file, id]));
  const claims = groupBy(
    [...badFiles, ...rows.map(({ id, profile }) => ({ id, domain: profile.domain }))],
    ({ id }) => id,
  );
  // Whoever may see a contract sees its problems, so a file that only claims the id of another domain is not one.
  const isUncontested = ({ id, domain }: BadFile): boolean =>
    claims.get(id)?.every((each) => each.domain === domain) ?? true;
  const problems = [...badFiles, ...refused].map((bad) => ({
    ...bad,
    id: byFile.get(bad.file) ?? (isUncontested(bad) ? bad.id : undefined),
  }));
  await syncProblems(runtime, problems);

  const present = new Set([...listings, ...badFiles, ...problems].map(({ id }) => id));
  for (const { id, file } of rows) {
    if (file !== null && !present.has(id)) await change(runtime, (tx) => withdraw(tx, id));
  }
}

const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

function isCurrent(row: ContractRow | undefined, { digest, file, profile, policy }: Listing): boolean {
  return row?.digest === digest && row.file === file && same(row.profile, profile) && same(row.breaker.policy, policy);
}

async function install(tx: Change, { config, log }: Runtime, listing: Listing): Promise<void> {
  const { id, file, digest, profile, policy, source } = listing;
  let row = await lockOrAddContract(tx.db, blankContract(id, newBreaker(policy)));
  // Another worker may have got here first.
  if (isCurrent(row, listing)) return;
  // A move to another warehouse is an edit: nothing has been judged there.
  const edited = row.digest !== digest || row.file === null || row.profile.warehouse !== profile.warehouse;
  if (!edited) {
    await advance(tx, row, { type: 'edit', policy }, { file, profile });
    return;
  }

  await saveVersion(tx.db, { contract_id: id, digest, version: profile.version, source, loaded_at: tx.now });
  const action = row.file === null ? 'added' : 'edited';
  await tx.record({ action, contract: id, incident: row.incident_id, message: `Loaded version ${profile.version}.` });
  for (const warning of listing.warnings) log.warn({ contract: id }, warning);
  // A contract that has lost its tables keeps their names, for as long as it blocks them.
  const tables = listing.tables.length > 0 ? listing.tables : row.tables;
  const before = row;
  const edits = { file, digest, profile, tables, signals: keepSignals(row.signals, listing.checks) };
  row = await advance(tx, row, { type: 'edit', policy, checks: listing.checks }, edits);

  const schedules = listing.schedules.map((each) => ({
    ...each,
    contract_id: id,
    next_at: nextSlot(each, tx.now),
    overdue_at: overdueAt(each, tx.now),
  }));
  await saveSchedules(tx.db, id, schedules);
  await tx.hooks.onVersion(tx, before, row);
  if (policy.runnable) tx.enqueue([freshRunJob(config, row, 'edit')]);
  else await deleteWatch(tx.db, id);
}

async function withdraw(tx: Change, id: string): Promise<void> {
  const row = await lockContract(tx.db, id);
  if (!row?.file) return;
  await tx.record({
    action: 'removed',
    contract: id,
    incident: row.incident_id,
    message: "The contract's file is gone.",
  });
  const policy = { ...row.breaker.policy, runnable: false };
  await advance(tx, row, { type: 'edit', policy, checks: [] }, { file: null });
  await saveSchedules(tx.db, id, []);
  await deleteWatch(tx.db, id);
}

async function syncProblems(runtime: Runtime, badFiles: BadFile[]): Promise<void> {
  const known = new Map((await listProblems(runtime.store.db)).map((problem) => [problem.file, problem]));
  for (const { file, id = null, domain = null, message } of badFiles) {
    const last = known.get(file);
    const unchanged = last?.message === message && last.contract_id === id && last.domain === domain;
    known.delete(file);
    if (unchanged) continue;
    await change(runtime, async (tx) => {
      const news = await saveProblem(tx.db, { file, contract_id: id, domain, message });
      if (news) await tx.record({ action: 'invalid', contract: id, message, alarming: true });
    });
  }
  for (const { file, contract_id: contract } of known.values()) {
    await change(runtime, async (tx) => {
      const news = await deleteProblem(tx.db, file);
      const message = `${file === '.' ? 'The contract file' : file} is no longer a problem.`;
      if (news) await tx.record({ action: 'mended', contract, message });
    });
  }
}
