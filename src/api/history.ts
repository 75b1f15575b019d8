import { z } from 'zod';
import { incidentDetail, incidentView } from '../loop/incident-views.ts';
import { viewIncidents, viewRecord } from '../loop/incidents.ts';
import { recordedRun, viewRuns } from '../loop/runs/queries.ts';
import { demandContract, type Runtime } from '../loop/runtime.ts';
import { listIncidents } from '../store/incidents.ts';
import { demandReach } from './auth.ts';
import { answers, contractParams, incidentParams, limit, name, next, page, serial, type Routes } from './routing.ts';

/** Reading what has happened. */
export function historyRoutes(api: Routes, runtime: Runtime): void {
  const { db } = runtime.store;

  api.get(
    '/incidents',
    answers('List the incidents, newest first', z.object({ incidents: z.array(incidentView), next }), {
      querystring: z.object({
        contract: name.optional(),
        state: incidentView.shape.state.optional(),
        limit,
        cursor: serial.optional(),
      }),
    }),
    async ({ query: { contract, state, limit, cursor }, caller }) => {
      const { domains } = caller;
      if (contract !== undefined) {
        await demandReach(runtime, caller, contract);
        await demandContract(db, contract);
      }
      const open = state && state === 'open';
      const fetch = (limit: number) => listIncidents(db, { contract, domains, open, before: cursor, limit });
      const { items, next } = await page(limit, fetch, ({ id }) => id);
      return { incidents: await viewIncidents(runtime, items), next };
    },
  );

  api.get(
    '/incidents/:incident',
    answers('Show an incident, with its record', incidentDetail, { params: incidentParams }),
    ({ params, caller }) => viewRecord(runtime, params.incident, caller.domains),
  );

  api.get(
    '/contracts/:id/runs',
    answers("List a contract's runs with their queries, newest first", z.object({ runs: z.array(recordedRun), next }), {
      params: contractParams,
      querystring: z.object({ limit, cursor: z.coerce.number().int().optional() }),
    }),
    async ({ params: { id }, query: { limit, cursor } }) => {
      await demandContract(db, id);
      const fetch = (limit: number) => viewRuns(db, id, { before: cursor, limit });
      const { items, next } = await page(limit, fetch, (run) => run.id);
      return { runs: items, next };
    },
  );
}
