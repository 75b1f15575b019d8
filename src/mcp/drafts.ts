import pLimit from 'p-limit';
import { z } from 'zod';
import { backtestWith, tripsOf, type Backtest } from '../authoring/backtest.ts';
import { readRevision } from '../authoring/diff.ts';
import { withCauses } from '../checks/cause/find.ts';
import { drift } from '../checks/kinds/drift.ts';
import { runChecks, type RunOptions } from '../checks/run/run.ts';
import { schemaOn } from '../config/binding.ts';
import { calendarOf } from '../config/calendars.ts';
import { review } from '../contract/diff/review.ts';
import { planContract } from '../features/doctor/plan.ts';
import { isWithin } from '../loop/domains.ts';
import { DAY, SECOND } from '../time/duration.ts';
import { deploy, objections } from './deploy.ts';
import { agentResult, toAgentResult, visibilityOf } from './results.ts';
import { contractText as text, tool, why } from './tool.ts';
import { readDraft, vet, type Vetted } from './vet.ts';
import type { Workspace } from './workspace.ts';

const MOST_TRIPS = 100;
const strings = z.array(z.string());
const toMend = strings.describe('What deploy_contract would refuse it for.');
const exceptions = z.array(z.object({ who: z.string(), why: z.string() }));
const oneAtATime = pLimit(1);

/** With no `referenced`, a foreign key into another file is skipped: a text must not choose what is read from disk. */
function optionsFor({ config }: Workspace, { contract, binding, checks }: Vetted, signal: AbortSignal): RunOptions {
  return {
    warehouse: binding.warehouse,
    schema: schemaOn(contract, binding.name),
    calendar: calendarOf(contract, config.calendars),
    elsewhere: (name) => Promise.resolve(config.warehouses.get(name)?.warehouse),
    plan: checks,
    now: new Date(),
    signal,
  };
}

/** A whole backtest runs every check of the contract, so a draft with one that is barred has only its drift replayed. */
async function replay(
  { contract, checks, barred }: Vetted,
  options: RunOptions,
  range: { from: number; to: number },
): Promise<Pick<Backtest, 'results' | 'notReplayed'> & Partial<Backtest>> {
  if (barred.length === 0) return backtestWith(contract, options, { now: options.now, range });
  const only = new Set(checks.flatMap(({ id, kind }) => (drift.names.includes(kind) ? id : [])));
  const { results } = await runChecks(contract, { ...options, only, range });
  return { results, notReplayed: checks.filter(({ id }) => !only.has(id)) };
}

