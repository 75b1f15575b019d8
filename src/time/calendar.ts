/** The days on which data is expected. They are the days of the contract's time zone. */
export interface Calendar {
  /** 1 is Monday and 7 is Sunday. */
  workdays: number[];
  /** As `2026-12-25`. */
  holidays: ReadonlySet<string>;
}
