import { tableLabel } from '../../warehouse/warehouse.ts';
import type { Preview, Report } from '../enforcer.ts';
import { about, byReason, list } from '../sentences.ts';
import type { Change } from './plan.ts';
import type { Survey } from './survey.ts';

const labels = (changes: Change[]): string[] => changes.map(({ relation }) => tableLabel(relation));

/** Nobody claims it any more, but its grants cannot be given back while it does not exist. */
export const isOwed = ({ after }: Change): boolean => after.claims.length === 0 && after.taken.length > 0;

export function blockReport({ routes, missing }: Survey, { blocked, unblockable }: Preview): Report {
  const held = routes.filter(({ isInScope, relation }) => isInScope && relation.columns.length > 0);
  const sentences = [
    ...about('Still able to read:', byReason(unblockable)),
    ...about('Not blocked until it exists:', missing.map(tableLabel)),
    ...about(
      blocked.length > 0 ? `Shut ${list(blocked)} out of` : 'No login was shut out of',
      held.map(({ relation }) => tableLabel(relation)),
    ),
  ];
  const unfinished = missing.length > 0 ? 'pending' : 'enforced';
  return { status: unblockable.length > 0 ? 'partial' : unfinished, detail: sentences.join(' '), blocked };
}

export function releaseReport({ changes }: Survey): Report {
  const owed = changes.filter(isOwed);
  const shut = changes.filter(({ after }) => after.claims.length > 0);
  const opened = changes.filter((change) => !owed.includes(change) && !shut.includes(change));
  const holders = shut.flatMap(({ after }) => after.claims.map(({ contract }) => contract));
  const sentences = [
    ...about('Its grants are held until it exists again, or they are forgotten:', labels(owed)),
    ...about('Restored the grants on', labels(opened)),
    ...about(`Still blocked by ${list(holders)}:`, labels(shut)),
    ...about(
      'Skipped, as dropped or renamed during the block:',
      opened.flatMap(({ after }) => after.dropped),
    ),
  ];
  return { status: owed.length > 0 ? 'pending' : 'enforced', detail: sentences.join(' ') || 'No grants were held.' };
}
