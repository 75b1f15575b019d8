import { currentPause, findContracts } from '../store/contracts.ts';
import { placedBlocks, unsettledEnforcement } from '../store/enforcement.ts';
import { digest } from '../warehouse/versions.ts';
import { distinct, keysOf } from './barriers.ts';
import { isWithin } from './domains.ts';
import { viewPause } from './overview.ts';
import type { Runtime } from './runtime.ts';
import { seenOfPause } from './seen.ts';
import { viewContracts } from './status.ts';
import type { BrakesView } from './views.ts';

/** What the brakes withhold, and what a resume would do with it. With `domains`, other contracts are left out. */
export async function viewBrakes(runtime: Runtime, domains?: string[]): Promise<BrakesView> {
  const [{ db }, { maxBlocked }] = [runtime.store, runtime.config];
  const [pause, unsettled, placed] = await Promise.all([currentPause(db), unsettledEnforcement(db), placedBlocks(db)]);
  const braked = unsettled.filter(({ withheld }) => withheld);
  const rows = await findContracts(db, distinct(braked.map(({ contract_id }) => contract_id)));
  const visible = rows.filter(({ profile }) => isWithin(domains, profile.domain));
  const withheld = (await viewContracts(runtime, visible, domains))
    .flatMap(({ id, account }) => (account.brake ? { contract: id, resume: account.actions.resume } : []))
    .sort((a, b) => (a.contract < b.contract ? -1 : 1));
  const tables = keysOf(
    [...placed.map(({ block }) => block), ...braked.map((row) => row.withheld)].flatMap((each) => each?.tables ?? []),
  );
  return {
    pause: viewPause(pause),
    withheld,
    compete: braked.length > 1 && tables.length > (maxBlocked ?? Infinity),
    seen: `${seenOfPause(pause)}~${digest(withheld.map(({ contract, resume }) => [contract, resume?.brake]))}`,
  };
}
