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
