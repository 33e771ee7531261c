# The alternative to gateway.yaml, where EnvoyFilters are not allowed. Apply service-entry.yaml and
# custom-provider.yaml FIRST: while its provider is unknown, this policy denies every request.
#
# Rules that use `ip` need `client_ip: peer`, or behind N load balancers that append to
# X-Forwarded-For, `trusted_hops: N`.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: extauthz
  namespace: istio-system
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  action: CUSTOM
  provider: {name: extauthz}
  rules: [{}] # every request: matching is extauthz's job
---
# Only for after_response. It replaces the gateway's access logs; `envoy` is the one on stdout.
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata:
  name: extauthz
  namespace: istio-system
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  accessLogging:
    - providers: [{name: extauthz-log}, {name: envoy}]
