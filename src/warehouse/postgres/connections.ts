import pLimit from 'p-limit';
import type { Client, ClientBase, ClientConfig, Pool } from 'pg';
import { SECOND } from '../../time/duration.ts';
import { ConnectError, LARGEST_REPLY, overdue, tooLarge, withDeadline } from '../limits.ts';
import { WarehouseError } from '../warehouse.ts';
import { connectionTo, whyNotConnected } from './address.ts';

const MOST_CONNECTIONS = 8;
const CONNECT_TIMEOUT = 10 * SECOND;
const IDLE_TIMEOUT = 10 * SECOND;

export interface Lease {
  client: Client;
  /** Whether it has lain idle, so that the server may have dropped it meanwhile. */
  reused: boolean;
  release(keep: boolean): void;
}

/** A failure reaches the statement that it spoils. Without a listener it would also end the process. */
function ignoreErrors(client: ClientBase): void {
  client.on('error', () => undefined);
}

/** The connections to one database. */
export class Connections {
  /** Statements queue here, since the pool would count their wait as a failure to connect. */
  readonly limit = pLimit(MOST_CONNECTIONS);
  readonly #config: ClientConfig;
  readonly #used = new WeakSet<Client>();
  #pool: Promise<Pool> | undefined;

  constructor(url: string, timeout: number) {
    this.#config = {
      ...connectionTo(url),
      connectionTimeoutMillis: Math.min(CONNECT_TIMEOUT, Math.max(timeout, 2 * SECOND)),
      fallback_application_name: 'tripline',
      keepAlive: true,
      keepAliveInitialDelayMillis: CONNECT_TIMEOUT,
      types: { getTypeParser: () => (text: string) => text },
    };
  }

  async lease(): Promise<Lease> {
    try {
      const client = await (await (this.#pool ??= this.#createPool())).connect();
      const reused = this.#used.has(client);
      this.#used.add(client);
      return { client, reused, release: (keep) => client.release(!keep) };
    } catch (error) {
      throw new ConnectError(`Cannot connect to PostgreSQL: ${whyNotConnected(error)}.`);
    }
  }

  /**
   * Ends a transaction from outside, which no SQL inside it can catch. Behind a pooler the process may have gone on to
   * serve someone else, so the transaction's start must match too.
   */
  async terminate(pid: string, started: string): Promise<void> {
    const { default: pg } = await import('pg');
    const client = new pg.Client({ ...this.#config, query_timeout: CONNECT_TIMEOUT });
    ignoreErrors(client);
    try {
      await client.connect();
      await client.query('SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND xact_start = $2', [
        pid,
        started,
      ]);
    } catch {
      // The server's own statement_timeout remains.
    } finally {
      // Not waited for: a server that has gone silent never takes its leave.
      void client.end();
      client.connection.stream.destroy();
    }
  }

  async close(): Promise<void> {
    const pool = this.#pool;
    this.#pool = undefined;
    await (await pool)?.end();
  }

  async #createPool(): Promise<Pool> {
    const { default: pg } = await import('pg');
    const limits = { max: MOST_CONNECTIONS, idleTimeoutMillis: IDLE_TIMEOUT, allowExitOnIdle: true };
    return new pg.Pool({ ...this.#config, ...limits }).on('connect', ignoreErrors).on('error', () => undefined);
  }
}

interface Limits {
  timeout: number;
  /** The server's own time limit gets this long to act first, which spares the connection. */
  grace: number;
  signal?: AbortSignal;
  /** The connection has been dropped, which the server may not notice until its statement ends. */
  onStop: () => void;
}

/** Gives `work` up on an abort, at the time limit, when its reply grows too large, or when it calls `stop`. */
export function withinLimits<T>(
  client: Client,
  limits: Limits,
  work: (stop: (reason: WarehouseError) => void) => Promise<T>,
): Promise<T> {
  const { timeout, grace, signal, onStop } = limits;
  const { stream } = client.connection;
  let stopped: WarehouseError | undefined;
  const stop = (reason: WarehouseError): void => {
    if (stopped) return;
    stopped = reason;
    stream.destroy();
    onStop();
  };
  let received = 0;
  const count = (chunk: Buffer): void => {
    received += chunk.length;
    if (received > LARGEST_REPLY) stop(tooLarge());
  };

  return withDeadline(timeout + grace, overdue(timeout), signal, async (deadline) => {
    deadline.addEventListener('abort', () => stop(deadline.reason as WarehouseError));
    stream.on('data', count);
    try {
      return await work(stop);
    } catch (error) {
      throw stopped ?? error;
    } finally {
      stream.off('data', count);
    }
  });
}
