# Helm values: no job runs outside a queue. Follow "Set up Kueue" in docs/install.md, and also set
# `manageJobsWithoutQueueName: true` in kueue.yaml. Those steps give Kueue the same selector as below. It must leave
# out the operator's namespace, or Kueue would queue the operator's own pod.
operatorConfiguration:
  spark-operator.properties: |
    spark.kubernetes.operator.kueue.manageJobsWithoutQueueName=true
    spark.kubernetes.operator.kueue.managedJobsNamespaceSelector=kubernetes.io/metadata.name notin (kube-system,kueue-system,spark-operator)
