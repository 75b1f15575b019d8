import type { Contract, DataObject } from '../../contract/model.ts';
import { getOrAdd, groupBy } from '../../text/lists.ts';
import { MINUTE } from '../../time/duration.ts';
import { overdue, withDeadline } from '../../warehouse/limits.ts';
import type { Row, Session } from '../../warehouse/warehouse.ts';
import type { RowCondition } from '../condition.ts';
import type { Cause, CheckResult } from '../result.ts';
import { planToRun } from '../run/plan.ts';
import { runChecks, type RunOptions } from '../run/run.ts';
import { Source } from '../source.ts';
import { confirm, type Case, type Evidence } from './case.ts';
import { columnsToTry } from './columns.ts';
import { Drawer } from './draw.ts';
import { driftCase } from './drift-case.ts';
import { rowCase } from './row-case.ts';
import type { Label } from './search.ts';

export interface CauseOptions extends Pick<
  RunOptions,
  'warehouse' | 'schema' | 'now' | 'signal' | 'plan' | 'calendar' | 'referenced'
> {
  /** How long the whole search may take, in milliseconds. */
  budget?: number;
  /** Told of whatever kept it from looking. */
  onError?: (error: unknown) => void;
}

const BUDGET = MINUTE;
/** More would leave too few of the drawn rows to each. */
const MOST_RESULTS = 24;

/** Whether a search could add a cause to this result. */
export function mayHaveCause({ status, cause, failingRows = 0, window }: CheckResult): boolean {
  return (status === 'fail' || status === 'warn') && !cause && (failingRows > 0 || window !== undefined);
}

/**
 * The cause of each result, in order: the one that it has, else the one that is found, if any. It never rejects, and
 * opens a session only if there is something to explain. `conditions` is needed only for results that cover a batch.
 */
export async function findCauses(
  contract: Contract,
  results: CheckResult[],
  options: CauseOptions,
  conditions?: Map<string, RowCondition>,
): Promise<(Cause | undefined)[]> {
  const { budget = BUDGET, onError = () => undefined } = options;
  const found = new Map<CheckResult, Cause | undefined>();
  // Failures come first, and of a check's windows the newest.
  const age = ({ window }: CheckResult): number => (window ? options.now.getTime() - Date.parse(window.end) : 0);
  const open = results
    .filter(mayHaveCause)
    .sort((a, b) => Number(b.status === 'fail') - Number(a.status === 'fail') || age(a) - age(b))
    .slice(0, MOST_RESULTS);

  async function search(signal: AbortSignal): Promise<void> {
    const session = await options.warehouse.open(signal);
    try {
      const inquiry = { ...options, contract, session, signal, onError };
      const cases = await casesOf(inquiry, open, results, conditions);
      for (const together of sharingScans(cases)) {
        const own = open.filter(({ object, failingRows }) => failingRows && object === together[0]?.result.object);
        const causes = await solve(inquiry, together, new Set(own.map(({ column }) => column))).catch(onError);
        together.forEach(({ result }, at) => found.set(result, causes?.[at]));
      }
    } finally {
      await session.close();
    }
  }
  if (open.length > 0) await withDeadline(budget, overdue(budget), options.signal, search).catch(onError);
  return results.map((result) => result.cause ?? found.get(result));
}

/** The same results, with the causes that are found. */
export async function withCauses(...given: Parameters<typeof findCauses>): Promise<CheckResult[]> {
  const causes = await findCauses(...given);
  return given[1].map((result, at) => (causes[at] ? { ...result, cause: causes[at] } : result));
}

interface Inquiry extends CauseOptions {
  contract: Contract;
  session: Session;
  signal: AbortSignal;
  onError: (error: unknown) => void;
}

type OpenCase = Case & { result: CheckResult };

