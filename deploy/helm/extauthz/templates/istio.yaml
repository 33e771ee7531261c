{{- if hasPrefix "istio-" .Values.proxy.kind }}
{{- $proxy := .Values.proxy }}
{{- $context := ternary "GATEWAY" "SIDECAR_INBOUND" (eq $proxy.kind "istio-gateway") }}
{{- $host := include "extauthz.host" . }}
{{- $cluster := dict "cluster_name" (printf "outbound|9191||%s" $host) "authority" $host }}
{{- $reported := append $proxy.responseHeaders "grpc-status" }}
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  {{- /* It stands beside the proxies, perhaps with those of releases in other namespaces. */}}
  name: {{ include "extauthz.name" . }}.{{ .Release.Namespace }}
  namespace: {{ include "extauthz.proxyNamespace" . | quote }}
  labels:
    {{- include "extauthz.labels" . | nindent 4 }}
spec:
  workloadSelector:
    labels:
      {{- include "extauthz.proxyLabels" . | nindent 6 }}
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: {{ $context }}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: extauthz
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            grpc_service:
              envoy_grpc: {{ toJson $cluster }}
              timeout: {{ divf $proxy.timeoutMilliseconds 1000 }}s
            failure_mode_allow: {{ $proxy.failOpen }}
            status_on_error: {code: ServiceUnavailable}
            metadata_context_namespaces: [envoy.filters.http.jwt_authn]
            {{- with int $proxy.bodyBytes }}
            {{- /* Envoy raises its 1 MiB buffer limit only if partial bodies are off. */}}
            with_request_body: {max_request_bytes: {{ . }}, allow_partial_message: {{ le . 1048576 }}, pack_as_bytes: true}
            {{- end }}
    - applyTo: NETWORK_FILTER
      match:
        context: {{ $context }}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
      patch:
        operation: MERGE
        value:
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
            access_log:
              - name: extauthz
                filter:
                  metadata_filter:
                    matcher:
                      filter: envoy.filters.http.ext_authz
                      path: [{key: ratelimit_ticket}]
                      value: {present_match: true}
                    match_if_key_not_found: false
                typed_config:
                  "@type": type.googleapis.com/envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig
                  common_config:
                    log_name: extauthz
                    grpc_service:
                      envoy_grpc: {{ toJson $cluster }}
                    buffer_flush_interval: 0.01s
                  additional_response_headers_to_log: {{ toJson $reported }}
                  additional_response_trailers_to_log: {{ toJson $reported }}
{{- end }}
