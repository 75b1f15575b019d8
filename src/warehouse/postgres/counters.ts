/** How many rows were written to a relation. It only grows, until a reset, and counts what was rolled back too. */
export const writesTo = (oid: string): string =>
  `pg_stat_get_tuples_inserted(${oid}) + pg_stat_get_tuples_updated(${oid}) + pg_stat_get_tuples_deleted(${oid})`;

/** Since when the counters count. A reset of any table's dates the database's statistics anew, and a crash dates the archiver's. */
export const EPOCH = `concat(
  (SELECT pg_stat_get_db_stat_reset_time(oid) FROM pg_database WHERE datname = current_database()), ' ',
  (SELECT stats_reset FROM pg_stat_archiver))`;
