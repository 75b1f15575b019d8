import { z } from 'zod';
import { inferOn, type Inferred } from '../authoring/infer/infer.ts';
import { profileTable } from '../authoring/infer/profile.ts';
import { InputError } from '../contract/problem.ts';
import { searchView, stateView } from '../features/search/views.ts';
import { isWithin } from '../loop/domains.ts';
import { contractView } from '../loop/views.ts';
import { redact } from '../telemetry/secrets.ts';
import { tableLabel } from '../warehouse/warehouse.ts';
import { contractId, shortText, tool } from './tool.ts';
import { admitTable, type Workspace } from './workspace.ts';

const table = z.strictObject({
  warehouse: shortText.describe('A name from list_warehouses. Never a URL or a path.'),
  table: shortText.describe('As schema.table, or a bare name in the default schema.'),
});

async function infer(workspace: Workspace, given: z.infer<typeof table> & { id?: string }): Promise<Inferred> {
  const binding = workspace.warehouse(given.warehouse);
  const classified = await admitTable(workspace, binding, { name: given.table });
  const source = workspace.sources.get(binding.name) ?? '';
  const { table: name, id } = given;
  return inferOn(binding.warehouse, { table: name, id, source, server: binding.name, now: new Date(), classified });
}

export const summary = z.object(
  contractView.pick({
    id: true,
    version: true,
    domain: true,
    owners: true,
    team: true,
    warehouse: true,
    tables: true,
    mode: true,
    state: true,
    access: true,
    wouldBlock: true,
    blind: true,
    incident: true,
    checks: true,
    checkedAt: true,
  }).shape,
);

export const exploring = [
  tool({
    name: 'list_warehouses',
    title: 'List the warehouses',
    description: 'Start here. Gives the warehouses that the other tools take by name, and says whether you may deploy.',
    input: z.strictObject({}),
    output: z.object({
      warehouses: z.array(z.object({ name: z.string(), engine: z.string(), enforcers: z.array(z.string()) })),
      readOnly: z.string().nullable().describe('Why you may not deploy or run contracts. Null if you may.'),
      domains: z
        .array(z.string())
        .optional()
        .describe('If given, your contracts must have one of these as their domain.'),
    }),
    run: async (workspace) => ({
      warehouses: [...workspace.config.warehouses.values()].map(({ name, warehouse, enforcers }) => ({
        name,
        engine: warehouse.dialect.engine.name,
        enforcers,
      })),
      ...(await workspace.rights()),
    }),
  }),

  tool({
    name: 'list_contracts',
    title: 'List the contracts',
    description:
      'Gives the contracts that the daemon runs, by id, each with its tables, owners, mode and breaker state, and the warehouses that are down. Each filter is exact.',
    input: z.strictObject({
      owner: shortText.optional(),
      team: shortText.optional(),
      domain: shortText.optional(),
      tag: shortText.optional(),
      warehouse: shortText.optional(),
      state: stateView.optional().describe('`attention` finds all that is broken.'),
      table: shortText.optional().describe('A table or a view, bare or qualified. It finds the contracts behind it.'),
      cursor: shortText.optional().describe('The `next` of the page before.'),
    }),
    output: z.object({
      contracts: z.array(summary),
      ...searchView.pick({ total: true, leads: true, outages: true }).shape,
      next: z.string().nullable(),
    }),
    run: ({ daemon }, query) => daemon.call('GET', '/search', { query: { ...query, order: 'id' } }),
  }),

  tool({
    name: 'read_contract',
    title: "Read a contract's file",
    description: 'Gives the text of a contract in the contracts folder, to learn from or to edit.',
    input: z.strictObject({ contract: contractId }),
    output: z.object({ file: z.string(), text: z.string() }),
    async run(workspace, { contract }) {
      const [{ listings }, { domains }] = await Promise.all([workspace.inventory(), workspace.rights()]);
      const found = listings.find(({ id, profile }) => id === contract && isWithin(domains, profile.domain));
      if (!found)
        throw new InputError(`The contracts folder has no usable contract "${contract}". See list_contracts.`);
      return { file: found.file, text: redact(found.source) };
    },
  }),

  tool({
    name: 'profile_table',
    title: 'Profile a table',
    description:
      'Measures a table in its warehouse, which scans it: types, nulls, keys, ranges, labels and how often rows arrive. A column that is classified or likely personal is marked `personal`, and gives counts but no values.',
    input: table,
    output: z.object({
      table: z.string(),
      rows: z.number(),
      columns: z.array(
        z.object({
          name: z.string(),
          logicalType: z.string().optional(),
          physicalType: z.string().optional(),
          present: z.number().optional().describe('Rows that are not null.'),
          unreadable: z.string().optional(),
          personal: z.object({ what: z.string(), by: z.string() }).optional(),
          unique: z.boolean().optional(),
          numbers: z.object({ min: z.number(), max: z.number(), mean: z.number() }).optional(),
          values: z
            .array(z.object({ value: z.string().optional(), rows: z.number() }))
            .optional()
            .describe('All of them, if they are few. Only plain labels have a `value`.'),
        }),
      ),
      rhythm: z
        .object({ column: z.string(), newest: z.string(), longestPause: z.number().describe('In milliseconds.') })
        .optional(),
    }),
    async run(workspace, given) {
      const binding = workspace.warehouse(given.warehouse);
      const ref = { name: given.table };
      const profile = await profileTable(binding.warehouse, ref, new Date(), await admitTable(workspace, binding, ref));
      return { ...profile, table: tableLabel(profile.table) };
    },
  }),

  tool({
    name: 'propose_rules',
    title: 'Propose rules for a table',
    description:
      'Gives the rules that a table supports, each tried on its data and with its reason. draft_contract gives the same as a whole contract.',
    input: table,
    output: z.object({
      proposals: z.array(
        z.object({
          column: z.string().optional(),
          kind: z.string(),
          place: z
            .enum(['property', 'options', 'quality', 'sla', 'note'])
            .describe(
              'Where `keys` go: on the property, in its logicalTypeOptions, in a quality rule or in slaProperties.',
            ),
          keys: z.record(z.string(), z.unknown()),
          warning: z.boolean().optional().describe('Whether a miss should only warn.'),
          reason: z.string(),
        }),
      ),
    }),
    run: infer,
  }),

  tool({
    name: 'draft_contract',
    title: 'Draft a contract for a table',
    description:
      'Gives a commented ODCS contract that the table passes now, with personal columns classified. It saves nothing. Add the team and the domain, then use check_contract and deploy_contract.',
    input: table.extend({ id: shortText.optional().describe("The contract's id. By default the table's name.") }),
    output: z.object({ text: z.string() }),
    run: async (workspace, given) => ({ text: (await infer(workspace, given)).contract }),
  }),
];
