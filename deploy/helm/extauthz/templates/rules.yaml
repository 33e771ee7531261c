apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "extauthz.metadata" . | nindent 2 }}
data:
  {{- toYaml (dict "rules.yaml" .Values.rules) | nindent 2 }}
