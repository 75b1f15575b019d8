import type { Contract, DataObject } from '../../contract/model.ts';
import { groupBy } from '../../text/lists.ts';
import { SECOND } from '../../time/duration.ts';
import { DuckDbError } from '../../warehouse/duckdb/database.ts';
import { cut, isWhole, type Excerpt, type Records, type TopicLook, type Topics } from '../../warehouse/topics.ts';
import { WarehouseError, type Warehouse } from '../../warehouse/warehouse.ts';
import { fingerprint } from '../ids.ts';
import { Skipped, type Context, type PlannedCheck, type Verdict } from '../kind.ts';
import type { Progress, TopicState } from '../memory.ts';
import type { CheckResult } from '../result.ts';
import { scopeOf } from '../scope.ts';
import { sourceOf } from '../source.ts';
import { horizonOf } from '../timeline.ts';
import { judgeExcerpt, needOf } from '../topic/excerpt.ts';
import { Follower } from '../topic/follower.ts';
import { excerptFor, judgePeriod, MOST_RECORDS, recall, remember } from '../topic/period.ts';
import { unmeasured } from './results.ts';
import type { Run, RunOptions } from './run.ts';

/** How many of a topic's oldest records show how old it is. */
const OLDEST = 1000;
/** A reading that took less than this is not worth a rest. */
const QUICK = SECOND;

/** Runs some checks in one session, and looks up the tables of `objects`. */
type RunOnTables = (options: RunOptions, objects: DataObject[]) => Promise<Run>;
type Judge = (context: Context, records: Records) => Promise<Verdict | Verdict[]>;
/** `onTooMuch` is told if the excerpt did not fit into memory, with its size if it got as far as to be read. */
type Job = [check: PlannedCheck, judge: Judge, onTooMuch?: (bytes?: number) => void];

/**
 * A run on topics. It chooses the records that each check must see, and runs the checks on them as on a table, with a
 * session for each excerpt in turn.
 */
export class TopicRun {
  readonly #contract: Contract;
  readonly #options: RunOptions;
  readonly #topics: Topics;
  readonly #runOnTables: RunOnTables;
  readonly #run: Run;
  readonly #results = new Map<string, CheckResult[]>();
  readonly #began = performance.now();

  /** `run` is empty, and is filled. */
  constructor(contract: Contract, options: RunOptions, topics: Topics, runOnTables: RunOnTables, run: Run) {
    this.#contract = contract;
    this.#options = options;
    this.#topics = topics;
    this.#runOnTables = runOnTables;
    this.#run = run;
  }

