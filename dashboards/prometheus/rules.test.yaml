rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: Tripline was never scraped
    alert_rule_test:
      - { eval_time: 4m, alertname: TriplineStoppedChecking }
      - eval_time: 5m
        alertname: TriplineStoppedChecking
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: &stopped
              summary: Tripline has stopped checking.
              description: >-
                No replica is up and can read the store, or a run is more than 15 minutes overdue.
                Access stays as it was, so bad data is not blocked and repaired data is not restored.

  - name: one replica dies and then the other, which pages once
    interval: 1m
    input_series:
      - { series: 'tripline_store_up{job="prod", instance="a"}', values: 1x5 stale }
      - { series: 'tripline_store_up{job="prod", instance="b"}', values: 1x20 stale }
    alert_rule_test:
      - { eval_time: 25m, alertname: TriplineStoppedChecking }
      - eval_time: 26m
        alertname: TriplineStoppedChecking
        exp_alerts: &prod-stopped
          - { exp_labels: { severity: critical, job: prod }, exp_annotations: *stopped }

  - name: a healthy installation does not hide one whose store is down
    interval: 1m
    input_series:
      - { series: 'tripline_store_up{job="staging", instance="s"}', values: 1x10 }
      - { series: 'tripline_store_up{job="prod", instance="a"}', values: 0x10 }
      - { series: 'tripline_store_up{job="prod", instance="b"}', values: 0x10 }
    alert_rule_test:
      - { eval_time: 10m, alertname: TriplineStoppedChecking, exp_alerts: *prod-stopped }
      - { eval_time: 10m, alertname: TriplineReplicaCutOff }

  - name: the replicas are up, but no run finishes
    interval: 1m
    input_series:
      - { series: 'tripline_store_up{job="prod", instance="a"}', values: 1x30 }
      - { series: 'tripline_store_up{job="prod", instance="b"}', values: 1x30 }
      - { series: 'tripline_schedule_lag_seconds{job="prod", instance="a"}', values: 0+60x29 0 }
      - { series: 'tripline_schedule_lag_seconds{job="prod", instance="b"}', values: 0+60x29 0 }
    alert_rule_test:
      - { eval_time: 15m, alertname: TriplineFallingBehind }
      - eval_time: 16m
        alertname: TriplineFallingBehind
        exp_alerts:
          - exp_labels: { severity: warning, job: prod }
            exp_annotations:
              summary: Tripline's runs are more than 5 minutes late.
              description: A warehouse is slow, or its concurrency is too low for its contracts.
      - { eval_time: 20m, alertname: TriplineStoppedChecking }
      - { eval_time: 21m, alertname: TriplineStoppedChecking, exp_alerts: *prod-stopped }
      - { eval_time: 30m, alertname: TriplineStoppedChecking }

  - name: one replica loses the store
    interval: 1m
    input_series:
      - { series: 'tripline_store_up{job="prod", instance="a"}', values: 1x10 }
      - { series: 'tripline_store_up{job="prod", instance="b"}', values: 0x10 }
    alert_rule_test:
      - { eval_time: 10m, alertname: TriplineStoppedChecking }
      - eval_time: 10m
        alertname: TriplineReplicaCutOff
        exp_alerts:
          - exp_labels: { severity: warning, job: prod, instance: b }
            exp_annotations:
              summary: The replica b cannot read the store.
              description: Others can, and are doing its work.

  - name: one notifier is down, and another refuses an alert
    interval: 1m
    input_series:
      - {
          series: 'tripline_undelivered_alert_age_seconds{job="prod", instance="a", notifier="pager"}',
          values: 0+60x20,
        }
      - {
          series: 'tripline_undelivered_alert_age_seconds{job="prod", instance="b", notifier="pager"}',
          values: 0+60x20,
        }
      - { series: 'tripline_undelivered_alert_age_seconds{job="prod", instance="a", notifier="chat"}', values: 2x20 }
      - { series: 'tripline_deliveries_total{job="prod", notifier="chat", outcome="dropped"}', values: 0x4 1x20 }
      - { series: 'tripline_deliveries_total{job="prod", notifier="pager", outcome="retried"}', values: 0+1x25 }
    alert_rule_test:
      - { eval_time: 10m, alertname: TriplineAlertsUndelivered }
      - eval_time: 11m
        alertname: TriplineAlertsUndelivered
        exp_alerts:
          - exp_labels: { severity: critical, job: prod, notifier: pager }
            exp_annotations:
              summary: Tripline cannot deliver alerts through pager.
              description: Incidents may be going unheard. `tripline status` gives the cause.
      - eval_time: 5m
        alertname: TriplineAlertsDropped
        exp_alerts:
          - exp_labels: { severity: warning, job: prod, notifier: chat }
            exp_annotations:
              summary: chat refused an alert for good.
              description: It will not be sent again. See `tripline incidents`, and the log for the cause.
      - { eval_time: 21m, alertname: TriplineAlertsDropped }

  - name: a pause excuses a pending block, but no failed one and no restore
    interval: 1m
    input_series:
      - { series: 'tripline_paused{job="prod"}', values: 1x240 0x10 }
      - series: 'tripline_enforcement_unconfirmed{job="prod", enforcer="opa", access="blocked", status="pending"}'
        values: 1x250
      - series: 'tripline_enforcement_unconfirmed{job="prod", enforcer="opa", access="allowed", status="failed"}'
        values: 0x250
      - series: 'tripline_enforcement_unconfirmed{job="prod", enforcer="grants", access="blocked", status="failed"}'
        values: 1x10 0x239
      - series: 'tripline_enforcement_unconfirmed{job="prod", enforcer="grants", access="allowed", status="pending"}'
        values: 1x10 0x239
    alert_rule_test:
      - eval_time: 5m
        alertname: TriplineBlockUnconfirmed
        exp_alerts:
          - exp_labels: { severity: warning, job: prod, enforcer: grants }
            exp_annotations:
              summary: grants has not confirmed a block.
              description: &getting-in Readers may be getting bad data. `tripline status` says who, and why.
      - eval_time: 5m
        alertname: TriplineRestoreUnconfirmed
        exp_alerts:
          - exp_labels: { severity: warning, job: prod, enforcer: grants }
            exp_annotations:
              summary: grants has not confirmed a restore.
              description: Readers may still be shut out of good data. `tripline status` says why.
      - { eval_time: 239m, alertname: TriplinePaused }
      - eval_time: 240m
        alertname: TriplinePaused
        exp_alerts:
          - exp_labels: { severity: warning, job: prod }
            exp_annotations:
              summary: Blocking has been paused for 4 hours.
              description: New breaches block nobody until `tripline resume`.
      - eval_time: 246m
        alertname: TriplineBlockUnconfirmed
        exp_alerts:
          - exp_labels: { severity: warning, job: prod, enforcer: opa }
            exp_annotations: { summary: opa has not confirmed a block., description: *getting-in }

  - name: each contract counts once, whatever its owners and the replicas
    interval: 1m
    input_series:
      - { series: 'tripline_contract_blind{job="prod", instance="a", contract="x", owner="sales"}', values: 1x30 }
      - { series: 'tripline_contract_blind{job="prod", instance="a", contract="x", owner="web"}', values: 1x30 }
      - { series: 'tripline_contract_blind{job="prod", instance="b", contract="x", owner="web"}', values: 1x30 }
      - { series: 'tripline_contract_blind{job="prod", instance="b", contract="y", owner="web"}', values: 1x30 }
      - { series: 'tripline_invalid_files{job="prod", instance="a"}', values: 3x30 }
      - { series: 'tripline_invalid_files{job="prod", instance="b"}', values: 3x30 }
      - series: 'tripline_sla_error_budget_left_ratio{job="prod", instance="a", contract="x", owner="web", check="c"}'
        values: -1x30
      - series: 'tripline_sla_error_budget_left_ratio{job="prod", instance="b", contract="x", owner="web", check="c"}'
        values: -1x30
      - series: 'tripline_sla_error_budget_left_ratio{job="prod", instance="a", contract="y", owner="web", check="c"}'
        values: 0x30
    alert_rule_test:
      - eval_time: 30m
        alertname: TriplineContractsBlind
        exp_alerts:
          - exp_labels: { severity: warning, job: prod }
            exp_annotations:
              summary: 'Contracts with checks that cannot run: 2.'
              description: A breach of them would go unseen. `tripline status` gives the errors.
      - eval_time: 30m
        alertname: TriplineInvalidFiles
        exp_alerts:
          - exp_labels: { severity: warning, job: prod }
            exp_annotations:
              summary: 'Contract files that cannot be used: 3.'
              description: Their last good versions are running, if they had any. `tripline status` gives the lines.
      - eval_time: 30m
        alertname: TriplineErrorBudgetOverspent
        exp_alerts:
          - exp_labels: { severity: info, job: prod, owner: web }
            exp_annotations:
              summary: 'Targets of web that are missed: 1.'
              description: The Fleet SLA dashboard lists them.

  - name: filters
    interval: 1m
    input_series:
      - { series: 'tripline_filter_stopped{job="prod", instance="a", topic="x"}', values: 0x30 }
      - { series: 'tripline_filter_waiting{job="prod", instance="a", topic="x"}', values: 1x30 }
      - { series: 'tripline_filter_stopped{job="prod", instance="a", topic="y"}', values: 0x30 }
      - { series: 'tripline_filter_waiting{job="prod", instance="a", topic="y"}', values: 0x30 }
      - { series: 'tripline_filter_lag_seconds{job="prod", instance="a", topic="x"}', values: 901x30 }
      - { series: 'tripline_filter_lag_seconds{job="prod", instance="a", topic="y"}', values: 1x30 }
      - { series: 'tripline_filter_records_total{job="prod", instance="a", topic="x", outcome="dead"}', values: 1+1x30 }
      - { series: 'tripline_filter_records_total{job="prod", instance="a", topic="y", outcome="dead"}', values: 7x30 }
    alert_rule_test:
      - eval_time: 15m
        alertname: TriplineFilterHeldUp
        exp_alerts:
          - exp_labels: { severity: warning, job: prod, topic: x }
            exp_annotations:
              summary: Nothing is forwarded to x.
              description: Its records wait in the raw topic, which does not keep them for ever. `tripline status` says why.
      - eval_time: 15m
        alertname: TriplineFilterBehind
        exp_alerts:
          - exp_labels: { severity: warning, job: prod, topic: x }
            exp_annotations:
              summary: The filter into x is over 15 minutes behind.
              description: If it is not held up, it needs more workers or more partitions.
      - eval_time: 15m
        alertname: TriplineDeadLetters
        exp_alerts:
          - exp_labels: { severity: info, job: prod, topic: x }
            exp_annotations:
              summary: Records have been kept out of x in the last hour.
              description: '`tripline dead-letters` lists them. They expire with their topic unless they are replayed.'
