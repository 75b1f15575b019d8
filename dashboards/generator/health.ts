import { RowBuilder } from '@grafana/grafana-foundation-sdk/dashboard';
import * as units from '@grafana/grafana-foundation-sdk/units';
import { board, type Board } from './board.ts';
import { DURATION, ORANGE_IF_ANY, RED_IF_ANY } from './looks.ts';
import { figure, graph, type Look } from './panels.ts';
import { fact, orZero, rate, series } from './queries.ts';

const lag = fact('', 'tripline_schedule_lag_seconds');
const undelivered = fact('notifier', 'tripline_undelivered_alerts');
const unconfirmed = fact('enforcer, access, status', 'tripline_enforcement_unconfirmed');

/** Stands for the usual panel: one query, with a line for each of its series. */
const lines = (title: string, description: string, unit: string, legend: string, expression: string) =>
  graph(title, description, unit, [{ legend, expression }]).span(8);

export function healthDashboard(): Board {
  return topics(acting(checking(summary(board('health', 'Health', 'now-6h')))));
}

function summary(health: Board): Board {
  const replicas = `sum(${series('tripline_store_up')}) or vector(0)`;
  const late: Look = { ...DURATION, colors: ['green', [300, 'orange'], [900, 'red']] };
  const paused: Look = {
    words: [
      ['On', 'green'],
      ['Paused', 'orange'],
    ],
  };
  return health
    .withPanel(
      figure('Replicas', 'Those that answer and can read the store.', replicas, { colors: ['red', [1, 'green']] }),
    )
    .withPanel(figure('Schedule lag now', 'How long the oldest unfinished run has been due.', lag, late))
    .withPanel(
      figure('Undelivered now', 'Alert events that wait in the outbox.', orZero(`sum(${undelivered})`), ORANGE_IF_ANY),
    )
    .withPanel(
      figure(
        'Unconfirmed now',
        'Blocks and restores that were not read back in full.',
        orZero(`sum(${unconfirmed})`),
        RED_IF_ANY,
      ),
    )
    .withPanel(
      figure('Invalid files', 'Contract files that cannot be used.', fact('', 'tripline_invalid_files'), ORANGE_IF_ANY),
    )
    .withPanel(figure('Blocking', 'A pause withholds new automatic blocks.', fact('', 'tripline_paused'), paused));
}

function checking(health: Board): Board {
  const runs = rate('trigger', 'tripline_run_duration_seconds_count');
  const p95 = `histogram_quantile(0.95, ${rate('warehouse, le', 'tripline_run_duration_seconds_bucket')})`;
  const errors = rate('warehouse', 'tripline_check_results_total', 'status="error"');
  const memory = series('process_resident_memory_bytes');
  return health
    .withRow(new RowBuilder('Checking'))
    .withPanel(lines('Schedule lag', 'How long the oldest unfinished run has been due.', units.Seconds, 'Lag', lag))
    .withPanel(
      lines(
        'Queue depth',
        'A job is retrying after it has thrown an error.',
        units.Short,
        '{{task}} {{state}}',
        fact('task, state', 'tripline_queue_jobs'),
      ),
    )
    .withPanel(
      lines('Check errors', 'Checks that could not run, by warehouse.', units.OpsPerSecond, '{{warehouse}}', errors),
    )
    .withPanel(lines('Runs', 'By what caused them.', units.OpsPerSecond, '{{trigger}}', runs))
    .withPanel(lines('Run time', 'The 95th percentile, by warehouse.', units.Seconds, '{{warehouse}}', p95))
    .withPanel(
      lines('Memory', 'Resident, by replica.', units.BytesIEC, '{{instance}}', `max by (instance) (${memory})`),
    );
}

function acting(health: Board): Board {
  const failures = rate('enforcer', 'tripline_reconciles_total', 'status="failed"');
  const deliveries = rate('notifier, outcome', 'tripline_deliveries_total');
  const open = (access: string): string =>
    `sum by (enforcer) (${fact('enforcer, status', 'tripline_enforcement_unconfirmed', `access="${access}"`)})`;
  return health
    .withRow(new RowBuilder('Enforcing'))
    .withPanel(lines('Unconfirmed blocks', 'Readers may still get in.', units.Short, '{{enforcer}}', open('blocked')))
    .withPanel(
      lines('Unconfirmed restores', 'Readers may still be shut out.', units.Short, '{{enforcer}}', open('allowed')),
    )
    .withPanel(
      lines(
        'Enforcer errors',
        'Attempts to block or restore that failed.',
        units.OpsPerSecond,
        '{{enforcer}}',
        failures,
      ),
    )
    .withRow(new RowBuilder('Alerting'))
    .withPanel(lines('Undelivered alerts', 'Events that wait in the outbox.', units.Short, '{{notifier}}', undelivered))
    .withPanel(
      lines(
        'Oldest undelivered alert',
        'How long it has waited.',
        units.Seconds,
        '{{notifier}}',
        fact('notifier', 'tripline_undelivered_alert_age_seconds'),
      ),
    )
    .withPanel(
      lines(
        'Deliveries',
        'A dropped event was refused for good.',
        units.OpsPerSecond,
        '{{notifier}} {{outcome}}',
        deliveries,
      ),
    );
}

function topics(health: Board): Board {
  const total = (outcome: string): string => series('tripline_filter_records_total', `outcome="${outcome}"`);
  // Each replica repeats the store's total.
  const flow = (outcome: string): string => `max by (topic) (rate(${total(outcome)}[$__rate_interval]))`;
  const held = `${fact('topic', 'tripline_filter_waiting')} + ${fact('topic', 'tripline_filter_stopped')}`;
  const panels: [title: string, description: string, unit: string, expression: string][] = [
    ['Forwarded', 'Records that a filter passed to its clean topic.', units.OpsPerSecond, flow('forwarded')],
    ['Dead letters', 'Records that a filter set aside.', units.OpsPerSecond, flow('dead')],
    ['Filters held up', 'Above 0, forwarding waits past its limit or has stopped.', units.Short, held],
    ['Filter lag', 'Offsets that a filter has yet to read.', units.Short, fact('topic', 'tripline_filter_lag_records')],
    ['Oldest unread record', 'Its age, for each filter.', units.Seconds, fact('topic', 'tripline_filter_lag_seconds')],
    [
      'Unchecked records',
      'Offsets that the last run left unread.',
      units.Short,
      fact('topic', 'tripline_topic_unchecked_records'),
    ],
  ];
  return panels.reduce(
    (row, [title, description, unit, expression]) =>
      row.withPanel(lines(title, description, unit, '{{topic}}', expression)),
    health.withRow(new RowBuilder('Kafka topics')),
  );
}
