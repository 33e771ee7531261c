# Envoy asks extauthz over a Unix socket, which both must be able to open:
#
#   extauthz serve --rules rules.yaml --listen unix:/run/extauthz/grpc.sock
#
# Rules that use `ip` need `client_ip: peer` with this file, unless a load balancer is in front.
# For after_response, add the access_log of envoy.yaml.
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

  clusters:
    - name: extauthz
      connect_timeout: 0.25s
      load_assignment:
        cluster_name: extauthz
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    pipe: {path: /run/extauthz/grpc.sock}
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
