import type { Growth, Observation, RunEvent, Transition } from './events.ts';
import { outgrow } from './overrides.ts';
import {
  ADOPTED,
  hasOutgrown,
  isWorse,
  sized,
  stateOf,
  subjectKey,
  subjectOf,
  type Breaker,
  type Failing,
  type Failure,
  type Incident,
  type Status,
} from './state.ts';

const clears = (status: Status): boolean => status === 'pass' || status === 'warn';

/** Counts a run's results into a draft of the breaker. */
export function observe(draft: Breaker, event: RunEvent, now: number): Transition[] {
  const news = noteLatest(draft, event);
  if (!draft.incident) return suspect(draft, news, event.run, now);

  const complete = event.full && news.length === event.observations.length;
  const failing = news.filter(({ status }) => status === 'fail');
  const grown = measure(draft.incident, failing);
  const outgrown = outgrow(draft, failing);
  return [...pursue(draft, draft.incident, news, complete, now), ...(outgrown.length > 0 ? outgrown : grown)];
}

/** Notes the size of each known failure. One that has grown tenfold is told anew, since alerts still show the old size. */
function measure({ failures }: Incident, failing: Observation[]): Transition[] {
  const sizes = new Map(failing.map((each) => [subjectKey(each), each.size]));
  const growths: Growth[] = [];
  for (const failure of failures) {
    const size = sizes.get(subjectKey(failure));
    if (size === undefined) continue;
    failure.size = size;
    failure.told ??= size;
    if (!hasOutgrown(size, failure.told)) continue;
    growths.push({ ...subjectOf(failure), from: failure.told, to: size });
    failure.told = size;
  }
  return growths.length > 0 ? [{ type: 'grown', growths }] : [];
}

const failingOf = ({ mayBeLoad, stands, ...subject }: Failing): Failing => ({
  ...sized(subject),
  ...(mayBeLoad && { mayBeLoad }),
  ...(stands && { stands }),
});

function newFailure(subject: Failing): Failure {
  return { ...failingOf(subject), ...(subject.size !== undefined && { told: subject.size }), clear: 0 };
}

/** Notes each check's latest result, and returns the observations that no later run has overtaken. */
function noteLatest(draft: Breaker, { run, observations }: RunEvent): Observation[] {
  const sightings = new Map(draft.sightings.map((sighting) => [sighting.check, sighting]));
  const news = observations.filter(({ check }) => run > (sightings.get(check)?.run ?? -Infinity));
  for (const { check, status } of news) {
    const seen = sightings.get(check);
    if (seen?.run !== run || isWorse(status, seen.status)) sightings.set(check, { check, status, run });
  }
  draft.sightings = [...sightings.values()];
  return news;
}

function suspect(draft: Breaker, news: Observation[], run: number, now: number): Transition[] {
  const suspects = new Map(draft.suspects.map((each) => [subjectKey(each), each]));
  for (const observation of news) {
    const key = subjectKey(observation);
    if (clears(observation.status)) suspects.delete(key);
    if (observation.status !== 'fail') continue;
    const { failures = 0, firstRun = run } = suspects.get(key) ?? {};
    suspects.set(key, { ...failingOf(observation), failures: failures + 1, lastFailedAt: now, firstRun });
  }
  draft.suspects = [...suspects.values()];
  // The failure after the `tripAfter`th is the confirming re-run.
  if (!draft.suspects.some(({ failures }) => failures > draft.policy.tripAfter)) return [];

  // Whatever else is failing belongs to the incident, so that an override covers all that its author could see.
  const subjects = draft.suspects.map(subjectOf);
  const failures = draft.suspects.map(newFailure);
  draft.incident = { movedAt: now, failures, reach: draft.policy.reach, unverified: false };
  draft.suspects = [];
  return [{ type: 'tripped', subjects }];
}

function pursue(draft: Breaker, incident: Incident, news: Observation[], complete: boolean, now: number): Transition[] {
  const before = stateOf(draft);
  const failures = new Map(incident.failures.map((failure) => [subjectKey(failure), failure]));
  const failing = news.filter(({ status }) => status === 'fail');
  const added = failing.filter((subject) => !failures.has(subjectKey(subject))).map(subjectOf);

  const flawless = complete && news.every(({ status }) => status !== 'error');
  const adoption = flawless ? [{ check: ADOPTED }] : [];
  for (const subject of [...news.filter(({ status }) => clears(status)), ...adoption]) {
    const failure = failures.get(subjectKey(subject));
    if (failure) failure.clear = Math.min(failure.clear + 1, draft.policy.restoreAfter);
  }
  for (const subject of failing) {
    // A run that was under way when a window was accepted still fails it, and must not erase that it was.
    const key = subjectKey(subject);
    const failure = { ...(failures.get(key) ?? newFailure(subject)), clear: 0 };
    if (!subject.mayBeLoad) delete failure.mayBeLoad;
    if (subject.stands) failure.stands = true;
    else delete failure.stands;
    failures.set(key, failure);
  }

  if (flawless && incident.unverified) {
    // What the new version no longer judges can never be cleared by a result.
    const judged = new Set([...news.filter(({ status }) => status !== 'skipped'), ...adoption].map(subjectKey));
    for (const [key, failure] of failures) if (!judged.has(key)) failure.clear = draft.policy.restoreAfter;
    incident.unverified = false;
  }
  incident.failures = [...failures.values()];
  if (failing.length > 0) incident.reach = draft.policy.reach;

  const after = stateOf(draft);
  if (after === before) return added.length > 0 ? [{ type: 'spread', subjects: added }] : [];
  incident.movedAt = now;
  return [after === 'tripped' ? { type: 'relapsed', subjects: failing.map(subjectOf) } : { type: 'recovering' }];
}
