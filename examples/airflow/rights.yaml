# An account with what SparkKueueOperator and SparkKueueSensor need. Apply it in the namespace of your jobs.
# If Airflow runs in the cluster, name the accounts of its workers and its triggerer in the binding instead.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: airflow-spark-kueue
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: airflow-spark-kueue
rules:
  - apiGroups: [spark.apache.org, sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: airflow-spark-kueue
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: airflow-spark-kueue}
subjects:
  - {kind: ServiceAccount, name: airflow-spark-kueue}
