# Envoy sends request bodies to extauthz, for rules that use body.FIELD, on only the routes that need
# them. Replace /v1/, /login and /sms with the paths of such rules.
#
# Rules that use `ip` need `client_ip: peer` with this file, unless a load balancer is in front.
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
                        # Prompts are large: up to 4 MiB is sent, and a larger one gets 413.
                        - match: {prefix: /v1/, case_sensitive: false}
                          route: {cluster: app, timeout: 600s}
                          typed_per_filter_config:
                            envoy.filters.http.ext_authz:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                              check_settings:
                                with_request_body: {max_request_bytes: 4194304, pack_as_bytes: true}

                        # Forms are small: the first 64 KiB is sent. If a rule needs a body that
                        # was cut, extauthz answers 400.
                        - match: {safe_regex: {regex: "(?i)/(login|sms)(/.*)?"}}
                          route: {cluster: app}
                          typed_per_filter_config: &small-body
                            envoy.filters.http.ext_authz:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                              check_settings:
                                with_request_body: {max_request_bytes: 65536, allow_partial_message: true, pack_as_bytes: true}

                        # Other paths, plainly spelled: no body is sent, so uploads and streams flow.
                        - match: {safe_regex: {regex: '(/[\w~-][\w.~:@-]*)*/?'}}
                          route: {cluster: app}

                        # Keep this route. /%73ms/send and /x/../sms/send may be /sms/send to the
                        # application, and without their bodies they would escape its rule.
                        - match: {prefix: /}
                          route: {cluster: app}
                          typed_per_filter_config: *small-body

                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      grpc_service:
                        envoy_grpc: {cluster_name: extauthz, skip_envoy_headers: true}
                        timeout: 0.25s
                      encode_raw_headers: true
                      failure_mode_allow: true # if extauthz is down, requests pass unlimited
                      status_on_error: {code: ServiceUnavailable} # the answer if you make that false
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

                # Report how a request ended. Only those that an after_response rule charged are sent.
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
