{{- if not .Values.auth.existingSecret -}}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (include "tripline.tokenSecret" .) -}}
apiVersion: v1
kind: Secret
{{ include "tripline.metadata" (dict "root" . "suffix" "token") }}
type: Opaque
data:
  {{ quote .Values.auth.key }}: {{ dig "data" .Values.auth.key "" $existing | default (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