  async run(checks: PlannedCheck[]): Promise<Run> {
    for (const check of checks.filter(({ run }) => !run)) {
      this.#fail(check, new Skipped(check.skipped));
      this.#run.lasting.set(check.id, {});
    }
    for (const [name, own] of groupBy(
      checks.filter(({ run }) => run),
      ({ object }) => object,
    )) {
      const object = this.#contract.objects.find((each) => each.name === name);
      try {
        const look = object && (await this.#topics.look(object.physicalName, this.#options.signal));
        if (object && look) await this.#onTopic(object, look, own);
        else await this.#session(this.#options.warehouse, own, object ? [object] : []);
      } catch (error) {
        for (const check of own) if (!this.#results.has(check.id)) this.#fail(check, error);
      }
    }
    return { ...this.#run, results: checks.flatMap(({ id }) => this.#results.get(id) ?? []) };
  }

  async #onTopic(object: DataObject, look: TopicLook, checks: PlannedCheck[]): Promise<void> {
    const { following, range, signal } = this.#options;
    const having = (...needs: string[]): PlannedCheck[] => checks.filter((check) => needs.includes(needOf(check)));
    const alone = (check: PlannedCheck): Job => [check, (context, records) => this.#once(check, context, records)];
    const oldest = { look, spans: cut(look.held, OLDEST, 'oldest') };
    await this.#read(object, oldest, having('oldest').map(alone));

    if (following) await this.#follow(object, look, having('new', 'repeats', 'range'), following);
    else {
      // A backtest, and a range that a person chose, are the same for every check.
      const isFixed = range !== undefined || this.#topics.last !== undefined;
      const usual = await this.#topics.usual(object.physicalName, look, range && MOST_RECORDS.history, signal);
      const each = having('new', ...(isFixed ? ['period'] : [])).map(alone);
      const together = having('repeats', 'range').map(alone);
      await this.#read(object, usual, look.compacted ? each : [...each, ...together]);
      if (look.compacted) await this.#read(object, { ...usual, latest: true }, together);
      if (isFixed) return;
    }
    await this.#periods(object, look, having('period'));
  }

  /** A check that remembers nothing. */
  async #once(check: PlannedCheck, context: Context, records: Records): Promise<Verdict | Verdict[]> {
    const isReplay = context.range !== undefined && scopeOf(check) === 'edge' && needOf(check) === 'new';
    if (needOf(check) === 'period' || isReplay) return judgePeriod(check, context, records, horizonOf(records));
    const { verdict } = await judgeExcerpt(check, context, records);
    if (verdict.basis?.length === 0 && needOf(check) === 'new' && !isWhole(records.excerpt))
      throw new Error('None of the records that were read has a time for it. Read more with --last.');
    return verdict;
  }

  /** Reads what is new until nothing is, or the run's time is up. */
  async #follow(object: DataObject, look: TopicLook, checks: PlannedCheck[], state: TopicState): Promise<void> {
    const topic = object.physicalName;
    let open = checks.map(
      (check) => new Follower(check, state.progress.get(check.id), this.#identity(check, object), look),
    );
    for (const follower of open)
      await follower.allowForCompaction((places) => this.#topics.holdsAny(topic, places, this.#options.signal));
    do {
      const again: Follower[] = [];
      const step = (follower: Follower): Job => [
        follower.check,
        async (context, records) => {
          const verdict = await follower.step(context, records);
          state.progress.set(follower.check.id, follower.progress);
          if (follower.behind > 0) again.push(follower);
          const doubt = follower.doubtOf(verdict);
          if (doubt !== undefined) throw new Error(doubt);
          // What is still to be read is in the topic's version already.
          return follower.behind > 0 ? { ...verdict, holdsUntil: 0 } : verdict;
        },
        (bytes) => {
          if (!follower.shrink(bytes)) return;
          // The rest stays as it was saved, or a gap that the check has yet to report would be forgotten.
          const { check, progress, behind } = follower;
          const saved = state.progress.get(check.id) ?? progress;
          state.progress.set(check.id, { ...saved, stepBytes: progress.stepBytes, behind });
          again.push(follower);
        },
      ];
      for (const group of groupBy(open, ({ key }) => key).values())
        if (group[0]) await this.#read(object, Follower.excerptOf(group[0], group), group.map(step));
      open = again;
    } while (open.length > 0 && performance.now() - this.#began < state.budget);
  }

  async #periods(object: DataObject, look: TopicLook, checks: PlannedCheck[]): Promise<void> {
    const { following, signal, now } = this.#options;
    const given = { ...this.#options, contract: this.#contract };
    const since = (time: number): Promise<Excerpt> => this.#topics.since(object.physicalName, look, time, signal);
    const planned: [Excerpt, Job][] = [];
    let began = 0;
    for (const check of checks) {
      const own = { ...this.#identity(check, object), id: look.id };
      const last = following?.progress.get(check.id);
      const isSameTopic = last?.topic === own.topic;
      const remadeAt = isSameTopic && last.id !== own.id ? now.getTime() : isSameTopic ? last.remadeAt : undefined;
      const kept = isSameTopic && last.id === own.id && last.rule === own.rule ? last.period : undefined;
      const keep = (period: Progress['period']): unknown =>
        following?.progress.set(check.id, { ...own, remadeAt, period });
      const known = recall(check, kept, given);
      const judge: Judge = async (context, records) => {
        if (known) return known;
        // After an error, the history is read anew.
        keep(undefined);
        const verdicts = await judgePeriod(check, context, records, horizonOf(records, remadeAt));
        const took = performance.now() - began;
        keep(remember(check, verdicts, given, took < QUICK ? 0 : took));
        return verdicts;
      };
      try {
        planned.push([known ? { look, spans: [] } : await excerptFor(check, given, kept, since), [check, judge]]);
      } catch (error) {
        this.#fail(check, error);
      }
    }
    for (const group of groupBy(planned, ([{ look, ...excerpt }]) => JSON.stringify(excerpt)).values()) {
      began = performance.now();
      if (group[0])
        await this.#read(
          object,
          group[0][0],
          group.map(([, job]) => job),
        );
    }
  }

  /** The rule changes with anything that the check's verdict, or what it may show, depends on. */
  #identity(check: PlannedCheck, object: DataObject): Pick<Progress, 'topic' | 'rule'> {
    const { expected, tolerance, severity } = check;
    const { servers, settings } = this.#contract;
    const terms = [expected, tolerance, severity, object, servers.map(({ format }) => format), settings.timezone];
    const rule = fingerprint(JSON.stringify(terms, (key, value: unknown) => (key === 'line' ? undefined : value)));
    return { topic: object.physicalName, rule };
  }

  /** Runs checks in a session in which the object's topic is the excerpt. */
  async #read(object: DataObject, excerpt: Excerpt, jobs: Job[]): Promise<void> {
    if (jobs.length === 0) return;
    const { warehouse, following } = this.#options;
    const open: Warehouse['open'] = async (signal) => {
      const session = await warehouse.open(signal);
      return {
        ...session,
        describe: (ref) => session.describe(ref.name === object.physicalName ? { ...ref, excerpt } : ref),
      };
    };
    const checks = jobs.map(([check, judge, onTooMuch]): PlannedCheck => {
      async function run(context: Context): Promise<Verdict | Verdict[]> {
        let records: Records | undefined;
        try {
          ({ records } = (await sourceOf(context, object)).table);
          if (!records) throw new Error(`${object.physicalName} is no topic.`);
          return await judge(context, records);
        } catch (error) {
          if (!(error instanceof DuckDbError && error.isOutOfMemory)) throw error;
          onTooMuch?.(records?.bytes);
          throw following ? error : new WarehouseError('query', `${error.message} Read less with --last.`);
        }
      }
      return { ...check, run };
    });
    await this.#session({ ...warehouse, open }, checks, [object]);
  }

  /** A check's later results take the place of its earlier ones. Conditions are dropped, as their tables end with the session. */
  async #session(warehouse: Warehouse, plan: PlannedCheck[], objects: DataObject[]): Promise<void> {
    const part = await this.#runOnTables({ ...this.#options, warehouse, plan, incremental: undefined }, objects);
    const run = this.#run;
    for (const { id } of plan) run.lasting.delete(id);
    for (const [id, results] of groupBy(part.results, ({ id }) => id)) this.#results.set(id, results);
    for (const [id, lasting] of part.lasting) run.lasting.set(id, lasting);
    for (const [name, table] of part.tables) run.tables.set(name, table);
    for (const [name, columns] of part.columns) if (!run.columns.has(name)) run.columns.set(name, columns);
    run.windows = run.windows.concat(part.windows);
    run.reads = run.reads.concat(part.reads);
  }

  #fail(check: PlannedCheck, error: unknown): void {
    this.#results.set(check.id, [unmeasured(check, error)]);
  }
}
