import type { DataObject } from '../contract/model.ts';

// What a warehouse of topics adds to one of tables. Times are epoch milliseconds.

/** What a record has besides its value. A contract gets each as a column by declaring it. */
export const RECORD_COLUMNS = {
  timestamp: '_kafka_timestamp',
  key: '_kafka_key',
  partition: '_kafka_partition',
  offset: '_kafka_offset',
} as const;

export const isRecordColumn = (name: string): boolean => Object.values<string>(RECORD_COLUMNS).includes(name);

/** Some offsets of one partition. */
export interface Span {
  partition: number;
  from: number;
  /** Not included. */
  to: number;
}

/** A topic at one moment. */
export interface TopicLook {
  /** Differs after the topic was made anew. */
  id: string;
  /** For each partition in order, what it holds: up to its first open transaction, if it has one. */
  held: Span[];
  compacted: boolean;
  /** How long it keeps records, if it drops them by their age. */
  retention?: number;
}

/** Which records of a topic are to be a table. */
export interface Excerpt {
  look: TopicLook;
  spans: Span[];
  /** The spans begin with the first record that has this timestamp, or a later one. */
  since?: number;
  /** They take in those records, and perhaps older ones. */
  atLeastSince?: number;
  /** What has left the topic before it was read, and whether the topic was made anew or cut short. */
  missed?: Span[];
  remade?: boolean;
  /** For each partition, the first offset that counts as new. Left out, all do. */
  newFrom?: number[];
  /** Reading stops once the new values come to this size, and the spans then end where it did. */
  mostBytes?: number;
  /** Whether to keep only the last record of each key, as compaction will. */
  latest?: boolean;
}

/** What is known of a table that was made of a topic's records. */
export interface Records {
  excerpt: Excerpt;
  /** The size of the values that were read, in which large ones count several times. */
  bytes: number;
  /** Up to this time, records may have left the topic. */
  goneUntil: number;
  /** Up to this time, the topic may hold records that were not read. */
  unreadUntil: number;
  /** With a registry: compares the topic's latest schema there with an object. Undefined if there is none. */
  registered?: (object: DataObject) => Promise<Registered | undefined>;
  /** What follows FROM for all records with a value, decoded or not, with `fault` for why one could not be. */
  all: string;
  /** The condition that a row is new, here and in `all`. */
  isNew: string;
  /** A row's keys, as a list. */
  keys: string;
  /** The declared columns that no record has. Each is there all the same, and null. */
  absent: string[];
}

interface Registered {
  /** Such as `version 3 of orders-value`. */
  label: string;
  departures: { message: string }[];
  /** Why it could not be compared. */
  unreadable?: string;
}

/** How far back a command reads: a number of records, or a length of time. */
export type Last = { records: number } | { time: number };

/** Present on a warehouse whose tables are topics. Methods reject with a `WarehouseError`. */
export interface Topics {
  /** What a person has chosen to read, for every check alike. */
  readonly last: Last | undefined;
  /** Undefined if there is no such topic. */
  look(topic: string, signal?: AbortSignal): Promise<TopicLook | undefined>;
  /** In each partition, from the first record with this timestamp or a later one. */
  since(topic: string, look: TopicLook, time: number, signal?: AbortSignal): Promise<Excerpt>;
  /** What is read when nothing else is asked for: what `last` says, or else the newest `most` records. */
  usual(topic: string, look: TopicLook, most?: number, signal?: AbortSignal): Promise<Excerpt>;
  /** Whether any of these offsets still holds a record. */
  holdsAny(topic: string, places: [partition: number, offset: number][], signal?: AbortSignal): Promise<boolean>;
}

/** How many of the newest records `check` reads, and the daemon's first run. */
export const USUAL_RECORDS = 100_000;

export const sizeOfSpans = (spans: Span[]): number => spans.reduce((sum, { from, to }) => sum + to - from, 0);

/** A quiet partition still gives this many offsets, of which the ends of transactions may take some. */
const LEAST_SHARE = 20;

/** About `most` offsets from one end of the spans. Each gives its share, so that all cover about the same time. */
export function cut(spans: Span[], most: number, keep: 'oldest' | 'newest'): Span[] {
  const size = sizeOfSpans(spans);
  if (size <= most) return spans;
  return spans.map(({ partition, from, to }) => {
    const share = Math.min(to - from, Math.max(LEAST_SHARE, Math.round(((to - from) * most) / size)));
    return keep === 'oldest' ? { partition, from, to: from + share } : { partition, from: to - share, to };
  });
}

/** Whether an excerpt has all that its topic holds. */
export function isWhole({ look, spans }: Excerpt): boolean {
  return sizeOfSpans(spans) === sizeOfSpans(look.held);
}
