import { activeSilences, liveAlerts, lockFreeAlerts, saveAlert, type AlertRow } from '../../store/alerts.ts';
import { findContracts, type ContractRow } from '../../store/contracts.ts';
import { threadsOf } from '../../store/outbox.ts';
import { listPages, type Page } from '../../store/pages.ts';
import type { Change } from '../runtime.ts';
import { incidentSeverity, isPageEarly, notifierTopic } from './conditions.ts';
import { open, openingOf } from './outbox.ts';
import { pagersOf, recipients } from './routing.ts';
import { BURST, canShare, isForfeit, sendPages, type DuePage } from './sharing.ts';
import { pageDecisions, recordDecision } from './upstream.ts';

/** An incident's next step waits for the lock on its alert, so one transaction takes only so many. */
const BATCH = 100;

/** An open alert, and the notifiers that its routes name and that have not heard of it. */
interface Untold {
  alert: AlertRow;
  row: ContractRow | undefined;
  severity: AlertRow['severity'];
  pagers: string[];
  others: string[];
}

/**
 * Tells each notifier of the open alerts that it has not heard of, and says whether more are left. This also covers a
 * silence that ends, a route that changes, and an observed incident that begins to block. Every page starts here, on
 * one worker at a time, so pages can be counted while the transactions that block know nothing of each other.
 */
export async function dispatchAlerts(tx: Change): Promise<boolean> {
  const alerts = (await liveAlerts(tx.db)).filter(({ absent_at }) => absent_at === null);
  if (alerts.length === 0) return false;
  const pages = await listPages(tx.db, new Date(Number(tx.now) - BURST), pagersOf(tx.config));
  const untold = await findUntold(tx, alerts, pages);
  const paging = untold.flatMap(({ alert: { incident_id: incident }, pagers }) =>
    incident !== null && pagers.length > 0 ? [[incident, pagers] as const] : [],
  );
  const holds = await pageDecisions(tx, new Map(paging), pages);
  const places = new Map([...holds.keys()].map((incident, place) => [incident, place]));

  const due = untold
    .map((each) => {
      const incident = each.alert.incident_id ?? NaN;
      return { ...each, hold: holds.get(incident) ?? ({ step: 'page' } as const), place: places.get(incident) ?? -1 };
    })
    .filter(
      ({ alert, row, severity, pagers, others, hold }) =>
        (alert.undecided && !isPageEarly(alert, row, tx.now)) ||
        severity !== alert.severity ||
        others.length > 0 ||
        (pagers.length > 0 && hold.step !== 'wait'),
    )
    .sort((a, b) => a.place - b.place);
  const keys = due.map(({ alert }) => alert.key);
  const locked = new Map((await lockFreeAlerts(tx.db, keys, BATCH)).map((alert) => [alert.key, alert]));

  const sharable: DuePage[] = [];
  for (const { row, severity, pagers, others, hold, alert: seen } of due) {
    const alert = locked.get(seen.key);
    if (!alert) continue;
    if (alert.undecided || severity !== seen.severity) await saveAlert(tx.db, { ...alert, severity, undecided: false });
    if (!alert.resolved_at) await open(tx, alert, others, openingOf(alert));
    if (row && alert.incident_id !== null) await recordDecision(tx, row, alert.incident_id, hold);
    if (hold.step !== 'page') continue;
    if (row && canShare(alert)) sharable.push(...pagers.map((pager) => ({ alert, row, pager })));
    else await open(tx, alert, pagers, openingOf(alert));
  }
  await sendPages(tx, sharable, pages);
  return locked.size === BATCH;
}

async function findUntold(tx: Change, all: AlertRow[], pages: Page[]): Promise<Untold[]> {
  const alerts = all.filter(({ kind }) => kind !== 'shared');
  const [keys, ids] = [alerts.map(({ key }) => key), alerts.flatMap(({ contracts }) => contracts)];
  const rows = new Map((await findContracts(tx.db, ids)).map((row) => [row.id, row]));
  const heard = new Set((await threadsOf(tx.db, keys)).map(({ alert_key, notifier }) => alert_key + notifier));
  for (const page of pages) if (isForfeit(page, tx.now)) heard.delete(page.key + page.notifier);
  const routing = { ...tx.config, silences: await activeSilences(tx.db, tx.now) };
  const pagers = pagersOf(tx.config);

  return alerts.map((alert) => {
    const contracts = alert.contracts.flatMap((id) => rows.get(id) ?? []);
    const blocks = alert.kind === 'incident' && contracts.map(incidentSeverity).includes('critical');
    const severity = blocks ? 'critical' : alert.severity;
    const notifiers = new Map([...routing.notifiers].filter(([name]) => alert.topic !== notifierTopic(name)));
    const names = [...recipients(severity, contracts, { ...routing, notifiers })].filter(
      (name) => !heard.has(alert.key + name),
    );
    return {
      alert,
      row: contracts[0],
      severity,
      pagers: isPageEarly(alert, contracts[0], tx.now) ? [] : names.filter((name) => pagers.includes(name)),
      others: names.filter((name) => !pagers.includes(name)),
    };
  });
}
