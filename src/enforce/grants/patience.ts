import type { Report } from '../enforcer.ts';

/**
 * Passes each contract's reports on, until they have asked for another try for `limit` milliseconds in a row. From then
 * on they no longer say that nothing is wrong.
 */
export function patience(limit: number, now = () => performance.now()): (contract: string, report: Report) => Report {
  const waits = new Map<string, { since: number; last: number }>();
  return (contract, report) => {
    const { retryIn, ...rest } = report;
    const wait = waits.get(contract);
    waits.delete(contract);
    if (retryIn === undefined) return report;
    // After a long silence, another worker has seen that wait to its end.
    const since = wait && now() - wait.last < 2 * limit ? wait.since : now();
    waits.set(contract, { since, last: now() });
    return now() - since < limit ? report : { ...rest, status: rest.status === 'pending' ? 'failed' : rest.status };
  };
}
