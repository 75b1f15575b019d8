import { z } from 'zod';
import { accept } from '../loop/accept.ts';
import { forgetGrants, giveBackGrants, listGrants } from '../loop/blocks/grants.ts';
import { strangersTo } from '../loop/blocks/preview.ts';
import { recordRelease } from '../loop/blocks/release.ts';
import { awaitRecovery, awaitResumed, clearOverride, override, pause, readBack, resume } from '../loop/control.ts';
import { overview } from '../loop/overview.ts';
import type { Runtime } from '../loop/runtime.ts';
import { viewAllowFor, viewContract } from '../loop/status.ts';
import { brakesView, contractDetail, effectView, overviewView } from '../loop/views.ts';
import { viewBrakes } from '../loop/withheld.ts';
import { listNames } from '../text/lists.ts';
import { DAY } from '../time/duration.ts';
import { demandReach } from './auth.ts';
import { endWithin } from './ends.ts';
import { answers, contractParams as params, HttpProblem, name, reason, type Routes } from './routing.ts';

const END = endWithin(90 * DAY);
const MOST_ROLES = 50;

const seen = z
  .string()
  .max(4000)
  .optional()
  .describe('The `seen` that came with what the person was shown. If that has changed, the answer is 409.');
const roles = z.array(name).min(1).max(MOST_ROLES);
const access = z.enum(['allow', 'block']);
/** A long reason does not fit in an address, and some clients cannot give a DELETE a body, so either will do. */
const ending = z.object({ reason: reason.optional(), seen });
const clearing = ending.extend({ only: z.enum([...access.options, 'hold']).optional() });
const grants = z.array(
  z.object({ enforcer: z.string(), table: z.string(), grantee: z.string(), column: z.string().optional() }),
);
const grantsView = z.object({ grants });

/** What people do to contracts. */
export function actionRoutes(api: Routes, runtime: Runtime): void {
  api.put(
    '/contracts/:id/override',
    answers('Allow or block access for a time', contractDetail, {
      params,
      body: z
        .strictObject({
          access,
          reason,
          ...END.fields,
          seen,
          anySize: z.boolean().optional().describe('Keeps an allow in force when the bad rows grow tenfold.'),
          roles: roles.optional().describe('Lets in only these users and groups.'),
        })
        .refine((body) => body.access === 'allow' || !body.anySize, {
          path: ['anySize'],
          error: 'is only for an allow',
        })
        .refine((body) => body.access === 'allow' || !body.roles, { path: ['roles'], error: 'is only for an allow' }),
    }),
    async ({ params: { id }, body, caller }) => {
      const { access, reason, anySize, roles, seen } = body;
      const expiresAt = END.read(body, runtime.now()).getTime();
      const strangers = roles ? await strangersTo(runtime, id, roles) : [];
      if (strangers.length > 0)
        throw new HttpProblem(
          400,
          `Nothing was done. No reader of ${id} goes by the name ${listNames(strangers)}, and an allow grants nothing new. Check the spelling.`,
        );
      const terms = {
        access,
        actor: caller.name,
        reason,
        expiresAt,
        ...(anySize && { anySize }),
        ...(roles && { roles }),
      };
      await override(runtime, id, { ...terms, seen });
      await readBack(runtime, id);
      return viewContract(runtime, id, caller.domains);
    },
  );

  api.get(
    '/contracts/:id/effect',
    answers('Show what an allow for some roles would change', z.object({ effect: effectView.nullable() }), {
      description: 'Give `role` once for each. The effect is null if the allow would be refused.',
      params,
      querystring: z.object({ role: z.union([name.transform((role) => [role]), roles]) }),
    }),
    async ({ params: { id }, query, caller }) => ({
      effect: await viewAllowFor(runtime, id, query.role, caller.domains),
    }),
  );

  api.delete(
    '/contracts/:id/override',
    answers('End an override, a hold from upstream or a release', contractDetail, {
      description:
        'Ends the first that there is of the block by hand, the allow, the holds and the release. `only` chooses.',
      params,
      querystring: clearing,
      body: clearing.strict().nullish(),
    }),
    async ({ params: { id }, caller, query, body }) => {
      await clearOverride(runtime, id, { ...query, ...body, actor: caller.name });
      await readBack(runtime, id);
      return viewContract(runtime, id, caller.domains);
    },
  );

  api.post(
    '/contracts/:id/accept',
    answers("Let a breached drift window, or a topic's bad records, pass", contractDetail, {
      description: 'Where several are breached, name one by `check` and `window` (its start), or set `every`.',
      params,
      body: z.strictObject({
        reason,
        as: z.enum(['one-off', 'new-normal']).default('one-off'),
        check: name.optional(),
        window: z.iso
          .datetime({ offset: true })
          .transform((time) => new Date(time))
          .optional(),
        every: z.boolean().optional(),
        records: z.int().min(0).optional().describe('Refuses if more bad records stand than this.'),
        seen,
      }),
    }),
    async ({ params: { id }, body, caller }) => {
      await accept(runtime, id, caller.name, body);
      await awaitRecovery(runtime, id);
      return viewContract(runtime, id, caller.domains);
    },
  );

  api.get(
    '/contracts/:id/grants',
    answers(
      'List the grants that a restore will give back, and those that were lost',
      grantsView.extend({ lost: grants }),
      { params },
    ),
    ({ params }) => listGrants(runtime, params.id),
  );

  api.post(
    '/contracts/:id/give-back',
    answers('Give back the grants that were lost', grantsView, { params }),
    async ({ params, caller }) => ({ grants: await giveBackGrants(runtime, params.id, caller.name) }),
  );

  api.delete(
    '/contracts/:id/grants/:grantee',
    answers("Forget a role's held and lost grants, so that they are never given back", grantsView, {
      params: params.extend({ grantee: name }),
    }),
    async ({ params, caller }) => ({ grants: await forgetGrants(runtime, params.id, params.grantee, caller.name) }),
  );

  api.post(
    '/releases',
    answers(
      'Release one contract, or all: only a new failure blocks again',
      z.object({ released: z.array(z.string()) }),
      { body: z.union([z.strictObject({ contract: name }), z.strictObject({ all: z.literal(true) })]) },
    ),
    async ({ body, caller }) => {
      const contract = 'contract' in body ? body.contract : undefined;
      await demandReach(runtime, caller, contract);
      return { released: await recordRelease(runtime, contract, caller.name) };
    },
  );

  api.get('/pause', answers('Show the blocks that the pause or maxBlocked withholds', brakesView), ({ caller }) =>
    viewBrakes(runtime, caller.domains),
  );

  api.put(
    '/pause',
    answers('Withhold new automatic blocks', overviewView, {
      body: z.strictObject({ reason, ...END.fields, seen }),
    }),
    async ({ body, caller }) => {
      await demandReach(runtime, caller);
      const until = (body.for ?? body.until) === undefined ? undefined : END.read(body, runtime.now());
      await pause(runtime, caller.name, body.reason, { until, seen: body.seen });
      return overview(runtime);
    },
  );

  api.delete(
    '/pause',
    answers('Apply automatic blocks again', overviewView, { querystring: ending, body: ending.strict().nullish() }),
    async ({ caller, query, body }) => {
      await demandReach(runtime, caller);
      await resume(runtime, caller.name, { ...query, ...body });
      await awaitResumed(runtime);
      return overview(runtime);
    },
  );
}
