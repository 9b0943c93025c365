{{- $rbac := .Values.operatorRbac }}
{{- $home := .Release.Namespace }}
{{- $account := dict "kind" "ServiceAccount" "name" $rbac.serviceAccount.name "namespace" $home }}
{{- $common := dict "root" $ "labels" $rbac.labels "annotations" $rbac.annotations "subjects" (list $account) }}

{{- if $rbac.serviceAccount.create }}
  {{- include "operator.serviceAccount" (merge (dict "name" $account.name "namespace" $home) $common) }}
{{- end }}

{{- if $rbac.clusterRole.create }}
  {{- include "operator.role" (merge (dict "name" $rbac.clusterRole.name "rules" "watched") $common) }}
{{- end }}
{{- if $rbac.clusterRoleBinding.create }}
  {{- $roleRef := dict "kind" "ClusterRole" "name" $rbac.clusterRole.name }}
  {{- include "operator.binding" (merge (dict "name" $rbac.clusterRoleBinding.name "roleRef" $roleRef) $common) }}
{{- end }}

{{- range $namespace := include "operator.workloadNamespaces" . | splitList "," }}
  {{- $here := merge (dict "namespace" $namespace) $common }}
  {{- if $rbac.role.create }}
    {{- include "operator.role" (merge (dict "name" $rbac.role.name "rules" "watched") $here) }}
  {{- end }}
  {{- if $rbac.roleBinding.create }}
    {{- include "operator.binding" (merge (pick $rbac.roleBinding "name" "roleRef") $here) }}
  {{- end }}
{{- end }}

{{- if $rbac.clusterReader.create }}
  {{- $name := print (include "operator.clusterPrefix" .) "-cluster-reader" }}
  {{- include "operator.boundRole" (merge (dict "name" $name "rules" "clusterScoped") $common) }}
{{- end }}

{{- /* A Role goes with its namespace, before the Workloads do. The operator keeps these bindings until after. */}}
{{- $perNamespace := and $rbac.roleBinding.create (not $rbac.clusterRoleBinding.create) }}
{{- if and $perNamespace $rbac.kueue.enabled $rbac.clusterReader.create }}
  {{- $roleRef := dict "kind" "ClusterRole" "name" (print (include "operator.clusterPrefix" .) "-cleanup") }}
  {{- include "operator.role" (merge (dict "name" $roleRef.name "rules" "cleanup") $common) }}
  {{- range $namespace := include "operator.workloadNamespaces" . | splitList "," }}
    {{- include "operator.binding" (merge (dict
      "name" (include "operator.cleanupBinding" $) "namespace" $namespace "roleRef" $roleRef) $common) }}
  {{- end }}
{{- end }}

{{- $atHome := merge (dict "namespace" $home) $common }}
{{- if include "operator.properties" . | contains "leaderElection.enabled" }}
  {{- $name := print (include "operator.name" .) "-leader-election" }}
  {{- include "operator.boundRole" (merge (dict "name" $name "rules" "lease") $atHome) }}
{{- end }}

{{- $management := $rbac.configManagement }}
{{- if and $management.create (eq (include "operator.dynamicSource" .) "configMap") }}
  {{- include "operator.role" (merge (dict "name" $management.roleName "rules" "dynamicConfig") $atHome) }}
  {{- $roleRef := dict "kind" "Role" "name" $management.roleName }}
  {{- include "operator.binding" (merge (dict "name" $management.roleBindingName "roleRef" $roleRef) $atHome) }}
{{- end }}
