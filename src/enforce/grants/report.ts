import { tableLabel, type TableName } from '../../warehouse/warehouse.ts';
import type { Preview, Report } from '../enforcer.ts';
import { about, byReason, list } from '../sentences.ts';
import { sorted } from '../spared.ts';

interface Blocked {
  held: TableName[];
  missing: TableName[];
  /** The engine's word for someone who connects. */
  reader: 'login' | 'user';
  /** The views that fail even for the checks, because their owner is shut out. */
  stalled?: TableName[];
  /** Further sentences. */
  remarks?: string[];
}

/** The exposure has been through `doubtingWriters`, so a block that spares every reader as a writer is `partial`. */
export function describeBlock(
  { held, missing, reader, stalled = [], remarks = [] }: Blocked,
  exposure: Preview,
): Report {
  const { blocked, unblockable } = exposure;
  const whom = blocked.length > 0 ? `Shut ${list(blocked)} out of` : `No ${reader} was shut out of`;
  const sentences = [
    ...about('Still able to read:', byReason(unblockable)),
    ...about('Not blocked until it exists:', missing.map(tableLabel)),
    ...about(whom, held.map(tableLabel)),
    ...about('These views fail even for the checks, as their owners are shut out:', stalled.map(tableLabel)),
    ...remarks,
  ];
  const unfinished = missing.length > 0 ? 'pending' : 'enforced';
  return {
    status: unblockable.length > 0 ? 'partial' : unfinished,
    detail: sentences.join(' '),
    blocked,
    ...(stalled.length > 0 && { stalled: stalled.map(({ schema, name }) => ({ schema, name })) }),
  };
}

/** A preview's `strangers`, which it has only if there are any. */
export function strangersAmong(exempt: string[], sparesReader: (name: string) => boolean): Pick<Preview, 'strangers'> {
  const strangers = exempt.filter((name) => !sparesReader(name));
  return strangers.length > 0 ? { strangers } : {};
}

interface Released {
  owed: { relation: TableName }[];
  restored: { relation: TableName }[];
  /** Those that other contracts hold. */
  shut: { relation: TableName; after: { claims: { contract: string }[] } }[];
  /** Further sentences. */
  remarks: string[];
  /** Who could read before the contract's block and cannot now, and the tables that they lost. */
  lost?: { contract: string; readers: string[]; tables: TableName[] };
}

export function describeRelease({ owed, restored, shut, remarks, lost }: Released): Report {
  const labels = (changes: Released['owed']): string[] => changes.map(({ relation }) => tableLabel(relation));
  const heldBy = [...new Set(shut.flatMap(({ after }) => after.claims.map(({ contract }) => contract)))];
  const readers = sorted(lost?.readers ?? []);
  const short = readers.length > 0 ? (lost?.tables ?? []).map(tableLabel) : [];
  const whole = labels(restored).filter((label) => !short.includes(label));
  const sentences = [
    ...about(`Could read ${list(short)} before the block, and cannot now:`, readers),
    ...(lost && readers.length > 0 ? [`"tripline grants ${lost.contract} --give-back" gives that back.`] : []),
    ...about('Its grants are held until it exists again, or they are forgotten:', labels(owed)),
    ...about('Restored the grants on', whole),
    ...about('Still blocked by another contract:', labels(shut)),
    ...remarks,
  ];
  return {
    status: owed.length > 0 ? 'pending' : 'enforced',
    detail: sentences.join(' ') || 'No grants were held.',
    ...(readers.length > 0 && { lost: readers }),
    ...(heldBy.length > 0 && { heldBy }),
  };
}
