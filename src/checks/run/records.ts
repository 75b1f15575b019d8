import type { Contract, DataObject } from '../../contract/model.ts';
import { describeError } from '../../telemetry/secrets.ts';
import { groupBy } from '../../text/lists.ts';
import { MINUTE } from '../../time/duration.ts';
import type { DuckDb } from '../../warehouse/duckdb/database.ts';
import { duckdbDialect as dialect } from '../../warehouse/duckdb/dialect.ts';
import { recordSession } from '../../warehouse/kafka/session.ts';
import { PLACE, RecordStore, startEngine, type DecodedRecord } from '../../warehouse/kafka/table.ts';
import { isRecordColumn } from '../../warehouse/topics.ts';
import type { Row, Session, Warehouse } from '../../warehouse/warehouse.ts';
import { fromClause, type RowCondition } from '../condition.ts';
import type { PlannedCheck } from '../kind.ts';
import { scopeOf } from '../scope.ts';
import { planToRun } from './plan.ts';
import { runChecks } from './run.ts';

/** Judges the records of one object one by one, with the conditions of its checks. */
export class RecordJudge {
  /** The checks that a record keeps or breaks by itself, whatever their severity, and whatever share they allow. */
  readonly checks: PlannedCheck[];
  readonly #contract: Contract;
  readonly #engine: DuckDb;

  /** `plan` is for checks that were adjusted, as by a relaxation. */
  static async open(contract: Contract, object: DataObject, plan = planToRun(contract)): Promise<RecordJudge> {
    const checks = plan.filter((check) => check.run && check.object === object.name && isOfOneRecord(check));
    // DuckDB cannot spread one batch over threads, and a second would only burn time in waiting for the first.
    const engine = await startEngine(5 * MINUTE, undefined, 1);
    return new RecordJudge({ ...contract, objects: [object] }, checks, engine);
  }

  private constructor(contract: Contract, checks: PlannedCheck[], engine: DuckDb) {
    this.#contract = contract;
    this.checks = checks;
    this.#engine = engine;
  }

  /**
   * The checks that each bad record breaks, by its place in `records`. One without `json` breaks none. Rejects if a check
   * cannot run, since no record is then known to be good. Calls may not overlap.
   */
  async judge(records: DecodedRecord[]): Promise<Map<number, PlannedCheck[]>> {
    const store = await RecordStore.open(this.#engine, {
      recordColumns: this.#contract.objects.some(({ properties }) =>
        properties.some(({ physicalName }) => isRecordColumn(physicalName)),
      ),
      keys: this.checks.some(isOfKeys),
    });
    try {
      await store.add(records);
      const excerpt = { look: { id: '', held: [], compacted: false }, spans: [] };
      const loaded = { store, excerpt, bytes: 0, goneUntil: -Infinity, unreadUntil: -Infinity };
      const topic = this.#contract.objects[0]?.physicalName;
      const session = recordSession(this.#engine, ({ name }) => Promise.resolve(name === topic ? loaded : undefined));
      return await this.#pick(session, await this.#conditions(session));
    } finally {
      await store.drop();
    }
  }

  close(): Promise<void> {
    return this.#engine.close();
  }

  /** Has the checks write their conditions without reading a row, by running them as if every count were 0. */
  async #conditions({ describe }: Omit<Session, 'close'>): Promise<[PlannedCheck, RowCondition][]> {
    const nothing = (): Promise<void> => Promise.resolve();
    const zeros = (): Promise<Row[]> => Promise.resolve([Array<string>(2 * this.checks.length + 2).fill('0')]);
    const warehouse: Warehouse = {
      dialect,
      login: undefined,
      qualify: ({ name }) => ({ name }),
      open: () => Promise.resolve({ describe, query: zeros, queryUntrusted: zeros, close: nothing }),
      diagnose: () => Promise.resolve([]),
      close: nothing,
    };
    const { results, conditions } = await runChecks(this.#contract, { warehouse, plan: this.checks, now: new Date(0) });
    const stuck = results.find(({ id, status }) => status === 'error' || (status === 'fail' && !conditions.has(id)));
    if (stuck) throw new Error(`The check ${stuck.id} cannot judge records: ${stuck.message}`);
    return this.checks.flatMap((check) => {
      const condition = conditions.get(check.id);
      return condition ? [[check, condition]] : [];
    });
  }

  async #pick(
    session: Omit<Session, 'close'>,
    all: [PlannedCheck, RowCondition][],
  ): Promise<Map<number, PlannedCheck[]>> {
    const broken = new Map<number, PlannedCheck[]>();
    for (const together of groupBy(all, ([, condition]) => fromClause(condition)).values()) {
      const rows = together[0]?.[1];
      if (!rows) continue;
      const marks = together.map(([, { sql }]) => `CASE WHEN ${sql} THEN '1' ELSE '0' END`).join(', ');
      const marked = `SELECT ${PLACE} AS place, concat(${marks}) AS marks ${fromClause(rows)}`;
      // With a WHERE, DuckDB would plan every condition twice.
      const sql = `SELECT string_agg(place || ':' || marks, ',') FILTER (contains(marks, '1')) FROM (${marked})`;
      const [[text] = []] = await (rows.hasContractSql
        ? session.queryUntrusted(sql).catch(explainWhere)
        : session.query(sql));
      for (const entry of text?.split(',') ?? []) {
        const [place, flags = ''] = entry.split(':');
        const checks = together.flatMap(([check], at) => (flags[at] === '1' ? check : []));
        broken.set(Number(place), [...(broken.get(Number(place)) ?? []), ...checks]);
      }
    }
    return broken;
  }
}

function explainWhere(error: unknown): never {
  const remedy = 'In a filter, a `where` sees only the declared fields, and one without a logicalType as text.';
  throw new Error(`A \`where\` cannot judge records: ${describeError(error)} ${remedy}`);
}

const isOfKeys = ({ kind }: PlannedCheck): boolean => kind === 'closed' || kind === 'forbidden';

function isOfOneRecord(check: PlannedCheck): boolean {
  return isOfKeys(check) || (scopeOf(check) === 'row' && !['foreignKey', 'decodable'].includes(check.kind));
}
