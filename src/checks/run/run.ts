import type { Contract, DataObject } from '../../contract/model.ts';
import { getOrAdd } from '../../text/lists.ts';
import type { Column, Session, TableName, Warehouse } from '../../warehouse/warehouse.ts';
import type { RowCondition } from '../condition.ts';
import type { DriftContext } from '../drift/series.ts';
import { Skipped, type Context, type Given, type PlannedCheck, type Use, type Verdict } from '../kind.ts';
import type { Checkpoint, IncrementalState, KeptWindow, TopicState } from '../memory.ts';
import type { CheckResult } from '../result.ts';
import { scopeOf } from '../scope.ts';
import { Source, withRange } from '../source.ts';
import { lastingOf, type Lasting } from './carry.ts';
import { Increments } from './increments.ts';
import { planToRun } from './plan.ts';
import { Reads, type Read } from './reads.ts';
import { resultOf, unmeasured } from './results.ts';
import { TopicRun } from './topics.ts';

export interface RunOptions extends Given {
  warehouse: Warehouse;
  /** The ids of the checks to run. Left out, all run. */
  only?: ReadonlySet<string>;
  /** The contract's plan, if it has been made before. */
  plan?: PlannedCheck[];
  incremental?: IncrementalState;
  following?: TopicState;
  /** Has the checks find no rows, for a caller that wants only their conditions. */
  withoutRows?: boolean;
  /** Called as each check ends. */
  onChecked?: () => void;
}

export interface Run {
  /** In the order of the plan: one for each check, or for each window of a drift check, oldest first. */
  results: CheckResult[];
  /** The tables that were found, as the engine names them, by their object's name. */
  tables: Map<string, TableName>;
  /** The columns of each object's table, by its name: none for a missing table, and no entry if the look failed. */
  columns: Map<string, Column[]>;
  /** The windows to keep for later runs: those that are new, or have changed. */
  windows: KeptWindow[];
  /** With `incremental`: how far the per-row checks of append-only tables have come, by id. */
  checkpoints: Map<string, Checkpoint>;
  /** Which rows break each check that counted failing rows, by id. A SQL rule has none, nor has what a type settled. */
  conditions: Map<string, RowCondition>;
  /** The rows of each drift window that failed, where its fault lies in no others. */
  windowConditions: { check: string; start: string; condition: RowCondition }[];
  /** Every table that the checks read or looked for, as far as that can be known. */
  reads: Read[];
  /** What `carry` needs of each check whose results may stand while none of `reads` changes, by id. */
  lasting: Map<string, Lasting>;
}

type Shared = Omit<DriftContext, 'id' | 'severity' | 'tolerance' | 'keep' | 'uses'>;

/** Runs a contract's checks. A failure of the warehouse makes `error` results, and never a rejection. */
export async function runChecks(contract: Contract, options: RunOptions): Promise<Run> {
  const { warehouse, only, plan = planToRun(contract), withoutRows } = options;
  const checks = plan.filter((check) => only?.has(check.id) ?? true);
  const onTables = (some: RunOptions, objects: DataObject[]): Promise<Run> =>
    runInSession(contract, some, some.plan ?? [], objects);
  if (!warehouse.topics || withoutRows) return onTables({ ...options, plan: checks }, contract.objects);
  return new TopicRun(contract, options, warehouse.topics, onTables, emptyRun()).run(checks);
}

function emptyRun(): Run {
  return {
    results: [],
    tables: new Map(),
    columns: new Map(),
    windows: [],
    checkpoints: new Map(),
    conditions: new Map(),
    windowConditions: [],
    reads: [],
    lasting: new Map(),
  };
}

