import valid from 'semver/functions/valid.js';
import validRange from 'semver/ranges/valid.js';
import { z } from 'zod';
import {
  answers,
  contractParams as params,
  HttpProblem,
  limit,
  name,
  next,
  optionalReason,
  page,
  reason,
  type Routes,
} from '../../api/routing.ts';
import { InputError } from '../../contract/problem.ts';
import { isWithin } from '../../loop/domains.ts';
import { demandContract, Refusal, type Runtime } from '../../loop/runtime.ts';
import type { ContractRow } from '../../store/contracts.ts';
import type { Tables } from '../../store/schema.ts';
import { redact } from '../../telemetry/secrets.ts';
import { viewChanges, viewDescription } from './about.ts';
import { acknowledgeVersion, subscribe, unsubscribe, viewConsumers } from './consumers.ts';
import { findVersion, listVersions, successorsOf } from './store.ts';
import { viewSunsets } from './sunsets.ts';
import {
  changesView,
  consumerView,
  descriptionView,
  sunsetView,
  versionsView,
  versionView,
  type VersionView,
} from './views.ts';

const short = name.max(200);
const consumerParams = params.extend({ name: short });
const versionParams = params.extend({ version: name });
const consumers = z.object({ consumers: z.array(consumerView) });

function viewVersion(
  row: ContractRow,
  { version, digest, loaded_at }: Omit<Tables['versions'], 'source'>,
): VersionView {
  return { version, digest, loadedAt: loaded_at.toISOString(), current: digest === row.digest && row.file !== null };
}

/** A contract's versions, and those who depend on them. */
export function consumerRoutes(api: Routes, runtime: Runtime): void {
  const { db } = runtime.store;

  async function demandVersion(row: ContractRow, version: string): Promise<Tables['versions']> {
    const found = await findVersion(db, row, version);
    if (!found) throw new Refusal('unknown', `${row.id} has no version ${version}.`);
    return found;
  }

  api.get(
    '/contracts/:id/description',
    answers('Say what its tables are for, how to use them, and their limitations', descriptionView, { params }),
    async ({ params }) => viewDescription(db, await demandContract(db, params.id)),
  );

  api.get(
    '/contracts/:id/versions',
    answers('List every version that was loaded, newest first', versionsView.extend({ next }), {
      params,
      querystring: z.object({ limit, cursor: name.optional() }),
    }),
    async ({ params: { id }, query: { limit, cursor }, caller: { domains } }) => {
      const row = await demandContract(db, id);
      const fetch = (limit: number) => listVersions(db, id, limit, cursor);
      const { items, next } = await page(limit, fetch, ({ digest }) => digest);
      const successors = (await successorsOf(db, id)).filter(({ profile }) => isWithin(domains, profile.domain));
      const versions = items.map((item) => viewVersion(row, item));
      const running = row.file === null || row.digest === null ? undefined : await findVersion(db, row, row.digest);
      return {
        versions,
        running: running ? viewVersion(row, running) : null,
        supersedes: row.profile.supersedes ?? null,
        supersededBy: successors.map((each) => each.id),
        next,
      };
    },
  );

  api.get(
    '/contracts/:id/versions/:version',
    answers(
      "Give a version's text, by its number or its digest",
      z.object({ ...versionView.shape, source: z.string() }),
      { params: versionParams },
    ),
    async ({ params: { id, version } }) => {
      const row = await demandContract(db, id);
      const found = await demandVersion(row, version);
      return { ...viewVersion(row, found), source: redact(found.source) };
    },
  );

  api.get(
    '/contracts/:id/versions/:version/changes',
    answers('Say what a version changed', changesView, { params: versionParams }),
    async ({ params: { id, version } }) => viewChanges(db, await demandVersion(await demandContract(db, id), version)),
  );

  api.get(
    '/contracts/:id/consumers',
    answers('List the consumers, with their pins', consumers, { params }),
    async ({ params }) => ({ consumers: await viewConsumers(db, params.id) }),
  );

  api.put(
    '/contracts/:id/consumers/:name',
    answers("Subscribe, or replace a subscription's terms", consumers, {
      params: consumerParams,
      body: z.strictObject({
        versions: short.refine((text) => validRange(text) !== null, 'must be a range such as ^1').optional(),
        columns: z.array(name).min(1).optional(),
        notify: short.optional().describe('A notifier in the config that does not page.'),
        channel: short.optional().describe('For a Slack bot: the channel.'),
        reason: reason.optional(),
      }),
    }),
    async ({ params: { id, name }, body: { reason, ...terms }, caller }) => ({
      consumers: await subscribe(runtime, { contract: id, name, actor: caller.name, reason }, terms).catch(
        asBadRequest,
      ),
    }),
  );

  api.delete(
    '/contracts/:id/consumers/:name',
    answers('End a subscription', consumers, { params: consumerParams, body: optionalReason }),
    async ({ params: { id, name }, body, caller }) => ({
      consumers: await unsubscribe(runtime, { contract: id, name, actor: caller.name, reason: body?.reason }),
    }),
  );

  api.post(
    '/contracts/:id/consumers/:name/acknowledge',
    answers('Agree to the changes up to a version', consumers, {
      params: consumerParams,
      body: z.strictObject({
        version: short.refine((text) => valid(text) !== null, 'must be a version such as 2.0.0'),
        reason: reason.optional(),
      }),
    }),
    async ({ params: { id, name }, body: { version, reason }, caller }) => ({
      consumers: await acknowledgeVersion(runtime, { contract: id, name, actor: caller.name, reason }, version),
    }),
  );

  api.get(
    '/contracts/:id/sunsets',
    answers(
      'List what is deprecated, who has not moved, and who still reads it',
      z.object({ sunsets: z.array(sunsetView) }),
      { params },
    ),
    async ({ params, caller }) => ({ sunsets: await viewSunsets(runtime, params.id, caller.domains) }),
  );
}

function asBadRequest(error: unknown): never {
  throw error instanceof InputError ? new HttpProblem(400, error.message) : error;
}
