import type { KafkaClient } from '../../kafka/client.ts';
import type { Decoder } from '../../kafka/decode/decoder.ts';
import { clock } from '../../time/clock.ts';
import type { DuckDb } from '../duckdb/database.ts';
import type { Excerpt, Span } from '../topics.ts';
import type { Loaded } from './session.ts';
import { LARGE_VALUE, RecordStore, type DecodedRecord } from './table.ts';

/** How many times over a large value counts in an excerpt's size. */
const LARGE_COUNTS = 8;

interface Reading {
  client: KafkaClient;
  topic: string;
  decoder: Decoder;
  signal: AbortSignal;
}

/** What reading one partition showed of the records that are not there. */
export interface Seen {
  /** The timestamp of its first record. */
  first?: number;
  /** That of the first record after the last offset that was skipped. */
  afterHole?: number;
  /** Whether the broker deleted some while they were being read. */
  lost?: boolean;
}

/** Decodes an excerpt into DuckDB, a fetch at a time. */
export async function load(
  engine: DuckDb,
  excerpt: Excerpt,
  { client, topic, decoder, signal }: Reading,
): Promise<Loaded> {
  const store = await RecordStore.open(engine);
  const expected = new Map(excerpt.spans.map(({ partition, from }) => [partition, from]));
  const seen = new Map(excerpt.spans.map(({ partition }): [number, Seen] => [partition, {}]));
  const missed: Span[] = [...(excerpt.missed ?? [])];
  const { newFrom = [], mostBytes = Infinity } = excerpt;
  const reached = new Map(expected);
  const isPastOld = ({ partition }: Span): boolean => (reached.get(partition) ?? 0) >= (newFrom[partition] ?? 0);
  let [bytes, newBytes] = [0, 0];
  const isFull = (): boolean => newBytes >= mostBytes && excerpt.spans.every(isPastOld);
  for await (const { partition, records, lost, next: end } of client.read(topic, excerpt.spans, signal)) {
    const own = seen.get(partition) ?? {};
    if (lost) {
      Object.assign(own, { lost: true, first: undefined });
      const from = Math.max(lost.from, newFrom[partition] ?? 0);
      if (from < lost.to) missed.push({ ...lost, from });
    }
    const decoded: DecodedRecord[] = [];
    let next = expected.get(partition);
    for (const { offset, timestamp, key, value, headers } of records) {
      own.first ??= timestamp;
      if (offset !== next) own.afterHole = timestamp;
      next = offset + 1;
      const asked = value === null ? undefined : decoder.decode(value, headers);
      const read = asked instanceof Promise ? await asked : asked;
      const [json, fault] = typeof read === 'string' ? [read] : [undefined, read?.message];
      decoded.push({ partition, offset, timestamp, key, json, fault });
      const length = json?.length ?? value?.length ?? 0;
      const size = length > LARGE_VALUE ? LARGE_COUNTS * length : length;
      bytes += size;
      if (offset >= (newFrom[partition] ?? 0)) newBytes += size;
      reached.set(partition, next);
      if (isFull()) break;
    }
    expected.set(partition, next ?? 0);
    await store.add(decoded, newFrom);
    if (isFull()) break;
    reached.set(partition, end);
  }
  const spans = excerpt.spans.map((span) => ({ ...span, to: reached.get(span.partition) ?? span.to }));
  if (excerpt.latest) await store.keepLatest();
  return { store, excerpt: { ...excerpt, spans, missed }, bytes, ...reachOf(excerpt, seen, clock()) };
}

/** How far back an excerpt is complete. The records before a partition's first are taken to be no newer than it. */
export function reachOf(
  { look, spans, since, atLeastSince = Infinity }: Excerpt,
  seen: Map<number, Seen>,
  now: number,
): Pick<Loaded, 'goneUntil' | 'unreadUntil'> {
  let [goneUntil, unreadUntil] = [-Infinity, -Infinity];
  for (const { partition, from } of spans) {
    const { first, afterHole, lost } = seen.get(partition) ?? {};
    const start = look.held[partition]?.from ?? 0;
    if (from > start) unreadUntil = Math.max(unreadUntil, since ?? Math.min(first ?? now, atLeastSince));
    // A partition is left empty by age, or else by a person at any time.
    if (lost === true || (from <= start && start > 0))
      goneUntil = Math.max(goneUntil, first ?? now - (look.retention ?? 0));
    if (look.compacted) goneUntil = Math.max(goneUntil, afterHole ?? -Infinity);
  }
  return { goneUntil, unreadUntil };
}
