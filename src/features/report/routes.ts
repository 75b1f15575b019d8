import { z } from 'zod';
import { demandReach } from '../../api/auth.ts';
import { answers, contractParams, HttpProblem, instant, name, type Routes } from '../../api/routing.ts';
import { durationField } from '../../config/fields.ts';
import type { Runtime } from '../../loop/runtime.ts';
import { DAY, SECOND } from '../../time/duration.ts';
import { parseInstant } from '../../time/instant.ts';
import { healthReport, reliability } from './report.ts';
import { reliabilityView, reportView } from './views.ts';

export function reportRoutes(api: Routes, runtime: Runtime): void {
  api.get(
    '/contracts/:id/reliability',
    answers('Say how reliable a contract has been, up to now', reliabilityView, {
      params: contractParams,
      querystring: z.object({ period: durationField(SECOND, 3660 * DAY).prefault('30d') }),
    }),
    ({ params, query }) => {
      const to = runtime.now();
      return reliability(runtime, params.id, { from: new Date(Number(to) - query.period), to });
    },
  );

  api.get(
    '/report',
    answers("Report each owner's data health over a period", reportView, {
      querystring: z.object({
        period: durationField(SECOND, 3660 * DAY)
          .optional()
          .describe('Its length, in place of `from`. By default 30d.'),
        from: instant.optional(),
        to: instant.optional().describe('Not included. By default now.'),
        owner: name.optional(),
        schemas: reportView.shape.schemas.default('used').describe('Where to look for tables without a contract.'),
      }),
    }),
    async ({ query, caller }) => {
      const { period, owner, schemas } = query;
      if (period !== undefined && query.from !== undefined)
        throw new HttpProblem(400, 'Give querystring/period or querystring/from, and not both.');
      const to = parseInstant(query.to ?? '') ?? runtime.now();
      const from = parseInstant(query.from ?? '') ?? new Date(to.getTime() - (period ?? 30 * DAY));
      if (from >= to) throw new HttpProblem(400, 'querystring/from must be before querystring/to.');
      if (schemas === 'all') await demandReach(runtime, caller);
      return healthReport(runtime, { from, to, owner, schemas, domains: caller.domains });
    },
  );
}
