import pg from 'pg';
import { describe, it } from 'vitest';
import { findProgram } from './programs.ts';

export * from './programs.ts';

/** A `describe` for suites that need programs. Without them it is skipped aloud, and fails when CI is set. */
export function describeWith(programs, name, suite) {
  const missing = programs.filter((program) => !findProgram(program === 'postgres' ? 'initdb' : program));
  if (missing.length === 0) return describe(name, suite);
  const reason = `${name}: needs ${missing.join(' and ')}, which is not installed`;
  if (process.env.CI) {
    return it(name, () => {
      throw new Error(reason);
    });
  }
  process.stderr.write(`SKIPPED ${reason}\n`);
  return it.skip(reason, () => undefined);
}

const pools = new Map();

/**
 * Like `sql`, on a connection that stays open for a moment, since opening one costs the server more than most queries.
 * It is for what a test asks many times a second.
 */
export async function askAgain(url, text) {
  if (!pools.has(url)) {
    const pool = new pg.Pool({ connectionString: url, idleTimeoutMillis: 2000, allowExitOnIdle: true });
    pool.on('connect', (client) => client.on('error', () => undefined)).on('error', () => undefined);
    pools.set(url, pool);
  }
  const client = await pools.get(url).connect();
  try {
    return [await client.query(text)].flat().at(-1).rows;
  } finally {
    client.release();
  }
}
