apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "extauthz.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "extauthz.selector" . | nindent 6 }}
