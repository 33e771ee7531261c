{{- if .Values.networkPolicy.enabled }}
{{- /* Whoever can call extauthz can spend any caller's quota. */}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "extauthz.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "extauthz.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9191}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ include "extauthz.proxyNamespace" . | quote }}
          podSelector:
            matchLabels:
              {{- include "extauthz.proxyLabels" . | nindent 14 }}
    - ports: [{port: 9192}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
