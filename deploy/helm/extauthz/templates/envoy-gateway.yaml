{{- if eq .Values.proxy.kind "envoy-gateway" }}
{{- $proxy := .Values.proxy }}
{{- $namespace := include "extauthz.gatewayNamespace" . }}
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: {{ include "extauthz.name" . }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "extauthz.labels" . | nindent 4 }}
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: {{ quote $proxy.gateway.name }}}
  extAuth:
    grpc:
      backendRefs:
        - {name: {{ include "extauthz.name" . }}, namespace: {{ quote .Release.Namespace }}, port: 9191}
      backendSettings:
        circuitBreaker: {maxParallelRequests: 100000, maxPendingRequests: 100000}
    timeout: {{ $proxy.timeoutMilliseconds }}ms
    failOpen: {{ $proxy.failOpen }}
    statusOnError: 503
    {{- with int $proxy.bodyBytes }}
    bodyToExtAuth: {maxRequestBytes: {{ . }}}
    {{- end }}
{{- if ne $namespace .Release.Namespace }}
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  {{- include "extauthz.metadata" . | nindent 2 }}
spec:
  from:
    - {group: gateway.envoyproxy.io, kind: SecurityPolicy, namespace: {{ quote $namespace }}}
  to:
    - {group: "", kind: Service, name: {{ include "extauthz.name" . }}}
{{- end }}
{{- end }}
