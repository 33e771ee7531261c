# Envoy on :10000, in front of an application on :8080, asking extauthz on :9191 about each request.
# To add extauthz to an Envoy of your own, copy the parts numbered 1 to 3.
#
# Rules that use `ip` need `client_ip: peer` with this file. Behind a load balancer they need
# `trusted_proxies` or `trusted_hops` instead: see docs/envoy.md.
static_resources:
  listeners:
    - address:
        socket_address: {address: 0.0.0.0, port_value: 10000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: ingress
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: app
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: app}

                http_filters:
                  # 1. Ask before routing.
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      grpc_service:
                        envoy_grpc: {cluster_name: extauthz, skip_envoy_headers: true}
                        timeout: 0.25s
                      encode_raw_headers: true # this and skip_envoy_headers spare Envoy some work
                      failure_mode_allow: true # if extauthz is down, requests pass unlimited
                      status_on_error: {code: ServiceUnavailable} # the answer if you make that false
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

                # 2. Report how a request ended. Only those that an after_response rule charged are sent.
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
                          envoy_grpc: {cluster_name: extauthz}
                        buffer_flush_interval: 0.01s
                      # List every header that a rule's after_response.cost names.
                      additional_response_headers_to_log: [x-tokens-used, grpc-status]
                      additional_response_trailers_to_log: [x-tokens-used, grpc-status]

  clusters:
    # 3. Where extauthz listens.
    - name: extauthz
      connect_timeout: 0.25s
      load_assignment:
        cluster_name: extauthz
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 9191}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      # Past the defaults of 1024, a burst would skip the limiter.
      circuit_breakers:
        thresholds: [{max_requests: 100000, max_pending_requests: 100000}]

    - name: app
      connect_timeout: 1s
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8080}
