import { accessOf, type Access } from '../../breaker/access.ts';
import type { Config } from '../../config/config.ts';
import type { EnforcementStatus } from '../../enforce/enforcer.ts';
import { currentPause } from '../../store/contracts.ts';
import { unsettledEnforcement, type EnforcementRow } from '../../store/enforcement.ts';
import { failingNotifiers, waitingDeliveries } from '../../store/outbox.ts';
import { jobGroups } from '../../store/queue.ts';
import type { Db } from '../../store/schema.ts';
import { listProblems } from '../../store/sources.ts';
import type { Exposition } from '../../telemetry/exposition.ts';
import { SECOND } from '../../time/duration.ts';
import { filterReport } from '../filter/metrics.ts';
import { owned } from './contracts.ts';
import { earliestSlot, unhealthyContracts, type Troubled } from './store.ts';

/** What is wrong right now. Its cost grows with the trouble, and hardly with the fleet. */
export async function liveReport(out: Exposition, db: Db, now: Date, config: Config): Promise<void> {
  const troubled = await unhealthyContracts(db);
  const rows = await unsettledEnforcement(db);
  const progress = progressOf(troubled, rows);
  breakers(
    out,
    troubled,
    progress,
    new Set(rows.flatMap(({ contract_id, hidden }) => (hidden?.tables.length ? contract_id : []))),
  );
  enforcement(out, progress, config);
  await queue(out, db, now);
  await outbox(out, db, now, config);
  await filterReport(out, db, now, config);
  out.gauge('tripline_invalid_files', 'Contract files that cannot be used.')({}, (await listProblems(db)).length);
  out.gauge('tripline_paused', 'Whether new automatic blocks are withheld.')({}, Boolean(await currentPause(db)));
}

/** How far one enforcer has come with the access that one contract wants. */
interface Progress {
  contract: string;
  enforcer: string;
  access: Access;
  status: EnforcementStatus;
}

/** Covers every block that is wanted, and every one that may still be in place. */
function progressOf(troubled: Troubled[], rows: EnforcementRow[]): Progress[] {
  const blocking = new Map(troubled.filter(({ want }) => accessOf(want) === 'blocked').map((row) => [row.id, row]));
  const progress = new Map<string, Progress>();
  for (const { id: contract, profile } of blocking.values()) {
    for (const enforcer of profile.enforcers) {
      progress.set(JSON.stringify([contract, enforcer]), { contract, enforcer, access: 'blocked', status: 'pending' });
    }
  }
  for (const { contract_id: contract, enforcer, stage, ...report } of rows) {
    const key = JSON.stringify([contract, enforcer]);
    if (!stage && !progress.has(key)) continue;
    const access = blocking.has(contract) ? 'blocked' : 'allowed';
    progress.set(key, { contract, enforcer, access, status: report.access === access ? report.status : 'pending' });
  }
  return [...progress.values()];
}

function breakers(out: Exposition, troubled: Troubled[], progress: Progress[], hiding: Set<string>): void {
  const tripped = out.gauge('tripline_contract_tripped', 'Present while the contract has an open incident.');
  const blocked = out.gauge('tripline_contract_blocked', 'Present while the contract wants its tables blocked.');
  const unconfirmed = out.gauge(
    'tripline_contract_block_unconfirmed',
    'For a wanted block: 0 if the contract has enforcers and each has read it back, else 1.',
  );
  const hidden = out.gauge(
    'tripline_contract_rows_hidden',
    'Present while its wanted block is a filter on the bad rows.',
  );
  const overridden = out.gauge('tripline_contract_overridden', 'Present while an override allows or blocks access.');

  const confirmed = new Map<string, boolean>();
  for (const { contract, status } of progress) {
    confirmed.set(contract, (confirmed.get(contract) ?? true) && status === 'enforced');
  }
  for (const row of troubled) {
    for (const labels of owned(row)) {
      if (row.incident_id !== null) tripped(labels, 1);
      if (row.override) overridden({ ...labels, access: row.override }, 1);
      if (accessOf(row.want) !== 'blocked') continue;
      blocked(labels, 1);
      if (hiding.has(row.id)) hidden(labels, 1);
      unconfirmed(labels, !confirmed.get(row.id));
    }
  }
}

function enforcement(out: Exposition, progress: Progress[], config: Config): void {
  const gauge = out.gauge('tripline_enforcement_unconfirmed', 'Blocks and restores that were not read back in full.');
  for (const enforcer of new Set([...config.enforcers.keys(), ...progress.map((each) => each.enforcer)])) {
    for (const access of ['blocked', 'allowed']) {
      const wanted = progress.filter((each) => each.enforcer === enforcer && each.access === access);
      for (const status of ['pending', 'partial', 'failed']) {
        gauge({ enforcer, access, status }, wanted.filter((each) => each.status === status).length);
      }
    }
  }
}

const secondsSince = (then: Date | undefined, now: Date): number =>
  Math.max(0, (now.getTime() - (then ?? now).getTime()) / SECOND);

async function queue(out: Exposition, db: Db, now: Date): Promise<void> {
  const groups = await jobGroups(db);
  const jobs = out.gauge('tripline_queue_jobs', 'Jobs in the queue.');
  for (const task of new Set(['run', ...groups.map((group) => group.task)])) {
    for (const state of ['waiting', 'running', 'retrying']) {
      jobs({ task, state }, groups.find((group) => group.task === task && group.state === state)?.jobs ?? 0);
    }
  }
  // A stalled scheduler leaves slots unqueued, and stalled workers leave jobs unfinished.
  const ages = groups.filter(({ task }) => task === 'run' || task === 'carry').map(({ age }) => age);
  const lag = Math.max(secondsSince(await earliestSlot(db), now), ...ages);
  out.gauge('tripline_schedule_lag_seconds', 'How long the oldest unfinished run has been due.')({}, lag);
}

async function outbox(out: Exposition, db: Db, now: Date, config: Config): Promise<void> {
  const waiting = await waitingDeliveries(db);
  const faults = await failingNotifiers(db);
  const undelivered = out.gauge('tripline_undelivered_alerts', 'Events that wait in the outbox.');
  const age = out.gauge(
    'tripline_undelivered_alert_age_seconds',
    'How long the oldest event has waited in the outbox.',
  );
  const failing = out.gauge('tripline_notifier_failing', "Whether the notifier's last attempt failed.");
  for (const notifier of new Set([...config.notifiers.keys(), ...waiting.keys()])) {
    undelivered({ notifier }, waiting.get(notifier)?.count ?? 0);
    age({ notifier }, secondsSince(waiting.get(notifier)?.since, now));
    failing({ notifier }, faults.has(notifier));
  }
}
