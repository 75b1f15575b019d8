/** Keeps a statement under PostgreSQL's limit of 65,535 parameters. */
const ROWS_PER_STATEMENT = 2000;

export async function inBatches<Row>(rows: Row[], write: (batch: Row[]) => Promise<unknown>): Promise<void> {
  for (let start = 0; start < rows.length; start += ROWS_PER_STATEMENT)
    await write(rows.slice(start, start + ROWS_PER_STATEMENT));
}
