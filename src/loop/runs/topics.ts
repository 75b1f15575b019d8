import type { Progress } from '../../checks/memory.ts';
import type { CheckResult } from '../../checks/result.ts';
import type { TopicProgress } from '../../store/topics.ts';
import { SECOND } from '../../time/duration.ts';

/** How long a run reads a backlog before it saves what it has found, and lets the other contracts have a turn. */
export const CATCH_UP = 20 * SECOND;

/** The progress that a run began with, and that with which it ended. */
export interface Followed {
  loaded: TopicProgress;
  progress: Map<string, Progress>;
}

/**
 * Joins a run's progress to what is stored now. Where another run or an acceptance has come between, the stored
 * progress stays, and the next run reads on from it. This one's pass may then hide a failure, and its failure may have
 * been accepted, so those results are `outdated`.
 */
export function mergeProgress(
  stored: TopicProgress,
  { loaded, progress }: Followed,
  results: Pick<CheckResult, 'id' | 'status'>[],
  overtaken: ReadonlySet<string>,
): { merged: TopicProgress; outdated: Set<string> } {
  const merged = new Map(stored);
  const outdated = new Set<string>();
  for (const { id, status } of results) {
    const [now, before, own] = [stored.get(id), loaded.get(id), progress.get(id)];
    const revision = (now?.revision ?? 0) + 1;
    if (now?.revision !== before?.revision) {
      const wasAccepted = before?.standing !== undefined && now?.standing === undefined;
      if (own?.next && (status === 'fail' ? wasAccepted : now?.standing)) outdated.add(id);
    } else if (own?.period && (overtaken.has(id) || status === 'error')) {
      // Its windows are not saved, so they must be read again.
      merged.set(id, { ...own, period: now?.period && { through: now.period.through }, revision });
    } else if (own && own !== before) merged.set(id, { ...own, revision });
  }
  return { merged, outdated };
}

/** For each topic, how many offsets its slowest check has left unread. */
export function uncheckedOf(progress: TopicProgress): [topic: string, offsets: number][] {
  const most = new Map<string, number>();
  for (const { topic, behind = 0 } of progress.values()) most.set(topic, Math.max(behind, most.get(topic) ?? 0));
  return [...most];
}
