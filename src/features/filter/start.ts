import type { Runtime } from '../../loop/runtime.ts';
import { SECOND } from '../../time/duration.ts';
import { StoreDesk } from './desk.ts';
import { Forwarder } from './forwarder.ts';
import { FilterWatch, WATCH_EVERY } from './watch.ts';

export interface Filters {
  timers: { period: number; name: string; work: () => Promise<void> }[];
  stop: () => Promise<void>;
}

/** Starts this worker's part of each filter in the config. The caller runs the timers. */
export function startFilters(runtime: Runtime, stopping: AbortSignal): Filters {
  const parts = runtime.config.filters.map((filter) => {
    const desk = new StoreDesk(runtime, filter);
    return { to: filter.to, desk, forwarder: new Forwarder(filter, desk), watch: new FilterWatch(runtime, filter) };
  });
  return {
    timers: parts.flatMap(({ to, desk, watch }) => [
      { period: SECOND, name: `filter ${to}`, work: () => desk.refresh() },
      { period: WATCH_EVERY, name: `filter watch ${to}`, work: () => watch.turn(stopping) },
    ]),
    async stop() {
      for (const { watch } of parts) watch.close();
      await Promise.all(parts.map(({ forwarder }) => forwarder.stop()));
    },
  };
}
