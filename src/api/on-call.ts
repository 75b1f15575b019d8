import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { acknowledge, buttons, endSilence, findSilence, silence } from '../loop/alerts/respond.ts';
import { incidentDetail } from '../loop/incident-views.ts';
import { viewRecord } from '../loop/incidents.ts';
import { viewSilence } from '../loop/overview.ts';
import type { Runtime } from '../loop/runtime.ts';
import { silenceView } from '../loop/views.ts';
import { DAY } from '../time/duration.ts';
import { demandReach } from './auth.ts';
import { endWithin } from './ends.ts';
import { answers, HttpProblem, incidentParams, name, optionalReason, reason, serial, type Routes } from './routing.ts';

const END = endWithin(30 * DAY);
/** Slack sends the whole message back with each press of a button. */
const LARGEST_CALLBACK = 512 * 1024;

/** What people do about alerts. */
export function onCallRoutes(api: Routes, runtime: Runtime): void {
  api.post(
    '/incidents/:incident/acknowledge',
    answers('Say that someone is on it', incidentDetail, { params: incidentParams, body: optionalReason }),
    async ({ params: { incident }, body, caller }) => {
      await acknowledge(runtime, incident, caller.name, body?.reason);
      return viewRecord(runtime, incident, caller.domains);
    },
  );

  const scope = name.nullable().default(null);
  api.post(
    '/silences',
    answers('Hold back new alerts for a time', silenceView, {
      description: 'With no contract, owner or tag, it covers everything. Checks and blocks go on.',
      body: z.strictObject({
        contract: scope,
        owner: scope,
        tag: scope,
        reason,
        ...END.fields,
      }),
    }),
    async ({ body, caller }) => {
      await demandReach(runtime, caller, body.contract);
      const { contract, owner, tag, reason } = body;
      const until = END.read(body, runtime.now());
      return viewSilence(await silence(runtime, caller.name, { contract, owner, tag, reason, until }));
    },
  );

  api.delete(
    '/silences/:silence',
    answers('End a silence', silenceView, { params: z.object({ silence: serial }) }),
    async ({ params, caller }) => {
      const row = await findSilence(runtime, params.silence);
      await demandReach(runtime, caller, row.contract);
      await endSilence(runtime, row, caller.name);
      return viewSilence(row);
    },
  );
}

/** Where a service reports that a button was pressed. It carries no token: the notifier checks its signature. */
export function hookRoutes(app: FastifyInstance, runtime: Runtime): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'string' }, (_, body, done) => done(null, body));
  app.post<{ Params: { notifier: string }; Body: string | undefined }>(
    '/hooks/:notifier',
    { bodyLimit: LARGEST_CALLBACK, schema: { summary: "Take a notifier's signed callback, such as a Slack button" } },
    async ({ params, headers, body = '' }, reply) => {
      const notifier = runtime.config.notifiers.get(params.notifier);
      if (!notifier?.receive) throw new HttpProblem(404, 'No notifier by that name takes callbacks.');
      const answer = await notifier.receive({ headers, body, now: runtime.now() }, buttons(runtime));
      return reply.code(answer.status).send(answer.body);
    },
  );
}
