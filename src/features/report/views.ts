import { z } from 'zod';

const seconds = (what: string) => z.number().nullable().describe(`${what} Null if none of the period was recorded.`);

const figures = z.object({
  met: z.number(),
  missed: z.number().describe('Results that failed or warned.'),
  errored: z.number().describe('Results that could not be measured, which count for neither side.'),
  attained: z.number().nullable().describe('The percentage of verdicts that were met; null with none.'),
  breaches: z.number().describe('Incidents that opened in the period.'),
  open: z.number().describe('Incidents that were open at its end.'),
  recovered: z.number().describe('Incidents that ended in it by a repair, an acceptance or an edit.'),
  recoverySeconds: z.object({ median: z.number(), longest: z.number() }).nullable().describe('Of those.'),
  blockedSeconds: seconds('How long a block of any kind was on its tables. For an owner, the sum over its contracts.'),
  hiddenSeconds: seconds('How long they were open with rows hidden.'),
  unmeasuredSeconds: seconds('How long a check could not run, or was overdue.'),
});

const contractHealth = figures.extend({
  id: z.string(),
  targets: z.array(
    figures.pick({ met: true, missed: true, errored: true }).extend({
      check: z.string(),
      target: z.number(),
      attained: z.number().nullable(),
      kept: z.boolean().nullable().describe('Null with no verdict, or if it rests on what could not be measured.'),
    }),
  ),
});

const ownerHealth = figures.extend({
  owner: z.string().nullable().describe('Null for the contracts that name none.'),
  contracts: z.array(contractHealth),
});

const warehouseCoverage = z.object({
  warehouse: z.string(),
  tables: z
    .array(z.object({ table: z.string(), owners: z.array(z.string()).describe('Of the contracts in its schema.') }))
    .nullable()
    .describe('Null when nothing could be listed. Empty means none only if `cannotTell` is empty too.'),
  cannotTell: z.array(z.string()).describe('What could not be listed, and why.'),
});

const periodView = z.object({
  from: z.iso.datetime(),
  to: z.iso.datetime(),
  recordedFrom: z.iso.datetime().nullable().describe('If later than `from`: since when lengths of time are recorded.'),
});

export const reliabilityView = contractHealth.extend(periodView.shape).extend({
  addedAt: z.iso.datetime().nullable().describe('If later than `from`: when the contract was first loaded.'),
});

export const reportView = periodView.extend({
  owners: z.array(ownerHealth),
  contractsWithoutOwner: z.array(z.string()),
  schemas: z.enum(['used', 'all']),
  tablesWithoutContract: z.array(warehouseCoverage),
});

export type Figures = z.infer<typeof figures>;
export type ContractHealth = z.infer<typeof contractHealth>;
export type ReliabilityView = z.infer<typeof reliabilityView>;
export type WarehouseCoverage = z.infer<typeof warehouseCoverage>;
export type ReportView = z.infer<typeof reportView>;
