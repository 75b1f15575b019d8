import { randomUUID } from 'node:crypto';
import { contractsToWake, findContracts, takeRechecks, type ContractRow } from '../../store/contracts.ts';
import type { Job, RunRequest } from '../../store/queue.ts';
import { advanceSchedules, lockDueSchedules, type ScheduleRow } from '../../store/schedules.ts';
import { storeFault } from '../../store/store.ts';
import { groupBy } from '../../text/lists.ts';
import { MINUTE, SECOND } from '../../time/duration.ts';
import { followingSlot, overdueAt } from '../../time/schedule.ts';
import type { Versions } from '../../warehouse/versions.ts';
import { send } from '../advance.ts';
import { change } from '../change.ts';
import { carryJob, runJob } from '../jobs.ts';
import type { Change, Runtime } from '../runtime.ts';
import { isAtRest } from './carry.ts';

const BATCH = 500;
const LOST_RECHECK_AFTER = 5 * MINUTE;
/** A schedule that is quicker than this, or than the warehouse's versions, asks for the rows. */
const QUICK_SCHEDULE = 20 * SECOND;

/** Steps the breakers that time alone has changed, as by an expiry. One that fails holds up no other. */
export async function wakeContracts(runtime: Runtime): Promise<void> {
  const faults: unknown[] = [];
  for (const id of await contractsToWake(runtime.store.db, runtime.now())) {
    await send(runtime, id, { type: 'tick' }).catch((error: unknown) => faults.push(error));
    if (faults.length > 0 && (await storeFault(runtime.store))) break;
  }
  if (faults.length > 0) throw faults[0];
}

/** Queues the re-runs and scheduled runs that have come due. Any number of workers may call it at once. */
export async function takeDueWork(runtime: Runtime): Promise<void> {
  await change(runtime, queueRechecks);
  while ((await change(runtime, queueSlots)) === BATCH);
}

async function queueRechecks(tx: Change): Promise<void> {
  const due = await takeRechecks(tx.db, tx.now, new Date(tx.now.getTime() + LOST_RECHECK_AFTER));
  const runs = due.map((row): Due => {
    const request = { contract: row.id, trigger: 'recheck', occasion: randomUUID() } as const;
    return { row, request, period: Infinity };
  });
  tx.enqueue(jobsFor(tx, runs));
}

/** Queues a batch of slots and moves their schedules on, in one transaction. Returns how many. */
async function queueSlots(tx: Change): Promise<number> {
  const due = await lockDueSchedules(tx.db, tx.now, BATCH);
  if (due.length === 0) return 0;
  const ids = due.map(({ contract_id }) => contract_id);
  const rows = new Map((await findContracts(tx.db, ids)).map((row) => [row.id, row]));
  const runs: Due[] = [];
  const moved = due.map((schedule): ScheduleRow => {
    const { contract_id: contract, cron, next_at: slot } = schedule;
    const [row, next_at] = [rows.get(contract), followingSlot(schedule, slot, tx.now)];
    // The run at the end of the load answers this slot.
    if (row?.breaker.loading) return { ...schedule, next_at, overdue_at: overdueAt(schedule, tx.now) };
    const request = { contract, trigger: 'schedule', cron, occasion: `${slot.toISOString()} ${cron}` } as const;
    if (row) runs.push({ row, request, period: Number(next_at) - Number(slot) });
    return { ...schedule, next_at };
  });
  tx.enqueue(jobsFor(tx, runs));
  await advanceSchedules(tx.db, moved);
  return due.length;
}

interface Due {
  row: ContractRow;
  request: RunRequest;
  /** How far apart such runs are, in milliseconds. */
  period: number;
}

/** The runs that may need no rows go together, so that they share one look and one transaction. */
function jobsFor({ config, now }: Change, runs: Due[]): Job[] {
  const versionsOf = ({ row }: Due): Versions | undefined =>
    config.warehouses.get(row.profile.warehouse ?? '')?.warehouse.versions;
  const isQuick = (due: Due): boolean => due.period <= Math.max(2 * (versionsOf(due)?.lag ?? 0), QUICK_SCHEDULE);
  const mayCarry = (due: Due): boolean =>
    versionsOf(due) !== undefined && !isQuick(due) && isAtRest(due.row.breaker, Number(now));
  const batches = groupBy(runs.filter(mayCarry), ({ row }) => row.profile.warehouse ?? '');
  return [
    ...runs
      .filter((each) => !mayCarry(each))
      .map((due) => runJob(config, due.row, { ...due.request, quick: isQuick(due) || undefined })),
    ...[...batches].map(([warehouse, batch]) => carryJob({ warehouse, runs: batch.map(({ request }) => request) })),
  ];
}
