# One job is one installation. Only what Tripline cannot report by itself is critical, so nothing pages twice.
groups:
  - name: tripline
    rules:
      # The clauses: runs are overdue; a job that was seen in the last day has no working replica; there is no job at all.
      - alert: TriplineStoppedChecking
        expr: |
          (
            max by (job) (tripline_schedule_lag_seconds) > 900
            or (group by (job) (last_over_time(tripline_store_up[1d])) unless on (job) tripline_store_up == 1)
          )
          or on () absent(tripline_store_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Tripline has stopped checking.
          description: >-
            No replica is up and can read the store, or a run is more than 15 minutes overdue.
            Access stays as it was, so bad data is not blocked and repaired data is not restored.

      - alert: TriplineAlertsUndelivered
        expr: max by (job, notifier) (tripline_undelivered_alert_age_seconds) > 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Tripline cannot deliver alerts through {{ $labels.notifier }}.
          description: Incidents may be going unheard. `tripline status` gives the cause.

      - alert: TriplineAlertsDropped
        expr: sum by (job, notifier) (increase(tripline_deliveries_total{outcome="dropped"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.notifier }} refused an alert for good.'
          description: It will not be sent again. See `tripline incidents`, and the log for the cause.

      - alert: TriplineFallingBehind
        expr: max by (job) (tripline_schedule_lag_seconds) > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Tripline's runs are more than 5 minutes late.
          description: A warehouse is slow, or its concurrency is too low for its contracts.

      - alert: TriplineReplicaCutOff
        expr: tripline_store_up == 0 and on (job) tripline_store_up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The replica {{ $labels.instance }} cannot read the store.
          description: Others can, and are doing its work.

      # A pause leaves blocks pending on purpose.
      - alert: TriplineBlockUnconfirmed
        expr: |
          max by (job, enforcer) (
            tripline_enforcement_unconfirmed{access="blocked"}
            unless (tripline_enforcement_unconfirmed{status="pending"} and on (job) tripline_paused == 1)
          ) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.enforcer }} has not confirmed a block.'
          description: Readers may be getting bad data. `tripline status` says who, and why.

      - alert: TriplineRestoreUnconfirmed
        expr: max by (job, enforcer) (tripline_enforcement_unconfirmed{access="allowed"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.enforcer }} has not confirmed a restore.'
          description: Readers may still be shut out of good data. `tripline status` says why.

      - alert: TriplinePaused
        expr: max by (job) (tripline_paused) == 1
        for: 4h
        labels:
          severity: warning
        annotations:
          summary: Blocking has been paused for 4 hours.
          description: New breaches block nobody until `tripline resume`.

      - alert: TriplineContractsBlind
        expr: count by (job) (max by (job, contract) (tripline_contract_blind))
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: 'Contracts with checks that cannot run: {{ $value }}.'
          description: A breach of them would go unseen. `tripline status` gives the errors.

      - alert: TriplineInvalidFiles
        expr: max by (job) (tripline_invalid_files) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: 'Contract files that cannot be used: {{ $value }}.'
          description: Their last good versions are running, if they had any. `tripline status` gives the lines.

      - alert: TriplineErrorBudgetOverspent
        expr: count by (job, owner) (max by (job, owner, contract, check) (tripline_sla_error_budget_left_ratio) < 0)
        for: 15m
        labels:
          severity: info
        annotations:
          summary: 'Targets of {{ $labels.owner }} that are missed: {{ $value }}.'
          description: The Fleet SLA dashboard lists them.

      - alert: TriplineFilterHeldUp
        expr: max by (job, topic) (tripline_filter_stopped + tripline_filter_waiting) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'Nothing is forwarded to {{ $labels.topic }}.'
          description: Its records wait in the raw topic, which does not keep them for ever. `tripline status` says why.

      - alert: TriplineFilterBehind
        expr: max by (job, topic) (tripline_filter_lag_seconds) > 900
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'The filter into {{ $labels.topic }} is over 15 minutes behind.'
          description: If it is not held up, it needs more workers or more partitions.

      - alert: TriplineDeadLetters
        expr: max by (job, topic) (increase(tripline_filter_records_total{outcome="dead"}[1h])) > 0
        labels:
          severity: info
        annotations:
          summary: 'Records have been kept out of {{ $labels.topic }} in the last hour.'
          description: '`tripline dead-letters` lists them. They expire with their topic unless they are replayed.'
