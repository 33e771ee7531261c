# Has Istio's ingress gateway ask extauthz about each request. Needs service-entry.yaml.
#
# Rules that use `ip` need `client_ip: peer`, or behind N load balancers that append to
# X-Forwarded-For, `trusted_hops: N`.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: extauthz
  namespace: istio-system
spec:
  workloadSelector:
    labels:
      istio: ingressgateway
  configPatches:
    # Last before the router: tokens are verified by then, and a 429 gets its CORS headers.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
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
              envoy_grpc: {cluster_name: "outbound|9191||extauthz.local", authority: extauthz.local}
              timeout: 0.25s
            failure_mode_allow: true # if extauthz is down, requests pass unlimited
            status_on_error: {code: ServiceUnavailable} # the answer if you make that false
            metadata_context_namespaces: [envoy.filters.http.jwt_authn]
            # For rules that use body.FIELD:
            # with_request_body: {max_request_bytes: 65536, allow_partial_message: true, pack_as_bytes: true}

    # Reports how a request ended. Only those that an after_response rule charged are sent.
    - applyTo: NETWORK_FILTER
      match:
        context: GATEWAY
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
                      envoy_grpc: {cluster_name: "outbound|9191||extauthz.local", authority: extauthz.local}
                    buffer_flush_interval: 0.01s
                  # List every header that a rule's after_response.cost names.
                  additional_response_headers_to_log: [x-tokens-used, grpc-status]
                  additional_response_trailers_to_log: [x-tokens-used, grpc-status]
