{{- include "tripline.refusals" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "tripline.metadata" (dict "root" . "suffix" "config") }}
data:
  tripline.yaml: |
    {{- include "tripline.config" . | nindent 4 }}
