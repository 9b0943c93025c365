{{/* What several templates derive from the values. A switch renders as "true" or as nothing. */}}

{{- define "operator.workloadNamespaces" -}}
{{ .Values.workloadResources.namespaces.data | default (list .Release.Namespace) | uniq | join "," }}
{{- end }}

{{/* Takes a section of the values that also has the older spelling, `enable`. */}}
{{- define "operator.switchedOn" -}}
{{ if or .enabled .enable }}true{{ end }}
{{- end }}

{{/* "configMap", "file" or nothing. */}}
{{- define "operator.dynamicSource" -}}
{{- $dynamic := .Values.operatorConfiguration.dynamicConfig }}
{{- if include "operator.switchedOn" $dynamic }}{{ $dynamic.source }}{{ end }}
{{- end }}

{{- define "operator.dynamicLabels" -}}
app.kubernetes.io/name: {{ include "operator.name" . | quote }}
app.kubernetes.io/component: operator-dynamic-config-overrides
{{- end }}

{{- define "operator.ownProperties" -}}
{{ get .Values.operatorConfiguration "spark-operator.properties" | default "" }}
{{- end }}

{{- define "operator.properties" -}}
{{- $deployment := .Values.operatorDeployment }}
{{- $container := $deployment.operatorPod.operatorContainer }}
{{- $properties := dict
  "name" (include "operator.name" .)
  "namespace" .Release.Namespace
  "kueue.enabled" .Values.operatorRbac.kueue.enabled
  "health.probePort" (int $container.probes.port)
  "metrics.port" (int $container.metrics.port) }}
{{- if or (gt (int $deployment.replicas) 1) (ne $deployment.strategy.type "Recreate") }}
  {{- $_ := set $properties "leaderElection.enabled" true }}
{{- end }}
{{- if .Values.workloadResources.namespaces.overrideWatchedNamespaces }}
  {{- $_ := set $properties "watchedNamespaces" (include "operator.workloadNamespaces" .) }}
{{- end }}
{{- if .Values.workloadResources.serviceAccount.create }}
  {{- $_ := set $properties "driverServiceAccount.name" .Values.workloadResources.serviceAccount.name }}
  {{- $_ := set $properties "driverServiceAccount.namespaces" (include "operator.workloadNamespaces" .) }}
{{- end }}
{{- if .Values.kubeflow.enabled }}
  {{- $_ := set $properties "kubeflow.enabled" true }}
{{- end }}
{{- with (.Values.historyServer | default dict).url }}
  {{- $_ := set $properties "historyServer.url" . }}
{{- end }}
{{- with .Values.jobDefaults }}
  {{- /* A properties file has escapes of its own, so each of JSON's backslashes is doubled. */}}
  {{- $_ := set $properties "jobDefaults" (toJson . | replace "\\" "\\\\") }}
{{- end }}
{{- with include "operator.dynamicSource" . }}
  {{- $selector := include "operator.dynamicLabels" $ | replace ": " "=" | replace "\"" "" | replace "\n" "," }}
  {{- $_ := merge $properties (dict
    "dynamicConfig.enabled" true "dynamicConfig.source" . "dynamicConfig.selector" $selector) }}
{{- end }}
{{- range $key, $value := $properties -}}
spark.kubernetes.operator.{{ $key }}={{ $value }}
{{ end }}
{{- include "operator.ownProperties" . }}
{{- end }}
