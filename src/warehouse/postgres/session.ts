import type { Client, QueryArrayConfig } from 'pg';
import { SECOND } from '../../time/duration.ts';
import { StatementQueue, timerLength } from '../limits.ts';
import { identifier, literal } from '../standard-sql.ts';
import { LockedError, WarehouseError, type Row, type Session, type WarehouseOptions } from '../warehouse.ts';
import { withinLimits, type Connections } from './connections.ts';
import { describeTable } from './describe.ts';
import { isServerError, statementError } from './errors.ts';
import type { LockWatch } from './lock-watch.ts';
import { passesAll } from './policies.ts';

/** A parallel scan and a serial distinct count run well side by side. More would only crowd the server. */
const STATEMENTS_AT_ONCE = 2;
const GRACE = SECOND / 2;
const LONGEST_BEGIN = 3 * SECOND;
/** The transaction of a process that has frozen or vanished would hold up a loader, and every reader behind that. */
const IDLE_LIMIT = 5 * SECOND;

/** Set for the transaction alone, so that a pooler hands none of them on. */
const SETTINGS = Object.entries({
  TimeZone: 'UTC',
  DateStyle: 'ISO',
  standard_conforming_strings: 'on',
  extra_float_digits: '1',
  client_min_messages: 'error',
  jit: 'off',
  // Makes a query fail where a policy would otherwise drop rows from it in silence.
  row_security: 'off',
});

/** The tables that this transaction has read, and whose policies may have hidden rows from it. */
const FILTERED_TABLES = `
  SELECT DISTINCT l.relation::regclass::text
  FROM pg_locks l, LATERAL (
    SELECT bool_or(polpermissive AND passes) AND NOT bool_or(NOT polpermissive AND NOT passes) AS open
    FROM pg_policy, coalesce(pg_get_expr(polqual, polrelid), '') AS qual, LATERAL (SELECT ${passesAll('qual')} AS passes) own
    WHERE polrelid = l.relation AND polcmd IN ('r', '*')
      AND EXISTS (SELECT FROM unnest(polroles) r WHERE CASE WHEN r = 0 THEN true ELSE pg_has_role(r, 'USAGE') END)
  ) policies
  WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND row_security_active(l.relation) AND open IS NOT TRUE`;

/**
 * A replica that is connected and has replayed all that it received is not behind, however old its last commit. One
 * that has been connected and is not now is cut off.
 */
const LAG = `
  SELECT CASE WHEN NOT pg_is_in_recovery() THEN 0
    WHEN EXISTS (SELECT FROM pg_stat_wal_receiver) AND pg_last_wal_receive_lsn() <= pg_last_wal_replay_lsn() THEN 0
    WHEN EXISTS (SELECT FROM pg_stat_wal_receiver) OR pg_last_wal_receive_lsn() IS NULL
      THEN extract(epoch FROM now() - pg_last_xact_replay_timestamp()) END,
    (SELECT pg_last_wal_receive_lsn() FROM pg_stat_wal_receiver)`;

interface Statement {
  sql: string;
  untrusted?: boolean;
  schema?: string;
  underPolicies?: boolean;
}

async function select(client: Client, text: string): Promise<Row[]> {
  // The extended protocol takes only one statement.
  const query: QueryArrayConfig & { queryMode: string } = { text, rowMode: 'array', queryMode: 'extended' };
  return (await client.query<Row>(query)).rows;
}

/** The statements that prepare a transaction for a check's query, whose unqualified names are looked up in `schema`. */
export function readingSettings(schema: string | undefined): string[] {
  const lines = SETTINGS.map(([name, value]) => `SET LOCAL ${name} = '${value}'`);
  if (schema !== undefined) {
    // The login's own path stays behind it, since that is where the functions of extensions are.
    const first = literal(`${identifier(schema)}, `);
    lines.push(`SELECT set_config('search_path', ${first} || array_to_string(ARRAY(
        SELECT quote_ident(unnest(current_schemas(false))) UNION ALL SELECT 'pg_temp'), ', '), true)`);
  }
  return lines;
}

