/** A breaker is stored as JSON, so a change to these types needs a migration. Times are epoch milliseconds. */
export interface Breaker {
  policy: Policy;
  /** The latest result of each check. */
  sightings: Sighting[];
  /** What is failing, but has not opened an incident yet. */
  suspects: Suspect[];
  incident?: Incident;
  /** The one that decides access: the block by hand if there is one, and otherwise the allow. */
  override?: Override;
  /** An allow that has no effect until the block by hand ends. */
  waitingAllow?: Override;
  /** While another contract's block is what stops the checks, `waitsFor` names it, and nothing is reported. */
  blind?: { since: number; reported: boolean; waitsFor?: string[] };
  /** One for each incident upstream whose bad data has reached its tables. */
  upstream?: UpstreamHold[];
  /** What pipelines have said is under way, without a break from `since`. */
  loading?: { since: number; loads: Load[] };
  /** When the last load ended or expired, and when one last ended well. */
  loaded?: { at: number; wellAt?: number };
}

/** A pipeline's word that it is writing the contract's tables. */
export interface Load {
  name: string;
  actor: string;
  until: number;
}

/** Stands for the incident of a hold that only an engine knew of. */
export const FORGOTTEN_INCIDENT = 0;

export interface UpstreamHold {
  contract: string;
  incident: number;
  since: number;
  /**
   * It is kept while the incident holds any table, since those below must be rebuilt after this one, and since what a
   * person has cleared must not come back. `at` dates the rebuild, or the person's word.
   */
  ended?: { at: number; by: 'rebuild' | 'person' };
}

/** How far a block goes: nowhere (the contract only observes), to `gate` alone, or to the enforcers as well. */
export type Reach = 'none' | 'gate' | 'enforcers';

export interface Policy {
  tripAfter: number;
  restoreAfter: number;
  reach: Reach;
  /** From then on the reach is `none`. */
  endOfLife?: number;
  /** How long checks may error before that is reported. */
  blindAfter: number;
  /** False once the contract is retired, its file is gone, or it has no check that can run. */
  runnable: boolean;
}

export type Status = 'pass' | 'warn' | 'fail' | 'error' | 'learning' | 'skipped';

/** A pass comes before `learning`, so that a drift check which has judged any window has a verdict. */
export const WORST_FIRST: readonly Status[] = ['fail', 'error', 'warn', 'pass', 'learning', 'skipped'];

export const worstFirst = (a: { status: Status }, b: { status: Status }): number =>
  WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status);

export function isWorse(status: Status, other: Status): boolean {
  return WORST_FIRST.indexOf(status) < WORST_FIRST.indexOf(other);
}

export interface Sighting {
  check: string;
  /** Of a drift check's several windows, the worst. */
  status: Status;
  /** Runs are numbered in the order in which they start. */
  run: number;
}

/** What can fail: a check, or one time window of a check. */
export interface Subject {
  check: string;
  /** The window's start. */
  window?: number;
}

/** A subject with the size of its failure: the bad rows, as a rule. Some checks measure none. */
export interface Sized extends Subject {
  size?: number;
}

/** A failure that a person has excused, at the size that it had then. */
export type Cover = Sized;

export interface Failing extends Sized {
  /** A load in progress would explain it, each time that it was seen: the table is missing, empty or short. */
  mayBeLoad?: true;
  /** It lies in a topic's records, which nobody can repair. */
  stands?: true;
}

export interface Suspect extends Failing {
  /** In a row. */
  failures: number;
  lastFailedAt: number;
  /** The run of the first of them. One from 0.2.0 does not say. */
  firstRun?: number;
}

export interface Failure extends Failing {
  /** Its size when people were last told of it. */
  told?: number;
  /** Clear results since it last failed. */
  clear: number;
  accepted?: true;
}

