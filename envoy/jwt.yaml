# Envoy verifies bearer tokens and hands their claims to extauthz, for rules that use jwt.CLAIM.
# Replace auth.example.com, and the audience, with yours.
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
                  # This comes first, or there are no claims yet.
                  - name: envoy.filters.http.jwt_authn
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
                      providers:
                        issuer:
                          issuer: https://auth.example.com
                          audiences: [api]
                          payload_in_metadata: payload # where extauthz finds the claims
                          forward: true # the application still gets the token
                          remote_jwks:
                            http_uri: {uri: "https://auth.example.com/jwks.json", cluster: issuer, timeout: 5s}
                      rules:
                        # A bad token gets 401. A request with none goes on, with no claims.
                        - match: {prefix: /}
                          requires:
                            requires_any:
                              requirements: [{provider_name: issuer}, {allow_missing: {}}]
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      metadata_context_namespaces: [envoy.filters.http.jwt_authn] # send the claims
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

    - name: issuer
      type: LOGICAL_DNS
      dns_lookup_family: V4_PREFERRED
      connect_timeout: 5s
      load_assignment:
        cluster_name: issuer
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: auth.example.com, port_value: 443}
      transport_socket:
        name: envoy.transport_sockets.tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
          sni: auth.example.com
          auto_sni_san_validation: true
          common_tls_context:
            validation_context:
              trusted_ca: {filename: /etc/ssl/certs/ca-certificates.crt}
