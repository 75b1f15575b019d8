import { z } from 'zod';
import { viewEntry, viewIncident } from '../operations/history.ts';
import type { Runtime } from '../operations/runtime.ts';
import { entryView, incidentView } from '../operations/views.ts';
import { listAudit } from '../store/audit.ts';
import { listIncidents } from '../store/incidents.ts';
import { limit, name, next, page } from './routing.ts';
import type { Routes } from './routing.ts';

const incidentId = z.coerce.number().pipe(z.int32().min(1));

/** Reading what has happened. */
export function historyRoutes(api: Routes, { store: { db } }: Runtime): void {
  api.get(
    '/incidents',
    {
      schema: {
        summary: 'List the incidents, newest first',
        querystring: z.object({
          contract: name.optional(),
          state: incidentView.shape.state.optional(),
          limit,
          cursor: incidentId.optional(),
        }),
        response: { 200: z.object({ incidents: z.array(incidentView), next }) },
      },
    },
    async ({ query: { contract, state, limit, cursor } }) => {
      const open = state && state === 'open';
      const fetch = (limit: number) => listIncidents(db, { contract, open, before: cursor, limit });
      const { items, next } = await page(limit, fetch, ({ id }) => id);
      return { incidents: items.map(viewIncident), next };
    },
  );

  api.get(
    '/audit',
    {
      schema: {
        summary: 'List the audit log, newest first',
        querystring: z.object({
          contract: name.optional(),
          incident: incidentId.optional(),
          limit,
          cursor: z.coerce.number().int().optional(),
        }),
        response: { 200: z.object({ entries: z.array(entryView), next }) },
      },
    },
    async ({ query: { contract, incident, limit, cursor } }) => {
      const fetch = (limit: number) => listAudit(db, { contract, incident, before: cursor, limit });
      const { items, next } = await page(limit, fetch, ({ id }) => id);
      return { entries: items.map(viewEntry), next };
    },
  );
}