async function casesOf(
  inquiry: Inquiry,
  open: CheckResult[],
  results: CheckResult[],
  given?: Map<string, RowCondition>,
): Promise<OpenCase[]> {
  const { contract, session, warehouse, schema, plan = planToRun(contract) } = inquiry;
  const { timezone } = contract.settings;
  const sources = new Map<DataObject, Promise<Source | undefined>>();
  const find = (object?: DataObject): Promise<Source | undefined> | undefined =>
    object && getOrAdd(sources, object, () => Source.find(session, warehouse.dialect, object, { contract, schema }));
  const ids = new Set(open.flatMap(({ id, window, coverage }) => (window || coverage?.scope === 'batch' ? [] : id)));
  const built = await conditionsOf({ ...inquiry, plan }, ids);

  async function caseOf(result: CheckResult): Promise<Case | undefined> {
    const check = plan.find(({ id }) => id === result.id);
    if (check?.drift) {
      const source = await find(check.drift.object);
      // A topic's newest records may hold only a part of the window, or of those that it is compared with.
      const { records } = source?.table ?? {};
      if (records && Math.max(records.goneUntil, records.unreadUntil) > -Infinity) return undefined;
      const windows = results.flatMap(
        ({ id, status, window }) => (id === check.id && status === 'fail' && window) || [],
      );
      const failing = new Set(windows.map(({ start }) => Date.parse(start)));
      return (
        source && driftCase({ result, target: check.drift, source, timezone, now: inquiry.now.getTime(), failing })
      );
    }
    // A record that cannot be decoded has no columns to blame.
    if (check?.kind === 'decodable') return undefined;
    // On files, a condition from another session names tables that this one lacks.
    const condition = (result.coverage?.scope === 'batch' ? given : built)?.get(result.id);
    const source = await find(contract.objects.find(({ name }) => name === result.object));
    return check && condition && source && rowCase({ result, check, condition, source, timezone });
  }

  const cases: OpenCase[] = [];
  for (const result of open) {
    const made = await caseOf(result).catch(inquiry.onError);
    if (made) cases.push({ ...made, result });
  }
  return cases;
}

/** Has the checks write their conditions without reading a row, by running them as if every count were 0. */
async function conditionsOf(inquiry: Inquiry, only: Set<string>): Promise<Map<string, RowCondition>> {
  const { contract, session, warehouse, schema, now, plan, calendar, referenced } = inquiry;
  if (only.size === 0) return new Map();
  const zeros = (): Promise<Row[]> => Promise.resolve([Array<string>(2 * only.size + 2).fill('0')]);
  const describe: Session['describe'] = (table) => session.describe(table);
  const empty: Session = { describe, query: zeros, queryUntrusted: zeros, close: () => Promise.resolve() };
  const rowless = { ...warehouse, dialect: warehouse.dialect, topics: undefined, open: () => Promise.resolve(empty) };
  return (await runChecks(contract, { warehouse: rowless, schema, now, plan, calendar, referenced, only })).conditions;
}

/** An object's cases share their scans. Only on files without types does each `where` need a FROM of its own. */
function sharingScans(cases: OpenCase[]): OpenCase[][] {
  return [...groupBy(cases, ({ result }) => result.object).values()].flatMap((own) => {
    const isPlain = ({ from, source }: Case): boolean => from === source.table.sql;
    const host = own.find((each) => !isPlain(each));
    const moved = own.map((each) => (host && isPlain(each) ? { ...each, from: host.from } : each));
    return [...groupBy(moved, ({ from }) => from).values()];
  });
}

/** Three scans: one counts the rows, one draws some, and one confirms the slices that those point at. */
async function solve(inquiry: Inquiry, cases: Case[], broken: Evidence['broken']): Promise<(Cause | undefined)[]> {
  const { session, schema, signal, now } = inquiry;
  const [first] = cases;
  if (!first) return [];
  const columns = columnsToTry(first.source);
  if (columns.length === 0) return [];
  const isTrusted = !cases.some(({ hasContractSql }) => hasContractSql);
  const drawer = new Drawer(first.source.dialect, first.from, cases, (sql) => {
    signal.throwIfAborted();
    return isTrusted ? session.query(sql) : session.queryUntrusted(sql, schema);
  });

  const sizes = await drawer.count(cases.map((_, of) => ({ of, condition: 'true' })));
  const reads = [...columns, ...cases.flatMap((each) => each.reads)];
  const sample = await drawer.draw(sizes, [...new Set(reads.map(({ sql }) => sql))]);
  const textsOf = ({ sql }: { sql: string }): (string | null)[] => sample.columns.get(sql) ?? [];
  const [labels, numbers] = [new Map<object, Label[]>(), new Map<object, number[]>()];

  const suspicions = [];
  for (const [of, each] of cases.entries()) {
    signal.throwIfAborted();
    const { rows = [], strata = [] } = sample.drawn[of] ?? {};
    const own = <Item>(all: Item[]): Item[] => rows.map((row) => all[row] as Item);
    const evidence: Evidence = {
      strata,
      sizes: sizes[of] ?? [],
      columns,
      broken,
      texts: (column) => own(textsOf(column)),
      labels: (column) => own(getOrAdd(labels, column, () => column.labels(textsOf(column)))),
      numbers: (column) => own(getOrAdd(numbers, column, () => column.numbers(textsOf(column), now.getTime()))),
    };
    suspicions.push(await each.suspect(evidence));
  }

  const questions = suspicions.map((each, of) =>
    (each ? [each.where, ...each.named] : []).map((condition) => ({ of, condition })),
  );
  const counts = suspicions.some(Boolean) ? await drawer.count(questions.flat()) : [];
  return suspicions.map((each, of) => each && confirm(each, counts.splice(0, questions[of]?.length)));
}
