import {
  acceptable,
  allowOf,
  blockOf,
  coverOfHold,
  standingHolds,
  subjectKey,
  unsettled,
  type Sized,
} from '../breaker/state.ts';
import type { ContractRow, Pause } from '../store/contracts.ts';
import { formatInstant } from '../time/instant.ts';
import { digest } from '../warehouse/versions.ts';
import { listSubjects } from './narrate.ts';
import type { AccessAccount, Effect, ResultView } from './views.ts';
import { nameOverride } from './wording.ts';

// What a person decided covers what they saw. A contract is shown with a short text, `seen`, that stands for all that an
// action's outcome rests on, and an action that brings it back is refused if that has changed. A re-run that finds the
// same, and an enforcer that confirms what was wanted already, change nothing.

const ACTS = ['allow', 'block', 'clear', 'accept'] as const;
export type Act = (typeof ACTS)[number];

export interface Sight {
  row: Pick<ContractRow, 'breaker' | 'incident_id' | 'tables'>;
  pause: Pause | undefined;
  actions: AccessAccount['actions'];
  results: ResultView[];
}

/** Bad rows keep coming while a person types, but a failure of this many times the size is another one. */
const MOST_GROWTH = 3;
/** Likewise for the late rows of a window, as a share of its value. */
const MOST_SHIFT = 0.02;
/** More are marked as one, so that the text fits in an address and in a Slack dialog. */
const MOST_MARKS = 50;

const short = (...parts: unknown[]): string => digest(...parts).slice(0, 6);

/** The sizes of some subjects, each under a short key. */
type Marks = Map<string, { size: number; subjects: Sized[] }>;

function marksOf(subjects: Sized[], incident: number | null = null): Marks {
  const groups = subjects.length > MOST_MARKS ? [subjects] : subjects.map((each) => [each]);
  return new Map(
    groups.map((some) => {
      const size = some.reduce((sum, each) => sum + (each.size ?? 0), 0);
      return [short(incident, some.map(subjectKey).sort()), { size: Number(size.toPrecision(4)), subjects: some }];
    }),
  );
}

function failuresOf({ row: { breaker, incident_id } }: Sight): Marks {
  return marksOf([...unsettled(breaker), ...standingHolds(breaker).map(coverOfHold)], incident_id);
}

/** A topic's bad records have no size here, since an acceptance gives their exact number. */
function windowsOf({ row, results }: Sight): Marks {
  const values = new Map(
    results.map(({ id, window, value }) => [
      subjectKey({ check: id, window: window && Date.parse(window.start) }),
      value,
    ]),
  );
  return marksOf(
    acceptable(row.breaker).map((each) => ({
      ...each,
      size: each.window === undefined ? 0 : (values.get(subjectKey(each)) ?? 0),
    })),
  );
}

/** Where an action leads, whether or not the enforcers have got there already. */
const OUTCOMES: Partial<Record<Effect['change'], Effect['change']>> = {
  'stays-open': 'opens',
  'stays-blocked': 'blocks',
  'stays-hidden': 'hides',
};

function outcomeOf({ row, actions }: Sight, act: Act): string {
  const { change, brake, gateShut, letIn, letInPartly } = actions[act] ?? {};
  return short(
    change && (OUTCOMES[change] ?? change),
    brake,
    gateShut,
    !letIn,
    !letInPartly,
    row.tables.map(({ name }) => name.toLowerCase()).sort(),
  );
}

function decisionsOf({ row: { breaker } }: Sight): string {
  const overrides = [blockOf(breaker), allowOf(breaker)].map((each) => each && [each.actor, each.at, each.expiresAt]);
  return short(overrides, breaker.incident?.released?.at);
}

export const seenOfPause = (pause: Pause | undefined): string => short(pause?.actor, pause?.since);

export function describePause(pause: Pause | undefined): string {
  if (!pause) return 'Blocking is not paused now.';
  return `${pause.actor} has paused blocking${pause.until ? ` until ${formatInstant(pause.until)}` : ''}.`;
}

export function seenOf(sight: Sight): string {
  const write = (marks: Marks): string => [...marks].map(([key, { size }]) => `${key}:${size}`).join();
  const outcomes = ACTS.map((act) => outcomeOf(sight, act)).join();
  return [
    decisionsOf(sight),
    seenOfPause(sight.pause),
    outcomes,
    write(failuresOf(sight)),
    write(windowsOf(sight)),
  ].join('~');
}

/** The subjects that are not among the `seen` marks, and those whose size is no longer what it was there. */
function compare(now: Marks, seen: string, differs: (size: number, old: number) => boolean): [Sized[], Sized[]] {
  const sizes = new Map(seen.split(',').map((mark) => [mark.split(':')[0], Number(mark.split(':')[1])]));
  const where = (test: (size: number, old?: number) => boolean): Sized[] =>
    [...now].flatMap(([key, { size, subjects }]) => (test(size, sizes.get(key)) ? subjects : []));
  return [where((_, old) => old === undefined), where((size, old) => old !== undefined && differs(size, old))];
}

function describeDecisions({ row: { breaker } }: Sight): string {
  const overrides = [blockOf(breaker), allowOf(breaker)].flatMap((each) =>
    each ? `${nameOverride(each)} until ${formatInstant(each.expiresAt)}` : [],
  );
  const released = breaker.incident?.released;
  if (overrides.length > 0) return `It now has ${overrides.join(', and ')}.`;
  return released ? `${released.actor} has released it.` : 'It has no override now.';
}

/** What has changed since `seen` that matters to this action, in sentences. */
export function changesSince(seen: string, sight: Sight, act: Act, anySize = false): string[] {
  const [decisions, pause, outcomes = '', failures = '', windows = ''] = seen.split('~');
  const [failed, grown] = compare(failuresOf(sight), failures, (size, old) => old > 0 && size >= MOST_GROWTH * old);
  const [breached, moved] = compare(
    windowsOf(sight),
    windows,
    (size, old) => Math.abs(size - old) > MOST_SHIFT * Math.abs(old),
  );
  // An allow excuses what has failed, and a clear may end a hold.
  const holds = new Set(standingHolds(sight.row.breaker).map((hold) => coverOfHold(hold).check));
  const news = { allow: failed, block: [], clear: failed.filter(({ check }) => holds.has(check)), accept: breached }[
    act
  ];
  const changes = [
    news.length > 0 && `New since then: ${listSubjects(news)}.`,
    act === 'allow' && !anySize && grown.length > 0 && `The failure of ${listSubjects(grown)} has grown.`,
    act === 'accept' && moved.length > 0 && `${listSubjects(moved)} has been measured anew.`,
    decisions !== decisionsOf(sight) && describeDecisions(sight),
    pause !== seenOfPause(sight.pause) && describePause(sight.pause),
  ].filter((sentence) => typeof sentence === 'string');
  const isAsPromised = outcomes.split(',')[ACTS.indexOf(act)] === outcomeOf(sight, act);
  return changes.length > 0 || isAsPromised ? changes : ['The action would now have another effect on readers.'];
}
