apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "extauthz.metadata" . | nindent 2 }}
data:
  {{- include "extauthz.rules" . | nindent 2 }}
