{{/* The name of the release's resources, with room for a suffix. */}}
{{- define "extauthz.name" -}}
{{- ternary .Release.Name (printf "%s-extauthz" .Release.Name) (contains "extauthz" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{/* The Service's DNS name. */}}
{{- define "extauthz.host" -}}
{{ include "extauthz.name" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{/* Selects the serving pods, and not the validation hook's. */}}
{{- define "extauthz.selector" -}}
app.kubernetes.io/name: extauthz
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: limiter
{{- end }}

{{- define "extauthz.labels" -}}
{{ include "extauthz.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The metadata of a resource that stands beside the pods. */}}
{{- define "extauthz.metadata" -}}
name: {{ include "extauthz.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "extauthz.labels" . | nindent 2 }}
{{- end }}

{{/* A ConfigMap's data. With default rules, an upgrade that forgot the file would lift every limit. */}}
{{- define "extauthz.rules" -}}
{{ dict "rules.yaml" (required "pass the rules, as in --set-file rules=rules.yaml" .Values.rules) | toYaml }}
{{- end }}

{{- define "extauthz.gatewayNamespace" -}}
{{ .Values.proxy.gateway.namespace | default .Release.Namespace }}
{{- end }}

{{- define "extauthz.proxyNamespace" -}}
{{- $usual := dict "istio-gateway" "istio-system" "envoy-gateway" "envoy-gateway-system" -}}
{{ .Values.proxy.namespace | default (get $usual .Values.proxy.kind) | default .Release.Namespace }}
{{- end }}

{{/*
The labels of the proxies' pods. The defaults are here and not in values.yaml, where Helm would merge
them with the user's into a selector that matches nothing.
*/}}
{{- define "extauthz.proxyLabels" -}}
{{- $kind := required "set proxy.kind to istio-gateway, istio-sidecar, envoy-gateway or envoy" .Values.proxy.kind -}}
{{- if .Values.proxy.labels -}}
{{ toYaml .Values.proxy.labels }}
{{- else if eq $kind "istio-gateway" -}}
istio: ingressgateway
{{- else if eq $kind "envoy-gateway" -}}
gateway.envoyproxy.io/owning-gateway-name: {{ .Values.proxy.gateway.name | quote }}
gateway.envoyproxy.io/owning-gateway-namespace: {{ include "extauthz.gatewayNamespace" . | quote }}
{{- else -}}
{{ fail (printf "proxy.kind=%s needs the labels of the proxies' pods, as in --set proxy.labels.app=my-app" $kind) }}
{{- end }}
{{- end }}

{{/* What the serving pods and the validation hook's have in common. */}}
{{- define "extauthz.pod" -}}
automountServiceAccountToken: false
{{- /* A Service named extauthz-redis would set variables that look like our flags. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- end }}

{{- define "extauthz.container" -}}
name: extauthz
image: "{{ required "set image.repository to where you pushed the image that the Dockerfile builds" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
resources: {{ toJson .Values.resources }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
