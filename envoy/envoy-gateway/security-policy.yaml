# Has the Gateway named eg ask the Service named extauthz about each request.
#
# A route with a SecurityPolicy of its own is NOT limited, unless that policy sets
# `mergeType: StrategicMerge`.
#
# Rules that use `ip` need `client_ip: peer`, or behind N load balancers that append to
# X-Forwarded-For, `trusted_hops: N`.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: extauthz
  namespace: default
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: eg}
  extAuth:
    grpc:
      backendRefs:
        - {name: extauthz, port: 9191}
      # Past the defaults of 1024, a burst would skip the limiter.
      backendSettings:
        circuitBreaker: {maxParallelRequests: 100000, maxPendingRequests: 100000}
    timeout: 250ms
    failOpen: true # if extauthz is down, requests pass unlimited
    statusOnError: 503 # the answer if you make that false
    # For rules that use body.FIELD. A larger body gets 413, on every route.
    # bodyToExtAuth: {maxRequestBytes: 4194304}
