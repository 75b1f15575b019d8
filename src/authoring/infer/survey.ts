import { Scan } from '../../checks/scan.ts';
import type { Dialect, Value } from '../../warehouse/dialect.ts';
import { columnSql } from '../../warehouse/names.ts';
import { chunks } from '../../warehouse/standard-sql.ts';
import type { Column, Row, Session, Table } from '../../warehouse/warehouse.ts';
import type { ColumnProfile } from './model.ts';

/** A column, and what has been found out about it so far. */
export interface SurveyedColumn {
  value: Value;
  found: ColumnProfile;
  /** Its values as numbers or as times, once it is known to hold those. */
  number?: Value;
  time?: Value;
  /** Whether its timestamps carry no zone. */
  local?: boolean;
  /** Whether some values could be personal, though too few to say so of the column. */
  guarded?: boolean;
}

/** Trino refuses a query of over 150 stages, and each branch of a union takes two or three. */
const BRANCHES = 30;
const AGGREGATES = 400;

/** Asks many small questions of one table in few queries, one query at a time. */
export class TableSurvey {
  readonly dialect: Dialect;
  readonly table: Table;
  readonly scan: Scan;
  readonly query: (sql: string) => Promise<Row[]>;

  constructor(session: Session, dialect: Dialect, table: Table) {
    this.dialect = dialect;
    this.table = table;
    this.query = (sql) => session.query(sql);
    this.scan = new Scan(dialect, (list) => this.query(`SELECT ${list} FROM ${table.sql}`));
  }

  read(column: Column): Value {
    return this.dialect.read({ sql: columnSql(this.dialect, column), type: column.type });
  }

  isPresent(value: Value): string {
    return `NOT (${this.dialect.isNull(value)})`;
  }

  /** Counts that are asked for together share a scan. */
  async count(condition: string): Promise<number> {
    return (await this.scan.count(condition)).found;
  }

  /** The same number of aggregates for each subject, over the whole table. NULL comes back as NaN. */
  async aggregate<T>(subjects: T[], ask: (subject: T) => string[]): Promise<[T, number[]][]> {
    const answers: [T, number[]][] = [];
    const width = subjects[0] === undefined ? 1 : ask(subjects[0]).length;
    for (const some of chunks(subjects, Math.floor(AGGREGATES / width))) {
      const [row = []] = await this.query(`SELECT ${some.flatMap(ask).join(', ')} FROM ${this.table.sql}`);
      const numbers = row.map((cell) => Number(cell ?? NaN));
      some.forEach((subject, at) => answers.push([subject, numbers.slice(at * width, (at + 1) * width)]));
    }
    return answers;
  }

  /** The rows of one SELECT for each subject. All must have the same columns, each with a name. `summary` lists aggregates to take of each one's rows. */
  async union<T>(subjects: T[], select: (subject: T) => string, summary?: string): Promise<[T, Row[]][]> {
    const answers: [T, Row[]][] = [];
    for (const some of chunks(subjects, BRANCHES)) {
      const branches = some.map(
        (each, at) => `SELECT ${at} AS branch, tripline_part.* FROM (${select(each)}) AS tripline_part`,
      );
      const all = branches.join('\nUNION ALL ');
      const rows = await this.query(
        summary ? `SELECT branch, ${summary} FROM (${all}) AS tripline_all GROUP BY branch` : all,
      );
      const own = (at: number): Row[] => rows.filter(([branch]) => Number(branch) === at).map((row) => row.slice(1));
      some.forEach((subject, at) => answers.push([subject, own(at)]));
    }
    return answers;
  }
}
