{{- if not (or .Values.contracts.existingConfigMap .Values.contracts.git.repo) -}}
apiVersion: v1
kind: ConfigMap
{{ include "tripline.metadata" (dict "root" . "suffix" "contracts") }}
{{- with .Values.contracts.files }}
data:
  {{- range $name, $text := . }}
  {{ quote $name }}: {{ quote $text }}
  {{- end }}
{{- end }}
{{- end }}
