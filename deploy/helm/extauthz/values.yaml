image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullSecrets: []

# Required: the text of the rules file, as with --set-file rules=rules.yaml. A change is validated
# before it is applied, and reaches the running pods with no restart.
rules: ""

# The proxies that ask extauthz. Only they may reach it.
proxy:
  # Required.
  #   istio-gateway   adds an EnvoyFilter to an Istio gateway
  #   istio-sidecar   adds an EnvoyFilter to a workload's sidecars; needs labels
  #   envoy-gateway   adds a SecurityPolicy to a Gateway
  #   envoy           adds nothing: you point Envoy at the Service; needs labels
  kind: ""
  # Where the proxies' pods run. If empty: istio-system for istio-gateway, envoy-gateway-system for
  # envoy-gateway, and otherwise the release's namespace.
  namespace: ""
  # Their labels. If empty: `istio: ingressgateway` for istio-gateway, and those of the Gateway's
  # pods for envoy-gateway.
  labels: {}
  # For envoy-gateway. An empty namespace is the release's.
  gateway:
    name: eg
    namespace: ""
  # How long a proxy waits for an answer.
  timeoutMilliseconds: 250
  # With no answer, true lets the request pass unlimited, and false answers 503.
  failOpen: true
  # How much of each request's body is sent, for rules that use body.FIELD. 0 sends none.
  bodyBytes: 0
  # For Istio: the response headers that rules name in after_response.cost.
  responseHeaders: [x-tokens-used]

# More than one needs redis.url.
replicas: 1

redis:
  # redis:// or rediss://, with no password. If empty, counters live in the pod and restart with it.
  url: ""
  # An existing Secret that holds the password.
  passwordSecret:
    name: ""
    key: password

# Keys the hash that turns callers into ids. The chart generates one and keeps it, unless you name an
# existing Secret. Do so with Argo CD or `helm template`, which would generate a new one each time.
keySecret:
  name: ""
  key: key-secret

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may read /metrics. Any, if empty.
  metricsFrom: []

# For the Prometheus operator.
serviceMonitor:
  enabled: false
  labels: {}

# More flags for `extauthz serve`, and the files that they or the rules name.
extraArgs: []
extraVolumes: []
extraVolumeMounts: []

resources:
  requests: {cpu: 100m, memory: 96Mi}
  limits: {memory: 768Mi} # room for full queues under overload: see docs/performance.md

clusterDomain: cluster.local
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
