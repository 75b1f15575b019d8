import { isDeepStrictEqual } from 'node:util';
import { accessOf, wantOfIncident } from '../../breaker/access.ts';
import { FORGOTTEN_INCIDENT, type UpstreamHold } from '../../breaker/state.ts';
import { advance } from '../../loop/advance.ts';
import { change } from '../../loop/change.ts';
import { datesOf } from '../../loop/runs/versions.ts';
import type { Change, Runtime } from '../../loop/runtime.ts';
import type { Condition } from '../../store/alerts.ts';
import { findContracts, lockContract, type ContractRow } from '../../store/contracts.ts';
import { saveHolding } from '../../store/incidents.ts';
import { getOrAdd, listNames } from '../../text/lists.ts';
import { quantity } from '../../text/words.ts';
import { MINUTE } from '../../time/duration.ts';
import { currentFeeds } from './graph.ts';
import { feedersBelow, holdsStill, spread, type Fed, type Source } from './spread.ts';
import {
  contractsDownstream,
  hasLineage,
  heldContracts,
  lockHolds,
  spreadingIncidents,
  type Downstream,
  type Spreading,
} from './store.ts';

/** The rerun that repairs a table has mostly rebuilt those below it by then. */
const REBUILD_GRACE = 2 * MINUTE;

/** Whether a looser limit excused the bad rows is for the fault to say. */
const CLEARED: Spreading['resolution'][] = ['repaired', 'relaxed', 'edited'];

/** The bad data of an incident, unless there is none or a person has let it through. */
export function sourceOf({ id, contract_id, fault, resolved_at, resolution, breaker }: Spreading): Source | undefined {
  if (!fault || fault.excused) return undefined;
  const blocks = resolved_at ? CLEARED.includes(resolution) : accessOf(wantOfIncident(breaker)) === 'blocked';
  const until = fault.repairedAt ?? resolved_at?.getTime() ?? Infinity;
  return blocks ? { contract: contract_id, incident: id, from: fault.good.at, until } : undefined;
}

/** Holds the contracts that bad data has reached, and lets go of those that are rid of it. */
export async function settleHolds(
  runtime: Runtime,
  leads = (): Promise<boolean> => Promise.resolve(true),
): Promise<void> {
  const { db } = runtime.store;
  const [incidents, held] = await Promise.all([spreadingIncidents(db), heldContracts(db)]);
  const mayHold = incidents.some(({ holding }) => holding > 0) || (incidents.length > 0 && (await hasLineage(db)));
  if ((!mayHold && held.length === 0) || !(await leads())) return;
  await change(runtime, async (tx) => {
    await lockHolds(tx.db);
    await settle(tx);
  });
}

