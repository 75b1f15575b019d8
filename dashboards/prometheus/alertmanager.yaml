# Routes for the alerts of rules.yaml. Merge them into your Alertmanager's config, or run it with this file.
route:
  receiver: tripline-chat
  group_by: [job, alertname]
  routes:
    - matchers: ['severity = critical']
      receiver: tripline-pager
    - matchers: ['severity = info']
      receiver: tripline-chat
      repeat_interval: 24h

inhibit_rules:
  # Both say that runs are late, and the page is enough.
  - source_matchers: ['alertname = TriplineStoppedChecking']
    target_matchers: ['alertname = TriplineFallingBehind']
    equal: [job]

receivers:
  - name: tripline-pager
    pagerduty_configs:
      - routing_key_file: /etc/alertmanager/pagerduty-key
        severity: critical
        description: '{{ range .Alerts }}{{ .Annotations.summary }} {{ end }}'
  - name: tripline-chat
    slack_configs:
      - api_url_file: /etc/alertmanager/slack-webhook
        send_resolved: true
        # Labels hold names from contracts, which Slack must not take for markup.
        title: &title '[{{ .Status | toUpper }}] {{ .GroupLabels.alertname }}'
        fallback: *title
        text: '{{ range .Alerts }}{{ .Annotations.summary | html }} {{ .Annotations.description | html }} {{ end }}'
