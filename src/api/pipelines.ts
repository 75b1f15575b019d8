import { z } from 'zod';
import { LONGEST_LOADING } from '../breaker/loads.ts';
import { durationField } from '../config/fields.ts';
import { endLoad, runNow, startLoad } from '../loop/control.ts';
import { checkGate, gate, gateWithUpstream } from '../loop/gate.ts';
import type { Runtime } from '../loop/runtime.ts';
import { viewContract } from '../loop/status.ts';
import { contractDetail, gateView, type GateView } from '../loop/views.ts';
import { DAY, SECOND } from '../time/duration.ts';
import {
  answers,
  contractParams as params,
  FOR_PRODUCERS,
  FOR_VIEWERS,
  HttpProblem,
  name,
  optionalReason,
  type Routes,
} from './routing.ts';

const runView = contractDetail.extend({ finished: z.boolean() });
const wait = durationField(0, DAY).prefault('30s');
const upstream = z.stringbool().default(false).describe('Shut too while a contract upstream blocks.');
const loadParams = params.extend({ name: name.max(200) });
const SHUT = 'Answers 423 when it may not. The problem then has `gate`: `shut`, or `unknown` for no verdict.';

function ifOpen(answer: GateView): GateView {
  if (answer.gate !== 'open') throw new HttpProblem(423, answer.reason, answer);
  return answer;
}

/** What a pipeline asks before it reads, and says when it writes. */
export function pipelineRoutes(api: Routes, runtime: Runtime): void {
  api.get(
    '/contracts/:id/gate',
    answers('Ask whether the data may be read, by the last verdict', gateView, {
      description: SHUT,
      params,
      querystring: z.object({ upstream }),
    }),
    async ({ params: { id }, query, caller }) =>
      ifOpen(await (query.upstream ? gateWithUpstream : gate)(runtime, id, caller.domains)),
  );

  api.post(
    '/contracts/:id/gate',
    {
      config: FOR_VIEWERS,
      ...answers('Check the data as it is now, and say whether it may be read', gateView, {
        description: SHUT,
        params,
        querystring: z.object({
          upstream,
          maxAge: durationField(0, 366 * DAY)
            .prefault('0s')
            .describe('A verdict that is no older than this will do.'),
          wait,
        }),
      }),
    },
    async ({ params: { id }, query, caller }) => ifOpen(await checkGate(runtime, id, query, caller.domains)),
  );

  api.post(
    '/contracts/:id/runs',
    {
      config: FOR_PRODUCERS,
      schema: {
        summary: 'Run every check now',
        description:
          'Waits for the run, and for the re-run that confirms a failure. Answers 202 if `wait` is over first.',
        params,
        querystring: z.object({ wait }),
        body: optionalReason,
        response: { 200: runView, 202: runView },
      },
    },
    async ({ params: { id }, query, body, caller }, reply) => {
      const finished = await runNow(runtime, id, query.wait, { actor: caller.name, reason: body?.reason });
      return reply.code(finished ? 200 : 202).send({ ...(await viewContract(runtime, id, caller.domains)), finished });
    },
  );

  api.put(
    '/contracts/:id/loads/:name',
    {
      config: FOR_PRODUCERS,
      ...answers('Say that a load is under way, or renew it', contractDetail, {
        description: 'The checks are put off until the load ends or expires, and the gate has no verdict.',
        params: loadParams,
        body: z.strictObject({ for: durationField(SECOND, LONGEST_LOADING).prefault('1h') }).prefault({}),
      }),
    },
    async ({ params: { id, name }, body, caller }) => {
      await startLoad(runtime, id, { name, actor: caller.name }, body.for);
      return viewContract(runtime, id, caller.domains);
    },
  );

  api.delete(
    '/contracts/:id/loads/:name',
    {
      config: FOR_PRODUCERS,
      schema: {
        summary: 'Say that a load has ended, and have its tables checked',
        description:
          'Waits as a run does. Answers 202 if `wait` is over first, or if the run must wait for another load.',
        params: loadParams,
        querystring: z.object({
          failed: z.stringbool().default(false).describe('A load that failed ends no hold from upstream.'),
          wait,
        }),
        response: { 200: runView, 202: runView },
      },
    },
    async ({ params: { id, name }, query, caller }, reply) => {
      const finished = await endLoad(runtime, id, { name, failed: query.failed }, query.wait);
      return reply.code(finished ? 200 : 202).send({ ...(await viewContract(runtime, id, caller.domains)), finished });
    },
  );
}
