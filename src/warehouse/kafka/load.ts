import type { KafkaClient } from '../../kafka/client.ts';
import type { Decoder } from '../../kafka/decode/decoder.ts';
import { clock } from '../../time/clock.ts';
import type { DuckDb } from '../duckdb/database.ts';
import type { Excerpt, Span } from '../topics.ts';
import type { Loaded } from './session.ts';
import { RecordStore, type DecodedRecord } from './table.ts';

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
  let bytes = 0;
  for await (const { partition, records, lost } of client.read(topic, excerpt.spans, signal)) {
    const own = seen.get(partition) ?? {};
    if (lost) {
      Object.assign(own, { lost: true, first: undefined });
      const from = Math.max(lost.from, excerpt.newFrom?.[partition] ?? 0);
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
      bytes += json?.length ?? value?.length ?? 0;
    }
    expected.set(partition, next ?? 0);
    await store.add(decoded, excerpt.newFrom);
  }
  if (excerpt.latest) await store.keepLatest();
  return { store, excerpt: { ...excerpt, missed }, bytes, ...reachOf(excerpt, seen, clock()) };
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
