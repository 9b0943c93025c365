# An account with what Airflow's SparkKubernetesOperator and SparkKubernetesSensor need. Apply it in the namespace
# of your jobs. If Airflow's workers run in the cluster, name their account in the binding instead.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: airflow
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: airflow-spark
rules:
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [create, get, delete]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications/status]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: airflow-spark
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: airflow-spark}
subjects:
  - {kind: ServiceAccount, name: airflow}
