{{/* Apache's name, because it is in the Deployment's selector, which an upgrade cannot change. */}}
{{- define "operator.name" -}}
{{ .Values.nameOverride | default "spark-kubernetes-operator" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/*
Starts the cluster-scoped names that have no value of their own. Releases in two namespaces may share a name,
but only one can own the default ClusterRole; any other adds its namespace.
*/}}
{{- define "operator.clusterPrefix" -}}
{{- $role := .Values.operatorRbac.clusterRole }}
{{- $usual := and $role.create (eq $role.name "spark-operator-clusterrole") }}
{{- .Release.Name }}{{ if not $usual }}-{{ .Release.Namespace }}{{ end }}-spark-kueue
{{- end }}

{{/* The operator derives this name too, in controller/process/cleanup_bindings.py. */}}
{{- define "operator.cleanupBinding" -}}
spark-kueue-cleanup-{{ .Release.Namespace }}
{{- end }}

{{- define "operator.selector" -}}
app.kubernetes.io/name: {{ include "operator.name" . | quote }}
app.kubernetes.io/component: operator-deployment
{{- end }}

{{/* An object's metadata. Takes `root` and `name`, and optionally `namespace`, `labels` and `annotations`. */}}
{{- define "operator.metadata" -}}
{{- $chart := .root.Chart }}
{{- $common := dict
  "app.kubernetes.io/version" $chart.AppVersion
  "app.kubernetes.io/managed-by" .root.Release.Service
  "helm.sh/chart" (printf "%s-%s" $chart.Name $chart.Version | replace "+" "_")
  "spark-role" "operator" }}
{{- $metadata := dict "name" .name "labels" (merge $common (.labels | default dict)) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
{{- dict "metadata" $metadata | toYaml }}
{{- end }}
