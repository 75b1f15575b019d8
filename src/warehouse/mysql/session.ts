import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../time/duration.ts';
import { overdue, StatementQueue, timerLength, withDeadline } from '../limits.ts';
import { LockedError, WarehouseError, type Row, type Session, type WarehouseOptions } from '../warehouse.ts';
import type { Address } from './address.ts';
import { MysqlConnection, type Reply } from './connection.ts';
import { describeTable } from './describe.ts';
import { statementError } from './errors.ts';
import { identifier } from './sql.ts';

const STATEMENTS_AT_ONCE = 2;
/** The server's own time limit gets this long to act first. */
const GRACE = SECOND / 2;
const PROBE_EVERY = 0.3 * SECOND;
const KILL_TIMEOUT = 10 * SECOND;
/** In seconds. The locks of a process that has frozen or vanished would hold up a loader, and every reader behind that. */
const IDLE_LIMIT = 5;

/** The modes that decide what a contract's SQL says stay as its author knows them. Tripline's own needs none. */
const KEPT_MODES = ['ANSI_QUOTES', 'PIPES_AS_CONCAT', 'NO_BACKSLASH_ESCAPES', 'REAL_AS_FLOAT', 'IGNORE_SPACE'];
const keptModes = KEPT_MODES.map((mode) => `if(find_in_set('${mode}', @@sql_mode), '${mode}', NULL)`);

const SETTINGS = Object.entries({
  sql_mode: `concat_ws(',', 'NO_UNSIGNED_SUBTRACTION', ${keptModes.join(', ')})`,
  // An offset needs no time zone tables.
  time_zone: "'+00:00'",
  autocommit: 'ON',
  transaction_read_only: 'ON',
  transaction_isolation: "'REPEATABLE-READ'",
  // Each of these would otherwise round or cut a result in silence.
  div_precision_increment: '16',
  group_concat_max_len: String(2 ** 30),
  sql_select_limit: '18446744073709551615',
  sql_auto_is_null: 'OFF',
  net_write_timeout: String(2 * IDLE_LIMIT),
}).map(([name, value]) => `${name} = ${value}`);

interface Statement {
  sql: string;
  untrusted?: boolean;
  schema?: string;
}

