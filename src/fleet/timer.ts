import { createTask } from 'node-cron';
import type { Log } from '../telemetry/log.ts';
import { describeError } from '../telemetry/secrets.ts';

export interface Timer {
  /** Resolves once a turn in progress has ended. */
  stop(): Promise<void>;
}

/**
 * Does `work` now, and then at most once in `period` milliseconds, never overlapping itself.
 * A failed turn is tried again a second later, and a failure that repeats is logged once.
 */
export function every(period: number, name: string, log: Log, work: () => Promise<void>): Timer {
  let turn: Promise<void> | undefined;
  let due = 0;
  let lastFault: string | undefined;

  const attempt = async (): Promise<void> => {
    // Half a tick early, so that jitter does not put a turn off by a whole one.
    const next = performance.now() + period - 500;
    try {
      await work();
      if (lastFault) log.info({ timer: name }, 'Working again.');
      [due, lastFault] = [next, undefined];
    } catch (error) {
      if (describeError(error) !== lastFault) log.error({ timer: name }, describeError(error));
      lastFault = describeError(error);
    }
  };
  const tick = (): void => {
    if (performance.now() >= due) turn ??= attempt().finally(() => (turn = undefined));
  };

  const task = createTask('* * * * * *', tick, { name, timezone: 'UTC', suppressMissedWarning: true });
  void task.start();
  tick();
  return {
    async stop() {
      await task.destroy();
      await turn;
    },
  };
}
