{{- if not .Values.keySecret.name }}
{{- /* A new secret would give every caller a new id, and so empty every counter and lift every ban. */}}
{{- $stored := lookup "v1" "Secret" .Release.Namespace (include "extauthz.name" .) | dig "data" .Values.keySecret.key "" }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "extauthz.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  {{ .Values.keySecret.key | quote }}: {{ $stored | default (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
