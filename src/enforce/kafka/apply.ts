import { isDeepStrictEqual } from 'node:util';
import type { Acl } from '../../kafka/acls.ts';
import { readBack } from './brokers.ts';
import { aclOf, keyOf, type Entry, type Made } from './ledger.ts';
import { EVERYONE } from './plan.ts';
import type { Session, Survey, TopicPlan } from './survey.ts';

/** What a topic lacks, and what it has of Tripline's and should not. An ACL that someone else made is in neither. */
export function changesOf({ ledger }: Session, { topic, wanted, existing }: TopicPlan): { add: Made[]; drop: Made[] } {
  const [present, kept] = [new Set(existing.map(keyOf)), new Set(wanted.map(aclOf).map(keyOf))];
  return {
    add: wanted.filter((made) => !present.has(keyOf(aclOf(made)))),
    drop: ledger.made(topic).filter((made) => !kept.has(keyOf(aclOf(made)))),
  };
}

/** The hold is the first thing written and the last deleted, so that whatever a crash leaves is found again. */
export async function apply(session: Session, contract: string, { hold, plans }: Survey): Promise<void> {
  const { client, ledger } = session;
  const entry = (each: Entry): Acl => ledger.aclFor(each);
  const add = (some: Made[]): Promise<void> => client.createAcls(some.flatMap((made) => [entry(made), aclOf(made)]));
  const drop = (some: Made[]): Promise<void> => client.deleteAcls(some.flatMap((made) => [aclOf(made), entry(made)]));

  const stored = ledger.holds().get(contract);
  const isSame = hold && stored && isDeepStrictEqual(JSON.parse(entry(hold).name), JSON.parse(entry(stored).name));
  const current = hold && (isSame ? stored : { ...hold, turn: hold.turn + 1 });
  const kept: Entry[] = [...(current ? [current] : []), ...plans.flatMap(({ start }) => start ?? [])];
  await client.createAcls(kept.filter((each) => !ledger.entries.includes(each)).map(entry));

  const dropped: Made[] = [];
  for (const plan of plans) {
    const changes = changesOf(session, plan);
    // A broker takes in ACLs one by one. On a topic that is open for want of any, a bridge keeps producers in meanwhile.
    const isOpen =
      plan.foreign.length === 0 && [...changes.add, ...changes.drop].some(({ principal }) => principal === EVERYONE);
    const bridge: Made[] = isOpen
      ? [{ kind: 'made', topic: plan.topic, principal: EVERYONE, operation: 'ALL', permission: 'ALLOW' }]
      : [];
    await add(bridge);
    await add(changes.add);
    await drop(changes.drop.filter(({ operation }) => !isOpen || operation !== 'ALL'));
    await drop(bridge);
    dropped.push(...changes.drop, ...bridge);
  }

  const spent = ledger.entries.filter((each) => {
    if (kept.includes(each) || each.kind === 'made') return false;
    return each.kind === 'hold' ? each.contract === contract : plans.some(({ topic }) => topic === each.topic);
  });
  const wanted = plans.flatMap((plan) => plan.wanted.map(aclOf));
  await readBack(client, [...wanted, ...kept.map(entry)], dropped.map(aclOf));
  await client.deleteAcls(spent.map(entry));
  await readBack(client, [], spent.map(entry));
}
