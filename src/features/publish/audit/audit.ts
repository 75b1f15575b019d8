import { randomUUID } from 'node:crypto';
import { withSource, type RunChoice } from '../../../authoring/check.ts';
import { withCauses } from '../../../checks/cause/find.ts';
import type { CheckResult } from '../../../checks/result.ts';
import { planToRun } from '../../../checks/run/plan.ts';
import { runChecks, type RunOptions } from '../../../checks/run/run.ts';
import { Source } from '../../../checks/source.ts';
import type { Contract } from '../../../contract/model.ts';
import { InputError } from '../../../contract/problem.ts';
import { describeError } from '../../../telemetry/secrets.ts';
import { listValues } from '../../../text/lists.ts';
import { quantity } from '../../../text/words.ts';
import { SECOND } from '../../../time/duration.ts';
import type { Session, Warehouse } from '../../../warehouse/warehouse.ts';
import type { PublishEnding } from '../outcome.ts';
import { judgeBatch } from './drift.ts';
import type { Batch, Stage } from './stage.ts';

/** One try at changing what readers see. */
export interface PublishAttempt extends PublishEnding {
  /** Lets the daemon record it once, however often it is told. */
  id: string;
  action: 'publish' | 'replay' | 'rollback';
  /** The contract's. */
  version: string;
  /** Where the batch was staged, or the table that was rolled back. */
  subject: string;
  batch?: string;
  /** Why the producer let drift pass, or rolled back. */
  reason?: string;
  results: CheckResult[];
}

export interface PublishChoice extends RunChoice {
  /** The reason to let drift pass. */
  acceptDrift?: string;
}

/** Makes the stage, without connecting yet. `schema` is that of the contract's server. */
export type OpenStage = (warehouse: Warehouse, schema: string | undefined) => Stage | Promise<Stage>;

/** Audits a staged batch with the producer's own login, and publishes it if it passes. It rejects only for bad input. */
export function publishOnce(
  contract: Contract,
  choice: PublishChoice,
  now: Date,
  openStage: OpenStage,
): Promise<PublishAttempt> {
  return withSource(contract, choice, async ({ warehouse, ...source }) => {
    const stage = await openStage(warehouse, source.schema);
    try {
      const { acceptDrift: reason } = choice;
      const ending = await tryStage(contract, stage, { ...source, now, acceptDrift: reason !== undefined });
      return { id: randomUUID(), action: 'publish', version: contract.version, subject: stage.name, reason, ...ending };
    } finally {
      await stage.close().catch(() => undefined);
    }
  });
}

type Tried = PublishEnding & Pick<PublishAttempt, 'batch' | 'results'>;

async function tryStage(contract: Contract, stage: Stage, options: AuditOptions): Promise<Tried> {
  const known: Omit<Tried, 'outcome' | 'message'> = { results: [] };
  try {
    const batch = await stage.takeBatch(options);
    if ('outcome' in batch) return { ...known, ...batch };
    known.batch = batch.id;
    known.rows = { staged: batch.rows };
    known.results = await audit(contract, batch, options);
    const ending = objection(contract, known.results, batch) ?? (await batch.commit(known.results));
    return { ...known, ...ending, rows: { ...known.rows, ...ending.rows } };
  } catch (error) {
    return { ...known, ...asFailed(error) };
  }
}

/** A warehouse or catalog that is down makes an attempt like any other, which its owner hears of. */
export function asFailed(error: unknown): PublishEnding {
  if (error instanceof InputError) throw error;
  return { outcome: 'failed', message: describeError(error) };
}

export interface AuditOptions extends Pick<RunOptions, 'schema' | 'now' | 'referenced' | 'calendar' | 'elsewhere'> {
  /** A person vouches for the batch's volume and shape, so drift only warns. */
  acceptDrift?: boolean;
}

/** The kinds of check that can read another table than their object's. */
const REACHING = ['sql', 'foreignKey', 'reconcile'];
/** The batch's transaction stays open meanwhile. */
const CAUSE_BUDGET = 15 * SECOND;

/** Runs a contract on a batch. What is wrong with a table that the batch leaves alone is not held against it. */
export async function audit(
  contract: Contract,
  { objects, staged, production, adapt = (check) => check, ...batch }: Batch,
  { acceptDrift, ...options }: AuditOptions,
): Promise<CheckResult[]> {
  const plan = planToRun(contract)
    .filter(({ object, kind }) => object === undefined || objects.includes(object) || REACHING.includes(kind))
    .flatMap((check) => adapt(check) ?? []);
  let session: Promise<Session> | undefined;
  try {
    const { results, conditions } = await runChecks(contract, {
      ...options,
      warehouse: staged,
      plan,
      async judgeDrift(context, subject) {
        const current = await (session ??= production.open());
        const before = await Source.find(current, production.dialect, subject.object, {
          contract,
          schema: options.schema,
        });
        const verdicts = await judgeBatch(context, subject, before);
        return verdicts.map((each) =>
          acceptDrift && each.outcome === 'missed'
            ? { ...each, outcome: 'doubtful', message: `${each.message}; accepted by the producer` }
            : each,
        );
      },
    });
    // A batch that may pass is not kept waiting. The adapted plan would give other conditions when it reads no rows.
    const isRefused = results.some(({ status }) => status === 'fail');
    const search = { ...options, warehouse: staged, budget: CAUSE_BUDGET };
    const explained = isRefused ? await withCauses(contract, results, search, conditions) : results;
    return explained.map((result) =>
      result.sql === undefined ? result : { ...result, sql: batch.standalone(result.sql) },
    );
  } finally {
    await (await session?.catch(() => undefined))?.close();
  }
}

/** Why results keep a batch from being published. Undefined if they do not. */
export function objection(
  contract: Contract,
  results: CheckResult[],
  { objects, quarantines }: Batch,
): PublishEnding | undefined {
  const listed = (status: CheckResult['status'], verb: string): string | undefined => {
    const ids = [...new Set(results.filter((result) => result.status === status).map(({ id }) => id))];
    return ids.length > 0 ? `${quantity(ids.length, 'check')} ${verb}: ${listValues(ids)}.` : undefined;
  };
  const [failed, errored] = [listed('fail', 'failed'), listed('error', 'could not run')];
  if (failed) {
    const isFailed = (id: string): boolean => results.some((result) => result.id === id && result.status === 'fail');
    const blocked = planToRun(contract).some(({ id, quarantine }) => quarantine && isFailed(id));
    const why = quarantines
      ? 'Quarantine cannot mend a type, a value that production fills in, or a limit on the whole table.'
      : 'A branch is published whole, so a quarantine rule blocks it.';
    return { outcome: 'refused', message: blocked ? `${failed} ${why}` : failed };
  }
  if (errored) return { outcome: 'failed', message: errored };
  // That the table exists says nothing of the batch.
  const judged = results.some(
    ({ status, kind, object = '' }) =>
      ['pass', 'warn'].includes(status) && kind !== 'table' && objects.includes(object),
  );
  return judged ? undefined : { outcome: 'failed', message: 'No check gave a verdict on the batch.' };
}
