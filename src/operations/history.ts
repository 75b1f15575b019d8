import type { AuditRow } from '../store/audit.ts';
import type { IncidentRow } from '../store/incidents.ts';
import type { EntryView, IncidentView } from './views.ts';

export function viewIncident({
  id,
  contract_id,
  opened_at,
  resolved_at,
  resolution,
  failures,
}: IncidentRow): IncidentView {
  return {
    id,
    contract: contract_id,
    state: resolved_at ? 'resolved' : 'open',
    openedAt: opened_at.toISOString(),
    resolvedAt: resolved_at?.toISOString() ?? null,
    resolution,
    failures,
  };
}

export function viewEntry({ id, at, contract_id, incident_id, ...rest }: AuditRow): EntryView {
  return { id: Number(id), at: at.toISOString(), contract: contract_id, incident: incident_id, ...rest };
}
