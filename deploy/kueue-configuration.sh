#!/bin/sh
# Prints Kueue's configuration with what the operator needs added to it, and changes nothing in the cluster:
#
# - Both Spark kinds in integrations.externalFrameworks, so that Kueue does not queue their pods a second time.
# - The operator's namespace left out of managedJobsNamespaceSelector, so that Kueue never queues the operator.
#
# Every other setting and every existing entry is kept. Comments are dropped.
#
# Usage: kueue-configuration.sh OPERATOR_NAMESPACE [KUEUE_NAMESPACE [CONFIG_MAP]]
set -eu

operator=${1:?name the namespace that the operator runs in}
kueue=${2:-kueue-system}
for namespace in "$operator" "$kueue"; do
  case $namespace in *[!a-z0-9-]*) echo "Not a namespace: $namespace" >&2; exit 2 ;; esac
done

configuration=$(kubectl get configmap "${3:-kueue-manager-config}" --namespace="$kueue" \
  --allow-missing-template-keys=false --output='jsonpath={.data.controller_manager_config\.yaml}')

# With --local, kubectl edits a YAML document without asking the cluster.
edit() { printf '%s\n' "$configuration" | kubectl patch --local --filename=- --type=json "$@"; }

# A JSON patch that adds what is missing. Without a selector, Kueue leaves out kube-system and its own namespace.
additions=$(edit --patch='[]' --output=go-template='[
  {{ $name := "kubernetes.io/metadata.name" }}{{ $operator := "'"$operator"'" }}
  {{ $application := "SparkApplication.v1.spark.apache.org" }}{{ $cluster := "SparkCluster.v1.spark.apache.org" }}

  {{ if not .integrations }}{"op": "add", "path": "/integrations", "value": {}},{{ end }}
  {"op": "add", "path": "/integrations/externalFrameworks", "value": [
    {{ with .integrations }}{{ range .externalFrameworks }}
      {{ if and (ne . $application) (ne . $cluster) }}{{ printf "%q" . }},{{ end }}
    {{ end }}{{ end }}
    "{{ $application }}", "{{ $cluster }}"]}

  {{ with .managedJobsNamespaceSelector }}
    {{ $listed := false }}
    {{ range .matchExpressions }}{{ if and (eq .key $name) (eq .operator "NotIn") }}
      {{ range .values }}{{ if eq . $operator }}{{ $listed = true }}{{ end }}{{ end }}
    {{ end }}{{ else }}
      ,{"op": "add", "path": "/managedJobsNamespaceSelector/matchExpressions", "value": []}
    {{ end }}
    {{ if not $listed }}
      ,{"op": "add", "path": "/managedJobsNamespaceSelector/matchExpressions/-",
        "value": {"key": "{{ $name }}", "operator": "NotIn", "values": ["{{ $operator }}"]}}
    {{ end }}
  {{ else }}
    ,{"op": "add", "path": "/managedJobsNamespaceSelector", "value": {"matchExpressions": [
      {"key": "{{ $name }}", "operator": "NotIn", "values": ["kube-system", "'"$kueue"'", "{{ $operator }}"]}]}}
  {{ end }}]')

edit --patch="$additions" --output=yaml
