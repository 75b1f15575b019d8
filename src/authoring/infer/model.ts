import type { LogicalType } from '../../contract/model.ts';
import type { Keys } from '../../contract/write.ts';
import type { TableName } from '../../warehouse/warehouse.ts';

/** A value in fewer rows than this suggests others that have not come yet. */
export const SETTLED = 5;

/** How a person says that a table is loaded. `by` is the time of day at which the load has ended, from midnight. */
export type ToldLoads =
  { rhythm: 'continuous' } | { rhythm: 'interval'; every: number } | { rhythm: 'nightly' | 'weekdays'; by?: number };

/** What a person or a contract says of a table. Columns are named in lower case. */
export interface Known {
  loads?: ToldLoads;
  /** The zone of its days, and of its timestamps that carry none. */
  timezone?: string;
  /** The columns whose timestamps are in another zone than that. */
  zones?: ReadonlyMap<string, string>;
  /** These count as personal. */
  classified?: ReadonlySet<string>;
}

/** What is known of a table. It is plain data, and holds no value of a column that is `personal`. */
export interface TableProfile {
  table: TableName;
  /** The clock, in ISO 8601. */
  at: string;
  rows: number;
  columns: ColumnProfile[];
  timezone?: string;
  rhythm?: Rhythm;
  /** Present for a topic: how long it keeps records, and how many of those that were read could not be decoded. */
  topic?: { retention?: number; undecodable: number };
}

export interface ColumnProfile {
  name: string;
  logicalType?: LogicalType;
  /** Left out for CSV and JSON, which declare none. */
  physicalType?: string;
  /** How many rows have a value. Undefined if the column cannot be read, and `unreadable` then says why. */
  present?: number;
  unreadable?: string;
  /** What it is likely to hold, and what suggests that. */
  personal?: { what: string; by: 'name' | 'values' | 'contract' };
  /** Of its first values. */
  sample?: { size: number; distinct: number; format?: string; pattern?: string };
  /** Whether no value comes twice. Measured only for a column that may be a key. */
  unique?: boolean;
  /** `shift` is how far the mean moved from the older rows to the newer. */
  numbers?: { min: number; max: number; mean: number; deviation: number; shift?: number };
  /** All of them, if they are few. `early` says that the older half of the history has it. Only labels have a `value`. */
  values?: { value?: string; rows: number; early?: boolean }[];
}

/** When rows arrive, by the column that best says so. Lengths are in milliseconds. */
export interface Rhythm {
  column: string;
  /** The zone in which its timestamps were read, if they carry none. */
  zone?: string;
  /** The column that says when each row was loaded, if one does. */
  stampedBy?: string;
  /** Whether the column is rewritten, as `updated_at` is, so that rows move between windows. */
  moves: boolean;
  newest: string;
  /** The age of the newest row, as a freshness check counts it. */
  age: number;
  /** The recent stretch that the rest speaks of, its rows, and the pauses between them. */
  span: number;
  rows: number;
  pauses: number;
  longestPause: number;
  loading: Loading;
}

/** How a table is loaded, and the limits that allow for it. Lengths are in milliseconds. */
export interface Loading {
  rhythm: ToldLoads['rhythm'];
  /** `measured` is from a column that the load stamps. */
  basis: 'told' | 'measured' | 'assumed';
  /** The time of day by which a nightly load is taken to have ended. */
  by?: number;
  /** How old the newest row may get. */
  maxAge: number;
  /** How long after its end a day has all its rows. */
  delay: number;
  /** Whether the newest row is too old for this rhythm: the feed has stopped, or this is an old copy. */
  stale?: boolean;
}

/** One line of a draft, and why it is there. */
export interface Proposal {
  /** Left out for the table as a whole. */
  column?: string;
  /** The kind of check that it makes, or `classification`. */
  kind: string;
  /** Where its keys go: on the property (without a column, on the object), in `logicalTypeOptions`, in a rule or in an SLA. A `note` makes no check. */
  place: 'property' | 'options' | 'quality' | 'sla' | 'note';
  keys: Keys;
  /** Whether a miss only warns. */
  warning?: boolean;
  reason: string;
}