export const drafting = [
  tool({
    name: 'validate_contract',
    title: 'Validate a contract',
    description:
      "Reads a contract's text as the daemon would, and lists its checks. If the folder has a contract with its id, it also classifies the changes. It reads no data. Problems come back as an error, with lines and remedies.",
    input: z.strictObject({ text }),
    output: z.object({
      id: z.string(),
      warehouse: z.string().optional(),
      checks: z.array(
        z.object({ id: z.string(), severity: z.string(), expected: z.string(), skipped: z.string().optional() }),
      ),
      warnings: strings,
      changes: z
        .array(
          z.object({
            class: z.string(),
            object: z.string().optional(),
            column: z.string().optional(),
            message: z.string(),
          }),
        )
        .optional(),
      violations: strings
        .optional()
        .describe('What tripline diff would fail the change for, such as too small a version.'),
    }),
    async run(workspace, given) {
      const { listing } = readDraft(workspace, given.text);
      const { id, warnings, profile } = listing;
      const [{ listings }, { domains }] = await Promise.all([workspace.inventory(), workspace.rights()]);
      const present = listings.find((each) => each.id === id && isWithin(domains, each.profile.domain));
      const after = readRevision(given.text, listing.file);
      const terms = { compatibility: 'backward' as const, now: new Date(), subscribers: [] };
      const judged = present && review(readRevision(present.source, present.file), after, terms);
      const violations = judged?.violations.map(({ message }) => message);
      return { id, warehouse: profile.warehouse, checks: after.checks, warnings, changes: judged?.changes, violations };
    },
  }),

  tool({
    name: 'check_contract',
    title: 'Check a draft against live data',
    description:
      "Runs a contract's text once on its warehouse. It stores nothing and blocks nobody. SQL may read only the rule's own table, as {object}, with plain functions and no personal column; a rule that goes beyond that, or that could reveal a personal value, is skipped with the reason.",
    input: z.strictObject({ text }),
    output: z.object({ results: z.array(agentResult), toMend }),
    async run(workspace, given, signal) {
      const vetted = await vet(workspace, readDraft(workspace, given.text));
      const visibility = visibilityOf(vetted.contract);
      const options = optionsFor(workspace, vetted, signal);
      const results = await withCauses(vetted.contract, (await runChecks(vetted.contract, options)).results, options);
      return {
        results: results.map((each) => toAgentResult(each, false, visibility)),
        toMend: objections(vetted),
      };
    },
  }),

  tool({
    name: 'backtest_contract',
    title: 'Backtest a draft',
    description:
      'Judges each past window of the volume, distribution and categories rules from what was known before it, replays freshness and deadlines day by day, and says when the breaker would have tripped. Other checks have no past, and are run as of now. While the text has a rule that an agent may not run, only its drift rules are replayed.',
    input: z.strictObject({
      text,
      days: z.int().min(1).max(3660).default(90).describe('How many days to replay.'),
      to: z.iso.date().optional().describe('The UTC day before which the replay ends. By default now.'),
    }),
    output: z.object({
      windows: z.record(z.string(), z.number()).describe('How many had each status.'),
      tripCount: z.number(),
      trips: z
        .array(z.object({ start: z.string(), end: z.string(), checks: strings, message: z.string() }))
        .describe(`The latest ${MOST_TRIPS}.`),
      unmeasured: z.array(agentResult).describe('Rules that could not be replayed, which is no pass.'),
      notReplayed: strings,
      today: z
        .array(z.object({ id: z.string(), status: z.string() }))
        .optional()
        .describe(
          'The checks that fail, warn or cannot run now. check_contract says why. Absent if they were not run.',
        ),
    }),
    async run(workspace, given, signal) {
      const vetted = await vet(workspace, readDraft(workspace, given.text));
      const to = Math.min(Date.now(), given.to === undefined ? Infinity : Date.parse(given.to));
      const past = await replay(vetted, optionsFor(workspace, vetted, signal), { from: to - given.days * DAY, to });
      const visibility = visibilityOf(vetted.contract);
      const results = past.results.map((each) => toAgentResult(each, false, visibility));
      const windows: Record<string, number> = {};
      for (const { status, window } of results) if (window) windows[status] = (windows[status] ?? 0) + 1;
      const trips = tripsOf(results);
      return {
        windows,
        tripCount: trips.length,
        trips: trips.slice(-MOST_TRIPS),
        unmeasured: results.filter(({ window }) => !window),
        notReplayed: past.notReplayed.map(({ id }) => id),
        today: past.today?.map(({ id, status }) => ({ id, status })),
      };
    },
  }),

  tool({
    name: 'plan_contract',
    title: "Plan a draft's breaker and masks",
    description:
      'Shows what each enforcer would be told once a person sets the contract to enforce: its masks and row filters, and who would lose access on a breach. It changes nothing.',
    input: z.strictObject({ text }),
    output: z.object({
      faults: strings,
      enforcers: z.array(
        z.object({
          enforcer: z.string(),
          block: z
            .object({ blocked: strings, spared: exceptions, unblockable: exceptions, steps: strings.optional() })
            .optional(),
          access: strings.optional().describe('The masks and filters, if this enforcer places any.'),
          faults: strings,
        }),
      ),
      toMend,
    }),
    async run(workspace, given) {
      const vetted = await vet(workspace, readDraft(workspace, given.text));
      return { ...(await planContract(workspace.config, vetted.listing)), toMend: objections(vetted) };
    },
  }),

  tool({
    name: 'deploy_contract',
    title: 'Deploy a contract, to observe',
    description:
      "Writes a contract into the contracts folder, or replaces the one with its id. Whatever the text says, it gets mode: observe: it is checked, trips and alerts, but blocks and masks nothing until a person sets it to enforce. A contract that enforces cannot be replaced. Needs an operator's token, and is in the audit log.",
    input: z.strictObject({
      text,
      reason: why,
      wait: z.number().min(0).max(45).default(10).describe('How many seconds to wait for the daemon to load it.'),
    }),
    output: z.object({
      id: z.string(),
      file: z.string().describe('Within the contracts folder.'),
      replaced: z.boolean(),
      mode: z.literal('observe'),
      loaded: z.boolean().describe('Whether the daemon has this very text yet.'),
      next: z.string(),
    }),
    writes: { destructiveHint: true, idempotentHint: true },
    async run(workspace, given) {
      const { file, replaced, loaded, vetted } = await oneAtATime(() =>
        deploy(workspace, given.text, given.reason, given.wait * SECOND),
      );
      const next = loaded
        ? `The daemon has it. Commit ${file}, since Git is the source of truth. To enforce it, a person sets status: active and mode: enforce.`
        : `The daemon does not have it yet. If it reads its contracts from Git, ${file} must be committed and merged first. contract_status shows when it has.`;
      return { id: vetted.contract.id, file, replaced, mode: 'observe' as const, loaded, next };
    },
  }),
];
