import { listFirst } from '../text/lists.ts';
import type { Exception, Report } from './enforcer.ts';

const LONGEST_LIST = 20;

export function list(names: string[]): string {
  return listFirst(LONGEST_LIST, [...new Set(names)]);
}

/** A sentence about some names, or nothing if there are none. */
export function about(lead: string, names: string[]): string[] {
  return names.length === 0 ? [] : [`${lead} ${list(names)}.`];
}

export function byReason(exceptions: Exception[]): string[] {
  return [...new Set(exceptions.map(({ why }) => why))].map(
    (reason) => `${list(exceptions.filter(({ why }) => why === reason).map(({ who }) => who))} (${reason})`,
  );
}

/** A release's report, with the other contracts that still hold one of its tables. */
export function withHolders(report: Report, holders: string[]): Report {
  return holders.length === 0 ? report : { ...report, heldBy: [...new Set(holders)].sort() };
}

/** One report for several, with the worst of their statuses. Undefined if there are none. */
export function worstOf(reports: Report[]): Report | undefined {
  const order = ['failed', 'partial', 'pending', 'enforced'] as const;
  const status = order.find((each) => reports.some((report) => report.status === each));
  const retryIn = status === 'pending' ? reports.find((report) => report.retryIn)?.retryIn : undefined;
  return status && { status, detail: reports.map(({ detail }) => detail).join(' '), ...(retryIn && { retryIn }) };
}
