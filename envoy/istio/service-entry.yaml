# Names the extauthz that runs in each proxy's own pod (see deploy/sidecar/). Every recipe in this
# folder needs it: without it the EnvoyFilters let everything pass, and the CUSTOM policy nothing.
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata:
  name: extauthz
  namespace: istio-system
spec:
  hosts: [extauthz.local]
  ports:
    - {number: 9191, name: grpc, protocol: GRPC}
  resolution: STATIC
  endpoints:
    - address: 127.0.0.1
