# Apply to an Istio gateway before patch.yaml. Istio sends every probe through its own container,
# which here waits for our startup probe: the pod would never start.
spec:
  template:
    metadata:
      annotations:
        sidecar.istio.io/rewriteAppHTTPProbers: "false"
