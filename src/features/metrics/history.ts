import { DateTime } from 'luxon';
import { attainmentOf } from '../../loop/attainment.ts';
import { downtimesIn } from '../../loop/downtime.ts';
import type { Db } from '../../store/schema.ts';
import type { Exposition, Labels } from '../../telemetry/exposition.ts';
import { DAY, SECOND } from '../../time/duration.ts';
import { latestDeadLetters, publishTallies } from '../publish/store.ts';
import { owned } from './contracts.ts';
import { allProfiles, checkTallies, contractTallies, monthlyIncidents, stageTimes } from './store.ts';

const RECENT_DAYS = 30;
const MONTHS = 12;

type Contracts = Awaited<ReturnType<typeof allProfiles>>;
type Series = (contract: string) => Labels[];

/** Sums over days and months. They come from the store, so they outlast Prometheus's retention and any restart. */
export async function historyReport(out: Exposition, db: Db, now: Date): Promise<void> {
  const contracts = await allProfiles(db);
  const labels = new Map(contracts.map((row) => [row.id, owned(row)]));
  const series: Series = (contract) => labels.get(contract) ?? [];
  await targets(out, db, now, contracts, series);
  await recent(out, db, firstOfLast(RECENT_DAYS, now), series);
  await downtime(out, db, now, contracts, series);
  await publishesReport(out, db, firstOfLast(RECENT_DAYS, now));
  await monthly(out, db, now, series);
}

/** The start of a span of UTC days that ends with today. */
const firstOfLast = (days: number, now: Date): Date => new Date((Math.floor(now.getTime() / DAY) - days + 1) * DAY);

/** Without the rounding, 99.9% would be 0.9990000000000001. */
const ratio = (percent: number | null): number | null => percent && Number((percent / 100).toPrecision(12));

async function targets(out: Exposition, db: Db, now: Date, contracts: Contracts, series: Series): Promise<void> {
  const target = out.gauge('tripline_sla_target_ratio', 'The share of its runs that the check is promised to meet.');
  const attainment = out.gauge('tripline_sla_attainment_ratio', "The share that it met, over the target's period.");
  const budget = out.gauge('tripline_sla_error_budget_left_ratio', 'The share of the allowed misses that is unspent.');
  const unmeasured = out.gauge('tripline_sla_unmeasured_ratio', 'The share of its runs that could not measure it.');
  const spans = contracts
    .filter(({ file }) => file !== null)
    .flatMap(({ id, profile }) =>
      profile.targets.map((each) => ({ ...each, contract: id, first: firstOfLast(each.days, now) })),
    );
  for (const tally of await checkTallies(db, spans)) {
    const { attained, budgetLeft } = attainmentOf(tally, tally);
    for (const each of series(tally.contract)) {
      const labels = { ...each, check: tally.check };
      target(labels, ratio(tally.percent));
      attainment(labels, ratio(attained));
      budget(labels, ratio(budgetLeft));
      if (tally.errored > 0) unmeasured(labels, tally.errored / (tally.met + tally.missed + tally.errored));
    }
  }
}

async function recent(out: Exposition, db: Db, first: Date, series: Series): Promise<void> {
  const gauge = (name: string, what: string) => out.gauge(name, `${what}, in the last ${RECENT_DAYS} days.`);
  const verdicts = gauge('tripline_recent_verdicts', 'Results that passed, warned or failed');
  const misses = gauge('tripline_recent_misses', 'Results that warned or failed');
  const rows = gauge('tripline_recent_checked_rows', 'Rows read, once for each run of each row-level check');
  const failing = gauge('tripline_recent_failing_rows', 'Those among the checked rows that broke the check');
  for (const tally of await contractTallies(db, first)) {
    for (const labels of series(tally.contract)) {
      verdicts(labels, tally.met + tally.missed);
      misses(labels, tally.missed);
      rows(labels, tally.rows);
      failing(labels, tally.failing);
    }
  }

  const incidents = gauge('tripline_recent_stages', 'Incidents that were detected, or recovered from');
  const took = gauge('tripline_recent_stage_seconds', 'The time that those stages took together');
  for (const { contract, stage, ...times } of await stageTimes(db, first)) {
    for (const labels of series(contract)) {
      incidents({ ...labels, stage }, times.incidents);
      took({ ...labels, stage }, times.seconds);
    }
  }
}

async function downtime(out: Exposition, db: Db, now: Date, contracts: Contracts, series: Series): Promise<void> {
  const gauge = (name: string, what: string) =>
    out.gauge(`tripline_recent_${name}_seconds`, `How long ${what}, in the last ${RECENT_DAYS} days. Absent at zero.`);
  const gauges = [
    ['blockedSeconds', gauge('blocked', 'a block or a hold was on its tables')],
    ['hiddenSeconds', gauge('hidden', 'rows of its tables were hidden')],
    ['unmeasuredSeconds', gauge('unmeasured', 'a check could not run, or was overdue')],
  ] as const;
  const downtimes = await downtimesIn(db, { from: firstOfLast(RECENT_DAYS, now), to: now }, now);
  for (const contract of contracts) {
    const times = downtimes.of(contract);
    for (const [key, set] of gauges)
      if (times[key] > 0) for (const labels of series(contract.id)) set(labels, times[key]);
  }
}

async function monthly(out: Exposition, db: Db, now: Date, series: Series): Promise<void> {
  const first = DateTime.fromJSDate(now, { zone: 'UTC' })
    .setLocale('en')
    .startOf('month')
    .minus({ months: MONTHS - 1 });
  const info = out.gauge('tripline_month_info', `Present for each of the last ${MONTHS} months.`);
  for (let months = 0; months < MONTHS; months++) info({ month: first.plus({ months }).toFormat('yyyy-MM') }, 1);

  const breaches = out.gauge('tripline_monthly_breaches', 'Incidents opened in a month. Absent when there were none.');
  for (const { contract, month, opened } of await monthlyIncidents(db, first.toJSDate())) {
    for (const labels of series(contract)) breaches({ ...labels, month }, opened);
  }
}

/** What producers have reported. `first` is where the recent days begin. */
async function publishesReport(out: Exposition, db: Db, first: Date): Promise<void> {
  const attempts = out.gauge('tripline_recent_publishes', 'Attempts to publish or roll back, in the last 30 days.');
  const rows = out.gauge(
    'tripline_recent_publish_rows',
    'The rows that those attempts staged, published or set aside.',
  );
  const last = out.gauge('tripline_publish_last_timestamp_seconds', 'When an attempt last had this outcome.');
  const held = out.gauge('tripline_publish_held', 'Present from a batch that did not get through until one does.');
  for (const { contract, outcome, ...tally } of await publishTallies(db, first)) {
    const labels = { contract, outcome };
    attempts(labels, tally.attempts);
    last(labels, tally.last.getTime() / SECOND);
    for (const kind of ['staged', 'published', 'quarantined'] as const) rows({ ...labels, kind }, tally[kind]);
    if (tally.pending) held(labels, 1);
  }

  const size = out.gauge('tripline_dead_letter_rows', 'The rows in the dead-letter table, as last reported.');
  const oldest = out.gauge('tripline_dead_letter_oldest_timestamp_seconds', 'When the oldest of them was set aside.');
  for (const { contract_id: contract, summary } of await latestDeadLetters(db)) {
    const { rows, oldestAt } = summary.deadLetters ?? {};
    size({ contract }, rows);
    oldest({ contract }, oldestAt === undefined ? undefined : Date.parse(oldestAt) / SECOND);
  }
}
