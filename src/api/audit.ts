import { Readable } from 'node:stream';
import { z } from 'zod';
import { auditCsv } from '../loop/audit-csv.ts';
import { viewEntries } from '../loop/history.ts';
import { demandContract, type Runtime } from '../loop/runtime.ts';
import { entryView, type CallerView, type EntryView } from '../loop/views.ts';
import { auditValues, listAudit, type AuditFilter } from '../store/audit.ts';
import { parseInstant } from '../time/instant.ts';
import { demandReach } from './auth.ts';
import { answers, HttpProblem, instant, limit, name, next, page, serial, type Routes } from './routing.ts';

const ENTRIES_AT_A_TIME = 500;

const filters = z.object({
  contract: name.optional(),
  incident: serial.optional(),
  action: name.optional().describe('One, or several with commas between.'),
  actor: name.optional(),
  from: instant.optional(),
  to: instant.optional().describe('Not included.'),
});

/** Reading the audit log. */
export function auditRoutes(api: Routes, runtime: Runtime): void {
  const { db } = runtime.store;

  async function filterOf(query: z.infer<typeof filters>, caller: CallerView): Promise<AuditFilter> {
    const { contract, incident, action, actor } = query;
    const [from, to] = [parseInstant(query.from ?? ''), parseInstant(query.to ?? '')];
    if (from && to && from >= to) throw new HttpProblem(400, 'querystring/from must be before querystring/to.');
    if (contract !== undefined) {
      await demandReach(runtime, caller, contract);
      // A file that never could be used has entries, and no contract.
      if ((await listAudit(db, { contract, limit: 1 })).length === 0) await demandContract(db, contract);
    }
    const actions = action?.split(',').map((each) => each.trim());
    return { contract, incident, actions, actor, from, to, domains: caller.domains };
  }

  async function* pagesOf(filter: AuditFilter): AsyncGenerator<{ entries: EntryView[] }> {
    let before: number | undefined;
    do {
      const rows = await listAudit(db, { ...filter, before, limit: ENTRIES_AT_A_TIME });
      const entries = await viewEntries(db, rows, filter.domains);
      before = entries[ENTRIES_AT_A_TIME - 1]?.id;
      yield { entries };
    } while (before !== undefined);
  }

  api.get(
    '/audit',
    answers('List the audit log, newest first', z.object({ entries: z.array(entryView), next }), {
      querystring: filters.extend({ limit, cursor: z.coerce.number().int().optional() }),
    }),
    async ({ query, caller }) => {
      const filter = await filterOf(query, caller);
      const fetch = (limit: number) => listAudit(db, { ...filter, before: query.cursor, limit });
      const { items, next } = await page(query.limit, fetch, ({ id }) => id);
      return { entries: await viewEntries(db, items, caller.domains), next };
    },
  );

  const file = { description: 'A CSV file', content: { 'text/csv': { schema: z.unknown() } } };
  api.get(
    '/audit.csv',
    { schema: { summary: 'Export the audit log, newest first', querystring: filters, response: { 200: file } } },
    async ({ query, caller }, reply) => {
      const filter = await filterOf(query, caller);
      void reply.type('text/csv; charset=utf-8').header('content-disposition', 'attachment; filename="audit.csv"');
      // The stream is returned, and not sent here, so that a slow reader does not keep the lane from other requests.
      return Readable.from(auditCsv(pagesOf(filter)), { objectMode: false });
    },
  );

  const values = z.array(z.string());
  api.get(
    '/audit/choices',
    answers('List the actions and the actors that the audit log has', z.object({ actions: values, actors: values })),
    async ({ caller: { domains } }) => ({
      actions: await auditValues(db, 'action', domains),
      actors: await auditValues(db, 'actor', domains),
    }),
  );
}
