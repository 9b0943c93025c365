apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: research
spec:
  clusterQueue: spark
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: analyst
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: analyst
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spark-connect}
subjects:
  - {kind: ServiceAccount, name: analyst}
