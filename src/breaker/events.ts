import type { Override, Policy, Status, Subject } from './state.ts';

export interface Observation extends Subject {
  status: Status;
}

export interface RunEvent {
  type: 'run';
  run: number;
  /** Whether every check of the contract's current version was run. */
  full: boolean;
  observations: Observation[];
}

export interface EditEvent {
  type: 'edit';
  policy: Policy;
  /** The ids of the new version's checks, when the file's text has changed or gone. */
  checks?: string[];
}

export type OverrideRequest = Omit<Override, 'covers' | 'noticeAt'>;

/** What can happen to a breaker. */
export type BreakerEvent =
  | RunEvent
  | EditEvent
  | { type: 'tick' }
  | { type: 'override'; override: OverrideRequest }
  | { type: 'accept'; subjects: Subject[] }
  | { type: 'clear'; actor: string; reason?: string }
  | { type: 'release'; actor: string }
  | { type: 'adopt' };

export type Resolution = 'repaired' | 'accepted' | 'released' | 'withdrawn';

/** What a breaker did. Each one becomes an entry in the audit log. */
export type Transition =
  | { type: 'tripped' | 'relapsed' | 'spread'; subjects: Subject[] }
  | { type: 'adopted' | 'recovering' | 'orphaned' | 'enforcing' | 'observing' | 'sighted' }
  | { type: 'resolved'; resolution: Resolution }
  | { type: 'blind'; since: number }
  | { type: 'overridden' | 'override-expiring'; override: Override }
  | {
      type: 'override-ended';
      cause: 'expired' | 'cleared' | 'resolved' | 'observing' | 'released';
      actor?: string;
      reason?: string;
    }
  | { type: 'released'; actor: string };