/** Tripline's own statements share the run's connections. Each of a contract's gets one that is closed after it. */
export function mysqlSession(
  address: Address,
  options: WarehouseOptions,
  signal?: AbortSignal,
  lockWait?: number,
): Session {
  const timeout = timerLength(options.timeout);
  const queue = new StatementQueue(STATEMENTS_AT_ONCE, { serial: options.serial, signal });
  const idleConnections: MysqlConnection[] = [];
  const kills: Promise<void>[] = [];
  let closed = false;

  async function query(sql: string): Promise<Row[]> {
    return (await send({ sql })).rows;
  }

  async function send(statement: Statement): Promise<Reply> {
    try {
      return await queue.run(() => run(statement));
    } catch (error) {
      throw statementError(error);
    }
  }

  async function run({ sql, untrusted, schema }: Statement): Promise<Reply> {
    const idle = untrusted ? undefined : idleConnections.pop();
    if (idle?.broken) return run({ sql });
    const connection = idle ?? (await MysqlConnection.open(address, signal));
    let ready = idle !== undefined;
    try {
      return await withinLimit(connection, async () => {
        if (!ready) await connection.send(`SET SESSION ${settings(untrusted).join(', ')}`);
        ready = true;
        if (schema !== undefined) await use(connection, schema);
        // A function can change the session's access mode, but not that of a transaction under way.
        if (untrusted) await connection.send('START TRANSACTION READ ONLY');
        const started = performance.now();
        const ended = new AbortController();
        if (lockWait) void giveWay(connection, { sql, schema }, ended.signal);
        const reply = await connection.send(sql).finally(() => ended.abort());
        // When the server interrupts sleep() or benchmark(), they return a number as if all were well.
        if (performance.now() - started >= timeout) throw overdue(timeout);
        return reply;
      });
    } finally {
      if (ready && !untrusted && !closed && !connection.broken) idleConnections.push(connection);
      else connection.close();
    }
  }

  /**
   * Only a privileged login can see who waits for a lock. But a new reader queues behind such a waiter, so a second
   * connection asks for the locks that a slow statement has already, with a query that reads nothing.
   */
  async function giveWay(slow: MysqlConnection, { sql, schema }: Statement, ended: AbortSignal): Promise<void> {
    const pause = (): Promise<void> => sleep(PROBE_EVERY, undefined, { signal: ended });
    let probe: MysqlConnection | undefined;
    try {
      await pause();
      probe = await MysqlConnection.open(address, ended);
      await probe.send(`SET SESSION ${settings(true).join(', ')}, lock_wait_timeout = 1`);
      if (schema !== undefined) await use(probe, schema);
      while (!ended.aborted) {
        await probe.send('START TRANSACTION READ ONLY');
        await probe.send(`SELECT 1 FROM DUAL WHERE FALSE AND EXISTS (\n${sql}\n)`);
        await probe.send('ROLLBACK');
        await pause();
      }
    } catch (error) {
      if (!ended.aborted && statementError(error) instanceof LockedError) slow.destroy(new LockedError(true));
    } finally {
      probe?.close();
    }
  }

  function settings(inTransaction = false): string[] {
    return [
      ...SETTINGS,
      `max_execution_time = ${timeout}`,
      ...(inTransaction ? [`wait_timeout = ${IDLE_LIMIT}`] : []),
      ...(lockWait ? [`lock_wait_timeout = ${Math.ceil(lockWait / SECOND)}`] : []),
    ];
  }

  /** Gives `work` up on an abort or at the time limit. A hint can lift the server's limit, but not this one. */
  function withinLimit(connection: MysqlConnection, work: () => Promise<Reply>): Promise<Reply> {
    return withDeadline(timeout + GRACE, overdue(timeout), signal, async (deadline) => {
      deadline.addEventListener('abort', () => connection.destroy(deadline.reason as WarehouseError));
      try {
        return await work();
      } catch (error) {
        // The server does not notice that we hung up until it has something to send.
        if (connection.broken && error instanceof WarehouseError) kills.push(kill(address, connection.id));
        throw error;
      }
    });
  }

  return {
    describe: (table) => describeTable(query, table, address.database),
    query,
    async queryUntrusted(sql, schema) {
      // A read-only transaction stops neither SET and KILL, nor a SELECT that writes a file.
      if (!/^\s*(?:select|with)\b/i.test(sql) || (/into/i.test(sql) && /(?:out|dump)file/i.test(sql))) {
        throw new WarehouseError('query', 'A rule must be one SELECT, without INTO OUTFILE or INTO DUMPFILE.');
      }
      return (await send({ sql, schema, untrusted: true })).rows;
    },
    async lag() {
      try {
        const { names, rows } = await send({ sql: 'SHOW REPLICA STATUS' });
        const at = names.indexOf('Seconds_Behind_Source');
        return Math.max(0, ...rows.map((row) => Number(row[at] ?? Infinity))) * SECOND;
      } catch (error) {
        if (!(error instanceof WarehouseError) || !['query', 'privilege'].includes(error.reason)) throw error;
        // Asking takes a privilege, which nobody needs to grant on a server that takes writes.
        if (error.reason === 'query' || (await query('SELECT @@read_only'))[0]?.[0] !== '1') return 0;
        throw new WarehouseError(
          'privilege',
          "The server is read-only, and the checks' login may not ask whether it is a replica that lags. Grant it REPLICATION CLIENT.",
        );
      }
    },
    async close() {
      closed = true;
      for (const connection of idleConnections.splice(0)) connection.close();
      await Promise.all(kills);
    },
  };
}

/** Like a table's, a database's name may differ in case from the contract's. */
async function use(connection: MysqlConnection, schema: string): Promise<void> {
  try {
    await connection.send(`USE ${identifier(schema)}`);
  } catch (error) {
    const { rows } = await connection.send('SHOW DATABASES');
    const [name, other] = rows.flat().filter((each) => each?.toLowerCase() === schema.toLowerCase());
    if (!name || other) throw error;
    await connection.send(`USE ${identifier(name)}`);
  }
}

/** A login may end its own connections. If this fails, the server's own time limit remains. */
async function kill(address: Address, id: number): Promise<void> {
  const connection = await MysqlConnection.open(address).catch(() => undefined);
  if (!connection) return;
  const timer = setTimeout(() => connection.destroy(), KILL_TIMEOUT);
  await connection.send(`KILL ${id}`).catch(() => undefined);
  clearTimeout(timer);
  connection.close();
}
