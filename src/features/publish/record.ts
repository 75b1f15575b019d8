import { change } from '../../loop/change.ts';
import { runJob } from '../../loop/jobs.ts';
import { withoutClassified } from '../../loop/runs/classified.ts';
import { demandContract, type Runtime } from '../../loop/runtime.ts';
import type { Condition } from '../../store/alerts.ts';
import { clipLine } from '../../text/words.ts';
import { formatInstant } from '../../time/instant.ts';
import { describeAttempt } from './outcome.ts';
import { addPublish, isKnownGood, settlePublishes, type PendingPublish, type PublishRow } from './store.ts';
import type { PublishReport, PublishView } from './views.ts';

/**
 * Records a producer's attempt. Its results are of data that readers never saw, so they do not reach the breaker. Returns
 * false for one that was recorded before.
 */
export function recordPublish(
  runtime: Runtime,
  contract: string,
  actor: string,
  report: PublishReport,
): Promise<boolean> {
  const { id, outcome, batch = null, results: reported, ...summary } = report;
  const { action, reason } = summary;
  return change(runtime, async (tx) => {
    const row = await demandContract(tx.db, contract);
    const results = await withoutClassified(tx.db, row, reported);
    const succeeded = ['published', 'unchanged', 'rolled-back'].includes(outcome);
    // An `unchanged` retry counts as the publish if the report of that was lost. Otherwise it repairs nothing.
    const standsIn =
      action === 'publish' && outcome === 'unchanged' && batch !== null && !(await isKnownGood(tx.db, contract, batch));
    const good = outcome === 'published' || standsIn;
    const pending = action === 'publish' && !succeeded;
    const attempt = { contract_id: contract, id, at: tx.now, actor, outcome, batch, pending, summary, results };
    if (!(await addPublish(tx.db, attempt))) return false;

    // Replayed rows are not the batch that was refused.
    if (good && action === 'publish') await settlePublishes(tx.db, contract);
    const mayMend = (good || outcome === 'rolled-back') && row.incident_id !== null && row.breaker.policy.runnable;
    if (mayMend) tx.enqueue([runJob(tx.config, row, { contract, trigger: 'manual', occasion: id })]);
    await tx.record({
      action: outcome === 'published' || outcome === 'rolled-back' ? outcome : `${action}-${outcome}`,
      contract,
      incident: mayMend ? row.incident_id : undefined,
      actor,
      reason,
      message: `${describeAttempt(report)}. ${report.message}`,
      alarming: !succeeded,
    });
    return true;
  });
}

export function viewPublish({ contract_id, at, batch, pending, summary, ...plain }: PublishRow): PublishView {
  return { ...plain, ...summary, contract: contract_id, at: at.toISOString(), batch: batch ?? undefined };
}

const MOST_NOTED = 5;
const LONGEST_CAUSE = 300;

/** One alert for each contract whose batches do not get through, however many are tried, until one is published. */
export function heldBatches(pending: PendingPublish[]): Condition[] {
  return pending.map(({ contract_id: id, outcome, summary, results, enforces }) => {
    const faults = results
      .filter(({ status }) => status === (outcome === 'refused' ? 'fail' : 'error'))
      .slice(0, MOST_NOTED)
      .flatMap(({ id, window, message, cause }) => [
        `${id}${window ? ` (${formatInstant(window.start)})` : ''}: ${message}`,
        ...(cause ? [`The cause of ${id}: ${clipLine(cause.summary, LONGEST_CAUSE)}`] : []),
      ]);
    return {
      topic: `publish:${id}`,
      kind: 'publish',
      severity: outcome === 'refused' && enforces ? 'critical' : 'warning',
      title: `A batch of ${id} ${outcome === 'refused' ? 'was refused' : 'did not get through'}`,
      notes: [`${describeAttempt({ ...summary, outcome })}. ${summary.message}`, ...faults],
      contracts: [id],
    };
  });
}
