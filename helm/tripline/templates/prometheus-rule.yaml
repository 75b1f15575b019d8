{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "tripline.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec:
  {{- .Files.Get "dashboards/prometheus/rules.yaml" | required "The chart's link to dashboards/ is broken." | nindent 2 }}
{{- end }}
