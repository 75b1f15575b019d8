import { z } from 'zod';
import { answers, contractParams, HttpProblem, limit, type Routes } from '../../api/routing.ts';
import type { FilterBinding } from '../../config/filters.ts';
import { demandContract, Refusal, type Runtime } from '../../loop/runtime.ts';
import { listValues } from '../../text/lists.ts';
import { cleanTopic, deadLetterPage, replayOrder, replayView } from './views.ts';

const cursor = z.string().regex(/^\d{1,9}:\d{1,15}$/, 'must be the next of an earlier page');

async function demandFilter({ store, config }: Runtime, id: string, topic?: string): Promise<FilterBinding> {
  await demandContract(store.db, id);
  const own = config.filters.filter(({ contract, to }) => contract === id && to === (topic ?? to));
  const [filter] = own;
  if (!filter) throw new Refusal('unknown', `The config has no filter for ${id}${topic ? ` into ${topic}` : ''}.`);
  if (own.length > 1)
    throw new Refusal(
      'conflict',
      `${id} has several filters. Name one with --topic: ${listValues(own.map(({ to }) => to))}.`,
    );
  return filter;
}

export function filterRoutes(api: Routes, runtime: Runtime): void {
  api.get(
    '/contracts/:id/dead-letters',
    answers("List a filter's dead letters that have not been replayed, without their keys and values", deadLetterPage, {
      params: contractParams,
      querystring: z.object({ topic: cleanTopic, limit, cursor: cursor.optional() }),
    }),
    async ({ params, query }) => {
      const filter = await demandFilter(runtime, params.id, query.topic);
      return (await import('./dead-letters.ts')).listDeadLetters(runtime, filter, query.limit, query.cursor);
    },
  );

  api.post(
    '/contracts/:id/dead-letters/replay',
    answers('Judge the dead letters again, and forward those that are good now', replayView, {
      params: contractParams,
      body: replayOrder,
    }),
    async ({ params, body, caller }) => {
      if (!body.dryRun && body.reason === undefined) throw new HttpProblem(400, 'Say why, with body/reason.');
      const filter = await demandFilter(runtime, params.id, body.topic);
      return (await import('./dead-letters.ts')).replay(runtime, filter, caller.name, body);
    },
  );
}
