import { setTimeout as sleep } from 'node:timers/promises';
import { describeError } from '../../telemetry/secrets.ts';
import { MINUTE, SECOND } from '../../time/duration.ts';
import { tableLabel, type TableName } from '../../warehouse/warehouse.ts';
import type { Block, Hidden, Report } from '../enforcer.ts';
import { BLOCKED_BY_ANOTHER, hiddenBy, isSameTable } from '../filters.ts';
import { nameKey, type Owner, type TableHold } from './blocks.ts';

/** The policy gives this table, which is always empty, a row filter with this text. A query's plan then shows it. */
export const PROBE = { catalog: 'system', schema: 'jdbc', table: 'super_types', text: 'tripline-hides-rows' };
const PROBE_TABLE = [PROBE.catalog, PROBE.schema, PROBE.table].join('.');
const PROBE_TIMEOUT = 20 * SECOND;
/** A sweep's contracts share one answer. */
const FRESH = 30 * SECOND;
/** A busy Trino may leave the query in its queue, which is no reason to shut out readers at once. */
const TRUSTED = 10 * MINUTE;

/** Longer than Trino takes between its two questions about a table, and than one refresh of file-based rules. */
const BETWEEN_QUESTIONS = 2 * SECOND;

/** Says why the engine would not apply a row filter from OPA, and nothing if it would. Never rejects. */
export type FilterCheck = () => Promise<string | undefined>;

const NO_FILTERS =
  "Trino does not take row filters from this version's policies. " +
  'Point opa.policy.row-filters-uri at tripline/trino/rowFilters, and update any copy of the policies.';

export const NO_TRINO: FilterCheck = () => Promise.resolve('OPA hides rows only for a Trino warehouse.');

/** OPA cannot tell whether Trino asks it for row filters, so each Trino is asked. `base` is the config's folder. */
export function askTrino(urls: string[], base: string): FilterCheck {
  if (urls.length === 0) return NO_TRINO;
  const checks = [...new Set(urls)].map((url) => remembering(() => showsProbe(url, base)));
  return async () => (await Promise.all(checks.map((check) => check()))).find(Boolean);
}

async function showsProbe(url: string, base: string): Promise<boolean> {
  const { readAddress } = await import('../../warehouse/trino/address.ts');
  const { TrinoClient } = await import('../../warehouse/trino/client.ts');
  const client = new TrinoClient(readAddress(url, base));
  try {
    const { rows } = await client.execute(`EXPLAIN SELECT * FROM ${PROBE_TABLE}`, AbortSignal.timeout(PROBE_TIMEOUT));
    return rows.flat().join().includes(PROBE.text);
  } finally {
    await client.close();
  }
}

/** `probe` says whether one Trino applies the filters, and rejects if it cannot tell. */
export function remembering(probe: () => Promise<boolean>, now = () => performance.now()): FilterCheck {
  let [askedAt, passedAt] = [-Infinity, -Infinity];
  let doubt: string | undefined;
  return async () => {
    if (now() - askedAt < FRESH) return doubt;
    try {
      if (!(await probe())) {
        passedAt = -Infinity;
        return NO_FILTERS;
      }
      [passedAt, doubt] = [now(), undefined];
    } catch (error) {
      const cause = describeError(error).replace(/\.$/, '');
      const words = `Trino did not say whether it applies row filters, for which the checks' login reads ${PROBE_TABLE}`;
      doubt = now() - passedAt < TRUSTED ? undefined : `${words}: ${cause}.`;
    }
    askedAt = now();
    return doubt;
  };
}

/**
 * Trino asks for a table's filters and for leave to read it in two requests, which may reach two replicas. So between
 * hiding and blocking, every replica first gets holds that both deny and filter. Undefined if the move needs none.
 * `found` are the contract's holds, from all replicas.
 */
export function halfway(found: TableHold[], wanted: TableHold[]): TableHold[] | undefined {
  const holds = wanted.map((hold): TableHold => {
    const before = found.filter(({ table }) => isSameTable(table, hold.table));
    const filter = hold.filter ?? before.find((each) => each.filter !== undefined)?.filter;
    const moves = before.some((each) => each.shut || (each.filter === undefined) !== (hold.filter === undefined));
    return moves && filter !== undefined ? { ...hold, filter, shut: true } : hold;
  });
  return holds.some(({ shut }) => shut) ? holds : undefined;
}

/** Waits for the queries that were given no filter, before they could be given leave. */
export async function beforeOpening(wanted: TableHold[]): Promise<void> {
  if (wanted.some(({ filter }) => filter !== undefined)) await sleep(BETWEEN_QUESTIONS);
}

/** `holds` are those of every contract. `refusal` is why the block was given no filters. */
export function hiddenAmong(owner: Owner, block: Block, holds: TableHold[], refusal?: string): { hidden?: Hidden } {
  const blocking = holds.filter(({ contract, filter, shut }) => contract !== block.contract && (!filter || shut));
  const blocked = new Set(blocking.map(({ table }) => nameKey(owner, table)));
  return hiddenBy(block, (table) => refusal ?? (blocked.has(nameKey(owner, table)) ? BLOCKED_BY_ANOTHER : undefined));
}

/** The report once OPA has the holds. */
export function keptFromReaders(holds: TableHold[], { hidden }: { hidden?: Hidden }): Report {
  const isHidden = (table: TableName): boolean => hidden?.tables.some((each) => isSameTable(each, table)) ?? false;
  const named = (hides: boolean): string =>
    holds.flatMap(({ table }) => (isHidden(table) === hides ? tableLabel(table) : [])).join(', ');
  const spared = [...new Set(holds.flatMap(({ checkers, exempt }) => [...checkers, ...exempt]))].join(', ');
  const readers = `everyone${spared && ` but ${spared}`}`;
  const sentences = [
    named(false) && `OPA denies ${named(false)} to ${readers}.`,
    named(true) && `Trino hides the bad rows of ${named(true)} from ${readers}.`,
    named(true) && 'OPA denies every row to any other engine, and through a view that runs as one of those users.',
    hidden?.refusal,
  ];
  return { status: 'enforced', detail: sentences.filter(Boolean).join(' '), ...(hidden && { hidden }) };
}
