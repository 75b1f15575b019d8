import { listAudit, type AuditRow } from '../store/audit.ts';
import type { AuditAction } from '../store/audit-actions.ts';
import { findContracts } from '../store/contracts.ts';
import { findIncident, type IncidentRow } from '../store/incidents.ts';
import { listResults, type StoredResult } from '../store/results.ts';
import type { Db } from '../store/schema.ts';
import { windowPoints } from '../store/windows.ts';
import { FOREIGN, isWithin } from './domains.ts';
import { Refusal } from './runtime.ts';
import type { EntryView, IncidentDetail, IncidentView, PointView } from './views.ts';

const MOST_ENTRIES = 1000;
const MOST_POINTS = 2000;
const RESULTS_PER_PAGE = 250;

export function viewIncident(row: IncidentRow): IncidentView {
  const { id, contract_id, opened_at, acknowledged_at, acknowledged_by, resolved_at, resolution, failures } = row;
  return {
    id,
    contract: contract_id,
    state: resolved_at ? 'resolved' : 'open',
    openedAt: opened_at.toISOString(),
    acknowledgedAt: acknowledged_at?.toISOString() ?? null,
    acknowledgedBy: acknowledged_by,
    resolvedAt: resolved_at?.toISOString() ?? null,
    resolution,
    failures,
    holding: row.holding,
  };
}

/** The entries as a caller who is limited to `domains`, if at all, may see them. */
export async function viewEntries(db: Db, rows: AuditRow[], domains: string[] | undefined): Promise<EntryView[]> {
  const holders = rows.flatMap(({ held_by }) => held_by ?? []);
  const named = domains ? await findContracts(db, holders) : [];
  const shown = (id: string): string =>
    isWithin(domains, named.find((each) => each.id === id)?.profile.domain) ? id : FOREIGN;
  return rows.map(({ id, at, contract_id, incident_id, held_by, message, ...rest }) => ({
    id: Number(id),
    at: at.toISOString(),
    contract: contract_id,
    incident: incident_id,
    ...rest,
    message: domains && held_by === null ? unnamed(rest.action, message) : message,
    heldBy: [...new Set(held_by?.map(shown))],
  }));
}

const RELEASE_REPORTS: AuditAction[] = ['restored', 'restore-pending', 'block-pending'];

/** Up to 0.2.0 the report of a release named the contracts that still held a table, and the log is never rewritten. */
function unnamed(action: AuditAction, message: string): string {
  if (!RELEASE_REPORTS.includes(action)) return message;
  return message.replace(/(?<=[:.] Still blocked by ).*?(?=: )/s, 'another contract');
}

export async function viewTimeline(db: Db, id: number, domains: string[] | undefined): Promise<IncidentDetail> {
  const incident = await findIncident(db, id);
  if (!incident) throw Refusal.unknownIncident(id);
  const entries = await listAudit(db, { incident: id, limit: MOST_ENTRIES });
  return { ...viewIncident(incident), timeline: await viewEntries(db, entries.reverse(), domains) };
}

/**
 * A check's values over time, oldest first: one for each window of a drift check, and otherwise one for each result. A
 * result that held has a second point at the end of that time.
 */
export async function viewSeries(db: Db, contract: string, check: string, since: Date): Promise<PointView[]> {
  const windows = await windowPoints(db, contract, check, since, MOST_POINTS);
  if (windows.length > 0) return windows.reverse().map((point) => ({ ...point, at: point.at.toISOString() }));

  const start = since.toISOString();
  const points: PointView[] = [];
  let after: StoredResult | undefined;
  do {
    const results = await listResults(db, contract, { check, after, limit: RESULTS_PER_PAGE });
    points.push(...results.flatMap((result) => pointsOf(result, start)));
    after = results[RESULTS_PER_PAGE - 1];
  } while (after && (after.heldUntil ?? after.at) >= start && points.length < MOST_POINTS);
  return points
    .reverse()
    .sort((a, b) => Date.parse(a.at) - Date.parse(b.at))
    .slice(-MOST_POINTS);
}

/** Newest first. A result that was read before `start` and still held then begins there. */
function pointsOf(result: StoredResult, start: string): PointView[] {
  const { at, heldUntil = at, status, value, baseline, band, limits } = result;
  if (heldUntil < start) return [];
  const times = new Set([heldUntil, at < start ? start : at]);
  return [...times].map((time) => ({ at: time, status, value, baseline, band, limits }));
}
