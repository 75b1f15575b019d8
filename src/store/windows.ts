import type { Subject } from '../breaker/state.ts';
import type { Acceptance, KeptWindow } from '../checks/memory.ts';
import { DAY } from '../time/duration.ts';
import type { Db } from './schema.ts';
import { upsert } from './sql.ts';

const EARLIEST = new Date('0001-01-01');

const windowsOf = (db: Db, contract: string, check: string, from: Date) =>
  db
    .selectFrom('windows')
    .where('contract_id', '=', contract)
    .where('check_id', '=', check)
    .where('starts_at', '>=', from);

export async function loadWindows(
  db: Db,
  contract: string,
  check: string,
  series: string,
  from: number,
): Promise<KeptWindow[]> {
  const rows = await windowsOf(db, contract, check, new Date(Math.max(from, EARLIEST.getTime())))
    .selectAll()
    .where('series', '=', series)
    .orderBy('starts_at')
    .execute();
  return rows.map(({ starts_at, ends_at, data, point, accepted }) => ({
    check,
    series,
    start: starts_at.getTime(),
    end: ends_at.getTime(),
    data,
    point,
    accepted: accepted ?? undefined,
  }));
}

/** More than any baseline looks back over, in windows of time and in loads. */
const KEPT_FOR = 200 * DAY;
const KEPT_AT_LEAST = 200;

/** A check has one series at a time, so saving windows of a new one drops the old. Its oldest windows go too. */
export async function saveWindows(tx: Db, contract: string, windows: KeptWindow[]): Promise<void> {
  for (const [check, { series, start }] of new Map(windows.map((window) => [window.check, window]))) {
    const own = tx.deleteFrom('windows').where('contract_id', '=', contract).where('check_id', '=', check);
    const kept = windowsOf(tx, contract, check, EARLIEST).select('starts_at').orderBy('starts_at', 'desc');
    await own.where('series', '!=', series).execute();
    await own
      .where('starts_at', '<', new Date(start - KEPT_FOR))
      .where('starts_at', '<', kept.offset(KEPT_AT_LEAST).limit(1))
      .execute();
  }
  for (const { check, start } of windows.filter(({ lapsed }) => lapsed))
    await acceptWindow(tx, contract, { check, window: start }, null);
  const rows = windows.map(({ check, series, start, end, data, point }) => ({
    contract_id: contract,
    check_id: check,
    series,
    starts_at: new Date(start),
    ends_at: new Date(end),
    data: JSON.stringify(data),
    point: JSON.stringify(point),
  }));
  await upsert(tx, 'windows', ['contract_id', 'check_id', 'starts_at'], rows, { update: ['data', 'point'] });
}

export async function acceptWindow(
  tx: Db,
  contract: string,
  { check, window }: Required<Subject>,
  accepted: Acceptance | null,
): Promise<void> {
  await tx
    .updateTable('windows')
    .set({ accepted })
    .where('contract_id', '=', contract)
    .where('check_id', '=', check)
    .where('starts_at', '=', new Date(window))
    .execute();
}
