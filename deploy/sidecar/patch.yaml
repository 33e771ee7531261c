# Adds extauthz to a proxy's own pods, on 127.0.0.1:9191. Set the image and the Redis URL, then:
#
#   kubectl create configmap extauthz-rules --from-file rules.yaml
#   kubectl patch deployment NAME --patch-file deploy/sidecar/patch.yaml
#
# It is a native sidecar (Kubernetes 1.29 and up): the pod's containers start once it is ready, and it
# is stopped after them. For an Istio gateway, apply istio-gateway.yaml first.
spec:
  template:
    spec:
      initContainers:
        - name: extauthz
          restartPolicy: Always
          image: registry.example.com/extauthz:0.1.0
          args:
            - serve
            - --rules=/etc/extauthz/rules
            - --redis=redis://redis:6379 # without it, each pod counts by itself
            - --metrics=:9192
            - --log-format=json
          ports:
            - {name: extauthz-stats, containerPort: 9192}
          # No readiness probe: the proxy's failure mode decides what happens while extauthz restarts.
          startupProbe:
            httpGet: {path: /readyz, port: 9192}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: 9192}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 96Mi}
            limits: {memory: 768Mi} # room for full queues under overload: see docs/performance.md
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            # No subPath, or edits to the ConfigMap would never arrive.
            - {name: extauthz-rules, mountPath: /etc/extauthz/rules, readOnly: true}
      volumes:
        - name: extauthz-rules
          configMap: {name: extauthz-rules}
