import { announceAccess } from '../../src/features/consumers/access.ts';
import { settleHolds } from '../../src/features/lineage/holds.ts';
import { traceOrigins } from '../../src/features/lineage/origins.ts';
import { deliver } from '../../src/loop/alerts/deliver.ts';
import { watchAlerts } from '../../src/loop/alerts/watch.ts';
import { reconcile } from '../../src/loop/blocks/reconcile.ts';
import { blockWatches } from '../../src/loop/blocks/watch.ts';
import { inventoryReader, stampFiles } from '../../src/loop/contracts/inventory.ts';
import { syncContracts } from '../../src/loop/contracts/sync.ts';
import { carryRuns } from '../../src/loop/runs/carry.ts';
import { searchCauses } from '../../src/loop/runs/causes.ts';
import { ChangeWatcher } from '../../src/loop/runs/changes.ts';
import { runContract } from '../../src/loop/runs/run.ts';
import { takeDueWork, wakeContracts } from '../../src/loop/runs/schedule.ts';

/** Loads a runtime's contracts, and has its timers and jobs take turns on a clock that only `pass` moves. */
export async function byHand(given, start = Date.now()) {
  let now = start;
  const runtime = { ...given, now: () => new Date(now) };
  const { config, store } = runtime;
  const { signal } = new AbortController();
  const watchers = [
    ...[...config.warehouses.values()].flatMap(({ name, warehouse: { versions } }) =>
      versions ? new ChangeWatcher(runtime, name, versions) : [],
    ),
    ...blockWatches(runtime),
  ];
  const tasks = {
    run: (request) => runContract(runtime, request, signal),
    carry: (batch) => carryRuns(runtime, batch, signal),
    cause: ({ contract }) => searchCauses(runtime, contract, signal),
    reconcile: ({ enforcer, contract }) => reconcile(runtime, enforcer, contract),
    deliver: ({ notifier }) => deliver(runtime, notifier, signal, () => undefined),
  };
  async function work() {
    // A job that was put off has a time of this clock, and any other one of the store's.
    const due = store.db.deleteFrom('waiting_jobs').where('run_at', '<=', new Date(Math.max(now, Date.now() + 5)));
    const jobs = await due.returning(['task', 'payload']).execute();
    for (const { task, payload } of jobs) await tasks[task]?.(payload);
    if (jobs.length > 0) await work();
  }

  await syncContracts(runtime, await inventoryReader(config)(await stampFiles(config)));
  return {
    runtime,
    now: () => now,
    work,
    /** Moves the clock on by each of these, and has every timer take a turn. */
    async pass(...lengths) {
      for (const length of lengths) {
        now += length;
        for (const watcher of watchers) await watcher.turn(signal);
        for (const timer of [
          wakeContracts,
          takeDueWork,
          work,
          settleHolds,
          traceOrigins,
          watchAlerts,
          announceAccess,
          work,
        ])
          await timer(runtime);
      }
    },
  };
}
