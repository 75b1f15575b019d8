import { z } from 'zod';

/** What the API and the commands show. The OpenAPI document is made from these. */

const time = z.iso.datetime();
const access = z.enum(['allowed', 'blocked']);
export const statusView = z.enum(['pass', 'warn', 'fail', 'error', 'learning', 'skipped']);

export const resultView = z
  .object({
    id: z.string(),
    kind: z.string(),
    clause: z.enum(['schema', 'semantics', 'sla']),
    object: z.string().optional(),
    column: z.string().optional(),
    severity: z.enum(['error', 'warning', 'info']),
    status: statusView,
    expected: z.string(),
    value: z.number().nullable(),
    unit: z.enum(['rows', 'percent', 'seconds']).optional(),
    message: z.string(),
    rows: z.number().optional(),
    failingRows: z.number().optional(),
    samples: z.array(z.record(z.string(), z.string().nullable())).optional(),
    sql: z.string().optional().describe('A query that shows the rows that break the check.'),
    run: z.number(),
    at: time,
  })
  .meta({ id: 'Result' });

export const pauseView = z.object({ actor: z.string(), reason: z.string(), since: time }).meta({ id: 'Pause' });

const enforcementView = z.object({
  enforcer: z.string(),
  status: z.enum(['enforced', 'pending', 'partial', 'failed']).describe('How far it matches the wanted access.'),
  detail: z.string(),
  readers: z.array(z.string()).describe('Who is shut out, or would be if the contract enforced.'),
  checkedAt: time.nullable(),
});

export const contractView = z
  .object({
    id: z.string(),
    version: z.string(),
    name: z.string().optional(),
    status: z.string(),
    domain: z.string().optional(),
    owners: z.array(z.string()),
    tags: z.array(z.string()),
    warehouse: z.string().optional(),
    tables: z.array(z.string()),
    file: z.string().nullable().describe('Null once the file is gone.'),
    problem: z.string().nullable().describe('Why the file cannot be used. The last good version is running.'),
    mode: z.enum(['enforce', 'observe']),
    state: z.enum(['healthy', 'tripped', 'recovering']),
    access: access.describe('The wanted access. `enforcement` says whether it holds.'),
    wouldBlock: z.boolean().describe('Access is allowed only because the contract does not enforce.'),
    blind: z.boolean().describe('Some of its checks cannot run.'),
    blindSince: time.nullable(),
    override: z
      .object({
        access: z.enum(['allow', 'block']),
        actor: z.string(),
        reason: z.string(),
        expiresAt: time,
        covers: z.array(z.string()),
      })
      .nullable(),
    releasedBy: z.string().nullable(),
    incident: z.number().nullable(),
    checks: z.record(statusView, z.number()).describe('How many checks last had each status.'),
    checkedAt: time.nullable(),
    nextRunAt: time.nullable(),
    enforcement: z.array(enforcementView),
    alsoBlockedBy: z.array(z.string()).describe('Other contracts that want one of its tables blocked.'),
  })
  .meta({ id: 'Contract' });

export const contractDetail = contractView.extend({
  results: z.array(resultView).describe('The latest of each check.'),
});

export const gateView = z.object({
  contract: z.string(),
  gate: z.enum(['open', 'shut', 'unknown']),
  reason: z.string(),
  blockedBy: z.array(z.string()),
});

export const incidentView = z
  .object({
    id: z.number(),
    contract: z.string(),
    state: z.enum(['open', 'resolved']),
    openedAt: time,
    resolvedAt: time.nullable(),
    resolution: z.enum(['repaired', 'released', 'withdrawn']).nullable(),
    failures: z.array(resultView).describe('The first failing result of each check that failed.'),
  })
  .meta({ id: 'Incident' });

export const entryView = z
  .object({
    id: z.number(),
    at: time,
    contract: z.string().nullable(),
    incident: z.number().nullable(),
    actor: z.string(),
    action: z.string(),
    reason: z.string().nullable(),
    message: z.string(),
  })
  .meta({ id: 'AuditEntry' });

export const overviewView = z.object({
  pause: pauseView.nullable(),
  problems: z.array(z.object({ file: z.string(), contract: z.string().nullable(), message: z.string() })),
});

export type ResultView = z.infer<typeof resultView>;
export type ContractView = z.infer<typeof contractView>;
export type ContractDetail = z.infer<typeof contractDetail>;
export type GateView = z.infer<typeof gateView>;
export type IncidentView = z.infer<typeof incidentView>;
export type EntryView = z.infer<typeof entryView>;
export type OverviewView = z.infer<typeof overviewView>;