async function settle(tx: Change): Promise<void> {
  const [incidents, held] = [await spreadingIncidents(tx.db), await heldContracts(tx.db)];
  const feeds = await currentFeeds(tx.db, tx.config);
  const sources = incidents.flatMap((incident) => {
    const source = sourceOf(incident);
    return source ? { incident, source, feeders: feedersBelow(source.contract, feeds) } : [];
  });
  const ids = new Set([...held.map(({ id }) => id), ...sources.flatMap(({ feeders }) => [...feeders.keys()])]);
  const contracts = new Map((await contractsDownstream(tx.db, [...ids])).map((row) => [row.id, fedOf(row)]));

  const wanted = new Map<string, UpstreamHold[]>();
  for (const [id, fed] of contracts) {
    const adopted = fed.upstream?.filter((hold) => hold.incident === FORGOTTEN_INCIDENT && holdsStill(hold, fed));
    if (adopted?.length) wanted.set(id, adopted);
  }
  const standing = new Map<Spreading, string[]>();
  for (const { incident, source, feeders } of sources) {
    const own = held.filter(({ upstream }) => upstream.some((hold) => hold.incident === incident.id));
    const concerned = [...feeders.keys(), ...own.map(({ id }) => id)];
    const holds = [...spread(source, feeders, concerned, contracts, tx.now.getTime())];
    const still = holds.filter(([, { ended }]) => !ended).map(([id]) => id);
    standing.set(incident, still);
    // The last ones are kept for a turn, so that their contracts learn how they ended.
    if (incident.resolved_at === null || still.length + incident.holding > 0)
      for (const [id, hold] of holds) getOrAdd(wanted, id, () => []).push(hold);
  }

  // Contracts are locked in the order of their ids, and before their incidents.
  const moving = [...contracts].filter(([id, { upstream }]) => !isDeepStrictEqual(upstream, wanted.get(id)));
  const telling = incidents.filter((incident) => incident.holding !== (standing.get(incident)?.length ?? 0));
  const locked = new Map<string, ContractRow | undefined>();
  for (const id of [...moving.map(([id]) => id), ...telling.map(({ contract_id }) => contract_id)].sort())
    locked.set(id, await lockContract(tx.db, id));
  // A person may have cleared one meanwhile. The next turn takes that in.
  if (moving.some(([id, { upstream }]) => !isDeepStrictEqual(locked.get(id)?.breaker.upstream, upstream))) return;
  for (const [id] of moving) {
    const row = locked.get(id);
    if (row) await advance(tx, row, { type: 'holds', holds: wanted.get(id) ?? [] });
  }
  for (const incident of telling) {
    const rows = await findContracts(tx.db, standing.get(incident) ?? []);
    await tell(tx, incident, rows, locked.get(incident.contract_id)?.profile.domain);
  }
}

function fedOf({ policy, loading, loaded, upstream, reads, seen }: Downstream): Fed {
  return {
    enforces: policy.runnable && policy.reach !== 'none',
    tables: reads && seen ? datesOf(reads, seen.tables, true) : [undefined],
    loading: loading ?? undefined,
    loaded: loaded ?? undefined,
    upstream: upstream ?? undefined,
  };
}

/** Whoever may see the incident reads its timeline, so it names no contract of another domain. */
async function tell(
  tx: Change,
  { id, contract_id }: Spreading,
  held: ContractRow[],
  domain: string | undefined,
): Promise<void> {
  await saveHolding(tx.db, id, held.length);
  const named = held.filter(({ profile }) => profile.domain === domain).map((row) => row.id);
  const others = held.length - named.length;
  const names = listNames([
    ...named.sort(),
    ...(others > 0 ? [`${quantity(others, 'contract')} of another domain`] : []),
  ]);
  const message =
    held.length > 0
      ? `Held downstream until they are rebuilt after the repair: ${names}.`
      : 'Nothing downstream is held any more.';
  await tx.record({ action: 'holding', contract: contract_id, incident: id, message });
}

/** An incident's own alert ends with its repair, so the tables that nobody has rebuilt get another. */
export async function unrebuilt({ db, now }: Change): Promise<Condition[]> {
  const over = (await spreadingIncidents(db)).filter(
    ({ resolved_at }) => resolved_at && Number(now) - Number(resolved_at) >= REBUILD_GRACE,
  );
  const held = await heldContracts(db);
  return [FORGOTTEN_INCIDENT, ...over.map(({ id }) => id)].flatMap((id): Condition[] => {
    const contracts = held
      .filter(({ upstream }) => upstream.some((hold) => hold.incident === id && !hold.ended))
      .map((row) => row.id);
    if (contracts.length === 0) return [];
    const notes = [
      `They were built from bad data: ${listNames(contracts)}.`,
      'Rebuild them in an announced load. If their rows are good as they are, run: tripline override CONTRACT clear --only hold',
    ];
    const news = id === FORGOTTEN_INCIDENT ? 'The store was lost, and' : `Incident ${id} is repaired, but`;
    const title = `${news} ${quantity(contracts.length, 'contract')} downstream ${contracts.length === 1 ? 'is' : 'are'} still blocked`;
    return [{ topic: `holds:${id}`, kind: 'block', severity: 'warning', title, notes, contracts }];
  });
}
