import { z } from 'zod';
import { endWithin } from '../../api/ends.ts';
import { answers, contractParams, name, optionalReason, reason, type Routes } from '../../api/routing.ts';
import type { Runtime } from '../../loop/runtime.ts';
import { viewContract } from '../../loop/status.ts';
import { contractDetail } from '../../loop/views.ts';
import { DAY } from '../../time/duration.ts';
import { endRelaxation, relax } from './relax.ts';

const END = endWithin(90 * DAY);
const PATH = '/contracts/:id/relaxations/:check';
const params = contractParams.extend({ check: name });
const outcome = contractDetail.extend({
  finished: z.boolean().describe('Whether the run that it starts is in this reply.'),
});

export function relaxRoutes(api: Routes, runtime: Runtime): void {
  api.put(
    PATH,
    answers("Loosen one check's limit for a time, and run the contract", outcome, {
      description: 'Give either `for` or `until`.',
      params,
      body: z.strictObject({
        to: z.union([name.max(100), z.number()]).describe('The looser limit, such as `6h`, `5%` or `-100`.'),
        reason,
        ...END.fields,
      }),
    }),
    async ({ params: { id, check }, body, caller }) => {
      const order = { check, limit: String(body.to).trim(), until: END.read(body, runtime.now()), reason: body.reason };
      const finished = await relax(runtime, id, { ...order, actor: caller.name });
      return { ...(await viewContract(runtime, id, caller.domains)), finished };
    },
  );

  api.delete(
    PATH,
    answers('End a relaxation early, and run the contract', outcome, { params, body: optionalReason }),
    async ({ params: { id, check }, body, caller }) => {
      const finished = await endRelaxation(runtime, id, check, { actor: caller.name, reason: body?.reason });
      return { ...(await viewContract(runtime, id, caller.domains)), finished };
    },
  );
}
