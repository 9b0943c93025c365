# Every job that names no queue goes into its namespace's LocalQueue named `default`. This one needs single.yaml.
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: default
spec:
  clusterQueue: spark
