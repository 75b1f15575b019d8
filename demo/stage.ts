import { setTimeout } from 'node:timers/promises';
import type { DateTime } from 'luxon';
import pg from 'pg';
import type { Daemon } from './daemon.ts';
import type { Load } from './producer.ts';
import { count, paint, say } from './terminal.ts';
import type { Role, Warehouse } from './warehouse.ts';

const QUERY = 'SELECT count(*), avg(delay) FROM flights';
const PERMISSION_DENIED = '42501';
const PATIENCE_MS = 120_000;

/** What the scenes play on. */
export interface Stage {
  warehouse: Warehouse;
  daemon: Daemon;
  load: Load;
  /** When the demo began, in UTC. The history ends here. */
  start: DateTime;
  /** Aborts when the demo must stop. */
  signal: AbortSignal;
}

interface Reading {
  role: Role;
  query: string;
  allowed: boolean;
  /** The answer, or the warehouse's refusal. */
  text: string;
}

/** Really queries the table as a role. */
export async function read({ warehouse }: Stage, role: Role, where?: string): Promise<Reading> {
  const query = where === undefined ? QUERY : `${QUERY} WHERE ${where}`;
  try {
    const [row] = await warehouse.query<{ count: string; avg: string | null }>(role, query);
    const lateness = row?.avg ? `, ${Number(row.avg).toFixed(1)} minutes late on average` : '';
    return { role, query, allowed: true, text: `${count(Number(row?.count))} flights${lateness}` };
  } catch (error) {
    if (!(error instanceof pg.DatabaseError) || error.code !== PERMISSION_DENIED) throw error;
    return { role, query, allowed: false, text: `ERROR ${error.code}: ${error.message}` };
  }
}

export function show({ role, query, allowed, text }: Reading): void {
  const outcome = `The ${role} ${allowed ? 'reads' : 'is refused'}: ${paint('cyan', query)}`;
  say(allowed ? 'good' : 'bad', outcome, allowed ? text : paint('red', text));
}

/** Looks again and again until what it sees is `wanted`, and returns that. */
export async function waitFor<Seen>(
  { signal, daemon }: Stage,
  what: string,
  look: () => Promise<Seen>,
  wanted: (seen: Seen) => boolean,
): Promise<Seen> {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    const seen = await look();
    if (wanted(seen)) return seen;
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}. See ${daemon.log}.`);
    await setTimeout(250, undefined, { signal });
  }
}
