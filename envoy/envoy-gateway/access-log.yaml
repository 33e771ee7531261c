# Only for after_response: reports how requests ended to the Service named extauthz. Name this in the
# Gateway's spec.infrastructure.parametersRef, or merge it into the EnvoyProxy that you already have.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata:
  name: extauthz
  namespace: default
spec:
  telemetry:
    accessLog:
      settings:
        # The usual log on stdout, which any setting here would otherwise replace.
        - sinks:
            - type: File
              file: {path: /dev/stdout}
        - type: Route
          matches:
            - "'envoy.filters.http.ext_authz' in metadata.filter_metadata && 'ratelimit_ticket' in metadata.filter_metadata['envoy.filters.http.ext_authz']"
          sinks:
            - type: ALS
              als:
                type: HTTP
                backendRefs:
                  - {name: extauthz, port: 9191}
                http:
                  # List every header that a rule's after_response.cost names.
                  responseHeaders: [x-tokens-used, grpc-status]
                  responseTrailers: [x-tokens-used, grpc-status]
