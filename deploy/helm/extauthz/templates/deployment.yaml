{{- $redis := .Values.redis }}
{{- if and (gt (int .Values.replicas) 1) (not $redis.url) }}
{{- fail (printf "replicas=%d needs redis.url: without Redis each replica counts by itself, so callers would get %[1]d times their limit" (int .Values.replicas)) }}
{{- end }}
{{- if regexMatch "://[^/@]*:[^@]+@|[?&]password=" $redis.url }}
{{- fail "redis.url holds a password, which anyone who can list pods would see: put it in a Secret, and name that in redis.passwordSecret.name" }}
{{- end }}
{{- if and $redis.passwordSecret.name (not $redis.url) }}
{{- fail "redis.passwordSecret needs redis.url" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "extauthz.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "extauthz.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "extauthz.labels" . | nindent 8 }}
        {{- /* A sidecar would add a hop to every request. */}}
        sidecar.istio.io/inject: "false"
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "extauthz.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "extauthz.selector" . | nindent 14 }}
      containers:
        - {{- include "extauthz.container" . | nindent 10 }}
          args:
            - serve
            - --rules=/etc/extauthz/rules
            - --listen=:9191
            - --metrics=:9192
            - --log-format=json
            - --key-secret-file=/etc/extauthz/key/secret
            {{- with $redis.url }}
            - {{ printf "--redis=%s" . | quote }}
            {{- end }}
            {{- if $redis.passwordSecret.name }}
            - --redis-password-file=/etc/extauthz/redis/password
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 9191}
            - {name: metrics, containerPort: 9192}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          lifecycle:
            {{- /* Keep answering until the proxies have heard that this pod is going. */}}
            preStop:
              sleep: {seconds: 5}
          {{- /* No subPath: files mounted that way never change. */}}
          volumeMounts:
            - {name: rules, mountPath: /etc/extauthz/rules, readOnly: true}
            - {name: key, mountPath: /etc/extauthz/key, readOnly: true}
            {{- if $redis.passwordSecret.name }}
            - {name: redis, mountPath: /etc/extauthz/redis, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: rules
          configMap: {name: {{ include "extauthz.name" . }}}
        - name: key
          secret:
            secretName: {{ .Values.keySecret.name | default (include "extauthz.name" .) | quote }}
            items: [{key: {{ .Values.keySecret.key | quote }}, path: secret}]
        {{- if $redis.passwordSecret.name }}
        - name: redis
          secret:
            secretName: {{ $redis.passwordSecret.name | quote }}
            items: [{key: {{ $redis.passwordSecret.key | quote }}, path: password}]
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
