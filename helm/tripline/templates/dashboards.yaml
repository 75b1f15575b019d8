{{- if .Values.dashboards.enabled -}}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
{{- $suffix := base $path | trimSuffix ".json" | trimPrefix "tripline-" | print "dashboard-" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tripline.metadata" (set (merge (dict "suffix" $suffix "component" "dashboard") $.Values.dashboards) "root" $) }}
data:
  {{ base $path }}: |
    {{- $.Files.Get $path | trim | nindent 4 }}
{{- else }}
{{- fail "The chart's link to dashboards/ is broken." }}
{{- end }}
{{- end }}