/** Each statement runs in a read-only transaction of its own, which is always rolled back. */
export function postgresSession(
  connections: Connections,
  options: WarehouseOptions,
  signal?: AbortSignal,
  lockWait?: number,
  locks?: LockWatch,
): Session {
  const timeout = timerLength(options.timeout);
  const queue = new StatementQueue(STATEMENTS_AT_ONCE, { serial: options.serial, signal });
  const terminations: Promise<void>[] = [];

  function query(sql: string): Promise<Row[]> {
    return send({ sql });
  }

  async function send(statement: Statement): Promise<Row[]> {
    try {
      return await queue.run(() => connections.limit(() => run(statement)));
    } catch (error) {
      const failure = statementError(error);
      if (failure instanceof LockedError) lockWait &&= 1;
      throw failure;
    }
  }

  async function run(statement: Statement): Promise<Row[]> {
    queue.throwIfStopped();
    const lease = await connections.lease();
    const { client } = lease;
    let transaction: Row | undefined;
    let keep = false;
    let retry: Statement;

    const work = async (stop: (reason: WarehouseError) => void): Promise<Row[]> => {
      // This much is answered at once. A connection that went silent while idle must not take a query's whole limit.
      const silence = lease.reused ? setTimeout(() => client.connection.stream.destroy(), LONGEST_BEGIN) : undefined;
      const replies = await client
        .query<Row>({ text: begin(statement), rowMode: 'array' })
        .finally(() => clearTimeout(silence));
      transaction = [replies].flat().at(-1)?.rows[0];
      const unwatch = locks?.watch(transaction?.[0] ?? '', () => stop(new LockedError(true)));
      try {
        const rows = await select(client, statement.sql);
        if (statement.underPolicies) refuseFiltered(await select(client, FILTERED_TABLES));
        return rows;
      } finally {
        unwatch?.();
        // Advisory locks and prepared statements outlive a rollback, so an untrusted statement's connection goes.
        // A pooler keeps the server's end of it, so the locks are dropped too, in the same message as the rollback.
        const end = statement.untrusted ? 'ROLLBACK; SELECT pg_advisory_unlock_all()' : 'ROLLBACK';
        const rolledBack = await client.query(end).then(Boolean, () => false);
        keep = rolledBack && !statement.untrusted;
      }
    };

    const onStop = (): void => {
      const [pid, started] = transaction ?? [];
      if (pid && started) terminations.push(connections.terminate(pid, started));
    };

    try {
      return await withinLimits(client, { timeout, grace: GRACE, signal, onStop }, work);
    } catch (error) {
      const wasStale = lease.reused && !transaction && statementError(error).reason === 'connection';
      const metPolicy = isServerError(error) && error.routine === 'check_enable_rls' && !statement.underPolicies;
      if (!wasStale && !metPolicy) throw error;
      retry = metPolicy ? { ...statement, underPolicies: true } : statement;
    } finally {
      lease.release(keep);
    }
    return run(retry);
  }

  function begin({ schema, underPolicies }: Statement): string {
    const lines = readingSettings(schema);
    lines.push(`SET LOCAL statement_timeout = ${timeout}`);
    lines.push(`SET LOCAL idle_in_transaction_session_timeout = ${IDLE_LIMIT}`);
    lines.push(`SET LOCAL tcp_user_timeout = ${2 * IDLE_LIMIT}`);
    if (lockWait) lines.push(`SET LOCAL lock_timeout = ${lockWait}`);
    if (underPolicies) lines.push('SET LOCAL row_security = on');
    return ['BEGIN READ ONLY', ...lines, 'SELECT pg_backend_pid(), now()'].join('; ');
  }

  return {
    describe: (table) => describeTable(query, table),
    query,
    queryUntrusted: (sql, schema) => send({ sql, schema, untrusted: true }),
    async lag() {
      try {
        const [[seconds, received] = []] = await query(LAG);
        if (received && seconds !== '0') {
          // After a quiet spell the last commit is old, though the changes that are just arriving are replayed at once.
          const replayed = `SELECT pg_last_wal_replay_lsn() >= ${literal(received)}::pg_lsn FROM pg_sleep(0.5)`;
          if ((await query(replayed))[0]?.[0] === 't') return 0;
        }
        return Number(seconds ?? Infinity) * SECOND;
      } catch (error) {
        // A hosted service may withhold these functions, and a stale table must still fail there.
        if (error instanceof WarehouseError && ['query', 'privilege'].includes(error.reason)) return 0;
        throw error;
      }
    },
    async close() {
      await Promise.all(terminations);
    },
  };
}

function refuseFiltered(tables: Row[]): void {
  if (tables.length === 0) return;
  throw new WarehouseError(
    'privilege',
    `Row-level security may hide rows of ${tables.join(', ')} from the checks' login. ` +
      'Give it BYPASSRLS, or a policy USING (true).',
  );
}