async function runInSession(
  contract: Contract,
  options: RunOptions,
  checks: PlannedCheck[],
  objects: DataObject[],
): Promise<Run> {
  const { warehouse, only, plan, incremental, following, withoutRows, onChecked, ...given } = options;
  const run = emptyRun();
  let session: Session;
  try {
    session = await warehouse.open(given.signal);
  } catch (error) {
    return {
      ...run,
      results: checks.map((check) => unmeasured(check, check.run ? error : new Skipped(check.skipped))),
    };
  }

  const { dialect } = warehouse;
  const sources = new Map<DataObject, Promise<Source | undefined>>();
  const find: Context['find'] = (object, owner = { contract, schema: given.schema }) =>
    getOrAdd(sources, object, async () =>
      (await Source.find(session, dialect, object, owner))?.only(withoutRows ? '1 = 0' : undefined),
    );
  const context: Shared = { ...given, contract, dialect, session, find };

  try {
    // Every table is looked up, also when only some checks run: a block covers them all.
    const found = Promise.allSettled(objects.map(async (object) => [object, await find(object)] as const));
    const increments = incrementsOf(checks, context, incremental);
    const leavesPast = ({ id }: PlannedCheck): boolean => incremental?.fullScan.has(id) === false;
    const runs = await Promise.all(
      checks.map((check) =>
        runOne(check, { ...context, leavesPast: leavesPast(check) }, increments.get(check)).finally(onChecked),
      ),
    );
    const reads = new Reads(warehouse, session);
    for (const look of await found) {
      if (look.status === 'rejected') continue;
      const [{ name, physicalName }, source] = look.value;
      reads.add({ ref: { schema: given.schema, name: physicalName }, source });
      if (source) run.tables.set(name, source.table.name);
      if (source?.table.unlisted === undefined) run.columns.set(name, source?.table.columns ?? []);
    }
    for (const use of runs.flatMap(({ used }) => used)) reads.add(use);
    for (const { id, checkpoint, conditions = [], used, lasting } of runs) {
      if ((await reads.areAll(used, given.schema)) && lasting) run.lasting.set(id, lasting);
      if (checkpoint) run.checkpoints.set(id, checkpoint);
      for (const { condition, window } of conditions) {
        if (condition && window) run.windowConditions.push({ check: id, start: window.start, condition });
        else if (condition) run.conditions.set(id, condition);
      }
    }
    run.reads = reads.list();
    return { ...run, results: runs.flatMap(({ results }) => results), windows: runs.flatMap(({ windows }) => windows) };
  } finally {
    await session.close();
  }
}

type Opening = Promise<Increments | undefined>;

/** For each per-row check of an append-only table, what chooses its rows. */
function incrementsOf(checks: PlannedCheck[], context: Shared, state?: IncrementalState): Map<PlannedCheck, Opening> {
  const openings = new Map<PlannedCheck, Opening>();
  for (const object of context.contract.objects) {
    if (!state || !object.incremental) continue;
    const own = checks.filter((check) => check.run && check.object === object.name && scopeOf(check) === 'row');
    let opening: Opening | undefined;
    for (const check of own) openings.set(check, (opening ??= Increments.open(context, object, state, own)));
  }
  return openings;
}

interface CheckRun extends Pick<Run, 'results' | 'windows'> {
  id: string;
  checkpoint?: Checkpoint;
  conditions?: Pick<Verdict, 'condition' | 'window'>[];
  used: Use[];
  /** As far as the verdicts say. */
  lasting?: Lasting;
}

async function runOne(check: PlannedCheck, shared: Shared, opening?: Opening): Promise<CheckRun> {
  const { id, severity, tolerance, run } = check;
  const windows: KeptWindow[] = [];
  const used: Use[] = [];
  const find: Context['find'] = async (object, owner) => {
    const use: Use = { ref: { schema: (owner ?? shared).schema, name: object.physicalName }, source: undefined };
    used.push(use);
    return (use.source = await shared.find(object, owner));
  };
  const context: DriftContext = {
    ...shared,
    id,
    severity,
    tolerance,
    find,
    keep: (window) => windows.push(window),
    uses: (use) => used.push(use),
  };
  const finish = (verdicts: Verdict[]): CheckRun => {
    const results = verdicts.map((verdict) => resultOf(check, verdict));
    return { id, results, windows, conditions: verdicts, used, lasting: lastingOf(check, verdicts) };
  };
  try {
    if (!run) throw new Skipped(check.skipped);
    const increments = opening && (await opening);
    if (!increments) return finish([await run(context)].flat());

    // Only drift checks give several verdicts.
    const read = (range?: string) => run(withRange(context, check.object, range)) as Promise<Verdict>;
    const { verdict, checkpoint } = await increments.judge(check, read);
    return {
      ...finish([verdict]),
      checkpoint,
      ...(!increments.wouldRepeat(check, verdict, checkpoint) && { lasting: undefined }),
    };
  } catch (error) {
    // A check that was skipped before it looked for a table may lack another contract, which no version shows.
    const lasts = error instanceof Skipped && (!run || used.length > 0);
    return { id, results: [unmeasured(check, error)], windows: [], used, lasting: lasts ? {} : undefined };
  }
}