export interface Incident {
  /** When it last tripped, began to recover or was edited. Re-runs back off from here. */
  movedAt: number;
  /** Everything that has failed in it. */
  failures: Failure[];
  /** A failing run raises this to the policy's reach; nothing else does. */
  reach: Reach;
  /** The contract has changed, and no full, error-free run has judged the new version. */
  unverified: boolean;
  released?: Pick<Override, 'actor' | 'at' | 'covers'>;
}

export interface Override {
  access: 'allow' | 'block';
  actor: string;
  reason: string;
  /** When it was given. One from 0.2.0 does not say. */
  at?: number;
  expiresAt: number;
  /** When to warn that it is about to expire. Gone once that is done. */
  noticeAt?: number;
  /** The failures that an `allow` excuses. */
  covers: Cover[];
  /** The `allow` holds however much they grow. */
  anySize?: boolean;
  /** The `allow` is only for these users and groups. Everyone else stays out. */
  roles?: string[];
}

/** Stands for the unknown cause of an adopted block. Only a full, error-free run clears it. */
export const ADOPTED = '(adopted block)';

export type State = 'healthy' | 'tripped' | 'recovering';

export function newBreaker(policy: Policy): Breaker {
  return { policy, sightings: [], suspects: [] };
}

export function stateOf({ incident }: Breaker): State {
  if (!incident) return 'healthy';
  return incident.failures.some((failure) => failure.clear === 0) ? 'tripped' : 'recovering';
}

export function blockOf({ override }: Breaker): Override | undefined {
  return override?.access === 'block' ? override : undefined;
}

export function allowOf({ override, waitingAllow }: Breaker): Override | undefined {
  return override?.access === 'allow' ? override : waitingAllow;
}

/** Whether a load in progress would explain all of the incident. */
export function mayBeLoad({ incident }: Breaker): boolean {
  return incident?.failures.every((failure) => failure.mayBeLoad) ?? false;
}

export function standingHolds({ upstream = [] }: Breaker): UpstreamHold[] {
  return upstream.filter(({ ended }) => !ended);
}

/** What an allow covers a hold by. */
export function coverOfHold({ incident }: UpstreamHold): Cover {
  return { check: incident === FORGOTTEN_INCIDENT ? 'the adopted hold' : `the hold of incident ${incident}` };
}

/** A failure that has grown tenfold is no longer the one that a person saw. */
export function hasOutgrown(size: number, seen: number): boolean {
  return size >= 10 * seen;
}

export function subjectKey({ check, window }: Subject): string {
  return `${window ?? ''}@${check}`;
}

export function subjectOf({ check, window }: Subject): Subject {
  return window === undefined ? { check } : { check, window };
}

export function sized({ size, ...subject }: Sized): Sized {
  return { ...subjectOf(subject), ...(size !== undefined && { size }) };
}

/** The failures that still keep the incident open. */
export function unsettled({ incident, policy }: Breaker): Failure[] {
  return incident?.failures.filter((failure) => failure.clear < policy.restoreAfter) ?? [];
}

/** The suspects that trip the breaker if they fail once more. */
export function unconfirmed({ suspects, policy }: Breaker): Suspect[] {
  return suspects.filter((suspect) => suspect.failures >= policy.tripAfter);
}

/** The drift windows that have failed, and have neither passed since nor been accepted. */
export function breachedWindows(breaker: Breaker): Required<Subject>[] {
  return failingNow(breaker).flatMap(({ check, window }) => (window === undefined ? [] : { check, window }));
}

/** The checks whose bad records stand on a topic. */
export function badRecords(breaker: Breaker): Sized[] {
  return failingNow(breaker)
    .filter(({ stands }) => stands)
    .map(sized);
}

/** All that a person can accept. */
export function acceptable(breaker: Breaker): Subject[] {
  return [...breachedWindows(breaker), ...badRecords(breaker).map(subjectOf)];
}

function failingNow({ suspects, incident }: Breaker): Failing[] {
  return [...suspects, ...(incident?.failures.filter(({ clear }) => clear === 0) ?? [])];
}
