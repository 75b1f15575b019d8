import type { KafkaRecord } from '../../kafka/records.ts';
import { MINUTE, SECOND } from '../../time/duration.ts';

/** A share of bad records is of this many of a partition's latest. Those before its first count as good. */
export const WINDOW = 1000;
/** A partition that is past the limit starts afresh after this many good records in a row, or this long without a bad one. */
const MENDED = { records: 100, time: 10 * MINUTE };
/** A burst that is let through and over at once still fails the check for this long, so that people hear of it. */
const SHORTEST_BREACH = 15 * SECOND;

/** What a filter has done with one partition. It is committed with the partition's offset, so it is exact. */
export interface Tally {
  /** The raw topic's. */
  topicId: string;
  forwarded: number;
  dead: number;
  /** Of the dead letters: those that were about to expire while they could not be judged. */
  unjudged: number;
  /** Offsets that were deleted before they were read. */
  lost: number;
  /** For each bad record in the window, oldest first: how many have been judged after it. */
  bad: number[];
  /** When a bad record was last let past the limit. */
  overAt?: number;
  /** The timestamp of the last record. */
  at?: number;
}

export function newTally(topicId: string): Tally {
  return { topicId, forwarded: 0, dead: 0, unjudged: 0, lost: 0, bad: [] };
}

/** A broker keeps 4 KB with an offset, so the window is a bit for each record. */
export function toNote({ bad, ...rest }: Tally): string {
  return JSON.stringify({ ...rest, bad: bad.reduce((bits, age) => bits | (1n << BigInt(age)), 0n).toString(16) });
}

/** Undefined for an offset that a person has set. */
export function fromNote(note: string): Tally | undefined {
  if (!note.startsWith('{"topicId":')) return undefined;
  const { bad, ...rest } = JSON.parse(note) as Omit<Tally, 'bad'> & { bad: string };
  const bits = Array.from(BigInt(`0x${bad}`).toString(2));
  return { ...rest, bad: bits.flatMap((bit, at) => (bit === '1' ? bits.length - 1 - at : [])) };
}

/** How many bad records a window may hold, for a limit in percent. */
export const mostBad = (limit: string): number => Math.floor((Number(limit) * WINDOW) / 100 + 1e-9);

/** Until when a partition that was let past the limit fails the check, if no more records come. */
export function overUntil({ overAt, bad }: Pick<Tally, 'overAt' | 'bad'>, most: number): number {
  return overAt === undefined ? 0 : overAt + (bad.length > most ? MENDED.time : SHORTEST_BREACH);
}

/** What is wrong with a record. */
export interface Fault {
  checks: string[];
  /** For one that could not be decoded or judged. It holds no value of the record. */
  reason?: string;
}

export interface Terms {
  /** From `mostBad`. */
  most: number;
  /** Whether to stop at a record that would go past it. */
  waits: boolean;
  /** Whether the partition is waiting already, so that time alone must not mend it. */
  waiting: boolean;
  now: number;
}

export interface Sorted {
  tally: Tally;
  good: KafkaRecord[];
  bad: [KafkaRecord, Fault][];
  /** The record before which it stopped. */
  stop?: [KafkaRecord, Fault];
}

/** Parts one partition's next records. It goes record by record, so how they were batched makes no difference. */
export function sort(before: Tally, records: KafkaRecord[], faults: Map<KafkaRecord, Fault>, terms: Terms): Sorted {
  const { most, waits, waiting, now } = terms;
  const sorted: Sorted = { tally: { ...before }, good: [], bad: [] };
  const { tally } = sorted;
  const isForgiven = !waiting && before.bad.length > most && now >= overUntil(before, most);
  // Records are numbered from 1, and those of earlier batches from 0 down.
  let places = isForgiven ? [] : before.bad.map((age) => -age);
  let judged = 0;
  for (const record of records) {
    const fault = faults.get(record);
    if (fault ?? record.value) {
      const leaves = places[0] === judged + 1 - WINDOW;
      const isPast = fault !== undefined && places.length - Number(leaves) >= most;
      if (isPast && waits) {
        sorted.stop = [record, fault];
        break;
      }
      judged++;
      if (leaves) places.shift();
      if (isPast) tally.overAt = now;
      if (fault) places.push(judged);
      else if (places.length > most && judged - (places.at(-1) ?? 0) >= MENDED.records) places = [];
    }
    if (fault) sorted.bad.push([record, fault]);
    else sorted.good.push(record);
    tally.at = record.timestamp;
  }
  tally.forwarded += sorted.good.length;
  tally.dead += sorted.bad.length;
  tally.bad = places.map((place) => judged - place);
  return sorted;
}

/** Makes dead letters of records that cannot be judged. They say nothing of the share of bad ones. */
export function setAside(before: Tally, records: KafkaRecord[], fault: Fault): Sorted {
  const { length } = records;
  return {
    tally: { ...before, dead: before.dead + length, unjudged: before.unjudged + length, at: records.at(-1)?.timestamp },
    good: [],
    bad: records.map((record) => [record, fault]),
  };
}
