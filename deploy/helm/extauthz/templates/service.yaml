apiVersion: v1
kind: Service
metadata:
  {{- include "extauthz.metadata" . | nindent 2 }}
spec:
  {{- if eq .Values.proxy.kind "envoy" }}
  {{- /* Headless, so that Envoy spreads its calls over the pods. Control planes do that already. */}}
  clusterIP: None
  {{- end }}
  selector:
    {{- include "extauthz.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 9191, targetPort: grpc, appProtocol: grpc}
    - {name: metrics, port: 9192, targetPort: metrics, appProtocol: http}
