import { tableLabel } from '../../warehouse/warehouse.ts';
import type { Preview, Report } from '../enforcer.ts';
import { about, byReason, list } from '../sentences.ts';
import { without } from './grant.ts';
import type { Change, Plan } from './plan.ts';
import type { Survey } from './survey.ts';

const labels = (changes: Change[]): string[] => changes.map(({ relation }) => tableLabel(relation));

export function blockReport({ missing }: Survey, { changes }: Plan, { blocked, unblockable }: Preview): Report {
  const held = labels([...changes.values()].filter((change) => change.isHeld && change.obstacle === undefined));
  const whom = blocked.length > 0 ? `Shut ${list(blocked)} out of` : 'No login was shut out of';
  const sentences = [
    ...about('Still able to read:', byReason(unblockable)),
    ...about('Not blocked until it exists:', missing.map(tableLabel)),
    ...about(whom, held),
  ];
  const unfinished = missing.length > 0 ? 'pending' : 'enforced';
  return { status: unblockable.length > 0 ? 'partial' : unfinished, detail: sentences.join(' '), blocked };
}

export function releaseReport({ roles, rows }: Survey, plan: Plan): Report {
  const changes = [...plan.changes.values()];
  const opened = changes.filter(({ entry }) => entry.claims.length === 0);
  const shut = changes.filter(({ entry, obstacle }) => entry.claims.length > 0 && obstacle === undefined);
  const holders = shut.flatMap(({ entry }) => entry.claims.map(({ contract }) => contract));
  const dropped = opened.flatMap(({ entry }) => entry.dropped);
  const regranted = opened
    .flatMap(({ original, wanted }) => without(original, wanted))
    .map(({ grantee }) => roles.nameOf(grantee));
  const gone = rows.filter(({ relation }) => relation === null).map(tableLabel);
  const sentences = [
    ...about('Restored the grants on', labels(opened)),
    ...about(`Still blocked by ${list(holders)}:`, labels(shut)),
    ...about('Skipped, as dropped during the block:', dropped),
    ...about('Granted by the owner, as the first grantor no longer can:', regranted),
    ...about('Dropped or rebuilt during the block, so its old grants are void:', gone),
  ];
  return { status: 'enforced', detail: sentences.join(' ') || 'No grants were held.' };
}
