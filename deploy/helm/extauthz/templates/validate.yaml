{{- /* Checks a copy of the new rules, with the new image, before anything is changed. */}}
{{- $name := printf "%s-validate" (include "extauthz.name" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  {{- include "extauthz.rules" . | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    {{- /* A failed Job stays, so that its log can be read. */}}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        sidecar.istio.io/inject: "false"
    spec:
      {{- include "extauthz.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "extauthz.container" . | nindent 10 }}
          args: [validate, /etc/extauthz/rules]
          volumeMounts:
            - {name: rules, mountPath: /etc/extauthz/rules, readOnly: true}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: rules
          configMap: {name: {{ $name }}}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
