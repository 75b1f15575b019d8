import { wordsOf } from '../contract/personal.ts';

const LOADED =
  /(?:^| )(?:load(?:ed)?|ingest(?:ed|ion)?|insert(?:ed|ion)?|import(?:ed)?|extracted|etl|elt|dwh?|dbt|batch|synced|refreshed)(?: |$)/;

/** Whether a time column's name says that the load stamps it, as `loaded_at` and `_etl_ts` do. */
export function isLoadTime(name: string): boolean {
  return LOADED.test(wordsOf(name));
}

/** Whether its name says that it changes after its row has arrived, as `updated_at` does. */
export function isRewritten(name: string): boolean {
  return /updat|modif|chang|last|sync|refresh/.test(wordsOf(name));
}
