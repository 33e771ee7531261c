# Values for Istio's istiod chart, or to put under `spec` in an IstioOperator. custom-policy.yaml
# refers to these providers. Keep any that you already have in the list.
meshConfig:
  extensionProviders:
    - name: extauthz
      envoyExtAuthzGrpc:
        service: extauthz.local
        port: 9191
        timeout: 0.25s # Istio's default is ten minutes
        failOpen: true # if extauthz is down, requests pass unlimited
        statusOnError: "503" # the answer if you make that false
        # For rules that use body.FIELD:
        # includeRequestBodyInCheck: {maxRequestBytes: 65536, allowPartialMessage: true, packAsBytes: true}
    - name: extauthz-log
      envoyHttpAls:
        service: extauthz.local
        port: 9191
        additionalResponseHeadersToLog: [x-tokens-used, grpc-status]
        additionalResponseTrailersToLog: [x-tokens-used, grpc-status]
