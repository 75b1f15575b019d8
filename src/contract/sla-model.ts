/** What the promises about time and about other tables say. Columns are logical names, and lengths are milliseconds. */

/** A time of day. */
export interface Clock {
  hour: number;
  minute: number;
  second: number;
  /** An IANA name, or an offset such as `UTC-08:00`. Left out, the contract's. */
  zone?: string;
}

/** A length of time whose months follow the calendar. */
export interface Span {
  months: number;
  rest: number;
}

export interface Deadline {
  type: 'deadline';
  column: string;
  by: Clock;
  /** Whose rows are due: 0 is the day of the deadline, and 1 the working day before. ODCS leaves it unsaid. */
  daysBack?: number;
  minRows: number;
}

export interface Frequency {
  type: 'frequency';
  column: string;
  interval: number;
}

export interface Retention {
  type: 'retention';
  column: string;
  atMost?: Span;
  atLeast?: Span;
  /** By how much either may be missed. Left out, it follows from the period. */
  grace?: number;
  /** When the table began. It cannot reach further back. ISO 8601. */
  since?: string;
  /** ODCS's `retention` may mean either limit. It is measured as `atMost`, and never fails. */
  ambiguous?: true;
}

export interface Lag {
  type: 'lag';
  from: string;
  to: string;
  within: number;
  /** The percentage of rows that must be on time, in decimal digits. */
  share: string;
  window: number;
}

export interface Reconciliation {
  type: 'reconcile';
  /** Left out, rows are counted. */
  sum?: string;
  /** A percentage of the other side, in decimal digits. */
  within: string;
  /** Left out, all rows are compared. */
  recent?: { column: string; window: number; delay: number };
  /** Its columns default to the physical names of ours. */
  other: {
    table: string;
    schema?: string;
    /** A name in the config. */
    warehouse?: string;
    sum?: string;
    timeColumn?: string;
    timezone?: string;
    where?: string;
  };
}
