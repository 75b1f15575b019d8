import type { Failing, Load, Override, Policy, Status, Subject, UpstreamHold } from './state.ts';

export interface Observation extends Failing {
  status: Status;
}

export interface RunEvent {
  type: 'run';
  run: number;
  /** Whether every check of the contract's current version was run. */
  full: boolean;
  observations: Observation[];
  /** For a run with errors: the contracts whose blocks explain them, if any do. */
  waitsFor?: string[];
}

export interface EditEvent {
  type: 'edit';
  policy: Policy;
  /** The ids of the new version's checks, when the file's text has changed or gone. */
  checks?: string[];
}

export type OverrideRequest = Omit<Override, 'covers' | 'noticeAt'>;

export interface ClearEvent {
  type: 'clear';
  actor: string;
  reason?: string;
  /** Leaves the others as they are. A release counts as an allow. */
  only?: Override['access'] | 'hold';
}

/** Why a hold from upstream ended. `lifted`: the contract upstream was excused, or this one no longer enforces. */
export type HoldEnding = 'rebuilt' | 'lifted' | 'cleared';

/** What an engine remembers of a block that the store never ordered. */
export interface Found {
  /** When it was ordered. */
  at: number;
  /** It was for a breach that the breaker does not block for. */
  breached: boolean;
  /** It was for a hold from upstream. */
  held?: boolean;
  block?: Pick<Override, 'actor' | 'expiresAt'>;
}

/** What can happen to a breaker. */
export type BreakerEvent =
  | RunEvent
  | EditEvent
  | { type: 'tick' }
  | { type: 'override'; override: OverrideRequest }
  | { type: 'accept'; subjects: Subject[] }
  | ClearEvent
  | { type: 'release'; actor: string }
  | { type: 'adopt'; found?: Found }
  | { type: 'holds'; holds: UpstreamHold[] }
  | { type: 'load'; load: Load }
  | { type: 'loaded'; name: string; failed: boolean };

/** A breaker knows no limits, so it says `repaired` where the loop may find `relaxed` or `edited`. */
export type Resolution = 'repaired' | 'accepted' | 'relaxed' | 'edited' | 'released' | 'withdrawn';

export interface Growth extends Subject {
  from: number;
  to: number;
}

/** Why an override ended. `superseded`: a restored store learnt from an engine that it had ended after the backup. */
export type Ending = 'expired' | 'cleared' | 'resolved' | 'observing' | 'released' | 'superseded';

/** What a breaker did. Each one becomes an entry in the audit log. */
export type Transition =
  | { type: 'tripped' | 'relapsed' | 'spread'; subjects: Subject[] }
  | { type: 'adopted' | 'recovering' | 'orphaned' | 'enforcing' | 'observing' | 'sighted' }
  | { type: 'resolved'; resolution: Resolution }
  | { type: 'blind'; since: number }
  | { type: 'grown'; growths: Growth[] }
  | { type: 'outgrown'; growths: Growth[]; excuse: 'allow' | 'release'; actor: string }
  | { type: 'overridden'; override: Override; replaced?: Override }
  | { type: 'override-expiring' | 'override-adopted'; override: Override }
  /** Without `override`, it was a release. */
  | { type: 'override-ended'; cause: Ending; override?: Override; actor?: string; reason?: string }
  | { type: 'released'; actor: string }
  | { type: 'held'; hold: UpstreamHold }
  | { type: 'hold-ended'; hold: UpstreamHold; cause: HoldEnding; actor?: string; reason?: string }
  | { type: 'load-expired'; load: Load };
