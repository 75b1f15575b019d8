import type { IncidentView } from '../../../loop/incident-views.ts';
import type { ContractDetail } from '../../../loop/views.ts';
import { contractPath, get, withQuery } from '../base/api.ts';
import type { Shown } from './dialog.tsx';

export interface ContractStory {
  contract: ContractDetail;
  /** Its open incident. */
  incident: IncidentView | undefined;
}

export type Story = ContractStory & { latest: IncidentView | undefined };

/** A contract, with its open incident and its latest one. */
export async function loadStory(id: string): Promise<Story> {
  const [contract, { incidents }] = await Promise.all([
    get<ContractDetail>(contractPath(id)),
    get<{ incidents: IncidentView[] }>(withQuery('incidents', { contract: id, limit: 1 })),
  ]);
  return { contract, incident: incidents.find((incident) => incident.id === contract.incident), latest: incidents[0] };
}

/** A contract as its dialog shows it. */
export type ShownStory = ContractStory & { shown: Shown<unknown> };
