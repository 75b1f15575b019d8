import pLimit from 'p-limit';
import type { DataObject } from '../contract/model.ts';
import type { Dialect } from '../warehouse/dialect.ts';
import { findByName } from '../warehouse/names.ts';
import { type Column, type Row, type Session, type Table, WarehouseError } from '../warehouse/warehouse.ts';
import { dateFormat } from './formats.ts';
import { type Context, type Referenced, Skipped, type Verdict } from './kind.ts';
import { Scan } from './scan.ts';
import { withoutEnding } from './sql-text.ts';

const SAMPLE = { rows: 5, columns: 20, characters: 200 };

/** The rows that one object of a contract speaks of, during one run. */
export class Source {
  readonly object: DataObject;
  readonly table: Table;
  readonly dialect: Dialect;
  readonly scan: Scan;
  readonly #session: Session;
  readonly #owner: Referenced;
  readonly #byName: Map<string, Column>;
  readonly #oneSampleAtOnce = pLimit(1);
  #sampleTimedOut = false;

  static async find(
    session: Session,
    dialect: Dialect,
    object: DataObject,
    owner: Referenced,
  ): Promise<Source | undefined> {
    const columns = object.properties.map(({ physicalName, logicalType, options, classified }) => ({
      name: physicalName,
      logicalType,
      format: options.format === undefined ? undefined : dateFormat(options.format)?.strptime,
      classified,
    }));
    const table = await session.describe({ schema: owner.schema, name: object.physicalName, columns });
    return table && new Source(session, dialect, object, owner, table);
  }

  private constructor(session: Session, dialect: Dialect, object: DataObject, owner: Referenced, table: Table) {
    this.object = object;
    this.table = table;
    this.dialect = dialect;
    this.scan = new Scan(dialect, (list) => this.query(`SELECT ${list}\n${this.from()}`));
    this.#session = session;
    this.#owner = owner;
    this.#byName = new Map(table.columns.map((column) => [column.name, column]));
  }

  column(physicalName: string): Column | undefined {
    return this.#byName.get(physicalName) ?? findByName(this.table.columns, physicalName);
  }

  /** The FROM and WHERE clauses for those of the rows that meet `condition`. */
  from(condition?: string, join = ''): string {
    // The line break ends a comment at the end of the contract's condition.
    const own = this.object.where === undefined ? [] : [`(${withoutEnding(this.object.where)}\n)`];
    const all = condition === undefined ? own : [...own, own.length > 0 ? `(${condition})` : condition];
    return `FROM ${this.table.sql}${join}${all.length > 0 ? ` WHERE ${all.join(' AND ')}` : ''}`;
  }

  /** Runs SQL that is built on the `from` of this source, and of `other`. */
  query(sql: string, other?: Source): Promise<Row[]> {
    const trusted = this.object.where === undefined && other?.object.where === undefined;
    return trusted ? this.#session.query(sql) : this.#session.queryUntrusted(sql, this.#owner.schema);
  }

  /** Whether the contract keeps a column's values out of sight, under this object or another on the same table. */
  isClassified(physicalName: string): boolean {
    const same = (one: string, other: string): boolean => one.toLowerCase() === other.toLowerCase();
    const bare = (object: DataObject): string => object.physicalName.replace(/.*\./, '');
    return this.#owner.contract.objects.some(
      (object) =>
        same(bare(object), bare(this.object)) &&
        object.properties.some((property) => property.classified && same(property.physicalName, physicalName)),
    );
  }

  /** A few of the rows that meet `condition`, and a query for them all. `focus` names the columns that matter most. */
  async evidence(condition: string, focus: string[], other?: Source): Promise<Pick<Verdict, 'samples' | 'sql'>> {
    const { dialect } = this;
    const shown = this.#shownColumns(focus);
    const from = this.from(condition);
    const sql = `SELECT ${shown.map(({ column }) => dialect.identifier(column.name)).join(', ') || 'count(*)'} ${from}`;
    if (shown.length === 0) return { sql };

    const texts = shown.map(({ column: { name, type } }) => dialect.text({ sql: dialect.identifier(name), type }));
    const list = texts.map((text) => `substr(${text}, 1, ${SAMPLE.characters + 1})`).join(', ');
    const rows = await this.#oneSampleAtOnce(() => this.#sample(`SELECT ${list} ${from} LIMIT ${SAMPLE.rows}`, other));
    const samples = rows?.map((row) =>
      Object.fromEntries(shown.map(({ name }, at) => [name, shorten(row[at] ?? null)])),
    );
    return { sql, ...(samples && { samples }) };
  }

  /** Only what the contract declares: an undeclared column may be a classified one under a new name. */
  #shownColumns(focus: string[]): { name: string; column: Column }[] {
    const shown = [];
    const { properties } = this.object;
    const first = properties.filter(({ name, primaryKey }) => primaryKey !== undefined || focus.includes(name));
    for (const { name, physicalName } of new Set([...first, ...properties])) {
      if (shown.length === SAMPLE.columns) break;
      const column = this.table.columns.find((each) => each.name.toLowerCase() === physicalName.toLowerCase());
      const exact = this.#byName.get(physicalName) ?? column;
      if (exact && exact.unreadable === undefined && !this.isClassified(physicalName))
        shown.push({ name, column: exact });
    }
    return shown;
  }

  /** A verdict stands without its samples. */
  async #sample(sql: string, other?: Source): Promise<Row[] | undefined> {
    if (this.#sampleTimedOut) return undefined;
    try {
      return await this.query(sql, other);
    } catch (error) {
      if (!(error instanceof WarehouseError)) throw error;
      this.#sampleTimedOut ||= error.reason === 'timeout';
      return undefined;
    }
  }
}

function shorten(text: string | null): string | null {
  const characters = Array.from(text ?? '');
  return characters.length > SAMPLE.characters ? `${characters.slice(0, SAMPLE.characters).join('')}…` : text;
}

/** The rows of an object. Skips the check when the table is missing, which the table's own check reports. */
export async function sourceOf(context: Context, object: DataObject, owner?: Referenced): Promise<Source> {
  const source = await context.find(object, owner);
  if (!source) throw new Skipped(`The table ${object.physicalName} is missing.`);
  return source;
}
